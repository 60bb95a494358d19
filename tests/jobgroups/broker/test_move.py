import subprocess
import sys
import threading
from datetime import UTC, datetime
from decimal import Decimal

import pika
import pytest

from jobfabric.jobgroups.broker_support.queues.connection import Connection, Depth
from jobfabric.jobgroups.broker_support.reading import ROUND_MESSAGES, Reader
from jobfabric.jobgroups.queue_manager import move
from jobfabric.workers.testing import run_job
from tests.support.services import with_path
from tests.support.site import failure, succeed
from tests.support.waiting import eventually

pytestmark = pytest.mark.xdist_group("broker-jobs")
both_kinds = pytest.mark.parametrize("kind", ["classic", "quorum"])

PROPERTIES = {
    "content_type": "text/plain",
    "content_encoding": "utf-8",
    "delivery_mode": 2,
    "priority": 3,
    "correlation_id": "c-1",
    "reply_to": "answers",
    "message_id": "m-1",
    "timestamp": 1_800_000_000,
    "type": "order",
    "user_id": "guest",
    "app_id": "shop",
    "headers": {
        "big": 2**40,
        "rate": 0.1,
        "fee": Decimal("1.50"),
        "raw": b"\xff\x00",
        "at": datetime(2027, 1, 1, tzinfo=UTC),
        "nested": {"list": [1, "two", None]},
    },
}


def prepare(site, kind, count, **target_arguments):
    # With this limit a quorum queue drops a message the first time that it is handed back.
    site.declare("in", kind, **({"delivery_limit": 0} if kind == "quorum" else {}))
    site.declare("out", **target_arguments)
    site.fill("in", range(count))


@both_kinds
def test_moved_and_unmoved_messages_keep_their_order(here, kind):
    prepare(here, kind, 5000)
    result = succeed(move, source="in", target="out", selector="odd")
    assert result == {"moved": 2500, "kept": 2500, "dry_run": False}
    assert here.numbers("out") == list(range(1, 5000, 2))
    assert here.numbers("in") == list(range(0, 5000, 2))


@both_kinds
def test_properties_are_kept_on_both_brokers(here, there, kind):
    here.declare("in", kind)
    there.declare("in")
    here.send("in", "stays", **PROPERTIES | {"type": "other"})
    here.send("in", "goes", **PROPERTIES)
    eventually(lambda: here.depth("in") == 2)
    selector = (
        "JMSType = 'order' AND JMSPriority = 3 AND JMSDeliveryMode = 'PERSISTENT' AND app_id = 'shop' AND fee > 1"
    )
    succeed(move, source="in", target="in", target_broker="there", selector=selector)
    assert there.take("in") == [(pika.BasicProperties(**PROPERTIES), b"goes")]
    assert here.take("in") == [(pika.BasicProperties(**PROPERTIES | {"type": "other"}), b"stays")]


@both_kinds
@pytest.mark.parametrize(("selector", "moved"), [("", list(range(130))), ("odd", list(range(1, 260, 2)))])
def test_a_limit_leaves_the_rest_in_order(here, kind, selector, moved):
    prepare(here, kind, 700)
    assert succeed(move, source="in", target="out", selector=selector, limit=130)["moved"] == 130
    assert here.numbers("out") == moved
    assert here.numbers("in") == [number for number in range(700) if number not in moved]


@both_kinds
def test_a_dry_run_only_counts(here, kind):
    prepare(here, kind, 300)
    assert succeed(move, source="in", target="out", selector="n < 7", dry_run=True)["moved"] == 7
    assert succeed(move, source="in", target="out", dry_run=True)["moved"] == 300
    assert (here.numbers("in"), here.numbers("out")) == (list(range(300)), [])


@both_kinds
def test_a_full_target_fails_the_run_and_loses_nothing(here, kind):
    prepare(here, kind, 600, max_length=150, overflow="reject-publish")
    for _ in range(2):
        assert "full" in failure(move, source="in", target="out")
    assert (here.numbers("out"), here.numbers("in")) == (list(range(150)), list(range(150, 600)))


def test_what_cannot_work_is_refused_with_the_source_untouched(here):
    prepare(here, "quorum", 3)
    here.declare("log", "stream")
    here.declare("jobfabric.reports")
    assert "no queue 'typo'" in failure(move, source="in", target="typo")
    assert "no queue 'typo'" in failure(move, source="typo", target="out")
    assert "both the source and the target" in failure(move, source="in", target="in")
    assert "is a stream" in failure(move, source="log", target="out")
    assert "belongs to jobfabric" in failure(move, source="in", target="jobfabric.reports")
    assert "belongs to jobfabric" in failure(move, source="job\nfabric.reports", target="out")
    assert "bad selector" in failure(move, source="in", target="out", selector="n >")
    assert "tenant 'acme' may not use [brokers.default]" in failure(move, "acme", source="in", target="out")
    assert here.numbers("in") == [0, 1, 2]


def test_an_unreachable_broker_can_be_retried_and_its_password_stays_hidden(here, configure):
    configure(f'[brokers.locked]\nurl = "{here.url.replace("guest:guest", "guest:s3cret")}"')
    run = run_job(move, {"source": "in", "target": "out", "target_broker": "locked"})
    assert (run.state, run.retry) == ("failed", True)
    assert "no connection to broker 'locked'" in run.reason
    assert "s3cret" not in run.reason + run.stack + run.log


@both_kinds
def test_it_ends_under_a_live_producer(here, kind):
    prepare(here, kind, 500)
    # Each moved message makes a new one: the target passes it straight back.
    here.declare("echo", message_ttl=0, dead_letter_exchange="", dead_letter_routing_key="in")
    assert succeed(move, source="in", target="echo")["moved"] == 500
    assert here.numbers("in", 500) == list(range(500))


@both_kinds
@pytest.mark.parametrize("selector", ["", "odd"])
def test_a_stop_leaves_both_queues_in_order(here, kind, selector):
    prepare(here, kind, 6000)
    stop = threading.Event()
    here.channel.basic_consume("out", lambda *_: stop.set())
    run = run_job(move, {"source": "in", "target": "out", "selector": selector}, stop_after=stop)
    here.channel.close()
    here.channel = here.connection.channel()
    moved, stayed = here.numbers("out"), here.numbers("in")
    assert run.state == "stopped"
    assert moved == sorted(moved) and stayed == sorted(stayed)
    assert sorted(moved + stayed) == list(range(6000))


@both_kinds
def test_a_mover_killed_halfway_loses_nothing(here, kind):
    here.declare("in", kind)
    here.declare("out")
    here.fill("in", range(8000))
    program = (
        "from jobfabric.jobgroups.queue_manager import move; from jobfabric.workers.testing import run_job;"
        "run_job(move, {'source': 'in', 'target': 'out'})"
    )
    with subprocess.Popen([sys.executable, "-c", program]) as mover:
        eventually(lambda: here.depth("out") > 150, interval=0.002)
        mover.kill()
    eventually(lambda: here.channel.queue_declare("in", passive=True).method.consumer_count == 0)
    assert here.depth("in") > 0
    moved = []
    while len(set(moved)) < 8000:
        assert succeed(move, source="in", target="out")["moved"] or eventually(lambda: here.depth("in"))
        moved += here.numbers("out")
    assert len(moved) <= 8000 + ROUND_MESSAGES


@pytest.mark.parametrize("name", ["in", "n" * 255], ids=["short", "too long for a refusal to name its type"])
def test_an_auto_delete_queue_survives(here, name):
    here.channel.queue_declare(name, durable=True, auto_delete=True)
    here.declare("out")
    here.fill(name, range(150))
    assert succeed(move, source=name, target="out", selector="odd")["moved"] == 75
    assert here.numbers(name) == list(range(0, 150, 2))


def test_a_message_over_pikas_own_limit_is_read(here):
    prepare(here, "classic", 0)
    here.channel.basic_publish("", "in", bytes(64 * 2**20 + 1))
    eventually(lambda: here.depth("in"))
    assert succeed(move, source="in", target="out", selector="odd")["kept"] == 1


@pytest.mark.parametrize(("first", "second"), [(9, None), (None, 0), (0, 0)])
def test_priorities_never_make_a_pass_over_a_quorum_queue_miss_messages_quietly(here, first, second):
    prepare(here, "quorum", 0)
    here.fill("in", range(0, 600, 2), priority=first)
    here.fill("in", range(1, 600, 2), priority=second)
    run = run_job(move, {"source": "in", "target": "out", "selector": "odd"})
    moved, kept = here.numbers("out"), here.numbers("in")
    assert sorted(moved + kept) == list(range(600))
    if len(moved) == 300 or first == second or here.version < 4:
        assert (run.state, moved) == ("succeeded", list(range(1, 600, 2)))
    else:
        assert run.state == "failed" and "several priorities" in run.reason


def test_headers_that_the_broker_acts_on_neither_copy_nor_block_a_message(here, node, configure):
    for queue in ("in", "out", "copy"):
        here.declare(queue)
    here.send("in", "x", user_id="guest", headers={"CC": ["copy"]})
    eventually(lambda: here.depth("in") and here.depth("copy"))
    here.http.put("users/mover", json={"password": "mover", "tags": ""}).raise_for_status()
    here.put("permissions", "mover", {"configure": "", "write": ".*", "read": ".*"})
    configure(f'[brokers.other]\nurl = "{with_path(node.url, here.name).replace("guest:guest", "mover:mover")}"')
    succeed(move, source="in", target="out", broker="other")
    [(properties, _)] = here.take("out")
    assert properties.headers == {"x-original-cc": ["copy"], "x-original-user-id": "guest"}
    assert here.depth("copy") == 1


class Verbatim(pika.BasicProperties):
    """Properties with header types that pika cannot write."""

    FIELDS = (b"\x04byteb\xfe", b"\x05shorts\x01\x02", b"\x05floatf\x3f\xc0\0\0", b"\x04listA\0\0\0\x02b\x07")

    def encode(self):
        table = b"".join(self.FIELDS)
        flags = self.FLAG_CONTENT_TYPE | self.FLAG_HEADERS | self.FLAG_EXPIRATION
        return [flags.to_bytes(2), b"\x03a/b", len(table).to_bytes(4), table, b"\x0560000"]


@both_kinds
def test_headers_keep_their_amqp_types_when_moved_and_when_put_back(here, kind):
    """This fails if a release of pika stops using the table of property classes."""
    prepare(here, kind, 0)
    here.channel.basic_publish("", "in", b"1", Verbatim())
    eventually(lambda: here.depth("in"))
    assert succeed(move, source="in", target="out", selector="byte = 0")["kept"] == 1
    assert succeed(move, source="in", target="out", selector="byte = -2 AND short = 258")["moved"] == 1
    [(properties, _)] = here.take("out", 1)
    assert (properties.content_type, properties.headers["float"]) == ("a/b", 1.5)
    assert [field for field in Verbatim.FIELDS if field not in b"".join(properties.encode())] == []


def test_under_an_alarm_nothing_is_taken_and_a_stop_is_heeded(here, node):
    prepare(here, "quorum", 5)
    node.ctl("set_vm_memory_high_watermark", "0")
    try:
        eventually(lambda: here.http.get("health/checks/alarms").is_error)
        assert run_job(move, {"source": "in", "target": "out"}, stop_after=0.5).state == "stopped"
    finally:
        node.ctl("set_vm_memory_high_watermark", "0.4")
    assert (here.numbers("in"), here.numbers("out")) == (list(range(5)), [])


def test_a_message_that_pika_cannot_decode_is_not_discarded(here, monkeypatch):
    prepare(here, "classic", 0)
    headers = {}
    for _ in range(100):
        headers = {"deeper": headers}
    with monkeypatch.context() as patch:
        patch.setattr(pika.data, "_MAX_FIELD_NESTING_DEPTH", 1000)
        here.send("in", 1, headers=headers)
        eventually(lambda: here.depth("in"))
    assert "nest too deeply" in failure(move, source="in", target="out")
    eventually(lambda: here.depth("in") == 1)


def test_a_quorum_queue_that_is_slow_to_tell_its_length_is_still_read_to_the_end(here, monkeypatch):
    prepare(here, "quorum", 300)
    depth, slow = Connection.depth, []

    def slow_after_the_first_round(self, queue, channel=None):
        answer = depth(self, queue, channel)
        if queue == "in" and answer.messages == 250 and len(slow) < 2:
            slow.append(answer)
            return Depth(0, 0)
        return answer

    monkeypatch.setattr(Connection, "depth", slow_after_the_first_round)
    assert succeed(move, source="in", target="out", selector="odd")["moved"] == 150
    assert here.numbers("in") == list(range(0, 300, 2))


def say_empty(monkeypatch, times):
    """As a quorum queue does while it has no leader."""
    depth, answers = Connection.depth, iter(range(times))

    def falsely(self, queue, channel=None):
        answer = depth(self, queue, channel)
        return Depth(0, 0) if queue == "in" and next(answers, None) is not None else answer

    monkeypatch.setattr(Connection, "depth", falsely)


@pytest.mark.parametrize(
    ("params", "moved", "kept"),
    [({}, range(6), []), ({"selector": "odd"}, [1, 3, 5], [0, 2, 4]), ({"dry_run": True}, [], range(6))],
)
def test_a_quorum_queue_that_first_says_it_is_empty_is_read_all_the_same(here, monkeypatch, params, moved, kept):
    prepare(here, "quorum", 6)
    say_empty(monkeypatch, 3)
    assert succeed(move, source="in", target="out", **params)["moved"] == (len(moved) or 6)
    assert (here.numbers("out"), here.numbers("in")) == (list(moved), list(kept))


def test_a_quorum_queue_that_never_tells_its_length_fails_the_run_and_an_empty_one_does_not(here, monkeypatch):
    prepare(here, "quorum", 0)
    assert succeed(move, source="in", target="out")["moved"] == 0
    say_empty(monkeypatch, 1000)
    monkeypatch.setattr("jobfabric.jobgroups.broker_support.reading._STALL_SECONDS", 0)
    assert "does not tell its length" in failure(move, source="in", target="out")


def test_a_pass_fails_if_the_broker_takes_back_the_messages_that_it_holds(here, monkeypatch):
    prepare(here, "classic", 300)
    monkeypatch.setattr("jobfabric.jobgroups.broker_support.scanning.ROUND_MESSAGES", 50)
    take, channels = Reader.take, []

    def losing_the_first_channel(self, channel, most):
        channels.append(channel)
        if len(channels) == 2:
            channels[0].basic_ack(10**6)  # the broker closes the channel for this, as for its consumer timeout
            eventually(lambda: self.connection.keep_alive() or channels[0].is_closed, interval=0.005)
        return take(self, channel, most)

    monkeypatch.setattr(Reader, "take", losing_the_first_channel)
    assert "PRECONDITION_FAILED" in failure(move, source="in", target="out", selector="n >= 290")

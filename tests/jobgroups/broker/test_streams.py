import json

import pytest

from jobfabric.jobgroups.broker_support.brokers import own_name
from jobfabric.jobgroups.streams import activate
from jobfabric.workers import Context
from jobfabric.workers.testing import run_job
from tests.jobgroups.kit import Running
from tests.support.processes import free_port
from tests.support.site import failure, window
from tests.support.waiting import eventually

pytestmark = pytest.mark.xdist_group("broker-jobs")

NUMBERS = {"source": "in", "job": "shop/ship", "body_parameter": "n", "encoding": "json"}


@pytest.fixture
def flushed(monkeypatch):
    """Tells how many runs have been committed."""
    asked = []
    total = [0]
    enqueue, flush = Context.enqueue, Context.flush

    def counting_enqueue(self, *arguments, **options):
        asked.append(enqueue(self, *arguments, **options))

    def counting_flush(self):
        flush(self)
        total[0] = len(asked)

    monkeypatch.setattr(Context, "enqueue", counting_enqueue)
    monkeypatch.setattr(Context, "flush", counting_flush)
    return lambda: total[0]


def numbers(future):
    return [run.params["n"] for run in future.result().enqueues]


@pytest.mark.parametrize("kind", ["classic", "quorum", "stream"])
def test_each_message_becomes_one_run_across_windows(here, flushed, kind):
    here.declare("in", kind)
    for number in [*range(400), 7, 7]:
        here.send("in", number)
    with window(activate, **NUMBERS) as first:
        eventually(lambda: flushed() == 402)
        here.send("in", 400)
        eventually(lambda: flushed() == 403)
    here.send("in", 401)
    with window(activate, **NUMBERS) as second:
        eventually(lambda: flushed() >= 404)
    assert (numbers(first), numbers(second)) == ([*range(400), 7, 7, 400], [401])


@pytest.mark.parametrize(
    ("kind", "policy"),
    [
        ("classic", {"max-length": 1000, "overflow": "reject-publish", "delivery-limit": 1}),
        ("stream", {"max-length": 1000, "overflow": "reject-publish", "delivery-limit": 1}),
        ("stream", {"message-ttl": 1}),
    ],
)
def test_no_policy_jams_or_erases_the_bookmark(here, flushed, kind, policy):
    here.put("policies", "hosted", {"pattern": "^jobfabric", "definition": policy})
    here.declare("in", kind)
    for number in range(4):
        here.send("in", number)
        with window(activate, **NUMBERS) as future:
            eventually(lambda goal=number + 1: flushed() >= goal or future.done())
        assert (numbers(future), future.result().stack) == ([number], None)


def leave_offset_as_release_0_1_did(site, offset):
    name = own_name("bookmark", "default", "activate", "in", "shop/ship")
    site.declare(name, "quorum", delivery_limit=2**31 - 1, max_length=1, expires=400 * 24 * 3600 * 1000)
    site.send(name, json.dumps({"offset": offset}))
    eventually(lambda: site.depth(name))


def test_a_stream_goes_on_from_the_bookmark_of_the_last_release(here, flushed):
    leave_offset_as_release_0_1_did(here, 2)
    here.declare("in", "stream")
    for number in range(3):
        here.send("in", number)
    for goal, expected in [(1, [2]), (2, [3])]:
        with window(activate, **NUMBERS) as future:
            eventually(lambda goal=goal: flushed() >= goal)
        assert numbers(future) == expected
        here.send("in", 3)


def test_offsets_that_the_broker_uses_itself_are_no_dropped_messages(here, flushed):
    here.declare("in", "stream", stream_max_segment_size_bytes=200)  # each message opens a segment
    for goal in (1, 2, 3):  # a window for each, since RabbitMQ 4.2 may hang up on a reader when a segment opens
        here.send("in", json.dumps("x" * 200))
        eventually(lambda goal=goal: len(list(here.node.folder.glob(f"data/**/{here.name}_in_*/*.segment"))) >= goal)
        with window(activate, **NUMBERS) as future:
            eventually(lambda goal=goal: flushed() == goal)
        assert (future.result().stack, future.result().log) == (None, "")


def test_a_window_fails_if_the_stream_dropped_messages_unread(here, flushed):
    leave_offset_as_release_0_1_did(here, 0)
    here.declare("in", "stream", max_length_bytes=900, stream_max_segment_size_bytes=200)

    def segments():
        return [int(path.stem) for path in here.node.folder.glob(f"data/**/{here.name}_in_*/*.segment")]

    eventually(lambda: here.send("in", json.dumps("x" * 150)) or min(segments(), default=0) > 2)
    eventually(lambda: len(segments()) <= 2)  # RabbitMQ 3.10 hangs up on a reader that starts while it deletes them
    for attempt, run_id, fails in [(1, "today", True), (2, "today", True), (1, "tomorrow", False)]:
        before = flushed()
        with Running(activate, NUMBERS, attempt=attempt, run_id=run_id) as running:
            if before:
                here.send("in", 1)
            running.until(lambda before=before: flushed() > before)
        assert ("messages before they were read" in (running.run.stack or "")) == fails


@pytest.mark.parametrize("anew", [[7], [7, 8, 9]], ids=["shorter", "longer"])
def test_a_stream_that_was_made_anew_fails_the_window_until_its_bookmark_is_deleted(here, flushed, monkeypatch, anew):
    def make_stream(numbers):
        here.channel.queue_delete("in")
        here.declare("in", "stream")
        for number in numbers:
            here.send("in", number)

    make_stream([1, 2])
    with window(activate, **NUMBERS):
        eventually(lambda: flushed() == 2)
    make_stream(anew)
    monkeypatch.setattr("jobfabric.jobgroups.streams._PEEK_SECONDS", 0.5)
    with Running(activate, NUMBERS) as running:
        running.wait()
    bookmark = own_name("bookmark", "default", "activate", "in", "shop/ship")
    assert "made anew" in running.run.reason and bookmark in running.run.reason

    here.channel.queue_delete(f"{bookmark}.stream")
    with window(activate, **NUMBERS) as future:
        eventually(lambda: flushed() == 2 + len(anew))
    assert numbers(future) == anew


@pytest.mark.parametrize("kind", ["classic", "quorum", "stream"])
def test_after_a_crash_the_same_messages_give_the_same_runs(here, flushed, monkeypatch, kind):
    here.declare("in", kind)
    for number in (1, 1, 2):
        here.send("in", number)
    here.send("in", 3, message_id="three")
    eventually(lambda: here.depth("in") == 4)
    with monkeypatch.context() as patch:
        patch.setattr(Context, "flush", lambda _: 1 / 0)
        crashed = run_job(activate, NUMBERS)
    here.send("in", 1)
    with window(activate, **NUMBERS) as resumed:
        eventually(lambda: flushed() == len(crashed.enqueues) + 5)
    assert crashed.enqueues and {run.id for run in crashed.enqueues} < {run.id for run in resumed.result().enqueues}
    assert sorted(numbers(resumed)) == [1, 1, 1, 2, 3]


def test_a_body_gives_the_parameters_and_one_that_cannot_is_parked(here, flushed):
    here.declare("in")
    unfit = ["not json", "[1]", json.dumps({"text": "\0"}), json.dumps({"text": "x" * 300_000})]
    for body in unfit:
        here.send("in", body)
    here.send("in", json.dumps({"n": 1, "mode": "theirs"}), headers={"origin": "east"})
    with window(activate, source="in", job="shop/ship", params={"mode": "ours"}, headers_parameter="meta") as future:
        eventually(flushed)
    [run] = future.result().enqueues
    assert (run.job, run.params) == ("shop/ship", {"n": 1, "mode": "ours", "meta": {"origin": "east"}})
    assert [body.decode() for _, body in here.take("in.parked")] == unfit
    assert here.depth("in") == 0
    assert "made 1 runs, but 4 messages are in the queue 'in.parked'" in future.result().stack


@pytest.mark.parametrize("made_by", ["an admin", "the job, on a cluster"])
def test_the_parked_queue_may_be_a_quorum_queue(here, monkeypatch, made_by):
    if made_by == "an admin":
        here.declare("in.parked", "quorum")
    else:
        monkeypatch.setenv("JOBFABRIC_BROKER_URL", f"{here.url}?queue_type=quorum")
    here.declare("in")
    here.send("in", "not json")
    with window(activate, **NUMBERS):
        eventually(lambda: ("in.parked", "quorum") in [(each["name"], each["type"]) for each in here.list("queues")])
        eventually(lambda: here.depth("in.parked"))


def test_a_name_with_no_room_for_its_parked_queue_fails_the_window_and_keeps_the_message(here):
    here.declare(name := "n" * 250)
    here.send(name, "not json")
    assert "over 255 bytes" in failure(activate, **NUMBERS | {"source": name})
    eventually(lambda: here.depth(name) == 1)


def test_a_stream_is_read_from_its_start_for_a_time_before_1970(here, flushed):
    here.declare("in", "stream")
    here.send("in", 1)
    with window(activate, **NUMBERS, since="1900-01-01T00:00:00Z"):
        eventually(flushed)


def test_a_window_that_cannot_reach_the_broker_is_tried_again(configure):
    configure(f'[brokers.default]\nurl = "amqp://127.0.0.1:{free_port()}"')
    assert run_job(activate, NUMBERS).retry and activate.spec.retries


def test_a_missing_source_fails_the_window(here):
    assert "no queue 'in'" in failure(activate, **NUMBERS)

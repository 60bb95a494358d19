import time

import pytest

from jobfabric.jobgroups.broker_support.brokers import own_name
from jobfabric.jobgroups.queue_manager import cleanup, cleanup_dlq, count, publish, purge, purge_many
from jobfabric.jobgroups.topic_manager import delete_durable
from tests.support.processes import free_port
from tests.support.site import failure, succeed
from tests.support.waiting import eventually

pytestmark = pytest.mark.xdist_group("broker-jobs")
both_kinds = pytest.mark.parametrize("kind", ["classic", "quorum"])


def fill_with_expired(site, queue, live=150):
    """Even numbers that last, each followed by an odd one that has expired by the time this returns."""
    before = site.depth(queue)
    for number in range(2 * live):
        site.send(queue, number, headers={"n": number}, expiration="1" if number % 2 else None)
    eventually(lambda: site.depth(queue) == before + 2 * live)
    time.sleep(0.01)


@both_kinds
def test_purge(here, kind):
    here.declare("q", kind)
    here.fill("q", range(10))
    assert succeed(purge, queue="q", dry_run=True) == {"purged": 10, "dry_run": True}
    assert succeed(purge, queue="q", selector="n BETWEEN 2 AND 4")["purged"] == 3
    assert succeed(purge, queue="q", limit=2)["purged"] == 2
    assert succeed(purge, queue="q")["purged"] == 5
    assert here.depth("q") == 0


def test_scans_never_use_up_a_delivery_limit(here):
    here.declare("q", "quorum", delivery_limit=1)
    here.fill("q", range(120))
    for _ in range(4):
        assert succeed(purge, queue="q", selector="n < 0")["purged"] == 0
    assert here.numbers("q") == list(range(120))


def test_a_full_quorum_queue_takes_its_messages_back(here):
    here.declare("q", "quorum", delivery_limit=0, max_length=700, overflow="reject-publish")
    here.fill("q", range(701))  # the limit of a quorum queue is soft
    assert succeed(purge, queue="q", selector="n = 700")["purged"] == 1
    assert here.numbers("q") == list(range(700))


@both_kinds
def test_expiries_during_a_scan_upset_neither_order_nor_count(here, kind):
    here.declare("q", kind)
    fill_with_expired(here, "q")
    assert succeed(purge, queue="q", selector="n < 10", dry_run=True)["purged"] == 5
    assert here.numbers("q") == list(range(0, 300, 2))


def test_scans_do_not_keep_a_quorum_queues_message_alive(here):
    here.declare("q", "quorum")
    here.fill("q", [1], expiration="700")
    eventually(lambda: succeed(purge, queue="q", selector="FALSE") and here.depth("q") == 0)


def test_purge_many_spares_the_fabrics_queues_streams_and_private_queues(here):
    for queue in ("a.dlq", "b/ü.dlq", "orders", "jobfabric.reports", "jobfabric.observer.a.dlq"):
        here.declare(queue)
        here.fill(queue, range(4))
    here.declare("log.dlq", "stream")
    here.channel.queue_declare("private.dlq", exclusive=True)
    assert succeed(purge_many, pattern="%.dlq", selector="odd")["queues"] == {"a.dlq": 2, "b/ü.dlq": 2}
    assert succeed(purge_many, pattern="%", dry_run=True)["purged"] == 8
    result = succeed(purge_many, pattern="%")
    assert (result["purged"], result["left_alone"]) == (8, ["log.dlq"])
    assert succeed(purge_many, pattern="none")["matched"] == 0
    assert "belongs to jobfabric" in failure(purge, queue="jobfabric.reports")
    assert here.depth("jobfabric.reports") == here.depth("jobfabric.observer.a.dlq") == 4


def test_one_queues_failure_fails_the_run_after_the_others_are_done(here):
    for queue in ("a", "b"):
        here.declare(queue)
    here.channel.basic_qos(prefetch_count=1)
    here.channel.basic_consume("a", lambda *_: None, exclusive=True)
    here.fill("b", range(2))
    for number in range(3):
        here.send("a", number)
    eventually(lambda: here.depth("a") == 2)
    assert "1 of 2 queues failed, the first being 'a'" in failure(purge_many, pattern="_", selector="odd")
    assert here.depth("b") == 1


def test_without_the_management_api_the_error_names_the_plugin(here, configure):
    configure(f'[brokers.bare]\nurl = "{here.url}"\nmanagement_url = "http://127.0.0.1:{free_port()}"')
    assert "enable rabbitmq_management" in failure(purge_many, pattern="%", broker="bare")


def test_a_page_that_is_not_the_api_names_the_setting(here, node, configure):
    configure(f'[brokers.page]\nurl = "{here.url}"\nmanagement_url = "{node.management_url}/index.html?"')
    assert "check the `management_url`" in failure(purge_many, pattern="%", broker="page")


def test_a_clusters_nodes_are_tried_in_turn(here, node, configure, monkeypatch):
    monkeypatch.setattr("jobfabric.jobgroups.broker_support.management.HTTP_PORT", node.management_port)
    down = here.url.replace("127.0.0.1", "[::1]")  # the node listens on IPv4 only
    configure(f'[brokers.cluster]\nurl = "{down},{here.url}?heartbeat=5"')
    configure(f'[brokers.bad]\nurl = "{here.url}?heartbeats=5"')
    here.declare("q")
    here.fill("q", range(3))
    assert succeed(purge_many, pattern="%", broker="cluster")["purged"] == 3
    assert "broker 'bad': the broker URL has an unknown option" in failure(purge, queue="q", broker="bad")


@both_kinds
def test_cleanup_reaches_behind_the_head(here, kind):
    here.declare("q", kind, **({"delivery_limit": 0} if kind == "quorum" else {}))
    fill_with_expired(here, "q")
    assert succeed(cleanup, pattern="q", dry_run=True)["would_check"] == here.depth("q") == 300
    assert succeed(cleanup, pattern="q")["expired"] == 150
    assert here.numbers("q") == list(range(0, 300, 2))


def test_cleanup_leaves_queues_that_a_pass_would_harm(here):
    here.declare("busy")
    here.channel.basic_consume("busy", lambda *_: None)
    here.declare("timed", "quorum", message_ttl=60_000)
    assert succeed(cleanup, pattern="%")["left_alone"] == ["busy", "timed"]


def test_cleanup_heeds_the_time_to_live_of_an_operator_policy(here):
    here.put("operator-policies", "ops", {"pattern": "^q", "apply-to": "queues", "definition": {"message-ttl": 60_000}})
    for queue in ("q", "other"):
        here.declare(queue, "quorum")
    assert succeed(cleanup, pattern="%")["left_alone"] == ["q"]


def test_cleanup_dlq_removes_a_killed_runs_policy_even_from_a_queue_that_it_leaves_alone(here):
    for queue in ("q", "dead"):
        here.declare(queue)
    here.put("policies", own_name("cleanup", "q"), {"pattern": "^q$", "definition": {"dead-letter-exchange": ""}})
    here.channel.basic_consume("q", lambda *_: None)
    assert succeed(cleanup_dlq, pattern="q", dead_letter_queue="dead")["left_alone"] == ["q"]
    assert here.list("policies") == []


@both_kinds
def test_cleanup_dlq_moves_expired_messages_and_restores_the_policy(here, kind):
    here.put("policies", "mine", {"pattern": "^q", "priority": 7, "definition": {"max-length": 1000}})
    here.declare("q.1", kind)
    here.declare("q.dead")
    fill_with_expired(here, "q.1")
    assert "no queue 'typo'" in failure(cleanup_dlq, pattern="q%", dead_letter_queue="typo")
    assert succeed(cleanup_dlq, pattern="q%", dead_letter_queue="q.dead")["queues"] == {"q.1": 150}
    assert here.numbers("q.dead", 150) == list(range(1, 300, 2))
    assert here.numbers("q.1") == list(range(0, 300, 2))
    assert [policy["name"] for policy in here.list("policies")] == ["mine"]


def test_cleanup_dlq_fails_if_a_full_dead_letter_queue_drops_messages(here, monkeypatch):
    here.declare("q")
    here.declare("dead", max_length=3, overflow="reject-publish")
    fill_with_expired(here, "q", live=2)
    assert succeed(cleanup_dlq, pattern="q", dead_letter_queue="dead")["expired"] == 2
    monkeypatch.setattr("jobfabric.jobgroups.broker_support.expiry._ARRIVAL_SECONDS", 0.05)
    fill_with_expired(here, "q", live=2)
    assert "2 messages expired, but 'dead' grew by" in failure(cleanup_dlq, pattern="q", dead_letter_queue="dead")


def test_cleanup_dlq_respects_a_queues_own_dead_letter_route(here):
    here.declare("q", dead_letter_exchange="", dead_letter_routing_key="own")
    here.declare("own")
    here.declare("dead")
    fill_with_expired(here, "q", live=2)
    succeed(cleanup_dlq, pattern="q", dead_letter_queue="dead")
    assert (here.numbers("own", 2), here.depth("dead")) == ([1, 3], 0)


def test_count_reports_what_happened_since_its_last_run(here):
    def counted(published, delivered):
        statistics = next(queue for queue in here.list("queues") if queue["name"] == "q").get("message_stats", {})
        return (statistics.get("publish"), statistics.get("ack", 0)) == (published, delivered)

    policy = {"max-length": 1000, "overflow": "reject-publish", "delivery-limit": 1}
    here.put("policies", "hosted", {"pattern": "^jobfabric", "definition": policy})
    here.declare("q")
    here.fill("q", range(5))
    eventually(lambda: counted(5, 0))
    first = succeed(count, pattern="%")
    assert (first["queues"], first["since"]) == ({"q": {"in": 5, "out": 0}}, None)
    here.fill("q", range(2))
    here.take("q")
    eventually(lambda: counted(7, 7))
    assert succeed(count, pattern="%")["queues"] == {"q": {"in": 2, "out": 7}}
    last = succeed(count, pattern="%")
    assert (last["in"], last["out"]) == (0, 0) and last["since"]


def test_publish(here):
    here.declare("q")
    here.channel.queue_bind("q", "amq.topic", "tick.#")
    sent = succeed(publish, queue="q", body="größe", headers={"n": 1, "on": True}, time_to_live="10m")
    succeed(publish, exchange="amq.topic", routing_key="tick.daily")
    [(properties, body), _] = here.take("q", 2)
    assert (body.decode(), properties.headers) == ("größe", {"n": 1, "on": True})
    assert (properties.message_id, properties.expiration, properties.delivery_mode) == (sent["message_id"], "600000", 2)
    assert "no queue on broker 'default' takes" in failure(publish, exchange="amq.topic", routing_key="tock")
    assert "no exchange 'typo'" in failure(publish, exchange="typo")
    assert "either `queue`" in failure(publish)
    assert "belongs to jobfabric" in failure(publish, exchange="jobfabric.commands")
    assert "more routing keys" in failure(publish, queue="q", headers={"CC": "other"})
    assert "use the body" in failure(publish, queue="q", headers={"long": "x" * 128_000})
    succeed(publish, queue="q", headers={"long": "x" * 127_000})


def test_delete_durable_takes_only_matching_subscriptions_that_are_not_in_use(here):
    others = ["jobfabric.observer.audit.keep", "jobfabric.observer.shop.old-1", "jobfabric.reports", "audit.old-1"]
    for queue in ("jobfabric.observer.audit.old-1", "jobfabric.observer.audit.old-2", *others):
        here.declare(queue)
    here.fill("jobfabric.observer.audit.old-1", range(3))
    here.channel.basic_consume("jobfabric.observer.audit.old-2", lambda *_: None)
    for dry_run in (True, False):
        assert succeed(delete_durable, client="aud%", name="old-_", dry_run=dry_run) == {
            "deleted": 1,
            "messages": 3,
            "subscriptions": ["audit.old-1"],
            "connected": ["audit.old-2"],
            "dry_run": dry_run,
        }
    assert {queue["name"] for queue in here.list("queues")} == {"jobfabric.observer.audit.old-2", *others}

import pytest

from jobfabric.jobgroups import amqp_bridge, jms_bridge
from jobfabric.jobgroups.routing import connector
from jobfabric.workers.testing import run_job
from tests.jobgroups.kit import Running
from tests.support.processes import free_port
from tests.support.site import failure, window
from tests.support.waiting import eventually

pytestmark = pytest.mark.xdist_group("broker-jobs")

BRIDGE = '[amqp-bridges.orders]\nsource = "in"\ntarget = "out"\ntarget_broker = "there"'


@pytest.fixture(autouse=True)
def looks_only_as_it_closes(monkeypatch):
    """On a slow machine, a window would otherwise mend what a test has just broken."""
    monkeypatch.setattr("jobfabric.jobgroups.broker_support.links._WATCH_SECONDS", 600)


def jms_table(name, direction, queue, address, node):
    keys = f'direction = "{direction}"\nqueue = "{queue}"\naddress = "{address}"'
    return f'[jms-bridges.{name}]\n{keys}\nurl = "amqp://guest:guest@127.0.0.1:{node.port}"'


def redelivered(site):
    """Whether the statistics show a queue whose messages are handed back again and again."""
    return any(queue.get("message_stats", {}).get("redeliver", 0) > 10 for queue in site.list("queues"))


def test_the_amqp_bridge_carries_messages_only_while_open(here, there, configure):
    configure(BRIDGE)
    here.declare("in")
    there.declare("out")
    here.fill("in", range(50), correlation_id="c-1")
    with window(amqp_bridge.bridge, name="orders"):
        carried = there.take("out", 50)
    assert [(each.headers["n"], each.correlation_id) for each, _ in carried] == [(n, "c-1") for n in range(50)]
    assert here.list("parameters/shovel") == []
    eventually(lambda: here.channel.queue_declare("in", passive=True).method.consumer_count == 0)


def test_on_close_removes_what_a_dead_worker_left_and_can_be_repeated(here, there, configure):
    configure(BRIDGE)
    here.declare("in")
    there.declare("out")
    with window(amqp_bridge.bridge, name="orders"):
        [left] = eventually(lambda: here.list("parameters/shovel"))
    here.put("parameters/shovel", left["name"], {"value": left["value"]})
    for _ in range(2):
        assert run_job(amqp_bridge.bridge, {"name": "orders"}, closing=True).state == "succeeded"
        assert here.list("parameters/shovel") == []


def test_a_bridge_waits_for_a_deleted_target_and_ends_as_failed(here, there, configure, monkeypatch):
    monkeypatch.setattr("jobfabric.jobgroups.broker_support.links._WATCH_SECONDS", 0.05)
    configure(BRIDGE)
    here.declare("in")
    there.declare("out")
    with Running(amqp_bridge.bridge, "orders") as running:
        running.until(lambda: "is running" in running.log)
        there.channel.queue_delete("out")
        running.until(lambda: "no queue 'out'" in running.log)
        assert here.list("parameters/shovel") == []
        eventually(lambda: here.channel.queue_declare("in", passive=True).method.consumer_count == 0)
        here.send("in", 1)
        there.declare("out")
        assert there.numbers("out", 1) == [1]
    assert "messages may be lost" in running.run.stack


@pytest.mark.parametrize(("deleted", "reason"), [("target", "may be lost"), ("shovel", "was not running")])
def test_a_window_looks_at_its_link_once_more_as_it_closes(here, there, configure, deleted, reason):
    configure(BRIDGE)
    here.declare("in")
    there.declare("out")
    with Running(amqp_bridge.bridge, "orders") as running:
        running.until(lambda: "is running" in running.log)
        if deleted == "target":
            there.channel.queue_delete("out")
        else:
            here.http.delete(f"parameters/shovel/{here.name}/jobfabric.amqp-bridge.default.orders").raise_for_status()
            eventually(lambda: not here.list("shovels"))
    assert reason in (running.run.stack or "")


def test_nothing_is_taken_from_the_source_once_the_target_is_deleted(here, there, node, configure):
    configure(BRIDGE)
    here.declare("in")
    there.declare("out")
    with Running(amqp_bridge.bridge, "orders") as running:
        running.until(lambda: "is running" in running.log)
        inlet = here.list("parameters/shovel")[0]["value"]["dest-exchange"]
        there.channel.queue_delete("out")
        for number in range(3):
            here.send("in", number)
        eventually(lambda: f"no exchange '{inlet}'" in node.log())
    assert "no queue 'out'" in running.run.stack
    assert here.numbers("in", 3) == [0, 1, 2]


def test_a_bridge_from_a_classic_queue_needs_no_rights_on_the_broker_that_runs_it(here, there, configure):
    """From RabbitMQ 4.2.6, even a look at a queue takes some right on it."""
    here.declare("in")
    here.declare("out")
    there.http.put("users/operator", json={"password": "operator", "tags": "policymaker,monitoring"}).raise_for_status()
    there.put("permissions", "operator", {"configure": "^$", "write": "^$", "read": "^$"})
    configure(f'[brokers.hub]\nurl = "{there.url.replace("guest:guest", "operator:operator")}"')
    configure(f'management_url = "http://127.0.0.1:{there.node.management_port}"')
    configure('[amqp-bridges.it]\nbroker = "hub"\nsource = "in"\ntarget = "out"')
    here.fill("in", [1])
    with Running(amqp_bridge.bridge, "it") as running:
        running.until(lambda: "is running" in running.log and here.depth("out"))
    assert running.run.stack is None


def test_a_login_that_may_only_publish_still_serves_a_bridge(here, there, configure):
    here.declare("in")
    there.declare("out")
    there.http.put("users/sender", json={"password": "sender", "tags": ""}).raise_for_status()
    there.put("permissions", "sender", {"configure": "^out$", "write": r"^amq\.default$", "read": ""})
    configure(f'[brokers.far]\nurl = "{there.url.replace("guest:guest", "sender:sender")}"')
    configure(BRIDGE.replace('"there"', '"far"'))
    here.fill("in", [1])
    with window(amqp_bridge.bridge, name="orders") as run:
        assert there.numbers("out", 1) == [1]
    assert "would be lost if 'out' were deleted" in run.result().log


@pytest.mark.parametrize("source", ["classic", "quorum", "quorum elsewhere", "jms"])
def test_a_bridge_to_a_full_queue_fails_and_loses_nothing(here, there, node, configure, monkeypatch, source):
    monkeypatch.setattr("jobfabric.jobgroups.broker_support.shovels._ROOM_SECONDS", 0.1)
    here.declare("out", max_length=2, overflow="reject-publish")
    job = jms_bridge.bridge if source == "jms" else amqp_bridge.bridge
    if source == "jms":
        configure(jms_table("it", "inbound", "out", here.amqp_1_0_address(), node))
        for number in range(5):
            message = {"properties": {}, "routing_key": here.name, "payload": str(number), "payload_encoding": "string"}
            here.http.post("exchanges/%2F/amq.default/publish", json=message).raise_for_status()
    else:
        site, broker = (there, "there") if source == "quorum elsewhere" else (here, "default")
        configure(f'[amqp-bridges.it]\nsource = "in"\nsource_broker = "{broker}"\ntarget = "out"')
        site.put("operator-policies", "limit", {"pattern": "^in$", "definition": {"delivery-limit": 1}})
        site.declare("in", source.split()[0])
        site.fill("in", range(5))
    with Running(job, "it") as running:
        running.until(lambda: here.depth("out") == 2 and redelivered(here))
    assert "since 'out' takes none" in running.run.stack and "full" in running.run.stack
    carried = set()
    with window(job, name="it"):
        eventually(lambda: carried.update(here.take("out", 1)[0][1].decode()[-1]) or len(carried) == 5)


def test_a_bridge_to_a_full_jms_destination_fails(here, node, configure):
    address = here.amqp_1_0_address(**{"x-max-length": 0, "x-overflow": "reject-publish"})
    configure(jms_table("it", "outbound", "in", address, node))
    here.declare("in")
    here.fill("in", [1])
    with Running(jms_bridge.bridge, "it") as running:
        running.until(lambda: "is running" in running.log and here.list("queues")[0].get("consumers"))
    assert "full or blocked" in running.run.stack
    assert here.numbers("in", 1) == [1]


def test_a_bridge_that_closes_on_a_backlog_has_not_failed(here, there, configure, monkeypatch):
    monkeypatch.setattr("jobfabric.jobgroups.broker_support.shovels._ROOM_SECONDS", 30)
    configure(BRIDGE)
    here.declare("in")
    there.declare("out", max_length=2, overflow="reject-publish")
    here.fill("in", range(1000))
    there.channel.basic_qos(prefetch_count=1)
    with window(amqp_bridge.bridge, name="orders") as run:
        eventually(lambda: there.depth("out") == 2)
        there.channel.basic_consume("out", lambda channel, delivery, *_: channel.basic_ack(delivery.delivery_tag))
    assert run.result().stack is None
    assert not [each for each in there.list("exchanges") if each["name"].startswith("jobfabric.")]


def test_a_bridge_from_a_queue_to_itself_is_refused_under_any_name(here, configure):
    configure(f'[brokers.there]\nurl = "{here.url}"')
    configure(BRIDGE.replace('"out"', '"in"'))
    here.declare("in")
    assert "are one queue" in (run_job(amqp_bridge.bridge, {"name": "orders"}, max_runtime=2).reason or "")


def test_a_window_that_closes_before_its_link_has_run_fails(here, there, configure):
    configure(f'[brokers.far]\nurl = "{there.url}"\nlink_url = "amqp://127.0.0.1:{free_port()}"')
    configure(BRIDGE.replace('"there"', '"far"'))
    here.declare("in")
    there.declare("out")
    here.fill("in", [1])
    run = run_job(amqp_bridge.bridge, {"name": "orders"}, max_runtime=0.05)
    assert (run.state, here.list("parameters/shovel"), there.depth("out")) == ("failed", [], 0)
    assert "was not running when the window closed" in run.reason


def test_a_missing_target_fails_the_bridge_with_the_source_untouched(here, there, configure):
    configure(BRIDGE)
    here.declare("in")
    here.fill("in", [1])
    assert "no queue 'out'" in failure(amqp_bridge.bridge, name="orders")
    assert "or use 'orders'" in failure(amqp_bridge.bridge, name="order")
    assert here.numbers("in") == [1]


def test_an_api_without_the_links_resources_names_the_plugins(here, node, configure):
    configure(f'[brokers.bare]\nurl = "{here.url}"\nmanagement_url = "{node.management_url}/elsewhere"')
    configure('[amqp-bridges.a]\nbroker = "bare"\nsource = "in"\ntarget = "out"')
    configure('[connectors.a]\nbroker = "bare"\nupstream = "default"\nqueue = "in"')
    assert "enable rabbitmq_shovel rabbitmq_shovel_management" in failure(amqp_bridge.bridge, name="a")
    assert "enable rabbitmq_federation rabbitmq_federation_management" in failure(connector, name="a")


def test_the_jms_bridge_speaks_amqp_1_0_in_both_directions(here, node, configure):
    address = here.amqp_1_0_address()
    for direction, queue in (("outbound", "in"), ("inbound", "out")):
        here.declare(queue)
        configure(jms_table(direction, direction, queue, address, node))
    here.fill("in", range(20))
    with window(jms_bridge.bridge, name="outbound"), window(jms_bridge.bridge, name="inbound"):
        assert here.numbers("out", 20) == list(range(20))
    assert here.list("parameters/shovel") == []


def test_a_link_that_cannot_connect_fails_without_showing_its_password(here, configure):
    here.declare("in")
    here.fill("in", [1])
    configure('[jms-bridges.down]\ndirection = "outbound"\nqueue = "in"\naddress = "a"\nconnect_within = "1s"')
    configure(f'url = "amqp://user:s3cret@127.0.0.1:{free_port()}"')
    reason = failure(jms_bridge.bridge, name="down")
    assert "did not connect in 1 s" in reason and "s3cret" not in reason
    assert (here.list("parameters/shovel"), here.numbers("in")) == ([], [1])


def test_a_connector_federates_a_queue_and_keeps_its_policy(here, there, configure):
    configure('[connectors.depot]\nupstream = "there"\nqueue = "orders"')
    here.put("policies", "mine", {"pattern": "", "priority": 3, "definition": {"max-length": 100}})
    for site in (here, there):
        site.declare("orders")
    there.fill("orders", range(10))
    with window(connector, name="depot"):
        assert here.numbers("orders", 10) == list(range(10))
        assert [policy["definition"]["max-length"] for policy in here.list("policies")] == [100, 100]
    assert [policy["name"] for policy in here.list("policies")] == ["mine"]
    assert here.list("parameters/federation-upstream") == []


def test_an_exchanges_messages_wait_upstream_between_windows(here, there, configure):
    configure('[connectors.depot]\nupstream = "there"\nexchange = "prices"')
    for site in (here, there):
        site.channel.exchange_declare("prices", "fanout", durable=True)
    here.declare("seen")
    here.channel.queue_bind("seen", "prices")
    with window(connector, name="depot"):
        eventually(lambda: [link for link in here.list("federation-links") if link["status"] == "running"])
        there.channel.basic_publish("prices", "", b"1")
        assert here.numbers("seen", 1) == [1]
    eventually(lambda: not here.list("federation-links"))
    there.channel.basic_publish("prices", "", b"2")
    with window(connector, name="depot"):
        eventually(lambda: 2 in here.numbers("seen"))


def test_a_connector_whose_messages_are_all_rejected_fails(here, there, configure):
    def published():
        [link] = here.list("federation-links")
        return link.get("local_channel", {}).get("message_stats", {}).get("publish", 0)

    configure('[connectors.depot]\nupstream = "there"\nexchange = "prices"')
    for site in (here, there):
        site.channel.exchange_declare("prices", "fanout", durable=True)
    here.declare("full", max_length=0, overflow="reject-publish")
    here.channel.queue_bind("full", "prices")
    with Running(connector, "depot") as running:
        running.until(lambda: "is running" in running.log)
        for _ in range(100):
            there.channel.basic_publish("prices", "", b"1")
        running.until(lambda: published() > 1000)
    assert "is full and rejects" in running.run.stack

"""What the AMQP bus puts on the wire, and how it recovers."""

import asyncio
import contextlib
import ssl
import subprocess
from collections import Counter

import pika
import pytest

from jobfabric.broker import BusError, Observer, topology
from jobfabric.broker.connection import Channel
from tests.support import Proxy, eventually_async, free_port
from tests.support.buses import batch, connect_ends, open_bus, plain_channel
from tests.support.services import live_node, with_path


async def test_a_plain_client_reads_history_and_a_full_queue_of_its_own_stops_nothing(broker_url):
    # With quorum queues a refusal is first taken for an election, which test_private_node.py covers.
    async with connect_ends(f"{broker_url}?queue_type=classic") as ends:
        with plain_channel(broker_url) as channel:
            refusing = {"x-max-length": 1, "x-overflow": "reject-publish"}
            queue = channel.queue_declare("", exclusive=True, arguments=refusing).method.queue
            channel.queue_bind(queue, "jobfabric.history", "run.#")
            for id in "abc":
                await ends.scheduler.publish_history(batch(id, position=2**40))
            method, properties, body = channel.basic_get(queue)
    assert (method.routing_key, body) == ("run.acme.billing.settle.succeeded", batch("a")[0].body)
    assert (properties.content_type, properties.delivery_mode) == ("application/json", 2)
    assert properties.headers == {"position": 2**40}


async def test_a_message_is_set_aside_with_its_reason_whatever_their_size(broker_url):
    async with connect_ends(broker_url) as ends:
        await ends.scheduler.set_aside(bytes(topology.MAX_BODY_BYTES + 1), "bad \ud800" + "x" * 200_000)
    with plain_channel(broker_url) as channel:
        _, properties, body = channel.basic_get("jobfabric.set-aside")
    assert (len(body), properties.headers["reason"][:7]) == (topology.SET_ASIDE_BODY_BYTES, "bad ?xx")


async def test_a_scheduler_holds_no_more_reports_than_its_prefetch_and_another_gets_the_rest(broker_url):
    async with open_bus(broker_url) as first, open_bus(broker_url) as second:
        held, rest = [], []
        await first.consume_reports(held.append)
        await asyncio.gather(*(first.send_report(b"") for _ in range(topology.REPORT_PREFETCH + 5)))
        await second.consume_reports(rest.append)
        await eventually_async(lambda: (len(held), len(rest)) == (topology.REPORT_PREFETCH, 5))


async def test_old_patterns_stop_filling_a_named_queue_and_its_exchange_goes_with_it(broker_url):
    async with open_bus(broker_url) as bus:
        for pattern in ("run.acme.#", "run.other.#"):
            async with Observer(broker_url, pattern, "board"):
                pass
        await bus.publish_history(batch("old") + batch("new", tenant="other"))
    with plain_channel(broker_url) as channel:
        assert channel.queue_delete("jobfabric.observer.default.board").method.message_count == 1
        channel.exchange_delete("jobfabric.history", if_unused=True)


async def test_moving_to_a_cluster_replaces_the_report_queue(broker_url):
    node = live_node(broker_url)
    async with connect_ends(node) as before, connect_ends(f"{node}?queue_type=quorum") as after:
        await after.scheduler.close()
        await before.round_trip()
    with plain_channel(broker_url) as channel:
        arguments = {"x-queue-type": "quorum", "x-delivery-limit": 2**31 - 1}
        channel.queue_declare("jobfabric.reports", durable=True, arguments=arguments)


async def test_whatever_is_deleted_under_a_live_connection_comes_back(broker_url):
    async with connect_ends(broker_url) as ends:
        with plain_channel(broker_url) as channel:
            channel.queue_delete("jobfabric.reports")
            await ends.round_trip()
            for exchange in ("jobfabric.reports", "jobfabric.commands"):
                channel.exchange_delete(exchange)
                await ends.round_trip()


@pytest.fixture
def calls(monkeypatch):
    """The channel and method of each call that the broker has answered. Consumers check their queues often."""
    answered, call = [], Channel.call

    async def noting(self, method, **arguments):
        answer = await call(self, method, **arguments)
        answered.append((self, method))
        return answer

    monkeypatch.setattr(Channel, "call", noting)
    monkeypatch.setattr("jobfabric.broker.consumer.CHECK_SECONDS", 0.02)
    return answered


async def looked(calls, consumers=1):
    """Wait until so many consumers have each looked at their queue three more times."""
    begin = len(calls)

    def done():
        looks = Counter(channel for channel, method in calls[begin:] if method == "queue_declare")
        return sum(count >= 3 for count in looks.values()) >= consumers

    await eventually_async(done)


@pytest.mark.parametrize(("declared_again", "others"), [(False, 0), (True, 0), (True, 1)])
async def test_a_consumer_that_is_not_told_of_a_deletion_comes_back(
    broker_url, calls, monkeypatch, declared_again, others
):
    def let_others_consume():
        for _ in range(others):
            channel.basic_consume(topology.REPORTS, lambda *_: None, auto_ack=True)

    async def heard():
        with contextlib.suppress(BusError):
            await bus.send_report(b"")
        return reports

    monkeypatch.setattr("pika.channel.Channel.add_on_cancel_callback", lambda *_: None)
    reports = []
    async with open_bus(broker_url) as bus:
        await bus.consume_reports(reports.append)
        with plain_channel(broker_url) as channel:
            let_others_consume()
            await looked(calls)
            channel.queue_delete(topology.REPORTS)  # these calls block, so the bus does not look between them
            if declared_again:
                arguments = topology.queue_type_arguments(replicated="," in broker_url)
                channel.queue_declare(topology.REPORTS, durable=True, arguments=arguments)
            let_others_consume()
            await eventually_async(heard, interval=0.05)


async def test_a_consumer_comes_back_when_its_quorum_queue_is_replaced_at_once(broker_url, calls, monkeypatch):
    async def heard():
        with contextlib.suppress(BusError):
            await bus.send_report(b"")
        return reports

    reports = []
    async with open_bus(f"{broker_url},{broker_url}") as bus:
        await bus.consume_reports(reports.append)
        with plain_channel(broker_url) as channel:
            channel.queue_delete(topology.REPORTS)
            channel.queue_declare(topology.REPORTS, durable=True, arguments=topology.queue_type_arguments(True))
        monkeypatch.setattr("jobfabric.broker.consumer.REBIND_SECONDS", 0.3)
        await eventually_async(heard, interval=0.05)


async def test_a_consumer_that_holds_a_message_is_not_disturbed_when_another_leaves(broker_url, calls):
    reports = []
    async with open_bus(broker_url) as staying:
        await staying.consume_reports(reports.append)
        await staying.send_report(b"held")
        await eventually_async(lambda: reports)
        async with open_bus(broker_url) as leaving:
            await leaving.consume_reports(reports.append)
            await looked(calls, 2)
        await looked(calls)
        assert len(reports) == 1


async def test_a_queue_is_not_bound_again_while_all_is_well(broker_url, calls):
    async with open_bus(broker_url) as bus:
        await bus.consume_reports(lambda _: None)
        await bus.consume_commands("session", lambda _: None, lambda: None)
        calls.clear()
        await looked(calls)
    assert {method for _, method in calls} == {"queue_declare", "exchange_declare"}


async def test_an_authority_that_python_3_13_refuses_is_named_with_the_remedy(tmp_path, monkeypatch):
    def openssl(*arguments):
        key = ["-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:P-256", "-nodes"]
        subprocess.run(["openssl", "req", "-x509", *key, *arguments], cwd=tmp_path, check=True, capture_output=True)

    def as_in_python_3_13(**options):
        context = usual(**options)
        context.verify_flags |= ssl.VERIFY_X509_STRICT
        return context

    openssl("-subj", "/CN=ca", "-keyout", "ca.key", "-out", "ca.pem")
    openssl("-subj", "/CN=localhost", "-keyout", "key", "-out", "pem", "-CA", "ca.pem", "-CAkey", "ca.key")
    usual, serving = ssl.create_default_context, ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    serving.load_cert_chain(tmp_path / "pem", tmp_path / "key")
    monkeypatch.setattr(ssl, "create_default_context", as_in_python_3_13)
    async with await asyncio.start_server(lambda *_: None, "127.0.0.1", port := free_port(), ssl=serving):
        with pytest.raises(BusError, match="-addext keyUsage=critical,keyCertSign"):
            await open_bus(f"amqps://127.0.0.1:{port}?cafile={tmp_path}/ca.pem").__aenter__()


async def test_after_a_cut_sends_fail_at_once_and_then_all_resumes_without_a_traceback(broker_url, caplog):
    with Proxy(broker_url) as proxy:
        async with connect_ends(proxy.url) as ends:
            proxy.go_silent()
            under_way = asyncio.ensure_future(ends.worker.send_report(b"under way"))
            await asyncio.sleep(0)
            proxy.cut()
            with pytest.raises(BusError):
                await under_way
            await eventually_async(lambda: "cannot reach the broker" in caplog.text)
            with pytest.raises(BusError, match="not connected"):
                await ends.worker.send_report(b"")
            assert not ends.worker.connected
            proxy.heal()
            await ends.round_trip()
            assert ends.reconnections == [True]
    warnings = [record for record in caplog.records if not record.name.startswith("pika")]  # the services silence it
    assert {(record.name, record.exc_info) for record in warnings} == {("jobfabric.broker", None)}


async def test_a_silent_node_is_left_for_the_next_by_senders_and_by_those_who_only_listen(broker_url):
    with Proxy(broker_url) as proxy:
        url = f"{proxy.url},{broker_url}?queue_type=classic"
        async with (
            connect_ends(broker_url, f"{url}&heartbeat=600") as ends,
            Observer(f"{url}&heartbeat=1") as observer,
        ):
            proxy.go_silent()
            with pytest.raises(BusError, match="did not answer"):
                await ends.worker.send_report(b"")
            await ends.round_trip()
            await ends.scheduler.publish_history(batch("a"))
            assert (await anext(observer)).id == "a"
            proxy.cut()


@pytest.mark.parametrize("blocking", [False, True])
async def test_a_failure_to_connect_is_one_line_without_the_password(broker_url, blocking):
    place = live_node(broker_url).rpartition("@")[2]
    for url, cause in [
        (
            f"amqp://app:hunter2@127.0.0.1:{free_port()}",
            r"cannot reach the broker at amqp://app@127.0.0.1:\d+/%2F: \[Errno",
        ),
        (f"amqp://nobody:hunter2@{place}", "refused the login"),
        (with_path(live_node(broker_url), "no-such-host"), "refused the virtual host"),
    ]:
        with pytest.raises(BusError, match=cause) as failure:
            Observer(url).__enter__() if blocking else await open_bus(url).__aenter__()
        assert "hunter2" not in str(failure.value)
        assert "\n" not in str(failure.value)


@pytest.mark.parametrize("properties", [{"timestamp": 1_800_000_000 * 10**9}, {"app_id": b"\xff"}])
async def test_a_report_whose_properties_cannot_be_decoded_does_not_block_the_queue(broker_url, properties):
    reports = []
    async with open_bus(broker_url) as bus:
        await bus.consume_reports(reports.append)
        with plain_channel(broker_url) as channel:
            channel.basic_publish(topology.REPORTS, "", b"odd", pika.BasicProperties(**properties))
            await eventually_async(lambda: reports)
        await bus.send_report(b"next")
        await eventually_async(lambda: len(reports) == 2)
    assert [report.body for report in reports] == [b"odd", b"next"]

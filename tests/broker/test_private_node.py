"""TLS, the permissions that docs/broker.md gives, and a restart, on a node of the tests' own."""

import asyncio
import contextlib
import functools
import shlex
from pathlib import Path

import pika
import pytest

from jobfabric.broker import BusError, Observer, topology
from jobfabric.broker.amqp import HistoryRefusals
from jobfabric.jobgroups.queue_manager import purge
from jobfabric.workers.testing import run_job
from tests.support import RabbitServer, eventually_async
from tests.support.buses import batch, connect_ends, open_bus, plain_channel
from tests.support.certificates import Certificates
from tests.support.rabbit import HOSTED_POLICY

pytestmark = pytest.mark.xdist_group("broker-private-node")  # one node for the module, not one for each process

HISTORY = {"vhost": "jobfabric", "name": "jobfabric.history", "type": "topic", "durable": True, "auto_delete": False}


def documented(command, *fields):
    lines = (Path(__file__).parents[2] / "docs/broker.md").read_text().splitlines()
    rows = [shlex.split(line)[3:] for line in lines if line.startswith(f"rabbitmqctl {command} ")]
    return [dict(zip(("vhost", "user", *fields), row, strict=True)) for row in rows]


TOPIC_PERMISSIONS = documented("set_topic_permissions", "exchange", "write", "read")


@pytest.fixture(scope="module")
def certificates(tmp_path_factory):
    return Certificates(tmp_path_factory.mktemp("certificates"))


@pytest.fixture(scope="module")
def node(certificates, rabbitmq_installed):
    permissions = documented("set_permissions", "configure", "write", "read")
    definitions = {
        "vhosts": [{"name": "jobfabric"}],
        "policies": [{"vhost": "jobfabric", "name": "hosted", **HOSTED_POLICY}],
        "users": [{"name": row["user"], "password": "p/w@", "tags": ""} for row in permissions],
        "permissions": permissions,
        "exchanges": [HISTORY],  # RabbitMQ 4 takes a topic permission only for one that exists
        "topic_permissions": TOPIC_PERMISSIONS,
    }
    with RabbitServer(tls=certificates, definitions=definitions) as server:
        yield server


def url(node, user):
    return f"amqp://{user}:p%2Fw%40@127.0.0.1:{node.port}/jobfabric"


def tls_url(node, host="localhost", **files):
    query = "&".join(f"{option}={path}" for option, path in files.items())
    return f"amqps://scheduler:p%2Fw%40@{host}:{node.tls_port}/jobfabric?{query}"


async def test_tls_with_an_authority_and_a_client_certificate(node, certificates):
    pair = {"certfile": certificates.client_certificate, "keyfile": certificates.client_key}
    secure = tls_url(node, cafile=certificates.authority, **pair)
    async with connect_ends(secure) as ends:
        with Observer(secure) as observer:
            await ends.scheduler.publish_history(batch("a"))
            assert next(observer).id == "a"

    for refused, cause in [
        (tls_url(node, **pair), "certificate verify failed"),
        (tls_url(node, "127.0.0.1", cafile=certificates.authority, **pair), "mismatch"),
        (tls_url(node, cafile=certificates.authority), "cannot reach"),
        (tls_url(node, cafile="missing.pem"), r"cafile missing\.pem: No such file"),
    ]:
        with pytest.raises(BusError, match=cause):
            await open_bus(refused).__aenter__()
        with pytest.raises(BusError, match=cause):
            Observer(refused).__enter__()


def test_the_built_in_jobs_use_the_same_certificates(node, certificates, monkeypatch, tmp_path):
    files = {"certfile": certificates.client_certificate, "keyfile": certificates.client_key}
    monkeypatch.setenv("JOBFABRIC_HOME", str(tmp_path))
    for cafile, reason in [(certificates.authority, "queue 'q' in vhost"), ("missing.pem", "No such file")]:
        monkeypatch.setenv("JOBFABRIC_BROKER_URL", tls_url(node, cafile=cafile, **files))
        assert reason in run_job(purge, {"queue": "q"}).reason


async def test_workers_and_observers_with_least_rights_wait_for_a_scheduler_and_then_work(node, caplog):
    with plain_channel(url(node, "scheduler")) as channel:
        for exchange in ("reports", "commands", "history"):
            channel.exchange_delete(f"jobfabric.{exchange}")
    board = url(node, "acme-board")
    named, unnamed = (Observer(board, "run.acme.#", name, client="acme") for name in ("board", None))
    async with open_bus(url(node, "worker")) as worker, open_bus(url(node, "scheduler")) as scheduler:
        commands, reports = [], []
        waiting = asyncio.gather(
            worker.consume_commands("early", commands.append, lambda: None),
            named.__aenter__(),
            asyncio.to_thread(unnamed.__enter__),
        )
        with pytest.raises(BusError, match="a scheduler creates it"):
            await worker.send_report(b"too early")
        await eventually_async(lambda: caplog.text.count("a scheduler creates it") >= 3)
        await scheduler.join("fabric", "one")
        assert (await scheduler.sees("one"), await scheduler.sees("two")) == (True, False)
        await scheduler.consume_reports(reports.append)
        await waiting
        for row in TOPIC_PERMISSIONS:  # RabbitMQ 4 deleted them with the exchange
            await asyncio.to_thread(node.ctl, "set_topic_permissions", "-p", *row.values())

        await worker.send_report(b"report")
        await scheduler.send_command("early", b"command")
        await scheduler.publish_history(batch("theirs", tenant="other") + batch("ours"))
        await eventually_async(lambda: commands and any(report.body == b"report" for report in reports))
        assert (reports[-1].user, commands) == ("worker", [b"command"])
        assert ((await anext(named)).id, next(unnamed).id) == ("ours", "ours")
    await named.__aexit__(None)
    unnamed.__exit__(None)
    with Observer(board, "schedule.acme.#", "board", client="acme"):
        pass


def declined(url, act):
    too_late = pika.exceptions.ChannelWrongStateError  # the refusal came between two calls, and pika dropped its code
    with plain_channel(url) as channel, pytest.raises((pika.exceptions.ChannelClosedByBroker, too_late)) as refusal:
        act(channel)
    return declined(url, act) if refusal.type is too_late else refusal.value.reply_code


def publish(channel, exchange, **properties):
    channel.basic_publish(exchange, "", b"", pika.BasicProperties(**properties))
    channel.basic_qos()  # its answer comes after the refusal


def read_history(channel):
    channel.queue_declare("jobfabric.commands.mine", exclusive=True)
    channel.queue_bind("jobfabric.commands.mine", "jobfabric.history", "#")


async def test_a_worker_can_do_nothing_else(node):
    await declare_topology(node)
    worker = url(node, "worker")
    assert declined(worker, lambda channel: channel.basic_get("jobfabric.reports")) == 403
    assert declined(worker, lambda channel: channel.queue_purge("jobfabric.reports")) == 403
    assert declined(worker, lambda channel: channel.exchange_delete("jobfabric.commands")) == 403
    assert declined(worker, read_history) == 403
    for exchange in ("jobfabric.commands", "jobfabric.history", ""):
        assert declined(worker, functools.partial(publish, exchange=exchange)) == 403
    assert declined(worker, functools.partial(publish, exchange="jobfabric.reports", user_id="scheduler")) == 406


async def declare_topology(node):
    async with open_bus(url(node, "scheduler")) as bus:
        await bus.consume_reports(lambda _: None)


async def test_a_command_queue_is_closed_to_other_connections(node):
    async with connect_ends(url(node, "scheduler"), url(node, "worker")):
        names = (await asyncio.to_thread(node.ctl, "list_queues", "-p", "jobfabric", "name")).split()
        [queue] = [name for name in names if name.startswith("jobfabric.commands.session.")]
        assert declined(url(node, "worker"), lambda channel: channel.basic_get(queue)) == 405


@pytest.mark.parametrize(
    ("pattern", "client"), [("#", "acme"), ("run.*.#", "acme"), ("run.other.#", "acme"), ("run.acme.#", "other")]
)
async def test_an_observer_cannot_leave_its_tenant(node, pattern, client):
    await declare_topology(node)
    with pytest.raises(BusError, match="ACCESS_REFUSED"):
        await Observer(url(node, "acme-board"), pattern, "nosy", client=client).__aenter__()
    with pytest.raises(BusError, match="ACCESS_REFUSED"):
        Observer(url(node, "acme-board"), pattern, client=client).__enter__()


async def test_a_connection_limit_is_not_blamed_on_the_login(node):
    await asyncio.to_thread(node.ctl, "set_vhost_limits", "-p", "jobfabric", '{"max-connections": 0}')
    try:
        with pytest.raises(BusError, match="reached its connection limit"):
            await open_bus(url(node, "worker")).__aenter__()
    finally:
        await asyncio.to_thread(node.ctl, "clear_vhost_limits", "-p", "jobfabric")


async def test_an_observers_queue_that_the_policy_keeps_full_holds_up_history_only_once(node, monkeypatch, caplog):
    monkeypatch.setattr(topology, "SUBSCRIPTION_MESSAGES", 2)
    monkeypatch.setattr(HistoryRefusals, "ELECTION_SECONDS", 0.1)
    cluster = f"{url(node, 'scheduler')}?queue_type=quorum"
    async with Observer(cluster, name="absent"):
        pass
    async with open_bus(cluster) as bus:

        async def given_up():
            with contextlib.suppress(BusError):
                await bus.publish_history(batch("early"))
            return "without `overflow: reject-publish`" in caplog.text

        await eventually_async(given_up)
        async with Observer(cluster) as observer:
            await bus.publish_history(batch("late"))
            assert (await anext(observer)).id == "late"
    with plain_channel(url(node, "scheduler")) as channel:
        channel.queue_delete("jobfabric.observer.default.absent")


async def test_an_alarm_fails_sends_and_leaves_the_connections_alone(node):
    async with connect_ends(url(node, "scheduler"), url(node, "worker")) as ends:
        await asyncio.to_thread(node.ctl, "set_vm_memory_high_watermark", "absolute", "1")
        try:
            with pytest.raises(BusError, match="short of memory"):
                for _ in range(10_000):  # until the alarm is noticed
                    await ends.worker.send_report(b"")
        finally:
            await asyncio.to_thread(node.ctl, "set_vm_memory_high_watermark", "0.4")
        await ends.round_trip()
        assert not ends.reconnections


async def test_everything_resumes_on_a_broker_that_lost_all_it_had(node):
    async with connect_ends(url(node, "scheduler"), url(node, "worker")) as ends:
        await asyncio.to_thread(node.wipe)
        await ends.round_trip()
        await eventually_async(lambda: ends.reconnections)

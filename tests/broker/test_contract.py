"""What both buses must do."""

import asyncio

import pytest

from jobfabric.broker import BusError, HistoryMessage, create_bus, topology
from tests.support import eventually_async


@pytest.fixture(params=["memory", "classic", "quorum"])
async def bus(request):
    url = None if request.param == "memory" else f"{request.getfixturevalue('broker_url')}?queue_type={request.param}"
    bus = create_bus(url)
    await bus.open()
    yield bus
    await bus.close()


def history(*keys):
    return [HistoryMessage(key, b"[]", position) for position, key in enumerate(keys, 1)]


async def keys(messages, count):
    async with asyncio.timeout(30):
        return [(await anext(messages)).key for _ in range(count)]


async def test_concurrent_reports_arrive_in_the_order_begun(bus):
    received = []
    await bus.consume_reports(received.append)
    bodies = [b"%d" % number for number in range(150)]
    await asyncio.gather(*map(bus.send_report, bodies))
    await eventually_async(lambda: len(received) == len(bodies))
    assert [delivery.body for delivery in received] == bodies


async def test_only_unacknowledged_reports_come_again(bus):
    first, second = [], []
    await bus.consume_reports(first.append)
    await bus.send_report(b"committed")
    await bus.send_report(b"held")
    await eventually_async(lambda: len(first) == 2)
    await first[0].ack()
    await bus.close()
    assert not bus.connected
    with pytest.raises(BusError):
        await bus.send_report(b"too late")

    await bus.open()
    await bus.consume_reports(second.append)
    await eventually_async(lambda: second)
    assert [delivery.body for delivery in second] == [b"held"]
    await first[1].ack()


async def test_commands_reach_their_session_and_an_absent_one_harms_no_other(bus):
    one, two = [], []
    await bus.consume_commands("one", one.append, lambda: None)
    await bus.consume_commands("two", two.append, lambda: None)
    sends = [bus.send_command(session, session.encode()) for session in ("one", "gone", "two")]
    first, gone, last = await asyncio.gather(*sends, return_exceptions=True)
    assert (first, type(gone), str(gone), last) == (None, BusError, "session gone is not listening", None)
    await eventually_async(lambda: one and two)
    assert (one, two) == ([b"one"], [b"two"])


async def test_a_message_over_the_limit_is_refused_and_one_at_it_passes(bus):
    received = []
    await bus.consume_commands("one", received.append, lambda: None)
    with pytest.raises(BusError, match="over the limit"):
        await bus.send_command("one", bytes(topology.MAX_BODY_BYTES + 1))
    await bus.send_command("one", bytes(topology.MAX_BODY_BYTES))
    await eventually_async(lambda: received)
    assert [len(body) for body in received] == [topology.MAX_BODY_BYTES]


async def test_subscribers_get_matching_history_once_and_in_order(bus):
    await bus.publish_history(history("run.before.anyone"))
    async with bus.subscribe(["run.#", "*.a"]) as some, bus.subscribe(["#"]) as everything:
        await bus.publish_history(history("run.a", "worker.b", "schedule.a"))
        assert await anext(some) == HistoryMessage("run.a", b"[]", 1)
        assert await keys(some, 1) == ["schedule.a"]
        assert await keys(everything, 3) == ["run.a", "worker.b", "schedule.a"]


async def test_a_named_subscription_collects_while_away_and_follows_its_latest_patterns(bus):
    async with bus.subscribe(["a.*", "b.*"], "board") as messages:
        await bus.publish_history(history("a.done", "a.held"))
        assert await keys(messages, 2) == ["a.done", "a.held"]
    await bus.publish_history(history("b.away", "a.away"))
    async with bus.subscribe(["a.*", "c.*"], "default.board") as messages:
        await bus.publish_history(history("b.new", "c.new"))
        assert await keys(messages, 3) == ["a.held", "a.away", "c.new"]


async def test_an_absent_subscriber_loses_the_oldest_messages(bus, monkeypatch):
    monkeypatch.setattr(topology, "SUBSCRIPTION_MESSAGES", 3)
    async with bus.subscribe(["#"], "slow"):
        pass
    await bus.publish_history(history(*"abcdefgh"))
    async with bus.subscribe(["#"], "slow") as messages:
        assert await keys(messages, 3) == list("fgh")


async def test_closing_the_bus_ends_a_subscription(bus):
    async with bus.subscribe(["#"]) as messages:
        reading = asyncio.ensure_future(anext(messages, "ended"))
        await bus.close()
        assert await reading == "ended"


@pytest.mark.parametrize(("patterns", "name"), [([], None), (["run.bill*"], None), (["x" * 256], None), (["#"], "a b")])
async def test_a_bad_subscription_is_refused(patterns, name):
    for url in (None, "amqp://127.0.0.1"):
        with pytest.raises(ValueError, match=r"pattern|name"):
            await create_bus(url).subscribe(patterns, name).__aenter__()

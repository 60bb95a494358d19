"""The observer, blocking and async."""

import asyncio
import contextlib
import functools
import os
import sys
from pathlib import Path

import pytest

from jobfabric.broker import HistoryMessage, Observer, WorkerEvent, topology
from tests.support import Proxy, eventually_async
from tests.support.buses import AT, batch, open_bus, plain_channel, run_event
from tests.support.services import live_node

ROOT = Path(__file__).parents[2]


class Threaded:
    """A blocking observer behind the async interface, so that one test drives either kind."""

    def __init__(self, *arguments, **options):
        self._observer = Observer(*arguments, **options)

    def __getattr__(self, name):
        return getattr(self._observer, name)

    async def __aenter__(self):
        await asyncio.to_thread(self._observer.__enter__)
        return self

    async def __aexit__(self, *failure):
        self._observer.stop()
        await asyncio.to_thread(self._observer.__exit__, *failure)

    async def __anext__(self):
        if event := await asyncio.to_thread(next, self._observer, None):
            return event
        raise StopAsyncIteration


@pytest.fixture(params=[Threaded, Observer], ids=["blocking", "async"])
def observe(request, broker_url, monkeypatch):
    monkeypatch.setenv("JOBFABRIC_BROKER_URL", broker_url)
    return request.param


@pytest.fixture
async def publish(broker_url):
    async with open_bus(broker_url) as bus:
        yield bus.publish_history
    with plain_channel(broker_url) as channel:  # or the next test must list the queues, which takes a second
        for name in ("default.board", "default.slow"):
            channel.queue_delete(f"jobfabric.observer.{name}")


async def ids(observer, count):
    async with asyncio.timeout(30):
        return "".join([(await anext(observer)).id for _ in range(count)])


async def test_events_are_typed_and_repeats_and_rubbish_are_passed_over(observe, publish):
    worker = b'[{"kind":"novel"},{"kind":"worker","id":"w","worker":"s","host":"h","state":"lost","at":"%s"}]'
    async with observe() as observer:
        assert observer.position is None
        await publish(batch("a", "b", position=7) + batch("b", "a", "c", position=8))
        await publish([HistoryMessage("x", b"\xff{", 9), HistoryMessage("x", worker % AT.isoformat().encode(), 10)])
        assert (await anext(observer), observer.position) == (run_event("a"), 6)
        assert (await ids(observer, 2), observer.position) == ("bc", 7)
        assert await anext(observer) == WorkerEvent("w", "s", "h", "lost", AT)


@pytest.mark.parametrize("kind", ["classic", "quorum"])
async def test_a_restart_brings_what_was_not_handled_and_what_came_meanwhile(observe, publish, broker_url, kind):
    observe = functools.partial(observe, f"{broker_url}?queue_type={kind}")
    with contextlib.suppress(ZeroDivisionError):
        async with observe(name="board") as observer:
            await publish(batch("a") + batch("b"))
            assert await ids(observer, 2) == "ab"
            raise ZeroDivisionError
    await publish(batch("c", "d") + batch("e"))
    async with observe(name="board") as observer:
        assert await ids(observer, 2) == "bc"
    async with observe(name="board") as observer:
        assert await ids(observer, 2) == "cd"
    async with observe(name="board") as observer:
        assert await ids(observer, 1) == "e"


async def test_other_patterns_replace_the_old_ones(observe, publish):
    async with observe(pattern=["run.acme.#", "run.both.#"], name="board"):
        await publish(batch("a") + batch("b", tenant="both"))
    async with observe(pattern=["run.both.#", "run.new.#"], name="board") as observer:
        await publish(batch("c") + batch("d", tenant="new"))
        assert await ids(observer, 2) == "bd"


async def test_matching_events_come_once_and_in_order(observe, publish):
    await publish(batch("0"))
    async with observe(pattern=["run.acme.#", "*.*.*.settle.*"]) as both, observe(pattern="run.other.#") as other:
        await publish(batch("a") + batch("b", tenant="other") + batch("c"))
        assert (await ids(both, 3), await ids(other, 1)) == ("abc", "b")


async def test_a_pattern_with_more_wildcards_than_a_broker_takes_matches_as_written(observe, publish):
    async with observe(pattern="#.#.acme.#.succeeded.#") as observer:
        await publish(batch("a", tenant="other") + batch("b"))
        assert await ids(observer, 1) == "b"


async def test_the_longest_names_work_and_stay_apart(observe, publish):
    for last, pattern in (("1", "run.#"), ("1", "run.acme.#"), ("2", "run.other.#")):
        async with observe(pattern=pattern, client="c" * 64, name="n" * 63 + last):
            pass
    await publish(batch("a", tenant="other") + batch("b"))
    async with observe(client="c" * 64, name="n" * 63 + "1") as observer:
        assert await ids(observer, 1) == "b"


@pytest.fixture
def shielded(cluster, virtual_host, broker_url):
    """A cluster has a hosted broker's policy, so it needs the one that docs/broker.md advises against that."""
    ours = {"pattern": r"^jobfabric\.", "priority": 100, "apply-to": "queues", "definition": {"overflow": "drop-head"}}
    with virtual_host.admin.policy(virtual_host.name, ours) if cluster else contextlib.nullcontext():
        yield


@pytest.mark.parametrize("kind", ["classic", "quorum"])
async def test_an_absent_observer_loses_the_oldest_messages(broker_url, shielded, publish, monkeypatch, kind):
    monkeypatch.setattr(topology, "SUBSCRIPTION_MESSAGES", 3)
    url = f"{broker_url}?queue_type={kind}"
    async with Observer(url, name="slow"):
        pass
    await publish([message for id in "abcdefgh" for message in batch(id)])
    async with Observer(url, name="slow") as observer:
        assert await ids(observer, 3) == "fgh"


async def test_a_broken_connection_costs_no_event_and_repeats_none(observe, publish, broker_url):
    with Proxy(broker_url) as proxy:
        async with observe(proxy.url) as observer:
            await publish(batch("a"))
            assert await ids(observer, 1) == "a"
            proxy.cut()
            await publish(batch("b"))
            reading = asyncio.ensure_future(ids(observer, 1))
            await asyncio.to_thread(proxy.heal)
            assert await reading == "b"


@pytest.mark.parametrize(
    ("deletion", "name"), [("queue_delete", "jobfabric.observer.team.board"), ("exchange_delete", "jobfabric.history")]
)
async def test_a_subscription_that_the_broker_lost_is_made_again(observe, broker_url, monkeypatch, deletion, name):
    monkeypatch.setattr("jobfabric.broker.consumer.REBIND_SECONDS", 0.2)
    async with observe(name="board", client="team") as observer:
        with plain_channel(broker_url) as channel:
            getattr(channel, deletion)(name)
        reading = asyncio.ensure_future(ids(observer, 1))
        async with open_bus(broker_url) as bus:
            while not (await asyncio.wait([reading], timeout=0.05))[0]:
                await bus.publish_history(batch("a"))
        assert reading.result() == "a"


async def test_stop_ends_the_loop_and_an_unnamed_observer_leaves_nothing_behind(observe, broker_url):
    async with observe() as observer:
        reading = asyncio.ensure_future(anext(observer, "ended"))
        await asyncio.sleep(0)
        observer.stop()
        assert await reading == "ended"
    with plain_channel(broker_url) as channel:
        channel.exchange_delete("jobfabric.history", if_unused=True)


def test_an_observer_without_a_broker_says_what_to_do(monkeypatch):
    monkeypatch.delenv("JOBFABRIC_BROKER_URL", raising=False)
    with pytest.raises(ValueError, match="set JOBFABRIC_BROKER_URL"):
        Observer()


@pytest.mark.parametrize(("patterns", "name"), [([], None), (["run.bill*"], None), (["x" * 256], None), (["#"], "a b")])
def test_a_bad_subscription_is_refused(patterns, name):
    with pytest.raises(ValueError, match=r"pattern|name"):
        Observer("amqp://127.0.0.1", patterns, name)


def plain_script():
    return (ROOT / "docs/observing.md").read_text().rpartition("```python")[2].partition("```")[0]


@pytest.mark.parametrize("source", [(ROOT / "examples/observer.py").read_text, plain_script], ids=["example", "plain"])
async def test_the_examples_print_a_run(source, broker_url, publish):
    await publish(batch("declares the exchange"))
    environment = os.environ | {"JOBFABRIC_BROKER_URL": live_node(broker_url)}  # a plain client takes one URL
    program = await asyncio.create_subprocess_exec(
        sys.executable, "-W", "error", "-c", source(), env=environment, stdout=asyncio.subprocess.PIPE
    )
    try:
        reading = asyncio.ensure_future(program.stdout.readuntil(b"settle@20270930T163000Z"))

        async def printed():
            await publish(batch("a"))
            return reading.done() and reading.result()

        await eventually_async(printed, interval=0.1)
    finally:
        program.kill()
        await program.wait()

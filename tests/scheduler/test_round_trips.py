"""What turns cost on the wire to PostgreSQL."""

import asyncio
import math
from functools import partialmethod

import psycopg
import pytest

from jobfabric.broker import create_bus
from jobfabric.broker.messages import JobSpec
from jobfabric.scheduler import Conflict, Database, Request
from jobfabric.scheduler.errors import IdTaken
from jobfabric.scheduler.service import enqueue_loop
from jobfabric.scheduler.store import assumptions, sessions
from jobfabric.scheduler.turn.steps import Taken
from tests.scheduler import scripted as scripting
from tests.scheduler.scripted import ROUND_TRIPS, TEN, ScriptedFabric
from tests.support import Proxy
from tests.support.waiting import eventually, eventually_async


class Counting(Database):
    """Does one transaction at a time, so that the proxy's count tells what each has cost."""

    def __init__(self, proxy, clock):
        super().__init__(proxy.url, clock)
        self.turns = []  # each with its round trips
        self._proxy, self._alone = proxy, asyncio.Lock()

    async def _count(self, method, work):
        async with self._alone:
            before = self._proxy.round_trips
            result = await method(self, work)
            after = self._proxy.round_trips
            if isinstance(result, Taken) and len(after) == len(before):  # connecting is no part of a turn
                self.turns.append((result, sum(after) - sum(before)))
            return result

    read, write = partialmethod(_count, Database.read), partialmethod(_count, Database.write)
    turn, parallel = partialmethod(_count, Database.turn), partialmethod(_count, Database.parallel)
    aside = partialmethod(_count, Database.aside)


@pytest.fixture
async def fabric(migrated_database_url, monkeypatch):
    bus = create_bus(None)
    await bus.open()
    with Proxy(migrated_database_url, delay=0.002) as proxy:
        monkeypatch.setattr(scripting, "Database", lambda _, clock: Counting(proxy, clock))
        fabric = ScriptedFabric(proxy.url, bus)
        try:
            async with fabric.scheduler:
                yield fabric
        finally:
            await bus.close()
            await fabric.database.close()


def making_runs(fabric):
    """The turns that stored new runs."""

    def is_new(event):
        return getattr(event, "state", None) == "waiting"

    return [each for each in fabric.database.turns if any(map(is_new, each[0].turn.news.events.get("default", ())))]


@pytest.fixture
def no_crowd(monkeypatch):
    monkeypatch.setattr(enqueue_loop, "CROWD_GAP_SECONDS", 0)


async def round_trips_to_start(fabric, worker, **keys):
    await worker.end_all()
    await worker.heartbeat()
    (id_,) = await fabric.admin.enqueue([Request("g/j", **keys)])
    taken, round_trips = making_runs(fabric)[-1]
    assert [start.run_id for start in taken.turn.news.commands[worker.name].starts] == [id_]
    return round_trips


async def test_an_enqueue_is_started_in_two_round_trips_with_its_commit(fabric, no_crowd):
    assert await round_trips_to_start(fabric, await fabric.worker(), key="once") == 2


async def test_without_a_key_it_takes_one_unless_another_turn_comes_between(fabric, no_crowd):
    worker = await fabric.worker()

    async def takes_one():
        round_trips = await round_trips_to_start(fabric, worker)
        assert round_trips <= 2
        return round_trips == 1

    await eventually_async(takes_one)


@pytest.mark.parametrize("setup", ["services"], indirect=True)
@pytest.mark.parametrize(
    ("unseen", "bindings"),
    [
        ("UPDATE sessions SET bound = 7", [8]),
        ("UPDATE sessions SET state = 'draining'", []),
        ("UPDATE sessions SET processes = 0, shared = 0", []),
        ("""UPDATE fabric SET paused = '{"default/g/j": null}'""", []),
    ],
)
async def test_an_enqueue_heeds_what_an_unknown_scheduler_has_just_done(scripted, setup, no_crowd, unseen, bindings):
    worker, commands = await scripted.worker(), []
    scripted.scheduler.watchers.append(lambda taken: commands.extend(taken.turn.news.commands.values()))
    await worker.heartbeat()
    with psycopg.connect(setup.database_url) as other:
        other.execute(unseen)
    await scripted.admin.enqueue([Request("g/j")])
    assert [start.binding for command in commands for start in command.starts] == bindings
    assert len(await scripted.runs()) == 1


@pytest.mark.parametrize("setup", ["services"], indirect=True)
async def test_an_enqueue_does_not_fail_for_a_connection_that_was_ended_while_idle(scripted, setup, no_crowd):
    worker = await scripted.worker()
    await worker.heartbeat()
    others = "FROM pg_stat_activity WHERE datname = current_database() AND pid <> pg_backend_pid()"
    with psycopg.connect(setup.database_url, autocommit=True) as other:
        ended = [pid for pid, _ in other.execute(f"SELECT pid, pg_terminate_backend(pid) {others}")]
        eventually(lambda: not other.execute(f"SELECT {others} AND pid = ANY(%s)", [ended]).rowcount)
    assert await scripted.admin.enqueue([Request("g/j")]) == [run.id for run in await scripted.runs()]


@pytest.mark.parametrize("setup", ["services"], indirect=True)
@pytest.mark.parametrize("step", [-3600, 3600])
async def test_no_run_is_bound_by_a_time_from_before_a_step_of_the_clock(scripted, setup, step):
    await scripted.worker()

    def bind(tx):
        present = sessions.present(tx)
        tx.assume_time(tx.now + step)
        assumptions.count_on_binding(tx, present, None)

    database = Database(setup.database_url)
    with pytest.raises(IdTaken):
        await database.parallel(bind)
    await database.close()


async def test_enqueues_that_come_together_share_their_round_trips(fabric):
    await fabric.worker(slots=50)
    await asyncio.gather(*(fabric.admin.enqueue([Request("g/j")]) for _ in range(50)))
    assert len(await fabric.runs()) == 50
    assert sum(round_trips for _, round_trips in making_runs(fabric)) <= 4


@pytest.fixture
def crowd(monkeypatch):
    monkeypatch.setattr(enqueue_loop, "CROWD_GAP_SECONDS", math.inf)


async def test_a_crowd_is_answered_in_one_round_trip(fabric, crowd):
    await fabric.worker()
    await fabric.admin.enqueue([Request("g/j")])
    assert [round_trips for _, round_trips in making_runs(fabric)] == [1]


async def test_a_crowd_is_refused_as_soon_as_its_tenant_is_deactivated(scripted, crowd):
    await scripted.worker()
    await scripted.admin.enqueue([Request("g/j")])
    await scripted.admin.edit_tenant("default", active=False)
    with pytest.raises(Conflict, match="deactivated"):
        await scripted.admin.enqueue([Request("g/j")])
    assert len(await scripted.runs()) == 1


async def test_a_crowd_is_checked_against_a_version_that_another_scheduler_registered(scripted, crowd, monkeypatch):
    await scripted.worker(JobSpec("j"))
    await scripted.admin.enqueue([Request("g/j")])
    monkeypatch.setattr(enqueue_loop.EnqueueLoop, "refresh", lambda _: asyncio.sleep(0))
    scripted.now += 1
    await scripted.worker(JobSpec("j", retries=7))
    (id_,) = await scripted.admin.enqueue([Request("g/j")])
    assert [run.rules.retries for run in await scripted.runs() if run.id == id_] == [7]


async def test_a_turn_takes_five_round_trips_at_most_whatever_it_carries(fabric):
    """The scripted fabric holds every other test to the same budget, by the count that is checked here."""
    worker = await fabric.worker(JobSpec("j"), JobSpec("few", concurrency=2), slots=20)
    fabric.now = TEN - 1
    await fabric.settle()
    schedules = {f"s{n}": {"job": "g/j", "when": "at 10:00", "lock": f"l{n % 3}"} for n in range(6)}
    await fabric.admin.apply({"schedules": schedules | {"next": {"job": "g/j", "after": "s0"}}}, "file")
    await fabric.go_to(TEN)
    await fabric.admin.enqueue([Request(job, {"text": "x" * 5000}) for job in ("g/j", "g/few") for _ in range(3)])
    await fabric.settle()
    await worker.end(next(start for start in worker.held.values() if start.schedule == "s1"), "failed")
    assert len(await worker.work_off()) == 12
    turns = fabric.database.turns
    assert [round_trips for _, round_trips in turns] == [taken.turn.tx.round_trips for taken, _ in turns]
    assert max(round_trips - taken.turn.tx.first_reads for taken, round_trips in turns) <= ROUND_TRIPS

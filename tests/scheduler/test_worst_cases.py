"""One tenant does its worst, and no turn grows with it. Nothing here is timed."""

import asyncio
import threading
from itertools import product

import pytest
from msgspec import Raw

from jobfabric.broker import create_bus
from jobfabric.broker.messages import MAX_PARAMS_BYTES, Enqueue, JobSpec, Update, encode
from jobfabric.scheduler import Reader, Refused, Request, StoreError
from jobfabric.scheduler.rules import session
from jobfabric.scheduler.service import scheduler as service
from jobfabric.scheduler.store import runs, waiting
from jobfabric.scheduler.store.queries import Query
from jobfabric.scheduler.turn import dispatch
from jobfabric.scheduler.turn.steps import Taken
from tests.scheduler.office import embedded
from tests.scheduler.scripted import TEN, ScriptedFabric
from tests.scheduler.test_bad_input import running_job, schema
from tests.support import Proxy, eventually_async

ROW = {"type": "object", "required": [f"field{n}" for n in range(20)]}


async def test_a_job_that_enqueues_18000_bad_rows_makes_one_failed_run_and_holds_up_no_clock(setup):
    checking, fired = threading.Event(), threading.Event()

    def slow(_):
        checking.set()
        assert fired.wait(30)

    bus = create_bus(setup.broker_url)
    await bus.open()
    scripted = ScriptedFabric(setup.database_url, bus, {"slow": slow})
    try:
        async with scripted.scheduler:
            rows = schema(first={"format": "slow"}, rows={"anyOf": [{"type": "array", "items": ROW}, {"type": "null"}]})
            worker, start = await running_job(scripted, parameters=rows)
            clock = await scripted.worker(JobSpec("tick"))
            await scripted.admin.create_tenant("other")
            await scripted.operator("other").create("schedule", "s", {"job": "g/tick", "when": "at 10:00"})
            await scripted.go_to(TEN - 0.5)
            asked = Enqueue(
                start.run, start.binding, "x", "g/j", Raw(encode({"first": "", "rows": [{"a": 1}] * 18_000}))
            )
            report = asyncio.create_task(worker.report(enqueues=[asked]))
            await eventually_async(checking.is_set)
            scripted.now = TEN
            await clock.heartbeat()
            await clock.heartbeat()
            assert clock.only.planned_at == TEN
            fired.set()
            await report
            assert await scripted.states() == ["starting", "failed"]
    finally:
        fired.set()
        await bus.close()
        await scripted.database.close()


@pytest.mark.parametrize("count", [20_000, 500_000])
async def test_an_enqueue_with_any_number_of_unknown_names_gets_a_short_refusal(scripted, count):
    await scripted.worker(parameters=schema(n={}))
    with pytest.raises(Refused) as refusal:
        await scripted.admin.enqueue([Request("g/j", {f"{n}": 0 for n in range(count)})])
    assert len(str(refusal.value)) < 2000


@pytest.fixture
def bytes_read(scripted, monkeypatch):
    """Of text, by each turn."""
    by_thread, by_turn, rows, work = threading.local(), [], Query.rows, scripted.database.parallel

    def counted_rows(query, values):
        by_thread.size = getattr(by_thread, "size", 0) + sum(len(str(row)) for row in values)
        return rows(query, values)

    async def counted_turn(take):
        def counted(tx):
            by_thread.size = 0
            taken = take(tx)
            if isinstance(taken, Taken):
                by_turn.append(by_thread.size)
            return taken

        return await work(counted)

    monkeypatch.setattr(Query, "rows", counted_rows)
    monkeypatch.setattr(scripted.database, "parallel", counted_turn)
    return by_turn


async def test_a_turn_reads_and_sends_a_bounded_share_of_large_parameters(scripted, bytes_read, monkeypatch):
    monkeypatch.setattr(dispatch, "BYTES_PER_TURN", limit := 2 * MAX_PARAMS_BYTES)
    worker, sent = await scripted.worker(slots=0), []
    await scripted.admin.enqueue([Request("g/j", {"text": "x" * 250_000})] * 20)
    scripted.scheduler.watchers.append(lambda taken: sent.append(len(encode(taken.turn.news.commands))))
    worker.slots = 100
    await scripted.settle()
    assert len(worker.starts) == 20
    assert limit < max(bytes_read) < 2 * limit
    assert limit < max(sent) < 2 * limit


async def test_large_parameters_do_not_pile_up_on_their_way_to_a_worker(scripted, monkeypatch):
    monkeypatch.setattr(session, "BYTES_ON_THE_WAY", 25_000)
    worker = await scripted.worker(slots=100)
    worker.deaf = True
    for _ in range(4):
        await scripted.admin.enqueue([Request("g/j", {"text": "x" * 10_000})] * 5)
    await scripted.catch_up()
    assert sum(run.state == "starting" for run in await scripted.runs()) == 3
    worker.deaf = False
    assert len(await worker.work_off()) == 20


async def test_lanes_that_merely_wait_cost_other_runs_nothing(scripted, bytes_read):
    worker = await scripted.worker()
    await scripted.admin.enqueue([Request("g/j", delay=3600, priority=n) for n in range(-1000, 1001)])
    bytes_read.clear()
    (id_,) = await scripted.admin.enqueue([Request("g/j")])
    assert await worker.work_off() == [id_]
    assert max(bytes_read) < 5000
    assert await scripted.database.read(lambda tx: waiting.ask_scan(tx).get().heads) == {}


async def test_a_scheduler_that_cannot_keep_up_says_so_to_every_tenant(migrated_database_url, monkeypatch):
    bus = create_bus(None)
    await bus.open()
    with Proxy(migrated_database_url) as proxy:
        scripted = ScriptedFabric(proxy.url, bus)

        async def says_so():
            await worker.heartbeat()
            await scripted.comes_to_rest()
            problems = (await Reader(scripted.scheduler, "other").status())["problems"]
            told = any("cannot keep up: a turn takes" in problem for problem in problems)
            return told, "behind" in {kind for kind, _ in await scripted.alerts()}

        async def comes_to(expected):
            return await says_so() == (expected, expected)

        try:
            async with scripted.scheduler:
                worker = await scripted.worker()
                await scripted.admin.create_tenant("other")
                with monkeypatch.context() as patch:
                    patch.setattr(service, "SLOW_TURN_SECONDS", 0.02)
                    proxy.delay = 0.02
                    await eventually_async(lambda: comes_to(True))
                    proxy.delay = 0
                await eventually_async(lambda: comes_to(False))
        finally:
            await bus.close()
            await scripted.database.close()


LAST_INSTANT = 253_402_214_399.0
LONG = "".join(chr(0x4E00 + n * n % 20_011) for n in range(3000))  # too much for an index, even when compressed
ENQUEUES = [
    {"at": LAST_INSTANT, "max_runtime": 10**9},
    {"at": 0.0, "retries": 2**53 - 1},
    *({name: text} for name, text in product(["key", "traceparent"], [LONG, "\0"])),
    *({"params": Raw(text)} for text in ['{"a": "\\u0000"}', '{"a": 1e999}', "[]"]),
    {"params": Raw('{"a":' * 400 + "1" + "}" * 400)},
]
UPDATES = [
    {"state": "succeeded", "started_at": 0.0, "finished_at": LAST_INSTANT, "result": Raw('"\\u0000"')},
    {"state": "succeeded", "started_at": LAST_INSTANT, "finished_at": 0.0, "result": Raw("1e999")},
    {"state": "failed", "started_at": 0.0, "finished_at": LAST_INSTANT, "retry_after": 10**10},
    {"state": "failed", "halt": True, "reason": "\0" + LONG, "stack": "\0", "progress_note": "\0"},
]


async def test_no_value_that_a_report_may_have_keeps_it_from_being_committed(scripted):
    """Its worker would send it again for ever, and no later outcome would get past it."""
    worker, start = await running_job(scripted, retries=1)
    for number, fields in enumerate(ENQUEUES):
        await worker.report(enqueues=[Enqueue(start.run, start.binding, f"{number}", "g/j", **fields)])
    await worker.work_off()
    await scripted.schedule(overlap="allow")
    for fields in UPDATES:
        await scripted.admin.run_now("s")
        await scripted.settle()
        await worker.report(Update(worker.only.run, worker.only.binding, **fields))
    assert ("set_aside", "message") not in await scripted.alerts()


async def test_a_report_that_cannot_be_stored_costs_only_the_items_that_are_to_blame(scripted, monkeypatch):
    def write(tx, changed, **options):
        if any("poison" in run.params + (run.result or "") for run in changed):
            raise RuntimeError("a fault of ours")
        real(tx, changed, **options)

    real, worker = runs.write, await scripted.worker()
    ids = await scripted.admin.enqueue([Request("g/j")] * 3)
    await worker.heartbeat()
    starts, now = sorted(worker.held.values(), key=lambda start: ids.index(start.run_id)), scripted.now
    monkeypatch.setattr(runs, "write", write)
    texts = ['"one"', '"poison"', '"three"']
    await worker.report(
        *(Update(s.run, s.binding, "succeeded", now, now, Raw(text)) for s, text in zip(starts, texts, strict=True)),
        enqueues=[
            Enqueue(starts[0].run, starts[0].binding, str(n), "g/j", Raw(f'{{"text": {text}}}'), at=now + 60)
            for n, text in enumerate(texts)
        ],
    )
    found = sorted(await scripted.runs(), key=lambda run: run.number)
    assert [run.state for run in found] == ["succeeded", "failed", "succeeded", "waiting", "failed", "waiting"]
    assert all("could not be stored" in run.reason for run in found if run.state == "failed")
    assert sum(len(command.committed) for command in worker.commands) == 1
    assert ("set_aside", "message") in await scripted.alerts()


async def test_a_schedule_that_cannot_be_fired_holds_up_no_other(scripted, monkeypatch):
    def write(tx, changed, **options):
        if any(run.schedule == "c" for run in changed):
            raise RuntimeError("a fault of ours")
        real(tx, changed, **options)

    real, worker = runs.write, await scripted.worker()
    await scripted.admin.apply({"schedules": {name: {"job": "g/j", "when": "at 11:00"} for name in "abcde"}}, "file")
    monkeypatch.setattr(runs, "write", write)
    await scripted.outage_until(TEN + 3595)
    await scripted.go_to(TEN + 3600)
    assert sorted(id_[0] for id_ in await worker.work_off()) == list("abde")
    assert ("set_aside", "default/c") in await scripted.alerts()
    monkeypatch.undo()
    await scripted.go_to(TEN + 3660)
    assert [id_[0] for id_ in worker.ids] == ["c"]


@embedded
async def test_an_outcome_that_the_database_has_no_room_for_just_now_is_left_with_its_worker(scripted, monkeypatch):
    def write(tx, changed, **options):
        if any(run.result for run in changed):
            raise StoreError("the disk is full")
        real(tx, changed, **options)

    async def is_set_aside():
        return ("set_aside", "message") in await scripted.alerts()

    real, worker = runs.write, await scripted.worker()
    await scripted.admin.enqueue([Request("g/j")])
    await worker.heartbeat()
    start = worker.only
    with monkeypatch.context() as patch:
        patch.setattr(runs, "write", write)
        patch.setattr("jobfabric.scheduler.service.turns.RETRY_SECONDS", 0)
        unconfirmed = asyncio.create_task(worker.end(start, result='"paid"'))
        await eventually_async(is_set_aside)
        await scripted.comes_to_rest()
        assert await scripted.states() == ["starting"] and unconfirmed.cancel()
    await worker.end(start, result='"paid"')
    assert await scripted.states() == ["succeeded"]

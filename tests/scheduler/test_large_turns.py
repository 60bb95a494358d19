"""A large turn keeps the runs that it binds, and asks about gates before it stores outcomes. Neither may show."""

import asyncio

import psycopg
import pytest

from jobfabric.broker.messages import JobSpec
from jobfabric.scheduler import Request
from jobfabric.scheduler.store import bulk, just_bound
from tests.scheduler.scripted import TEN

COUNT = just_bound.FEWEST_RUNS + 1
on_postgresql = pytest.mark.parametrize("setup", ["services"], indirect=True)


@pytest.fixture(autouse=True)
def copies_last(monkeypatch):
    monkeypatch.setattr(just_bound, "KEEP_SECONDS", 600)


async def bound_in_one_turn(scripted, **spec):
    worker = await scripted.worker(slots=0, **spec)
    ids = await scripted.admin.enqueue([Request("g/j")] * COUNT)
    worker.slots = COUNT
    await worker.heartbeat()
    assert worker.ids == ids
    return worker, ids


@on_postgresql
async def test_a_run_that_begins_to_wait_for_a_bound_one_hears_of_its_end(scripted):
    worker, ids = await bound_in_one_turn(scripted)
    follower = await scripted.admin.enqueue([Request("g/j", after=(ids[7],))])
    await scripted.settle()
    await worker.end_all()
    assert worker.ids == follower


@on_postgresql
async def test_a_run_that_was_stopped_meanwhile_is_not_tried_again(scripted):
    worker, ids = await bound_in_one_turn(scripted, retries=1)
    await scripted.admin.stop(ids[7])
    await worker.end(worker.starts[7], "failed")
    await worker.end_all()
    assert [run.state for run in await scripted.runs()].count("succeeded") == COUNT - 1
    assert [(run.state, run.sequence) for run in await scripted.runs() if run.id == ids[7]] == [("failed", 4)]


@on_postgresql
async def test_a_change_counts_that_is_committed_while_the_turn_waits_for_its_row(scripted, setup):
    worker, ids = await bound_in_one_turn(scripted, retries=1)
    waited_for = "SELECT FROM pg_locks WHERE NOT granted AND pg_backend_pid() = ANY(pg_blocking_pids(pid))"
    with psycopg.connect(setup.database_url) as other:
        other.execute("UPDATE live SET state = 'stopping' WHERE id = %s", [ids[7]])
        ending = asyncio.create_task(worker.end(worker.starts[7], "failed"))
        while not other.execute(waited_for).rowcount and not ending.done():
            await asyncio.sleep(0.002)
    await ending
    assert [run.state for run in await scripted.runs() if run.id == ids[7]] == ["failed"]


@on_postgresql
async def test_each_outcome_is_stored_once_however_the_reports_are_cut(scripted):
    worker, _ = await bound_in_one_turn(scripted)
    for start in worker.starts[:2] * 2:
        await worker.end(start)
    await worker.end_all()
    assert {(run.state, run.sequence) for run in await scripted.runs()} == {("succeeded", 4)}
    assert len({event.id for event in scripted.events}) == len(scripted.events)


async def test_one_report_hands_on_many_locks_and_the_places_of_a_limit(scripted):
    worker = await scripted.worker(JobSpec("j"), JobSpec("few", concurrency=COUNT), slots=1000)
    schedules = {f"s{n}": {"job": "g/j", "when": "at 10:00", "lock": f"l{n // 2}"} for n in range(2 * COUNT)}
    await scripted.admin.apply({"schedules": schedules}, "file")
    await scripted.admin.enqueue([Request("g/few")] * 2 * COUNT)
    await scripted.go_to(TEN)
    for _ in range(2):
        await scripted.comes_to_rest()
        locks = [schedules[start.schedule]["lock"] for start in worker.held.values() if start.schedule]
        assert (len(locks), len(set(locks)), len(worker.held)) == (COUNT, COUNT, 2 * COUNT)
        await worker.end_all()
    assert set(await scripted.states()) == {"succeeded"}


async def test_the_run_that_takes_over_a_place_is_told_of_the_success_that_freed_it(scripted):
    worker = await scripted.worker(concurrency=1, context=True)
    await scripted.schedule(when="at 10:00:00, 10:00:02", overlap="allow")
    await scripted.go_to(TEN + 3)
    await worker.end_all()
    assert [start.last_success for start in worker.starts] == [None, TEN]


async def test_many_successes_free_their_queued_runs_also_while_a_run_of_no_schedule_waits(scripted):
    worker = await scripted.worker(slots=1000)
    first = await scripted.admin.enqueue([Request("g/j", delay=600)])
    await scripted.admin.enqueue([Request("g/j", after=tuple(first))])
    keys = {"job": "g/j", "when": "at 10:00:00, 10:00:01", "overlap": "queue"}
    await scripted.admin.apply({"schedules": {f"s{n}": keys for n in range(bulk.FEW_KEYS)}}, "file")
    await scripted.go_to(TEN + 1.5)
    await worker.end_all()
    await scripted.settle()
    assert [start.planned_at for start in worker.held.values()] == [TEN + 1] * bulk.FEW_KEYS


async def test_an_alert_about_a_job_gives_no_work_to_its_other_runs(scripted):
    worker, _ = await bound_in_one_turn(scripted)
    await worker.end(worker.starts[7], "failed")
    followed_up = []
    scripted.scheduler.watchers.append(lambda taken: followed_up.extend(taken.turn.follow_ups))
    await worker.end_all()
    assert [run.state for run in await scripted.runs()].count("succeeded") == COUNT - 1
    assert not followed_up

"""Pausing a job, and draining a worker. The scripted workers know nothing of either, as those of release 0.1 do not."""

import asyncio
import threading

import pytest

from jobfabric.broker.messages import JobSpec, Update
from jobfabric.config.limits import Limit
from jobfabric.scheduler import Conflict, NotFound, Refused, Request
from jobfabric.scheduler.rules import firing
from jobfabric.scheduler.service import recalling
from jobfabric.scheduler.views import Reader
from tests.scheduler.office import embedded
from tests.scheduler.scripted import START, TEN

BOTH = JobSpec("j", retries=1, retry_delay=1), JobSpec("k")


@pytest.fixture(autouse=True)
def no_wait_for_recalls(monkeypatch):
    monkeypatch.setattr(recalling, "RECALL_SECONDS", 0)


@pytest.fixture
def reader(scripted):
    return Reader(scripted.scheduler, "default", system=True)


def recalled(worker):
    return [each.binding for command in worker.commands for each in command.recalls]


async def test_runs_wait_whoever_asks_for_them_and_go_on_at_the_resume(scripted, reader):
    worker, admin = await scripted.worker(*BOTH), scripted.admin
    await scripted.schedule("clock", when="at 10:00", zone="UTC")
    await scripted.schedule("first", job="g/k", when="at 10:00", zone="UTC")
    await scripted.schedule("step", after=["first"])
    await scripted.schedule("manual")
    await scripted.schedule("past", when="at 09:00", zone="UTC")
    (retried,) = await admin.enqueue([Request("g/j")])
    await scripted.settle()
    await worker.report(Update(worker.only.run, worker.only.binding, "running", START))

    assert await admin.pause_job("g/j", note="the bank is down")
    assert not await admin.pause_job("g/j")
    await worker.end(worker.only, "failed")
    await admin.enqueue([Request("g/j")] * 3)
    await admin.run_now("manual")
    await admin.backfill("past", TEN - 7200, TEN - 10)
    assert "but its job g/j is paused by ada" in (await reader.why("clock", TEN))["sentence"]
    await scripted.go_to(TEN + 2, working=worker)
    assert [start.job for start in worker.starts] == ["g/j", "g/k"]
    shown = await reader.run(retried)
    assert (shown["waiting_for"], shown["reason"]) == ("pause", "its job g/j is paused by ada: the bank is down")
    assert "is waiting: its job g/j is paused" in (await reader.why("clock", TEN))["sentence"]
    status = await reader.status()
    assert (status["held_back"], status["paused_jobs"]) == (8, ["g/j"])

    assert await admin.resume_job("g/j")
    assert len(await worker.work_off()) == 8
    assert set(await scripted.states()) == {"succeeded"}
    assert [each["action"] for each in (await reader.audit(subject="g/j"))["items"]] == ["job.resume", "job.pause"]


@embedded
async def test_days_without_a_worker_miss_nothing_and_raise_no_alert(office):
    fabric = office.fabric
    worker = await fabric.worker()
    await fabric.schedule("daily", when="at 10:00", zone="UTC", grace="1m")
    await fabric.schedule("often", when="every 2s")
    await fabric.admin.pause_job("g/j")
    await worker.report(held=[], state="left")
    worker.alive = False
    await fabric.go_to(TEN + 1)
    assert set(await fabric.states("often")) == {"waiting", "skipped"}
    await fabric.admin.delete("schedule", "often")
    for day in (1, 2):
        await fabric.outage_until(TEN + day * 86400 - 3)
        await fabric.go_to(TEN + day * 86400 + 6)
    assert await fabric.states("daily") == ["waiting"] * 3
    assert await fabric.alerts() == {}

    worker = await fabric.worker(description="the next version")
    assert not worker.starts
    await fabric.admin.resume_job("g/j")
    assert await fabric.alerts() == {}
    assert [id_ for id_ in await worker.work_off() if "daily" in id_] == [f"daily@2027030{n}T100000Z" for n in "123"]


@embedded
async def test_daily_firings_that_a_long_pause_has_left_behind_the_cursor_all_run(scripted, monkeypatch):
    monkeypatch.setattr(firing, "BACKLOG_RUNS", 2)
    worker = await scripted.worker()
    await scripted.schedule(when="at 10:00", zone="UTC")
    await scripted.admin.pause_job("g/j")
    for day in range(5):
        await scripted.outage_until(TEN + day * 86400 - 3)
        await scripted.go_to(TEN + day * 86400 + 1)
    assert await scripted.alerts() == {}
    await scripted.admin.resume_job("g/j")
    await scripted.go_to(scripted.now + 2, working=worker)
    assert await scripted.states() == ["succeeded"] * 5


async def test_starts_that_have_not_begun_are_called_back_and_not_sent_again(scripted):
    worker = await scripted.worker(*BOTH)
    await scripted.admin.enqueue([Request("g/j"), Request("g/j"), Request("g/k")])
    await scripted.settle()
    begun, unbegun = (start for start in worker.starts if start.job == "g/j")
    await worker.report(Update(begun.run, begun.binding, "running", START))
    await scripted.admin.pause_job("g/j")
    await scripted.catch_up()
    assert recalled(worker) == [unbegun.binding]

    del worker.held[unbegun.binding]  # as if its start had been lost
    await worker.heartbeat()
    assert recalled(worker) == [unbegun.binding] and not any(command.starts for command in worker.commands)
    await worker.end(unbegun, "returned")
    await scripted.settle()
    assert len(worker.starts) == 3
    await scripted.admin.resume_job("g/j")
    await scripted.settle()
    assert (worker.starts[-1].run, worker.starts[-1].attempt) == (unbegun.run, 1)


@pytest.mark.parametrize("setup", ["services"], indirect=True)
async def test_the_answer_waits_for_turns_that_began_before_the_pause(scripted):
    await scripted.worker()
    began, may_end = threading.Event(), threading.Event()
    turn = asyncio.create_task(scripted.database.parallel(lambda tx: (tx.now, began.set(), may_end.wait(2))))
    await asyncio.to_thread(began.wait)
    pausing = asyncio.create_task(scripted.admin.pause_job("g/j"))
    assert not (await asyncio.wait([pausing], timeout=0.3))[0]
    may_end.set()
    await asyncio.gather(turn, pausing)


@embedded
async def test_a_paused_job_keeps_no_lock_from_others_and_its_windows_are_closed(scripted):
    window = JobSpec("w", window=True, on_close=True)
    worker = await scripted.worker(JobSpec("j", limits=[Limit(concurrency=1, per="c")]), JobSpec("k"), window)
    ids = await scripted.admin.enqueue([Request(job, lock="ledger") for job in ("g/k", "g/j", "g/j", "g/k")])
    await scripted.settle()
    await scripted.admin.pause_job("g/j")
    assert await worker.work_off() == [ids[0], ids[3]]
    await scripted.admin.resume_job("g/j")
    assert await worker.work_off() == ids[1:3]

    (opened,) = await scripted.admin.enqueue([Request("g/w", max_runtime=60)])
    await scripted.settle()
    await scripted.admin.pause_job("g/w")
    await scripted.admin.enqueue([Request("g/w", max_runtime=60)])
    assert await worker.work_off() == [opened, f"{opened}-close"]


@embedded
async def test_a_pause_is_for_one_tenant_or_for_all_and_may_end_by_itself(scripted):
    worker, own, other = await scripted.worker(), scripted.admin, scripted.operator("other")
    await own.create_tenant("other")
    with pytest.raises(NotFound, match="g/j"):
        await own.pause_job("g/jj")
    with pytest.raises(Refused, match="has passed"):
        await own.pause_job("g/j", until=START)
    await own.pause_job("g/j", until=START + 3)
    (waiting,), (free,) = await own.enqueue([Request("g/j")]), await other.enqueue([Request("g/j")])
    assert await worker.work_off() == [free]

    await own.pause_job("g/j", all_tenants=True)
    (also,) = await other.enqueue([Request("g/j")])
    with pytest.raises(Conflict, match="all tenants"):
        await other.resume_job("g/j")
    assert await worker.work_off() == []
    await own.resume_job("g/j", all_tenants=True)
    assert await worker.work_off() == [also]
    await scripted.go_to(START + 3)
    assert await worker.work_off() == [waiting]


async def test_a_drained_worker_finishes_its_runs_and_gets_no_more_until_it_is_resumed(scripted, reader):
    worker = await scripted.worker(name="web-1")
    await scripted.admin.enqueue([Request("g/j")] * 2)
    await scripted.settle()
    begun, unbegun = worker.starts
    await scripted.admin.drain_workers(["web-1"])
    await scripted.catch_up()
    assert worker.commands[-1].void_through == unbegun.binding
    await worker.end(unbegun, "returned")
    await scripted.settle()
    answer = await reader.drained(["web-1"])
    assert [(each["state"], each["drained_by"]) for each in answer["workers"]] == [("draining", "ada")]
    assert "no other live worker offers g/j" in answer["warnings"][0]["message"]

    await worker.end(begun)
    await scripted.settle()
    assert await scripted.states() == ["succeeded", "waiting"]
    assert [each["state"] for each in await reader.workers_named("host")] == ["drained"]
    await scripted.admin.resume_workers(["web-1"])
    assert await worker.work_off() == [unbegun.run_id]
    assert [each["state"] for each in await reader.workers_named("web")] == ["live"]
    assert [event.state for event in scripted.events if hasattr(event, "host")] == ["live", "draining", "live"]

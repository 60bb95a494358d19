"""Bulk actions move just the runs that were counted, by the rules for one run."""

from dataclasses import replace

import pytest

from jobfabric.broker.messages import JobSpec
from jobfabric.scheduler import Conflict, NotFound, Refused, Request
from jobfabric.scheduler.bulk_actions import BulkActions
from jobfabric.scheduler.rules.scope import Scope
from jobfabric.scheduler.service import serial_loop
from jobfabric.scheduler.store import bulk_actions as stored
from jobfabric.scheduler.turn.batches import Batch
from jobfabric.scheduler.turn.bulk_actions import move_share
from jobfabric.scheduler.turn.steps import SERIAL_STEPS
from jobfabric.scheduler.views import RunFilter
from jobfabric.scheduler.views import bulk_actions as views
from tests.scheduler.desk import of
from tests.scheduler.office import embedded
from tests.scheduler.test_families import a_parent, end, enqueue
from tests.scheduler.test_kept_locks import lose_the_holder
from tests.scheduler.test_restore import Site

CHANGED = "have changed since they were counted"


@pytest.fixture(autouse=True)
def small_shares(monkeypatch):
    monkeypatch.setattr(views, "SHARE_RUNS", 6)
    monkeypatch.setattr("tests.scheduler.scripted.ROUND_TRIPS", 9)  # for a share with steps of flows, of any size


async def count(office, action, outcome=None, *, by=None, dry_run=False, **wanted):
    actions = BulkActions(by or office.admin)
    return await actions.count(action, RunFilter(**wanted), wanted, outcome=outcome, dry_run=dry_run)


async def start(office, counted, by=None):
    await BulkActions(by or office.admin).start(counted["id"])
    await office.fabric.comes_to_rest()
    found = await office.reader.bulk_action(counted["id"])
    assert found["state"] == "done"
    return found["moved"], found["left_out"]


async def act(office, action, outcome=None, *, by=None, **wanted):
    return await start(office, await count(office, action, outcome, by=by, **wanted), by)


async def failures(office, times, job="g/j"):
    if not office.worker:
        await office.hire(JobSpec("j"), JobSpec("k"), slots=100)
    made, office.outcome = await office.admin.enqueue([Request(job)] * times), "failed"
    await office.work()
    office.outcome = "succeeded"
    office.begun.clear()
    return made


def begun(office):
    return sorted(start.run_id for start in office.begun)


async def test_a_retry_moves_what_was_counted_and_nobody_else_has_dealt_with(office):
    done, failed_again, settled, *rest = await failures(office, 15)
    assert (await count(office, "retry", dry_run=True))["id"] is None
    counted = await count(office, "retry")
    assert (counted["total"], counted["states"], counted["jobs"]) == (15, {"failed": 15}, {"g/j": 15})
    await office.admin.retry(done)
    await office.finish()
    await office.admin.retry(failed_again)
    await office.finish("failed")
    await office.admin.resolve(settled, "failed")
    await failures(office, 1)

    assert await start(office, counted) == await start(office, counted) == (12, {CHANGED: 3})
    assert await office.alerts() == {"failed": 14}, "a run stays in sight until its retry has succeeded"
    await office.work()
    assert (begun(office), await office.alerts()) == (sorted(rest), {"failed": 2})
    assert await office.reader.bulk_states(counted["id"]) == {"states": {"succeeded": 13, "failed": 2}, "unfinished": 0}
    (entry,) = [each for each in (await office.reader.audit())["items"] if each["subject"].startswith("bulk")]
    assert (entry["actor"], entry["action"], entry["after"]["runs"]) == ("ada", "run.retry", 15)
    assert len((await office.reader.audit(action="run.retry"))["items"]) == 3


@embedded
async def test_the_runs_of_a_large_retry_fall_due_as_it_ends(office, monkeypatch):
    monkeypatch.setattr("jobfabric.scheduler.turn.bulk_actions.RETRIES_A_SECOND", 7)
    made = await failures(office, 15)
    await act(office, "retry")
    await office.work()
    assert len(office.begun) == 3, "only the last share is due at once"
    await office.fabric.go_to(office.fabric.now + 2)
    await office.work()
    assert begun(office) == sorted(made)


async def test_a_resolve_settles_and_a_stop_spares_what_has_begun(office):
    await failures(office, 8)
    await failures(office, 7, "g/k")
    assert await act(office, "resolve", "failed", job="g/j") == (8, {})
    assert (await count(office, "retry"))["settled"] == 8
    assert await act(office, "resolve", "succeeded", undone=True) == (7, {})
    assert (await office.alerts(), (await count(office, "retry", undone=True))["id"]) == ({}, None)

    (soon, *later) = await office.admin.enqueue([Request("g/j", delay=delay) for delay in (2, *[60] * 9)])
    counted = await count(office, "stop", states=["waiting"])
    await office.fabric.go_to(office.fabric.now + 2)
    assert await start(office, counted) == (9, {CHANGED: 1})
    assert (office.worker.stops, {await office.state(each) for each in later}) == ([], {"stopped"})
    assert await act(office, "stop") == (1, {})
    assert (len(office.worker.stops), await office.state(soon)) == (1, "stopping")


@embedded
async def test_a_lost_run_or_a_success_is_repeated_only_if_its_state_is_named(office):
    _, neighbour, lost, waiting = await lose_the_holder(office)
    for wanted in ({}, {"undone": True}):
        counted = await count(office, "retry", **wanted)
        assert (counted["total"], counted["not_counted"]) == (0, {"are lost": 1})
    assert await act(office, "resolve", "succeeded", states=["lost"]) == (1, {})
    await office.fabric.settle()
    assert (await office.state(lost), neighbour.ids) == ("succeeded", [waiting]), "its lock is free"
    assert (await count(office, "retry", schedule="s"))["total"] == 0
    assert await act(office, "retry", states=["succeeded"]) == (1, {})
    with pytest.raises(Refused, match="a stop takes only runs in the states waiting"):
        await count(office, "stop", states=["succeeded"])


async def test_no_period_is_repeated_whose_work_another_run_has_done_or_is_doing(office):
    await office.schedule("at 10:00", catch_up="all")
    office.outcome = "failed"
    await office.until("03-04 11:00")
    await office.edit(when="at 09:00")
    await office.backfill("03-01", "03-02")
    await office.work()
    office.outcome = "succeeded"
    await office.backfill("03-03", "03-03")
    await office.work()
    await office.admin.rename("s", "t")
    office.name, office.begun = "t", []
    assert await act(office, "retry") == (3, {"have another run for their period": 3})
    await office.work()
    assert (sorted(office.days()), await office.alerts()) == (["03-01", "03-02", "03-04"], {})


@embedded
async def test_a_pause_holds_the_retries_back_unless_its_schedule_is_named(office):
    for name in "abc":
        await office.schedule("at 10:00", name)
    office.outcome = "failed"
    await office.until("03-01 11:00")
    office.outcome, office.begun = "succeeded", []
    for name in "ab":
        await office.admin.pause(name)
    named, paused_later = [await count(office, "retry", schedule=name) for name in "ac"]
    await office.admin.pause("c")
    await start(office, named)
    await start(office, paused_later)
    rest = await count(office, "retry")
    assert (named["paused"], rest["paused"], await start(office, rest)) == (0, 1, (1, {}))
    await office.work()
    assert [start.schedule for start in office.begun] == ["a"]
    await office.admin.resume(None)
    await office.work()
    assert (len(office.begun), await office.alerts()) == (3, {})


async def test_flows_go_on_from_their_failed_steps_and_still_wait_for_approval(desk):
    await desk.define(pay={"approval": True})
    desk.outcomes = {"load 03-01": "failed", "risk 03-02": "failed", "value 03-02": "failed"}
    await desk.until("03-02 18:00")
    desk.outcomes, desk.begun = {}, []
    assert await act(desk, "retry") == (3, {})
    await desk.work()
    assert sorted(desk.done) == ["load 03-01", "risk 03-01", "risk 03-02", "value 03-01", "value 03-02"]
    assert (await desk.reader.run(of("pay", "03-01")))["waiting_for"] == "approval"

    await desk.admin.reject(of("pay", "03-01"))
    no_approver = replace(desk.admin, approves=False)
    assert await act(desk, "resolve", "succeeded", states=["stopped"], by=no_approver) == (0, {"need an approver": 1})
    assert await desk.do(act(desk, "retry", states=["stopped"])) == (1, {})
    assert (desk.done, (await desk.reader.run(of("pay", "03-01")))["waiting_for"]) == ([], "approval")


@embedded
async def test_what_follows_a_family_goes_on_after_a_retry_and_never_starts_through_a_stop(office):
    parent = await a_parent(office)
    children = await enqueue(office, parent, 8)
    (last,) = await enqueue(office, parent, then="succeeded")
    await end(office, parent)
    await end(office, *children, state="failed")
    assert await act(office, "retry", parent=parent) == (8, {})
    await office.work()
    assert (office.begun[-1].run_id, await office.alerts()) == (last, {})

    (parent,) = await office.admin.enqueue([Request("g/j")])
    await office.fabric.settle()
    await enqueue(office, parent, then="always")
    await enqueue(office, parent, 12, at=office.fabric.now + 60, detached=False)
    await end(office, parent)
    assert await act(office, "stop", parent=parent) == (13, {})
    await office.fabric.settle()
    assert office.worker.ids == []


@embedded
async def test_a_stretch_of_missed_firings_is_left_to_a_backfill(office):
    await office.schedule("every 1h")
    office.outcome = None
    await office.outage_until("03-01 15:01")
    counted = await count(office, "retry", states=["missed"])
    assert (counted["total"], counted["not_counted"]) == (
        0,
        {"stand for several firings, which only a backfill runs": 1},
    )
    assert (await act(office, "resolve", "failed", undone=True), await office.alerts()) == ((1, {}), {})


@embedded
async def test_a_count_is_its_makers_within_their_scope_and_for_an_hour(office):
    await failures(office, 2)
    await failures(office, 3, "g/k")
    bob = replace(office.admin, actor="bob", scope=Scope(jobs=("g/k",)))
    whole, narrow, late = (
        await count(office, "retry"),
        await count(office, "retry", by=bob),
        await count(office, "retry"),
    )
    assert (whole["total"], narrow["jobs"]) == (5, {"g/k": 3})
    await office.admin.create_tenant("other")
    for stranger in (bob, office.fabric.operator("other")):
        for attempt in (BulkActions(stranger).start, BulkActions(stranger).cancel):
            with pytest.raises(NotFound):
                await attempt(whole["id"])
    with pytest.raises(Conflict, match="counted by bob"):
        await start(office, narrow)
    await BulkActions(office.admin).cancel(whole["id"])
    with pytest.raises(Conflict, match="cancelled"):
        await start(office, whole)
    await office.fabric.outage_until(office.fabric.now + stored.COUNT_SECONDS)
    with pytest.raises(Conflict, match="over an hour ago"):
        await start(office, late)


@pytest.mark.parametrize("restored", [False, True])
async def test_it_goes_on_after_a_restart_but_not_after_a_restore(setup, tmp_path, monkeypatch, restored):
    site = Site(setup, tmp_path / "backups")
    async with site.open() as office:
        made = await failures(office, 15)
        await office.dismiss()
        counted = await count(office, "retry")
        # This scheduler gets to one share only.
        monkeypatch.setattr(serial_loop, "SERIAL_STEPS", [each for each in SERIAL_STEPS if each.take is not move_share])
        await BulkActions(office.admin).start(counted["id"])
        await office.fabric.scheduler.act(lambda turn: move_share(turn, Batch()))
        await site.back_up()
    monkeypatch.undo()
    if restored:
        await site.restore()
    async with site.open() as office:
        await office.work()
        found = await office.reader.bulk_action(counted["id"])
        assert (found["state"], found["moved"]) == (("cancelled", 6) if restored else ("done", 15))
        assert restored or begun(office) == sorted(made)


@embedded
async def test_a_run_that_was_never_approved_is_not_let_go_once_its_schedule_is_deleted(desk):
    await desk.define('[schedules]\npay = { when = "at 17:00", approval = true }')
    desk.outcomes = {"pay 03-01": "failed"}
    await desk.until("03-02 18:00")
    await desk.do(desk.admin.approve(of("pay", "03-01")))
    await desk.admin.delete("schedule", "pay")
    assert await desk.do(act(desk, "retry", states=["stopped", "failed"])) == (1, {"can no longer be approved": 1})
    assert desk.done == ["pay 03-01"]
    with pytest.raises(Conflict, match="needs an approval"):
        await desk.admin.retry(of("pay", "03-02"))

"""A restore does not undo what stops work."""

import asyncio
from contextlib import asynccontextmanager
from datetime import date
from functools import partial

import pytest

from jobfabric.broker.messages import JobSpec
from jobfabric.scheduler import Conflict, Request
from jobfabric.scheduler.upkeep import after_restore, back_up, restore
from jobfabric.scheduler.upkeep.carried_stops import carry_stops
from tests.scheduler.office import Office, embedded
from tests.scheduler.scripted import START
from tests.scheduler.test_families import end, enqueue
from tests.scheduler.test_upkeep import from_outside, running


class Site:
    """A fabric that is backed up, shut down, restored and opened again."""

    def __init__(self, setup, folder):
        self.setup, self.folder, self.url = setup, folder, setup.database_url
        self.now, self.workers, self.zone = START, [], "UTC"

    @asynccontextmanager
    async def open(self):
        async with running(self.setup, self.now, self.url) as fabric:
            self.office = office = Office(fabric)
            fabric.workers += self.workers  # so that new ones get other names
            if self.workers:
                await office.hire()
            yield office
            assert fabric.scheduler.trouble is None
            self.now, self.workers = fabric.now, fabric.workers
            for worker in self.workers:
                worker.alive = False

    async def back_up(self):
        self.file = await from_outside(self.office.fabric, partial(back_up, folder=self.folder, keep=1))
        await self.office.fabric.outage_until(self.office.fabric.now + 1)

    async def restore(self, at=None, *, elsewhere=False, **options):
        """`elsewhere` restores as after the loss of the disk."""
        self.now = self.office.at(at) if at else self.now + 1
        self.url = f"sqlite:///{self.folder / 'new.db'}" if elsewhere else self.url
        return (await asyncio.to_thread(restore, self.url, self.file, self.folder, self.now, **options)).held


@pytest.fixture
def site(setup, tmp_path):
    return Site(setup, tmp_path / "backups")


async def cancel_pause_and_move(site):
    """Gives the id of the delayed run."""
    async with site.open() as office:
        await office.schedule("at 15:00", "paused")
        await office.schedule("at 15:00")
        (delayed,) = await office.admin.enqueue([Request("g/j", delay=7200)])
        await site.back_up()
        await office.admin.stop(delayed)
        await office.admin.pause("paused", note="audit")
        await office.edit(when="at 10:30")
        await office.until("03-01 11:00")
        assert office.times() == ["03-01 10:30"]
    return delayed


async def test_a_cancel_a_pause_and_a_finished_period_are_carried_over_and_listed(site):
    delayed, ran = await cancel_pause_and_move(site), "s@20270301T103000Z"
    held = await site.restore()
    assert (held.informed, held.cancelled, held.retimed) == (True, [f"default/{delayed}"], ["default/s"])
    assert held.stopped == {"default/paused": "paused by ada: audit"}
    assert held.skipped == {"default/s at 2027-03-01T15:00:00Z": ran}
    assert (held.missed, held.lost_runs, held.held_runs) == ({}, [], [])

    async with site.open() as office:
        await office.until("03-01 23:00")
        assert (office.begun, await office.alerts(), await office.states()) == ([], {}, ["succeeded", "skipped"])
        assert (await office.backfill("03-01", "03-01")).left_out == {"succeeded": 1}
        await office.until("03-02 23:00")
        assert [start.run_id for start in office.begun] == ["s@20270302T150000Z"]


@embedded
async def test_without_the_replaced_database_what_might_repeat_is_held_until_a_person_decides(site):
    delayed = await cancel_pause_and_move(site)
    held, stand_ins = await site.restore(elsewhere=True), [f"{name}@20270301T150000Z-held" for name in ("paused", "s")]
    assert not held.informed
    assert sorted(held.held_runs) == sorted(f"default/{id_}" for id_ in (delayed, *stand_ins))

    async with site.open() as office:
        with pytest.raises(Conflict, match="a restore has held it"):
            await office.reader.dismiss([(await office.reader.run(stand_ins[0]))["alert"]])
        await office.admin.resolve(stand_ins[0], "failed")
        await office.admin.resolve(stand_ins[1], "succeeded")
        await office.until("03-01 23:00")
        assert [start.run_id for start in office.begun] == ["paused@20270301T150000Z"]
        assert await office.alerts() == {"lost": 1}


@embedded
@pytest.mark.parametrize("hold_ahead", [True, False])
async def test_held_work_runs_once_and_at_its_time_if_it_is_retried_or_was_not_to_be_held(site, hold_ahead):
    async with site.open() as office:
        await office.schedule("monthly on 25 at 09:00")
        await office.schedule("monthly on 1 at 09:00", "next-month")
        (delayed,) = await office.admin.enqueue([Request("g/j", delay=7200)])
        await site.back_up()
    held = await site.restore(elsewhere=True, hold_ahead=hold_ahead)
    assert len(held.held_runs) == 2 * hold_ahead

    async with site.open() as office:
        for each in held.held_runs:
            await office.admin.retry(each.partition("/")[2])
        await office.until("03-01 11:00")
        assert office.begun == []
        await office.until("03-25 08:00")
        assert [start.run_id for start in office.begun] == [delayed]
        await office.until("03-26 00:00")
        assert (office.days(), await office.alerts()) == (["03-25"], {})


@embedded
async def test_a_restore_may_take_long(site, monkeypatch):
    def slowly(tx, replaced):
        tx.began -= 600
        return carry_stops(tx, replaced)

    monkeypatch.setattr(after_restore, "carry_stops", slowly)
    await cancel_pause_and_move(site)
    assert (await site.restore()).stopped.keys() == {"default/paused"}


@embedded
async def test_a_database_that_was_begun_afresh_vouches_for_nothing(site):
    await cancel_pause_and_move(site)
    site.url = f"sqlite:///{site.folder / 'fresh.db'}"
    async with site.open():
        pass
    held = await site.restore()
    assert (held.informed, len(held.held_runs)) == (False, 3)


@embedded
async def test_what_was_halted_disabled_or_deleted_stays_stopped_and_owes_nothing_meanwhile(site):
    names = ("halted", "disabled", "deleted")
    async with site.open() as office:
        for name in (*names, "s"):
            await office.schedule("at 12:00", name)
        await office.admin.create_tenant("acme")
        await office.fabric.operator("acme").create("schedule", "s", {"job": "g/j", "when": "at 12:00"})
        await site.back_up()
        await office.admin.run_now("halted")
        await office.finish("failed", retry=False, halt=True, reason="no ledger")
        await office.admin.edit("schedule", "disabled", {"enabled": False})
        await office.admin.delete("schedule", "deleted")
        await office.admin.edit_tenant("acme", active=False)
        await office.until("03-01 13:00")
    held = await site.restore("03-02 13:00")
    assert held.stopped.keys() == {"acme/s", *(f"default/{name}" for name in names)}
    assert held.missed == {"default/halted": 2, "default/s": 1}

    async with site.open() as office:
        await office.until("03-03 13:00")
        assert [start.run_id for start in office.begun] == ["s@20270303T120000Z"]
        assert (await office.alerts())["failed"] == 1
        await office.admin.resume(None)
        await office.until("03-04 13:00")
        assert [office.days(name)[-1:] for name in names] == [["03-04"]] * 3


@embedded
async def test_a_renamed_schedule_s_pause_and_runs_go_back_to_its_old_name(site):
    keys = {"job": "g/j", "when": "at 15:00"}
    renamed = {"schedules": {"new": keys | {"when": "at 11:00", "renamed_from": "s"}}}
    async with site.open() as office:
        await office.hire()
        await office.admin.apply({"schedules": {"s": keys}}, "file")
        await site.back_up()
        await office.admin.apply(renamed, "file")
        await office.until("03-01 12:00")
        await office.admin.pause("new")
    assert (await site.restore()).stopped.keys() == {"default/s"}

    async with site.open() as office:
        assert [run["id"] for run in await office.runs()] == ["new@20270301T110000Z"]
        await office.admin.resume("s")
        await office.until("03-01 16:00")
        await office.admin.apply(renamed, "file")
        await office.until("03-02 16:00")
        assert [start.run_id for start in office.begun] == ["new@20270302T110000Z"]
        assert await office.states("new") == ["succeeded", "skipped", "succeeded"]


@embedded
async def test_a_schedule_that_the_backup_lacks_has_its_period_and_pause_when_it_is_applied_again(site):
    async with site.open() as office:
        await office.hire()
        await site.back_up()
        await office.admin.apply({"schedules": {"s": {"job": "g/j", "when": "at 11:00"}}}, "file")
        await office.until("03-01 12:00")
        await office.admin.pause("s")
    await site.restore()

    async with site.open() as office:
        await office.admin.apply({"schedules": {"s": {"job": "g/j", "when": "at 15:00"}}}, "file")
        assert await office.admin.resume("s") == ["s"]
        await office.until("03-01 16:00")
        assert (office.begun, await office.states()) == ([], ["succeeded", "skipped"])


@embedded
async def test_a_dated_run_and_a_backfill_since_the_backup_are_not_repeated(site):
    async with site.open() as office:
        await office.schedule("at 12:00", grace="1m")
        await office.outage_until("03-03 13:00")
        await site.back_up()
        await office.backfill("03-02", "03-02")
        await office.admin.run_now("s", date=date(2027, 3, 4), force=True)
        await office.work()
        assert sorted(office.days()) == ["03-02", "03-04"]
    await site.restore()

    async with site.open() as office:
        assert await office.alerts() == {"missed": 2}
        await office.backfill("03-01", "03-03")
        await office.until("03-05 13:00")
        assert (office.days(), await office.alerts()) == (["03-01", "03-03", "03-05"], {})


@embedded
@pytest.mark.parametrize("begun", ["before the backup", "after it"])
async def test_a_run_that_the_restore_loses_keeps_its_lock(site, begun):
    async with site.open() as office:
        office.outcome = None
        await office.hire(JobSpec("j"))
        await office.schedule(lock="ledger")
        await office.schedule(name="other", lock="ledger")
        if begun == "after it":
            await site.back_up()
        lost = await office.admin.run_now("s")
        await office.fabric.settle()
        if begun == "before the backup":
            await site.back_up()
    assert (await site.restore()).lost_runs == [f"default/{lost}"]

    async with site.open() as office:
        waiting = await office.admin.run_now("other")
        await office.fabric.settle()
        assert (await office.reader.run(waiting))["blocked_by"] == lost
        await office.admin.resolve(lost, "failed")
        await office.work()
        assert await office.state(waiting) == "succeeded"


@embedded
async def test_a_second_restore_still_knows_a_run_under_a_name_that_the_first_undid(site):
    async with site.open() as office:
        await office.schedule("at 11:00")
        await site.back_up()
        await office.admin.rename("s", "t")
        await office.until("03-01 12:00")
    await site.restore()
    await site.restore()
    async with site.open() as office:
        assert (await office.backfill("03-01", "03-01")).left_out == {"succeeded": 1}


@embedded
async def test_a_missed_run_whose_work_another_has_done_since_the_backup_stays_settled(site):
    async with site.open() as office:
        await office.schedule("at 11:00", grace="5m")
        await office.outage_until("03-01 12:00")
        await site.back_up()
        await office.admin.run_now("s", date=date(2027, 3, 1))
        await office.work()
    await site.restore()
    async with site.open() as office:
        assert await office.alerts() == {}


@embedded
@pytest.mark.parametrize("dated", [False, True])
async def test_a_firing_that_was_skipped_for_a_run_that_still_waited_is_not_taken_for_done(site, dated):
    async with site.open() as office:
        await office.schedule("at 11:00")
        await office.dismiss()
        await site.back_up()
        if dated:
            await office.admin.run_now("s", date=date(2027, 3, 1))
        await office.until("03-01 12:00")
        await office.edit(when="at 13:00")
        await office.until("03-01 14:00")
    await site.restore()
    async with site.open() as office:
        await office.work()
        assert len(office.begun) + sum((await office.alerts()).values()) == 1


@embedded
async def test_a_stretch_of_missed_firings_covers_only_its_own_periods(site):
    async with site.open() as office:
        await office.schedule("at 05:00", zone="Pacific/Auckland", grace="5m")
        await site.back_up()
        await office.edit(when="at 22:00", zone="America/New_York")
        await office.outage_until("03-05 12:00")
        owed = (await office.alerts())["missed"]
    await site.restore()
    async with site.open() as office:  # in Auckland, the firing for the 5th has passed too
        assert await office.alerts() == {"missed": owed + 1}


@embedded
@pytest.mark.parametrize("elsewhere", [False, True])
async def test_a_restore_repeats_no_step_of_a_flow(site, elsewhere):
    async with site.open() as office:
        await office.schedule("at 11:00", "load")
        await office.schedule(name="pay", after="load", approval=True)
        await office.schedule(name="unwind", after_failure="load")
        await office.until("03-01 12:00")
        await site.back_up()
        await office.admin.approve("pay@20270301T110000Z")
        await office.until("03-02 12:00")
    await site.restore(elsewhere=elsewhere, hold_ahead=False)

    async with site.open() as office:
        await office.until("03-02 13:00")
        assert (office.begun, await office.states("pay")) == ([], ["lost" if elsewhere else "succeeded", "waiting"])
        if not elsewhere:
            await office.admin.approve("pay@20270302T110000Z")
            await office.work()
            assert office.days("pay") == ["03-02"]


async def test_a_restore_keeps_a_family_that_is_not_done_so_its_followers_still_wait(site):
    async with site.open() as office:
        await office.schedule("at 11:00", "scan")
        await office.schedule(name="summary", after="scan")
        await site.back_up()
        office.outcome, scan = None, "scan@20270301T110000Z"
        await office.until("03-01 11:00")
        done, failed, at_work = await enqueue(office, scan, 3)
        (grandchild,) = await enqueue(office, done, at=office.fabric.now + 2, detached=False)
        (then,) = await enqueue(office, scan, then="succeeded")
        await end(office, scan, done)
        await end(office, failed, state="failed")
    await site.restore("03-01 11:05")

    async with site.open() as office:
        await office.work()
        assert [start.run_id for start in office.begun] == [grandchild]
        assert (await office.reader.run(scan))["children"] == {"succeeded": 2, "failed": 1, "lost": 1}
        await office.admin.retry(failed)
        await office.admin.resolve(at_work, "succeeded")
        await office.work()
        await office.work()
        assert [start.run_id for start in office.begun[1:]] == [failed, then, "summary@20270301T110000Z"]
        assert await office.alerts() == {}


@embedded
async def test_a_restore_keeps_a_rerun_that_is_under_way(site):
    async with site.open() as office:
        await office.schedule("at 11:00", "load")
        await office.schedule(name="pay", after="load", approval=True)
        await office.until("03-01 12:00")
        await office.admin.approve(pay := "pay@20270301T110000Z")
        await office.work()
        await site.back_up()
        await office.admin.run_flow("load", date(2027, 3, 1), again=True)
        await office.work()
    await site.restore()

    async with site.open() as office:
        await office.work()
        assert (office.begun, (await office.reader.run(pay))["waiting_for"]) == ([], "approval")
        assert (await office.reader.run("load@20270301T110000Z"))["attempts"] == 2


@embedded
async def test_a_step_that_is_carried_over_obeys_the_backups_names_and_a_later_pause(site):
    async with site.open() as office:
        await office.schedule("at 11:00", "load")
        await office.schedule(name="pay", after="load", approval=True)
        await site.back_up()
        await office.admin.rename("load", "fetch")
        for act in (office.admin.pause, office.admin.resume):
            await act("pay")
        await office.until("03-01 12:00")
    await site.restore()

    async with site.open() as office:
        await office.admin.pause("pay")
        await office.admin.approve(pay := "pay@20270301T110000Z")
        await office.work()
        assert (office.begun, (await office.reader.run(pay))["waiting_for"]) == ([], "pause")


@embedded
async def test_a_job_that_was_paused_after_the_backup_stays_paused(site):
    async with site.open() as office:
        await office.schedule("at 15:00")
        await site.back_up()
        await office.admin.pause_job("g/j", note="audit")
    await site.restore()
    async with site.open() as office:
        await office.until("03-01 15:01")
        assert (office.times(), (await office.reader.job("g/j"))["pause"]["note"]) == ([], "audit")
        await office.admin.resume_job("g/j")
        await office.work()
        assert len(office.times()) == 1


@embedded
@pytest.mark.parametrize("backed_up", ["before the line", "with the line"])
async def test_a_line_at_a_lock_moves_although_the_restore_lacks_its_holder(site, backed_up):
    async with site.open() as office:
        await office.schedule("at 11:00", "scan")
        office.outcome = None
        await office.until("03-01 11:00")
        await site.back_up()
        (holder,) = await office.admin.enqueue([Request("g/j", lock="books")])
        await office.fabric.settle()
        children = await enqueue(office, "scan@20270301T110000Z", 2, lock="books")
        await end(office, "scan@20270301T110000Z")
        if backed_up == "with the line":
            await site.back_up()
            office.worker.slots = 0
            await end(office, holder)
    await site.restore()

    async with site.open() as office:
        await office.work()
        assert [start.run_id for start in office.begun] == children

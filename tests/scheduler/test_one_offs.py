"""Skipping and moving single firings, and where that meets every other kind of change."""

from datetime import date

import pytest

from jobfabric.scheduler import Conflict, Refused
from tests.scheduler.office import embedded
from tests.scheduler.test_restore import Site

MARCH = "payday@20270325T130000Z"


async def skip(office, at, name=None, **options):
    await office.admin.skip(name or office.name, office.at(at), **options)
    await office.work()


async def move(office, at, to, name=None, **options):
    made = await office.admin.move(name or office.name, office.at(at), to=lambda _: office.at(to), **options)
    await office.work()
    return made


async def why(office, at, name=None):
    found = await office.reader.why(name or office.name, office.at(at))
    return f"{found['verdict']}: {found['sentence']}"


async def next_at(office):
    return (await office.reader.schedule(office.name))["next_at"]


async def test_a_skipped_firing_has_its_record_and_no_alert(office):
    await office.payroll()
    await skip(office, "03-25 09:00", note="paid by hand")
    assert await next_at(office) == "2027-04-23T13:00:00Z"
    assert await why(office, "03-25 09:00") == (
        "skipped: payday will not run at 2027-03-25 09:00 EDT: skipped by ada: paid by hand."
    )
    await office.until("04-24 00:00")
    assert await office.states() == ["skipped", "succeeded"] and await office.alerts() == {}
    assert "paid by hand" in await why(office, "03-25 09:00")
    (entry,) = (await office.reader.audit(action="schedule.skip"))["items"]
    assert entry["after"] == {"at": "2027-03-25T13:00:00Z", "skipped": True, "note": "paid by hand"}

    await office.backfill("03-25", "03-25")
    await office.work()
    assert office.days() == ["04-25", "03-25"]


@pytest.mark.parametrize("to", ["03-22 15:00", "03-29 15:00"])
async def test_a_moved_firing_keeps_its_id_and_date_and_runs_once(office, to):
    await office.payroll()
    await move(office, "03-25 09:00", to, note="bank")
    assert await next_at(office) == f"2027-{to[:5]}T19:00:00Z"
    assert (
        f"moved: payday will not run at 2027-03-25 09:00 EDT: it was moved to 2027-{to} EDT by ada: bank."
        == await why(office, "03-25 09:00")
    )
    assert "upcoming" in await why(office, to) and "moved from 2027-03-25 09:00" in await why(office, to)
    await office.until("03-26 00:00")
    assert (await office.backfill("03-01", "03-31")).runs == []
    await office.until("04-01 00:00")
    assert [(run["id"], run["business_date"]) for run in await office.runs()] == [(MARCH, "2027-03-25")]
    assert office.times() == [to] and await office.alerts() == {}
    assert f"{MARCH}, succeeded" in await why(office, "03-25 09:00") and (await why(office, to)).startswith("ran")
    assert (await office.backfill("03-01", "03-31")).left_out == {"succeeded": 1}


@embedded
async def test_each_can_be_changed_or_undone_while_there_is_time(office):
    await office.payroll()
    await skip(office, "03-25 09:00")
    await move(office, "03-25 09:00", "03-26 09:00")
    await move(office, "03-26 09:00", "03-29 09:00")
    await office.admin.undo("payday", office.at("03-29 09:00"))
    assert await next_at(office) == "2027-03-25T13:00:00Z"
    with pytest.raises(Conflict, match="neither skipped nor moved"):
        await office.admin.undo("payday", office.at("03-25 09:00"))

    await move(office, "03-25 09:00", "03-29 09:00")
    await office.until("03-26 00:00")
    with pytest.raises(Conflict, match=r"its own time.*has passed"):
        await office.admin.undo("payday", office.at("03-25 09:00"))
    await skip(office, "03-25 09:00")
    await office.until("04-01 00:00")
    assert [(run["id"], run["state"]) for run in await office.runs()] == [(MARCH, "skipped")]
    actions = [entry["action"] for entry in (await office.reader.audit(subject="payday"))["items"]]
    assert actions[:3] == ["schedule.skip", "schedule.move", "schedule.undo_move"]


@embedded
async def test_what_is_refused(office):
    await office.schedule("at 11:00, 15:00")
    await office.schedule(name="next", after=["s"])
    await office.admin.create("blackout", "night", {"from": "22:00", "to": "06:00"})
    await office.until("03-01 12:00")
    for error, words, act in [
        (Refused, "no firing at 2027-03-02 12:00 UTC; the nearest are", skip(office, "03-02 12:00")),
        (Conflict, "has passed", skip(office, "03-01 11:00")),
        (Conflict, "no `when`", skip(office, "03-02 11:00", "next")),
        (Refused, "several times that day", office.admin.skip("s", office.at("03-02 00:00"), office.at("03-02 23:59"))),
        (Refused, "has passed", move(office, "03-02 11:00", "03-01 11:30")),
        (Refused, "366 days at most", office.admin.move("s", office.at("03-02 11:00"), to=lambda at: at + 4e7)),
        (Refused, "its own time", move(office, "03-02 11:00", "03-02 11:00")),
        (Conflict, "in the blackout night", move(office, "03-02 11:00", "03-02 23:00")),
    ]:
        with pytest.raises(error, match=words):
            await act
    assert (await office.reader.schedule("s"))["one_offs"] == []


async def test_a_run_that_was_made_ahead_is_taken_back(office):
    await office.schedule("at 12:00")
    await office.until("03-01 11:59:55")
    await move(office, "03-01 12:00", "03-01 12:30")
    await office.until("03-02 11:59:55")
    await skip(office, "03-02 12:00")
    await office.until("03-02 13:00")
    assert office.times() == ["03-01 12:30"] and await office.states() == ["succeeded", "skipped"]


@embedded
async def test_one_that_is_moved_onto_another_runs_beside_it(office):
    await office.schedule("at 12:00")
    assert (await move(office, "03-01 12:00", "03-02 12:00")).to == office.at("03-02 12:00:01")
    await office.outage_until("03-02 11:59")
    office.outcome = None
    await office.until("03-02 12:01")
    assert [(await office.finish()).business_date for _ in range(2)] == ["2027-03-02", "2027-03-01"]


@embedded
@pytest.mark.parametrize("edited_at", ["03-21 00:00", "03-23 00:00", "03-26 00:00"])
@pytest.mark.parametrize("day", [19, 30])
@pytest.mark.parametrize("to", [None, "03-22 15:00", "03-29 15:00"])
async def test_it_stays_with_its_period_when_the_day_is_changed(office, to, day, edited_at):
    await office.payroll()
    await (move(office, "03-25 09:00", to) if to else skip(office, "03-25 09:00"))
    await office.until(edited_at)
    await office.edit(when=f"monthly on {day} at 10:00")
    await office.until("03-28 00:00")
    assert not to or (await office.backfill("03-01", "03-31")).runs == []
    await office.until("05-01 00:00")
    assert office.times() == [*filter(None, [to]), f"04-{day} 10:00"] and await office.alerts() == {}


@embedded
@pytest.mark.parametrize("to", [None, "03-29 15:00"])
async def test_it_stays_when_its_day_is_closed_and_opened_again(office, to):
    await office.payroll(on_closed_day="skip")
    await (move(office, "03-25 09:00", to) if to else skip(office, "03-25 09:00"))
    saved = await office.admin.edit("calendar", "trading-days", {"dates": ["2027-03-25"]})
    assert ("still runs at" if to else "none in its place") in saved.warnings[0].message
    await office.close()
    await office.until("04-01 00:00")
    assert office.times() == [to] * bool(to) and len(await office.runs()) == 1


@embedded
async def test_a_skipped_period_is_not_late_when_a_closed_day_moves_it_into_the_past(office):
    await office.payroll()
    await skip(office, "03-25 09:00")
    await office.until("03-24 12:00")
    await office.close("03-25")
    await office.until("04-01 00:00")
    assert await office.states() == ["skipped"] and await office.alerts() == {}


@embedded
async def test_another_day_that_is_given_its_old_time_still_runs(office):
    await office.schedule("at 09:00")
    await move(office, "03-03 09:00", "03-01 15:00")
    await office.until("03-01 16:00")
    await office.edit(shift=-1)
    await office.until("03-04 12:00")
    assert sorted(office.days()) == ["03-02", "03-03", "03-04", "03-05"]


@embedded
async def test_it_outlasts_a_rename_a_prune_and_a_pause_but_not_a_deletion(office):
    await office.hire()
    keys = {"job": "g/j", "when": "at 12:00"}
    await office.admin.apply({"schedules": {"old": keys}}, "file")
    await move(office, "03-01 12:00", "03-02 15:00", "old")
    await skip(office, "03-03 12:00", "old")
    await skip(office, "03-05 12:00", "old")
    await office.admin.apply({"schedules": {"s": keys | {"renamed_from": "old"}}}, "file")
    await office.admin.apply({}, "file", prune=True, allow_empty=True)
    await office.admin.apply({"schedules": {"s": keys}}, "file")
    await office.admin.pause("s", until=office.at("03-02 13:00"))
    await office.until("03-04 13:00")
    await office.admin.delete("schedule", "s")
    await office.schedule("at 12:00")
    await office.until("03-05 13:00")
    assert office.times() == ["03-02 15:00", "03-04 12:00", "03-05 12:00"]


@embedded
async def test_a_run_for_its_date_takes_the_place_of_a_moved_firing(office):
    await office.payroll()
    await move(office, "03-25 09:00", "03-29 09:00")
    await office.until("03-26 00:00")
    await office.admin.run_now("payday", date=date(2027, 3, 25))
    await office.admin.run_now("payday", date=date(2027, 4, 25), force=True)
    await office.until("04-01 00:00")
    assert office.days() == ["03-25", "04-25"] and await office.state(MARCH) == "skipped"
    with pytest.raises(Conflict, match="has its work"):
        await move(office, "04-23 09:00", "04-26 09:00")


@embedded
async def test_in_an_outage_a_skip_is_not_missed_and_a_move_is_caught_up_from_its_new_time(office):
    await office.schedule("at 12:00", grace="2h")
    await skip(office, "03-02 12:00")
    await move(office, "03-03 12:00", "03-03 20:00")
    await office.outage_until("03-03 21:00")
    assert await office.states() == ["missed", "skipped", "succeeded"] and office.times() == ["03-03 20:00"]


@embedded
async def test_a_single_firing_expires_only_after_it_has_been_decided(office):
    await office.schedule("once 2027-03-02 12:00")
    await move(office, "03-02 12:00", "03-04 12:00")
    await office.until("03-03 12:00")
    assert (await office.reader.schedule("s"))["state"] == "scheduled"
    await office.until("03-05 12:00")
    assert office.times() == ["03-04 12:00"] and (await office.reader.schedule("s"))["state"] == "expired"


@embedded
@pytest.mark.parametrize("when", ["at 09:00", "at 09:00, 21:00"])
@pytest.mark.parametrize("to", [None, "03-02 07:00", "03-02 11:00"])
async def test_followers_go_with_it(office, when, to):
    await office.until("03-02 00:00")
    await office.schedule(when, "load")
    await office.schedule(when, "rates")
    await office.schedule(name="post", after=["load", "rates"])
    await office.schedule(name="mail", after=["load"])
    await office.schedule(name="mend", after_failure=["load"])
    await office.schedule("at 10:00", "timed", after=["mail"])
    await (move(office, "03-02 09:00", to, "load") if to else skip(office, "03-02 09:00", "load"))
    if not to:
        assert "it follows load, which will not run" in await why(office, "03-02 09:00", "post")
        assert "it follows mail, which will not run" in await why(office, "03-02 10:00", "timed")
        assert (await office.reader.schedule("timed"))["next_at"] == "2027-03-03T10:00:00Z"
    await office.until("03-02 10:30")
    assert bool(office.days("timed")) == (to == "03-02 07:00")
    await office.until("03-02 12:00")
    for name in ("post", "mail", "timed"):
        assert await office.states(name) == ["succeeded" if to else "skipped"], name
    assert office.days("mend") == [] and await office.alerts() == {}


@pytest.mark.parametrize("down_until", ["03-01 16:00", "03-04 16:00"])
async def test_a_restore_keeps_the_skips_moves_and_blackouts_that_came_after_the_backup(setup, tmp_path, down_until):
    site = Site(setup, tmp_path / "backups")
    async with site.open() as office:
        await office.schedule("at 12:00")
        await skip(office, "03-05 12:00")
        await site.back_up()
        await office.admin.undo("s", office.at("03-05 12:00"))
        await move(office, "03-06 12:00", "03-01 15:00")
        await skip(office, "03-02 12:00")
        await office.admin.create("blackout", "b", {"from": "2027-03-07", "to": "2027-03-09"})
        await office.schedule("at 12:00", "later")
        await skip(office, "03-10 12:00", "later")
        await office.until("03-01 15:30")
    held = await site.restore(down_until)
    assert held.missed == ({} if down_until == "03-01 16:00" else {"default/s": 2})
    async with site.open() as office:
        await office.until("03-09 13:00")
        assert office.days() == ["03-03", "03-04"] * (not held.missed) + ["03-05"]
        assert await office.state("s@20270302T120000Z") == "skipped"
        assert await office.state("s@20270306T120000Z") == "succeeded"
        await office.schedule("at 12:00", "later")
        assert (await office.reader.schedule("later"))["next_at"] == "2027-03-11T12:00:00Z"

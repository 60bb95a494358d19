"""G7: no change repeats a period or leaves it out."""

from datetime import date
from unittest.mock import Mock

import pytest

from jobfabric.scheduler import Conflict, periods, plan_settings
from jobfabric.scheduler.definitions import time_data
from jobfabric.timetable import Calendar, Timetable
from tests.scheduler.office import embedded


async def test_payroll_that_ran_early_does_not_run_again_when_its_day_is_opened(office):
    await office.payroll(closed=["03-25"])
    await office.until("03-24 10:00")
    await office.close()
    await office.until("04-30 00:00")
    assert office.times() == ["03-24 09:00", "04-23 09:00"]
    ran, skipped, _ = await office.runs()
    assert skipped["state"] == "skipped" and ran["id"] in skipped["reason"]
    assert await office.alerts() == {}


async def test_payroll_that_a_closed_day_moves_into_the_past_is_missed_until_someone_runs_it(office):
    await office.payroll()
    await office.until("03-24 10:00")
    await office.close("03-25")
    assert (await office.states(), await office.alerts()) == (["missed"], {"missed": 1})
    await office.until("04-30 00:00")
    assert (office.days(), await office.alerts()) == (["04-25"], {"missed": 1})
    await office.admin.retry((await office.runs())[0]["id"])
    await office.work()
    assert (office.days(), await office.alerts()) == (["04-25", "03-25"], {})


async def test_payroll_that_a_closed_day_moves_into_the_past_runs_at_once_if_all_are_caught_up(office):
    await office.payroll(catch_up="all")
    await office.until("03-24 10:00")
    await office.close("03-25")
    assert office.days() == ["03-25"]
    await office.close()
    await office.until("04-30 00:00")
    assert (office.days(), await office.alerts()) == (["03-25", "04-25"], {})


async def test_closing_the_day_on_which_it_ran_does_not_run_it_on_the_next(office):
    await office.payroll(when="monthly on 2 at 09:00", on_closed_day="next")
    await office.until("03-02 10:00")
    await office.close("03-02")
    await office.until("04-10 00:00")
    assert office.times() == ["03-02 09:00", "04-02 09:00"]


async def test_a_daily_job_that_has_run_is_moved_later_and_then_westward(office):
    await office.schedule("at 11:00")
    await office.until("03-01 12:00")
    await office.edit(when="at 15:00")
    await office.until("03-02 16:00")
    await office.edit(zone="America/Chicago")
    await office.until("03-04 00:00")
    assert office.times() == ["03-01 11:00", "03-02 15:00", "03-03 21:00"]
    assert await office.alerts() == {}


async def test_a_daily_job_that_is_moved_to_a_time_that_has_passed_keeps_its_old_time_today(office):
    await office.schedule("at 15:00")
    await office.until("03-02 12:00")
    await office.edit(when="at 11:00")
    assert office.times() == ["03-01 15:00"]
    await office.until("03-04 00:00")
    assert office.times() == ["03-01 15:00", "03-02 15:00", "03-03 11:00"]


def when(text, **keys):
    return {"when": text, **keys}


# The keys at first; each edit with its time; the end; and the planned times of all that ran.
EDITS = {
    "later, and back": (
        when("at 11:00"),
        [("03-01 12:00", when("at 15:00")), ("03-01 13:00", when("at 11:00"))],
        "03-02 23:00",
        ["03-01 11:00", "03-02 11:00"],
    ),
    "later, and later again after the skip": (
        when("at 11:00"),
        [("03-01 12:00", when("at 13:00")), ("03-01 14:00", when("at 15:00")), ("03-01 16:00", when("at 17:00"))],
        "03-02 23:00",
        ["03-01 11:00", "03-02 17:00"],
    ),
    "into the past, and back": (
        when("at 15:00"),
        [("03-01 12:00", when("at 11:00")), ("03-01 13:00", when("at 15:00"))],
        "03-02 23:00",
        ["03-01 15:00", "03-02 15:00"],
    ),
    "into the past twice": (
        when("at 15:00"),
        [("03-01 12:00", when("at 11:00")), ("03-01 13:00", when("at 10:30"))],
        "03-02 23:00",
        ["03-01 15:00", "03-02 10:30"],
    ),
    "into the past, then to a time still to come": (
        when("at 15:00"),
        [("03-01 12:00", when("at 11:00")), ("03-01 13:00", when("at 18:00"))],
        "03-02 23:00",
        ["03-01 18:00", "03-02 18:00"],
    ),
    "into the past, and later once the old time has run": (
        when("at 15:00"),
        [("03-01 12:00", when("at 11:00")), ("03-01 16:00", when("at 18:00"))],
        "03-02 23:00",
        ["03-01 15:00", "03-02 18:00"],
    ),
    "through an interval, which pairs with nothing": (
        when("at 11:00"),
        [("03-01 12:00", when("every 30d")), ("03-01 12:01", when("at 15:00"))],
        "03-02 23:00",
        ["03-01 11:00", "03-02 15:00"],
    ),
    "through having no times": (
        when("at 11:00"),
        [("03-01 12:00", when([])), ("03-01 13:00", when("at 15:00"))],
        "03-02 23:00",
        ["03-01 11:00", "03-02 15:00"],
    ),
    "while disabled": (
        when("at 11:00"),
        [("03-01 12:00", {"enabled": False}), ("03-01 13:00", when("at 15:00")), ("03-01 14:00", {"enabled": True})],
        "03-02 23:00",
        ["03-01 11:00", "03-02 15:00"],
    ),
    "other keys change after the move": (
        when("at 15:00"),
        [("03-01 12:00", when("at 11:00")), ("03-01 13:00", {"retries": 1, "params": {"n": 1}})],
        "03-02 23:00",
        ["03-01 15:00", "03-02 11:00"],
    ),
    "at the very second of the firing": (
        when("at 11:00"),
        [("03-01 11:00", when("at 15:00"))],
        "03-02 23:00",
        ["03-01 11:00", "03-02 15:00"],
    ),
    "when the run is already made": (
        when("at 11:00"),
        [("03-01 10:59:57", when("at 10:30"))],
        "03-02 23:00",
        ["03-01 11:00", "03-02 10:30"],
    ),
    "eastward, where today's time has passed": (
        when("at 15:00"),
        [("03-01 12:00", {"zone": "Asia/Tokyo"})],
        "03-02 23:00",
        ["03-01 15:00", "03-02 06:00"],
    ),
    "westward over the date line": (
        when("at 09:00", zone="Pacific/Auckland"),
        [("03-01 21:00", {"zone": "Pacific/Honolulu"})],
        "03-03 23:00",
        ["03-01 20:00", "03-03 19:00"],
    ),
    "twice a day, both later": (
        when(["at 11:00", "at 17:00"]),
        [("03-01 12:00", when(["at 13:00", "at 19:00"]))],
        "03-02 14:00",
        ["03-01 11:00", "03-01 19:00", "03-02 13:00"],
    ),
    "twice a day, both into the past": (
        when(["at 11:00", "at 17:00"]),
        [("03-01 12:00", when(["at 05:00", "at 11:30"]))],
        "03-02 06:00",
        ["03-01 11:00", "03-01 17:00", "03-02 05:00"],
    ),
    "twice a day, the first onto the second": (
        when(["at 11:00", "at 17:00"]),
        [("03-01 12:00", when(["at 17:00", "at 20:00"]))],
        "03-01 23:00",
        ["03-01 11:00", "03-01 20:00"],
    ),
    "Monday to Friday": (
        when("0 11 * * mon"),
        [("03-02 12:00", when("0 11 * * fri"))],
        "03-13 00:00",
        ["03-01 11:00", "03-12 11:00"],
    ),
    "Friday to Monday": (
        when("0 11 * * fri"),
        [("03-02 12:00", when("0 11 * * mon"))],
        "03-13 00:00",
        ["03-05 11:00", "03-08 11:00"],
    ),
    "weekly to monthly, in a week that has run": (
        when("0 11 * * mon"),
        [("03-02 12:00", when("monthly on 4 at 11:00"))],
        "04-10 00:00",
        ["03-01 11:00", "04-04 11:00"],
    ),
    "weekly to monthly, where this week is no longer owed": (
        when("0 11 * * fri"),
        [("03-02 12:00", when("monthly on 25 at 11:00"))],
        "04-10 00:00",
        ["03-25 11:00"],
    ),
    "daily to weekly, on a day that has run": (
        when("at 11:00"),
        [("03-01 12:00", when("0 15 * * mon"))],
        "03-09 00:00",
        ["03-01 11:00", "03-08 15:00"],
    ),
    "the 5th to the last": (
        when("monthly on 5 at 11:00"),
        [("03-10 12:00", when("monthly on last at 11:00"))],
        "05-01 00:00",
        ["03-05 11:00", "04-30 11:00"],
    ),
    "the last to the 5th": (
        when("monthly on last at 11:00"),
        [("03-10 12:00", when("monthly on 5 at 11:00"))],
        "05-01 00:00",
        ["03-31 11:00", "04-05 11:00"],
    ),
    "a new schedule whose earlier time never ran": (
        when("at 08:00"),
        [("03-01 12:00", when("at 15:00"))],
        "03-02 23:00",
        ["03-01 15:00", "03-02 15:00"],
    ),
    "once has no period": (
        when("once 2027-03-01 11:00"),
        [("03-01 12:00", when("once 2027-03-01 15:00"))],
        "03-02 23:00",
        ["03-01 11:00", "03-01 15:00"],
    ),
}


@embedded
@pytest.mark.parametrize("case", EDITS)
async def test_each_period_runs_once_through_edits(office, case):
    keys, edits, end, expected = EDITS[case]
    await office.schedule(**keys)
    for at, edit in edits:
        await office.until(at)
        before = office.times()
        await office.edit(**edit)
        assert office.times() == before, "an edit alone starts nothing"
    await office.until(end)
    assert (office.times(), await office.alerts()) == (expected, {})


@embedded
@pytest.mark.parametrize("outcome", ["failed", "timed_out", "skipped", None])
async def test_a_run_that_has_begun_counts_whatever_its_outcome(office, outcome):
    await office.schedule("at 11:00", overlap="allow")
    office.outcome = outcome
    await office.until("03-01 12:00")
    await office.edit(when="at 15:00")
    await office.until("03-01 16:00")
    assert len(office.worker.starts) == 1
    assert (await office.states())[1] == "skipped"


@embedded
async def test_a_missed_firing_that_is_moved_later_runs_and_settles_its_alert(office):
    await office.payroll(grace="5m")
    await office.outage_until("03-25 10:00")
    assert await office.alerts() == {"missed": 1}
    await office.edit(when="monthly on 29 at 09:00")
    await office.until("03-30 00:00")
    assert (office.times(), await office.alerts()) == (["03-29 09:00"], {})
    with pytest.raises(Conflict, match="same period"):
        await office.admin.retry((await office.runs())[0]["id"])


@embedded
async def test_a_missed_firing_that_is_moved_later_and_retried_first_runs_once(office):
    await office.payroll(grace="5m")
    await office.outage_until("03-25 10:00")
    await office.edit(when="monthly on 29 at 09:00")
    await office.admin.retry((await office.runs())[0]["id"])
    await office.until("03-30 00:00")
    assert (office.times(), await office.alerts()) == (["03-25 09:00"], {})


@embedded
async def test_a_day_that_is_closed_and_opened_again_still_pays_once(office):
    await office.payroll()
    await office.until("03-24 10:00")
    await office.close("03-25")
    await office.close()
    await office.until("03-31 00:00")
    assert (office.times(), await office.alerts()) == (["03-25 09:00"], {})


@embedded
async def test_a_kept_firing_whose_day_is_then_closed_is_missed(office):
    await office.payroll()
    await office.until("03-22 10:00")
    await office.edit(when="monthly on 10 at 09:00")
    await office.close("03-25")
    await office.until("03-31 00:00")
    assert (office.times(), await office.alerts()) == ([], {"missed": 1})


@embedded
async def test_a_firing_that_moves_into_the_month_before_is_still_its_own_month_s(office):
    await office.payroll(when="monthly on 1 at 09:00", closed=["04-01"])
    await office.until("03-31 10:00")
    await office.close()
    await office.until("05-05 00:00")
    assert office.days() == ["03-01", "04-01", "05-01"]
    assert office.times()[1:] == ["03-31 09:00", "04-30 09:00"]


@embedded
@pytest.mark.parametrize(("old", "new", "ran"), [("previous", "next", "04-23"), ("next", "previous", None)])
async def test_changing_on_closed_day_between_the_two_days(office, old, new, ran):
    await office.payroll(on_closed_day=old)
    await office.until("04-24 12:00")
    await office.edit(on_closed_day=new)
    await office.until("04-30 00:00")
    assert office.times() == ["03-25 09:00", f"{ran or '04-26'} 09:00"]


@embedded
async def test_a_period_in_which_the_new_timetable_has_no_firing_is_not_owed(office):
    await office.payroll(on_closed_day="skip")
    await office.until("03-24 10:00")
    await office.close("03-25")
    await office.until("03-31 00:00")
    assert (await office.runs(), await office.alerts()) == ([], {})


@embedded
@pytest.mark.parametrize(("old", "new"), [("11:00", "15:00"), ("15:00", "11:00")])
async def test_an_edit_during_a_pause(office, old, new):
    await office.schedule(f"at {old}")
    await office.until("03-01 12:00")
    await office.admin.pause("s")
    await office.edit(when=f"at {new}")
    await office.until("03-01 13:00")
    await office.admin.resume("s")
    await office.until("03-02 23:00")
    assert office.times() == [f"03-01 {old}", f"03-02 {new}"]


@embedded
async def test_a_kept_firing_that_passes_in_a_pause_is_made_up_only_by_a_backfill(office):
    await office.schedule("at 15:00")
    await office.until("03-01 12:00")
    await office.edit(when="at 11:00")
    await office.admin.pause("s")
    await office.until("03-01 16:00")
    await office.admin.resume("s")
    await office.until("03-01 17:00")
    assert (office.times(), await office.alerts()) == ([], {})
    await office.backfill("03-01", "03-01")
    await office.until("03-02 23:00")
    assert office.days() == ["03-01", "03-02"]


@embedded
async def test_a_day_that_is_closed_during_a_pause_is_missed_on_resume(office):
    await office.payroll()
    await office.until("03-24 10:00")
    await office.admin.pause("payday")
    await office.close("03-25")
    await office.admin.resume("payday")
    await office.until("03-31 00:00")
    assert (office.times(), await office.alerts()) == ([], {"missed": 1})


@embedded
@pytest.mark.parametrize("catch_up", ["latest", "all"])
@pytest.mark.parametrize("new", ["10:30", "15:00"])
async def test_an_edit_while_a_firing_waits_for_a_worker(office, catch_up, new):
    await office.schedule("at 11:00", catch_up=catch_up)
    await office.dismiss()
    await office.until("03-01 12:00")
    await office.edit(when=f"at {new}")
    await office.until("03-01 13:00")
    await office.hire()
    await office.until("03-02 23:00")
    assert (office.days(), await office.alerts()) == (["03-01", "03-02"], {})


@embedded
@pytest.mark.parametrize("new", ["10:30", "15:00"])
async def test_an_edit_while_in_error_costs_no_firing_that_could_still_be_caught_up(office, new):
    def at_least(least):
        return {"type": "object", "properties": {"n": {"type": "integer", "minimum": least}}}

    await office.hire(parameters=at_least(1))
    await office.schedule("at 11:00", params={"n": 1}, catch_up="all")
    await office.dismiss()
    await office.hire(parameters=at_least(2))
    await office.until("03-01 12:00")
    assert (await office.reader.schedule("s"))["state"] == "error"
    await office.edit(when=f"at {new}", params={"n": 2})
    await office.until("03-02 23:00")
    assert (office.days(), await office.alerts()) == (["03-01", "03-02"], {})


@embedded
@pytest.mark.parametrize("edited", ["11:00:01", "11:59:59"])
@pytest.mark.parametrize("keys", [when("at 10:00"), when("at 15:00"), {"jitter": "none"}, {"jitter": "3h"}], ids=str)
async def test_an_edit_before_or_after_the_jittered_time(office, edited, keys):
    await office.schedule("at 11:00", jitter="1h")
    await office.until(f"03-01 {edited}")
    await office.edit(**keys)
    await office.until("03-01 20:00")
    await office.until("03-02 20:00")
    assert (office.days(), await office.alerts()) == (["03-01", "03-02"], {})


@embedded
async def test_a_schedule_that_is_deleted_and_made_again_later_in_the_day(office):
    await office.schedule("at 11:00")
    await office.until("03-01 12:00")
    await office.admin.delete("schedule", "s")
    await office.schedule("at 15:00")
    await office.until("03-02 23:00")
    assert office.times() == ["03-01 11:00", "03-02 15:00"]


@embedded
@pytest.mark.parametrize(("old", "new"), [("11:00", "15:00"), ("15:00", "11:00")])
async def test_a_backfill_after_a_move_repeats_no_day(office, old, new):
    await office.schedule(f"at {old}")
    await office.until("03-03 12:00")
    await office.edit(when=f"at {new}")
    assert (await office.backfill("03-01", "03-03")).runs == []
    await office.until("03-04 23:00")
    await office.backfill("02-28", "03-04")
    await office.work()
    assert office.days() == ["03-01", "03-02", "03-03", "03-04", "02-28"]


@embedded
async def test_a_backfill_after_a_move_settles_the_days_that_were_missed_before_it(office):
    await office.schedule("at 11:00", grace="5m")
    await office.outage_until("03-04 12:00")
    await office.edit(when="at 09:00")
    await office.backfill("03-02", "03-03")
    await office.work()
    assert await office.alerts() == {"missed": 2}
    await office.backfill("03-01", "03-04")
    await office.work()
    assert (office.days(), await office.alerts()) == (["03-02", "03-03", "03-01", "03-04"], {})


@embedded
async def test_a_firing_that_was_skipped_for_its_period_is_not_retried_into_a_second_run(office):
    await office.schedule("at 11:00")
    await office.until("03-01 12:00")
    await office.edit(when="at 15:00")
    await office.until("03-01 16:00")
    with pytest.raises(Conflict, match="--again"):
        await office.admin.retry("s@20270301T150000Z")
    await office.backfill("03-01", "03-01", again=True)
    await office.work()
    assert office.days() == ["03-01", "03-01"]


@embedded
async def test_a_second_firing_that_is_moved_onto_the_first_keeps_its_old_time(office):
    await office.schedule(["at 11:00", "at 17:00"])
    await office.until("03-01 12:00")
    await office.edit(when=["at 05:00", "at 11:00"])
    await office.until("03-02 06:00")
    assert office.times() == ["03-01 11:00", "03-01 17:00", "03-02 05:00"]


@embedded
async def test_no_number_of_calendar_changes_makes_it_forget_the_month_s_run(office, monkeypatch):
    monkeypatch.setattr(periods, "EARLIER_TIMINGS", 2)
    await office.payroll()
    for day in (1, 2, 3):
        await office.until(f"03-26 0{day}:00")
        await office.close(f"06-0{day}")
    await office.edit(when="monthly on 29 at 09:00")
    await office.until("03-31 00:00")
    assert office.days() == ["03-25"]


@embedded
async def test_a_retry_repeats_no_period_that_today_s_timetable_lacks(office):
    await office.schedule("at 11:00")
    await office.until("03-01 12:00")
    await office.edit(when="at 15:00")
    await office.until("03-01 16:00")
    await office.edit(when="0 15 * * tue-sun")
    with pytest.raises(Conflict, match="same period"):
        await office.admin.retry("s@20270301T150000Z")


@embedded
@pytest.mark.parametrize(
    ("before", "after", "ran", "alerts"),
    [
        (("09:00", [25]), ("09:00", []), ["03-24 09:00"], {}),
        (("09:00", []), ("09:00", [25]), [], {"missed": 1}),
        (("10:30", [25]), ("09:30", [25]), ["03-24 10:30"], {}),
        (("09:30", [25]), ("10:30", [25]), ["03-24 09:30"], {}),
        (("09:00", []), ("10:00", []), ["03-25 10:00"], {}),
    ],
    ids=["a holiday goes", "a holiday comes", "the zone goes east", "the zone goes west", "both are to come"],
)
async def test_new_zone_or_holiday_data_changes_what_the_old_timetable_seems_to_have_been(
    office, monkeypatch, before, after, ran, alerts
):
    def install(version, time, holidays):
        calendar = Calendar("c", type="exclude", dates=[date(2027, 3, day) for day in (1, *holidays)])
        timetable = Timetable(f"monthly on 25 at {time}", calendar=calendar, on_closed_day="previous")
        monkeypatch.setattr(office.fabric.scheduler.catalog, "timetable", Mock(return_value=timetable))
        for module in (plan_settings, time_data):
            monkeypatch.setattr(module, "data_version", lambda: version)

    install("old", *before)
    await office.schedule("monthly on 25 at 09:00")
    await office.until("03-24 10:00")
    install("new", *after)
    await office.fabric.scheduler.define(time_data.adopt_time_data, "scheduler")
    await office.until("03-31 00:00")
    assert (office.times(), await office.alerts()) == (ran, alerts)
    assert len((await office.backfill("03-20", "03-30")).runs) == (0 if ran else 1)

    install("newer", "08:00", [24, 25])
    await office.fabric.scheduler.define(time_data.adopt_time_data, "scheduler")
    assert (await office.backfill("03-20", "03-30")).runs == []


@embedded
@pytest.mark.parametrize(
    ("old", "new", "edited_at", "times"),
    [
        ("monthly on first monday at 12:00", {"when": "monthly on last friday at 12:00"}, "03-02", ["03-01", "04-30"]),
        (
            "monthly on business day -2 at 12:00",
            {"when": "monthly on business day 3 at 12:00"},
            "03-10",
            ["03-30", "04-05"],
        ),
        ("quarterly on last friday at 12:00", {"when": "quarterly on 1 at 12:00"}, "03-10", ["03-25", "04-01"]),
        ("RRULE:FREQ=MONTHLY;BYDAY=1TU;BYHOUR=12", {"when": "monthly on 20 at 12:00"}, "03-10", ["03-02", "04-20"]),
        ("monthly on 25 at 12:00", {"shift": -2}, "03-24", ["03-25", "04-22"]),
        (
            "every 3 weeks on tuesday at 12:00 from 2027-03-02",
            {"when": "every 3 weeks on tuesday at 12:00 from 2027-03-09"},
            "03-03",
            ["03-02", "03-30", "04-20"],
        ),
    ],
)
async def test_each_form_in_words_keeps_one_run_a_period(office, old, new, edited_at, times):
    await office.payroll(when=old)
    await office.until(f"{edited_at} 00:00")
    await office.edit(**new)
    await office.until("05-01 00:00")
    assert office.times() == [f"{day} 12:00" for day in times] and await office.alerts() == {}

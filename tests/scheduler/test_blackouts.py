"""Blackouts, and where they meet catching up, outages, edits, pauses, flows and windows."""

import asyncio
import random
import threading
from contextlib import suppress

import pytest

from jobfabric.broker.messages import JobSpec
from jobfabric.config import DefinitionError
from jobfabric.scheduler import Conflict, Refused
from jobfabric.scheduler.turn import holds
from jobfabric.scheduler.turn.batches import Batch
from jobfabric.scheduler.turn.blackouts import turn_blackouts
from jobfabric.scheduler.turn.firing import store_fired
from tests.scheduler.office import BLINK, embedded, seconds

WEEKEND = {"from": "friday 22:00", "to": "monday 06:00"}  # from 03-05 to 03-08


async def blackout(office, name="freeze", **keys):
    saved = await office.admin.create("blackout", name, keys or WEEKEND)
    await office.work()
    return saved


async def between(office, first, last, **keys):
    return await blackout(office, **{"from": f"2027-{first}", "to": f"2027-{last}"}, **keys)


async def through(office, *times):
    """The scheduler is awake at each of these."""
    for each in times:
        await office.until(each)


async def is_accounted(office, count, name=None):
    return sum(run["firings"] for run in await office.runs(name)) == count


async def test_the_latest_firing_runs_at_its_end_with_no_grace_and_no_alert(office):
    await office.schedule("at 09:00", grace="1m", start_within="5m", finish_within="10m")
    await blackout(office)
    await through(office, "03-06 09:00", "03-07 09:00", "03-07 20:00")
    saturday, sunday = (await office.runs())[-2:]
    assert (saturday["state"], sunday["state"], sunday["waiting_for"]) == ("skipped", "waiting", "blackout")
    assert "freeze" in saturday["reason"] and "until 2027-03-08T06:00:00Z" in sunday["reason"]
    schedule, status = await office.reader.schedule("s"), await office.reader.status()
    assert (schedule["blackout"], schedule["next_at"]) == ("freeze", "2027-03-08T06:00:00Z")
    assert (status["in_blackout"], status["held_back"]) == (1, 0)

    await office.until("03-08 05:59")
    assert office.days()[-1] == "03-05"
    await office.until("03-08 06:00")
    assert office.days()[-2:] == ["03-05", "03-07"]
    await office.until("03-08 10:00")
    assert office.days()[-1] == "03-08" and await office.alerts() == {}


@embedded
@pytest.mark.parametrize("awake", [True, False])
@pytest.mark.parametrize(
    ("keys", "days"),
    [
        ({}, ["03-07"]),
        ({"catch_up": "all"}, ["03-06", "03-07"]),
        ({"on_blackout": "skip"}, []),
        ({"on_blackout": "skip", "catch_up": "all"}, []),
    ],
)
async def test_it_makes_no_difference_whether_a_scheduler_ran_meanwhile(office, keys, days, awake):
    await office.schedule("at 09:00", grace="1m", **keys)
    await blackout(office)
    await office.until("03-05 12:00")
    if awake:
        await through(office, "03-06 09:00", "03-07 09:00", "03-08 06:00")
    await office.outage_until("03-08 08:00")
    assert office.days()[4:] == days
    assert await is_accounted(office, 6) and await office.alerts() == {}


@embedded
async def test_what_an_outage_costs_outside_it_is_still_missed(office):
    await office.schedule("weekly on thursday, saturday at 09:00", grace="1h")
    await blackout(office)
    await office.outage_until("03-11 12:00")
    assert await office.states() == ["missed", "succeeded", "missed"]
    assert await office.alerts() == {"missed": 2}


@embedded
async def test_no_worker_is_needed_while_it_holds(office):
    await office.schedule("at 09:00", grace="1m", stale_after="30h")
    await blackout(office)
    await office.until("03-05 23:00")
    await office.dismiss()
    await through(office, "03-06 09:00", "03-07 09:00", "03-08 05:00")
    assert not await office.fabric.alerts()
    await office.until("03-08 07:00")
    await office.hire()
    await office.work()
    assert office.days()[-1] == "03-07" and await office.alerts() == {}


@embedded
async def test_frequent_firings_share_records_from_which_a_backfill_takes_its_own(office):
    await office.schedule("every 1m")
    await between(office, "03-01 10:00", "03-04 10:00:30")
    await office.outage_until("03-04 10:00:31")
    assert office.times() == ["03-04 10:00"] and len(await office.runs()) <= 5
    assert await is_accounted(office, 3 * 1440 + 1)
    assert "fell in the blackout freeze" in (await office.reader.why("s", office.at("03-02 15:07")))["sentence"]

    await office.admin.backfill("s", office.at("03-02 15:07"), office.at("03-02 15:08"))
    await office.work()
    assert office.times()[1:] == ["03-02 15:07", "03-02 15:08"]
    assert await is_accounted(office, 3 * 1440 + 1) and await office.alerts() == {}


@embedded
async def test_a_firing_at_its_very_end_is_the_latest(office):
    await office.schedule("at 06:00")
    await blackout(office)
    await through(office, "03-06 06:00", "03-07 06:00", "03-08 07:00")
    assert office.days()[-2:] == ["03-05", "03-08"] and await office.alerts() == {}


@embedded
async def test_the_next_daily_firing_waits_for_the_one_that_is_caught_up(office):
    await office.schedule("at 06:05")
    await blackout(office)
    await office.until("03-08 05:00")
    office.outcome = None
    await through(office, "03-08 06:00", "03-08 06:06")
    assert [(await office.finish()).business_date for _ in range(2)] == ["2027-03-07", "2027-03-08"]


async def test_it_takes_back_a_run_that_was_made_ahead_and_lets_it_go_when_it_is_deleted(office):
    await office.schedule("at 12:00")
    await office.until("03-01 11:59:55")
    await between(office, "03-01 11:00", "03-09")
    await office.until("03-01 13:00")
    assert await office.states() == ["waiting"]
    await office.admin.delete("blackout", "freeze")
    await office.work()
    assert office.times() == ["03-01 12:00"]


async def test_a_run_that_waits_when_it_begins_is_held_and_one_under_way_goes_on(office):
    await office.schedule("at 11:00, 11:30", overlap="queue", start_within="2h")
    await between(office, "03-01 12:00", "03-02 08:00")
    office.outcome = None
    await through(office, "03-01 11:30", "03-01 12:00")
    await office.finish()
    office.outcome = "succeeded"
    await through(office, "03-01 14:00", "03-02 07:59")
    assert await office.states() == ["succeeded", "waiting"]
    await office.until("03-02 08:00")
    assert await office.states() == ["succeeded", "succeeded"] and await office.alerts() == {}


@embedded
async def test_a_manual_run_needs_force_and_a_retry_or_backfill_waits(office):
    await office.schedule("at 11:00")
    office.outcome = "failed"
    await office.until("03-01 12:00")
    office.outcome = "succeeded"
    await between(office, "03-01 12:00", "03-01 18:00")
    with pytest.raises(Conflict, match=r"blackout freeze holds s until 2027-03-01T18:00:00Z.*--force"):
        await office.admin.run_now("s")
    await office.admin.retry("s@20270301T110000Z")
    await office.backfill("02-28", "02-28")
    forced = await office.admin.run_now("s", force=True)
    await office.work()
    assert [start.run_id for start in office.begun[1:]] == [forced]
    await office.until("03-01 18:00")
    assert await office.states() == ["succeeded"] * 3


@embedded
async def test_a_held_run_keeps_its_period_through_an_edit_and_waits_out_a_pause(office):
    await office.schedule("at 11:00")
    await between(office, "03-01 10:30", "03-01 14:00")
    await office.until("03-01 12:00")
    await office.edit(when="at 15:00")
    await office.admin.pause("s")
    await office.until("03-01 14:30")
    assert office.begun == []
    await office.admin.resume("s")
    await office.until("03-01 16:00")
    assert office.times() == ["03-01 11:00"] and await office.states() == ["succeeded", "skipped"]


@embedded
async def test_whom_it_holds_also_after_a_rename(office):
    await office.hire()
    schedules = {name: {"job": "g/j", "when": "at 11:00"} for name in ("a", "b")}
    schedules |= {name: {"job": "g/j", "when": "at 11:00", "on_blackout": "run"} for name in ("c", "d")}
    day = {"from": "2027-03-01", "to": "2027-03-01"}
    keys = {"schedules": schedules, "blackouts": {"own": day | {"schedules": ["c"]}, "all": day}}
    await office.admin.apply(keys, "file")
    await office.admin.rename("c", "e")
    await office.schedule("at 11:00", "later")
    await office.until("03-01 12:00")
    assert [start.schedule for start in office.begun] == ["d"]
    assert (await office.reader.export())["blackouts"] == {"own": day | {"schedules": ["e"]}, "all": day}

    schedules["e"] = schedules.pop("c")
    del keys["blackouts"]["all"]
    warnings = [each.message for each in (await office.admin.apply(keys, "file")).warnings]
    assert ["now called 'e'" in warnings[0], "still holds" in warnings[1]] == [True, True]
    await office.admin.apply(keys, "file", prune=True)
    await office.work()
    assert sorted(start.schedule for start in office.begun) == ["a", "b", "d", "later"]


@embedded
async def test_a_bad_one_is_refused_whole_and_a_doubtful_one_gets_a_warning(office):
    await office.schedule("at 11:00", "settle")
    keys = {"schedules": {"new": {"job": "g/j"}}, "blackouts": {"b": {"from": "22:00", "to": "22:00"}}}
    with pytest.raises(DefinitionError, match=r"blackouts\.b\.to"):
        await office.admin.apply(keys, "file")
    assert (await office.reader.export()).keys() == {"calendars", "schedules"}
    saved = await between(office, "01-01", "01-02", schedules=["setle"])
    assert ["did you mean 'settle'" in saved.warnings[0].message, "is over" in saved.warnings[1].message] == [True] * 2


@embedded
@pytest.mark.parametrize("held", ["load", "post"])
async def test_the_steps_that_follow_wait_with_no_alert(office, held):
    limits = {"after_within": "2h", "finish_within": "3h"}
    await office.schedule("weekly on saturday at 09:00", "load")
    await office.schedule(name="post", after=["load"], **limits)
    await office.schedule(name="report", after=["post"], **limits)
    await office.schedule("weekly on saturday at 10:00", "timed", after=["post"], **limits)
    await blackout(office, **WEEKEND, schedules=[held])
    await through(office, "03-06 09:00", "03-06 10:00", "03-06 13:00", "03-07 12:00", "03-08 05:59")
    assert [start.schedule for start in office.begun] == ["load"] * (held == "post")
    await office.until("03-08 06:00")
    assert sorted(start.schedule for start in office.begun) == ["load", "post", "report", "timed"]
    assert await office.alerts() == {}


@embedded
async def test_a_step_of_a_frequent_root_follows_its_own_choice(office):
    await office.schedule("every 1h", "load")
    await office.schedule(name="latest", after=["load"])
    await office.schedule(name="all", after=["load"], catch_up="all")
    await office.schedule(name="none", after=["load"], on_blackout="skip")
    await between(office, "03-01 09:30", "03-01 12:30", schedules=["latest", "all", "none"])
    await office.until("03-01 12:30")
    assert [len(office.times(name)) for name in ("load", "latest", "all", "none")] == [3, 1, 3, 0]
    assert office.times("latest") == ["03-01 12:00"] and await office.alerts() == {}


@embedded
async def test_a_window_closes_in_it_opens_late_after_it_and_is_skipped_within_it(office):
    await office.hire(JobSpec("j", window=True, on_close=True))
    await office.schedule("at 11:00", until="13:00", catch_up="all")
    await between(office, "03-01 12:00", "03-03 12:00")
    office.outcome = None
    await through(office, "03-01 11:00", "03-01 13:00")
    await office.finish()
    assert (await office.finish()).closing
    await through(office, "03-02 11:00", "03-02 13:00", "03-03 11:00", "03-03 12:00")
    assert await office.state("s@20270302T110000Z") == "skipped"
    assert office.worker.only.run_id == "s@20270303T110000Z" and await office.alerts() == {}


@embedded
async def test_a_step_that_began_late_for_it_has_its_whole_limit_and_no_more(office):
    await office.schedule("at 11:00", "load")
    await office.schedule(name="post", after=["load"], finish_within="2h")
    await between(office, "03-01 10:30", "03-01 12:00")
    await office.until("03-01 11:00")
    office.outcome = None
    await office.until("03-01 12:00")
    await office.finish()
    await office.until("03-01 13:59")
    assert await office.alerts() == {}
    await office.until("03-01 14:01")
    assert await office.alerts() == {"late": 1}


@embedded
async def test_many_runs_that_stay_held_hide_none_that_may_go_on(office, monkeypatch):
    monkeypatch.setattr(holds, "RUNS_PER_TURN", 3)
    await office.schedule("every 10m", "a", catch_up="all")
    await office.schedule("at 11:00", "b")
    await blackout(office, "long", **{"from": "2027-03-01", "to": "2027-03-09"}, schedules=["a"])
    await between(office, "03-01 10:00", "03-01 12:00", schedules=["b"])
    await through(office, "03-01 11:30", "03-01 12:00")
    assert [start.schedule for start in office.begun] == ["b"]


@embedded
@pytest.mark.parametrize("seed", [1, 28])
async def test_each_firing_has_one_record_whatever_comes_between(office, seed):
    chance, fabric, start = random.Random(seed), office.fabric, office.at("03-01 10:00")
    choice = chance.choice([{}, {"catch_up": "all"}, {"on_blackout": "skip"}])
    await office.schedule("every 20m", jitter=chance.choice(["none", "15m"]), **choice)
    minutes = chance.choice([60, 70])
    await blackout(office, **{"from": "0 */3 * * *", "to": f"{minutes}m"})
    jitter, asked = (await fabric.plan("s")).jitter, set()

    def is_held(at):
        return at % 10800 < minutes * 60

    for _ in range(25):
        later, act, seen = fabric.now + chance.choice([200, 1300, 5000, 20_000]), chance.random(), len(office.begun)
        firing = (fabric.now // 1200 + chance.randint(1, 6)) * 1200
        with suppress(Refused):
            if act < 0.15:
                await office.admin.skip("s", firing)
            elif act < 0.35:
                await office.admin.move("s", firing, to=lambda at: at + chance.choice([-1900, 700, 4300]))
                asked.add(firing)
            elif act < 0.5:
                await (office.dismiss() if office.worker.alive else office.hire())
            elif act < 0.6:
                await office.edit(params={"n": chance.randrange(100)})
        await office.work()
        assert len(office.begun) == seen or not is_held(fabric.now)
        for fabric.now in (later, later + BLINK, later + 2 * BLINK):
            seen = len(office.begun)
            await fabric.settle()
            await office.work()
            assert len(office.begun) == seen or not is_held(fabric.now)
    if not office.worker.alive:
        await office.hire()
    end = (fabric.now // 10800 + 3) * 10800 - 1300
    await office.outage_until(office.text(end))
    await office.outage_until(office.text(end + 60))

    firings = []
    for run in await office.runs():
        first = seconds(run["id"].partition("@")[2])
        own = [first + 1200 * n for n in range(run["firings"])]
        assert run["firings"] == 1 or own[-1] == seconds(run["through"])
        assert run["state"] != "missed" or not any(is_held(at + jitter) for at in set(own) - asked), run
        assert run["state"] in ("succeeded", "skipped", "missed")
        firings += own
    assert sorted(firings) == list(range(int(start), int(fabric.now - jitter) + 1, 1200))


@pytest.mark.parametrize("setup", ["services"], indirect=True)
@pytest.mark.parametrize("edge", ["from", "to"])
async def test_it_finds_a_run_that_was_being_stored_as_it_began_or_ended(office, monkeypatch, edge):
    fabric, stored, go_on = office.fabric, threading.Event(), threading.Event()
    await office.hire(slots=int(edge == "to"))
    await office.schedule("at 11:00")
    await office.schedule(name="follower", after="s")  # so that no run is made ahead
    await blackout(office, **{"from": "2027-03-01 10:30", "to": "2027-03-01 12:00", edge: "2027-03-01 11:00:01"})
    await office.until("03-01 10:59:59")

    def store_slowly(*given):
        store_fired(*given)
        stored.set()
        go_on.wait(10)

    monkeypatch.setattr("jobfabric.scheduler.turn.firing.store_fired", store_slowly)
    fabric.now += 1
    firing = asyncio.create_task(fabric.catch_up())
    await asyncio.to_thread(stored.wait, 10)
    fabric.now += 1
    await fabric.scheduler.act(lambda turn: turn_blackouts(turn, Batch()))
    go_on.set()
    await firing
    await fabric.comes_to_rest()
    office.worker.slots = 1
    await office.work()
    assert office.days() == ["03-01"] * (edge == "to")

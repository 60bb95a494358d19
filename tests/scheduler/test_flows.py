"""Flows: which runs belong together, and what becomes of those that wait."""

import json

import pytest

from jobfabric.broker.messages import Update
from jobfabric.config import DefinitionError
from tests.scheduler.desk import BATCH, MONDAY, TUESDAY, of
from tests.scheduler.office import embedded


async def test_one_dates_failure_shifts_no_other_and_a_late_retry_lets_it_go_on(desk):
    await desk.define()
    desk.outcomes = {"risk 03-01": "failed", "value 03-02": None}
    await desk.until("03-02 18:00")
    assert await desk.on("03-01") == "succeeded succeeded failed waiting succeeded"
    assert await desk.on("03-02") == "succeeded starting succeeded waiting waiting"
    desk.outcomes = {}
    await desk.until("03-03 18:00")
    assert (desk.days("pay"), desk.days("unwind")) == (["03-02", "03-03"], ["03-01"])
    assert await desk.alerts() == {"failed": 1, "waiting": 1}

    why = await desk.reader.why("pay", desk.at("03-01 17:00"))
    assert f"{of('risk', '03-01')} failed" in why["sentence"] and why["run"]["blocked_by"] == of("risk", "03-01")
    await desk.do(desk.admin.retry(of("risk", "03-01")))
    assert (desk.done, await desk.alerts()) == (["risk 03-01", "pay 03-01"], {})


@embedded
async def test_each_step_has_a_record_from_the_start_that_names_what_blocks_it(desk):
    await desk.define()
    desk.outcomes = {"load 03-01": "failed"}
    await desk.until("03-01 18:00")
    assert await desk.on("03-01") == "failed waiting waiting waiting waiting"
    why = await desk.reader.why("pay")
    assert (why["run"]["waiting_for"], why["run"]["blocked_by"]) == ("prerequisite", of("load", "03-01"))


@embedded
@pytest.mark.parametrize("how", ["resolve", "dismiss"])
async def test_followers_give_up_when_their_firing_is_settled_and_come_back_with_it(desk, how):
    await desk.define()
    desk.outcomes = {"load 03-01": "failed"}
    await desk.until("03-02 08:00")
    assert await desk.alerts() == {"failed": 1, "waiting": 3}
    (alert,) = [each["id"] for each in (await desk.reader.alerts())["items"] if each["kind"] == "failed"]
    await desk.do(
        desk.admin.resolve(of("load", "03-01"), "failed") if how == "resolve" else desk.reader.dismiss([alert])
    )
    assert (await desk.on("03-01"), await desk.alerts()) == ("failed skipped skipped skipped skipped", {})
    desk.outcomes = {}
    await desk.do(desk.admin.retry(of("load", "03-01")))
    assert await desk.on("03-01") == "succeeded succeeded succeeded succeeded skipped"


@embedded
async def test_daily_roots_join_by_business_date(desk):
    await desk.define(
        '[schedules]\norders.when = "at 11:00"\nrates.when = "at 17:00"\nreport.after = ["orders", "rates"]'
    )
    desk.outcomes = {"orders 03-01": "failed"}
    await desk.until("03-02 12:00")
    assert "rates@20270302T170000Z" in (await desk.reader.why("report"))["sentence"]
    await desk.edit_step("rates", when="at 19:00")
    await desk.until("03-02 20:00")
    assert desk.done == ["orders 03-01", "rates 03-01", "orders 03-02", "rates 03-02", "report 03-02"]
    assert await desk.states("report") == ["waiting", "succeeded"]


@embedded
async def test_a_join_runs_on_the_dates_that_its_roots_share_and_waits_for_none_that_is_gone(desk):
    calendar = '[calendars.open]\ntype = "exclude"\ndates = ["2027-01-01"]\n'
    steps = 'a.when = "at 11:00"\nb = { when = "0 17 * * mon,wed", calendar = "open" }\nboth.after = ["a", "b"]'
    await desk.define(f"{calendar}[schedules]\n{steps}")
    await desk.until("03-03 12:00")
    await desk.do(desk.admin.edit("calendar", "open", {"dates": ["2027-03-03"]}))
    assert (await desk.states("both"), await desk.alerts()) == (["succeeded", "skipped"], {})


@embedded
async def test_a_join_whose_root_was_paused_gives_up_in_sight(desk):
    await desk.define('[schedules]\na.when = "at 11:00"\nb.when = "at 17:00"\nboth.after = ["a", "b"]')
    await desk.admin.pause("a")
    await desk.until("03-01 18:00")
    assert (await desk.states("both"), await desk.alerts()) == (["skipped"], {"prerequisite": 1})
    await desk.do(desk.admin.run_flow("a", MONDAY))
    assert (desk.done, await desk.alerts()) == (["a 03-01", "both 03-01"], {})


@embedded
@pytest.mark.parametrize(
    ("a", "b", "cause"),
    [
        ({"when": "every 1h"}, {"when": "at 17:00"}, "'a' fires several times a day"),
        ({"when": "monthly on 1 at 09:00"}, {"when": "monthly on 2 at 09:00"}, "share no business date"),
        ({"when": "at 17:00"}, {}, "'b' has no `when`"),
    ],
)
async def test_an_unclear_join_is_refused_with_the_remedy(desk, a, b, cause):
    with pytest.raises(DefinitionError, match=f"both.after: .*{cause}.*give it a `when`"):
        await desk.define("[schedules]", a=a, b=b, mid={"after": "a"}, both={"after": ["mid", "b"]})
    await desk.define("[schedules]", a=a, b=b, both={"after": ["a", "b"], "when": "at 20:00"})
    with pytest.raises(DefinitionError, match=cause):
        await desk.admin.edit("schedule", "both", {"when": []})


@embedded
async def test_bad_links_are_refused(desk):
    for keys, message in [
        ({"after_failure": "lod"}, "x.after_failure: .*did you mean 'load'"),
        ({"after_failure": "x"}, "x -> x"),
        ({"after": "load", "after_failure": "load"}, "cannot both succeed and fail"),
    ]:
        with pytest.raises(DefinitionError, match=message):
            await desk.define(x=keys)


@embedded
async def test_successes_that_arrive_together_each_have_their_follower(desk):
    await desk.define('[schedules]\na = { when = "0 * * * *", overlap = "allow" }\nb.after = "a"')
    desk.outcomes = {"a 03-01": None}
    await desk.until("03-01 13:30")
    now, starts = desk.fabric.now, list(desk.worker.held.values())
    await desk.worker.report(*(Update(each.run, each.binding, "succeeded", now, now) for each in starts))
    await desk.work()
    assert desk.times("b") == [f"03-01 {hour}:00" for hour in range(10, 14)]


@embedded
async def test_nothing_waits_for_a_firing_from_before_its_schedule_existed(desk):
    await desk.hire()
    await desk.until("03-01 10:15")
    await desk.define('[schedules]\nextract.when = "0 * * * *"\nreport = { when = "30 * * * *", after = "extract" }')
    await desk.until("03-01 11:45")
    assert [desk.text(start.planned_at) for start in desk.begun] == ["03-01 11:00", "03-01 11:30"]
    assert (await desk.states("report"), await desk.alerts()) == (["skipped", "succeeded"], {})


@embedded
@pytest.mark.parametrize("moved_to", ["09:00", "15:00", "20:00"])
@pytest.mark.parametrize("outcome", ["succeeded", "failed"])
async def test_a_follower_knows_how_its_input_ended_at_an_earlier_time(desk, moved_to, outcome):
    await desk.define('[schedules]\na.when = "at 11:00"\nmid.after = "a"\nb = { when = "at 18:00", after = "mid" }')
    desk.outcomes = {"a 03-01": outcome}
    await desk.until("03-01 12:00")
    await desk.edit_step("a", when=f"at {moved_to}")
    await desk.until("03-01 21:00")
    assert await desk.states("b") == ["succeeded" if outcome == "succeeded" else "waiting"]
    assert len(await desk.runs("mid")) == 1


@embedded
async def test_a_follower_with_a_when_waits_for_each_firing_by_itself(desk):
    await desk.define(report={"when": "at 07:00", "after": "pay"})
    desk.outcomes = {"load 03-01": "failed"}
    await desk.until("03-03 08:00")
    assert await desk.states("report") == ["waiting", "succeeded"]
    await desk.do(desk.admin.resolve(of("load", "03-01"), "failed"))
    assert await desk.states("report") == ["skipped", "succeeded"]
    desk.outcomes = {}
    await desk.do(desk.admin.retry(of("load", "03-01")))
    assert (desk.done[-2:], await desk.alerts()) == (["pay 03-01", "report 03-02"], {})


@embedded
async def test_a_step_has_its_roots_time_date_and_calendar(desk):
    calendar = '[calendars.weekdays]\ntype = "include"\nweekdays = ["mon-fri"]\n'
    await desk.define(calendar + BATCH, load={"calendar": "weekdays", "zone": "America/Los_Angeles"})
    await desk.until("03-02 02:00")
    await desk.admin.run_now("pay")
    await desk.work()
    assert len({(start.business_date, start.calendar) for start in desk.begun}) == 1 and desk.begun[0].calendar
    assert desk.times("value") == ["03-02 01:00"] and desk.days("pay") == ["03-01"] * 2


@embedded
async def test_after_failure_follows_a_miss_and_a_loss_once_it_is_resolved(desk):
    await desk.define('[schedules]\na.when = "at 17:00"\nb.after = "a"\nmend.after_failure = ["a", "b"]')
    await desk.outage_until("03-03 10:00")
    assert (desk.done, await desk.states("b")) == (["mend 03-01", "mend 03-02"], ["waiting"] * 2)
    desk.outcomes = {"a 03-03": "lost"}
    await desk.until("03-03 18:00")
    assert desk.days("mend") == ["03-01", "03-02"]
    await desk.do(desk.admin.resolve(of("a", "03-03"), "failed"))
    assert desk.done == ["mend 03-03"]


@embedded
async def test_a_paused_step_is_held_back_and_a_renamed_one_keeps_its_place(desk):
    await desk.define()
    await desk.admin.pause("risk")
    await desk.until("03-02 18:00")
    await desk.admin.rename("value", "worth")
    await desk.do(desk.admin.rename("risk", "danger"))
    assert not desk.done
    await desk.do(desk.admin.resume("danger"))
    assert (desk.days("danger"), desk.days("pay"), await desk.alerts()) == (["03-01", "03-02"], ["03-01", "03-02"], {})


@embedded
async def test_an_edit_starts_no_step_by_surprise(desk):
    await desk.define()
    desk.outcomes = {"risk 03-01": "failed"}
    await desk.until("03-01 18:00")
    await desk.until("03-01 19:00")
    desk.begun.clear()
    await desk.define(pay={"after": "value"}, audit={"after": "load"})
    assert (desk.done, await desk.alerts()) == ([], {"failed": 1, "prerequisite": 1})
    await desk.do(desk.admin.retry(of("pay", "03-01")))
    assert desk.done == ["pay 03-01"]


@pytest.mark.parametrize("setup", ["services"], indirect=True)
async def test_no_turn_of_a_flow_takes_more_than_five_round_trips(desk):
    await desk.define(load={"signals": "file"}, pay={"approval": True, "finish_within": "1h"})
    await desk.admin.signal("file", MONDAY)
    trips = []
    desk.fabric.scheduler.watchers.append(lambda taken: trips.append(taken.turn.tx.round_trips))
    desk.outcomes = {"risk 03-01": "failed"}
    await desk.until("03-01 18:00")
    desk.outcomes = {}
    await desk.do(desk.admin.retry(of("risk", "03-01")))
    await desk.do(desk.admin.approve(of("pay", "03-01")))
    await desk.do(desk.admin.signal("file", TUESDAY))
    await desk.do(desk.admin.run_flow("value", MONDAY, again=True))
    assert desk.done == ["value 03-01"] and max(trips) <= 5, trips


async def test_a_step_is_given_the_results_of_its_own_firing(desk):
    await desk.define()
    desk.outcomes = {"risk 03-01": "failed"}
    await desk.until("03-02 18:00")
    desk.outcomes = {}
    for act in (desk.admin.retry(of("risk", "03-01")), desk.admin.run_now("pay", date=MONDAY)):
        await desk.do(act)
        results = {name: json.loads(bytes(result)) for name, result in desk.begun[-1].results.items()}
        assert results == {"value": of("value", "03-01"), "risk": of("risk", "03-01")}


@embedded
async def test_a_step_that_snoozes_has_not_failed(desk):
    await desk.define()
    desk.outcomes = {"risk 03-01": None}
    await desk.until("03-01 17:00")
    await desk.finish("interrupted", retry_after=300, reason="no prices yet")
    desk.outcomes = {}
    await desk.until("03-01 17:04")
    run = await desk.reader.run(of("risk", "03-01"))
    assert (run["reason"], desk.worker.held) == ("it snoozes until 2027-03-01T17:05:00Z: no prices yet", {})
    await desk.until("03-01 17:06")
    assert (await desk.on("03-01"), await desk.alerts()) == ("succeeded succeeded succeeded succeeded skipped", {})


@embedded
@pytest.mark.parametrize("step", ["load", "risk"])
async def test_a_run_that_snoozes_lets_later_dates_go_by_and_then_waits_its_turn(desk, step):
    await desk.define()
    desk.outcomes = {f"{step} 03-01": None, f"{step} 03-03": None}
    await desk.until("03-01 17:00")
    await desk.finish("interrupted", retry_after=49 * 3600)
    await desk.until("03-03 19:00")
    assert (desk.days("pay"), desk.worker.ids) == (["03-02"], [of(step, "03-03")])
    desk.outcomes = {}
    await desk.work()
    assert (sorted(desk.days("pay")), await desk.alerts()) == (["03-01", "03-02", "03-03"], {})


@embedded
async def test_a_run_that_snoozes_counts_for_overlap_where_the_next_would_do_as_well(desk):
    await desk.define('[schedules]\npoll.when = "0 * * * *"')
    desk.outcomes = {"poll 03-01": None}
    await desk.until("03-01 10:00")
    await desk.finish("interrupted", retry_after=5000)
    await desk.until("03-01 11:01")
    assert await desk.states("poll") == ["waiting", "skipped"]

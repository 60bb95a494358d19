"""What people do with flows: backfills, reruns, signals and approvals, and what they are shown."""

from datetime import date

import pytest

from jobfabric.scheduler import Conflict, NotFound, Refused
from tests.scheduler.desk import MONDAY, STEPS, TUESDAY, of
from tests.scheduler.office import embedded


async def test_a_backfill_carries_the_whole_flow(desk):
    await desk.define(report={"when": "at 07:00", "after": "pay"})
    span = desk.at("02-22 00:00"), desk.at("02-28 23:59")
    planned = await desk.do(desk.admin.backfill("load", *span, dry_run=True))
    assert not desk.done
    desk.outcomes = {"value 02-22": None}
    made = await desk.do(desk.admin.backfill("load", *span))
    assert made.runs == planned.runs and len(made.runs) == 35
    desk.outcomes = {}
    await desk.work()
    days = [f"02-{day}" for day in range(22, 29)]
    assert [desk.days(step) for step in STEPS] == [days] * 4 + [[]]
    assert desk.days("report") == [*days[1:], "03-01"]
    assert not (await desk.admin.backfill("pay", *span)).runs

    await desk.do(desk.admin.backfill("risk", desk.at("02-23 00:00"), desk.at("02-23 23:59"), again=True))
    assert (desk.done, await desk.alerts()) == (["risk 02-23", "pay 02-23", "report 02-24"], {})


@embedded
async def test_a_backfill_of_a_flow_is_cancelled_as_a_whole(desk):
    await desk.define()
    desk.outcomes = {"load 02-22": None}
    await desk.do(desk.admin.backfill("pay", desk.at("02-22 00:00"), desk.at("02-23 23:59")))
    assert await desk.admin.cancel_backfill("pay") == 10


@embedded
async def test_a_rerun_repeats_a_step_and_what_follows_it_and_a_retry_says_so(desk):
    await desk.define()
    await desk.until("03-02 18:00")
    assert "flow rerun risk --date 2027-03-01" in await desk.do(desk.admin.retry(of("risk", "03-01")))
    assert desk.done == ["risk 03-01"]
    planned = await desk.do(desk.admin.run_flow("risk", MONDAY, again=True, dry_run=True))
    assert (planned.runs, desk.done) == ([of("risk", "03-01"), of("pay", "03-01")], [])
    await desk.do(desk.admin.run_flow("risk", MONDAY, again=True))
    assert desk.done == ["risk 03-01", "pay 03-01"]
    desk.outcomes = {"value 03-01": None}
    await desk.do(desk.admin.run_flow("load", MONDAY, again=True))
    assert desk.done == ["load 03-01", "risk 03-01"]
    with pytest.raises(Conflict, match="wait for it, or stop it"):
        await desk.admin.run_flow("load", MONDAY, again=True)
    desk.outcomes = {"value 03-01": "failed"}
    await desk.work()
    assert await desk.on("03-01") == "succeeded failed succeeded waiting succeeded"


@embedded
async def test_a_date_that_is_run_ahead_is_not_run_by_the_clock(desk):
    await desk.define()
    assert len((await desk.admin.run_flow("pay", TUESDAY, dry_run=True)).runs) == 4
    await desk.do(desk.admin.run_flow("pay", TUESDAY))
    assert not (await desk.admin.run_flow("pay", TUESDAY)).runs
    await desk.until("03-02 18:00")
    assert [desk.days(step) for step in STEPS[:4]] == [["03-02", "03-01"]] * 4


@embedded
async def test_a_step_that_is_run_by_hand_counts_only_for_the_date_that_it_is_given(desk):
    await desk.define()
    desk.outcomes = {"risk 03-01": "failed"}
    await desk.until("03-01 18:00")
    desk.outcomes = {}
    await desk.do(desk.admin.run_now("risk"))
    assert (desk.done, await desk.state(of("pay", "03-01"))) == (["risk 03-01"], "waiting")
    await desk.do(desk.admin.run_now("risk", date=MONDAY))
    assert (desk.done, await desk.alerts()) == (["risk 03-01", "pay 03-01"], {})
    with pytest.raises(Conflict, match="is the run for the same date"):
        await desk.admin.retry(of("risk", "03-01"))


async def test_a_signal_counts_for_its_date_alone_and_may_come_first(desk):
    await desk.define(load={"when": "0 17 * * mon-fri", "signals": ["bank-file"]})
    assert await desk.admin.signal("bank-file", TUESDAY) == (["load"], True)
    assert await desk.admin.signal("bank-file", TUESDAY) == (["load"], False)
    await desk.until("03-02 18:00")
    assert (desk.days("pay"), (await desk.reader.run(of("load", "03-01")))["waiting_for"]) == (["03-02"], "signal")
    await desk.do(desk.admin.signal("bank-file", MONDAY))
    assert (desk.days("pay"), await desk.alerts()) == (["03-01"], {})
    with pytest.raises(Refused, match=r"no firing for 2027-03-06.*2027-03-05 or 2027-03-08"):
        await desk.admin.signal("bank-file", date(2027, 3, 6))
    with pytest.raises(NotFound, match="did you mean 'bank-file'"):
        await desk.admin.signal("bankfile", MONDAY)


async def test_an_approval_belongs_to_one_run_and_comes_after_its_inputs(desk):
    await desk.define(pay={"approval": True})
    desk.outcomes, pay = {"risk 03-01": None, "pay 03-01": "failed"}, of("pay", "03-01")
    await desk.until("03-01 18:00")
    with pytest.raises(Conflict, match="cannot be approved yet: it waits for risk@"):
        await desk.admin.approve(pay)
    del desk.outcomes["risk 03-01"]
    await desk.until("03-02 18:00")
    await desk.do(desk.admin.approve(pay, "checked"))
    desk.outcomes = {}
    await desk.admin.retry(pay)
    await desk.work()
    assert desk.done == ["pay 03-01"] * 2
    assert (await desk.reader.audit(action="run.approve"))["items"][0]["after"] == "approved by ada: checked"

    await desk.do(desk.admin.run_flow("value", MONDAY, again=True))
    assert (desk.done, (await desk.reader.run(pay))["waiting_for"]) == (["value 03-01"], "approval")
    await desk.do(desk.admin.reject(of("pay", "03-02"), "wrong"))
    assert (desk.done, await desk.state(of("pay", "03-02")), await desk.alerts()) == ([], "stopped", {})


@embedded
@pytest.mark.parametrize("options", [{}, {"force": True}, {"date": MONDAY}, {"params": {"x": 1}}], ids=str)
async def test_running_a_step_by_hand_does_not_get_round_its_approval(desk, options):
    await desk.define(pay={"approval": True})
    desk.outcomes = {"risk 03-01": None}
    await desk.until("03-01 18:00")
    id_ = await desk.do(desk.admin.run_now("pay", **options))
    with pytest.raises(Conflict, match="cannot be approved yet"):
        await desk.admin.approve(id_)
    desk.outcomes = {}
    await desk.work()
    assert (desk.days("pay"), (await desk.reader.run(id_))["waiting_for"]) == ([], "approval")
    await desk.do(desk.admin.approve(id_))
    assert desk.done == ["pay 03-01"]


async def test_a_flow_is_shown_by_date_with_the_firings_that_go_together(desk):
    await desk.define(load={"signals": "file"}, report={"when": "at 07:00", "after": "pay"})
    assert (await desk.reader.flow("pay"))["state"] == "scheduled"
    await desk.admin.signal("file", MONDAY)
    await desk.until("03-02 18:00")
    monday = await desk.reader.flow("pay", MONDAY)
    assert (monday["name"], monday["state"], monday["signals"][0]["given_by"]) == ("load", "succeeded", "ada")
    assert {step["name"]: step["run"]["id"] for step in monday["steps"]}["report"] == "report@20270302T070000Z"
    assert await desk.reader.flow("report", TUESDAY) == monday | {"date": "2027-03-02"}
    (listed,) = await desk.reader.flows()
    assert (listed["roots"], listed["date"], listed["state"]) == (["load", "report"], "2027-03-02", "waiting")
    grid = await desk.reader.flow_firings("risk", 5)
    assert [each["runs"]["pay"]["state"] for each in grid] == ["succeeded", "waiting"]


@embedded
async def test_the_forecast_gives_the_critical_path_and_warns_before_a_limit_is_missed(desk):
    await desk.define(load={"signals": "file"}, pay={"finish_within": "1h"})
    await desk.admin.signal("file", MONDAY)
    desk.outcomes = {f"{step} 03-01": None for step in STEPS}
    for step, ends in (("load", "17:10"), ("risk", "17:15"), ("value", "17:40"), ("pay", "17:45")):
        await desk.until(f"03-01 {ends}")
        del desk.outcomes[f"{step} 03-01"]
        await desk.work()
    await desk.until("03-02 17:14")
    flow = await desk.reader.flow("load")
    assert (flow["finishes_at"], flow["critical_path"]) == ("2027-03-02T17:59:00Z", ["load", "value", "pay"])
    assert await desk.alerts() == {}
    await desk.until("03-02 17:16")
    (alert,) = (await desk.reader.alerts())["items"]
    assert alert["kind"] == "late" and "going to miss its limit of 1h" in alert["message"]
    await desk.do(desk.admin.signal("file", TUESDAY))
    assert await desk.alerts() == {}


@embedded
async def test_a_rerun_that_failed_under_a_new_time_is_what_the_date_still_owes(desk):
    await desk.define()
    await desk.until("03-01 18:00")
    await desk.edit_step("load", when="at 12:00")
    desk.outcomes = {"load 03-01": "failed"}
    await desk.do(desk.admin.run_flow("load", MONDAY, again=True))
    desk.outcomes = {}
    await desk.do(desk.admin.run_flow("load", MONDAY))
    assert (desk.done[0], desk.done[-1], await desk.alerts()) == ("load 03-01", "pay 03-01", {})


@embedded
async def test_times_that_people_give_for_a_step_are_in_its_roots_zone(desk):
    await desk.define(load={"zone": "America/Los_Angeles"}, risk={"zone": "Asia/Tokyo"})
    assert [await desk.reader.zone(step) for step in ("pay", "risk")] == ["America/Los_Angeles", "Asia/Tokyo"]
    await desk.until("03-02 02:00")
    assert "2027-03-01 17:00 PST" in (await desk.reader.why("value"))["sentence"]


@embedded
async def test_a_date_that_is_run_ahead_passes_only_the_pause_of_the_step_that_is_named(desk):
    await desk.define('[schedules]\na.when = "at 11:00"\nb.when = "at 17:00"\nboth.after = ["a", "b"]')
    await desk.admin.pause(None)
    await desk.do(desk.admin.run_flow("a", MONDAY))
    assert desk.done == ["a 03-01"]
    await desk.do(desk.admin.resume(None))
    assert desk.done == ["b 03-01", "both 03-01"]

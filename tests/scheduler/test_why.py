"""`why` agrees with what a change does to a period, and history follows a rename."""

from datetime import date

from jobfabric.scheduler.views import RunFilter
from tests.scheduler.office import embedded
from tests.scheduler.test_upkeep import pruned


async def why(office, at=None, name=None):
    """The verdict, the sentence, and the id of the run."""
    answer = await office.reader.why(name or office.name, at and office.at(at))
    return answer["verdict"], answer["sentence"], answer["run"] and answer["run"]["id"]


async def test_a_firing_that_is_skipped_for_its_period_names_the_run_before_and_after(office):
    await office.payroll(closed=["03-25"])
    await office.until("03-24 10:00")
    await office.close()
    paid = "payday@20270324T130000Z"
    assert await why(office, "03-25 09:00") == (
        "skipped",
        f"payday will not run at 2027-03-25 09:00 EDT: run {paid} is already the run for 2027-03-25.",
        paid,
    )
    assert (await why(office))[::2] == ("ran", paid)

    await office.until("03-25 10:00")
    verdict, sentence, _ = await why(office, "03-25 09:00")
    assert verdict == "skipped" and paid in sentence


async def test_a_firing_that_keeps_its_old_time_is_explained_at_both_times(office):
    await office.schedule("at 15:00")
    await office.until("03-02 10:00")
    await office.edit(when="at 08:00")
    verdict, sentence, _ = await why(office, "03-02 15:00")
    assert verdict == "upcoming" and "its old time, since the new one, 2027-03-02 08:00 UTC, had passed" in sentence
    verdict, sentence, _ = await why(office, "03-02 08:00")
    assert verdict == "moved" and "keeps its old time, 2027-03-02 15:00 UTC" in sentence

    await office.until("03-03 09:00")
    verdict, sentence, run = await why(office, "03-02 15:00")
    assert (verdict, run) == ("ran", "s@20270302T150000Z") and "its old time" in sentence
    verdict, sentence, run = await why(office, "03-02 08:00")
    assert (verdict, run) == ("moved", "s@20270302T150000Z") and "15:00 UTC, and succeeded" in sentence
    assert (await why(office, "03-03 15:00"))[0] == (await why(office, "03-02 09:00"))[0] == "no_firing"


@embedded
async def test_a_late_firing_is_explained_on_both_days_and_so_is_the_run_that_takes_it_up(office):
    await office.payroll()
    await office.until("03-24 10:00")
    await office.close("03-25")
    late = "payday@20270324T130000Z"
    verdict, sentence, run = await why(office, "03-24 09:00")
    assert (verdict, run) == ("missed", late) and "had passed" in sentence
    verdict, sentence, run = await why(office, "03-25 09:00")
    assert (verdict, run) == ("moved", late) and sentence.endswith(f"moves to 2027-03-24; its run, {late}, was missed.")


@embedded
async def test_a_dated_manual_run_takes_a_firing_that_is_to_come_or_was_missed(office):
    await office.schedule("at 09:00", grace="1m")
    ahead = await office.admin.run_now("s", date=date(2027, 3, 3))
    await office.outage_until("03-02 10:00")
    assert (await why(office, "03-03 09:00"))[::2] == ("skipped", ahead)

    behind = await office.admin.run_now("s", date=date(2027, 3, 2))
    await office.work()
    assert await why(office, "03-02 09:00") == (
        "ran",
        f"s had a firing at 2027-03-02 09:00 UTC that was missed; run {behind} (manual, by ada) took it up, "
        "and succeeded.",
        behind,
    )


@embedded
async def test_a_firing_in_error_waits_for_a_mend_and_is_then_missed(office):
    await office.schedule("at 12:00", grace="1h")
    await office.admin.run_now("s")
    await office.finish("failed", retry=False, halt=True, reason="no ledger")
    await office.until("03-01 12:30")
    verdict, sentence, _ = await why(office)
    assert verdict == "error" and "no ledger" in sentence and "may still be caught up" in sentence
    assert (await why(office, "03-02 12:00"))[0] == "error"

    await office.until("03-01 14:00")
    verdict, sentence, _ = await why(office, "03-01 12:00")
    assert verdict == "missed" and "no ledger" in sentence


@embedded
async def test_a_run_that_a_pause_holds_back_says_whose_pause(office):
    await office.hire(slots=0)
    await office.schedule("at 10:00")
    await office.until("03-01 10:01")
    await office.admin.pause("s", note="audit")
    await office.fabric.settle()
    verdict, sentence, run = await why(office)
    assert verdict == "waiting" and "its schedule is paused by ada: audit" in sentence
    assert (await office.reader.run(run))["waiting_for"] == "pause"
    status = await office.reader.status()
    assert (status["healthy"], status["held_back"]) == (True, 1)


async def rename_and_reuse(office, **keys):
    """`old` runs on two days and is renamed to `new`. Then that and another `old` run on two days more."""
    daily = {"job": "g/j", "when": "at 12:00"}
    await office.hire()
    await office.admin.apply({"schedules": {"old": daily | keys}}, "file")
    await office.until("03-01 13:00")
    office.outcome = "failed"
    await office.until("03-02 13:00")
    office.outcome = "succeeded"
    await office.admin.apply({"schedules": {"new": daily | keys | {"renamed_from": "old"}}}, "file")
    await office.until("03-02 14:00")
    await office.admin.resolve("old@20270302T120000Z", "succeeded")
    await office.schedule("at 12:00", "old")
    await office.until("03-04 13:00")


async def ids(office, name, **options):
    found, cursor = [], None
    while cursor or not found:
        page = await office.reader.runs(RunFilter(schedule=name, **options), limit=1, cursor=cursor)
        found += [run["id"].removesuffix("T120000Z").replace("@202703", " ") for run in page["items"]]
        cursor = page["next_cursor"]
    return found


async def test_history_follows_a_rename_though_the_old_name_is_used_again(office):
    await rename_and_reuse(office)
    assert await ids(office, "new") == ["new 04", "new 03", "old 02", "old 01"]
    assert await ids(office, "new", until=office.at("03-03 13:00"), since=office.at("03-02 00:00")) == [
        "new 03",
        "old 02",
    ]
    assert await ids(office, "old") == ["old 04", "old 03"]
    recent = {each["name"]: len(each["recent"]) for each in (await office.reader.schedules(recent=3))["items"]}
    assert recent == {"new": 3, "old": 2}
    assert (await why(office, "03-01 12:00", "new"))[::2] == ("ran", "old@20270301T120000Z")
    assert (await why(office, "03-01 12:00", "old"))[0] == "not_created"


async def test_retention_counts_a_schedule_s_runs_under_all_its_names(office):
    await rename_and_reuse(office, keep_runs=3)
    assert (await pruned(office.fabric))["runs"] == 1
    assert await ids(office, "new") == ["new 04", "new 03", "old 02"]
    assert await ids(office, "old") == ["old 04", "old 03"]
    assert (await why(office, "03-01 12:00", "new"))[0] == "pruned"
    assert (await office.fabric.plan("old")).pruned_through is None


async def test_retention_spares_undone_work_and_the_run_for_the_present_period(office):
    await office.schedule("monthly on 2 at 12:00", keep_runs=1)
    office.outcome = "failed"
    await office.until("03-03 12:00")
    office.outcome = "succeeded"
    await office.until("04-03 12:00")
    for _ in range(2):
        await office.admin.run_now("s")
        await office.until(office.text(office.fabric.now + 60))
    assert (await pruned(office.fabric))["runs"] == 1
    kept = [(run["trigger"], run["state"]) for run in await office.runs()]
    assert kept == [("schedule", "failed"), ("schedule", "succeeded"), ("manual", "succeeded")]


@embedded
async def test_a_backfill_does_not_repeat_a_firing_that_was_skipped_for_a_run_now_pruned(office):
    await office.schedule("at 10:00", keep_runs=2)
    await office.until("03-01 11:00")
    await office.edit(when="at 15:00")
    await office.until("03-02 16:00")
    assert (await pruned(office.fabric))["runs"] == 1
    done = await office.backfill("03-01", "03-01")
    assert (done.runs, done.left_out) == ([], {"pruned": 1})


@embedded
async def test_the_day_that_a_shift_names_leads_to_its_firing(office):
    await office.payroll(shift=-2)
    await office.until("04-26 00:00")
    sentence = (await office.reader.why("payday", office.at("04-25 09:00")))["sentence"]
    assert "moves the firing for 2027-04-25 to 2027-04-22 09:00 EDT; its run, payday@20270422T130000Z, succ" in sentence
    assert (await office.reader.why("payday", office.at("04-23 09:00")))["verdict"] == "no_firing"

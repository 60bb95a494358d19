"""A renamed schedule is the same schedule."""

import pytest

from jobfabric.broker.messages import JobSpec
from jobfabric.config import DefinitionError
from jobfabric.scheduler import Conflict, NotFound, Refused
from jobfabric.scheduler.store.renames import rename
from tests.scheduler.office import embedded

DAILY = {"job": "g/j", "when": "at 11:00"}


async def apply(office, schedules, source="file", **options):
    saved = await office.admin.apply({"schedules": schedules}, source, **options)
    await office.work()
    return saved


async def names(office):
    return [each["name"] for each in (await office.reader.schedules())["items"]]


def actions(saved):
    return [(change.action, change.renamed_from, change.name) for change in saved.changes]


async def test_a_schedule_keeps_its_history_pause_edits_and_last_success(office):
    await office.hire(context=True)
    await apply(office, {"old": DAILY})
    await office.until("03-02 12:00")
    await office.admin.edit("schedule", "old", {"priority": 7})
    await office.admin.pause("old", note="audit")

    renamed = {"new": DAILY | {"renamed_from": "old", "retries": 1}}
    assert actions(await apply(office, renamed, dry_run=True)) == [("rename", "old", "new")]
    assert await names(office) == ["old"]
    await apply(office, renamed)
    again = await apply(office, renamed)
    assert (again.changes, again.warnings, again.replanned, await names(office)) == ([], [], 0, ["new"])

    shown = await office.reader.schedule("new")
    assert (shown["state"], shown["pause"]["note"], shown["edit"]) == ("paused", "audit", {"priority": 7})
    assert "renamed_from" not in (await office.reader.export())["schedules"]["new"]
    office.name = "new"
    assert await office.states() == ["succeeded"] * 2
    assert (await office.backfill("03-01", "03-02")).left_out == {"succeeded": 2}
    await office.admin.resume("new")
    await office.until("03-03 12:00")
    assert office.begun[-1].last_success == office.at("03-02 11:00")
    assert (office.times("old"), office.times("new")) == (["03-01 11:00", "03-02 11:00"], ["03-03 11:00"])


@embedded
async def test_a_rename_with_prune_does_not_run_beside_its_own_unfinished_run(office):
    await office.hire(context=True)
    hourly = {"job": "g/j", "when": "0 * * * *"}
    await apply(office, {"old": hourly})
    office.outcome = None
    await office.until("03-01 10:30")
    saved = await apply(office, {"new": hourly}, prune=True)
    assert actions(saved) == [("rename", "old", "new")] and "same keys as 'old'" in saved.warnings[0].message
    await office.until("03-01 11:30")
    assert await office.state("new@20270301T110000Z") == "skipped"
    await office.finish()
    assert await office.state("old@20270301T100000Z") == "succeeded"


@embedded
@pytest.mark.parametrize("moment", ["10:59:55", "10:59:59.95", "11:00:00", "11:00:00.5"])
async def test_a_rename_around_a_firing_runs_it_once(office, moment):
    await office.schedule("at 11:00")
    await office.until("03-01 10:59:54")
    await office.fabric.go_to(office.at(f"03-01 {moment}"))
    await office.admin.rename("s", "t")
    await office.fabric.go_to(office.at("03-01 11:00:02"))
    await office.until("03-02 12:00")
    assert [office.text(start.planned_at) for start in office.begun] == ["03-01 11:00", "03-02 11:00"]


@embedded
async def test_a_waiting_retry_a_backfill_and_an_alert_go_along(office):
    await office.schedule("at 11:00", retries=1, retry_delay="1h")
    office.outcome = "failed"
    await office.until("03-01 12:00")
    office.outcome = None
    await office.until("03-02 11:00")
    await office.finish("failed")
    await office.backfill("02-26", "02-27")
    await office.admin.rename("s", "t")
    assert {each["subject"] for each in (await office.reader.alerts())["items"] if each["kind"] == "failed"} == {"t"}
    office.outcome = "succeeded"
    await office.until("03-02 13:00")
    await office.admin.retry("s@20270301T110000Z")
    await office.work()
    assert (sorted(office.days("t")), await office.alerts()) == (["02-26", "02-27", "03-01", "03-02"], {})


async def test_followers_follow_even_while_they_wait(office):
    await office.hire(context=True)
    followers = {
        "chain": {"job": "g/j", "after": "first"},
        "timed": {"job": "g/j", "when": "at 11:30", "after": "first"},
    }
    await apply(office, {"first": DAILY}, "ours")
    await apply(office, followers, "theirs")
    office.outcome = None
    await office.until("03-01 11:45")
    await apply(office, {"load": DAILY}, "ours")
    assert (await office.reader.schedule("timed"))["after"] == ["load"]
    office.outcome = "succeeded"
    await office.until("03-02 12:00")
    assert (office.days("chain"), office.days("timed")) == (["03-01", "03-02"], ["03-01", "03-02"])

    saved = await apply(office, followers, "theirs")
    assert saved.changes == [] and "now called 'load'" in saved.warnings[0].message


@embedded
async def test_a_follower_knows_what_succeeded_under_a_former_name_and_time(office):
    await office.schedule("at 11:00")
    await office.schedule("at 18:00", "follower", after="s")
    await office.until("03-01 12:00")
    await office.edit(when="at 15:00")
    await office.admin.rename("s", "t")
    await office.until("03-01 19:00")
    assert (office.days("t"), office.days("follower")) == ([], ["03-01"])


@embedded
async def test_a_default_schedule_follows_its_prerequisite_through_a_deploy(office):
    await office.fabric.schedule("first", when="at 11:00")
    jobs = [JobSpec("j"), JobSpec("k", schedule={"after": ["first"]})]
    await office.hire(*jobs)
    await office.admin.rename("first", "load")
    await office.hire(*jobs)
    assert (await office.reader.schedule("g-k"))["after"] == ["load"]
    with pytest.raises(Refused, match="default schedule"):
        await office.admin.rename("g-k", "mine")


@embedded
async def test_a_rename_is_inferred_only_where_there_is_no_doubt(office):
    await office.hire(context=True)
    other = DAILY | {"when": "at 12:00"}
    for number, (before, after, renames) in enumerate([
        ({"a": DAILY}, {"b": other}, []),
        ({"a": DAILY, "b": DAILY}, {"c": DAILY}, []),
        ({"a": DAILY}, {"b": DAILY, "c": DAILY}, []),
        ({"a": DAILY}, {"a": DAILY, "b": DAILY}, []),
        ({"a": DAILY}, {"b": DAILY, "c": other}, ["ab"]),
        ({"a": DAILY, "b": other | {"after": "a"}}, {"c": DAILY, "d": other | {"after": "c"}}, ["ac", "bd"]),
    ]):  # fmt: skip
        await office.admin.create_tenant(f"t{number}")
        admin = office.fabric.operator(f"t{number}")
        await admin.apply({"schedules": before}, "file")
        saved = await admin.apply({"schedules": after}, "file")
        assert [each.renamed_from + each.name for each in saved.changes if each.renamed_from] == renames

    for first, second in ((None, None), ("ours", "theirs")):
        await apply(office, {f"a-{first}".lower(): DAILY}, first)
        saved = await apply(office, {f"b-{second}".lower(): DAILY}, second)
        assert ([each.action for each in saved.changes], saved.left) == (["create"], [])


@embedded
async def test_a_rename_that_makes_no_sense_is_refused_whole(office):
    await office.hire(context=True)
    await apply(office, {"a": DAILY, "b": DAILY})

    def was(name):
        return DAILY | {"renamed_from": name}

    for schedules, said in [
        ({"b": was("a")}, "b.renamed_from: 'a' and 'b' both exist"),
        ({"c": was("a"), "d": was("a")}, "d.renamed_from: 'c' is also renamed from 'a'"),
        ({"a": was("b"), "b": was("a")}, "in a circle"),
        ({"c": was("c")}, "its own name"),
        ({"a": DAILY, "c": was("a")}, "'a' is still defined"),
        ({"c": was("A!")}, "c.renamed_from"),
    ]:
        with pytest.raises(DefinitionError, match=said):
            await apply(office, schedules, prune=True)
    with pytest.raises(DefinitionError, match="schedule rename"):
        await office.admin.edit("schedule", "a", {"renamed_from": "b"})
    for old, new, refusal in (("a", "b", Conflict), ("z", "c", NotFound), ("a", "C!", DefinitionError)):
        with pytest.raises(refusal):
            await office.admin.rename(old, new)
    assert await names(office) == ["a", "b"]


@embedded
async def test_the_key_is_harmless_on_a_new_server_and_once_the_old_name_is_in_use_again(office):
    await office.hire(context=True)
    both = {"new": DAILY | {"renamed_from": "old"}, "old": DAILY}
    assert "no schedule 'old' to rename" in (await apply(office, both)).warnings[0].message
    assert (await apply(office, both)).changes == []

    await office.admin.rename("old", "third")
    await apply(office, {"old": DAILY}, "theirs")
    await apply(office, {"third": DAILY | {"renamed_from": "old"}})
    await office.until("03-01 12:00")
    assert sorted(start.schedule for start in office.begun) == ["new", "old", "third"]


@embedded
async def test_a_rename_and_a_later_time_in_one_change_run_the_day_once(office):
    await office.hire(context=True)
    await apply(office, {"old": DAILY})
    await office.until("03-01 12:00")
    (period,) = (await apply(office, {"new": DAILY | {"when": "at 15:00", "renamed_from": "old"}})).periods
    assert (period.schedule, period.outcome, period.run) == ("new", "skipped", "old@20270301T110000Z")
    await office.until("03-02 16:00")
    assert office.times("new") == ["03-02 15:00"]


@embedded
async def test_one_that_was_pruned_can_come_back_under_a_new_name(office):
    await office.hire(context=True)
    await apply(office, {"old": DAILY})
    await office.until("03-01 12:00")
    await office.admin.pause("old")
    await apply(office, {}, prune=True, allow_empty=True)
    saved = await apply(office, {"new": DAILY | {"when": "at 15:00", "renamed_from": "old"}})
    assert [(each.outcome, each.paused) for each in saved.periods] == [("skipped", True)]
    await office.admin.resume("new")
    await office.until("03-02 16:00")
    assert (office.times("new"), office.begun[-1].last_success) == (["03-02 15:00"], office.at("03-01 11:00"))


async def test_many_are_renamed_at_once_and_to_and_fro(office):
    await office.hire()

    def file(prefix):
        return {f"{prefix}{n}": DAILY | {"priority": n} for n in range(3)}

    await apply(office, file("a"))
    for day, prefix in enumerate("bab", 1):
        await office.until(f"03-0{day} 12:00")
        await apply(office, file(prefix))
        office.name = f"{prefix}1"
        assert (await office.backfill("03-01", f"03-0{day}")).left_out == {"succeeded": day}
    assert (await names(office), len(office.begun)) == (["b0", "b1", "b2"], 9)


async def test_the_store_gives_no_plan_the_name_of_another(scripted):
    """A schedule that was made and deleted in a moment can get its plan after a rename was drafted."""
    await scripted.worker()
    await scripted.schedule("a", when="at 11:00")
    await scripted.schedule("b", when="at 11:00")
    with pytest.raises(Conflict, match="'b' is still being deleted"):
        await scripted.database.turn(lambda tx: rename(tx, "default", {"a": "b"}))

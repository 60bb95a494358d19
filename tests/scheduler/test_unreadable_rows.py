"""A row that a step cannot read is set aside with an alert. The others go on, and so does it once it is mended."""

import pytest
from sqlalchemy import text

from jobfabric.scheduler import Conflict, Request
from jobfabric.scheduler.bulk_actions import BulkActions
from tests.scheduler.office import embedded
from tests.scheduler.scripted import TEN
from tests.scheduler.test_bulk_actions import count

NAMES = "abcde"


async def execute(scripted, statement):
    await scripted.database.write(lambda tx: tx.execute(text(statement)))


async def values(scripted, query):
    return await scripted.database.read(lambda tx: tx.values(text(query)))


async def aside(scripted):
    await scripted.comes_to_rest()
    return [subject for kind, subject in await scripted.alerts() if kind == "set_aside"]


async def apply(scripted, **keys):
    keys |= {"job": "g/j", "when": "at 11:00"}
    await scripted.admin.apply({"schedules": dict.fromkeys(NAMES, keys)}, "file")


async def test_a_run_whose_deadline_has_come_holds_up_no_other_tenants(scripted):
    worker = await scripted.worker()
    await scripted.admin.create_tenant("other")
    (bad,) = await scripted.admin.enqueue([Request("g/j", delay=100)])
    good = await scripted.operator("other").enqueue([Request("g/j", delay=101)] * 4)
    await execute(scripted, """UPDATE live SET "trigger" = '?' WHERE tenant = 'default'""")
    await scripted.outage_until(TEN + 100)
    assert sorted(await worker.work_off()) == sorted(good)
    assert await aside(scripted) == [f"default/{bad}"]

    await scripted.outage_until(TEN + 161)
    assert (await scripted.alerts())["set_aside", f"default/{bad}"] == 2
    await execute(scripted, """UPDATE live SET "trigger" = 'enqueue'""")
    await scripted.outage_until(TEN + 222)
    assert await worker.work_off() == [bad]


async def test_the_news_of_a_run_holds_up_that_of_no_other(scripted):
    worker = await scripted.worker()
    ids = await scripted.admin.enqueue([Request("g/j")] * 5)
    await worker.work_off()
    await execute(scripted, f"""UPDATE runs SET "trigger" = '?' WHERE id = '{ids[2]}'""")
    await execute(scripted, "INSERT INTO follow_ups (run, key, ended) SELECT number, 'default/g/j', true FROM runs")
    for plan in ("", "default/step"):  # for its family, and for its flow
        await execute(scripted, f"INSERT INTO wakes (plan, run) SELECT '{plan}', number FROM runs")
    left = "SELECT id FROM runs JOIN (SELECT run FROM follow_ups UNION ALL SELECT run FROM wakes) AS n ON run = number"
    assert await aside(scripted) == [f"default/{ids[2]}"]
    assert await values(scripted, left) == [ids[2]] * 3

    await execute(scripted, """UPDATE runs SET "trigger" = 'enqueue'""")
    await scripted.outage_until(TEN + 60)
    assert await values(scripted, left) == []


@embedded
async def test_a_change_is_in_force_for_all_other_schedules_and_its_answer_names_the_one(scripted):
    await scripted.worker()
    await apply(scripted)
    await execute(scripted, "UPDATE plans SET pauses = '?' WHERE name = 'c'")
    with pytest.raises(Conflict, match="saved, but is not in force for the schedule 'c'"):
        await apply(scripted, retries=2)
    assert [(await scripted.plan(name)).rules.retries == 2 for name in NAMES] == [True, True, False, True, True]
    assert await aside(scripted) == ["default/c"]

    await execute(scripted, "UPDATE plans SET pauses = 0 WHERE name = 'c'")
    await scripted.admin.edit("schedule", "c", {"retries": 1})  # it does not wait for the minute to pass
    assert (await scripted.plan("c")).rules.retries == 1


@embedded
async def test_a_plan_holds_up_neither_the_firings_nor_the_waiting_runs_of_others(scripted):
    worker = await scripted.worker()
    await apply(scripted)
    await execute(scripted, "UPDATE plans SET blackouts = '{' WHERE name = 'c'")
    await execute(scripted, "INSERT INTO wakes (plan) SELECT key FROM plans")
    await scripted.outage_until(TEN + 3600)
    assert sorted(id_[0] for id_ in await worker.work_off()) == list("abde")
    assert (await aside(scripted), await values(scripted, "SELECT plan FROM wakes")) == (["default/c"], ["default/c"])


@embedded
async def test_a_blackout_keeps_no_other_from_beginning(scripted):
    for name in "ab":
        await scripted.admin.create("blackout", name, {"from": "2027-03-01T11:00", "to": "2027-03-01T12:00"})
    await execute(scripted, "UPDATE blackouts SET base = '{' WHERE name = 'a'")
    await scripted.outage_until(TEN + 3600)
    assert await aside(scripted) == ["default/a"]
    assert await values(scripted, "SELECT turns_at FROM blackouts ORDER BY name") == [TEN + 3600, TEN + 7200]


@embedded
async def test_a_bulk_action_holds_up_no_other(office):
    await office.hire()
    await office.admin.enqueue([Request("g/j", delay=3600)] * 2)
    bad, good = [(await count(office, "stop", states=["waiting"]))["id"] for _ in range(2)]
    await execute(office.fabric, f"UPDATE bulk_shares SET runs = x'c1' WHERE action = {bad}")
    for number in (bad, good):
        await BulkActions(office.admin).start(number)
    assert await aside(office.fabric) == [f"bulk action {bad}"]
    assert [(await office.reader.bulk_action(number))["state"] for number in (bad, good)] == ["running", "done"]


@pytest.mark.parametrize("setup", ["services"], indirect=True)
async def test_a_schedule_whose_rows_always_clash_holds_up_no_other(scripted):
    await scripted.worker()
    await apply(scripted)
    await execute(scripted, "CREATE UNIQUE INDEX ON plans (tenant) WHERE name IN ('c', 'x')")
    with pytest.raises(Conflict, match="not in force for the schedule 'x'"):
        await scripted.admin.apply({"schedules": {name: {"job": "g/j", "when": "at 11:00"} for name in "xy"}}, "more")
    assert await aside(scripted) == ["default/x"]
    assert "y" in await values(scripted, "SELECT name FROM plans")

"""The forecast, and that what it says then happens."""

import random

import pytest

from jobfabric.broker.messages import JobSpec
from jobfabric.scheduler import Conflict, Reader, Refused
from jobfabric.scheduler.rules.scope import Scope
from jobfabric.scheduler.views.forecast import Question
from tests.scheduler.office import embedded, seconds


async def forecast(office, first, last, **options):
    return await office.reader.forecast(Question(office.at(first), office.at(last), **options))


def listed(office, entries):
    return [(each["schedule"], office.text(seconds(each["at"])), each["firings"]) for each in entries]


async def test_it_applies_pauses_blackouts_moves_and_flows(office):
    await office.schedule("at 09:00", "load")
    await office.schedule(name="post", after=["load"], approval=True)
    await office.schedule(name="mend", after_failure=["load"])
    await office.schedule("at 12:00", "paused")
    await office.schedule("at 13:00", "disabled", enabled=False)
    await office.schedule("at 23:00", "night")
    await office.admin.pause("paused", until=office.at("03-03 00:00"))
    await office.admin.create("blackout", "b", {"from": "22:00", "to": "06:00", "schedules": ["night"]})
    await office.admin.skip("load", office.at("03-02 09:00"))
    await office.admin.move("load", office.at("03-05 09:00"), to=lambda _: office.at("03-03 18:00"))

    found = await forecast(office, "03-02 00:00", "03-03 23:59")
    assert [entry[:2] for entry in listed(office, found["runs"])] == [
        ("night", "03-02 06:00"),
        ("night", "03-03 06:00"),
        ("load", "03-03 09:00"),
        ("post", "03-03 09:00"),
        ("paused", "03-03 12:00"),
        ("load", "03-03 18:00"),
        ("post", "03-03 18:00"),
    ]
    moved = found["runs"][-1]
    assert (moved["business_date"], moved["planned_at"]) == ("2027-03-05", "2027-03-05T09:00:00Z")
    assert moved["waits_for"] == ["load", "an approval"] and found["runs"][0]["note"] == "held by the blackout b"
    assert [each["note"] for each in found["skipped"]] == ["skipped by ada", "it follows load, which will not run"]
    assert [span["from"][5:13] for span in found["blackouts"]] == ["03-01T22", "03-02T22", "03-03T22"]

    upcoming = (await office.reader.overview())["upcoming"]
    assert [(each["schedule"], each["at"][5:13]) for each in upcoming] == [
        ("night", "03-02T06"),
        ("load", "03-03T09"),
        ("paused", "03-03T12"),
    ]
    narrowed = Reader(office.fabric.scheduler, "default", scope=Scope(schedules=("p*",)))
    found = await narrowed.forecast(Question(office.at("03-02 00:00"), office.at("03-03 23:59")))
    assert {each["schedule"] for each in found["runs"]} == {"post", "paused"} and found["blackouts"] == []

    await office.admin.create("blackout", "c", {"from": "03:00", "to": "1h", "schedules": ["load"]})
    await office.admin.create("blackout", "all", {"from": "04:00", "to": "1h"})
    for asked, names in ({"schedules": ["post"]}, {"c", "all"}), ({"search": "nig"}, {"b", "all"}):
        found = await office.reader.forecast(Question(office.at("03-02 00:00"), office.at("03-03 23:59"), **asked))
        assert {span["name"] for span in found["blackouts"]} == names


@embedded
async def test_frequent_firings_are_summed_up_by_the_days_of_a_zone(office):
    await office.schedule("every 1s")
    await office.schedule(name="next", after=["s"])
    await office.schedule("at 08:00, 20:00", "twice")
    await office.admin.create("blackout", "b", {"from": "2027-03-28 12:00", "to": "1h", "schedules": ["s"]})
    office.zone = "Europe/Berlin"
    found = await forecast(office, "03-27 00:00", "03-28 23:59:59", zone=office.zone)
    assert [entry for entry in listed(office, found["runs"]) if entry[0] == "next"] == [
        ("next", "03-27 00:00", 86400),
        ("next", "03-28 00:00", 13 * 3600),
        ("next", "03-28 15:00", 9 * 3600),
    ]
    assert len([each for each in found["runs"] if each["schedule"] == "twice"]) == 4
    assert ("s", "03-28 14:00", 3600) in listed(office, found["skipped"])
    days = await office.reader.forecast_days(
        Question(office.at("03-27 00:00"), office.at("03-28 23:59:59"), office.zone)
    )
    assert [(day["runs"], day["blackouts"]) for day in days] == [(2 * 86400 + 2, []), (2 * 22 * 3600 + 2, ["b"])]


@embedded
async def test_a_schedule_that_is_always_skipped_has_no_next_firing_and_bad_spans_are_refused(office):
    await office.admin.create("blackout", "b", {"from": "22:00", "to": "06:00"})
    saved = await office.admin.create("schedule", "s", {"job": "g/j", "when": "at 23:00", "on_blackout": "skip"})
    assert saved.changes[0].next_after is None and (await office.reader.schedule("s"))["next_at"] is None
    for first, last, words in [("03-03", "03-02", "swap"), ("02-01", "02-02", "has passed")]:
        with pytest.raises(Refused, match=words):
            await forecast(office, f"{first} 00:00", f"{last} 00:00")


@embedded
@pytest.mark.parametrize("seed", range(4))
async def test_what_it_lists_is_what_runs(office, seed):
    chance, names = random.Random(seed), ["a", "b", "c"]
    hours = [f"03-0{day} {hour:02}:00" for day in range(2, 5) for hour in range(0, 24, 4)]
    await office.until("03-01 23:00")
    for name in names:
        when = chance.choice(["at 08:00", "at 04:00, 16:00", "every 4h", "weekly on wednesday at 12:00"])
        choice = chance.choice([{}, {"catch_up": "all"}, {"on_blackout": "skip"}])
        await office.schedule(when, name, overlap="queue", **choice)
    await office.schedule(name="step", after=["a"], catch_up="all")
    for name in ("x", "y"):
        first, last = sorted(chance.sample(hours[:-1], 2))
        whom = chance.sample([*names, "step"], chance.randint(0, 2))
        await office.admin.create("blackout", name, {"from": f"2027-{first}", "to": f"2027-{last}", "schedules": whom})
    for to in map(office.at, chance.sample(hours[:-1], 12)):
        name, at = chance.choice(names), office.at(chance.choice(hours[:-1]))
        try:
            await (
                office.admin.skip(name, at)
                if chance.random() < 0.4
                else office.admin.move(name, at, to=lambda _, to=to: to + 7200)
            )
        except (Refused, Conflict):
            continue

    def starts(found):
        return sorted((each["schedule"], seconds(each["at"]), each["business_date"]) for each in found["runs"])

    expected, ran = starts(await forecast(office, hours[0], hours[-1])), []
    for now in range(int(office.at(hours[0])), int(office.at(hours[-1])) + 1, 7200):
        if chance.random() < 0.2:
            found = await office.reader.forecast(Question(now, office.at(hours[-1])))
            assert starts(found) == [each for each in expected if each[1] >= now]
        await office.until(office.text(now))
        ran += [(start.schedule, now, start.business_date) for start in office.begun[len(ran) :]]
    assert sorted(ran) == expected and await office.alerts() == {}


@embedded
async def test_the_runs_of_a_paused_job_are_listed_when_they_can_start(office):
    await office.hire(JobSpec("j"), JobSpec("paused"))
    await office.schedule("at 12:00", "load", job="g/paused")
    await office.schedule(name="post", after=["load"])
    await office.schedule("every 1m", "poll", job="g/paused")
    await office.admin.pause_job("g/paused", until=office.at("03-02 06:00"))
    found = await forecast(office, "03-02 00:00", "03-02 06:59")
    assert listed(office, found["runs"]) == [
        (name, "03-02 06:00", n) for name, n in [("load", 1), ("post", 1), ("poll", 60)]
    ]
    assert listed(office, found["skipped"]) == [("poll", "03-02 00:00", 360)]

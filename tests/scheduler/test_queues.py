"""What waits for each job and why, how fast it goes, and the alert for waiting too long."""

import math
import random

import pytest

from jobfabric.broker.messages import JobSpec, Update
from jobfabric.config.limits import Limit
from jobfabric.scheduler import NotFound, Request
from jobfabric.scheduler.rules.scope import Scope
from jobfabric.scheduler.rules.tallies import GROWTH, MINUTES, Tally
from jobfabric.scheduler.store import backlog
from jobfabric.scheduler.views import Reader
from tests.scheduler.office import embedded
from tests.scheduler.scripted import START


@pytest.fixture
def reader(scripted):
    return Reader(scripted.scheduler, "default")


async def why(reader):
    return {each["job"]: {w["waiting_for"]: w["runs"] for w in each["why"]} for each in await reader.queues()}


async def jump_to(scripted, instant):
    """An alert for waiting is not raised in the first seconds after an outage."""
    await scripted.outage_until(instant - 6)
    await scripted.go_to(instant)


async def test_each_waiting_run_is_counted_once_under_what_it_waits_for(scripted, reader):
    each_alone = [Limit(concurrency=1, per="customer")]
    jobs = JobSpec("j"), JobSpec("one", concurrency=1), JobSpec("per", limits=each_alone), JobSpec("p")
    await scripted.worker(*jobs, slots=4)
    admin = scripted.admin
    await admin.create_tenant("other")
    await admin.pause_job("g/p")
    await scripted.schedule(job="g/p", when="at 10:00", zone="UTC")  # its run is made ahead, and nobody sees it yet
    await admin.enqueue([Request("g/one")] * 3 + [Request("g/per", {"customer": 7})] * 4 + [Request("g/p")] * 2)
    first, _ = await admin.enqueue([Request("g/j", lock="ledger")] * 2)
    await scripted.settle()
    await admin.enqueue([Request("g/j")] * 6 + [Request("g/j", on=["gpu"]), Request("g/j", after=[first])])
    await admin.enqueue([Request("g/j", delay=30), Request("g/j", delay=3600)])
    await scripted.operator("other").enqueue([Request("g/j", delay=3600), Request("g/j", on=["gpu"])])
    await scripted.go_to(START + 2)

    assert await why(reader) == {
        "g/j": {"slot": 5, "lock": 1, "worker": 1, "prerequisite": 1},
        "g/one": {"limit": 2},
        "g/per": {"limit": 3},
        "g/p": {"pause": 2},
    }
    found = await reader.queue("g/j")
    assert [found[key] for key in ("waiting", "running", "later", "oldest", "estimated")] == [8, 2, 2, 2, False]
    assert [(await reader.queue("g/p"))[key] for key in ("later", "running")] == [0, 0]
    assert list(await why(Reader(scripted.scheduler, "default", scope=Scope(jobs=("g/o*",))))) == ["g/one"]
    with pytest.raises(NotFound, match="g/one"):
        await reader.queue("g/on")


async def test_what_is_too_much_to_count_is_estimated_and_the_rest_stays_exact(scripted, reader, monkeypatch):
    monkeypatch.setattr(backlog, "SHALLOW", 10)
    monkeypatch.setattr(backlog, "SAMPLE", 400)
    monkeypatch.setattr(backlog, "_LANES", [(query, 50) for query, _ in backlog._LANES])
    monkeypatch.setattr(backlog, "_OTHERS", [(query, 50) for query, _ in backlog._OTHERS])
    await scripted.worker(JobSpec("j"), JobSpec("k"), slots=0)
    await scripted.admin.enqueue([Request("g/k")] * 2 + [Request("g/j"), Request("g/j", delay=3600)] * 600)
    big, small = await reader.queues()
    assert 500 < big["waiting"] < 700 and 500 < big["later"] < 700 and big["estimated"] and big["later_estimated"]
    assert (small["waiting"], small["estimated"]) == (2, False)


async def test_the_rate_and_the_durations_are_those_of_the_attempts(scripted, reader):
    worker = await scripted.worker(slots=100)
    await scripted.admin.enqueue([Request("g/j")] * 100)
    await scripted.settle()
    ends = [Update(s.run, s.binding, "succeeded", START - n, START) for n, s in enumerate(worker.starts, 1)]
    for part in (ends[:90], ends[90:]):
        await worker.report(*part)
        found = await reader.queue("g/j")
    assert 50 <= found["p50"] <= 50 * GROWTH and 95 <= found["p95"] <= 95 * GROWTH
    assert (found["rate"], found["last_hour"], found["minutes"][-1]["ended"]) == (round(100 / 60, 4), 100, 100)

    await scripted.outage_until(START + 86400)
    later = await reader.queue("g/j")
    assert (later["rate"], later["last_hour"], later["p95"]) == (0, 0, found["p95"])


@pytest.mark.parametrize("seed", range(5))
def test_percentiles_are_within_one_bucket_however_the_attempts_come(seed):
    chance, tally, by_minute = random.Random(seed), Tally(), {}
    for minute in sorted(chance.choices(range(200), k=150)):
        seconds = [0.001 + chance.lognormvariate(0, 3) for _ in range(chance.randint(1, 40))]
        tally.add(minute, seconds)
        by_minute.setdefault(minute, []).extend(seconds)
    kept = sorted(value for minute in sorted(by_minute)[-MINUTES - 1 :] for value in by_minute[minute])
    assert sum(tally.ended.values()) == len(kept)
    for found, percent in ((tally.p50, 50), (tally.p95, 95)):
        true = kept[math.ceil(len(kept) * percent / 100) - 1]
        assert true - 1e-6 <= found <= true * GROWTH + 1e-6


async def test_an_alert_lasts_from_when_the_oldest_has_waited_too_long_until_it_has_moved(scripted):
    jobs = JobSpec("j"), JobSpec("per", limits=[Limit(concurrency=1, per="customer")])
    worker = await scripted.worker(*jobs, slots=2)
    await scripted.admin.enqueue([Request("g/per", {"customer": customer}) for customer in (7, 7, 7)])
    await scripted.settle()
    await scripted.admin.enqueue([Request("g/j", at=START - 86400)] * 3)  # they have not been waiting for that long
    await jump_to(scripted, START + 899)
    assert await scripted.alerts() == {}
    await scripted.go_to(START + 901)
    assert await scripted.alerts() == {("queue", "g/j"): 1}
    await jump_to(scripted, START + 3601)
    assert await scripted.alerts() == {("queue", "g/j"): 1, ("queue", "g/per"): 1}
    await worker.work_off()
    assert await scripted.alerts() == {}


async def test_a_long_line_at_one_lock_hides_no_other(scripted):
    await scripted.worker(*map(JobSpec, "abc"))
    asked = [Request("g/a", lock="first")] * 30 + [Request("g/b", lock="first")] + [Request("g/c", lock="second")] * 2
    await scripted.admin.enqueue(asked)
    await jump_to(scripted, START + 3601)
    assert await scripted.alerts() == {("queue", f"g/{job}"): 1 for job in "abc"}


@embedded
async def test_the_max_wait_can_be_set_and_counts_from_the_end_of_a_pause(scripted, reader):
    await scripted.worker(slots=0)
    admin = scripted.admin
    await admin.set_max_wait("g/j", 2)
    await admin.pause_job("g/j")
    await admin.enqueue([Request("g/j")])
    await jump_to(scripted, START + 3600)
    assert await scripted.alerts() == {}
    await admin.resume_job("g/j")
    await scripted.go_to(START + 3601)
    assert await scripted.alerts() == {}
    await scripted.go_to(START + 3603)
    assert await scripted.alerts() == {("queue", "g/j"): 1}
    await admin.set_max_wait("g/j", math.inf)
    assert await scripted.alerts() == {}
    await admin.set_max_wait("g/j", None)
    assert (await reader.queue("g/j"))["max_wait"] == 900
    assert (await reader.audit(action="queue.update"))["items"][0]["before"] == {"max_wait": "none"}

"""Runs of an instant job wait on their worker for a place under their limit."""

import random
from collections import Counter

import pytest

from jobfabric.broker.messages import JobSpec, Update
from jobfabric.config.limits import Limit
from jobfabric.scheduler import Request
from jobfabric.scheduler.store.tables import SYSTEM_TENANT
from jobfabric.scheduler.views import Reader
from tests.scheduler.office import embedded


def most_at_once(*workers):
    """What workers that keep to their allotments may be running."""
    held = Counter((worker.name, start.allotment) for worker in workers for start in worker.held.values())
    return sum(min(count, allotment[1]) if allotment else count for (_, allotment), count in held.items())


async def instant_worker(scripted, *jobs, **keys):
    worker = await scripted.worker(*jobs, **keys)
    worker.instant = ["g/j", "g/k"]
    await worker.heartbeat()
    return worker


async def test_each_place_comes_with_further_runs_and_is_free_only_with_the_last(scripted):
    worker = await instant_worker(scripted, concurrency=2)
    ids = await scripted.admin.enqueue([Request("g/j")] * 12)
    await scripted.settle()
    assert (worker.ids, {start.allotment for start in worker.starts}) == (ids[:10], {(1, 2)})
    assert (await Reader(scripted.scheduler, "default").limit("g/j"))["running"] == 2
    for start in worker.starts[:8]:
        await worker.end(start)
    assert worker.ids == ids[8:10]
    await worker.end(worker.starts[8])
    assert (worker.ids, most_at_once(worker)) == (ids[9:], 2)


@embedded
@pytest.mark.parametrize(
    "limit", [Limit(concurrency=1), Limit(concurrency=2, rate="1000/s", burst=50), Limit(concurrency=2, per="n")]
)
async def test_no_run_waits_on_a_worker_for_a_limit_of_one_a_rate_or_a_key(scripted, limit):
    worker = await instant_worker(scripted, limits=[limit])
    await scripted.admin.enqueue([Request("g/j", {"n": 1})] * 12)
    await scripted.settle()
    assert [start.allotment for start in worker.starts] == [None] * limit.concurrency


@embedded
async def test_a_start_that_is_sent_again_keeps_its_allotment(scripted):
    worker = await instant_worker(scripted, concurrency=2)
    worker.deaf = True
    await scripted.admin.enqueue([Request("g/j")] * 12)
    await scripted.settle()
    worker.deaf = False
    await worker.heartbeat()
    assert [start.allotment for start in worker.starts] == [(1, 2)] * 10


@pytest.mark.parametrize("seed", range(2))
async def test_the_limit_and_the_locks_hold_whatever_happens(scripted, seed):
    chance, shared = random.Random(seed), [Limit(concurrency=3, name="crm")]
    jobs = JobSpec("j", limits=shared, retries=1, retry_delay=0), JobSpec("k", limits=shared)
    workers = [await instant_worker(scripted, *jobs, slots=1) for _ in range(2)]
    workers.append(await scripted.worker(*jobs, slots=1))
    locked = set()
    for step in range(500):
        held = [(worker, start) for worker in workers for start in worker.held.values()]
        assert most_at_once(*workers) <= 3
        assert [start.allotment for _, start in held if start.run_id in locked] in ([], [None])
        if step < 30 and chance.random() < 0.2:
            requests = [
                Request(chance.choice(["g/j", "g/k"]), lock=chance.choice([None] * 6 + ["a"])) for _ in range(8)
            ]
            ids = await scripted.admin.enqueue(requests)
            locked |= {id_ for id_, request in zip(ids, requests, strict=True) if request.lock}
        elif held and chance.random() < 0.1:
            await chance.choice(held)[0].end_all()
        elif held:
            worker, start = chance.choice(held)
            await worker.end(start, chance.choice(["succeeded", "succeeded", "failed", "returned"]))
        elif step >= 30:
            break
        await scripted.catch_up()
    assert set(await scripted.states()) <= {"succeeded", "failed"}
    assert any(start.allotment for worker in workers[:2] for start in worker.starts)
    assert not any(start.allotment for start in workers[2].starts)


@embedded
async def test_a_lowered_limit_lets_none_start_until_an_allotment_has_shrunk_below_it(scripted):
    worker = await instant_worker(scripted, concurrency=2)
    ids = await scripted.admin.enqueue([Request("g/j")] * 12)
    await scripted.settle()
    await scripted.operator(SYSTEM_TENANT).set_limit("g/j", concurrency=1)
    for start in worker.starts[:9]:
        await worker.end(start)
    assert worker.ids == ids[9:10]
    await worker.end_all()
    assert (worker.ids, worker.only.allotment) == (ids[10:11], None)


@embedded
async def test_the_runs_of_a_worker_that_leaves_go_to_another_in_order_under_a_new_allotment(scripted):
    first = await instant_worker(scripted, concurrency=2)
    ids = await scripted.admin.enqueue([Request("g/j")] * 12)
    await scripted.settle()
    second, ended = await instant_worker(scripted, concurrency=2), first.starts[0]
    first.alive = False
    await first.report(Update(ended.run, ended.binding, "succeeded", scripted.now, scripted.now), state="left", held=[])
    await scripted.settle()
    assert (second.ids, most_at_once(second)) == (ids[1:11], 2)


@embedded
@pytest.mark.parametrize(("jobs", "bound"), [("jjjjkjjj", 4), ("kjjkjjj", 3), ("jkjkjk", 2)])
async def test_an_allotment_ends_before_the_next_run_of_another_job_under_its_limit(scripted, jobs, bound):
    shared = [Limit(concurrency=2, name="crm")]
    worker = await instant_worker(scripted, JobSpec("j", limits=shared), JobSpec("k", limits=shared))
    ids = await scripted.admin.enqueue([Request(f"g/{job}") for job in jobs])
    await scripted.settle()
    assert set(worker.ids) == set(ids[:bound])

"""Rates and concurrency, for a job or for each value of a parameter, and what enqueues may say of their runs."""

import random
from itertools import pairwise

import msgspec
import pytest

from jobfabric.broker.messages import Enqueue, JobSpec, enqueued_run_id
from jobfabric.config.limits import Limit, by_name, rate_interval
from jobfabric.scheduler import NotFound, Refused, Request
from jobfabric.scheduler.views import Reader
from tests.scheduler.office import embedded
from tests.scheduler.scripted import START

EACH_ALONE = Limit(concurrency=1, per="customer")


def for_customers(*customers, job="g/j", **options):
    return [Request(job, {"customer": each}, **options) for each in customers]


def customers(starts):
    return [msgspec.json.decode(start.params).get("customer") for start in starts]


async def why(scripted, run_id):
    run = await Reader(scripted.scheduler, "default").run(run_id)
    return run["waiting_for"], run["reason"]


async def pass_time(scripted, seconds, *workers, step=0.25):
    for _ in range(round(seconds / step)):
        await scripted.go_to(scripted.now + step)
        for worker in workers:
            await worker.work_off()


@embedded
async def test_a_flood_for_one_key_takes_one_slot_and_delays_no_other(scripted):
    worker = await scripted.worker(limits=[EACH_ALONE], slots=3)
    ids = await scripted.admin.enqueue(for_customers(*[7] * 500, 8, "7"))
    await scripted.settle()
    assert customers(worker.held.values()) == [7, 8, "7"]
    assert await why(scripted, ids[1]) == ("limit", "it is held by the limit 'g/j:customer' for 7")
    await scripted.admin.stop(ids[1])
    await worker.end(worker.starts[0])
    assert worker.ids[-1] == ids[2]


@pytest.mark.parametrize("seed", range(2))
async def test_runs_of_one_key_start_in_order_and_within_the_limit_whatever_happens(scripted, seed):
    chance, shared = random.Random(seed), Limit(concurrency=1 + seed, per="customer", name="crm")
    jobs = JobSpec("j", limits=[shared]), JobSpec("k", limits=[shared], concurrency=2)
    workers = [await scripted.worker(*jobs, slots=3) for _ in range(2)]
    asked, cancelled = {}, set()
    for step in range(200):
        under_way = [(worker, start) for worker in workers for start in worker.held.values()]
        begun = {start.run_id for worker in workers for start in worker.starts}
        for customer in set(customers(start for _, start in under_way)):
            assert customers(start for _, start in under_way).count(customer) <= shared.concurrency
        assert sum(start.job == "g/k" for _, start in under_way) <= 2
        for own in asked.values():
            order = [id_ in begun for id_ in own if id_ not in cancelled]
            assert order == sorted(order, reverse=True)
        waiting = [id_ for own in asked.values() for id_ in own if id_ not in begun | cancelled]
        if step < 24 and chance.random() < 0.4:
            requests = for_customers(*chance.choices("abc", k=3), job=chance.choice(["g/j", "g/k"]))
            for request, id_ in zip(requests, await scripted.admin.enqueue(requests), strict=True):
                asked.setdefault((request.job, request.params["customer"]), []).append(id_)
        elif waiting and chance.random() < 0.15:
            cancelled.add(id_ := chance.choice(waiting))
            await scripted.admin.stop(id_)
        elif under_way:
            worker, start = chance.choice(under_way)
            await worker.end(start, chance.choice(["succeeded", "failed"]))
        elif step >= 24:
            break
        await scripted.catch_up()
    assert asked and "waiting" not in await scripted.states()


@embedded
async def test_jobs_that_share_a_limit_take_their_turns_in_order(scripted):
    shared = [Limit(concurrency=1, per="customer", name="crm")]
    worker = await scripted.worker(JobSpec("j", limits=shared), JobSpec("k", limits=shared), slots=0)
    await scripted.admin.enqueue(for_customers(8))
    ids = [(await scripted.admin.enqueue(for_customers(7, job=f"g/{job}")))[0] for job in "kjjkj"]
    worker.slots = 5
    assert [id_ for id_ in await worker.work_off() if id_ in ids] == ids


@embedded
async def test_a_rate_spaces_the_starts_of_all_workers(scripted):
    workers = [await scripted.worker(limits=[Limit(rate="2/s")]) for _ in range(2)]
    ids = await scripted.admin.enqueue([Request("g/j") for _ in range(20)])
    await scripted.settle()
    assert await why(scripted, ids[1]) == ("limit", "it is held by the limit 'g/j'")
    await pass_time(scripted, 2, *workers)
    starts = sorted((start for worker in workers for start in worker.starts), key=lambda start: start.run)
    assert [start.run_id for start in starts] == ids[:5]
    assert [start.not_before - START for start in starts] == [0, 0.5, 1, 1.5, 2]


async def test_a_rate_for_each_key_keeps_each_in_order_and_allows_its_burst(scripted):
    limit = Limit(rate="2/s", burst=2, per="customer")
    worker = await scripted.worker(limits=[limit], parameters={"properties": {"customer": {"default": 7}}})
    ids = await scripted.admin.enqueue([*for_customers(7, 7, 7), Request("g/j"), *for_customers(7, 8)])
    await worker.work_off()
    assert [start.run_id for start in worker.starts] == [ids[0], ids[1], ids[5]]
    await scripted.admin.stop(ids[2])  # it was the one to wake the line
    await pass_time(scripted, 1, worker)
    assert [(start.run_id, start.not_before - START) for start in worker.starts[3:]] == [(ids[3], 0.5), (ids[4], 1)]


@embedded
async def test_the_limits_of_one_job_all_hold(scripted):
    worker = await scripted.worker(limits=[Limit(rate="4/s"), EACH_ALONE, Limit(rate="1/s", per="customer")])
    ids = await scripted.admin.enqueue(for_customers(7, 7, 7, 8, 9, 8))
    await worker.work_off()
    await pass_time(scripted, 2, worker)
    assert [start.run_id for start in worker.starts] == [ids[place] for place in (0, 3, 4, 1, 5, 2)]
    assert all(b.not_before - a.not_before >= 0.25 for a, b in pairwise(worker.starts))


async def test_an_admin_changes_a_limit_with_no_deploy(scripted):
    worker = await scripted.worker(limits=[Limit(rate="1/h", concurrency=1, per="customer", name="crm")])
    await scripted.admin.enqueue(for_customers(*[7] * 6))
    await scripted.settle()
    await scripted.admin.set_limit("crm", rate="1000/s", concurrency=3)
    await pass_time(scripted, 0.5)
    assert len(worker.held) == 3
    await scripted.admin.set_limit("crm", concurrency=0)
    assert len(await worker.work_off()) == 3
    (shown,) = await Reader(scripted.scheduler, "default").limits()
    assert (shown["rate"], shown["concurrency"], shown["declared"]["rate"]) == ("1000/s", 0, "1/h")
    await scripted.admin.reset_limit("crm")
    (reset,) = (await Reader(scripted.scheduler, "system").audit(action="limit.reset"))["items"]
    assert reset["after"]["origins"] == {"rate": "job", "concurrency": "job"} and reset["after"]["rate"]
    await pass_time(scripted, 0.5, worker)
    assert len(worker.starts) == 3
    await scripted.admin.set_limit("crm", rate="10/s")
    await pass_time(scripted, 1, worker)
    assert await scripted.states() == ["succeeded"] * 6
    with pytest.raises(NotFound, match="'crm'"):
        await scripted.admin.set_limit("crn", concurrency=1)
    with pytest.raises(Refused, match="5/s"):
        await scripted.admin.set_limit("crm", rate="fast")


@embedded
async def test_a_limit_that_a_deploy_removes_lets_its_runs_go(scripted):
    old = await scripted.worker(limits=[EACH_ALONE])
    await scripted.admin.enqueue(for_customers(*[7] * 5))
    await old.report(state="draining")
    new = await scripted.worker()
    old.alive = False
    await old.end(old.only)
    await old.report(state="left", held=[])
    await new.work_off()
    assert await scripted.states() == ["succeeded"] * 5


@embedded
@pytest.mark.parametrize(
    ("spec", "kept"),
    [({"concurrency": 1}, True), ({"limits": [EACH_ALONE]}, True), ({"concurrency": 2}, False)],
    ids=["job", "key", "two"],
)
async def test_a_lost_attempt_keeps_only_a_limit_of_one(office, spec, kept):
    office.outcome = None
    cut_off = await office.hire(**spec)
    lost, *others = await office.admin.enqueue(for_customers(7))
    await cut_off.heartbeat()
    neighbour = await office.hire(**spec)
    await office.cut_off(cut_off)
    others = await office.admin.enqueue(for_customers(7, 7))
    await office.fabric.settle()
    assert neighbour.ids == ([] if kept else others)
    if kept:
        assert (await office.reader.run(others[0]))["blocked_by"] == lost
        await office.admin.resolve(lost, "failed")
        assert await neighbour.work_off() == others


@embedded
async def test_an_idempotent_retry_passes_the_runs_that_wait_for_its_limit(office):
    office.outcome, spec = None, {"concurrency": 1, "idempotent": True}
    cut_off = await office.hire(**spec)
    ids = await office.admin.enqueue(for_customers(1, 2, 3))
    await cut_off.heartbeat()
    neighbour = await office.hire(**spec)
    await office.cut_off(cut_off)
    assert await neighbour.work_off() == ids


@embedded
async def test_an_enqueue_takes_labels_a_lock_and_a_max_runtime(scripted):
    plain, gpu = await scripted.worker(), await scripted.worker(labels=["gpu"])
    ids = await scripted.admin.enqueue(for_customers(1, 2, on=("gpu",), lock="card", max_runtime=90))
    await scripted.settle()
    assert (plain.ids, gpu.ids, gpu.only.max_runtime) == ([], ids[:1], 90)
    assert await why(scripted, ids[1]) == ("lock", "another run holds the lock 'card'")
    assert await gpu.work_off() == ids


async def test_replace_updates_a_waiting_run_and_follows_one_that_has_begun(scripted):
    async def ask(*values, delay=1):
        return await scripted.admin.enqueue(for_customers(*values, key="k", replace=True, delay=delay))

    worker = await scripted.worker()
    first, again = await ask(1, 2)
    await scripted.go_to(START + 0.5)
    assert [first] == [again] == await ask(3) == await scripted.admin.enqueue([Request("g/j", key="k")])
    await scripted.go_to(START + 1.25)
    assert worker.starts == []
    await scripted.go_to(START + 1.5)
    (second,) = await ask(4, delay=3600)
    assert [second] == await ask(5, delay=0) != [first]
    await worker.work_off()
    assert await ask(6, delay=0) not in ([first], [second])
    await worker.work_off()
    assert customers(worker.starts) == [3, 5, 6]


@embedded
async def test_a_jobs_request_to_replace_counts_once_however_often_it_comes(scripted):
    worker = await scripted.worker()
    await scripted.admin.enqueue([Request("g/j")])
    await scripted.settle()
    parent = worker.only
    old, new = (
        Enqueue(
            parent.run,
            parent.binding,
            enqueued_run_id("g/j", "k", True),
            "g/j",
            params,
            key="k",
            replace=True,
            at=START + 1,
        )
        for params in map(msgspec.Raw, (b'{"customer":1}', b'{"customer":2}'))
    )
    for enqueues in ([old], [new, new], [old]):
        await worker.report(enqueues=enqueues)
    await scripted.go_to(START + 1)
    await worker.report(enqueues=[old, new])
    assert customers(worker.starts) == [None, 2] and len(await scripted.runs()) == 2
    assert (await Reader(scripted.scheduler, "default").run(new.id))["id"] == worker.starts[1].run_id


@pytest.mark.parametrize(("rate", "seconds"), [("5/s", 0.2), ("100/10m", 6), (" 2 / Hour", 1800), ("0.5/min", 120)])
def test_rates_are_read(rate, seconds):
    assert rate_interval(rate) == seconds


@pytest.mark.parametrize(
    "keys",
    [{}, {"rate": "5"}, {"rate": "0/s"}, {"rate": "5/month"}, {"concurrency": 0}, {"concurrency": 1, "burst": 2}],
)
def test_a_limit_that_cannot_work_is_refused(keys):
    with pytest.raises(ValueError):
        Limit(**keys)


def test_limits_without_a_name_are_called_after_their_job():
    named = by_name("g/j", 3, [Limit(rate="5/s"), Limit(rate="100/m"), EACH_ALONE])
    assert named == {"g/j": Limit(rate="5/s", concurrency=3), "g/j:2": Limit(rate="100/m"), "g/j:customer": EACH_ALONE}

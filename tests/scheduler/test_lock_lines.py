"""Firings that share a lock and a time are stored in a line, and each hands the lock to the next."""

import pytest

from jobfabric.broker.messages import JobSpec, Update, enqueued_run_id
from jobfabric.config.limits import Limit
from jobfabric.scheduler import Request
from tests.scheduler.scripted import TEN


async def three_in_line(scripted, **keys):
    worker = await scripted.worker()
    await scripted.outage_until(TEN - 5)
    for name in "abc":
        await scripted.admin.create("schedule", name, {"job": "g/j", "when": "at 11:00", "lock": "books"} | keys)
    await scripted.outage_until(TEN + 3595)
    return worker


def names(ids):
    return "".join(id_[0] for id_ in ids)


async def test_the_turn_that_ends_one_starts_the_next(scripted):
    worker = await three_in_line(scripted)
    await scripted.go_to(TEN + 3600)
    order = worker.ids
    for _ in range(2):
        await worker.end(worker.only)
        (answer,) = (command for command in worker.commands if command.committed)
        order += [start.run_id for start in answer.starts]
    assert sorted(names(order)) == list("abc")


@pytest.mark.parametrize("gone", ["a", "b", "c", "ab", "ac", "bc"])
@pytest.mark.parametrize("how", ["pause", "delete", "retime", "unlock"])
async def test_a_line_moves_whichever_of_its_firings_are_taken_back(scripted, gone, how):
    worker, admin = await three_in_line(scripted), scripted.admin
    for name in gone:
        await {
            "pause": admin.pause,
            "delete": lambda name: admin.delete("schedule", name),
            "retime": lambda name: admin.edit("schedule", name, {"when": "at 12:00"}),
            "unlock": lambda name: admin.edit("schedule", name, {"lock": name}),
        }[how](name)
    await scripted.go_to(TEN + 3600)
    assert len(worker.held) == 1 + len(gone) * (how == "unlock")
    assert set(names(await worker.work_off())) == set("abc") - set(gone if how != "unlock" else "")


async def test_a_line_for_later_keeps_no_run_from_the_lock(scripted):
    worker = await three_in_line(scripted)
    ids = await scripted.admin.enqueue([Request("g/j", lock="books", priority=-1) for _ in range(2)])
    assert await worker.work_off() == ids
    await scripted.go_to(TEN + 3600)
    assert sorted(names(await worker.work_off())) == list("abc")


async def test_the_lock_is_not_handed_to_a_run_that_is_past_its_deadline(scripted):
    worker = await three_in_line(scripted, start_within="2s")
    await scripted.go_to(TEN + 3600)
    scripted.now += 2.5
    await worker.end(worker.only)
    await scripted.settle()
    assert sorted(run.state for run in await scripted.runs()) == ["missed", "missed", "succeeded"]


async def test_a_report_that_frees_locks_limits_and_followers_stays_within_the_round_trips(scripted):
    per_key = {"limits": [Limit(concurrency=2, per="n")]}
    worker = await scripted.worker(JobSpec("j", context=True), JobSpec("k", context=True, **per_key), slots=20)
    requests = [Request("g/j", key=str(n), lock="books") for n in range(2)]
    requests += [Request("g/k", {"n": 1}) for _ in range(6)] + [Request("g/j", after=(enqueued_run_id("g/j", "0"),))]
    await scripted.admin.enqueue(requests)
    await scripted.settle()
    now = scripted.now
    await worker.report(*(Update(each.run, each.binding, "succeeded", now, now) for each in list(worker.held.values())))
    assert len(await worker.work_off()) == 6

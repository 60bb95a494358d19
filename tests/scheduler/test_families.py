"""Runs that wait for runs that were enqueued."""

import json
from itertools import count, pairwise

import msgspec
import pytest

from jobfabric.broker.messages import Enqueue, JobSpec, Update
from jobfabric.scheduler import Conflict, Refused, Request
from tests.scheduler.desk import of
from tests.scheduler.office import embedded

NUMBERS = count()


async def enqueue(office, parent, times=1, **options):
    """As the job of that run would."""
    (start,) = [each for each in office.worker.starts if each.run_id == parent][-1:]
    asked = [Enqueue(start.run, start.binding, f"g.j@{next(NUMBERS)}", "g/j", **options) for _ in range(times)]
    await office.worker.report(enqueues=asked)
    await office.fabric.settle()
    return [each.id for each in asked]


async def end(office, *ids, state="succeeded"):
    for id_ in ids:
        (start,) = [each for each in office.worker.held.values() if each.run_id == id_]
        await office.worker.end(start, state, json.dumps(id_), retry=False)
        await office.fabric.settle()


async def a_parent(office):
    await office.hire(context=True)
    (parent,) = await office.admin.enqueue([Request("g/j")])
    await office.fabric.settle()
    return parent


async def test_a_step_waits_for_all_that_its_input_enqueued(desk):
    await desk.define('[schedules]\nscan.when = "at 17:00"\nsummary.after = "scan"')
    desk.outcomes = {"scan 03-01": None}
    await desk.until("03-01 17:00")
    scan, summary = of("scan", "03-01"), of("summary", "03-01")
    first, second = await enqueue(desk, scan, 2)
    loose = await enqueue(desk, scan, detached=True)
    await enqueue(desk, scan, at=desk.fabric.now + 3600)
    (grandchild,) = await enqueue(desk, first)
    await end(desk, scan, first, second)
    assert await desk.state(summary) == "waiting"
    await end(desk, grandchild, state="failed")
    assert (await desk.reader.run(summary))["blocked_by"] == grandchild
    assert (await desk.reader.flow("scan"))["state"] == "failed"
    assert (await desk.reader.run(scan))["children"] == {"succeeded": 2, "failed": 1}
    await desk.admin.retry(grandchild)
    await desk.fabric.settle()
    await end(desk, grandchild)
    assert desk.worker.ids == [*loose, summary]


@pytest.mark.parametrize("how", ["resolve", "dismiss"])
async def test_then_follows_the_whole_family_and_a_failure_holds_it_until_it_is_settled(office, how):
    parent = await a_parent(office)
    (then,), (always,) = [await enqueue(office, parent, then=kind) for kind in ("succeeded", "always")]
    (outside,) = await office.admin.enqueue([Request("g/j", after=(parent,))])
    good, bad = await enqueue(office, parent, 2)
    await end(office, good, parent)
    assert office.worker.ids == [bad]
    await end(office, bad, state="failed")
    assert office.worker.ids == [always] and office.worker.only.follows == parent
    await end(office, always)
    await (office.admin.resolve(bad, "failed") if how == "resolve" else office.reader.dismiss(None))
    await office.fabric.settle()
    assert office.worker.ids == [then]
    await end(office, then)
    assert office.worker.ids == [outside]

    first = await office.reader.children(parent, limit=1)
    second = await office.reader.children(parent, limit=1, cursor=first["next_cursor"])
    assert [(each["state"], each["result"]) for each in first["items"] + second["items"]] == [
        ("succeeded", good),
        ("failed", bad),
    ]
    assert second["next_cursor"] is None


async def test_an_enqueue_waits_for_the_runs_that_it_names_and_gets_their_results(office):
    first = await a_parent(office)
    (second,) = await office.admin.enqueue([Request("g/j", after=(first,))])
    (third,) = await office.admin.enqueue([Request("g/j", after=(first, second))])
    await end(office, first, state="failed")
    assert (office.worker.ids, (await office.reader.run(third))["blocked_by"]) == ([], first)
    await office.admin.retry(first)
    await office.fabric.settle()
    await end(office, first, second)
    assert {id_: json.loads(bytes(each)) for id_, each in office.worker.only.results.items()} == {
        first: first,
        second: second,
    }
    with pytest.raises(Refused, match=r"there is no run 'g\.j@none'"):
        await office.admin.enqueue([Request("g/j", after=("g.j@none",))])


@embedded
async def test_a_run_gives_up_on_one_that_is_stopped_or_unknown_and_never_waits_for_itself(office):
    parent = await a_parent(office)
    (child,), (astray,) = [await enqueue(office, parent, after=(id_,)) for id_ in (parent, "g.j@none")]
    (follower,) = await enqueue(office, parent, after=(child,))
    await end(office, parent)
    assert (office.worker.ids, await office.state(astray), await office.alerts()) == (
        [child],
        "skipped",
        {"prerequisite": 1},
    )
    await office.admin.stop(child)
    await end(office, child, state="stopped")
    assert await office.state(follower) == "skipped"


async def test_a_stop_and_a_retry_can_take_the_descendants_along(office):
    parent = await a_parent(office)
    done, *others = await enqueue(office, parent, 3)
    (then,) = await enqueue(office, parent, then="succeeded")
    await end(office, done, parent)
    await office.admin.stop(parent, descendants=True)
    await end(office, *others, state="stopped")
    assert (await office.state(then), office.worker.ids) == ("stopped", [])
    await office.admin.retry(parent, descendants=True)
    await office.fabric.settle()
    assert sorted(office.worker.ids) == sorted(others)
    await end(office, *others)
    assert office.worker.ids == [then]


async def test_the_turn_that_ends_a_run_starts_the_next_in_its_chain(office):
    chain = [await a_parent(office)]
    for _ in range(3):
        chain += await office.admin.enqueue([Request("g/j", after=(chain[-1],))])
    await office.fabric.settle()
    turns = []
    office.fabric.scheduler.watchers.append(lambda taken: turns.append(taken.turn))
    await end(office, *chain[:3])
    changes = [[(each.run_id, each.state) for each in turn.news.events.get("default", ())] for turn in turns]
    assert [own[-2:] for own in changes if own] == [[(a, "succeeded"), (b, "starting")] for a, b in pairwise(chain)]
    assert not any(turn.wakes for turn in turns)
    assert json.loads(bytes(office.worker.only.results[chain[2]])) == chain[2]


async def test_a_chain_waits_for_what_a_run_enqueues_in_its_last_report(office):
    first = await a_parent(office)
    (second,) = await office.admin.enqueue([Request("g/j", after=(first,))])
    await office.fabric.settle()
    start, now = office.worker.only, office.fabric.now
    child = Enqueue(start.run, start.binding, "g.j@child", "g/j")
    await office.worker.report(Update(start.run, start.binding, "succeeded", now, now), enqueues=[child])
    await office.fabric.settle()
    assert office.worker.ids == [child.id]
    await end(office, child.id)
    assert office.worker.ids == [second]


async def a_window(office):
    await office.hire(JobSpec("j", window=True, on_close=True), JobSpec("k"))
    await office.schedule("at 11:00", until="12:00")
    await office.schedule(name="next", job="g/k", after="s")
    office.outcome = None
    await office.until("03-01 11:30")
    return "s@20270301T110000Z", "s@20270301T110000Z-close"


async def test_a_closing_waits_for_its_window_and_what_follows_the_window_waits_for_both(office):
    window, closing = await a_window(office)
    run = await office.reader.run(closing)
    assert (run["state"], run["blocked_by"], run["parent"]) == ("waiting", window, window)
    assert [each["id"] for each in (await office.reader.schedule("s"))["recent"]] == [window]
    await office.finish("interrupted")
    await end(office, window)
    assert office.worker.ids == [closing] and office.worker.only.closing
    await end(office, closing)
    assert (office.worker.only.schedule, await office.states()) == ("next", ["succeeded"] * 2)


@embedded
async def test_a_closing_outlasts_a_stop_of_its_window_and_the_descendants(office):
    window, closing = await a_window(office)
    with pytest.raises(Conflict, match=f"stop {window} instead"):
        await office.admin.stop(closing)
    await office.admin.stop(window, descendants=True)
    await end(office, window, state="stopped")
    await end(office, closing)
    await office.admin.retry(window)
    await office.fabric.settle()
    await end(office, window)
    assert (office.worker.ids, await office.alerts()) == ([f"{closing}-2"], {})


@embedded
async def test_a_window_that_never_opened_is_not_closed(office):
    window, closing = await a_window(office)
    await office.admin.stop(window)
    await office.finish("returned")
    assert (office.worker.ids, await office.state(closing), await office.alerts()) == ([], "skipped", {})


@embedded
async def test_a_window_that_was_awaited_before_it_opened_is_closed(office):
    await office.hire(JobSpec("j", window=True, on_close=True, max_runtime=60), JobSpec("k"))
    (window,) = await office.admin.enqueue([Request("g/j", delay=2)])
    (follower,) = await office.admin.enqueue([Request("g/k", after=(window,))])
    await office.fabric.go_to(office.fabric.now + 2)
    await end(office, window)
    assert office.worker.ids == [f"{window}-close"]
    await end(office, f"{window}-close")
    assert office.worker.ids == [follower]


@embedded
@pytest.mark.parametrize("cause", ["fails in the same report", "is refused"])
async def test_a_chain_waits_for_a_child_that_fails_in_the_turn_that_ends_its_parent(office, cause):
    first = await a_parent(office)
    (second,) = await office.admin.enqueue([Request("g/j", after=(first,))])
    await office.fabric.settle()
    start, now = office.worker.only, office.fabric.now
    ends, asked = [Update(start.run, start.binding, "succeeded", now, now)], []
    if cause == "is refused":
        asked = [Enqueue(start.run, start.binding, child := "g.j@child", "g/j", msgspec.Raw(b"[]"))]
    else:
        (child,) = await enqueue(office, first)
        last = office.worker.starts[-1]
        ends.append(Update(last.run, last.binding, "failed", now, now, retry=False))
    await office.worker.report(*ends, enqueues=asked)
    await office.fabric.settle()
    assert (await office.state(child), office.worker.ids) == ("failed", [])
    await office.admin.resolve(child, "succeeded")
    await office.fabric.settle()
    assert office.worker.ids == [second]


@embedded
@pytest.mark.parametrize("then", ["resolved", "retried and stopped"])
async def test_a_window_that_ends_again_without_opening_is_not_closed_again(office, then):
    window, closing = await a_window(office)
    await office.finish("interrupted")
    await end(office, window, state="failed")
    await end(office, closing)
    await office.admin.pause_job("g/j")
    if then == "resolved":
        await office.admin.resolve(window, "succeeded")
    else:
        await office.admin.retry(window)
        await office.admin.stop(window)
    await office.fabric.settle()
    assert [run["id"] for run in await office.runs() if run["trigger"] == "close"] == [closing]


@embedded
async def test_more_windows_than_a_turn_frees_followers_of_are_each_closed_once(office, monkeypatch):
    monkeypatch.setattr("jobfabric.scheduler.turn.families.FREED_AT_ONCE", 2)
    worker = await office.hire(window=True, on_close=True, max_runtime=60)
    windows = await office.admin.enqueue([Request("g/j") for _ in range(4)])
    for state in ("interrupted", "succeeded"):
        await office.fabric.settle()
        now = office.fabric.now
        await worker.report(*(Update(each.run, each.binding, state, now, now) for each in list(worker.held.values())))
    assert sorted(await worker.work_off()) == sorted(f"{window}-close" for window in windows)


@embedded
async def test_a_window_that_opens_after_its_closing_was_called_off_is_closed(office):
    window, closing = await a_window(office)
    await office.admin.stop(window)
    await office.finish("returned")
    await office.admin.retry(window)
    await office.fabric.settle()
    await end(office, window)
    assert office.worker.ids == [f"{closing}-2"]

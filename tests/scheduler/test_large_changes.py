"""No change of definitions makes a turn so long that it could never be committed."""

from collections import Counter

from jobfabric.scheduler.turn import replanning
from tests.scheduler.scripted import START


def runs_by_turn(scripted, state):
    counts = []

    def count(events):
        counts.append(sum(event.state == state and hasattr(event, "run_id") for event in events))

    scripted.scheduler.listeners.append(count)
    return counts


async def test_a_deleted_schedules_backlog_is_cancelled_in_shares(scripted, monkeypatch):
    monkeypatch.setattr(replanning, "CANCELS_PER_TURN", 40)
    await scripted.schedule(when="every 1m", **{"from": "2027-01-01"})
    await scripted.admin.backfill("s", START - 100 * 60, START)
    stopped = runs_by_turn(scripted, "stopped")
    await scripted.admin.delete("schedule", "s")
    assert (await scripted.states(), await scripted.plan()) == (["stopped"] * 100, None)
    assert max(stopped) == 40


async def test_the_firings_that_a_pause_finds_due_are_settled_in_shares(scripted, monkeypatch):
    monkeypatch.setattr(replanning, "FIRINGS_ON_EDIT", 100)
    for name in "abc":
        await scripted.schedule(name, when="every 1s", catch_up="all")
    await scripted.outage_until(START + 59.5)
    waiting = runs_by_turn(scripted, "waiting")
    await scripted.admin.pause(None)
    assert Counter(run.schedule for run in await scripted.runs()) == dict.fromkeys("abc", 59)
    assert max(waiting) < 100

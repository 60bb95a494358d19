"""Holds waiting runs back, and lets them go on: for their schedule's other runs, pauses, blackouts and kept locks."""

from collections import Counter

from ..rules.holds import arrange
from ..rules.run import Run
from ..store import follow_ups, kept_locks, records, unfinished
from ..store.set_aside import Step
from .batches import Batch
from .limits import release_locks
from .turn import Turn

PLANS_PER_TURN = 500
RUNS_PER_TURN = 2500  # that a pause or its end moves


def arrange_woken(turn: Turn, batch: Batch) -> None:
    """Bring the holds of woken plans' runs up to date. What is too much for one turn is left to the next."""
    tx = turn.tx
    wakes = follow_ups.take_woken(tx, batch.limit(PLANS_PER_TURN), Step.HOLDS)
    batch.note(wake.plan for wake in wakes)
    keys = sorted({wake.plan for wake in wakes})
    asked = records.plans.ask(tx, keys, "wait")
    heads = unfinished.ask_heads(tx, keys)
    to_hold_back = unfinished.ask_to_hold_back(tx, keys, RUNS_PER_TURN)
    held_back = unfinished.ask_held_back(tx, keys, RUNS_PER_TURN)
    blacked_out = [key for key, plan in asked.get().items() if plan.blackouts and plan.blacked_out.at(turn.now)]
    not_begun = unfinished.ask_not_begun(tx, blacked_out, RUNS_PER_TURN)
    by_plan: dict[str, dict[int, Run]] = {}
    for run in (*heads.get(), *to_hold_back.get(), *held_back.get(), *not_begun.get()):
        by_plan.setdefault(run.plan or "", {})[run.number] = run
    changed = {
        run.number: run
        for key, own in by_plan.items()
        for run in arrange(asked.get().get(key), list(own.values()), turn.now)
    }
    turn.save(list(changed.values()))
    moved = Counter(run.plan for run in changed.values())
    turn.wake(keys if len(changed) >= RUNS_PER_TURN else (key for key in moved if moved[key] >= unfinished.HEADS))
    if len(held := held_back.get()) == RUNS_PER_TURN:  # runs that stay held may have hidden those of later plans
        turn.wake(key for key in keys if key >= (held[-1].plan or "") and key != held[0].plan)


def expire_kept_locks(turn: Turn, batch: Batch) -> None:
    """Free the locks of lost attempts that their own machines have killed by now."""
    found = kept_locks.over(turn.tx, turn.now)
    batch.note(sorted({lock.run for lock in found})[: batch.at_most])
    over = [lock for lock in found if lock.run in batch.keys]  # a run's locks go together
    kept_locks.release(turn.tx, (lock.run for lock in over))
    release_locks(turn, {lock.lock for lock in over})

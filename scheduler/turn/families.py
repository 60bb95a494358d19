"""Lets runs go on that wait for others by their ids, and stops or retries whole families.

Those are the runs that are enqueued with `after` or by `ctx.then`, and the closings of windows. A wake here names a run
of which there is news, of itself or of its family. As in a flow, what follows is judged from what is on record, so the
cost is by the turn and not by the size of a family.
"""

from collections.abc import Mapping, Sequence

from ..rules import transitions
from ..rules.families import Family, ancestors, stem, stems
from ..rules.run import Run
from ..rules.states import State, Trigger
from ..rules.undone import WHILE_UNFINISHED, subject_key
from ..rules.waits import Input, Standing, as_input, for_closing, judge, whatever_the_outcome
from ..store import audit, families, flows, follow_ups, plans, runs, undone
from ..store.set_aside import Step
from ..store.transaction import Later
from . import steering
from .batches import Batch
from .turn import Turn

WAKES_PER_TURN = 500
FREED_AT_ONCE = 100  # by the turn that ends what they wait for
RUNS_PER_TURN = 2000  # that a person's stop or retry moves
TO_RETRY = (State.FAILED, State.TIMED_OUT, State.STOPPED, State.MISSED)  # a lost run may have done its work


def advance_families(turn: Turn, batch: Batch) -> None:
    tx = turn.tx
    wakes = follow_ups.take_woken(tx, batch.limit(WAKES_PER_TURN), Step.FAMILIES)
    batch.note(wake.run or 0 for wake in wakes)
    numbers = {wake.run for wake in wakes if wake.run}
    own, others = families.ask_waiting(tx, numbers), families.ask_waiting_for(tx, numbers)
    woken = list(runs.by_number(runs.ask_outlines(tx, numbers).get()).values())
    waiting = runs.by_number((*own.get(), *others.get()))
    named = {(run.tenant, id_) for run in waiting.values() for id_ in _awaited_by(run)}
    asked = [
        runs.ask_outlines_by_id(tx, tenant, (id_ for own, id_ in named if own == tenant))
        for tenant in {tenant for tenant, _ in named}
    ]
    followers = plans.ask_followers(tx, {run.plan for run in woken if run.plan})
    awaited = {(run.tenant, run.id): run for each in asked for run in each.get()}
    followed = {need.prerequisite for need in followers.get()}
    steps = [run for run in woken if run.plan in followed and run.finished]

    ended = [run for run in awaited.values() if run.finished]
    parents = (awaited.get((run.tenant, run.came_from.parent or "")) for run in waiting.values() if run.came_from.then)
    whole = families.ask(tx, map(stem, (*ended, *steps)))
    work = families.ask(tx, (stem(run) for run in parents if run and run.finished), without_then=True)
    troubled = [run for run in ended if run.state != State.SUCCEEDED]
    listed = undone.ask_of_runs(tx, (run.number for run in troubled))
    pending = follow_ups.ask_troubled(tx, {subject_key(run) for run in troubled})
    in_sight = {each.run for each in listed.get() if each.kind not in WHILE_UNFINISHED} | pending.get()

    links = [
        (other, run)
        for run in waiting.values()
        for id_ in _awaited_by(run)
        if run.number in numbers and (other := awaited.get((run.tenant, id_)))
    ]
    families.put_awaits(tx, [(other.number, run.number) for other, run in links])
    # One that was ending just now has not seen what has begun to wait for it, so it gets a second look.
    unaware = {other.number for other, run in links if not other.finished and not run.wait}
    unaware |= {run.number for run in awaited.values() if not run.finished and not run.awaited}
    unaware -= waiting.keys()
    families.note_awaited(tx, unaware)
    for run in waiting.values():
        _decide(turn, run, [_input(run, id_, awaited, in_sight, whole.get(), work.get()) for id_ in _awaited_by(run)])
    _note_inputs(turn, [run for run in waiting.values() if not run.is_held and not run.finished], awaited)
    for run in waiting.values():
        run.awaited = run.awaited or (run.tenant, run.id) in awaited
    turn.save(list(waiting.values()))
    turn.wake_families(unaware)
    # A run that was settled did not end just now, so its ancestors have yet to hear of it.
    turn.wake_families(
        each for run in woken if run.finished and run.state != State.SUCCEEDED for each in ancestors(run.lineage)
    )
    turn.wake_flows(
        run for run in steps if (family := whole.get().get(stem(run), Family())).failed or not family.unfinished
    )


def add_closings(turn: Turn, windows: Sequence[Run]) -> None:
    """Give each window that has opened its `on_close`, as a run that waits for it, unless it has that already."""
    runs.ask_params(turn.tx, windows).get()
    ids = ((window, transitions.closing_id(window)) for window in windows)
    pairs = [(window, transitions.closing_run(window, id_, turn.tx.now)) for window, id_ in ids if id_]
    for window, closing in pairs:
        _decide(turn, closing, [for_closing(window)])
        window.awaited = True
    turn.add(closing for _, closing in pairs)
    families.put_awaits(turn.tx, [(window.number, closing.number) for window, closing in pairs if closing.number])
    families.note_awaited(turn.tx, (window.number for window in windows))


def is_followed(run: Run) -> bool:
    """Whether others may go on at its end."""
    return run.awaited or (run.attempts > 0 and run.rules.on_close)


def ask_followers(turn: Turn, all_ended: Sequence[Run]) -> Later[list[Run]] | None:
    """Let the runs go on that wait for nothing but these, which have just ended. The caller saves them.

    Any others are left to a wake. So a link of a chain takes one turn, and no window opens between the end of the last
    and its closing.
    """
    if not (ended := [run for run in all_ended if is_followed(run)]):
        return None
    tx, telling = turn.tx, [run for run in ended if run.state == State.SUCCEEDED or run.rules.on_close]
    asked = families.ask_waiting_for(tx, (run.number for run in telling), FREED_AT_ONCE)
    unsettled = families.ask(tx, map(stem, telling))

    def free() -> list[Run]:
        whole, in_hand = unsettled.get(), {(run.tenant, run.id): run for run in telling}
        # A window that was awaited before it opened has no closing yet, nor has one that an earlier release opened.
        closed = {(run.tenant, run.came_from.parent) for run in asked.get() if run.trigger == Trigger.CLOSE}
        lacking = [run for id_, run in in_hand.items() if run.rules.on_close and run.attempts and id_ not in closed]
        add_closings(turn, lacking)
        # The store does not know of these closings yet, nor that this turn's failures are unsettled.
        whole |= {each: Family(failed=run.id) for run in all_ended if run.undone for each in stems(run.lineage or "")}
        whole |= {stem(run): Family(unfinished=run.id) for run in lacking}
        freed = []
        for run in asked.get():
            inputs = [_input(run, id_, in_hand, set(), whole, whole) for id_ in _awaited_by(run)]
            if all(each.standing == Standing.DONE for each in inputs):
                _decide(turn, run, inputs)
                freed.append(run)
        _note_inputs(turn, freed, in_hand)
        heard = {run.number for run in telling} if len(freed) == len(asked.get()) < FREED_AT_ONCE else set()
        turn.wake_families(run.number for run in ended if run.number not in heard)
        return freed

    return Later(free)


def _note_inputs(turn: Turn, freed: Sequence[Run], awaited: Mapping[tuple[str, str], Run]) -> None:
    flows.note_inputs(
        turn.tx, [(run.number, id_, awaited[run.tenant, id_].number) for run in freed for id_ in _awaited_by(run)]
    )


def _awaited_by(run: Run) -> list[str]:
    origin = run.came_from
    return list(dict.fromkeys((*origin.after, *([origin.parent] if origin.then and origin.parent else []))))


def _input(
    run: Run,
    id_: str,
    awaited: Mapping[tuple[str, str], Run],
    in_sight: set[int],
    whole: Mapping[str, Family],
    work: Mapping[str, Family],
) -> Input:
    if (other := awaited.get((run.tenant, id_))) is None or other.number == run.number:
        return Input(Standing.DROPPED, f"other run {id_}" if other else f"run {id_}")
    if run.trigger == Trigger.CLOSE:
        return for_closing(other)
    origin, family = run.came_from, whole.get(stem(other))
    if origin.then and id_ == origin.parent:
        family = work.get(stem(other))
    elif other.number in ancestors(run.lineage):  # it would wait for itself
        family = None
    if origin.then == "always":
        return whatever_the_outcome(other, other.number in in_sight, family)
    return as_input(other, other.number in in_sight, family)


def _decide(turn: Turn, run: Run, inputs: Sequence[Input]) -> None:
    verdict = judge(run, inputs, (), ())
    if verdict.gives_up:
        run.move(State.SKIPPED, turn.now, verdict.reason, wait=verdict.wait)
        run.undone = "prerequisite" if verdict.alert else None
    elif verdict.hold is None:
        run.ready_at, run.slow_at = max(run.ready_at, turn.now), None
        transitions.free(run, turn.now)
    elif verdict.reason != run.reason:
        run.move(State.WAITING, turn.now, verdict.reason, wait=verdict.wait)


def members(turn: Turn, tenant: str, id_: str, *, to_retry: bool) -> list[int]:
    """Of a run's family, those that are to be stopped or retried. What follows others comes first, to hold it back."""
    head = stem(runs.find_run(turn.tx, tenant, id_))
    return families.in_states(turn.tx, head, TO_RETRY if to_retry else None)


def move_members(turn: Turn, tenant: str, actor: str, id_: str, numbers: Sequence[int], *, to_retry: bool) -> int:
    """Stop or retry one turn's share of `members`, and count those that had not moved on meanwhile."""
    found = [run for run in runs.load(turn.tx, numbers).values() if run.trigger != Trigger.CLOSE]
    if to_retry:
        chosen = [run for run in found if run.state in TO_RETRY]
        refusals, _ = steering.retry(turn, chosen, f"retried by {actor}, with run {id_}")
    else:
        chosen = [run for run in found if not run.finished and run.state != State.STOPPING]
        refusals = steering.stop(turn, chosen, f"stopped by {actor}, with run {id_}")
    moved = len(chosen) - len(refusals)
    action = "run.retry" if to_retry else "run.stop"
    turn.audit.append(audit.Entry(tenant, actor, action, id_, None, audit.text({"descendants": moved})))
    return moved

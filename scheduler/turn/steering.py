"""Retrying, stopping and resolving runs. One run or a thousand take the same way, in as many round trips."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from msgspec.structs import replace

from ..errors import Conflict, Forbidden
from ..flows import FlowRecords
from ..periods import Periods
from ..rules import transitions
from ..rules.backfill import why_left_out
from ..rules.families import ancestors
from ..rules.flows import current
from ..rules.plan import Plan
from ..rules.policy import Policy
from ..rules.run import Run
from ..rules.states import State, Trigger
from ..rules.undone import WHILE_UNFINISHED, Undone
from ..store import families, plans, records, undone
from .prepared import ask_prepared, take_back
from .turn import Turn

STRETCH = "stand for several firings, which only a backfill runs"


class Refusal(NamedTuple):
    """Why a run is left as it is."""

    kind: str  # said of any number of runs
    sentence: str  # said of this one, with the remedy
    error: type[Exception] = Conflict


Refusals = dict[int, Refusal]  # by the run's number


def stop(turn: Turn, chosen: Sequence[Run], reason: str) -> Refusals:
    """Whoever stops a late run has settled it. One that was being repeated stays in sight for its earlier fault."""
    refusals = {run.number: refusal for run in chosen if (refusal := _unstoppable(run))}
    for run in chosen:
        if run.number not in refusals:
            transitions.stop(run, turn.now, reason)
    turn.save([run for run in chosen if run.steps])
    listed = undone.ask_of_runs(turn.tx, (run.number for run in chosen)).get()
    undone.settle(turn.tx, [each for each in listed if each.kind in WHILE_UNFINISHED])
    return refusals


def _unstoppable(run: Run) -> Refusal | None:
    if run.trigger == Trigger.CLOSE and run.is_held:
        why = f"run {run.id} is to close a window that is still open; stop {run.came_from.parent} instead"
        return Refusal("are to close windows that are still open", why)
    return None


def resolve(
    turn: Turn, chosen: Sequence[Run], listed: Sequence[Undone], outcome: str, reason: str, approves: bool
) -> Refusals:
    """Settle runs whose work was not done, or may not have been. `succeeded` says that it was done after all.

    `listed` has the entries of those that are under an alert.
    """
    refusals = {run.number: refusal for run in chosen if (refusal := _unresolvable(run, outcome, approves))}
    settled = {run.number: run for run in chosen if run.number not in refusals}
    moved = [run for run in settled.values() if outcome == State.SUCCEEDED or run.state == State.LOST]
    for run in moved:
        run.move(State(outcome), turn.now, reason)
        run.undone = None
    turn.save(moved)
    undone.settle(turn.tx, [entry for entry in listed if entry.run in settled])
    return refusals


def _unresolvable(run: Run, outcome: str, approves: bool) -> Refusal | None:
    if not run.finished or run.state == State.SUCCEEDED:
        why = f"run {run.id} is {run.state}; only a run that has ended without success needs resolving"
        return Refusal("need no resolving", why)
    if run.firings > 1 and outcome == State.SUCCEEDED:
        why = f"{run.id} stands for {run.firings} missed firings; backfill them, or resolve it as failed"
        return Refusal(STRETCH, why)
    if outcome == State.SUCCEEDED and run.rules.approval and not run.attempts and not approves:
        why = f"run {run.id} needs an approval and never began, so only an approver can say that it was done"
        return Refusal("need an approver", why, Forbidden)
    return None


def retry(
    turn: Turn, chosen: Sequence[Run], reason: str, past_pause: int | None = None, delay: float = 0
) -> tuple[Refusals, dict[str, Plan]]:
    """Give each run one more attempt; of two for the same work, only the first. Also gives their plans.

    They go past the pauses up to `past_pause`, or with None past any that has begun.
    """
    tx = turn.tx
    refusals = {run.number: refusal for run in chosen if (refusal := _unrepeatable(turn, run))}
    chosen = [run for run in chosen if run.number not in refusals]
    keys = sorted({run.plan for run in chosen if run.plan})
    # Plans are locked before their runs are looked at, so that no firing comes between.
    asked, prepared = records.plans.ask(tx, keys, "wait"), ask_prepared(turn, keys)
    periods = Periods(tx, turn.catalog, keys)
    found = asked.get()
    failed = [(plan, run) for run in chosen if run.state != State.SUCCEEDED and (plan := found.get(run.plan or ""))]
    of_period, of_date = _of_same_period(periods, failed), _of_same_date(turn, failed)
    reopened: dict[int, Run] = {}

    def as_they_are(others: Mapping[int, list[Run]], run: Run) -> list[Run]:
        return [reopened.get(each.number, each) for each in others.get(run.number, ()) if each.number != run.number]

    for run in chosen:
        plan, others = found.get(run.plan or ""), as_they_are(of_period, run)
        refusal = _period_is_taken(run, others) or _date_is_taken(run, as_they_are(of_date, run))
        if refusal := refusal or _lacks_approval(plan, run):
            refusals[run.number] = refusal
            continue
        if others:  # its success settles them
            run.origin = replace(run.came_from, stands_for=tuple(other.id for other in others)).to_text()
        waits = _waits_for_retry(plan, run) if plan else Policy()
        pauses = 0 if plan is None else plan.pauses if past_pause is None else past_pause
        transitions.reopen(run, turn.now, reason, waits, pauses)
        run.ready_at = max(run.ready_at, turn.now + delay)
        reopened[run.number] = run
        if plan and (plan.followed or waits.waits):
            turn.wake_flows([run])
    joined = {run.plan: found[run.plan] for run in reopened.values() if run.plan and run.plan in found}
    take_back(turn, joined, prepared.get())  # their overlap policies have to see the runs that join them
    plans.move_cursors(tx, joined.values())
    turn.wake(run.plan for run in reopened.values())
    turn.wake_families(run.number for run in reopened.values() if run.is_held)
    turn.wake_families(each for lineage in {run.lineage for run in reopened.values()} for each in ancestors(lineage))
    families.wake_waiting_for(tx, reopened)
    turn.save(list(reopened.values()))
    return refusals, found


def _unrepeatable(turn: Turn, run: Run) -> Refusal | None:
    if not run.finished:
        return Refusal("are unfinished", f"run {run.id} is still {run.state}; only a finished run can be retried")
    if run.firings > 1:
        return Refusal(
            STRETCH, f"{run.id} stands for {run.firings} missed firings; use `schedule backfill` to run them"
        )
    if turn.has_reached(run.ends_at):
        why = f"the window of run {run.id} has ended; use `schedule run` to open another"
        return Refusal("are windows that have ended", why)
    return None


def _waits_for_retry(plan: Plan, run: Run) -> Policy:
    if run.trigger == Trigger.CLOSE:
        return Policy()
    waits = plan.rules.by_hand() if run.trigger == Trigger.MANUAL else plan.rules
    return replace(waits, approval=False, after_failure=()) if waits.waits and _attempt_failed(run) else waits


def _attempt_failed(run: Run) -> bool:
    """An approval holds for as long as the run's attempts fail."""
    return run.last_step is not None and run.last_step.outcome in ("failed", "timed_out")


def _lacks_approval(plan: Plan | None, run: Run) -> Refusal | None:
    if plan is None and run.rules.approval and not _attempt_failed(run):
        why = f"run {run.id} needs an approval, and its schedule {run.schedule!r} is deleted; make that again first"
        return Refusal("can no longer be approved", why)
    return None


def _of_same_period(periods: Periods, wanted: Sequence[tuple[Plan, Run]]) -> dict[int, list[Run]]:
    """For each run that stands for a firing, all the runs for that work."""
    alike: defaultdict[tuple[str, str], list[Run]] = defaultdict(list)
    of_key = {plan.key: plan for plan, _ in wanted}
    for plan, run in wanted:
        if timing := periods.timing_of(plan, run):
            alike[plan.key, timing].append(run)
    found = periods.records_of_each(
        [
            (of_key[key], periods.partners(of_key[key], (int(run.firing) for run in own), timing))
            for (key, timing), own in alike.items()
        ]
    )
    return {run.number: each[int(run.firing)] for own, each in zip(alike.values(), found, strict=True) for run in own}


def _period_is_taken(run: Run, others: Sequence[Run]) -> Refusal | None:
    for other in others:
        # What a run was asked to repeat, as by `backfill --again`, does not stand in its way.
        ended_first = other.finished and (other.finished_at or 0) <= (run.finished_at or 0)
        repeats = run.attempts and other.id in run.came_from.stands_for and ended_first
        if not repeats and (state := why_left_out([other], False, False, ())):
            why = f"run {other.id} is the run for the same period, and is {state}"
            how = "to have the work done a second time, backfill it with --again"
            return Refusal("have another run for their period", f"{why}; {how}")
    return None


def _of_same_date(turn: Turn, wanted: Sequence[tuple[Plan, Run]]) -> dict[int, list[Run]]:
    """For each run of a step that has no firings of its own, all the step's runs for that date."""
    steps = [(plan.key, run) for plan, run in wanted if plan.inputs and not plan.timing and not run.came_from.trial]
    if not steps:
        return {}
    flow = FlowRecords(turn.tx, turn.catalog, {key for key, _ in steps})
    firings = {run.number: (key, flow.flows.firing_of(run)) for key, run in steps}
    flow.ask(firings.values())
    flow.read()
    return {number: flow.of(*firing) for number, firing in firings.items()}


def _date_is_taken(run: Run, others: Sequence[Run]) -> Refusal | None:
    if others and (other := current(others)) and (state := why_left_out([other], False, False, ())):
        why = f"run {other.id} is the run for the same date, and is {state}; `flow rerun` repeats the work"
        return Refusal("have another run for their period", why)
    return None

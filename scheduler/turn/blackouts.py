"""What blackouts do to the runs that already wait. Firings are decided in `rules/passing_blackouts.py`."""

from collections.abc import Sequence

from ..rules import transitions
from ..rules.blackouts import next_turn, put_off, read_blackouts, skip_if_closed
from ..rules.flows import Flows
from ..rules.run import Run
from ..rules.states import State, Trigger
from ..store import blackouts, flows, runs
from .batches import Batch
from .turn import Turn

BLACKOUTS_PER_TURN = 100


def turn_blackouts(turn: Turn, batch: Batch) -> None:
    """Where one has begun or ended, have the waiting runs held back or let go."""
    turning = blackouts.turning(turn.tx, batch.limit(BLACKOUTS_PER_TURN))
    batch.note(each.key for each in turning)
    for each in turning:
        each.turns_at = next_turn(each, turn.now)
    blackouts.save_turns(turn.tx, turning)
    for tenant in {each.tenant for each in turning}:
        blackouts.wake_waiting(turn.tx, tenant)


def excuse(turn: Turn, due: Sequence[Run]) -> None:
    """Give the runs whose deadlines have come the time that blackouts have cost them, or the steps that they follow."""
    late = [run for run in due if run.plan and run.trigger != Trigger.CLOSE and _is_late(turn, run)]
    graph, changed = Flows(flows.ask_steps(turn.tx, {run.plan or "" for run in late}).get()), []
    for run in (run for run in late if run.plan in graph.plans):
        steps = graph.needed_for([run.plan or ""])
        if not (holding := read_blackouts(*sorted({graph.plans[key].blackouts or "[]" for key in steps}))):
            continue
        if run.ends_at and not run.attempts and (spell := holding.at(run.ends_at - 1)):
            skip_if_closed(run, spell, turn.now)
        spell = None if run.attempts else holding.at(turn.now)
        until = run.started_at or (spell.end if spell else turn.now)
        lost = holding.seconds_between(run.planned_at, until)
        if run.attempts and run.alarm_at:  # its row stays as it is, since its worker's reports look for it
            limit = (run.rules.finish_within or 0) - run.rules.put_off
            run.alarm_at = max(run.alarm_at, run.planned_at + limit + lost)
        elif not run.attempts and not run.finished and put_off(run, lost):
            changed.append(run)
    runs.ask_params(turn.tx, changed).get()
    runs.rewrite(turn.tx, changed)


def _is_late(turn: Turn, run: Run) -> bool:
    limit = transitions.deadline(run) if run.state == State.WAITING else None
    return any(map(turn.has_reached, (run.alarm_at, run.slow_at, limit and limit[0])))

"""Deadlines of unfinished runs."""

from ...timetable import format_duration
from ..rules import transitions
from ..rules.lanes import lane_of, read_lane
from ..rules.plan import SLOT_PATIENCE
from ..rules.run import Run
from ..rules.session import Session
from ..rules.states import Hold, State
from ..store import blackouts, sessions, unfinished
from .batches import Batch
from .blackouts import excuse
from .turn import Turn

CHECKS_PER_TURN = 1000
HOUR, DAY = 3600.0, 86400.0
# How long a firing of the clock may wait under each hold before it raises an alert, and what that then says.
PATIENCE = {
    Hold.FREE: (0.0, "a free slot"),
    Hold.GATE: (3600.0, "its lock, or a limit"),
    Hold.OVERLAP: (3600.0, "an earlier run of its schedule"),
}


def check_deadlines(turn: Turn, batch: Batch) -> None:
    turn.ask_sessions()
    any_blackout = blackouts.ask_any(turn.tx)
    numbers, found = unfinished.past_deadline(turn.tx, turn.now, batch.limit(CHECKS_PER_TURN))
    batch.note(numbers)
    due = found.get()
    if any_blackout.get():
        excuse(turn, due)
    doubted = [run for run in due if run.state == State.WAITING and turn.has_reached(run.stale_at)]
    for run in doubted:
        if turn.pause_end(run.tenant, run.job) > run.ready_at:  # it has waited for that, whether or not for a worker
            run.stale_at = None
    if doubted := [run for run in doubted if run.stale_at]:
        # Nearly always a worker that is still present tells, which saves a round trip.
        heard = list(turn.sessions.values())
        if not all(_had_worker(turn, run, heard) for run in doubted):
            heard = sessions.heard_since(turn.tx, min(run.ready_at for run in doubted))
        for run in doubted:
            _miss_if_stranded(turn, run, heard)
    for run in [run for run in due if not (run.finished and run.state == State.SKIPPED)]:
        transitions.expire(run, turn.now)
        if turn.has_reached(run.free_at):
            run.free_at = None
            if run.state == State.WAITING and run.hold == Hold.GATE:
                transitions.free(run, turn.now)
            elif run.state == State.WAITING and run.hold == Hold.SNOOZE:
                transitions.line_up(run)
                turn.wake([run.plan])
        if turn.has_reached(run.alarm_at) and turn.now < (ends := run.planned_at + (run.rules.finish_within or 0)):
            run.alarm_at = ends  # it was brought forward, for its flow's outlook
            turn.wake_flows([run])
        elif turn.has_reached(run.alarm_at):
            run.alarm_at = None
            limit = format_duration(run.rules.finish_within or 0)
            turn.note_trouble(run, "late", f"Run {run.id} has not succeeded within {limit}: it is {run.state}")
        elif turn.has_reached(run.slow_at) and run.is_held:
            _waited_in_flow(turn, run)
        elif turn.has_reached(run.slow_at) and (end := turn.pause_end(run.tenant, run.job)) + SLOT_PATIENCE > turn.now:
            run.slow_at = min(end + SLOT_PATIENCE, turn.now + HOUR)
        elif turn.has_reached(run.slow_at) and (what := _awaited_too_long(run, turn.now)):
            waited = format_duration(round(turn.now - run.ready_at))
            turn.note_trouble(run, "waiting", f"Run {run.id} has waited {waited} for {what}")
    turn.save(due)


def _waited_in_flow(turn: Turn, run: Run) -> None:
    """One that runs only after a failure is not overdue. The firing that it waits for may have passed in a pause."""
    run.slow_at, rules = None, run.rules
    if rules.after or not rules.after_failure or (run.wait and run.wait.blocker == run.id):
        waited = format_duration(round(turn.now - run.ready_at))
        turn.note_trouble(run, "waiting", f"Run {run.id} has waited {waited}: {run.reason}")
    turn.wake_flows([run])
    turn.wake_families([] if run.plan else [run.number])


def _awaited_too_long(run: Run, now: float) -> str | None:
    """What a firing has waited for, if that is worth an alert by now. Otherwise it is looked at again later."""
    (patience, what), since = PATIENCE.get(run.hold, (0.0, None)), run.ready_at + run.rules.put_off
    if run.state != State.WAITING or run.attempts:
        run.slow_at = what = None
    elif what and now - since >= patience:
        run.slow_at = None
    else:
        run.slow_at, what = max(now + SLOT_PATIENCE, since + patience) if what else now + DAY, None
    return what


def _had_worker(turn: Turn, run: Run, heard: list[Session]) -> bool:
    return any(taker.session.seen_at >= run.ready_at for taker in turn.takers(read_lane(lane_of(run)), heard))


def _miss_if_stranded(turn: Turn, run: Run, heard: list[Session]) -> None:
    """A firing whose worker had in fact died just before it is subject to catch-up. One that found it busy is not."""
    if run.hold >= Hold.PAUSE or _had_worker(turn, run, heard):
        run.stale_at = None
    elif turn.takers(read_lane(lane_of(run)), turn.reachable()):
        run.stale_at = turn.now + 0.5
    else:
        run.move(State.MISSED, turn.now, f"no live worker offered {run.job}")

"""Deadlines of unfinished runs."""

from sqlalchemy import bindparam

from ...timetable import format_duration
from ..rules import transitions
from ..rules.lanes import lane_of, read_lane
from ..rules.run import Run
from ..rules.session import Session
from ..store import records, runs
from ..store.alerts import Alert
from ..store.bulk import first_value
from ..store.tables import live, sessions
from .outcomes import subject_of
from .turn import Turn

CHECKS_PER_TURN = 1000

NEXT_CHECK = first_value(live.c.check_at)
_TO_CHECK = runs.select_live.where(live.c.check_at <= bindparam("now")).order_by(live.c.check_at).limit(CHECKS_PER_TURN)


def check_deadlines(turn: Turn) -> None:
    due = runs.read_live(turn.tx, _TO_CHECK, now=turn.now)
    doubted = [run for run in due if run.state == "waiting" and run.stale_at is not None and run.stale_at <= turn.now]
    if doubted:
        heard = records.sessions.where(turn.tx, sessions.c.seen_at >= min(run.ready_at for run in doubted))
        for run in doubted:
            _miss_if_stranded(turn, run, heard)
    for run in due:
        if run.alarm_at is not None and run.alarm_at <= turn.now:
            run.alarm_at = None
            limit = format_duration(run.rules.finish_within or 0)
            why = f"Run {run.id} has not succeeded within {limit}: it is {run.state}"
            turn.alerts.append(Alert(run.tenant, "late", subject_of(run), why, run.id, run.rules.notify))
        transitions.expire(run, turn.now)
    turn.save(due)


def _miss_if_stranded(turn: Turn, run: Run, heard: list[Session]) -> None:
    """A firing whose worker had in fact died just before it is subject to catch-up. One that found it busy is not."""
    lane = read_lane(lane_of(run))
    if any(taker.session.seen_at >= run.ready_at for taker in turn.takers(lane, heard)):
        run.stale_at = None
    elif turn.takers(lane, turn.reachable()):
        run.stale_at = turn.now + 0.5
    else:
        run.move("missed", turn.now, f"no live worker offered {run.job}")

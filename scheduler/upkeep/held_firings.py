"""Decides the firings that a backup still has ahead of it, although their work may have been done since."""

from collections.abc import Iterable, Iterator, Sequence
from datetime import datetime

from msgspec.structs import replace

from ...timetable import Timetable
from ..rules.firing import Fired, firing_run, miss_through
from ..rules.moves import Course, Move, Pairings, timetable_number
from ..rules.one_offs import read_one_offs
from ..rules.plan import Plan
from ..rules.run import Origin, Run
from ..rules.states import State, Trigger
from .carried_runs import Work
from .carried_stops import ACTOR
from .present_period import period_start

MISSED = "held after a restore, as it may have run since the backup; check, then backfill it"
DOUBTED = (
    "held after a restore, as a change may have moved this period's run to an earlier time; a retry runs it at its time"
)

Span = tuple[float, float]


def match_work(plan: Plan, work: Iterable[Work], pairings: Pairings, timings: Sequence[str], now: float) -> list[Span]:
    """Find the plan's firings for runs of any timetable. Those to come get moves, and those that passed are given."""
    moves = {move.at: move for move in plan.moved.coming}
    kept = {move.kept.instead_of: move.at for move in moves.values() if move.kept}
    moved, spans = {each.firing: each.to for each in read_one_offs(plan.one_offs) if each.to}, []
    for each in work:
        if each.trigger != Trigger.MANUAL and (to := moved.get(int(each.first))):
            spans.append((float(to), float(to)))
            continue
        if each.trigger != Trigger.MANUAL:  # it has the id that a firing at its time would get
            spans.append((each.first, each.first))
        for first, last, period in _partners(plan, each, pairings, timings):
            first, last = kept.get(first, first), kept.get(last, last)
            if first + plan.jitter <= now:
                spans.append((first, last))
            elif each.trigger == Trigger.MANUAL or first != each.first:
                move = moves.get(first, Move(first, period))
                moves[first] = replace(move, runs=tuple(dict.fromkeys((*move.runs, each.id, *each.stands_for))))
    plan.moves = replace(plan.moved, coming=tuple(moves[at] for at in sorted(moves))).to_text()
    return spans


def _partners(plan: Plan, work: Work, pairings: Pairings, timings: Sequence[str]) -> Iterator[tuple[int, int, str]]:
    """The first and last of the plan's firings that a run stands for, if any, and the name of the period."""
    assert plan.timing is not None
    for timing in (plan.timing, *timings):
        pairing, timetable = pairings.of(timing, plan.timing), pairings.timetable(timing)
        if not pairing or not timetable or work.timetable not in (None, timetable_number(timing)):
            continue
        first, last = timetable.last_until(work.first), timetable.last_until(work.last)
        if first is None or last is None or (work.timetable is None and first != work.first):
            continue
        period = pairing.label(timetable.business_date(first))
        if timing != plan.timing:
            first, last = pairing.new_for(first), pairing.new_for(last)
        if first is not None:
            yield first, last or first, period
        return


def hold_passed(plan: Plan, course: Course, accounted: Iterable[Span], now: float, out: Fired) -> None:
    """Record the firings that have passed as missed, but for those in the spans that are accounted for."""
    due = now - plan.jitter
    for first, last in sorted(span for span in accounted if span[0] <= now):
        miss_through(plan, course, min(first - 0.001, due), MISSED, now, out)
        if plan.next_at is not None and first <= plan.next_at <= last:
            plan.fired_at = course.last_until(min(last, now)) or plan.fired_at
            plan.aim_at(course.next_after(plan.fired_at))
    miss_through(plan, course, due, MISSED, now, out)


def hold_next(plan: Plan, timetable: Timetable, now: float) -> Run | None:
    """If the next firing's period has begun, a lost run that takes its place until a person has decided."""
    if plan.next_at is None or plan.state != "scheduled" or plan.rules.idempotent or plan.rules.window:
        return None
    firing, course = int(plan.next_at), plan.course(timetable)
    run = firing_run(plan, course, firing, Trigger.MANUAL)
    begins = period_start(timetable, datetime.fromisoformat(run.business_date).date(), now)
    if begins is None or begins > datetime.fromtimestamp(now, timetable.zone).date() or run.came_from.stands_for:
        return None
    if course.one_off(firing):  # a person has decided about it
        return None
    run.id, run.origin, run.losses = f"{run.id}-held", Origin(actor=ACTOR).to_text(), 1
    run.move(State.LOST, now, DOUBTED)
    plan.moves = plan.moved.with_run(firing, run.business_date, run.id).to_text()
    return run

"""What becomes of the firings that fall in a blackout.

Each gets its record when it is due, as any other does: a run that is held, or a note that it was skipped. So nothing
has to be remembered of a blackout that is changed or deleted, and pauses, edits and flows find what they expect.
"""

from ...timetable import Spell
from .blackouts import fell_in, gave_way, put_off, skip_if_closed
from .firing import (
    FIRINGS_AT_ONCE,
    FIRINGS_ON_EDIT,
    Fired,
    Moment,
    apply_overlap,
    fire_through,
    miss_through,
    queue_if_overlapping,
    take_next,
)
from .moves import Course
from .plan import BACKLOG, ON_TIME, Plan
from .run import LONGEST_SKIPPED, Run, Unfinished
from .states import State, Trigger

JUST = 0.001


def pass_blackouts(
    plan: Plan, course: Course, unfinished: list[Unfinished], worker: bool, moment: Moment, out: Fired
) -> bool:
    """Account for the due firings up to the last that is in a blackout. Tells whether that is all for this turn."""
    due, passed = moment.now - plan.jitter, False
    for _ in range(FIRINGS_ON_EDIT if moment.editing else FIRINGS_AT_ONCE):
        if plan.state == "error" or not (found := _first_in_blackout(plan, course, due)):
            break
        (firing, spell), lag, passed = found, plan.lag, True
        plan.fired_at, plan.prepared_at = plan.accounted_through, None
        if plan.next_at != firing:
            fire_through(plan, course, firing - 1, unfinished, worker, moment, out)
            plan.lag = BACKLOG if plan.lag == BACKLOG else lag
            if plan.next_at != firing:
                return True
        _pass(plan, course, firing, spell, unfinished, moment.now, out)
    else:
        return not moment.editing
    if passed and (plan.next_at is None or plan.next_at > due):
        plan.lag = ON_TIME
        return True
    return False


def _first_in_blackout(plan: Plan, course: Course, due: float) -> tuple[int, Spell] | None:
    firing = None if plan.next_at is None else int(plan.next_at)
    while firing is not None and firing <= due and (spell := plan.blacked_out.next_spell(firing + plan.jitter)):
        if spell.start <= firing + plan.jitter:
            return firing, spell
        firing = course.next_after(spell.start - plan.jitter - JUST)
    return None


def caught_up(plan: Plan, course: Course, spell: Spell) -> int | None:
    """The firing that runs at the end under `catch_up = "latest"`. None does if a daily one is due just then."""
    end = spell.end - plan.jitter
    if course.timetable.cadence != "rarer" and course.last_to_run(end) == end:
        return None
    return course.last_to_run(end - JUST)


def gives_way(plan: Plan, held: Run) -> bool:
    """Whether a held run is that of a firing in a blackout, and nobody has asked for it since."""
    in_blackout = plan.blacked_out.at(held.planned_at + plan.jitter) is not None
    return held.trigger == Trigger.SCHEDULE and held.rules.put_off > 0 and in_blackout


def _pass(
    plan: Plan, course: Course, firing: int, spell: Spell, unfinished: list[Unfinished], now: float, out: Fired
) -> None:
    rules, due = plan.rules, now - plan.jitter
    last = min(due, spell.end - plan.jitter - JUST, firing + LONGEST_SKIPPED)
    if course.why_skipped(firing) or rules.on_blackout == "skip":
        miss_through(
            plan, course, firing if rules.on_blackout != "skip" else last, fell_in(spell), now, out, State.SKIPPED
        )
        return
    if rules.catch_up == "latest":
        if unfinished:
            out.overtaken[plan.key] = plan, spell, firing
        # After an outage, a firing beyond the blackout stands in too, unless each period is owed.
        latest = course.last_to_run(min(due, spell.end - plan.jitter - JUST) if rules.cadence == "rarer" else due)
        if latest == course.last_to_run(spell.end - plan.jitter - JUST) and not caught_up(plan, course, spell):
            latest = spell.end
        if latest and firing < latest:
            miss_through(plan, course, min(last, latest - 1), gave_way(spell), now, out, State.SKIPPED)
            return
    plan.fired_at = firing
    run = take_next(plan, course)
    put_off(run, max(spell.end, now, run.ready_at + 1) - run.ready_at)
    skip_if_closed(run, spell, now)
    if run.finished:
        out.runs.append(run)
    else:
        queue_if_overlapping(run)
        apply_overlap(plan, run, unfinished, now, out)

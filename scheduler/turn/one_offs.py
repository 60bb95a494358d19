"""Skipping and moving single firings, and undoing that."""

from collections.abc import Callable
from typing import NamedTuple

from msgspec.structs import replace

from ...timetable import format_instant
from ..errors import Conflict, Refused
from ..periods import Periods
from ..rules.moves import Course, OneOff, is_taken
from ..rules.one_offs import MAX_ONE_OFFS, free_second, read_one_offs, write_one_offs
from ..rules.plan import Plan
from ..rules.run import instant_text
from ..store import audit, flows, plans, runs
from .prepared import ask_prepared, take_back
from .turn import Turn

MAX_MOVE_DAYS = 366


class Wish(NamedTuple):
    tenant: str
    actor: str
    name: str
    first: float  # the one firing from here to `last` is meant
    last: float
    to: Callable[[float], float] | None = None  # gives the new time for the present one
    note: str | None = None


def skip_or_move(turn: Turn, wish: Wish) -> OneOff:
    """A firing that was skipped or moved before may be named by its own time, or by the one it was moved to."""
    plan, course = _open(turn, wish)
    firing, old = _find(turn, plan, course, wish)
    assert plan.timing is not None
    others = [each for each in read_one_offs(plan.one_offs) if each != old]
    if sum(each.due > turn.now for each in others) >= MAX_ONE_OFFS:
        raise Refused(f"{MAX_ONE_OFFS} of its firings are skipped or moved already; use a calendar or a blackout")
    move = course.moves.get(firing)
    kept, earlier = (move.kept, move.runs) if move else (None, ())
    found = runs.find(turn.tx, plan.tenant, earlier)
    if done := next((id_ for id_ in earlier if is_taken(found.get(id_))), None):
        raise Conflict(f"the firing at {_time(course, firing)} will not run as it is: run {done} has its work")
    timing, own = (kept.timing, kept.firing) if kept else (plan.timing, firing)
    new = old or OneOff(timing, own, course.business_date(firing), firing, None, wish.actor)
    plan.one_offs = write_one_offs(others, turn.now)
    to = (
        None if wish.to is None else _check_target(turn, plan, plan.course(course.timetable), new, int(wish.to(firing)))
    )
    new = replace(new, to=to, by=wish.actor, note=wish.note, runs=earlier, dropped=False)
    if to is None and old and old.to and not _is_ahead(turn, plan, old.at):
        new = replace(new, to=old.to, dropped=True)  # its own time has passed, so the record is made at the other
    _store(turn, plan, course, [*others, new])
    _record(turn, wish, "schedule.skip" if to is None else "schedule.move", old, new)
    return new


def undo(turn: Turn, wish: Wish) -> OneOff:
    """Gives what was undone."""
    plan, course = _open(turn, wish)
    firing, old = _find(turn, plan, course, wish)
    if old is None:
        raise Conflict(f"the firing at {_time(course, firing)} is neither skipped nor moved")
    if old.at and not _is_ahead(turn, plan, old.at):
        raise Conflict(f"its own time, {_time(course, old.at)}, has passed; move it to another time, or skip it")
    _store(turn, plan, course, [each for each in read_one_offs(plan.one_offs) if each != old])
    _record(turn, wish, "schedule.undo_move" if old.is_move else "schedule.undo_skip", old, None)
    return old


def _open(turn: Turn, wish: Wish) -> tuple[Plan, Course]:
    plan = plans.find_plan(turn.tx, wish.tenant, wish.name)
    if not plan.timing:
        how = "; give the step that its flow begins with" if plan.inputs else ""
        raise Conflict(f"the schedule {plan.name!r} has no `when`, and so no firings of its own{how}")
    if not (timetable := Periods(turn.tx, turn.catalog).pairings.timetable(plan.timing)):
        raise Conflict(f"the timetable of {plan.name!r} cannot be read: {plan.reason}")
    take_back(turn, {plan.key: plan}, ask_prepared(turn, [plan.key] if plan.prepared_at else []).get())
    return plan, plan.course(timetable)


def _is_ahead(turn: Turn, plan: Plan, firing: int) -> bool:
    """A start that is already with its worker cannot be called back."""
    return firing > max(turn.now, plan.accounted_through)


def _find(turn: Turn, plan: Plan, course: Course, wish: Wish) -> tuple[int, OneOff | None]:
    """The firing that is meant, by the time at which it is due now, and what was asked of it before."""
    one_offs = read_one_offs(plan.one_offs)
    named = [each for each in one_offs if each.due and wish.first <= (each.at or each.firing) <= wish.last]
    found = {each.due for each in named}
    if not named or wish.last - wish.first > 60:
        firing = course.next_after(wish.first - 0.001)
        for _ in range(2):
            if firing is not None and firing <= wish.last:
                found.add(firing)
                firing = course.next_after(firing)
    if not found:
        around = (course.last_until(wish.first), course.next_after(max(wish.last, turn.now)))
        nearest = [_time(course, at) for at in around if at and at > turn.now]
        hint = f"; the nearest {'are' if len(nearest) > 1 else 'is'} at {' and '.join(nearest)}" if nearest else ""
        when = (
            f"on {_time(course, wish.first)[:10]}" if wish.last - wish.first > 60 else f"at {_time(course, wish.first)}"
        )
        raise Refused(f"{plan.name} has no firing {when}{hint}", "at")
    firing, *more = sorted(found)
    if more and wish.last - wish.first > 60:
        raise Refused(
            f"{plan.name} fires several times that day; give the time too, as in {_time(course, firing)[:16]}", "at"
        )
    if not _is_ahead(turn, plan, firing):
        how = "`run stop` cancels a run that waits, and `schedule backfill` makes up for one"
        raise Conflict(f"the firing at {_time(course, firing)} has passed; {how}", "at")
    return firing, next((each for each in one_offs if each.due == firing), None)


def _check_target(turn: Turn, plan: Plan, course: Course, one_off: OneOff, to: int) -> int:
    """`course` is the plan's without this one-off."""
    if not _is_ahead(turn, plan, to):
        raise Refused(f"{_time(course, to)} has passed; move it to a later time", "to")
    if abs(to - one_off.firing) > MAX_MOVE_DAYS * 86400:
        raise Refused(f"a firing is moved by {MAX_MOVE_DAYS} days at most; check the year", "to")
    if to == one_off.at:
        raise Refused(f"{_time(course, to)} is its own time; to take a move back, undo it", "to")
    if spell := plan.blacked_out.at(to + plan.jitter):
        ends = _time(course, spell.end)
        raise Conflict(f"{_time(course, to)} is in the blackout {spell.name}; move it to {ends} or later", "to")
    if plan.state == "paused" and plan.active_since and to < plan.active_since:
        raise Conflict(f"it is paused until {_time(course, plan.active_since)}; move it to a later time, or resume it")
    if not (free := free_second(course, to)):
        raise Refused(f"it fires every second around {_time(course, to)}, so there is no room for another; skip it")
    return free


def _store(turn: Turn, plan: Plan, course: Course, one_offs: list[OneOff]) -> None:
    plan.one_offs = write_one_offs(one_offs, turn.now)
    if plan.active_since is not None and not turn.has_reached(plan.next_at):
        since = max(turn.now, plan.accounted_through, plan.active_since - 0.001)
        plan.aim_at(plan.course(course.timetable).next_after(since))
        if plan.next_at is None:  # nothing else would find that it has expired
            plan.due_at = plan.look_at = turn.now
    plans.move_cursors(turn.tx, [plan])
    plans.save_moves(turn.tx, [plan])
    flows.wake_all(turn.tx, [plan.key] * plan.followed)


def _record(turn: Turn, wish: Wish, action: str, old: OneOff | None, new: OneOff | None) -> None:
    def told(each: OneOff | None) -> str | None:
        if each is None:
            return None
        fate = {"to": instant_text(each.due)} if each.is_move else {"skipped": True}
        return audit.text(
            {"at": instant_text(each.at or each.firing), **fate} | ({"note": each.note} if each.note else {})
        )

    undone = audit.text({"at": instant_text(old.at or old.firing)}) if old else None
    turn.audit.append(audit.Entry(wish.tenant, wish.actor, action, wish.name, told(old), told(new) or undone))


def _time(course: Course, at: float) -> str:
    return format_instant(at, course.timetable.zone)

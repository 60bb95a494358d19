"""Works out beforehand what a change will do to the periods whose firings it moves past the present."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from graphlib import TopologicalSorter
from typing import NamedTuple

from msgspec.structs import replace

from ...config import CalendarDefinition
from ...timetable import Timetable
from ..periods import Periods, Retimed, Retiming
from ..rules.coming import ahead, first_to_run
from ..rules.layers import StoredSchedule
from ..rules.moves import Course, Pairings
from ..rules.one_offs import read_one_offs, write_one_offs
from ..rules.plan import Plan
from ..rules.policy import make_policy
from ..rules.run import instant_text
from ..store import plans, records
from .change_set import Change, ChangeSet

OUTCOMES = ("missed", "late", "again", "skipped", "kept")  # the gravest first
LISTED = 3  # more firings than this, of one schedule and with one outcome, are summed up
BATCH = 200  # schedules


class Effect(NamedTuple):
    schedule: str
    period: str
    outcome: str
    at: int  # the firing in the new timetable
    kept_at: int | None
    run: str | None  # that the period has had
    timetable: Timetable
    paused: bool
    firings: int = 1
    last: int | None = None  # of several


class _Case(NamedTuple):
    schedule: StoredSchedule  # as it is to be
    change: Retiming


def effects_of(change_set: ChangeSet, again: bool, calendars: set[str], keys: set[str]) -> list[Effect]:
    """For the schedules whose timetables change, or that come back after they were deleted.

    `again` has the firings run that would be skipped. If no timetable changes, it goes for what earlier changes skip:
    in the schedules with these keys, and in those on these calendars.
    """
    tx = change_set.draft.tx
    new = {change_set.former_keys.get(swap.new.key, swap.new.key): swap.new for swap in change_set.affected if swap.new}
    before = records.plans.get(tx, new)
    before |= plans.ask_remains(tx, new.keys() - before.keys()).get()
    changes = _changes(change_set)
    for key, schedule in new.items():  # the timetable alone knows of no moves, skips and blackouts
        plan, told = before.get(key) or Plan(key, schedule.tenant, schedule.name, ""), changes.get(schedule.name)
        if told and (plan.moves or plan.one_offs or plan.blackouts or change_set.blackouts):
            done = {move.at: move.runs[0] for move in plan.irregular if move.runs and not move.kept}
            told.next_before = told.next_before and _next(change_set, plan, done)
            planned = _as_planned(change_set, schedule, plan)
            if planned.timing != plan.timing:
                planned.moves = planned.one_offs = None
            told.next_after = told.next_after and _next(change_set, planned, done)
    cases = [
        _Case(new[key], Retiming(plan, timing, _boundary(plan, tx.now)))
        for key, plan in before.items()
        if (timing := change_set.timing(new[key].settings(), change_set.stacks)) and timing != plan.timing
    ]
    if cases or not again:
        return _foresee(change_set, cases, again)

    c, above = records.plans.c, _resting_on(change_set, calendars)
    moved = {plan.key: plan for plan in records.plans.where(tx, c.tenant == change_set.tenant, c.moves.is_not(None))}
    deleted = {swap.either.key for swap in change_set.affected if not swap.new}
    cases = [
        _Case(new.get(key, schedule), Retiming(plan, plan.timing, _boundary(plan, tx.now)))
        for key, schedule in records.schedules.get(tx, moved.keys() - deleted).items()
        if (key in keys or schedule.calendar in above) and (plan := moved[key]).timing
    ]
    return [each for each in _foresee(change_set, cases, again) if each.outcome == "again"]


def _changes(change_set: ChangeSet) -> dict[str, Change]:
    return {change.name: change for change in change_set.changes if change.kind == "schedule"}


def _as_planned(change_set: ChangeSet, schedule: StoredSchedule, old: Plan) -> Plan:
    """As far as it decides the next firing."""
    keys = schedule.settings()
    blackouts = change_set.holding.text_for(schedule.name, keys)
    policy = make_policy(keys, None).to_text() if blackouts else old.policy
    return replace(old, timing=change_set.timing(keys, change_set.stacks), policy=policy, blackouts=blackouts)


def _next(change_set: ChangeSet, plan: Plan, done: Mapping[int, str]) -> float | None:
    """The next firing that will run."""
    if not plan.timing or not (timetable := change_set.readable(plan.timing)):
        return None
    course = Course(timetable, (move for move in plan.irregular if not (move.kept and move.kept.closed)), done)
    return first_to_run(ahead(plan, course, change_set.draft.now))


def _boundary(plan: Plan, now: float) -> float:
    """Up to where firings have passed. A run that was made ahead of time will be taken back."""
    return max(now - plan.jitter, plan.fired_at)


def _resting_on(change_set: ChangeSet, names: set[str]) -> set[str]:
    """These calendars, and all that are above them."""
    stored = records.calendars.where(change_set.draft.tx, records.calendars.c.tenant == change_set.tenant)
    graph = {each.name: CalendarDefinition.from_keys(each.name, each.settings()).rests_on for each in stored if names}
    found = set(names)
    for name in TopologicalSorter(graph).static_order():
        if not found.isdisjoint(graph[name]):
            found.add(name)
    return found


def _foresee(change_set: ChangeSet, cases: Sequence[_Case], again: bool) -> list[Effect]:
    draft = change_set.draft
    periods = Periods(draft.tx, draft.catalog)
    periods.pairings = Pairings(change_set.readable, draft.now)  # the new calendars are not stored yet
    found: list[Effect] = []
    changes = _changes(change_set)
    for start in range(0, len(cases), BATCH):
        batch = cases[start : start + BATCH]
        retimed = periods.retime([case.change for case in batch])
        for schedule, change in batch:
            own = retimed[change.plan.key]
            # Only where it adds a run: it makes the plan forget its firings so far, also for the next change.
            if again and own.taken:
                draft.mark([schedule.key], "again")
                draft.record(change_set.tenant, "schedule.again", schedule.name, None, {"firings": len(own.taken)})
            _warn_of_one_offs(change_set, schedule, change.plan, own)
            if (own.moves.coming or own.one_offs) and (timetable := change_set.readable(change.timing)):
                if (told := changes.get(schedule.name)) and told.next_after:
                    planned = _as_planned(change_set, schedule, change.plan)
                    planned.moves, planned.one_offs = own.moves.to_text(), write_one_offs(own.one_offs, draft.now)
                    told.next_after = _next(change_set, planned, {} if again else own.taken)
                found += _summed_up(_outcomes(schedule, change.plan, timetable, own, again))
    return sorted(found, key=lambda each: (OUTCOMES.index(each.outcome), each.schedule, each.at))


def _warn_of_one_offs(change_set: ChangeSet, schedule: StoredSchedule, plan: Plan, retimed: Retimed) -> None:
    """Say what becomes of the skips and moves that the change touches."""
    now, old = change_set.draft.now, {(each.timing, each.firing): each for each in read_one_offs(plan.one_offs)}
    for each in retimed.one_offs:
        was, firing = old[each.timing, each.firing], f"its firing for {each.business_date}"
        if each.at == was.at or max(each.at, each.due, was.due) <= now:
            continue
        if each.is_move:
            why = f"{firing} was moved by {each.by}, and " + (
                f"still runs at {instant_text(each.due)}" if each.due > now else "does not run again"
            )
        elif each.at:
            why = f"{firing} was skipped by {each.by}, and stays skipped at its new time, {instant_text(each.at)}"
        else:
            why = f"{firing} was skipped by {each.by}, and the new timetable has none in its place to skip"
        change_set.warn(schedule.name, (), why)


def _outcomes(
    schedule: StoredSchedule, plan: Plan, timetable: Timetable, retimed: Retimed, again: bool
) -> Iterator[Effect]:
    keys, paused = schedule.settings(), bool(schedule.pause)
    for move in retimed.moves.coming if keys.get("enabled", True) else ():
        at, kept_at, run = move.at, None, retimed.taken.get(move.at)
        if any(each.at == move.at for each in retimed.one_offs):
            continue
        if run:
            outcome = "again" if again else "skipped"
        elif move.kept and move.kept.closed:
            at, outcome = (
                move.kept.instead_of,
                "late" if keys.get("catch_up") == "all" and not plan.halted else "missed",
            )
        elif move.kept:
            at, kept_at, outcome = move.kept.instead_of, move.at, "kept"
        else:
            continue
        yield Effect(schedule.name, move.period, outcome, at, kept_at, run, timetable, paused)


def _summed_up(effects: Iterator[Effect]) -> Iterator[Effect]:
    alike: defaultdict[str, list[Effect]] = defaultdict(list)
    for each in effects:
        alike[each.outcome].append(each)
    for own in alike.values():
        yield from own if len(own) <= LISTED else [own[0]._replace(firings=len(own), last=own[-1].at)]

"""Checking calendars and schedules against each other, with no server."""

from collections.abc import Iterator, Mapping, Sequence
from datetime import UTC, date, datetime
from graphlib import TopologicalSorter
from itertools import islice

from ..timetable import Calendar, Timetable, TimetableError
from .blackouts import BlackoutDefinition
from .calendars import CalendarDefinition, build_calendars, no_such_calendar
from .names import find_cycle
from .problems import DefinitionError, Problem
from .schedules import ScheduleDefinition

FIRINGS_COMPARED = 1500  # of each root, in looking for a business date that they share
MAX_PROBLEMS = 200  # looking further only delays the refusal

_Calendars = Mapping[str, CalendarDefinition]
_Schedules = Mapping[str, ScheduleDefinition]


def check_partial(definitions: _Calendars, schedules: _Schedules) -> None:
    """Raise DefinitionError for what is a fault whichever other calendars and schedules the server has."""
    calendars = build_calendars(_self_contained(definitions))
    _refuse_faults(schedules, _timetables(schedules, calendars))


def check_complete(definitions: _Calendars, schedules: _Schedules, now: datetime) -> list[Problem]:
    """As `check_partial`, but every calendar must be among these. Returns the warnings."""
    calendars = build_calendars(definitions)
    missing = [
        (name, each.calendar) for name, each in schedules.items() if each.calendar and each.calendar not in calendars
    ]
    if missing:
        raise DefinitionError(
            Problem(("schedules", name, "calendar"), no_such_calendar(calendar, calendars))
            for name, calendar in missing[:MAX_PROBLEMS]
        )
    timetables = _timetables(schedules, calendars)
    _refuse_faults(schedules, timetables)
    _refuse_unclear_joins(schedules, timetables, now)
    expired = [
        Problem(("schedules", name), "has no firing left, so it will be expired")
        for timetable, names in timetables.items()
        if timetable.next_after(now.timestamp()) is None
        for name in names
    ]
    doubts = [
        Problem(("schedules", name, "when"), warning)
        for timetable, names in timetables.items()
        for warning in timetable.warnings
        for name in names
    ]
    return [*expired, *doubts, *_calendars_run_out(calendars, now.date()), *_left_to_the_server(schedules)]


def check_blackouts(blackouts: Mapping[str, BlackoutDefinition], schedules: _Schedules, now: datetime) -> list[Problem]:
    """Raise DefinitionError for times that cannot be read or do not fit together. Returns the warnings."""
    warnings = []
    for name, each in blackouts.items():
        if not next(each.build(name, now.timestamp()).spells(now.timestamp()), None):
            warnings.append(Problem(("blackouts", name), "it is over, so it holds nothing"))
        for other in (other for other in each.schedules or () if other not in schedules):
            warnings.append(
                Problem(("blackouts", name, "schedules"), f"{other!r} is not defined here; the server must have it")
            )
    return warnings


def rename_problems(former: Mapping[str, str]) -> list[Problem]:
    """Refuse renames that go in a circle. `former` has the `renamed_from` of each schedule that gives one."""
    if not (cycle := find_cycle({name: [old] for name, old in former.items()})):
        return []
    why = f"{' <- '.join(cycle)}: these renames go in a circle; keep only the latest, and swap names by way of a third"
    if len(set(cycle)) == 1:
        why = "that is its own name; give the name that it had before"
    return [Problem(("schedules", cycle[0], "renamed_from"), why)]


def cycle_problems(follows: Mapping[str, Sequence[str]]) -> list[Problem]:
    """Refuse schedules that wait for each other."""
    if not (cycle := find_cycle(follows)):
        return []
    why = f"{' -> '.join(cycle)}: these schedules wait for each other in a cycle; remove one link"
    return [Problem(("schedules", cycle[0], "after"), why)]


def can_never_fire(when: object, calendar: str | None) -> str:
    where = f" on the calendar {calendar!r}" if calendar else ""
    return f"{when!r} can never fire{where}; name a day that exists and is open"


def why_not_joined(roots: Mapping[str, Timetable | None], now: float) -> str | None:
    """Why a step with no `when` cannot belong to the firings of all these roots, if it cannot."""
    timetables = {name: timetable for name, timetable in sorted(roots.items()) if timetable}
    often = [name for name, timetable in timetables.items() if timetable.cadence == "several a day"]
    since = datetime.fromtimestamp(now, UTC)
    coming = [list(islice(timetable.firings(since), FIRINGS_COMPARED)) for timetable in set(timetables.values())]
    if by_hand := sorted(roots.keys() - timetables.keys()):
        problem = f"{by_hand[0]!r} has no `when`"
    elif often and len({tuple(firing.at for firing in own) for own in coming}) > 1:
        problem = f"{often[0]!r} fires several times a day"
    elif all(coming) and not set.intersection(*({firing.business_date for firing in own} for own in coming)):
        problem = "they share no business date"
    else:
        return None
    names = " and ".join(map(repr, sorted(roots)[:5]))
    return (
        f"it goes back to {names}, and {problem}, so it is not clear which of their firings belong together; "
        "give it a `when`, and it waits for the latest firing of each"
    )


def _refuse_unclear_joins(schedules: _Schedules, timetables: Mapping[Timetable, list[str]], now: datetime) -> None:
    """Where all the roots are among these schedules."""
    own = {name: timetable for timetable, names in timetables.items() for name in names}
    graph = {name: each.follows for name, each in schedules.items() if each.follows and not each.when}
    roots: dict[str, set[str]] = {}
    for name in TopologicalSorter(graph).static_order():
        roots[name] = found = {root for other in graph.get(name, ()) for root in roots[other]} or {name}
        known = len(found) > 1 and all(root in schedules and schedules[root].job for root in found)
        if known and (why := why_not_joined({root: own.get(root) for root in found}, now.timestamp())):
            raise DefinitionError.at(("schedules", name, "after" if schedules[name].after else "after_failure"), why)


def _self_contained(definitions: _Calendars) -> _Calendars:
    """The calendars that rest on nothing outside these definitions."""
    graph = {name: calendar.rests_on for name, calendar in definitions.items()}
    if find_cycle(graph):  # a fault whatever the server holds: leave it in, to be refused
        return definitions
    kept: dict[str, CalendarDefinition] = {}
    for name in TopologicalSorter(graph).static_order():
        if name in graph and all(other in kept for other in graph[name]):
            kept[name] = definitions[name]
    return kept


def _timetables(schedules: _Schedules, calendars: Mapping[str, Calendar]) -> dict[Timetable, list[str]]:
    """Each distinct timetable with its schedules. One whose calendar is not among those given is passed over."""
    sharing: dict[tuple[object, ...], list[str]] = {}
    for name, each in schedules.items():
        if not each.calendar or each.calendar in calendars:
            days = (each.calendar, each.first_day, each.last_day, each.on_closed_day, each.shift)
            sharing.setdefault((str(each.when), each.zone, *days), []).append(name)
    timetables, problems = {}, []
    for names in sharing.values():
        schedule = schedules[names[0]]
        try:
            if timetable := schedule.timetable(calendars.get(schedule.calendar or "")):
                timetables[timetable] = names
        except TimetableError as error:  # the keys do not fit together, as when an RRULE names another zone
            problems += [Problem(("schedules", name, error.key or "when"), str(error)) for name in names]
    if problems:
        raise DefinitionError(problems)
    return timetables


def _refuse_faults(schedules: _Schedules, timetables: Mapping[Timetable, list[str]]) -> None:
    problems = rename_problems({name: each.renamed_from for name, each in schedules.items() if each.renamed_from})
    problems += cycle_problems({name: each.follows for name, each in schedules.items() if each.follows})
    for timetable, names in timetables.items():
        if timetable.never_fires:
            message = can_never_fire(schedules[names[0]].when, schedules[names[0]].calendar)
            problems += [Problem(("schedules", name, "when"), message) for name in names]
    if problems:
        raise DefinitionError(problems)


def _calendars_run_out(calendars: Mapping[str, Calendar], today: date) -> Iterator[Problem]:
    for name, calendar in calendars.items():
        if (end := calendar.runs_out) and end.calendar == name and end.day < today:
            key = "valid_until" if end.day == calendar.valid_until else "holidays"
            yield Problem(("calendars", name, key), end.warning)


def _left_to_the_server(schedules: _Schedules) -> Iterator[Problem]:
    for name, schedule in schedules.items():
        if schedule.job is None:
            yield Problem(("schedules", name), "has no `job`, so it must override a job's default schedule")
        for other in schedule.follows:
            if other not in schedules:
                yield Problem(("schedules", name, "after"), f"{other!r} is not defined here; the server must have it")

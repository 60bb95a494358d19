"""Calendars and schedules, their previews, and what changing them answers."""

from typing import Any, NotRequired

from typing_extensions import TypedDict

from .common import Day, Instant, Keys, Problem, RunState, ScheduleState


class Layers(TypedDict):
    version: int  # give it back with an edit, to be refused if someone else was quicker
    changed_at: Instant
    source: str | None  # of the `apply` that gave the definition
    origins: dict[str, str]  # for each key and `params.NAME` that is set: job, definition or edit
    defaults: Keys  # what would hold without the edit
    edit: Keys  # with `unset`, if it takes values of the definition away


class CalendarKeys(TypedDict, total=False):
    description: str
    base: str
    type: str
    weekdays: list[str]
    monthdays: list[int | str]
    annual_days: list[str]
    dates: list[Day]
    date_ranges: list[dict[str, Day]]
    names: list[str]
    holidays: list[str]
    calendars: list[str]
    nth_open_days: list[int]
    valid_until: Day


class Calendar(CalendarKeys, Layers):
    name: str
    schedule_count: int
    used_by_schedules: list[str]  # the first 100; empty in a list
    used_by_calendars: list[str]


class CalendarDay(TypedDict):
    day: Day
    open: bool
    reason: str | None  # which calendar and part closes it


class Pause(TypedDict):
    by: str
    at: Instant
    note: str | None
    until: Instant | None


class OneOff(TypedDict):
    """A firing that a person has skipped or moved."""

    at: Instant  # its own time
    to: Instant | None  # None if it is skipped
    business_date: Day
    by: str
    note: str | None


class Outcome(TypedDict):
    id: str
    state: RunState
    planned_at: Instant


# `from` is a keyword, so these cannot be written as a class. A key that no layer sets is left out.
ScheduleKeys = TypedDict(
    "ScheduleKeys",
    {
        "from": str,
        "to": str,
        "on_closed_day": str,
        "shift": int,
        "jitter": str,
        "log": bool,
        "max_runtime": str,
        "until": str,
        "stop_grace": str,
        "overlap": str,
        "catch_up": str,
        "grace": str,
        "on_blackout": str,
        "start_within": str,
        "retries": int,
        "retry_delay": str,
        "after": list[str],
        "after_failure": list[str],
        "signals": list[str],
        "approval": bool,
        "after_within": str,
        "on": list[str],
        "lock": str,
        "priority": int,
        "notify": list[str],
        "notify_on_success": bool,
        "finish_within": str,
        "stale_after": str,
        "keep_runs": int,
    },
    total=False,
)


class Schedule(ScheduleKeys, Layers):
    name: str
    description: str
    job: str
    when: str | list[str] | None
    zone: str
    calendar: str | None
    enabled: bool
    params: dict[str, Any]
    state: ScheduleState
    reason: str | None
    next_at: Instant | None  # of the next firing that will run, or the end of the blackout that holds it
    meaning: str
    pause: Pause | None
    blackout: str | None  # that holds it now
    one_offs: list[OneOff]  # that are still to come
    recent: list[Outcome]  # newest first; in a list, only if asked for


class StateChange(TypedDict):
    at: Instant
    state: str  # a schedule's state, or deleted
    reason: str | None


class Firing(TypedDict):
    at: str  # RFC 3339, with the offset of the timetable's zone
    business_date: Day
    moved: str | None


class Preview(TypedDict):
    meaning: str
    firings: list[Firing]
    warnings: list[str]


class Change(TypedDict):
    kind: str  # calendar, schedule or blackout
    name: str
    action: str  # create, update, rename or delete
    renamed_from: str | None
    before: Keys | None
    after: Keys | None
    next_before: Instant | None
    next_after: Instant | None


class Period(TypedDict):
    """A period whose firing a change has moved past the present, in one direction or the other."""

    schedule: str
    period: str  # such as 2027-01-25, or January 2027
    # skipped, since it has had its run; again, if a second was asked for; kept at its old time; late, and run at once;
    # or missed
    outcome: str
    at: Instant  # of the firing in the new timetable
    kept_at: Instant | None  # when it runs instead
    run: str | None  # that it has had
    firings: int  # more than 1 if the entry sums up several, of which it gives the first
    sentence: str


class Left(TypedDict):
    """Schedules that are not in the definitions that were applied, and still fire."""

    source: str
    applied: bool  # false for a file that was applied along with these earlier, and not now
    schedules: list[str]
    sentence: str


class Saved(TypedDict):
    changes: list[Change]
    periods: list[Period]  # the gravest first
    more_periods: int  # beyond the 1,000 that are listed
    left: list[Left]
    differences: list[str]  # from the definitions, that an `apply` leaves: edits, and what is not pruned
    differs: bool  # it has changes or differences
    warnings: list[Problem]
    replanned: int  # schedules


class Exported(TypedDict):
    calendars: dict[str, Keys]
    schedules: dict[str, Keys]
    blackouts: NotRequired[dict[str, Keys]]  # if there are any


class Replanning(TypedDict):
    left: int  # schedules whose plans are still to be brought up to date


class Changed(TypedDict):
    changed: list[str]


class Backfilled(TypedDict):
    runs: list[str]
    left_out: dict[str, int]  # by the reason, such as succeeded


class RemovedJob(TypedDict):
    name: str
    schedules: list[str]  # its default schedules, as tenant/name
    settled: int  # the firings that those had missed
    warnings: list[Problem]  # of what still needs it


class Cancelled(TypedDict):
    cancelled: int  # runs

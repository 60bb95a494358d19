"""The first day on which SwiftMQ's faults made a schedule fire otherwise than it does here."""

from collections.abc import Iterator
from datetime import UTC, date, datetime, time, timedelta
from functools import lru_cache
from typing import NamedTuple
from zoneinfo import ZoneInfo

from ....timetable import Calendar, Timetable
from .times import DAY, Expression

_LOOK_AHEAD = timedelta(days=730)  # SwiftMQ's
_DAYS_COMPARED = 8 * 366
_ONE_DAY = timedelta(days=1)
_ONE_SECOND = timedelta(seconds=1)


class Plan(NamedTuple):
    timetable: Timetable
    expression: Expression
    zone: ZoneInfo
    calendar: Calendar | None
    first_day: date | None
    last_day: date | None
    max_runtime: int | None
    window: bool

    def is_open(self, day: date) -> bool:
        in_bounds = (self.first_day or date.min) <= day <= (self.last_day or date.max)
        return in_bounds and (self.calendar is None or self.calendar.is_open(day))

    def day_after(self, instant: datetime) -> date | None:
        """The local day of the next firing."""
        firing = self.timetable.next_after(instant.timestamp())
        return datetime.fromtimestamp(firing, self.zone).date() if firing else None

    def day_from(self, day: date) -> date | None:
        return self.day_after(datetime.combine(day, time(), self.zone).astimezone(UTC) - _ONE_SECOND)


def differences(plan: Plan, today: date) -> Iterator[str]:
    first = plan.day_from(today)
    if first is None:
        yield "it has no firing left, so it will be expired"
        return
    second = plan.day_from(first + _ONE_DAY) if first < date.max else None
    last_slot = plan.expression.slots[-1]

    def differs(day: date, cause: str) -> str:
        return f"first differs on {day}: SwiftMQ {cause}"

    if plan.expression.loses_midnight:
        yield differs(first, "read the stop 24:00 as 00:00, and ran it once a day")
    elif last_slot >= DAY and (day := _first_edge(plan, today)):
        yield differs(day, "ran the slots past midnight early on each open day, not on the morning after it")
    if distant := next(
        (to for since, to in ((today, first), (first, second)) if to and to - since > _LOOK_AHEAD), None
    ):
        yield differs(distant, "looked only 730 days ahead, and let the schedule expire")
    if second and plan.max_runtime and last_slot % DAY + plan.max_runtime >= DAY:
        which = "the window, which ends" if plan.window else "any run that went"
        yield differs(second, f"skipped the same slot on the next day after {which} past midnight")
    for change, day in _clock_changes(plan.zone, today):
        if plan.day_after(change - _ONE_SECOND) == day:
            yield differs(day, "counted seconds from midnight, so a clock change shifted that day's next start")
            break


def _first_edge(plan: Plan, today: date) -> date | None:
    """The first day that is open when the day before was not, or the other way round."""
    if plan.calendar is None:
        after_last = plan.last_day + _ONE_DAY if plan.last_day and plan.last_day < date.max else None
        return next((day for day in (plan.first_day, after_last) if day and day >= today), None)
    start = max(today, plan.first_day or today).toordinal()
    days = map(date.fromordinal, range(start, min(start + _DAYS_COMPARED, date.max.toordinal())))
    return next((day for day in days if plan.is_open(day) != plan.is_open(day - _ONE_DAY)), None)


@lru_cache(maxsize=8)
def _clock_changes(zone: ZoneInfo, today: date) -> list[tuple[datetime, date]]:
    """Each coming change of the zone's clock, with its local day."""

    def offset(instant: datetime) -> timedelta | None:
        return instant.astimezone(zone).utcoffset()

    changes = []
    start = datetime.combine(today, time(), zone).astimezone(UTC)
    for instant in (start + _ONE_DAY * number for number in range(_DAYS_COMPARED)):
        before = offset(instant)
        if offset(instant + _ONE_DAY) != before:
            while offset(instant) == before:
                instant += timedelta(minutes=15)
            changes.append((instant, instant.astimezone(zone).date()))
    return changes

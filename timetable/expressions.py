"""What every expression comes down to: a set of days, and the firings of one such day."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from datetime import date, datetime
from math import gcd
from zoneinfo import ZoneInfo

from .days import FIRST_YEAR, MAX_DAY, Days, Listed, new_year
from .durations import format_duration
from .english import join, runs, stride, time_of_day
from .rules import EVERY_DAY, InYears, Recurring, recurring
from .spans import Span, Times, once_each, whenever_shown
from .zones import DAY, EPOCH_DAY, LATEST, SETTLED_YEAR, Clock, clock_on, local_day

HOUR = 3600
WEEK = 7 * DAY


class Expression(ABC):
    __slots__ = ()

    @abstractmethod
    def days(self) -> Days:
        """The days on which it may fire."""

    @abstractmethod
    def spans(self, day: int, clock: Clock) -> list[Span]:
        """The firings that belong to one of those days. No span is empty."""

    @abstractmethod
    def explain(self) -> str: ...

    @property
    def passes_midnight(self) -> bool:
        return False


@dataclass(frozen=True, slots=True)
class WallTimes(Expression):
    """`at`, words and cron."""

    rule: Recurring | InYears
    times: Times
    fixed: bool = True

    def days(self) -> Days:
        return self.rule

    def spans(self, day: int, clock: Clock) -> list[Span]:
        return once_each(self.times, clock) if self.fixed else whenever_shown(self.times, clock)

    def explain(self) -> str:
        return f"{_explain_times(self.times)}, {self.rule.explain()}"


@dataclass(frozen=True, slots=True)
class Once(Expression):
    day: int
    second: int

    def days(self) -> Days:
        return Listed([(self.day, self.day)])

    def spans(self, day: int, clock: Clock) -> list[Span]:
        return once_each(Times((self.second,)), clock)

    def explain(self) -> str:
        return f"once, on {date.fromordinal(self.day)} at {time_of_day(self.second)}"


@dataclass(frozen=True, slots=True)
class Repeat(Expression):
    start: int
    stop: int
    delay: int
    limit: int | None
    zone: ZoneInfo

    @property
    def passes_midnight(self) -> bool:
        return not self.start <= self.stop < DAY

    def days(self) -> Days:
        return recurring(EVERY_DAY)

    def spans(self, day: int, clock: Clock) -> list[Span]:
        if not clock.exists:
            return []
        opens = clock.instant(self.start)
        closes = (clock_on(self.zone, day + 1) if self.passes_midnight else clock).instant(self.stop % DAY)
        offsets = range(0, closes - opens + 1, self.delay)[: self.limit]
        skipped = clock.change - clock.midnight <= self.start < clock.change - clock.new_midnight
        return [Span(opens, Times(offsets), 0, len(offsets), self.start if skipped else None)]

    def explain(self) -> str:
        stop = time_of_day(self.stop) + (" the next day" if self.stop < self.start else "")
        limit = f", the first {self.limit} only" if self.limit else ""
        return f"every {format_duration(self.delay)} from {time_of_day(self.start)} to {stop}{limit}, every day"


@dataclass(frozen=True, slots=True)
class Interval(Expression):
    """`every`, and a `once` that is given with its offset. Its wall-clock times differ from day to day."""

    instants: range
    zone: ZoneInfo

    def days(self) -> Days:
        origin, period = self.instants.start, self.instants.step
        first = local_day(origin, self.zone)
        if period <= DAY:
            return Listed([(first, first if len(self.instants) == 1 else MAX_DAY)])
        # Within the week it only ever touches multiples of this, which is how `every 2w` can miss a calendar for good.
        weekly = gcd(period, WEEK)
        cover = None if weekly == period else Interval(range(origin, LATEST, weekly), self.zone).days()
        return _DaysOfInstants(self.instants, self.zone, cover)

    def spans(self, day: int, clock: Clock) -> list[Span]:
        spans = []
        for midnight, low, high in clock.stretches() if clock.changes else [(clock.midnight, 0, DAY)]:
            if found := _between(self.instants, midnight + low, midnight + high):
                seconds = range(found.start - midnight, found.stop - midnight, found.step)
                spans.append(Span(midnight, Times(seconds), 0, len(seconds)))
        return spans

    def explain(self) -> str:
        origin = datetime.fromtimestamp(self.instants.start, self.zone).isoformat(" ")
        if len(self.instants) == 1:
            return f"once, at {origin}"
        since = origin if self.instants.start else "the Unix epoch"
        return f"every {format_duration(self.instants.step)} of elapsed time, counted from {since}"


def _between(instants: range, low: int, high: int) -> range:
    """Those from `low` up to but not including `high`."""
    first = max(instants.start, low + (instants.start - low) % instants.step)
    return range(first, min(high, instants.stop), instants.step)


class _DaysOfInstants(Days):
    __slots__ = ("_instants", "_zone")

    def __init__(self, instants: range, zone: ZoneInfo, cover: Days | None) -> None:
        super().__init__(range(datetime.fromtimestamp(instants.start, zone).year, 10_000), cover=cover)
        self._instants = instants
        self._zone = zone

    @property
    def breaks(self) -> frozenset[int]:
        return frozenset((self.years.start, *range(FIRST_YEAR, SETTLED_YEAR)))

    def _compute(self, year: int) -> int:
        start, end = new_year(year), new_year(year + 1)
        nearby = _between(self._instants, (start - 1 - EPOCH_DAY) * DAY, (end + 1 - EPOCH_DAY) * DAY)
        days = {local_day(instant, self._zone) for instant in nearby}
        return sum(1 << day - start for day in days if start <= day < end)


def _explain_times(times: Times) -> str:
    if times.size <= 6 or (times.steps == (0,) and any(block % HOUR for block in times.blocks)):
        return f"at {join([time_of_day(times.nth(index)) for index in range(times.size)])}"
    hours = [block // HOUR for block in times.blocks]
    period = stride([*times.steps, times.steps[0] + HOUR]) or (HOUR if len(times.steps) == 1 else None)
    if period and (hour_step := stride(hours) or len(hours) == 1) and (hour_step == 1 or period == HOUR):
        first, last = times.nth(0), times.nth(times.size - 1)
        return f"every {format_duration(period * hour_step)} from {time_of_day(first)} to {time_of_day(last)}"
    minutes = sorted({step // 60 for step in times.steps})
    seconds = sorted({step % 60 for step in times.steps})
    fields = [] if seconds == [0] else [_explain_field("second", seconds, 60)]
    return "at " + " of ".join([*fields, _explain_field("minute", minutes, 60), _explain_field("hour", hours, 24)])


def _explain_field(unit: str, values: list[int], possible: int) -> str:
    if len(values) == possible:
        return f"every {unit}"
    return f"{unit}{'s' if len(values) > 1 else ''} {runs(values, str)}"

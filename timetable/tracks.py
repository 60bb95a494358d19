"""The one evaluation path: walk a plan's days, and ask the expression for the firings of each."""

from collections.abc import Iterable, Iterator
from datetime import date
from functools import lru_cache
from heapq import merge
from itertools import groupby
from typing import NamedTuple
from zoneinfo import ZoneInfo

from .days import FULL_CYCLE, new_year
from .expressions import Expression, Interval
from .plans import Plan
from .spans import Span, once_each
from .zones import FIRST_DAY, LAST_DAY, SETTLED_YEAR, Clock, clock_on, local_day


class Origin(NamedTuple):
    """Where a firing comes from."""

    day: int
    landed_on: int
    skipped: int | None


def union(streams: Iterable[Iterator[int]]) -> Iterator[int]:
    return (instant for instant, _ in groupby(merge(*streams)))


class Track:
    """The firings of one expression in a zone, on the days of a plan. Instants are whole epoch seconds."""

    __slots__ = ("_gathers", "_passes_midnight", "expression", "plan", "zone")

    def __init__(self, expression: Expression, plan: Plan, zone: ZoneInfo) -> None:
        self.expression = expression
        self.plan = plan
        self.zone = zone
        self._passes_midnight = expression.passes_midnight
        # Other expressions have the same times every day, so what is moved to a day brings no new times.
        self._gathers = bool(plan.direction) and isinstance(expression, Interval)

    def next_after(self, instant: int) -> int | None:
        day, spans = self._seek(self._start(instant, 1), 1)
        while spans:
            best = None
            for span in spans:  # quicker than min(), and this is the scheduler's inner loop
                found = span.next_after(instant)
                if found is not None and (best is None or found < best):
                    best = found
            if best is not None:
                return best
            day, spans = self._seek(day + 1, 1)
        return None

    def last_until(self, instant: int) -> int | None:
        day, spans = self._seek(self._start(instant, -1), -1)
        while spans:
            if found := [at for span in spans if (at := span.last_until(instant)) is not None]:
                return max(found)
            day, spans = self._seek(day - 1, -1)
        return None

    def after(self, instant: int) -> Iterator[int]:
        # Most callers take one firing, which is found sooner without the iterators below.
        if (last := self.next_after(instant)) is None:
            return
        yield last
        day, spans = self._seek(self._start(last, 1), 1)
        while spans:
            firings = spans[0].after(last) if len(spans) == 1 else union([span.after(last) for span in spans])
            for last in firings:  # each day goes on from the last firing, so none comes twice
                yield last
            day, spans = self._seek(day + 1, 1)

    def spans_within(self, after: int, until: int) -> Iterator[Span]:
        """Cut to after < firing <= until. They may overlap."""
        last = self._start(until, -1)
        for day in self.plan.between(self._start(after, 1), last):
            clipped = (span.within(after, until) for span in self._spans(day, clock_on(self.zone, day)))
            yield from (span for span in clipped if span.start < span.stop)

    def origins(self, firing: int) -> Iterator[Origin]:
        """What fires at this instant, latest day first."""
        for day in range(self._start(firing, -1), self._start(firing - 1, 1) - 1, -1):
            if not self.plan.has(day):
                continue
            clock = clock_on(self.zone, day)
            for origin in self.plan.origins(day) if self.plan.direction else (day,):
                spans = [span for span in self._spans_from(origin, day, clock) if span.last_until(firing) == firing]
                if spans:
                    yield Origin(origin, day, spans[0].skipped if spans[0].first == firing else None)

    def _start(self, instant: int, step: int) -> int:
        """The day on which to begin a search from an instant."""
        day = local_day(instant, self.zone)
        if not FIRST_DAY <= day <= LAST_DAY:
            return min(max(day, FIRST_DAY), LAST_DAY)
        if (step > 0 and self._passes_midnight) or clock_on(self.zone, day).changes:
            return min(max(day - step, FIRST_DAY), LAST_DAY)
        return day

    def _seek(self, start: int, step: int) -> tuple[int, list[Span]]:
        """The first day with firings, going from `start` by `step`, and its spans. No spans means no such day."""
        plan, zone = self.plan, self.zone
        horizon = 0
        while day := plan.first_from(start) if step > 0 else plan.last_until(start):
            if not FIRST_DAY <= day <= LAST_DAY:
                break
            clock = clock_on(zone, day)
            start = day + step
            if spans := self._spans(day, clock):
                # Clocks that go back across midnight shuffle two days together.
                if clock.changes and FIRST_DAY <= start <= LAST_DAY and plan.has(start):
                    return day, spans + self._spans(start, clock_on(zone, start))
                return day, spans
            if day > (horizon := horizon or self._horizon(day)):
                break
        return 0, []

    def _horizon(self, day: int) -> int:
        """When days without a firing, such as those of `* 2` that have no 02:00, are sure to go on for good."""
        if self.plan.cover:
            return LAST_DAY
        return new_year(min(max(date.fromordinal(day).year, SETTLED_YEAR, *self.plan.breaks) + FULL_CYCLE, 10_000))

    def _spans(self, day: int, clock: Clock) -> list[Span]:
        return _gathered(self, day) if self._gathers else self.expression.spans(day, clock)

    def _spans_from(self, origin: int, day: int, clock: Clock) -> list[Span]:
        """The firings that `origin` sends to `day`, at the same wall-clock times."""
        if origin == day or not self._gathers:
            return self.expression.spans(day, clock)
        own = self.expression.spans(origin, clock_on(self.zone, origin))
        return [moved for span in own for moved in once_each(span.times, clock)]


@lru_cache(maxsize=1024)
def _gathered(track: Track, day: int) -> list[Span]:
    clock = clock_on(track.zone, day)
    return list({span for origin in track.plan.origins(day) for span in track._spans_from(origin, day, clock)})

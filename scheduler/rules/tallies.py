"""A job's recent past by the minute: how many attempts ended, how long they took, and how many runs waited."""

import math
from bisect import bisect_right
from collections import Counter
from collections.abc import Iterable, Mapping

import msgspec

MINUTES = 60
SHORTEST = 0.0001  # the upper bound of the first bucket, in seconds
GROWTH = 1.05  # from one bucket to the next, and so the error of a percentile

Histogram = dict[int, int]  # counts, by bucket


class Summary(msgspec.Struct):
    """The part of a tally that a list of all jobs reads. Minutes count from the Unix epoch."""

    ended: dict[int, int] = {}
    waiting: dict[int, int] = {}
    p50: float | None = None
    p95: float | None = None

    def in_last(self, minutes: int, now: float) -> float:
        """How many attempts ended. The oldest minute counts by the part of it that is within the span."""
        present, part = divmod(now / 60, 1)
        whole = sum(count for minute, count in self.ended.items() if present - minutes < minute <= present)
        return whole + self.ended.get(int(present) - minutes, 0) * (1 - part)


class Tally(Summary):
    """It keeps the latest minutes in which any attempt ended, so a daily job has its last 60 days."""

    durations: dict[int, Histogram] = {}

    def add(self, minute: int, seconds: Iterable[float]) -> None:
        self.durations[minute] = merged([self.durations.get(minute, {}), histogram(seconds)])
        self.durations = _latest(self.durations)
        self.ended = {each: sum(counts.values()) for each, counts in self.durations.items()}
        self.p50, self.p95 = percentiles(merged(self.durations.values()))

    def note_waiting(self, minute: int, count: int) -> None:
        """Each scheduler counts for itself, and the highest count stands."""
        self.waiting[minute] = max(count, self.waiting.get(minute, 0))
        self.waiting = {each: runs for each, runs in self.waiting.items() if abs(each - minute) <= MINUTES}


def _latest(by_minute: Mapping[int, Histogram]) -> dict[int, Histogram]:
    return {minute: by_minute[minute] for minute in sorted(by_minute)[-MINUTES - 1 :]}


def histogram(seconds: Iterable[float]) -> Histogram:
    """One search for each bucket, where a logarithm for each attempt would slow a busy scheduler."""
    values, counts, first = sorted(seconds), Histogram(), 0
    while first < len(values):
        bucket = math.ceil(math.log(max(values[first], SHORTEST) / SHORTEST, GROWTH))
        end = bisect_right(values, SHORTEST * GROWTH**bucket, first + 1)
        counts[bucket] = counts.get(bucket, 0) + end - first
        first = end
    return counts


def merged(histograms: Iterable[Histogram]) -> Histogram:
    total: Counter[int] = Counter()
    for each in histograms:
        total.update(each)
    return dict(total)


def percentiles(counts: Histogram) -> tuple[float | None, float | None]:
    """The 50th and the 95th, each as the upper bound of its bucket."""

    def percentile(percent: int) -> float | None:
        left = math.ceil(sum(counts.values()) * percent / 100)
        for bucket in sorted(counts):
            if (left := left - counts[bucket]) <= 0:
                return round(SHORTEST * GROWTH**bucket, 6)
        return None

    return percentile(50), percentile(95)

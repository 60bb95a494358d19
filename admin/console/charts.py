"""The geometry of the bar charts. Lengths are percentages of the chart, so it fits any width."""

import math
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta
from typing import NamedTuple

from ...config import answers as a
from ..wording import counted
from .display import duration, label, look

TALLEST = 86  # which leaves room for a sign above
THINNEST = 3  # so that one failure among a million successes can be seen
STACKING = ("good", "idle", "busy", "warn", "bad", "ahead")
SIGNS = {"bad": "\N{MULTIPLICATION SIGN}", "warn": "!"}
FEWEST_SLOTS = 25
TICK_BUCKETS = 6

TICK_MINUTES = 30

Minutes = Sequence[a.QueueMinute]


@dataclass(frozen=True, slots=True)
class Bar:
    x: float
    width: float
    pieces: list[tuple[str, float, float]]  # tone, top and height, from the ground up
    at: a.Instant
    says: str
    until: a.Instant | None = None
    run_id: str | None = None

    @property
    def sign(self) -> tuple[str, str] | None:
        """The tone and the character that mark trouble for those who cannot tell colours apart."""
        tones = {tone for tone, _, _ in self.pieces}
        return next(((tone, sign) for tone, sign in SIGNS.items() if tone in tones), None)


@dataclass(frozen=True, slots=True)
class Timeline:
    bars: list[Bar]
    now: float
    ticks: list[tuple[float, a.Instant]]
    firings: int


def stack(amounts: Mapping[str, float], most: float) -> list[tuple[str, float, float]]:
    heights = {tone: max(THINNEST, TALLEST * amounts[tone] / most) for tone in STACKING if tone in amounts}
    squeeze = min(1.0, TALLEST / (sum(heights.values()) or 1))
    pieces, top = [], 100.0
    for tone, height in heights.items():
        top -= height * squeeze
        pieces.append((tone, top, height * squeeze))
    return pieces


def timeline(overview: a.Overview) -> Timeline:
    buckets, step = overview["buckets"], timedelta(seconds=overview["bucket_seconds"])
    start, span = datetime.fromisoformat(buckets[0]["at"]), step * len(buckets)
    most = max(sum(bucket["runs"].values()) + bucket["firings"] for bucket in buckets)
    bars, width = [], 100 / len(buckets)
    for place, bucket in enumerate(buckets):
        tones = Counter(ahead=bucket["firings"])
        for state, number in bucket["runs"].items():
            tones[look(state).tone] += number
        says = [f"{number:,} {label(state).lower()}" for state, number in bucket["runs"].items() if number]
        if bucket["firings"]:
            says.append(f"{counted(bucket['firings'], 'firing')} to come")
        if says:
            until = (start + step * (place + 1) - timedelta.resolution).isoformat() if bucket["runs"] else None
            bars.append(Bar(place * width, width, stack(+tones, most), bucket["at"], ", ".join(says), until))
    return Timeline(
        bars,
        100 * ((datetime.fromisoformat(overview["now"]) - start) / span),
        [(place * width, buckets[place]["at"]) for place in range(0, len(buckets), TICK_BUCKETS)],
        sum(bucket["firings"] for bucket in buckets),
    )


def durations(runs: Sequence[a.Run]) -> list[Bar]:
    """`runs` are newest first, and the newest is drawn at the right."""
    most = max((run["duration"] or 0 for run in runs), default=0) or math.inf
    width = 100 / max(len(runs), FEWEST_SLOTS)
    return [
        Bar(
            100 - (place + 1) * width,
            width,
            stack({look(run["state"]).tone: run["duration"] or 0}, most),
            run["planned_at"],
            label(run["state"]).lower() + (f" after {duration(run['duration'])}" if run["duration"] else ""),
            run_id=run["id"],
        )
        for place, run in enumerate(runs)
    ]


class Chart(NamedTuple):
    """The last hour, with a bar for each minute."""

    title: str
    peak: str | None  # what the tallest bar stands for
    bars: list[Bar]
    ticks: list[tuple[float, a.Instant]]


def queue_waiting(minutes: Minutes) -> Chart:
    return _by_minute(
        "Waiting", minutes, lambda each: {"busy": each["waiting"]}, lambda each: counted(each["waiting"], "run")
    )


def queue_ended(minutes: Minutes) -> Chart:
    def says(minute: a.QueueMinute) -> str:
        return counted(minute["ended"], "attempt")

    return _by_minute("Ended in a minute", minutes, lambda each: {"idle": each["ended"]}, says)


def queue_durations(minutes: Minutes) -> Chart:
    def amounts(minute: a.QueueMinute) -> dict[str, float]:
        return {"busy": minute["p50"] or 0, "ahead": (minute["p95"] or 0) - (minute["p50"] or 0)}

    def says(minute: a.QueueMinute) -> str:
        return f"p50 {duration(minute['p50'] or 0)}, p95 {duration(minute['p95'] or 0)}"

    return _by_minute("Duration", minutes, amounts, says)


def _by_minute(
    title: str,
    minutes: Minutes,
    amounts: Callable[[a.QueueMinute], Mapping[str, float]],
    says: Callable[[a.QueueMinute], str],
) -> Chart:
    """`amounts` gives the pieces of a minute's bar, by their tones."""
    tallest, width = max(minutes, key=lambda each: sum(amounts(each).values())), 100 / len(minutes)
    most = sum(amounts(tallest).values())
    bars = [
        Bar(place * width, width, stack(pieces, most), minute["at"], says(minute))
        for place, minute in enumerate(minutes)
        if (pieces := {tone: amount for tone, amount in amounts(minute).items() if amount})
    ]
    ticks = [(place * width, minutes[place]["at"]) for place in range(0, len(minutes), TICK_MINUTES)]
    return Chart(title, says(tallest) if most else None, bars, [*ticks, (100.0, minutes[-1]["at"])])

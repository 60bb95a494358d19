"""The geometry of the bar charts. Lengths are percentages of the chart, so it fits any width."""

import math
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta

from ...config import answers as a
from ..wording import counted
from .display import duration, label, look

TALLEST = 86  # which leaves room for a sign above
THINNEST = 3  # so that one failure among a million successes can be seen
STACKING = ("good", "idle", "busy", "warn", "bad", "ahead")
SIGNS = {"bad": "\N{MULTIPLICATION SIGN}", "warn": "!"}
FEWEST_SLOTS = 25
TICK_BUCKETS = 6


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

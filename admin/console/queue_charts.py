"""The charts of the last hour, with a bar for each minute."""

from collections.abc import Callable, Mapping, Sequence
from typing import NamedTuple

from ...config import answers as a
from ..wording import counted
from .charts import Bar, stack
from .display import duration

TICK_MINUTES = 30

Minutes = Sequence[a.QueueMinute]


class Chart(NamedTuple):
    title: str
    peak: str | None  # what the tallest bar stands for
    bars: list[Bar]
    ticks: list[tuple[float, a.Instant]]


def waiting(minutes: Minutes) -> Chart:
    return _chart(
        "Waiting", minutes, lambda each: {"busy": each["waiting"]}, lambda each: counted(each["waiting"], "run")
    )


def ended(minutes: Minutes) -> Chart:
    def says(minute: a.QueueMinute) -> str:
        return counted(minute["ended"], "attempt")

    return _chart("Ended in a minute", minutes, lambda each: {"idle": each["ended"]}, says)


def durations(minutes: Minutes) -> Chart:
    def amounts(minute: a.QueueMinute) -> dict[str, float]:
        return {"busy": minute["p50"] or 0, "ahead": (minute["p95"] or 0) - (minute["p50"] or 0)}

    def says(minute: a.QueueMinute) -> str:
        return f"p50 {duration(minute['p50'] or 0)}, p95 {duration(minute['p95'] or 0)}"

    return _chart("Duration", minutes, amounts, says)


def _chart(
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

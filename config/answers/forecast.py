"""Blackouts, firings that are skipped or moved, and the forecast."""

from typing import NotRequired

from typing_extensions import TypedDict

from .common import Day, Instant
from .definitions import Layers, OneOff

# `from` is a keyword, so these cannot be written as classes.
Span = TypedDict("Span", {"from": Instant, "to": Instant})
BlackoutKeys = TypedDict(
    "BlackoutKeys", {"from": str, "to": str, "zone": str, "schedules": list[str], "description": NotRequired[str]}
)


class Blackout(BlackoutKeys, Layers):
    name: str
    meaning: str
    state: str  # active, coming or over
    spans: list[Span]  # the one that holds now, and the next few


class Expected(TypedDict):
    """A firing that is still to come, or several in a row of a schedule that fires often."""

    schedule: str
    job: str
    at: Instant  # when it starts at the earliest, without its jitter
    planned_at: Instant  # its time by the timetable
    business_date: Day
    firings: int
    through: Instant | None  # the planned time of the last of several
    note: str | None  # why it starts at another time, or not at all
    waits_for: list[str]  # the steps that it follows, and then its signals and approval


class BlackoutSpan(Span):
    name: str
    schedules: list[str]  # empty for the whole tenant


class Forecast(Span):
    zone: str  # of the days by which frequent firings are summed up
    runs: list[Expected]  # by time
    skipped: list[Expected]  # by a person, a blackout, or a run that has done their work
    blackouts: list[BlackoutSpan]


class ForecastDay(TypedDict):
    day: Day
    runs: int
    skipped: int
    schedules: list[str]  # the first few, the rarest first
    more_schedules: int
    blackouts: list[str]


class OneOffMade(OneOff):
    schedule: str
    sentence: str

"""Flows, and their firings."""

from typing_extensions import TypedDict

from .common import Day, Instant, RunState
from .runs import Run


class Flow(TypedDict):
    name: str  # of its first root; any of its steps may be given in its place
    steps: list[str]  # each after those that it follows
    roots: list[str]
    date: Day | None  # of its latest firing
    state: str | None  # of that: scheduled, running, waiting, failed, stopped or succeeded


class FlowStep(TypedDict):
    name: str
    job: str
    after: list[str]
    after_failure: list[str]
    signals: list[str]
    approval: bool
    run: Run | None
    due_at: Instant | None  # of a root's firing that is still to come
    usual_duration: float | None  # in seconds
    finishes_at: Instant | None  # as expected, if it has yet to


class FlowSignal(TypedDict):
    name: str
    date: Day
    given_at: Instant | None
    given_by: str | None


class FlowDetail(TypedDict):
    name: str
    date: Day
    state: str | None  # None if the date has no firing
    steps: list[FlowStep]
    signals: list[FlowSignal]
    finishes_at: Instant | None  # at the earliest, if it is under way and all its steps have succeeded before
    critical_path: list[str]


class FlowCell(TypedDict):
    id: str
    state: RunState


class FlowFiring(TypedDict):
    date: Day
    planned_at: Instant
    state: str | None
    runs: dict[str, FlowCell]  # by step


class Signalled(TypedDict):
    name: str
    date: Day
    schedules: list[str]  # that wait for it
    new: bool  # false if it had been given before

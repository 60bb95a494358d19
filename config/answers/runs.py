"""Runs, their logs, and why a firing ran or did not."""

from typing import Any

from typing_extensions import TypedDict

from .common import Day, Instant, RunState, Trigger


class Progress(TypedDict):
    fraction: float | None
    note: str | None


class Run(TypedDict):
    id: str
    schedule: str | None
    job: str
    state: RunState
    reason: str | None
    # time, retry, pause, blackout, earlier_run, prerequisite, signal, approval, lock, limit, worker or slot
    waiting_for: str | None
    blocked_by: str | None  # the run that holds it up in its flow, or the lost run that keeps the lock it waits for
    trigger: Trigger
    planned_at: Instant
    business_date: Day
    started_at: Instant | None
    finished_at: Instant | None
    duration: float | None  # of the latest attempt, in seconds, once it has finished
    attempts: int
    next_attempt_at: Instant | None
    result: Any
    params: dict[str, Any]
    progress: Progress | None
    worker: str | None
    firings: int  # more than 1 for a stretch of missed firings
    through: Instant | None  # the last of those
    parent: str | None  # the run that enqueued it
    requested_by: str | None
    key: str | None
    trial: bool  # a manual run with other parameters, which moves no last success and fires no follower
    stands_for: list[str]  # earlier runs for the same work, which its success settles


class KeptLock(TypedDict):
    """The lock of a lost attempt, which may still be at work."""

    name: str
    until: Instant | None  # when its max runtime and grace have passed
    waiting: int  # runs
    waiting_runs: list[str]  # the first ten


class Attempt(TypedDict):
    number: int
    worker: str | None
    state: str
    reason: str | None
    started_at: Instant | None
    finished_at: Instant | None
    stack: str | None


class Step(TypedDict):
    state: RunState
    at: Instant
    attempt: int
    worker: str | None
    reason: str | None


class RunDetail(Run):
    attempt_list: list[Attempt]
    steps: list[Step]
    stack: str | None  # of the latest attempt
    alert: int | None  # the id of the alert that it keeps open, until it succeeds or is settled
    kept_lock: KeptLock | None
    children: dict[str, int]  # by state, the runs that it enqueued and theirs, less those that are detached


class Child(TypedDict):
    id: str
    job: str
    state: RunState
    reason: str | None
    result: Any


class Retried(RunDetail):
    advice: str | None  # if the retry may do less than was meant


class LogPart(TypedDict):
    attempt: int
    text: str


class Logs(TypedDict):
    parts: list[LogPart]
    next_offset: str  # ask from here for what follows
    more: bool  # more can be read at once
    finished: bool  # the run has finished, and this is the end of its log


class Why(TypedDict):
    schedule: str
    at: Instant | None  # the instant that the sentence is about
    # ran, running, waiting, skipped, missed, closed_day, moved, paused, disabled, error, not_created, outside_span,
    # blackout, no_firing, upcoming, pruned or unknown
    verdict: str
    sentence: str
    run: Run | None


class Enqueued(TypedDict):
    runs: list[str]

"""Jobs and workers."""

from typing import Any

from typing_extensions import TypedDict

from .common import Instant, Keys, Problem


class JobPause(TypedDict):
    by: str
    at: Instant
    note: str | None
    until: Instant | None
    all_tenants: bool


class JobPaused(TypedDict):
    """What pausing or resuming a job came to."""

    job: str
    changed: bool
    pause: JobPause | None  # the one that now holds in this tenant
    running: int  # attempts that had begun, and go on


class Job(TypedDict):
    name: str  # group/job
    group: str
    description: str
    parameters: dict[str, Any]  # JSON Schema
    online: bool
    pause: JobPause | None
    workers: list[str]
    scope: str
    max_runtime: float | None  # seconds
    stop_grace: float | None
    retries: int
    retry_delay: float | None
    concurrency: int | None
    idempotent: bool
    window: bool
    regardless: bool
    default_schedule: Keys | None
    registered_at: Instant


class Limit(TypedDict):
    name: str
    jobs: list[str]
    per: str | None
    rate: str | None  # these three are in force
    burst: int | None
    concurrency: int | None
    declared: dict[str, Any]  # the same three, as the jobs have them
    changed_by: str | None
    changed_at: Instant | None
    running: int  # attempts of this tenant


class Group(TypedDict):
    name: str
    description: str
    broker_user: str | None
    online: bool
    jobs: list[str]
    workers: list[str]


class Worker(TypedDict):
    id: str
    host: str
    pid: int
    state: str  # live, draining, drained, left or lost; or silent, if it has not been heard for a lease
    drained_by: str | None
    labels: list[str]
    groups: list[str]
    jobs: list[str]
    running: int  # attempts of this tenant
    started_at: Instant
    seen_at: Instant


class Drained(TypedDict):
    workers: list[Worker]
    warnings: list[Problem]  # of jobs that no other worker offers

"""Alerts and their channels, the status and the overview."""

from typing import Any

from typing_extensions import TypedDict

from .common import Instant
from .runs import KeptLock


class Alert(TypedDict):
    id: int
    tenant: str
    kind: str
    subject: str
    title: str
    message: str
    state: str  # open, recovered or dismissed
    run_id: str | None
    recipient: str | None  # set for the notice to whoever pressed "run now"
    count: int  # the firings or requests whose work was not done; without runs, how often it was raised
    runs: int  # that keep it open; one run may stand for many missed firings
    kept_lock: KeptLock | None
    first_at: Instant
    last_at: Instant
    recovered_at: Instant | None
    dismissed_at: Instant | None


class LeftOpen(TypedDict):
    id: int
    reason: str


class Dismissed(TypedDict):
    dismissed: int  # alerts
    settled: int  # firings or requests
    runs: list[str]  # the first 100 that were settled
    left_open: list[LeftOpen]


class Channel(TypedDict):
    name: str
    url: str  # with its secrets hidden
    default: bool  # it gets the alerts of schedules that name no channel
    failures: int  # in a row
    waiting: int  # notices that it has yet to get


class Status(TypedDict):
    healthy: bool
    problems: list[str]  # why it is not
    warnings: list[str]  # that do not make it unhealthy, such as that alerts go nowhere
    tenant: str
    now: Instant
    database: str  # sqlite or postgresql
    database_ok: bool
    broker_ok: bool
    trouble: str | None  # why this scheduler's last turn failed
    workers: int
    open_alerts: int
    undone: dict[str, int]  # the firings or requests whose work was not done, by the kind of their alert
    held_back: int  # runs that are due, and wait for a pause or a halt to end
    in_blackout: int  # and those that wait for a blackout to end
    paused_jobs: list[str]
    schedules: dict[str, int]  # by state
    runs: dict[str, int]  # the unfinished ones, by state


class Bucket(TypedDict):
    at: Instant  # when it begins
    runs: dict[str, int]  # by state, of those planned within it; each missed firing counts
    firings: int  # that are still to come


class Upcoming(TypedDict):
    schedule: str
    job: str
    at: Instant


class Overview(TypedDict):
    now: Instant
    bucket_seconds: int
    buckets: list[Bucket]  # from 24 hours ago to 24 hours ahead
    ended: dict[str, int]  # the firings or requests that ended in the last 24 hours, by state
    upcoming: list[Upcoming]  # the very next firings
    estimated: bool  # there was too much to count, so successes and coming firings are scaled up from samples


class Events(TypedDict):
    items: list[dict[str, Any]]  # as observers get them, with the routing `key` and the `position`
    position: int  # ask `after` this for what follows

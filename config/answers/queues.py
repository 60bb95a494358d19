"""What waits for each job, and how fast it goes."""

from typing_extensions import TypedDict

from .common import Instant
from .registry import JobPause


class Waiting(TypedDict):
    waiting_for: str  # slot, worker, pause, limit, lock, earlier_run, prerequisite or approval
    reason: str
    runs: int
    estimated: bool
    since: Instant  # when the oldest was due


class Queue(TypedDict):
    job: str
    pause: JobPause | None
    waiting: int  # runs that are due, and on no worker
    estimated: bool  # they were too many to count, so `waiting` is scaled up from a sample
    why: list[Waiting]  # the most runs first
    oldest: float | None  # the seconds for which the oldest has waited
    max_wait: float | None  # the seconds after which that raises an alert; null for never
    max_wait_is_set: bool
    later: int  # runs whose time, or that of their retry, is still to come
    later_estimated: bool
    running: int
    rate: float  # attempts that ended, a second, over the last minute
    last_hour: int  # attempts that ended
    p50: float | None  # seconds, of the attempts of the latest 60 minutes in which any ended; up to 5% too high
    p95: float | None


class QueueMinute(TypedDict):
    at: Instant  # when it begins
    waiting: int
    ended: int  # attempts
    p50: float | None
    p95: float | None


class QueueDetail(Queue):
    minutes: list[QueueMinute]  # the last hour, oldest first

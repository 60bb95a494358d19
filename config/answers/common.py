"""What answers of every topic are made of."""

from typing import Any, Generic, Literal, TypeVar

from typing_extensions import TypedDict  # pydantic cannot read the standard one before Python 3.12

T = TypeVar("T")

Instant = str  # RFC 3339, in UTC
Day = str  # 2027-09-30
Keys = dict[str, Any]  # spelled as in a definitions file

Role = Literal["enqueuer", "viewer", "operator", "admin"]
Trigger = Literal["schedule", "chain", "manual", "backfill", "enqueue", "close"]
ScheduleState = Literal["scheduled", "running", "paused", "disabled", "waiting_for_job", "expired", "error"]
RunState = Literal[
    "waiting", "starting", "running", "stopping",
    "succeeded", "failed", "timed_out", "stopped", "lost", "skipped", "missed",
]  # fmt: skip


class Page(TypedDict, Generic[T]):
    items: list[T]
    next_cursor: str | None


class Problem(TypedDict):
    path: list[str]
    message: str


class Error(TypedDict):
    code: str
    message: str
    problems: list[Problem]


class Failure(TypedDict):
    """The body of every answer that is not a success."""

    error: Error

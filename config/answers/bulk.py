"""Many runs at once: their total, their causes, and bulk actions on them."""

from typing import Any, Literal

from typing_extensions import TypedDict

from .common import Instant, Page, RunState
from .runs import Run

BulkVerb = Literal["retry", "stop", "resolve"]


class Total(TypedDict):
    total: int
    estimated: bool  # only ever above 10,000


class RunPage(Page[Run]):
    total: int | None  # on the first page, unless it was declined
    estimated: bool


class Cause(TypedDict):
    """Runs that ended in the same state, with reasons that differ only in their particulars."""

    id: str  # for the filter `cause`
    state: str
    pattern: str  # their reason, with * for each particular
    runs: int
    undone: int  # those of them that keep an alert open
    jobs: dict[str, int]  # the ten with the most runs
    first_at: Instant  # when they ended
    last_at: Instant
    example: str  # the id of a run
    reason: str | None  # of that run


class Causes(TypedDict):
    items: list[Cause]
    more: bool  # there are smaller ones beyond the limit


class BulkCount(TypedDict):
    total: int  # exact
    states: dict[RunState, int]
    jobs: dict[str, int]  # the ten with the most runs
    first_runs: list[str]  # the ids of the first ten
    settled: int  # have failed, but keep no alert open
    paused: int  # would wait, once retried, until their schedule or job is resumed
    not_counted: dict[str, int]  # further runs that match but are not for this action, by the reason


class BulkCounted(BulkCount):
    id: int | None  # of the bulk action to start; none for a dry run, or if no run was counted


class BulkPreview(BulkCounted):
    summary: list[str]  # the count in words, a line each
    cautions: list[str]  # what a person should know before they start it


class BulkAction(TypedDict):
    id: int
    action: BulkVerb
    outcome: str | None  # of a resolve
    note: str | None
    filter: dict[str, Any]
    requested_by: str
    state: Literal["counted", "running", "done", "cancelled"]
    total: int
    moved: int  # runs that were retried, stopped or resolved
    left_out: dict[str, int]  # runs that were left as they were, by the reason
    counted_at: Instant
    finished_at: Instant | None


class BulkStates(TypedDict):
    """What has become of the runs that were counted for a bulk action."""

    states: dict[RunState, int]
    unfinished: int

"""Calls that find many runs, and act on them."""

from collections.abc import Mapping, Sequence
from datetime import date, timedelta
from typing import Any, TypedDict, Unpack

from ....config import answers
from .steps import Item, Request, Steps, StreamSteps, When, call, get, get_pages, send, stream, to_json, without_none

PROGRESS_SECONDS = 0.5


class RunFilters(TypedDict, total=False):
    """Which runs are meant. The times may also be durations before now, such as "2h"."""

    schedule: str | None
    job: str | None
    state: str | Sequence[str] | None
    trigger: str | None
    since: When | timedelta | None  # of the planned time
    until: When | timedelta | None
    ended_since: When | timedelta | None
    date: date | str | None  # the business date
    params: Mapping[str, Any] | None  # a nested field is named as in "order.id"
    key: str | None
    parent: str | None
    error: str | None  # words that are all in the reason
    cause: str | None
    undone: bool | None  # only those that keep an alert open


def as_query(filters: RunFilters) -> dict[str, Any]:
    if unknown := filters.keys() - RunFilters.__annotations__.keys():
        raise TypeError(f"there is no filter {min(unknown)!r}; there are {', '.join(RunFilters.__annotations__)}")
    query: dict[str, Any] = {**filters, "undone": filters.get("undone") or None}
    params = query.pop("params", None) or {}
    pairs = [f"{name}={each if isinstance(each, str) else to_json(each).decode()}" for name, each in params.items()]
    return query | {"param": pairs}


class BulkCalls:
    @call
    def runs(self, *, limit: int | None = 50, **filters: Unpack[RunFilters]) -> Steps[list[answers.Run]]:
        """Newest first, by planned time."""
        return get_pages("runs", limit, total=False, **as_query(filters))

    @call
    def count_runs(self, **filters: Unpack[RunFilters]) -> Steps[answers.Total]:
        """Above 10,000, it may be an estimate."""
        page = yield from get("runs", limit=1, **as_query(filters))
        return {"total": page["total"], "estimated": page["estimated"]}

    @call
    def causes(self, *, limit: int = 20, **filters: Unpack[RunFilters]) -> Steps[answers.Causes]:
        """The runs that ended without success, grouped by cause. Each cause's `id` is a value for the filter."""
        return get("causes", limit=limit, **as_query(filters))

    @call
    def count_bulk(
        self,
        action: answers.BulkVerb,
        *,
        outcome: str | None = None,
        note: str | None = None,
        dry_run: bool = False,
        **filters: Unpack[RunFilters],
    ) -> Steps[answers.BulkPreview]:
        """Count the runs to retry, stop or resolve. `start_bulk` then acts on just those."""
        body = without_none(action=action, outcome=outcome, note=note, dry_run=dry_run)
        return send("POST", "bulk-actions", body, **as_query(filters))

    @call
    def start_bulk(self, bulk_id: int) -> Steps[answers.BulkAction]:
        """The schedulers see it through. Asking again does nothing."""
        return send("POST", f"bulk-actions/{bulk_id:d}/start")

    @call
    def cancel_bulk(self, bulk_id: int) -> Steps[answers.BulkAction]:
        return send("POST", f"bulk-actions/{bulk_id:d}/cancel")

    @stream
    def follow_bulk(self, bulk_id: int) -> StreamSteps[answers.BulkAction]:
        """Its progress, twice a second and through a restart of the server, until it is no longer running."""
        wait = 0.0
        while True:
            found = yield Request("GET", f"bulk-actions/{bulk_id:d}", {"wait": wait}, repeat=True)
            yield Item(found)
            if found["state"] != "running":
                return
            wait = PROGRESS_SECONDS

    @call
    def bulk_action(self, bulk_id: int) -> Steps[answers.BulkAction]:
        return get(f"bulk-actions/{bulk_id:d}")

    @call
    def bulk_states(self, bulk_id: int) -> Steps[answers.BulkStates]:
        """The states that its runs are in now."""
        return get(f"bulk-actions/{bulk_id:d}/states")

    @call
    def bulk_actions(self, *, limit: int | None = 50) -> Steps[list[answers.BulkAction]]:
        return get_pages("bulk-actions", limit)

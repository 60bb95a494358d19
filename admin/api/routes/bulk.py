"""Routes for many runs at once: their causes, and bulk actions."""

from typing import Annotated, Literal

from aiohttp.web import Request
from pydantic import Field

from ....config import answers as a
from ....config.enqueues import Text
from ....scheduler.bulk_actions import BulkActions
from ...wording import bulk_cautions, counted, tally
from ..access import AnyRole, ScopedOperator, ScopedViewer
from ..bodies import Fields
from ..polling import poll
from ..routing import Cursor, Limit, Router, Wait
from ..run_query import RunQuery

router = Router("many runs")

BulkId = Annotated[int, Field(ge=0, lt=2**53)]


class BulkRequest(Fields):
    """A `resolve` needs an `outcome`. With `dry_run` the count is not kept, and so cannot be started."""

    action: Literal["retry", "stop", "resolve"]
    outcome: Literal["succeeded", "failed"] | None = None
    note: Text | None = None
    dry_run: bool = False


@router.get("/causes")
async def list_causes(caller: AnyRole, wanted: RunQuery, limit: Limit = 20) -> a.Causes:
    """The runs that ended without success, grouped by cause. It takes the filters of the list of runs."""
    return await caller.reader.causes(wanted.read(caller.scheduler.now()), limit=limit)


@router.post("/bulk-actions")
async def count_for_bulk_action(caller: ScopedOperator, wanted: RunQuery, body: BulkRequest) -> a.BulkPreview:
    """Count the runs that the filters find, and note which they are. Nothing happens to them until it is started.

    Without `state` or `cause`, a retry or resolve takes the runs that failed or timed out, or with `undone` all but the
    lost ones.
    """
    wanted.refuse_blanks()
    options = {"outcome": body.outcome, "note": body.note}
    actions, found = BulkActions(caller.operator), wanted.read(caller.scheduler.now())
    count = await actions.count(body.action, found, wanted.given, dry_run=body.dry_run, **options)
    return {**count, "summary": _summary(count, body), "cautions": bulk_cautions(count, body.action)}


def _summary(count: a.BulkCount, body: BulkRequest) -> list[str]:
    if not count["total"]:
        return [f"No run to {body.action}."]
    how, width = f"{body.action} as {body.outcome}" if body.outcome else body.action, len(f"{count['total']:,}")
    jobs = [f"  {runs:>{width},}  {job}" for job, runs in count["jobs"].items()]
    return [f"{counted(count['total'], 'run')} to {how}: {tally(count['states'])}.", *jobs]


@router.get("/bulk-actions")
async def list_bulk_actions(caller: ScopedViewer, limit: Limit = 100, cursor: Cursor = None) -> a.Page[a.BulkAction]:
    """Newest first, for 30 days."""
    return await caller.reader.bulk_actions(limit=limit, cursor=cursor)


@router.get("/bulk-actions/{id}")
async def get_bulk_action(caller: ScopedViewer, request: Request, id: BulkId, wait: Wait = 0) -> a.BulkAction:
    """With `wait`, the answer is held back until it is over."""
    return await poll(request, wait, lambda: caller.reader.bulk_action(id), lambda found: found["finished_at"], "")


@router.get("/bulk-actions/{id}/states")
async def get_bulk_states(caller: ScopedViewer, id: BulkId) -> a.BulkStates:
    """The states that its runs are in now."""
    return await caller.reader.bulk_states(id)


@router.post("/bulk-actions/{id}/start")
async def start_bulk_action(caller: ScopedOperator, id: BulkId) -> a.BulkAction:
    """Act on the runs that you counted within the last hour. It goes on through restarts, and is safe to ask twice."""
    return await BulkActions(caller.operator).start(id)


@router.post("/bulk-actions/{id}/cancel")
async def cancel_bulk_action(caller: ScopedOperator, id: BulkId) -> a.BulkAction:
    """Leave the rest of its runs as they are."""
    return await BulkActions(caller.operator).cancel(id)

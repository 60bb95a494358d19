"""Routes for flows, signals and approvals."""

import datetime
from typing import Annotated

from msgspec import Meta

from ....config import answers as a
from ....config.enqueues import Text
from ....scheduler.views.paging import whole
from ..access import Approver, Caller, FlowOperator, FlowViewer, ScopedViewer, SignalOperator
from ..bodies import Fields
from ..instants import read_day
from ..routing import Filter, Router

router = Router("flows")


class FlowRequest(Fields):
    """With `dry_run`, it lists the runs and makes none."""

    date: datetime.date
    dry_run: bool = False


class SignalRequest(Fields):
    date: datetime.date


class DecisionRequest(Fields):
    note: Text | None = None


@router.get("/flows")
async def list_flows(caller: ScopedViewer) -> a.Page[a.Flow]:
    """Each with the state of its latest firing."""
    return whole(await caller.reader.flows())


@router.get("/flows/{step}")
async def get_flow(caller: FlowViewer, step: str, date: Filter = None) -> a.FlowDetail:
    """The flow that a step is in, for a business date or else for its latest firing."""
    return await caller.reader.flow(step, read_day("date", date, caller.scheduler.now()) if date else None)


@router.get("/flows/{step}/firings")
async def flow_firings(
    caller: FlowViewer, step: str, limit: Annotated[int, Meta(ge=1, le=100)] = 10
) -> a.Page[a.FlowFiring]:
    """The latest ones, oldest first, with the state of each step."""
    return whole(await caller.reader.flow_firings(step, limit))


async def _run(caller: Caller, step: str, body: FlowRequest, again: bool) -> a.Backfilled:
    done = await caller.operator.run_flow(step, body.date, again=again, dry_run=body.dry_run)
    return {"runs": done.runs, "left_out": dict(done.left_out)}


@router.post("/flows/{step}/run")
async def run_flow(caller: FlowOperator, step: str, body: FlowRequest) -> a.Backfilled:
    """Run the steps that have not succeeded for a business date."""
    return await _run(caller, step, body, again=False)


@router.post("/flows/{step}/rerun")
async def rerun_flow(caller: FlowOperator, step: str, body: FlowRequest) -> a.Backfilled:
    """Run a step again for a business date, and all that follow it."""
    return await _run(caller, step, body, again=True)


@router.post("/signals/{name}")
async def signal(caller: SignalOperator, name: str, body: SignalRequest) -> a.Signalled:
    """Give a signal for a business date. Giving it again changes nothing."""
    schedules, is_new = await caller.operator.signal(name, body.date)
    return {"name": name, "date": body.date.isoformat(), "schedules": schedules, "new": is_new}


@router.post("/runs/{id}/approve")
async def approve(caller: Approver, id: str, body: DecisionRequest) -> a.RunDetail:
    """It is refused until the steps that the run follows have succeeded."""
    await caller.operator.approve(id, body.note or None)
    return await caller.reader.run(id)


@router.post("/runs/{id}/reject")
async def reject(caller: Approver, id: str, body: DecisionRequest) -> a.RunDetail:
    """The run ends as stopped, and the steps that follow it are skipped."""
    await caller.operator.reject(id, body.note or None)
    return await caller.reader.run(id)

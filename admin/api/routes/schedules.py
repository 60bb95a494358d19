"""Routes for an operator's work with schedules."""

import datetime
from typing import Any

from msgspec import field

from ....config import answers as a
from ....config.enqueues import Name, Text
from ....scheduler import Refused
from ....scheduler.views import scope_checks
from ..access import Caller, FlowOperator, ScheduleOperator, ScheduleViewer, ScopedOperator
from ..bodies import Fields, check_params
from ..instants import read_instant
from ..routing import Cursor, Filter, Limit, Router

router = Router("schedules")


class PauseRequest(Fields):
    """`until` is an instant, a time of day, or a duration from now.

    With `replace` false, a schedule that is paused already is a conflict, and keeps its note and its end.
    """

    note: Text | None = None
    until: Name | None = None
    replace: bool = True


class RunRequest(Fields):
    """With `force`, it runs although another of its runs is unfinished, or a blackout holds it.

    With `date`, it is the run for that business date, and the clock makes no other. With `params` that differ from the
    schedule's it is a trial, which stands for no date, moves no last success and fires no follower.

    Under `overlap = "replace"` it stops the unfinished runs. With `may_stop`, it is refused unless that lists them all.
    """

    params: dict[str, Any] = field(default_factory=dict)
    force: bool = False
    date: datetime.date | None = None
    may_stop: list[Name] | None = None


class BackfillRequest(Fields):
    """Both ends are included. With `again`, firings that succeeded run too; a lost run only if it is in `lost`."""

    first: Name = field(name="from")
    last: Name = field(name="to")
    again: bool = False
    lost: list[Name] = field(default_factory=list)
    dry_run: bool = False


async def _pause(caller: Caller, name: str | None, request: PauseRequest) -> a.Changed:
    until = None
    if request.until:
        zone = await caller.reader.zone(name) if name else "UTC"
        until = read_instant("until", request.until, caller.scheduler.now(), zone, ahead=True)
    return {
        "changed": await caller.operator.pause(name, note=request.note or None, until=until, replace=request.replace)
    }


@router.post("/schedules/{name}/pause")
async def pause(caller: ScheduleOperator, name: str, body: PauseRequest) -> a.Changed:
    """Runs under way go on, and those that have not begun wait. Another note or end replaces those that it has."""
    return await _pause(caller, name, body)


@router.post("/schedules/{name}/resume")
async def resume(caller: ScheduleOperator, name: str) -> a.Changed:
    """The firings that fell in the pause are not made up."""
    return {"changed": await caller.operator.resume(name)}


@router.post("/pause")
async def pause_all(caller: ScopedOperator, body: PauseRequest) -> a.Changed:
    """Pause every schedule that the token reaches."""
    return await _pause(caller, None, body)


@router.post("/resume")
async def resume_all(caller: ScopedOperator) -> a.Changed:
    """Resume every schedule that the token reaches."""
    return {"changed": await caller.operator.resume(None)}


@router.post("/schedules/{name}/run")
async def run_now(caller: ScheduleOperator, name: str, body: RunRequest) -> a.RunDetail:
    """It works on a paused or disabled schedule too."""
    check_params(body.params)
    run_id = await caller.operator.run_now(name, body.params, force=body.force, date=body.date, may_stop=body.may_stop)
    return await caller.reader.run(run_id)


@router.post("/schedules/{name}/backfill")
async def backfill(caller: FlowOperator, name: str, body: BackfillRequest) -> a.Backfilled:
    """One run for each past firing, oldest first and one at a time, and those of the steps in its flow."""
    now, zone = caller.scheduler.now(), await caller.reader.zone(name)
    for run_id in body.lost:  # a misspelled id would only look like a run that is still left out
        await caller.check(scope_checks.run, run_id)
        run = await caller.reader.run(run_id)
        if run["schedule"] not in [step["name"] for step in (await caller.reader.flow(name))["steps"]]:
            raise Refused(
                f"{run_id} is no run of {name!r}; `run list --schedule {name} --state lost` shows the lost ones",
                "lost",
            )
    first, last = read_instant("from", body.first, now, zone), read_instant("to", body.last, now, zone, whole_day=True)
    done = await caller.operator.backfill(name, first, last, again=body.again, lost=body.lost, dry_run=body.dry_run)
    return {"runs": done.runs, "left_out": dict(done.left_out)}


@router.delete("/schedules/{name}/backfill")
async def cancel_backfill(caller: FlowOperator, name: str) -> a.Cancelled:
    """Stop all the runs that its backfills have left unfinished."""
    return {"cancelled": await caller.operator.cancel_backfill(name)}


@router.get("/schedules/{name}/why")
async def why(caller: ScheduleViewer, name: str, at: Filter = None) -> a.Why:
    """Why it did or did not run at a time or on a day. With no `at`, for its latest firing or else its next."""
    return await ask_why(caller, name, at)


async def ask_why(caller: Caller, name: str, at: str | None) -> a.Why:
    if not at:
        return await caller.reader.why(name)
    now, zone = caller.scheduler.now(), await caller.reader.zone(name)
    first, last = (read_instant("at", at, now, zone, whole_day=whole) for whole in (False, True))
    return await caller.reader.why(name, first, last if last > first else None)


@router.get("/schedules/{name}/changes")
async def state_changes(
    caller: ScheduleViewer, name: str, limit: Limit = 100, cursor: Cursor = None
) -> a.Page[a.StateChange]:
    """The changes of its state and timetable, newest first."""
    return await caller.reader.state_changes(name, limit=limit, cursor=cursor)

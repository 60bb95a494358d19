"""Routes for what waits for each job, and for holding it back."""

import math

from ....config import DefinitionError
from ....config import answers as a
from ....config.enqueues import Name, Text
from ....scheduler.views.paging import whole
from ....timetable import TimetableError, parse_duration
from ..access import Caller, JobOperator, ScopedViewer, SystemAdmin
from ..bodies import Fields
from ..instants import read_instant
from ..responses import HttpError
from ..routing import Router

router = Router("queues")

SHORTEST_MAX_WAIT = 1.0


class JobResumeRequest(Fields):
    """`all_tenants` is for a system admin."""

    all_tenants: bool = False


class JobPauseRequest(JobResumeRequest):
    """`until` is an instant, a time of day in UTC, or a duration from now. `all_tenants` is for a system admin.

    With `replace` false, a job that is paused already is a conflict, and keeps its note and its end.
    """

    note: Text | None = None
    until: Name | None = None
    replace: bool = True


class QueueChange(Fields):
    """`max_wait` is a duration, `none` for no alert, or `default`."""

    max_wait: Name


@router.get("/queues")
async def list_queues(caller: ScopedViewer) -> a.Page[a.Queue]:
    """One for each job. Those whose runs have waited longest come first."""
    return whole(await caller.reader.queues())


@router.get("/queues/{name:.+}")
async def get_queue(caller: ScopedViewer, name: str) -> a.QueueDetail:
    """The name is group/job. It comes with the last hour, by the minute."""
    return await caller.reader.queue(name)


@router.patch("/queues/{name:.+}")
async def set_max_wait(caller: JobOperator, name: str, body: QueueChange) -> a.QueueDetail:
    """Set how long the job's oldest run may wait without an alert."""
    await caller.operator.set_max_wait(name, _read_max_wait(body.max_wait))
    return await caller.reader.queue(name)


def _read_max_wait(text: str) -> float | None:
    if (word := text.strip().lower()) in ("none", "default"):
        return math.inf if word == "none" else None
    try:
        seconds = parse_duration(text)
    except TimetableError as error:
        raise DefinitionError.at(("max_wait",), f"{error}; or give none, or default") from None
    if seconds < SHORTEST_MAX_WAIT:
        raise DefinitionError.at(("max_wait",), "it must be 1s at least; give none for no alert")
    return seconds


@router.post("/jobs/{name:.+}/pause")
async def pause_job(caller: JobOperator, name: str, body: JobPauseRequest) -> a.JobPaused:
    """Its runs wait, whoever asks for them, and those that have begun go on. Another end replaces the last."""
    _check_reach(caller, body)
    until = read_instant("until", body.until, caller.scheduler.now(), ahead=True) if body.until else None
    changed = await caller.operator.pause_job(
        name, note=body.note or None, until=until, all_tenants=body.all_tenants, replace=body.replace
    )
    return await caller.reader.job_paused(name, changed, body.all_tenants)


@router.post("/jobs/{name:.+}/resume")
async def resume_job(caller: JobOperator, name: str, body: JobResumeRequest) -> a.JobPaused:
    """The runs that have waited go on, in their order."""
    _check_reach(caller, body)
    changed = await caller.operator.resume_job(name, all_tenants=body.all_tenants)
    return await caller.reader.job_paused(name, changed, body.all_tenants)


def _check_reach(caller: Caller, request: JobResumeRequest) -> None:
    if request.all_tenants and not caller.system_admin:
        raise HttpError(403, "only a system admin pauses or resumes a job in all tenants")


@router.post("/workers/{name}/drain")
async def drain_workers(caller: SystemAdmin, name: str) -> a.Drained:
    """It finishes what it has begun, and gets no more. The name is a worker's id, or a host for all its workers."""
    ids = [worker["id"] for worker in await caller.reader.workers_named(name)]
    await caller.operator.drain_workers(ids)
    return await caller.reader.drained(ids)


@router.post("/workers/{name}/resume")
async def resume_workers(caller: SystemAdmin, name: str) -> a.Drained:
    """A worker that was drained gets runs again."""
    ids = [worker["id"] for worker in await caller.reader.workers_named(name)]
    await caller.operator.resume_workers(ids)
    return await caller.reader.drained(ids) | {"warnings": []}

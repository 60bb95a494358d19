"""Routes for runs and their logs."""

import asyncio
from functools import partial
from typing import Annotated, Literal

from aiohttp.web import Request
from msgspec import Meta
from msgspec.structs import asdict

from ....config import DefinitionError
from ....config import answers as a
from ....config.enqueues import DURATIONS, EnqueueRequest, Text
from ....scheduler import Request as RunRequest
from ....scheduler.operating import MAX_REQUESTS
from ....scheduler.views import scope_checks
from ....timetable import TimetableError, parse_duration
from ..access import AnyRole, Caller, Enqueueing, RunOperator, RunViewer
from ..bodies import ENQUEUE_BYTES, INLINE_BYTES, Body, Fields, check_params, decode_runs
from ..instants import read_instant
from ..polling import poll
from ..routing import Cursor, Filter, Limit, Router, Wait
from ..run_query import RunQuery

router = Router("runs")


class EnqueueRequests(Fields):
    runs: Annotated[list[EnqueueRequest], Meta(max_length=MAX_REQUESTS)]


class FamilyRequest(Fields):
    """With `descendants`, it goes for the runs that it enqueued too, and theirs. A success is then not repeated."""

    descendants: bool = False


class ResolveRequest(Fields):
    outcome: Literal["succeeded", "failed"]
    note: Text | None = None


@router.get("/runs")
async def list_runs(
    caller: AnyRole, wanted: RunQuery, total: bool = True, limit: Limit = 100, cursor: Cursor = None
) -> a.RunPage:
    """Newest first, by planned time. The first page has their `total`, which above 10,000 may be `estimated`."""
    found = wanted.read(caller.scheduler.now())
    if total and not cursor:
        return await caller.reader.counted_runs(found, limit=limit)
    page = await caller.reader.runs(found, limit=limit, cursor=cursor)
    return {"items": page["items"], "next_cursor": page["next_cursor"], "total": None, "estimated": False}


@router.post("/runs")
async def enqueue(
    caller: Enqueueing, request: Request, body: Annotated[EnqueueRequests, Body(ENQUEUE_BYTES, decode=decode_runs)]
) -> a.Enqueued:
    """Enqueue up to 10,000 runs: all of them, or none. Gives their ids in order."""
    now, header = caller.scheduler.now(), request.headers.get("traceparent", "")[:200]
    traceparent = header if header and header.isascii() else None
    read = partial(_to_requests, body.runs, now, traceparent)
    small = request.content.total_bytes < INLINE_BYTES
    return {"runs": await caller.operator.enqueue(read() if small else await asyncio.to_thread(read))}


def _to_requests(asked: list[EnqueueRequest], now: float, traceparent: str | None) -> list[RunRequest]:
    requests = []
    for place, each in enumerate(asked):
        try:
            requests.append(_to_request(each, now, traceparent))
        except DefinitionError as error:
            path, message = error.problems[0]
            raise DefinitionError.at(("runs", str(place), *path), message) from None
    return requests


def _to_request(asked: EnqueueRequest, now: float, traceparent: str | None) -> RunRequest:
    check_params(asked.params)
    if asked.at is not None and asked.delay is not None:
        raise DefinitionError.at(("delay",), "give `delay` or `at`, not both")
    at = None if asked.at is None else read_instant("at", asked.at, now, ahead=True)
    fields = asdict(asked)
    for name in DURATIONS:
        try:
            if isinstance(fields[name], str):
                fields[name] = parse_duration(fields[name])
        except TimetableError as error:
            raise DefinitionError.at((name,), str(error)) from None
    if fields["max_runtime"] == 0:
        raise DefinitionError.at(("max_runtime",), "it must be longer than zero")
    fields.update(at=at, delay=fields["delay"] or 0, traceparent=asked.traceparent or traceparent)
    return RunRequest(**fields)


@router.get("/runs/{id}")
async def get_run(caller: RunViewer, request: Request, id: str, wait: Wait = 0) -> a.RunDetail:
    """With `wait`, the answer is held back until the run has finished."""
    return await poll(request, wait, lambda: caller.reader.run(id), lambda run: run["finished_at"], id)


@router.get("/runs/{id}/logs")
async def get_logs(caller: RunViewer, request: Request, id: str, offset: Filter = None, wait: Wait = 0) -> a.Logs:
    """To follow a log, ask again from `next_offset` with a `wait`, until it is `finished`."""
    return await poll(
        request, wait, lambda: caller.reader.logs(id, offset), lambda log: log["parts"] or log["finished"], id
    )


@router.get("/runs/{id}/children")
async def children(caller: RunViewer, id: str, limit: Limit = 100, cursor: Cursor = None) -> a.Page[a.Child]:
    """The runs that it enqueued, and theirs, less those that are detached."""
    return await caller.reader.children(id, limit=limit, cursor=cursor)


async def _check_family(caller: Caller, id_: str, body: FamilyRequest) -> None:
    if body.descendants:
        await caller.check(scope_checks.family, id_)


@router.post("/runs/{id}/stop")
async def stop(caller: RunOperator, id: str, body: FamilyRequest) -> a.RunDetail:
    """Cancel a waiting run, or stop a running one."""
    await _check_family(caller, id, body)
    await caller.operator.stop(id, descendants=body.descendants)
    return await caller.reader.run(id)


@router.post("/runs/{id}/retry")
async def retry(caller: RunOperator, id: str, body: FamilyRequest) -> a.Retried:
    """Add an attempt to a finished run."""
    await _check_family(caller, id, body)
    advice = await caller.operator.retry(id, descendants=body.descendants)
    return {**await caller.reader.run(id), "advice": advice}


@router.post("/runs/{id}/resolve")
async def resolve(caller: RunOperator, id: str, body: ResolveRequest) -> a.RunDetail:
    """Settle a run that ended without success: its work was done after all, or it will not be."""
    await caller.operator.resolve(id, body.outcome, body.note)
    return await caller.reader.run(id)

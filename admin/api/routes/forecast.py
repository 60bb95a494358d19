"""Routes for what is going to run, and for the exceptions to timetables: blackouts, skips and moves."""

import asyncio
from datetime import UTC, datetime
from functools import partial
from typing import Annotated

from aiohttp.web import Response
from pydantic import Field

from ....config import DefinitionError
from ....config import answers as a
from ....config.enqueues import Name, Text
from ....scheduler.rules.run import instant_text
from ....scheduler.views.changes import show_saved
from ....scheduler.views.forecast import Question
from ....scheduler.views.paging import whole
from ....scheduler.views.schedules import show_made
from ....timetable import TimetableError, get_zone
from ..access import Admin, Caller, ScheduleOperator, ScopedViewer, Viewer
from ..bodies import Body, Fields
from ..instants import read_instant, read_span, read_target
from ..routing import Filter, Router, Version
from .definitions import ResetRequest, take_name

router = Router("forecast")

LAST_INSTANT = datetime(9999, 1, 1, tzinfo=UTC).timestamp()

First = Annotated[str, Field(alias="from", max_length=100, description="An instant, a day, or a duration from now.")]
Last = Annotated[str, Field(alias="to", max_length=100, description="Likewise; a duration counts from `from`.")]
Zone = Annotated[str, Field(max_length=100, description="In which times are read, and days begin.")]
Names = Annotated[list[str] | None, Field(description="Only these schedules.")]


class SkipRequest(Fields):
    """`at` is the time of a firing in the schedule's zone, its day if it has one that day, its run's id, or `next`."""

    at: Name
    note: Text | None = None


class MoveRequest(Fields):
    """`to` is an instant, a time on the firing's day, a day for the same time, or a duration to put it off by."""

    at: Name
    to: Name
    note: Text | None = None


def read_question(
    now: float, first: str, last: str, zone: str, search: str | None, names: list[str] | None
) -> Question:
    try:
        get_zone(zone)
    except TimetableError as error:
        raise DefinitionError.at(("zone",), str(error)) from None
    start = read_instant("from", first, now, zone, ahead=True)
    end = read_instant("to", last, now, zone, ahead=True, whole_day=True, start=min(start, LAST_INSTANT))
    if max(start, end) >= LAST_INSTANT:
        raise DefinitionError.at(("to",), "that is out of range; a forecast ends before the year 9999")
    return Question(start, end, zone, search, names or ())


@router.get("/forecast")
async def forecast(
    caller: ScopedViewer,
    first: First = "now",
    last: Last = "1d",
    zone: Zone = "UTC",
    search: Filter = None,
    schedule: Names = None,
) -> a.Forecast:
    """All that will run, with pauses, blackouts, skips, moves and flows applied. Both ends are included."""
    return await caller.reader.forecast(read_question(caller.scheduler.now(), first, last, zone, search, schedule))


@router.get("/forecast.ics")
async def forecast_as_icalendar(
    caller: ScopedViewer,
    first: First = "now",
    last: Last = "30d",
    zone: Zone = "UTC",
    search: Filter = None,
    schedule: Names = None,
) -> Response:
    """The same as iCalendar, with the blackouts."""
    from ...ical import to_ical

    found = await forecast(caller, first, last, zone, search, schedule)
    body = await asyncio.to_thread(to_ical, found, caller.tenant, datetime.fromtimestamp(caller.scheduler.now(), UTC))
    headers = {"Content-Disposition": 'attachment; filename="forecast.ics"'}
    return Response(body=body, content_type="text/calendar", charset="utf-8", headers=headers)


async def _firing(caller: Caller, name: str, at: str) -> tuple[str, tuple[float, float]]:
    """The schedule's zone, and the span in which the firing that is meant lies."""
    zone, now = await caller.reader.zone(name), caller.scheduler.now()
    if at.strip().lower() != "next":
        return zone, read_span("at", at.removeprefix(f"{name}@"), now, zone)
    if (upcoming := await caller.reader.next_firing(name)) is None:
        raise DefinitionError.at(
            ("at",), f"{name} has no firing of its own ahead that will run; give a time, or in a flow its root"
        )
    return zone, (upcoming, upcoming)


@router.post("/schedules/{name}/skip")
async def skip_firing(caller: ScheduleOperator, name: str, body: SkipRequest) -> a.OneOffMade:
    """One firing that is still to come will not run, nor will the steps that follow it. That raises no alert."""
    zone, span = await _firing(caller, name, body.at)
    return show_made(name, zone, await caller.operator.skip(name, *span, note=body.note or None))


@router.post("/schedules/{name}/move")
async def move_firing(caller: ScheduleOperator, name: str, body: MoveRequest) -> a.OneOffMade:
    """One firing that is still to come runs earlier or later. Its run keeps its id and business date."""
    zone, span = await _firing(caller, name, body.at)
    target = partial(read_target, "to", body.to, now=caller.scheduler.now(), zone=zone)
    return show_made(name, zone, await caller.operator.move(name, *span, to=target, note=body.note or None))


@router.post("/schedules/{name}/undo")
async def undo_skip_or_move(caller: ScheduleOperator, name: str, body: SkipRequest) -> a.OneOffMade:
    """The firing runs at its own time again, which must be still to come. `next` is the first that was changed."""
    changed = (await caller.reader.schedule(name))["one_offs"] if body.at.strip().lower() == "next" else None
    zone, span = await _firing(caller, name, changed[0]["at"] if changed else body.at)
    return show_made(name, zone, await caller.operator.undo(name, *span), undone=True)


def _with_now(caller: Caller, keys: a.Keys) -> a.Keys:
    """A file cannot say `now`, since each `apply` would then change it."""
    now = instant_text(caller.scheduler.now())
    return keys | {key: now for key in ("from", "to") if str(keys.get(key)).strip().lower() == "now"}


@router.get("/blackouts")
async def list_blackouts(caller: ScopedViewer) -> a.Page[a.Blackout]:
    return whole(await caller.reader.blackouts())


@router.post("/blackouts", status_code=201)
async def create_blackout(caller: Admin, body: Annotated[a.Keys, Body(schema="NewBlackout")]) -> a.Saved:
    """`from` may be `now`."""
    return show_saved(await caller.operator.create("blackout", take_name(body), _with_now(caller, body)))


@router.get("/blackouts/{name}")
async def get_blackout(caller: Viewer, name: str) -> a.Blackout:
    return await caller.reader.blackout(name)


@router.patch("/blackouts/{name}")
async def edit_blackout(
    caller: Admin,
    name: str,
    body: Annotated[a.Keys, Body(schema="BlackoutDefinition")],
    version: Version = None,
    dry_run: bool = False,
) -> a.Saved:
    """Override single keys. One that is null loses its edit. `to` may be `now`, which ends one that does not recur."""
    keys = _with_now(caller, body)
    return show_saved(await caller.operator.edit("blackout", name, keys, version=version, dry_run=dry_run))


@router.post("/blackouts/{name}/reset")
async def reset_blackout(
    caller: Admin, name: str, body: ResetRequest, version: Version = None, dry_run: bool = False
) -> a.Saved:
    return show_saved(await caller.operator.reset("blackout", name, body.keys, version=version, dry_run=dry_run))


@router.delete("/blackouts/{name}")
async def delete_blackout(caller: Admin, name: str, version: Version = None) -> a.Saved:
    """The runs that it holds go on at once."""
    return show_saved(await caller.operator.delete("blackout", name, version=version))

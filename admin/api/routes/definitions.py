"""Routes that read and change definitions."""

import asyncio
from datetime import date
from typing import Annotated, Any, Literal, cast

import msgspec
from aiohttp.web import Response
from msgspec import field
from pydantic import Field

from ....config import DefinitionError, to_toml
from ....config import answers as a
from ....config.enqueues import NO_NUL, Name
from ....config.files import FileSources
from ....config.problems import printable
from ....scheduler.views import ScheduleFilter
from ....scheduler.views.changes import show_saved
from ....scheduler.views.paging import whole
from ..access import Admin, ScheduleAdmin, ScheduleViewer, ScopedAdmin, ScopedViewer
from ..bodies import APPLY_BYTES, CALENDAR_BYTES, Body, Fields
from ..instants import read_instant
from ..routing import Cursor, Filter, Limit, Router, Version

router = Router("definitions")

MAX_SOURCE = 500

SourceName = Annotated[str, msgspec.Meta(min_length=1, max_length=MAX_SOURCE, pattern=NO_NUL)]
Source = Annotated[str | None, Field(min_length=1, max_length=MAX_SOURCE)]
Again = Annotated[bool, Field(description="Run a firing that is moved although its period has had a run.")]
First = Annotated[date, Field(alias="from")]
Last = Annotated[date, Field(alias="to")]


class ResetRequest(Fields):
    """The keys whose edits are dropped, with `params.NAME` for a parameter. With none, all of them."""

    keys: list[Name] = field(default_factory=list)


class RenameRequest(Fields):
    name: Name


def take_name(keys: a.Keys) -> str:
    name = keys.pop("name", None)
    if not isinstance(name, str):
        raise DefinitionError.at(("name",), "give the name as text, beside the other keys")
    return name


def _take_files(body: a.Keys) -> FileSources:
    try:
        files: FileSources = msgspec.convert(
            body.pop("files", {}), dict[SourceName, dict[Literal["calendars", "schedules", "blackouts"], list[str]]]
        )
    except msgspec.ValidationError as error:
        raise DefinitionError.at(("files",), printable(str(error))) from None
    return files


@router.post("/apply")
async def apply(
    caller: ScopedAdmin,
    body: Annotated[a.Keys, Body(APPLY_BYTES, "Definitions")],
    source: Source = None,
    prune: bool = False,
    allow_empty: bool = False,
    dry_run: bool = False,
    stop_running: bool = False,
    again: Again = False,
) -> a.Saved:
    """Apply all of the definitions, or none.

    `prune` removes what the same `source` applied earlier and now lacks, but not from a source that defines nothing,
    unless `allow_empty` says so.
    """
    files = _take_files(body)
    saved = await caller.operator.apply(
        body,
        source,
        files=files,
        prune=prune,
        allow_empty=allow_empty,
        dry_run=dry_run,
        stop_running=stop_running,
        again=again,
    )
    return await asyncio.to_thread(show_saved, saved)


@router.get("/export")
async def export(caller: ScopedViewer, source: Source = None) -> a.Exported:
    """The definitions with their edits on top, in the form that `apply` takes: all, or those of a `source`."""
    return await caller.reader.export(source)


@router.get("/export.toml")
async def export_as_file(caller: ScopedViewer, source: Source = None) -> Response:
    """The same as a definitions file."""
    text = await asyncio.to_thread(to_toml, cast(dict[str, Any], await export(caller, source)))
    headers = {"Content-Disposition": f'attachment; filename="{caller.tenant}.toml"'}
    return Response(text=text, content_type="application/toml", headers=headers)


@router.get("/replanning")
async def replanning(caller: ScopedViewer) -> a.Replanning:
    """How many schedules a large change has still to reach."""
    return await caller.reader.replanning()


@router.get("/preview")
async def preview(
    caller: ScopedViewer,
    when: list[str],
    zone: str = "UTC",
    calendar: Filter = None,
    on_closed_day: Filter = None,
    first: Annotated[str | None, Field(alias="from")] = None,
    last: Annotated[str | None, Field(alias="to")] = None,
    shift: int = 0,
    after: str = "now",
    count: Limit = 10,
) -> a.Preview:
    """What expressions mean, and their next firings on a stored calendar."""
    days = {"calendar": calendar, "on_closed_day": on_closed_day, "shift": shift, "from": first, "to": last}
    keys = {"when": when, "zone": zone, **days}
    start = read_instant("after", after, caller.scheduler.now(), zone or "UTC", ahead=True)
    return await caller.reader.preview({key: value for key, value in keys.items() if value}, start, count)


@router.get("/schedules")
async def list_schedules(
    caller: ScopedViewer,
    search: Filter = None,
    state: a.ScheduleState | None = None,
    job: Filter = None,
    calendar: Filter = None,
    recent: Annotated[int, Field(ge=0, le=50)] = 0,
    limit: Limit = 100,
    cursor: Cursor = None,
) -> a.Page[a.Schedule]:
    """By name. `search` looks in names and jobs; `recent` adds that many of each schedule's latest outcomes."""
    wanted = ScheduleFilter(search, state, job, calendar)
    return await caller.reader.schedules(wanted, recent=recent, limit=limit, cursor=cursor)


@router.post("/schedules", status_code=201)
async def create_schedule(caller: ScopedAdmin, body: Annotated[a.Keys, Body(schema="NewSchedule")]) -> a.Saved:
    return show_saved(await caller.operator.create("schedule", take_name(body), body))


@router.get("/schedules/{name}")
async def get_schedule(caller: ScheduleViewer, name: str) -> a.Schedule:
    return await caller.reader.schedule(name)


@router.patch("/schedules/{name}")
async def edit_schedule(
    caller: ScheduleAdmin,
    name: str,
    body: Annotated[a.Keys, Body(schema="ScheduleDefinition")],
    version: Version = None,
    again: Again = False,
    dry_run: bool = False,
) -> a.Saved:
    """Override single keys and parameters. One that is null loses its edit.

    Those that `unset` lists, as in `["keep_runs", "params.limit"]`, also lose the value of the definition.
    """
    return show_saved(await caller.operator.edit("schedule", name, body, version=version, again=again, dry_run=dry_run))


@router.post("/schedules/{name}/reset")
async def reset_schedule(
    caller: ScheduleAdmin,
    name: str,
    body: ResetRequest,
    version: Version = None,
    again: Again = False,
    dry_run: bool = False,
) -> a.Saved:
    return show_saved(
        await caller.operator.reset("schedule", name, body.keys, version=version, again=again, dry_run=dry_run)
    )


@router.post("/schedules/{name}/rename")
async def rename_schedule(
    caller: ScheduleAdmin,
    name: str,
    body: RenameRequest,
    version: Version = None,
    again: Again = False,
    dry_run: bool = False,
) -> a.Saved:
    """It keeps its history, pause, edits and unfinished runs, and its followers follow."""
    return show_saved(await caller.operator.rename(name, body.name, version=version, again=again, dry_run=dry_run))


@router.delete("/schedules/{name}")
async def delete_schedule(caller: ScheduleAdmin, name: str, version: Version = None) -> a.Saved:
    return show_saved(await caller.operator.delete("schedule", name, version=version))


@router.get("/calendars")
async def list_calendars(caller: ScopedViewer, limit: Limit = 100, cursor: Cursor = None) -> a.Page[a.Calendar]:
    return await caller.reader.calendars(limit=limit, cursor=cursor)


@router.post("/calendars", status_code=201)
async def create_calendar(caller: Admin, body: Annotated[a.Keys, Body(CALENDAR_BYTES, "NewCalendar")]) -> a.Saved:
    return show_saved(await caller.operator.create("calendar", take_name(body), body))


@router.get("/calendars/{name}")
async def get_calendar(caller: ScopedViewer, name: str) -> a.Calendar:
    return await caller.reader.calendar(name)


@router.get("/calendars/{name}/days")
async def calendar_days(caller: ScopedViewer, name: str, first: First, last: Last) -> a.Page[a.CalendarDay]:
    """Each day of a span of up to ten years, and for a closed one the calendar and part that close it."""
    return whole(await caller.reader.calendar_days(name, first, last))


@router.patch("/calendars/{name}")
async def edit_calendar(
    caller: Admin,
    name: str,
    body: Annotated[a.Keys, Body(CALENDAR_BYTES, "CalendarDefinition")],
    version: Version = None,
    stop_running: bool = False,
    again: Again = False,
    dry_run: bool = False,
) -> a.Saved:
    """Override single keys, and replan every schedule above the calendar.

    A key that is null loses its edit. Those that `unset` lists also lose the value of the definition.
    """
    saved = await caller.operator.edit(
        "calendar", name, body, version=version, stop_running=stop_running, again=again, dry_run=dry_run
    )
    return show_saved(saved)


@router.post("/calendars/{name}/reset")
async def reset_calendar(
    caller: Admin, name: str, body: ResetRequest, version: Version = None, again: Again = False, dry_run: bool = False
) -> a.Saved:
    return show_saved(
        await caller.operator.reset("calendar", name, body.keys, version=version, again=again, dry_run=dry_run)
    )


@router.delete("/calendars/{name}")
async def delete_calendar(caller: Admin, name: str, version: Version = None) -> a.Saved:
    return show_saved(await caller.operator.delete("calendar", name, version=version))

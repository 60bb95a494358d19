"""The list of calendars, and one as a year."""

import asyncio
from datetime import UTC, date, datetime
from typing import Annotated, Any

from aiohttp.web import Response
from pydantic import Field

from ....config import answers as a
from ....config.keys import UNSET
from ...api.bodies import CALENDAR_BYTES
from ...api.routing import MAX_PAGE, Router
from .. import year as years
from ..forms.calendar import calendar_fields
from ..forms.fields import Layers
from ..visits import AdminVisit, ScopedVisit, Visit

router = Router(prefix="")

YEARS = range(1970, 9999)
Year = Annotated[int | None, Field(ge=YEARS[0], le=YEARS[-1])]


async def all_calendars(visit: Visit) -> list[a.Calendar]:
    page = await visit.reader.calendars(limit=MAX_PAGE)
    found = page["items"]
    while page["next_cursor"]:
        page = await visit.reader.calendars(limit=MAX_PAGE, cursor=page["next_cursor"])
        found += page["items"]
    return found


async def _saved(visit: Visit) -> dict[str, a.Keys]:
    return {calendar["name"]: years.keys_of(calendar) for calendar in await all_calendars(visit)}


async def _year(visit: Visit, name: str, year: int | None, saved: years.Stack, draft: years.Stack) -> dict[str, Any]:
    today = datetime.fromtimestamp(visit.now, UTC).date()
    year = year or today.year
    months = await asyncio.to_thread(years.months, name, draft, saved, year)
    return {"name": name, "year": year, "years": YEARS, "today": today, "months": months}


@router.get("/calendars")
async def calendars(visit: ScopedVisit) -> Response:
    found = await all_calendars(visit)
    fields = calendar_fields({}, [calendar["name"] for calendar in found])
    return await visit.page("calendars.html", "calendars", calendars=found, fields=fields)


@router.get("/calendars/{name}")
async def calendar(visit: ScopedVisit, name: str, year: Year = None) -> Response:
    found, saved = await visit.reader.calendar(name), await _saved(visit)
    layers = Layers.of(found, {}, {})
    fields = calendar_fields(found, [other for other in saved if other != name], layers)
    shown = await _year(visit, name, year, saved, saved)
    return await visit.page(
        "calendar.html", "calendars", calendar=found, fields=fields, edits=layers.edits, flipped=(), **shown
    )


@router.post("/parts/year/{name}")
async def draft_year(visit: AdminVisit, name: str, year: Year = None, flip: date | None = None) -> Response:
    """The year as the changed keys in the body would leave it, with one more day flipped. Nothing is saved."""
    found, saved = await visit.reader.calendar(name), await _saved(visit)
    changes = await visit.keys(CALENDAR_BYTES)
    unset = map(str, changes[UNSET]) if isinstance(changes.get(UNSET), list) else ()
    draft = saved | {name: years.keys_of({**found, **changes, **dict.fromkeys(unset)})}
    if flip:
        draft[name] = await asyncio.to_thread(years.flip, name, draft, flip)
    fields = calendar_fields(draft[name], ()) if flip else {}
    flipped = [field for key, field in fields.items() if key in ("dates", "date_ranges")]
    return visit.part("parts/year.html", flipped=flipped, **await _year(visit, name, year, saved, draft))

"""The forecast by day and by month, and the blackouts."""

from calendar import monthrange
from datetime import date, datetime, timedelta
from typing import Annotated

from aiohttp.web import Response
from pydantic import Field

from ....scheduler import Refused
from ....timetable import TimetableError, get_zone
from ...api.routes.forecast import read_question
from ...api.routing import Filter, Router
from ..forms.blackout import blackout_fields
from ..forms.fields import Layers
from ..remedies import without_commands
from ..visits import ScopedVisit

router = Router(prefix="")

ROWS = 200

Day = Annotated[date | None, Field(ge=date(1970, 2, 1), le=date(9998, 11, 30))]


@router.get("/forecast")
async def forecast(
    visit: ScopedVisit,
    day: Day = None,
    month: bool = False,
    zone: Filter = None,
    search: Filter = None,
    skip: Annotated[int, Field(ge=0)] = 0,
) -> Response:
    """`month` shows the one that holds the day."""
    zone, problem = zone or "UTC", None
    try:
        tz = get_zone(zone)
    except TimetableError as error:
        zone, tz, problem = "UTC", get_zone("UTC"), str(error)
    today = datetime.fromtimestamp(visit.now, tz).date()
    first = last = day or today
    if month:
        first, last = first.replace(day=1), first.replace(day=monthrange(first.year, first.month)[1])
    question, found, days = read_question(visit.now, str(first), str(last), zone, search, None), None, []
    try:
        if last >= today and month:
            days = await visit.reader.forecast_days(question)
        elif last >= today:
            found = await visit.reader.forecast(question)
    except Refused as error:
        problem = without_commands(str(error))
    before = first - timedelta(days=1)
    span = {"first": first, "last": last, "today": today, "before": before, "after": last + timedelta(days=1)}
    shown = {"found": found, "days": days, "problem": problem, "skip": skip, "rows": ROWS}
    return await visit.page("forecast.html", "forecast", month=month, zone=zone, search=search, **span, **shown)


@router.get("/blackouts")
async def blackouts(visit: ScopedVisit) -> Response:
    found = await visit.reader.blackouts()
    return await visit.page(
        "blackouts.html",
        "blackouts",
        blackouts=found,
        fields_of=blackout_fields,
        edits_of=lambda each: Layers.of(each, {}, {}).edits,
    )

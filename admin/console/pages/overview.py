"""The first page, which says whether everything ran."""

import asyncio

from aiohttp.web import Response

from ...api.routing import Router
from ...wording import judge
from .. import charts
from ..troubles import UNDONE, troubles
from ..visits import AnyVisit

router = Router(prefix="")


ALERTS_SHOWN = 5


@router.get("/")
async def overview(visit: AnyVisit) -> Response:
    reader = visit.reader
    status, hours, alerts = await asyncio.gather(
        reader.status(), reader.overview(), reader.alerts(personal=False, limit=ALERTS_SHOWN)
    )
    return await visit.page(
        "overview.html",
        "",
        status=status,
        overview=hours,
        timeline=charts.timeline(hours),
        verdict=judge(status, hours["ended"]),
        alerts=alerts["items"],
        troubles=await troubles(visit, UNDONE if status["undone"] else None),
    )

"""The pages that say whether everything ran: the first one, the inbox, and one alert with its runs."""

import asyncio
from datetime import datetime

from aiohttp.web import Response

from ...api.routes.alerts import AlertId
from ...api.routing import Cursor, Router
from ...api.run_query import RunQuery
from ...wording import judge
from .. import charts
from ..troubles import UNDONE, troubles
from ..visits import PAGE_SIZE, AnyVisit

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


@router.get("/inbox")
async def inbox(visit: AnyVisit, closed: bool = False, cursor: Cursor = None) -> Response:
    page = await visit.reader.alerts(closed=closed, limit=PAGE_SIZE, cursor=cursor)
    page["items"].sort(key=lambda alert: alert["recipient"] is not None)  # trouble before notices of one's own runs
    seen = max((alert["last_at"] for alert in page["items"]), key=datetime.fromisoformat, default=None)
    found = await troubles(visit, None if closed else UNDONE)
    return await visit.page("inbox.html", "inbox", page=page, closed=closed, seen=seen, troubles=found)


@router.get("/inbox/{alert_id}")
async def alert(visit: AnyVisit, alert_id: AlertId, cursor: Cursor = None) -> Response:
    found = await visit.reader.alert(alert_id)  # first, so that dismissing covers no run that the page lacks
    page = await visit.reader.alert_runs(alert_id, limit=PAGE_SIZE, cursor=cursor)
    causes = None
    if found["runs"] > 1 and found["tenant"] == visit.caller.tenant:
        own = RunQuery.model_validate(
            {"job" if "/" in found["subject"] else "schedule": found["subject"], "undone": True}
        )
        causes = own, await troubles(visit, own)
    return await visit.page("alert.html", "inbox", alert=found, page=page, causes=causes)

"""The first page, which says whether everything ran."""

import asyncio
from typing import NamedTuple

from aiohttp.web import Response

from ....config import answers as a
from ...api.routing import Router
from ...wording import counted
from .. import charts
from ..visits import AnyVisit

router = Router(prefix="")


ALERTS_SHOWN = 5


class Verdict(NamedTuple):
    tone: str
    headline: str


def judge(status: a.Status, ended: dict[str, int]) -> Verdict:
    """Undone work of any age makes the status unhealthy. Settling a run is no success, so the day's count too."""
    if not status["healthy"]:
        return Verdict("bad", "Something needs attention")
    if troubled := sum(ended.get(state, 0) for state in ("failed", "timed_out", "lost", "missed")):
        return Verdict("warn", f"No open alerts, but {counted(troubled, 'run')} did not succeed in the last 24 hours")
    if waiting := status["schedules"].get("waiting_for_job"):
        return Verdict("warn", f"No worker can run {counted(waiting, 'schedule')}")
    if status["held_back"]:
        return Verdict("warn", f"A pause holds back {counted(status['held_back'], 'run')}")
    if status["in_blackout"]:
        return Verdict("busy", f"A blackout holds back {counted(status['in_blackout'], 'run')}")
    if ended.get("succeeded"):
        return Verdict("good", "Everything ran")
    return Verdict("idle", "Nothing ran to its end in the last 24 hours")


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
    )

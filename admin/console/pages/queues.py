"""What waits for each job, and how fast it goes."""

from aiohttp.web import Response

from ...api.routing import Router
from .. import queue_charts
from ..visits import AnyVisit

router = Router(prefix="")


@router.get("/queues")
async def queues(visit: AnyVisit) -> Response:
    found, minutes = await visit.reader.queues_with_totals()
    charts = [queue_charts.waiting(minutes), queue_charts.ended(minutes)]
    return await visit.page("queues.html", "queues", queues=found, charts=charts)


@router.get("/queues/{group}/{name}")
async def queue(visit: AnyVisit, group: str, name: str) -> Response:
    found = await visit.reader.queue(f"{group}/{name}")
    charts = [draw(found["minutes"]) for draw in (queue_charts.waiting, queue_charts.ended, queue_charts.durations)]
    return await visit.page("queue.html", "queues", queue=found, charts=charts)

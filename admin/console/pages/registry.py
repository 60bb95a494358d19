"""Jobs, the workers that offer them, and what waits for each job."""

from aiohttp.web import Response

from ...api.routing import Router
from .. import charts
from ..visits import AnyVisit, ScopedVisit

router = Router(prefix="")


@router.get("/registry")
async def registry(visit: ScopedVisit) -> Response:
    groups, jobs = await visit.reader.groups(), await visit.reader.jobs()
    return await visit.page("registry.html", "registry", groups=groups, jobs=jobs)


@router.get("/registry/{group}/{name}")
async def job(visit: ScopedVisit, group: str, name: str) -> Response:
    return await visit.page("job.html", "registry", job=await visit.reader.job(f"{group}/{name}"))


@router.get("/workers")
async def workers(visit: AnyVisit) -> Response:
    return await visit.page("workers.html", "workers", workers=await visit.reader.workers(gone=True))


@router.get("/queues")
async def queues(visit: ScopedVisit) -> Response:
    found, minutes = await visit.reader.queues_with_totals()
    drawn = [charts.queue_waiting(minutes), charts.queue_ended(minutes)]
    return await visit.page("queues.html", "queues", queues=found, charts=drawn)


@router.get("/queues/{group}/{name}")
async def queue(visit: ScopedVisit, group: str, name: str) -> Response:
    found = await visit.reader.queue(f"{group}/{name}")
    drawn = [draw(found["minutes"]) for draw in (charts.queue_waiting, charts.queue_ended, charts.queue_durations)]
    return await visit.page("queue.html", "queues", queue=found, charts=drawn)

"""Jobs, and the workers that offer them."""

from aiohttp.web import Response

from ...api.routing import Router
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

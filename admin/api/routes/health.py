"""Routes that say how things are going: a tenant's status, the probes, which need no token, and the metrics."""

import asyncio

from aiohttp.web import Request, Response

from ....config import answers as a
from ....scheduler import SYSTEM_TENANT, StoreError
from ..access import Viewer
from ..responses import HttpError
from ..routing import Router
from ..state import STATE

router = Router("health")
probes = Router("probes", prefix="")

READY_SECONDS = 3.0


@router.get("/status")
async def status(caller: Viewer) -> a.Status:
    return await caller.reader.status()


@router.get("/overview")
async def overview(caller: Viewer) -> a.Overview:
    """The runs of the last 24 hours and the firings of the next, by the hour."""
    return await caller.reader.overview()


@probes.get("/healthz")
async def healthz() -> dict[str, str]:
    """The process answers."""
    return {"status": "ok"}


@probes.get("/readyz")
async def readyz(request: Request) -> dict[str, str]:
    """The scheduler reaches its database and its broker."""
    scheduler = request.app[STATE].scheduler
    try:
        await asyncio.wait_for(scheduler.database.read(lambda _: None), READY_SECONDS)
    except (StoreError, TimeoutError):
        raise HttpError(503, "the database is out of reach") from None
    if scheduler.trouble:
        raise HttpError(503, "the scheduler cannot take turns")
    if not scheduler.bus.connected:
        raise HttpError(503, "the broker is out of reach")
    return {"status": "ok"}


@probes.get("/metrics")
async def metrics(caller: Viewer, request: Request) -> Response:
    """The figures of every tenant that the token reaches, in Prometheus's text form."""
    from ....scheduler.telemetry.prometheus import CONTENT_TYPE, scrape

    def shows(tenant: str) -> bool:
        if caller.system_token and not request.query.get("tenant"):
            return tenant != SYSTEM_TENANT or caller.system_admin
        return tenant == caller.tenant

    return Response(body=await scrape(caller.state.metrics, shows), headers={"Content-Type": CONTENT_TYPE})

"""The app, and the two addresses that need no token."""

import asyncio
from functools import cache, partial
from typing import Any

from fastapi import APIRouter, FastAPI, Request

from ...config import answers as a
from ...scheduler import Scheduler, StoreError
from ...scheduler.telemetry import Metrics
from . import definitions, fabric, metrics, runs, schedules, tenants
from .errors import HttpError, handle_errors
from .openapi import describe
from .sign_in import router as sign_in_router

READY_SECONDS = 3.0

_ROUTERS = (definitions.router, schedules.router, runs.router, fabric.router, tenants.router, sign_in_router)
_FAILURES: dict[int | str, dict[str, Any]] = {"default": {"model": a.Failure, "description": "An error"}}

_probes = APIRouter(tags=["probes"])


@_probes.get("/healthz", openapi_extra={"security": []})
async def healthz() -> dict[str, str]:
    """The process answers."""
    return {"status": "ok"}


@_probes.get("/readyz", openapi_extra={"security": []})
async def readyz(request: Request) -> dict[str, str]:
    """The scheduler reaches its database and its broker."""
    scheduler: Scheduler = request.app.state.scheduler
    try:
        await asyncio.wait_for(scheduler.database.read(lambda _: None), READY_SECONDS)
    except (StoreError, TimeoutError):
        raise HttpError(503, "the database is out of reach") from None
    if scheduler.trouble:
        raise HttpError(503, "the scheduler cannot take turns")
    if not scheduler.bus.connected:
        raise HttpError(503, "the broker is out of reach")
    return {"status": "ok"}


def create_app(scheduler: Scheduler) -> FastAPI:
    """The scheduler must be running while the app is served."""
    # FastAPI's own pages for the document would load their scripts from outside.
    app = FastAPI(title="jobfabric", openapi_url="/api/v1/openapi.json", docs_url=None, redoc_url=None)
    app.state.scheduler = scheduler
    app.state.metrics = Metrics(scheduler)
    app.state.closing = False  # ends long polls
    handle_errors(app)
    for router in (*_ROUTERS, _probes, metrics.router):
        app.include_router(router, responses=_FAILURES)
    body_types = [each for router in _ROUTERS for each in router.body_types]
    app.openapi = cache(partial(describe, app, body_types))  # type: ignore[method-assign]
    return app

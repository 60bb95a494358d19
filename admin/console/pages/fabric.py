"""The overview, the inbox, the registry, workers, the audit trail and the API's reference."""

import asyncio
from collections import Counter
from typing import Any, NamedTuple

from fastapi import Response

from ....config import answers as a
from ...api.routing import Cursor, Filter
from .. import charts
from ..visits import PAGE_SIZE, AnyVisit, page_router
from ..words import counted

router = page_router()

ALERTS_SHOWN = 5


class Verdict(NamedTuple):
    tone: str
    headline: str


def judge(status: a.Status, runs: Counter[str]) -> Verdict:
    """Dismissing an alert does not make its run a success, so the day's runs count too."""
    if not status["healthy"]:
        return Verdict("bad", "Something needs attention")
    if troubled := sum(runs[state] for state in ("failed", "timed_out", "lost", "missed")):
        return Verdict("warn", f"No open alerts, but {counted(troubled, 'run')} did not succeed in the last 24 hours")
    if waiting := status["schedules"].get("waiting_for_job"):
        return Verdict("warn", f"No worker can run {counted(waiting, 'schedule')}")
    if runs["succeeded"]:
        return Verdict("good", "Everything ran")
    return Verdict("idle", "Nothing ran to its end in the last 24 hours")


@router.get("/")
async def overview(visit: AnyVisit) -> Response:
    reader = visit.reader
    status, hours, alerts = await asyncio.gather(reader.status(), reader.overview(), reader.alerts(limit=ALERTS_SHOWN))
    timeline = charts.timeline(hours)
    return await visit.page(
        "overview.html",
        "",
        status=status,
        overview=hours,
        timeline=timeline,
        verdict=judge(status, timeline.runs),
        alerts=alerts["items"],
    )


@router.get("/inbox")
async def inbox(visit: AnyVisit, closed: bool = False, cursor: Cursor = None) -> Response:
    page = await visit.reader.alerts(closed=closed, limit=PAGE_SIZE, cursor=cursor)
    return await visit.page("inbox.html", "inbox", page=page, closed=closed)


@router.get("/registry")
async def registry(visit: AnyVisit) -> Response:
    groups, jobs = await visit.reader.groups(), await visit.reader.jobs()
    return await visit.page("registry.html", "registry", groups=groups, jobs=jobs)


@router.get("/registry/{group}/{name}")
async def job(visit: AnyVisit, group: str, name: str) -> Response:
    return await visit.page("job.html", "registry", job=await visit.reader.job(f"{group}/{name}"))


@router.get("/workers")
async def workers(visit: AnyVisit) -> Response:
    return await visit.page("workers.html", "workers", workers=await visit.reader.workers(gone=True))


@router.get("/audit")
async def audit(
    visit: AnyVisit, subject: Filter = None, actor: Filter = None, action: Filter = None, cursor: Cursor = None
) -> Response:
    page = await visit.reader.audit(subject=subject, actor=actor, action=action, limit=PAGE_SIZE, cursor=cursor)
    return await visit.page("audit.html", "audit", page=page)


@router.get("/reference")
async def reference(visit: AnyVisit) -> Response:
    app = visit.request.app
    document = await asyncio.to_thread(app.openapi)  # the first call builds it, which would hold up the scheduler
    operations: dict[str, list[tuple[str, str, Any]]] = {}
    for path, methods in document["paths"].items():
        for method, operation in methods.items():
            operations.setdefault(operation.get("tags", ["other"])[0], []).append((method, path, operation))
    schemas = dict(sorted(document["components"]["schemas"].items()))
    return await visit.page(
        "reference.html", "reference", operations=operations, schemas=schemas, document_url=app.openapi_url
    )

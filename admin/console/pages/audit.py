"""The audit trail."""

from typing import Any

from aiohttp.web import Response

from ....scheduler.views.view import instant
from ...api.instants import read_period
from ...api.routing import Cursor, Filter, Router
from ..visits import PAGE_SIZE, AnyVisit, Visit

router = Router(prefix="")


@router.get("/audit")
async def audit(
    visit: AnyVisit,
    subject: Filter = None,
    actor: Filter = None,
    action: Filter = None,
    since: Filter = None,
    until: Filter = None,
    cursor: Cursor = None,
) -> Response:
    first, last = read_period(since, until, visit.now)
    page = await visit.reader.audit(
        subject=await _whole_or_part(visit, "subject", subject),
        actor=await _whole_or_part(visit, "actor", actor),
        action=await _whole_or_part(visit, "action", action),
        since=first,
        until=last,
        limit=PAGE_SIZE,
        cursor=cursor,
    )
    names = await visit.reader.audit_names()
    return await visit.page("audit.html", "audit", page=page, names=names, since=instant(first), until=instant(last))


async def _whole_or_part(visit: Visit, column: str, text: str | None) -> str | None:
    """A whole name means just that one, so that the trail of `pay` is not mixed with that of `payroll`."""
    wanted: dict[str, Any] = {column: text}
    if not text or (await visit.reader.audit(limit=1, **wanted))["items"]:
        return text
    return f"*{text.strip()}*"

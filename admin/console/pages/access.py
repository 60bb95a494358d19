"""The pages for tenants, tokens, grants, channels and the audit trail."""

from typing import Any

from aiohttp.web import Response

from ....scheduler import SYSTEM_TENANT
from ....scheduler.views.view import instant
from ...api.instants import read_period
from ...api.routing import Cursor, Filter, Router
from ..visits import PAGE_SIZE, AdminVisit, AnyVisit, SystemVisit, Visit

router = Router(prefix="")


@router.get("/tenants")
async def tenants(visit: SystemVisit) -> Response:
    return await visit.page("tenants.html", "tenants")


@router.get("/tokens")
async def tokens(visit: AdminVisit) -> Response:
    found = await visit.caller.tokens.list()
    admins = [
        each["id"]
        for each in found
        if (each["tenant"], each["role"], each["state"]) == (SYSTEM_TENANT, "admin", "active")
        and not (each["jobs"] or each["schedules"])
    ]
    return await visit.page("tokens.html", "tokens", tokens=found, system_admins=admins)


@router.get("/grants")
async def grants(visit: AdminVisit) -> Response:
    found = await visit.caller.grants.list()
    return await visit.page("grants.html", "grants", grants=found, single_sign_on=bool(visit.caller.state.people))


@router.get("/channels")
async def channels(visit: AdminVisit) -> Response:
    found, status = await visit.caller.channels.list(), await visit.reader.status()
    named_by = await visit.caller.channels.named_by()
    return await visit.page("channels.html", "channels", channels=found, named_by=named_by, warnings=status["warnings"])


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

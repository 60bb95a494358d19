"""The pages for tenants, tokens, grants and channels."""

from aiohttp.web import Response

from ....scheduler import SYSTEM_TENANT
from ...api.routing import Router
from ..visits import AdminVisit, SystemVisit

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

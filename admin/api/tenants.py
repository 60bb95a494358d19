"""Routes for tenants and their tokens."""

from ...config import answers as a
from ...scheduler import Reader
from ...scheduler.tokens import Tokens
from ...scheduler.views.paging import whole
from .access import Admin, Caller, SystemAdmin, Viewer, caller_for
from .bodies import Fields, Name, Text
from .instants import read_instant
from .routing import Router

router = Router("access")


class TenantRequest(Fields):
    name: Name
    description: Text = ""


class TenantEdit(Fields):
    """`notify` names the channels of schedules that name none."""

    description: Text | None = None
    notify: list[Name] | None = None


class TokenRequest(Fields):
    """`expires` is an instant, or a duration from now."""

    name: Name
    role: a.Role
    expires: Name | None = None


async def _tenant(caller: Caller, name: str) -> a.Tenant:
    return (await Reader(caller.scheduler, name).tenants())[0]


@router.get("/tenants")
async def list_tenants(caller: Viewer) -> a.Page[a.Tenant]:
    """All of them for a system admin; for anyone else, the one that they act in."""
    return whole(await caller.reader.tenants())


@router.post("/tenants", status_code=201)
async def create_tenant(caller: SystemAdmin, body: TenantRequest) -> a.Tenant:
    """It gets the default schedule of every job that has one."""
    await caller.operator.create_tenant(body.name, body.description)
    return await _tenant(caller, body.name)


@router.patch("/tenants/{name}")
async def edit_tenant(caller: Admin, name: str, body: TenantEdit) -> a.Tenant:
    """A tenant's own admin may do this too."""
    within = caller_for(caller.scheduler, caller.token, name)
    await within.operator.edit_tenant(name, description=body.description, notify=body.notify)
    return await _tenant(caller, name)


@router.post("/tenants/{name}/deactivate")
async def deactivate_tenant(caller: SystemAdmin, name: str) -> a.Tenant:
    """It fires and takes nothing, except jobs that are declared to run regardless."""
    await caller.operator.edit_tenant(name, active=False)
    return await _tenant(caller, name)


@router.post("/tenants/{name}/activate")
async def activate_tenant(caller: SystemAdmin, name: str) -> a.Tenant:
    await caller.operator.edit_tenant(name, active=True)
    return await _tenant(caller, name)


def _tokens(caller: Caller) -> Tokens:
    return Tokens(caller.scheduler, caller.tenant, caller.actor)


@router.get("/tokens")
async def list_tokens(caller: Admin) -> a.Page[a.Token]:
    return whole(await _tokens(caller).list())


@router.post("/tokens", status_code=201)
async def create_token(caller: Admin, body: TokenRequest) -> a.NewToken:
    """The answer is the only place where the token itself is ever shown."""
    now = caller.scheduler.now()
    expires_at = None if body.expires is None else read_instant("expires", body.expires, now, ahead=True)
    return await _tokens(caller).create(body.name, body.role, expires_at)


@router.delete("/tokens/{name}")
async def revoke_token(caller: Admin, name: str) -> a.Token:
    """By its name or its id. The sign-ins that rest on it end too."""
    return await _tokens(caller).revoke(name)

"""Routes for tenants."""

from ....config import answers as a
from ....config.enqueues import Name, Text
from ....scheduler.views.paging import whole
from ..access import Admin, SystemAdmin, Viewer
from ..bodies import Fields
from ..callers import caller_for, read_tenant
from ..routing import Router

router = Router("access")


class TenantRequest(Fields):
    name: Name
    description: Text = ""


class TenantEdit(Fields):
    """`notify` names the channels of schedules that name none."""

    description: Text | None = None
    notify: list[Name] | None = None


@router.get("/tenants")
async def list_tenants(caller: Viewer) -> a.Page[a.Tenant]:
    """Those that the caller reaches."""
    return whole(await caller.tenants())


@router.post("/tenants", status_code=201)
async def create_tenant(caller: SystemAdmin, body: TenantRequest) -> a.Tenant:
    """It gets the default schedule of every job that has one."""
    await caller.operator.create_tenant(body.name, body.description)
    return await read_tenant(caller.scheduler, body.name)


@router.patch("/tenants/{name}")
async def edit_tenant(caller: Admin, name: str, body: TenantEdit) -> a.Tenant:
    """A tenant's own admin may do this too."""
    within = caller_for(caller.state, [caller.token], name)
    await within.operator.edit_tenant(name, description=body.description, notify=body.notify)
    return await read_tenant(caller.scheduler, name)


@router.post("/tenants/{name}/deactivate")
async def deactivate_tenant(caller: SystemAdmin, name: str) -> a.Tenant:
    """It fires and takes nothing, except jobs that are declared to run regardless."""
    await caller.operator.edit_tenant(name, active=False)
    return await read_tenant(caller.scheduler, name)


@router.post("/tenants/{name}/activate")
async def activate_tenant(caller: SystemAdmin, name: str) -> a.Tenant:
    await caller.operator.edit_tenant(name, active=True)
    return await read_tenant(caller.scheduler, name)

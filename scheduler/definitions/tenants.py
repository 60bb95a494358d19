"""Finding, making and changing tenants."""

from collections.abc import Iterable, Sequence
from functools import partial

import msgspec
from sqlalchemy import select, true

from ...config import check_name
from ...timetable import nearest
from ..errors import Conflict, NotFound, Refused
from ..store import tables
from ..store.records import Records
from ..store.transaction import Tx
from .default_schedules import give_defaults
from .draft import Draft


class Tenant(msgspec.Struct):
    name: str
    description: str
    active: bool
    notify: str  # a JSON list of channels
    created_at: float


tenants = Records(tables.tenants, Tenant)


def all_tenants(tx: Tx) -> list[Tenant]:
    return sorted(tenants.where(tx, true()), key=lambda tenant: tenant.name)


def find_tenant(tx: Tx, name: str) -> Tenant:
    if tenant := tenants.get(tx, [name]).get(name):
        return tenant
    hint = nearest(name, [each.name for each in all_tenants(tx)]) or "; `tenant create` makes one"
    raise NotFound(f"there is no tenant {name!r}{hint}")


def create_tenant(draft: Draft, name: str, description: str = "") -> None:
    """It gets the default schedule of every job that has one."""
    check_name("tenant", name)
    if tenants.get(draft.tx, [name]):
        raise Conflict(f"there is already a tenant {name!r}", "name")
    draft.revise(tables.SYSTEM_TENANT)  # a job that is registered just now must not overlook it
    draft.write(partial(tenants.put, records=[Tenant(name, description, True, "[]", draft.now)]))
    draft.record(name, "tenant.create", name, None, {"description": description})
    give_defaults(draft, name, {job: found.spec for job, found in draft.catalog.all_jobs(draft.tx).items()})


def edit_tenant(
    draft: Draft,
    name: str,
    description: str | None = None,
    active: bool | None = None,
    notify: Sequence[str] | None = None,
) -> None:
    """What is given as None stays as it is."""
    old = find_tenant(draft.tx, name)
    if name == tables.SYSTEM_TENANT and active is False:
        raise Refused("the system tenant cannot be deactivated; pause its schedules instead")
    channels = (
        None if notify is None else msgspec.json.encode([check_name("channel", each) for each in notify]).decode()
    )
    given = {"description": description, "active": active, "notify": channels}
    changes = {key: value for key, value in given.items() if value not in (None, getattr(old, key))}
    if changes:
        new = msgspec.structs.replace(old, **changes)
        draft.write(partial(tenants.put, records=[new]))
        draft.record(name, "tenant.update", name, _audited(old, changes), _audited(new, changes))
    if "active" in changes:
        draft.mark(draft.tx.values(select(tables.schedules.c.key).where(tables.schedules.c.tenant == name)))


def _audited(tenant: Tenant, keys: Iterable[str]) -> dict[str, object]:
    return {key: msgspec.json.decode(tenant.notify) if key == "notify" else getattr(tenant, key) for key in keys}

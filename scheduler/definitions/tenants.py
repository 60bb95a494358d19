"""Finding tenants."""

import msgspec
from sqlalchemy import true

from ...timetable import nearest
from ..errors import NotFound
from ..store.records import Records
from ..store.tables import tenants as table
from ..store.transaction import Tx


class Tenant(msgspec.Struct):
    name: str
    description: str
    active: bool
    notify: str  # a JSON list of channels
    created_at: float


tenants = Records(table, Tenant)


def all_tenants(tx: Tx) -> list[Tenant]:
    return sorted(tenants.where(tx, true()), key=lambda tenant: tenant.name)


def find_tenant(tx: Tx, name: str) -> Tenant:
    if tenant := tenants.get(tx, [name]).get(name):
        return tenant
    hint = nearest(name, [each.name for each in all_tenants(tx)]) or "; `tenant create` makes one"
    raise NotFound(f"there is no tenant {name!r}{hint}")

"""Grants: the rights that the members of a group of the identity provider have in a tenant."""

import secrets
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import msgspec
from msgspec.structs import replace

from ...config import DefinitionError
from ...config import answers as a
from ...timetable import nearest
from ..definitions.tenants import find_tenant
from ..errors import Conflict, NotFound
from ..service import Scheduler
from ..store import audit, tables
from ..store.bulk import among
from ..store.records import Records
from ..store.tables import SYSTEM_TENANT
from ..store.transaction import Tx
from ..views.view import instant
from .rights import ROLES, Rights, warnings_for
from .token import Token


class Grant(msgspec.Struct):
    id: str
    tenant: str
    name: str  # of the group
    created_at: float
    created_by: str
    role: a.Role
    jobs: str | None
    schedules: str | None
    approves: bool

    @property
    def rights(self) -> Rights:
        return Rights(self.role, self.jobs, self.schedules, bool(self.approves))

    def show(self) -> a.Grant:
        return {
            "id": self.id,
            "group": self.name,
            "tenant": self.tenant,
            **self.rights.show(),
            "created_at": instant(self.created_at),
            "created_by": self.created_by,
        }


class PersonsToken(Token):
    """What a grant gives one person, for one request. It has the id of their login, and is never stored."""

    @property
    def actor(self) -> str:
        return self.name


stored = Records(tables.grants, Grant)


def granted(tx: Tx, id_: str, name: str, groups: Iterable[str]) -> list[Token]:
    """A token for each grant, the widest first. They stay apart, or one's role would spread over another's scope."""
    found = stored.where(tx, among(stored.c.name, "groups"), groups=list(groups))
    tokens: list[Token] = [
        PersonsToken(id_, "", each.tenant, name, created_at=each.created_at, created_by="", **each.rights._asdict())
        for each in _joined(_joined(sorted(found, key=lambda each: each.id), "jobs"), "schedules")
    ]
    return sorted(tokens, key=_width, reverse=True)


def _width(token: Token) -> tuple[bool, int, bool, bool]:
    return not token.scope.narrowed, ROLES.index(token.role), token.tenant == SYSTEM_TENANT, token.rights.may_approve


def _joined(grants: Sequence[Grant], kind: str) -> list[Grant]:
    """Those that differ only in their patterns of one kind become one, so that a list shows what each reaches."""
    alike: dict[object, Grant] = {}
    for grant in grants:
        patterns = getattr(grant, kind)
        likeness = grant.tenant, grant.rights._replace(**{kind: patterns and "some"})  # type: ignore[arg-type]
        if (other := alike.setdefault(likeness, grant)) is not grant and patterns:
            alike[likeness] = replace(other, **{kind: f"{getattr(other, kind)} {patterns}"})
    return list(alike.values())


@dataclass(frozen=True, slots=True)
class Grants:
    """Someone who manages one tenant's grants. A change counts from the next request on, on every scheduler."""

    scheduler: Scheduler
    tenant: str
    actor: str

    async def create(self, group: str, rights: Rights) -> a.NewGrant:
        if not group or group != group.strip() or not group.isprintable():
            raise DefinitionError.at(("group",), "write the group's name or id exactly as the provider gives it")

        def work(tx: Tx) -> a.NewGrant:
            find_tenant(tx, self.tenant)
            if any((each.name, each.rights) == (group, rights) for each in self._own(tx)):
                raise Conflict(f"the group {group!r} has just these rights already")
            grant = Grant(secrets.token_hex(6), self.tenant, group, tx.now, self.actor, *rights)
            stored.insert(tx, [grant])
            audit.record(tx, [audit.Entry(self.tenant, self.actor, "grant.create", group, None, _audited(grant))])
            return {**grant.show(), "warnings": warnings_for(tx, rights)}

        return await self.scheduler.database.write(work)

    async def revoke(self, name: str) -> list[a.Grant]:
        """One by its id, or else all of a group."""

        def work(tx: Tx) -> list[a.Grant]:
            own = self._own(tx)
            found = [each for each in own if each.id == name] or [each for each in own if each.name == name]
            if not found:
                raise NotFound(f"there is no grant to a group {name!r}{nearest(name, [each.name for each in own])}")
            stored.delete(tx, [each.id for each in found])
            audit.record(
                tx, [audit.Entry(self.tenant, self.actor, "grant.revoke", each.name, _audited(each)) for each in found]
            )
            return [each.show() for each in found]

        return await self.scheduler.database.write(work)

    def _own(self, tx: Tx) -> list[Grant]:
        return stored.where(tx, stored.c.tenant == self.tenant)

    async def list(self) -> list[a.Grant]:
        found = await self.scheduler.database.read(self._own)
        return [each.show() for each in sorted(found, key=lambda each: (each.name, each.created_at))]


def _audited(grant: Grant) -> str | None:
    return audit.text({"id": grant.id, **grant.rights.given()})

"""Whose the tokens are that rows of outboxes name."""

from collections.abc import Iterable
from typing import NamedTuple

from sqlalchemy import select

from ..rules.scope import Scope, scope_of
from .audit import actor_of
from .bulk import among
from .queries import Query
from .tables import tokens
from .transaction import Later, Tx


class Owner(NamedTuple):
    tenant: str
    scope: Scope


def _owner(
    digest: str, tenant: str, name: str, role: str, jobs: str | None, schedules: str | None
) -> tuple[str, Owner]:
    return digest, Owner(tenant, scope_of(role, jobs, schedules, actor_of(tenant, name)))


_c = tokens.c
_OWNERS = Query(
    select(_c.digest, _c.tenant, _c.name, _c.role, _c.jobs, _c.schedules).where(among(_c.digest, "digests")), _owner
)


def ask_owners(tx: Tx, digests: Iterable[str]) -> Later[dict[str, Owner]]:
    return tx.ask(_OWNERS, digests=list(digests)).then(dict)

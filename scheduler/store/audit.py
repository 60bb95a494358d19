"""The audit trail: who changed what, and when."""

from collections.abc import Iterable
from typing import NamedTuple

import msgspec

from . import tables
from .bulk import Insert
from .transaction import Tx

SCHEDULER = "scheduler"  # the actor when nobody asked
OWN_ACTORS = (SCHEDULER, "outbox", "restore", "serve")  # all under which the fabric itself acts


class Entry(NamedTuple):
    tenant: str
    actor: str
    action: str
    subject: str
    before: str | None = None  # JSON
    after: str | None = None


_insert = Insert(tables.audit, ("at", *Entry._fields))


def actor_of(tenant: str, token: str) -> str:
    """A system token must not pass for one of a tenant's own, nor any token for the fabric."""
    return f"{tenant}/{token}" if tenant == tables.SYSTEM_TENANT or token in OWN_ACTORS else token


def record(tx: Tx, entries: Iterable[Entry]) -> None:
    _insert(tx, [(tx.now, *entry) for entry in entries])


def text(value: object) -> str | None:
    """A value as `before` and `after` hold it."""
    return None if value is None else msgspec.json.encode(value).decode()

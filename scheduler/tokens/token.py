"""A token: how it is stored, and how it is found by its secret."""

import hashlib
import secrets

import msgspec
from sqlalchemy import bindparam

from ...config import answers as a
from ..errors import Refused
from ..rules.scope import Scope, scope_of
from ..service import Scheduler
from ..store import audit, tables
from ..store.bulk import Insert
from ..store.records import Records
from ..store.tables import SYSTEM_TENANT
from ..store.transaction import Tx
from ..views.view import instant
from .rights import Rights


class BadToken(Refused):
    """The request does not show who makes it."""


class Token(msgspec.Struct):
    id: str
    digest: str
    tenant: str
    name: str
    role: a.Role
    created_at: float
    created_by: str
    expires_at: float | None = None
    revoked_at: float | None = None
    jobs: str | None = None
    schedules: str | None = None
    approves: bool = False

    @property
    def actor(self) -> str:
        return audit.actor_of(self.tenant, self.name)

    @property
    def scope(self) -> Scope:
        return scope_of(self.role, self.jobs, self.schedules, self.actor)

    @property
    def rights(self) -> Rights:
        return Rights(self.role, self.jobs, self.schedules, self.approves)

    @property
    def is_system_admin(self) -> bool:
        return self.tenant == SYSTEM_TENANT and self.role == "admin" and not self.scope.narrowed

    def state(self, now: float) -> str:
        if self.revoked_at is not None:
            return "revoked"
        return "expired" if self.expires_at is not None and self.expires_at <= now else "active"

    def show(self, now: float) -> a.Token:
        return {
            "id": self.id,
            "name": self.name,
            "tenant": self.tenant,
            **self.rights.show(),
            "state": self.state(now),
            "created_at": instant(self.created_at),
            "created_by": self.created_by,
            "expires_at": instant(self.expires_at),
            "revoked_at": instant(self.revoked_at),
        }


stored = Records(tables.tokens, Token)
_insert = Insert(tables.tokens, Token.__struct_fields__, existing="keep")
_BY_DIGEST = stored.select.where(stored.c.digest == bindparam("digest"))


def digest(secret: str) -> str:
    """A secret is 256 random bits, so a slow hash would add nothing."""
    return hashlib.sha256(secret.encode(errors="replace")).hexdigest()


def new_secret() -> str:
    return f"jf_{secrets.token_hex(32)}"


def add_token(
    tx: Tx, secret: str, tenant: str, name: str, rights: Rights, by: str, expires_at: float | None
) -> Token | None:
    """None if the name or the secret is taken."""
    token = Token(
        secrets.token_hex(6),
        digest(secret),
        tenant,
        name,
        created_at=tx.now,
        created_by=by,
        expires_at=expires_at,
        **rights._asdict(),
    )
    _insert(tx, [msgspec.structs.astuple(token)])
    if find_token(tx, secret) != token:
        return None
    after = audit.text({"id": token.id, **rights.given(), "expires_at": instant(expires_at)})
    audit.record(tx, [audit.Entry(tenant, by, "token.create", name, None, after)])
    return token


def find_token(tx: Tx, secret: str) -> Token | None:
    row = tx.row(_BY_DIGEST, digest=digest(secret))
    return None if row is None else Token(*row)


def active_token(tx: Tx, secret: str) -> Token:
    if (token := find_token(tx, secret)) is None:
        raise BadToken("this server does not know the token; check JOBFABRIC_TOKEN")
    return check_active(token, tx.now)


def check_active(token: Token, now: float) -> Token:
    if (state := token.state(now)) != "active":
        raise BadToken(f"the token {token.name!r} is {state}; ask an admin for a new one")
    return token


async def token_of_secret(scheduler: Scheduler, secret: str) -> Token:
    """Raises `BadToken` unless it is known and active."""
    return await scheduler.database.read(lambda tx: active_token(tx, secret))

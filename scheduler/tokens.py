"""Tokens, and the browser sign-ins that rest on them.

Only digests are stored, and nothing is cached: a token that is revoked stops working on every scheduler at once.
"""

import asyncio
import fcntl
import hashlib
import os
import secrets
import tempfile
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import get_args

import msgspec
from sqlalchemy import bindparam, delete, update

from ..config import answers as a
from ..config import check_name
from ..timetable import nearest
from .definitions.tenants import find_tenant
from .errors import Conflict, NotFound, Refused
from .service import Scheduler
from .store import audit, tables
from .store.bulk import Insert
from .store.records import Records
from .store.tables import SYSTEM_TENANT, sign_ins
from .store.transaction import Tx
from .views.view import instant

ROLES: tuple[a.Role, ...] = get_args(a.Role)  # each may do all that the ones before it may
CODE_SECONDS = 600
COOKIE_SECONDS = 7 * 86400
MIN_TOKEN_CHARS = 16
FIRST_NAME = "admin"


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

    @property
    def actor(self) -> str:
        """Its name in any tenant's audit trail, where a system token must not pass for one of the tenant's own."""
        return f"{SYSTEM_TENANT}/{self.name}" if self.tenant == SYSTEM_TENANT else self.name

    def state(self, now: float) -> str:
        if self.revoked_at is not None:
            return "revoked"
        return "expired" if self.expires_at is not None and self.expires_at <= now else "active"

    def show(self, now: float) -> a.Token:
        return {
            "id": self.id,
            "name": self.name,
            "tenant": self.tenant,
            "role": self.role,
            "state": self.state(now),
            "created_at": instant(self.created_at),
            "created_by": self.created_by,
            "expires_at": instant(self.expires_at),
            "revoked_at": instant(self.revoked_at),
        }


_tokens = Records(tables.tokens, Token)
_c = _tokens.c
_insert = Insert(tables.tokens, Token.__struct_fields__, existing="keep")
_insert_sign_in = Insert(sign_ins)
_BY_SECRET = _tokens.select.where(_c.digest == bindparam("digest"))
_BY_COOKIE = _tokens.select.join(sign_ins, sign_ins.c.token == _c.id).where(
    sign_ins.c.digest == bindparam("digest"), sign_ins.c.kind == "cookie", sign_ins.c.expires_at > bindparam("now")
)


def _digest(secret: str) -> str:
    """A secret is 256 random bits, so a slow hash would add nothing."""
    return hashlib.sha256(secret.encode(errors="replace")).hexdigest()


def _new_secret() -> str:
    return f"jf_{secrets.token_hex(32)}"


def _add(tx: Tx, secret: str, tenant: str, name: str, role: a.Role, by: str, expires_at: float | None) -> Token | None:
    """None if the name or the secret is taken."""
    token = Token(secrets.token_hex(6), _digest(secret), tenant, name, role, tx.now, by, expires_at)
    if not _insert(tx, [msgspec.structs.astuple(token)]):
        return None
    after = audit.text({"id": token.id, "role": role, "expires_at": instant(expires_at)})
    audit.record(tx, [audit.Entry(tenant, by, "token.create", name, None, after)])
    return token


@dataclass(frozen=True, slots=True)
class Tokens:
    """Someone who manages one tenant's tokens. Whether they may is for the caller to decide."""

    scheduler: Scheduler
    tenant: str
    actor: str

    async def create(self, name: str, role: a.Role, expires_at: float | None = None) -> a.NewToken:
        def work(tx: Tx) -> a.NewToken:
            find_tenant(tx, self.tenant)
            if expires_at is not None and expires_at <= tx.now:
                raise Refused(f"{instant(expires_at)} has passed; let the token expire at a later time")
            secret = _new_secret()
            token = _add(tx, secret, self.tenant, check_name("token", name), role, self.actor, expires_at)
            if token is None:
                raise Conflict(f"there is already a token {name!r}; revoke it, or choose another name")
            return {**token.show(tx.now), "token": secret}

        return await self.scheduler.database.write(work)

    async def revoke(self, name: str) -> a.Token:
        """By its name or its id. Doing so again changes nothing."""

        def work(tx: Tx) -> a.Token:
            own = _tokens.where(tx, _c.tenant == self.tenant)
            found = [token for token in own if name in (token.name, token.id)]
            if not found:
                raise NotFound(f"there is no token {name!r}{nearest(name, [token.name for token in own])}")
            token = max(found, key=lambda token: (token.revoked_at is None, token.created_at))
            revoke = update(tables.tokens).where(_c.id == token.id, _c.revoked_at.is_(None)).values(revoked_at=tx.now)
            if tx.execute(revoke).rowcount:
                before = audit.text({"id": token.id, "role": token.role})
                audit.record(tx, [audit.Entry(self.tenant, self.actor, "token.revoke", token.name, before)])
            token.revoked_at = token.revoked_at or tx.now
            return token.show(tx.now)

        return await self.scheduler.database.write(work)

    async def list(self) -> list[a.Token]:
        own = _tokens.select.where(_c.tenant == self.tenant).order_by(_c.name, _c.created_at)
        return await self.scheduler.database.read(lambda tx: [Token(*row).show(tx.now) for row in tx.rows(own)])


class BadToken(Refused):
    """The request does not show who makes it."""


def find_token(tx: Tx, secret: str, *, cookie: bool = False) -> Token:
    """The token that a secret stands for, or `BadToken`."""
    row = tx.row(_BY_COOKIE if cookie else _BY_SECRET, digest=_digest(secret), now=tx.now)
    if row is None:
        raise BadToken(
            "the sign-in has ended; sign in again"
            if cookie
            else "this server does not know the token; check JOBFABRIC_TOKEN"
        )
    return _active(tx, Token(*row))


def _active(tx: Tx, token: Token) -> Token:
    if (state := token.state(tx.now)) != "active":
        raise BadToken(f"the token {token.name!r} is {state}; ask an admin for a new one")
    return token


def _add_sign_in(tx: Tx, token: Token, kind: str, seconds: float) -> str:
    tx.execute(delete(sign_ins).where(sign_ins.c.expires_at <= tx.now))
    secret = secrets.token_hex(32 if kind == "cookie" else 16)
    _insert_sign_in(tx, [(_digest(secret), kind, token.id, tx.now + seconds)])
    return secret


async def create_sign_in_code(scheduler: Scheduler, token: str | Token) -> a.SignInCode:
    """A code that signs one browser in with this token, within the next few minutes."""

    def work(tx: Tx) -> a.SignInCode:
        code = _add_sign_in(tx, find_token(tx, token) if isinstance(token, str) else token, "code", CODE_SECONDS)
        return {"code": code, "expires_at": instant(tx.now + CODE_SECONDS)}

    return await scheduler.database.write(work)


async def open_sign_in(scheduler: Scheduler, secret: str, *, code: bool = False) -> tuple[Token, str]:
    """Exchange a token, or use up a code, for the secret of a cookie."""

    def work(tx: Tx) -> tuple[Token, str]:
        token = _use_code(tx, secret) if code else find_token(tx, secret)
        audit.record(tx, [audit.Entry(token.tenant, token.actor, "token.sign_in", token.name)])
        return token, _add_sign_in(tx, token, "cookie", COOKIE_SECONDS)

    return await scheduler.database.write(work)


def _use_code(tx: Tx, code: str) -> Token:
    c = sign_ins.c
    used = delete(sign_ins).where(c.digest == _digest(code), c.kind == "code", c.expires_at > tx.now).returning(c.token)
    if (id_ := tx.value(used)) is None:
        raise BadToken("this sign-in link was already used, or is too old; get a new one, or sign in with a token")
    return _active(tx, _tokens.get(tx, [id_])[id_])


async def close_sign_in(scheduler: Scheduler, cookie: str) -> None:
    await scheduler.database.write(lambda tx: tx.execute(delete(sign_ins).where(sign_ins.c.digest == _digest(cookie))))


async def ensure_first_token(scheduler: Scheduler, path: Path, given: str | None = None) -> str:
    """Gives a system admin's token, which it keeps in a file that only its owner can read.

    Each home folder has its own. One that the database does not know is added, and one that was revoked is replaced.
    A `given` token takes the file's place, for containers; if the database knows it, it stays what it is.
    """
    if given is not None:
        if not _is_usable(given):
            raise Refused(
                f"the first token needs {MIN_TOKEN_CHARS} or more ASCII characters; try `openssl rand -hex 32`"
            )
        await scheduler.database.write(partial(_adopt, secret=given))
        return given
    path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
    folder = os.open(path.parent, os.O_RDONLY)
    try:
        await asyncio.to_thread(fcntl.flock, folder, fcntl.LOCK_EX)  # other schedulers may share the folder
        secret = path.read_text(errors="replace").strip() if path.exists() else ""
        while not (_is_usable(secret) and await scheduler.database.write(partial(_adopt, secret=secret))):
            secret = _new_secret()
            _write_privately(path, f"{secret}\n")
        if path.stat().st_mode & 0o077:
            path.chmod(0o600)
        return secret
    finally:
        os.close(folder)


def _is_usable(secret: str) -> bool:
    return len(secret) >= MIN_TOKEN_CHARS and all("!" <= char <= "~" for char in secret)


def _adopt(tx: Tx, secret: str) -> bool:
    """Add the secret as a system admin's token, unless it is known. Gives whether it can be used."""
    name = FIRST_NAME
    while (row := tx.row(_BY_SECRET, digest=_digest(secret))) is None:
        _add(tx, secret, SYSTEM_TENANT, name, "admin", audit.SCHEDULER, None)
        name = f"{FIRST_NAME}-{secrets.token_hex(3)}"
    return Token(*row).state(tx.now) == "active"


def _write_privately(path: Path, text: str) -> None:
    with tempfile.NamedTemporaryFile("w", dir=path.parent, prefix=f".{path.name}", delete=False) as file:  # mode 0600
        file.write(text)
    Path(file.name).replace(path)

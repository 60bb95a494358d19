"""Sign-ins: further secrets that stand for a token, or for a person's login with the identity provider."""

import secrets
from typing import Literal

import msgspec
from sqlalchemy import bindparam, delete, select

from ...config import answers as a
from ..service import Scheduler
from ..store import audit, tables
from ..store.bulk import Insert
from ..store.records import Records
from ..store.tables import sign_ins
from ..store.transaction import Tx
from ..views.view import instant
from .token import BadToken, Token, active_token, check_active, digest, stored

Kind = Literal["code", "cookie", "terminal"]  # a code works once, and is exchanged for a cookie

CODE_SECONDS = 600
SIGN_IN_SECONDS = 7 * 86400
EXPIRED = "the sign-in has ended or expired; sign in again"


class Login(msgspec.Struct):
    id: str
    name: str
    groups: str  # a JSON list
    session: str
    checked_at: float
    held_until: float
    expires_at: float
    ended: bool = False


logins = Records(tables.logins, Login)
_c = sign_ins.c
_insert = Insert(sign_ins, existing="keep")
_USABLE = _c.digest == bindparam("digest"), _c.kind == bindparam("kind"), _c.expires_at > bindparam("now")
_HOLDER = select(_c.token).where(*_USABLE)


def add_sign_in(tx: Tx, holder: str, kind: Kind) -> str:
    """Gives its secret. `holder` is the id of a token or a login."""
    secret = secrets.token_hex(16 if kind == "code" else 32)
    _store(tx, digest(secret), holder, kind)
    return secret


def _store(tx: Tx, digest_: str, holder: str, kind: Kind) -> None:
    tx.execute(delete(sign_ins).where(_c.expires_at <= tx.now))
    _insert(tx, [(digest_, kind, holder, tx.now + (CODE_SECONDS if kind == "code" else SIGN_IN_SECONDS))])


def _holder(tx: Tx, id_: str | None) -> Token | Login:
    if id_ and (token := stored.get(tx, [id_]).get(id_)):
        return check_active(token, tx.now)
    if id_ and (login := logins.get(tx, [id_]).get(id_)) and login.expires_at > tx.now:
        return login
    raise BadToken(EXPIRED)


async def create_sign_in_code(scheduler: Scheduler, token: str | Token) -> a.SignInCode:
    """A code that signs one browser in with this token, or the token of this secret, within the next few minutes."""

    def work(tx: Tx) -> a.SignInCode:
        code = add_sign_in(tx, (active_token(tx, token) if isinstance(token, str) else token).id, "code")
        return {"code": code, "expires_at": instant(tx.now + CODE_SECONDS)}

    return await scheduler.database.write(work)


async def open_sign_in(scheduler: Scheduler, secret: str, *, code: bool = False) -> str:
    """Exchange a token, or use up a code, for the secret of a cookie."""

    def work(tx: Tx) -> str:
        holder = _use_code(tx, secret) if code else active_token(tx, secret)
        if isinstance(holder, Token):
            audit.record(tx, [audit.Entry(holder.tenant, holder.actor, "token.sign_in", holder.name)])
        return add_sign_in(tx, holder.id, "cookie")

    return await scheduler.database.write(work)


def _use_code(tx: Tx, code: str) -> Token | Login:
    named = {"digest": digest(code), "kind": "code", "now": tx.now}
    id_ = tx.value(_HOLDER, **named)
    if not tx.execute(delete(sign_ins).where(*_USABLE), **named).rowcount:  # of two at once, only one deletes it
        raise BadToken("this sign-in link was already used, or is too old; get a new one, or sign in with a token")
    return _holder(tx, id_)


async def admit_terminal(scheduler: Scheduler, person: Token, digest_: str) -> None:
    """Let the secret with this digest, which a terminal has made up and keeps, stand for the person's login."""

    def work(tx: Tx) -> None:
        _store(tx, digest_, person.id, "terminal")
        audit.record(tx, [audit.Entry(person.tenant, person.actor, "person.sign_in_terminal", person.name)])

    await scheduler.database.write(work)


async def find_sign_in(scheduler: Scheduler, secret: str, kind: Kind) -> Token | Login:
    """Raises `BadToken` if it has ended, or what it stands for has."""
    return await scheduler.database.read(
        lambda tx: _holder(tx, tx.value(_HOLDER, digest=digest(secret), kind=kind, now=tx.now))
    )


async def close_sign_in(scheduler: Scheduler, secret: str) -> None:
    await scheduler.database.write(lambda tx: tx.execute(delete(sign_ins).where(_c.digest == digest(secret))))

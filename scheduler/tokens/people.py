"""People who sign in through an identity provider. Any scheduler can take any step, so none of it is in memory."""

import asyncio
import logging
import secrets
import time
from collections.abc import Callable, Mapping
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from typing import Any, TypeVar

import msgspec
from sqlalchemy import delete, update

from ...config import Settings
from ...timetable import parse_duration
from ..service import Scheduler
from ..store import audit, tables
from ..store.channel_urls import NO_KEY
from ..store.transaction import Tx
from .grants import granted
from .provider_types import Pending, ProviderError, Session
from .sign_ins import EXPIRED, SIGN_IN_SECONDS, Login, add_sign_in, logins
from .token import BadToken, Token

T = TypeVar("T")

log = logging.getLogger("jobfabric.sign_in")

PENDING_SECONDS = 900
HOLD_SECONDS = 30.0  # if the scheduler that asks the provider dies, another asks after this long
PATIENCE_SECONDS = 10.0  # of a request that waits for another's question
MAX_NAME = 200
THREADS = 8


class People:
    """A method raises `BadToken` for someone who may not come in, and `ProviderError` if that cannot be told."""

    def __init__(self, scheduler: Scheduler, settings: Settings) -> None:
        from .provider import Provider  # slow to load, and most fabrics have none

        if not scheduler.keyring:
            raise ValueError(f"single sign-on needs a key; {NO_KEY}")
        self._scheduler, self._keyring, self._provider = scheduler, scheduler.keyring, Provider(settings)
        self._groups_claim, self._recheck_seconds = settings.oidc_groups_claim, parse_duration(settings.oidc_recheck)
        self._threads = ThreadPoolExecutor(THREADS, "sign-in")  # a slow provider must hold up nothing else

    async def begin(self, redirect_uri: str, next_: str) -> tuple[str, str, str]:
        """Gives the provider's address, the state that it will send back, and what the browser is to keep for that."""
        url, made = await self._ask(self._provider.begin, redirect_uri)
        pending = Pending(**made, redirect_uri=redirect_uri, next=next_, began_at=self._scheduler.now())
        return url, pending.state, self._keyring.seal(msgspec.json.encode(pending).decode(), f"state {pending.state}")

    def pending(self, state: str, kept: str) -> Pending:
        text = self._keyring.open(kept, f"state {state}")
        found = text and msgspec.json.decode(text, type=Pending)
        if not found or self._scheduler.now() - found.began_at > PENDING_SECONDS:
            raise BadToken("this sign-in was not begun in this browser, or took too long; begin it again")
        return found

    async def finish(self, pending: Pending, code: str) -> str:
        """Gives the secret of a cookie."""
        now = self._scheduler.now()
        session, claims = await self._ask(self._provider.finish, pending, code)
        id_, name, groups = secrets.token_hex(12), name_in(claims), groups_in(claims, self._groups_claim)
        login = Login(id_, name, _to_text(groups), self._seal(id_, session), now, 0.0, now + SIGN_IN_SECONDS)

        def save(tx: Tx) -> str:
            tenants = sorted({token.tenant for token in _tokens(tx, login)})
            tx.execute(delete(tables.logins).where(logins.c.expires_at <= tx.now))
            logins.insert(tx, [login])
            after = audit.text({"subject": claims["sub"], "groups": groups[:100]})
            audit.record(tx, [audit.Entry(tenant, name, "person.sign_in", name, None, after) for tenant in tenants])
            return add_sign_in(tx, id_, "cookie")

        return await self._scheduler.database.write(save)

    async def tokens_of(self, login: Login) -> list[Token]:
        """By the present grants, and by groups that the provider has confirmed a short while ago."""
        database, deadline = self._scheduler.database, time.monotonic() + PATIENCE_SECONDS
        confirmed_at = login.checked_at
        while login.checked_at == confirmed_at and not login.ended and self._is_stale(login):
            # Only one may ask at a time: a provider takes a refresh token that comes twice for a stolen one.
            if held := await database.write(partial(_hold, login=login)):
                await asyncio.shield(self._recheck(held))
            elif time.monotonic() > deadline:
                raise ProviderError("it has yet to answer an earlier request")
            else:
                await asyncio.sleep(0.05)
            login = await database.read(partial(_read_again, id_=login.id))
        return await database.read(partial(_tokens, login=login))

    def _is_stale(self, login: Login) -> bool:
        return abs(self._scheduler.now() - login.checked_at) >= self._recheck_seconds  # the clock may have gone back

    async def _recheck(self, login: Login) -> None:
        now, text = self._scheduler.now(), self._keyring.open(login.session, f"login {login.id}")
        session = msgspec.json.decode(text, type=Session) if text else None
        changes: dict[str, object] = {"held_until": 0.0}
        try:
            if session is None:
                raise BadToken("it was made under another key")
            claims = await self._ask(self._provider.refresh, session)
            claims |= await self._ask(self._provider.describe, session)
            changes |= {"groups": _to_text(groups_in(claims, self._groups_claim)), "checked_at": now}
        except BadToken as refusal:
            log.info("the sign-in of %s has ended: %s", login.name, refusal)
            session, changes = None, changes | {"ended": True}
        finally:  # also after an outage halfway, since the former refresh token may be used up
            changes["session"] = self._seal(login.id, session) if session else ""
            save = update(tables.logins).where(logins.c.id == login.id).values(changes)
            await self._scheduler.database.write(lambda tx: tx.execute(save))

    def _seal(self, id_: str, session: Session) -> str:
        return self._keyring.seal(_to_text(session), f"login {id_}")

    async def _ask(self, call: Callable[..., T], *arguments: object) -> T:
        return await asyncio.get_running_loop().run_in_executor(self._threads, call, *arguments)


def _to_text(value: object) -> str:
    return msgspec.json.encode(value).decode()


def _hold(tx: Tx, login: Login) -> Login | None:
    """Take the turn to ask the provider, unless another has it or has just had it."""
    c = logins.c
    free = (c.held_until <= tx.now) | (c.held_until > tx.now + 2 * HOLD_SECONDS)
    take = update(tables.logins).where(c.id == login.id, c.checked_at == login.checked_at, ~c.ended, free)
    return _read_again(tx, login.id) if tx.execute(take.values(held_until=tx.now + HOLD_SECONDS)).rowcount else None


def _read_again(tx: Tx, id_: str) -> Login:
    if (login := logins.get(tx, [id_]).get(id_)) is None:
        raise BadToken(EXPIRED)
    return login


def _tokens(tx: Tx, login: Login) -> list[Token]:
    if login.ended:
        raise BadToken(f"the identity provider no longer confirms the sign-in of {login.name}; sign in again")
    groups = msgspec.json.decode(login.groups, type=list[str])
    if tokens := granted(tx, login.id, login.name, groups):
        return tokens
    told = f"the groups {', '.join(groups[:20])}" if groups else "no group"
    raise BadToken(f"the identity provider puts {login.name} in {told}, which gives no role here; ask an admin for one")


def name_in(claims: Mapping[str, Any]) -> str:
    """For the audit trail. No token's name has an `@` or a colon, and anyone might choose their own user name."""
    email = claims.get("email") if claims.get("email_verified") not in (False, "false") else None
    name = (
        email if isinstance(email, str) and "@" in email else f"sso:{claims.get('preferred_username') or claims['sub']}"
    )
    return "".join(filter(str.isprintable, name))[:MAX_NAME]


def groups_in(claims: Mapping[str, Any], wanted: str) -> list[str]:
    """The values of the claims in `wanted`, which has spaces between them."""
    names = [name for claim in wanted.split() for name in _values(claims, claim)]
    groups = {name for name in names if isinstance(name, str) and name.isprintable() and len(name) <= MAX_NAME}
    if not groups and any(claim in claims.get("_claim_names", ()) for claim in wanted.split()):
        raise BadToken(  # as Entra ID does beyond 200
            "the identity provider left your groups out, since they are too many; "
            "ask an admin to have it send only those that are assigned to this application"
        )
    return sorted(groups)


def _values(claims: Mapping[str, Any], claim: str) -> list[Any]:
    """`claim` is a name, or else a path such as `realm_access.roles`."""
    if claim == "email" and claims.get("email_verified") not in (True, "true"):  # anyone may have typed it in
        return []
    found: Any = claims
    for key in [claim] if claim in claims else claim.split("."):
        found = found.get(key) if isinstance(found, Mapping) else None
    return found if isinstance(found, list) else [found]

"""Creating, listing and revoking a tenant's tokens."""

from dataclasses import dataclass

from sqlalchemy import update

from ...config import DefinitionError, check_name
from ...config import answers as a
from ...timetable import nearest
from ..definitions.tenants import find_tenant
from ..errors import Conflict, NotFound, Refused
from ..service import Scheduler
from ..store import audit, tables
from ..store.transaction import Tx
from ..views.view import instant
from .recent import RecentTokens
from .rights import Rights, warnings_for
from .token import add_token, new_secret, stored

LAST_ADMIN = (
    "no other token of a system admin is left. The next start of a scheduler writes a new one to the file token "
    "in its home folder, unless its settings give it a first token"
)

_c = stored.c


@dataclass(frozen=True, slots=True)
class Tokens:
    """Someone who manages one tenant's tokens. Whether they may is for the caller to decide."""

    scheduler: Scheduler
    tenant: str
    actor: str
    recent: RecentTokens

    async def create(self, name: str, rights: Rights, expires_at: float | None = None) -> a.NewToken:
        if check_name("token", name) in audit.OWN_ACTORS:
            raise DefinitionError.at(("name",), f"the audit trail calls the fabric {name!r}; choose another name")

        def work(tx: Tx) -> a.NewToken:
            find_tenant(tx, self.tenant)
            if expires_at is not None and expires_at <= tx.now:
                raise Refused(f"{instant(expires_at)} has passed; let the token expire at a later time")
            secret = new_secret()
            token = add_token(tx, secret, self.tenant, name, rights, self.actor, expires_at)
            if token is None:
                raise Conflict(f"there is already a token {name!r}; revoke it, or choose another name")
            return {**token.show(tx.now), "token": secret, "warnings": warnings_for(tx, rights)}

        return await self.scheduler.database.write(work)

    async def revoke(self, name: str) -> a.RevokedToken:
        """By its id, or else its name. Doing so again changes nothing."""

        def work(tx: Tx) -> a.RevokedToken:
            own = stored.where(tx, _c.tenant == self.tenant)
            found = [token for token in own if token.id == name] or [token for token in own if token.name == name]
            if not found:
                raise NotFound(f"there is no token {name!r}{nearest(name, [token.name for token in own])}")
            token = max(found, key=lambda token: (token.revoked_at is None, token.created_at))
            was_last = [each for each in own if each.is_system_admin and each.state(tx.now) == "active"] == [token]
            revoke = update(tables.tokens).where(_c.id == token.id, _c.revoked_at.is_(None)).values(revoked_at=tx.now)
            if tx.execute(revoke).rowcount:
                before = audit.text({"id": token.id, "role": token.role})
                audit.record(tx, [audit.Entry(self.tenant, self.actor, "token.revoke", token.name, before)])
            token.revoked_at = token.revoked_at or tx.now
            return {**token.show(tx.now), "warnings": [{"path": [], "message": LAST_ADMIN}] if was_last else []}

        try:
            return await self.scheduler.database.write(work)
        finally:  # a write that failed may still have been committed
            self.recent.forget()

    async def list(self) -> list[a.Token]:
        tokens, now = await self.scheduler.database.read(
            lambda tx: (stored.where(tx, _c.tenant == self.tenant), tx.now)
        )
        return [token.show(now) for token in sorted(tokens, key=lambda token: (token.name, token.created_at))]

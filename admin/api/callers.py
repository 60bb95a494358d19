"""Who is calling, by a token, a browser's cookie or a terminal's sign-in, and in which tenant."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

from aiohttp import web

from ...config import answers as a
from ...config.home import TERMINAL_PREFIX
from ...scheduler import DEFAULT_TENANT, SYSTEM_TENANT, Operator, Reader, Scheduler, tokens
from ...scheduler.notices import Channels
from ...scheduler.tokens import BadToken, Grants, PersonsToken, Token, Tokens
from ...scheduler.tokens.token import digest
from ...scheduler.views.view import View
from .cookies import check_same_site, read_cookie
from .responses import HttpError
from .state import STATE, State

SHOWN_TO_HEADER = "X-Signed-In-As"  # a page's script says whom the page was made for

Check = Callable[[View, str], object]  # refuses a name that lies beyond the caller's scope


@dataclass(slots=True)
class Caller:
    """Routes and pages reach the scheduler's services through this, bound to the caller's tenant and name."""

    state: State
    token: Token  # that the request acts with
    tenant: str  # that it acts in
    held: Sequence[Token]  # a person has one for each grant, the widest first

    @property
    def scheduler(self) -> Scheduler:
        return self.state.scheduler

    @property
    def usable(self) -> list[Token]:
        return _reaching(self.held, self.tenant)

    @property
    def home(self) -> str:
        return _home(self.held)

    @property
    def is_person(self) -> bool:
        return isinstance(self.token, PersonsToken)

    @property
    def mark(self) -> str:
        """Tells this caller from any other, and is no secret."""
        return digest(self.token.name if self.is_person else self.token.id)[:16]

    @property
    def narrowed(self) -> bool:
        return self.token.scope.narrowed

    @property
    def system_token(self) -> bool:
        return self.token.tenant == SYSTEM_TENANT

    @property
    def system_admin(self) -> bool:
        return self.token.is_system_admin

    @property
    def identity(self) -> a.Identity:
        return {"name": self.token.name, **self.token.rights.show(), "tenant": self.tenant, "system": self.system_token}

    @property
    def reader(self) -> Reader:
        return Reader(self.scheduler, self.tenant, self.token.actor, self.system_admin, self.token.scope)

    @property
    def operator(self) -> Operator:
        return Operator(self.scheduler, self.tenant, self.token.actor, self.token.scope, self.token.rights.may_approve)

    @property
    def channels(self) -> Channels:
        return Channels(self.scheduler, self.tenant, self.token.actor)

    @property
    def tokens(self) -> Tokens:
        return Tokens(self.scheduler, self.tenant, self.token.actor, self.state.recent_tokens)

    @property
    def grants(self) -> Grants:
        return Grants(self.scheduler, self.tenant, self.token.actor)

    async def check(self, check: Check, name: str) -> None:
        if self.narrowed:
            await self.reader.check(check, name)

    async def tenants(self) -> list[a.Tenant]:
        """All that the caller reaches."""
        several = self.is_person or self.system_token
        found = await Reader(self.scheduler, self.tenant, system=several).tenants()
        return [tenant for tenant in found if _reaching(self.held, tenant["name"])]


def _reaching(held: Sequence[Token], tenant: str) -> list[Token]:
    if tenant == SYSTEM_TENANT:
        return [token for token in held if token.is_system_admin]
    return [token for token in held if token.tenant in (tenant, SYSTEM_TENANT)]


def _home(held: Sequence[Token]) -> str:
    """The tenant of a request that names none."""
    return DEFAULT_TENANT if _reaching(held, DEFAULT_TENANT) else held[0].tenant


def caller_for(state: State, held: Sequence[Token], tenant: str | None = None) -> Caller:
    tenant = tenant or _home(held)
    if usable := _reaching(held, tenant):
        return Caller(state, usable[0], tenant, held)
    # The same answer whether or not that tenant exists.
    if isinstance(token := held[0], PersonsToken):
        raise HttpError(403, f"no group of {token.name} has a role that reaches the tenant {tenant!r}")
    if token.tenant != SYSTEM_TENANT:
        raise HttpError(403, f"the token {token.name!r} belongs to the tenant {token.tenant!r}, and reaches no other")
    raise HttpError(403, f"only a system admin reaches the tenant {SYSTEM_TENANT!r}")


async def read_tenant(scheduler: Scheduler, name: str) -> a.Tenant:
    """Raises `NotFound`."""
    (tenant,) = await Reader(scheduler, name).tenants()
    return tenant


async def identify(request: web.Request, *, enqueueing: bool = False) -> Caller:
    """Raises `HttpError`, `BadToken`, `ProviderError`, or `NotFound` for an unknown tenant.

    An enqueue waits for no read here: a token that was read a moment ago will do, and the scheduler checks the tenant.
    """
    state = request.app[STATE]
    held = await _held_by(request, state, enqueueing)
    state.connections.trust(request.transport)
    shown_to = request.headers.get(SHOWN_TO_HEADER)
    if shown_to and shown_to != caller_for(state, held).mark:
        raise HttpError(403, f"this browser is now signed in as {held[0].name}, so nothing was done; reload the page")
    caller = caller_for(state, held, request.query.getall("tenant", [""])[-1] if request.query_string else None)
    if not enqueueing and caller.tenant not in (caller.token.tenant, DEFAULT_TENANT):
        await read_tenant(state.scheduler, caller.tenant)
    return caller


def read_bearer(request: web.Request) -> str | None:
    scheme, _, secret = request.headers.get("Authorization", "").partition(" ")
    return secret.strip() if scheme.lower() == "bearer" else None


async def _held_by(request: web.Request, state: State, recent: bool) -> list[Token]:
    scheduler, secret = state.scheduler, read_bearer(request)
    if secret and not secret.startswith(TERMINAL_PREFIX):
        return [await (state.recent_tokens.of_secret(secret) if recent else tokens.token_of_secret(scheduler, secret))]
    if secret:
        holder = await tokens.find_sign_in(scheduler, secret, "terminal")
    elif secret is None and (cookie := read_cookie(request)):
        if request.method not in ("GET", "HEAD"):
            check_same_site(request)
        holder = await tokens.find_sign_in(scheduler, cookie, "cookie")
    else:
        login = "run `jobfabric login`, or " if state.people else ""
        raise HttpError(401, f"a token is needed; {login}set JOBFABRIC_TOKEN, or send `Authorization: Bearer TOKEN`")
    if isinstance(holder, Token):
        return [holder]
    if state.people is None:
        raise BadToken("this scheduler has no single sign-on; sign in with a token")
    return await state.people.tokens_of(holder)

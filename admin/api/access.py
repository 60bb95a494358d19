"""Who is calling, by a token or a browser's cookie, in which tenant, and whether they may."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Annotated, get_args

from aiohttp import web

from ...config import answers as a
from ...scheduler import DEFAULT_TENANT, SYSTEM_TENANT, Operator, Reader, Scheduler, tokens
from ...scheduler.notices import Channels
from ...scheduler.tokens import Token, Tokens
from ...scheduler.views import scope_checks
from ...scheduler.views.view import View
from .responses import HttpError
from .routing import Given
from .state import STATE, State

COOKIE = "jobfabric_session"
SAME_SITE_HEADER = "X-Requested-With"  # a page of another site cannot add a header without our consent

ROLES: tuple[a.Role, ...] = get_args(a.Role)

Check = Callable[[View, str], object]  # refuses a name that lies beyond the caller's scope


@dataclass(slots=True)
class Caller:
    """Routes and pages reach the scheduler's services through this, bound to the caller's tenant and name."""

    state: State
    token: Token
    tenant: str  # that the request acts in

    @property
    def scheduler(self) -> Scheduler:
        return self.state.scheduler

    def may(self, role: a.Role) -> bool:
        """Each role may do what those before it may, except that a viewer enqueues nothing."""
        own = self.token.role
        return ROLES.index(own) >= ROLES.index(role) and (own, role) != ("viewer", "enqueuer")

    @property
    def narrowed(self) -> bool:
        return self.token.scope.narrowed

    async def check(self, check: Check, name: str) -> None:
        if self.narrowed:
            await self.reader.check(check, name)

    @property
    def system_token(self) -> bool:
        return self.token.tenant == SYSTEM_TENANT

    @property
    def system_admin(self) -> bool:
        return self.system_token and self.may("admin") and not self.narrowed

    @property
    def identity(self) -> a.Identity:
        return {"name": self.token.name, **self.token.rights, "tenant": self.tenant, "system": self.system_token}

    @property
    def reader(self) -> Reader:
        return Reader(self.scheduler, self.tenant, self.token.actor, self.system_admin, self.token.scope)

    @property
    def operator(self) -> Operator:
        return Operator(self.scheduler, self.tenant, self.token.actor, self.token.scope, self.token.may_approve)

    @property
    def channels(self) -> Channels:
        return Channels(self.scheduler, self.tenant, self.token.actor)

    @property
    def tokens(self) -> Tokens:
        return Tokens(self.scheduler, self.tenant, self.token.actor, self.state.recent_tokens)


def caller_for(state: State, token: Token, tenant: str | None = None) -> Caller:
    system = token.tenant == SYSTEM_TENANT
    caller = Caller(state, token, tenant or (DEFAULT_TENANT if system else token.tenant))
    # The same answer whether or not that tenant exists.
    if not system and caller.tenant != token.tenant:
        raise HttpError(403, f"the token {token.name!r} belongs to the tenant {token.tenant!r}, and reaches no other")
    if caller.tenant == SYSTEM_TENANT and not caller.system_admin:
        raise HttpError(403, f"only a system admin reaches the tenant {SYSTEM_TENANT!r}")
    return caller


async def read_tenant(scheduler: Scheduler, name: str) -> a.Tenant:
    """Raises `NotFound`."""
    (tenant,) = await Reader(scheduler, name).tenants()
    return tenant


async def identify(request: web.Request, *, enqueueing: bool = False) -> Caller:
    """Raises `HttpError`, `BadToken`, or `NotFound` for an unknown tenant.

    An enqueue waits for no read here: a token that was read a moment ago will do, and the scheduler checks the tenant.
    """
    state = request.app[STATE]
    token = await _token_of(request, state, enqueueing)
    state.connections.trust(request.protocol)
    caller = caller_for(state, token, request.query.getall("tenant", [""])[-1] if request.query_string else None)
    if not enqueueing and caller.tenant not in (token.tenant, DEFAULT_TENANT):
        await read_tenant(state.scheduler, caller.tenant)
    return caller


async def _token_of(request: web.Request, state: State, recent: bool) -> Token:
    scheme, _, secret = request.headers.get("Authorization", "").partition(" ")
    if scheme.lower() == "bearer":
        if secret := secret.strip():
            reading = (
                state.recent_tokens.of_secret(secret) if recent else tokens.token_of_secret(state.scheduler, secret)
            )
            return await reading
    elif cookie := request.cookies.get(COOKIE):
        if request.method not in ("GET", "HEAD"):
            check_same_site(request)
        return await tokens.token_of_cookie(state.scheduler, cookie)
    raise HttpError(401, "a token is needed; set JOBFABRIC_TOKEN, or send `Authorization: Bearer TOKEN`")


@dataclass(frozen=True, slots=True)
class Needs:
    """Who may use a route. A narrowed token is refused, unless `within` says how the route keeps to its scope.

    That is True if the route's reader or operator narrows by itself, or else the check of the first name in its path.
    """

    role: a.Role | None  # None for any token
    within: Check | bool = False
    system: bool = False
    approving: bool = False

    async def __call__(self, request: web.Request) -> Caller:
        caller = await identify(request, enqueueing=self.role == "enqueuer")
        token = caller.token
        if self.role and not caller.may(self.role):
            role = "enqueuer or operator" if self.role == "enqueuer" else self.role
            raise HttpError(403, f"this needs the role {role}, and {token.name!r} has {token.role}")
        if self.system and not caller.system_admin:
            raise HttpError(403, f"this needs an admin's token of the tenant {SYSTEM_TENANT!r}")
        if self.approving and not token.may_approve:
            raise HttpError(403, f"this needs the right to approve, which {token.name!r} does not have")
        if callable(self.within):
            await caller.check(self.within, next(iter(request.match_info.values())))
        elif not self.within and caller.narrowed:
            raise HttpError(403, f"this concerns the whole tenant, and {token.name!r} reaches only {token.scope}")
        return caller


# For what concerns the whole tenant.
Viewer = Annotated[Caller, Given(Needs("viewer"))]
Operating = Annotated[Caller, Given(Needs("operator"))]
Admin = Annotated[Caller, Given(Needs("admin"))]
SystemAdmin = Annotated[Caller, Given(Needs("admin", system=True))]

# For routes that narrow their own answers and changes.
AnyRole = Annotated[Caller, Given(Needs(None, within=True))]
Enqueueing = Annotated[Caller, Given(Needs("enqueuer", within=True))]
ScopedViewer = Annotated[Caller, Given(Needs("viewer", within=True))]
ScopedOperator = Annotated[Caller, Given(Needs("operator", within=True))]
ScopedAdmin = Annotated[Caller, Given(Needs("admin", within=True))]

# For routes whose path names one thing.
ScheduleViewer = Annotated[Caller, Given(Needs("viewer", scope_checks.schedule))]
ScheduleOperator = Annotated[Caller, Given(Needs("operator", scope_checks.schedule))]
ScheduleAdmin = Annotated[Caller, Given(Needs("admin", scope_checks.schedule))]
FlowViewer = Annotated[Caller, Given(Needs("viewer", scope_checks.flow))]
FlowOperator = Annotated[Caller, Given(Needs("operator", scope_checks.flow))]
SignalOperator = Annotated[Caller, Given(Needs("operator", scope_checks.signal))]
JobOperator = Annotated[Caller, Given(Needs("operator", scope_checks.job))]
RunViewer = Annotated[Caller, Given(Needs(None, scope_checks.run))]
RunOperator = Annotated[Caller, Given(Needs("operator", scope_checks.run))]
Approver = Annotated[Caller, Given(Needs("viewer", scope_checks.run, approving=True))]


async def sign_in(request: web.Request, response: web.Response, secret: str, *, code: bool) -> None:
    """Give the response the cookie for a token or a one-time code, or raise `BadToken`."""
    cookie = await tokens.open_sign_in(request.app[STATE].scheduler, secret.strip(), code=code)
    # Behind a proxy that ends TLS and does not say so, only the browser's own word shows that it came by https.
    secure = request.headers.get("X-Forwarded-Proto", "").strip() == "https" or request.headers.get(
        "Origin", ""
    ).startswith("https:")
    response.set_cookie(COOKIE, cookie, max_age=tokens.COOKIE_SECONDS, secure=secure, httponly=True, samesite="lax")


async def sign_out(request: web.Request, response: web.Response) -> None:
    if cookie := request.cookies.get(COOKIE):
        await tokens.close_sign_in(request.app[STATE].scheduler, cookie)
    response.del_cookie(COOKIE, httponly=True)


def check_same_site(request: web.Request) -> None:
    """A browser sends its cookie with whatever request any page makes, so a change must show that it is ours."""
    headers = request.headers
    if site := headers.get("Sec-Fetch-Site"):
        ours = site == "same-origin"
    else:  # browsers send that header only to https and to localhost
        ours = "Origin" not in headers or headers["Origin"].partition("://")[2] == headers.get("Host")
    if not ours:
        raise HttpError(403, "this request comes from a page of another site")
    if not headers.get(SAME_SITE_HEADER):
        raise HttpError(403, f"a change by a signed-in browser needs the header `{SAME_SITE_HEADER}: jobfabric`")

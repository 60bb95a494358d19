"""Who is calling, in which tenant, and whether they may."""

from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from typing import Annotated

from fastapi import Depends, Request

from ...config import answers as a
from ...scheduler import DEFAULT_TENANT, SYSTEM_TENANT, Operator, Reader, Scheduler
from ...scheduler.definitions.tenants import find_tenant
from ...scheduler.store.transaction import Tx
from ...scheduler.tokens import ROLES, Token, find_token
from .errors import HttpError

COOKIE = "jobfabric_session"
SAME_SITE_HEADER = "X-Requested-With"  # a page of another site cannot add a header without our consent
SAFE_METHODS = ("GET", "HEAD")


@dataclass(frozen=True, slots=True)
class Caller:
    scheduler: Scheduler
    token: Token
    tenant: str  # that the request acts in

    @property
    def role(self) -> a.Role:
        return self.token.role

    @property
    def actor(self) -> str:
        return self.token.actor

    @property
    def system_admin(self) -> bool:
        return self.token.tenant == SYSTEM_TENANT and self.may("admin")

    def may(self, role: a.Role) -> bool:
        return ROLES.index(self.role) >= ROLES.index(role)

    @property
    def reader(self) -> Reader:
        return Reader(self.scheduler, self.tenant, self.actor, self.system_admin)

    @property
    def operator(self) -> Operator:
        return Operator(self.scheduler, self.tenant, self.actor)

    @property
    def identity(self) -> a.Identity:
        system = self.token.tenant == SYSTEM_TENANT
        return {"name": self.token.name, "role": self.role, "tenant": self.tenant, "system": system}


def caller_for(scheduler: Scheduler, token: Token, tenant: str | None = None) -> Caller:
    system = token.tenant == SYSTEM_TENANT
    caller = Caller(scheduler, token, tenant or (DEFAULT_TENANT if system else token.tenant))
    # The same answer whether or not that tenant exists.
    if not system and caller.tenant != token.tenant:
        raise HttpError(403, f"the token {token.name!r} belongs to the tenant {token.tenant!r}, and reaches no other")
    if caller.tenant == SYSTEM_TENANT and not caller.system_admin:
        raise HttpError(403, f"only a system admin reaches the tenant {SYSTEM_TENANT!r}")
    return caller


async def identify(request: Request) -> Caller:
    """By the bearer token, or else the sign-in cookie. Raises `HttpError`, `BadToken` or `NotFound`."""
    if "\0" in request.scope["path"] or b"%00" in request.scope["query_string"]:
        raise HttpError(400, "the address holds a NUL character; remove it")
    scheme, _, bearer = request.headers.get("Authorization", "").partition(" ")
    by_cookie = scheme.lower() != "bearer"
    secret = request.cookies.get(COOKIE) if by_cookie else bearer.strip()
    if not secret:
        raise HttpError(401, "a token is needed; set JOBFABRIC_TOKEN, or send `Authorization: Bearer TOKEN`")
    if by_cookie and request.method not in SAFE_METHODS:
        check_same_site(request)
    scheduler: Scheduler = request.app.state.scheduler

    def find(tx: Tx) -> Caller:
        caller = caller_for(scheduler, find_token(tx, secret, cookie=by_cookie), request.query_params.get("tenant"))
        if caller.tenant not in (caller.token.tenant, DEFAULT_TENANT):
            find_tenant(tx, caller.tenant)
        return caller

    return await scheduler.database.read(find)


def check_same_site(request: Request) -> None:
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


def _needs(role: a.Role, *, system: bool = False) -> Callable[[Request], Awaitable[Caller]]:
    async def check(request: Request) -> Caller:
        caller = await identify(request)
        if not caller.may(role):
            raise HttpError(403, f"this needs the role {role}, and the token {caller.token.name!r} has {caller.role}")
        if system and not caller.system_admin:
            raise HttpError(403, f"this needs an admin's token of the tenant {SYSTEM_TENANT!r}")
        return caller

    return check


Viewer = Annotated[Caller, Depends(_needs("viewer"))]
Operating = Annotated[Caller, Depends(_needs("operator"))]
Admin = Annotated[Caller, Depends(_needs("admin"))]
SystemAdmin = Annotated[Caller, Depends(_needs("admin", system=True))]

"""Routes for a tenant's tokens, and for its grants to groups of people."""

import re

from msgspec import field

from ....config import answers as a
from ....config.enqueues import Name
from ....scheduler.tokens.rights import Rights, read_rights
from ....scheduler.views.paging import whole
from ..access import Admin
from ..bodies import Fields
from ..instants import read_instant
from ..routing import Router

router = Router("access")

_DAYS = {"d": 1, "day": 1, "w": 7, "week": 7, "mo": 30, "month": 30, "y": 365, "year": 365}
_LONG_DURATION = re.compile(rf"([0-9]{{1,6}}) ?({'|'.join(_DAYS)})s?")


class RightsRequest(Fields, kw_only=True):
    role: a.Role
    jobs: list[Name] = field(default_factory=list)
    schedules: list[Name] = field(default_factory=list)
    approves: bool = False

    def read(self) -> Rights:
        return read_rights(self.role, self.jobs, self.schedules, self.approves)


class TokenRequest(RightsRequest):
    """`expires` is an instant, a duration from now, or `never`. `jobs` and `schedules` are patterns that narrow it."""

    name: Name
    expires: Name | None = None


class GrantRequest(RightsRequest):
    """`group` is as the identity provider names it. `jobs` and `schedules` are patterns that narrow the role."""

    group: Name


def _read_expiry(text: str | None, now: float) -> float | None:
    """A month or a year need not be exact here, as it would have to be in a timetable."""
    if text is None or (word := text.strip().lower()) == "never":
        return None
    if long := _LONG_DURATION.fullmatch(word):
        text = f"{int(long[1]) * _DAYS[long[2]]}d"
    return read_instant("expires", text, now, ahead=True)


@router.get("/tokens")
async def list_tokens(caller: Admin) -> a.Page[a.Token]:
    return whole(await caller.tokens.list())


@router.post("/tokens", status_code=201)
async def create_token(caller: Admin, body: TokenRequest) -> a.NewToken:
    """The answer is the only place where the token itself is ever shown."""
    return await caller.tokens.create(body.name, body.read(), _read_expiry(body.expires, caller.scheduler.now()))


@router.delete("/tokens/{name}")
async def revoke_token(caller: Admin, name: str) -> a.RevokedToken:
    """By its name or its id. The sign-ins that rest on it end too."""
    return await caller.tokens.revoke(name)


@router.get("/grants")
async def list_grants(caller: Admin) -> a.Page[a.Grant]:
    return whole(await caller.grants.list())


@router.post("/grants", status_code=201)
async def create_grant(caller: Admin, body: GrantRequest) -> a.NewGrant:
    """Give the members of a group a role in the tenant, beside any that they have."""
    return await caller.grants.create(body.group, body.read())


@router.delete("/grants/{name:.+}")
async def revoke_grant(caller: Admin, name: str) -> a.Page[a.Grant]:
    """All grants of a group, or one by its id."""
    return whole(await caller.grants.revoke(name))

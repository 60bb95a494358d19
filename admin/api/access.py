"""Who may use a route. Each route says so by the annotation of its `caller`."""

from dataclasses import dataclass
from typing import Annotated

from aiohttp import web

from ...config import answers as a
from ...scheduler import SYSTEM_TENANT, Forbidden, NotFound
from ...scheduler.tokens import covers
from ...scheduler.views import scope_checks
from .callers import Caller as Caller
from .callers import Check, identify
from .routing import Given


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
        """A person acts with the first of their grants that will do, and else is told why the widest did not."""
        caller, refusals = await identify(request, enqueueing=self.role == "enqueuer"), []
        for token in caller.usable:
            caller.token = token
            try:
                self._check_rights(caller)
                if callable(self.within):
                    await caller.check(self.within, next(iter(request.match_info.values())))
                return caller
            except (Forbidden, NotFound) as refusal:
                refusals.append(refusal)
        raise refusals[0]

    def _check_rights(self, caller: Caller) -> None:
        token = caller.token
        if self.role and not covers(token.role, self.role):
            role = "enqueuer or operator" if self.role == "enqueuer" else self.role
            raise Forbidden(f"this needs the role {role}, and {token.name!r} has {token.role}")
        if self.system and not caller.system_admin:
            raise Forbidden(f"this needs an admin of the tenant {SYSTEM_TENANT!r} who is not narrowed")
        if self.approving and not token.rights.may_approve:
            raise Forbidden(f"this needs the right to approve, which {token.name!r} does not have")
        if not self.within and caller.narrowed:
            raise Forbidden(f"this concerns the whole tenant, and {token.name!r} reaches only {token.scope}")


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

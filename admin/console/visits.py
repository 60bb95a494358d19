"""One request for a page: who makes it, and the links that keep them in their tenant."""

from dataclasses import dataclass
from typing import Annotated, Any
from urllib.parse import quote, urlencode

from aiohttp.web import Request, Response

from ...config import answers as a
from ...scheduler import Reader
from ...scheduler.tokens import covers
from ...scheduler.views import scope_checks
from ..api.access import Needs
from ..api.bodies import MIB, Body
from ..api.callers import Caller
from ..api.routing import Given
from .rendering import render

PAGE_SIZE = 50


@dataclass(frozen=True, slots=True)
class Visit:
    request: Request
    caller: Caller

    @property
    def reader(self) -> Reader:
        return self.caller.reader

    @property
    def now(self) -> float:
        return self.caller.scheduler.now()

    @property
    def query(self) -> dict[str, str]:
        return dict(self.request.query.items())

    @property
    def filtered(self) -> bool:
        return any(value for name, value in self.query.items() if name != "tenant")

    @property
    def linked_tenant(self) -> str | None:
        """The tenant is in the address and not in a cookie, so a link means the same to whoever gets it."""
        return self._in_address(self.caller.tenant)

    def _in_address(self, tenant: str) -> str | None:
        return tenant if tenant != self.caller.home else None

    def link(self, *segments: str, tenant: str | None = None, **query: object) -> str:
        path = "/" + "/".join(quote(segment, safe="@") for segment in segments if segment)
        return with_query(path, query | {"tenant": self._in_address(tenant or self.caller.tenant)})

    def here(self, **query: object) -> str:
        return with_query(self.request.rel_url.raw_path, {**self.query, **query})

    async def keys(self, limit: int = MIB) -> a.Keys:
        """The form that a script sent."""
        keys: a.Keys = await Body(limit).read(self.request, a.Keys)
        return keys

    @property
    def can(self) -> dict[str, bool]:
        """Which controls and pages to offer."""
        usable = self.caller.usable
        whole = [token for token in usable if not token.scope.narrowed]
        return {
            "operate": any(covers(token.role, "operator") for token in usable),
            "approve": any(token.rights.may_approve for token in usable),
            "administer": any(token.role == "admin" for token in usable),
            "see_all": bool(whole),
            "see_queues": any(covers(token.role, "viewer") and not token.scope.schedules for token in usable),
            "administer_all": any(token.role == "admin" for token in whole),
            "administer_system": any(token.is_system_admin for token in whole),
        }

    def part(self, template: str, status_code: int = 200, /, **context: Any) -> Response:
        caller = self.caller
        shared = {"visit": self, "link": self.link, "query": self.query, "me": caller.identity, "mark": caller.mark}
        return render(self.request, template, shared | {"can": self.can} | context, status_code)

    async def page(self, template: str, section: str | None, status_code: int = 200, /, **context: Any) -> Response:
        """`section` is the path of the menu entry that the page belongs to."""
        tenants = await self.caller.tenants()
        tenant: a.Tenant = next(each for each in tenants if each["name"] == self.caller.tenant)
        frame = {"section": section, "tenants": tenants, "tenant": tenant}
        open_alerts = await self.reader.open_alerts() if self.can["see_all"] else 0
        return self.part(template, status_code, open_alerts=open_alerts, **frame, **context)


def with_query(path: str, query: dict[str, object]) -> str:
    """Empty values are left out."""
    given = urlencode({name: value for name, value in query.items() if value})
    return f"{path}?{given}" if given else path


def _visit(needs: Needs) -> Given[Visit]:
    async def read(request: Request) -> Visit:
        return Visit(request, await needs(request))

    return Given(read)


# As in the API, the first three are for the whole tenant, and refuse a narrowed token.
AnyVisit = Annotated[Visit, _visit(Needs("viewer"))]
AdminVisit = Annotated[Visit, _visit(Needs("admin"))]
SystemVisit = Annotated[Visit, _visit(Needs("admin", system=True))]
ScopedVisit = Annotated[Visit, _visit(Needs("viewer", within=True))]
ScopedAdminVisit = Annotated[Visit, _visit(Needs("admin", within=True))]
ScheduleVisit = Annotated[Visit, _visit(Needs("viewer", scope_checks.schedule))]
FlowVisit = Annotated[Visit, _visit(Needs("viewer", scope_checks.flow))]
RunVisit = Annotated[Visit, _visit(Needs("viewer", scope_checks.run))]

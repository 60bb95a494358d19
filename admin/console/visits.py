"""One request for a page: who makes it, and the links that keep them in their tenant."""

from dataclasses import dataclass
from typing import Annotated, Any
from urllib.parse import quote, urlencode

from aiohttp.web import Request, Response

from ...config import answers as a
from ...scheduler import DEFAULT_TENANT, Reader
from ..api.access import Caller, Needs
from ..api.bodies import MIB, Body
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
        return tenant if self.caller.system_token and tenant != DEFAULT_TENANT else None

    def link(self, *segments: str, tenant: str | None = None, **query: object) -> str:
        path = "/" + "/".join(quote(segment, safe="@") for segment in segments if segment)
        return with_query(path, query | {"tenant": self._in_address(tenant or self.caller.tenant)})

    def here(self, **query: object) -> str:
        return with_query(self.request.rel_url.raw_path, {**self.query, **query})

    async def keys(self, limit: int = MIB) -> a.Keys:
        """The form that a script sent."""
        keys: a.Keys = await Body(limit).read(self.request, a.Keys)
        return keys

    def part(self, template: str, status_code: int = 200, /, **context: Any) -> Response:
        caller = self.caller
        can = {"operate": caller.may("operator"), "administer": caller.may("admin"), "switch": caller.system_admin}
        shared = {"visit": self, "link": self.link, "query": self.query, "me": caller.identity}
        return render(self.request, template, shared | {"can": can} | context, status_code)

    async def page(self, template: str, section: str | None, status_code: int = 200, /, **context: Any) -> Response:
        """`section` is the path of the menu entry that the page belongs to."""
        tenants = await self.reader.tenants()
        tenant: a.Tenant = next(each for each in tenants if each["name"] == self.caller.tenant)
        frame = {"section": section, "tenants": tenants, "tenant": tenant}
        return self.part(template, status_code, open_alerts=await self.reader.open_alerts(), **frame, **context)


def with_query(path: str, query: dict[str, object]) -> str:
    """Empty values are left out."""
    given = urlencode({name: value for name, value in query.items() if value})
    return f"{path}?{given}" if given else path


def _visit(needs: Needs) -> Given[Visit]:
    async def read(request: Request) -> Visit:
        return Visit(request, await needs(request))

    return Given(read)


AnyVisit = Annotated[Visit, _visit(Needs("viewer"))]
AdminVisit = Annotated[Visit, _visit(Needs("admin"))]
SystemVisit = Annotated[Visit, _visit(Needs("admin", system=True))]

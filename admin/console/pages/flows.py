"""The list of flows, and one flow: as a graph for one date, and as a grid of steps by dates."""

from aiohttp.web import Response

from ...api.instants import read_day
from ...api.routing import Filter, Router
from .. import graph
from ..visits import FlowVisit, ScopedVisit

router = Router(prefix="")

FIRINGS_SHOWN = 14


@router.get("/flows")
async def flows(visit: ScopedVisit) -> Response:
    return await visit.page("flows.html", "flows", flows=await visit.reader.flows())


@router.get("/flows/{name}")
async def flow(visit: FlowVisit, name: str, date: Filter = None) -> Response:
    found = await visit.reader.flow(name, read_day("date", date, visit.now) if date else None)
    firings = await visit.reader.flow_firings(name, FIRINGS_SHOWN)
    drawing = {"graph": graph.lay_out(found), "width": graph.WIDTH, "height": graph.HEIGHT}
    return await visit.page("flow.html", "flows", name=name, flow=found, firings=firings, **drawing)

"""Putting the console on the API's app."""

from pathlib import Path

from aiohttp import web
from aiohttp.typedefs import Handler

from ...scheduler import Scheduler
from .. import api
from ..api.app import add_routes
from ..api.responses import EXPECTED
from ..api.routes import probes
from .error_pages import error_page
from .pages import ROUTERS
from .remedies import reword_answers

_STATIC = Path(__file__).with_name("static")
_ASSETS = {path.relative_to(_STATIC).as_posix(): path for path in _STATIC.rglob("*.*")}
# Without the first, an upgrade would meet the last release's scripts.
_ASSET_HEADERS = {"Cache-Control": "no-cache", "X-Content-Type-Options": "nosniff"}
_NOT_PAGES = ("/api/", "/parts/", *(route.path for route in probes.router.routes))


async def _asset(request: web.Request) -> web.StreamResponse:
    if (path := _ASSETS.get(request.match_info["name"])) is None:
        raise web.HTTPNotFound
    return web.FileResponse(path, headers=_ASSET_HEADERS)


@web.middleware
async def _errors_as_pages(request: web.Request, handler: Handler) -> web.StreamResponse:
    """The parts that scripts ask for get the API's JSON."""
    try:
        return await handler(request)
    except EXPECTED as error:
        if request.path.startswith(_NOT_PAGES) or isinstance(error, web.HTTPMethodNotAllowed):
            raise
        return await error_page(request, error)


def create_app(scheduler: Scheduler) -> web.Application:
    """The API with the console."""
    app = api.create_app(scheduler)
    add_routes(app, ROUTERS)
    app.router.add_get("/static/{name:.+}", _asset)
    app.middlewares.insert(0, reword_answers)  # outermost, so that it sees errors as answers
    app.middlewares.append(_errors_as_pages)
    return app

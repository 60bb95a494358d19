"""Putting the console on the API's app, with its static files and its pages for errors."""

from contextlib import suppress
from pathlib import Path

from aiohttp import web
from aiohttp.typedefs import Handler
from aiohttp.web import Request, Response

from ...scheduler import Scheduler
from .. import api
from ..api.app import add_routes
from ..api.callers import identify
from ..api.responses import EXPECTED, explain
from ..api.routes.health import probes
from .pages import ROUTERS
from .remedies import reword_answers, without_commands
from .rendering import redirect, render
from .visits import Visit, with_query

_STATIC = Path(__file__).with_name("static")
_ASSETS = {path.relative_to(_STATIC).as_posix(): path for path in _STATIC.rglob("*.*")}
# Without the first, an upgrade would meet the last release's scripts.
_ASSET_HEADERS = {"Cache-Control": "no-cache", "X-Content-Type-Options": "nosniff"}
_NOT_PAGES = ("/api/", "/parts/", *(route.path for route in probes.routes))

_ADVICE = {
    403: ("You cannot see this page", "Ask an admin for a role that reaches it."),
    404: ("There is nothing here", "It may have been deleted, or belong to another tenant."),
    503: ("The scheduler is not available", "Reload the page in a moment."),
}
_OTHER_ADVICE = ("This page cannot be shown", "Check the address, or start again.")


async def _error_page(request: Request, error: Exception) -> Response:
    told = explain(request, error)
    if told.status == 401:
        wanted = request.raw_path
        return redirect(with_query("/sign-in", {"next": wanted != "/" and wanted}))
    title, remedy = _ADVICE.get(told.status, _OTHER_ADVICE)
    context = {"title": title, "message": without_commands(str(told)), "remedy": remedy}
    if told.status not in (400, 503):
        with suppress(*EXPECTED):  # whoever cannot be identified gets the page without its menu
            visit = Visit(request, await identify(request))
            if told.status == 403 and request.path == "/" and visit.caller.token.role != "enqueuer":
                return redirect(visit.link("schedules"))  # the overview is not narrowed
            return await visit.page("error.html", None, told.status, **context)
    return render(request, "error.html", context, told.status)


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
        return await _error_page(request, error)


def create_app(scheduler: Scheduler) -> web.Application:
    """The API with the console."""
    app = api.create_app(scheduler)
    add_routes(app, ROUTERS)
    app.router.add_get("/static/{name:.+}", _asset)
    app.middlewares.insert(0, reword_answers)  # outermost, so that it sees errors as answers
    app.middlewares.append(_errors_as_pages)
    return app

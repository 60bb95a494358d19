"""Putting the routes, the errors and the OpenAPI document together."""

import asyncio
from collections.abc import Iterable

from aiohttp import web
from aiohttp.typedefs import Handler

from ...scheduler import Scheduler
from .openapi import DOCUMENT_PATH, document
from .responses import answer_error, json_response
from .routes import ROUTERS
from .routing import Router
from .state import STATE, State

_unlisted = Router(prefix="")


@_unlisted.get(DOCUMENT_PATH)
async def openapi() -> web.Response:
    return json_response(await asyncio.to_thread(document))


@web.middleware
async def _answer(request: web.Request, handler: Handler) -> web.StreamResponse:
    request.app[STATE].connections.heard(request.transport)
    try:
        return await handler(request)
    except web.HTTPRedirection:
        raise
    except Exception as error:
        return answer_error(request, error)


def create_app(scheduler: Scheduler) -> web.Application:
    """The scheduler must be running while the app is served."""
    drop_last_slash = web.normalize_path_middleware(append_slash=False, remove_slash=True, merge_slashes=False)
    app = web.Application(middlewares=[_answer, drop_last_slash])
    app[STATE] = State(scheduler)
    add_routes(app, (*ROUTERS, _unlisted))
    return app


def add_routes(app: web.Application, routers: Iterable[Router]) -> None:
    app.add_routes(web.route(each.method, each.path, each.handle) for router in routers for each in router.routes)

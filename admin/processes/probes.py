"""A worker's /healthz and /readyz, for supervisors.

The answers come from the worker's own event loop, so a worker that is stuck gives none.
"""

import logging
from collections.abc import AsyncIterator, Iterator
from contextlib import asynccontextmanager, contextmanager
from http import HTTPStatus

from ...broker import Bus
from ...config import Settings
from .startup import check_port

IDLE_SECONDS = 5.0  # for which a connection may stay without a request

_server_log = logging.getLogger(f"{__name__}.server")
_server_log.disabled = True  # whoever sends what is not HTTP must not be able to fill the log


class Probes:
    def __init__(self) -> None:
        self._bus: Bus | None = None

    @asynccontextmanager
    async def listening(self, settings: Settings) -> AsyncIterator[None]:
        from aiohttp import web  # only a worker that answers probes pays for it

        async def respond(request: web.BaseRequest) -> web.Response:
            status, text = self._answer(request.path)
            return web.Response(status=status, text=f"{text}\n")

        check_port(settings)
        server = web.Server(respond, logger=_server_log, access_log=None, keepalive_timeout=IDLE_SECONDS)
        runner = web.ServerRunner(server, shutdown_timeout=1)
        await runner.setup()
        try:
            await web.TCPSite(runner, settings.host, settings.port).start()
            yield
        finally:
            await runner.cleanup()

    @contextmanager
    def taking_work(self, bus: Bus) -> Iterator[None]:
        """From the worker's registration until its drain."""
        self._bus = bus
        try:
            yield
        finally:
            self._bus = None

    def _answer(self, path: str) -> tuple[HTTPStatus, str]:
        if path == "/healthz":
            return HTTPStatus.OK, "ok"
        if path != "/readyz":
            return HTTPStatus.NOT_FOUND, "this is a worker, which answers only /healthz and /readyz"
        if self._bus is None:
            return HTTPStatus.SERVICE_UNAVAILABLE, "the worker is not registered yet, or is draining"
        if not self._bus.connected:
            return HTTPStatus.SERVICE_UNAVAILABLE, "the broker is out of reach"
        return HTTPStatus.OK, "ok"

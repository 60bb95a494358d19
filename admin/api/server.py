"""Serves an app within a process that has other work, and bounds how many connections it holds and for how long."""

import asyncio
import logging
import socket
import sys
from typing import Self

from aiohttp import web
from aiohttp.http import HttpProcessingError

from .connections import Connection, Connections
from .state import STATE

CLOSE_SECONDS = 5
KEEP_ALIVE_SECONDS = 75  # longer than clients and proxies keep theirs, so that no request crosses with a close
UNREAD_SECONDS = 75
MAX_LINE_BYTES = 16 * 1024
MAX_HEADERS = 100
BACKLOG = 1024

log = logging.getLogger(__name__)
# Whoever sends what is not HTTP is told so, and must not be able to fill the log.
log.addFilter(
    lambda record: (
        record.levelno > logging.DEBUG
        and not (record.exc_info and isinstance(record.exc_info[1], HttpProcessingError | web.RequestPayloadError))
    )
)


class _BoundedServer(web.Server):
    """Answers as the app's own server does, and tells `Connections` of each that opens or closes.

    aiohttp does not document these hooks, so pyproject.toml bounds its version.
    """

    def __init__(self, own: web.Server, connections: Connections) -> None:
        super().__init__(
            own.request_handler,
            request_factory=own.request_factory,
            logger=log,
            access_log=None,
            auto_decompress=False,
            keepalive_timeout=KEEP_ALIVE_SECONDS,
            max_line_size=MAX_LINE_BYTES,
            max_field_size=MAX_LINE_BYTES,
            max_headers=MAX_HEADERS,
        )
        self._bounds = connections

    def connection_made(self, handler: Connection, transport: asyncio.Transport) -> None:
        super().connection_made(handler, transport)
        self._bounds.add(handler)

    def connection_lost(self, handler: Connection, exc: BaseException | None = None) -> None:
        super().connection_lost(handler, exc)
        self._bounds.remove(handler)


class HttpServer:
    """Entering it raises OSError if the address is taken. With port 0 it takes a free one, which `url` shows."""

    def __init__(self, app: web.Application, host: str, port: int) -> None:
        self.host, self.port = host, port
        self._state = app[STATE]
        self._runner = web.AppRunner(app)

    @property
    def url(self) -> str:
        return f"http://{f'[{self.host}]' if ':' in self.host else self.host}:{self.port}"

    async def __aenter__(self) -> Self:
        family = socket.AF_INET6 if ":" in self.host else socket.AF_INET
        listener = socket.create_server((self.host, self.port), family=family)
        if sys.platform == "linux":  # connections inherit it, and it ends those whose peer stops reading
            listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_USER_TIMEOUT, UNREAD_SECONDS * 1000)
        self.port = listener.getsockname()[1]
        await self._runner.setup()
        assert self._runner.server
        self._server = _BoundedServer(self._runner.server, self._state.connections)
        self._listening = await asyncio.get_running_loop().create_server(self._server, sock=listener, backlog=BACKLOG)
        return self

    async def __aexit__(self, *_: object) -> None:
        self._state.closing = True
        self._listening.close()
        self._server.pre_shutdown()
        await self._server.shutdown(CLOSE_SECONDS)
        await self._runner.cleanup()

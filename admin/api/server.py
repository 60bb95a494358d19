"""Serves an app within a process that has other work, and bounds how many connections it holds and for how long."""

import asyncio
import logging
import socket
import sys
from typing import Self

from aiohttp import web
from aiohttp.http import HttpProcessingError

from .connections import Counted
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


class HttpServer:
    """Entering it raises OSError if the address is taken. With port 0 it takes a free one, which `url` shows."""

    def __init__(self, app: web.Application, host: str, port: int) -> None:
        self.host, self.port = host, port
        self._state = app[STATE]
        self._runner = web.AppRunner(
            app,
            shutdown_timeout=CLOSE_SECONDS,
            logger=log,
            access_log=None,
            auto_decompress=False,
            keepalive_timeout=KEEP_ALIVE_SECONDS,
            max_line_size=MAX_LINE_BYTES,
            max_field_size=MAX_LINE_BYTES,
            max_headers=MAX_HEADERS,
        )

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
        speak_http = self._runner.server
        assert speak_http
        self._listening = await asyncio.get_running_loop().create_server(
            lambda: Counted(speak_http(), self._state.connections), sock=listener, backlog=BACKLOG
        )
        return self

    async def __aexit__(self, *_: object) -> None:
        self._state.closing = True
        self._listening.close()
        await self._runner.cleanup()

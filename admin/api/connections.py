"""Bounds on connections. The process shares its file descriptors with the database, the broker and embedded jobs."""

import asyncio
import resource
from typing import cast

MAX_CONNECTIONS = 4096
FIRST_REQUEST_SECONDS = 10.0

Connection = asyncio.Transport


class Connections:
    """Beyond the limit, the oldest connection that has shown no valid token is closed, even if it is the new one."""

    def __init__(self) -> None:
        files = resource.getrlimit(resource.RLIMIT_NOFILE)[0]
        self.limit = MAX_CONNECTIONS if files == resource.RLIM_INFINITY else min(MAX_CONNECTIONS, files // 2)
        self._open: set[Connection] = set()
        self._strangers: dict[Connection, None] = {}  # oldest first
        self._silent: dict[Connection, asyncio.TimerHandle] = {}

    def add(self, new: Connection) -> None:
        self._open.add(new)
        self._strangers[new] = None
        self._silent[new] = asyncio.get_running_loop().call_later(FIRST_REQUEST_SECONDS, self._close, new)
        if len(self._open) > self.limit:
            self._close(next(iter(self._strangers)))

    def heard(self, connection: Connection | None) -> None:
        """It has sent the head of a request. A request whose connection is lost has none."""
        if connection and (timer := self._silent.pop(connection, None)):
            timer.cancel()

    def trust(self, connection: Connection | None) -> None:
        """It has shown a valid token."""
        if connection:
            self._strangers.pop(connection, None)

    def remove(self, connection: Connection) -> None:
        self._open.discard(connection)
        self._strangers.pop(connection, None)
        self.heard(connection)

    def _close(self, connection: Connection) -> None:
        self.remove(connection)
        connection.abort()


class Counted(asyncio.Protocol):
    """Stands before another protocol, and tells `Connections` when its connection opens and closes."""

    def __init__(self, inner: asyncio.Protocol, connections: Connections) -> None:
        self._inner, self._connections = inner, connections
        for name in ("data_received", "eof_received", "pause_writing", "resume_writing"):
            setattr(self, name, getattr(inner, name))  # so that a request pays for no further call

    def connection_made(self, transport: asyncio.BaseTransport) -> None:
        self._connection = cast(Connection, transport)
        self._inner.connection_made(transport)
        self._connections.add(self._connection)

    def connection_lost(self, exc: Exception | None) -> None:
        self._connections.remove(self._connection)
        self._inner.connection_lost(exc)

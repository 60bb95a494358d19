"""Kept-alive connections for the blocking client. Importing httpx would take longer than a whole CLI command may."""

import os
import time
from contextlib import suppress
from http.client import HTTPConnection, HTTPException, HTTPSConnection
from select import POLLIN, poll
from urllib.parse import urlsplit

IDLE_SECONDS = 4.0  # a proxy may close a connection after five, and a request must not cross with that


class Connections:
    def __init__(self, url: str, connect_timeout: float, timeout: float) -> None:
        self._url = urlsplit(url)
        self._connect_timeout = connect_timeout
        self._timeout = timeout
        self._idle: list[tuple[HTTPConnection, float, int]] = []

    def exchange(self, method: str, target: str, headers: dict[str, str], body: bytes | None) -> tuple[int, bytes]:
        """Gives the status and the body, or raises OSError. Nothing is ever sent twice."""
        connection = self._take()
        try:
            # A server that refuses a request early may hang up before it is all sent, and has still said why.
            with suppress(BrokenPipeError, ConnectionResetError):
                connection.request(method, self._url.path + target, body, headers)
            response = connection.getresponse()
            answer = response.status, response.read()
        except BaseException as error:
            connection.close()
            if isinstance(error, HTTPException):
                raise ConnectionError("it gave no complete HTTP answer") from None
            raise
        if connection.sock is not None:
            self._idle.append((connection, time.monotonic(), os.getpid()))
        return answer

    def close(self) -> None:
        while self._idle:
            self._idle.pop()[0].close()

    __del__ = close

    def _take(self) -> HTTPConnection:
        with suppress(IndexError):
            while True:
                connection, since, pid = self._idle.pop()
                # After a fork, the parent still uses it.
                if pid == os.getpid() and time.monotonic() - since < IDLE_SECONDS and not _hung_up(connection):
                    return connection
                connection.close()
        kind = HTTPSConnection if self._url.scheme == "https" else HTTPConnection
        connection = kind(self._url.netloc, timeout=self._connect_timeout)
        connection.connect()
        connection.sock.settimeout(self._timeout)
        return connection


def _hung_up(connection: HTTPConnection) -> bool:
    poller = poll()
    poller.register(connection.sock, POLLIN)
    return bool(poller.poll(0))

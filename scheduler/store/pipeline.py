"""Sends many statements to PostgreSQL in one round trip, each prepared at its first use.

It works on libpq's own interface, because psycopg's cursors cost more for each statement and each array element than
a whole turn may.
"""

import select
from binascii import hexlify
from collections.abc import Iterator, Sequence
from functools import lru_cache
from hashlib import blake2b
from typing import Any

import msgspec
import psycopg.abc
from psycopg import pq
from psycopg.adapt import Transformer

from .link import Statement

MAX_PREPARED = 500

_BINARY = pq.Format.BINARY
_SYNC, _FAILED = pq.ExecStatus.PIPELINE_SYNC, pq.ExecStatus.FATAL_ERROR
_ARRAYS = (list, tuple)
_encode = msgspec.json.Encoder().encode


class Pipeline:
    def __init__(self, connection: psycopg.Connection[Any]) -> None:
        self._connection = connection
        self._prepared: dict[str, psycopg.abc.Transformer] = {}  # each with what reads its rows
        self._names: dict[str, bytes] = {}
        self._preparations = 0
        self._expected: list[tuple[Statement, bool]] = []  # for each result to come: whether it is that of preparing
        self._syncs = 0  # ends of round trips that have yet to be read
        self._synced = False  # nothing has been sent since the last of them
        self._poll = select.poll()

    @property
    def is_overgrown(self) -> bool:
        """Whether it is time for a new connection, since each prepared statement takes memory on the server."""
        return self._preparations > MAX_PREPARED

    def begin_sending(self, statements: Sequence[Statement], answer: bool) -> None:
        self._queue(statements)
        if answer and not self._synced:
            self._connection.pgconn.pipeline_sync()
            self._syncs, self._synced = self._syncs + 1, True
        self._flush()

    def send(self, statements: Sequence[Statement]) -> None:
        """Raises the first statement's error, and then the later ones were not run."""
        server = self._connection.pgconn
        self.begin_sending(statements, answer=True)
        self._synced = False
        results, expected, self._expected = list(self._results()), self._expected, []
        server.exit_pipeline_mode()
        for (statement, prepares), result in zip(expected, results, strict=False):
            if result.status == _FAILED:
                raise psycopg.errors.error_from_result(result)
            if prepares:
                self._prepared[statement.sql] = Transformer(self._connection)
            elif statement.receive:
                reader = self._prepared[statement.sql]
                reader.set_pgresult(result)
                statement.receive(reader.load_rows(0, result.ntuples, tuple))
                reader.set_pgresult(None)

    def _queue(self, statements: Sequence[Statement]) -> None:
        server, expected = self._connection.pgconn, self._expected
        encoded = [list(map(parameter, statement.parameters)) for statement in statements]
        server.enter_pipeline_mode()
        for statement, values in zip(statements, encoded, strict=True):
            if statement.sql not in self._prepared and all(statement.sql != each.sql for each, _ in expected):
                server.send_prepare(self._new_name(statement.sql), statement.sql.encode())
                expected.append((statement, True))
            server.send_query_prepared(self._names[statement.sql], values, None, _BINARY)
            expected.append((statement, False))
            self._synced = False

    def _new_name(self, sql: str) -> bytes:
        """PgBouncer hangs up if a name is prepared twice, even though an earlier error kept the first from running."""
        self._preparations += 1
        self._names[sql] = _name_of(sql) + (b"_%d" % self._preparations if sql in self._names else b"")
        return self._names[sql]

    def _flush(self) -> None:
        while self._connection.pgconn.flush():  # the server may itself be waiting for room to answer
            self._wait(select.POLLIN | select.POLLOUT)

    def _results(self) -> Iterator[pq.abc.PGresult]:
        server = self._connection.pgconn
        while self._syncs:
            while server.is_busy():
                self._wait(select.POLLIN)
            if (result := server.get_result()) is None:
                if server.status == pq.ConnStatus.BAD:
                    raise psycopg.OperationalError("the connection was lost")
            elif result.status == _SYNC:
                self._syncs -= 1
            else:
                yield result

    def _wait(self, events: int) -> None:
        server = self._connection.pgconn
        self._poll.register(server.socket, events)
        self._poll.poll()
        server.consume_input()


@lru_cache(maxsize=1024)
def _name_of(sql: str) -> bytes:
    """The same in every process, so that behind a pooler no name can stand for another's statement."""
    return b"jobfabric_" + blake2b(sql.encode(), digest_size=12).hexdigest().encode()


def parameter(value: Any) -> bytes | None:
    """A value as PostgreSQL reads it from text. A list or tuple is an array of one type."""
    if value is None:
        return None
    if isinstance(value, str):
        return (_checked(value, 0) if "\0" in value else value).encode()
    if isinstance(value, bytes):
        return b"\\x" + hexlify(value)
    if not isinstance(value, _ARRAYS):
        return _encode(value)
    sample = next((item for item in value if item is not None), None)
    if isinstance(sample, bytes):
        value, sample = [None if item is None else f"\\x{item.hex()}" for item in value], ""
    if not isinstance(sample, str):
        return b"{%b}" % _encode(value)[1:-1]
    if None not in value:
        return f'{{"{_quoted(value)}"}}'.encode()
    return ("{" + ",".join("NULL" if item is None else f'"{_quoted((item,))}"' for item in value) + "}").encode()


def _quoted(texts: Sequence[str]) -> str:
    """All at once, joined by the one character that no text may have."""
    joined = _checked("\0".join(texts), len(texts) - 1)
    return joined.replace("\\", "\\\\").replace('"', '\\"').replace("\0", '","')


def _checked(text: str, separators: int) -> str:
    if text.count("\0") != separators:  # libpq would cut the text there
        raise psycopg.DataError("PostgreSQL cannot store a NUL character")
    return text

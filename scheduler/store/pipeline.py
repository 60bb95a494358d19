"""Sends many statements to PostgreSQL in one round trip, each prepared at its first use.

It works on libpq's own interface, because psycopg's cursors cost more for each statement and each array element than
a whole turn may.
"""

import select
import struct
from collections.abc import Iterator, Sequence
from functools import lru_cache
from hashlib import blake2b
from typing import Any

import msgspec
import psycopg.abc
from psycopg import postgres, pq
from psycopg.adapt import Transformer

from .link import Statement

MAX_PREPARED = 500

_TEXT, _BINARY = pq.Format.TEXT, pq.Format.BINARY
_SYNC, _FAILED = pq.ExecStatus.PIPELINE_SYNC, pq.ExecStatus.FATAL_ERROR
_ARRAYS = (list, tuple)
_encode = msgspec.json.Encoder().encode
_ELEMENT_TYPES = {name: postgres.types[name].oid for name in ("text", "bytea")}
_array_head = struct.Struct(">5i").pack  # dimensions, whether it has nulls, element type, length, first index
_length = struct.Struct(">i").pack
_NULL = _length(-1)


class Pipeline:
    def __init__(self, connection: psycopg.Connection[Any]) -> None:
        self._connection = connection
        self._prepared: dict[str, psycopg.abc.Transformer] = {}  # each with what reads its rows
        self._names: dict[str, bytes] = {}
        self._preparations = 0
        self._expected: list[tuple[Statement, bool]] = []  # for each result to come: whether it is that of preparing
        self._syncs = 0  # ends of round trips that have yet to be read
        self._synced = 0  # how many of the expected results come before the last of them
        self._poll = select.poll()

    @property
    def is_overgrown(self) -> bool:
        """Whether it is time for a new connection, since each prepared statement takes memory on the server."""
        return self._preparations > MAX_PREPARED

    @property
    def is_hung_up(self) -> bool:
        """For an idle connection, to which the server writes only to end it."""
        self._poll.register(self._connection.pgconn.socket, select.POLLIN)
        return bool(self._poll.poll(0))

    def begin_sending(self, statements: Sequence[Statement], answer: bool) -> None:
        self._queue(statements)
        if answer and self._synced < len(self._expected):
            self._connection.pgconn.pipeline_sync()
            self._syncs, self._synced = self._syncs + 1, len(self._expected)
        self._flush()

    def send(self, statements: Sequence[Statement]) -> None:
        self.begin_sending(statements, answer=True)
        self.receive()

    def receive(self) -> None:
        """Raises the first statement's error, and then the later ones were not run."""
        results = list(self._results())
        if any(result.status == _FAILED for result in results):  # nothing may be left to read, for the rollback
            self.begin_sending((), answer=True)
            results += self._results()
        expected, self._expected, self._synced = self._expected[: self._synced], self._expected[self._synced :], 0
        if not self._expected:
            self._connection.pgconn.exit_pipeline_mode()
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
        encoded = [list(zip(*map(_parameter, each.parameters), strict=True)) or ((), ()) for each in statements]
        server.enter_pipeline_mode()
        for statement, (values, formats) in zip(statements, encoded, strict=True):
            if statement.sql not in self._prepared and all(statement.sql != each.sql for each, _ in expected):
                server.send_prepare(self._new_name(statement.sql), statement.sql.encode())
                expected.append((statement, True))
            server.send_query_prepared(self._names[statement.sql], values, formats, _BINARY)
            expected.append((statement, False))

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


def _parameter(value: Any) -> tuple[bytes | None, pq.Format]:
    """A list or tuple is an array of one type. One of texts goes as binary, which needs no escapes."""
    if value is None:
        return None, _TEXT
    if isinstance(value, str):
        if "\0" in value:  # libpq would cut the text there
            raise psycopg.DataError("PostgreSQL cannot store a NUL character")
        return value.encode(), _TEXT
    if isinstance(value, bytes):
        return value, _BINARY
    if not isinstance(value, _ARRAYS):
        return _encode(value), _TEXT
    sample = next((item for item in value if item is not None), None)
    if isinstance(sample, str):
        return _array("text", [None if item is None else item.encode() for item in value]), _BINARY
    if isinstance(sample, bytes):
        return _array("bytea", value), _BINARY
    return b"{%b}" % _encode(value)[1:-1], _TEXT


def _array(of: str, items: Sequence[bytes | None]) -> bytes:
    head = _array_head(1, True, _ELEMENT_TYPES[of], len(items), 1)
    return b"".join([head, *[_NULL if item is None else _length(len(item)) + item for item in items]])

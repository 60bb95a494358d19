"""Transactions on SQLite."""

import sqlite3
from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager, nullcontext, suppress
from functools import cached_property, partial
from pathlib import Path
from typing import cast

from sqlalchemy import Connection, create_engine
from sqlalchemy.exc import DBAPIError
from sqlalchemy.pool import NullPool

from ..errors import StoreError
from .link import Mode, Statement

LOWEST_VERSION = (3, 34)
BUSY_SECONDS = 30
LOG_BYTES = 16 * 2**20  # that the write-ahead log is cut back to


def open_store(path: Path, guest: bool = False) -> sqlite3.Connection:
    """A `guest` never checkpoints: beside the scheduler's writes, that can corrupt the file in older SQLite."""
    if sqlite3.sqlite_version_info < LOWEST_VERSION:
        found, lowest = (".".join(map(str, version)) for version in (sqlite3.sqlite_version_info, LOWEST_VERSION))
        raise StoreError(
            f"cannot use the database at {path}: this Python has SQLite {found}, and jobfabric needs {lowest} or "
            "later; use a Python with a newer one, or set JOBFABRIC_DATABASE_URL to a PostgreSQL database"
        )
    path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
    if not path.exists():  # closing any handle on an open database would drop this process's locks on it
        path.touch(mode=0o600)
    connection = sqlite3.connect(
        path, timeout=BUSY_SECONDS, isolation_level=None, check_same_thread=False, cached_statements=400
    )
    if guest:
        connection.execute("PRAGMA wal_autocheckpoint = 0")
    elif not connection.execute("PRAGMA page_count").fetchone()[0]:
        connection.execute("PRAGMA auto_vacuum = INCREMENTAL")  # lets it shrink in small steps
    connection.execute(f"PRAGMA journal_size_limit = {LOG_BYTES}")
    for pragma in ("journal_mode = WAL", "synchronous = FULL", "fullfsync = ON", "cache_size = -32000"):
        connection.execute(f"PRAGMA {pragma}")
    return connection


class SqliteLink:
    on_postgresql = False

    def __init__(self, connect: Callable[[], sqlite3.Connection], *, checkpoints: bool = False) -> None:
        self._connect = connect
        self._checkpoints = checkpoints
        self._pages = 0

    @cached_property
    def connection(self) -> Connection:
        return create_engine("sqlite://", creator=self._connect, poolclass=NullPool, hide_parameters=True).connect()

    @cached_property
    def _driver(self) -> sqlite3.Connection:
        return cast(sqlite3.Connection, self.connection.connection.driver_connection)

    def opening(self, mode: Mode) -> list[Statement]:
        # A transaction that read before it wrote could be refused at once, whatever the timeout.
        return [Statement("BEGIN" if mode is Mode.READ else "BEGIN IMMEDIATE")]

    def send(self, statements: Sequence[Statement]) -> None:
        try:
            driver = self._driver
            for sql, parameters, receive, many in statements:
                cursor = (driver.executemany if many else driver.execute)(sql, parameters)
                if receive:
                    receive(cursor.fetchall())
        except sqlite3.Error as error:
            raise DBAPIError.instance(None, None, error, sqlite3.Error) from error

    def begin_sending(self, statements: Sequence[Statement], answer: bool) -> None:
        self.send(statements)

    def receive(self) -> None:
        """Each statement was answered as it was sent."""

    def waiting(self) -> AbstractContextManager[object]:
        return nullcontext()

    def finish(self, failure: BaseException | None) -> bool:
        with suppress(sqlite3.Error, DBAPIError, OSError):  # a later checkpoint will do as well
            if failure:
                self._driver.rollback()
            elif self._checkpoints:
                self._follow_shrinking()
        return False

    def _follow_shrinking(self) -> None:
        """The file gets smaller only at a checkpoint, which on a quiet fabric would be long in coming."""
        (pages,) = self._driver.execute("PRAGMA page_count").fetchone()
        if pages < self._pages and len(set(self._driver.execute("PRAGMA wal_checkpoint").fetchone()[1:])) > 1:
            return  # a reader kept it from copying the whole log
        self._pages = pages

    def interrupt(self) -> None:
        """A statement on a local file ends soon enough by itself."""

    def close(self) -> None:
        if "connection" in vars(self):
            self.connection.close()


def link_to(path: Path, *, writer: bool = False, guest: bool = False) -> SqliteLink:
    return SqliteLink(partial(open_store, path, guest), checkpoints=writer)

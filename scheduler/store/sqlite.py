"""Transactions on SQLite."""

import sqlite3
import time
from collections.abc import Callable
from pathlib import Path
from typing import TypeVar

from sqlalchemy import create_engine
from sqlalchemy.pool import StaticPool

from .link import Mode
from .transaction import Tx

T = TypeVar("T")

BUSY_SECONDS = 30


class SqliteLink:
    def __init__(self, path: Path, mode: Mode) -> None:
        self._path = path
        # A transaction that read before it wrote could be refused at once, whatever the timeout.
        self._begin = "BEGIN" if mode is Mode.READ else "BEGIN IMMEDIATE"
        self._engine = create_engine("sqlite://", creator=self._connect, poolclass=StaticPool, hide_parameters=True)

    def _connect(self) -> sqlite3.Connection:
        self._path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        if not self._path.exists():  # closing any handle on an open database would drop this process's locks on it
            self._path.touch(mode=0o600)
        connection = sqlite3.connect(self._path, BUSY_SECONDS, isolation_level=None, check_same_thread=False)
        for pragma in ("journal_mode = WAL", "synchronous = FULL", "fullfsync = ON", "cache_size = -32000"):
            connection.execute(f"PRAGMA {pragma}")
        return connection

    def run(self, work: Callable[[Tx], T]) -> T:
        with self._engine.begin() as connection:
            connection.exec_driver_sql(self._begin)
            asked = time.monotonic()
            return work(Tx(connection, time.time(), time.monotonic(), asked))

    def close(self) -> None:
        self._engine.dispose()

"""Copying a whole store. A copy is a SQLite file whichever database it came from, so no client program is needed."""

import os
import shutil
import sqlite3
import time
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TypeVar

from sqlalchemy import Table, func, select, text
from sqlalchemy.exc import DBAPIError

from ..errors import StoreError
from ..store.bulk import Insert
from ..store.link import Mode
from ..store.migrate import migrate
from ..store.sqlite import BUSY_SECONDS, SqliteLink
from ..store.tables import metadata
from ..store.transaction import Tx, transact
from .blocking_database import BlockingDatabase

T = TypeVar("T")

ROWS_AT_ONCE = 500
CACHE = "PRAGMA cache_size = -32000"  # in KiB

PARTIAL_PREFIX = ".jobfabric-partial-"
ABANDONED_SECONDS = 24 * 3600


def copy_database(database: BlockingDatabase, copy: Path) -> None:
    """The store as it was at one instant, while runs go on."""
    if database.path:
        copy_file(database.path, copy)
        return
    in_copy(copy, migrate)
    in_copy(copy, lambda target: database.read(partial(_copy_into_file, target=target, file=copy)))


def _copy_into_file(source: Tx, target: Tx, file: Path) -> None:
    try:
        copy_tables(source, target)
    except DBAPIError as error:
        if isinstance(error.orig, sqlite3.Error):  # or a full disk here would be blamed on PostgreSQL
            raise StoreError(f"cannot write {file}: {error.orig}") from None
        raise


def copy_file(source: Path, copy: Path) -> None:
    """Never by its bytes: the latest commits are in the log beside it. Raises `StoreError` if it is damaged."""
    read_only = f"{source.absolute().as_uri()}?mode=ro"
    try:
        with closing(sqlite3.connect(read_only, timeout=BUSY_SECONDS, uri=True)) as connection:
            connection.execute("PRAGMA schema_version")  # of a file that was cut short, VACUUM would blame the copy
            connection.execute("VACUUM INTO ?", [str(copy)])
        # VACUUM copies an index as it finds it, and a wrong one could let a firing run twice.
        with closing(sqlite3.connect(copy)) as connection:
            connection.execute(CACHE)
            (verdict,) = connection.execute("PRAGMA integrity_check(1)").fetchone()
    except sqlite3.Error as error:
        raise StoreError(f"cannot copy {source}: {error}") from None
    if verdict != "ok":
        raise StoreError(f"{source} is damaged: {verdict.splitlines()[-1]}")


def in_copy(copy: Path, work: Callable[[Tx], T]) -> T:
    """Work on a file that nothing else uses, and that is thrown away if the work fails.

    So it needs no write-ahead log, which would take as much room again, and does not work on a network share.
    """

    def connect() -> sqlite3.Connection:
        connection = sqlite3.connect(copy, isolation_level=None)
        for pragma in ("auto_vacuum = INCREMENTAL", "journal_mode = OFF", "synchronous = OFF"):
            connection.execute(f"PRAGMA {pragma}").close()
        connection.execute(CACHE)
        return connection

    with closing(SqliteLink(connect)) as link:
        return transact(link, Mode.UPKEEP, work)


def copy_tables(source: Tx, target: Tx) -> None:
    """Replace all that the target holds. Both have this release's schema."""
    for table in metadata.sorted_tables:
        target.execute(text(f"TRUNCATE {table.name}") if target.on_postgresql else table.delete())
        insert = Insert(table)
        with source.execute(select(table).execution_options(yield_per=ROWS_AT_ONCE)) as result:
            for rows in result.partitions():
                insert(target, list(map(tuple, rows)))
                target.flush()
        if target.on_postgresql:
            _advance_sequence(target, table)
            target.execute(text(f"ANALYZE {table.name}"))


def _advance_sequence(tx: Tx, table: Table) -> None:
    """Never back: a rollback does not undo `setval`, and the rows that it brings back still have their numbers."""
    if (serial := table.autoincrement_column) is not None:
        sequence = func.pg_get_serial_sequence(table.name, serial.name)
        tx.execute(select(func.setval(sequence, func.greatest(func.max(serial), func.nextval(sequence)))))


@contextmanager
def partial_file(folder: Path) -> Iterator[Path]:
    """An empty private file, which is gone afterwards unless it was moved into place."""
    folder.mkdir(mode=0o700, parents=True, exist_ok=True)
    for left in folder.glob(f"{PARTIAL_PREFIX}*"):  # by a process that was killed; their room may be needed now
        if time.time() - left.stat().st_mtime > ABANDONED_SECONDS:
            shutil.rmtree(left, ignore_errors=True)
    with TemporaryDirectory(prefix=PARTIAL_PREFIX, dir=folder) as inner:
        file = Path(inner, "partial.db")
        file.touch(mode=0o600)
        yield file


def move_into_place(file: Path, target: Path) -> None:
    """In one step, that outlasts a power cut."""
    _sync(file)
    file.replace(target)
    _sync(target.parent)


def _sync(path: Path) -> None:
    descriptor = os.open(path, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)

"""Copying a whole store. A copy is a SQLite file whichever database it came from, so no client program is needed."""

import os
import sqlite3
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TypeVar

from sqlalchemy import func, select, text

from ..errors import StoreError
from ..store.bulk import Insert
from ..store.link import Mode
from ..store.migrate import migrate
from ..store.sqlite import BUSY_SECONDS, SqliteLink
from ..store.tables import metadata
from ..store.transaction import Tx
from .guest import Guest

T = TypeVar("T")

ROWS_AT_ONCE = 500
DRAFT_PREFIX = ".jobfabric-draft-"


@contextmanager
def draft_in(folder: Path) -> Iterator[Path]:
    """An empty private file, which is gone afterwards unless it was published."""
    folder.mkdir(mode=0o700, parents=True, exist_ok=True)
    with TemporaryDirectory(prefix=DRAFT_PREFIX, dir=folder) as inner:
        draft = Path(inner, "draft.db")
        draft.touch(mode=0o600)
        yield draft


def publish(draft: Path, target: Path) -> None:
    """Give a finished draft its name, in one step that outlasts a power cut."""
    _sync(draft)
    draft.replace(target)
    _sync(target.parent)


def _sync(path: Path) -> None:
    descriptor = os.open(path, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)


def copy_out(guest: Guest, draft: Path) -> None:
    """The store as it was at one instant, while runs go on."""
    if guest.path:
        copy_file(guest.path, draft)
    else:
        in_file(draft, migrate)
        in_file(draft, lambda target: guest.read(lambda source: copy_tables(source, target)))


def copy_file(source: Path, draft: Path) -> None:
    """Never by its bytes: the latest commits are in the log beside it."""
    read_only = f"{source.absolute().as_uri()}?mode=ro"
    try:
        with closing(sqlite3.connect(read_only, timeout=BUSY_SECONDS, uri=True)) as connection:
            connection.execute("VACUUM INTO ?", [str(draft)])
    except sqlite3.Error as error:
        raise StoreError(f"cannot copy {source}: {error}") from None


def in_file(path: Path, work: Callable[[Tx], T]) -> T:
    """One transaction on a file that nothing else uses, which is left whole in itself, with no log beside it."""
    with closing(SqliteLink(path, Mode.UPKEEP)) as link:
        result = link.run(work)
    with closing(sqlite3.connect(path)) as connection:
        connection.execute("PRAGMA journal_mode = DELETE")
    return result


def copy_tables(source: Tx, target: Tx) -> None:
    """Replace all that the target holds. Both have this release's schema."""
    for table in metadata.sorted_tables:
        target.execute(text(f"TRUNCATE {table.name}") if target.on_postgresql else table.delete())
        insert = Insert(table)
        with source.execute(select(table).execution_options(yield_per=ROWS_AT_ONCE)) as result:
            for rows in result.partitions():
                insert(target, list(map(tuple, rows)))
        if target.on_postgresql and (serial := table.autoincrement_column) is not None:
            sequence = func.pg_get_serial_sequence(table.name, serial.name)
            target.execute(select(func.setval(sequence, func.coalesce(func.max(serial), 0) + 1, False)))

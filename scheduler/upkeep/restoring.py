"""Puts a backup in place of the database. All the work is done on a copy, so a failure changes nothing."""

import sqlite3
import time
from collections.abc import Callable
from contextlib import closing, suppress
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from sqlalchemy import func, inspect, select, text
from sqlalchemy.exc import DBAPIError

from ..errors import Conflict, Refused, StoreError
from ..store.database import sqlite_path
from ..store.migrate import VERSION_TABLE, migrate
from ..store.postgresql import SERIAL_LOCK
from ..store.tables import metadata, tokens
from ..store.transaction import Tx
from .after_restore import Held, hold_doubtful_work
from .backups import dated_name, write_copy
from .blocking_database import BlockingDatabase
from .sqlite_copies import copy_file, copy_tables, in_copy, move_into_place, partial_file

LEAVING_SECONDS = 1.0  # for the connections of a scheduler that has just stopped

_IN_USE = "a scheduler is using the database; stop every `jobfabric serve`, then restore"
_REMEDY = "give a whole file that the job store/backup wrote"
_REVOKED = select(tokens.c.id).where(tokens.c.revoked_at.is_not(None))
_OTHERS = text("""
    SELECT count(*) FROM pg_stat_activity
    WHERE datname = current_database() AND application_name LIKE 'jobfabric%' AND pid <> pg_backend_pid()
""")


@dataclass(frozen=True, slots=True)
class Restored:
    held: Held
    replaced: Path | None  # what the database was before, as a file that can itself be restored


def restore(url: str, file: Path, folder: Path, now: float | None = None, *, hold_ahead: bool = True) -> Restored:
    """What is replaced goes to `folder`, or if it is a SQLite file stays beside it. `now` stands in for the clock.

    Without `hold_ahead`, work that is still to come goes on even if nothing can tell what became of it.
    """
    if not file.is_file():
        raise Refused(f"there is no file {file}; the job store/backup writes backups to {folder}")
    path = sqlite_path(url)
    # SQLite follows a link, and keeps its log beside the file that the link points to.
    if path:
        return _restore_sqlite(path.resolve(), file, now, hold_ahead)
    return _restore_postgresql(url, file, folder, now, hold_ahead)


def _restore_sqlite(path: Path, file: Path, now: float | None, hold_ahead: bool) -> Restored:
    _check_unused_file(path)
    revoked: list[str] = []
    # It may be missing, or be what is damaged.
    with suppress(StoreError, DBAPIError), BlockingDatabase(f"sqlite:///{path}") as old:
        revoked += old.read(lambda tx: tx.values(_REVOKED))
    with partial_file(path.parent) as copy:
        _open_backup(file, copy)
        hold = partial(
            hold_doubtful_work, now=now or time.time(), source=file.name, revoked=revoked, hold_ahead=hold_ahead
        )
        held = _work_on(copy, _readable_copy(path, copy.with_name("replaced")), hold)
        _check_unused_file(path)
        kept = path.with_name(dated_name("replaced")) if path.exists() else None
        if kept:  # linked, so that a crash never leaves the name free for a new, empty database
            kept.hardlink_to(path)
        for suffix in ("-wal", "-shm"):
            with suppress(FileNotFoundError):
                Path(f"{path}{suffix}").rename(f"{kept or copy.with_name('orphan')}{suffix}")
        move_into_place(copy, path)
    return Restored(held, kept)


def _readable_copy(path: Path, copy: Path) -> Path | None:
    """A copy of the database in this release's schema, unless it is missing, damaged or from a newer release."""
    with suppress(StoreError, Refused, DBAPIError):
        copy_file(path, copy)
        _upgrade(copy)
        return copy
    return None


def _check_unused_file(path: Path) -> None:
    """Every open connection has a share in the file's lock."""
    if not path.exists():
        return
    with closing(sqlite3.connect(path, timeout=LEAVING_SECONDS, isolation_level=None)) as connection:
        try:
            connection.execute("PRAGMA locking_mode = EXCLUSIVE")
            connection.execute("BEGIN EXCLUSIVE")
        except sqlite3.DatabaseError as error:  # any other means damage, which is what a restore is for
            if error.sqlite_errorname.startswith("SQLITE_BUSY"):
                raise Conflict(_IN_USE) from None


def _restore_postgresql(url: str, file: Path, folder: Path, now: float | None, hold_ahead: bool) -> Restored:
    with BlockingDatabase(url) as database, partial_file(folder) as copy:
        database.upkeep(_check_unused_database)
        existed = database.upkeep(_has_schema)
        revoked = database.upkeep(lambda tx: tx.values(_REVOKED)) if existed else []
        _open_backup(file, copy)
        database.upkeep(migrate)
        kept = None
        if existed:
            with BlockingDatabase(url) as reader:  # closed again, or its connection would be taken for a scheduler's
                kept = write_copy(reader, folder / dated_name("replaced"))
        now = now or database.upkeep(lambda tx: tx.now)
        hold = partial(hold_doubtful_work, now=now, source=file.name, revoked=revoked, hold_ahead=hold_ahead)
        held = _work_on(copy, kept, hold)
        try:
            in_copy(copy, lambda source: database.upkeep(partial(_replace_tables, source)))
        except DBAPIError as error:
            raise Refused(f"PostgreSQL cannot hold what is in {file}: {_cause(error)}; nothing was changed") from None
    return Restored(held, kept)


def _replace_tables(source: Tx, target: Tx) -> None:
    target.execute(text(SERIAL_LOCK))
    _check_unused_database(target)
    copy_tables(source, target)


def _check_unused_database(tx: Tx) -> None:
    deadline = time.monotonic() + LEAVING_SECONDS
    while tx.value(_OTHERS):
        if time.monotonic() > deadline:
            raise Conflict(_IN_USE)
        time.sleep(0.05)
        tx.execute(select(func.pg_stat_clear_snapshot()))


def _has_schema(tx: Tx) -> bool:
    return inspect(tx.connection).has_table(VERSION_TABLE)


def _open_backup(file: Path, copy: Path) -> None:
    """Make `copy` a copy of the backup, in this release's schema."""
    try:
        copy_file(file, copy)
    except StoreError as error:
        raise Refused(f"{error}; {_REMEDY}") from None
    if not in_copy(copy, _has_schema):
        raise Refused(f"{file} is no backup of jobfabric; {_REMEDY}")
    try:
        _upgrade(copy)
    except DBAPIError as error:
        raise Refused(f"{file} is incomplete: {_cause(error)}; {_REMEDY}") from None


def _work_on(copy: Path, replaced: Path | None, work: Callable[[Tx, Tx | None], Held]) -> Held:
    if replaced is None:
        return in_copy(copy, lambda tx: work(tx, None))
    return in_copy(replaced, lambda old: in_copy(copy, lambda tx: work(tx, old)))


def _upgrade(copy: Path) -> None:
    in_copy(copy, migrate)
    in_copy(copy, _read_every_table)


def _read_every_table(tx: Tx) -> None:
    for table in metadata.sorted_tables:
        tx.rows(select(table).limit(1))


def _cause(error: DBAPIError) -> str:
    return str(error.orig).partition("\n")[0]

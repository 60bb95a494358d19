"""Puts a backup in place of the database. All the work is done on a draft, so a failure changes nothing."""

import sqlite3
import time
from contextlib import closing, suppress
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from sqlalchemy import func, inspect, select, text
from sqlalchemy.exc import DBAPIError

from ..errors import Conflict, Refused, StoreError
from ..store.database import sqlite_path
from ..store.migrate import VERSION_TABLE, migrate
from ..store.postgresql import TURN_LOCK
from ..store.tables import tokens
from ..store.transaction import Tx
from .backups import stamp
from .copying import copy_file, copy_out, copy_tables, draft_in, in_file, publish
from .guest import Guest
from .holding import Held, hold

LEAVING_SECONDS = 1.0  # for the connections of a scheduler that has just stopped

_IN_USE = "a scheduler is using the database; stop every `jobfabric serve`, then restore"
_REVOKED = select(tokens.c.id).where(tokens.c.revoked_at.is_not(None))
_OTHERS = text("""
    SELECT count(*) FROM pg_stat_activity
    WHERE datname = current_database() AND application_name = 'jobfabric' AND pid <> pg_backend_pid()
""")


@dataclass(frozen=True, slots=True)
class Restored:
    held: Held
    replaced: Path | None  # what the database was before, as a file that can itself be restored


def restore(url: str, file: Path, folder: Path, now: float | None = None) -> Restored:
    """What is replaced goes to `folder`, or if it is a SQLite file stays beside it. `now` stands in for the clock."""
    if not file.is_file():
        raise Refused(f"there is no file {file}; the job store/backup writes backups to {folder}")
    path = sqlite_path(url)
    return _restore_sqlite(path, file, now) if path else _restore_postgresql(url, file, folder, now)


def _restore_sqlite(path: Path, file: Path, now: float | None) -> Restored:
    _check_unused_file(path)
    revoked: list[str] = []
    if path.exists():
        with suppress(StoreError, DBAPIError), Guest(f"sqlite:///{path}") as old:  # it may be what is damaged
            revoked += old.read(lambda tx: tx.values(_REVOKED))
    with draft_in(path.parent) as draft:
        held = _prepare(file, draft, now or time.time(), revoked)
        _check_unused_file(path)
        kept = path.with_name(f"replaced-{stamp()}.db") if path.exists() else None
        if kept:  # linked, so that a crash never leaves the name free for a new, empty database
            kept.hardlink_to(path)
        for suffix in ("-wal", "-shm"):
            with suppress(FileNotFoundError):
                Path(f"{path}{suffix}").rename(f"{kept or draft.with_name('orphan')}{suffix}")
        publish(draft, path)
    return Restored(held, kept)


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


def _restore_postgresql(url: str, file: Path, folder: Path, now: float | None) -> Restored:
    with Guest(url) as guest, draft_in(folder) as draft:
        guest.upkeep(_check_unused_database)
        existed = guest.upkeep(_has_schema)
        revoked = list(guest.upkeep(lambda tx: tx.values(_REVOKED))) if existed else []
        held = _prepare(file, draft, now or guest.upkeep(lambda tx: tx.now), revoked)
        guest.upkeep(migrate)
        kept = folder / f"replaced-{stamp()}.db" if existed else None
        if kept:
            with Guest(url) as reader, draft_in(folder) as old:
                copy_out(reader, old)
                publish(old, kept)

        def replace(target: Tx, source: Tx) -> None:
            target.execute(select(func.pg_advisory_xact_lock(TURN_LOCK)))
            _check_unused_database(target)
            copy_tables(source, target)
            target.execute(text("ANALYZE"))

        in_file(draft, lambda source: guest.upkeep(partial(replace, source=source)))
    return Restored(held, kept)


def _check_unused_database(tx: Tx) -> None:
    deadline = time.monotonic() + LEAVING_SECONDS
    while tx.value(_OTHERS):
        if time.monotonic() > deadline:
            raise Conflict(_IN_USE)
        time.sleep(0.05)
        tx.execute(select(func.pg_stat_clear_snapshot()))


def _has_schema(tx: Tx) -> bool:
    return inspect(tx.connection).has_table(VERSION_TABLE)


def _prepare(file: Path, draft: Path, now: float, revoked: list[str]) -> Held:
    try:
        copy_file(file, draft)
    except StoreError as error:
        raise Refused(f"{error}; give a whole file that the job store/backup wrote") from None
    if not in_file(draft, _has_schema):
        raise Refused(f"{file} is no backup of jobfabric; give a file that the job store/backup wrote")
    in_file(draft, migrate)
    return in_file(draft, partial(hold, now=now, source=file.name, revoked=revoked))

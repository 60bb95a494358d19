"""Generations of backups in a folder."""

import shutil
from datetime import UTC, datetime
from pathlib import Path

from ..store.database import sqlite_path
from ..store.migrate import is_outdated
from .blocking_database import BlockingDatabase
from .sqlite_copies import copy_database, move_into_place, partial_file
from .vacuum import size

KEPT_UNASKED = 2
SPARE_BYTES = 100 * 10**6


class NoRoom(OSError):
    """A backup was not begun, since it would have left too little of the disk."""


def dated_name(kind: str) -> str:
    return f"{kind}-{datetime.now(UTC):%Y%m%dT%H%M%S.%fZ}.db"


def write_copy(database: BlockingDatabase, target: Path) -> Path:
    with partial_file(target.parent) as copy:
        copy_database(database, copy)
        move_into_place(copy, target)
    return target


def back_up(database: BlockingDatabase, folder: Path, keep: int, kind: str = "jobfabric") -> Path:
    """Gives the new file. Older ones of its kind are removed only once it is whole."""
    newest = write_copy(database, folder / dated_name(kind))
    older = sorted(set(folder.glob(f"{kind}-????????T??????.??????Z.db")) - {newest}, reverse=True)
    for file in older[keep - 1 :]:
        file.unlink(missing_ok=True)
    return newest


def back_up_unasked(database: BlockingDatabase, folder: Path, kind: str, keep: int = KEPT_UNASKED) -> Path:
    """Nobody has made room for this one, and it must not fill the disk that the database needs. Raises `NoRoom`."""
    folder.mkdir(mode=0o700, parents=True, exist_ok=True)
    used, free = size(database), shutil.disk_usage(folder).free
    if free < (needed := used + max(SPARE_BYTES, used // 2)):
        raise NoRoom(
            f"{folder} has {free // 10**6:,} MB free, and a backup needs {needed // 10**6:,} MB to leave the database "
            "room to grow; free some, or set JOBFABRIC_BACKUP_DIR to a folder on another disk"
        )
    return back_up(database, folder, keep, kind)


def back_up_before_upgrade(url: str, folder: Path) -> Path | None:
    """Of a SQLite file that is about to be migrated. The copy keeps its schema, so the last release can restore it."""
    if not ((path := sqlite_path(url)) and path.exists()):
        return None
    with BlockingDatabase(url) as database:
        return back_up_unasked(database, folder, "before-upgrade") if database.read(is_outdated) else None

"""Giving back the space that deleted rows took."""

import sqlite3
from collections.abc import Iterator
from contextlib import closing

import asyncpg
import uvloop
from sqlalchemy import text

from ..store.postgresql import CONNECT_SECONDS, plain_dsn
from ..store.sqlite import BUSY_SECONDS
from ..store.tables import metadata
from ..store.transaction import Tx
from .guest import Guest

PAGES_AT_ONCE = 500

_SIZE = {
    "postgresql": text("SELECT pg_database_size(current_database())"),
    "sqlite": text("SELECT page_count * page_size FROM pragma_page_count, pragma_page_size"),
}


def size(guest: Guest) -> int:
    """In bytes."""
    return int(guest.read(lambda tx: tx.value(_SIZE[tx.connection.dialect.name])))


def shrink(guest: Guest, full: bool = False) -> Iterator[None]:
    """Yields between steps. `full` rewrites everything, which frees the most and makes every turn wait."""
    if guest.path is None:
        for table in metadata.tables:
            uvloop.run(_vacuum(guest.url, f"VACUUM ({'FULL, ' if full else ''}ANALYZE) {table}"))
            yield
    elif full:
        with closing(sqlite3.connect(guest.path, timeout=BUSY_SECONDS, isolation_level=None)) as connection:
            for statement in ("PRAGMA wal_autocheckpoint = 0", "PRAGMA synchronous = FULL", "VACUUM"):
                connection.execute(statement)
    else:
        while guest.turn(_free_pages):
            yield


async def _vacuum(url: str, statement: str) -> None:
    """On a connection of its own, since it cannot run within a transaction."""
    connection = await asyncpg.connect(plain_dsn(url), timeout=CONNECT_SECONDS)
    try:
        await connection.execute(statement)
    finally:
        await connection.close()


def _free_pages(tx: Tx) -> bool:
    """Tells whether any were freed."""
    count = text("PRAGMA freelist_count")
    before: int = tx.value(count)
    for _ in range(min(before, PAGES_AT_ONCE)):  # Python's driver steps this pragma once, which frees one page
        tx.connection.exec_driver_sql("PRAGMA incremental_vacuum(1)").close()
    return bool(tx.value(count) < before)

"""A channel's URL is stored as its scheme, a colon and the whole of it sealed. Release 0.1.0 stored it as it is."""

import asyncio
import logging
import sqlite3
from contextlib import closing
from functools import partial
from pathlib import Path

from sqlalchemy import ColumnElement, exists, or_, select, text, update

from ..errors import StoreError
from .database import Database, explaining
from .postgresql import connect
from .sealing import Keyring
from .sqlite import BUSY_SECONDS
from .tables import audit, channels
from .transaction import Tx

log = logging.getLogger("jobfabric.notices")

NO_KEY = "give every scheduler the same JOBFABRIC_KEY, such as one from `openssl rand -hex 32`, and restart them"
WRONG_KEY = "give every scheduler the earlier key, as JOBFABRIC_KEY, or set the channel's URL again"

_c = channels.c
_EVER_ANY = select(or_(exists(select(_c.key)), exists(select(audit.c.number).where(audit.c.action == "channel.set"))))


def is_clear(stored: str) -> bool:
    return "://" in stored


def seal_url(keyring: Keyring, key: str, url: str) -> str:
    """`key` is that of the channel's row."""
    return f"{url.partition(':')[0]}:{keyring.seal(url, f'channel {key}')}"


def open_url(keyring: Keyring, key: str, stored: str) -> str | None:
    return stored if is_clear(stored) else keyring.open(stored.partition(":")[2], f"channel {key}")


def openable(keyring: Keyring) -> ColumnElement[bool]:
    return or_(_c.url.contains("://"), *(_c.url.contains(f":{mark}:") for mark in keyring.marks))


async def seal_stored(database: Database, keyring: Keyring) -> None:
    """Seal what is in the clear or under an older key, and leave alone what no key opens."""
    sealed, unopened = await database.write(partial(_seal_all, keyring=keyring))
    if unopened:
        log.error("this key does not open the URLs of the channels %s; %s", ", ".join(unopened[:20]), WRONG_KEY)
    if sealed:
        log.info("encrypted the URLs of channels: %d", sealed)
    try:
        with explaining(database.url):
            if database.path and keyring:
                if await database.read(lambda tx: not tx.value(text("PRAGMA user_version")) and tx.value(_EVER_ANY)):
                    await asyncio.to_thread(_scrub_file, database.path)
                await database.write(partial(_note_scrubbed, scrubbed=True))
            elif sealed:
                await asyncio.to_thread(_scrub_table, database.url)
    except StoreError as error:
        log.warning("old copies of channels' URLs may remain in the database's unused space: %s", error)


def _seal_all(tx: Tx, keyring: Keyring) -> tuple[int, list[str]]:
    sealed, unopened = 0, []
    for key, stored in tx.rows(select(_c.key, _c.url).order_by(_c.key)):
        if (url := open_url(keyring, key, stored)) is None:
            unopened.append(key)
        elif keyring and (is_clear(stored) or f":{keyring.marks[0]}:" not in stored):
            unchanged = update(channels).where(_c.key == key, _c.url == stored)
            sealed += tx.execute(unchanged.values(url=seal_url(keyring, key, url))).rowcount
    if sealed and not tx.on_postgresql:
        _note_scrubbed(tx, False)
    return sealed, unopened


def _note_scrubbed(tx: Tx, scrubbed: bool) -> None:
    """In the file's header, so that a start which is killed between sealing and scrubbing is made up for."""
    tx.execute(text(f"PRAGMA user_version = {scrubbed:d}"))


def _scrub_file(path: Path) -> None:
    """Each delivery has rewritten its channel's row, so copies may lie in any free page, and in the log."""
    with closing(sqlite3.connect(path, timeout=BUSY_SECONDS, isolation_level=None)) as connection:
        connection.execute("VACUUM")
        if connection.execute("PRAGMA wal_checkpoint(TRUNCATE)").fetchone()[0]:
            raise StoreError("another program is reading it")


def _scrub_table(url: str) -> None:
    """The planner's statistics hold samples too."""
    with connect(url) as connection:
        connection.execute("VACUUM (FULL, ANALYZE, SKIP_LOCKED) channels")

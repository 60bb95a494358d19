"""Runs transactions off the event loop, so that no query and no long decision delays a heartbeat or a request."""

import asyncio
import re
import sqlite3
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import TypeVar

import psycopg
from sqlalchemy.exc import DataError, DBAPIError, IntegrityError, ProgrammingError

from ...config import redact_url
from ..errors import Contention, IdTaken, StoreError
from .link import Link, Mode
from .postgresql import PostgresqlLink
from .sqlite import link_to
from .transaction import Tx, transact

T = TypeVar("T")

READERS = 4

_POOLER = "PgBouncer's transaction mode needs version 1.21 or later, with max_prepared_statements above 0"
_NOT_AN_OPTION = "take it out of the database URL"
# By SQLSTATE: the errors that come of how the database is set up.
REMEDIES = {
    "26000": _POOLER,
    "3D000": "create it, as with `createdb`",
    "3F000": "create the schema that the URL names, and let this role create tables in it",
    "42501": "let this role own the database, or grant it CREATE on the schema",
    "42704": _NOT_AN_OPTION,
    "42P05": _POOLER,
    "42P07": "give jobfabric a database of its own, or a schema of its own with ?schema=NAME in the URL",
    "55P02": _NOT_AN_OPTION,
}
# libpq gives a refused connection no SQLSTATE.
REFUSALS = {
    "3D000": r'database ".*" does not exist',
    "42704": "unrecognized configuration parameter",
    "55P02": "cannot be changed",
}
CONTENTION = ("55P03", "40P01")  # a wait for a lock ran out, or two waited for each other


class _Pool:
    """Threads, and no more connections than threads."""

    def __init__(self, connect: Callable[[], Link], size: int) -> None:
        self._connect = connect
        self._idle: list[Link] = []
        self._busy: set[Link] = set()
        self.threads = ThreadPoolExecutor(size, "store")

    def run(self, mode: Mode, work: Callable[[Tx], T], clock: Callable[[], float] | None) -> T:
        try:
            link = self._idle.pop()
        except IndexError:
            link = self._connect()
        self._busy.add(link)
        try:
            return transact(link, mode, work, clock)
        finally:
            self._busy.remove(link)
            self._idle.append(link)

    def interrupt(self) -> None:
        self.threads.shutdown(wait=False, cancel_futures=True)
        for link in self._busy.copy():  # nobody waits for their answers, which on a silent link would take a minute
            link.interrupt()

    def close(self) -> None:
        self.threads.shutdown()
        while self._idle:
            self._idle.pop().close()


class Database:
    """Each method does `work` in one transaction, and raises `StoreError` if the database is out of reach.

    After a `StoreError` from a write, it is not known whether the write was committed.
    """

    def __init__(self, url: str, clock: Callable[[], float] | None = None) -> None:
        """`clock` stands in for the database's own."""
        self.url = url
        self.path = sqlite_path(url)
        self._clock = clock
        if self.path:
            # One connection does all the writing: two that checkpoint at once can corrupt the file in older SQLite.
            self._pools = dict.fromkeys(Mode, _Pool(partial(link_to, self.path, writer=True), 1))
            self._pools[Mode.READ] = _Pool(partial(link_to, self.path), READERS)
            self._aside = self._pools[Mode.PARALLEL]
        else:
            sizes = {Mode.READ: READERS, Mode.PARALLEL: 2, Mode.SERIAL: 1, Mode.WRITE: 2, Mode.UPKEEP: 1}
            self._pools = {mode: _Pool(partial(PostgresqlLink, url), size) for mode, size in sizes.items()}
            self._aside = _Pool(partial(PostgresqlLink, url), 1)

    async def read(self, work: Callable[[Tx], T]) -> T:
        return await self._run(Mode.READ, work)

    async def turn(self, work: Callable[[Tx], T]) -> T:
        """A serial turn. The other serial turns of every scheduler wait for it, so keep it short."""
        return await self._run(Mode.SERIAL, work)

    async def parallel(self, work: Callable[[Tx], T]) -> T:
        """A turn beside any others."""
        return await self._run(Mode.PARALLEL, work)

    async def aside(self, work: Callable[[Tx], T]) -> T:
        """As `parallel`, for what follows from turns. It has its own connection, so that no run waits for one."""
        return await self._run(Mode.PARALLEL, work, self._aside)

    async def write(self, work: Callable[[Tx], T]) -> T:
        """Write rows that turns leave alone."""
        return await self._run(Mode.WRITE, work)

    async def upkeep(self, work: Callable[[Tx], T]) -> T:
        """As `write`, for work that may take minutes."""
        return await self._run(Mode.UPKEEP, work)

    async def close(self) -> None:
        pools = {*self._pools.values(), self._aside}
        for pool in pools:
            pool.interrupt()
        for pool in pools:  # one by one: SQLite empties its log only for a connection that finds itself the last
            await asyncio.to_thread(pool.close)

    async def _run(self, mode: Mode, work: Callable[[Tx], T], pool: _Pool | None = None) -> T:
        pool = pool or self._pools[mode]
        with explaining(self.url):
            return await asyncio.get_running_loop().run_in_executor(pool.threads, pool.run, mode, work, self._clock)


def sqlite_path(url: str) -> Path | None:
    """None for PostgreSQL."""
    scheme, _, rest = url.partition("://")
    if scheme == "sqlite" and rest.startswith("/") and rest != "/:memory:":
        return Path(rest[1:]).expanduser().absolute()
    if scheme.partition("+")[0] in ("postgresql", "postgres"):
        return None
    raise StoreError("the database URL must be postgresql://user:password@host/name or sqlite:///path")


@contextmanager
def explaining(url: str) -> Iterator[None]:
    """Raises `StoreError` in place of whatever says that the database is out of reach."""
    try:
        yield
    except StoreError:
        raise
    except (DBAPIError, OSError, sqlite3.OperationalError, psycopg.Error) as error:
        original = getattr(error, "orig", error)
        state = getattr(original, "sqlstate", None) or ""
        if state == "23505" or getattr(original, "sqlite_errorname", "").endswith(("_UNIQUE", "_PRIMARYKEY")):
            raise IdTaken(str(original)) from error
        if state in CONTENTION:
            raise Contention("the database is busy with another scheduler's turn") from error
        if state not in REMEDIES and _blames_the_statement(error, state):
            raise
        cause = str(original).partition("\n")[0].rpartition("FATAL:  ")[2] or "it did not answer in time"
        state = state or next((code for code, words in REFUSALS.items() if re.search(words, cause)), "")
        remedy = f"; {REMEDIES[state]}" if state in REMEDIES else ""
        place = sqlite_path(url) or redact_url(url)
        raise StoreError(f"cannot use the database at {place}: {cause}{remedy}") from error


def _blames_the_statement(error: Exception, state: str) -> bool:
    """Whether trying again later would fail in the same way."""
    if state:  # cardinality, data, integrity, syntax, and limits such as the size of an index entry
        return state[:2] in ("21", "22", "23", "42", "54")
    return isinstance(error, DataError | IntegrityError | ProgrammingError)

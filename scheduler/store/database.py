"""Runs transactions off the event loop, so that no query and no long decision delays a heartbeat or a request."""

import asyncio
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import TypeVar

import asyncpg
from sqlalchemy.exc import DataError, DBAPIError, IntegrityError, ProgrammingError

from ...config import redact_url
from ..errors import StoreError
from .link import Link, Mode
from .postgresql import PostgresqlLink
from .sqlite import SqliteLink
from .transaction import Tx

T = TypeVar("T")

READERS = 4


class _Pool:
    """Threads, and no more connections than threads."""

    def __init__(self, connect: Callable[[], Link], size: int) -> None:
        self._connect = connect
        self._idle: list[Link] = []
        self.threads = ThreadPoolExecutor(size, "store")

    def run(self, work: Callable[[Tx], T]) -> T:
        try:
            link = self._idle.pop()
        except IndexError:
            link = self._connect()
        try:
            return link.run(work)
        finally:
            self._idle.append(link)

    def close(self) -> None:
        self.threads.shutdown(cancel_futures=True)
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
            self._pools = dict.fromkeys(Mode, _Pool(partial(SqliteLink, self.path, Mode.TURN), 1))
            self._pools[Mode.READ] = _Pool(partial(SqliteLink, self.path, Mode.READ), READERS)
        else:
            sizes = {Mode.READ: READERS, Mode.TURN: 1, Mode.ASIDE: 2, Mode.UPKEEP: 1}
            self._pools = {mode: _Pool(partial(PostgresqlLink, url, mode), size) for mode, size in sizes.items()}

    async def read(self, work: Callable[[Tx], T]) -> T:
        return await self._run(Mode.READ, work)

    async def turn(self, work: Callable[[Tx], T]) -> T:
        """Write while no other turn does. Every scheduler waits for it, so keep it short."""
        return await self._run(Mode.TURN, work)

    async def write(self, work: Callable[[Tx], T]) -> T:
        """Write rows that turns leave alone."""
        return await self._run(Mode.ASIDE, work)

    async def upkeep(self, work: Callable[[Tx], T]) -> T:
        """As `write`, for work that may take minutes."""
        return await self._run(Mode.UPKEEP, work)

    async def close(self) -> None:
        for pool in set(self._pools.values()):
            await asyncio.to_thread(pool.close)

    async def _run(self, mode: Mode, work: Callable[[Tx], T]) -> T:
        def on_the_clock(tx: Tx) -> T:
            if self._clock:
                tx.now = self._clock()
            return work(tx)

        pool = self._pools[mode]
        with explaining(self.url):
            return await asyncio.get_running_loop().run_in_executor(pool.threads, pool.run, on_the_clock)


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
    except (DBAPIError, OSError, asyncpg.PostgresError, asyncpg.InterfaceError) as error:
        if isinstance(error, StoreError) or _blames_the_statement(error):
            raise
        cause = str(getattr(error, "orig", None) or error).partition("\n")[0] or "it did not answer in time"
        raise StoreError(f"cannot use the database at {sqlite_path(url) or redact_url(url)}: {cause}") from error


def _blames_the_statement(error: Exception) -> bool:
    """Whether trying again later would fail in the same way."""
    state = getattr(getattr(error, "orig", None), "sqlstate", None)
    if state:
        return state[:2] in ("21", "22", "23", "42", "54") and state != "42501"  # but for a missing privilege
    return isinstance(error, DataError | IntegrityError | ProgrammingError)

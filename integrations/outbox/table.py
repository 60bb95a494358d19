"""An outbox, whatever reaches its database, and the places through which calls use it."""

import asyncio
import time
from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager
from typing import TYPE_CHECKING, Any, NoReturn, TypeVar

from ...workers.plugin.enqueues import Call
from ...workers.plugin.places import Courier, Place, pauses
from ...workers.plugin.runs import NotCommitted
from .carrying import Carrying, Source
from .rows import Row, as_waiting, read_row

if TYPE_CHECKING:
    from ...config.answers import RunDetail

T = TypeVar("T")


class Table(ABC):
    @abstractmethod
    def within(self, connection: Any, after: Callable[[], Place]) -> "Transaction": ...

    @abstractmethod
    def connect(self) -> AbstractContextManager[Source]:
        """For a carrier."""

    @abstractmethod
    def read(self, run_id: str) -> Row | None: ...

    async def off_loop(self, function: Callable[..., T], *arguments: Any) -> T:
        return await asyncio.to_thread(function, *arguments)

    def before(self, place: Place) -> Place:
        return Before(self, lambda: place)

    def carry(self, groups: Sequence[str], courier: Courier) -> NoReturn:
        Carrying(self.connect, groups, courier).run()


class Before(Place):
    """A place with an outbox before it, so that a run which is still there counts as waiting.

    A row is deleted only once the fabric has its run. So a run that is in neither, looked for in that order, is none.
    """

    def __init__(self, table: Table, after: Callable[[], Place]) -> None:
        self._table = table
        self._after = after

    def enqueue(self, call: Call) -> str:
        return self._after().enqueue(call)

    async def aenqueue(self, call: Call) -> str:
        return await self._after().aenqueue(call)

    def find(self, run_id: str) -> "RunDetail | None":
        row = self._row(run_id)
        return self._settle(run_id, row, self._after().find(run_id))

    async def afind(self, run_id: str) -> "RunDetail | None":
        row = await self._table.off_loop(self._row, run_id)
        return self._settle(run_id, row, await self._after().afind(run_id))

    def wait(self, run_id: str, timeout: float | None) -> "RunDetail | None":
        pause, left = pauses(run_id, timeout), _countdown(timeout)
        row = self._row(run_id)
        while not (run := self._after().wait(run_id, left())) and row:
            time.sleep(next(pause))
        return self._settle(run_id, row, run)

    async def await_(self, run_id: str, timeout: float | None) -> "RunDetail | None":
        pause, left = pauses(run_id, timeout), _countdown(timeout)
        row = await self._table.off_loop(self._row, run_id)
        while not (run := await self._after().await_(run_id, left())) and row:
            await asyncio.sleep(next(pause))
        return self._settle(run_id, row, run)

    def _row(self, run_id: str) -> Row | None:
        return self._table.read(run_id)

    def _settle(self, run_id: str, row: Row | None, run: "RunDetail | None") -> "RunDetail | None":
        return run or (as_waiting(read_row(row), row.created_at) if row else None)


class Transaction(Before):
    """The place of one enqueue in one of the application's transactions."""

    @abstractmethod
    def enqueue(self, call: Call) -> str: ...

    @abstractmethod
    async def aenqueue(self, call: Call) -> str: ...

    @abstractmethod
    def _row(self, run_id: str) -> Row | None:
        """Raises `not_committed` if the transaction is known to be open or rolled back."""

    def _settle(self, run_id: str, row: Row | None, run: "RunDetail | None") -> "RunDetail":
        if found := super()._settle(run_id, row, run):
            return found
        raise not_committed(run_id)


def not_committed(run_id: str) -> NotCommitted:
    return NotCommitted(
        f"run {run_id} does not exist, since its transaction is still open or was rolled back; commit it first"
    )


def _countdown(timeout: float | None) -> Callable[[], float | None]:
    began = time.monotonic()
    return lambda: None if timeout is None else max(0.0, round(timeout - (time.monotonic() - began), 1))

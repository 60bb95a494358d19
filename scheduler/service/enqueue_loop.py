"""Stores enqueues by group commit: all that have come during one turn go into the next."""

import asyncio
import time
from collections import deque
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from itertools import accumulate
from typing import TypeVar

from msgspec.json import encode as encode_json

from ...broker.bus import Bus
from ...broker.events import Event, WorkerEvent
from ...broker.messages import Carried, Enqueue
from ..catalog import Catalog, Registry
from ..definitions.tenants import find_tenant
from ..errors import Conflict, Forbidden, Refused, StoreError
from ..rules.scope import WHOLE, Scope
from ..store.database import Database
from ..store.transaction import Tx
from ..turn.enqueues import Call, Checked, Outdated, Request, check, check_call, enqueue
from .tasks import Tasks
from .turns import Alarm, Turns
from .work_loop import WorkLoop

T = TypeVar("T")

RUNS_PER_TURN = 2500
BYTES_PER_TURN = 4 * 2**20
CHECKED_AT_ONCE = 50  # requests; more are checked off the event loop
# When turns follow each other this closely, their runs are left to dispatch for a while, which takes them in bulk.
CROWD_GAP_SECONDS, CROWDED_SECONDS = 0.003, 0.015
# A crowd's turn waits for the callers of the one before, so that they stay one group. It waits as long as that took.
LEAST_GATHER_SECONDS, MOST_GATHER_SECONDS = 0.004, 0.01
CAREFUL_SECONDS = 1.0  # after a turn that counted on something untrue
BYTES_CHECKED_AT_ONCE = 16 * 1024
MAX_CHECKS = 5  # of one call, while its job keeps changing


@dataclass(slots=True)
class _Waiting:
    call: Call
    answer: asyncio.Future[list[str]]


class EnqueueLoop:
    def __init__(
        self, turns: Turns, work: WorkLoop, database: Database, bus: Bus, catalog: Catalog, tasks: Tasks
    ) -> None:
        self._turns = turns
        self._work = work
        self._database = database
        self._bus = bus
        self._catalog = catalog
        self._tasks = tasks
        self._waiting: deque[_Waiting] = deque()
        self._alarm = Alarm()
        self._expected = 1  # calls for the next turn
        self._careful_until = 0.0  # on the monotonic clock
        self._registry = Registry({}, {})
        turns.listeners.append(self._hear)

    async def enqueue(self, tenant: str, actor: str, requests: Sequence[Request], scope: Scope = WHOLE) -> list[str]:
        """Gives the ids of the runs, once they are committed. One bad request refuses them all."""
        registry, fresh = self._registry, False
        for _ in range(MAX_CHECKS):
            try:
                checking = partial(check_call, registry, tenant, actor, requests, scope)
                call = await _off_the_loop_if_large(requests, checking)
                self._waiting.append(waiting := _Waiting(call, asyncio.get_running_loop().create_future()))
                if len(self._waiting) >= self._expected:
                    self._alarm.ring()
                return await waiting.answer
            except (Conflict, Forbidden):
                raise
            except (Refused, Outdated) as refusal:
                if fresh and isinstance(refusal, Refused):
                    raise
            # Nothing is refused on what this scheduler merely remembers.
            registry, fresh = await self.read_registry(tenant), True
        raise Conflict("its job is being registered again and again; try once the deploy is over")

    async def check_for_jobs(self, items: Sequence[Enqueue | Carried]) -> list[Checked]:
        """Check the enqueues of a report."""
        versions = (await self.read_registry()).versions
        return await _off_the_loop_if_large(
            items, lambda: [check(versions.get(item.job, ()), item.params) for item in items]
        )

    async def read_registry(self, tenant: str | None = None) -> Registry:
        """Also refuses a tenant that does not exist."""

        def read(tx: Tx) -> Registry:
            if tenant is not None:
                find_tenant(tx, tenant)
            return self._catalog.registry(tx)

        self._registry = registry = await self._database.read(read)
        return registry

    def _hear(self, events: list[Event]) -> None:
        if type(events[0]) is WorkerEvent:
            self._tasks.spawn(self.refresh())

    async def refresh(self) -> None:
        with suppress(StoreError):
            await self.read_registry()

    async def run(self) -> None:
        batch, took = list[_Waiting](), 0.0
        try:
            while True:
                await self._gather(len(batch), min(max(took, LEAST_GATHER_SECONDS), MOST_GATHER_SECONDS))
                batch, began = self._take(), time.monotonic()
                await self._store(batch)
                took = time.monotonic() - began
        finally:
            for each in (*batch, *self._waiting):
                _settle(each.answer, StoreError("the scheduler is shutting down"))

    async def _gather(self, answered: int, patience: float) -> None:
        """Wait for the calls of the next turn."""
        began, self._expected = time.monotonic(), len(self._waiting) + answered
        crowd = self._expected > 1
        while crowd and len(self._waiting) < self._expected and (left := began + patience - time.monotonic()) > 0:
            await self._alarm.sleep(left)
        self._expected = 1
        while not self._waiting:
            await self._alarm.sleep(60)
        if (now := time.monotonic()) - began < CROWD_GAP_SECONDS + crowd * patience:
            self._work.crowded_until = now + CROWDED_SECONDS

    def _take(self) -> list[_Waiting]:
        batch, runs, size = [], 0, 0
        while self._waiting and runs < RUNS_PER_TURN and size < BYTES_PER_TURN:
            batch.append(each := self._waiting.popleft())
            runs, size = runs + len(each.call.checked), size + sum(len(own.params) for own in each.call.checked)
        return batch

    async def _store(self, batch: list[_Waiting]) -> None:
        crowded = time.monotonic() < self._work.crowded_until
        heads = self._work.heads if self._bus.connected and not crowded else None
        trusting = self._turns.healthy and time.monotonic() > self._careful_until
        seen = self._turns.seen if trusting and heads is not None and not self._work.has_peers else None
        now = self._turns.now() if seen or (trusting and crowded) else None
        answers: Sequence[list[str] | Exception]
        try:
            step = partial(enqueue, calls=[each.call for each in batch], heads=heads, now=now, seen=seen)
            taken = await self._turns.take(step, serial=False, recalling=seen is not None)
            answers = taken.answer
            if taken.turn.careful:
                self._careful_until = time.monotonic() + CAREFUL_SECONDS
            if taken.turn.news.commands:  # a start is written in the loop's next pass, and goes before the answers
                await asyncio.sleep(0)
        except Exception as error:
            if len(batch) > 1 and not isinstance(error, StoreError):  # one of them must not take the others with it
                for each in batch:
                    await self._store([each])
                return
            answers = [error] * len(batch)
        for each, answer in zip(batch, answers, strict=True):
            _settle(each.answer, answer)


def _settle(future: asyncio.Future[list[str]], answer: list[str] | Exception) -> None:
    if not future.done():
        future.set_exception(answer) if isinstance(answer, Exception) else future.set_result(answer)


async def _off_the_loop_if_large(items: Sequence[Request | Enqueue | Carried], work: Callable[[], T]) -> T:
    small, sizes = len(items) <= CHECKED_AT_ONCE, accumulate(len(encode_json(item.params)) for item in items)
    with suppress(ValueError, RecursionError):  # the check says what is wrong
        small = small and all(size <= BYTES_CHECKED_AT_ONCE for size in sizes)
    return work() if small else await asyncio.to_thread(work)

"""The loop of serial turns: the tick, the steps that have work waiting, and what people ask for."""

import asyncio
import math
import time
from collections import deque
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from typing import Any, TypeVar

from ...broker.messages import Probe
from ..errors import StoreError
from ..store.fabric import Peer, Pending
from ..store.transaction import Tx
from ..turn.clock import tick
from ..turn.steps import SERIAL_STEPS, TICK_SECONDS, SerialStep, Taken
from ..turn.turn import ClockUnchecked, Turn
from .turns import Alarm, Turns

T = TypeVar("T")

ROUNDS_TO_ANSWER = 3  # an answer waits so long for what its act has set off, unless other work never lets up


@dataclass(slots=True)
class _Asked:
    act: Callable[[Turn], Any]
    answer: asyncio.Future[Any]
    result: Any = None
    rounds: int = 0


class SerialLoop:
    def __init__(self, turns: Turns, describe: Callable[[], Peer]) -> None:
        """`describe` gives this scheduler as the others are to see it."""
        self.peers: list[Peer] = []  # the other schedulers that are live
        self._turns = turns
        self._describe = describe
        self._alarm = Alarm()
        self._asked: deque[_Asked] = deque()
        self._done: list[_Asked] = []
        self._probes: list[Probe] = []
        self._pending: list[Pending] = []  # as its own last turn saw it, and as parallel turns have since
        self._awaiting_tick: list[asyncio.Future[None]] = []
        self._last_tick: Tx | None = None
        self._tick_at = 0.0  # on the monotonic clock
        turns.watchers.append(self._hear)

    async def act(self, act: Callable[[Turn], T]) -> T:
        """Do something in a serial turn, and return once that is committed. If it raises, nothing of it is."""
        self._asked.append(asked := _Asked(act, asyncio.get_running_loop().create_future()))
        self._alarm.ring()
        answer: T = await asked.answer
        return answer

    async def tick(self) -> None:
        """Have a tick now, and return once the work that it found has had a round."""
        self._awaiting_tick.append(done := asyncio.get_running_loop().create_future())
        self._alarm.ring()
        await done

    def add_probe(self, probe: Probe) -> None:
        self._probes.append(probe)
        self._alarm.ring()

    @property
    def ticked_at(self) -> float:
        return self._last_tick.now if self._last_tick else 0.0

    @property
    def due_at(self) -> float:
        """When a step next has work, on the fabric clock."""
        times = (step.due_at(pending) for step in SERIAL_STEPS for pending in self._pending)
        return min((at for at in times if at is not None), default=math.inf)

    def _hear(self, taken: Taken[object]) -> None:
        if taken.pending:
            self._pending.append(taken.pending.get())
            self._alarm.ring()

    async def run(self) -> None:
        try:
            while True:
                try:
                    await self._round()
                    self._turns.succeeded(self)
                except ClockUnchecked:
                    self._tick_at = 0.0
                except Exception as error:
                    self._tick_at = 0.0
                    self._refuse(error)
                    await self._turns.failed(self, error)
                if not self._asked and not self._done:
                    await self._alarm.sleep(min(self.due_at - self._turns.now(), self._tick_at - time.monotonic()))
        finally:
            self._refuse(StoreError("the scheduler is shutting down"))

    async def _round(self) -> None:
        """A turn for each step that is due, and one act, so that none of them can keep the others waiting."""
        awaiting, failure = list(self._awaiting_tick), None
        if awaiting or self._probes or time.monotonic() >= self._tick_at:
            await self._tick()
        for step in SERIAL_STEPS:
            if any((at := step.due_at(each)) is not None and at <= self._turns.now() for each in self._pending):
                try:
                    await self._work_off(step)
                except (StoreError, ClockUnchecked):
                    raise
                except Exception as error:  # a fault of one step must not stop the others
                    failure = error
        self._answer(awaiting)
        if self._asked:
            await self._act(self._asked[0])
            self._answer([])
        if failure:
            raise failure

    async def _take(self, step: Callable[[Turn], T]) -> Taken[T]:
        known = len(self._pending)
        taken = await self._turns.take(step, serial=True)
        del self._pending[:known]
        return taken

    async def _work_off(self, step: SerialStep) -> None:
        known = len(self._pending)
        if await self._turns.take_batch(step.name, step.take, serial=True):
            del self._pending[:known]

    async def _tick(self) -> None:
        probes = list(self._probes)
        taken = await self._take(partial(tick, probes=probes, own=self._describe(), previous=self._last_tick))
        del self._probes[: len(probes)]
        self.peers, self._last_tick, self._tick_at = taken.answer, taken.turn.tx, time.monotonic() + TICK_SECONDS

    async def _act(self, asked: _Asked) -> None:
        try:
            asked.result = (await self._take(asked.act)).answer
            self._done.append(asked)
        except (StoreError, ClockUnchecked):
            raise
        except Exception as error:
            with suppress(asyncio.InvalidStateError):
                asked.answer.set_exception(error)
        self._asked.popleft()

    def _answer(self, awaiting_tick: list[asyncio.Future[None]]) -> None:
        for done in awaiting_tick:
            self._awaiting_tick.remove(done)
            with suppress(asyncio.InvalidStateError):
                done.set_result(None)
        at_rest = self.due_at > self._turns.now()
        for asked in list(self._done):
            asked.rounds += 1
            if at_rest or asked.rounds > ROUNDS_TO_ANSWER:
                self._done.remove(asked)
                with suppress(asyncio.InvalidStateError):
                    asked.answer.set_result(asked.result)

    def _refuse(self, error: Exception) -> None:
        """Whoever asked is told now, and whoever's act is committed has no more to wait for."""
        for asked in self._done:
            asked.rounds = ROUNDS_TO_ANSWER
        self._answer([])
        if isinstance(error, StoreError):
            for answer in (*(asked.answer for asked in self._asked), *self._awaiting_tick):
                with suppress(asyncio.InvalidStateError):
                    answer.set_exception(error)
            self._asked.clear()
            self._awaiting_tick.clear()

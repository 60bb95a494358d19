"""Takes single turns, and passes on what each has to tell once it is committed."""

import asyncio
import logging
import math
import time
from collections.abc import Callable
from concurrent.futures import Future
from contextlib import suppress
from functools import partial
from itertools import product
from typing import TypeVar

from ...broker.bus import Bus, BusError
from ...broker.events import Event
from ...broker.messages import Command
from ..errors import Contention, IdTaken, StoreError
from ..store import fabric
from ..store.database import Database
from ..store.set_aside import Step
from ..store.transaction import Tx
from ..turn.batches import MOST_ROWS, Batch, put_aside
from ..turn.steps import Taken, take_turn
from ..turn.turn import ClockUnchecked, Context, Seen, Turn
from .commands import bodies
from .tasks import Tasks

T = TypeVar("T")
log = logging.getLogger("jobfabric.scheduler")

RETRY_SECONDS = 0.25
LULL_SECONDS = 0.15  # the longest wait for one
CONTENTION_SECONDS = 10.0  # after so long, a turn that keeps giving way has failed
SERIAL_CLASHES = 5  # of ids; a serial turn that tried for longer would keep the tick from its turn
FEWEST_NUMBERS, MOST_NUMBERS = 2000, 100_000  # reserved at once; those that are left at the end leave a gap
RESERVE_SECONDS = 10.0  # a reserve that is used up sooner is doubled


class Turns:
    def __init__(self, database: Database, bus: Bus, context: Context, tasks: Tasks) -> None:
        self.watchers: list[Callable[[Taken[object]], None]] = []  # shown each turn, before its commands go out
        self.listeners: list[Callable[[list[Event]], None]] = []  # told of its events, after the commands
        self.troubles: dict[object, str] = {}  # why the last turn of each loop failed
        self.seen: Seen | None = None  # by the last turn, if no other turn of this scheduler can have changed it
        self._database = database
        self._bus = bus
        self._context = context
        self._tasks = tasks
        self._reserving = asyncio.Lock()
        self._reserve, self._reserved_at = FEWEST_NUMBERS, -math.inf
        self._last: Tx | None = None
        self._under_way: set[Future[None]] = set()  # each is done once its turn only waits for the commit
        self._alone: Future[None] | None = None  # the latest, if no other was under way beside it
        self._recalling: Future[None] | None = None  # the latest, if it is such a one
        self._at_most: dict[Step, int] = {}  # rows in the next batch

    @property
    def trouble(self) -> str | None:
        return next(iter(self.troubles.values()), None)

    @property
    def healthy(self) -> bool:
        return self._last is not None and not self.troubles

    def now(self) -> float:
        """The fabric clock, or a moment behind it."""
        if self._last is None:  # a request may come in before the first turn
            return time.time()
        return self._last.now + time.monotonic() - self._last.began

    async def take(self, step: Callable[[Turn], T], *, serial: bool, recalling: bool = False) -> Taken[T]:
        """If the turn has to give way to another, it is taken again. So the step may be called more than once.

        A turn that is `recalling` what was `seen` would fail if another overtook it, so the others wait for it.
        """
        clashes, give_up_at = 0, time.monotonic() + CONTENTION_SECONDS
        while True:
            await self._reserve_numbers()
            try:
                taken = await self._try(step, serial, clashes > 0, recalling and not clashes)
            except IdTaken:
                clashes += 1
                if clashes > 1 and (time.monotonic() > give_up_at or (serial and clashes > SERIAL_CLASHES)):
                    raise
            except Contention:
                if time.monotonic() > give_up_at:
                    raise
            else:
                self._pass_on(taken)
                return taken

    async def _try(self, step: Callable[[Turn], T], serial: bool, careful: bool, recalling: bool) -> Taken[T]:
        if self._recalling in self._under_way:
            await self.lull()
        decided: Future[None] = Future()

        def decide(tx: Tx) -> Taken[T]:
            taken = take_turn(tx, self._context, step, serial, careful)
            if not recalling:
                decided.cancel()  # which, unlike a result, may be given twice
            return taken

        self.seen, self._alone = None, None if self._under_way else decided
        self._recalling = decided if recalling else None
        self._under_way.add(decided)
        try:
            taken = await (self._database.turn if serial else self._database.parallel)(decide)
        finally:
            decided.cancel()
            self._under_way.remove(decided)
        if self._alone is decided and not serial and taken.turn.tx.on_postgresql:
            self.seen = taken.turn.seen
        return taken

    async def lull(self) -> None:
        """Return once the turns that are under way only wait for their commits. Other work costs them nothing then."""
        if self._under_way:
            await asyncio.wait(map(asyncio.wrap_future, self._under_way), timeout=LULL_SECONDS)

    async def take_batch(self, name: Step, step: Callable[[Turn, Batch], T], *, serial: bool) -> Taken[T] | None:
        """As `take`, for a step that works rows off. Gives None if one of them may have made it fail.

        The step's next batches are then ever smaller, until the row to blame is alone and is set aside.
        """
        batch = Batch(self._at_most.get(name, MOST_ROWS))
        try:
            taken = await self.take(lambda turn: step(turn, batch), serial=serial)
        except (StoreError, ClockUnchecked):
            raise
        except Exception as error:
            if not batch.keys:
                raise
            if len(set(batch.keys)) > 1:
                self._at_most[name] = len(batch.keys) // 2
            else:
                log.exception("the step %s has failed on %s, which is set aside", name, batch.keys[0])
                why = f"{type(error).__name__}: {str(error)!a}"[:500]
                await self.take(partial(put_aside, step=name, key=batch.keys[0], error=why), serial=serial)
            return None
        self._at_most[name] = min(MOST_ROWS, 2 * batch.at_most)
        return taken

    async def _reserve_numbers(self) -> None:
        numbers = self._context.numbers
        if numbers.left >= self._reserve / 2 and not numbers.lacked:
            return
        async with self._reserving:
            if numbers.left < self._reserve / 2 or numbers.lacked:
                if time.monotonic() - self._reserved_at < RESERVE_SECONDS:
                    self._reserve = min(MOST_NUMBERS, 2 * self._reserve)
                count = max(self._reserve, 2 * numbers.lacked)
                numbers.add((await self._database.write(partial(fabric.reserve_numbers, count=count))).get())
                numbers.lacked, self._reserved_at = 0, time.monotonic()

    def _pass_on(self, taken: Taken[object]) -> None:
        tx, news = taken.turn.tx, taken.turn.news
        if self._last is None or tx.began > self._last.began:
            self._last = tx
        for watcher in self.watchers:
            try:
                watcher(taken)
            except Exception:  # the turn is committed, and must not be taken for one that failed
                log.exception("a watcher failed")
        for session, command in news.commands.items():
            self.send(session, command)
        for listener, events in product(self.listeners, news.events.values()):
            asyncio.get_running_loop().call_soon(listener, events)

    def send(self, session: str, command: Command) -> None:
        command.sent_at = self.now()
        for body in bodies(command):
            self._tasks.spawn(self._send(session, body))

    async def _send(self, session: str, body: bytes) -> None:
        with suppress(BusError):  # the session's next heartbeat shows what it did not get
            await self._bus.send_command(session, body)

    async def failed(self, loop: object, error: Exception) -> None:
        """Note why a loop's turn failed, and pause before its next."""
        if str(error) not in self.troubles.values():
            log.error("%s; trying again", error, exc_info=not isinstance(error, StoreError))
        self.troubles[loop] = str(error)
        await asyncio.sleep(RETRY_SECONDS)

    def succeeded(self, loop: object) -> None:
        if self.troubles.pop(loop, None) and not self.troubles:
            log.info("taking turns again")


class Alarm:
    """What a loop sleeps on."""

    def __init__(self) -> None:
        self._rung = asyncio.Event()
        self.ring = self._rung.set

    async def sleep(self, seconds: float) -> None:
        """Until it is rung, also if that was since the last sleep."""
        if seconds > 0 and not self._rung.is_set():
            timer = asyncio.get_running_loop().call_later(
                seconds + 0.001, self.ring
            )  # timers may be a millisecond early
            try:
                await self._rung.wait()
            finally:
                timer.cancel()
        self._rung.clear()

"""Moves the outbox into history, and publishes that to the bus, in order, from one scheduler at a time."""

import asyncio
import secrets
import time
from collections import deque
from collections.abc import Awaitable, Callable
from contextlib import suppress
from functools import partial

from ...broker.bus import Bus, HistoryMessage
from ..store import history
from ..store.database import Database

GATHER_SECONDS = 0.05
LARGE_EVENTS = 500  # of one turn; there is nothing to gain by gathering more
STRAGGLER_SECONDS = 2.0  # rows reach the outbox out of order by far less than this
WHOLE_SECONDS = 10.0


class Publisher:
    def __init__(self, database: Database, bus: Bus, lull: Callable[[], Awaitable[None]]) -> None:
        self._behind, self._far_behind = asyncio.Event(), asyncio.Event()
        self._database = database
        self._bus = bus
        self._lull = lull
        self._name = secrets.token_hex(8)
        self._sent = 0
        self._moved: deque[tuple[float, int]] = deque()  # when the outbox was emptied up to which number
        self._whole_at = 0.0

    def wake(self, events: int) -> None:
        """The outbox has rows, of which a turn has just added so many events."""
        self._behind.set()
        if events >= LARGE_EVENTS:
            self._far_behind.set()

    async def drain_when_behind(self) -> None:
        """If it fails, the next tick finds the outbox unsent and wakes it again."""
        await self._behind.wait()
        await self._gather(GATHER_SECONDS / 10)  # after a small turn, whose start may be awaited
        await self.drain()

    async def drain(self) -> None:
        while True:
            self._behind.clear()
            self._far_behind.clear()
            sent, self._sent = self._sent, 0  # said once only: a restored database starts again lower down
            more, messages = await self._advance(self._name if self._bus.connected else None, sent)
            if messages:
                await self._lull()
                await self._bus.publish_history(messages)
                self._sent = messages[-1].position
            elif not more:
                return
            await self._gather(0 if more else GATHER_SECONDS)

    async def _gather(self, seconds: float) -> None:
        with suppress(TimeoutError):
            async with asyncio.timeout(seconds):
                await self._far_behind.wait()

    async def bring_feed_up_to_date(self) -> None:
        """So that whoever reads the feed finds the events of all that they were told is done."""
        while (await self._advance(None, 0))[0]:
            pass

    async def _advance(self, holder: str | None, sent: int) -> tuple[bool, list[HistoryMessage]]:
        """Tells whether the outbox may have more, and gives what is to be published."""
        moved, unsent = await self._database.aside(
            partial(history.advance, after=self._start(), holder=holder, sent=sent)
        )
        if moved:
            self._moved.append((time.monotonic(), moved[-1]))
        return len(moved) == history.ROWS_AT_ONCE, unsent.get()

    def _start(self) -> int:
        """Where to look in the outbox. Deleted rows stay in its index while anyone holds an old snapshot.

        A busy publisher passes over them, but for a look at the whole now and then, which would find a straggler.
        """
        now, moved = time.monotonic(), self._moved
        while len(moved) > 1 and moved[1][0] < now - STRAGGLER_SECONDS:
            moved.popleft()
        if not moved or moved[0][0] >= now - STRAGGLER_SECONDS:
            return 0
        if now > self._whole_at:
            self._whole_at = now + WHOLE_SECONDS
            return 0
        return moved[0][1]

"""Keeps the search index close behind the runs. It gives way to bursts, since a search finds the latest runs anyway."""

import asyncio
import random
import time
from functools import partial

from ...broker.events import Event
from ..store import search
from ..store.database import Database

LOOK_SECONDS = 5.0
REST_SECONDS = 30.0  # between looks, while nothing happens
# The latest blocks that are left alone. Those that schedulers are still filling would only change again.
LEFT_AT_REST, LEFT_IN_BURST = 4, 16
BURST_EVENTS = 200  # of one turn
BLOCKS_CHECKED = 10  # at each look, for what retention has left of them


class Indexer:
    def __init__(self, database: Database) -> None:
        self._database = database
        self._known: set[int] = set()
        self._check_from = 0
        self._rushed_until = self._resting_until = 0.0  # on the monotonic clock

    def hear(self, events: list[Event]) -> None:
        self._resting_until = 0.0
        if len(events) >= BURST_EVENTS:
            self._rushed_until = time.monotonic() + 1

    async def keep_up(self) -> None:
        await asyncio.sleep(LOOK_SECONDS)
        if time.monotonic() < self._resting_until:
            return
        behind = await self._database.read(search.unindexed)
        in_burst, self._known = len(set(behind) - self._known) > 1, set(behind)
        thinned, self._check_from = await self._database.read(
            partial(search.thinned, first=self._check_from, count=BLOCKS_CHECKED)
        )
        in_burst |= time.monotonic() < self._rushed_until
        due = behind[: -(LEFT_IN_BURST if in_burst else LEFT_AT_REST)] + thinned
        self._resting_until = 0.0 if due or in_burst else time.monotonic() + REST_SECONDS
        random.shuffle(due)  # so that schedulers seldom work on the same one
        until = time.monotonic() + 6 * LOOK_SECONDS
        while due and (began := time.monotonic()) < until:
            await self.index(due.pop())
            await asyncio.sleep(time.monotonic() - began)

    async def index(self, block: int) -> None:
        built = await self._database.read(partial(search.build, block=block))
        await self._database.turn(partial(search.save, built=built))

"""Keeps the tallies of jobs. It gathers in memory and writes now and then, so no turn does anything for it."""

import asyncio
from collections import Counter, defaultdict
from functools import partial
from itertools import chain

from ..catalog import Catalog
from ..errors import Contention, StoreError
from ..rules.lanes import read_lane
from ..store import backlog, tallies
from ..store.database import Database
from ..store.tables import key_of
from ..store.transaction import Tx
from ..turn.steps import Taken
from ..turn.turn import Timed

STORE_SECONDS = 10.0
COUNT_SECONDS = 55.0  # so that no minute goes without a count


class Tallier:
    """What it has gathered is lost with its process, or if the database is out of reach."""

    def __init__(self, database: Database, catalog: Catalog) -> None:
        self._database = database
        self._catalog = catalog
        self._gathered: list[tuple[float, Timed]] = []
        self._storing = asyncio.Lock()

    def watch(self, taken: Taken[object]) -> None:
        if durations := taken.turn.news.durations:
            self._gathered.append((taken.turn.tx.now, durations))

    async def store(self) -> None:
        """It raises nothing, since the figures can also be read from a database that takes no writes."""
        async with self._storing:
            gathered, self._gathered = self._gathered, []
            try:
                if gathered:
                    await self._database.aside(partial(_add_durations, gathered=gathered))
            except Contention:  # after any other error it may have been committed
                self._gathered += gathered
            except StoreError:
                pass

    async def count_waiting(self) -> None:
        if counts := await self._database.read(self._count):
            async with self._storing:
                await self._database.aside(partial(_note_waiting, counts=counts))

    def _count(self, tx: Tx) -> Counter[str]:
        """Only of jobs that are registered, since a job can enqueue any name at all."""
        counts: Counter[str] = Counter()
        due = [group for group in backlog.take_census(tx) if group.is_due]
        known = self._catalog.ask_latest(tx, (read_lane(group.lane).job for group in due)).get()
        for group in due:
            if (lane := read_lane(group.lane)).job in known:
                counts[key_of(lane.tenant, lane.job)] += group.runs
        return counts


def _add_durations(tx: Tx, gathered: list[tuple[float, Timed]]) -> None:
    by_minute: defaultdict[tuple[str, int], list[list[float]]] = defaultdict(list)
    for at, timed in gathered:
        for (tenant, job), seconds in timed.items():
            by_minute[key_of(tenant, job), int(at // 60)].append(seconds)
    found = tallies.lock(tx, {key for key, _ in by_minute})
    for (key, minute), lists in by_minute.items():
        tx.keep_alive()
        found[key].add(minute, chain.from_iterable(lists))
    tallies.put(tx, found)


def _note_waiting(tx: Tx, counts: Counter[str]) -> None:
    found = tallies.lock(tx, counts)
    for key, count in counts.items():
        found[key].note_waiting(int(tx.now // 60), count)
    tallies.put(tx, found)

"""What is measured. Counters and histograms are this scheduler's share, and gauges are the whole fabric's."""

import asyncio
from bisect import bisect_left
from collections import Counter, defaultdict
from collections.abc import Callable
from typing import NamedTuple

from sqlalchemy import func, select

from ...broker.events import Event, RunEvent
from ..rules.session import PRESENT
from ..rules.states import FINISHED, Hold, State
from ..service import Scheduler
from ..store import sessions
from ..store.tables import live, undone
from ..store.transaction import Tx
from ..turn.steps import Taken
from ..turn.turn import Timed

BOUNDS = (0.001, 0.005, 0.025, 0.1, 0.25, 1.0, 5.0, 15.0, 60.0, 300.0, 900.0, 3600.0, 14400.0)  # in seconds
MAX_JOBS = 200  # of one tenant; a job can enqueue any name at all
OTHER_JOBS = "other"

_FINISHED = frozenset(FINISHED)


class Instrument(NamedTuple):
    name: str  # in OpenTelemetry's spelling
    description: str
    labels: tuple[str, ...]


LATENESS = Instrument("jobfabric.run.lateness", "From when an attempt was due until its code began", ("tenant", "job"))
DURATION = Instrument("jobfabric.run.duration", "How long an attempt's code ran", ("tenant", "job"))
OUTCOMES = Instrument("jobfabric.runs.finished", "Runs that have finished", ("tenant", "job", "state"))
WAITING = Instrument("jobfabric.runs.waiting", "Runs that are due and have no worker yet", ("tenant", "job"))
UNDONE = Instrument("jobfabric.runs.undone", "Work that was not done, and is not settled", ("tenant", "kind"))
WORKERS = Instrument("jobfabric.workers", "Workers that are present", ("state",))

Readings = dict[tuple[str, ...], int]  # by the values of the instrument's labels


class Histogram:
    __slots__ = ("counts", "total")

    def __init__(self) -> None:
        self.counts = [0] * (len(BOUNDS) + 1)
        self.total = 0.0

    def add(self, values: list[float]) -> None:
        for value in values:
            self.counts[bisect_left(BOUNDS, value)] += 1
        self.total += sum(values)


class Metrics:
    """Counts in plain numbers, since a library's instruments cost several times more for each event."""

    def __init__(self, scheduler: Scheduler) -> None:
        self.outcomes: Counter[tuple[str, ...]] = Counter()
        self.histograms: dict[Instrument, dict[tuple[str, str], Histogram]] = {
            LATENESS: defaultdict(Histogram),
            DURATION: defaultdict(Histogram),
        }
        self.recorders: dict[Instrument, Callable[[tuple[str, ...], list[float]], None]] = {}  # get the values too
        self._database = scheduler.database
        self._jobs: dict[str, set[str]] = {}
        scheduler.listeners.append(self._count)
        scheduler.watchers.append(self._watch)

    async def waiting(self) -> Readings:
        readings = Counter({(tenant, job): 0 for tenant, jobs in self._jobs.items() for job in jobs})
        for tenant, job, count in await self._database.read(_count_waiting):
            readings[self._labels(tenant, job)] += count
        return dict(readings.items())

    async def undone(self) -> Readings:
        c = undone.c
        query = select(c.tenant, c.kind, func.sum(c.firings)).group_by(c.tenant, c.kind)
        rows = await self._database.read(lambda tx: tx.rows(query))
        return {(tenant, kind): int(count) for tenant, kind, count in rows}

    async def workers(self) -> Readings:
        states = [session.state for session in await self._database.read(sessions.present)]
        return {(state,): states.count(state) for state in PRESENT}

    def _labels(self, tenant: str, job: str) -> tuple[str, str]:
        jobs = self._jobs.setdefault(tenant, set())
        if job not in jobs and len(jobs) >= MAX_JOBS:
            job = OTHER_JOBS
        jobs.add(job)
        return tenant, job

    def _count(self, events: list[Event]) -> None:
        ended = [(e.tenant, e.job, e.state) for e in events if e.state in _FINISHED and type(e) is RunEvent]
        if not ended:
            return
        for (tenant, job, state), count in Counter(ended).items():
            self.outcomes[*self._labels(tenant, job), state] += count

    def _watch(self, taken: Taken[object]) -> None:
        news = taken.turn.news
        for instrument, timed in ((LATENESS, news.lateness), (DURATION, news.durations)):
            if timed:  # once the turn's commands are on their way
                asyncio.get_running_loop().call_soon(self._observe, instrument, timed)

    def _observe(self, instrument: Instrument, timed: Timed) -> None:
        record = self.recorders.get(instrument)
        for (tenant, job), values in timed.items():
            labels = self._labels(tenant, job)
            seconds = [value if value > 0 else 0.0 for value in values]  # a worker's clock may be a little off
            self.histograms[instrument][labels].add(seconds)
            if record:
                record(labels, seconds)


def _count_waiting(tx: Tx) -> list[tuple[str, str, int]]:
    c = live.c
    due = c.state == State.WAITING, c.ready_at <= tx.now, c.hold < Hold.FLOW
    query = select(c.tenant, c.job, func.count()).where(*due)
    return list(tx.rows(query.group_by(c.tenant, c.job)))

"""Starts and stops the parts of a scheduler, and is what the rest of the program holds of it."""

import asyncio
import logging
import secrets
import socket
from contextlib import suppress
from functools import partial
from typing import Self

from ...broker.bus import Bus, BusError
from ...broker.messages import VERSION, Found, Probe, Report, encode
from ..catalog import Catalog
from ..definitions.pausing import end_timed_pauses
from ..definitions.time_data import adopt_time_data
from ..errors import StoreError
from ..rules.parameters import Formats
from ..rules.plan import PREPARE_SECONDS
from ..store import fabric
from ..store.audit import SCHEDULER
from ..store.channel_urls import seal_stored
from ..store.database import Database
from ..store.migrate import migrate
from ..store.postgresql import FROZEN_SECONDS, end_frozen_turns
from ..store.sealing import Keyring
from ..turn.sessions import PROBES_PER_LEASE, give_up_all
from ..turn.steps import Taken
from ..turn.turn import Context
from . import conditions
from .changes import Changes
from .enqueue_loop import EnqueueLoop
from .indexer import Indexer
from .intake import Intake
from .joining import join
from .publisher import Publisher
from .serial_loop import SerialLoop
from .tallying import COUNT_SECONDS, STORE_SECONDS, Tallier
from .tasks import Tasks
from .turns import Turns
from .work_loop import WorkLoop

log = logging.getLogger("jobfabric.scheduler")

CONDITIONS_SECONDS = 5.0
LAST_WORDS_SECONDS = 2.0
SLOW_TURN_SECONDS = 0.5
BEHIND_SECONDS = 5.0


class Scheduler:
    """Any number may share a database and a bus. It opens and closes neither."""

    def __init__(
        self,
        database: Database,
        bus: Bus,
        *,
        lease: float = 30.0,
        formats: Formats | None = None,
        alone: bool = False,
        keyring: Keyring | None = None,
    ) -> None:
        """`formats` check text parameters. `alone` promises that no worker of an earlier process is alive."""
        self.database = database
        self.bus = bus
        self.lease = lease
        self.catalog = Catalog(formats or {})
        self.keyring = keyring or Keyring()
        self.name = ""  # of the fabric, which all its schedulers share
        self._alone = alone
        self._peer = fabric.Peer(secrets.token_hex(8), socket.gethostname(), bus.virtual_host, 0.0, 0, None)
        self._tasks = tasks = Tasks()
        self._turns = turns = Turns(database, bus, Context(self.catalog, lease), tasks)
        self._serial = SerialLoop(turns, self._describe)
        self._work = WorkLoop(turns, self._serial, bus, tasks)
        self._enqueues = EnqueueLoop(turns, self._work, database, bus, self.catalog, tasks)
        self._changes = Changes(database, self.catalog, self._serial)
        self._publisher = Publisher(database, bus, turns.lull)
        self._tallier = Tallier(database, self.catalog)

        self.now = turns.now
        self.act = self._serial.act
        self.enqueue = self._enqueues.enqueue
        self.define = self._changes.define
        self.bring_feed_up_to_date = self._publisher.bring_feed_up_to_date
        self.bring_tallies_up_to_date = self._tallier.store
        self.repeat = tasks.repeat
        self.listeners = turns.listeners
        self.watchers = turns.watchers
        self.watchers += [self._after_turn, self._tallier.watch]

    @property
    def trouble(self) -> str | None:
        """Why the last turn failed."""
        return self._turns.trouble

    @property
    def behind(self) -> str | None:
        """Why it cannot keep up."""
        work = self._work
        if work.turn_seconds > SLOW_TURN_SECONDS:
            return f"a turn takes {work.turn_seconds:.1f}s; the database is slow, or far away"
        if work.inbox.oldest_seconds > BEHIND_SECONDS:
            return f"workers' reports have waited {work.inbox.oldest_seconds:.0f}s; add schedulers"
        if work.late_seconds > PREPARE_SECONDS + BEHIND_SECONDS:
            return f"it has been firing for {work.late_seconds:.0f}s without catching up; add schedulers"
        return None

    async def __aenter__(self) -> Self:
        await self.database.upkeep(migrate)
        await seal_stored(self.database, self.keyring)
        self.name = await join(self.database, self.bus, self._peer)
        for loop in (self._serial, self._work, self._enqueues):
            self._tasks.spawn(loop.run())
        try:
            await self._serial.tick()
            await self._enqueues.refresh()
            if self._alone:
                await self.act(give_up_all)
            intake = Intake(
                self._turns, self._work, self._enqueues, self._changes, self._tasks, self.lease, self._look_up
            )
            await self.bus.consume_reports(intake.receive)
        except BaseException:
            await self.__aexit__()
            raise
        self._tasks.spawn(self._changes.define_eventually(adopt_time_data, SCHEDULER))
        self.repeat(self._publisher.drain_when_behind, 0)
        self.repeat(self._probe, self.lease / PROBES_PER_LEASE)
        self.repeat(self._check_conditions, min(CONDITIONS_SECONDS, self.lease / 3))
        self.repeat(self._end_frozen_turns, FROZEN_SECONDS / 3)
        self.repeat(self._tallier.store, STORE_SECONDS)
        self.repeat(self._tallier.count_waiting, COUNT_SECONDS)
        self.listeners.append((indexer := Indexer(self.database)).hear)
        self.repeat(indexer.keep_up, 0)
        return self

    async def __aexit__(self, *_: object) -> None:
        await self._tasks.cancel()
        with suppress(BusError, StoreError, TimeoutError):
            async with asyncio.timeout(LAST_WORDS_SECONDS):
                await self.database.write(partial(fabric.forget_peers, ids=[self._peer.id]))
                await self._publisher.drain()
                await self._tallier.store()

    async def catch_up(self) -> bool:
        """Look at the clock, and take a round of the turns that are due. Tells whether more are due.

        The loops do this by themselves. It is for whoever moves the clock, as a test does.
        """
        await self._serial.tick()
        now = self._serial.ticked_at
        await self._work.next_round()
        return min(self._serial.due_at, self._work.due_at) <= now

    def _describe(self) -> fabric.Peer:
        self._peer = self._peer._replace(beats=self._peer.beats + self.bus.connected, behind=self.behind)
        return self._peer

    async def _look_up(self, report: Report, user: str | None) -> list[Found]:
        from ..views.lookups import look_up  # the views stand on this module

        return await self.database.read(lambda tx: look_up(tx, self.catalog, self.lease, report, user))

    async def _probe(self) -> None:
        if self._turns.healthy:
            await self.bus.send_report(encode(Probe(VERSION, self.now())))

    async def _end_frozen_turns(self) -> None:
        if not self.database.path and await self.database.write(end_frozen_turns):
            log.warning("ended the turn of a scheduler that had stopped answering")
        if not self._serial.peers:  # then only a turn that has lost its link is left to find
            await asyncio.sleep(FROZEN_SECONDS)

    async def _check_conditions(self) -> None:
        find = partial(conditions.find_changes, catalog=self.catalog, lease=self.lease)
        begun, ended = await self.database.read(find)
        if begun or ended:
            await self.act(partial(conditions.store_changes, begun=begun, ended=ended))

    def _after_turn(self, taken: Taken[object]) -> None:
        news, pending = taken.turn.news, taken.pending.get() if taken.pending else fabric.Pending()
        if news.events or pending.unpublished:
            self._publisher.wake(sum(map(len, news.events.values())))
        if pending.pause_ends_at is not None and pending.pause_ends_at <= taken.turn.tx.now and not self._changes.busy:
            self._tasks.spawn(self._changes.define_eventually(end_timed_pauses, SCHEDULER))
        for event in news.logged:
            log.info("run %s is %s", event.run_id, event.state, extra={"run_id": event.run_id, "tenant": event.tenant})

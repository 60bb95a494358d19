"""The scheduler: a loop that takes a turn whenever something has come in or fallen due."""

import asyncio
import logging
import time
from collections.abc import Awaitable, Callable, Coroutine
from contextlib import suppress
from functools import partial
from typing import Any, Self, TypeVar

from sqlalchemy import bindparam, select

from ..broker.bus import Bus, BusError, Delivery
from ..broker.events import Event
from ..broker.messages import VERSION, Command, MalformedMessage, Probe, Register, decode_report, encode
from ..config import DefinitionError
from . import conditions
from .catalog import Catalog
from .commands import bodies
from .definitions.draft import Draft
from .definitions.pausing import end_timed_pauses
from .definitions.registry import register
from .definitions.time_data import adopt_time_data
from .errors import Refused, StoreError
from .inbox import Asked, Inbox, Item, Message, as_work
from .publisher import Publisher
from .rules.parameters import Formats
from .store import tables
from .store.alerts import Alert
from .store.audit import SCHEDULER
from .store.database import Database
from .store.migrate import migrate
from .store.transaction import Tx
from .turn.dispatch import BIND_AHEAD
from .turn.sessions import PROBES_PER_LEASE, Admission, give_up_all
from .turn.steps import Taken, take_turn
from .turn.turn import Turn

T = TypeVar("T")
log = logging.getLogger("jobfabric.scheduler")

RETRY_SECONDS = 0.25
CONDITIONS_SECONDS = 5.0

_A_MARK = select(tables.marks.c.key).where(tables.marks.c.revision == bindparam("number")).limit(1)


class Scheduler:
    """Any number may share a database and a bus. It opens and closes neither."""

    def __init__(
        self, database: Database, bus: Bus, *, lease: float = 30.0, formats: Formats | None = None, alone: bool = False
    ) -> None:
        """`formats` check text parameters. `alone` promises that no worker of an earlier process is alive."""
        self.database = database
        self.bus = bus
        self.lease = lease
        self.catalog = Catalog(formats or {})
        self.listeners: list[Callable[[list[Event]], None]] = []  # told of this scheduler's events, once committed
        self.watchers: list[Callable[[Turn], None]] = []  # shown each committed turn, before its commands go out
        self.trouble: str | None = None  # why the last turn failed
        self._alone = alone
        self._inbox = Inbox()
        self._publisher = Publisher(database, bus)
        self._drafting = asyncio.Lock()
        self._tasks: set[asyncio.Task[Any]] = set()
        self._last: Tx | None = None

    async def __aenter__(self) -> Self:
        await self.database.upkeep(migrate)
        self._spawn(self._take_turns())
        try:
            if self._alone:
                await self.act(give_up_all)
            await self.bus.consume_reports(self._receive)
        except BaseException:
            await self.__aexit__()
            raise
        self._spawn(self._publisher.run())
        self._spawn(self._persist(partial(self.define, adopt_time_data, SCHEDULER)))
        self.repeat(self._probe, self.lease / PROBES_PER_LEASE)
        self.repeat(self._check_conditions, min(CONDITIONS_SECONDS, self.lease / 3))
        return self

    async def __aexit__(self, *_: object) -> None:
        for task in self._tasks:
            task.cancel()
        await asyncio.gather(*self._tasks, return_exceptions=True)
        self._inbox.refuse_requests(StoreError("the scheduler is shutting down"))
        with suppress(BusError, StoreError, TimeoutError):
            await asyncio.wait_for(self._publisher.drain(), 2)

    def now(self) -> float:
        """The fabric clock, or a moment behind it."""
        if self._last is None:  # a request may come in before the first turn
            return time.time()
        return self._last.now + time.monotonic() - self._last.began

    def repeat(self, duty: Callable[[], Awaitable[object]], seconds: float) -> None:
        """Do something again and again for as long as the scheduler runs, through any outage."""

        async def forever() -> None:
            while True:
                try:
                    await duty()
                except (BusError, StoreError):
                    pass  # the turns and the bus have said so
                except Exception:
                    log.exception("a recurring duty failed")
                await asyncio.sleep(seconds)

        self._spawn(forever())

    async def act(self, act: Callable[[Turn], T], weight: int | None = None) -> T:
        """Do something within the next turn, and return once that is committed. `weight` counts the runs it makes."""
        asked = Asked(act, asyncio.get_running_loop().create_future())
        asked.weight = max(asked.weight, weight or 0)
        self._inbox.add(asked)
        answer: T = await asked.answer
        return answer

    async def define(self, change: Callable[[Draft], T], actor: str, *, dry_run: bool = False) -> T:
        """Change definitions. When this returns, no firing that is still to come will follow the old ones."""

        def prepare(tx: Tx) -> tuple[Draft, T]:
            draft = Draft(tx, self.catalog, actor)
            return draft, change(draft)

        async with self._drafting:
            while True:
                draft, result = await self.database.read(prepare)
                if dry_run or draft.is_empty or await self.database.write(draft.commit):
                    break
        if draft.marks and not dry_run:
            await self._replanned(draft.revision)
        return result

    async def _replanned(self, revision: int) -> None:
        def look(turn: Turn) -> float | None:
            return None if turn.tx.value(_A_MARK, number=revision) else turn.fabric.bound_until - turn.now

        while (on_the_way := await self.act(look)) is None:
            pass
        # A start that is already with its worker cannot be called back, so the answer waits until its time has come.
        await asyncio.sleep(min(on_the_way, BIND_AHEAD))

    def _spawn(self, work: Coroutine[Any, Any, object]) -> None:
        task = asyncio.create_task(work)
        self._tasks.add(task)
        task.add_done_callback(self._tasks.discard)

    async def _persist(self, attempt: Callable[[], Awaitable[T]]) -> T:
        while True:
            with suppress(StoreError):
                return await attempt()
            await asyncio.sleep(RETRY_SECONDS)

    async def _probe(self) -> None:
        if self._last is not None and self.trouble is None:
            await self.bus.send_report(encode(Probe(VERSION, self.now())))

    async def _check_conditions(self) -> None:
        begun, ended = await self.database.read(
            partial(conditions.find_changes, catalog=self.catalog, lease=self.lease)
        )
        if begun or ended:
            await self.act(partial(conditions.store_changes, begun=begun, ended=ended))

    def _receive(self, delivery: Delivery) -> None:
        try:
            message = decode_report(delivery.body)
        except MalformedMessage as error:
            self._spawn(self._set_aside(delivery, str(error)))
            return
        if isinstance(message, Register):
            self._spawn(self._register(message, delivery))
        else:
            self._inbox.add(Message(message, delivery))

    async def _register(self, registration: Register, delivery: Delivery) -> None:
        change = partial(register, registration=registration, broker_user=delivery.user)
        try:
            offer = await self._persist(partial(self.define, change, f"worker {registration.session}"))
        except (Refused, DefinitionError) as refusal:
            log.warning("refused the worker %s: %s", registration.session, refusal)
            await self._send(
                registration.session, encode(Command(VERSION, self.now(), self.lease, refusal=str(refusal)))
            )
            await delivery.ack()
        except Exception as error:
            await self._set_aside(delivery, repr(error))
        else:
            self._inbox.add(Message(Admission(registration, delivery.user, offer), delivery))

    async def _set_aside(self, delivery: Delivery, reason: str) -> None:
        reason = ascii(reason[:500])
        log.warning("set a message aside: %s", reason)
        with suppress(BusError):
            await self.bus.set_aside(delivery.body, reason)
        await delivery.ack()
        alert = Alert(tables.SYSTEM_TENANT, "set_aside", "message", f"A message on the bus could not be used: {reason}")
        with suppress(StoreError):
            await self.act(lambda turn: turn.alerts.append(alert))

    async def _take_turns(self) -> None:
        still_binding = False
        while True:
            try:
                # Starting work comes before recording it. Only a report renews a claim, so this cannot go on for long.
                turn = await self._turn_with([] if still_binding else self._inbox.take())
                still_binding = turn.still_binding
            except Exception as error:
                if str(error) != self.trouble:
                    log.error("%s; trying again", error, exc_info=not isinstance(error, StoreError))
                self.trouble = str(error)
                self._inbox.refuse_requests(error)
                await asyncio.sleep(RETRY_SECONDS)
                continue
            if self.trouble:
                log.info("taking turns again")
                self.trouble = None
            if (pause := turn.wake_at - self.now()) > 0:
                with suppress(TimeoutError):
                    async with asyncio.timeout(pause + 0.001):  # the loop's timers may be a millisecond early
                        await self._inbox.filled.wait()

    async def _turn_with(self, items: list[Item]) -> Turn:
        """If it raises, the items are back in the inbox."""
        try:
            return await self._commit(items)
        except (StoreError, asyncio.CancelledError):
            self._inbox.put_back(items)
            raise
        except Exception:
            log.debug("a turn failed", exc_info=True)
        # Either one of the items cannot be stored, and must not take the others with it, or no turn can be taken.
        try:
            turn = await self._commit([])
            while items:
                await self._commit_alone(items[0])
                del items[0]
        except BaseException:
            self._inbox.put_back(items)
            raise
        return turn

    async def _commit_alone(self, item: Item) -> None:
        try:
            await self._commit([item])
        except StoreError:
            raise
        except Exception as error:
            if isinstance(item, Message):
                self._spawn(self._set_aside(item.delivery, repr(error)))
            elif not item.answer.done():
                item.answer.set_exception(error)

    async def _commit(self, items: list[Item]) -> Turn:
        work = as_work(items, self.bus.connected)
        turn = partial(take_turn, catalog=self.catalog, lease=self.lease, work=work, previous=self._last)
        taken = await self.database.turn(turn)
        self._last = taken.turn.tx
        for watcher in self.watchers:
            try:
                watcher(taken.turn)
            except Exception:  # the turn is committed, and must not be taken for one that failed
                log.exception("a watcher failed")
        for session, command in taken.turn.commands.items():
            command.sent_at = self.now()
            for body in bodies(command):
                self._spawn(self._send(session, body))
        self._spawn(self._acknowledge([item.delivery for item in items if isinstance(item, Message)]))
        for asked, answer in zip((item for item in items if isinstance(item, Asked)), taken.answers, strict=True):
            if not asked.answer.done():
                (asked.answer.set_exception if isinstance(answer, Refused) else asked.answer.set_result)(answer)
        self._spread(taken)
        return taken.turn

    def _spread(self, taken: Taken) -> None:
        if taken.unpublished:
            self._publisher.behind.set()
        if taken.pause_over and not self._drafting.locked():
            self._spawn(self._persist(partial(self.define, end_timed_pauses, SCHEDULER)))
        for event in taken.turn.logged:
            log.info("run %s is %s", event.run_id, event.state, extra={"run_id": event.run_id, "tenant": event.tenant})
        loop = asyncio.get_running_loop()
        for listener in self.listeners:
            for events in taken.turn.events.values():
                loop.call_soon(listener, events)

    async def _send(self, session: str, body: bytes) -> None:
        with suppress(BusError):  # the session's next heartbeat shows what it did not get
            await self.bus.send_command(session, body)

    async def _acknowledge(self, deliveries: list[Delivery]) -> None:
        for delivery in deliveries:
            await delivery.ack()

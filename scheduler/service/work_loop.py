"""The loop that moves runs on: it takes in reports, binds waiting runs, and fires the plans that are due."""

import asyncio
import logging
import math
import time
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import replace
from functools import partial

from ...broker.bus import Bus, BusError, Delivery
from ..errors import StoreError
from ..rules.lanes import Head, earliest
from ..store.alerts import Alert
from ..store.just_bound import JustBound
from ..store.set_aside import Step
from ..store.tables import SYSTEM_TENANT
from ..turn.dispatch import Queues
from ..turn.firing import fire_due
from ..turn.sessions import Registration
from ..turn.starts import OFFER_AHEAD
from ..turn.steps import TICK_SECONDS, Taken, Work, work
from ..turn.turn import ClockUnchecked
from ..turn.updates import Heard
from .inbox import Inbox, Message
from .salvage import take_apart
from .serial_loop import SerialLoop
from .tasks import Tasks
from .turns import Alarm, Turns

log = logging.getLogger("jobfabric.scheduler")

SCAN_SHARE = 0.05  # of the time, at most, that looking for other schedulers' runs takes the database
GATHER_SECONDS = 0.02
MAX_FAILURES = 3  # of turns with one message, before it is set aside


class WorkLoop:
    def __init__(self, turns: Turns, serial: SerialLoop, bus: Bus, tasks: Tasks) -> None:
        self.inbox = Inbox()
        self.fire_at = math.inf  # on the fabric clock, like the next
        self.dispatch_at = math.inf
        self.turn_seconds = 0.0  # what its recent turns have taken
        self.late_seconds = 0.0  # how long plans have been due without a break
        self.crowded_until = 0.0  # on the monotonic clock, like the next; meanwhile new runs are gathered
        self._worked_at = 0.0
        self._firing_since = time.monotonic()
        self._turns = turns
        self._serial = serial
        self._bus = bus
        self._tasks = tasks
        self._alarm = Alarm()
        self._queues = Queues()
        self._just_bound = JustBound()
        self._new_heads: Mapping[str, Head] = {}  # that other turns have left since this loop's began
        self._scanned_at = -math.inf  # on the monotonic clock
        self._scan_seconds = 0.0
        self._scan_wanted = False
        self._still_binding = False
        self._round_due_at = math.inf
        self._sessions = 0
        self._awaiting: list[asyncio.Future[None]] = []
        turns.watchers.append(self._hear)

    @property
    def heads(self) -> Mapping[str, Head]:
        return self._queues.heads

    @property
    def has_peers(self) -> bool:
        return bool(self._serial.peers)

    @property
    def due_at(self) -> float:
        """When it next has work, on the fabric clock. A round that is under way counts until it is over."""
        return 0.0 if self.inbox else min(self.fire_at, self.dispatch_at, self._round_due_at)

    def receive(self, message: Message) -> None:
        self.inbox.add(message)
        self._alarm.ring()

    async def next_round(self) -> None:
        """Return once it has done what was due at this call, or one turn's share of that."""
        self._awaiting.append(done := asyncio.get_running_loop().create_future())
        self._alarm.ring()
        await done

    def _hear(self, taken: Taken[object]) -> None:
        if taken.pending and (look_at := taken.pending.get().look_at) is not None and look_at < self.fire_at:
            self.fire_at = look_at
            self._alarm.ring()
        if not taken.heads:
            return
        self._new_heads, known = earliest(self._new_heads, taken.heads), self._queues.heads
        for lane, head in taken.heads.items():
            if lane not in known or head < known[lane]:
                self.dispatch_at = min(self.dispatch_at, head.ready_at - OFFER_AHEAD)
                self._alarm.ring()
        self._queues = replace(self._queues, heads=earliest(known, taken.heads))

    @property
    def _gathering_seconds(self) -> float:
        """How much longer a turn waits for more to do, as one costs about the same for one run as for thirty."""
        now = time.monotonic()
        return self._worked_at + GATHER_SECONDS - now if now < self.crowded_until and not self._still_binding else 0.0

    @property
    def _scan_at(self) -> float:
        """Alone, a scheduler knows of all waiting runs. Beside others it looks whenever a worker has reported."""
        soonest = self._scan_seconds / SCAN_SHARE
        return self._scanned_at + (soonest if self._scan_wanted else max(soonest, TICK_SECONDS))

    async def run(self) -> None:
        while True:
            if (seconds := self._gathering_seconds) > 0:
                await asyncio.sleep(seconds)
            awaiting, self._awaiting, self._round_due_at = self._awaiting, [], self.due_at
            try:
                await self._round()
                self._turns.succeeded(self)
            except ClockUnchecked:
                with suppress(StoreError):
                    await self._serial.tick()
            except Exception as error:
                await self._turns.failed(self, error)
            self._round_due_at = math.inf
            for done in awaiting:
                with suppress(asyncio.InvalidStateError):
                    done.set_result(None)
            if not self.inbox:
                due_in = min(self.fire_at, self.dispatch_at) - self._turns.now()
                await self._alarm.sleep(min(due_in, self._scan_at - time.monotonic()))

    async def _round(self) -> None:
        for probe, message in self.inbox.take_probes():
            self._serial.add_probe(probe)
            self._tasks.spawn(_acknowledge([message]))
        # Each scheduler leaves the others their share of the workers, since a turn locks the sessions that it hears.
        share = math.ceil(max(1, self._sessions) / (len(self._serial.peers) + 1)) if self._serial.peers else None
        # Starting work comes before recording it. Only a report renews a claim, so this cannot go on for long.
        messages = [] if self._still_binding else self.inbox.take(share)
        self._scan_wanted |= bool(messages and self._serial.peers)
        if (
            messages
            or self._still_binding
            or self.dispatch_at <= self._turns.now()
            or self._scan_at <= time.monotonic()
        ):
            await self._work_through(messages)
        # Reports come first, so that overlap is judged on what has really finished.
        if self.fire_at <= self._turns.now():
            await self._fire()
        if self.fire_at > self._turns.now():
            self._firing_since = time.monotonic()
        self.late_seconds = time.monotonic() - self._firing_since

    async def _fire(self) -> None:
        due_at, self.fire_at, taken = self.fire_at, math.inf, None
        try:
            taken = await self._turns.take_batch(Step.FIRING, fire_due, serial=False)
        finally:
            if taken is None:
                self.fire_at = due_at
        if taken and (at := taken.answer.get()) is not None:
            self.fire_at = min(self.fire_at, at)

    async def _work_through(self, messages: list[Message]) -> None:
        """If it raises, the messages that are left are back in the inbox."""
        try:
            try:
                await self._work(messages)
                return
            except ClockUnchecked:
                raise
            except Exception:
                if not messages:
                    raise
                log.debug("a turn failed", exc_info=True)
            # Either one of them cannot be stored, and must not take the others with it, or no turn can be taken.
            await self._work([])
            while messages:
                messages[:1] = await self._work_alone(messages[0])
        except BaseException:
            self.inbox.put_back(messages)
            raise

    async def _work_alone(self, message: Message) -> list[Message]:
        """Gives what is to be tried in its place."""
        try:
            await self._work([message])
        except ClockUnchecked:
            raise
        except Exception as error:
            message.failures += 1
            # A full disk or a long wait for a lock is no item's fault, and the worker keeps what is not confirmed.
            passing = isinstance(error, StoreError)
            if passing and (message.failures < MAX_FAILURES or not message.delivery):
                raise
            if message.delivery:
                self._tasks.spawn(self.set_aside(message.delivery, repr(error)))
            if isinstance(message.content, Heard) and not passing:
                return [Message(part, None) for part in take_apart(message.content)]
        return []

    async def _work(self, messages: list[Message]) -> None:
        began, due_at = time.monotonic(), self.dispatch_at
        given = Work(queues=self._queues if self._bus.connected else None, scan=self._scan_at <= began)
        given.registrations = [each.content for each in messages if isinstance(each.content, Registration)]
        given.reports = [each.content for each in messages if isinstance(each.content, Heard)]
        self._new_heads, self.dispatch_at, self._still_binding = {}, math.inf, False
        try:
            taken = await self._turns.take(partial(work, given=given, just_bound=self._just_bound), serial=False)
        except BaseException:
            self.dispatch_at = min(self.dispatch_at, due_at)
            raise
        left, outcome, scan = taken.answer
        self._worked_at = time.monotonic()
        self._sessions, dispatched = len(taken.turn.sessions), outcome.get()
        self.turn_seconds += (time.monotonic() - began - self.turn_seconds) / 4
        if scan:
            self._scanned_at, self._scan_seconds, self._scan_wanted = began, scan.seconds, False
        heads = dispatched.queues.heads if given.queues else earliest(self._queues.heads, dispatched.queues.heads)
        self._queues = replace(dispatched.queues, heads=earliest(heads, self._new_heads))
        # A lane that this turn found empty may have filled again meanwhile.
        refilled = (
            head.ready_at - OFFER_AHEAD for lane, head in self._new_heads.items() if self.heads[lane] != heads.get(lane)
        )
        self.dispatch_at = (
            min(self.dispatch_at, dispatched.wake_at, *refilled) if given.queues else taken.turn.now + 0.25
        )
        self._still_binding = dispatched.still_binding
        later = [each for each in messages if any(each.content is heard for heard in left)]
        self.inbox.put_back(later)
        self._tasks.spawn(_acknowledge([each for each in messages if each not in later]))

    async def set_aside(self, delivery: Delivery, reason: str) -> None:
        """Take a message that cannot be used out of the report queue, and raise an alert."""
        reason = ascii(reason[:500])
        log.warning("set a message aside: %s", reason)
        with suppress(BusError):
            await self._bus.set_aside(delivery.body, reason)
        await delivery.ack()
        alert = Alert(SYSTEM_TENANT, "set_aside", "message", f"A message on the bus could not be used: {reason}")
        with suppress(StoreError):
            await self._serial.act(lambda turn: turn.alerts.append(alert))


async def _acknowledge(messages: list[Message]) -> None:
    for message in messages:
        if message.delivery:
            await message.delivery.ack()

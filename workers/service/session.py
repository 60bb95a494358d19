"""Takes in the schedulers' commands, and keeps the lease under which their starts may begin."""

import asyncio
import logging
import math
import time
from collections.abc import Callable
from typing import Literal

from ...broker.bus import Bus
from ...broker.messages import (
    VERSION,
    Batch,
    Command,
    MalformedMessage,
    Register,
    Report,
    Start,
    Stop,
    Update,
    decode_command,
)
from ..common.clock import local_now
from ..common.machine import sessions_gone
from ..common.outcomes import StopCause, before_beginning
from .carrier_handle import CarrierHandle
from .outbox import Outbox
from .pool import Capacity
from .reporter import Reporter
from .session_state import FabricClock, Lease, RepeatFilter
from .supervisor import Supervisor
from .timer import Timer

log = logging.getLogger(__name__)

MAX_TICK_SECONDS = 0.5
TICKS_IN_LEASE = 24
CROWDED_SECONDS = 0.05


class Session:
    def __init__(self, bus: Bus, name: str, capacity: Capacity, refused: Callable[[str], None]) -> None:
        self.registered = asyncio.Event()
        self.departed = False  # a report that says `left` is committed
        self.outbox = Outbox()
        self._bus = bus
        self._name = name
        self._refused = refused
        self._clock = FabricClock(time.time() - local_now())
        self._lease = Lease()
        self._repeats = RepeatFilter()
        self._reporter = Reporter(bus, self.outbox, self._lease, self._draft_report)
        self.supervisor = Supervisor(capacity, self._clock, self.outbox, self._reporter.report_soon)
        self.carrier = CarrierHandle(self._send_batch)
        self._batch: Batch | None = None  # for the next report
        self._timer = Timer(self._tick)
        self._state: Literal["live", "draining", "left"] = "live"
        self._lapsed = False
        self._closed = False
        self._void_through = 0  # bindings up to this one must not begin
        self._crowded_until = 0.0
        self._half_claimed = 0  # the binding at which half of the places ahead are taken
        self._left_from = math.inf  # the number of the first report that says `left`
        self._search: asyncio.Task[None] | None = None  # for the processes of lost sessions
        self._gone: list[str] = []  # for the next report

    async def open(self, registration: Register) -> None:
        self._reporter.open(registration)
        await self._bus.consume_commands(self._name, self._receive, self._reporter.reconnected)
        self._tick()

    async def close(self) -> None:
        self._closed = True
        self.carrier.stop()
        self._timer.cancel()
        if self._search:
            self._search.cancel()
        await self._reporter.close()

    def drain(self) -> None:
        """Take no more work, hand back what has not begun, and close windows so that they resume elsewhere."""
        self._state = "draining"
        self.carrier.stop()
        self._give_up(math.inf, StopCause.SHUTDOWN)
        self._reporter.report()

    def leave(self) -> None:
        self._state, self._left_from = "left", self._reporter.number + 1
        self._reporter.report_last()

    def _receive(self, body: bytes) -> None:
        if self._closed:
            return
        now = local_now()  # before decoding, whose time would be added to the wait of every start
        try:
            command = decode_command(body)
        except MalformedMessage as error:
            log.warning("ignored a command that could not be read: %s", error)
            return
        self._clock.observe(command.sent_at, now)
        if command.refusal is not None:
            self._refused(command.refusal)
            return
        self._check_lease(now)  # before any commit can hide that it lapsed while this process was frozen
        self._renew_lease(command, now)
        if command.void_through > self._void_through:
            self._void_through = command.void_through
            self._give_up(command.void_through, StopCause.VOID)
            self._show_running()
        if command.look_for and not self._search:
            self._search = asyncio.create_task(self._look_for(command.look_for))
        if command.stops:
            self._take_stops(command.stops)
        if command.recalls:
            self._take_recalls(command.recalls)
        if command.starts:
            self._take_starts(command, now)
            self._reporter.has_room = self._repeats.highest < self._half_claimed
            self._reporter.gathering = self._is_crowded(command, now) and self._reporter.has_room
        if command.committed:
            self._take_commits(command.committed, now)
        if command.found:
            self.supervisor.answer(command.found)
        if command.batches:
            self.carrier.stored(command.batches)
        if command.register:
            self._reporter.forgotten(now)
        elif not self._reporter.known:
            self._reporter.recognized(now)
        elif command.offer:
            self._reporter.report()
        self._reporter.report_soon(urgent=True)

    def _renew_lease(self, command: Command, now: float) -> None:
        self._lease.seconds = command.lease
        if not self.registered.is_set() and not command.register:
            self._lease.open(now)
            self.registered.set()
        if command.committed and (sent_at := self._lease.committed(command.committed)):
            self.supervisor.pool.timings.answered(now - sent_at)
        self.supervisor.pool.set_lease(self._lease.expires_at)
        if self._lapsed and command.committed and now < self._lease.expires_at:
            self._lapsed = False
            log.info("back in touch with the schedulers")
            self._show_running()

    def _is_crowded(self, command: Command, now: float) -> bool:
        """Tell whether starts keep coming without waiting for our outcomes."""
        if not command.committed and not self.outbox.settled:
            self._crowded_until = now + CROWDED_SECONDS
        return now < self._crowded_until

    def _take_commits(self, numbers: list[int], now: float) -> None:
        self.supervisor.confirm(self.outbox.commit(numbers))
        self.departed |= max(numbers) >= self._left_from
        self._reporter.resend_overdue(now, overtaken_by=max(numbers))
        if self._lapsed:
            self._reporter.heartbeat_soon()  # they are back, and working through old reports

    def _send_batch(self, batch: Batch) -> None:
        """While no scheduler answers it is dropped, so that its repeats do not fill the queue."""
        if self._reporter.known and not self._lapsed:
            self._batch = batch
            self._reporter.report()

    def _show_running(self) -> None:
        """Say again which attempts are at work, since the schedulers may have given them up for lost."""
        self.supervisor.announce_again()
        self._reporter.report(heartbeat=True)

    async def _look_for(self, sessions: list[str]) -> None:
        """If the answer is lost, or there is none yet, the schedulers ask again."""
        try:
            self._gone = await asyncio.to_thread(sessions_gone, sessions)
        finally:
            self._search = None
        if self._gone:
            self._reporter.report()

    def _take_starts(self, command: Command, now: float) -> None:
        held, admit = self.outbox.held, self._repeats.admit
        age = now + self._clock.offset - command.sent_at
        unwanted = age > command.lease or self._lapsed or self._state != "live" or not self.registered.is_set()
        fresh: list[Start] = []
        for start in command.starts:
            binding = start.binding
            if admit(binding):
                if unwanted or binding <= self._void_through:
                    self.outbox.update(Update(start.run, binding, "returned"))
                else:
                    # A command that seems old may be new, and the clock stepped back. So go by its own stamp.
                    start.not_before += age
                    fresh.append(start)
            elif binding not in held:
                reason = "its start came again after the worker had reported its outcome and forgotten it"
                self.outbox.update(Update(start.run, binding, "lost", reason=reason))
            held.add(binding)
        self.supervisor.accept(fresh, command.calendars)

    def _take_stops(self, stops: list[Stop]) -> None:
        state, reason = before_beginning(StopCause.ASKED)
        for stop in stops:
            if self._repeats.admit(stop.binding):  # it has overtaken its start
                self.outbox.held.add(stop.binding)
                now = local_now() + self._clock.offset
                self.outbox.update(Update(stop.run, stop.binding, state, finished_at=now, reason=reason))
        assignments = self.supervisor.assignments
        bindings = assignments.keys() & {stop.binding for stop in stops}
        self.supervisor.stop([assignments[binding] for binding in bindings], StopCause.ASKED)

    def _take_recalls(self, recalls: list[Stop]) -> None:
        for recall in recalls:
            if self._repeats.admit(recall.binding):  # it has overtaken its start
                self.outbox.held.add(recall.binding)
                self.outbox.update(Update(recall.run, recall.binding, "returned"))
        assignments = self.supervisor.assignments
        self.supervisor.bar([assignments[each.binding] for each in recalls if each.binding in assignments])

    def _check_lease(self, now: float) -> None:
        if self.registered.is_set() and not self._lapsed and now >= self._lease.expires_at:
            self._lapsed = True
            log.warning(
                "no scheduler has answered for %gs; running jobs go on, and no others begin", self._lease.seconds
            )
            self._give_up(math.inf, StopCause.LEASE)

    def _give_up(self, through: float, cause: StopCause) -> None:
        """Of the bindings up to this one, close the windows and let nothing more begin. Running jobs go on."""
        covered = [each for binding, each in self.supervisor.assignments.items() if binding <= through]
        self.supervisor.stop([each for each in covered if each.window], cause)
        self.supervisor.bar([each for each in covered if not each.window])

    def _tick(self) -> None:
        self._timer.within(min(MAX_TICK_SECONDS, self._lease.seconds / TICKS_IN_LEASE))
        now = local_now()
        self._check_lease(now)
        self._reporter.tick(now)

    def _draft_report(self, number: int, now: float) -> Report:
        self._check_lease(now)
        report = Report(VERSION, self._name, number, now + self._clock.offset, self._repeats.highest, state=self._state)
        report.gone, self._gone = self._gone, []
        report.batch, self._batch = self._batch, None
        if self._state == "live" and not self._lapsed and not self.outbox.congested:
            report.claim = self.supervisor.pool.claim(now)
        self._half_claimed = report.received + report.claim.ahead // 2
        return report

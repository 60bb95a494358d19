"""Sends a worker's registration, reports and heartbeats, and sends them again until a scheduler answers."""

import asyncio
import logging
from collections.abc import Callable, Iterable

from ...broker.bus import Bus, BusError
from ...broker.messages import Register, Report, encode
from ..common.clock import local_now
from .outbox import MANY_ATTEMPTS, Outbox
from .session_state import Lease
from .timer import Timer

log = logging.getLogger(__name__)

RETRY_SECONDS = 1.0
MAX_REGISTER_SECONDS = 15.0
ANSWER_SECONDS = 0.1  # that outcomes wait for the answer to the report before theirs
GATHER_SECONDS = 0.025  # between reports, while the schedulers send work without waiting for them
FIRST_OF_MANY_SECONDS = 0.004  # that an outcome waits for those of its batch, if a new claim is needed
LINGER_SECONDS = 0.05  # for more logs and progress

# As shares of the lease.
HEARTBEAT_PAUSE = 1 / 6
AT_RISK_BELOW = 0.6  # with less than this left, heartbeats have gone unanswered
AT_RISK_PAUSE = 1 / 30


class Reporter:
    """`draft` gives the report for a number and an instant, with all but what comes from the outbox."""

    def __init__(self, bus: Bus, outbox: Outbox, lease: Lease, draft: Callable[[int, float], Report]) -> None:
        self.known = False  # to the schedulers, as far as we can tell; until then only the registration is sent
        self.number = 0  # of the latest report
        self.gathering = False  # the schedulers are not waiting for the next report
        self.has_room = False  # the latest claim is good for many more starts
        self._bus = bus
        self._outbox = outbox
        self._lease = lease
        self._draft = draft
        self._registration = b""
        self._register_pause = RETRY_SECONDS
        self._register_at = self._heartbeat_at = self._reported_at = 0.0
        self._timer = Timer(self._report_outbox)
        self._sends: set[asyncio.Task[None]] = set()
        self._closed = False

    def open(self, registration: Register) -> None:
        self._registration = encode(registration)

    async def close(self) -> None:
        self._closed = True
        self._timer.cancel()
        if self._sends:
            await asyncio.wait(self._sends, timeout=RETRY_SECONDS)
        for send in self._sends:
            send.cancel()

    def tick(self, now: float) -> None:
        if not self.known:
            if now >= self._register_at:
                self._register(now)
        elif self._bus.connected:
            self.resend_overdue(now)
            if self._heartbeat_due(now):
                self.report(heartbeat=True)

    def recognized(self, now: float) -> None:
        """A scheduler has answered the registration."""
        self.known, self._register_pause = True, RETRY_SECONDS
        self._resend_all(now)

    def forgotten(self, now: float) -> None:
        """A scheduler does not know the session."""
        if self.known:
            self.known = False
            self._register(now)

    def reconnected(self) -> None:
        if self._closed:
            return
        if self.known:
            self._resend_all(local_now())
        else:
            self._register(local_now())

    def report(self, heartbeat: bool = False) -> None:
        if not self.known:
            return
        now = self._reported_at = local_now()
        self.number += 1
        report = self._draft(self.number, now)
        if heartbeat:
            report.held = sorted(self._outbox.held)
            pause = RETRY_SECONDS if report.state == "left" else self._lease.seconds * HEARTBEAT_PAUSE
            self._heartbeat_at = now + pause
        self._lease.sent(self.number, now)
        self._send([self._outbox.pack(report, now)])
        self.report_soon(urgent=True)

    def report_last(self) -> None:
        self.known = bool(self._registration)  # even if no answer has come, it may be waiting in the queue
        self.report(heartbeat=True)

    def report_soon(self, urgent: bool) -> None:
        """See that what is in the outbox goes out. Outcomes and enqueues are urgent.

        Each report costs a write to the database. So a quiet worker sends an outcome at once, and a busy one gathers
        them: until its last report is answered, and for a little longer if more are about to come or nothing is
        waiting for them.
        """
        outbox = self._outbox
        if not outbox.sendable or not self.known or self._closed:
            return
        if outbox.bulky:
            self._timer.within(0)
        elif not urgent:
            self._timer.within(LINGER_SECONDS)
        else:
            gather = GATHER_SECONDS if self.gathering and not outbox.pressing else 0
            pause = ANSWER_SECONDS if outbox.awaits_answer else gather
            among_many = outbox.unfinished >= MANY_ATTEMPTS and not outbox.pressing
            least = (GATHER_SECONDS if self.has_room else FIRST_OF_MANY_SECONDS) if among_many else 0
            self._timer.within(max(least, self._reported_at + pause - local_now()))

    def heartbeat_soon(self) -> None:
        self._heartbeat_at = min(self._heartbeat_at, local_now() + RETRY_SECONDS)

    def resend_overdue(self, now: float, overtaken_by: int = 0) -> None:
        self._send(self._outbox.overdue(now, overtaken_by))

    def _heartbeat_due(self, now: float) -> bool:
        # A scheduler that is frozen, or has lost its database, keeps its share of the reports unanswered.
        lease = self._lease
        at_risk = 0 < lease.expires_at - now < lease.seconds * AT_RISK_BELOW
        return now >= self._heartbeat_at or (at_risk and now >= self._reported_at + lease.seconds * AT_RISK_PAUSE)

    def _report_outbox(self) -> None:
        if self._outbox.sendable and self._bus.connected:
            self.report()

    def _register(self, now: float) -> None:
        self._register_at = now + self._register_pause
        self._register_pause = min(2 * self._register_pause, MAX_REGISTER_SECONDS)
        self._send([self._registration])

    def _resend_all(self, now: float) -> None:
        self._send(self._outbox.uncommitted(now))
        self.report(heartbeat=True)

    def _send(self, bodies: Iterable[bytes]) -> None:
        for body in bodies:
            send = asyncio.create_task(self._deliver(body))
            self._sends.add(send)
            send.add_done_callback(self._sends.discard)

    async def _deliver(self, body: bytes) -> None:
        try:
            await self._bus.send_report(body)
        except BusError as error:
            log.debug("a report was not sent: %s", error)
            # Nothing was queued, so trying again soon floods nothing. The first answer brings out all the rest.
            self._register_at = min(self._register_at, local_now() + RETRY_SECONDS)
            self.heartbeat_soon()

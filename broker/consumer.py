"""Consuming a queue through whatever happens to the broker."""

import asyncio
import contextlib
import itertools
import time
from collections.abc import Awaitable, Callable
from typing import Any, NamedTuple

import tenacity
from pika.spec import BasicProperties

from .bus import BusError
from .connecting import Refused, log, retry_policy
from .connection import CLOSE_SECONDS, Channel, ReconnectingConnection, ReopeningChannel, in_time
from .topology import QueueSetup

# The broker tells no one that an exchange or a binding is gone, so consumers look. To bind again is a write to the
# whole cluster's metadata even if nothing changes, so it is done seldom, unless there is a sign that it is needed.
CHECK_SECONDS = 2.0
REBIND_SECONDS = 30.0
ACK_SECONDS = 0.005  # how long an acknowledgement waits for others to share its frame


class Acknowledgements:
    """Gathers those of one channel. If the channel is gone they are dropped, and the messages come again."""

    def __init__(self, channel: Channel, prefetch: int) -> None:
        self._channel = channel
        self._enough = prefetch // 4  # so that the broker does not run out of room to deliver
        self._delivered: dict[int, None] = {}  # tags, in order
        self._due: set[int] = set()
        self._timer: asyncio.TimerHandle | None = None

    @property
    def outstanding(self) -> bool:
        return bool(self._delivered)

    def expect(self, tag: int) -> None:
        self._delivered[tag] = None

    def add(self, tag: int) -> None:
        if tag in self._delivered:  # the broker would close the channel for a second one
            self._due.add(tag)
            if len(self._due) >= self._enough:
                self.flush()
            elif not self._timer:
                self._timer = asyncio.get_running_loop().call_later(ACK_SECONDS, self.flush)

    def flush(self) -> None:
        if self._timer:
            self._timer.cancel()
        due, self._due, self._timer = self._due, set(), None
        oldest = list(itertools.takewhile(due.__contains__, self._delivered))
        for tag in due:
            del self._delivered[tag]
        if self._channel.pika.is_open:
            if oldest:
                self._channel.pika.basic_ack(oldest[-1], multiple=True)
            for tag in sorted(due.difference(oldest)):
                self._channel.pika.basic_ack(tag)


class Received(NamedTuple):
    key: str
    body: bytes
    properties: BasicProperties
    tag: int
    acknowledgements: Acknowledgements

    async def ack(self) -> None:
        self.acknowledgements.add(self.tag)


class Consumer:
    """Has channels of its own, so that its troubles reach no other consumer on the connection."""

    def __init__(
        self,
        connection: ReconnectingConnection,
        setup: Callable[[], QueueSetup],
        receive: Callable[[Received], None],
        resumed: Callable[[], None] = lambda: None,
        admit: Callable[[], Awaitable[None]] | None = None,
    ) -> None:
        """`admit` raises `BusError` for as long as the queue must be left alone."""
        self._connection = connection
        self._setup = setup
        self._receive = receive
        self._resumed = resumed
        self._admit = admit
        self._deliveries = ReopeningChannel(connection)
        self._upkeep = ReopeningChannel(connection)  # apart, since a refused step closes its channel
        self._acknowledgements: Acknowledgements | None = None
        self._interruptions: list[asyncio.Event] = []
        self._bound_at = 0.0
        self._expected_since: float | None = None
        self._busy_at = 0.0  # when it began, was given a message, or was seen to hold one
        self._most_consumers = 1  # that the queue has had since this one began
        self._keeper: asyncio.Task[None] | None = None
        self._stopped = False

    async def start(self) -> None:
        """Return once consuming, however long that takes, unless the broker forbids it."""
        try:
            await tenacity.AsyncRetrying(**retry_policy(starting=True))(self._consume)
        except BaseException:
            await self.stop()
            raise
        if self._stopped:
            raise BusError("the bus is closed")
        self._keeper = asyncio.create_task(self._keep())

    async def stop(self) -> None:
        if self._stopped:
            return
        self._stopped = True
        if self._keeper:
            self._keeper.cancel()
            await asyncio.wait([self._keeper])
        self._hang_up()
        with contextlib.suppress(BusError):
            await in_time(self._upkeep.perform(self._setup().last_steps), CLOSE_SECONDS)
        self._upkeep.close()

    def expect_delivery(self) -> None:
        """Note that a message is due. If none comes, the queue may have lost its binding."""
        self._expected_since = self._expected_since or time.monotonic()

    async def _keep(self) -> None:
        loop = asyncio.get_running_loop()
        while True:
            await self._watch()
            await tenacity.AsyncRetrying(**retry_policy())(self._consume)
            loop.call_soon(self._resumed)

    async def _consume(self) -> None:
        if self._stopped:
            return
        self._hang_up()
        setup, lost = self._setup(), self._connection.lost
        await self._bind()
        channel, cancelled = await self._deliveries.get(), asyncio.Event()
        if lost.is_set():  # what was admitted and bound is not this connection
            raise BusError("not connected to the broker")
        self._interruptions, self._most_consumers = [lost, channel.closed, cancelled], 1
        self._busy_at = time.monotonic()
        self._acknowledgements = acknowledgements = Acknowledgements(channel, setup.prefetch or 0)

        def deliver(_: object, method: Any, properties: BasicProperties, body: bytes) -> None:
            self._busy_at, self._expected_since = time.monotonic(), None
            if setup.prefetch:
                acknowledgements.expect(method.delivery_tag)
            try:
                self._receive(Received(method.routing_key, body, properties, method.delivery_tag, acknowledgements))
            except Exception:
                log.exception("a message from %s could not be taken in", setup.queue)

        channel.pika.add_on_cancel_callback(lambda _: cancelled.set())
        if setup.prefetch:
            await channel.call("basic_qos", prefetch_count=setup.prefetch)
        await channel.call("basic_consume", queue=setup.queue, on_message_callback=deliver, auto_ack=not setup.prefetch)

    def _hang_up(self) -> None:
        if self._acknowledgements:
            self._acknowledgements.flush()
        self._deliveries.close()

    async def _watch(self) -> None:
        """Keep the queue bound, and return when deliveries have stopped."""
        waits = [asyncio.create_task(event.wait()) for event in self._interruptions]
        try:
            while not (await asyncio.wait(waits, timeout=CHECK_SECONDS, return_when=asyncio.FIRST_COMPLETED))[0]:
                if self._admit:
                    await self._admit()
                if await self._may_be_dropped():
                    await self._bind()  # RabbitMQ 3.10 ends a connection that hangs up on a missing quorum queue
                    return
                if await self._may_be_unbound():
                    await self._bind()
        except BusError as error:
            log.warning("%s", error)
        finally:
            for wait in waits:
                wait.cancel()

    async def _may_be_dropped(self) -> bool:
        """Whether the queue may have lost this consumer. Asking writes nothing on the broker.

        RabbitMQ 3.10 may send no cancel for a quorum queue that is deleted. If someone has declared the queue again
        since, it may have fewer consumers than it had. Or it counts this one and gives it nothing, with no sign at all.
        """
        setup = self._setup()
        if setup.exclusive:
            return False
        try:
            queue = await (await self._upkeep.get()).call("queue_declare", queue=setup.queue, passive=True)
        except Refused as error:
            log.warning("the queue %s is gone, and is declared again: %s", setup.queue, error)
            return True
        now, self._most_consumers = time.monotonic(), max(self._most_consumers, queue.consumer_count)
        if self._acknowledgements and self._acknowledgements.outstanding:
            self._busy_at = now
        # The count also falls when another consumer leaves, or a queue is slow to answer. Beginning anew does no
        # harm then, as long as this one is idle.
        return now - self._busy_at >= (CHECK_SECONDS if queue.consumer_count < self._most_consumers else REBIND_SECONDS)

    async def _may_be_unbound(self) -> bool:
        now = time.monotonic()
        if now - self._bound_at >= REBIND_SECONDS or now - (self._expected_since or now) >= CHECK_SECONDS / 2:
            return True
        try:
            await self._upkeep.perform(self._setup().checks)
        except Refused:
            return True
        return False

    async def _bind(self) -> None:
        if self._admit:
            await self._admit()
        self._bound_at, self._expected_since = time.monotonic(), None
        await self._upkeep.perform(self._setup().steps)

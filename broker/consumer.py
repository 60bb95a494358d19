"""Consuming a queue through whatever happens to the broker."""

import asyncio
import contextlib
from collections.abc import Callable, Sequence

import tenacity
from aiormq.abc import DeliveredMessage

from .bus import BusError, HistoryMessage
from .link import Channel, Link, deadline, set_when_closed
from .patterns import any_matches
from .recovery import CHECK_SECONDS, CLOSE_SECONDS, log, persistence
from .topology import Source, history_message


class Consumer:
    """Has channels of its own, so that its troubles reach no other consumer on the link."""

    def __init__(
        self,
        link: Link,
        source: Callable[[], Source],
        receive: Callable[[DeliveredMessage], None],
        resumed: Callable[[], None] = lambda: None,
    ) -> None:
        self._link = link
        self._source = source
        self._receive = receive
        self._resumed = resumed
        self._deliveries = Channel(link)
        self._upkeep = Channel(link)  # apart, since a declined step closes its channel
        self._interrupted = asyncio.Event()
        self._keeper: asyncio.Task[None] | None = None
        self._stopped = False

    async def start(self) -> None:
        """Return once consuming, however long that takes, unless the broker forbids it."""
        try:
            await tenacity.AsyncRetrying(**persistence(starting=True))(self._consume)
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
        await self._deliveries.close()
        with contextlib.suppress(BusError):
            async with deadline(CLOSE_SECONDS):
                await self._upkeep.perform(self._source().last_steps)
        await self._upkeep.close()

    async def acknowledge(self, message: DeliveredMessage) -> None:
        """Never raises: if its channel is gone, the message comes again."""
        if self._deliveries.is_current(message.channel):  # an ack behind a channel's close could end the connection
            with contextlib.suppress(BusError):
                async with deadline():
                    await message.channel.basic_ack(message.delivery_tag or 0, wait=False)

    async def _keep(self) -> None:
        loop = asyncio.get_running_loop()
        while True:
            await self._watch()
            await tenacity.AsyncRetrying(**persistence())(self._consume)
            loop.call_soon(self._resumed)

    async def _consume(self) -> None:
        if self._stopped:
            return
        await self._deliveries.close()
        source = self._source()
        await self._upkeep.perform(source.steps)
        self._interrupted = interrupted = asyncio.Event()
        async with deadline():
            channel = await self._deliveries.get()
            set_when_closed(channel, interrupted)
            channel.on_consumer_cancel_callbacks.add(lambda _: interrupted.set())
            if source.prefetch:
                await channel.basic_qos(prefetch_count=source.prefetch)
            await channel.basic_consume(source.queue, self._deliver, no_ack=source.prefetch is None)

    async def _watch(self) -> None:
        """Keep the queue bound, and return when deliveries have stopped."""
        waits = [asyncio.create_task(event.wait()) for event in (self._interrupted, self._link.lost)]
        try:
            while not (await asyncio.wait(waits, timeout=CHECK_SECONDS, return_when=asyncio.FIRST_COMPLETED))[0]:
                await self._upkeep.perform(self._source().steps)
        except BusError as error:
            log.warning("%s", error)
        finally:
            for wait in waits:
                wait.cancel()

    async def _deliver(self, message: DeliveredMessage) -> None:
        try:
            if not self._stopped:
                self._receive(message)
        except Exception:
            log.exception("a message from %s could not be taken in", self._source().queue)


class Subscription:
    """History from one queue. A message is acknowledged when the next one is asked for."""

    def __init__(self, link: Link, source: Source, patterns: Sequence[str]) -> None:
        self._patterns = patterns
        self._inbox: asyncio.Queue[DeliveredMessage | None] = asyncio.Queue()  # the prefetch bounds it
        self._held: DeliveredMessage | None = None
        self._consumer = Consumer(link, lambda: source, self._inbox.put_nowait)
        self._stopped = False

    async def start(self) -> None:
        await self._consumer.start()

    def interrupt(self) -> None:
        """End the iteration."""
        self._stopped = True
        self._inbox.put_nowait(None)

    async def stop(self) -> None:
        self.interrupt()
        await self._consumer.stop()

    async def acknowledge(self) -> None:
        if self._held:
            await self._consumer.acknowledge(self._held)
            self._held = None

    def __aiter__(self) -> "Subscription":
        return self

    async def __anext__(self) -> HistoryMessage:
        while not self._stopped:
            await self.acknowledge()
            self._held = held = await self._inbox.get()
            if held:
                message = history_message(held.routing_key or "", held.body, held.header.properties.headers)
                if any_matches(self._patterns, message.key):  # it may date from other patterns
                    return message
        raise StopAsyncIteration

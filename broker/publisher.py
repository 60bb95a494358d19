"""Publishing to one exchange."""

import asyncio
import itertools
import secrets
from collections.abc import Sequence
from enum import Enum, auto
from typing import Any

from pika.spec import Basic, BasicProperties

from .bus import BusError
from .connection import BLOCKED, Channel, ReconnectingConnection, ReopeningChannel, in_time, settle
from .topology import Step


class Receipt(Enum):
    """What the broker did with a message."""

    TAKEN = auto()
    REFUSED = auto()  # by a queue that is full, or has no leader
    RETURNED = auto()  # no queue is bound


class Publisher(ReopeningChannel):
    """Has a channel of its own, because a publish that is refused closes its channel. Waits for no confirms."""

    def __init__(self, connection: ReconnectingConnection, exchange: str, first_steps: Sequence[Step] = ()) -> None:
        super().__init__(connection)
        self.exchange = exchange
        self._first_steps = first_steps
        self._waiting = 0  # for the channel to open

    async def prepare(self, channel: Channel) -> None:
        for step in self._first_steps:
            await channel.call(step.method, **step.arguments)

    async def ready(self) -> Channel:
        """An open channel. This does not yield to the event loop unless one must be opened first."""
        channel = self._channel
        if self.connection.blocked and self.connection.connected:  # rather than pile messages up behind the alarm
            raise BusError(BLOCKED)
        if channel and channel.pika.is_open and not self._waiting:
            return channel
        self._waiting += 1
        try:
            channel = await in_time(self.get())
        finally:
            self._waiting -= 1
        if not channel.pika.is_open:
            raise BusError("not connected to the broker")
        return channel


class ConfirmingPublisher(Publisher):
    """Learns from the broker what became of each message."""

    async def prepare(self, channel: Channel) -> None:
        await super().prepare(channel)
        self._confirms = confirms = _Confirms()
        channel.pika.add_on_return_callback(confirms.on_return)
        await channel.call("confirm_delivery", ack_nack_callback=confirms.on_confirm)

    async def publish(self, messages: Sequence[tuple[str, bytes, BasicProperties]], *, mandatory: bool) -> set[Receipt]:
        """Publish each key, body and properties in order, and return the receipts that occurred among them."""
        channel = await self.ready()
        batch = _Batch(len(messages))
        for key, body, properties in messages:
            properties.message_id = self._confirms.add(batch)
            channel.pika.basic_publish(self.exchange, key, body, properties, mandatory)
        await channel.answer(batch.done)
        return batch.receipts


class _Batch:
    """Messages that await their confirms together."""

    def __init__(self, size: int) -> None:
        self.unconfirmed = size
        self.done: asyncio.Future[None] = asyncio.get_running_loop().create_future()
        self.receipts: set[Receipt] = set()


class _Confirms:
    """The unconfirmed messages of one channel, by their numbers, which count from 1 as the broker's do."""

    def __init__(self) -> None:
        self._prefix = secrets.token_hex(4)
        self._numbers = itertools.count(1)
        self._batches: dict[int, _Batch] = {}

    def add(self, batch: _Batch) -> str:
        """Note one more message, and return its id."""
        number = next(self._numbers)
        self._batches[number] = batch
        return f"{self._prefix}-{number}"

    def on_return(self, _: object, __: object, properties: BasicProperties, ___: bytes) -> None:
        """A returned message is confirmed too, afterwards."""
        self._batches[int(str(properties.message_id).rpartition("-")[2])].receipts.add(Receipt.RETURNED)

    def on_confirm(self, frame: Any) -> None:
        last = frame.method.delivery_tag
        receipt = Receipt.TAKEN if isinstance(frame.method, Basic.Ack) else Receipt.REFUSED
        numbers = list(itertools.takewhile(last.__ge__, self._batches)) if frame.method.multiple else [last]
        for number in numbers:
            if batch := self._batches.pop(number, None):
                batch.receipts.add(receipt)
                batch.unconfirmed -= 1
                if not batch.unconfirmed:
                    settle(batch.done, None)

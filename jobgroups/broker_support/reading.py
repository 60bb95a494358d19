"""Taking an exact number of messages from a queue.

An ordinary consumer is sent more than it needs and hands the rest back. That costs a quorum queue's messages one of
their limited deliveries, and may cost them their place. So each round starts a consumer whose prefetch is the number
wanted, and cancels it before anything is acknowledged.
"""

import time
from collections.abc import Callable, Iterator
from typing import Literal

from pika.channel import Channel

from ...broker.topology import PRECONDITION_FAILED
from ...workers import Fail
from .queues import BrokerError, Connection, Depth, Message, Refused

ROUND_MESSAGES = 2000
_ROUND_BYTES = 32 * 2**20
_FIRST_ROUND = 100
_RETRY_SECONDS = 0.05
_STALL_SECONDS = 30.0
_STALL_SECONDS_BESIDE_CONSUMERS = 5.0

Kind = Literal["classic", "quorum", "stream", "classic or quorum"]
_KINDS: dict[str, Kind] = {"rabbit_classic_queue": "classic", "rabbit_quorum_queue": "quorum"}


def kind_of(connection: Connection, queue: str) -> Kind:
    """AMQP cannot ask for a queue's type, but RabbitMQ names it when it refuses an option that only streams have.

    The refusal is cut off at 255 bytes, so a long queue name leaves no room for the type.
    """
    channel = connection.open_channel()
    try:
        connection.subscribe(channel, queue, 1, {"x-stream-offset": "next"})
        connection.receive(channel, seconds=0)
    except Refused as refusal:
        if refusal.code != PRECONDITION_FAILED:
            raise
        return _KINDS.get(str(refusal).rpartition(" ")[2], "classic or quorum")
    finally:
        connection.close_channel(channel)
    return "stream"


class Reader:
    """Reads a classic or quorum queue in rounds, which grow for as long as the messages are small."""

    def __init__(self, connection: Connection, queue: str, stopping: Callable[[], bool]) -> None:
        self.connection = connection
        self.queue = queue
        # Read once: a quorum queue counts our own consumers too, for a while after they are cancelled.
        self.depth, self.other_consumers = connection.depth(queue)
        self.kind = kind_of(connection, queue)
        if self.kind == "stream":
            raise Fail(f"{queue!r} is a stream, from which nothing can be removed; read it with streams/activate")
        self._stopping = stopping
        self._round = _FIRST_ROUND
        self._one_by_one = self.kind != "quorum" and self._may_delete_itself()
        self.ahead: list[Message] = []  # taken to learn the depth; they are the next round

    def settle_depth(self) -> None:
        """A quorum queue that is slow to answer, or is electing a leader, says that it has no messages or consumers.

        An answer that counts a consumer is true, so this starts one. What that is sent cannot be handed back.
        """
        if self.depth or self.other_consumers or self.kind == "classic" or self._one_by_one:
            return
        channel = self.connection.open_channel()
        self.connection.subscribe(channel, self.queue, 1)
        self.ahead = self.connection.receive(channel)
        depth = self._true_depth()
        self.connection.unsubscribe()
        self.ahead += self.connection.receive(channel, seconds=0)
        self.depth, self.other_consumers = depth.messages + len(self.ahead), depth.consumers - 1

    def take(self, channel: Channel, most: int) -> Iterator[list[Message]]:
        """One round, in batches of bounded size. Acknowledge nothing on the channel until it is over."""
        if self.ahead:
            batch, self.ahead = self.ahead, []
            yield batch
            return
        count = size = 0
        read = self._get if self._one_by_one else self._consume
        for batch in read(channel, min(most, self._round)):
            count += len(batch)
            size += sum(len(message.body) for message in batch)
            yield batch
        if count:
            self._round = max(1, min(self._round * 4, ROUND_MESSAGES, _ROUND_BYTES * count // (size + 1)))

    def _get(self, channel: Channel, wanted: int) -> Iterator[list[Message]]:
        batch: list[Message] = []
        size = 0
        while len(batch) < wanted and size < _ROUND_BYTES and (message := self.connection.get(channel, self.queue)):
            batch.append(message)
            size += len(message.body)
        if batch:
            yield batch

    def _consume(self, channel: Channel, wanted: int) -> Iterator[list[Message]]:
        self.connection.subscribe(channel, self.queue, wanted)
        began, count = time.monotonic(), 0
        while count < wanted:
            if batch := self.connection.receive(channel, wanted - count):
                count += len(batch)
                yield batch
            elif count or self._stopping() or not self._is_coming(time.monotonic() - began):
                break
        self.connection.unsubscribe()
        if batch := self.connection.receive(channel, seconds=0):
            yield batch

    def _is_coming(self, waited: float) -> bool:
        ready = self._true_depth().messages > 0
        if ready and self.other_consumers and waited > _STALL_SECONDS_BESIDE_CONSUMERS:
            raise Fail(f"queue {self.queue!r} delivers only to its single active consumer; stop that one first")
        if ready and waited > _STALL_SECONDS:
            raise BrokerError(f"queue {self.queue!r} on {self.connection.broker} holds messages but delivers none")
        return ready

    def _true_depth(self) -> Depth:
        """Only while our consumer runs."""
        deadline = time.monotonic() + _STALL_SECONDS
        while not any(depth := self.connection.depth(self.queue)):
            if time.monotonic() > deadline:
                raise BrokerError(
                    f"queue {self.queue!r} on {self.connection.broker} does not tell its length; "
                    "look for a node that is down"
                )
            time.sleep(_RETRY_SECONDS)
        return depth

    def _may_delete_itself(self) -> bool:
        """An auto-delete queue vanishes, with its messages, when a consumer leaves. Only a declaration shows one."""
        try:
            self.connection.call("queue_declare", queue=self.queue, durable=True)
        except Refused as refusal:
            # The broker compares durability first, then auto-delete, then the arguments, which all begin with x-.
            return "inequivalent arg 'x-" not in str(refusal)
        return False

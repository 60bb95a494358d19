"""Consuming and publishing on a connection."""

import contextlib
import time
from collections import deque
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from pika.channel import Channel
from pika.spec import Basic, BasicProperties

from ....broker.topology import NOT_FOUND
from ....workers import Fail
from ..brokers import Broker, find_broker, refuse_own
from .properties import ExactProperties
from .transport import POLL_SECONDS, BrokerError, NotConfirmed, Refused, Transport

_BATCH_BYTES = 8 * 2**20
_LOOK_SECONDS = 2.0
_MOST_MISSES = 3  # a quorum queue that is slow to answer, or is electing a leader, also shows no consumers


class Message(NamedTuple):
    body: bytes
    properties: BasicProperties
    delivery: Basic.Deliver | Basic.GetOk
    channel: Channel


class Depth(NamedTuple):
    messages: int
    consumers: int


@dataclass
class _Subscription:
    channel: Channel
    queue: str
    is_stream: bool  # which counts no consumers, and keeps what it has delivered
    tag: str
    quiet_since: float = field(default_factory=time.monotonic)
    misses: int = 0  # looks in a row at which the queue had no consumer, or messages that it did not deliver


def connect(broker: str, tenant: str, stopping: Callable[[], bool] = lambda: False) -> "Connection":
    """Connect to `[brokers.NAME]`; `default` is the worker's own. Use the result in a `with` statement."""
    return Connection(find_broker(broker, tenant), stopping)


class Connection(Transport):
    """Only a connection that is not `guarded` may use jobfabric's own names, so never give it one that a user chose."""

    def __init__(self, broker: Broker, stopping: Callable[[], bool] = lambda: False, *, guarded: bool = True) -> None:
        super().__init__(broker, stopping)
        self._guard: Callable[[str], None] = refuse_own if guarded else lambda _: None
        self._inbox: deque[Message] = deque()
        self._subscription: _Subscription | None = None
        self._publisher: Channel | None = None
        self._confirms = Confirms()

    def depth(self, queue: str, channel: Channel | None = None) -> Depth:
        """How many messages are ready. Fails if the queue is missing, or is one of jobfabric's own."""
        self._guard(queue)
        answer = self.call("queue_declare", channel, queue=queue, passive=True)
        return Depth(answer.message_count, answer.consumer_count)

    def subscribe(self, channel: Channel, queue: str, prefetch: int, arguments: dict[str, Any] | None = None) -> None:
        """Start a consumer, whose messages `receive` gives. A connection has one at a time."""
        self._guard(queue)

        def deliver(channel: Channel, delivery: Basic.Deliver, properties: BasicProperties, body: bytes) -> None:
            if self._is_readable(properties):
                self._inbox.append(Message(body, properties, delivery, channel))

        def cancelled(_: object) -> None:
            self._fault = self._dropped(queue)

        channel.add_on_cancel_callback(cancelled)
        self.call("basic_qos", channel, prefetch_count=prefetch)
        answer = self.call("basic_consume", channel, queue=queue, on_message_callback=deliver, arguments=arguments)
        is_stream = "x-stream-offset" in (arguments or ())
        self._subscription = _Subscription(channel, queue, is_stream, answer.consumer_tag)

    def unsubscribe(self) -> None:
        """End the consumer, and fail if its queue is gone. `receive` still gives what has arrived."""
        if subscription := self._subscription:
            self._look_at(subscription)
            self._subscription = None
            self.call("basic_cancel", subscription.channel, consumer_tag=subscription.tag)

    def receive(self, channel: Channel, wanted: int = 1, seconds: float = POLL_SECONDS) -> list[Message]:
        """What has arrived once there are `wanted` messages or some megabytes, or nothing new came for `seconds`."""
        messages: list[Message] = []
        size, deadline = 0, time.monotonic() + seconds
        while True:
            self._check(channel)
            self._watch_subscription()
            if self._inbox:
                deadline = time.monotonic() + seconds
                size += sum(len(message.body) for message in self._inbox)
                messages += self._inbox
                self._inbox.clear()
            if len(messages) >= wanted or size >= _BATCH_BYTES or time.monotonic() >= deadline:
                return messages
            self._poll()

    def consume(self, queue: str, stopping: Callable[[], bool], prefetch: int = 1) -> Iterator[Message]:
        """Each message as it comes, until `stopping`. Acknowledge every one, or the next ones do not come.

        Messages that were sent ahead are still given after the stop, since going back would count against a quorum
        queue's delivery limit. So keep `prefetch` small where a message takes long.
        """
        channel = self.open_channel()
        self.subscribe(channel, queue, prefetch)
        while not stopping():
            yield from self.receive(channel)
        self.unsubscribe()
        yield from self.receive(channel)

    def get(self, channel: Channel, queue: str) -> Message | None:
        """The message at the head, if any. This is slow, but it starts no consumer."""
        self._guard(queue)
        self._check(channel)
        answers: list[Message | None] = []

        def deliver(channel: Channel, delivery: Basic.GetOk, properties: BasicProperties, body: bytes) -> None:
            if self._is_readable(properties):
                answers.append(Message(body, properties, delivery, channel))

        def empty(_: object) -> None:
            answers.append(None)

        channel.add_callback(empty, [Basic.GetEmpty], one_shot=False)
        channel.basic_get(queue, deliver)
        self._wait(lambda: bool(answers), channel)
        channel.remove_callback(empty, [Basic.GetEmpty])
        return answers[0]

    def ack(self, message: Message, *, and_earlier: bool = False) -> None:
        self._check(message.channel)
        message.channel.basic_ack(message.delivery.delivery_tag or 0, multiple=and_earlier)

    def publish(
        self, exchange: str, key: str, body: bytes, properties: BasicProperties, *, mandatory: bool = True
    ) -> int:
        """Buffer a message and return its number. It is safe only once `confirm` has returned."""
        self._guard(exchange or key)
        if self._publisher is None:
            channel, self._confirms = self.open_channel(), Confirms()
            channel.add_on_return_callback(self._confirms.on_return)
            self.call("confirm_delivery", channel, ack_nack_callback=self._confirms.on_confirm)
            self._publisher = channel
        self._check(self._publisher)
        self._publisher.basic_publish(exchange, key, body, properties, mandatory)
        return self._confirms.expect()

    def confirm(self) -> None:
        """Wait until the broker has taken all that was published. Raises `NotConfirmed` if it has not."""
        confirms, problem = self._confirms, None
        try:
            self._wait(lambda: not confirms.outstanding, self._publisher)
        except (BrokerError, Refused) as error:
            problem = str(error)
        accepted = confirms.take_accepted()
        if problem := confirms.problem(self.broker) or problem:
            # A full quorum queue goes on refusing a channel that it refused once, until it is well below its limit.
            with contextlib.suppress(BrokerError, Fail):
                if self._publisher:
                    self.close_channel(self._publisher)
            self._publisher, self._confirms = None, Confirms()
            raise NotConfirmed(problem, accepted)

    def _watch_subscription(self) -> None:
        if not (subscription := self._subscription):
            return
        if self._inbox:
            subscription.quiet_since, subscription.misses = time.monotonic(), 0
        elif time.monotonic() - subscription.quiet_since >= _LOOK_SECONDS:
            self._look_at(subscription)

    def _look_at(self, subscription: _Subscription) -> None:
        """With a node down, RabbitMQ 3.10 may send no cancel for a deleted quorum queue.

        If someone has declared the queue again since, it has no consumer. Or, if that was at once and even on
        one node, it counts this consumer but nothing reaches it, so messages pile up.
        """
        try:
            waiting, consumers = self.depth(subscription.queue, subscription.channel)
        except Refused as refusal:
            if refusal.code != NOT_FOUND:
                raise
            raise self._dropped(subscription.queue) from None
        subscription.quiet_since = time.monotonic()
        missed = not subscription.is_stream and (waiting or not consumers)
        subscription.misses = subscription.misses + 1 if missed else 0
        if subscription.misses >= _MOST_MISSES:
            raise self._dropped(subscription.queue)

    def _dropped(self, queue: str) -> BrokerError:
        return BrokerError(f"queue {queue!r} on {self.broker} was deleted, or lost its node, while in use")

    def _is_readable(self, properties: BasicProperties) -> bool:
        """If not, the job fails and the message stays in its queue."""
        if isinstance(properties, ExactProperties) and properties.unreadable:
            self._fault = Fail(
                f"a message on {self.broker} has headers that nest too deeply to be read; remove it by hand"
            )
            return False
        return True


class Confirms:
    """Messages go by their numbers, which count from 1 as the broker's do."""

    def __init__(self) -> None:
        self.outstanding: set[int] = set()
        self._published = 0
        self._accepted: set[int] = set()
        self._rejected = False
        self._returned: Basic.Return | None = None

    def expect(self) -> int:
        """Note one more published message, and give its number."""
        self._published += 1
        self.outstanding.add(self._published)
        return self._published

    def take_accepted(self) -> set[int]:
        """The messages known to have reached a queue since the last call."""
        accepted, self._accepted = self._accepted, set()
        # A return does not say which message it is, and a returned message is confirmed too.
        return set() if self._returned else accepted

    def problem(self, broker: Broker) -> str | None:
        if self._returned:
            return (
                f"no queue on {broker} takes the routing key {self._returned.routing_key!r} from exchange "
                f"{self._returned.exchange!r}; create or bind one"
            )
        if self._rejected:
            return f"a queue on {broker} rejected a message, most likely because it is full; make room in it"
        return None

    def on_confirm(self, frame: Any) -> None:
        tag = frame.method.delivery_tag
        numbers = {number for number in self.outstanding if number <= tag} if frame.method.multiple else {tag}
        self.outstanding -= numbers
        if isinstance(frame.method, Basic.Ack):
            self._accepted |= numbers
        else:
            self._rejected = True

    def on_return(self, _: Channel, method: Basic.Return, *__: object) -> None:
        self._returned = method

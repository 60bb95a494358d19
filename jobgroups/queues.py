"""Blocking access to a named broker: consume, acknowledge, and publish with confirms.

    with connect("default", ctx.tenant) as connection:
        for message in connection.consume("orders", lambda: ctx.stopping):
            connection.publish("", "archive", message.body, message.properties)
            connection.confirm()
            connection.ack(message)

pika's I/O loop runs only while a method waits. So memory stays bounded, since nothing is read while the job works,
but the job must come back within `HEARTBEAT` seconds, or call `keep_alive`.
"""

import contextlib
import logging
import time
from collections import deque
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple, Self

import pika
from pika.adapters.select_connection import IOLoop
from pika.channel import Channel
from pika.exceptions import ChannelClosedByBroker
from pika.spec import Basic, BasicProperties

from ..workers import Fail
from .brokers import Broker, find_broker, refuse_own

# pika narrates every channel, which would bury a run's log. Whatever goes wrong is raised from here.
logging.getLogger("pika").setLevel(logging.CRITICAL)

HEARTBEAT = 300
_PATIENCE = 60.0
_TICK = 0.05
_BATCH_BYTES = 8 * 2**20


class BrokerError(Exception):
    """The broker is unreachable, silent or full. That may pass, so the run's retries apply."""


class Refused(Fail):
    """The broker refused a request, and would again."""

    def __init__(self, message: str, code: int) -> None:
        super().__init__(message)
        self.code = code


class NotConfirmed(BrokerError):
    """The broker did not take every message. `accepted` holds the numbers, from `publish`, of those it did take."""

    def __init__(self, message: str, accepted: set[int]) -> None:
        super().__init__(message)
        self.accepted = accepted


class Message(NamedTuple):
    body: bytes
    properties: BasicProperties
    delivery: Basic.Deliver | Basic.GetOk
    channel: Channel


class Depth(NamedTuple):
    messages: int
    consumers: int


def connect(broker: str, tenant: str, stopping: Callable[[], bool] = bool) -> "Connection":
    """Connect to `[brokers.NAME]`; `default` is the worker's own. Use the result in a `with` statement."""
    return Connection(find_broker(broker, tenant), stopping)


class Connection:
    """One connection, for one thread. An alarm on the broker stalls all that a publishing connection sends.

    `stopping` cuts the wait for such an alarm short. Only a connection that is not `guarded` may use the names that
    belong to jobfabric, so it must never be given a name that a user chose.
    """

    def __init__(self, broker: Broker, stopping: Callable[[], bool] = bool, *, guarded: bool = True) -> None:
        self.broker = broker
        self._stopping = stopping
        self._guard: Callable[[str], None] = refuse_own if guarded else lambda _: None
        self._blocked = False
        self._inbox: deque[Message] = deque()
        self._closed: dict[Channel, BaseException] = {}
        self._fault: Exception | None = None
        self._publisher: Channel | None = None
        self._published = 0
        self._unconfirmed: set[int] = set()
        self._accepted: set[int] = set()
        self._rejected = False
        self._returned: Basic.Return | None = None
        parameters = broker.parameters()
        parameters.heartbeat = HEARTBEAT
        parameters.client_properties = {"connection_name": "jobfabric job"}
        self._loop = IOLoop()
        self._loop.activate_poller()
        self._pika = pika.SelectConnection(parameters, None, self._on_lost, self._on_lost, self._loop)
        self._pika.add_on_connection_blocked_callback(self._on_alarm)
        self._pika.add_on_connection_unblocked_callback(self._on_alarm)
        try:
            self._wait(lambda: self._pika.is_open)
        except BrokerError:
            self._loop.close()
            raise

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        """Close; whatever was not acknowledged goes back to its queue."""
        if self._pika.is_open:
            self._pika.close()
        self._fault = None
        with contextlib.suppress(BrokerError):
            self._wait(lambda: self._pika.is_closed, patience=0 if self._blocked else 10)
        self._loop.close()

    def open_channel(self) -> Channel:
        channel = self._pika.channel() if self._pika.is_open else None
        if channel is None:
            raise self._fault or BrokerError(f"the connection to {self.broker} is closed")
        channel.add_on_close_callback(self._closed.__setitem__)
        # pika discards a message whose headers it cannot decode, by calling this. Such a message must stay.
        channel.basic_reject = self._on_unreadable  # type: ignore[method-assign]
        self._wait(lambda: channel.is_open, channel)
        return channel

    def close_channel(self, channel: Channel) -> None:
        if channel.is_open:
            channel.close()
            self._wait(lambda: channel.is_closed)
        self._closed.pop(channel, None)

    def call(self, method: str, channel: Channel | None = None, /, **arguments: Any) -> Any:
        """Call a pika channel method, such as `queue_declare`, and return the broker's answer.

        Without a channel it takes a spare one, since a refusal closes the channel that it came on.
        """
        if channel is None:
            spare = self.open_channel()
            try:
                return self.call(method, spare, **arguments)
            finally:
                self.close_channel(spare)
        answers: list[Any] = []
        self._check(channel)
        getattr(channel, method)(callback=answers.append, **arguments)
        self._wait(lambda: bool(answers), channel)
        return answers[0].method

    def depth(self, queue: str, channel: Channel | None = None) -> Depth:
        """How many messages are ready. Fails if the queue is missing, or is one of jobfabric's own."""
        self._guard(queue)
        answer = self.call("queue_declare", channel, queue=queue, passive=True)
        return Depth(answer.message_count, answer.consumer_count)

    def subscribe(self, channel: Channel, queue: str, prefetch: int, arguments: dict[str, Any] | None = None) -> str:
        """Start a consumer, whose messages `receive` gives, and return its tag."""
        self._guard(queue)

        def deliver(channel: Channel, delivery: Basic.Deliver, properties: BasicProperties, body: bytes) -> None:
            self._inbox.append(Message(body, properties, delivery, channel))

        def cancelled(_: object) -> None:
            self._fault = BrokerError(f"queue {queue!r} on {self.broker} was deleted, or lost its node, while in use")

        channel.add_on_cancel_callback(cancelled)
        self.call("basic_qos", channel, prefetch_count=prefetch)
        answer = self.call("basic_consume", channel, queue=queue, on_message_callback=deliver, arguments=arguments)
        return str(answer.consumer_tag)

    def receive(self, channel: Channel, wanted: int = 1, seconds: float = _TICK) -> list[Message]:
        """What has arrived once there are `wanted` messages or some megabytes, or nothing new came for `seconds`."""
        messages: list[Message] = []
        size, deadline = 0, time.monotonic() + seconds
        while True:
            self._check(channel)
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
        tag = self.subscribe(channel, queue, prefetch)
        while not stopping():
            yield from self.receive(channel)
        self.call("basic_cancel", channel, consumer_tag=tag)
        yield from self.receive(channel)

    def get(self, channel: Channel, queue: str) -> Message | None:
        """The message at the head, if any. This is slow, but it starts no consumer."""
        self._guard(queue)
        self._check(channel)
        answers: list[Message | None] = []

        def deliver(channel: Channel, delivery: Basic.GetOk, properties: BasicProperties, body: bytes) -> None:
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

    def keep_alive(self) -> None:
        """Send what is buffered, such as acknowledgements, and a heartbeat if one is due."""
        self._poll(0)
        self._check(None)

    def publish(
        self, exchange: str, key: str, body: bytes, properties: BasicProperties, *, mandatory: bool = True
    ) -> int:
        """Buffer a message and return its number. It is safe only once `confirm` has returned."""
        self._guard(exchange or key)
        if self._publisher is None:
            channel = self.open_channel()
            channel.add_on_return_callback(self._on_return)
            self.call("confirm_delivery", channel, ack_nack_callback=self._on_confirm)
            self._publisher, self._published = channel, 0
        self._check(self._publisher)
        self._publisher.basic_publish(exchange, key, body, properties, mandatory)
        self._published += 1
        self._unconfirmed.add(self._published)
        return self._published

    def confirm(self) -> None:
        """Wait until the broker has taken all that was published. Raises `NotConfirmed` if it has not."""
        problem = None
        try:
            self._wait(lambda: not self._unconfirmed, self._publisher)
        except (BrokerError, Refused) as error:
            problem = str(error)
            self._unconfirmed.clear()
        accepted, self._accepted = self._accepted, set()
        if returned := self._returned:
            # A return does not say which message it is, and a returned message is confirmed too.
            accepted = set()
            problem = (
                f"no queue on {self.broker} takes the routing key {returned.routing_key!r} from exchange "
                f"{returned.exchange!r}; create or bind one"
            )
        elif self._rejected:
            problem = f"a queue on {self.broker} rejected a message, most likely because it is full; make room in it"
        self._returned, self._rejected = None, False
        if problem:
            # A full quorum queue goes on refusing a channel that it refused once, until it is well below its limit.
            with contextlib.suppress(BrokerError, Fail):
                if self._publisher:
                    self.close_channel(self._publisher)
            self._publisher = None
            raise NotConfirmed(problem, accepted)

    def _on_confirm(self, frame: Any) -> None:
        tag = frame.method.delivery_tag
        numbers = {number for number in self._unconfirmed if number <= tag} if frame.method.multiple else {tag}
        self._unconfirmed -= numbers
        if isinstance(frame.method, Basic.Ack):
            self._accepted |= numbers
        else:
            self._rejected = True

    def _on_return(self, _: Channel, method: Basic.Return, *__: object) -> None:
        self._returned = method

    def _on_alarm(self, _: object, frame: Any) -> None:
        self._blocked = isinstance(frame.method, pika.spec.Connection.Blocked)

    def _on_unreadable(self, *_: object, **__: object) -> None:
        self._fault = Fail(f"a message on {self.broker} has headers that nest too deeply to be read; remove it by hand")

    def _on_lost(self, _: object, reason: BaseException) -> None:
        self._fault = BrokerError(
            f"no connection to {self.broker}: {reason!r}; check the broker, its URL and the login"
        )

    def _check(self, channel: Channel | None) -> None:
        if self._fault:
            raise self._fault
        if channel is None or channel not in self._closed:
            return
        reason = self._closed[channel]
        if not isinstance(reason, ChannelClosedByBroker):
            raise BrokerError(f"{self.broker} closed a channel: {reason!r}")
        remedies = {403: "; check the login's permissions", 404: "; create it, or correct the name"}
        raise Refused(f"{self.broker}: {reason.reply_text}{remedies.get(reason.reply_code, '')}", reason.reply_code)

    def _wait(self, done: Callable[[], bool], channel: Channel | None = None, patience: float = _PATIENCE) -> None:
        deadline = time.monotonic() + patience
        while not done():
            self._check(channel)
            if time.monotonic() > deadline or (self._blocked and self._stopping()):
                raise BrokerError(f"{self.broker} gives no answer; look for a memory or disk alarm there")
            self._poll()

    def _poll(self, seconds: float = _TICK) -> None:
        alarm = self._loop.call_later(seconds, lambda: None)
        self._loop.poll()
        self._loop.process_timeouts()
        self._loop.remove_timeout(alarm)

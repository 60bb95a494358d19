"""What a job must remember between runs: one JSON value, kept on the broker so that every worker finds it."""

import json
import secrets
from abc import ABC, abstractmethod
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from pika.spec import PERSISTENT_DELIVERY_MODE, BasicProperties

from ...broker.topology import queue_type_arguments
from .brokers import Broker, own_name
from .queues import BrokerError, Connection, Message
from .side_queues import exists

_QUEUE_ARGUMENTS = {
    **queue_type_arguments(replicated=True),  # only a quorum queue has a message on disk before it confirms
    "x-max-length": 1,
    "x-expires": 400 * 24 * 3600 * 1000,  # outlasts a yearly schedule
}
_STREAM_ARGUMENTS = {"x-queue-type": "stream", "x-stream-max-segment-size-bytes": 50_000, "x-max-length-bytes": 200_000}
_STREAM_PREFETCH = 1000
_STREAM_SECONDS = 30.0


class Bookmark(ABC):
    def __init__(self, connection: Connection, name: str, queue: str, arguments: dict[str, Any]) -> None:
        self.connection = connection
        self.name = name  # begins that of every queue which may hold it
        self._queue = queue
        connection.call("queue_declare", queue=queue, durable=True, arguments=arguments)

    @abstractmethod
    def load(self) -> Any:
        """The value that was saved last, or None."""

    @abstractmethod
    def save(self, value: object) -> None: ...

    def _append(self, body: bytes, message_id: str | None = None) -> None:
        properties = BasicProperties("application/json", delivery_mode=PERSISTENT_DELIVERY_MODE, message_id=message_id)
        self.connection.publish("", self._queue, body, properties)
        self.connection.confirm()


class _QueueBookmark(Bookmark):
    """The only message of a queue. It is always replaced, and never handed back or pushed out.

    So a policy's `delivery-limit` and `overflow` never come into play. Its `message-ttl` and `expires` do.
    """

    def __init__(self, connection: Connection, name: str) -> None:
        super().__init__(connection, name, name, _QUEUE_ARGUMENTS)
        self._channel = connection.open_channel()

    def load(self) -> Any:
        if not (held := self._take_all()):
            return None
        self._replace(held, held[-1].body)
        return json.loads(held[-1].body)

    def save(self, value: object) -> None:
        self._replace(self._take_all(), json.dumps(value).encode())

    def _take_all(self) -> list[Message]:
        """After a crash, an older value may still lie ahead of the last."""
        return list(iter(lambda: self.connection.get(self._channel, self._queue), None))

    def _replace(self, held: list[Message], body: bytes) -> None:
        self._append(body)
        if held:
            self.connection.ack(held[-1], and_earlier=True)
            self.connection.keep_alive()


class _StreamBookmark(Bookmark):
    """The last value in a short stream, which no policy can take away."""

    def __init__(self, connection: Connection, name: str) -> None:
        stream = f"{name}.stream"
        self._is_new = not exists(connection, stream)  # then this node may not be ready to read it yet
        super().__init__(connection, name, stream, _STREAM_ARGUMENTS)

    def load(self) -> Any:
        # After a crash during a load, the last chunk holds no value.
        value = None if self._is_new else self._last_value("last") or self._last_value("first")
        if value is None and exists(self.connection, self.name):  # where release 0.1 kept it
            value = _QueueBookmark(self.connection, self.name).load()
        if value is not None:
            self.save(value)  # into the newest segment, which retention always keeps
        return value

    def save(self, value: object) -> None:
        self._append(json.dumps(value).encode())

    def _last_value(self, start: str) -> Any:
        """A stream does not tell where it ends, so this reads as far as an empty message that it has just added."""
        channel, end, last = self.connection.open_channel(), secrets.token_hex(8), b"null"
        self.connection.subscribe(channel, self._queue, _STREAM_PREFETCH, {"x-stream-offset": start})
        self._append(b"", end)
        while messages := self.connection.receive(channel, seconds=_STREAM_SECONDS):
            for message in messages:
                if message.properties.message_id == end:
                    self.connection.close_channel(channel)
                    return json.loads(last)
                last = message.body or last
            self.connection.ack(messages[-1], and_earlier=True)
        raise BrokerError(f"the stream {self._queue!r} on {self.connection.broker} delivers nothing")


@contextmanager
def open_bookmark(broker: Broker, *identity: str, in_stream: bool = False) -> Iterator[Bookmark]:
    """`in_stream` is the safer place, but some hosted brokers have no streams."""
    with Connection(broker, guarded=False) as connection:
        yield (_StreamBookmark if in_stream else _QueueBookmark)(connection, own_name("bookmark", *identity))

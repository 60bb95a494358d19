"""The `streams` group: each message of a queue or stream becomes a run."""

import base64
import hashlib
import json
import secrets
import zlib
from dataclasses import dataclass
from datetime import datetime
from typing import Annotated, Any, Literal

from pydantic import AwareDatetime, Field

from ..workers import Context, Fail, JobGroup
from .broker_support.bookmarks import Bookmark, open_bookmark
from .broker_support.brokers import OWN_BROKER, BrokerName, QueueName
from .broker_support.forwarding import PARKED_SUFFIX, Forwarder
from .broker_support.queues import BrokerError, Connection, Message, connect
from .broker_support.reading import Reader, kind_of
from .broker_support.side_queues import fail_if_set_aside
from .broker_support.windows import WINDOW_RETRIES

streams = JobGroup("streams", "Turn messages into runs")

_BATCH = 250
_IDLE_SECONDS = 0.1
_PEEK_SECONDS = 5.0
_MAX_LEFT_OVER = 4 * _BATCH
_DELIVERY_HEADERS = ("x-delivery-count", "x-acquired-count", "x-stream-offset")

Encoding = Literal["text", "json", "base64"]


@streams.job(window=True, retries=WINDOW_RETRIES)
def activate(
    ctx: Context,
    source: Annotated[QueueName, Field(description="A queue or a stream")],
    job: Annotated[str, Field(pattern=r"^[a-z0-9_-]{1,64}/[a-z0-9_-]{1,64}$", description="As group/job")],
    params: Annotated[dict[str, Any] | None, Field(description="For every run; a message cannot change them")] = None,
    body_parameter: Annotated[
        str | None, Field(description="The parameter that gets the body. Without it, the body is a JSON object of them")
    ] = None,
    encoding: Annotated[Encoding, Field(description="How `body_parameter` gets the body")] = "text",
    headers_parameter: Annotated[str | None, Field(description="The parameter that gets the headers")] = None,
    since: Annotated[AwareDatetime | None, Field(description="Where a stream is first read; default its start")] = None,
    broker: BrokerName = OWN_BROKER,
) -> dict[str, int]:
    """Make one run of a job from each message, for as long as the window is open."""
    template = _RunTemplate(job, params or {}, body_parameter, encoding, headers_parameter)
    with connect(broker, ctx.tenant) as connection:
        is_stream = kind_of(connection, source) == "stream"
        with open_bookmark(connection.broker, ctx.tenant, "activate", source, job, in_stream=is_stream) as bookmark:
            window = _Window(ctx, connection, source, template, bookmark)
            if is_stream:
                window.follow_stream(since)
            else:
                window.drain_queue()
        fail_if_set_aside(ctx, connection, source + PARKED_SUFFIX, window.parked, f"made {window.runs} runs")
    if window.dropped:
        raise Fail(
            f"made {window.runs} runs, but {source!r} had dropped messages before they were read; "
            "lengthen its retention, or open the window more often"
        )
    return {"runs": window.runs, "parked": window.parked}


@dataclass(frozen=True)
class _RunTemplate:
    job: str
    fixed: dict[str, Any]
    body_parameter: str | None
    encoding: Encoding
    headers_parameter: str | None

    def params(self, message: Message) -> dict[str, Any]:
        """Raises ValueError if the body cannot be read as asked."""
        params = {self.body_parameter: self._body(message.body)} if self.body_parameter else json.loads(message.body)
        if not isinstance(params, dict):
            raise ValueError("the body is no JSON object; set `body_parameter` to pass it as one value")
        if self.headers_parameter:
            headers = (message.properties.headers or {}).items()
            lasting = {str(name): value for name, value in headers if name not in _DELIVERY_HEADERS}
            params[self.headers_parameter] = json.loads(json.dumps(lasting, default=str, skipkeys=True))
        return params | self.fixed

    def _body(self, body: bytes) -> object:
        if self.encoding == "base64":
            return base64.b64encode(body).decode()
        return json.loads(body) if self.encoding == "json" else body.decode()


def _offset(message: Message) -> int:
    return int((message.properties.headers or {})["x-stream-offset"])


class _Window:
    """Makes runs, waits until they are committed, and only then lets go of their messages.

    If the worker dies in between, the messages come again, so each must get the same run key again. A stream's
    offset or a message's id gives one. Other messages get a random key, which is first written to the bookmark.
    """

    def __init__(
        self, ctx: Context, connection: Connection, source: str, template: _RunTemplate, bookmark: Bookmark
    ) -> None:
        self.runs = self.parked = 0
        self._ctx = ctx
        self._connection = connection
        self._source = source
        self._template = template
        self._bookmark = bookmark
        self._saved = bookmark.load() or {}
        # The stream has dropped messages before they were read. An earlier attempt may have been the one to notice.
        self.dropped: bool = self._saved.get("dropped_in") == ctx.run_id

    def drain_queue(self) -> None:
        reader = Reader(self._connection, self._source, lambda: self._ctx.stopping)
        channel = self._connection.open_channel()
        left_over: list[list[str]] = self._saved.get("keys", [])[-_MAX_LEFT_OVER:]
        while not self._ctx.stopping:
            waiting = self._connection.depth(self._source, channel).messages
            messages = [each for batch in reader.take(channel, _BATCH) for each in batch] if waiting else []
            if not messages:
                self._bookmark.connection.keep_alive()
                self._ctx.wait_for_stop(_IDLE_SECONDS)
                continue
            keys = [self._key(message, left_over) for message in messages]
            random_keys = [
                key for key, message in zip(keys, messages, strict=True) if not message.properties.message_id
            ]
            if random_keys:
                self._bookmark.save({"keys": left_over + random_keys})
            self._enqueue(messages, keys)
            self._connection.ack(messages[-1], and_earlier=True)
            if random_keys:
                self._connection.depth(self._source, channel)  # its answer shows that the acknowledgement has arrived
                self._bookmark.save({"keys": left_over})

    def follow_stream(self, since: datetime | None) -> None:
        expected = self._saved.get("offset")
        start: datetime | int | str = "first"
        if expected and self._goes_on_at(expected):
            start = expected
        elif expected is None and since and since.timestamp() > 0:  # AMQP has no timestamp before 1970
            start = since
        channel = self._connection.open_channel()
        self._connection.subscribe(channel, self._source, _BATCH, {"x-stream-offset": start})
        while not self._ctx.stopping:
            messages = self._connection.receive(channel, _BATCH, seconds=0) or self._connection.receive(channel)
            self._bookmark.connection.keep_alive()
            if not messages:
                continue
            offsets = list(map(_offset, messages))
            if expected is not None and offsets[0] < expected:
                # Not a `Fail`, since a broker that was merely slow to show the last message passes a retry.
                raise BrokerError(
                    f"{self._source!r} lacks the message that was read last, so it seems to have been made anew; "
                    f"to read it from its start, delete the queues whose names begin {self._bookmark.name!r}"
                )
            # The broker's own entries have offsets too, and one opens each segment. So a gap alone proves nothing.
            if expected is not None and offsets[0] > expected + 1 and self._first_offset() > expected + 1:
                self._ctx.log.warning("%s no longer has the offsets %d to %d", self._source, expected, offsets[0] - 1)
                self.dropped = True
            keys = [[self._digest(message), str(offset)] for message, offset in zip(messages, offsets, strict=True)]
            self._enqueue(messages, keys)
            expected = offsets[-1] + 1
            dropped_in = self._ctx.run_id if self.dropped else None
            self._bookmark.save({"offset": expected, "crc": zlib.crc32(messages[-1].body), "dropped_in": dropped_in})
            self._connection.ack(messages[-1], and_earlier=True)

    def _goes_on_at(self, offset: int) -> bool:
        """Whether this is still the bookmark's stream. A new one would silently skip as many messages."""
        if not (last := self._peek(offset - 1)):
            return False
        return _offset(last) >= offset or self._saved.get("crc") in (None, zlib.crc32(last.body))

    def _first_offset(self) -> int:
        """That of the oldest message which the stream still has."""
        return _offset(oldest) if (oldest := self._peek("first")) else 0

    def _peek(self, start: int | str) -> Message | None:
        with Connection(self._connection.broker) as connection:
            channel = connection.open_channel()
            connection.subscribe(channel, self._source, 1, {"x-stream-offset": start})
            return next(iter(connection.receive(channel, seconds=_PEEK_SECONDS)), None)

    def _key(self, message: Message, left_over: list[list[str]]) -> list[str]:
        """A digest, and what tells this message from others with that digest. Takes a used key out of `left_over`."""
        digest = self._digest(message)
        if message.properties.message_id:
            return [digest, str(message.properties.message_id)]
        for key in reversed(left_over if message.delivery.redelivered else []):
            if key[0] == digest:
                left_over.remove(key)
                return key
        return [digest, secrets.token_hex(12)]

    def _digest(self, message: Message) -> str:
        origin = f"{self._connection.broker.name}/{self._source}/".encode()
        return hashlib.sha256(origin + message.body).hexdigest()[:24]

    def _enqueue(self, messages: list[Message], keys: list[list[str]]) -> None:
        unfit = []
        for message, key in zip(messages, keys, strict=True):
            try:
                self._ctx.enqueue(self._template.job, self._template.params(message), key=json.dumps(key))
            except (ValueError, RecursionError) as error:
                self._ctx.log.warning("a message cannot become a run: %s", error)
                unfit.append(message)
        self._ctx.flush()
        self.runs += len(messages) - len(unfit)
        if unfit:
            with Connection(self._connection.broker, lambda: self._ctx.stopping) as publisher:
                queue = Forwarder(publisher, self._source).park(unfit)
            self.parked += len(unfit)
            self._ctx.log.warning("%d such messages are now in the queue %s", len(unfit), queue)

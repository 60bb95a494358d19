"""One pass over the messages that a queue held when the job began: some are taken out, the others stay, in order.

On a classic queue those that stay are held unacknowledged, and regain their places when their channel closes. On a
quorum queue that would use up their delivery limit. There they are published to the tail again, and a pass that
has begun to do so always goes all the way round, since only that restores the order.
"""

import copy
import secrets
import time
from collections.abc import Sequence
from contextlib import ExitStack
from dataclasses import dataclass

from pika.channel import Channel
from pika.spec import BasicProperties

from ...workers import Context, Fail
from ..support.selector import Selector
from .forwarding import Forwarder
from .queues import BrokerError, Connection, Message
from .reading import ROUND_MESSAGES, Reader

MAX_HELD = 1_000_000
_JMS_DEFAULT_PRIORITY = 4
_PASS_HEADER = "x-jobfabric-pass"
_DEADLINE_HEADER = "x-jobfabric-expires-at"
_PRIORITIES_SINCE = 4  # the version of RabbitMQ from which quorum queues have them


@dataclass
class Tally:
    selected: int = 0
    kept: int = 0
    expired: int = 0  # or taken by another consumer: from here the two look the same


def scan(
    ctx: Context,
    source: Connection,
    queue: str,
    selector: Selector,
    *,
    target: Forwarder | None = None,
    limit: int | None = None,
    dry_run: bool = False,
) -> Tally:
    """Move the selected messages to the target, or delete them if there is none.

    After an exception, close `source`, which may still hold messages.
    """
    reader = Reader(source, queue, lambda: ctx.stopping)
    reader.settle_depth()
    depth = reader.depth
    if dry_run and selector.selects_all and not reader.ahead:
        selected = min(depth, limit or depth)
        return Tally(selected, depth - selected)
    with ExitStack() as stack:
        tail = None
        if reader.kind != "classic" and depth:
            tail = Forwarder(stack.enter_context(Connection(source.broker, lambda: ctx.stopping)), queue)
        return _Pass(ctx, reader, tail, selector, target, limit or depth, dry_run).run(depth)


class _Pass:
    def __init__(
        self,
        ctx: Context,
        reader: Reader,
        tail: Forwarder | None,
        selector: Selector,
        target: Forwarder | None,
        limit: int,
        dry_run: bool,
    ) -> None:
        self._ctx = ctx
        self._reader = reader
        self._source = reader.connection
        self._tail = tail
        self._selector = selector
        self._target = target
        self._limit = limit
        self._dry_run = dry_run
        self._tally = Tally()
        self._error: Exception | None = None
        self._channels = [self._source.open_channel()]
        self._held = 0  # on the newest channel
        self._put_back = 0
        self._marker = PassMarker(reader.depth) if tail and self._source.version >= _PRIORITIES_SINCE else None

    def run(self, depth: int) -> Tally:
        remaining = depth
        while remaining > 0 and (self._is_selecting() or self._put_back or self._reader.ahead):
            most = remaining
            if self._selector.selects_all and not self._put_back:  # then nothing past the limit need be touched
                most = min(most, self._limit - self._tally.selected)
            verdicts = self._round(most)
            remaining = self._recount(remaining - len(verdicts), verdicts)
            self._ctx.progress(1 - remaining / depth)
        for channel in self._channels:
            # Fails if the broker has closed it, as after `consumer_timeout`. Its messages were then read twice, in
            # place of the last ones.
            self._source.depth(self._reader.queue, channel)
            self._source.close_channel(channel)
        if self._error:
            self._ctx.log.error("%s: the pass ended early, after %d messages", self._reader.queue, self._tally.selected)
            raise self._error
        self._tally.kept = depth - self._tally.expired - self._tally.selected
        return self._tally

    def _is_selecting(self) -> bool:
        return not self._error and not self._ctx.stopping and self._tally.selected < self._limit

    def _round(self, most: int) -> list[bool]:
        """Read and settle one round. Returns, for each of its messages, whether it was selected."""
        channel = self._channel()
        verdicts: list[bool] = []
        done: list[Message] = []
        for batch in self._reader.take(channel, most):
            if self._marker:
                self._marker.note(batch)
            selected = self._dispose(self._select(batch))
            self._tally.selected += len(selected)
            verdicts += [id(message) in selected for message in batch]
            gone = set() if self._dry_run else selected
            if self._tail:
                self._put_at_tail(self._tail, [message for message in batch if id(message) not in gone])
            done += [message._replace(body=b"") for message in batch if self._tail or id(message) in gone]
        self._held += len(verdicts) - len(done)
        if self._held:
            for message in done:
                self._source.ack(message)
        elif done:
            self._source.ack(done[-1], and_earlier=True)
        return verdicts

    def _channel(self) -> Channel:
        # The broker searches a channel's held messages at every acknowledgement, so no channel may hold many.
        if self._held >= ROUND_MESSAGES:
            self._channels.append(self._source.open_channel())
            self._held = 0
        return self._channels[-1]

    def _select(self, batch: list[Message]) -> list[Message]:
        # A stop waits for the end of the round, unless putting back has begun: what has arrived is best dealt with.
        if self._error or (self._put_back and self._ctx.stopping):
            return []
        if not self._selector.selects_all:
            batch = [message for message in batch if self._selector.matches(selector_values(message.properties))]
        return batch[: self._limit - self._tally.selected]

    def _dispose(self, selected: list[Message]) -> set[int]:
        """The identities of the messages that may now leave the source."""
        refused: Sequence[Message] = ()
        if self._target and not self._error and not self._dry_run:
            try:
                refused, self._error = self._target.send(selected)
            except (BrokerError, Fail) as error:
                refused, self._error = selected, error
        return set(map(id, selected)) - set(map(id, refused))

    def _put_at_tail(self, tail: Forwarder, staying: list[Message]) -> None:
        copies = [with_deadline(message, time.time()) for message in staying]
        refused, _ = tail.send(list(map(self._marker.mark, copies)) if self._marker else copies)
        if refused:
            refused, _ = tail.send(refused)
        self._put_back += len(staying) - len(refused)
        if refused:
            parked = tail.park(refused)
            self._error = Fail(f"{tail.queue!r} is too full to take its own messages back; move them from {parked!r}")

    def _recount(self, remaining: int, verdicts: list[bool]) -> int:
        """How many of the first messages are still to come. Expired ones count until they reach the head."""
        depth = self._source.depth(self._reader.queue, self._channels[-1]).messages
        if self._tail and not depth and verdicts and remaining > 0:
            return remaining  # a quorum queue that is slow to answer also says 0, so only an empty round proves it
        there = depth - self._put_back
        if not self._tail and len(self._channels) * ROUND_MESSAGES > MAX_HELD and min(remaining, there) > 0:
            self._error = Fail(f"{self._reader.queue!r} has over {MAX_HELD:,} messages that stay; shorten it first")
        if self._marker and self._marker.came_back and there >= 0:  # with less there, the others had merely gone
            self._error = self._error or Fail(
                f"{self._reader.queue!r} has messages of several priorities, and those put back hid the lower ones; "
                "move them all to a classic queue, and select there"
            )
        if there < 0 and not self._reader.other_consumers:
            self._realign(-there, depth, verdicts)
            self._tally.expired += remaining - there
            return 0
        still = max(0, min(remaining, there))
        self._tally.expired += remaining - still
        if not still and self._put_back and there > 0:
            self._ctx.log.warning("%s: messages that came during the pass are among the older ones", self._reader.queue)
        return still

    def _realign(self, overshoot: int, length: int, verdicts: list[bool]) -> None:
        """Expiries let the last round run on into the messages that were put back. Go all the way round again."""
        self._tally.selected -= sum(verdicts[-overshoot:]) if self._dry_run else 0
        self._limit = self._tally.selected
        rest = -overshoot % length if length else 0
        while rest > 0 and (count := len(self._round(rest))):
            rest -= count


class PassMarker:
    """Tells when a pass reads its own copies: it marks the first that it puts back at each priority."""

    def __init__(self, depth: int) -> None:
        self.came_back = False
        self._unread = depth
        self._id = secrets.token_hex(8)
        self._priorities: set[int | None] = set()

    def mark(self, message: Message) -> Message:
        if self._unread <= 0 or message.properties.priority in self._priorities:
            return message
        self._priorities.add(message.properties.priority)
        return _with_header(message, _PASS_HEADER, self._id)

    def note(self, read: list[Message]) -> None:
        """Takes the marks off, those of earlier passes too."""
        self._unread -= len(read)
        for headers in filter(None, (message.properties.headers for message in read)):
            self.came_back |= headers.pop(_PASS_HEADER, None) == self._id


def with_deadline(message: Message, now: float) -> Message:
    """Publishing restarts a time to live. The first pass notes the deadline, so that later ones cannot extend it."""
    if message.properties.expiration is None:
        return message
    milliseconds = int(now * 1000)
    deadline = milliseconds + int(message.properties.expiration)
    if isinstance(noted := (message.properties.headers or {}).get(_DEADLINE_HEADER), int):
        deadline = min(noted, deadline)
    message = _with_header(message, _DEADLINE_HEADER, deadline)
    message.properties.expiration = str(max(0, deadline - milliseconds))
    return message


def _with_header(message: Message, name: str, value: object) -> Message:
    properties = copy.copy(message.properties)
    properties.headers = (properties.headers or {}) | {name: value}
    return message._replace(properties=properties)


def selector_values(properties: BasicProperties) -> dict[str, object]:
    """The standard properties, under their AMQP and their JMS names, and the headers, which win a clash."""
    return {
        **vars(properties),
        "headers": None,
        "expiration": int(properties.expiration) if properties.expiration else None,
        "JMSCorrelationID": properties.correlation_id,
        "JMSDeliveryMode": "PERSISTENT" if properties.delivery_mode == 2 else "NON_PERSISTENT",
        "JMSMessageID": properties.message_id,
        "JMSPriority": _JMS_DEFAULT_PRIORITY if properties.priority is None else properties.priority,
        "JMSTimestamp": None if properties.timestamp is None else properties.timestamp * 1000,
        "JMSType": properties.type,
        "JMSXAppID": properties.app_id,
        "JMSXUserID": properties.user_id,
        **(properties.headers or {}),
    }

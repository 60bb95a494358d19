"""The bus on RabbitMQ."""

import asyncio
import math
import time
from collections.abc import Callable, Collection, Sequence

from pika.spec import PERSISTENT_DELIVERY_MODE, TRANSIENT_DELIVERY_MODE, BasicProperties

from . import topology
from .address import parse_address
from .bus import BusError, Delivery, HistoryMessage
from .connecting import Refused, log
from .connection import BLOCKED, NoAnswer, ReconnectingConnection, ReopeningChannel
from .consumer import Consumer, Received
from .membership import Membership
from .messages import MAX_REASON_CHARS
from .publisher import ConfirmingPublisher, Publisher, Receipt
from .topology import COMMANDS, HISTORY, REPORTS, SET_ASIDE

HISTORY_WINDOW = 500  # messages that await their confirms together
JSON = "application/json"

_COMMAND_PROPERTIES = BasicProperties(JSON, delivery_mode=TRANSIENT_DELIVERY_MODE)


class HistoryRefusals:
    """Tells apart two causes for which a quorum queue refuses history.

    A queue that is electing a leader soon takes messages again, so they must be sent again. A full or dead one may
    never, and must not hold up the other observers. It counts as such until what it refused is taken again.
    """

    ELECTION_SECONDS = 10.0
    REMEMBERED_WINDOWS = 100

    def __init__(self) -> None:
        self._since = math.inf
        self._refused: list[frozenset[str]] = []  # the keys of the latest windows that it refused, in part or whole
        self._warned = False

    def note_taken(self, keys: Collection[str]) -> None:
        if any(window.issubset(keys) for window in self._refused):
            self._since, self._refused, self._warned = math.inf, [], False

    def may_be_election(self, keys: Collection[str], now: float) -> bool:
        """Note that a window with these keys was refused."""
        self._refused = [*self._refused[1 - self.REMEMBERED_WINDOWS :], frozenset(keys)]
        self._since = min(self._since, now)
        if now - self._since < self.ELECTION_SECONDS:
            return True
        if not self._warned:
            self._warned = True
            log.warning(
                "an observer's queue refuses history, and misses it from now on. If it is full, delete it, or give "
                "the queues that begin `jobfabric.` a policy without `overflow: reject-publish`"
            )
        return False


class AmqpBus:
    """`url` is one AMQP URL, or those of a cluster's nodes with commas between. A malformed one is a `ValueError`."""

    def __init__(self, url: str) -> None:
        self._address = parse_address(url)
        self.virtual_host = self._address.nodes[0].virtual_host
        # Two connections, because a broker that is short of memory stops reading from those that publish.
        self._publishing = ReconnectingConnection(self._address, "publishing")
        self._consuming = ReconnectingConnection(self._address, "consuming")
        self._reports = ConfirmingPublisher(self._publishing, REPORTS)
        self._set_aside = ConfirmingPublisher(self._publishing, SET_ASIDE)
        self._history = ConfirmingPublisher(self._publishing, HISTORY, [topology.declare_exchange(HISTORY)])
        self._commands = Publisher(self._publishing, COMMANDS)
        self._consumers: list[Consumer] = []
        self._sessions: list[Consumer] = []  # those among them that consume commands
        self._memberships: list[Membership] = []
        self._questions = ReopeningChannel(self._consuming)
        self._asking = asyncio.Lock()  # a no closes the channel
        self._refusals = HistoryRefusals()

    async def open(self) -> None:
        try:
            await self._publishing.open()
            await self._consuming.open()
        except BaseException:
            await self.close()
            raise

    async def close(self) -> None:
        consumers, self._consumers, self._sessions = self._consumers, [], []
        await asyncio.gather(*(consumer.stop() for consumer in consumers))
        memberships, self._memberships = self._memberships, []
        await asyncio.gather(*(membership.stop() for membership in memberships))
        await asyncio.gather(self._publishing.close(), self._consuming.close())

    @property
    def connected(self) -> bool:
        return self._publishing.connected and self._consuming.connected and self._admitted

    async def join(self, fabric: str, scheduler: str) -> None:
        membership = Membership(self._consuming, fabric, scheduler)
        await membership.start()
        self._memberships.append(membership)

    async def sees(self, scheduler: str) -> bool:
        try:
            async with self._asking:
                await self._questions.perform([topology.find_scheduler(scheduler)])
        except Refused as error:
            if error.code != topology.NOT_FOUND:
                raise
            return False
        return True

    async def consume_reports(self, receive: Callable[[Delivery], None]) -> None:
        def deliver(message: Received) -> None:
            user = message.properties.user_id
            receive(Delivery(message.body, None if user is None else str(user), message.ack))

        setup = topology.report_queue(self._address.replicated)
        await self._start(Consumer(self._consuming, lambda: setup, deliver, admit=self._admit))

    async def send_report(self, body: bytes) -> None:
        self._check(body)
        for session in self._sessions:
            session.expect_delivery()
        # The broker vouches for the user. History goes without, so that a shovel under another user can pass it on.
        properties = BasicProperties(JSON, delivery_mode=TRANSIENT_DELIVERY_MODE, user_id=self._publishing.node.user)
        await self._send(self._reports, body, properties, "no scheduler has set up the report queue")

    async def set_aside(self, body: bytes, reason: str) -> None:
        kept = body[: topology.SET_ASIDE_BODY_BYTES]
        self._check(kept)
        # Headers must fit in one frame, as valid UTF-8.
        headers = {"reason": reason[:MAX_REASON_CHARS].encode(errors="replace").decode()}
        properties = BasicProperties(JSON, headers=headers, delivery_mode=PERSISTENT_DELIVERY_MODE)
        await self._send(self._set_aside, kept, properties, f"the queue {SET_ASIDE} is missing")

    async def consume_commands(
        self, session: str, receive: Callable[[bytes], None], reconnected: Callable[[], None]
    ) -> None:
        def setup() -> topology.QueueSetup:
            return topology.command_queue(session, self._consuming.connection_id)

        consumer = Consumer(self._consuming, setup, lambda message: receive(message.body), reconnected)
        self._sessions.append(consumer)
        await self._start(consumer)

    async def send_command(self, session: str, body: bytes) -> None:
        self._check(body)
        channel = await self._commands.ready()
        channel.pika.basic_publish(COMMANDS, session, body, _COMMAND_PROPERTIES)

    async def publish_history(self, messages: Sequence[HistoryMessage]) -> None:
        for message in messages:
            self._check(message.body)
        for start in range(0, len(messages), HISTORY_WINDOW):
            window = messages[start : start + HISTORY_WINDOW]
            receipts = await self._history.publish(list(map(_as_published, window)), mandatory=False)
            keys = {message.key for message in window}
            if Receipt.REFUSED not in receipts:
                self._refusals.note_taken(keys)
            elif self._address.replicated:
                self._history.close()  # as in `_send`
                if self._refusals.may_be_election(keys, time.monotonic()):
                    raise BusError("an observer's queue did not take history")

    @property
    def _admitted(self) -> bool:
        return all(membership.held for membership in self._memberships)

    def _check(self, body: bytes) -> None:
        topology.check_size(body)
        if not self._admitted:
            raise BusError("not connected to the broker as a member of this fabric")

    async def _admit(self) -> None:
        for membership in self._memberships:
            await membership.require()

    async def _start(self, consumer: Consumer) -> None:
        self._consumers.append(consumer)
        await consumer.start()

    async def _send(
        self, publisher: ConfirmingPublisher, body: bytes, properties: BasicProperties, if_returned: str
    ) -> None:
        connection_id = self._publishing.connection_id
        try:
            receipts = await publisher.publish([("", body, properties)], mandatory=True)
        except NoAnswer:
            if self._publishing.blocked:
                raise BusError(BLOCKED) from None
            if self._publishing.connected and self._publishing.connection_id == connection_id:
                # Heartbeats would take longer to show a silent link, and both connections go the same way.
                self._publishing.reset()
                self._consuming.reset()
            raise
        if Receipt.RETURNED in receipts:
            raise BusError(if_returned)
        if Receipt.REFUSED in receipts:
            publisher.close()  # a channel that meets a quorum queue between two leaders may go on refusing for ever
            raise BusError(f"the broker did not take a message for {publisher.exchange}")


def _as_published(message: HistoryMessage) -> tuple[str, bytes, BasicProperties]:
    headers = {topology.POSITION_HEADER: message.position}
    return message.key, message.body, BasicProperties(JSON, headers=headers, delivery_mode=PERSISTENT_DELIVERY_MODE)

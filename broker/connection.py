"""An AMQP connection on the event loop that comes back by itself, and channels on it that do."""

import asyncio
import contextlib
import secrets
from collections.abc import Awaitable, Sequence
from typing import Any, TypeVar

import pika.channel
import tenacity
from pika.adapters.asyncio_connection import AsyncioConnection
from pika.adapters.base_connection import BaseConnection
from pika.exceptions import ChannelClosedByBroker, NoFreeChannels

from .address import Address, Node
from .bus import BusError
from .connecting import Refused, connect_to_first, log, retry_policy, root_cause
from .topology import Step

CONNECT_SECONDS = 4.0  # for one node
CALL_SECONDS = 5.0
CLOSE_SECONDS = 2.0
BLOCKED = "the broker takes no messages: it is short of memory or disk space"

_Answer = TypeVar("_Answer")


class NoAnswer(BusError):
    """A deadline passed."""


async def in_time(answer: Awaitable[_Answer], seconds: float | None = None) -> _Answer:
    """Wait for the broker, or raise `NoAnswer`."""
    seconds = seconds or CALL_SECONDS
    try:
        async with asyncio.timeout(seconds):
            return await answer
    except TimeoutError:
        raise NoAnswer(f"the broker did not answer within {seconds:g} s") from None


def settle(future: asyncio.Future[_Answer], result: _Answer) -> None:
    """Give a future its result, unless whoever waited for it has left."""
    if not future.done():
        future.set_result(result)


class ReconnectingConnection:
    """One connection to whichever of the broker's nodes answers."""

    def __init__(self, address: Address, purpose: str) -> None:
        self._address = address
        self._purpose = purpose
        self._current: BaseConnection | None = None
        self._keeper: asyncio.Task[None] | None = None
        self.node = address.nodes[0]
        self.connection_id = ""
        self.blocked = False  # the broker has stopped reading from it, for lack of memory or disk space
        self.lost = asyncio.Event()  # a new one for each connection

    async def open(self) -> None:
        if not self._keeper:
            await self._connect(0)
            self._keeper = asyncio.create_task(self._keep())

    async def close(self) -> None:
        keeper, self._keeper = self._keeper, None
        if not keeper:
            return
        keeper.cancel()
        await asyncio.wait([keeper])
        if self._current and self._current.is_open:
            closed = asyncio.Event()
            self._current.add_on_close_callback(lambda *_: closed.set())
            self.reset()
            with contextlib.suppress(NoAnswer):
                await in_time(closed.wait(), CLOSE_SECONDS)

    def reset(self) -> None:
        """Give up on the connection, and make another. If the peer is silent, the heartbeat ends the old one."""
        self.lost.set()
        if self._current and self._current.is_open:
            self._current.close()

    @property
    def connected(self) -> bool:
        return self._current is not None and not self.lost.is_set()

    @property
    def current(self) -> BaseConnection:
        if self._current is None or not self._current.is_open:
            raise BusError("not connected to the broker")
        return self._current

    async def _keep(self) -> None:
        while True:
            await self.lost.wait()
            log.warning("lost the connection for %s to the broker at %s", self._purpose, self.node)
            await tenacity.AsyncRetrying(**retry_policy())(self._connect, self._address.nodes.index(self.node) + 1)
            log.info("connected again for %s to the broker at %s", self._purpose, self.node)

    async def _connect(self, first: int) -> None:
        outcome: asyncio.Future[BusError | None] = asyncio.get_running_loop().create_future()

        def opened(connection: BaseConnection, node: Node) -> None:
            if outcome.cancelled():
                connection.close()
            else:
                self._adopt(connection, node)
                outcome.set_result(None)

        connect_to_first(
            AsyncioConnection,
            self._address,
            self._address.nodes[first:] + self._address.nodes[:first],
            self._purpose,
            heartbeat=self._address.heartbeat,
            timeout=CONNECT_SECONDS,
            opened=opened,
            failed=lambda error: settle(outcome, error),
        )
        try:
            error = await outcome
        except asyncio.CancelledError:
            self.reset()
            raise
        if error:
            raise error

    def _adopt(self, connection: BaseConnection, node: Node) -> None:
        def on_alarm(_: object, frame: Any) -> None:
            if connection is self._current:
                self.blocked = isinstance(frame.method, pika.spec.Connection.Blocked)

        self._current, self.node, self.connection_id, self.blocked = connection, node, secrets.token_hex(4), False
        self.lost = lost = asyncio.Event()
        connection.add_on_close_callback(lambda *_: lost.set())
        connection.add_on_connection_blocked_callback(on_alarm)
        connection.add_on_connection_unblocked_callback(on_alarm)


class Channel:
    """One of pika's channels, with calls that can be awaited. Every failure is a `BusError`."""

    def __init__(self, connection: BaseConnection) -> None:
        self.closed = asyncio.Event()
        self._failure = BusError("not connected to the broker")
        self._awaited: set[asyncio.Future[Any]] = set()
        self.opened = opened = asyncio.get_running_loop().create_future()
        try:
            self.pika = connection.channel(on_open_callback=lambda _: settle(opened, None))
        except NoFreeChannels:
            raise BusError("the broker allows too few channels on a connection; raise its channel_max") from None
        self.pika.add_on_close_callback(self._on_close)

    async def answer(self, future: asyncio.Future[_Answer]) -> _Answer:
        """Wait for the future's result, unless the channel closes or the deadline passes first."""
        if self.closed.is_set() and not future.done():
            raise self._failure
        self._awaited.add(future)
        try:
            result = await in_time(future)
        finally:
            self._awaited.discard(future)
        if isinstance(result, BusError):
            raise result
        return result

    async def call(self, method: str, **arguments: Any) -> Any:
        """Give the method that the broker answers with."""
        if not self.pika.is_open:
            raise self._failure
        done = asyncio.get_running_loop().create_future()
        getattr(self.pika, method)(**arguments, callback=lambda frame: settle(done, frame.method))
        try:
            return await self.answer(done)
        except BaseException:
            self.close()  # or the next call would wait behind this one
            raise

    def close(self) -> None:
        if self.pika.is_open or self.pika.is_opening:
            self.pika.close()

    def _on_close(self, _: pika.channel.Channel, reason: BaseException) -> None:
        if isinstance(reason, ChannelClosedByBroker):
            self._failure = Refused(reason.reply_code, reason.reply_text)
        else:
            self._failure = BusError(f"the broker connection failed: {root_cause(reason)}")
        self.closed.set()
        for future in self._awaited:
            settle(future, self._failure)


class ReopeningChannel:
    """A channel that opens when it is needed, and again after the broker or a lost connection has closed it."""

    def __init__(self, connection: ReconnectingConnection) -> None:
        self.connection = connection
        self._channel: Channel | None = None
        self._lock = asyncio.Lock()  # first come, first served, which keeps sends in order

    async def get(self) -> Channel:
        async with self._lock:
            if self._channel is None or not self._channel.pika.is_open:
                channel = Channel(self.connection.current)
                try:
                    await channel.answer(channel.opened)
                    await self.prepare(channel)
                except BaseException:
                    channel.close()
                    raise
                self._channel = channel
            return self._channel

    async def prepare(self, channel: Channel) -> None:
        """Make a new channel ready for use."""

    async def perform(self, steps: Sequence[Step]) -> None:
        for step in steps:
            try:
                await (await self.get()).call(step.method, **step.arguments)
            except Refused as error:
                if error.code not in step.instead:
                    raise
                await self.perform(step.instead[error.code])

    def close(self) -> None:
        if self._channel:
            self._channel.close()

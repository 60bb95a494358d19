"""The in-process bus."""

import asyncio
import itertools
from collections import deque
from collections.abc import AsyncIterator, Callable, Sequence
from contextlib import asynccontextmanager

from . import topology
from .bus import BusError, Delivery, HistoryMessage
from .patterns import any_matches, check_patterns


class MemoryBus:
    """Serves one scheduler, its workers and any subscribers, all in one event loop.

    Each of them may open and close it; it stays open until the last one closes it.
    """

    def __init__(self) -> None:
        self._users = 0
        self._numbers = itertools.count()
        self._reports: dict[int, bytes] = {}  # until acknowledged
        self._receive_report: Callable[[Delivery], None] | None = None
        self._sessions: dict[str, Callable[[bytes], None]] = {}
        self._subscriptions: dict[object, _Subscription] = {}
        self.kept_aside: deque[tuple[bytes, str]] = deque(maxlen=topology.SET_ASIDE_MESSAGES)

    async def open(self) -> None:
        self._users += 1

    async def close(self) -> None:
        self._users = max(0, self._users - 1)
        if not self._users:
            self._receive_report = None
            self._sessions.clear()
            for subscription in self._subscriptions.values():
                subscription.changed.set()

    @property
    def connected(self) -> bool:
        return self._users > 0

    async def consume_reports(self, receive: Callable[[Delivery], None]) -> None:
        """A later consumer takes the place of an earlier one, and gets what that left unacknowledged."""
        self._receive_report = receive
        for number in self._reports:
            self._deliver(number)

    async def send_report(self, body: bytes) -> None:
        self._check(body)
        number = next(self._numbers)
        self._reports[number] = body
        self._deliver(number)

    async def set_aside(self, body: bytes, reason: str) -> None:
        self.kept_aside.append((body[: topology.SET_ASIDE_BODY_BYTES], reason))

    async def consume_commands(
        self, session: str, receive: Callable[[bytes], None], reconnected: Callable[[], None]
    ) -> None:
        self._sessions[session] = receive

    async def send_command(self, session: str, body: bytes) -> None:
        self._check(body)
        if session not in self._sessions:
            raise BusError(f"session {session} is not listening")
        asyncio.get_running_loop().call_soon(self._sessions[session], body)

    async def publish_history(self, messages: Sequence[HistoryMessage]) -> None:
        for message in messages:
            self._check(message.body)
        for subscription in self._subscriptions.values():
            for message in messages:
                subscription.offer(message)

    @asynccontextmanager
    async def subscribe(
        self, patterns: Sequence[str], name: str | None = None
    ) -> AsyncIterator[AsyncIterator[HistoryMessage]]:
        check_patterns(patterns)
        key = object() if name is None else topology.subscription_name(name)
        subscription = self._subscriptions.setdefault(key, _Subscription())
        subscription.patterns = patterns
        reader = _Reader(self, subscription)
        try:
            yield reader
        finally:
            if name is None:
                del self._subscriptions[key]
            elif reader.held:
                subscription.put_back(reader.held)

    def _check(self, body: bytes) -> None:
        if not self.connected:
            raise BusError("the bus is closed")
        topology.check_size(body)

    def _deliver(self, number: int) -> None:
        async def ack() -> None:
            self._reports.pop(number, None)

        if self._receive_report:
            asyncio.get_running_loop().call_soon(self._receive_report, Delivery(self._reports[number], None, ack))


class _Subscription:
    def __init__(self) -> None:
        self.patterns: Sequence[str] = ()
        self.changed = asyncio.Event()
        self._messages: deque[HistoryMessage] = deque()
        self._size = 0

    def offer(self, message: HistoryMessage) -> None:
        if any_matches(self.patterns, message.key):
            self._messages.append(message)
            self._size += len(message.body)
            while len(self._messages) > topology.SUBSCRIPTION_MESSAGES or self._size > topology.SUBSCRIPTION_BYTES:
                self.take()
            self.changed.set()

    def take(self) -> HistoryMessage | None:
        if not self._messages:
            return None
        self._size -= len(self._messages[0].body)
        return self._messages.popleft()

    def put_back(self, message: HistoryMessage) -> None:
        self._messages.appendleft(message)
        self._size += len(message.body)
        self.changed.set()


class _Reader:
    def __init__(self, bus: MemoryBus, subscription: _Subscription) -> None:
        self._bus = bus
        self._subscription = subscription
        self.held: HistoryMessage | None = None  # handed out, and not yet acknowledged

    def __aiter__(self) -> "_Reader":
        return self

    async def __anext__(self) -> HistoryMessage:
        self.held = None
        while self._bus.connected:
            message = self._subscription.take()
            if message is None:
                self._subscription.changed.clear()
                await self._subscription.changed.wait()
            elif any_matches(self._subscription.patterns, message.key):  # it may date from other patterns
                self.held = message
                return message
        raise StopAsyncIteration

"""History for users' programs."""

import logging
import os
from collections import deque
from collections.abc import Sequence
from contextlib import suppress
from typing import TYPE_CHECKING, Self

import msgspec

from . import topology
from .address import parse_address
from .bus import HistoryMessage
from .events import Event
from .patterns import check_patterns, key_matches

if TYPE_CHECKING:
    from .subscription import AsyncSubscription, BlockingSubscription

log = logging.getLogger("jobfabric.broker")

REMEMBERED_IDS = 100_000  # at least

_decode_events = msgspec.json.Decoder(list[Event]).decode
_decode_array = msgspec.json.Decoder(list[msgspec.Raw]).decode
_decode_event = msgspec.json.Decoder(Event).decode


class Observer:
    """The events whose routing key matches a pattern, as they happen.

        with Observer(pattern="run.*.billing.#", name="dashboard") as observer:
            for event in observer:
                print(event.key)

    `async with` and `async for` work alike. `url` defaults to `JOBFABRIC_BROKER_URL`, and `pattern` may be a list.
    Entering raises `BusError` if the broker cannot be had; from then on the observer reconnects by itself.

    An event counts as handled once the next is asked for, or the block ends without an exception. With a `name`,
    the broker keeps events while the program is away, along with those not handled; a restart may repeat a few.
    `client` groups the names of one program or team.
    """

    def __init__(
        self,
        url: str | None = None,
        pattern: str | Sequence[str] = "#",
        name: str | None = None,
        *,
        client: str = topology.DEFAULT_CLIENT,
    ) -> None:
        url = url or os.environ.get("JOBFABRIC_BROKER_URL")
        if not url:
            raise ValueError(
                "an observer needs a broker: pass its URL or set JOBFABRIC_BROKER_URL. "
                "With no broker, read events through jobfabric.admin.Client"
            )
        self._address = parse_address(url)
        self._patterns = [pattern] if isinstance(pattern, str) else list(pattern)
        check_patterns(self._patterns)
        self._setup = topology.subscription_queue(self._patterns, name, client, self._address.replicated)
        self._blocking: BlockingSubscription | None = None
        self._async: AsyncSubscription | None = None
        self._pending: deque[Event] = deque()  # the rest of the message that is not yet acknowledged
        self._seen: set[str] = set()  # ids
        self._seen_earlier: set[str] = set()
        self._current: Event | None = None
        self._position: int | None = None

    @property
    def position(self) -> int | None:
        """Where to take up the API's event feed so as to miss nothing from here on. None before the first event.

        It lies just before the current event's batch, so the feed begins with a few repeats.
        """
        return self._position

    def stop(self) -> None:
        """End the loop over this observer. A blocking one may be stopped from any thread or a signal handler."""
        if self._blocking:
            self._blocking.interrupt()
        if self._async:
            self._async.interrupt()

    def __enter__(self) -> Self:
        from .subscription import BlockingSubscription

        self._check_unused()
        subscription = BlockingSubscription(self._address, self._setup)
        subscription.start()
        self._blocking = subscription
        return self

    def __exit__(self, failure: type[BaseException] | None, *_: object) -> None:
        assert self._blocking
        subscription, self._blocking = self._blocking, None
        subscription.stop(acknowledge=self._leave(failure))

    def __iter__(self) -> Self:
        return self

    def __next__(self) -> Event:
        if not self._blocking:
            raise RuntimeError("iterate inside `with Observer(...) as observer:`")
        while not self._pending:
            self._current = None
            if not (message := self._blocking.next()):
                raise StopIteration
            self._unpack(message)
        self._current = self._pending.popleft()
        return self._current

    async def __aenter__(self) -> Self:
        from .subscription import AsyncSubscription

        self._check_unused()
        subscription = AsyncSubscription(self._address, self._setup)
        await subscription.start()
        self._async = subscription
        return self

    async def __aexit__(self, failure: type[BaseException] | None, *_: object) -> None:
        assert self._async
        subscription, self._async = self._async, None
        await subscription.stop(acknowledge=self._leave(failure))

    def __aiter__(self) -> Self:
        return self

    async def __anext__(self) -> Event:
        if not self._async:
            raise RuntimeError("iterate inside `async with Observer(...) as observer:`")
        while not self._pending:
            self._current = None
            if not (message := await self._async.next()):
                raise StopAsyncIteration
            self._unpack(message)
        self._current = self._pending.popleft()
        return self._current

    def _check_unused(self) -> None:
        if self._blocking or self._async:
            raise RuntimeError("this observer is already in use; make one for each loop")

    def _unpack(self, message: HistoryMessage) -> None:
        if not any(key_matches(pattern, message.key) for pattern in self._patterns):
            return  # it came while the subscription had other patterns
        if message.position:
            self._position = message.position - 1
        if len(self._seen) >= REMEMBERED_IDS:
            self._seen, self._seen_earlier = set(), self._seen
        events = {event.id: event for event in _events_in(message)}
        for repeat in events.keys() & self._seen | events.keys() & self._seen_earlier:
            del events[repeat]
        self._seen.update(events)
        self._pending.extend(events.values())

    def _leave(self, failure: type[BaseException] | None) -> bool:
        """Whether the last message was handled to its end. If not it comes again, and must not pass for a repeat."""
        if failure and self._current:
            self._pending.append(self._current)
        handled = failure is None and not self._pending
        self._seen.difference_update(event.id for event in self._pending)
        self._pending.clear()
        self._current = None
        return handled


def _events_in(message: HistoryMessage) -> list[Event]:
    """One event that cannot be read, as a later release may send, must not cost the others."""
    with suppress(msgspec.DecodeError, UnicodeError, RecursionError):
        return _decode_events(message.body)
    try:
        items, events = _decode_array(message.body), []
    except (msgspec.DecodeError, RecursionError) as error:
        log.warning("passed over a message with the key %r: %s", message.key, error)
        return []
    for item in items:
        try:
            events.append(_decode_event(item))
        except (msgspec.DecodeError, UnicodeError, RecursionError) as error:
            log.warning("passed over an event with the key %r: %s", message.key, error)
    return events

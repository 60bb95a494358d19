"""Long polling."""

import asyncio
from collections.abc import Awaitable, Callable
from contextlib import suppress
from typing import TypeVar

from aiohttp.web import Request

from ...broker.events import Event, RunEvent
from .callers import identify
from .state import STATE

T = TypeVar("T")

# Between two reads.
MAX_GAP_SECONDS = 0.25  # nothing tells this scheduler of log lines, or of another scheduler's events
MIN_GAP_SECONDS = 0.02  # however busy the fabric is


async def poll(
    request: Request,
    seconds: float,
    read: Callable[[], Awaitable[T]],
    is_news: Callable[[T], object],
    run_id: str | None = None,
) -> T:
    """Read until there is news, the time is up, the caller has gone, or the server is closing.

    With a `run_id`, only that run's events are a reason to read early.
    """
    state, loop, woken = request.app[STATE], asyncio.get_running_loop(), asyncio.Event()
    deadline = loop.time() + seconds

    def wake(events: list[Event]) -> None:
        if run_id is None or any(type(event) is RunEvent and event.run_id == run_id for event in events):
            woken.set()

    state.scheduler.listeners.append(wake)
    waited = False
    try:
        while not is_news(value := await read()):
            if loop.time() >= deadline or state.closing or request.transport is None:
                break
            waited = True
            await asyncio.sleep(MIN_GAP_SECONDS)
            with suppress(TimeoutError):
                async with asyncio.timeout_at(min(deadline, loop.time() + MAX_GAP_SECONDS)):
                    await woken.wait()
            woken.clear()
    finally:
        state.scheduler.listeners.remove(wake)
    if waited:
        await identify(request)  # its token may have been revoked meanwhile
    return value

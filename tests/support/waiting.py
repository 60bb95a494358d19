"""Waiting for a condition, with a deadline."""

import asyncio
import inspect
import time


def eventually(predicate, timeout=30.0, interval=0.02, message=None):
    """Call `predicate` until it returns something true, and return that."""
    deadline = time.monotonic() + timeout
    while not (value := predicate()):
        assert time.monotonic() < deadline, _complaint(predicate, value, timeout, message)
        time.sleep(interval)
    return value


async def eventually_async(predicate, timeout=30.0, interval=0.01, message=None):
    """Like `eventually`, while the event loop goes on. The predicate may be async."""
    deadline = time.monotonic() + timeout
    while True:
        value = predicate()
        if inspect.isawaitable(value):
            value = await value
        if value:
            return value
        assert time.monotonic() < deadline, _complaint(predicate, value, timeout, message)
        await asyncio.sleep(interval)


def _complaint(predicate, value, timeout, message):
    return f"{message or getattr(predicate, '__qualname__', predicate)}: still {value!r} after {timeout} s"

"""Waits until a job's pause is in force everywhere: in other schedulers' turns, and on the workers."""

import asyncio
import time
from functools import partial

from ..store.job_pauses import has_turns_from_before, server_time
from ..store.postgresql import FROZEN_SECONDS
from ..turn.job_pauses import recall_starts
from .scheduler import Scheduler

RECALL_SECONDS = 2.0  # a worker that knows no recalls has begun or handed back what it had by then
POLL_SECONDS = 0.05


async def call_back(scheduler: Scheduler, job: str) -> None:
    await _outlast_turns(scheduler)
    give_up_at, seconds = time.monotonic() + RECALL_SECONDS, POLL_SECONDS
    while await scheduler.act(partial(recall_starts, job=job)) and (left := give_up_at - time.monotonic()) > 0:
        await asyncio.sleep(min(seconds, left))
        seconds *= 2


async def _outlast_turns(scheduler: Scheduler) -> None:
    """A turn that began before the pause was committed may still bind a run. SQLite has no such turn."""
    database = scheduler.database
    if database.path:
        return
    committed, give_up_at = await database.read(server_time), time.monotonic() + 2 * FROZEN_SECONDS
    while await database.read(partial(has_turns_from_before, at=committed)) and time.monotonic() < give_up_at:
        await asyncio.sleep(POLL_SECONDS)

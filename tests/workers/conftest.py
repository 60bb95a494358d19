import contextlib
from pathlib import Path

import pytest

from jobfabric.broker import MemoryBus
from jobfabric.workers import Worker
from jobfabric.workers.service import supervisor
from tests.support.waiting import eventually_async
from tests.workers.scripted import ScriptedScheduler

PLUGIN = str(Path(__file__).with_name("plugin.py"))


@pytest.fixture
async def fabric(monkeypatch):
    """Starts a worker with a scripted scheduler, and gives the scheduler. The worker is its `worker`.

    That scheduler offers nothing twice, so the worker waits for a slow child unless it `hands_back`.
    """
    async with contextlib.AsyncExitStack() as stack:

        async def start(sources=(PLUGIN,), bus=None, lease=30.0, skew=0.0, hands_back=False, **options):
            if not hands_back:
                monkeypatch.setattr(supervisor, "HAND_BACK_SECONDS", 600)
            bus = bus or MemoryBus()
            await bus.open()
            stack.push_async_callback(bus.close)
            scheduler = ScriptedScheduler(bus, lease)
            scheduler.skew = skew
            await scheduler.open()
            stack.push_async_callback(scheduler.close)
            worker = scheduler.worker = Worker(bus, sources, **{"drain": 0, **options})
            await worker.start()
            stack.push_async_callback(worker.stop)
            await eventually_async(lambda: scheduler.reports)
            return scheduler

        yield start

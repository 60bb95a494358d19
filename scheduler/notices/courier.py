"""Sends what waits for the channels, each on a thread of its own, so that a dead one delays no other."""

import asyncio
import logging
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from functools import partial
from typing import Self

from ..errors import StoreError
from ..service import Scheduler
from . import services, sorting
from .sorting import Delivery

log = logging.getLogger("jobfabric.notices")

LOOK_SECONDS = 2.0
MAX_AT_ONCE = 64
MAX_SORTS = 50  # turns of sorting before anything is sent, in a flood that does not end
PARTING_SECONDS = 2.0


class Courier:
    """Delivers notices for as long as it is entered, which is within the scheduler. Each may have one."""

    def __init__(self, scheduler: Scheduler) -> None:
        self._scheduler = scheduler
        self._threads = ThreadPoolExecutor(MAX_AT_ONCE, "notices")
        self._sending: set[asyncio.Task[None]] = set()
        self._stuck: set[str] = set()
        self._closed = False

    async def __aenter__(self) -> Self:
        self._scheduler.repeat(self.set_out, LOOK_SECONDS)
        return self

    async def __aexit__(self, *_: object) -> None:
        self._closed = True
        if self._sending:  # one that is cut off between sending and settling will be sent again
            await asyncio.wait(self._sending, timeout=PARTING_SECONDS)
        for task in self._sending:
            task.cancel()
        self._threads.shutdown(wait=False)

    async def set_out(self) -> list[asyncio.Task[None]]:
        """Begin the deliveries that are due, and give them."""
        scheduler = self._scheduler
        if self._closed or not await scheduler.database.read(sorting.has_work):
            return []
        for _ in range(MAX_SORTS):
            if not await scheduler.act(sorting.sort_notices, sorting.NOTICES_PER_TURN):
                break
        taken = await scheduler.act(partial(sorting.take_deliveries, most=MAX_AT_ONCE - len(self._sending)))
        begun = [asyncio.create_task(self._deliver(delivery)) for delivery in taken if not self._closed]
        for task in begun:
            self._sending.add(task)
            task.add_done_callback(self._sending.discard)
        return begun

    async def _deliver(self, delivery: Delivery) -> None:
        if failure := await self._send(delivery):
            log.warning(
                "could not notify the channel %s: %s", delivery.channel, failure, extra={"tenant": delivery.tenant}
            )
        with suppress(StoreError):  # the hold runs out, and it is sent again
            await self._scheduler.act(partial(sorting.settle, delivery=delivery, failure=failure))

    async def _send(self, delivery: Delivery) -> str | None:
        """Says why it failed. A thread cannot be stopped, so an address that has kept one is given no other."""
        if delivery.url in self._stuck:
            return "the service has still not finished an earlier answer"
        message = delivery.top.message(delivery.tenant, self._scheduler.now())
        call = self._threads.submit(services.send, delivery.tenant, delivery.url, message)
        try:
            await asyncio.wait_for(asyncio.wrap_future(call), services.SEND_SECONDS)
        except services.Undelivered as cause:
            return str(cause)
        except TimeoutError:
            self._stuck.add(delivery.url)
            call.add_done_callback(lambda _: self._stuck.discard(delivery.url))
            return f"the service did not answer within {services.SEND_SECONDS} s"
        return None

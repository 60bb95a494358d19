"""Sends what waits for the channels, each on a thread of its own, so that a dead one delays no other."""

import asyncio
import logging
from contextlib import suppress
from functools import partial
from typing import Self

from ..errors import StoreError
from ..service import Scheduler
from ..turn.turn import Turn
from . import deliveries, services, unheard
from .deliveries import Delivery

log = logging.getLogger("jobfabric.notices")

POLL_SECONDS = 2.0
MAX_AT_ONCE = 64
MAX_DISTRIBUTING_TURNS = 50  # before anything is sent, in a flood that does not end
SHUTDOWN_SECONDS = 2.0


class Notifier:
    """Delivers notices while it is entered. Enter it after the scheduler; every scheduler may have one."""

    def __init__(self, scheduler: Scheduler) -> None:
        self._scheduler = scheduler
        self._sending: set[asyncio.Task[None]] = set()
        self._closed = False
        self._routing: object = None  # under which no unheard alert had a channel

    async def __aenter__(self) -> Self:
        self._scheduler.repeat(self.start_deliveries, POLL_SECONDS)
        return self

    async def __aexit__(self, *_: object) -> None:
        self._closed = True
        if self._sending:  # one that is cut off before its outcome is recorded will be sent again
            await asyncio.wait(self._sending, timeout=SHUTDOWN_SECONDS)
        for task in self._sending:
            task.cancel()

    async def start_deliveries(self) -> list[asyncio.Task[None]]:
        """Begin the deliveries that are due, and give them."""
        scheduler = self._scheduler
        if self._closed:
            return []
        routing, has_work = await scheduler.database.read(
            lambda tx: (unheard.routing(tx), deliveries.has_work(tx, scheduler.keyring))
        )
        if not await self._follow_routing(routing) and not has_work:
            return []
        self._routing = None  # a notice may go unheard although its schedule names a channel by now
        for _ in range(MAX_DISTRIBUTING_TURNS):
            if not await scheduler.act(deliveries.distribute_notices):
                break
        room = MAX_AT_ONCE - len(self._sending)
        taken = await scheduler.act(partial(deliveries.take_deliveries, keyring=scheduler.keyring, most=room))
        begun = [asyncio.create_task(self._deliver(delivery)) for delivery in taken if not self._closed]
        for task in begun:
            self._sending.add(task)
            task.add_done_callback(self._sending.discard)
        return begun

    async def _follow_routing(self, routing: object) -> bool:
        """Catch up with changes to the channels, and to what names them. Tells whether that has made notices."""
        read = self._scheduler.database.read
        if routing == self._routing:
            return False
        unwanted, audible = await read(lambda tx: (deliveries.find_unwanted(tx), unheard.find_audible(tx)))

        def follow(turn: Turn) -> None:
            deliveries.recover_channel_alerts(turn, unwanted, announced=False)
            unheard.announce_again(turn.tx, audible)

        if unwanted or audible:
            await self._scheduler.act(follow)
        self._routing = routing
        return bool(audible)

    async def _deliver(self, delivery: Delivery) -> None:
        message, failure = delivery.batch.message(delivery.tenant, self._scheduler.now()), None
        try:
            if delivery.url is None:
                raise services.Undelivered("its stored URL is damaged")
            await services.send(delivery.tenant, delivery.url, message)
        except services.Undelivered as cause:
            failure = str(cause)
            log.warning(
                "could not notify the channel %s: %s", delivery.channel, failure, extra={"tenant": delivery.tenant}
            )
        with suppress(StoreError):  # the hold runs out, and it is sent again
            await self._scheduler.act(partial(deliveries.record_outcome, delivery=delivery, failure=failure))

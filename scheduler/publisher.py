"""Publishes the outbox to the history exchange, in order, from one scheduler at a time."""

import asyncio
import secrets
from contextlib import suppress
from functools import partial

from sqlalchemy import bindparam, case, or_, select, update

from ..broker.bus import Bus, BusError, HistoryMessage
from .errors import StoreError
from .store.batches import unpack
from .store.database import Database
from .store.tables import history, publisher
from .store.transaction import Tx

HOLD_SECONDS = 3.0  # if the publishing scheduler dies, another takes over after this long
GATHER_SECONDS = 0.02
ROWS_AT_ONCE = 200
MAX_BYTES_AT_ONCE = 8 * 1024 * 1024

_c = publisher.c
_HOLD = (
    update(publisher)
    # A hold that reaches too far ahead was taken before the clock stepped back.
    .where(or_(_c.holder == bindparam("me"), _c.held_until <= bindparam("now"), _c.held_until > bindparam("latest")))
    .values(
        holder=bindparam("me"),
        held_until=bindparam("until"),
        position=case((_c.position > bindparam("sent"), _c.position), else_=bindparam("sent")),
    )
    .returning(_c.position)
)
_UNSENT = (
    select(history.c.position, history.c.batch)
    .where(history.c.position > bindparam("after"))
    .order_by(history.c.position)
    .limit(ROWS_AT_ONCE)
)
_LET_GO = update(publisher).values(held_until=0)


class Publisher:
    def __init__(self, database: Database, bus: Bus) -> None:
        self.behind = asyncio.Event()
        self._database = database
        self._bus = bus
        self._name = secrets.token_hex(8)
        self._sent = 0

    async def run(self) -> None:
        while True:
            await self.behind.wait()
            self.behind.clear()
            # The next turn will find the outbox unsent, and set the event again.
            with suppress(BusError, StoreError):
                await self.drain()

    async def drain(self) -> None:
        while self._bus.connected:
            sent, self._sent = self._sent, 0  # said once only: a restored database starts again lower down
            messages = await self._database.write(partial(self._next_messages, sent=sent))
            if not messages:
                return
            await self._bus.publish_history(messages)
            self._sent = messages[-1].position
            await asyncio.sleep(GATHER_SECONDS)

    def _next_messages(self, tx: Tx, sent: int) -> list[HistoryMessage]:
        hold = {"me": self._name, "now": tx.now, "until": tx.now + HOLD_SECONDS, "latest": tx.now + 2 * HOLD_SECONDS}
        after = tx.value(_HOLD, sent=sent, **hold)
        if after is None:
            return []
        messages: list[HistoryMessage] = []
        size = 0
        for position, batch in tx.rows(_UNSENT, after=after):
            if size > MAX_BYTES_AT_ONCE:
                break
            for key, body in unpack(batch):
                messages.append(HistoryMessage(key, body, position))
                size += len(body)
        if not messages:
            tx.execute(_LET_GO)
        return messages

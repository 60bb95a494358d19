"""Keeps a database and a virtual host together: while a scheduler is live on both, neither can be used with another."""

import asyncio
import time

from ...broker.bus import Bus, BusError
from ..store import fabric
from ..store.database import Database
from ..store.fabric import Peer
from ..store.transaction import Tx

SILENT_SECONDS = 2.5  # a live scheduler shows itself more often than this
# Under the same name, a virtual host may be another broker's, or the other scheduler may have lost its link unawares.
DOUBT_SECONDS = 20.0


class OtherBroker(BusError):
    def __init__(self, other: Peer) -> None:
        place = f"the virtual host {other.place!r}" if other.place else "a broker of its own, within its process"
        super().__init__(
            f"the database is in use by a scheduler on {other.host} that is not on this broker: it uses {place}, "
            "and the two would each miss the other's workers. Give both the same JOBFABRIC_BROKER_URL, or give this "
            "one a database of its own in JOBFABRIC_DATABASE_URL, or stop the other"
        )


async def join(database: Database, bus: Bus, own: Peer) -> str:
    """Gives the fabric's name. Raises `BusError` if another is live on the virtual host, or this one on another."""

    def appear(tx: Tx) -> None:
        fabric.note_peer(tx, own._replace(seen_at=tx.now))

    name = await database.read(fabric.name)
    await bus.join(name, own.id)
    await database.write(appear)
    try:
        await _refuse_strangers(database, bus, own)
    except BusError:
        await database.write(lambda tx: fabric.forget_peers(tx, [own.id]))
        raise
    return name


async def _refuse_strangers(database: Database, bus: Bus, own: Peer) -> None:
    began = time.monotonic()
    changed: dict[str, tuple[int, float]] = {}  # each one's count of beats, and when that was first seen
    while True:
        peers, now = await database.read(lambda tx: (fabric.ask_peers(tx).get(), tx.now))
        doubtful = False
        for peer in peers:
            if peer.id == own.id or now - peer.seen_at > SILENT_SECONDS or await bus.sees(peer.id):
                continue
            beats, since = changed.setdefault(peer.id, (peer.beats, time.monotonic()))
            if peer.beats != beats:
                if peer.place != own.place or not own.place or time.monotonic() - began > DOUBT_SECONDS:
                    raise OtherBroker(peer)
                changed[peer.id] = peer.beats, time.monotonic()
            doubtful |= peer.beats != beats or time.monotonic() - since < SILENT_SECONDS
        if not doubtful:
            return
        await asyncio.sleep(0.1)

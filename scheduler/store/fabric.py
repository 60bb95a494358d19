"""What all schedulers share: the state of the clock, the counter of runs, who is live, and what waits for a turn."""

from collections.abc import Iterable
from typing import NamedTuple

import msgspec
from sqlalchemy import bindparam, delete, select, text, update

from . import blackouts, bulk_actions, floors, hot, kept_locks, marks, plans, tables, unfinished
from .bulk import Insert, among, first_value
from .follow_ups import TO_FOLLOW_UP, WAKES
from .queries import Query, change, columns
from .records import Columns
from .tables import fabric, follow_ups, outbox, publisher, schedulers, schedules, wakes
from .transaction import Later, Tx

LAGGING_SECONDS = 20.0  # for which a scheduler's last word counts, since one that lags is also slow to say so


class FabricState(msgspec.Struct):
    """Only serial turns change it."""

    id: int
    turned_at: float
    down_from: float  # the latest stretch in which no scheduler took a turn
    down_until: float
    probed_at: float
    probing_since: float  # probes have passed through the report queue without a break since then
    paused: str | None  # see `job_pauses`
    floors_at: float  # when they were last advanced


class Pending(NamedTuple):
    """The work that waits for a turn. Each is None or false if there is none."""

    look_at: float | None = None  # when a plan is next due or to be prepared
    check_at: float | None = None  # the earliest deadline of a run
    unlock_at: float | None = None  # when a lost attempt is next known to be over
    pause_ends_at: float | None = None
    blackout_turns_at: float | None = None
    marks: bool = False
    follow_ups: bool = False
    wakes: bool = False
    flows: bool = False
    families: bool = False
    bulk: bool = False
    unpublished: bool = False


class Peer(NamedTuple):
    """A scheduler process."""

    id: str
    host: str
    place: str  # its virtual host
    seen_at: float
    beats: int  # counts up while it is connected to the broker
    behind: str | None  # why it cannot keep up


_STATE = Query(hot.single(columns(fabric, FabricState.__struct_fields__), fabric), FabricState)
_NAME = Query(select(fabric.c.name), str)
_LOOK_AT = Query(plans.NEXT_LOOK, float)
_PENDING = Query(
    select(
        plans.NEXT_LOOK.scalar_subquery(),
        unfinished.NEXT_CHECK.scalar_subquery(),
        kept_locks.NEXT_END.scalar_subquery(),
        first_value(schedules.c.paused_until).scalar_subquery(),
        blackouts.NEXT_TURN.scalar_subquery(),
        *(
            query.scalar_subquery().is_not(None)
            for query in (
                marks.NEWEST_REVISION,
                first_value(follow_ups.c.number).where(TO_FOLLOW_UP),
                *(first_value(wakes.c.number).where(kind) for kind in WAKES.values()),
                first_value(tables.bulk_actions.c.moved_at).where(*bulk_actions.TO_MOVE),
            )
        ),
        first_value(outbox.c.number).where(floors.above(outbox.c.number)).scalar_subquery().is_not(None)
        | hot.single(select(publisher.c.position < publisher.c.last_position), publisher).scalar_subquery(),
    ),
    Pending,
)
_ADVANCE = change(update(fabric).values(last_run=fabric.c.last_run + bindparam("count")))
_LAST_RUN = Query(select(fabric.c.last_run), int)
_PEERS = Query(hot.all_in(columns(schedulers, Peer._fields), schedulers, text("true")), Peer)
_FORGET = change(delete(schedulers).where(among(schedulers.c.id, "ids")))
_LOCK = Query(hot.single(select(fabric.c.id), fabric), int, "wait")
_CHANGING = ("turned_at", "down_from", "down_until", "probed_at", "probing_since", "floors_at")
_save = Columns(fabric, *_CHANGING, "id", update=hot.HotUpdate)
_save_peers = Columns(schedulers, *Peer._fields[1:], "id", update=hot.HotUpdate)
_put_peers = Insert(schedulers, Peer._fields, existing="replace")


def ask_state(tx: Tx) -> Later[FabricState]:
    return tx.ask(_STATE).then(lambda rows: rows[0])


def state(tx: Tx) -> FabricState:
    return ask_state(tx).get()


def save(tx: Tx, changed: FabricState) -> None:
    tx.ask(_LOCK)  # numbers are reserved beside serial turns
    _save(tx, [changed])


def name(tx: Tx) -> str:
    return tx.read(_NAME)[0]


def ask_pending(tx: Tx) -> Later[Pending]:
    return tx.ask(_PENDING).then(lambda rows: rows[0])


def ask_look_at(tx: Tx) -> Later[float | None]:
    return tx.ask(_LOOK_AT).then(lambda rows: min(rows, default=None))


def reserve_numbers(tx: Tx, count: int) -> Later[range]:
    """Numbers for runs, which no other process will use."""
    tx.write(_ADVANCE, count=count)
    return tx.ask(_LAST_RUN).then(lambda rows: range(rows[0] - count + 1, rows[0] + 1))


def ask_peers(tx: Tx) -> Later[list[Peer]]:
    return tx.ask(_PEERS)


def lagging_peers(tx: Tx) -> list[Peer]:
    """The live schedulers that cannot keep up."""
    return [peer for peer in tx.read(_PEERS) if peer.behind and tx.now - peer.seen_at < LAGGING_SECONDS]


def note_peer(tx: Tx, peer: Peer, known: bool = False) -> None:
    """Only a serial turn can have `known` that it has a row."""
    (_save_peers if known else _put_peers)(tx, [peer])


def forget_peers(tx: Tx, ids: Iterable[str]) -> None:
    tx.write(_FORGET, ids=list(ids))

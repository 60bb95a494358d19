"""History. A row holds the events of one turn and tenant, packed as the messages that will be published.

Turns commit side by side, so they write to an outbox, in no order. Moving rows on from there gives each its position.
"""

from collections import defaultdict
from collections.abc import Iterable, Mapping
from typing import NamedTuple

import msgspec
from sqlalchemy import bindparam, delete
from zlib_ng import zlib_ng

from ...broker.bus import HistoryMessage
from ...broker.events import Event, RunEvent, WorkerEvent
from ...broker.messages import MAX_MESSAGE_BYTES, MAX_REASON_CHARS
from ..rules.states import UNFINISHED
from . import hot
from .bulk import Insert, among
from .queries import Query, change, columns
from .tables import history, outbox, publisher
from .transaction import Later, Tx

EVENTS_PER_MESSAGE = 500
ROWS_AT_ONCE = 200
ROWS_WORTH_JOINING = 10
MAX_JOINED_BYTES = 64 * 1024  # compressed
MAX_BYTES_AT_ONCE = 8 * 1024 * 1024
TERM_SECONDS = 3.0  # if the publishing scheduler dies, another takes over after this long

_STATE_ORDER: dict[str, int] = {state: place for place, state in enumerate(UNFINISHED)}
_messages = msgspec.msgpack.Decoder(list[tuple[str, bytes]])


class Publishing(NamedTuple):
    id: int
    position: int  # all history up to here has reached the bus
    last_position: int
    holder: str  # the scheduler that is publishing
    held_until: float


class Batch(NamedTuple):
    position: int
    batch: bytes


class Posted(NamedTuple):
    """A row of the outbox."""

    number: int
    tenant: str
    at: float
    batch: bytes


_o = outbox.c
_PUBLISHING = Query(hot.single(columns(publisher, Publishing._fields), publisher), Publishing, "wait")
_save = hot.HotUpdate(publisher, ("position", "last_position", "holder", "held_until", "id"))
_OUTBOX = Query(
    columns(outbox, Posted._fields).where(_o.number > bindparam("after")).order_by(_o.number).limit(ROWS_AT_ONCE),
    Posted,
)
_DELETE = change(delete(outbox).where(among(_o.number, "numbers")))
_UNSENT = Query(
    columns(history, Batch._fields)
    .where(history.c.position > bindparam("after"))
    .order_by(history.c.position)
    .limit(ROWS_AT_ONCE),
    Batch,
)
_keep = Insert(history, ("position", "tenant", "at", "batch"))
_append = Insert(outbox, ("tenant", "at", "batch"))


def append(tx: Tx, events: Mapping[str, list[Event]]) -> None:
    """`events` are by tenant."""
    _append(tx, [(tenant, tx.now, _pack(own)) for tenant, own in events.items()])


class Advanced(NamedTuple):
    moved: list[int]  # the numbers of the rows that have left the outbox
    unsent: Later[list[HistoryMessage]]


def advance(tx: Tx, after: int, holder: str | None = None, sent: int = 0) -> Advanced:
    """Move the outbox's first rows beyond the number `after` into history.

    A `holder` also notes that all up to the position `sent` is published, and gets what follows if no other is at it.
    """
    locked, posted = tx.ask(_PUBLISHING), tx.read(_OUTBOX, after=after)
    (old,) = locked.get()
    numbers, rows = [row.number for row in posted], list(enumerate(_joined(posted), old.last_position + 1))
    _keep(tx, [(position, row.tenant, row.at, row.batch) for position, row in rows])
    tx.write(_DELETE, numbers=numbers)
    new = old._replace(position=max(old.position, sent), last_position=old.last_position + len(rows))
    # A term that reaches too far ahead began before the clock stepped back.
    taken = old.holder != holder and tx.now < old.held_until <= tx.now + 2 * TERM_SECONDS
    unsent: Later[list[HistoryMessage]] = Later(list)
    if holder and not taken:
        busy = new.position < new.last_position
        new = new._replace(holder=holder, held_until=tx.now + TERM_SECONDS if busy else 0.0)
        if new.position < old.last_position:
            unsent = tx.ask(_UNSENT, after=new.position).then(_messages_in)
        else:
            unsent = Later(lambda: _messages_in(Batch(position, row.batch) for position, row in rows))
    if new != old:
        _save(tx, [(new.position, new.last_position, new.holder, new.held_until, new.id)])
    return Advanced(numbers, unsent)


def _joined(posted: list[Posted]) -> list[Posted]:
    """Under a crowd of small turns, a tenant's rows become one, since the broker's cost is by the message."""
    if len(posted) < ROWS_WORTH_JOINING or sum(len(row.batch) for row in posted) > MAX_JOINED_BYTES:
        return posted
    by_tenant: defaultdict[str, defaultdict[str, list[bytes]]] = defaultdict(lambda: defaultdict(list))
    for row in posted:
        for key, body in unpack(row.batch):
            by_tenant[row.tenant][key].append(body[1:-1])
    bodies = {
        tenant: [
            (key, b"[%b]" % b",".join(own[key])) for key in sorted(own, key=lambda key: _place(key.rpartition(".")[2]))
        ]
        for tenant, own in by_tenant.items()
    }
    if any(len(body) > MAX_MESSAGE_BYTES for own in bodies.values() for _, body in own):
        return posted
    return [posted[-1]._replace(tenant=tenant, batch=_compress(own)) for tenant, own in bodies.items()]


def _place(state: str) -> int:
    """In the order of a run's life, so that `running` is published before `succeeded`."""
    return _STATE_ORDER.get(state, len(_STATE_ORDER))


def _compress(messages: list[tuple[str, bytes]]) -> bytes:
    return zlib_ng.compress(msgspec.msgpack.encode(messages), 2)  # as small as zlib's quickest, in a third of the time


def _messages_in(rows: Iterable[Batch]) -> list[HistoryMessage]:
    messages, size = [], 0
    for position, batch in rows:
        if size > MAX_BYTES_AT_ONCE:
            break
        for key, body in unpack(batch):
            messages.append(HistoryMessage(key, body, position))
            size += len(body)
    return messages


def _pack(events: Iterable[Event]) -> bytes:
    groups: defaultdict[object, list[Event]] = defaultdict(list)
    for event in events:
        groups[(event.job, event.state) if type(event) is RunEvent else event.key].append(event)
    ordered = sorted(groups.values(), key=lambda group: _place(group[0].state))
    messages = [
        (group[0].key, _body(group[first : first + EVENTS_PER_MESSAGE]))
        for group in ordered
        for first in range(0, len(group), EVENTS_PER_MESSAGE)
    ]
    return _compress(messages)


def _body(events: list[Event]) -> bytes:
    """One that the bus refused would hold up all later history. Only reasons can make it that large."""
    body = msgspec.json.encode(events)
    return body if len(body) <= MAX_MESSAGE_BYTES else msgspec.json.encode(list(map(_with_short_reason, events)))


def _with_short_reason(event: Event) -> Event:
    if isinstance(event, WorkerEvent) or event.reason is None:
        return event
    return msgspec.structs.replace(event, reason=event.reason[:MAX_REASON_CHARS])


def unpack(batch: bytes) -> list[tuple[str, bytes]]:
    """Each message's routing key, and its JSON array of events."""
    return _messages.decode(zlib_ng.decompress(batch))

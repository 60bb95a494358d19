"""Where the rows begin in the indexes that are worked off from their low end.

While anyone holds an old snapshot, PostgreSQL keeps the entries of the rows that are done, and a search for the first
row visits them all. So it begins at a *floor*. That rises to where the index began one period earlier, by when the
turns of that time are over. Whoever writes a time into such an index writes none that has passed.
"""

from typing import Any

from sqlalchemy import Column, ColumnElement, Double, bindparam, func, select, update

from . import hot
from .bulk import first_value
from .queries import change
from .tables import floors, follow_ups, live, outbox, plans, wakes
from .transaction import Tx

PERIOD = 10.0
WHOLE_PERIOD = 60.0  # so often the floors are sought from the start, which finds the rows of a turn that took longer


def _last_number(column: Column[int]) -> ColumnElement[int]:
    return func.coalesce(func.pg_sequence_last_value(func.pg_get_serial_sequence(column.table.name, column.name)), 0)


_now = bindparam("now", type_=Double)
# By the table, its indexed column, and the least that a turn which begins now would write there.
_INDEXED: dict[str, tuple[Column[Any], ColumnElement[Any]]] = {
    "plans": (plans.c.look_at, _now),
    "live": (live.c.check_at, _now),
    **{table.name: (table.c.number, _last_number(table.c.number)) for table in (outbox, follow_ups, wakes)},
}


def of(column: Column[Any]) -> ColumnElement[Any]:
    return hot.single(select(floors.c[column.table.name]), floors).scalar_subquery()


def above(column: Column[Any]) -> ColumnElement[bool]:
    return column >= of(column)


def _front(name: str) -> ColumnElement[Any]:
    column, end = _INDEXED[name]
    return func.least(first_value(column).where(column >= floors.c[name]).correlate(floors).scalar_subquery(), end)


_next = {name: floors.c[f"{name}_next"] for name in _INDEXED}
_FROM_THE_START = change(update(floors).values(dict.fromkeys(_INDEXED, 0)))
_DROP = change(update(floors).values(dict.fromkeys((*_INDEXED, *(each.name for each in _next.values())), 0)))
_RAISE = change(update(floors).values(_next | {_next[name].name: _front(name) for name in _INDEXED}))
_KEEP_BELOW = change(update(floors).values({name: func.least(floors.c[name], _next[name]) for name in _INDEXED}))


def advance(tx: Tx, last: float) -> None:
    """It takes a serial turn. `last` is when this was last done, which has to be a period ago."""
    if not tx.on_postgresql:  # SQLite keeps no dead entries, and uses numbers again
        drop(tx)
        return
    if last // WHOLE_PERIOD != tx.now // WHOLE_PERIOD:
        tx.write(_FROM_THE_START)
    tx.write(_RAISE, now=tx.now)
    tx.write(_KEEP_BELOW)


def drop(tx: Tx) -> None:
    """For when times or numbers may begin again lower down."""
    tx.write(_DROP)

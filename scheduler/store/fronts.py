"""The runs that have waited longest, and how long they may."""

import math
from typing import NamedTuple

from sqlalchemy import bindparam, delete, select, text

from ..rules.run import Run
from .bulk import Insert
from .indexed import HELD_FOR_LOCK, READY
from .queries import Query, change
from .runs import live_query, live_rows
from .tables import live, max_waits
from .transaction import Later, Tx

MOST_LINES = 1000
FRONT = 20


class Front(NamedTuple):
    """The first run of a line at a gate."""

    lane: str
    ready_at: float
    number: int


_c = live.c
_due_in_lane = READY, _c.lane == bindparam("lane"), _c.ready_at <= bindparam("now")
_FRONT = live_query(live_rows().where(*_due_in_lane).order_by(_c.ready_at, _c.number).limit(FRONT), None)
_first_held = f"SELECT number FROM live WHERE {HELD_FOR_LOCK} {{}} ORDER BY gate, lane, ready_at, number LIMIT 1"
_of_line = "FROM live WHERE live.number = lines.number"
# Steps from line to line through the index, so the cost does not grow with their length.
_LINES = Query(
    text(f"""
        WITH RECURSIVE lines (number) AS (
            SELECT ({_first_held.format("")})
            UNION ALL
            SELECT (
                SELECT coalesce(
                    ({_first_held.format("AND gate = previous.gate AND lane > previous.lane")}),
                    ({_first_held.format("AND gate > previous.gate")})
                ) FROM live AS previous WHERE previous.number = lines.number
            ) FROM lines WHERE number IS NOT NULL
        )
        SELECT (SELECT lane {_of_line}), (SELECT ready_at {_of_line}), number
        FROM lines WHERE number IS NOT NULL LIMIT {MOST_LINES}
    """),
    Front,
)
_MAX_WAITS = Query(select(max_waits), lambda *row: row)
_RESET = change(delete(max_waits).where(max_waits.c.key == bindparam("name")))
_put = Insert(max_waits, existing="replace")


def ask_front(tx: Tx, lane: str) -> Later[list[Run]]:
    """The first runs of a lane that are due."""
    return tx.ask(_FRONT, lane=lane, now=tx.now)


def ask_lines(tx: Tx) -> Later[list[Front]]:
    return tx.ask(_LINES)


def ask_max_waits(tx: Tx) -> Later[dict[str, float | None]]:
    """By tenant/job, where someone has set one."""
    return tx.ask(_MAX_WAITS).then(dict)


def put_max_wait(tx: Tx, key: str, seconds: float | None) -> None:
    """None is the default."""
    if seconds is None:
        tx.write(_RESET, name=key)
    else:
        _put(tx, [(key, None if seconds == math.inf else seconds)])

"""How far gates are used, and who stands in line at them."""

from collections import Counter
from collections.abc import Iterable
from typing import Any, NamedTuple
from zlib import crc32

from sqlalchemy import ColumnElement, Double, Integer, bindparam, column, func, select, text, true, update

from ..rules.gates import Ledger, Override, family
from ..rules.run import Run
from ..rules.states import Hold
from . import kept_locks, tables
from .bulk import Insert, among, among_rows, each_of
from .indexed import HELD_FOR_LOCK, THROUGH_GATES
from .link import Statement
from .postgresql import ADVISORY_LOCK
from .queries import Locking, Query, change
from .records import Records
from .runs import live_query, live_rows
from .tables import live, rates
from .transaction import Later, Tx

BUCKETS = 64  # the limits share so many of the database's locks


class Line(NamedTuple):
    """The runs of one lane that are held at one gate, and the first of them."""

    gate: str
    lane: str
    ready_at: float
    number: int


def _lines(on_postgresql: bool, _: Any = None) -> Any:
    """Steps from lane to lane through the index, so the cost does not grow with the length of a line."""
    given, keys = each_of("keys", on_postgresql)
    some_held = f"(SELECT gate FROM live WHERE {HELD_FOR_LOCK} ORDER BY gate LIMIT 1) IS NOT NULL"

    def first(of: str, condition: str) -> str:
        """Joins the first run that is held and meets the condition."""
        rows = f"FROM live WHERE {HELD_FOR_LOCK} AND {condition} ORDER BY lane, ready_at, number LIMIT 1"
        selected = f"SELECT first.gate, first.lane, first.ready_at, first.number FROM {of}"
        if on_postgresql:
            return f"{selected}, LATERAL (SELECT gate, lane, ready_at, number {rows}) AS first"
        return f"{selected} JOIN live AS first ON first.number = (SELECT number {rows})"

    return text(f"""
        WITH RECURSIVE lines (gate, lane, ready_at, number) AS (
            {first(given, "gate = value")} WHERE {some_held}
            UNION ALL
            {first("lines", "gate = lines.gate AND lane > lines.lane")}
        )
        SELECT gate, lane, ready_at, number FROM lines
    """).bindparams(keys)


def _firsts_at(on_postgresql: bool, locking: Locking) -> Any:
    lines = _lines(on_postgresql).columns(*map(column, Line._fields)).subquery()
    return locking(live_rows().where(among_rows(_c.number, select(lines.c.number)), _STILL_HELD).order_by(_c.number))


_c, _held = live.c, live.alias("held").c
_STILL_HELD = text(f"hold + 0 = {Hold.GATE}")  # spelt so that the rows are found by their numbers
_LINES = Query(_lines, Line)
_FIRSTS = live_query(live_rows().where(among(_c.number, "numbers"), _STILL_HELD).order_by(_c.number))
_FIRSTS_AT = live_query(_firsts_at)
_FRONT = live_query(
    live_rows()
    .where(HELD_FOR_LOCK, _c.gate == bindparam("gate"), _c.lane == bindparam("lane"))
    .order_by(_c.ready_at, _c.number)
    .limit(bindparam("n", type_=Integer))
)
_UNDER_WAY = Query(select(_c.gates, func.count()).where(THROUGH_GATES).group_by(_c.gates), lambda *row: row)
_STARTED = Query(select(rates.c.gate, rates.c.at).where(among(rates.c.gate, "keys")), lambda *row: row)


def _reconsider(at: ColumnElement[bool]) -> Query[None]:
    one_of_each = select(func.min(_held.number)).where(HELD_FOR_LOCK, at).group_by(_held.gate, _held.lane)
    now = bindparam("now", type_=Double)
    return change(update(live).where(among_rows(_c.number, one_of_each)).values(free_at=now, check_at=now))


_RECONSIDER_LIMIT = _reconsider((_held.gate == "/" + bindparam("name")) | _held.gate.contains(bindparam("infix")))
_RECONSIDER_GATES = _reconsider(among(_held.gate, "keys"))
_RECONSIDER_ALL = _reconsider(true())
_LOCK = f"SELECT {ADVISORY_LOCK.format('bucket')} FROM unnest($1::int[]) AS bucket"

overrides = Records(tables.limits, Override)
note_starts = Insert(rates, existing="replace")


def lock(tx: Tx, keys: Iterable[str]) -> None:
    """Wait until no other turn is using these gates, and keep the others out until the commit."""
    _lock(tx, sorted({1 + crc32(name.encode()) % BUCKETS for name in set(map(family, keys))}))


def lock_all(tx: Tx) -> None:
    _lock(tx, list(range(1, BUCKETS + 1)))


def _lock(tx: Tx, buckets: list[int]) -> None:
    if buckets and tx.on_postgresql:
        tx.queue(Statement(_LOCK, [buckets]))


def ask_ledger(tx: Tx, rated: Iterable[str], without: Iterable[Run] = ()) -> Later[Ledger]:
    """`rated` are the keys of the gates that may have a rate. It leaves out `without`, which are stored as bound."""
    under_way, kept, started = tx.ask(_UNDER_WAY), kept_locks.ask(tx), tx.ask(_STARTED, keys=list(rated))

    def ledger() -> Ledger:
        made = Ledger(tx.now, kept={each.lock: each.run for each in kept.get()}, started=dict(started.get()))
        ended = Counter([run.gates for run in without])
        for gates, attempts in under_way.get():
            if left := attempts - ended.get(gates, 0):
                made.count(gates, left)
        return made

    return Later(ledger)


def ask_lines(tx: Tx, keys: Iterable[str]) -> Later[list[Line]]:
    return tx.ask(_LINES, keys=list(keys))


def ask_firsts(tx: Tx, keys: Iterable[str]) -> Later[list[Run]]:
    """The first run of each line at these gates."""
    return tx.ask(_FIRSTS_AT, keys=list(keys))


def read_fronts(tx: Tx, wanted: Iterable[tuple[Line, int]]) -> list[Run]:
    """So many runs from the front of each line."""
    firsts, asked = [], []
    for line, count in wanted:
        if count == 1:
            firsts.append(line.number)
        else:
            asked.append(tx.ask(_FRONT, gate=line.gate, lane=line.lane, n=count))
    return [run for each in (tx.ask(_FIRSTS, numbers=firsts), *asked) for run in each.get()]


def reconsider(tx: Tx, limit: str) -> None:
    """Have one run of each of a limit's lines try again, which will bring on the others."""
    tx.write(_RECONSIDER_LIMIT, name=limit, infix=f"/{limit}=", now=tx.now)


def reconsider_all(tx: Tx) -> None:
    tx.write(_RECONSIDER_ALL, now=tx.now)


def reconsider_gates(tx: Tx, keys: Iterable[str]) -> None:
    tx.write(_RECONSIDER_GATES, keys=list(keys), now=tx.now)

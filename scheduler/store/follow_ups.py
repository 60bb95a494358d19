"""What one turn leaves to a later one. It is stored with its cause, so no crash can come between the two."""

from collections.abc import Iterable
from typing import NamedTuple

from sqlalchemy import Integer, Table, bindparam, delete, select

from . import floors
from .bulk import Insert, among
from .queries import Query, change, columns
from .set_aside import Step, is_open
from .tables import follow_ups, wakes
from .transaction import Later, Tx

TO_FOLLOW_UP = floors.above(follow_ups.c.number) & is_open(Step.FOLLOW_UPS, follow_ups.c.run)
_KINDS = {
    Step.HOLDS: wakes.c.run.is_(None) & is_open(Step.HOLDS, wakes.c.plan),
    Step.FLOWS: wakes.c.run.is_not(None) & (wakes.c.plan != "") & is_open(Step.FLOWS, wakes.c.run),
    Step.FAMILIES: (wakes.c.plan == "") & is_open(Step.FAMILIES, wakes.c.run),
}
WAKES = {step: floors.above(wakes.c.number) & own for step, own in _KINDS.items()}  # by the step that takes them


class FollowUp(NamedTuple):
    """Something has happened to a run that others may have to hear of."""

    run: int
    key: str  # tenant/subject
    ended: bool
    kind: str | None = None  # of the alert that it calls for
    message: str | None = None


class Wake(NamedTuple):
    """A plan whose waiting runs have to be looked at again."""

    plan: str  # or a signal that `run` has given, as key@date; or empty, for that run's family
    run: int | None = None  # with one, it is that run's firing in its flow that has to be


class _Backlog:
    """A table whose rows are taken from its old end, by serial turns only."""

    def __init__(self, table: Table, fields: tuple[str, ...]) -> None:
        self.add = Insert(table, fields)
        self.rows = columns(table, ("number", *fields)).order_by(table.c.number).limit(bindparam("n", type_=Integer))
        self.delete = change(delete(table).where(among(table.c.number, "numbers")))


_follow_ups, _wakes = _Backlog(follow_ups, FollowUp._fields), _Backlog(wakes, Wake._fields)
_FOLLOW_UPS = Query(_follow_ups.rows.where(TO_FOLLOW_UP), lambda number, *row: (number, FollowUp(*row)))
_WAKES = {step: Query(_wakes.rows.where(own), lambda number, *row: (number, Wake(*row))) for step, own in WAKES.items()}
_TROUBLED = Query(select(follow_ups.c.run).where(among(follow_ups.c.key, "keys"), follow_ups.c.kind.is_not(None)), int)
_OF_KEYS = Query(select(follow_ups.c.key).where(among(follow_ups.c.key, "keys")).distinct(), str)

add, wake = _follow_ups.add, _wakes.add


def take(tx: Tx, count: int) -> list[FollowUp]:
    rows = tx.read(_FOLLOW_UPS, n=count)
    tx.write(_follow_ups.delete, numbers=[number for number, _ in rows])
    return [row for _, row in rows]


def take_woken(tx: Tx, count: int, step: Step) -> list[Wake]:
    rows = tx.read(_WAKES[step], n=count)
    tx.write(_wakes.delete, numbers=[number for number, _ in rows])
    return [row for _, row in rows]


def ask_troubled(tx: Tx, keys: Iterable[str]) -> Later[set[int]]:
    """The runs of these subjects that are about to be put under an alert."""
    return tx.ask(_TROUBLED, keys=list(keys)).then(set)


def ask_pending(tx: Tx, keys: Iterable[str]) -> Later[set[str]]:
    """The subjects with runs that have yet to be followed up."""
    return tx.ask(_OF_KEYS, keys=list(keys)).then(set)

"""Queries on families of runs, and on the enqueued runs that wait for others."""

from collections.abc import Iterable, Sequence
from typing import Any

from sqlalchemy import (
    ColumnElement,
    Integer,
    Select,
    Table,
    Text,
    and_,
    bindparam,
    insert,
    literal_column,
    or_,
    select,
    type_coerce,
    update,
)

from ..rules.families import BEYOND, THEN, WORK, Family, stems
from ..rules.run import Run
from ..rules.states import Trigger
from .bulk import Insert, among, among_rows, first_of_each
from .indexed import WAITS_IN_FLOW
from .queries import Query, change
from .runs import live_query, live_rows
from .tables import awaits, follow_ups, live, runs, undone, wakes
from .transaction import Later, Tx

NO_PLAN = ""  # of a wake that is for a run's family, and for the enqueued runs that wait


def within(c: Any, stem: ColumnElement[str] | str, end: ColumnElement[str] | str = BEYOND) -> ColumnElement[bool]:
    """Whether a run is in the family with this stem. Ending at `THEN` leaves out what follows the rest of it."""
    return and_(c.lineage.is_not(None), c.lineage >= stem + WORK, c.lineage < stem + end)


def _has(rows: Select[Any]) -> ColumnElement[bool]:
    """As EXISTS, for which the planner would read the whole table if it stands beside an OR."""
    return rows.limit(1).scalar_subquery().is_not(None)


def _first(table: Table, *, in_sight: bool) -> Query[tuple[str, str]]:
    def narrow(query: Select[Any], c: Any, stem: ColumnElement[str]) -> Select[Any]:
        text = type_coerce(stem, Text)
        query = query.where(within(c, text, bindparam("end", type_=Text)))
        if in_sight:
            listed = _has(select(undone.c.run).where(undone.c.run == c.number))
            own = follow_ups.c.key == c.tenant + "/" + c.job, follow_ups.c.run == c.number
            pending = _has(select(follow_ups.c.run).where(*own, follow_ups.c.kind.is_not(None)))
            query = query.where(c.trouble.is_not(None), or_(listed, pending))
        return query.order_by(c.lineage).limit(1)

    build = first_of_each(table, lambda of: select(of.c.lineage, of.c.id), "lineage", narrow)
    return Query(build, lambda lineage, id_: (str(lineage), str(id_)))


def wake_for(chosen: ColumnElement[bool]) -> Any:
    """A statement that wakes what waits for these runs, or for the families that they are in."""
    awaited = _has(select(awaits.c.run).where(awaits.c.awaited == runs.c.number))
    rows = select(_no_plan, runs.c.number).where(chosen)
    return insert(wakes).from_select(["plan", "run"], rows.where(or_(runs.c.lineage.is_not(None), awaited)))


_no_plan: ColumnElement[str] = literal_column("''")
_UNFINISHED, _FAILED = _first(live, in_sight=False), _first(runs, in_sight=True)
_waiting = select(awaits.c.run).where(among(awaits.c.awaited, "numbers"))
_waiting_for = live_rows().where(among_rows(live.c.number, _waiting), WAITS_IN_FLOW)
_WAITING_FOR = live_query(_waiting_for)
_SOME_WAITING_FOR = live_query(_waiting_for.limit(bindparam("n", type_=Integer)))
_by_id = WAITS_IN_FLOW, or_(live.c.plan.is_(None), live.c.trigger == Trigger.CLOSE)  # and not as steps of flows
_WAITING = live_query(live_rows().where(among(live.c.number, "numbers"), *_by_id).order_by(live.c.number))
_NOTE_AWAITED = change(update(live).where(among(live.c.number, "numbers")).values(awaited=True))
_WAKE_WAITING = change(
    insert(wakes).from_select(
        ["plan", "run"], select(_no_plan, awaits.c.awaited).where(among(awaits.c.awaited, "numbers")).distinct()
    )
)
_WAKE_ALL = change(insert(wakes).from_select(["plan", "run"], select(_no_plan, live.c.number).where(*_by_id)))

put_awaits = Insert(awaits, existing="keep")


def ask(tx: Tx, of: Iterable[str], *, without_then: bool = False) -> Later[dict[str, Family]]:
    """By their stems, the families that are not done."""
    keys, end = list(set(of)), THEN if without_then else BEYOND
    # In this order, a run that another turn is ending is found by the first, or has its trouble in the second.
    asked = [tx.ask(query, keys=keys, end=end) for query in (_UNFINISHED, _FAILED)]

    def by_stem() -> dict[str, Family]:
        unfinished, failed = (
            {stem: id_ for lineage, id_ in rows.get() for stem in stems(lineage) if lineage < stem + end}
            for rows in asked
        )
        return {stem: Family(unfinished.get(stem), failed.get(stem)) for stem in unfinished.keys() | failed.keys()}

    return Later(by_stem)


def in_states(tx: Tx, stem: str, ended: Sequence[str] | None) -> list[int]:
    """The runs of a family that have `ended` in these states, or else its unfinished ones. The latest come first."""
    c = runs.c if ended else live.c
    chosen = (c.trouble.is_not(None), c.trouble.in_(ended)) if ended else ()
    return list(tx.values(select(c.number).where(within(c, stem), *chosen).order_by(c.lineage.desc(), c.number.desc())))


def ask_waiting(tx: Tx, numbers: Iterable[int]) -> Later[list[Run]]:
    """Those of these runs that wait for others by their ids."""
    return tx.ask(_WAITING, numbers=list(numbers))


def ask_waiting_for(tx: Tx, numbers: Iterable[int], at_most: int | None = None) -> Later[list[Run]]:
    if at_most:
        return tx.ask(_SOME_WAITING_FOR, numbers=list(numbers), n=at_most)
    return tx.ask(_WAITING_FOR, numbers=list(numbers))


def note_awaited(tx: Tx, numbers: Iterable[int]) -> None:
    """Have the turns that end these runs wake what waits for them."""
    tx.write(_NOTE_AWAITED, numbers=sorted(numbers))


def wake_waiting_for(tx: Tx, numbers: Iterable[int]) -> None:
    tx.write(_WAKE_WAITING, numbers=list(numbers))


def wake_all(tx: Tx) -> None:
    tx.write(_WAKE_ALL)

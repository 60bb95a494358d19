"""Queries on the unfinished runs, by plan and by deadline."""

from collections.abc import Collection, Mapping
from typing import NamedTuple

import msgspec
from sqlalchemy import Double, Integer, bindparam, func, select, text

from ..rules.run import EVERY_PAUSE, Run
from ..rules.states import Hold, State, Trigger
from . import floors
from .bulk import FEW_KEYS, among, first_of_each, first_value, unless_empty
from .indexed import BOUND, LINED_UP, OUT_OF_ORDER
from .queries import Query, columns
from .runs import live_query, live_rows
from .set_aside import Step, is_open
from .tables import live, plans
from .transaction import Later, Tx

HEADS = 10  # of a plan's runs under each kind of hold, that are looked at together


class Outline(msgspec.Struct, array_like=True, order=True, gc=False):
    """What firing needs to know of a plan's run. They sort with those under way first, then the oldest that wait."""

    plan: str
    hold: Hold
    planned_at: float
    number: int
    id: str
    trigger: Trigger
    state: State


class Prepared(NamedTuple):
    number: int
    plan: str
    planned_at: float
    gate: str | None


_c, _now, _count = live.c, bindparam("now", type_=Double), bindparam("n", type_=Integer)
_of_plans = among(_c.plan, "plans")
_plan = select(plans.c.key).where(plans.c.key == _c.plan, plans.c.held).correlate(live)

_first_of_plans = first_of_each(
    live,
    lambda table: columns(table, Outline.__struct_fields__),
    "plan",
    lambda query, c, plan: query.where(c.plan == plan).order_by(c.hold, c.planned_at, c.number).limit(_count),
)
_names = ", ".join(f'"{name}"' for name in Outline.__struct_fields__)
# Passes over the entries of finished runs, which PostgreSQL keeps while anyone holds an old snapshot.
_first_from_floors = text(f"""
    SELECT {_names} FROM unnest(CAST(:keys AS text[]), CAST(:floors AS float8[])) AS given (key, floor), LATERAL (
        (SELECT {_names} FROM live WHERE plan = key AND (hold, planned_at) >= ({Hold.FREE}, floor)
         ORDER BY hold, planned_at, number LIMIT :n)
        UNION ALL
        (SELECT {_names} FROM live WHERE plan = key AND {OUT_OF_ORDER} AND planned_at < floor
         ORDER BY planned_at, number LIMIT :n)
    ) AS first
""")
_FIRST_OF_PLANS = Query(
    lambda on_postgresql, locking: _first_from_floors if on_postgresql else _first_of_plans(False, locking), Outline
)
_HEADS_OF_PLANS = live_query(
    first_of_each(
        live,
        live_rows,
        "plan",
        lambda query, c, plan: (
            query.where(c.plan == plan, c.hold.between(bindparam("lowest"), bindparam("highest")))
            .order_by(c.hold, c.planned_at, c.number)
            .limit(HEADS)
        ),
    )
)
_first_lined_up = first_of_each(
    live,
    lambda table: select(table.c.plan),
    "plan",
    lambda query, c, plan: query.where(c.plan == plan, LINED_UP, c.hold <= Hold.PAUSE).limit(1),
)
_any_lined_up = unless_empty(select(_c.plan).where(LINED_UP).order_by(_c.plan))
_LINED_UP = Query(lambda *kind: _first_lined_up(*kind).where(_any_lined_up), str)
_OF_PLANS = live_query(live_rows().where(_of_plans).order_by(_c.plan, _c.hold).limit(_count))
_BACKLOG = live_query(
    live_rows()
    .where(_of_plans, _c.state == State.WAITING, _c.trigger != Trigger.CLOSE, _c.ready_at <= _now)
    .limit(_count)
)
_not_held = live_rows().where(_of_plans, _c.hold < Hold.PAUSE, _c.state == State.WAITING).order_by(_c.plan, _c.hold)
_TO_HOLD_BACK = live_query(
    _not_held.where(_c.past_pause < _plan.with_only_columns(plans.c.pauses).scalar_subquery()).limit(_count)
)
_NOT_BEGUN = live_query(_not_held.where(_c.past_pause < EVERY_PAUSE).limit(_count))
_HELD_BACK = live_query(
    live_rows().where(_of_plans, _c.hold == Hold.PAUSE).order_by(_c.plan, _c.planned_at).limit(_count)
)
_BACKFILLED = live_query(
    live_rows()
    .where(_c.plan == bindparam("plan"), _c.trigger == Trigger.BACKFILL, _c.state != State.STOPPING)
    .order_by(_c.hold.desc())  # the one under way last, or the next would follow it
    .limit(_count)
)
_prepared = columns(live, Prepared._fields).where(
    text("state = 'waiting' AND sequence = 0 AND \"trigger\" = 'schedule'"), _c.ready_at > bindparam("since")
)
_PREPARED, _PREPARED_OF_PLANS = Query(_prepared, Prepared, "wait"), Query(_prepared.where(_of_plans), Prepared, "wait")
_to_check = floors.above(_c.check_at) & is_open(Step.DEADLINES, _c.number)
NEXT_CHECK = first_value(_c.check_at).where(_to_check)
_past_deadline = live_rows().where(_c.check_at <= _now, _to_check).order_by(_c.check_at).limit(_count)
_PAST_DEADLINE = Query(_past_deadline, lambda *row: row, "wait")
_BOUND_UNTIL = Query(select(func.coalesce(func.max(_c.ready_at), 0.0)).where(BOUND), float)


def ask_first_of_plans(tx: Tx, since: Mapping[str, float], count: int) -> Later[dict[str, list[Outline]]]:
    """For each plan that has unfinished runs, the first few, not locked. `since` has each `unfinished_from`."""

    def by_plan(rows: list[Outline]) -> dict[str, list[Outline]]:
        found: dict[str, list[Outline]] = {}
        for row in sorted(rows):
            found.setdefault(row.plan, []).append(row)
        return {key: own[:count] for key, own in found.items()}

    return tx.ask(_FIRST_OF_PLANS, keys=list(since), floors=list(since.values()), n=count).then(by_plan)


def ask_heads(tx: Tx, keys: list[str]) -> Later[list[Run]]:
    """Of each plan, the first runs that are going ahead, that wait for those, and that are backfilled."""
    ranges = ((Hold.FREE, Hold.GATE), (Hold.OVERLAP, Hold.OVERLAP), (Hold.BACKFILL, Hold.BACKFILL))
    asked = [tx.ask(_HEADS_OF_PLANS, keys=keys, lowest=low, highest=high) for low, high in ranges]
    return Later(lambda: [run for each in asked for run in each.get()])


def ask_lined_up(tx: Tx, keys: Collection[str]) -> Later[set[str]]:
    """The plans that have runs which wait for others of theirs, or for the end of a pause."""
    return tx.ask(_LINED_UP, keys=list(keys), few=len(keys) < FEW_KEYS).then(set)


def ask_to_hold_back(tx: Tx, keys: list[str], count: int) -> Later[list[Run]]:
    """Runs of paused or halted plans that have yet to be held back."""
    return tx.ask(_TO_HOLD_BACK, plans=keys, n=count)


def ask_not_begun(tx: Tx, keys: list[str], count: int) -> Later[list[Run]]:
    """Waiting runs that have had no attempt, and are not held back."""
    return tx.ask(_NOT_BEGUN, plans=keys, n=count)


def ask_held_back(tx: Tx, keys: list[str], count: int) -> Later[list[Run]]:
    return tx.ask(_HELD_BACK, plans=keys, n=count)


def ask_backfilled(tx: Tx, key: str, count: int) -> Later[list[Run]]:
    return tx.ask(_BACKFILLED, plan=key, n=count)


def ask_of_plans(tx: Tx, keys: list[str], count: int) -> Later[list[Run]]:
    return tx.ask(_OF_PLANS, plans=keys, n=count)


def ask_backlog(tx: Tx, keys: list[str], count: int) -> Later[list[Run]]:
    """Runs that are due and still wait, other than the closings of windows."""
    return tx.ask(_BACKLOG, plans=keys, now=tx.now, n=count)


def ask_prepared(tx: Tx, since: float, keys: list[str] | None = None) -> Later[list[Prepared]]:
    """The runs that were made ahead for a time after `since`, and are untouched since."""
    return tx.ask(_PREPARED, since=since) if keys is None else tx.ask(_PREPARED_OF_PLANS, since=since, plans=keys)


def past_deadline(tx: Tx, now: float, count: int) -> tuple[list[int], Later[list[Run]]]:
    """Their numbers, which are known even if one of the runs turns out to be unreadable, and the runs."""
    rows = tx.read(_PAST_DEADLINE, now=now, n=count)
    return [number for number, *_ in rows], Later(lambda: live_query(_past_deadline).rows(rows))


def ask_bound_until(tx: Tx) -> Later[float]:
    """The latest time for which a start is with its worker."""
    return tx.ask(_BOUND_UNTIL).then(max)

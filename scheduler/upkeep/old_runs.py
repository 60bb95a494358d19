"""Finds the runs that retention may delete. It walks indexes from their old end, and never reads a whole table."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from typing import Any, NamedTuple

from sqlalchemy import ColumnElement, Select, Table, and_, bindparam, func, null, select, tuple_

from ..rules.policy import read_policy
from ..rules.run import TRIGGERS, run_id
from ..store.bulk import FirstOfEach
from ..store.tables import logs, plans, remains, runs, successes, tenants
from ..store.transaction import Tx
from .guest import Guest

ALWAYS_KEPT = 50  # of each schedule's latest runs, however old
PAGE = 500
COUNTED_AT_ONCE = 200_000
LOG_CHARS_LIKE_A_ROW = 4096


class Old(NamedTuple):
    """A finished run, as it was when it was chosen."""

    number: int
    finished_at: float
    weight: int  # about how many rows go with it


class _Schedule(NamedTuple):
    tenant: str
    name: str
    kept: int  # however old
    cap: int | None  # however young
    successes: tuple[float | None, ...]  # the planned times of its last


def _of_schedule(c: Any, name: ColumnElement[str]) -> ColumnElement[bool]:
    return and_(c.tenant == bindparam("tenant"), c.id >= name.concat("@"), c.id < name.concat("A"))  # A follows @


_oldest = FirstOfEach(
    runs, ("schedule", "id"), "id", lambda query, c, name: query.where(_of_schedule(c, name)).order_by(c.id).limit(1)
)
_nth_id = FirstOfEach(
    runs,
    ("id",),
    "id",
    lambda query, c, name: query.where(_of_schedule(c, name)).order_by(c.id).offset(bindparam("n")).limit(1),
)
_nth_newest = FirstOfEach(
    runs,
    ("schedule", "id"),
    "id",
    lambda query, c, name: (
        query.where(_of_schedule(c, name), c.state.is_not(None)).order_by(c.id.desc()).offset(bindparam("n")).limit(1)
    ),
)

_c = runs.c
_log_weight = select(func.count() + func.coalesce(func.sum(func.length(logs.c.text)), 0) // LOG_CHARS_LIKE_A_ROW)
# An unfinished run has no `finished_at` here, and a lost one waits for a person.
_FINISHED = select(
    _c.number,
    _c.finished_at,
    1 + _log_weight.where(logs.c.run == _c.number).scalar_subquery(),
    _c.id,
    _c.state,
    _c.planned_at,
).where(_c.tenant == bindparam("tenant"), _c.finished_at < bindparam("before"), _c.state != "lost")
_BY_ID = _FINISHED.where(_c.id > bindparam("after"), _c.id <= bindparam("last")).order_by(_c.id).limit(PAGE)
_UNSCHEDULED = (
    _FINISHED.where(_c.trigger == bindparam("trigger"), _c.schedule.is_(None), _c.planned_at < bindparam("before"))
    .where(
        tuple_(_c.planned_at, _c.number)
        > tuple_(bindparam("at", type_=_c.planned_at.type), bindparam("after", type_=_c.number.type))
    )
    .order_by(_c.planned_at, _c.number)
    .limit(PAGE)
)
_UNSCHEDULED_TRIGGERS = TRIGGERS[TRIGGERS.index("enqueue") :]


def old_runs(guest: Guest, now: float, cutoff: float, cap: int | None) -> Iterator[list[Old]]:
    """Pages, some of them empty. `cap` is for the schedules that have no `keep_runs` of their own."""
    for schedules in _schedules(guest, cap):
        yield []
        for schedule, last, before in guest.read(partial(_ranges, schedules=schedules, now=now, cutoff=cutoff)):
            start = {"tenant": schedule.tenant, "after": f"{schedule.name}@", "last": last, "before": before}
            for rows in pages(guest, _BY_ID, start, lambda row: {"after": row.id}):
                yield [Old(*row[:3]) for row in rows if not _is_last_success(row, schedule)]
    for tenant in guest.read(lambda tx: tx.values(select(tenants.c.name))):
        for trigger in _UNSCHEDULED_TRIGGERS:
            start = {"tenant": tenant, "trigger": trigger, "before": cutoff, "at": float("-inf"), "after": 0}
            for rows in pages(guest, _UNSCHEDULED, start, lambda row: {"at": row.planned_at, "after": row.number}):
                yield [Old(*row[:3]) for row in rows]


def pages(
    guest: Guest, query: Select[Any], start: dict[str, Any], go_on: Callable[[Any], dict[str, Any]]
) -> Iterator[Sequence[Any]]:
    """Each page of `PAGE` rows in a snapshot of its own. `go_on` gives the parameters that follow a row."""
    parameters = dict(start)

    def read(tx: Tx) -> Sequence[Any]:
        return tx.rows(query, **parameters)

    while rows := guest.read(read):
        yield rows
        if len(rows) < PAGE:
            return
        parameters |= go_on(rows[-1])


def _is_last_success(row: Any, schedule: _Schedule) -> bool:
    return row.state == "succeeded" and row.planned_at in schedule.successes


def _schedules(guest: Guest, cap: int | None) -> Iterator[list[_Schedule]]:
    def walk(table: Table, policy: ColumnElement[Any]) -> Iterator[Sequence[Any]]:
        query = select(table.c.key, policy, successes.c.furthest, successes.c.planned_at)
        query = query.outerjoin(successes, successes.c.key == table.c.key).where(table.c.key > bindparam("after"))
        return pages(guest, query.order_by(table.c.key).limit(PAGE), {"after": ""}, lambda row: {"after": row.key})

    def schedule(key: str, policy: str | None, *last: float | None) -> _Schedule:
        tenant, _, name = key.partition("/")
        if policy is None:  # it was deleted, so its runs go by age alone
            return _Schedule(tenant, name, 0, None, ())
        return _Schedule(tenant, name, ALWAYS_KEPT, read_policy(policy).keep_runs or cap, last)

    for table, policy in ((plans, plans.c.policy), (remains, null())):
        for rows in walk(table, policy):
            yield [schedule(*row) for row in rows]


def _ranges(tx: Tx, schedules: list[_Schedule], now: float, cutoff: float) -> list[tuple[_Schedule, str, float]]:
    """Each says that a schedule's runs up to an id may go, if they finished before a time."""
    alike: defaultdict[tuple[str, int, int | None], dict[str, _Schedule]] = defaultdict(dict)
    for each in schedules:
        alike[each.tenant, each.kept, each.cap][each.name] = each
    found = []
    for (tenant, kept, cap), named in alike.items():
        if cap is not None:
            found += [(named[name], id_, now) for name, id_ in _beyond_cap(tx, tenant, list(named), cap)]
        aged = [name for name, id_ in _oldest(tx, named, tenant=tenant) if id_ < run_id(name, int(cutoff))]
        for name, id_ in _nth_newest(tx, aged, tenant=tenant, n=kept):
            found.append((named[name], min(id_, run_id(name, int(cutoff))), cutoff))
    return found


def _beyond_cap(tx: Tx, tenant: str, names: list[str], cap: int) -> Iterator[Any]:
    """A cap can only be found by counting up to it. The index alone rules out the schedules that are still below."""
    step = max(1, COUNTED_AT_ONCE // cap)
    for first in range(0, len(names), step):
        full = [id_.partition("@")[0] for (id_,) in _nth_id(tx, names[first : first + step], tenant=tenant, n=cap)]
        yield from _nth_newest(tx, full, tenant=tenant, n=cap)

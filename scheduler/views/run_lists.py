"""Lists of runs, newest first. No index has all runs in that order, so a list is a merge of ranges that do."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

from sqlalchemy import BigInteger, ColumnElement, Double, Select, Table, bindparam, func, select, tuple_, union_all

from ...config import answers as a
from ..rules.run import run_id
from ..rules.states import FINISHED, UNFINISHED, Trigger
from ..store import runs as stored_runs
from ..store import scoping
from ..store.renames import belongs_to
from ..store.tables import live, plans, runs
from .paging import Number, PageRequest, Word
from .runs import made_ahead, show_run
from .view import View, begins_with

Conditions = list[ColumnElement[bool]]

_JOB_OF = select(plans.c.job).where(plans.c.key == bindparam("key"))


@dataclass(frozen=True, slots=True)
class RunFilter:
    schedule: str | None = None
    job: str | None = None
    states: Sequence[str] = ()
    trigger: str | None = None
    since: float | None = None  # of the planned time; both ends are included
    until: float | None = None
    ended_since: float | None = None


def run_list(view: View, wanted: RunFilter, paging: PageRequest) -> a.Page[a.Run]:
    # A schedule's runs are one range of the ids for each name it has had, and ids sort by planned time to the second.
    # But few of them are of another job than its own, and looking for those in that range would read all of it.
    by_id = bool(wanted.schedule) and wanted.job in (None, view.tx.value(_JOB_OF, key=view.key(wanted.schedule or "")))
    order = ("id",) if by_id else ("planned_at", "number")
    after = paging.after(tuple[Word] if by_id else tuple[float, Number])
    names = view.names_of(wanted.schedule) if wanted.schedule else [""]

    def first_of(table: Table, conditions: Conditions, name: str) -> Select[Any]:
        c = table.c
        query = select(c.number, c.planned_at, c.id)
        query = query.where(*conditions, *_filters(view, table, wanted, name), *_beyond(table, after, name))
        return select(query.order_by(*(c[name].desc() for name in order)).limit(paging.limit + 1).subquery())

    def key(row: Any) -> tuple[Any, ...]:
        return tuple(getattr(row, name) for name in order)

    def show(rows: Sequence[Any]) -> list[a.Run]:
        found = stored_runs.load(view.tx, [row.number for row in rows]).values()
        return [show_run(view, run) for run in sorted(found, key=lambda run: (-run.planned_at, -run.number))]

    rows: list[Any] = []
    for name in names:
        queries = [first_of(*each, name) for each in _ranges(view, wanted, by_id)]
        rows += view.tx.rows(union_all(*queries)) if queries else []
    rows.sort(key=(lambda row: row.id.partition("@")[::-1]) if by_id else key, reverse=True)
    return paging.page(rows, key, show)


def count_runs(view: View, wanted: RunFilter, most: int) -> int:
    total = 0
    for name in view.names_of(wanted.schedule) if wanted.schedule else [""]:
        for table, conditions in _ranges(view, wanted, bool(wanted.schedule)):
            first = select(table.c.number).where(*conditions, *_filters(view, table, wanted, name)).limit(most - total)
            total += view.tx.value(select(func.count()).select_from(first.subquery()))
    return total


def _ranges(view: View, wanted: RunFilter, by_id: bool) -> Iterator[tuple[Table, Conditions]]:
    """Sets of runs that do not overlap, and that each have an index in the list's order."""
    states = set(wanted.states or UNFINISHED + FINISHED)
    if wanted.ended_since is None and (unfinished := states.intersection(UNFINISHED)):
        yield live, [live.c.state.in_(sorted(unfinished)), ~made_ahead(view)]
    c, finished = runs.c, sorted(states.intersection(FINISHED))
    triggers = [
        each for each in Trigger if wanted.trigger in (None, each) and not (wanted.schedule and each == Trigger.ENQUEUE)
    ]
    if not triggers:
        return
    if "succeeded" not in finished:
        for state in finished:
            yield runs, [c.trouble == state, c.trouble.is_not(None), c.trigger.in_(triggers)]
    elif by_id:
        yield runs, [c.state.in_(finished), c.trigger.in_(triggers)]
    else:
        for trigger in triggers:
            yield runs, [c.state.in_(finished), c.trigger == trigger]


def _filters(view: View, table: Table, wanted: RunFilter, prefix: str) -> Conditions:
    """`prefix` is the name, of those that the wanted schedule has had, that the ids are to begin with."""
    c = table.c
    conditions = [c.tenant == view.tenant, *scoping.of_runs(view.scope, table)]
    conditions += [c[name] == value for name in ("job", "trigger") if (value := getattr(wanted, name))]
    if wanted.since is not None:
        conditions.append(c.planned_at >= wanted.since)
    if wanted.until is not None:
        conditions.append(c.planned_at <= wanted.until)
    if wanted.ended_since is not None:
        conditions.append(c.finished_at >= wanted.ended_since)
    if name := wanted.schedule:
        conditions.append(begins_with(c.id, f"{prefix}@"))
        if table is live:
            conditions.append(c.plan == view.key(name))
        elif view.has_rename(name):
            conditions.append(belongs_to(name))
        if wanted.until is not None:
            conditions.append(c.id < run_id(prefix, int(wanted.until)) + "~")
        if wanted.since is not None:
            conditions.append(c.id >= run_id(prefix, int(wanted.since)).removesuffix("Z"))
    return conditions


def _beyond(table: Table, after: tuple[Any, ...] | None, prefix: str) -> Conditions:
    if after is None:
        return []
    if len(after) == 1:
        name, _, stamp = after[0].partition("@")
        return [table.c.id <= f"{prefix}@{stamp}" if prefix < name else table.c.id < f"{prefix}@{stamp}"]
    return [tuple_(table.c.planned_at, table.c.number) < tuple_(*after, types=[Double(), BigInteger()])]

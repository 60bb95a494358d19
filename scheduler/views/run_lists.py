"""Lists of runs, newest first. No index has all runs in that order, so a list is a merge of parts that do."""

from collections.abc import Sequence
from math import inf
from typing import Any

from sqlalchemy import BigInteger, Double, Select, bindparam, select, tuple_, union_all

from ...config import answers as a
from ..store import runs as stored_runs
from ..store.tables import plans
from .matches import Matches, Part
from .paging import Number, PageRequest, Word
from .run_filter import Conditions, RunFilter
from .runs import show_run
from .view import View

PARTS_AT_ONCE = 50

_JOB_OF = select(plans.c.job).where(plans.c.key == bindparam("key"))


def run_list(view: View, wanted: RunFilter, paging: PageRequest) -> a.Page[a.Run]:
    return _page(Matches(view, wanted), paging)


def counted_list(view: View, wanted: RunFilter, paging: PageRequest) -> a.RunPage:
    page = _page(matches := Matches(view, wanted), paging)
    is_whole = not (paging.cursor or page["next_cursor"])
    total: a.Total = {"total": len(page["items"]), "estimated": False} if is_whole else matches.total()
    return {"items": page["items"], "next_cursor": page["next_cursor"], **total}


def _page(matches: Matches, paging: PageRequest) -> a.Page[a.Run]:
    view, wanted = matches.view, matches.wanted
    # A schedule's runs are one range of the ids for each name it has had, and ids sort by planned time to the second.
    # But few of them are of another job than its own, and looking for those in that range would read all of it.
    by_id = bool(wanted.schedule) and wanted.has_successes and not matches.searched
    by_id = by_id and wanted.job in (None, view.tx.value(_JOB_OF, key=view.key(wanted.schedule or "")))
    order = ("id",) if by_id else ("planned_at", "number")
    after = paging.after(tuple[Word] if by_id else tuple[float, Number])

    def first_of(part: Part) -> Select[Any]:
        c = part.table.c
        query = select(c.number, *(c[name] for name in order if name != "number"))
        query = query.where(*part.conditions, *_beyond(part, after))
        return select(query.order_by(*(c[name].desc() for name in order)).limit(paging.limit + 1).subquery())

    def key(row: Any) -> tuple[Any, ...]:
        return tuple(getattr(row, name) for name in order)

    def show(rows: Sequence[Any]) -> list[a.Run]:
        found = stored_runs.load(view.tx, [row.number for row in rows]).values()
        return [show_run(view, run) for run in sorted(found, key=lambda run: (-run.planned_at, -run.number))]

    rows: list[Any] = []
    if matches.searched:
        for part in matches.parts(until=after[0] if after else inf):
            if len(rows) > paging.limit and rows[paging.limit].planned_at > part.latest:
                break
            rows = sorted([*rows, *view.tx.rows(first_of(part))], key=key, reverse=True)
    else:
        queries = list(map(first_of, matches.parts(by_id=by_id)))
        for first in range(0, len(queries), PARTS_AT_ONCE):
            rows += view.tx.rows(union_all(*queries[first : first + PARTS_AT_ONCE]))
        rows.sort(key=(lambda row: row.id.partition("@")[::-1]) if by_id else key, reverse=True)
    return paging.page(rows, key, show)


def _beyond(part: Part, after: tuple[Any, ...] | None) -> Conditions:
    c = part.table.c
    if after is None:
        return []
    if len(after) == 1:
        name, _, stamp = after[0].partition("@")
        return [c.id <= f"{part.name}@{stamp}" if part.name < name else c.id < f"{part.name}@{stamp}"]
    return [tuple_(c.planned_at, c.number) < tuple_(*after, types=[Double(), BigInteger()])]

"""The runs that a run has enqueued, and theirs."""

from collections.abc import Sequence
from itertools import accumulate
from typing import Any, cast

from sqlalchemy import BigInteger, Text, func, select, tuple_

from ...config import answers as a
from ..rules.families import THEN, stem
from ..rules.run import Run
from ..store import scoping
from ..store.bulk import among
from ..store.families import within
from ..store.runs import find_run
from ..store.tables import live, runs
from .paging import Number, PageRequest
from .view import View, from_json

PAGE_CHARS = 500_000  # of results, so that a page fits a message


def count_children(view: View, run: Run) -> dict[str, int]:
    """By state. Those made by its own `ctx.then` are left out."""
    counts: dict[str, int] = {}
    for c in (runs.c, live.c):
        query = select(c.state, func.count()).where(within(c, stem(run), THEN), c.state.is_not(None))
        counts |= dict(view.tx.rows(query.group_by(c.state)))
    return counts


def children(view: View, id_: str, paging: PageRequest) -> a.Page[a.Child]:
    c, tx = runs.c, view.tx
    query = select(c.lineage, c.number, func.coalesce(func.length(c.result), 0).label("chars"))
    query = query.where(within(c, stem(find_run(tx, view.tenant, id_)), THEN), *scoping.of_runs(view.scope, runs))
    if after := paging.after(tuple[str, Number]):
        query = query.where(tuple_(c.lineage, c.number) > tuple_(*after, types=[Text(), BigInteger()]))
    rows = tx.rows(query.order_by(c.lineage, c.number).limit(paging.limit + 1))
    fitting = sum(total <= PAGE_CHARS for total in accumulate(row.chars for row in rows))

    def show(page: Sequence[Any]) -> list[a.Child]:
        state = func.coalesce(c.state, select(live.c.state).where(live.c.number == c.number).scalar_subquery())
        whole = select(c.id, c.job, state, c.reason, c.result).where(among(c.number, "numbers"))
        return [
            {"id": id_, "job": job, "state": cast(a.RunState, state), "reason": reason, "result": from_json(result)}
            for id_, job, state, reason, result in tx.rows(
                whole.order_by(c.lineage, c.number), numbers=[row.number for row in page]
            )
        ]

    return PageRequest(max(1, min(paging.limit, fitting)), None).page(rows, lambda row: (row.lineage, row.number), show)

"""The stack traces of many runs at once."""

from collections.abc import Sequence

from sqlalchemy import and_, select

from ..store.bulk import among
from ..store.tables import STACK_PART, logs, runs
from .view import View


def last_stacks(view: View, ids: Sequence[str]) -> dict[str, str]:
    """By run id, for the finished runs whose last attempt left one."""
    c = runs.c
    last = and_(logs.c.run == c.number, logs.c.attempt == c.attempts, logs.c.part == STACK_PART)
    query = select(c.id, logs.c.text).join(logs, last).where(c.tenant == view.tenant, among(c.id, "ids"))
    return dict(view.tx.rows(query.where(c.state.is_not(None)), ids=list(ids)))

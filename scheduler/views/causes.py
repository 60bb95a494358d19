"""Runs that ended without success, grouped by their cause."""

from collections import Counter, defaultdict
from dataclasses import replace
from typing import Any

from sqlalchemy import func, select

from ...config import answers as a
from ..rules.causes import pattern_of
from ..rules.states import NOT_DONE, State
from ..store import runs as stored_runs
from ..store.tables import runs, undone
from .matches import Matches
from .run_filter import RunFilter
from .view import View, instant

MOST_GROUPS = 2000  # of a cause and a job, in one query
JOBS_NAMED = 10


def causes(view: View, wanted: RunFilter, limit: int) -> a.Causes:
    """Those with the most undone runs come first. What was skipped or stopped is no failure, unless asked for."""
    failures = [state for state in wanted.finished if state != State.SUCCEEDED]
    if not (wanted.states or wanted.undone or wanted.cause):
        failures = [state for state in failures if state in NOT_DONE]
    groups: defaultdict[str, list[Any]] = defaultdict(list)
    c, count = runs.c, func.count().label("runs")
    listed = undone.alias("listed")
    query = select(
        c.cause,
        c.job,
        count,
        func.count(listed.c.run).label("undone"),
        func.min(c.troubled_at).label("first_at"),
        func.max(c.troubled_at).label("last_at"),
        func.max(c.number).label("example"),
    ).outerjoin_from(runs, listed, listed.c.run == c.number)
    query = query.group_by(c.cause, c.job).order_by(count.desc()).limit(MOST_GROUPS)
    for part in Matches(view, replace(wanted, states=failures)).parts() if failures else ():
        for row in view.tx.rows(query.where(*part.conditions)):
            groups[row.cause].append(row)
    weights = {cause: (_sum(rows, "undone"), _sum(rows, "runs"), cause) for cause, rows in groups.items()}
    largest = sorted(groups, key=weights.__getitem__, reverse=True)[:limit]
    examples = {cause: max(row.example for row in groups[cause]) for cause in largest}
    found = stored_runs.by_number(stored_runs.ask_outlines(view.tx, examples.values()).get())
    shown: list[a.Cause] = []
    for cause in largest:
        rows, example, jobs = groups[cause], found[examples[cause]], Counter[str]()
        for row in rows:
            jobs[row.job] += row.runs
        shown.append(
            {
                "id": cause,
                "state": example.state.value,
                "pattern": pattern_of(example.reason),
                "runs": _sum(rows, "runs"),
                "undone": _sum(rows, "undone"),
                "jobs": dict(jobs.most_common(JOBS_NAMED)),
                "first_at": instant(float(min(row.first_at for row in rows))),
                "last_at": instant(float(max(row.last_at for row in rows))),
                "example": example.id,
                "reason": example.reason,
            }
        )
    return {"items": shown, "more": len(groups) > limit}


def _sum(rows: list[Any], column: str) -> int:
    return sum(getattr(row, column) for row in rows)

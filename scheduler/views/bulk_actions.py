"""Counting the runs for a bulk action, and showing how far one has come."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any, cast

from sqlalchemy import ColumnElement, Table, func, literal_column, select

from ...config import answers as a
from ..errors import Refused
from ..rules.states import FINISHED, NOT_DONE, UNFINISHED, Hold, State
from ..store import records
from ..store.bulk import among
from ..store.bulk_actions import ROWS, BulkAction, Chosen, Stage, counted_runs, find
from ..store.renames import SCHEDULE_TODAY
from ..store.tables import bulk_actions, live, runs, undone
from ..turn.steering import STRETCH
from .job_pauses import pause_of
from .matches import Matches
from .paging import Number, PageRequest
from .run_filter import RunFilter
from .view import View, from_json, instant

MOST_RUNS = 1_000_000
SHARE_RUNS, SHARE_BYTES = 1000, 4 * 2**20
SCHEDULED_WEIGHT = 3  # a run of a schedule costs its turn as much as so many others
NAMED = 10  # runs and jobs

POSSIBLE: dict[str, Sequence[str]] = {
    "retry": FINISHED,
    "stop": [state for state in UNFINISHED if state != State.STOPPING],
    "resolve": [state for state in FINISHED if state != State.SUCCEEDED],
}


@dataclass(slots=True)
class Selection:
    count: a.BulkCount
    states: Sequence[str]
    shares: list[list[Chosen]]
    past_pause: int


def choose(view: View, action: str, outcome: str | None, wanted: RunFilter) -> Selection:
    states = _states(action, wanted)
    rows = _rows(view, replace(wanted, states=states))
    left_out = _unnamed_troubles(view, wanted, states) if action != "stop" else Counter[str]()
    if action == "retry" or outcome == State.SUCCEEDED:
        left_out[STRETCH] = sum(row.firings > 1 for row in rows)
        rows = [row for row in rows if row.firings == 1]
    # A retry begins with what others follow. A stop begins with the followers, or the end of one would let the next go.
    rows.sort(key=lambda row: (row.follows, row.planned_at, row.number), reverse=action == "stop")

    retried = rows if action == "retry" else []
    plans = records.plans.get(view.tx, {view.key(row.schedule) for row in retried if row.schedule})
    held = {plan.name: plan for plan in plans.values() if plan.held}
    named = held.pop(wanted.schedule or "", None)
    paused_jobs = {job for job in {row.job for row in retried} if pause_of(view, job, view.now)}
    count: a.BulkCount = {
        "total": len(rows),
        "states": dict(Counter(row.state for row in rows).most_common()),
        "jobs": dict(Counter(row.job for row in rows).most_common(NAMED)),
        "first_runs": [row.id for row in rows[:NAMED]],
        "settled": sum(not row.undone and row.state in NOT_DONE for row in rows),
        "paused": sum(row.schedule in held or row.job in paused_jobs for row in retried),
        "not_counted": dict(+left_out),
    }
    return Selection(count, states, list(_shares(rows)), named.pauses if named else 0)


def _states(action: str, wanted: RunFilter) -> list[str]:
    """What may have done its work, or was decided on, is only repeated or settled if its state or cause is named."""
    possible = POSSIBLE[action]
    if wanted.states:
        if not (states := [state for state in possible if state in wanted.states]):
            raise Refused(f"a {action} takes only runs in the states {', '.join(possible)}", "state")
        return states
    if action == "stop" or wanted.cause:
        return list(possible)
    if wanted.undone:
        return [state for state in possible if state != State.LOST]
    return [State.FAILED, State.TIMED_OUT]


def _unnamed_troubles(view: View, wanted: RunFilter, states: Sequence[str]) -> Counter[str]:
    others = () if wanted.states else (state for state in NOT_DONE if state not in states)
    return Counter({f"are {each}": Matches(view, replace(wanted, states=[each])).total()["total"] for each in others})


def _rows(view: View, wanted: RunFilter) -> list[Any]:
    rows: list[Any] = []
    listed = undone.alias("listed")
    for table, conditions, *_ in Matches(view, wanted).parts(by_id=bool(wanted.schedule)):
        c = table.c
        query = select(c.number, c.sequence, c.id, c.job, c.state, c.planned_at, *_columns(view, table))
        query = query.add_columns(listed.c.run.is_not(None).label("undone"))
        query = query.outerjoin_from(table, listed, listed.c.run == c.number)
        rows += view.tx.rows(query.where(*conditions).limit(MOST_RUNS + 1 - len(rows)))
        if len(rows) > MOST_RUNS:
            raise Refused(f"over {MOST_RUNS:,} runs match, which is the most for one bulk action; narrow the filter")
    return rows


def _columns(view: View, table: Table) -> Iterator[ColumnElement[Any]]:
    length = func.octet_length if view.tx.on_postgresql else func.length
    columns: dict[str, ColumnElement[Any]]
    if table is live:  # a stop does not read large parameters
        columns = {"schedule": live.c.schedule, "firings": literal_column("1"), "size": length(live.c.story)}
        columns["follows"] = live.c.hold >= Hold.FLOW
    else:
        size = length(runs.c.params) + length(runs.c.story) + func.coalesce(length(runs.c.result), 0)
        columns = {"schedule": SCHEDULE_TODAY, "firings": runs.c.firings, "size": size, "follows": literal_column("0")}
    return (column.label(name) for name, column in columns.items())


def _shares(rows: Sequence[Any]) -> Iterator[list[Chosen]]:
    share, weight = [], 0.0
    for row in rows:
        share.append(Chosen(row.number, row.sequence, bool(row.undone)))
        weight += max((SCHEDULED_WEIGHT if row.schedule else 1), row.size * SHARE_RUNS / SHARE_BYTES)
        if weight >= SHARE_RUNS:
            yield share
            share, weight = [], 0
    if share:
        yield share


def bulk_action(view: View, number: int) -> a.BulkAction:
    return show(_find(view, number))


def bulk_states(view: View, number: int) -> a.BulkStates:
    numbers, states = counted_runs(view.tx, _find(view, number)), Counter[a.RunState]()
    for c in (live.c, runs.c):  # an unfinished run has no state in `runs`
        query = select(c.state, func.count()).where(among(c.number, "numbers")).group_by(c.state)
        states.update({state: count for state, count in view.tx.rows(query, numbers=numbers) if state})
    return {
        "states": dict(states.most_common()),
        "unfinished": sum(n for each, n in states.items() if each in UNFINISHED),
    }


def _find(view: View, number: int) -> BulkAction:
    return find(view.tx, view.tenant, number, view.actor if view.scope.narrowed else None)


def bulk_action_list(view: View, paging: PageRequest) -> a.Page[a.BulkAction]:
    """Those that were started, newest first. A narrowed token sees its own."""
    c = bulk_actions.c
    query = ROWS.where(c.tenant == view.tenant, c.stage != Stage.COUNTED)
    if view.scope.narrowed:
        query = query.where(c.actor == view.actor)
    if (after := paging.after(Number)) is not None:
        query = query.where(c.number < after)
    found = [BulkAction(*row) for row in view.tx.rows(query.order_by(c.number.desc()).limit(paging.limit + 1))]
    return paging.page(found, lambda action: action.number, lambda page: list(map(show, page)))


def show(action: BulkAction) -> a.BulkAction:
    shown = {
        "id": action.number,
        "action": action.action,
        "outcome": action.outcome,
        "note": action.note,
        "filter": from_json(action.filter),
        "requested_by": action.actor,
        "state": action.stage,
        "total": action.total,
        "moved": action.moved,
        "left_out": from_json(action.left_out),
        "counted_at": instant(action.counted_at),
        "finished_at": instant(action.moved_at) if action.stage in (Stage.DONE, Stage.CANCELLED) else None,
    }
    return cast(a.BulkAction, shown)

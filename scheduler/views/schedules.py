"""Schedules, with the state that a person sees, and their firings that are skipped or moved."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import Any, cast

from sqlalchemy import ColumnElement, and_, bindparam, case, func, or_, select

from ...config import answers as a
from ...timetable import get_zone
from ..definitions.kinds import SCHEDULE
from ..flows import FlowRecords
from ..rules.blackouts import holds_until
from ..rules.layers import Keys, StoredSchedule
from ..rules.moves import OneOff
from ..rules.one_offs import read_one_offs
from ..rules.plan import Plan
from ..rules.policy import Policy, read_policy
from ..rules.states import Hold, Trigger
from ..store import records, scoping
from ..store.bulk import FirstOfEach, among
from ..store.indexed import BOUND
from ..store.plans import find_plan
from ..store.tables import live, phases, plans, runs, schedules
from .coming import Ahead
from .definitions import layers
from .paging import PageRequest, Word
from .run_filter import RunFilter
from .run_lists import run_list
from .runs import made_ahead
from .view import View, begins_with, instant, no_worker
from .why_wording import Wording

RECENT_RUNS = 20

_SHOWN_IF_UNSET: Keys = {"description": "", "job": "", "when": None, "zone": "UTC", "calendar": None, "enabled": True}
_latest_runs = FirstOfEach(
    runs,
    ("schedule", "id", "number", "state", "planned_at"),
    "id",
    lambda query, c, prefix: (
        query.where(c.tenant == bindparam("tenant"), begins_with(c.id, prefix))
        .order_by(c.id.desc())
        .limit(bindparam("n"))
    ),
)


@dataclass(frozen=True, slots=True)
class ScheduleFilter:
    search: str | None = None  # in the name or the job
    state: str | None = None
    job: str | None = None
    calendar: str | None = None


def _state(view: View, scope: ColumnElement[bool], **parameters: Any) -> tuple[ColumnElement[str], dict[str, Any]]:
    """The SQL for the states of the plans in `scope`, and its parameters."""
    c, tx = plans.c, view.tx
    jobs = {job for session in view.reachable for job in view.catalog.offer(tx, session.offer).jobs}
    labelled = select(c.job, c.policy).where(scope, c.policy.contains('"on":[')).distinct()
    unserved = [
        job + policy
        for job, policy in tx.rows(labelled, **parameters)
        if not view.has_worker(job, read_policy(policy).on)
    ]
    under_way = select(live.c.plan).where(BOUND, live.c.plan.is_not(None), live.c.ready_at <= view.now)
    nothing_left = and_(c.next_at.is_(None), func.coalesce(c.prepared_at, 0) + c.jitter <= view.now)
    state = case(
        (c.state.not_in(("scheduled", "expired")), c.state),
        (c.key.in_(under_way), "running"),
        (and_(nothing_left, c.timing.is_not(None)), "expired"),
        (~among(c.job, "offered"), "waiting_for_job"),
        *([(among(c.job + c.policy, "unserved"), "waiting_for_job")] if unserved else []),
        else_="scheduled",
    )
    return state, parameters | {"offered": list(filter(view.has_worker, jobs)), "unserved": unserved}


def count_by_state(view: View) -> dict[str, int]:
    scope = view.owns(plans.c.key)
    state, parameters = _state(view, scope)
    states = select(state.label("state")).where(scope).subquery()
    return dict(sorted(view.tx.rows(select(states.c.state, func.count()).group_by(states.c.state), **parameters)))


def schedule_list(view: View, wanted: ScheduleFilter, recent: int, paging: PageRequest) -> a.Page[a.Schedule]:
    c = plans.c
    conditions = [
        view.owns(c.key),
        c.key > view.key(paging.after(Word) or ""),
        *scoping.of_schedules(view.scope, plans),
    ]
    if text := (wanted.search or "").strip().lower():
        conditions.append(or_(c.name.contains(text, autoescape=True), c.job.contains(text, autoescape=True)))
    if wanted.job:
        conditions.append(c.job == wanted.job)
    if wanted.calendar:
        users = select(schedules.c.key).where(
            schedules.c.tenant == view.tenant, schedules.c.calendar == wanted.calendar
        )
        conditions.append(c.key.in_(users))
    parameters: dict[str, Any] = {}
    if wanted.state in ("paused", "disabled", "error"):
        conditions.append(c.state == wanted.state)
    elif wanted.state:
        state, parameters = _state(view, and_(*conditions))
        conditions.append(state == wanted.state)
    names = view.tx.values(select(c.name).where(*conditions).order_by(c.key).limit(paging.limit + 1), **parameters)
    return paging.page(names, lambda name: name, lambda page: _show(view, page, recent))


def schedule(view: View, name: str) -> a.Schedule:
    SCHEDULE.find(view.tx, view.tenant, name)
    find_plan(view.tx, view.tenant, name)
    return _show(view, [name], RECENT_RUNS)[0]


def zone(view: View, name: str) -> str:
    """The one in which people mean their times. A step with no `when` has its root's."""
    plan = find_plan(view.tx, view.tenant, name)
    if plan.timing or not plan.inputs:
        return plan.rules.zone
    return plan.rules.under(FlowRecords(view.tx, view.catalog, [plan.key]).flows.lead(plan.key).rules).zone


def _show(view: View, names: Sequence[str], recent: int) -> list[a.Schedule]:
    keys = list(map(view.key, names))
    stored, planned = records.schedules.get(view.tx, keys), records.plans.get(view.tx, keys)
    scope = among(plans.c.key, "keys")
    state, parameters = _state(view, scope, keys=keys)
    states = dict(view.tx.rows(select(plans.c.key, state).where(scope), **parameters))
    outcomes = _outcomes(view, names, recent) if recent else {}
    ahead = Ahead(view, list(planned.values()))
    return [
        _schedule(view, ahead, stored[key], planned[key], states[key], outcomes.get(stored[key].name, []))
        for key in keys
        if key in stored  # the plan of a deleted schedule stays for a moment
    ]


def _schedule(
    view: View, ahead: Ahead, stored: StoredSchedule, plan: Plan, state: str, recent: list[a.Outcome]
) -> a.Schedule:
    reasons = {"waiting_for_job": no_worker(plan.job, plan.rules.on), "expired": "it has no firing left"}
    pause, spell = stored.paused, plan.blacked_out.at(view.now)
    reasons |= {"scheduled": holds_until(spell)} if spell else {}
    shown = {
        "name": stored.name,
        **_SHOWN_IF_UNSET,
        "params": {},
        **stored.settings(),
        "state": state,
        "reason": None if state == "running" else reasons.get(state, plan.reason),
        "next_at": instant(ahead.next_start(plan)),
        "meaning": _meaning(view, plan),
        "pause": pause
        and {"by": pause.by, "at": instant(pause.at), "note": pause.note, "until": instant(stored.paused_until)},
        "blackout": spell and spell.name,
        "one_offs": still_to_come(plan, view.now),
        "recent": recent,
        **layers(stored),
    }
    return cast(a.Schedule, shown)


def what_it_follows(rules: Policy) -> str:
    """As in "load succeeded", or empty."""
    parts = [f"{' and '.join(rules.after)} succeeded"] * bool(rules.after)
    parts += [f"{' or '.join(rules.after_failure)} failed"] * bool(rules.after_failure)
    return " and ".join(parts)


def _meaning(view: View, plan: Plan) -> str:
    rules, follows = plan.rules, what_it_follows(plan.rules)
    gates = [f"the signal {name}" for name in rules.signals] + ["an approval"] * rules.approval
    waits = f" It waits for {' and '.join(gates)}." if gates else ""
    if plan.timing is None:
        return (f"Each time {follows}." if follows else "Only when someone runs it.") + waits
    try:
        sentence = view.catalog.timetable(view.tx, plan.timing).explain()
    except ValueError as error:  # newer zone or holiday data may have dropped a name
        return f"Its timetable cannot be read: {error}"
    return (f"{sentence[:-1]}, once {follows}." if follows else sentence) + waits


def _outcomes(view: View, names: Sequence[str], count: int) -> dict[str, list[a.Outcome]]:
    rows = _latest_runs(
        view.tx, (f"{name}@" for name in names if not view.has_rename(name)), tenant=view.tenant, n=count + 1
    )
    due = ~made_ahead(view), or_(live.c.trigger != Trigger.CLOSE, live.c.hold < Hold.FLOW)
    unfinished = select(live.c.number, live.c.state).where(among(live.c.number, "numbers"), *due)
    states = dict(view.tx.rows(unfinished, numbers=[row[2] for row in rows if row[3] is None]))
    found: dict[str, list[a.Outcome]] = {}
    for name, id_, number, state, planned_at in sorted(rows, key=lambda row: (row[4], row[2]), reverse=True):
        if (state := state or states.get(number)) and len(outcomes := found.setdefault(name, [])) < count:
            outcomes.append({"id": id_, "state": state, "planned_at": instant(float(planned_at))})
    for name in filter(view.has_rename, names):  # their runs are no single range of ids
        latest = run_list(view, RunFilter(schedule=name), PageRequest(count, None))["items"]
        found[name] = [{"id": run["id"], "state": run["state"], "planned_at": run["planned_at"]} for run in latest]
    return found


def state_changes(view: View, name: str, paging: PageRequest) -> a.Page[a.StateChange]:
    c = phases.c
    query = select(c.at, c.state, c.reason).where(c.key == find_plan(view.tx, view.tenant, name).key)
    if (before := paging.after(float)) is not None:
        query = query.where(c.at < before)
    rows = view.tx.rows(query.order_by(c.at.desc()).limit(paging.limit + 1))
    retimed = {row.at for row, earlier in pairwise(rows) if row[1:] == earlier[1:]}
    return paging.page(
        rows,
        lambda row: row.at,
        lambda page: [
            {"at": instant(float(at)), "state": state, "reason": "its timetable changed" if at in retimed else reason}
            for at, state, reason in page
        ],
    )


def show_one_off(one_off: OneOff) -> a.OneOff:
    return {
        "at": instant(one_off.at or one_off.firing),
        "to": instant(one_off.to) if one_off.is_move else None,
        "business_date": one_off.business_date,
        "by": one_off.by,
        "note": one_off.note,
    }


def still_to_come(plan: Plan, now: float) -> list[a.OneOff]:
    return [
        show_one_off(each) for each in sorted(read_one_offs(plan.one_offs), key=lambda each: each.due) if each.due > now
    ]


def show_made(name: str, zone: str, one_off: OneOff, *, undone: bool = False) -> a.OneOffMade:
    time = Wording(0, 0, get_zone(zone)).time
    firing = f"The firing of {name} at {time(one_off.at or one_off.firing)}"
    if undone:
        sentence = f"{firing} is no longer {'moved' if one_off.is_move else 'skipped'}."
    elif one_off.is_move:
        sentence = f"{firing} is moved to {time(one_off.due)}. Its business date stays {one_off.business_date}."
    else:
        sentence = f"{firing} will be skipped."
    return {**show_one_off(one_off), "schedule": name, "sentence": sentence}

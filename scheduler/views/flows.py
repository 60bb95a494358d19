"""Flows: all of them, one firing in full, and the latest firings at a glance."""

from collections.abc import Iterable, Mapping, Sequence
from datetime import date, datetime, time
from typing import cast

from ...config import answers as a
from ...timetable import get_zone
from ..flows import FlowRecords
from ..rules.flows import SEVERAL, Firing
from ..rules.outlooks import critical_path
from ..rules.plan import local_date, signal_key
from ..rules.run import Run
from ..store import flows as stored
from ..store import runs as stored_runs
from ..store.plans import find_plan
from .runs import show_run
from .view import View, instant

AHEAD = 62 * 86400  # how far ahead of its firing a date that was run by hand is looked for

Firings = Mapping[str, Firing]  # that go together, by the key of each step


def flow_list(view: View) -> list[a.Flow]:
    found = FlowRecords(view.tx, view.catalog, stored.waiting_plans(view.tx, view.tenant))
    graph, flows, seen = found.flows, [], set[str]()
    for key in graph.order:
        if key not in seen:
            flows.append(graph.whole(key))
            seen.update(flows[-1])
    reached = {key for key, plan in graph.plans.items() if view.scope.has_schedule(plan.name, plan.job)}
    flows = list(filter(reached.issuperset, flows))
    latest = _recent(view, found, [steps[0] for steps in flows], 1, view.now)
    paired = {steps[0]: _paired(found, steps[0], latest[steps[0]][0]) for steps in flows if latest[steps[0]]}
    _read(found, paired.values())
    shown: list[a.Flow] = [
        {
            "name": graph.plans[first].name,
            "steps": [graph.plans[key].name for key in steps],
            "roots": [graph.plans[key].name for key in steps if graph.is_root(key)],
            "date": paired[first][first].day if first in paired else None,
            "state": _state(_runs(found, paired[first]).values()) if first in paired else None,
        }
        for first, steps in ((steps[0], steps) for steps in flows)
    ]
    return sorted(shown, key=lambda flow: flow["name"])


def flow(view: View, step: str, day: date | None) -> a.FlowDetail:
    """With no `day`, the latest firing. Of several on one date, the last."""
    key = find_plan(view.tx, view.tenant, step).key
    found = FlowRecords(view.tx, view.catalog, [key])
    graph = found.flows
    firings = _paired(found, key, _firing_on(view, found, key, day))
    found.ask_latest((each, view.now) for each in firings)
    _read(found, [firings])
    runs = _runs(found, firings)
    whole = stored_runs.load(view.tx, (run.number for run in runs.values()))
    due = {
        each: at
        for each, firing in firings.items()
        if each not in runs and graph.is_root(each) and (at := found.time_of(each, firing)) and at > view.now
    }
    state = _state(runs.values()) or ("scheduled" if due else None)
    state = "waiting" if due and state == "succeeded" else state
    outlooks = found.outlooks(firings)
    path = critical_path(outlooks)
    foreseen = state in ("scheduled", "running", "waiting") and all(each.known for each in outlooks.values())
    steps: list[a.FlowStep] = [
        {
            "name": plan.name,
            "job": plan.job,
            "after": list(plan.rules.after),
            "after_failure": list(plan.rules.after_failure),
            "signals": list(plan.rules.signals),
            "approval": plan.rules.approval,
            "run": show_run(view, whole[run.number]) if run else None,
            "due_at": instant(due.get(plan.key)),
            "usual_duration": found.usual_seconds(plan.key),
            "finishes_at": instant(round(outlooks[plan.key].ends_at))
            if foreseen and plan.key in outlooks and not (run and run.finished)
            else None,
        }
        for plan, run in ((graph.plans[each], runs.get(each)) for each in graph.whole(key))
    ]
    return {
        "name": steps[0]["name"],
        "date": firings[key].day,
        "state": state,
        "steps": steps,
        "signals": _signals(view, found, firings),
        "finishes_at": instant(round(outlooks[path[-1]].ends_at)) if foreseen and path else None,
        "critical_path": [graph.plans[each].name for each in path] if foreseen or state == "succeeded" else [],
    }


def flow_history(view: View, step: str, count: int) -> list[a.FlowFiring]:
    """Oldest first."""
    key = find_plan(view.tx, view.tenant, step).key
    found = FlowRecords(view.tx, view.catalog, [key])
    first = found.flows.roots[key][0]
    recent = [_paired(found, first, firing) for firing in _recent(view, found, [first], count, view.now + AHEAD)[first]]
    _read(found, recent)
    return [
        {
            "date": firings[first].day,
            "planned_at": instant(runs[first].planned_at),
            "state": _state(runs.values()),
            "runs": {run.schedule or "": {"id": run.id, "state": cast(a.RunState, run.state)} for run in runs.values()},
        }
        for firings in recent
        if first in (runs := _runs(found, firings))
    ]


def _recent(view: View, found: FlowRecords, roots: Sequence[str], count: int, until: float) -> dict[str, list[Firing]]:
    """The latest firings that each root has a record of, oldest first."""
    found.ask_latest(((root, until) for root in roots), 2 * count + 8)  # a firing may have several runs
    found.read()
    firings = {root: dict.fromkeys(map(found.flows.firing_of, found.until(root, until))) for root in roots}
    return {root: list(own)[-count:] for root, own in firings.items()}


def _firing_on(view: View, found: FlowRecords, key: str, day: date | None) -> Firing:
    lead = found.flows.lead(key)
    if day and lead.rules.cadence != SEVERAL:
        return Firing(day.isoformat())
    until = min(view.now, datetime.combine(day, time.max, get_zone(lead.rules.zone)).timestamp()) if day else view.now
    for firing in _recent(view, found, [lead.key], 1, until)[lead.key]:
        if day is None or firing.day == day.isoformat():
            return firing
    timetable = None if day else found.timetable(lead)
    if timetable and (at := timetable.next_after(view.now)):
        return found.firing_at(timetable, at)
    return Firing(day.isoformat() if day else local_date(view.now, lead.rules.zone))


def _paired(found: FlowRecords, key: str, firing: Firing) -> Firings:
    """The firing of each step of the flow that goes with this one."""
    graph, lead = found.flows, found.flows.roots[key][0]
    steps, at = graph.whole(key), found.time_of(lead, firing)
    of_roots = dict.fromkeys(graph.together(key), firing)
    for root, (first, _) in found.spans(set(steps), lead, (at, at) if at else None).items():
        if root not in of_roots and (timetable := found.timetable(graph.plans[root])):
            of_roots[root] = found.firing_at(timetable, int(first))
    return {step: of_roots[root] for step in steps if (root := graph.roots[step][0]) in of_roots}


def _read(found: FlowRecords, paired: Iterable[Firings]) -> None:
    found.ask(each for firings in paired for each in firings.items())
    found.read()


def _runs(found: FlowRecords, firings: Firings) -> dict[str, Run]:
    return {key: run for key, firing in firings.items() if (run := found.current(key, firing))}


def _state(runs: Iterable[Run]) -> str | None:
    """A step that was not needed, since nothing failed, makes no difference."""
    own = [run for run in runs if not (run.is_called_off and not run.rules.after)]
    states = {run.state for run in own}
    if states & {"failed", "timed_out", "lost", "missed"} or any(
        run.is_held and run.wait and run.wait.stuck for run in own
    ):
        return "failed"
    if any(not run.finished for run in own):
        return "running" if states & {"starting", "running", "stopping"} else "waiting"
    return None if not own else "succeeded" if states == {"succeeded"} else "stopped"


def _signals(view: View, found: FlowRecords, firings: Firings) -> list[a.FlowSignal]:
    named = sorted(
        {(name, firing.day) for key, firing in firings.items() for name in found.flows.plans[key].rules.signals}
    )
    rows = stored.ask_signals(view.tx, (signal_key(view.tenant, name) for name, _ in named), (day for _, day in named))
    given = {(each.key, each.day): each for each in rows.get()}
    return [
        {
            "name": name,
            "date": day,
            "given_at": instant(row.at) if row else None,
            "given_by": row.actor if row else None,
        }
        for name, day in named
        for row in [given.get((signal_key(view.tenant, name), day))]
    ]

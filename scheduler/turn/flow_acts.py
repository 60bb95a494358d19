"""What people and jobs do to flows: signals, approvals, and asking for the steps of some dates."""

from collections.abc import Iterable
from dataclasses import replace
from datetime import date
from typing import NamedTuple

from ...timetable import nearest
from ..errors import Conflict, NotFound, Refused
from ..flows import FlowRecords, Span
from ..rules.backfill import still_standing, why_left_out
from ..rules.flows import SEVERAL, Firing, counts
from ..rules.plan import Plan, signal_key
from ..rules.states import Hold, State
from ..store import alerts, audit, flows, plans, records, runs
from ..store.alerts import Notice
from ..store.flows import Signal
from ..store.tables import key_of
from . import acts, steering
from .backfill import Backfill, Backfilled
from .flows import Advance, Asked
from .requests import Requested
from .turn import Turn


class Signalled(NamedTuple):
    schedules: list[str]  # that wait for it
    is_new: bool


def signal(turn: Turn, tenant: str, actor: str, name: str, day: date) -> Signalled:
    """Give a signal for a business date. Giving it again changes nothing."""
    tx, given = turn.tx, Signal(signal_key(tenant, name), day.isoformat(), 0.0, actor)
    earlier, found = flows.ask_signals(tx, [given.key], [given.day]), FlowRecords(tx, turn.catalog, [given.key])
    steps = [plan for plan in found.flows.plans.values() if name in plan.rules.signals]
    if not steps:
        known = {
            each
            for plan in records.plans.get(tx, flows.waiting_plans(tx, tenant)).values()
            for each in plan.rules.signals
        }
        hint = nearest(name, sorted(known)) or "; name it in a schedule's `signals` first"
        raise NotFound(f"no schedule waits for a signal {name!r}{hint}")
    firing = Firing(given.day)
    found.ask((plan.key, firing) for plan in steps)
    found.read()
    if not any(found.of(plan.key, firing) or found.fires_on(plan.key, day) for plan in steps):
        raise Refused(f"{steps[0].name} has no firing for {day}{found.nearest_days(steps[0].key, day)}")
    if not earlier.get():
        flows.put_signals(tx, [given._replace(at=turn.now)])
        flows.wake_for_signal(tx, given.key, given.day)
        turn.audit.append(audit.Entry(tenant, actor, "signal.give", name, None, audit.text({"date": given.day})))
    return Signalled([plan.name for plan in steps], not earlier.get())


def decide(turn: Turn, tenant: str, actor: str, id_: str, approved: bool, note: str | None) -> None:
    """Approve or reject a run. It may be rejected at any time while it waits."""
    run = runs.find_run(turn.tx, tenant, id_)
    if not run.rules.approval:
        raise Conflict(f"run {id_} needs no approval" + "; `run stop` cancels it" * (not approved and not run.finished))
    if not run.is_held:
        state = "approved already" if run.state == State.WAITING else run.state
        raise Conflict(f"run {id_} does not wait for approval: it is {state}")
    word = "approved" if approved else "rejected"
    reason = f"{word} by {actor}" + (f": {note}" if note else "")
    if approved:
        # What it follows may have been taken up again a moment ago.
        advance = Advance(turn, found := FlowRecords(turn.tx, turn.catalog, [run.plan or ""]))
        advance.look_at([run])
        if not (run := found.run(run.number)).is_held or run.hold != Hold.APPROVAL:
            raise Conflict(f"run {id_} cannot be approved yet: {run.reason}")
        run.move(State.WAITING, turn.now, reason)
        advance.release(run)
        advance.save()
    else:
        steering.stop(turn, [run], reason)
    action = "run.approve" if approved else "run.reject"
    turn.audit.append(audit.Entry(tenant, actor, action, id_, None, audit.text(reason)))
    title = f"{run.schedule} was {word}"
    alerts.announce(turn.tx, [Notice(tenant, run.rules.notify, "info", title, f"Run {id_} was {reason}")])


def share_out(turn: Turn, request: Backfill) -> list[Backfill]:
    """Divide a backfill of a step among the roots of its flow, to be done in this order.

    It is for the step, all that follow it, and all that those need. Only the first two are ever repeated.
    """
    key = key_of(request.tenant, request.name)
    found = FlowRecords(turn.tx, turn.catalog, [key])
    plan, graph = plans.find_plan(turn.tx, request.tenant, request.name), found.flows
    if not request.day and len(graph.whole(key)) == 1:
        return [request]
    if not request.day and not graph.lead(key).timing:
        raise Conflict(f"the flow of {plan.name!r} has no `when`, and so no past firings; use `flow run`")
    onward = graph.onward(key)
    again = set(onward if request.again else ())
    if not request.day:
        scope = graph.needed_for(onward)
    elif request.again:
        scope = onward
    else:
        scope = list(graph.together(key))
    roots = {root for step in scope for root in graph.roots[step]}
    spans = found.spans(roots, graph.roots[key][0], _span_of(turn, found, plan, request, again))
    # A step is asked for with the last of its roots, so that it sees what is asked of the others.
    order = sorted((each for each in graph.order if each in roots), key=again.__contains__)
    last_root = {step: max(graph.roots[step], key=order.index) for step in scope if not graph.is_root(step)}
    shares = []
    for root in order:
        steps = {step for step, own in last_root.items() if own == root}
        asked = Asked(request.actor, key, steps, again, set(scope) & roots, request.lost, backfill=not request.day)
        share = replace(request, name=graph.plans[root].name, again=root in again, asked=asked)
        if request.day and root in graph.together(key) and not _has_passed(turn, found, root, request.day):
            shares.append(share)
        elif span := spans.get(root):
            shares.append(replace(share, first=span[0], last=span[1], day=None))
    return shares


def _has_passed(turn: Turn, found: FlowRecords, root: str, day: date) -> bool:
    """Whether the root has a firing for the date, and the clock is done with it."""
    at, plan = found.time_of(root, Firing(day.isoformat())), found.flows.plans[root]
    return at is not None and at <= turn.now and (plan.next_at is None or at < plan.next_at)


def _span_of(turn: Turn, found: FlowRecords, plan: Plan, request: Backfill, again: set[str]) -> Span | None:
    """Of the step's first root. A date is refused if the step cannot be run for it."""
    if not request.day:
        return request.first, request.last
    graph, firing, lead = found.flows, Firing(request.day.isoformat()), found.flows.lead(plan.key)
    if lead.rules.cadence == SEVERAL:
        raise Refused(f"{plan.name} fires several times a day, so a date names no one firing; use `schedule backfill`")
    found.ask([(plan.key, firing)])
    found.read()
    if not found.of(plan.key, firing) and not found.fires_on(plan.key, request.day):
        raise Refused(f"{plan.name} has no firing for {request.day}{found.nearest_days(plan.key, request.day)}")
    if again and not any(found.of(step, firing) for step in graph.together(plan.key)):
        raise Conflict(f"{plan.name} has no run for {request.day}, so there is nothing to repeat; use `flow run`")
    for run in filter(None, (found.current(step, firing) for step in graph.together(plan.key) if step in again)):
        if run.state == State.LOST:
            raise Conflict(f"run {run.id} is lost, and may still be at work; resolve it first")
        if not run.finished and run.state != State.WAITING:
            raise Conflict(f"run {run.id} is {run.state}, on what would be made anew; wait for it, or stop it first")
    at = found.time_of(lead.key, firing)
    return None if at is None else (at, at)


def run_ahead(turn: Turn, request: Backfill) -> Backfilled:
    """A root's share of a date for which the clock has not fired it."""
    assert request.day is not None and request.asked is not None
    key, firing, asked = key_of(request.tenant, request.name), Firing(request.day.isoformat()), request.asked.fresh()
    found = FlowRecords(turn.tx, turn.catalog, [key])
    requested = Requested(turn, request.tenant, request.name)
    found.ask([(key, firing)])
    found.read()
    advance, run = Advance(turn, found, asked), found.current(key, firing)
    if key not in asked.roots or not (run or found.fires_on(key, request.day)):
        pass
    elif why := why_left_out(
        still_standing(list(filter(counts, found.of(key, firing)))), False, request.again, request.lost
    ):
        asked.left_out[why] += 1
    elif run:
        advance.reopen(run, asked.reason, asked)
    else:
        run = acts.dated_run(
            turn, requested, request.actor, request.day, named=asked.named == key, stored=not request.dry_run
        )
        asked.runs.append(run.id)
        found.add(run)
    advance.firing(key, firing)
    if not request.dry_run:
        advance.save()
    return Backfilled(asked.runs, asked.left_out)


def note_request(turn: Turn, request: Backfill, ids: Iterable[str]) -> None:
    action, after = "flow.rerun" if request.again else "flow.run", {"date": str(request.day), "runs": list(ids)[:100]}
    turn.audit.append(audit.Entry(request.tenant, request.actor, action, request.name, None, audit.text(after)))

"""What an operator does to runs."""

from collections.abc import Container, Iterable
from datetime import date, datetime, time
from typing import Any

from msgspec.structs import replace

from ...timetable import get_zone
from ..errors import Conflict, Refused
from ..flows import FlowRecords
from ..rules import one_offs
from ..rules.firing import Fired, apply_overlap
from ..rules.flows import SEVERAL, Firing, current
from ..rules.holds import is_held_back
from ..rules.moves import timetable_number
from ..rules.plan import Plan, hold_for_flow, local_date
from ..rules.run import STAMP_CHARS, Origin, Run, instant_text, run_id
from ..rules.states import Hold, State, Trigger
from ..store import audit, flows, plans, runs, undone
from ..store.runs import find_run
from ..store.tables import key_of
from . import steering
from .backfill import ask_stretches, single_out
from .firing import ask_unfinished, store_fired
from .prepared import ask_prepared, take_back_for_request
from .requests import Requested
from .turn import Turn

RESOLUTIONS = (State.SUCCEEDED, State.FAILED)


def run_now(
    turn: Turn,
    tenant: str,
    actor: str,
    name: str,
    params: dict[str, Any],
    force: bool,
    day: date | None = None,
    may_stop: Container[str] | None = None,
) -> str:
    """Gives the new run's id. With a `day`, it is the run for that business date.

    With `may_stop`, it is refused if it would replace any other run than those.
    """
    requested = Requested(turn, tenant, name)
    run = _manual_run(turn, requested, actor, params, day)
    if spell := requested.plan.blacked_out.at(turn.now):
        if not force:
            ends = instant_text(spell.end)
            raise Conflict(f"the blackout {spell.name} holds {name} until {ends}; wait for its end, or use --force")
        run.origin = replace(run.came_from, forced_until=spell.end).to_text()
    _store_manual(turn, requested, run, day, force, may_stop)
    asked = {"run": run.id, "params": params} | ({"date": day.isoformat()} if day else {})
    asked |= {"in_blackout": spell.name} if spell else {}
    turn.audit.append(audit.Entry(tenant, actor, "schedule.run", name, None, audit.text(asked)))
    return run.id


def dated_run(turn: Turn, requested: Requested, actor: str, day: date, *, named: bool, stored: bool) -> Run:
    """A root's run for a date that the clock has not fired. Unlike other manual runs, it waits as the clock's would.

    It goes past a pause only if the person has `named` this root.
    """
    run = _manual_run(turn, requested, actor, {}, day)
    run.policy = replace(run.rules.waiting_as(requested.plan.rules), overlap="queue").to_text()
    hold_for_flow(run)
    run.past_pause = requested.plan.past_pause(named)
    if not run.is_held and is_held_back(requested.plan, run):
        run.hold = Hold.PAUSE
    if stored:
        _store_manual(turn, requested, run, day, force=False)
    else:
        run.origin = Origin(actor=actor, dated=True).to_text()
    return run


def _manual_run(turn: Turn, requested: Requested, actor: str, params: dict[str, Any], day: date | None) -> Run:
    plan = requested.plan
    if day and plan.rules.window:
        raise Conflict(f"{plan.job} is a window, which can only be opened now; leave out the date", "date")
    run = plan.new_run(Trigger.MANUAL, turn.now, "")
    if plan.inputs and not plan.timing:
        run.policy = run.rules.under(requested.flow.flows.lead(plan.key).rules).to_text()
    run.id = f"{run_id(plan.name, int(turn.now))}-manual-{turn.new_number()}"
    run.business_date = day.isoformat() if day else local_date(turn.now, run.rules.zone)
    run.params = requested.params(params)
    run.origin = Origin(actor=actor, trial=run.params != plan.params and bool(params)).to_text()
    return run


def _store_manual(
    turn: Turn, requested: Requested, run: Run, day: date | None, force: bool, may_stop: Container[str] | None = None
) -> None:
    plan, origin = requested.plan, run.came_from
    take_back_for_request(turn, plan, ask_prepared(turn, [plan.key] if plan.prepared_at else []))
    earlier = ask_unfinished(turn, [] if force else [plan.key])
    if day and not origin.trial:
        suffix = run.stamp[STAMP_CHARS:]
        _stand_for_firing(turn, requested, run, origin, day, suffix)
        if run.timetable is None and (plan.inputs or plan.followed) and run.rules.cadence != SEVERAL:
            _stand_for_step(turn, requested, run, origin, day, suffix)
        run.origin = origin.to_text()
        if plan.one_offs:
            firing = None if run.timetable is None else int(run.firing)
            plan.one_offs = one_offs.with_run(plan.one_offs, firing, day.isoformat(), run.id, turn.now)
            plans.save_moves(turn.tx, [plan])
    unfinished = earlier.get().get(plan.key, [])
    if unfinished and run.rules.overlap == "skip" and unfinished[0].trigger != Trigger.BACKFILL:
        raise Conflict(f"run {unfinished[0].id} is still unfinished; wait for it, stop it, or use --force")
    fired = Fired()
    run.move(State.WAITING, turn.now)
    unseen = [each.id for each in unfinished if may_stop is not None and each.id not in may_stop]
    apply_overlap(plan, run, unfinished, turn.now, fired)
    if fired.replaced and unseen:
        raise Conflict(f"it would stop run {unseen[0]}, which you were not told of; ask again if that is meant")
    store_fired(turn, fired)
    if plan.rules.after and not run.is_held:
        _note_inputs(turn, requested.flow, plan, run)


def _note_inputs(turn: Turn, flow: FlowRecords, plan: Plan, run: Run) -> None:
    """A manual run waits for no step, but is given the results of those that have succeeded."""
    firing, keys = flow.flows.firing_of(run), {name: key_of(plan.tenant, name) for name in plan.rules.after}
    by_date = not firing.stamp and not plan.timing
    if not by_date:
        flow.ask_latest((key, run.firing) for key in keys.values())
        flow.read()
    found = {
        name: current(flow.of(key, firing) if by_date else flow.until(key, run.firing)[-1:])
        for name, key in keys.items()
    }
    rows = [(run.number, name, each.number) for name, each in found.items() if each and each.state == State.SUCCEEDED]
    flows.note_inputs(turn.tx, rows)


def _stand_for_step(turn: Turn, requested: Requested, run: Run, origin: Origin, day: date, suffix: str) -> None:
    """Make a manual run its step's for a business date, where the step has no firing of its own."""
    plan, flow, firing = requested.plan, requested.flow, Firing(day.isoformat())
    flow.ask([(plan.key, firing)])
    flow.read()
    noon = int(datetime.combine(day, time(12), get_zone(run.rules.zone)).timestamp())
    at = max(filter(None, (flow.time_of(root, firing) for root in flow.flows.roots[plan.key])), default=noon)
    run.id, run.planned_at, origin.dated = run_id(plan.name, at) + suffix, min(at, turn.now), True
    others = flow.of(plan.key, firing)
    waiting = runs.ask_unfinished(turn.tx, (other.number for other in others if other.state == State.WAITING))
    origin.stands_for = tuple(other.id for other in others)
    _take_place(turn, run, waiting.get().values())


def _take_place(turn: Turn, run: Run, others: Iterable[Run]) -> None:
    waiting = [other for other in others if other.state == State.WAITING]
    for other in waiting:
        other.move(State.SKIPPED, turn.now, f"run {run.id} has taken its place")
    turn.save(waiting)


def _stand_for_firing(turn: Turn, requested: Requested, run: Run, origin: Origin, day: date, suffix: str) -> None:
    """Make a manual run the one for the firing of that business date, if there is just one."""
    plan, periods = requested.plan, requested.periods
    if not plan.timing or (firing := periods.firing_for(plan, day)) is None:
        return
    kept = next((move.kept for move in plan.moved.coming if move.at == firing), None)
    run.id, run.planned_at = run_id(plan.name, firing) + suffix, min(firing, turn.now)
    run.timetable = timetable_number(kept.timing if kept else plan.timing)
    today = kept.instead_of if kept else firing
    partners = periods.partners(plan, [today])
    single_out(turn, plan, periods, partners, ask_stretches(turn, plan, partners).get())
    others = periods.records(plan, partners)[today]
    origin.stands_for = tuple(other.id for other in others)
    _take_place(turn, run, others)
    if firing > turn.now or (plan.next_at is not None and firing >= plan.next_at):
        plan.moves = plan.moved.with_run(firing, day.isoformat(), run.id).to_text()
        plans.save_moves(turn.tx, [plan])


def stop_run(turn: Turn, tenant: str, actor: str, id_: str) -> None:
    run = find_run(turn.tx, tenant, id_)
    if run.finished:
        raise Conflict(f"run {id_} has already finished: it is {run.state}")
    before = run.state
    _refuse(steering.stop(turn, [run], f"stopped by {actor}"))
    if run.state != before:
        _audit(turn, run, actor, "run.stop", before, run.state)


def retry_run(turn: Turn, tenant: str, actor: str, id_: str) -> str | None:
    """Gives advice, if the retry may do less than was meant."""
    run = find_run(turn.tx, tenant, id_)
    before = run.state
    refusals, found = steering.retry(turn, [run], f"retried by {actor}")
    _refuse(refusals)
    _audit(turn, run, actor, "run.retry", before, run.state)
    plan = found.get(run.plan or "")
    if not (plan and plan.followed and before == State.SUCCEEDED and run.trigger != Trigger.CLOSE):
        return None
    how = (
        f"flow rerun {plan.name} --date {run.business_date}"
        if run.rules.cadence != SEVERAL
        else f"schedule backfill {plan.name} --again"
    )
    return f"The steps that follow {plan.name} and have run do not run again; `{how}` repeats them all."


def resolve_run(
    turn: Turn, tenant: str, actor: str, id_: str, outcome: str, note: str | None, approves: bool = False
) -> None:
    """Settle a run whose work was not done, or may not have been. `succeeded` says that it was done after all."""
    if outcome not in RESOLUTIONS:
        raise Refused(f"a run is resolved as {' or '.join(RESOLUTIONS)}, not {outcome!r}")
    turn.ask_kept_locks()
    listed = undone.ask_by_id(turn.tx, tenant, [id_])
    run = find_run(turn.tx, tenant, id_)
    before, reason = run.state, f"resolved by {actor}" + (f": {note}" if note else "")
    _refuse(steering.resolve(turn, [run], listed.get(), outcome, reason, approves))
    _audit(turn, run, actor, "run.resolve", before, reason if run.state == before else run.state)


def settle_missed(turn: Turn, keys: list[str]) -> int:
    """Settle the firings that these plans have missed, and count them."""
    missed = undone.missed_by(turn.tx, keys)
    undone.settle(turn.tx, missed)
    return sum(entry.firings for entry in missed)


def _refuse(refusals: steering.Refusals) -> None:
    for refusal in refusals.values():
        raise refusal.error(refusal.sentence)


def _audit(turn: Turn, run: Run, actor: str, action: str, before: str, after: str) -> None:
    turn.audit.append(audit.Entry(run.tenant, actor, action, run.id, audit.text(before), audit.text(after)))

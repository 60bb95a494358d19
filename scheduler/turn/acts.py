"""What an operator does to runs."""

from typing import Any

import msgspec
from sqlalchemy import bindparam, select

from ...timetable import nearest
from ..definitions.tenants import find_tenant
from ..errors import Conflict, NotFound, Refused
from ..rules import transitions
from ..rules.firing import Fired, admit
from ..rules.parameters import BadParameters, write_params
from ..rules.plan import Plan, local_date
from ..rules.run import Origin, Run, run_id
from ..store import alerts, audit, records, runs, tables
from ..store.transaction import Tx
from .firing import store_fired, take_back, unfinished_ids
from .sequels import release_next
from .turn import Turn

RESOLUTIONS = ("succeeded", "failed")
NEAR_NAMES = 2000

_NAMES = select(tables.schedules.c.name).where(tables.schedules.c.tenant == bindparam("tenant")).limit(NEAR_NAMES)


def find_plan(tx: Tx, tenant: str, name: str) -> Plan:
    key = tables.key_of(tenant, name)
    if plan := records.plans.get(tx, [key]).get(key):
        return plan
    raise NotFound(f"there is no schedule {name!r}{nearest(name, tx.values(_NAMES, tenant=tenant))}")


def find_run(tx: Tx, tenant: str, id_: str) -> Run:
    if run := runs.find(tx, tenant, [id_]).get(id_):
        return run
    raise NotFound(f"there is no run {id_!r}; `run list` shows those that are retained")


def runnable_params(turn: Turn, plan: Plan, overrides: dict[str, Any]) -> str:
    """The parameters for a run that a person asks of this plan, or a refusal if it could not run."""
    job = turn.catalog.current_jobs(turn.tx, [plan.job]).get(plan.job)
    if not find_tenant(turn.tx, plan.tenant).active and not (job and job.spec.regardless):
        raise Conflict(f"the tenant {plan.tenant!r} is deactivated; activate it first")
    if plan.state == "error" and plan.reason != plan.halted:
        raise Conflict(f"the schedule {plan.name!r} cannot run: {plan.reason}")
    params = msgspec.json.decode(plan.params) | overrides
    try:
        return write_params(job.parameters.fit(params) if job else params)
    except BadParameters as error:
        raise Refused(f"{plan.job}: {error}") from None


def run_now(turn: Turn, tenant: str, actor: str, name: str, params: dict[str, Any], force: bool) -> str:
    """Gives the new run's id."""
    plan = find_plan(turn.tx, tenant, name)
    run = plan.new_run("manual", turn.now, local_date(turn.now, plan.rules.zone))
    run.params = runnable_params(turn, plan, params)
    run.id = f"{run_id(name, int(turn.now))}-manual-{turn.fabric.last_run + 1}"
    run.origin = Origin(actor=actor).to_text()
    make_way(turn, plan)  # harmless before a refusal: the firing is simply prepared again
    unfinished = [] if force else unfinished_ids(turn, [plan.key]).get(plan.key, [])
    if unfinished and plan.rules.overlap == "skip":
        raise Conflict(f"run {unfinished[0]} is still unfinished; wait for it, stop it, or use --force")
    fired = Fired()
    run.move("waiting", turn.now)
    admit(plan, run, unfinished, turn.now, fired)
    store_fired(turn, fired)
    turn.audit.append(
        audit.Entry(tenant, actor, "schedule.run", name, None, audit.text({"run": run.id, "params": params}))
    )
    return run.id


def make_way(turn: Turn, plan: Plan) -> None:
    """A run is about to join the schedule, so a firing that was decided ahead of time has to be decided again."""
    take_back(turn, {plan.key: plan})
    records.move_cursors(turn.tx, [plan])


def stop_run(turn: Turn, tenant: str, actor: str, id_: str) -> None:
    run = find_run(turn.tx, tenant, id_)
    if run.finished:
        raise Conflict(f"run {id_} has already finished: it is {run.state}")
    before = run.state
    transitions.stop(run, turn.now, f"stopped by {actor}")
    _store(turn, run, actor, "run.stop", before)


def retry_run(turn: Turn, tenant: str, actor: str, id_: str) -> None:
    run = find_run(turn.tx, tenant, id_)
    if not run.finished:
        raise Conflict(f"run {id_} is still {run.state}; only a finished run can be retried")
    if run.firings > 1:
        raise Conflict(f"{id_} stands for {run.firings} missed firings; use `schedule backfill` to run them")
    if run.ends_at is not None and run.ends_at <= turn.now:
        raise Conflict(f"the window of run {id_} has ended; use `schedule run` to open another")
    before = run.state
    for plan in records.plans.get(turn.tx, [run.plan] if run.plan else []).values():
        make_way(turn, plan)
    transitions.reopen(run, turn.now, f"retried by {actor}")
    _store(turn, run, actor, "run.retry", before)
    alerts.recover_where(turn.tx, [tables.key_of(tenant, id_)], lambda alert: alert.kind == "lost")
    release_next(turn, {run.plan} if run.plan else set())


def resolve_run(turn: Turn, tenant: str, actor: str, id_: str, outcome: str, note: str | None) -> None:
    if outcome not in RESOLUTIONS:
        raise Refused(f"a lost run is resolved as {' or '.join(RESOLUTIONS)}, not {outcome!r}")
    run = find_run(turn.tx, tenant, id_)
    if run.state != "lost":
        raise Conflict(f"run {id_} is {run.state}; only a lost run needs resolving")
    run.move(outcome, turn.now, f"resolved by {actor}" + (f": {note}" if note else ""))
    _store(turn, run, actor, "run.resolve", "lost")


def _store(turn: Turn, run: Run, actor: str, action: str, before: str) -> None:
    if run.steps:
        turn.audit.append(audit.Entry(run.tenant, actor, action, run.id, audit.text(before), audit.text(run.state)))
        turn.save([run])

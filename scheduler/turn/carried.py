"""Runs that workers carry over from applications' outboxes. No row is ever refused, or it would block those behind."""

from collections.abc import Sequence

from ...broker.messages import MAX_REASON_CHARS, OUTBOX_SECONDS, Carried, Report, enqueued_run_id
from ...timetable import format_duration
from ..definitions.tenants import tenants
from ..rules.run import Origin, Run
from ..rules.scope import WHOLE
from ..store import runs
from ..store.alerts import Alert
from ..store.tables import DEFAULT_TENANT, SYSTEM_TENANT
from ..store.token_owners import Owner, ask_owners
from .enqueues import Checked, run_asked_for, store_asked
from .turn import Turn

ACTOR = "outbox"


def store_batch(turn: Turn, report: Report, checked: Sequence[Checked]) -> list[Run]:
    """Gives the runs that it has replaced. A worker may bring runs for any tenant, but only of its own job groups."""
    tx, batch = turn.tx, report.batch
    assert batch
    if batch.trouble:
        why = f"A worker cannot read it, so committed runs may be waiting there: {_storable(batch.trouble)}"
        turn.alerts.append(Alert(SYSTEM_TENANT, "outbox", batch.group, why))
    owners = ask_owners(tx, {item.token for item in batch.runs if item.token}).get()
    names = [
        item.tenant or (_tenant_of(owners.get(item.token)) if item.token else DEFAULT_TENANT) for item in batch.runs
    ]
    known = tenants.ask(tx, set(filter(None, names)))
    taken = runs.ask_states(
        tx, ((name, item.id.replace("\0", "")) for name, item in zip(names, batch.runs, strict=True) if name)
    )
    groups = {job.partition("/")[0] for job in turn.catalog.offer(tx, turn.sessions[report.session].offer).jobs}

    asked = []
    for item, check, name in zip(batch.runs, checked, names, strict=True):
        tenant = known.get().get(name or "")
        scope = owner.scope if (owner := owners.get(item.token or "")) else WHOLE
        if item.job.partition("/")[0] not in groups:
            item, check = _homeless(batch.group, item, "its worker does not offer its job group")
        elif item.problem or tenant is None:
            why = f"there is no tenant {name!r}" if name else "the application's token is not known"
            item, check = _homeless(batch.group, item, item.problem or why)
        elif not scope.has_queue(item.job):
            item, check = _homeless(batch.group, item, f"the application's token reaches only {scope}")
        elif check.job is None:
            check = check._replace(problem=f"there is no job {item.job!r}; deploy it, then retry this run")
        elif not tenant.active and not check.job.spec.regardless:
            check = check._replace(problem=f"the tenant {name!r} is deactivated")
        origin = Origin(actor=scope.maker or ACTOR)  # an enqueuer reads only the runs under its name
        run = run_asked_for(SYSTEM_TENANT if item.problem else name or "", item, check, origin, turn.now)
        asked.append((run, item.replace))
        waited = item.waited + max(0.0, turn.now - report.at)
        if waited >= OUTBOX_SECONDS and (run.tenant, run.id) not in taken.get():
            why = f"Run {run.id} waited {format_duration(round(waited))} there, for a worker or a scheduler to be back"
            turn.alerts.append(Alert(run.tenant, "outbox", item.job.partition("/")[0], why, run.id))
    return store_asked(turn, asked, taken.get())


def _tenant_of(owner: Owner | None) -> str | None:
    return owner and (DEFAULT_TENANT if owner.tenant == SYSTEM_TENANT else owner.tenant)


def _homeless(group: str, item: Carried, why: str) -> tuple[Carried, Checked]:
    """A run that belongs to no tenant fails in `system`, as one of a job that nobody has, so no retry can run it."""
    job = f"{group}/unreadable"
    problem = _storable(why if item.problem else f"{why}, so {item.id} with {bytes(item.params)!r:.500} was not made")
    return Carried(enqueued_run_id(job, item.id), job, waited=item.waited, problem=problem), Checked(
        None, "{}", problem
    )


def _storable(text: str) -> str:
    return text[:MAX_REASON_CHARS].replace("\0", "\ufffd")

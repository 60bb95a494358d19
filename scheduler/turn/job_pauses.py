"""Pausing and resuming a job."""

from msgspec.structs import replace

from ...broker.messages import Stop
from ..definitions.pausing import check_until, paused_already
from ..errors import Conflict, unknown_job
from ..rules.job_pauses import ALL_TENANTS, JobPause
from ..rules.run import instant_text
from ..store import audit, job_pauses, plans
from ..store.tables import SYSTEM_TENANT, key_of
from .turn import Turn


def pause_job(
    turn: Turn, tenant: str, actor: str, job: str, note: str | None, until: float | None, replacing: bool
) -> bool:
    """Tells whether anything changed. The tenant may be `ALL_TENANTS`."""
    tx, key = turn.tx, key_of(tenant, job)
    check_until(until, turn.now)
    old = job_pauses.in_force(tx).get(key)
    if old is None:
        check_job(turn, tenant, job)
    elif not replacing:
        raise paused_already(old.paused_by, old.note)
    elif old.until == until and note in (None, old.note):
        return False
    new = JobPause(key, actor, turn.now, note or (old.note if old else None), until)
    job_pauses.put(tx, [new])
    plans.wake_in_outage(tx, [job])  # firings that wait for a worker get their runs, and so are not missed
    turn.left_work = True
    _record(turn, tenant, actor, "job.pause", job, old, new)
    return True


def resume_job(turn: Turn, tenant: str, actor: str, job: str) -> bool:
    """Tells whether anything changed. `ALL_TENANTS` leaves the pauses that tenants have made for themselves."""
    in_force = job_pauses.in_force(turn.tx)
    old = in_force.get(key_of(tenant, job))
    if old is None:
        if everywhere := in_force.get(key_of(ALL_TENANTS, job)):
            raise Conflict(f"{everywhere.paused_by} has paused {job} in all tenants, so it is resumed only in all")
        check_job(turn, tenant, job)
        return False
    job_pauses.put(turn.tx, [replace(old, until=turn.now)])
    for session in turn.reachable():  # their answers bring the turns that bind its runs
        if job in turn.catalog.offer(turn.tx, session.offer).jobs:
            turn.command(session.id).offer = True
    _record(turn, tenant, actor, "job.resume", job, old, None)
    return True


def recall_starts(turn: Turn, job: str) -> bool:
    """Ask workers to hand back the paused job's attempts that have not begun. Tells whether there may be any."""
    unbegun = [each for each in job_pauses.unbegun(turn.tx, job) if turn.is_paused(each.tenant, job)]
    for each in unbegun:
        turn.command(each.session).recalls.append(Stop(each.number, each.binding))
    return bool(unbegun)


def check_job(turn: Turn, tenant: str, job: str) -> None:
    everything = tenant in (SYSTEM_TENANT, ALL_TENANTS)
    known = [name for name, each in turn.catalog.all_jobs(turn.tx).items() if everything or each.spec.scope == "tenant"]
    if job not in known:
        raise unknown_job(job, known)


def _record(
    turn: Turn, tenant: str, actor: str, action: str, job: str, old: JobPause | None, new: JobPause | None
) -> None:
    before, after = (
        audit.text(each and {"note": each.note, "until": each.until and instant_text(each.until)})
        for each in (old, new)
    )
    turn.audit.append(
        audit.Entry(SYSTEM_TENANT if tenant == ALL_TENANTS else tenant, actor, action, job, before, after)
    )

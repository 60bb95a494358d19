"""Jobs, their groups, and the workers that offer them."""

from collections import defaultdict

from sqlalchemy import func, select

from ...broker.messages import JobSpec
from ...config import answers as a
from ...timetable import nearest
from ..errors import NotFound, Refused, unknown_job
from ..rules.session import PRESENT, Session
from ..store import records, tables
from ..store.indexed import BOUND
from .job_pauses import pause_of, show_pause
from .view import View, instant

GONE_WORKERS = 100
JOBS_NAMED = 10


def _shows(view: View, spec: JobSpec) -> bool:
    return view.system or spec.scope == "tenant"


def jobs(view: View) -> list[a.Job]:
    offered = defaultdict(list)
    for session in view.reachable:
        for name in view.catalog.offer(view.tx, session.offer).jobs:
            offered[name].append(session.id)
    return [
        {
            "name": name,
            "group": name.partition("/")[0],
            "description": spec.description,
            "parameters": spec.parameters,
            "online": name in offered,
            "pause": show_pause(pause_of(view, name)),
            "workers": sorted(offered.get(name, ())),
            "scope": spec.scope,
            "max_runtime": spec.max_runtime,
            "stop_grace": spec.stop_grace,
            "retries": spec.retries,
            "retry_delay": spec.retry_delay,
            "concurrency": spec.concurrency,
            "idempotent": spec.idempotent,
            "window": spec.window,
            "regardless": spec.regardless,
            "default_schedule": spec.schedule,
            "registered_at": instant(float(registered_at)),
        }
        for name, digest, registered_at in view.tx.rows(select(tables.jobs).order_by(tables.jobs.c.name))
        if _shows(view, spec := view.catalog.job(view.tx, digest).spec) and view.scope.has_job(name)
    ]


def job(view: View, name: str) -> a.Job:
    known = {each["name"]: each for each in jobs(view)}
    if name not in known:
        raise unknown_job(name, known)
    return known[name]


def groups(view: View) -> list[a.Group]:
    members = defaultdict(list)
    for each in jobs(view):
        members[each["group"]].append(each)
    return [
        {
            "name": name,
            "description": description,
            "broker_user": broker_user if view.system else None,
            "online": any(each["online"] for each in members[name]),
            "jobs": [each["name"] for each in members[name]],
            "workers": sorted({worker for each in members[name] for worker in each["workers"]}),
        }
        for name, description, broker_user in view.tx.rows(select(tables.groups).order_by(tables.groups.c.name))
        if members[name] or view.system
    ]


def workers(view: View, gone: bool = False) -> list[a.Worker]:
    sessions = sorted(view.present, key=lambda session: (session.host, session.started_at, session.id))
    if gone:
        c = records.sessions.c
        latest = records.sessions.select.where(c.state.not_in(PRESENT)).order_by(c.seen_at.desc(), c.id)
        sessions += [Session(*row) for row in view.tx.rows(latest.limit(GONE_WORKERS))]
    c = tables.live.c
    own = func.count().filter(c.tenant == view.tenant)
    running = dict(view.tx.rows(select(c.session, own).where(BOUND).group_by(c.session)))
    return [_worker(view, session, running.get(session.id)) for session in sessions if _serves(view, session)]


def workers_named(view: View, name: str) -> list[a.Worker]:
    """The one with this id, or all on this host, or the only one whose id begins so."""
    present = workers(view)
    if found := [each for each in present if name.lower() in (each["id"], each["host"].lower())]:
        return found
    found = [each for each in present if each["id"].startswith(name)]
    if len(found) > 1:
        raise Refused(f"{name!r} fits {len(found)} workers; give a whole id, or a host for all its workers")
    if not found:
        hint = nearest(name, [each[key] for each in present for key in ("id", "host")])
        raise NotFound(f"there is no worker {name!r}" + (hint or "; `workers` shows those that there are"))
    return found


def drained(view: View, ids: list[str]) -> a.Drained:
    found = [each for each in workers(view) if each["id"] in ids]
    alone = sorted({job for each in found for job in each["jobs"] if not view.has_worker(job)})
    more = f" and {len(alone) - JOBS_NAMED:,} more" if len(alone) > JOBS_NAMED else ""
    why = (
        f"no other live worker offers {', '.join(alone[:JOBS_NAMED])}{more}; enqueued runs wait for one, "
        "and firings are missed once their grace has passed, unless the job is paused"
    )
    return {"workers": found, "warnings": [{"path": [], "message": why}] if alone else []}


def _serves(view: View, session: Session) -> bool:
    """A worker with system jobs only, as every `serve` has, must not pass for one that could run a tenant's."""
    digests = view.catalog.offer(view.tx, session.offer).jobs.values()
    scopes = {view.catalog.job(view.tx, digest).spec.scope for digest in digests}
    return view.tenant == tables.SYSTEM_TENANT or "tenant" in scopes


def _worker(view: View, session: Session, running: int | None) -> a.Worker:
    """`running` is None if it has no attempt of any tenant."""
    tx, catalog = view.tx, view.catalog
    offer = catalog.offer(tx, session.offer)
    names = sorted(name for name, digest in offer.jobs.items() if _shows(view, catalog.job(tx, digest).spec))
    silent = session.state in PRESENT and view.now - session.seen_at > view.lease
    idle = session.state == "draining" and session.drained_by and running is None
    return {
        "id": session.id,
        "host": session.host,
        "pid": session.pid,
        "state": "silent" if silent else "drained" if idle else session.state,
        "drained_by": session.drained_by,
        "labels": sorted(offer.labels),
        "groups": sorted({name.partition("/")[0] for name in names}),
        "jobs": names,
        "running": running or 0,
        "started_at": instant(session.started_at),
        "seen_at": instant(session.seen_at),
    }

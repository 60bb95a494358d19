"""Jobs, their groups, and the workers that offer them."""

from collections import defaultdict

from sqlalchemy import func, select

from ...broker.messages import JobSpec
from ...config import answers as a
from ...timetable import nearest
from ..errors import NotFound
from ..rules.session import PRESENT, Session
from ..store import records, tables
from ..store.indexed import BOUND
from .view import View, instant

GONE_WORKERS = 100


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
        raise NotFound(
            f"there is no job {name!r}" + (nearest(name, known) or "; `job list` shows those that there are")
        )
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
    running = dict(
        view.tx.rows(select(c.session, func.count()).where(BOUND, c.tenant == view.tenant).group_by(c.session))
    )
    return [_worker(view, session, running.get(session.id, 0)) for session in sessions if _serves(view, session)]


def _serves(view: View, session: Session) -> bool:
    """A worker with system jobs only, as every `serve` has, must not pass for one that could run a tenant's."""
    digests = view.catalog.offer(view.tx, session.offer).jobs.values()
    scopes = {view.catalog.job(view.tx, digest).spec.scope for digest in digests}
    return view.tenant == tables.SYSTEM_TENANT or "tenant" in scopes


def _worker(view: View, session: Session, running: int) -> a.Worker:
    tx, catalog = view.tx, view.catalog
    offer = catalog.offer(tx, session.offer)
    names = sorted(name for name, digest in offer.jobs.items() if _shows(view, catalog.job(tx, digest).spec))
    silent = session.state in PRESENT and view.now - session.seen_at > view.lease
    return {
        "id": session.id,
        "host": session.host,
        "pid": session.pid,
        "state": "silent" if silent else session.state,
        "labels": sorted(offer.labels),
        "groups": sorted({name.partition("/")[0] for name in names}),
        "jobs": names,
        "running": running,
        "started_at": instant(session.started_at),
        "seen_at": instant(session.seen_at),
    }

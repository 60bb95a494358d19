"""Lets a turn count on what it remembers, and so save the round trip that would read it."""

from collections.abc import Collection, Iterable
from typing import Any

from sqlalchemy import ColumnElement, Double, Integer, Text, bindparam, func, insert, literal_column, select

from ..rules.session import Session
from . import hot
from .bulk import among
from .queries import Query, change
from .sessions import CHANGING
from .tables import fabric, jobs, revision, sessions, tenants
from .transaction import CLOCK, Tx

MOST_AHEAD, MOST_BEHIND = 0.005, 1.0  # seconds, of an assumed time


def _failing_unless(true: ColumnElement[bool]) -> Query[None]:
    """SQL has no statement that fails on a condition, but on both databases repeating a row does."""
    return change(insert(revision).from_select(revision.c.keys(), select(revision).where(~true)))


_active = select(func.count()).where(among(tenants.c.name, "tenants"), tenants.c.active)
_latest = select(func.count()).where(among(jobs.c.name, "jobs"), among(jobs.c.name + jobs.c.spec, "versions"))
_DEFINED = _failing_unless(_active.scalar_subquery() + _latest.scalar_subquery() == bindparam("count", type_=Integer))

_session = hot.newest(select(*(sessions.c[name] for name in CHANGING)), sessions.c.id, bindparam("session", type_=Text))
_stored = _session.with_for_update(skip_locked=True).subquery().c
_unchanged = [_stored[name] == bindparam(name, type_=_stored[name].type) for name in CHANGING]
_paused = hot.single(select(fabric.c.paused), fabric).scalar_subquery()
_clock: ColumnElement[Any] = literal_column(f"({CLOCK})")
_on_time = _clock.between(bindparam("earliest", type_=Double), bindparam("latest", type_=Double))
_FIT_TO_BIND = _failing_unless(
    select(_stored.state).where(*_unchanged, _on_time, _paused.is_not_distinct_from(bindparam("paused"))).exists()
)


def count_on(tx: Tx, active_tenants: Collection[str], latest: Collection[tuple[str, str]]) -> None:
    """Have the transaction fail with `IdTaken` unless all is so. `latest` has jobs, each with a version's digest."""
    tx.write(
        _DEFINED,
        tenants=list(active_tenants),
        jobs=[job for job, _ in latest],
        versions=[job + digest for job, digest in latest],
        count=len(active_tenants) + len(latest),
    )


def count_on_binding(tx: Tx, remembered: Iterable[Session], paused: str | None) -> None:
    """The same for the time, the pauses of jobs and these sessions, which it locks. Only on PostgreSQL."""
    earliest, latest = (tx.now - MOST_AHEAD, tx.now + MOST_BEHIND) if tx.has_real_clock else (0.0, 2.0**40)
    for session in remembered:
        values = {name: getattr(session, name) for name in CHANGING}
        tx.write(_FIT_TO_BIND, session=session.id, paused=paused, earliest=earliest, latest=latest, **values)

"""Lets a turn count on what it remembers, and so save the round trip that would read it."""

from collections.abc import Collection

from sqlalchemy import Integer, bindparam, func, insert, select

from .bulk import among
from .queries import change
from .tables import jobs, revision, tenants
from .transaction import Tx

_active = select(func.count()).where(among(tenants.c.name, "tenants"), tenants.c.active)
_latest = select(func.count()).where(among(jobs.c.name, "jobs"), among(jobs.c.name + jobs.c.spec, "versions"))
_untrue = _active.scalar_subquery() + _latest.scalar_subquery() != bindparam("count", type_=Integer)
# SQL has no statement that fails on a condition, but on both databases repeating a row does.
_FAIL_IF_UNTRUE = change(insert(revision).from_select(revision.c.keys(), select(revision).where(_untrue)))


def count_on(tx: Tx, active_tenants: Collection[str], latest: Collection[tuple[str, str]]) -> None:
    """Have the transaction fail with `IdTaken` unless all is so. `latest` has jobs, each with a version's digest."""
    tx.write(
        _FAIL_IF_UNTRUE,
        tenants=list(active_tenants),
        jobs=[job for job, _ in latest],
        versions=[job + digest for job, digest in latest],
        count=len(active_tenants) + len(latest),
    )

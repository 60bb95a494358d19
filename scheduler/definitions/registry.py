"""The jobs and job groups that workers register."""

from collections.abc import Iterable
from functools import partial
from typing import NamedTuple

from msgspec.structs import replace
from sqlalchemy import delete, func, select

from ...broker.messages import GroupSpec, Register
from ...config import check_name
from ..catalog import offer_prefix
from ..errors import Conflict, Refused, unknown_job
from ..rules.layers import decode_keys, encode_keys
from ..rules.session import Offer
from ..store import records, sessions, tables
from ..store.bulk import Insert, among
from .change_set import Swap
from .default_schedules import give_defaults
from .draft import Draft
from .saving import save
from .tenants import all_tenants

_USERS = select(tables.schedules.c.key).where(among(tables.schedules.c.job, "jobs"))
_put_groups = Insert(tables.groups, existing="replace")
_put_jobs = Insert(tables.jobs, existing="replace")


class Removed(NamedTuple):
    """Schedules are given as tenant/name."""

    schedules: list[str]
    still_used_by: list[str]
    waiting_runs: int  # that were enqueued
    settled: int = 0  # the firings that its default schedules had missed


def register(draft: Draft, registration: Register, broker_user: str | None) -> str:
    """Gives the digest of the session's offer. The latest registration of a job is the one that counts."""
    tx = draft.tx
    if known := records.sessions.get(tx, [registration.session]):
        return known[registration.session].offer
    draft.revise(tables.SYSTEM_TENANT)
    _register_groups(draft, registration.groups, broker_user)
    specs = {f"{group.name}/{spec.name}": spec for group in registration.groups for spec in group.jobs}
    digests = {name: draft.keep(spec) for name, spec in specs.items()}
    current = draft.catalog.current_jobs(tx, specs)
    changed = [name for name in specs if name not in current or current[name].digest != digests[name]]
    for name in changed:
        try:
            draft.catalog.make_job(digests[name], specs[name])
        except (ValueError, TypeError) as error:
            raise Refused(f"the parameters of {name} are no JSON Schema: {str(error).splitlines()[0]}") from None
        draft.record(tables.SYSTEM_TENANT, "job.register", name, None, {"host": registration.host})
    draft.write(partial(_put_jobs, rows=[(name, digests[name], draft.now) for name in changed]))
    _replan_users(draft, changed)

    dropped = _dropped(draft, registration.groups, specs)
    draft.write(lambda tx: tx.execute(delete(tables.jobs).where(among(tables.jobs.c.name, "names")), names=dropped))
    for tenant in all_tenants(tx):
        give_defaults(draft, tenant.name, specs | dict.fromkeys(dropped))
    return draft.keep(Offer(frozenset(registration.labels), digests), offer_prefix(draft.now))


def _replan_users(draft: Draft, jobs: list[str]) -> None:
    """Tenants go on changing meanwhile. So the users are found at the commit, when no turn can be planning one."""
    if jobs:
        draft.exclusive = True
        draft.write(lambda tx: draft.mark(tx.values(_USERS, jobs=jobs)))


def _dropped(draft: Draft, groups: Iterable[GroupSpec], kept: Iterable[str]) -> list[str]:
    """The jobs that these groups no longer have, unless a worker with an older version still offers them."""
    tx = draft.tx
    present = sessions.present(tx)
    offered = {*kept, *(job for session in present for job in draft.catalog.offer(tx, session.offer).jobs)}
    prefixes = tuple(f"{group.name}/" for group in groups)
    return [name for name in tx.values(select(tables.jobs.c.name)) if name.startswith(prefixes) and name not in offered]


def offered_by(draft: Draft, job: str) -> list[str]:
    """The hosts of the workers that offer the job, and have neither left nor been lost."""
    tx = draft.tx
    return sorted({each.host for each in sessions.present(tx) if job in draft.catalog.offer(tx, each.offer).jobs})


def remove_job(draft: Draft, name: str) -> Removed:
    """Forget a job that no worker offers, with its default schedule in every tenant. A worker can bring it back."""
    tx, c = draft.tx, records.schedules.c
    known, users = draft.catalog.all_jobs(tx), records.schedules.where(tx, c.job == name)
    # What a file or `create` has said about a default schedule is theirs to remove.
    defaults = [each for each in users if decode_keys(each.defaults).get("job") == name]
    if name not in known and not defaults:
        raise unknown_job(name, known)
    if hosts := offered_by(draft, name):
        raise Conflict(f"a worker on {hosts[0]} still offers {name}; stop it, or deploy it without that job, first")
    for old in defaults:
        new = replace(old, defaults=encode_keys({"job": name})) if old.base else None
        save(draft, old.tenant, schedules=[Swap(old, new)], by_plugin=new is not None)
    draft.record(tables.SYSTEM_TENANT, "job.remove", name)
    draft.write(lambda tx: tx.execute(delete(tables.jobs).where(tables.jobs.c.name == name)))
    group, groups = name.partition("/")[0], tables.groups.c
    if not any(other.startswith(f"{group}/") for other in known.keys() - {name}):
        unused = delete(tables.groups).where(groups.name == group, groups.broker_user.is_(None))
        draft.write(lambda tx: tx.execute(unused))
    _replan_users(draft, [name])
    removed = {each.key for each in defaults if not each.base}
    waiting = select(func.count()).where(tables.live.c.job == name, tables.live.c.plan.is_(None))
    return Removed(sorted(removed), sorted({each.key for each in users} - removed), tx.value(waiting))


def _register_groups(draft: Draft, groups: Iterable[GroupSpec], broker_user: str | None) -> None:
    tied = dict(draft.tx.rows(select(tables.groups.c.name, tables.groups.c.broker_user)))
    for group in groups:
        if tied.get(group.name) not in (None, broker_user):
            raise Refused(f"the job group {group.name!r} is tied to another broker user than {broker_user!r}")
    rows = {group.name: (group.name, group.description.replace("\0", ""), tied.get(group.name)) for group in groups}
    draft.write(partial(_put_groups, rows=list(rows.values())))


def tie_group(draft: Draft, group: str, broker_user: str | None) -> None:
    """From now on only this broker user may register the group; with None, anyone. It need not exist yet."""
    check_name("group", group)
    old = draft.tx.row(select(tables.groups).where(tables.groups.c.name == group))
    if (old and old.broker_user) != broker_user:
        draft.write(partial(_put_groups, rows=[(group, old.description if old else "", broker_user)]))
        draft.record(tables.SYSTEM_TENANT, "group.tie", group, old and old.broker_user, broker_user)

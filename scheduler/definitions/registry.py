"""The jobs that workers register, and the default schedules that come with them."""

from collections.abc import Iterable, Mapping
from functools import partial

from msgspec.structs import replace
from sqlalchemy import delete, select

from ...broker.messages import GroupSpec, JobSpec, Register
from ...config import ScheduleDefinition, check_name
from ..errors import Refused
from ..rules.layers import Keys, StoredSchedule, decode_keys, encode_keys
from ..rules.session import Offer
from ..store import records, tables
from ..store.bulk import Insert, among
from .draft import Draft
from .saving import Swap, save
from .tenants import all_tenants

_put_groups = Insert(tables.groups, existing="replace")
_put_jobs = Insert(tables.jobs, existing="replace")


def register(draft: Draft, registration: Register, broker_user: str | None) -> str:
    """Gives the digest of the session's offer. The latest registration of a job is the one that counts."""
    tx = draft.tx
    if known := records.sessions.get(tx, [registration.session]):
        return known[registration.session].offer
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
    draft.mark(tx.values(select(tables.schedules.c.key).where(among(tables.schedules.c.job, "jobs")), jobs=changed))

    dropped = _dropped(draft, registration.groups, specs)
    draft.write(lambda tx: tx.execute(delete(tables.jobs).where(among(tables.jobs.c.name, "names")), names=dropped))
    for tenant in all_tenants(tx):
        give_defaults(draft, tenant.name, specs | dict.fromkeys(dropped))
    return draft.keep(Offer(frozenset(registration.labels), digests))


def _dropped(draft: Draft, groups: Iterable[GroupSpec], kept: Iterable[str]) -> list[str]:
    """The jobs that these groups no longer have, unless a worker with an older version still offers them."""
    tx = draft.tx
    present = records.present_sessions(tx)
    offered = {*kept, *(job for session in present for job in draft.catalog.offer(tx, session.offer).jobs)}
    prefixes = tuple(f"{group.name}/" for group in groups)
    return [name for name in tx.values(select(tables.jobs.c.name)) if name.startswith(prefixes) and name not in offered]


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


def give_defaults(draft: Draft, tenant: str, specs: Mapping[str, JobSpec | None]) -> None:
    """Make the tenant's default schedules those that the jobs ask for. None stands for a job that is gone."""
    names = {job: job.replace("/", "-") for job in specs}
    stored = records.schedules.get(draft.tx, (tables.key_of(tenant, name) for name in names.values()))
    swaps: dict[str, Swap[StoredSchedule]] = {}
    for job, name in names.items():
        key = tables.key_of(tenant, name)
        old, wanted = stored.get(key), _defaults(tenant, job, specs[job])
        owner = decode_keys(old.defaults).get("job", job) if old else job
        if wanted and (owner != job or key in swaps):
            raise Refused(f"the default schedule of {job} would be named {name!r}, like another job's; rename one job")
        if wanted:
            swaps[key] = Swap(old, replace(old or StoredSchedule(key, tenant, name), defaults=encode_keys(wanted)))
        elif old and old.defaults and owner == job:
            # What people have said about it outlives the default.
            touched = old.base or old.edit or old.pause
            swaps[key] = Swap(old, replace(old, defaults=encode_keys({"job": job})) if touched else None)
    if swaps:
        save(draft, tenant, schedules=list(swaps.values()), by_plugin=True)


def _defaults(tenant: str, job: str, spec: JobSpec | None) -> Keys | None:
    if spec is None or not spec.schedule or (spec.scope == "system") != (tenant == tables.SYSTEM_TENANT):
        return None
    return ScheduleDefinition.from_keys(job.replace("/", "-"), spec.schedule | {"job": job}).to_keys()

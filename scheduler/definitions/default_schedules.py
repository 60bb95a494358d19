"""The schedules that jobs bring with them, by their own `when=`."""

from collections.abc import Mapping

from msgspec.structs import replace

from ...broker.messages import JobSpec
from ...config import ScheduleDefinition
from ...config.schedules import as_once_meant
from ..errors import Refused
from ..rules.layers import Keys, StoredSchedule, decode_keys, encode_keys
from ..store import records, tables
from .change_set import Swap
from .draft import Draft
from .saving import save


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
    keys = {key: value for key, value in spec.schedule.items() if key != "renamed_from"} | {"job": job}
    if when := keys.get("when"):  # a job that is stored may have been registered with `every 1M`, for a minute
        keys["when"] = as_once_meant(when)
    return ScheduleDefinition.from_keys(job.replace("/", "-"), keys).to_keys()

"""Pausing and resuming. A pause is kept beside a schedule's layers, so no `apply` or redeploy touches it."""

from collections.abc import Sequence
from functools import partial

import msgspec
from msgspec.structs import replace

from ..errors import Conflict, Refused
from ..rules.layers import Keys, Pause, StoredSchedule
from ..rules.run import instant_text
from ..store import records, scoping, tables
from .draft import Draft
from .kinds import SCHEDULE
from .tenants import find_tenant


def pause(
    draft: Draft,
    tenant: str,
    name: str | None,
    note: str | None = None,
    until: float | None = None,
    replacing: bool = True,
) -> list[str]:
    """Pause one schedule, or with no name all of them. Gives the names of those that changed."""
    check_until(until, draft.now)
    text = msgspec.json.encode(Pause(draft.actor, draft.now, note)).decode()
    changed = []
    for old in _chosen(draft, tenant, name):
        was = old.paused
        if was and name and not replacing:
            raise paused_already(was.by, was.note)
        # Pausing everything must not put an end date on a pause that someone made for a reason of their own.
        if was and (name is None or (old.paused_until == until and note in (None, was.note))):
            continue
        changed.append(replace(old, pause=text, paused_until=until))
        draft.record(tenant, "schedule.pause", old.name, _audited(old), _audited(changed[-1]))
    return _store(draft, changed)


def check_until(until: float | None, now: float) -> None:
    if until is not None and until <= now:
        raise Refused(f"{instant_text(until)} has passed; pause until a later time", "until")


def paused_already(by: str, note: str | None) -> Conflict:
    return Conflict(f"{by} has paused it already{f': {note}' if note else ''}; that pause stays as it is")


def resume(draft: Draft, tenant: str, name: str | None) -> list[str]:
    """This also lifts the halt that a job asked for."""
    chosen = _chosen(draft, tenant, name)
    halted = {key for key, plan in records.plans.get(draft.tx, (each.key for each in chosen)).items() if plan.halted}
    draft.mark(halted, "resume")
    return _unpause(draft, [each for each in chosen if each.pause or each.key in halted])


def end_timed_pauses(draft: Draft) -> list[str]:
    return _unpause(draft, records.schedules.where(draft.tx, records.schedules.c.paused_until <= draft.now))


def _unpause(draft: Draft, schedules: Sequence[StoredSchedule]) -> list[str]:
    for each in schedules:
        draft.record(each.tenant, "schedule.resume", each.name, _audited(each))
    return _store(draft, [replace(each, pause=None, paused_until=None) for each in schedules])


def _audited(schedule: StoredSchedule) -> Keys | None:
    pause, until = schedule.paused, schedule.paused_until
    return {"note": pause.note, "until": until and instant_text(until)} if pause else None


def _chosen(draft: Draft, tenant: str, name: str | None) -> list[StoredSchedule]:
    if name is not None:
        return [SCHEDULE.find(draft.tx, tenant, name)]
    find_tenant(draft.tx, tenant)
    reached = scoping.of_schedules(draft.scope, tables.schedules)
    return records.schedules.where(draft.tx, records.schedules.c.tenant == tenant, *reached)


def _store(draft: Draft, changed: list[StoredSchedule]) -> list[str]:
    if changed:
        draft.write(partial(records.schedules.put, records=changed))
        draft.mark(each.key for each in changed)
    return [each.name for each in changed]

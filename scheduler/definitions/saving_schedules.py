"""Saves schedules, once they are checked against their jobs, calendars and channels, and against each other."""

from collections.abc import Sequence

import msgspec
from sqlalchemy import select

from ...config import ScheduleDefinition
from ...config.checks import can_never_fire
from ...timetable import TimetableError, nearest
from ..catalog import Job, best_version
from ..plan_settings import resolve
from ..rules.layers import Keys, StoredSchedule
from ..rules.policy import FOLLOW_KEYS
from ..store import records, sessions, tables
from ..store.transaction import remembered
from .change_set import ChangeSet, Swap
from .checking_flows import check_flows
from .kept_pauses import give_pauses_back

Swaps = Sequence[Swap[StoredSchedule]]


def save_schedules(change_set: ChangeSet, swaps: Swaps, by_plugin: bool) -> None:
    draft, checker = change_set.draft, _Checker(change_set)
    changes = change_set.add("schedule", swaps)
    names = (each.after.get("job", "") for each in changes if each.after)
    versions = draft.catalog.versions(draft.tx, names, sessions.present(draft.tx))
    for swap, change in zip(swaps, changes, strict=True):
        draft.tx.keep_alive()
        if swap.new is None or (keys := change.after) is None or not change_set.takes_problems:
            continue
        if "job" not in keys:
            why = "it is missing; name the job as group/job, or start the worker whose default schedule this overrides"
            change_set.refuse(change.name, ("job",), why)
            continue
        _copy_search_columns(swap.new, keys)
        if not by_plugin:
            checker.check(swap.new, keys, best_version(versions[keys["job"]], keys.get("params", {})))
    if change_set.problems:
        return
    check_flows(change_set, swaps, by_plugin)
    give_pauses_back(change_set, [swap.new for swap in swaps if swap.new and not swap.old])
    change_set.write(records.schedules, [swap.new for swap in swaps if swap.new], swaps)
    change_set.affected += swaps
    draft.mark(swap.either.key for swap in swaps)
    for change in changes:
        change.next_before = change_set.next_firing(change.before, change_set.old_stacks)
        change.next_after = change_set.next_firing(change.after, change_set.stacks)


def _copy_search_columns(schedule: StoredSchedule, keys: Keys) -> None:
    schedule.job, schedule.calendar = keys["job"], keys.get("calendar") or None
    followed = [name for key in FOLLOW_KEYS for name in keys.get(key, ())]
    schedule.prerequisites = msgspec.json.encode(followed).decode() if followed else None


class _Checker:
    """Checks one schedule at a time, and reads the names for its hints only once."""

    def __init__(self, change_set: ChangeSet) -> None:
        self._set = change_set

    def check(self, schedule: StoredSchedule, keys: Keys, job: Job | None) -> None:
        change_set, name = self._set, schedule.name
        if schedule.edit or schedule.defaults:  # each layer is sound, but they may not fit together
            ScheduleDefinition.from_keys(name, keys)
        stack = change_set.stacks.get(schedule.calendar or "")
        resolved = resolve(change_set.tenant, keys, job, stack)
        for path, why in resolved.problems.items():
            if path == ("calendar",):
                why += nearest(keys["calendar"], change_set.stacks) or "; define it first"
            if path == ("job",):  # as with an unknown job, the rest of the file is still worth having
                change_set.warn(name, path, why)
            else:
                change_set.refuse(name, path, why)
        if resolved.timing and not resolved.problems:
            self._check_timetable(schedule, keys, resolved.timing, stack)
        if change_set.takes_warnings:  # looking for the nearest name is slow
            self._warn_of_unknown_names(schedule, keys, job)

    def _check_timetable(self, schedule: StoredSchedule, keys: Keys, timing: str, stack: str | None) -> None:
        change_set, name = self._set, schedule.name
        try:
            timetable, upcoming = change_set.timetable(timing, stack)
        except TimetableError as error:  # the keys do not fit together, as when an RRULE names another zone
            change_set.refuse(name, (error.key or "when",), str(error))
            return
        if upcoming is None and timetable.never_fires:
            change_set.refuse(name, ("when",), can_never_fire(keys["when"], schedule.calendar))
        elif upcoming is None:
            change_set.warn(name, (), "it has no firing left, so it is expired")
        for warning in timetable.warnings if change_set.takes_warnings else ():
            change_set.warn(name, ("when",), warning)

    def _warn_of_unknown_names(self, schedule: StoredSchedule, keys: Keys, job: Job | None) -> None:
        for channel in keys.get("notify", ()):
            if channel not in self._channel_names:
                hint = nearest(channel, self._channel_names) or "; `channel set` makes one"
                why = f"there is no channel {channel!r}, so its notices would be dropped{hint}"
                self._set.warn(schedule.name, ("notify",), why)
        if job is None:
            hint = nearest(schedule.job, self._job_names)
            why = f"no worker has registered {schedule.job!r}, so the schedule waits for it{hint}"
            self._set.warn(schedule.name, ("job",), why)

    @remembered
    def _job_names(self) -> Sequence[str]:
        draft, sees_all = self._set.draft, self._set.tenant == tables.SYSTEM_TENANT
        jobs = draft.catalog.all_jobs(draft.tx)
        return [name for name in filter(draft.scope.has_job, jobs) if sees_all or jobs[name].spec.scope == "tenant"]

    @remembered
    def _channel_names(self) -> Sequence[str]:
        c = tables.channels.c
        return self._set.draft.tx.values(select(c.name).where(c.tenant == self._set.tenant))

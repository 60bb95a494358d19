"""The one way by which definitions are checked and saved, whoever changes them."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from ...config import DefinitionError, Problem
from ..errors import Forbidden
from ..rules.layers import StoredBlackout, StoredCalendar, StoredSchedule
from ..rules.policy import FOLLOW_KEYS
from ..store import records
from ..store.tables import key_of
from .change_set import Change, ChangeSet, Swap
from .draft import Draft
from .effects import Effect, effects_of
from .renaming import make_renames
from .saving_blackouts import save_blackouts
from .saving_calendars import save_calendars
from .saving_schedules import save_schedules
from .sources import Left


@dataclass(slots=True)
class Saved:
    changes: list[Change]
    warnings: list[Problem]
    replanned: int  # schedules
    periods: list[Effect] = field(default_factory=list)
    left: list[Left] = field(default_factory=list)
    differences: list[str] = field(default_factory=list)


def save(
    draft: Draft,
    tenant: str,
    calendars: Sequence[Swap[StoredCalendar]] = (),
    schedules: Sequence[Swap[StoredSchedule]] = (),
    blackouts: Sequence[Swap[StoredBlackout]] = (),
    *,
    stop_running: bool = False,
    again: bool = False,
    revived: Mapping[str, str] | None = None,
    by_plugin: bool = False,
) -> Saved:
    """Raises DefinitionError. What a plugin brings is not refused for what the tenant lacks: it shows as `error`.

    `again` has the firings run that would be skipped. `revived` has, by their new names, the former names of deleted
    schedules that come back renamed.
    """
    if draft.scope.narrowed:
        _check_scope(draft, tenant, calendars, schedules, blackouts)
    change_set = ChangeSet(draft, tenant)
    changed_calendars = [swap for swap in calendars if swap.old != swap.new]
    changed = make_renames(change_set, [swap for swap in schedules if swap.old != swap.new], revived or {})
    if not all(draft.scope.has_schedule(swap.old.name, swap.old.job) for swap in changed if swap.old):
        raise Forbidden(f"this would change the schedules that follow it, and the token reaches only {draft.scope}")
    if changed_calendars:
        save_calendars(change_set, changed_calendars, {swap.old.key for swap in changed if swap.old}, stop_running)
    if changed:
        save_schedules(change_set, changed, by_plugin)
    if change_set.problems:
        raise DefinitionError(change_set.problems)
    save_blackouts(change_set, blackouts)
    named = {swap.either.name for swap in calendars}, {swap.old.key for swap in schedules if swap.old}
    periods = [] if by_plugin else effects_of(change_set, again, *named)
    if again and not any(each.outcome == "again" for each in periods):
        alone = "; for what an earlier change skips, give it with nothing else changed" * bool(change_set.changes)
        change_set.warnings.append(Problem((), f"no firing was going to be skipped, so --again adds no run{alone}"))
    return Saved(change_set.changes, change_set.warnings, len(draft.marks), periods)


def _check_scope(
    draft: Draft,
    tenant: str,
    calendars: Sequence[Swap[StoredCalendar]],
    schedules: Sequence[Swap[StoredSchedule]],
    blackouts: Sequence[Swap[StoredBlackout]],
) -> None:
    """Keep a narrowed token's changes within its scope, both as they find things and as they leave them."""
    scope = draft.scope
    only = f"the token reaches only {scope}"
    if calendars:
        raise Forbidden(f"{only}, so it cannot define the calendar {calendars[0].either.name!r}, which all may use")
    followed: set[str] = set()
    for swap in schedules:
        old, new = swap.old, swap.new
        if not all(scope.has_name(each.name) for each in (old, new) if each) or (old and not scope.has_job(old.job)):
            raise Forbidden(f"{only}, and not the schedule {swap.either.name!r}")
        if new is None:
            continue
        # Each layer counts, since someone else may later drop the edit that hides it.
        for job in (_values(new, "job") - _values(old, "job")) | {new.settings().get("job")}:
            if job and not scope.has_job(job):
                raise Forbidden(f"{only}, so {new.name!r} cannot run the job {job!r}")
        if old and not draft.approves and old.settings().get("approval") and not new.settings().get("approval"):
            raise Forbidden(f"the token may not approve, so it cannot take the approval off {new.name!r}")
        followed |= _values(new, *FOLLOW_KEYS) - _values(old, *FOLLOW_KEYS)
    # A follower is given the results of what it follows.
    followed -= {swap.either.name for swap in schedules}
    stored = records.schedules.get(draft.tx, (key_of(tenant, name) for name in followed))
    for name in sorted(followed):
        if (step := stored.get(key_of(tenant, name))) is None or not scope.has_schedule(name, step.job):
            raise Forbidden(f"{only}, and there is no schedule {name!r} among them to follow")
    if blackouts:
        raise Forbidden(f"{only}, so it cannot define the blackout {blackouts[0].either.name!r}")


def _values(schedule: StoredSchedule | None, *keys: str) -> set[str]:
    """The names that any of its layers gives for these keys."""
    given = [layer[key] for layer in (schedule.layers().values() if schedule else ()) for key in keys if key in layer]
    return {name for value in given for name in (value if isinstance(value, list) else [value])}

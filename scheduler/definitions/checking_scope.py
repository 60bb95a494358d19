"""Keeps a narrowed token's changes within its scope, both as they find things and as they leave them."""

from collections.abc import Sequence

from ..errors import Forbidden
from ..rules.layers import StoredCalendar, StoredSchedule
from ..rules.policy import FOLLOW_KEYS
from ..store import records
from ..store.tables import key_of
from .change_set import Swap
from .draft import Draft


def check_scope(
    draft: Draft, tenant: str, calendars: Sequence[Swap[StoredCalendar]], schedules: Sequence[Swap[StoredSchedule]]
) -> None:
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


def _values(schedule: StoredSchedule | None, *keys: str) -> set[str]:
    """The names that any of its layers gives for these keys."""
    given = [layer[key] for layer in (schedule.layers().values() if schedule else ()) for key in keys if key in layer]
    return {name for value in given for name in (value if isinstance(value, list) else [value])}

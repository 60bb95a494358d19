"""The one way by which definitions are checked and saved, whoever changes them."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from ...config import DefinitionError, Problem
from ..errors import Forbidden
from ..rules.layers import StoredBlackout, StoredCalendar, StoredSchedule
from .change_set import Change, ChangeSet, Swap
from .checking_scope import check_scope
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
        check_scope(draft, tenant, calendars, schedules)
        for swap in blackouts:
            raise Forbidden(
                f"the token reaches only {draft.scope}, so it cannot define the blackout {swap.either.name!r}"
            )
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

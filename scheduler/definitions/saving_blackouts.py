"""Saves blackouts, and has the schedules that they hold planned afresh."""

from collections.abc import Mapping, Sequence

from sqlalchemy import select

from ...config import BlackoutDefinition, DefinitionError, Problem
from ...timetable import nearest
from ..rules.blackouts import next_turn, with_names
from ..rules.layers import StoredBlackout
from ..store import blackouts, records, renames
from ..store.tables import key_of
from .change_set import ChangeSet, Swap

MAX_BLACKOUTS = 200  # of a tenant


def save_blackouts(change_set: ChangeSet, swaps: Sequence[Swap[StoredBlackout]]) -> None:
    """It comes after the schedules of the same change. The blackouts that name a renamed one follow it."""
    draft, tenant, c = change_set.draft, change_set.tenant, records.schedules.c
    stored = {each.name: each for each in blackouts.ask_of_tenants(draft.tx, [tenant]).get()}
    renamed = {old.partition("/")[2]: new.partition("/")[2] for new, old in change_set.former_keys.items()}
    given = {swap.either.name: swap for swap in swaps}
    change_set.blackouts = stored
    if not given and not (stored and renamed):
        return
    names = set(draft.tx.values(select(c.name).where(c.tenant == tenant)))
    names -= {gone.name for swap in change_set.affected if (gone := swap.gone)}
    names |= {swap.new.name for swap in change_set.affected if swap.new}
    changed = []
    for swap in ({name: Swap(each, each) for name, each in stored.items()} | given).values():
        new = swap.new and _with_names_of_today(change_set, swap.new, names, renamed, swap.either.name in given)
        changed += [Swap(swap.old, new)] if not _same(swap.old, new) else []
    after = stored | {swap.either.name: swap.new for swap in changed}
    change_set.blackouts = {name: each for name, each in after.items() if each}
    if len(change_set.blackouts) > max(MAX_BLACKOUTS, len(stored)):
        raise DefinitionError.at(("blackouts",), f"a tenant has at most {MAX_BLACKOUTS}; delete those that are over")

    for new in filter(None, (swap.new for swap in changed)):
        BlackoutDefinition.from_keys(new.name, new.settings()).build(new.name, draft.now)
        turns_at = next_turn(new, draft.now)
        if not new.turns_at or new.turns_at > draft.now:  # otherwise no turn has dealt with its last end yet
            new.turns_at = turns_at
        if turns_at is None:
            change_set.warnings.append(Problem(("blackouts", new.name), "it is over, so it holds nothing"))
    if changed:
        change_set.add("blackout", changed)
        change_set.write(records.blackouts, [swap.new for swap in changed if swap.new], changed)
    for each in (each for swap in changed for each in (swap.old, swap.new) if each):
        draft.mark(key_of(tenant, name) for name in names.intersection(each.settings().get("schedules") or names))


def _same(old: StoredBlackout | None, new: StoredBlackout | None) -> bool:
    return old is not None and new is not None and (old.base, old.edit) == (new.base, new.edit)


def _with_names_of_today(
    change_set: ChangeSet, blackout: StoredBlackout, names: set[str], renamed: Mapping[str, str], warn: bool
) -> StoredBlackout:
    """A file may still have a schedule's former name, and must not let it out of the blackout."""
    unknown = [name for name in blackout.settings().get("schedules", ()) if name not in names]
    today = renames.names_today(change_set.draft.tx, change_set.tenant, unknown) if unknown else {}
    today = {old: renamed.get(name, name) for old, name in today.items()} | dict(renamed)
    for name in unknown[:20] if warn else ():
        why = f"there is no schedule {name!r}, so it is not held{nearest(name, names) or ' until there is one'}"
        if name in today:
            why = f"{name!r} is now called {today[name]!r}, and is read as that; write the new name"
        change_set.warnings.append(Problem(("blackouts", blackout.name, "schedules"), why))
    return with_names(blackout, today)

"""Renaming schedules: which renames a set of definitions asks for, and all that has to follow one."""

from collections import defaultdict
from collections.abc import Collection, Hashable, Iterable, Mapping, Sequence
from functools import partial
from itertools import product

from msgspec.structs import replace

from ...config import DefinitionError, Problem
from ...config.checks import rename_problems
from ..rules.layers import Keys, StoredSchedule, decode_keys, encode_keys
from ..rules.policy import FOLLOW_KEYS
from ..store import plans, records, renames
from ..store.tables import key_of
from ..store.transaction import Tx
from .change_set import ChangeSet, Swap

IS_DEFAULT = "{!r} is its job's default schedule, and is named after the job; disable it, and create another"


def declared_renames(
    tx: Tx, tenant: str, former: Mapping[str, str], given: Collection[str]
) -> tuple[dict[str, str], list[Problem]]:
    """Of the names that `renamed_from` gives, those that are still to be renamed, and warnings. Both by the new name.

    One that has been done is passed over, so it can stay in the file.
    """
    if problems := rename_problems(former):
        raise DefinitionError(problems)
    keys = {name: key_of(tenant, name) for name in (*former, *former.values())}
    stored = records.schedules.get(tx, keys.values())
    deleted = plans.ask_remains(tx, keys.values()).get() | records.plans.get(tx, keys.values())
    done = renames.former_names(tx, (keys[name] for name in former))
    claims: dict[str, str] = {}
    warnings = []
    for name, old_name in former.items():
        path, old, why = ("schedules", name, "renamed_from"), stored.get(keys[old_name]), None
        if keys[name] in stored:
            if old and old_name not in given and old_name not in done[keys[name]]:
                why = f"{old_name!r} and {name!r} both exist; delete the one that is not wanted, or remove this key"
        elif old is None and (keys[old_name] not in deleted or keys[name] in deleted or old_name in given):
            if keys[name] not in deleted:
                warnings.append(Problem(path, f"there is no schedule {old_name!r} to rename, so this one is new"))
        elif old_name in claims:
            why = f"{claims[old_name]!r} is also renamed from {old_name!r}, and only one can be; remove this key"
        elif old_name in given:
            why = f"{old_name!r} is still defined; remove that table. A later `apply` may use the name again"
        elif old and old.is_default_schedule:
            why = IS_DEFAULT.format(old_name)
        else:
            claims[old_name] = name
        if why:
            problems.append(Problem(path, why))
    if problems:
        raise DefinitionError(problems)
    return {name: old_name for old_name, name in claims.items()}, warnings


def inferred_renames(
    leaving: Iterable[StoredSchedule], entering: Iterable[StoredSchedule], declared: Mapping[str, str]
) -> dict[str, str]:
    """The old name for each new one, where just one schedule leaves and just one enters with the same keys."""
    gone = {each.name: each for each in leaving if not each.is_default_schedule}
    come = {each.name: each for each in entering} if gone else {}
    today = {old_name: name for name, old_name in declared.items()}

    def only_ones(schedules: Mapping[str, StoredSchedule], by_source: bool) -> dict[Hashable, str]:
        alike: defaultdict[Hashable, list[str]] = defaultdict(list)
        for name, each in schedules.items():
            alike[_follow(each.base, today), by_source and each.source].append(name)
        return {likeness: names[0] for likeness, names in alike.items() if len(names) == 1}

    # A follower is like its former self only once the renames of those that it follows are known.
    while True:
        for by_source in (True, False):
            old, new = only_ones(gone, by_source), only_ones(come, by_source)
            if found := old.keys() & new.keys():
                break
        else:
            return {name: old_name for old_name, name in today.items() if name not in declared}
        for likeness in found:
            today[gone.pop(old[likeness]).name] = come.pop(new[likeness]).name


def mend_prerequisites(tx: Tx, tenant: str, given: Mapping[str, Keys], renamed: Mapping[str, str]) -> list[Problem]:
    """Put today's names into each `after` and `after_failure` that still has a former one, and warn of those."""
    named = {
        other for keys in given.values() for key in FOLLOW_KEYS for other in keys.get(key, ()) if other not in given
    }
    today = renames.names_today(tx, tenant, named)
    in_use = {each.name for each in records.schedules.get(tx, (key_of(tenant, name) for name in today)).values()}
    now = {old_name: name for name, old_name in renamed.items()}
    today = {old_name: now.get(name, name) for old_name, name in today.items() if old_name not in in_use} | now
    warnings = []
    for (name, keys), key in product(given.items(), FOLLOW_KEYS if today else ()):
        if stale := [other for other in keys.get(key, ()) if other in named and other in today]:
            keys[key] = [today[other] if other in stale else other for other in keys[key]]
            why = f"{stale[0]!r} is now called {today[stale[0]]!r}, and is read as that; write the new name"
            warnings.append(Problem(("schedules", name, key), why))
    return warnings


def make_renames(
    change_set: ChangeSet, swaps: Sequence[Swap[StoredSchedule]], revived: Mapping[str, str]
) -> Sequence[Swap[StoredSchedule]]:
    """Have what turns keep follow the renames among the swaps. Gives the swaps, with those of their followers."""
    draft, tenant = change_set.draft, change_set.tenant
    today = {swap.former.name: swap.either.name for swap in swaps if swap.former}
    today |= {old_name: name for name, old_name in revived.items()}
    if not today:
        return swaps
    change_set.former_keys = {key_of(tenant, name): key_of(tenant, old_name) for old_name, name in today.items()}
    for plan in records.plans.get(draft.tx, change_set.former_keys).values():
        raise renames.still_being_deleted(plan.name)
    draft.exclusive = True
    draft.write(partial(renames.rename, tenant=tenant, today=today))

    c, swapped = records.schedules.c, {swap.old.key for swap in swaps if swap.old}
    has_after = c.prerequisites.is_not(None) | c.base.contains('"after')  # an edit may hide the definition's
    others = [
        each for each in records.schedules.where(draft.tx, c.tenant == tenant, has_after) if each.key not in swapped
    ]
    followed = [Swap(swap.old, swap.new and _following(swap.new, today)) for swap in swaps]
    return followed + [Swap(old, new) for old in others if (new := _following(old, today)) != old]


def _following(schedule: StoredSchedule, today: Mapping[str, str]) -> StoredSchedule:
    new = replace(schedule, base=_follow(schedule.base, today), edit=_follow(schedule.edit, today))
    if new.defaults and (renamed := _renamed(new.settings(), today)):
        # The job would bring the old name back at its next registration, so the new one is an edit.
        new.edit = encode_keys(decode_keys(new.edit) | renamed)
    return new


def _follow(layer: str | None, today: Mapping[str, str]) -> str | None:
    if not layer or '"after' not in layer:
        return layer
    return encode_keys((keys := decode_keys(layer)) | _renamed(keys, today))


def _renamed(keys: Keys, today: Mapping[str, str]) -> Keys:
    """Those of the keys that name a renamed schedule, as they read now."""
    stale = (key for key in FOLLOW_KEYS if not today.keys().isdisjoint(keys.get(key, ())))
    return {key: [today.get(name, name) for name in keys[key]] for key in stale}

"""What the saving of calendars, schedules and blackouts shares: their swaps, their problems and their audit."""

from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from typing import Generic, TypeVar

import msgspec
from sqlalchemy import select

from ...config import Problem
from ...config.checks import MAX_PROBLEMS
from ...config.keys import HIDDEN, ORIGINS, flatten, nest
from ...timetable import Calendar, Timetable
from ..plan_settings import timing_of
from ..rules.blackouts import TenantBlackouts
from ..rules.defaults import defaults
from ..rules.layers import Keys, Layered, StoredBlackout, StoredSchedule, merge
from ..store import records
from ..store.transaction import remembered
from .draft import Draft

L = TypeVar("L", bound=Layered)


Defaults = Callable[[Keys], Keys]


@dataclass(slots=True)
class Swap(Generic[L]):
    """A calendar or schedule as it is stored, and as it is to be. None is for one that does not exist."""

    old: L | None
    new: L | None

    @property
    def either(self) -> L:
        found = self.new or self.old
        assert found is not None
        return found

    @property
    def former(self) -> L | None:
        """The old one, if this is a rename."""
        return self.old if self.old and self.new and self.old.name != self.new.name else None

    @property
    def gone(self) -> L | None:
        """The old one, if nothing has its name afterwards."""
        return self.former if self.new else self.old


class Change(msgspec.Struct, gc=False):
    """A swap as people are told of it: by its settings, and for a schedule its next firing."""

    kind: str  # calendar, schedule or blackout
    name: str
    action: str  # create, update, rename or delete
    before: Keys | None
    after: Keys | None
    next_before: float | None = None
    next_after: float | None = None
    renamed_from: str | None = None


class ChangeSet:
    """One tenant's changes within a draft, and what checking them has found."""

    def __init__(self, draft: Draft, tenant: str) -> None:
        self.draft = draft
        self.tenant = tenant
        self.changes: list[Change] = []
        self.problems: list[Problem] = []
        self.warnings: list[Problem] = []
        self.affected: list[Swap[StoredSchedule]] = []  # the schedules that change, or whose calendars do
        self.former_keys: dict[str, str] = {}  # of the schedules that are renamed, by their new keys
        self.blackouts: dict[str, StoredBlackout] = {}  # all the tenant's, with the changes
        c = records.calendars.c
        # The digest of each calendar's stack, by name: before the changes, and with them.
        self.old_stacks: dict[str, str] = dict(draft.tx.rows(select(c.name, c.stack).where(c.tenant == tenant)))
        self.stacks = self.old_stacks
        self.built: dict[str | None, Calendar] = {}  # by stack, which may not be stored yet
        self._jobs: dict[str, Keys | None] = {}
        self._timetables: dict[str, tuple[Timetable, float | None]] = {}

    @remembered
    def holding(self) -> TenantBlackouts:
        """Only once the blackouts are saved."""
        return TenantBlackouts(self.blackouts.values(), self.draft.now)

    @property
    def takes_problems(self) -> bool:
        return len(self.problems) < MAX_PROBLEMS

    @property
    def takes_warnings(self) -> bool:
        return len(self.warnings) < MAX_PROBLEMS

    def refuse(self, schedule: str, path: tuple[str, ...], why: str) -> None:
        self.problems.append(Problem(("schedules", schedule, *path), why))

    def warn(self, schedule: str, path: tuple[str, ...], why: str) -> None:
        if self.takes_warnings:
            self.warnings.append(Problem(("schedules", schedule, *path), why))

    def add(self, kind: str, swaps: Sequence[Swap[L]]) -> list[Change]:
        """Audit the swaps, and give what they store its new version."""
        changes = []
        for swap in swaps:
            before, after = (each.settings() if each else None for each in (swap.old, swap.new))
            action = "create" if before is None else "delete" if after is None else "update"
            changes.append(change := Change(kind, swap.either.name, action, before, after))
            if swap.old and swap.new and not _settings_tell_all(swap.old, swap.new, before or {}, after or {}):
                before, after = _audited_sides(swap.old, swap.new, self._defaults)
            if swap.former and before and after:
                change.action, change.renamed_from = "rename", swap.former.name
                before, after = {"name": swap.former.name} | before, {"name": change.name} | after
            self.draft.record(self.tenant, f"{kind}.{change.action}", change.name, before, after)
            if swap.new:
                # The revision only rises, so a thing that is deleted and made again never repeats a version.
                swap.new.version, swap.new.changed_at = self.draft.revise(self.tenant), self.draft.now
        self.changes += changes
        return changes

    def _defaults(self, keys: Keys) -> Keys:
        if not (name := keys.get("job")):  # a calendar
            return {}
        if name not in self._jobs:
            job = self.draft.catalog.current_jobs(self.draft.tx, [name]).get(name)
            self._jobs[name] = msgspec.structs.asdict(job.spec) if job else None
        return defaults(keys, self._jobs[name])

    def write(self, table: records.Records[L], kept: Iterable[L], swaps: Sequence[Swap[L]]) -> None:
        """Store `kept`, and delete what the swaps delete."""
        self.draft.write(partial(table.put, records=kept))
        self.draft.write(partial(table.delete, keys=[gone.key for swap in swaps if (gone := swap.gone)]))

    def next_firing(self, keys: Keys | None, stacks: dict[str, str]) -> float | None:
        """Of a schedule with these settings, on the old or the new stacks."""
        timing = self.timing(keys, stacks) if keys and keys.get("enabled", True) else None
        return self._timetables[timing][1] if timing else None

    def timing(self, keys: Keys, stacks: dict[str, str]) -> str | None:
        """Of a schedule with these settings, if it has a timetable that can be read."""
        stack = stacks.get(keys.get("calendar", ""))
        timing = timing_of(keys, stack)
        # It may be in error, as when new zone data dropped its zone, and must still be changeable.
        return timing if timing and self.readable(timing, stack) else None

    def readable(self, timing: str, stack: str | None = None) -> Timetable | None:
        with suppress(ValueError):
            return self.timetable(timing, stack)[0]
        return None

    def timetable(self, timing: str, stack: str | None) -> tuple[Timetable, float | None]:
        """With its next firing."""
        if timing not in self._timetables:
            catalog = self.draft.catalog
            self.draft.tx.keep_alive()
            timetable = catalog.make_timetable(self.draft.tx, timing, self.built.get(stack))
            catalog.timetable.keep(timing, timetable)  # spares the turn that replans it
            self._timetables[timing] = timetable, timetable.next_after(self.draft.now)
        return self._timetables[timing]


def _settings_tell_all(old: Layered, new: Layered, before: Keys, after: Keys) -> bool:
    """Whether the settings leave nothing for `_audited_sides` to add. It is quick, for the sake of a large `apply`."""
    layered = old.edit or new.edit or old.is_default_schedule or new.is_default_schedule
    return not layered and flatten(before).keys() == flatten(after).keys()


def _audited_sides(old: Layered, new: Layered, defaults: Defaults) -> tuple[Keys, Keys]:
    """Both sides of a change for the audit trail, which must tell what held even when the job has since changed.

    Beside the settings, `origins` has the keys that pass from one layer to another, or to or from their default, and
    `hidden` those that changed in a layer which a higher one overrides.
    """
    old_origins, new_origins = old.origins(), new.origins()
    passing = [key for key in old_origins | new_origins if old_origins.get(key) != new_origins.get(key)]
    hidden: tuple[Keys, Keys] = ({}, {})
    new_layers = new.layers()
    for layer, keys in old.layers().items():
        if layer == "edit" or (later := new_layers.get(layer, {})) == keys:
            continue
        was, now = flatten(keys), flatten(later)
        for key in was | now:
            if was.get(key) != now.get(key) and layer not in (old_origins.get(key), new_origins.get(key)):
                hidden[0][key], hidden[1][key] = was.get(key), now.get(key)
    return _side(old, passing, hidden[0], defaults), _side(new, passing, hidden[1], defaults)


def _side(stored: Layered, passing: list[str], hidden: Keys, defaults: Defaults) -> Keys:
    keys, own = stored.settings(), stored.origins() if passing else {}
    origins = {key: own.get(key, "default") for key in passing}
    if "default" in origins.values():
        keys = merge(keys, nest({k: v for k, v in flatten(defaults(keys)).items() if origins.get(k) == "default"}))
    if stored.source is None:  # it was made by hand, and no file stands behind it
        origins = {key: origin for key, origin in origins.items() if origin != "definition"}
    return keys | {name: part for name, part in ((ORIGINS, origins), (HIDDEN, hidden)) if part}

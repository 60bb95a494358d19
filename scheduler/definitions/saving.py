"""The one way by which calendars and schedules are checked and saved, whoever changes them."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from functools import cached_property, partial
from typing import Generic, TypeVar

import msgspec
from sqlalchemy import select

from ...broker.messages import CalendarStack
from ...config import (
    CalendarDefinition,
    DefinitionError,
    Problem,
    ScheduleDefinition,
    build_calendars,
    calendar_stack,
    find_cycle,
)
from ...timetable import Calendar, Timetable, nearest
from ..catalog import Job
from ..resolve import resolve, timing_of
from ..rules.layers import Keys, Layered, StoredCalendar, StoredSchedule
from ..store import records, tables
from ..store.bulk import among
from .draft import Draft

L = TypeVar("L", bound=Layered)

MAX_PROBLEMS = 200


@dataclass(slots=True)
class Swap(Generic[L]):
    old: L | None
    new: L | None

    @property
    def either(self) -> L:
        found = self.new or self.old
        assert found is not None
        return found


class Change(msgspec.Struct, gc=False):
    kind: str  # calendar or schedule
    name: str
    action: str  # create, update or delete
    before: Keys | None
    after: Keys | None
    next_before: float | None = None
    next_after: float | None = None


@dataclass(slots=True)
class Saved:
    changes: list[Change] = field(default_factory=list)
    warnings: list[Problem] = field(default_factory=list)
    replanned: int = 0  # schedules


def save(
    draft: Draft,
    tenant: str,
    calendars: Sequence[Swap[StoredCalendar]] = (),
    schedules: Sequence[Swap[StoredSchedule]] = (),
    *,
    stop_running: bool = False,
    by_plugin: bool = False,
) -> Saved:
    """Raises DefinitionError. What a plugin brings is not refused for what the tenant lacks: it shows as `error`."""
    saver = _Saver(draft, tenant, by_plugin)
    calendars = [swap for swap in calendars if swap.old != swap.new]
    schedules = [swap for swap in schedules if swap.old != swap.new]
    if calendars:
        saver.calendars(calendars, {swap.either.key for swap in schedules}, stop_running)
    if schedules:
        saver.schedules(schedules)
    if saver.problems:
        raise DefinitionError(saver.problems)
    saver.saved.replanned = len(draft.marks)
    return saver.saved


class _Saver:
    def __init__(self, draft: Draft, tenant: str, by_plugin: bool) -> None:
        self.saved = Saved()
        self.problems: list[Problem] = []
        self._draft, self._tx, self._tenant, self._by_plugin = draft, draft.tx, tenant, by_plugin
        self._stored = {
            each.name: each for each in records.calendars.where(self._tx, records.calendars.c.tenant == tenant)
        }
        self._old_stacks = self._stacks = {name: each.stack for name, each in self._stored.items()}
        self._built: dict[str | None, Calendar] = {}  # by stack, which may not be stored yet
        self._timetables: dict[str, tuple[Timetable, float | None]] = {}

    def calendars(self, swaps: Sequence[Swap[StoredCalendar]], also_changing: set[str], stop_running: bool) -> None:
        after = self._stored | {swap.either.name: swap.either for swap in swaps}
        gone = {swap.either.name for swap in swaps if swap.new is None}
        definitions = {
            name: CalendarDefinition.from_keys(name, each.settings())
            for name, each in after.items()
            if name not in gone
        }
        for name, definition in definitions.items():
            for used in gone.intersection(definition.rests_on):
                why = f"the calendar {name!r} rests on it ({name} -> {used}); change or delete that one first"
                raise DefinitionError.at(("calendars", used), why)

        self._note("calendar", swaps)  # gives them their new version, so it comes before they are copied
        self._stacks, kept = {}, []
        swapped = {swap.either.name for swap in swaps}
        for name, calendar in build_calendars(definitions).items():
            stack = calendar_stack(name, definitions)
            self._stacks[name] = digest = self._draft.keep(CalendarStack(name, stack))
            self._built[digest] = calendar
            if name in swapped or digest != self._old_stacks.get(name):
                valid_until = min(
                    (keys["valid_until"] for keys in stack.values() if "valid_until" in keys), default=None
                )
                kept.append(msgspec.structs.replace(after[name], stack=digest, valid_until=valid_until))
        self._store(records.calendars, kept, swaps)

        moved = [name for name in after if self._stacks.get(name) != self._old_stacks.get(name)]
        c = records.schedules.c
        users = records.schedules.where(self._tx, c.tenant == self._tenant, among(c.calendar, "names"), names=moved)
        self._draft.mark((each.key for each in users), stop_running=stop_running)
        for user in users:
            if user.key in also_changing:
                continue
            if user.calendar in gone:
                why = f"the schedule {user.name!r} uses it; give that schedule another calendar, then delete it"
                raise DefinitionError.at(("calendars", user.calendar), why)
            keys = user.settings()
            if self._next(keys, self._stacks) is None and self._next(keys, self._old_stacks) is not None:
                self._warn(user.name, (), f"it has no firing left on the calendar {user.calendar!r}, so it expires")

    def schedules(self, swaps: Sequence[Swap[StoredSchedule]]) -> None:
        changes = self._note("schedule", swaps)
        jobs = self._draft.catalog.current_jobs(self._tx, (each.after.get("job", "") for each in changes if each.after))
        for swap, change in zip(swaps, changes, strict=True):
            if swap.new and change.after is not None and len(self.problems) < MAX_PROBLEMS:
                self._check(swap.new, change, jobs.get(change.after.get("job", "")))
        if self.problems:
            return
        self._check_prerequisites(swaps)
        self._store(records.schedules, [swap.new for swap in swaps if swap.new], swaps)
        self._draft.mark(swap.either.key for swap in swaps)
        for change in changes:
            change.next_before = self._next(change.before, self._old_stacks)
            change.next_after = self._next(change.after, self._stacks)

    def _check(self, schedule: StoredSchedule, change: Change, job: Job | None) -> None:
        keys, name = change.after or {}, schedule.name
        if "job" not in keys:
            why = "it is missing; name the job as group/job, or start the worker whose default schedule this overrides"
            self.problems.append(Problem(("schedules", name, "job"), why))
            return
        schedule.job, schedule.calendar = keys["job"], keys.get("calendar") or None
        schedule.prerequisites = msgspec.json.encode(keys["after"]).decode() if keys.get("after") else None
        if self._by_plugin:
            return
        if schedule.edit or schedule.defaults:  # each layer is sound, but they may not fit together
            ScheduleDefinition.from_keys(name, keys)
        resolved = resolve(self._tenant, keys, job, self._stacks.get(schedule.calendar or ""))
        for path, why in resolved.problems.items():
            if path == ("calendar",):
                why += nearest(keys["calendar"], self._stacks) or "; define it first"
            if path == ("job",):  # as with an unknown job, the rest of the file is still worth having
                self._warn(name, path, why)
            else:
                self.problems.append(Problem(("schedules", name, *path), why))
        if resolved.timing and not resolved.problems:
            timetable, upcoming = self._timetable(resolved.timing, self._stacks.get(schedule.calendar or ""))
            if upcoming is None and timetable.never_fires:
                where = f" on the calendar {schedule.calendar!r}" if schedule.calendar else ""
                why = f"{keys['when']!r} can never fire{where}; name a day that exists and is open"
                self.problems.append(Problem(("schedules", name, "when"), why))
            elif upcoming is None:
                self._warn(name, (), "it has no firing left, so it is expired")
        for channel in keys.get("notify", ()):
            if channel not in self._channel_names and len(self.saved.warnings) < MAX_PROBLEMS:
                hint = nearest(channel, self._channel_names) or "; `channel set` makes one"
                self._warn(name, ("notify",), f"there is no channel {channel!r}, so its notices would be dropped{hint}")
        if job is None and len(self.saved.warnings) < MAX_PROBLEMS:
            hint = nearest(schedule.job, self._job_names)
            self._warn(name, ("job",), f"no worker has registered {schedule.job!r}, so the schedule waits for it{hint}")

    def _check_prerequisites(self, swaps: Sequence[Swap[StoredSchedule]]) -> None:
        c = records.schedules.c
        stored = self._tx.rows(
            select(c.name, c.prerequisites).where(c.tenant == self._tenant, c.prerequisites.is_not(None))
        )
        texts = dict(stored) | {swap.either.name: swap.new and swap.new.prerequisites for swap in swaps}
        graph: dict[str, list[str]] = {name: msgspec.json.decode(text) for name, text in texts.items() if text}
        if cycle := find_cycle(graph):
            why = f"{' -> '.join(cycle)}: these schedules wait for each other in a cycle; remove one link"
            raise DefinitionError.at(("schedules", cycle[0], "after"), why)
        if self._by_plugin or not graph:
            return
        needed = [tables.key_of(self._tenant, other) for others in graph.values() for other in others]
        exists = dict.fromkeys(self._tx.values(select(c.name).where(among(c.key, "keys")), keys=needed), True)
        swapped = {swap.either.name: swap.new is not None for swap in swaps}
        exists |= swapped
        for name, other in (
            (name, other) for name, others in graph.items() for other in others if not exists.get(other)
        ):
            if other in swapped:
                self.problems.append(
                    Problem(("schedules", other), f"{name!r} waits for it; change that one's `after` first")
                )
            elif name in swapped and len(self.problems) < MAX_PROBLEMS:
                known = [*swapped, *self._tx.values(select(c.name).where(c.tenant == self._tenant).limit(2000))][:4000]
                why = f"there is no schedule {other!r}" + (nearest(other, known) or "; define it first")
                self.problems.append(Problem(("schedules", name, "after"), why))

    def _note(self, kind: str, swaps: Sequence[Swap[L]]) -> list[Change]:
        changes = []
        for swap in swaps:
            before, after = (each.settings() if each else None for each in (swap.old, swap.new))
            action = "create" if before is None else "delete" if after is None else "update"
            changes.append(Change(kind, swap.either.name, action, before, after))
            self._draft.record(self._tenant, f"{kind}.{action}", swap.either.name, before, after)
            if swap.new:
                # The revision only rises, so a thing that is deleted and made again never repeats a version.
                swap.new.version, swap.new.changed_at = self._draft.revision, self._draft.now
        self.saved.changes += changes
        return changes

    def _store(self, table: records.Records[L], kept: Iterable[L], swaps: Sequence[Swap[L]]) -> None:
        self._draft.write(partial(table.put, records=kept))
        self._draft.write(partial(table.delete, keys=[swap.either.key for swap in swaps if swap.new is None]))

    def _next(self, keys: Keys | None, stacks: dict[str, str]) -> float | None:
        if not keys or not keys.get("enabled", True):
            return None
        stack = stacks.get(keys.get("calendar", ""))
        timing = timing_of(keys, stack)
        return self._timetable(timing, stack)[1] if timing else None

    def _timetable(self, timing: str, stack: str | None) -> tuple[Timetable, float | None]:
        if timing not in self._timetables:
            catalog = self._draft.catalog
            timetable = catalog.timetable.keep(timing, catalog.make_timetable(self._tx, timing, self._built.get(stack)))
            self._timetables[timing] = timetable, timetable.next_after(self._draft.now)
        return self._timetables[timing]

    @cached_property
    def _job_names(self) -> Sequence[str]:
        c = tables.jobs.c
        jobs = self._draft.catalog.current_jobs(self._tx, self._tx.values(select(c.name)))
        return [
            name for name, job in jobs.items() if job.spec.scope == "tenant" or self._tenant == tables.SYSTEM_TENANT
        ]

    @cached_property
    def _channel_names(self) -> Sequence[str]:
        c = tables.channels.c
        return self._tx.values(select(c.name).where(c.tenant == self._tenant))

    def _warn(self, name: str, path: tuple[str, ...], why: str) -> None:
        if len(self.saved.warnings) < MAX_PROBLEMS:
            self.saved.warnings.append(Problem(("schedules", name, *path), why))

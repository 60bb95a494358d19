"""Finds what is on record for a period, whichever timetable and name its schedule had then.

Replanning uses it to make a plan's moves, and a change of definitions to say beforehand what they will be.
"""

from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import date
from typing import NamedTuple

from ..timetable import Timetable
from .catalog import Catalog, data_of
from .rules.moves import (
    Move,
    Moves,
    OneOff,
    Pair,
    Pairings,
    find_pairs,
    firing_on,
    is_taken,
    lost_firing,
    make_moves,
    pair_dated,
    stands_for_firing,
    timetable_number,
    was_moved_by_data,
)
from .rules.one_offs import follow_change, read_one_offs
from .rules.plan import Plan
from .rules.run import Run, run_id
from .rules.states import Trigger
from .store import plans, renames, runs
from .store.transaction import Later, Tx, remembered

Firing = tuple[str, float]  # the key of a plan, and a planned time

EARLIER_TIMINGS = 50  # of each schedule, that a change pairs its timetable with
DATA_MOVES_DAYS = 14  # the furthest that newer zone or holiday data is taken to move a firing
DATED_AHEAD = 400 * 86400  # the furthest that a manual run is looked for before its firing


class Retiming(NamedTuple):
    """A schedule whose timetable changes."""

    plan: Plan  # as it was; one that comes back after it was deleted has no timing
    timing: str  # the new one
    boundary: float  # the firings up to here have passed


@dataclass(slots=True)
class Retimed:
    moves: Moves
    taken: dict[int, str] = field(default_factory=dict)  # for each firing that will be skipped, the run in its place
    one_offs: tuple[OneOff, ...] = ()


class Periods:
    def __init__(self, tx: Tx, catalog: Catalog, keys: Iterable[str] = ()) -> None:
        """The past of the plans with these `keys` comes with the next round trip, and that of others when needed."""
        self._tx = tx
        self._catalog = catalog
        self._timings: dict[str, Later[defaultdict[str, list[str]]]] = {}
        self._former: dict[str, Later[defaultdict[str, set[str]]]] = {}
        self._asked_dated: Later[list[Run]] | None = None
        self.ask_about(keys)

    @remembered
    def pairings(self) -> Pairings:
        return Pairings(self._timetable, self._tx.now)

    def ask_about(self, keys: Iterable[str]) -> None:
        new = set(keys) - self._timings.keys()
        self._timings |= dict.fromkeys(new, plans.ask_timings(self._tx, new))
        self._former |= dict.fromkeys(new, renames.ask_former_names(self._tx, new))

    def ask_for_retiming(self, keys: Collection[str]) -> None:
        """Have what `retime` first needs for any of these plans come with the next round trip."""
        self.ask_about(keys)
        self._asked_dated = self._ask_dated({key.partition("/")[0] for key in keys})

    def _ask_dated(self, tenants: Iterable[str]) -> Later[list[Run]]:
        return runs.ask_dated(self._tx, tenants, self._tx.now - DATED_AHEAD)

    def _timings_of(self, key: str) -> list[str]:
        """The latest first."""
        if key not in self._timings:
            self.ask_about([key])
        return self._timings[key].get()[key]

    def retime(self, changes: Sequence[Retiming]) -> dict[str, Retimed]:
        """The moves that each plan needs from now on, by its key."""
        self.ask_about(change.plan.key for change in changes)
        dated = self._dated({change.plan.tenant for change in changes})
        earlier = {change.plan.key: self._timings_of(change.plan.key) for change in changes}
        pairs = {}
        for plan, timing, boundary in changes:
            self._tx.keep_alive()
            recent = earlier[plan.key][:EARLIER_TIMINGS]
            pairs[plan.key] = find_pairs(self.pairings, plan.timing, plan.moved, recent, timing, boundary)
            ahead = [run for run in dated[plan.key] if run.firing > boundary and run.planned_at > plan.moved.again_at]
            pairs[plan.key] += pair_dated(self.pairings, ahead, earlier[plan.key], timing)
        wanted = [(key, at) for key, own in pairs.items() for pair in own for at in (pair.old, pair.new)]
        last = [
            (plan.key, plan.accounted_through) for plan, *_ in changes if self._is_gone(plan, plan.accounted_through)
        ]
        found = self._at([*wanted, *last])
        ids = {
            change.plan.key: {
                pair: _ids_for(self.pairings, change, pair, found, earlier[change.plan.key][EARLIER_TIMINGS:])
                for pair in pairs[change.plan.key]
            }
            for change in changes
        }
        known = self._by_id(
            ((change.plan, id_) for change in changes for own in ids[change.plan.key].values() for id_ in own), found
        ).get()
        retimed = {}
        for change in changes:
            plan, timing, boundary = change
            own = ids[plan.key]
            taken = {id_ for each in own.values() for id_ in each if is_taken(known.get((plan.tenant, id_)))}
            coming = make_moves(self.pairings, own, taken, timing, boundary)
            if reread := self._moves_for_new_data(change, found[plan.key, plan.accounted_through]):
                coming = tuple(move for _, move in sorted({move.at: move for move in (*reread, *coming)}.items()))
            skipped = {move.at: id_ for move in coming for id_ in reversed(move.runs) if id_ in taken}
            moves = Moves(coming, plan.moved.again_at)
            moves, one_offs = follow_change(self.pairings, read_one_offs(plan.one_offs), timing, moves, boundary)
            retimed[plan.key] = Retimed(moves, skipped, one_offs)
        return retimed

    def _is_gone(self, plan: Plan, firing: float | None) -> bool:
        """Whether the plan's own timetable lacks a time, as it may since the zone or holiday data is newer."""
        timetable = self._timetable(plan.timing) if plan.timing and firing else None
        return timetable is not None and timetable.last_until(firing or 0) != firing

    def _moves_for_new_data(self, change: Retiming, last_runs: Iterable[Run]) -> list[Move]:
        """The old data is gone, so only the plan's last and next firing still tell what its timetable was."""
        (plan, timing, boundary), moves = change, []
        if not plan.timing or (timetable := self._timetable(timing)) is None:
            return []
        for run in last_runs if self._is_gone(plan, plan.accounted_through) else ():
            firing = firing_on(timetable, Moves(), date.fromisoformat(run.business_date))
            if firing and firing > boundary and stands_for_firing(run, plan.timing):
                moves.append(Move(firing, run.business_date, (run.id,)))
        coming = int(plan.next_at or 0)
        if coming > boundary and all(move.at != coming for move in plan.irregular) and self._is_gone(plan, coming):
            after = max(plan.accounted_through, plan.active_since or boundary)
            moves += filter(None, [lost_firing(timetable, plan.timing, coming, after, boundary)])
        return moves

    def ask_taken(self, of: Iterable[Plan]) -> Later[defaultdict[str, dict[int, str]]]:
        """For each plan, the firings that are due and whose work another run has taken, each with that run's id."""
        irregular = (plan for plan in of if plan.moves or plan.one_offs)
        due = [(plan, move) for plan in irregular for move in plan.irregular if move.at <= self._tx.now]

        def by_plan(known: Mapping[tuple[str, str], Run]) -> defaultdict[str, dict[int, str]]:
            taken: defaultdict[str, dict[int, str]] = defaultdict(dict)
            for plan, move in due:
                if id_ := next((id_ for id_ in move.runs if is_taken(known.get((plan.tenant, id_)))), None):
                    taken[plan.key][move.at] = id_
            return taken

        return self._by_id(((plan, id_) for plan, move in due for id_ in move.runs), {}).then(by_plan)

    def partners(self, plan: Plan, firings: Iterable[int], under: str | None = None) -> dict[int, dict[str, int]]:
        """For each firing, the one that did its work under each timing that the plan has had.

        The firings are those of today's timetable, or of the timing `under`.
        """
        under = under or plan.timing
        assert under is not None
        partners = {firing: {under: firing} for firing in firings}
        for timing in self._timings_of(plan.key):
            self._tx.keep_alive()
            if timing != under and (pairing := self.pairings.of(timing, under)):
                for firing, own in partners.items():
                    if (old := pairing.old_for(firing)) is not None:
                        own[timing] = old
        return partners

    def records(self, plan: Plan, partners: Mapping[int, Mapping[str, int]]) -> dict[int, list[Run]]:
        """For each firing, the runs for its work. The one under its own id comes first, if there is one."""
        return self.records_of_each([(plan, partners)])[0]

    def records_of_each(
        self, wanted: Sequence[tuple[Plan, Mapping[int, Mapping[str, int]]]]
    ) -> list[dict[int, list[Run]]]:
        """As `records`, for many plans in the round trips of one."""
        found = self._at((plan.key, at) for plan, each in wanted for own in each.values() for at in own.values())
        records = []
        for plan, partners in wanted:
            self._add_moved_by_data(plan, partners.values(), found)
            records.append({firing: _for_work(plan, firing, own, found) for firing, own in partners.items()})
        named = [
            (plan, own, id_)
            for (plan, _), each in zip(wanted, records, strict=True)
            for own in each.values()
            for run in own.values()
            for id_ in run.came_from.stands_for
        ]
        known = self._by_id(((plan, id_) for plan, _, id_ in named), found).get()
        for plan, own, id_ in named:
            if run := known.get((plan.tenant, id_)):
                own[id_] = run
        return [{firing: list(own.values()) for firing, own in each.items()} for each in records]

    def _add_moved_by_data(
        self, plan: Plan, partners: Iterable[Mapping[str, int]], found: defaultdict[Firing, list[Run]]
    ) -> None:
        """An earlier timing is read with today's zone and holiday data, so its runs may not be at its firings."""
        outdated = {
            timing: timetable
            for timing in self._timings_of(plan.key)
            if plan.timing and data_of(timing) != data_of(plan.timing)
            if (timetable := self._timetable(timing)) and timetable.cadence != "several a day"
        }
        lacking = [
            (timing, at)
            for own in partners
            for timing, at in own.items()
            if timing in outdated and not found[plan.key, at]
        ]
        names = (plan.name, *self._former[plan.key].get()[plan.key]) if lacking else ()
        instants = {at + days * 86400 for _, at in lacking for days in range(-DATA_MOVES_DAYS, DATA_MOVES_DAYS + 1)}
        days = {run_id(name, at).rpartition("T")[0] for name in names for at in instants}
        near = runs.ask_beginning_with(self._tx, plan.tenant, days).get()
        for timing, at in lacking:
            found[plan.key, at] += [
                run
                for run in near
                if run.plan == plan.key and abs(run.firing - at) <= DATA_MOVES_DAYS * 86400
                if stands_for_firing(run, timing) and was_moved_by_data(run, outdated[timing], at)
            ]

    def timing_of(self, plan: Plan, run: Run) -> str | None:
        """The timing under which a run of the plan was made, if it stands for a firing and that can still be told."""
        timings = [each for each in (plan.timing, *self._timings_of(plan.key)) if each]
        if run.timetable is not None:
            return next((timing for timing in timings if timetable_number(timing) == run.timetable), None)
        for timing in timings if run.trigger in (Trigger.SCHEDULE, Trigger.BACKFILL) else ():
            if (timetable := self._timetable(timing)) and timetable.last_until(run.planned_at) == run.planned_at:
                return timing
        return None

    def firing_for(self, plan: Plan, day: date) -> int | None:
        """The one firing that does the work of a business date, which may be that of an earlier timetable."""
        if not plan.timing or not (timetable := self._timetable(plan.timing)):
            return None
        if (firing := firing_on(timetable, plan.moved, day)) is not None or timetable.cadence == "several a day":
            return firing
        for timing in self._timings_of(plan.key)[:EARLIER_TIMINGS]:
            earlier, pairing = self._timetable(timing), self.pairings.of(timing, plan.timing)
            old = firing_on(earlier, Moves(), day) if earlier else None
            if old and pairing and (new := pairing.new_for(old)):
                return firing_on(timetable, plan.moved, timetable.business_date(new))
        return None

    def _dated(self, tenants: Iterable[str]) -> defaultdict[str | None, list[Run]]:
        """The manual runs that have taken the work of a firing, by plan."""
        found: defaultdict[str | None, list[Run]] = defaultdict(list)
        for run in filter(is_taken, (self._asked_dated or self._ask_dated(tenants)).get()):
            found[run.plan].append(run)
        return found

    def _at(self, firings: Iterable[Firing]) -> defaultdict[Firing, list[Run]]:
        """The runs whose ids have these times, under any name that the plan has had."""
        wanted = set(firings)
        self.ask_about(key for key, _ in wanted)
        ids: defaultdict[str, set[str]] = defaultdict(set)
        for key, at in wanted:
            tenant, _, name = key.partition("/")
            ids[tenant].update(run_id(each, at) for each in (name, *self._former[key].get()[key]))
        found: defaultdict[Firing, list[Run]] = defaultdict(list)
        for asked in [runs.ask_beginning_with(self._tx, tenant, own) for tenant, own in ids.items()]:
            for run in asked.get():
                found[run.plan or "", run.firing].append(run)
        return found

    def _by_id(
        self, wanted: Iterable[tuple[Plan, str]], found: Mapping[Firing, Sequence[Run]]
    ) -> Later[dict[tuple[str, str], Run]]:
        """By tenant and id. Those that were `found` already are not read again."""
        known = {(run.tenant, run.id): run for own in found.values() for run in own}
        ids: defaultdict[str, set[str]] = defaultdict(set)
        for plan, id_ in wanted:
            if (plan.tenant, id_) not in known:
                ids[plan.tenant].add(id_)
        asked = [runs.ask_by_id(self._tx, tenant, own) for tenant, own in ids.items()]
        return Later(lambda: known | {(run.tenant, id_): run for each in asked for id_, run in each.get().items()})

    def _timetable(self, timing: str) -> Timetable | None:
        with suppress(ValueError):  # newer zone or holiday data may have dropped a name
            return self._catalog.timetable(self._tx, timing)
        return None


def _for_work(
    plan: Plan, firing: int, partners: Mapping[str, int], found: Mapping[Firing, Sequence[Run]]
) -> dict[str, Run]:
    """By their ids, the runs that are on record for a firing or for its partners."""
    own = [run for run in found[plan.key, firing] if run.trigger in (Trigger.SCHEDULE, Trigger.BACKFILL)]
    others = [run for timing, at in partners.items() for run in found[plan.key, at] if stands_for_firing(run, timing)]
    return {run.id: run for run in (*own, *others)}


def _ids_for(
    pairings: Pairings, change: Retiming, pair: Pair, found: Mapping[Firing, Sequence[Run]], oldest: Sequence[str]
) -> list[str]:
    """The ids of what is on record for the work of a pair.

    The `oldest` timings are too many to be paired. A run of theirs counts if it is at the time of the old firing.
    """
    plan = change.plan
    if pair.old > change.boundary:
        # A partner that has a record of its own was merged with an earlier firing.
        merged = pair.new <= change.boundary and pairings.is_merged(pair, change.timing)
        own = [run.id for run in found[plan.key, pair.new] if run.trigger == Trigger.SCHEDULE and merged]
        return [*pair.runs, *own]
    records = [
        run for run in found[plan.key, pair.old] if any(stands_for_firing(run, each) for each in (pair.timing, *oldest))
    ]
    unrecorded = pair.timing == plan.timing and plan.next_at is not None and pair.old >= plan.next_at
    if not found[plan.key, pair.old] and (unrecorded or pair.old <= (plan.pruned_through or 0)):
        return [*pair.runs, run_id(plan.name, pair.old)]
    return [*pair.runs, *(id_ for run in records for id_ in (run.id, *run.came_from.stands_for))]

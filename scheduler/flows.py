"""Finds what is on record for the firings of flows. Turns decide by it, and views show it.

Nothing is stored of a firing but its runs. They are found by their ids and business dates, under any name that their
steps have had.
"""

from collections import defaultdict
from collections.abc import Iterable, Mapping
from contextlib import suppress
from datetime import UTC, date, datetime

from ..timetable import Timetable
from .catalog import Catalog
from .rules.families import Family, stem
from .rules.flows import SEVERAL, Firing, Flows, counts, current
from .rules.moves import MAX_SHIFT_SECONDS, firing_on
from .rules.one_offs import read_one_offs
from .rules.outlooks import Outlook, outlooks, usual_seconds
from .rules.plan import Plan, signal_key
from .rules.run import STAMP_CHARS, Run, run_id
from .rules.states import State
from .rules.undone import WHILE_UNFINISHED
from .rules.waits import Input, Standing, as_input
from .store import families, follow_ups, renames, runs, undone
from .store import flows as stored
from .store.transaction import Later, Tx, remembered

Span = tuple[float, float]

LATEST = 10  # runs of a step, among which its last record and its usual duration are looked for
NEAR_SECONDS = 4 * 86400  # between a business date and its firing, if no calendar moves that


class FlowRecords:
    """Making it takes one round trip, and `read` another. `as_input` takes a third once some run has ended."""

    def __init__(self, tx: Tx, catalog: Catalog, keys: Iterable[str]) -> None:
        """`keys` are those of steps, or of signals."""
        self._tx, self._catalog, wanted = tx, catalog, list(keys)
        self._plans, self._former = stored.ask_steps(tx, wanted), renames.ask_former_names(tx, wanted)
        self._runs: dict[int, Run] = {}
        self._records: defaultdict[tuple[str, Firing], list[Run]] = defaultdict(list)
        self._of_step: defaultdict[str, list[Run]] = defaultdict(list)
        self._asked: list[Later[list[Run]]] = []
        self._signals: list[Later[list[stored.Signal]]] = []
        self._given: set[tuple[str, str]] = set()
        self._in_sight: Later[set[int]] = Later(set)
        self._families: Later[dict[str, Family]] = Later(dict)
        self._times: dict[tuple[str, Firing], int | None] = {}

    @remembered
    def flows(self) -> Flows:
        return Flows(self._plans.get())

    def ask(self, wanted: Iterable[tuple[str, Firing]]) -> None:
        """For each firing, the runs of the step and of all that share firings with it."""
        flows, prefixes = self.flows, defaultdict[str, set[str]](set)
        months: defaultdict[tuple[str, str, int], tuple[set[str], set[str]]] = defaultdict(lambda: (set(), set()))
        signals, signal_days = set[str](), set[str]()
        for first, firing in {(flows.together(key)[0], firing) for key, firing in wanted}:
            steps = [flows.plans[key] for key in flows.together(first)]
            names, tenant = {f"{name}@" for step in steps for name in self._names(step)}, steps[0].tenant
            if firing.stamp:
                prefixes[tenant].update(name + firing.stamp for name in names)
            else:
                own_names, days = months[tenant, firing.day[:7], max(map(self._reach, steps))]
                own_names |= names
                days.add(firing.day)
            signal_days.add(firing.day)
        signals = {signal_key(plan.tenant, name) for plan in flows.plans.values() for name in plan.rules.signals}
        for (tenant, _, reach), (names, days) in months.items():
            span = _midnight(min(days)) - reach, _midnight(max(days)) + reach
            self._asked.append(runs.ask_of_days(self._tx, tenant, names, days, *span))
        self._asked += [runs.ask_outlines_beginning_with(self._tx, tenant, own) for tenant, own in prefixes.items()]
        self._signals.append(stored.ask_signals(self._tx, signals, signal_days))

    def ask_latest(self, wanted: Iterable[tuple[str, float]], count: int = LATEST) -> None:
        """For each step and instant, the last few runs up to then."""
        ids: defaultdict[str, set[str]] = defaultdict(set)
        for key, at in wanted:
            plan = self.flows.plans[key]
            ids[plan.tenant].update(run_id(name, int(at)) for name in self._names(plan))
        self._asked += [runs.ask_latest_until(self._tx, tenant, own, count) for tenant, own in ids.items()]

    def read(self, known: Iterable[Run] = ()) -> None:
        """Take in the answers, and runs that were read earlier."""
        # A run that another turn is finishing may be found twice, and then last as finished.
        found = runs.by_number([*known, *(run for asked in self._asked for run in asked.get())])
        for number, run in found.items():
            if number not in self._runs and run.plan in self.flows.plans:
                self.add(run)
        self._given.update((each.key, each.day) for asked in self._signals for each in asked.get())
        self._asked, self._signals = [], []
        # Asked after the runs are read, so the trouble of each that has ended is in one place or the other.
        ended = [run for run in self._runs.values() if run.finished and run.state != State.SUCCEEDED]
        listed = undone.ask_of_runs(self._tx, (run.number for run in ended))
        pending = follow_ups.ask_troubled(self._tx, {run.plan or "" for run in ended})
        done = (
            run for run in self._runs.values() if run.state == State.SUCCEEDED and self.flows.followers[run.plan or ""]
        )
        self._families = families.ask(self._tx, map(stem, done))
        self._in_sight = Later(
            lambda: {each.run for each in listed.get() if each.kind not in WHILE_UNFINISHED} | pending.get()
        )

    def add(self, run: Run) -> None:
        """Know of a run, in place of any earlier copy of it."""
        key = run.plan or ""
        if old := self._runs.get(run.number):
            self._records[key, self.flows.firing_of(old)].remove(old)
            self._of_step[key].remove(old)
        if run.number:
            self._runs[run.number] = run
        self._records[key, self.flows.firing_of(run)].append(run)
        self._of_step[key].append(run)

    def run(self, number: int) -> Run:
        return self._runs[number]

    def of(self, key: str, firing: Firing) -> list[Run]:
        return self._records[key, firing]

    def current(self, key: str, firing: Firing) -> Run | None:
        return current(self.of(key, firing))

    def until(self, key: str, at: float) -> list[Run]:
        """The step's records by then, oldest first. A run by hand for no date counts only if it has no other kind."""
        timed = bool(self.flows.lead(key).timing)
        own = (run for run in self._of_step[key] if counts(run) and not (timed and self.flows.firing_of(run).by_hand))
        return sorted((run for run in own if run.firing <= at), key=lambda run: (run.firing, run.number))

    def usual_seconds(self, key: str) -> float | None:
        """It goes by the runs of `ask_latest`."""
        return usual_seconds(run for run in self._of_step[key] if counts(run))

    def outlooks(self, firings: Mapping[str, Firing]) -> dict[str, Outlook]:
        """For the steps that have run or are going to. `firings` has that of each step, in order."""
        coming: dict[str, Run | float] = {}
        after = {
            key: [each for each in self.flows.inputs[key] if each not in self.flows.plans[key].failures]
            for key in firings
        }
        for key, firing in firings.items():
            run, only_after_failure = self.current(key, firing), bool(self.flows.plans[key].failures)
            if run and run.state not in (State.SKIPPED, State.STOPPED) and not (only_after_failure and run.is_held):
                coming[key] = run
            elif not run and not only_after_failure and all(each in coming for each in after[key]):
                at = self.due_at(key, firing) if self.flows.is_root(key) else 0
                coming |= {key: at} if at is not None and (not at or at > self._tx.now) else {}
        return outlooks(after, coming, {key: self.usual_seconds(key) for key in coming}, self._tx.now)

    def lacking_signals(self, run: Run) -> list[str]:
        """One that its schedule no longer names could not be given."""
        named = self.flows.plans[run.plan or ""].rules.signals
        awaited = (name for name in run.rules.signals if name in named)
        return [name for name in awaited if (signal_key(run.tenant, name), run.business_date) not in self._given]

    def as_input(self, run: Run) -> Input:
        if not run.finished:
            return as_input(run, False)
        if run.state == State.SUCCEEDED:
            return as_input(run, False, self._families.get().get(stem(run)))
        return as_input(run, bool(run.undone) if run.steps else run.number in self._in_sight.get())

    def without_record(self, key: str, firing: Firing) -> Input:
        """How a root stands in a firing for which it has no run."""
        plan, at = self.flows.plans[key], self.due_at(key, firing)
        if at is None:
            return lacking(plan, firing, Standing.ABSENT)
        if at > self._tx.now or (plan.next_at is not None and at >= plan.next_at):
            return Input(Standing.COMING, run_id(plan.name, self.time_of(key, firing) or at))
        is_new = not plan.pauses and plan.active_since is not None and at < plan.active_since
        return lacking(plan, firing, Standing.ABSENT if is_new else Standing.DROPPED)

    def time_of(self, key: str, firing: Firing) -> int | None:
        """When a root has that firing by today's timetable, if it has it."""
        if (key, firing) not in self._times:
            plan, at = self.flows.plans[key], None
            if (timetable := self.timetable(plan)) and not firing.stamp:
                at = firing_on(timetable, plan.moved, date.fromisoformat(firing.day))
            elif timetable and len(firing.stamp) == STAMP_CHARS:
                at = int(datetime.fromisoformat(firing.stamp).timestamp())
                at = at if timetable.last_until(at) == at else None
            self._times[key, firing] = at
        return self._times[key, firing]

    def due_at(self, key: str, firing: Firing) -> int | None:
        """As `time_of`, or else the time to which a person has moved it."""
        at = self.time_of(key, firing)
        for each in read_one_offs(self.flows.plans[key].one_offs):
            if each.to and (each.at == at if each.at else not firing.stamp and each.business_date == firing.day):
                return each.to
        return at

    def fires_on(self, key: str, day: date) -> bool:
        """Whether the step has a firing for a business date. One that only people run may have any."""
        plans = (self.flows.plans[root] for root in self.flows.roots[key])
        return all(not plan.timing or self._has_date(plan, day) for plan in plans)

    def _has_date(self, plan: Plan, day: date) -> bool:
        timetable = self.timetable(plan)
        if timetable is None or timetable.cadence != SEVERAL:
            return self.time_of(plan.key, Firing(day.isoformat())) is not None
        reach, midnight = self._reach(plan), _midnight(day.isoformat())
        probes = (timetable.next_after(at) for at in range(int(midnight) - reach, int(midnight) + reach, 3600))
        return any(at is not None and timetable.business_date(at) == day for at in probes)

    def nearest_days(self, key: str, day: date) -> str:
        """The end of a refusal of a date on which the step has no firing."""
        timetable, midnight = self.timetable(self.flows.lead(key)), _midnight(day.isoformat())
        if timetable is None:
            return ""
        firings = timetable.last_until(midnight), timetable.next_after(midnight + 86400)
        days = [str(timetable.business_date(at)) for at in firings if at is not None]
        return f"; give a business date that it has, such as {' or '.join(days)}" if days else ""

    def latest_firing(self, key: str, until: float) -> tuple[Firing, int] | None:
        """The step's latest by today's timetables, and its time."""
        found = []
        for plan in map(self.flows.plans.__getitem__, self.flows.roots[key]):
            timetable = self.timetable(plan)
            if timetable is None or (at := timetable.last_until(until)) is None:
                return None
            found.append((self.firing_at(timetable, at), at))
        return min(found)

    def spans(self, roots: set[str], start: str, span: Span | None) -> dict[str, Span]:
        """For each root, its first and last firing that go with those of the one to `start` from."""
        graph, spans = self.flows, dict[str, Span]()
        pending = [(start, span)] if span else []
        while pending:
            root, (since, until) = pending.pop(0)
            timetable = self.timetable(graph.plans[root])
            if root in spans or root not in roots or timetable is None:
                continue
            first, last = timetable.next_after(since - 0.001), timetable.last_until(until)
            if first is None or last is None or last < first:
                continue
            spans[root], following = (first, last), timetable.next_after(last)
            for step in graph.together(root):
                if step in roots and (other := self.timetable(graph.plans[step])):
                    pending.append((step, _same_dates(timetable, other, first, last)))
                later = (each for each in graph.followers[step] if graph.is_root(each))
                pending += [(each, (first, following - 1 if following else until)) for each in later]
            for earlier in (each for step in graph.inputs[root] for each in graph.roots[step]):
                if other := self.timetable(graph.plans[earlier]):
                    pending.append((earlier, (other.last_until(first) or first, last)))
        return spans

    @staticmethod
    def firing_at(timetable: Timetable, at: int) -> Firing:
        return Firing(timetable.business_date(at).isoformat(), run_id("", at)[1:] * (timetable.cadence == SEVERAL))

    def timetable(self, plan: Plan) -> Timetable | None:
        with suppress(ValueError):  # newer zone or holiday data may have dropped a name
            return self._catalog.timetable(self._tx, plan.timing) if plan.timing else None
        return None

    def _names(self, plan: Plan) -> list[str]:
        return [plan.name, *self._former.get()[plan.key]]

    def _reach(self, plan: Plan) -> int:
        """How far from their business dates the times in its runs' ids may be."""
        timetable = self.timetable(plan)
        moves = timetable and (timetable.shift or timetable.on_closed_day != "skip" or timetable.cadence != "daily")
        return MAX_SHIFT_SECONDS if moves else NEAR_SECONDS


def lacking(plan: Plan, firing: Firing, standing: Standing) -> Input:
    return Input(standing, f"run of {plan.name} for {firing.stamp or firing.day}")


def _same_dates(own: Timetable, other: Timetable, first: int, last: int) -> Span:
    if SEVERAL in (own.cadence, other.cadence):
        return first, last
    begins, ends = other.next_after(first - MAX_SHIFT_SECONDS), other.last_until(last + MAX_SHIFT_SECONDS)
    while begins is not None and other.business_date(begins) < own.business_date(first):
        begins = other.next_after(begins)
    while ends is not None and other.business_date(ends) > own.business_date(last):
        ends = other.last_until(ends - 1)
    return (begins, ends) if begins and ends else (first, first - 1)


def _midnight(day: str) -> float:
    return datetime.fromisoformat(day).replace(tzinfo=UTC).timestamp()

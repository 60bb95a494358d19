"""Brings firings of flows up to date: gives each step its record, and lets waiting runs go on or give up.

It works from what is on record, and not from what has just happened. So it may be done at any time and any number of
times, and whatever has news of a run only has to wake it.
"""

import dataclasses
import math
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field

from msgspec.structs import replace

from ...timetable import format_duration
from ..flows import FlowRecords, lacking
from ..rules import transitions
from ..rules.backfill import still_standing, why_left_out
from ..rules.firing import Fired, apply_overlap
from ..rules.flows import SEVERAL, Firing, counts
from ..rules.holds import is_held_back
from ..rules.plan import Plan, window_end
from ..rules.run import STAMP_CHARS, Origin, Run, Unfinished, instant_text
from ..rules.states import Hold, State, Trigger
from ..rules.waits import Input, Standing, Verdict, judge
from ..store import alerts, flows, runs
from ..store.alerts import Notice
from ..store.transaction import Later
from .firing import ask_unfinished, store_fired
from .turn import Turn

DAY = 86400
FAR_AHEAD = 400 * DAY
MAY_HAVE_RUN = "the runs of that time were pruned, so it may have run already; if it has not, use `run retry`"


@dataclass(slots=True)
class Asked:
    """What a person wants run of the steps that have no `when`, and what came of it."""

    actor: str
    named: str  # the step that they named, whose pause does not hold this back
    steps: set[str]  # to run unless they have succeeded
    again: set[str]  # to run even so
    roots: set[str] = field(default_factory=set)  # that are given their runs as well
    lost: frozenset[str] = frozenset()  # the ids of the lost runs that may be repeated
    backfill: bool = False
    runs: list[str] = field(default_factory=list)
    left_out: Counter[str] = field(default_factory=Counter)

    def fresh(self) -> "Asked":
        """For one turn, which may be taken again."""
        return dataclasses.replace(self, runs=[], left_out=Counter())

    @property
    def reason(self) -> str:
        return f"{'backfill' if self.backfill else 'asked for'} by {self.actor}"


class Advance:
    """Decides in memory, and writes nothing before `save`."""

    def __init__(self, turn: Turn, records: FlowRecords, asked: Asked | None = None) -> None:
        self._turn, self._records, self._flows, self._asked = turn, records, records.flows, asked
        self._standings: dict[tuple[str, Firing], dict[str, Input]] = {}
        self._unfinished: Later[dict[str, list[Unfinished]]] = ask_unfinished(turn, self._flows.plans)
        self._new: list[Run] = []
        self._changed: dict[int, Run] = {}
        self._rewritten: list[Run] = []  # those of them that have changed in more than their progress
        self._news: list[Run] = []  # for the followers that have a `when`
        self._inputs: list[tuple[Run, str, Run]] = []
        self._notices: list[Notice] = []
        self._late: list[tuple[Run, str]] = []
        self._fired = Fired()

    def look_at(self, woken: Sequence[Run]) -> None:
        """Advance the firings of these runs."""
        flows, records = self._flows, self._records
        by_time = [run for run in woken if self._goes_by_time(run) and (run.is_held or run.is_called_off)]
        latest = {(key, self._until(run, key)) for run in by_time for key in flows.inputs[run.plan or ""]}
        firings = [(run.plan or "", flows.firing_of(run)) for run in woken]
        earlier = [(key, found[0]) for key, at in latest if (found := records.latest_firing(key, at))]
        records.ask(firings + earlier)
        groups = {(flows.together(key), firing) for key, firing in firings}
        timed = {
            (steps, firing) for steps, firing in groups if any(flows.plans[key].rules.finish_within for key in steps)
        }
        records.ask_latest(latest | {(key, self._turn.now) for steps, _ in timed for key in steps})
        records.read(woken)
        for key, firing in sorted(firings, key=lambda each: each[1]):
            self.firing(key, firing)
        for run in sorted((records.run(run.number) for run in by_time), key=lambda run: run.planned_at):
            self._decide(run, {key: self._latest(key, self._until(run, key)) for key in flows.inputs[run.plan or ""]})
        for steps, firing in timed:
            self._foresee_lateness(dict.fromkeys(steps, firing))
        self._news += woken

    def _foresee_lateness(self, firings: Mapping[str, Firing]) -> None:
        """Alert if a waiting step is going to miss its `finish_within`, and otherwise look again when it would be."""
        for key, outlook in self._records.outlooks(firings).items():
            run = self._records.current(key, firings[key])
            ours = run and run.state == State.WAITING and (run.is_held or run.number in self._changed or not run.number)
            if not run or not ours or run.alarm_at is None or (limit := run.rules.finish_within) is None:
                continue
            deadline = run.planned_at + limit
            if self._turn.now < deadline < outlook.ends_at:
                ends = f"it will not finish before {instant_text(outlook.ends_at)}"
                self._late.append((run, f"Run {run.id} is going to miss its limit of {format_duration(limit)}: {ends}"))
                alarm_at = None
            else:
                alarm_at = min(deadline, deadline - outlook.to_begin * run.is_held + 1)
            if alarm_at != run.alarm_at:
                run.alarm_at = alarm_at
                self._changed |= {run.number: run} if run.number else {}

    def firing(self, key: str, firing: Firing) -> Mapping[str, Input]:
        """Advance one firing of the steps that go with this one, if that is not done yet. Gives how each stands."""
        steps = self._flows.together(key)
        if (steps[0], firing) not in self._standings:
            self._turn.tx.keep_alive()
            standings = self._standings.setdefault((steps[0], firing), {})
            for step in steps:
                standings[step] = self._step(self._flows.plans[step], firing, standings)
        return self._standings[steps[0], firing]

    def _step(self, plan: Plan, firing: Firing, standings: Mapping[str, Input]) -> Input:
        flows, records, key = self._flows, self._records, plan.key
        run, inputs = records.current(key, firing), flows.inputs[key]
        if flows.is_root(key):
            if run is None and self._asked and key in self._asked.roots and records.time_of(key, firing):
                return lacking(plan, firing, Standing.COMING)
            if run is None:
                return records.without_record(key, firing)
        elif run is None:
            own = {each: standings[each] for each in inputs if set(flows.roots[each]) & set(flows.roots[key])}
            if isinstance(made := self._record_for(plan, firing, own), Standing):
                return lacking(plan, firing, made)
            run = made
        elif self._asked and key in self._asked.steps:
            self._ask_again(plan, run, records.of(key, firing), standings, self._asked)
        for each in records.of(key, firing):
            if not self._goes_by_time(each) and (each.is_held or (each is run and run.is_called_off)):
                self._decide(each, {name: standings[name] for name in inputs})
        return records.as_input(run)

    def _record_for(self, plan: Plan, firing: Firing, inputs: Mapping[str, Input]) -> Run | Standing:
        """Make the step's record if it is owed one, and otherwise say how it stands."""
        present = [each.run for each in inputs.values() if each.run]
        standings = {each.standing for key, each in inputs.items() if key not in plan.failures or not present}
        # Roots join on the dates that they share. A run by hand is joined by none, which a skipped record then says.
        if Standing.ABSENT in standings and not (firing.by_hand and present):
            return Standing.ABSENT
        if not present:
            return Standing.DROPPED if Standing.DROPPED in standings else Standing.COMING
        asked = self._asked if self._asked and plan.key in self._asked.steps else None
        # A step that is added starts nothing for the firings that were over by then.
        if not asked and all(run.finished and (run.finished_at or 0) < (plan.active_since or 0) for run in present):
            return Standing.ABSENT
        coming = [self._records.due_at(key, firing) or 0 for key in self._flows.roots[plan.key]] * (len(inputs) > 1)
        run = follower_run(plan, max(present, key=lambda run: run.planned_at), firing, coming, asked, self._turn.now)
        if run.planned_at <= (plan.pruned_through or 0) and not (asked and plan.key in asked.again):
            run.move(State.SKIPPED, self._turn.now, MAY_HAVE_RUN)
        if asked and run.finished:
            asked.left_out["pruned" if run.reason == MAY_HAVE_RUN else plan.state] += 1
        elif asked and plan.rules.after:
            asked.runs.append(run.id)
        self._new.append(run)
        self._news.append(run)
        self._records.add(run)
        return run

    def _ask_again(
        self, plan: Plan, run: Run, records: Iterable[Run], standings: Mapping[str, Input], asked: Asked
    ) -> None:
        if (
            not plan.rules.after
            and plan.key != asked.named
            and run.state in (State.SUCCEEDED, State.SKIPPED, State.WAITING)
        ):
            return  # it runs only after a failure, and once for the firing
        again = plan.key in asked.again
        after = {standings[key].standing for key in self._flows.inputs[plan.key] if key not in plan.failures}
        if plan.state == "disabled" and plan.key != asked.named:
            asked.left_out["disabled"] += 1
        elif again and run.state == State.WAITING:  # it may have been let go on inputs that are now made anew
            self.reopen(run, asked.reason, asked)
        elif why := why_left_out(
            still_standing(list(filter(counts, records))), run.reason == MAY_HAVE_RUN, again, asked.lost
        ):
            asked.left_out[why] += 1
        elif plan.key not in self._flows.by_time and after & {Standing.ABSENT, Standing.DROPPED}:
            asked.left_out["following a step that has no run"] += 1
        else:
            self.reopen(run, asked.reason, asked)

    def reopen(self, run: Run, reason: str, asked: Asked | None = None) -> None:
        """Have a step run again, with today's parameters, once what it waits for allows."""
        plan = self._flows.plans[run.plan or ""]
        run.job, run.params, run.failures = plan.job, plan.params, 0
        if asked and asked.backfill and run.trigger == Trigger.CHAIN:
            run.trigger = Trigger.BACKFILL
        transitions.reopen(
            run, self._turn.now, reason, plan.rules, plan.past_pause(bool(asked and asked.named == plan.key))
        )
        self._changed[run.number] = run
        self._rewritten.append(run)
        self._news.append(run)
        if asked:
            asked.runs.append(run.id)

    def _goes_by_time(self, run: Run) -> bool:
        """Whether it waits for its inputs' latest firings, and not for their runs in its own."""
        key = run.plan or ""
        by_hand = run.trigger == Trigger.MANUAL and self._flows.firing_of(run).by_hand
        return key in self._flows.by_time or (by_hand and bool(self._flows.inputs[key]))

    def _may_go_by_time(self, key: str) -> bool:
        return key in self._flows.by_time or self._flows.plans[key].rules.approval

    def _until(self, run: Run, key: str) -> float:
        """A step that only people run has no firing to be late for, so its latest run counts whenever that was."""
        return run.firing if self._flows.lead(key).timing else max(run.firing, self._turn.now)

    def _latest(self, key: str, until: float) -> Input:
        """How a step stands in its latest firing by then, which may have been one of an earlier timetable."""
        flows, records, plan = self._flows, self._records, self._flows.plans[key]
        if flows.lead(key).timing and records.timetable(flows.lead(key)) is None:
            return Input(Standing.COMING, f"{plan.name}, whose timetable cannot be read,")
        found = records.latest_firing(key, until)
        expected = self.firing(key, found[0])[key] if found else None
        last = next(reversed(records.until(key, until)), None)
        recorded = last and records.as_input(records.current(key, flows.firing_of(last)) or last)
        if found is None or expected is None:
            return recorded or Input(
                Standing.ABSENT if flows.lead(key).timing else Standing.COMING, f"run of {plan.name}"
            )
        if last and recorded and (flows.firing_of(last) > found[0] or (last.through or 0) >= found[1]):
            return recorded
        if last and recorded and expected.standing in (Standing.ABSENT, Standing.DROPPED):
            # If nothing has been paused or pruned since the last record, the timetable has changed.
            since = (flows.plans[root].active_since or math.inf for root in flows.roots[key])
            if max(since) <= last.planned_at and found[1] > (plan.pruned_through or 0):
                return recorded
        return expected

    def _decide(self, run: Run, inputs: Mapping[str, Input]) -> None:
        plan, now = self._flows.plans[run.plan or ""], self._turn.now
        if run.finished:
            news = (each.run for each in inputs.values() if each.run)
            if all(each.finished and (each.finished_at or 0) < (run.finished_at or 0) for each in news):
                return
            if self._judge(replace(run, policy=plan.policy), inputs).gives_up:
                return
            self.reopen(run, "a step that it follows has been taken up again")
        verdict = self._judge(run, inputs)
        if verdict.hold in (None, Hold.APPROVAL) and not verdict.gives_up:
            named = ((name, inputs[f"{run.tenant}/{name}"].run) for name in run.rules.after)
            self._inputs += [(run, name, each) for name, each in named if each]
        if verdict.hold == run.hold and verdict.reason == run.reason:
            return
        if run.number:
            self._changed[run.number] = run
        if verdict.gives_up:
            run.move(State.SKIPPED, now, verdict.reason, wait=verdict.wait)
            run.undone = "prerequisite" if verdict.alert else None
            return
        if verdict.hold is None:
            self.release(run)
            return
        run.hold = verdict.hold
        run.move(State.WAITING, now, verdict.reason, wait=verdict.wait)
        if run.hold == Hold.APPROVAL:
            how = f"Run {run.id}, for {run.business_date}, goes on after `jobfabric run approve {run.id}`"
            self._notices.append(Notice(run.tenant, run.rules.notify, "info", f"{plan.name} waits for approval", how))

    def _judge(self, run: Run, inputs: Mapping[str, Input]) -> Verdict:
        rules, by_name = run.rules, {key.partition("/")[2]: each for key, each in inputs.items()}
        if gone := [name for name in (*rules.after, *rules.after_failure) if name not in by_name]:
            return Verdict(
                reason=f"its schedule no longer follows {gone[0]}; `run retry` runs it as it is now", alert=True
            )
        after, failures = ([by_name[name] for name in names] for names in (rules.after, rules.after_failure))
        return judge(run, after, failures, self._records.lacking_signals(run))

    def release(self, run: Run) -> None:
        """Let a run go on. From now it counts for its schedule's overlap, and a pause can hold it back."""
        turn, plan = self._turn, self._flows.plans[run.plan or ""]
        if run.number:
            self._changed[run.number] = run
        run.stale_at = None
        if not plan.timing or run.trigger != Trigger.SCHEDULE:
            run.ready_at = turn.now
        transitions.free(run, turn.now)
        if run.rules.window and not plan.timing:
            run.ends_at = window_end(run.rules, turn.now)
            self._rewritten.append(run)
        if is_held_back(plan, run):
            run.hold = Hold.PAUSE
        elif run.trigger == Trigger.BACKFILL:
            run.hold = Hold.BACKFILL
        else:
            apply_overlap(plan, run, self._unfinished.get().setdefault(plan.key, []), turn.now, self._fired)
        if not run.steps and not run.sequence:
            run.move(State.WAITING, turn.now)

    def save(self) -> None:
        turn, changed = self._turn, list(self._changed.values())
        stored = [run for run in self._rewritten if run.stored_live]
        runs.ask_params(turn.tx, stored).get()
        runs.rewrite(turn.tx, stored)
        turn.save(changed)
        made = turn.add(self._new)
        store_fired(turn, Fired(replaced=self._fired.replaced))
        flows.note_inputs(turn.tx, [(run.number, name, each.number) for run, name, each in self._inputs if run.number])
        for run, message in self._late:
            turn.note_trouble(run, "late", message)
        alerts.announce(turn.tx, self._notices)
        turn.wake(run.plan for run in (*changed, *made) if run.hold and run.state == State.WAITING and not run.is_held)
        turn.wake_flows(run for run in (*self._rewritten, *made) if run.is_held and self._goes_by_time(run))
        for key, first, last in {span for run in self._news for span in self._followers_by_time(run)}:
            flows.wake_between(turn.tx, self._flows.plans[key], first, last, key not in self._flows.by_time)

    def _followers_by_time(self, run: Run) -> list[tuple[str, float, float]]:
        """Each step that may wait for this run by time, with a generous span for its runs that do."""
        key = run.plan or ""
        if not (followers := [each for each in self._flows.followers[key] if self._may_go_by_time(each)]):
            return []
        first, last = run.firing, run.through or run.firing
        for root in self._flows.roots[key]:
            timetable = self._records.timetable(self._flows.plans[root])
            following = timetable.next_after(run.through or run.firing) if timetable else None
            last = max(
                last, (timetable and following and timetable.next_after(following)) or self._turn.now + FAR_AHEAD
            )
            first = min(first, (timetable and timetable.last_until(run.firing - 1)) or 0)
        return [(follower, first, last) for follower in followers]


def follower_run(plan: Plan, source: Run, firing: Firing, times: Iterable[int], asked: Asked | None, now: float) -> Run:
    """A step's record for the firing that `source` belongs to. `times` are those of the roots that join in it."""
    planned_at = max(source.planned_at, *times, 0)
    run = plan.new_run(Trigger.CHAIN, planned_at, firing.day, ready_at=now)
    if firing.stamp or planned_at == source.planned_at:
        run.id = f"{plan.name}@{firing.stamp or source.stamp[:STAMP_CHARS]}"
    rules, run.ends_at = run.rules.under(source.rules), None
    if actor := asked.actor if asked else source.came_from.actor:
        rules, run.alarm_at, run.origin = rules.for_request(), None, Origin(actor=actor).to_text()
    if source.came_from.moved and run.stamp == source.stamp:
        run.origin = replace(run.came_from, moved=True).to_text()
    if source.trigger == Trigger.BACKFILL or (asked and asked.backfill):
        run.trigger = Trigger.BACKFILL
    run.policy = rules.to_text()
    is_named = asked is not None and asked.named == plan.key
    run.past_pause = plan.past_pause(is_named)
    if plan.state == "error" and plan.reason != plan.halted:
        run.move(State.MISSED, now, f"its schedule could not run: {plan.reason}")
    elif not is_named and (plan.state == "disabled" or (plan.state == "paused" and rules.cadence == SEVERAL)):
        run.move(State.SKIPPED, now, f"its schedule is {plan.state}")
    return run

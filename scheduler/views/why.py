"""Why a schedule did or did not run at some time, judged by the state and timetable that it had then."""

from datetime import UTC, datetime
from functools import cached_property
from math import floor
from typing import Any, NamedTuple

import msgspec
from sqlalchemy import select

from ...config import answers as a
from ...timetable import Timetable, format_duration, get_zone
from ..catalog import Timing
from ..definitions.editing import SCHEDULE
from ..rules.layers import decode_keys
from ..rules.plan import BACKLOG, Plan
from ..rules.run import Run, run_id
from ..store import runs as stored_runs
from ..store.tables import audit, phases, runs
from ..turn.acts import find_plan
from .runs import is_ahead, show_run
from .schedules import next_firing
from .view import View, begins_with, instant, no_worker

EDITS_SEARCHED = 200
ENDINGS = {"timed_out": "timed out", "stopped": "was stopped", "lost": "was lost, so its outcome is unknown"}


class Answer(NamedTuple):
    verdict: str
    sentence: str  # goes on from the schedule's name
    run: Run | None = None


class Phase(NamedTuple):
    at: float
    state: str
    reason: str | None
    timing: str | None


def why(view: View, name: str, at: float | None) -> a.Why:
    plan = find_plan(view.tx, view.tenant, name)
    at = _latest_or_next(view, plan) if at is None else at
    question = _Question(view, plan, view.now if at is None else at)
    answer = question.never() if at is None else question.answer()
    return {
        "schedule": name,
        "at": None if at is None else instant(question.at),
        "verdict": answer.verdict,
        "sentence": f"{name} {answer.sentence}.",
        "run": show_run(view, answer.run) if answer.run else None,
    }


def _timetable(view: View, timing: str | None) -> Timetable | None:
    try:
        return view.catalog.timetable(view.tx, timing) if timing else None
    except ValueError:  # the plan is in the state `error`, which says why
        return None


def _latest_or_next(view: View, plan: Plan) -> float | None:
    """The latest firing since the schedule was made, or else its next one."""
    timetable, c = _timetable(view, plan.timing), runs.c
    if timetable is None:
        of_plan = select(c.planned_at).where(c.tenant == view.tenant, begins_with(c.id, f"{plan.name}@"))
        found: float | None = view.tx.value(of_plan.order_by(c.id.desc()).limit(1))
        return found
    latest = timetable.last_until(view.now)
    if latest is not None and _Question(view, plan, latest).held_then():
        return latest
    return next_firing(view, plan) or timetable.next_after(view.now) or latest


class _Question:
    def __init__(self, view: View, plan: Plan, at: float) -> None:
        self.view, self.plan, self.at = view, plan, at
        self.phase = self._phase_then()
        self.timetable = _timetable(view, self.phase.timing) if self.phase else None
        # People ask by the minute.
        self.until = floor(at) + (59 if at % 60 == 0 else 0)
        firing = self.timetable.next_after(floor(at) - 1) if self.timetable else None
        self.fires = firing is not None and firing <= self.until
        if firing is not None and self.fires:
            self.at = self.until = firing
            self.phase = self._phase_then()

    def held_then(self) -> bool:
        return self.phase is not None and self.phase.state != "deleted" and self.fires

    def answer(self) -> Answer:
        if run := self._own_run():
            return self._of_run(run)
        if self.phase is None or self.phase.state == "deleted":
            made = select(phases.c.at).where(phases.c.key == self.plan.key, phases.c.at > self.at).order_by(phases.c.at)
            created = self._time(self.view.tx.value(made.limit(1)) or self.view.now)
            return self._did_not("not_created", f"it did not exist then, and was created at {created}")
        if self.timetable and not self.fires:
            return self._no_firing(self.timetable)
        if stretch := self._stretch():
            return Answer("missed", f"missed its firing at {self._when}: {stretch.reason}", stretch)
        return self._switched_off(self.phase) or (self._unrecorded() if self.timetable else self.never())

    def never(self) -> Answer:
        """For a schedule with no timetable."""
        if self.phase and (answer := self._switched_off(self.phase)):
            return answer
        after = " and ".join(self.plan.rules.after)
        how = f"each time {after} succeeded" if after else "when someone runs it"
        return Answer("no_firing", f"has no run at {self._when}: it has no `when`, and runs only {how}")

    def _phase_then(self) -> Phase | None:
        c, plan = phases.c, self.plan
        query = select(c.at, c.state, c.reason, c.timing).where(c.key == plan.key, c.at <= self.at)
        row = self.view.tx.row(query.order_by(c.at.desc()).limit(1))
        return Phase(*row) if row else None

    def _own_run(self) -> Run | None:
        """The run of the firing, or where there is none to explain, any run that was planned for then."""
        c, name = runs.c, self.plan.name
        first, last = run_id(name, floor(self.at)), run_id(name, self.until)
        ids = c.id == first if self.fires else (c.id >= first.removesuffix("Z")) & (c.id < last + "~")
        numbers = self.view.tx.values(select(c.number).where(c.tenant == self.view.tenant, ids).order_by(c.id).limit(1))
        found = stored_runs.load(self.view.tx, numbers).values()
        return next((run for run in found if not is_ahead(self.view, run)), None)

    def _stretch(self) -> Run | None:
        c, name = runs.c, self.plan.name
        # No other firing has a record within a stretch, so it is the last one before.
        earlier = c.id > f"{name}@", c.id <= run_id(name, self.until), c.trigger == "schedule"
        query = select(c.number).where(c.tenant == self.view.tenant, *earlier).order_by(c.id.desc()).limit(1)
        found = stored_runs.load(self.view.tx, self.view.tx.values(query)).values()
        return next((run for run in found if run.state == "missed" and (run.through or 0) >= self.at), None)

    def _of_run(self, run: Run) -> Answer:
        shown = show_run(self.view, run)
        asker = f" ({run.trigger}, by {shown['requested_by']})" if shown["requested_by"] else ""
        when = self._time(run.planned_at) + self._moved + asker
        reason = f": {shown['reason']}".splitlines()[0].rstrip(".") if shown["reason"] else ""
        if run.state == "waiting":
            return Answer("waiting", f"was due at {when} and is waiting{reason}", run)
        if not run.finished:
            return Answer("running", f"was due at {when} and is {run.state} now", run)
        if run.state == "missed":
            return Answer("missed", f"missed its firing at {when}{reason}", run)
        if not run.attempts:
            return Answer("skipped", f"did not run at {when}; it was {run.state} before it began{reason}", run)
        if run.state == "skipped":
            return Answer("skipped", f"ran at {when} and the job skipped its work{reason}", run)
        ending = ENDINGS.get(run.state, run.state)
        if run.attempts > 1:
            ending += f" on attempt {run.attempts}"
        elif run.started_at and (late := round(run.started_at - run.planned_at)) > 1:
            when += f", starting {format_duration(late)} later,"
        return Answer("ran", f"ran at {when} and {ending}{reason}", run)

    def _switched_off(self, phase: Phase) -> Answer | None:
        since = self._time(phase.at)
        if phase.state == "paused":
            ends = SCHEDULE.find(self.view.tx, self.plan.tenant, self.plan.name).paused_until
            if ends is None or ends > self.at:
                return self._did_not("paused", f"since {since} it {self._was} {phase.reason}")
        elif phase.state == "disabled":
            who = self._who_disabled(phase)
            return self._did_not("disabled", f"{'its tenant' if phase.reason else 'it'} was {who} at {since}")
        elif phase.state == "error":
            return self._did_not("error", f"since {since} it {self._was} in error: {phase.reason}")
        return None

    def _who_disabled(self, phase: Phase) -> str:
        c = audit.c
        verb, subject, key = (
            ("deactivated", self.plan.tenant, "active") if phase.reason else ("disabled", self.plan.name, "enabled")
        )
        query = select(c.actor, c.before, c.after).where(
            c.tenant == self.plan.tenant,
            c.subject == subject,
            c.action.in_(("tenant.update", "schedule.create", "schedule.update")),
            c.at <= phase.at,
        )
        for actor, before, after in self.view.tx.rows(query.order_by(c.number.desc()).limit(EDITS_SEARCHED)):
            if decode_keys(before).get(key, True) and not decode_keys(after).get(key, True):
                return f"{verb} by {actor}"
        return verb

    def _unrecorded(self) -> Answer:
        """For a firing of an active schedule that has no run."""
        plan, view = self.plan, self.view
        lacking = None if view.has_worker(plan.job, plan.rules.on) else no_worker(plan.job, plan.rules.on)
        if self.at + plan.jitter > view.now:
            delay = f", and its jitter adds {format_duration(round(plan.jitter))}" if plan.jitter >= 1 else ""
            return Answer(
                "upcoming", f"is due at {self._when}{self._moved}{delay}" + (f", but {lacking}" if lacking else "")
            )
        if plan.next_at is not None and self.at >= plan.next_at:
            behind = "its earlier firings are being worked off" if plan.lag == BACKLOG else "it is about to be fired"
            return Answer("waiting", f"was due at {self._when} and is waiting: {lacking or behind}")
        if self.at <= (plan.pruned_through or 0):
            return Answer("pruned", f"was due at {self._when}, but the record of that firing is no longer kept")
        return Answer("unknown", f"was due at {self._when}, but there is no record of that firing")

    def _no_firing(self, timetable: Timetable) -> Answer:
        calendar, at = timetable.calendar, floor(self.at)
        plain = self._timetable_without(stack=None, first_day=None, last_day=None)
        firing = plain.next_after(at - 1)
        meant = firing is not None and firing <= self.until
        day = plain.business_date(firing if firing is not None and meant else at)
        if timetable.first_day and day < timetable.first_day:
            return self._did_not("outside_span", f"that is before its first day, {timetable.first_day}")
        if timetable.last_day and day > timetable.last_day:
            return self._did_not("outside_span", f"that is after its last day, {timetable.last_day}")
        if meant and calendar and (closed := calendar.why_closed(day)):
            if timetable.on_closed_day == "skip":
                return self._did_not("closed_day", f"{day} is closed, since {closed}")
            target = (calendar.next_open if timetable.on_closed_day == "next" else calendar.previous_open)(day)
            moved = f", so the firing moves to {target}" if target else ", and there is no open day to move to"
            return self._did_not("moved" if target else "closed_day", f"{day} is closed, since {closed}{moved}")
        local = datetime.fromtimestamp(at, timetable.zone)
        first_time = int(local.replace(fold=0).timestamp())
        if local.fold and timetable.last_until(first_time) == first_time:
            return self._did_not(
                "moved", f"the clocks go back, and it fires only the first time, at {self._time(first_time)}"
            )
        nearest = [
            self._time(each) for each in (timetable.last_until(at), timetable.next_after(at)) if each is not None
        ]
        hint = f"; the nearest {'are' if len(nearest) > 1 else 'is'} at {' and '.join(nearest)}" if nearest else ""
        return Answer("no_firing", f"has no firing at {self._when}{hint}")

    def _timetable_without(self, **changes: Any) -> Timetable:
        assert self.phase and self.phase.timing
        timing = msgspec.structs.replace(msgspec.json.decode(self.phase.timing, type=Timing), **changes)
        return self.view.catalog.timetable(self.view.tx, msgspec.json.encode(timing).decode())

    def _did_not(self, verdict: str, because: str) -> Answer:
        return Answer(verdict, f"{'will' if self.at > self.view.now else 'did'} not run at {self._when}: {because}")

    @property
    def _was(self) -> str:
        return "has been" if self.at >= self.view.now else "had been"

    @property
    def _when(self) -> str:
        return self._time(self.at)

    @cached_property
    def _moved(self) -> str:
        if not (self.timetable and self.fires):
            return ""
        note = next(self.timetable.firings(datetime.fromtimestamp(self.at - 1, UTC))).moved
        return f" ({note})" if note else ""

    def _time(self, at: float) -> str:
        local = datetime.fromtimestamp(at, get_zone(self.plan.rules.zone))
        return local.strftime("%Y-%m-%d %H:%M:%S %Z" if local.second else "%Y-%m-%d %H:%M %Z")

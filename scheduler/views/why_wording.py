"""The sentences of `why` that need nothing more from the database."""

from dataclasses import dataclass
from datetime import datetime, tzinfo
from math import floor
from typing import NamedTuple

from ...timetable import Timetable, format_duration, format_instant
from ..rules.moves import Moves, firing_on
from ..rules.run import Run
from ..rules.states import State

ENDINGS = {"timed_out": "timed out", "stopped": "was stopped", "lost": "was lost, so its outcome is unknown"}


def outcome_of(run: Run) -> str:
    """What has become of a run, to follow its id."""
    if not run.finished:
        return f"is {run.state}"
    return f"was {run.state}" if run.state in (State.MISSED, State.SKIPPED) else ENDINGS.get(run.state, run.state)


class Answer(NamedTuple):
    verdict: str
    sentence: str  # goes on from the schedule's name
    run: Run | None = None


def _asked_for(run: Run) -> str:
    origin = run.came_from
    return f" ({'trial' if origin.trial else run.trigger}, by {origin.actor})" if origin.actor else ""


@dataclass(frozen=True, slots=True)
class Wording:
    """For one instant that is asked about, in the schedule's zone."""

    at: float
    now: float
    zone: tzinfo
    whole_day: bool = False  # nothing sets that instant apart from the rest of its day

    @property
    def when(self) -> str:
        day = datetime.fromtimestamp(self.at, self.zone).date()
        return f"any time on {day}" if self.whole_day else self.time(self.at)

    @property
    def been(self) -> str:
        return "has been" if self.at >= self.now else "had been"

    def time(self, at: float) -> str:
        return format_instant(at, self.zone)

    def did_not_run(self, verdict: str, because: str) -> Answer:
        return Answer(verdict, f"{'will' if self.at > self.now else 'did'} not run at {self.when}: {because}")

    def of_run(self, run: Run, reason: str | None, moved: str) -> Answer:
        """`moved` says, in brackets, where the firing was moved from."""
        when = self.time(run.planned_at) + moved + _asked_for(run)
        because = f": {reason}".splitlines()[0].rstrip(".") if reason else ""
        if run.state == State.WAITING:
            return Answer("waiting", f"was due at {when} and is waiting{because}", run)
        if not run.finished:
            return Answer("running", f"was due at {when} and is {run.state} now", run)
        if run.state == State.MISSED:
            return Answer("missed", f"missed its firing at {when}{because}", run)
        if not run.attempts:
            return Answer("skipped", f"did not run at {when}; it was {run.state} before it began{because}", run)
        if run.state == State.SKIPPED:
            return Answer("skipped", f"ran at {when} and the job skipped its work{because}", run)
        ending = ENDINGS.get(run.state, run.state)
        if run.attempts > 1:
            ending += f" on attempt {run.attempts}"
        elif run.started_at and (late := round(run.started_at - run.planned_at)) > 1:
            when += f", starting {format_duration(late)} later,"
        return Answer("ran", f"ran at {when} and {ending}{because}", run)

    def taken_up(self, own: Run | None, other: Run) -> Answer:
        """For a firing whose own run, if it had one, left the work to another."""
        verdict = "ran" if other.finished else "waiting" if other.state == State.WAITING else "running"
        first = f"had a firing at {self.when}" + (f" that {outcome_of(own)}" if own else "")
        return Answer(verdict, f"{first}; run {other.id}{_asked_for(other)} took it up, and {outcome_of(other)}", other)

    def no_firing(self, timetable: Timetable, unrestricted: Timetable, until: int, nearest: list[int]) -> Answer:
        """Why it has none from `at` to `until`. `unrestricted` is the same with no calendar and no span of days."""
        calendar, at = timetable.calendar, floor(self.at)
        firing = unrestricted.next_after(at - 1)
        meant = firing if firing is not None and firing <= until else None
        day = unrestricted.business_date(at if meant is None else meant)
        if timetable.first_day and day < timetable.first_day:
            return self.did_not_run("outside_span", f"that is before its first day, {timetable.first_day}")
        if timetable.last_day and day > timetable.last_day:
            return self.did_not_run("outside_span", f"that is after its last day, {timetable.last_day}")
        if meant is not None and timetable.shift and (shifted := firing_on(timetable, Moves(), day)):
            return self.did_not_run("moved", f"its `shift` moves the firing for {day} to {self.time(shifted)}")
        if meant is not None and calendar and not timetable.shift and (closed := calendar.why_closed(day)):
            if timetable.on_closed_day == "skip":
                return self.did_not_run("closed_day", f"{day} is closed, since {closed}")
            target = (calendar.next_open if timetable.on_closed_day == "next" else calendar.previous_open)(day)
            moved = f", so the firing moves to {target}" if target else ", and there is no open day to move to"
            return self.did_not_run("moved" if target else "closed_day", f"{day} is closed, since {closed}{moved}")
        local = datetime.fromtimestamp(at, timetable.zone)
        first_time = int(local.replace(fold=0).timestamp())
        if local.fold and timetable.last_until(first_time) == first_time:
            because = f"the clocks go back, and it fires only the first time, at {self.time(first_time)}"
            return self.did_not_run("moved", because)
        times = " and ".join(map(self.time, nearest))
        hint = f"; the nearest {'are' if len(nearest) > 1 else 'is'} at {times}" if nearest else ""
        return Answer("no_firing", f"has no firing at {self.when}{hint}")

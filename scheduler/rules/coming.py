"""What is going to become of the firings that are still ahead. Every answer to "what is next" comes from here."""

import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from datetime import date
from itertools import islice
from typing import NamedTuple

from ...timetable import Blackouts
from .blackouts import fell_in, gave_way
from .flows import SEVERAL, Flows
from .job_pauses import JobPause
from .moves import Course, firing_on
from .passing_blackouts import JUST, caught_up
from .plan import Plan, window_end

MAX_PASSED_OVER = 250  # in looking for the next firing that runs
MAX_DEPTH = 50  # of steps with a `when` that follow each other


class Coming(NamedTuple):
    """A firing, or several in a row that fare alike."""

    firing: int  # its planned time
    starts_at: float | None  # at the earliest; None if it will not run
    note: str | None = None  # why not, or why not at the timetable's time
    firings: int = 1
    last: int | None = None  # of several


def fate_of(plan: Plan, course: Course, firing: int) -> Coming:
    """By the plan alone, whatever it follows."""
    note = None
    if firing in course.moves:
        if why := course.why_skipped(firing):
            return Coming(firing, None, why)
        note = course.why_moved(firing)
    if not plan.blackouts or not (spell := plan.blacked_out.at(firing + plan.jitter)):
        return Coming(firing, firing, note)
    if plan.rules.on_blackout == "skip":
        return Coming(firing, None, fell_in(spell).replace("fell", "falls"))
    if plan.rules.catch_up == "latest" and firing != caught_up(plan, course, spell):
        return Coming(firing, None, gave_way(spell).replace("fell", "falls"))
    if (ends_at := window_end(plan.rules, firing)) and ends_at <= spell.end:
        return Coming(firing, None, f"its window falls in the blackout {spell.name}")
    return Coming(firing, spell.end, f"held by the blackout {spell.name}")


def ahead(
    plan: Plan,
    course: Course,
    after: float,
    until: float = math.inf,
    sum_until: Callable[[int], float] | None = None,
    others: Sequence[Blackouts] = (),
) -> Iterator[Coming]:
    """The firings of the plan in that time. Those that a blackout skips are summed up.

    With `sum_until`, so are all that fare alike, up to the time that it gives for the first, and never across the
    beginning or end of one of the `others`.
    """
    firing = course.next_after(after)
    while firing is not None and firing <= until:
        coming = fate_of(plan, course, firing)
        if (sum_until or coming.starts_at is None) and firing not in course.moves:
            limit = min(until, sum_until(firing) if sum_until else until, _alike_until(plan, course, coming, others))
            if (last := course.timetable.last_until(limit) or firing) > firing:
                coming = coming._replace(firings=1 + course.timetable.count_between(firing, last), last=last)
        yield coming
        firing = course.next_after(coming.last or firing)


def _alike_until(plan: Plan, course: Course, coming: Coming, others: Sequence[Blackouts]) -> float:
    firing, due = coming.firing, coming.firing + plan.jitter
    limits = [math.inf, *(at - 1 for at in course.moves if at > firing)]
    for spell in filter(None, (each.next_spell(due) for each in (plan.blacked_out, *others))):
        limits.append((spell.start if spell.start > due else spell.end) - plan.jitter - JUST)
    if (own := plan.blacked_out.at(due)) and plan.rules.on_blackout != "skip":
        if plan.rules.window and plan.rules.catch_up == "all":
            return firing
        if plan.rules.catch_up == "latest" and (kept := caught_up(plan, course, own)):
            limits.append(max(firing, kept - 1))
    return min(limits)


def under_job_pause(plan: Plan, coming: Coming, pause: JobPause | None) -> Coming:
    """A pause of its job lets a schedule fire, and holds the run. Frequent firings are then skipped for overlap."""
    if not pause or not coming.starts_at or coming.starts_at >= pause.ends_at:
        return coming
    waits = pause.until and not (plan.rules.cadence == SEVERAL and plan.rules.overlap == "skip")
    return coming._replace(starts_at=pause.until if waits else None, note=f"its job is paused by {pause.paused_by}")


def first_to_run(coming: Iterator[Coming]) -> float | None:
    return next((each.starts_at for each in islice(coming, MAX_PASSED_OVER) if each.starts_at), None)


class FlowsAhead:
    """The same for the steps of flows. It takes every run to succeed, and every signal and approval to come."""

    def __init__(self, flows: Flows, courses: Mapping[str, Course], now: float, pauses: Mapping[str, JobPause]) -> None:
        """`courses` has those of the steps with a timetable, and `pauses` those of jobs."""
        self.flows, self._courses, self._now, self._pauses = flows, courses, now, pauses
        self._known: dict[tuple[str, object], dict[str, Coming]] = {}
        self._dated: dict[tuple[str | None, str | None, str], int | None] = {}

    def steps(self, root: str, firing: int, depth: int = 0) -> Mapping[str, Coming]:
        """Of the steps that go with this firing of a root, those that have it too."""
        flows, course = self.flows, self._courses[root]
        together, day, named = flows.together(root), course.business_date(firing), course.moved_from(firing)
        several = course.timetable.cadence == SEVERAL
        if (name := (together[0], named if several else day)) in self._known:
            return self._known[name]
        found = self._known.setdefault(name, {})
        for key in together:
            plan = flows.plans[key]
            after = [each for each in flows.inputs[key] if each not in plan.failures]
            if plan.failures:  # it runs only if something goes wrong
                continue
            if not flows.is_root(key):
                if all(each in found for each in after):
                    found[key] = self._follower(plan, {each: found[each] for each in after}, several)
            elif key in self._courses and (at := named if key == root or several else self._firing_on(plan, day)):
                own = self._root(plan, firing if key == root else self._courses[key].moved_to(at))
                inputs = {each: self._latest(each, at, depth) for each in after if depth < MAX_DEPTH}
                found[key] = _behind(own, {key: each for key, each in inputs.items() if each})
            if key in found and plan.job in self._pauses:
                found[key] = under_job_pause(plan, found[key], self._pauses[plan.job])
        return found

    def _firing_on(self, plan: Plan, day: str) -> int | None:
        if (plan.timing, plan.moves, day) not in self._dated:
            timetable = self._courses[plan.key].timetable
            self._dated[plan.timing, plan.moves, day] = firing_on(timetable, plan.moved, date.fromisoformat(day))
        return self._dated[plan.timing, plan.moves, day]

    def _root(self, plan: Plan, firing: int) -> Coming:
        course = self._courses[plan.key]
        if firing > self._now and (plan.state == "error" or firing < (plan.active_since or math.inf)):
            return Coming(firing, None, f"it is {plan.state}")
        # Its followers go by the run that has done its work.
        return Coming(firing, firing) if firing in course.done else fate_of(plan, course, firing)

    def _latest(self, key: str, until: int, depth: int) -> Coming | None:
        root = self.flows.roots[key][0]
        if not (course := self._courses.get(root)) or not (firing := course.timetable.last_until(until)):
            return None
        return self.steps(root, course.moved_to(firing), depth + 1).get(key)

    def _follower(self, plan: Plan, inputs: Mapping[str, Coming], several: bool) -> Coming:
        firing = max(each.firing for each in inputs.values())
        coming = _behind(Coming(firing, firing), inputs)
        if not (starts_at := coming.starts_at):
            return coming
        if plan.state != "scheduled" and starts_at < (plan.active_since or math.inf):
            if several or plan.state != "paused" or not plan.active_since:
                return Coming(firing, None, f"it is {plan.state}")
            coming = Coming(firing, starts_at := plan.active_since, "held by its pause")
        if plan.state == "error":
            return Coming(firing, None, "it is in error")
        if not (spell := plan.blacked_out.at(starts_at)):
            return coming
        if plan.rules.on_blackout == "skip":
            return Coming(firing, None, f"it falls in the blackout {spell.name}")
        return Coming(firing, spell.end, f"held by the blackout {spell.name}")


def _behind(own: Coming, inputs: Mapping[str, Coming]) -> Coming:
    for key, each in inputs.items():
        name = key.partition("/")[2]
        if own.starts_at and each.starts_at is None:
            return Coming(own.firing, None, f"it follows {name}, which will not run")
        if own.starts_at and each.starts_at and each.starts_at > own.starts_at:
            own = Coming(own.firing, each.starts_at, f"it follows {name}, which is put off")
    return own

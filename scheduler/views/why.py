"""Why a schedule did or did not run at some time, judged by the state and timetable that it had then."""

from datetime import UTC, datetime
from math import floor

import msgspec

from ...config import answers as a
from ...timetable import Timetable, format_duration, get_zone
from ..catalog import Timing
from ..definitions.kinds import SCHEDULE
from ..rules.coming import Coming, fate_of
from ..rules.flows import SEVERAL
from ..rules.moves import Course, Move, Moves, firing_on, timetable_number
from ..rules.one_offs import read_one_offs
from ..rules.plan import BACKLOG, Plan
from ..rules.run import Run
from ..rules.states import State, Trigger
from ..store import runs as stored_runs
from ..store.plans import find_plan
from .coming import Ahead, timetable_of
from .job_pauses import pause_of, paused_because
from .runs import show_run
from .schedules import what_it_follows, zone
from .view import View, instant, no_worker
from .why_records import Phase, Records
from .why_wording import Answer, Wording, outcome_of

JOINS_AHEAD = 86400


def why(view: View, name: str, at: float | None, day_ends: float | None = None) -> a.Why:
    """With `day_ends`, the question is about the whole day that begins `at`."""
    plan, whole_day = find_plan(view.tx, view.tenant, name), False
    if at is None:
        at = _latest_or_next(view, plan)
    elif day_ends is not None:
        found = _within(view, plan, at, day_ends)
        at, whole_day = (floor(day_ends), True) if found is None else (found, False)
    question = _Question(view, plan, view.now if at is None else at, whole_day)
    answer = question.without_timetable() if at is None else question.answer()
    several = day_ends and question.firing and question.timetable and question.timetable.cadence == SEVERAL
    others = " It fires several times a day; give a time to ask about another firing." if several else ""
    return {
        "schedule": name,
        "at": None if at is None else instant(question.at),
        "verdict": answer.verdict,
        "sentence": f"{name} {answer.sentence}.{others}",
        "run": show_run(view, answer.run) if answer.run else None,
    }


def _unrestricted(view: View, timing: str) -> Timetable:
    """With no calendar, no shift, and no first or last day."""
    given = msgspec.json.decode(timing, type=Timing)
    plain = msgspec.structs.replace(given, stack=None, first_day=None, last_day=None, shift=0)
    return view.catalog.timetable(view.tx, msgspec.json.encode(plain).decode())


def _latest_or_next(view: View, plan: Plan) -> float | None:
    """The latest firing since the schedule was made, under any timetable, or else its next one."""
    timetable = timetable_of(view, plan.timing)
    # A step that joins several roots has its record before the last of them is due.
    run = Records(view, plan).latest_run(view.now + JOINS_AHEAD * (not timetable), fired=timetable is not None)
    if timetable is None:
        return run.planned_at if run else None
    passed = [run.through or run.planned_at] if run else []
    latest = timetable.last_until(view.now)
    if latest is not None and _Question(view, plan, latest).was_a_firing():
        passed.append(latest)
    if passed:
        return max(passed)
    ahead = Ahead(view, [plan])
    return next((each.firing for each in ahead.of(plan)), None) or timetable.next_after(view.now) or latest


def _within(view: View, plan: Plan, first: float, last: float) -> float | None:
    """The time that speaks for a day: that of its last run or first firing, or of one that a calendar took away."""
    records = Records(view, plan)
    if (run := records.latest_run(last, fired=True)) and first <= run.planned_at <= last:
        return run.planned_at
    phases = [each for each in (records.phase_at(first), *records.phases_after(first)) if each and each.at <= last]
    meant = None
    for phase, ends in zip(phases, [*(each.at for each in phases[1:]), last], strict=False):
        if phase.timing and (timetable := timetable_of(view, phase.timing)):
            begins, moves = max(first - 1, phase.at), plan.irregular if phase.timing == plan.timing else ()
            if (firing := Course(timetable, moves).next_after(begins)) and firing <= ends:
                return firing
            if (firing := _unrestricted(view, phase.timing).next_after(begins)) and firing <= ends:
                meant = meant or firing
    run = records.latest_run(last, fired=False)
    return run.planned_at if run and first <= run.planned_at <= last else meant


def _is_moved_here(move: Move) -> bool:
    return move.one_off is not None and move.one_off.to == move.at


class _Question:
    def __init__(self, view: View, plan: Plan, at: float, whole_day: bool = False) -> None:
        self.view, self.plan, self.at, self.records = view, plan, at, Records(view, plan)
        self.phase = self.records.phase_at(at)
        self.timing = self.phase.timing if self.phase else None
        self.timetable = timetable_of(view, self.timing)
        # People ask by the minute, so a whole one stands for its first firing.
        self.until = floor(at) + (59 if at % 60 == 0 else 0)
        self.moves = {move.at: move for move in plan.irregular if self.timing == plan.timing or _is_moved_here(move)}
        self.firing = self._first_firing(Course(self.timetable, self.moves.values())) if self.timetable else None
        self.one_off = move.one_off if (move := self.moves.get(self.firing or 0)) and _is_moved_here(move) else None
        if self.firing is not None:
            self.at = self.until = self.firing
            self.phase = self.records.phase_at(self.firing)
        self.say = Wording(self.at, view.now, get_zone(zone(view, plan.name)), whole_day)

    def was_a_firing(self) -> bool:
        return self.phase is not None and self.phase.state != "deleted" and self.firing is not None

    def answer(self) -> Answer:
        if moved_away := self._moved_away():
            return moved_away
        first, last = (self.one_off.firing,) * 2 if self.one_off else (self.at, self.until)
        own = self.records.run_between(first, last, exact=self.firing is not None)
        if instead := self._done_by_another(own):
            return instead
        if own:
            return self.say.of_run(own, show_run(self.view, own)["reason"], self._moved(own))
        if self.phase is None or self.phase.state == "deleted":
            later = self.records.phases_after(self.at)
            created = self.say.time(later[0].at if later else self.view.now)
            return self.say.did_not_run("not_created", f"it did not exist then, and was created at {created}")
        if self.timing and self.timetable and self.firing is None:
            return self._no_firing(self.timing, self.timetable)
        # No other firing has a record within a stretch of missed ones, so that is the last record before.
        stretch = self.records.latest_run(self.until, fired=True)
        if stretch and stretch.state == State.MISSED and (stretch.through or 0) >= self.at:
            return Answer("missed", f"missed its firing at {self.say.when}: {stretch.reason}", stretch)
        if stretch and stretch.state == State.SKIPPED and (stretch.through or 0) >= self.at:
            return self.say.did_not_run("skipped", stretch.reason or "")._replace(run=stretch)
        if self.timetable is None:
            return self._as_follower_ahead() or self._as_follower() or self.without_timetable()
        return (
            self._to_be_skipped()
            or self._waiting_for_a_mend()
            or self._switched_off(self.phase)
            or self._switched_off(self._phase_within_jitter())
            or self._put_off()
            or self._unrecorded()
        )

    def _moved_away(self) -> Answer | None:
        for each in read_one_offs(self.plan.one_offs):
            own = next((at for at in (each.at, each.firing) if floor(self.at) <= at <= self.until), None)
            if (
                each.to
                and own
                and (self.firing is None or (own == self.firing != each.to and self.timing == each.timing))
            ):
                run = self.records.run_between(each.firing, each.firing, exact=True)
                outcome = f"; its run, {run.id}, {outcome_of(run)}" if run else ""
                if not each.is_move:
                    return self.say.did_not_run("skipped", f"it was moved, and then skipped {each.asked}")._replace(
                        run=run
                    )
                moved = f"it was moved to {self.say.time(each.to)} {each.asked}{outcome}"
                return self.say.did_not_run("moved", moved)._replace(run=run)
        return None

    def _put_off(self) -> Answer | None:
        """For a firing to come that a blackout, or a step that it follows, will hold up or call off."""
        ahead = Ahead(self.view, [self.plan])
        if self.firing is None or self.at <= self.view.now or not (course := ahead.course(self.plan)):
            return None
        return self._foreseen(ahead.fate(self.plan, fate_of(self.plan, course, self.firing)))

    def _foreseen(self, coming: Coming) -> Answer | None:
        if coming.starts_at is None:
            return self.say.did_not_run("skipped", coming.note or "")
        if coming.starts_at > coming.firing:
            verdict = "blackout" if self.plan.blacked_out.at(coming.starts_at - 1) else "upcoming"
            return Answer(
                verdict,
                f"is due at {self.say.when}, and will wait until {self.say.time(coming.starts_at)}: {coming.note}",
            )
        return None

    def _as_follower_ahead(self) -> Answer | None:
        """For a time to come at which the step's root has a firing."""
        if self.at <= self.view.now or not self.plan.inputs:
            return None
        flow = (ahead := Ahead(self.view, [])).flow_of(self.plan)
        root = flow.flows.lead(self.plan.key)
        if not (course := ahead.course(root)):
            return None
        named = self._first_firing(course) or self._first_firing(Course(course.timetable))
        if not named or not (coming := flow.steps(root.key, course.moved_to(named)).get(self.plan.key)):
            return None
        if coming.starts_at and course.moved_to(named) != named:
            moved = f"it follows {root.name}, which was moved to {self.say.time(course.moved_to(named))}"
            return self.say.did_not_run("moved", moved)
        due = (
            f"is due at {self.say.when}, once {what_it_follows(self.plan.rules).replace('succeeded', 'has succeeded')}"
        )
        return self._foreseen(coming) or Answer("upcoming", due)

    def _as_follower(self) -> Answer | None:
        """A step with no `when` has no time to be asked about but its root's, so any time means the latest of those."""
        run = self.records.latest_run(self.at, fired=False) if self.plan.inputs else None
        return self.say.of_run(run, show_run(self.view, run)["reason"], "") if run else None

    def without_timetable(self) -> Answer:
        if answer := self._switched_off(self.phase):
            return answer
        follows = what_it_follows(self.plan.rules)
        how = f"each time {follows}" if follows else "when someone runs it"
        return Answer("no_firing", f"has no run at {self.say.when}: it has no `when`, and runs only {how}")

    @property
    def _undecided(self) -> bool:
        """Whether the plan's cursor has yet to pass the time."""
        return self.plan.next_at is not None and self.at >= self.plan.next_at

    def _first_firing(self, course: Course) -> int | None:
        firing = course.next_after(floor(self.at) - 1)
        return firing if firing is not None and firing <= self.until else None

    def _done_by_another(self, own: Run | None) -> Answer | None:
        """For a firing that has passed with its work undone, the run that has taken that work up."""
        if self.firing is None or self.one_off or self.timing is None or self._undecided or self.at > self.view.now:
            return None
        if own and (own.state == State.SUCCEEDED or not own.finished):
            return None
        named = own.came_from.stands_for if own else ()
        others = [run for run in self.records.for_firing(self.timing, self.firing) if run.id not in named]
        other = next((run for run in others if run.state == State.SUCCEEDED or not run.finished), None)
        return self.say.taken_up(own, other) if other else None

    def _to_be_skipped(self) -> Answer | None:
        view, firing = self.view, self.firing or 0
        course = Ahead(view, [self.plan]).course(self.plan) if self._undecided and firing in self.moves else None
        if not course or not (because := course.why_skipped(firing)):
            return None
        id_ = course.done.get(firing)
        run = stored_runs.find(view.tx, view.tenant, [id_]).get(id_) if id_ else None
        return self.say.did_not_run("skipped", because)._replace(run=run)

    def _waiting_for_a_mend(self) -> Answer | None:
        if self.plan.state != "error" or not self._undecided or self.at > self.view.now:
            return None
        outlook = "The firing may still be caught up if that is mended within its grace, and is missed otherwise"
        cause = (self.plan.reason or "").rstrip(".")
        return Answer("error", f"was due at {self.say.when} and cannot run, since it is in error: {cause}. {outlook}")

    def _no_firing(self, timing: str, timetable: Timetable) -> Answer:
        unrestricted = _unrestricted(self.view, timing)
        around = filter(None, (timetable.last_until(self.at), timetable.next_after(self.at)))
        # The timetable knows nothing of when the schedule was made, or had another.
        nearest = [at for at in around if (then := self.records.phase_at(at)) and then.timing == timing]
        answer = self.say.no_firing(timetable, unrestricted, self.until, nearest)
        if answer.verdict == "no_firing":
            return self._kept_its_old_time() or answer
        if answer.verdict == "moved" and (meant := self._first_firing(Course(unrestricted))):
            target = firing_on(timetable, Moves(), unrestricted.business_date(meant))
            if target and (run := self.records.run_between(target, target, exact=True)):
                return Answer("moved", f"{answer.sentence}; its run, {run.id}, {outcome_of(run)}", run)
        return answer

    def _kept_its_old_time(self) -> Answer | None:
        """For a time that a change gave to a firing when it had already passed."""
        kept = {move.kept.instead_of: move for move in self.plan.moved.coming if move.kept}
        for phase in self.records.phases_after(self.at):
            timetable = timetable_of(self.view, phase.timing) if phase.timing != self.timing else None
            if not phase.timing or not timetable or (firing := self._first_firing(Course(timetable))) is None:
                continue
            passed = f"that time had passed when its timetable changed at {self.say.time(phase.at)}"
            if move := kept.get(firing):
                keeps = f"the firing for {move.period} keeps its old time, {self.say.time(move.at)}"
                return self.say.did_not_run("moved", f"{passed}, so {keeps}")
            later = (run for run in self.records.for_firing(phase.timing, firing) if run.planned_at > phase.at)
            if run := next(later, None):
                moved = f"the firing kept its old time, {self.say.time(run.planned_at)}, and {outcome_of(run)}"
                return self.say.did_not_run("moved", f"{passed}, so {moved}")._replace(run=run)
            break
        return None

    def _phase_within_jitter(self) -> Phase | None:
        """A pause also calls off a firing that has passed, but that its jitter still delays."""
        later = self.records.phases_after(self.at) if self.plan.jitter else ()
        return next(
            (each for each in later if each.at <= self.at + self.plan.jitter and each.state != "scheduled"), None
        )

    def _switched_off(self, phase: Phase | None) -> Answer | None:
        if phase is None:
            return None
        since, plan = self.say.time(phase.at), self.plan
        if phase.state == "paused":
            ends = SCHEDULE.find(self.view.tx, plan.tenant, plan.name).paused_until
            if ends is None or ends > self.at:
                return self.say.did_not_run("paused", f"since {since} it {self.say.been} {phase.reason}")
        elif phase.state == "disabled":
            what, subjects, key = (
                ("its tenant was deactivated", [plan.tenant], "active")
                if phase.reason
                else ("it was disabled", self.view.names_of(plan.name), "enabled")
            )
            who = self.records.who_switched_off(subjects, key, phase.at)
            return self.say.did_not_run("disabled", f"{what}{f' by {who}' if who else ''} at {since}")
        elif phase.state == "error":
            return self.say.did_not_run("error", f"since {since} it {self.say.been} in error: {phase.reason}")
        return None

    def _unrecorded(self) -> Answer:
        """For a firing of an active schedule that has no run."""
        plan, view = self.plan, self.view
        lacking = None if view.has_worker(plan.job, plan.rules.on) else no_worker(plan.job, plan.rules.on)
        if pause := pause_of(view, plan.job, self.at + plan.jitter):
            lacking = paused_because(pause)
        if self.at + plan.jitter > view.now:
            delay = f", and its jitter adds {format_duration(round(plan.jitter))}" if plan.jitter >= 1 else ""
            return Answer(
                "upcoming", f"is due at {self.say.when}{self._moved()}{delay}" + (f", but {lacking}" if lacking else "")
            )
        if self._undecided:
            behind = "its earlier firings are being worked off" if plan.lag == BACKLOG else "it is about to be fired"
            return Answer("waiting", f"was due at {self.say.when} and is waiting: {lacking or behind}")
        if self.at <= (plan.pruned_through or 0):
            return Answer("pruned", f"was due at {self.say.when}, but the record of that firing is no longer kept")
        return Answer("unknown", f"was due at {self.say.when}, but there is no record of that firing")

    def _moved(self, run: Run | None = None) -> str:
        """In brackets, why the firing has this time, if the timetable alone does not say."""
        move, note = self.moves.get(self.firing or 0), None
        if self.one_off:
            note = f"moved from {self.say.time(self.one_off.at or self.one_off.firing)} {self.one_off.asked}"
        elif move and move.kept:
            note = f"its old time, since the new one, {self.say.time(move.kept.instead_of)}, had passed"
        elif self.timetable and self.firing is not None:
            note = next(self.timetable.firings(datetime.fromtimestamp(self.at - 1, UTC))).moved
        elif run and run.trigger == Trigger.SCHEDULE and run.timetable and self.phase:
            late = run.timetable in {timetable_number(each.timing or "") for each in self.records.phases_after(self.at)}
            note = "a time that had passed when a change gave it" if late else "its old time, kept through a change"
        return f" ({note})" if note else ""

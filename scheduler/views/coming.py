"""The firings that schedules really have ahead of them. `rules/coming.py` decides; this reads what it needs."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence

from ...timetable import Timetable
from ..rules.coming import Coming, FlowsAhead, ahead, fate_of, first_to_run
from ..rules.flows import Flows
from ..rules.holds import blackout_over, is_held_back
from ..rules.job_pauses import JobPause
from ..rules.moves import Course, is_taken
from ..rules.passing_blackouts import gives_way
from ..rules.plan import Plan
from ..rules.run import Run
from ..store import flows, unfinished
from ..store import runs as stored_runs
from .view import View

MAX_HELD = 50_000  # runs that are read of those that blackouts hold


def timetable_of(view: View, timing: str | None) -> Timetable | None:
    try:
        return view.catalog.timetable(view.tx, timing) if timing else None
    except ValueError:  # newer zone or holiday data has dropped a name, and the plan's state says so
        return None


class Ahead:
    """Making it reads all that is needed of these plans, but for their flows."""

    def __init__(self, view: View, plans: Sequence[Plan]) -> None:
        self._view = view
        self._courses: dict[str, Course | None] = {}
        self._done = self._done_by_others(plans)
        self._flows: dict[str, FlowsAhead] = {}
        self._held: defaultdict[str | None, list[Run]] = defaultdict(list)
        keys = [plan.key for plan in plans if plan.blackouts and plan.blacked_out.at(view.now)]
        for run in unfinished.ask_held_back(view.tx, keys, MAX_HELD).get():
            self._held[run.plan].append(run)

    def _done_by_others(self, plans: Sequence[Plan]) -> dict[str, dict[int, str]]:
        """By each plan's key, the firings whose period already has a run, each with that run's id."""
        irregular = {plan.key: plan.irregular for plan in plans if plan.moves or plan.one_offs}
        ids = {id_ for moves in irregular.values() for move in moves for id_ in move.runs}
        known = stored_runs.find(self._view.tx, self._view.tenant, ids) if ids else {}
        return {
            key: {move.at: id_ for move in moves for id_ in move.runs[::-1] if is_taken(known.get(id_))}
            for key, moves in irregular.items()
        }

    def course(self, plan: Plan) -> Course | None:
        if plan.key not in self._courses:
            timetable = timetable_of(self._view, plan.timing)
            self._courses[plan.key] = plan.course(timetable, self._done.get(plan.key)) if timetable else None
        return self._courses[plan.key]

    def since(self, plan: Plan) -> float | None:
        """Its firings are still to come after this time. A plan in error keeps its cursor, but runs nothing."""
        upcoming = plan.upcoming(self._view.now)
        if plan.state == "error" or upcoming is None:
            return None
        return self._view.now if plan.lag else upcoming - 0.5  # a lagging cursor stands at firings that have passed

    def held(self, plan: Plan) -> Iterator[tuple[Run, Coming]]:
        """The runs that a blackout holds, and that will go on at its end."""
        course = self.course(plan)
        for run in self._held.get(plan.key, ()):
            if is_held_back(plan, run) or not (spell := blackout_over(plan, run, self._view.now)):
                continue
            if course and gives_way(plan, run):
                yield run, fate_of(plan, course, int(run.planned_at))
            else:
                yield run, Coming(int(run.planned_at), spell.end, f"held by the blackout {spell.name}")

    def flows(self, plans: Mapping[str, Plan], pauses: Mapping[str, JobPause] | None = None) -> FlowsAhead:
        """Of whole flows. With the `pauses` of jobs, it tells when runs start and not just when they are made."""
        self._done |= self._done_by_others([plan for plan in plans.values() if plan.key not in self._done])
        courses = {key: course for key, plan in plans.items() if (course := self.course(plan))}
        found = FlowsAhead(Flows(plans), courses, self._view.now, pauses or {})
        self._flows |= dict.fromkeys(plans, found)
        return found

    def flow_of(self, plan: Plan) -> FlowsAhead:
        return self._flows.get(plan.key) or self.flows(flows.ask_steps(self._view.tx, [plan.key]).get())

    def fate(self, plan: Plan, coming: Coming) -> Coming:
        """Of one of the plan's own firings, once the steps that it follows are counted in."""
        if not plan.rules.after or coming.starts_at is None:
            return coming
        return self.flow_of(plan).steps(plan.key, coming.firing).get(plan.key, coming)

    def of(self, plan: Plan) -> Iterator[Coming]:
        """All that it has ahead, one at a time."""
        yield from (coming for _, coming in self.held(plan))
        if (since := self.since(plan)) is not None and (course := self.course(plan)):
            yield from (self.fate(plan, coming) for coming in ahead(plan, course, since))

    def next_start(self, plan: Plan) -> float | None:
        if plan.state == "error":
            return None
        if not (plan.lag or plan.moves or plan.one_offs or plan.blackouts or plan.rules.after):
            return plan.upcoming(self._view.now)
        return first_to_run(self.of(plan)) or (plan.next_at if plan.lag else None)

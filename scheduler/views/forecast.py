"""All that is going to run in a span of time."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from datetime import date, datetime, time, timedelta
from itertools import islice
from typing import NamedTuple
from zoneinfo import ZoneInfo

from ...config import answers as a
from ...timetable import Blackouts, get_zone
from ..errors import Refused
from ..rules.blackouts import read_blackouts
from ..rules.coming import Coming, FlowsAhead, ahead, under_job_pause
from ..rules.flows import SEVERAL, Flows
from ..rules.moves import Course
from ..rules.passing_blackouts import JUST
from ..rules.plan import Plan
from ..store import records
from . import scope_checks
from .blackouts import spans_between
from .coming import Ahead
from .job_pauses import pause_of
from .view import View, instant

MAX_DAYS = 366
MAX_ENTRIES = 200_000
MAX_PIECES = 500_000  # that are worked out, of which each may stand for many schedules
LISTED = 8  # more firings than this in a row, of one schedule on one day, are summed up
NAMES_A_DAY = 3


@dataclass(frozen=True, slots=True)
class Question:
    """Both ends are included."""

    first: float
    last: float
    zone: str = "UTC"
    search: str | None = None  # in the name or the job
    schedules: Sequence[str] = ()


class _Piece(NamedTuple):
    plans: Sequence[Plan]  # that all have it
    coming: Coming
    planned_at: int
    business_date: str


def forecast(view: View, question: Question) -> a.Forecast:
    runs: list[a.Expected] = []
    skipped: list[a.Expected] = []
    pieces = _Pieces(view, question)
    for plans, coming, planned_at, day in sorted(pieces, key=_order):
        if len(runs) + len(skipped) + len(plans) > MAX_ENTRIES:
            raise _too_much()
        at, through = instant(starts_at := coming.starts_at or coming.firing), instant(coming.last)
        planned = at if planned_at == starts_at else instant(planned_at)
        (runs if coming.starts_at else skipped).extend(
            {
                "schedule": plan.name,
                "job": plan.job,
                "at": at,
                "planned_at": planned,
                "business_date": day,
                "firings": coming.firings,
                "through": through,
                "note": coming.note,
                "waits_for": _waits_for(plan) + _job_pause(view, plan, coming.starts_at),
            }
            for plan in plans
        )
    return {
        "from": instant(question.first),
        "to": instant(question.last),
        "zone": question.zone,
        "runs": runs,
        "skipped": skipped,
        "blackouts": pieces.blackouts(),
    }


def by_day(view: View, question: Question) -> list[a.ForecastDay]:
    """Each day of the span, with how much runs on it."""
    zone, counts = get_zone(question.zone), Counter[tuple[date, bool]]()
    groups: defaultdict[date, dict[str, Sequence[Plan]]] = defaultdict(dict)
    pieces = _Pieces(view, question)
    for plans, coming, *_ in pieces:
        day = _day(coming.starts_at or coming.firing, zone)
        counts[day, bool(coming.starts_at)] += coming.firings * len(plans)
        if coming.starts_at:
            groups[day][plans[0].key] = plans
    held: defaultdict[date, set[str]] = defaultdict(set)
    for span in pieces.blackouts():
        since, until = (datetime.fromisoformat(each).timestamp() for each in (span["from"], span["to"]))
        for day in _days(max(since, question.first), min(until - 1, question.last), zone):
            held[day].add(span["name"])
    days: list[a.ForecastDay] = []
    for day in _days(question.first, question.last, zone):
        own = sorted(
            groups[day].values(), key=lambda plans: {"rarer": 0, SEVERAL: 2}.get(plans[0].rules.cadence or "", 1)
        )
        names = list(islice((plan.name for plans in own for plan in plans), NAMES_A_DAY))
        days.append(
            {
                "day": day.isoformat(),
                "runs": counts[day, True],
                "skipped": counts[day, False],
                "schedules": names,
                "more_schedules": sum(map(len, own)) - len(names),
                "blackouts": sorted(held[day]),
            }
        )
    return days


class _Pieces:
    """Schedules that fare alike are worked out once."""

    def __init__(self, view: View, question: Question) -> None:
        if question.last < question.first:
            raise Refused("the forecast would end before it begins; swap --from and --to")
        if question.last < view.now:
            raise Refused(f"{instant(round(question.last))} has passed; `run list` shows what has run")
        if question.last - question.first > MAX_DAYS * 86400 + 3600:
            raise Refused(f"a forecast covers {MAX_DAYS} days at most; give an earlier --to")
        for name in question.schedules:
            if view.scope.narrowed:
                scope_checks.schedule(view, name)
            records.plans.find(view.tx, view.tenant, name, "schedule")
        self._view, self._question, self._zone = view, question, get_zone(question.zone)
        self._first, self._last = max(question.first, view.now), question.last
        self._plans = records.plans.where(view.tx, view.owns(records.plans.c.key))
        self._wanted = {plan.key for plan in self._plans if self._is_wanted(plan)}
        self._ahead = Ahead(view, self._plans)
        jobs = {plan.job for plan in self._plans}
        self._pauses = {job: pause for job in jobs if (pause := pause_of(view, job, view.now))}

    def _is_wanted(self, plan: Plan) -> bool:
        text, names = (self._question.search or "").strip().lower(), self._question.schedules
        named = (text in plan.name or text in plan.job) and (not names or plan.name in names)
        return named and self._view.scope.has_schedule(plan.name, plan.job)

    def blackouts(self) -> list[a.BlackoutSpan]:
        """Where only some schedules are asked for, those that hold them or a step that they follow."""
        question = self._question
        spans = spans_between(self._view, question.first, question.last)
        if not (spans and (question.schedules or question.search)):
            return spans
        steps = Flows({plan.key: plan for plan in self._plans if plan.followed or plan.inputs})
        keys = self._wanted.union(steps.needed_for(self._wanted & steps.plans.keys()))
        return [
            span
            for span in spans
            if not span["schedules"] or not keys.isdisjoint(map(self._view.key, span["schedules"]))
        ]

    def __iter__(self) -> Iterator[_Piece]:
        for count, piece in enumerate(self._all()):
            if count > MAX_PIECES:
                raise _too_much()
            if self._first <= (piece.coming.starts_at or piece.coming.firing) <= self._last:
                yield piece

    def _all(self) -> Iterator[_Piece]:
        alike: defaultdict[object, list[Plan]] = defaultdict(list)
        steps = {}
        for plan in sorted(self._plans, key=lambda plan: plan.name):
            if plan.followed or plan.rules.after or plan.rules.after_failure:
                steps[plan.key] = plan
            elif plan.key in self._wanted:
                yield from self._held(plan) if plan.blackouts else ()
                if (since := self._ahead.since(plan)) is not None and since < self._last:
                    in_blackouts = plan.blackouts and (plan.blackouts, plan.jitter, plan.policy)
                    own = (plan.moves or plan.one_offs) and plan.key
                    paused = plan.job in self._pauses and (plan.job, plan.policy)
                    alike[plan.timing, since, in_blackouts, own, paused].append(plan)
        for plans in alike.values():
            if course := self._ahead.course(plans[0]):
                pause = self._pauses.get(plans[0].job)
                for own_fate in self._of(plans[0], course, back=self._view.now if pause else 0.0):
                    coming = under_job_pause(plans[0], own_fate, pause)
                    yield _Piece(plans, coming, course.moved_from(coming.firing), course.business_date(coming.firing))
        if not self._wanted.isdisjoint(steps):
            yield from self._of_flows(self._ahead.flows(steps, self._pauses))

    def _held(self, plan: Plan) -> Iterator[_Piece]:
        for run, coming in self._ahead.held(plan):
            fate = under_job_pause(plan, coming, self._pauses.get(plan.job))
            yield _Piece([plan], fate, int(run.firing), run.business_date)

    def _of(self, plan: Plan, course: Course, others: Sequence[Blackouts] = (), back: float = 0.0) -> Iterator[Coming]:
        """Also those before the span that a blackout may put off into it. `back` looks further."""
        if (since := self._ahead.since(plan)) is None:
            return
        first = back or self._first
        if plan.blackouts or others:
            spells = (each.at(first - JUST) for each in (plan.blacked_out, *others))
            first = min([first, *(spell.start - plan.jitter for spell in spells if spell)])
        several = plan.rules.cadence == SEVERAL
        sum_until: Callable[[int], float] | None = self._sum_until if several else None
        for coming in ahead(plan, course, max(since, first - JUST), self._last, sum_until, others):
            if coming.last and coming.firings <= LISTED and coming.starts_at:
                yield from ahead(plan, course, coming.firing - 1, coming.last)
            else:
                yield coming

    def _sum_until(self, at: int) -> float:
        """The end of its day, unless the span begins or a job's pause ends before that."""
        end = datetime.combine(_day(at, self._zone) + timedelta(days=1), time(), self._zone).timestamp()
        others = (self._first, *(pause.ends_at for pause in self._pauses.values()))
        return min([end, *(each for each in others if each > at)]) - JUST

    def _of_flows(self, found: FlowsAhead) -> Iterator[_Piece]:
        graph, seen = found.flows, set[tuple[str, object]]()
        for key in graph.order:
            yield from self._held(graph.plans[key]) if key in self._wanted and not graph.is_root(key) else ()
            if not graph.is_root(key) or not (course := self._ahead.course(root := graph.plans[key])):
                continue
            whole = [graph.plans[each] for each in {*graph.together(key), *graph.needed_for([key])}]
            others = [read_blackouts(text) for text in {each.blackouts for each in whole} if text]
            # A pause or a move may put off a step until long after its root's firing.
            back = (
                self._view.now if any(each.held or each.one_offs or each.job in self._pauses for each in whole) else 0.0
            )
            held = [coming for _, coming in self._ahead.held(root)]
            for own in (*held, *self._of(root, course, others, back)):
                day, several = course.business_date(own.firing), root.rules.cadence == SEVERAL
                for step, coming in found.steps(key, own.firing).items():
                    plan, planned_at = graph.plans[step], course.moved_from(own.firing)
                    coming = coming._replace(firings=own.firings, last=own.last)
                    name: object = planned_at if several else day
                    put_off = coming.starts_at != own.starts_at and plan.blacked_out.at((coming.starts_at or 0) - JUST)
                    if several and put_off and plan.rules.catch_up == "latest":
                        name, coming = ("latest", coming.starts_at), coming._replace(firings=1, last=None)
                    is_own = step == key or not graph.is_root(step)
                    if is_own and step in self._wanted and (step, name) not in seen:
                        seen.add((step, name))
                        yield _Piece([plan], coming, planned_at, day)


def _order(piece: _Piece) -> tuple[float, int]:
    return piece.coming.starts_at or piece.coming.firing, piece.planned_at


def _waits_for(plan: Plan) -> list[str]:
    rules = plan.rules
    if not (rules.after or rules.signals or rules.approval):
        return []
    return [*rules.after, *(f"the signal {name}" for name in rules.signals), *["an approval"] * rules.approval]


def _job_pause(view: View, plan: Plan, starts_at: float | None) -> list[str]:
    if not (starts_at and view.job_pauses and (pause := pause_of(view, plan.job, starts_at))):
        return []
    return [
        f"the end of its job's pause, at {instant(round(pause.until))}" if pause.until else "its paused job's resume"
    ]


def _day(at: float, zone: ZoneInfo) -> date:
    return datetime.fromtimestamp(at, zone).date()


def _days(first: float, last: float, zone: ZoneInfo) -> Iterator[date]:
    return map(date.fromordinal, range(_day(first, zone).toordinal(), _day(last, zone).toordinal() + 1))


def _too_much() -> Refused:
    return Refused("that forecast is too long to list; give a shorter span, or search for some of the schedules")

"""Runs for a schedule's past firings."""

from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass, field
from datetime import date

import msgspec

from ...timetable import Timetable
from ..errors import Conflict, Refused
from ..flows import FlowRecords
from ..periods import Periods
from ..rules import transitions
from ..rules.backfill import split_stretch, still_standing, why_left_out
from ..rules.firing import firing_run
from ..rules.moves import Course
from ..rules.one_offs import read_one_offs
from ..rules.plan import Plan
from ..rules.run import Origin, Run
from ..rules.states import Hold, Trigger
from ..store import audit, plans, runs, undone, unfinished
from ..store.tables import key_of
from ..store.transaction import Later
from .flows import Advance, Asked
from .prepared import ask_prepared, take_back_for_request
from .requests import Requested
from .turn import Turn

FIRINGS_PER_TURN = 1000
CANCELS_PER_TURN = 2500
MAX_FIRINGS = 1_000_000


@dataclass(frozen=True, slots=True)
class Backfill:
    tenant: str
    actor: str
    name: str
    first: float
    last: float
    again: bool  # also the firings that have succeeded
    lost: frozenset[str]  # the ids of the lost runs that may be repeated
    dry_run: bool
    day: date | None = None  # in place of the span, for `flow run` and `flow rerun`
    asked: Asked | None = None  # of the steps that belong to this root's firings


@dataclass(slots=True)
class Backfilled:
    runs: list[str] = field(default_factory=list)
    left_out: Counter[str] = field(default_factory=Counter)  # by the reason
    through: float | None = None  # the last firing that was looked at

    def add(self, share: "Backfilled") -> None:
        self.runs += share.runs
        self.left_out += share.left_out
        self.through = share.through


def backfill_some(turn: Turn, request: Backfill, after: float | None) -> Backfilled:
    """One turn's share of a backfill: the first firings, or those `after` the last share."""
    asked = request.asked and request.asked.fresh()
    flow = FlowRecords(turn.tx, turn.catalog, [key_of(request.tenant, request.name)] if asked else [])
    requested = Requested(turn, request.tenant, request.name)
    plan, periods, params = requested.plan, requested.periods, requested.params({})
    if plan.timing is None:
        raise Conflict(f"the schedule {plan.name!r} has no `when`, and so no past firings; use `schedule run`")
    if plan.rules.window:
        raise Conflict(f"{plan.job} is a window, which cannot be opened in the past")
    course = Course(turn.catalog.timetable(turn.tx, plan.timing))
    firings = _next_firings(turn, plan, course.timetable, request, after)
    firings = firings[: max(1, FIRINGS_PER_TURN // len(flow.flows.together(plan.key)))] if asked else firings
    partners = periods.partners(plan, firings)
    prepared, stretches = ask_prepared(turn, [plan.key]), ask_stretches(turn, plan, partners)
    records = periods.records(plan, partners)
    why = _why_left_out(turn, plan, partners, records, request)
    own = firings if not asked or plan.key in asked.roots else []  # a rerun leaves the root that it follows alone
    done = Backfilled(left_out=Counter(filter(None, map(why.get, own))), through=max(firings, default=None))
    chosen = {firing: partners[firing] for firing in own if not why[firing]}
    known = [run for firing in firings if firing not in chosen for run in records[firing]]
    if chosen and not request.dry_run:
        take_back_for_request(turn, plan, prepared)
        if single_out(turn, plan, periods, chosen, stretches.get()):
            records = periods.records(plan, chosen)
    wanted = [_run_for(plan, course, firing, records[firing], params, request.actor) for firing in chosen]
    done.runs = [run.id for run in wanted]
    reason = asked.reason if asked else f"backfill by {request.actor}"
    for run in wanted:
        transitions.reopen(run, turn.now, reason, plan.rules, plan.past_pause(not asked or asked.named == plan.key))
        run.hold = run.hold if run.is_held else Hold.BACKFILL
    if asked:
        flow.ask((plan.key, flow.flows.firing_of(run)) for run in (*wanted, *known))
        flow.read()
    if wanted and not request.dry_run:
        turn.save([run for run in wanted if run.number])
        turn.add([run for run in wanted if not run.number])
        turn.wake([plan.key])
        turn.wake_flows(run for run in wanted if run.is_held or plan.followed)
        span = {"from": done.runs[0], "to": done.runs[-1], "runs": len(wanted)}
        turn.audit.append(
            audit.Entry(plan.tenant, request.actor, "schedule.backfill", plan.name, None, audit.text(span))
        )
    if asked:
        _carry_flow(Advance(turn, flow, asked), flow, wanted, known, request.dry_run)
        done.runs += asked.runs
        done.left_out += asked.left_out
    return done


def _carry_flow(advance: Advance, flow: FlowRecords, wanted: list[Run], known: list[Run], dry_run: bool) -> None:
    """Ask for the steps that belong to these runs of a root."""
    for run in wanted:
        flow.add(run)
    for run in (*wanted, *known):
        advance.firing(run.plan or "", flow.flows.firing_of(run))
    if not dry_run:
        advance.save()


def cancel_some(turn: Turn, tenant: str, actor: str, name: str) -> int:
    """Stop one turn's share of the runs that backfills have left unfinished in a schedule's flow, and count them."""
    plan = plans.find_plan(turn.tx, tenant, name)
    steps = FlowRecords(turn.tx, turn.catalog, [plan.key]).flows.whole(plan.key)
    asked = [unfinished.ask_backfilled(turn.tx, key, max(1, CANCELS_PER_TURN // len(steps))) for key in steps]
    found = [run for each in asked for run in each.get()]
    for run in found:
        transitions.stop(run, turn.now, f"its backfill was cancelled by {actor}")
    turn.save(found)
    if found:
        count = audit.text({"runs": len(found)})
        turn.audit.append(audit.Entry(tenant, actor, "schedule.cancel_backfill", name, None, count))
    return len(found)


def _next_firings(turn: Turn, plan: Plan, timetable: Timetable, request: Backfill, after: float | None) -> list[int]:
    # What the cursor has not passed yet is the clock's to fire.
    until = min(request.last, turn.now, turn.now if plan.next_at is None else plan.next_at - 1)
    if after is None:
        after = request.first - 0.001
        if (count := timetable.count_between(after, max(after, until))) > MAX_FIRINGS:
            raise Refused(f"that span has {count:,} firings, over the limit of {MAX_FIRINGS:,}; backfill it in parts")
    firings: list[int] = []
    firing = timetable.next_after(after)
    while firing is not None and firing <= until and len(firings) < FIRINGS_PER_TURN:
        firings.append(firing)
        firing = timetable.next_after(firing)
    return firings


def _why_left_out(
    turn: Turn,
    plan: Plan,
    partners: Mapping[int, Mapping[str, int]],
    records: Mapping[int, list[Run]],
    request: Backfill,
) -> dict[int, str | None]:
    why: dict[int, str | None] = {}
    pending = min(turn.now, plan.next_at or turn.now)  # one that has passed in a pause is not
    to_come = {move.kept.instead_of for move in plan.moved.coming if move.kept and move.at >= pending}
    moved = {each.at for each in read_one_offs(plan.one_offs) if each.to and each.to >= pending}
    moved |= {move.kept.instead_of for move in plan.moved.coming if move.kept and move.at in moved}
    for firing, own in records.items():
        # The firing's record may have been deleted.
        pruned = not own and min(partners[firing].values()) <= (plan.pruned_through or 0)
        # So may that of the run which it was skipped for.
        pruned = pruned or bool({id_ for run in own for id_ in run.came_from.stands_for} - {run.id for run in own})
        why[firing] = "still to run at its old time" if firing in to_come else None
        why[firing] = "moved to a time that is still to come" if firing in moved else why[firing]
        why[firing] = why[firing] or why_left_out(
            still_standing(own) if request.asked else own, pruned, request.again, request.lost
        )
    return why


def ask_stretches(turn: Turn, plan: Plan, partners: Mapping[int, Mapping[str, int]]) -> Later[list[tuple[Run, bool]]]:
    """The records of several missed firings that may include these, each with whether it is under an alert."""
    if not (instants := [at for own in partners.values() for at in own.values()]):
        return Later(list)
    found = runs.ask_missed_stretches(turn.tx, plan.tenant, plan.name, min(instants), max(instants))
    listed = undone.ask_stretches(turn.tx, plan.key)
    return Later(lambda: [(stretch, stretch.number in listed.get()) for stretch in found.get()])


def single_out(
    turn: Turn,
    plan: Plan,
    periods: Periods,
    partners: Mapping[int, Mapping[str, int]],
    stretches: list[tuple[Run, bool]],
) -> bool:
    """Give each of these firings that is counted in one of the stretches a record of its own. Tells whether any was."""
    split = False
    for stretch, in_sight in stretches:
        timing = periods.timing_of(plan, stretch) or ""
        inside = {own.get(timing, 0) for own in partners.values()}
        inside = {at for at in inside if stretch.planned_at <= at <= (stretch.through or 0)}
        if inside and (timetable := periods.pairings.timetable(timing)):
            parts, split = split_stretch(stretch, timetable, inside, turn.now), True
            for part in () if in_sight else (stretch, *parts):
                part.undone = None
            turn.save([stretch])
            turn.add(parts)
            plan.stretch = None if plan.stretch == stretch.number else plan.stretch
    plans.move_cursors(turn.tx, [plan])
    return split


def _run_for(plan: Plan, course: Course, firing: int, records: list[Run], params: str, actor: str) -> Run:
    """The firing's own record if it has one, and otherwise a new run."""
    new = firing_run(plan, course, firing, Trigger.BACKFILL)
    own = (run for run in records if run.firing == firing and run.trigger in (Trigger.SCHEDULE, Trigger.BACKFILL))
    run = next(own, new)
    run.planned_at = firing  # though it was moved
    run.trigger, run.job, run.params, run.timetable = Trigger.BACKFILL, plan.job, params, new.timetable
    run.policy = msgspec.structs.replace(new.rules, overlap="queue").to_text()  # one at a time, whatever the schedule's
    run.origin = Origin(actor=actor, stands_for=tuple(other.id for other in records if other is not run)).to_text()
    run.business_date, run.through, run.failures = new.business_date, None, 0
    return run

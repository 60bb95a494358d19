"""Fires the plans that are due, and makes the runs of those that soon will be."""

import math
from collections import defaultdict
from collections.abc import Callable, Container, Iterable, Mapping, Sequence
from functools import cache
from typing import NamedTuple

from ..periods import Periods
from ..rules import transitions
from ..rules.blackouts import gave_way, is_turning
from ..rules.firing import BACKLOG_RUNS, Fired, Moment, close_stretch, decide
from ..rules.gates import form_lines
from ..rules.lanes import Lane
from ..rules.passing_blackouts import gives_way, pass_blackouts
from ..rules.plan import ON_TIME, OUTAGE, PREPARE_SECONDS, Plan
from ..rules.run import Run, Unfinished
from ..rules.states import Hold, State, Trigger
from ..store import audit, fabric, plans, runs, unfinished
from ..store.alerts import Alert
from ..store.transaction import Later
from ..store.unfinished import Outline
from .batches import Batch
from .turn import Turn

PLANS_PER_TURN = 1000
FIRST_RUNS = BACKLOG_RUNS + 1  # of a plan, that are read to judge overlap
STOPS_PER_TURN = 50_000  # more than a change of definitions leaves to one turn
EXPIRY_DELAY = 2.0  # keeps the expiry of many one-shots out of the way of their runs
# What a plan begins to wait for may have come in a turn beside this one, which could not see that it waits.
SECOND_LOOK = 1.0
RETRY_SECONDS = 0.02  # for a plan that is due, and that another scheduler has


def fire_due(turn: Turn, batch: Batch) -> Later[float | None]:
    """Gives when the next plan has to be looked at."""
    turn.ask_sessions()
    due = plans.to_look_at(turn.tx, turn.now + PREPARE_SECONDS, batch.limit(PLANS_PER_TURN))
    batch.note(plan.key for plan in due)
    firing = [plan for plan in due if plan.next_at is not None]
    fire(turn, firing, ask_for_firing(turn, firing))
    ending = [plan for plan in due if plan.next_at is None]
    for plan in ending:
        _expire(turn, plan)
    plans.move_cursors(turn.tx, due)
    plans.save_states(turn.tx, ending)
    soonest = 0.0 if due else turn.now + RETRY_SECONDS
    return fabric.ask_look_at(turn.tx).then(lambda at: at if at is None else max(at, soonest))


def _expire(turn: Turn, plan: Plan) -> None:
    last_due = plan.accounted_through + plan.jitter
    if plan.state == "error":
        return
    if plan.prepared_at is not None and last_due + EXPIRY_DELAY > turn.now:
        plan.due_at = plan.look_at = last_due + EXPIRY_DELAY
        return
    plan.aim_at(None)
    set_state(turn, plan, "expired", "it has no firing left")


def set_state(turn: Turn, plan: Plan, state: str, reason: str | None) -> None:
    plan.state, plan.reason = state, reason
    turn.record_schedule_event(plan, state, reason)
    turn.begin_phase(plan, state)
    if state in ("expired", "error"):  # nobody asked for these, so no other entry tells of them
        turn.audit.append(
            audit.Entry(plan.tenant, audit.SCHEDULER, f"schedule.{state}", plan.name, None, audit.text(reason))
        )
    if state == "error":
        turn.alerts.append(Alert(plan.tenant, "error", plan.name, reason or "", channels=plan.rules.notify))
    elif state == "expired" and plan.timing:
        timetable = turn.catalog.timetable(turn.tx, plan.timing)
        if timetable.calendar and timetable.has_no_end:
            why = f"Its calendar {timetable.calendar.name} opens no further day for it; add days, or end it with `to`"
            turn.alerts.append(Alert(plan.tenant, "expired", plan.name, why, channels=plan.rules.notify))


class ForFiring(NamedTuple):
    """What firing some plans has to know beyond them."""

    first: Later[dict[str, list[Outline]]]
    unfinished: Later[dict[str, list[Unfinished]]]  # those of them that count for overlap
    taken: Later[defaultdict[str, dict[int, str]]]
    stretches: Later[dict[int, Run]]  # the records of missed firings that are still growing


def ask_for_firing(turn: Turn, of: Sequence[Plan]) -> ForFiring:
    first = unfinished.ask_first_of_plans(turn.tx, {plan.key: plan.unfinished_from for plan in of}, FIRST_RUNS)
    return ForFiring(
        first,
        _counted(turn, first, {plan.key for plan in of if not plan.held}),
        Periods(turn.tx, turn.catalog).ask_taken(of),
        runs.ask_finished(turn.tx, filter(None, (plan.stretch for plan in of))),
    )


def fire(turn: Turn, due: Sequence[Plan], known: ForFiring, *, editing: bool = False) -> None:
    """Decide the plans and store their runs. The caller stores the plans."""
    if not due:
        return
    reachable = turn.reachable()

    @cache
    def has_worker(tenant: str, job: str, labels: tuple[str, ...]) -> bool:
        """The runs of a paused job are made all the same, so that they wait and are not missed."""
        return turn.is_paused(tenant, job) or bool(turn.takers(Lane(tenant, job, 0, labels, False), reachable))

    moment = Moment(turn.now, turn.fabric.down_from, turn.fabric.down_until, editing, turn.is_paused)
    first, earlier, taken = known.first.get(), known.unfinished.get(), known.taken.get()
    fired = Fired()
    for plan in due:
        turn.tx.keep_alive()
        assert plan.timing is not None and plan.next_at is not None
        own = first.get(plan.key, ())
        since = [run.planned_at for run in own] if len(own) < FIRST_RUNS else [plan.unfinished_from]  # or may be more
        plan.unfinished_from = min(plan.fired_at, plan.next_at, *since)
        try:
            timetable = turn.catalog.timetable(turn.tx, plan.timing)
        except ValueError as error:  # newer zone or holiday data may have dropped a name
            plan.aim_at(None)
            set_state(turn, plan, "error", str(error))
            continue
        worker, lag = has_worker(plan.tenant, plan.job, plan.rules.on), plan.lag
        course, others = plan.course(timetable, taken.get(plan.key)), earlier.get(plan.key, [])
        if plan.blackouts and turn.has_reached(plan.due_at) and is_turning(plan.blacked_out, turn.now):
            turn.wake([plan.key])  # the serial turn that sees it begin or end may not see these runs yet
        if not (plan.blackouts and pass_blackouts(plan, course, others, worker, moment, fired)):
            decide(plan, course, others, worker, moment, fired)
        if plan.lag not in (ON_TIME, lag):
            plan.look_at = min(plan.look_at or math.inf, turn.now + SECOND_LOOK)
        if plan.state == "error":
            continue
        if not worker and plan.lag == OUTAGE != lag:
            turn.record_schedule_event(plan, "waiting_for_job", f"no live worker offers {plan.job}")
        elif worker and lag == OUTAGE != plan.lag:
            turn.record_schedule_event(plan, plan.state)
    store_fired(turn, fired, known.stretches.get())
    passed = [plan for plan in due if plan.moves and plan.moved.coming and plan.moved.coming[-1].at <= plan.fired_at]
    for plan in passed:
        plan.moves = plan.moved.after(plan.fired_at).to_text()
    plans.save_moves(turn.tx, passed)


def ask_unfinished(turn: Turn, keys: Iterable[str]) -> Later[dict[str, list[Unfinished]]]:
    return _counted(turn, unfinished.ask_first_of_plans(turn.tx, dict.fromkeys(keys, 0.0), FIRST_RUNS))


def _counted(
    turn: Turn, asked: Later[dict[str, list[Outline]]], unpaused: Container[str] = ()
) -> Later[dict[str, list[Unfinished]]]:
    """The first runs of each plan that count for overlap.

    Those that snooze or wait in their flows do not, nor does a backfill's run that is not on a worker yet, since it
    gives way. Those that a pause holds back do only if the plan is `unpaused`, and a later turn is to let them go.
    """

    def counted(key: str, rows: list[Outline]) -> list[Unfinished]:
        giving_way = [row for row in rows if row.trigger == Trigger.BACKFILL and row.state == State.WAITING]
        if giving_way:
            turn.wake([key])
        last = Hold.PAUSE if key in unpaused else Hold.OVERLAP
        counting = (row for row in rows if row.hold <= last and row.hold != Hold.SNOOZE)
        return [Unfinished(row.id, row.trigger, row.planned_at) for row in counting if row not in giving_way]

    return asked.then(lambda found: {key: counted(key, rows) for key, rows in found.items()})


def store_fired(turn: Turn, fired: Fired, stretches: Mapping[int, Run] | None = None) -> None:
    """`stretches` has the records of missed firings that may grow."""
    new_records = _grow_stretches(turn, fired.missed, stretches or {})
    made = turn.number(new_records + fired.runs)
    form_lines(made)
    turn.save(made, new=True)
    for plan, record, _ in fired.missed:
        # It goes on only if the next firing follows it directly.
        plan.stretch = record.number if plan.lag == OUTAGE and plan.fired_at == record.through else None
    turn.wake(run.plan for run in made if run.hold == Hold.OVERLAP and not run.finished)
    turn.wake_flows(run for run in made if run.leads or run.is_held)
    if fired.overtaken:
        _skip_overtaken(turn, fired)
    if successors := dict(fired.replaced):
        found = unfinished.ask_of_plans(turn.tx, list(successors), STOPS_PER_TURN).get()
        # A backfill is not replaced, nor is a run that waits in its flow.
        others = (run for run in found if run.id != successors[run.plan or ""])
        older = [run for run in others if run.trigger != Trigger.BACKFILL and not run.is_held]
        stop_runs(turn, older, lambda run: f"run {successors[run.plan or '']} replaces it")


def _skip_overtaken(turn: Turn, fired: Fired) -> None:
    skipped = []
    for run in unfinished.ask_held_back(turn.tx, list(fired.overtaken), STOPS_PER_TURN).get():
        plan, spell, planned_at = fired.overtaken[run.plan or ""]
        if run.planned_at < planned_at and gives_way(plan, run):
            run.move(State.SKIPPED, turn.now, gave_way(spell))
            skipped.append(run)
    turn.save(skipped)


def stop_runs(turn: Turn, chosen: Iterable[Run], reason: Callable[[Run], str]) -> None:
    """A window's closing is never called off."""
    stopped = [run for run in chosen if run.trigger != Trigger.CLOSE]
    for run in stopped:
        transitions.stop(run, turn.now, reason(run))
    turn.save(stopped)


def _grow_stretches(
    turn: Turn, missed: Sequence[tuple[Plan, Run, int | None]], earlier: Mapping[int, Run]
) -> list[Run]:
    """A stretch of missed firings is one record, however many turns it takes to find them. Gives the new records."""
    new, grown = [], []
    for _, record, number in missed:
        cause = record.reason or ""
        stretch = earlier.get(number or 0)
        if stretch is not None and stretch.state == State.MISSED and stretch.through is not None:
            stretch.firings += record.firings
            stretch.through, record.number = record.through, stretch.number
            close_stretch(stretch, cause, turn.now)
            grown.append(stretch)
        else:
            close_stretch(record, cause, turn.now)
            new.append(record)
    turn.save(grown)
    return new

"""Makes a backup safe to go on from. Nothing that may have run or been stopped after it is run unasked."""

from collections.abc import Callable, Collection
from dataclasses import dataclass, field
from functools import partial
from typing import TypeVar

from sqlalchemy import delete, select, update

from ..catalog import Catalog
from ..periods import Periods
from ..rules.firing import Fired
from ..rules.plan import ON_TIME
from ..rules.run import instant_text
from ..rules.states import State, Trigger
from ..rules.undone import message
from ..store import (
    audit,
    bulk_actions,
    fabric,
    families,
    floors,
    flows,
    gates,
    history,
    marks,
    plans,
    records,
    runs,
    search,
    tables,
    undone,
)
from ..store.alerts import Alert
from ..store.bulk import Insert, among
from ..store.transaction import Tx
from ..turn.batches import Batch
from ..turn.firing import store_fired
from ..turn.prepared import take_back_after_outage
from ..turn.sessions import give_up, keep_locks
from ..turn.steps import AT_ONCE, SERIAL_STEPS, take_turn
from ..turn.turn import Context, Turn
from .carried_runs import CarriedRuns, carry_runs
from .carried_stops import ACTOR, CarriedStops, carry_blackouts, carry_one_offs, carry_stops
from .held_firings import hold_next, hold_passed, match_work
from .replaced import Replaced

T = TypeVar("T")

# Counters are moved to this multiple of the clock. No fabric counts as fast, so they pass any value that was ever used.
COUNTS_PER_SECOND = 100_000
STEPS_AHEAD = 1000  # of each run's event sequence, and one more for each second since the backup
RUNS_AT_ONCE = 5000
NUMBERS = 10**7  # for the records that a restore makes
AUDITED = 100  # of each list

LOST = "it was unfinished when a backup was restored"
DELAYED = "held after a restore, as it may have been cancelled since the backup; a retry runs it at its time"


@dataclass(slots=True)
class Held:
    """What a restore has carried over, and what it holds for a person. Schedules and runs are named as tenant/name."""

    taken_at: float  # the backup's last turn
    informed: bool  # the replaced database told what happened after that
    carried: int = 0  # runs
    stopped: dict[str, str] = field(default_factory=dict)  # schedules, and how
    cancelled: list[str] = field(default_factory=list)
    retimed: list[str] = field(default_factory=list)  # schedules that are back on an earlier timetable
    skipped: dict[str, str] = field(default_factory=dict)  # coming firings, each with the run for its period
    missed: dict[str, int] = field(default_factory=dict)  # how many firings of each schedule
    lost_runs: list[str] = field(default_factory=list)
    held_runs: list[str] = field(default_factory=list)  # whose time is still to come

    @property
    def firings(self) -> int:
        return sum(self.missed.values())

    @property
    def lost(self) -> int:
        return len(self.lost_runs)


def hold_doubtful_work(
    tx: Tx, old: Tx | None, *, now: float, source: str, revoked: Collection[str], hold_ahead: bool
) -> Held:
    """`old` is the database that is replaced, and `revoked` has the ids of tokens that must not come back to life.

    With `hold_ahead`, work that is still to come is held too, unless `old` shows what became of it.
    """
    context, replaced = Context(Catalog({}), lease=0), Replaced(old, tx) if old else None
    tx.now = now
    hold = partial(_hold, replaced=replaced, context=context, source=source, hold_ahead=hold_ahead)
    held = _take_turn(tx, context, hold)
    while due := [step for step in SERIAL_STEPS if step.due_at(fabric.ask_pending(tx).get()) == AT_ONCE]:
        _take_turn(tx, context, lambda turn: due[0].take(turn, Batch()))
    _revoke_access(tx, revoked, old if replaced and replaced.follows_on else None)
    tx.execute(delete(tables.schedulers))  # or those of the backup would pass for live ones
    return held


def _take_turn(tx: Tx, context: Context, step: Callable[[Turn], T]) -> T:
    """All of a restore happens at one instant. A long turn would look to the next as if the clock had gone back."""
    answer = take_turn(tx, context, step, serial=True, careful=True).answer
    tx.execute(update(tables.fabric).values(turned_at=tx.now))
    return answer


def _hold(turn: Turn, replaced: Replaced | None, context: Context, source: str, hold_ahead: bool) -> Held:
    tx, state = turn.tx, turn.fabric
    state.down_from, state.down_until, state.turned_at = state.turned_at, tx.now, tx.now
    state.floors_at = tx.now
    floors.drop(tx)
    tx.execute(update(tables.plans).values(unfinished_from=0))
    take_back_after_outage(turn)
    bulk_actions.cancel_all(tx)  # what they had yet to retry may have run since
    search.forget(tx)  # runs are carried over by other ways than a turn's
    ahead = max(tx.value(select(tables.fabric.c.last_run)), int(tx.now * COUNTS_PER_SECOND))
    done = carry_runs(tx, replaced, ahead) if replaced else CarriedRuns()
    stops = carry_stops(tx, replaced) if replaced else CarriedStops()
    informed = bool(replaced and replaced.follows_on)
    if replaced and informed:
        carry_one_offs(tx, replaced, Periods(tx, turn.catalog).pairings)
        marks.mark(tx, dict.fromkeys(carry_blackouts(tx, replaced)))
    held = Held(state.down_from, informed, done.count, stops.stopped, done.cancelled, stops.retimed)
    _jump_ahead(tx, max(ahead, done.last_number), held.taken_at)
    context.numbers.add(fabric.reserve_numbers(tx, NUMBERS).get())
    undone.settle(tx, undone.ask_of_runs(tx, done.settled).get())
    for run in runs.load(tx, done.undone).values():
        if run.finished:
            turn.note_trouble(run, done.undone[run.number], message(run))

    _hold_firings(turn, held, done, stops, hold_ahead and not informed)
    _lose_runs(turn, held, done.waiting if informed else () if hold_ahead else None, done.held if informed else ())
    give_up(turn, lambda _: True, LOST)
    marks.mark(tx, dict.fromkeys(stops.stopped) | dict(stops.halts))
    turn.wake(done.work)
    gates.reconsider_all(tx)  # the runs that they waited for may be missing, or have ended outside a turn
    families.wake_all(tx)
    flows.wake_all(tx, list(tx.values(select(tables.needs.c.plan).distinct())))
    _report(turn, held, source)
    return held


def _report(turn: Turn, held: Held, source: str) -> None:
    counts = {
        "Schedules that stay stopped": len(held.stopped),
        "Firings since then, held as missed": held.firings,
        "Unfinished runs that are now lost": held.lost,
        "Coming runs that are held": len(held.held_runs),
    }
    why = [f"The database was restored to {instant_text(held.taken_at)}"]
    why += [f"{what}: {count:,}" for what, count in counts.items() if count]
    why += [] if held.informed else ["What was paused or stopped after that is not known"]
    turn.alerts.append(Alert(tables.SYSTEM_TENANT, "restored", "database", ". ".join(why)))
    lists = {
        "stopped": held.stopped,
        "cancelled": held.cancelled,
        "missed": held.missed,
        "lost": held.lost_runs,
        "held": held.held_runs,
    }
    after = {"file": source} | {name: list(items)[:AUDITED] for name, items in lists.items() if items}
    turn.audit.append(audit.Entry(tables.SYSTEM_TENANT, ACTOR, "store.restore", "database", None, audit.text(after)))


def _revoke_access(tx: Tx, token_ids: Collection[str], later: Tx | None) -> None:
    """`later` is the same fabric's database from after the backup, whose grants are the ones that still count."""
    c = tables.tokens.c
    revoke = update(tables.tokens).where(among(c.id, "ids"), c.revoked_at.is_(None))
    tx.execute(revoke.values(revoked_at=tx.now), ids=list(token_ids))
    tx.execute(delete(tables.sign_ins))
    tx.execute(delete(tables.logins))
    if later:
        grants, tenants = tables.grants, list(tx.values(select(tables.tenants.c.name)))
        rows = later.rows(select(grants).where(among(grants.c.tenant, "tenants")), tenants=tenants)
        tx.execute(delete(grants))
        Insert(grants)(tx, list(map(tuple, rows)))


def _jump_ahead(tx: Tx, ahead: int, taken_at: float) -> None:
    """Observers drop events whose id they have seen, and have seen those that followed the backup."""
    tx.execute(update(tables.fabric).values(last_run=ahead))
    while history.advance(tx, after=0).moved:
        pass
    position = max(ahead, tx.value(select(tables.publisher.c.last_position)))
    tx.execute(update(tables.publisher).values(position=position, last_position=position, holder="", held_until=0))
    steps = STEPS_AHEAD + max(0, int(tx.now - taken_at))
    for table in (tables.runs, tables.live):
        tx.execute(update(table).values(sequence=table.c.sequence + steps))


def _hold_firings(turn: Turn, held: Held, done: CarriedRuns, stops: CarriedStops, doubt_next: bool) -> None:
    tx, periods, fired = turn.tx, Periods(turn.tx, turn.catalog), Fired()
    # A timetable that this release cannot read never fires: a turn puts it in error.
    timed = records.plans.where(tx, tables.plans.c.timing.is_not(None))
    timetables = {plan.key: each for plan in timed if (each := periods.pairings.timetable(plan.timing or ""))}
    timed, timings = [plan for plan in timed if plan.key in timetables], plans.ask_timings(tx, done.work).get()
    spans = {
        plan.key: match_work(plan, done.work[plan.key], periods.pairings, timings[plan.key], turn.now)
        for plan in timed
        if plan.key in done.work
    }
    taken = periods.ask_taken(timed).get()
    for plan in timed:
        if turn.has_reached(plan.due_at) and plan.next_at is not None:
            plan.fired_at, plan.prepared_at, plan.lag, plan.stretch = plan.accounted_through, None, ON_TIME, None
        course = plan.course(timetables[plan.key], taken[plan.key])
        hold_passed(plan, course, [*spans.get(plan.key, ()), *stops.idle[plan.key]], turn.now, fired)
        carried = {each.id for each in done.work.get(plan.key, ())}
        for move in plan.moved.after(turn.now).coming:
            held.skipped |= {f"{plan.key} at {instant_text(move.at)}": id_ for id_ in move.runs if id_ in carried}
        if doubt_next and plan.tenant != tables.SYSTEM_TENANT and (run := hold_next(plan, course.timetable, turn.now)):
            fired.runs.append(run)
            held.held_runs.append(tables.key_of(run.tenant, run.id))
    for run in (*fired.runs, *(record for _, record, _ in fired.missed)):
        if run.plan and run.state not in (State.LOST, State.SKIPPED):
            run.losses = int(run.leads)  # it may have run, so it is no failure for `after_failure` to follow
            held.missed[run.plan] = held.missed.get(run.plan, 0) + run.firings
    store_fired(turn, fired)
    plans.move_cursors(tx, timed)
    plans.save_moves(tx, timed)


def _lose_runs(turn: Turn, held: Held, still_wanted: Collection[int] | None, never_begun: Collection[int]) -> None:
    """Give up the unfinished runs, but for windows' closings, which are safe to repeat.

    A run whose time has not come goes on if it is `still_wanted`, which None says of all. So does one that is
    known to have `never_begun`, in a flow or a family.
    """
    c, doubtful = tables.live.c, {}
    unfinished = select(c.number, c.state, c.ready_at).where(c.trigger != Trigger.CLOSE)
    for number, state, ready_at in turn.tx.rows(unfinished):
        if state == State.WAITING and number in never_begun:
            continue
        if state != State.WAITING or ready_at <= turn.now:
            doubtful[number] = LOST
        elif still_wanted is not None and number not in still_wanted:
            doubtful[number] = DELAYED
    numbers = list(doubtful)
    for first in range(0, len(numbers), RUNS_AT_ONCE):
        lost = list(runs.load(turn.tx, numbers[first : first + RUNS_AT_ONCE]).values())
        keep_locks(turn, [run for run in lost if run.state != State.WAITING])
        for run in lost:
            run.losses += 1
            run.move(State.LOST, turn.now, doubtful[run.number], None if run.state == State.WAITING else "lost")
            (held.lost_runs if run.reason == LOST else held.held_runs).append(tables.key_of(run.tenant, run.id))
        turn.save(lost)

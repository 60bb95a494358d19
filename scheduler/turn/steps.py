"""The steps that a scheduler takes, each in a turn of its own, and what begins and ends every turn.

Runs go their way through *parallel* turns, of which any number are under way at once. Each locks only its own rows.

    enqueue     stores requests, and starts those that find a worker free      enqueues.py
    fire        makes the runs of the plans that are due                       firing.py
    work        takes in workers' reports, and binds waiting runs              below

The rest is done in *serial* turns, one at a time across all schedulers.

    tick        watches the clock and the workers' leases                      clock.py
    an act      what one person asks for                                       acts.py, backfill.py, flow_acts.py
    the steps in `SERIAL_STEPS`
"""

import time
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Generic, NamedTuple, TypeVar

from ..rules.lanes import Head, earliest
from ..store import alerts, audit, fabric, follow_ups, history, plans, successes, waiting
from ..store.fabric import Pending
from ..store.just_bound import JustBound
from ..store.set_aside import Step
from ..store.transaction import Later, Tx
from .batches import Batch
from .blackouts import turn_blackouts
from .bulk_actions import move_share
from .deadlines import check_deadlines
from .dispatch import Dispatch, Dispatched, Queues
from .endings import gates_of, wind_up
from .families import advance_families
from .flow_news import advance_woken
from .follow_up import follow_up
from .holds import arrange_woken, expire_kept_locks
from .limits import release_locks
from .replanning import replan_marked
from .reports import Reports
from .sessions import Registration, open_sessions
from .turn import Context, Turn
from .updates import Heard

T = TypeVar("T")
Answer = TypeVar("Answer", covariant=True)

AT_ONCE = 0.0
TICK_SECONDS = 0.9  # the longest that a scheduler goes without looking at the database


class SerialStep(NamedTuple):
    name: Step
    take: Callable[[Turn, Batch], None]
    due_at: Callable[[Pending], float | None]


def _at_once(waits: bool) -> float | None:
    return AT_ONCE if waits else None


# In this order, so that a change or a halt is in force before any run is let go.
SERIAL_STEPS = (
    SerialStep(Step.REPLANNING, replan_marked, lambda pending: _at_once(pending.marks)),
    SerialStep(Step.BLACKOUTS, turn_blackouts, lambda pending: pending.blackout_turns_at),
    SerialStep(Step.DEADLINES, check_deadlines, lambda pending: pending.check_at),
    SerialStep(Step.KEPT_LOCKS, expire_kept_locks, lambda pending: pending.unlock_at),
    SerialStep(Step.FOLLOW_UPS, follow_up, lambda pending: _at_once(pending.follow_ups)),
    SerialStep(Step.FAMILIES, advance_families, lambda pending: _at_once(pending.families)),
    SerialStep(Step.FLOWS, advance_woken, lambda pending: _at_once(pending.flows)),
    SerialStep(Step.HOLDS, arrange_woken, lambda pending: _at_once(pending.wakes)),
    SerialStep(Step.BULK_ACTIONS, move_share, lambda pending: _at_once(pending.bulk)),
)


@dataclass(slots=True)
class Work:
    """What a turn for workers is given."""

    registrations: list[Registration] = field(default_factory=list)
    reports: list[Heard] = field(default_factory=list)
    queues: Queues | None = None  # None while the bus is down: what is bound then is only kept from other schedulers
    scan: bool = False  # look for lanes that this scheduler does not know of


class Worked(NamedTuple):
    put_off: list[Heard]  # another turn had their sessions
    dispatched: Later[Dispatched]
    scan: waiting.Scan | None


def work(turn: Turn, given: Work, just_bound: JustBound) -> Worked:
    """Reports and dispatch ask side by side, so together they take five round trips at most."""
    reports = Reports(turn, given.reports, just_bound)
    scanning = waiting.ask_scan(turn.tx) if given.scan else None
    locked = reports.hear(open_sessions(turn, given.registrations))
    scan = scanning.get() if scanning else None
    dispatch = Dispatch(turn, given.queues, scan.heads if scan else None, locked, reports.runs)
    applied = reports.apply()
    ended = reports.plain_endings(applied) if dispatch.may_meet_gates(applied.changed) else None
    if ended is not None:
        dispatch.ask_gates(gates_of(ended), unwritten=ended)
        turn.tx.send_ahead(answer=True)  # the database finds who is next while the reports are stored
    unsent = reports.store(applied)
    wound_up = wind_up(turn, reports.watched(), binding=True)
    if ended is None:
        dispatch.ask_gates(wound_up.unlocked | unsent.unlocked)
    successes.note(turn.tx, wound_up.succeeded)
    dispatched = dispatch.bind(wound_up, unsent)
    just_bound.keep(turn.tx, dispatch.bound)
    return Worked(reports.put_off, dispatched, scan)


@dataclass(frozen=True, slots=True)
class Taken(Generic[Answer]):
    """A turn that is committed."""

    turn: Turn
    answer: Answer
    heads: dict[str, Head]  # of the runs that it left waiting for a worker
    pending: Later[Pending] | None  # as it was at the commit, if the turn may have added to it


def take_turn(tx: Tx, context: Context, step: Callable[[Turn], T], serial: bool, careful: bool) -> Taken[T]:
    turn = Turn(tx, context, careful)
    answer = step(turn)
    heads = close(turn)
    if serial:
        turn.fabric.turned_at = turn.now + time.monotonic() - tx.began  # a long turn is no outage
        fabric.save(tx, turn.fabric)
    added = turn.left_work or turn.follow_ups or turn.wakes
    return Taken(turn, answer, heads, fabric.ask_pending(tx) if serial or added else None)


def close(turn: Turn) -> dict[str, Head]:
    """Write what the step left to be written once. Gives the heads of the runs that it left waiting for a worker."""
    tx = turn.tx
    active = alerts.ask_active(tx, {alert.identity[0] for alert in turn.alerts})
    heads, unlocked, *_ = wind_up(turn)
    if unlocked:
        release_locks(turn, unlocked)
        heads = earliest(heads, wind_up(turn).heads)
    alerts.raise_all(tx, turn.alerts, active.get())
    plans.put_phases(tx, list(turn.phases.values()))
    audit.record(tx, turn.audit)
    follow_ups.add(tx, turn.follow_ups)
    follow_ups.wake(tx, list(turn.wakes))
    history.append(tx, turn.news.events)
    for id_, command in turn.news.commands.items():
        if (command.starts or command.committed) and id_ in turn.sessions:
            command.void_through = turn.sessions[id_].void_through
    return heads

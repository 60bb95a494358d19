"""One turn, from the messages that came in to the commands that go out."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

from sqlalchemy import select

from ...broker.messages import Probe, Report
from ...timetable import format_duration
from ..catalog import Catalog
from ..errors import Refused
from ..rules.firing import SETTLE_SECONDS
from ..store import tables
from ..store.alerts import Alert
from ..store.bulk import first_value
from ..store.transaction import Tx
from .dispatch import BIND_AHEAD, dispatch
from .firing import NEXT_LOOK, fire_due, take_back_after_outage
from .replanning import NEWEST_MARK, replan_marked
from .reports import take_reports
from .sequels import follow_up
from .sessions import Admission, admit, take_probes, welcome
from .timers import NEXT_CHECK, check_deadlines
from .turn import Fabric, Turn

TICK_SECONDS = 0.9  # the longest that a scheduler goes without a turn
OUTAGE_SECONDS = 3.0
CLOCK_STEP_SECONDS = 1.0

Act = Callable[[Turn], Any]  # it may raise `Refused`, but only before it has changed anything that matters

_TIMES = (NEXT_LOOK.scalar_subquery(), NEXT_CHECK.scalar_subquery(), NEWEST_MARK.scalar_subquery())
_PENDING = select(*_TIMES)
_OPENING = select(
    *_TIMES,
    select(tables.publisher.c.position).scalar_subquery(),
    first_value(tables.schedules.c.paused_until).scalar_subquery(),
    *(tables.fabric.c[name] for name in Fabric.__struct_fields__),
)


@dataclass(slots=True)
class Work:
    """What a turn is given."""

    admissions: list[Admission] = field(default_factory=list)
    reports: list[tuple[Report, str | None]] = field(default_factory=list)  # each with its broker user
    probes: list[Probe] = field(default_factory=list)
    acts: list[Act] = field(default_factory=list)
    connected: bool = True  # to the bus; what is bound or offered without it would only be kept from other schedulers


@dataclass(slots=True)
class Taken:
    """What came of a turn."""

    turn: Turn
    answers: list[Any]  # for each act, its result or its refusal
    unpublished: bool  # history waits in the outbox
    pause_over: bool


def take_turn(tx: Tx, catalog: Catalog, lease: float, work: Work, previous: Tx | None) -> Taken:
    """`previous` is this scheduler's last turn."""
    look_at, check_at, marked, published, pause_ends, *fabric = tx.row(_OPENING)
    turn = Turn(tx, Fabric(*fabric), catalog, lease)
    now = turn.now
    _watch_the_clock(turn, previous)

    # Reports come first, so that overlap is judged on what has really finished.
    admit(turn, work.admissions)
    take_reports(turn, work.reports)
    take_probes(turn, work.probes)
    follow_up(turn)
    answers = [_try(act, turn) for act in work.acts]
    if marked is not None:
        replan_marked(turn, marked)
    if look_at is not None and look_at <= now:
        fire_due(turn)
    if check_at is not None and check_at <= now:
        check_deadlines(turn)
    follow_up(turn)
    if work.connected:
        dispatch(turn)

    if (
        work.admissions
        or work.acts
        or turn.events
        or marked is not None
        or min(look_at or now + 1, check_at or now + 1) <= now
    ):
        look_at, check_at, marked = tx.row(_PENDING)
    for instant in (look_at, check_at, None if marked is None else now, now + TICK_SECONDS):
        turn.wake_by(instant)
    turn.close()
    return Taken(turn, answers, published < turn.fabric.last_position, pause_ends is not None and pause_ends <= now)


def _try(act: Act, turn: Turn) -> Any:
    try:
        return act(turn)
    except Refused as refusal:
        return refusal


def _watch_the_clock(turn: Turn, previous: Tx | None) -> None:
    fabric, tx, now = turn.fabric, turn.tx, turn.now
    if now - fabric.turned_at > OUTAGE_SECONDS:  # which is also what a clock stepped forward looks like
        fabric.down_from, fabric.down_until = fabric.turned_at, now
        fabric.probing_since = now  # the heartbeats of that time may still be held by another scheduler
        take_back_after_outage(turn)
        turn.wake_by(now)
        for session in turn.sessions:
            turn.command(session).offer = True
    elif fabric.turned_at - now > CLOCK_STEP_SECONDS:
        fabric.down_from = fabric.down_until = min(fabric.down_until, now - SETTLE_SECONDS)
        fabric.probed_at = fabric.probing_since = now
        fabric.bound_until = min(fabric.bound_until, now + BIND_AHEAD)
        for present in turn.sessions.values():
            present.seen_at = min(present.seen_at, now)
            turn.touch(present)
            welcome(turn, present)
    if previous is not None:
        least, most = tx.asked - previous.began, tx.began - previous.asked
        passed = now - previous.now
        if not least - CLOCK_STEP_SECONDS < passed < most + CLOCK_STEP_SECONDS:
            step = passed - (least + most) / 2
            why = f"The clock stepped {'forward' if step > 0 else 'back'} by {format_duration(round(abs(step)))}"
            turn.alerts.append(Alert(tables.SYSTEM_TENANT, "clock", "clock", why))

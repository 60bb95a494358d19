"""The tick. It notices that no scheduler has taken a turn for a while, that the clock has stepped, or a lost worker."""

from collections.abc import Sequence

from ...broker.messages import Probe
from ...timetable import format_duration
from ..rules.firing import SETTLE_SECONDS
from ..store import fabric, floors, sessions, set_aside
from ..store.alerts import Alert
from ..store.fabric import Peer
from ..store.tables import SYSTEM_TENANT
from ..store.transaction import Tx
from .prepared import take_back_after_outage
from .sessions import lock_sessions, take_probes, wake_plans_for
from .turn import CLOCK_STEP_SECONDS, OUTAGE_SECONDS, Turn

FORGET_SECONDS = 60.0  # a scheduler that has been silent for this long is gone


def tick(turn: Turn, probes: Sequence[Probe], own: Peer, previous: Tx | None) -> list[Peer]:
    """Gives the other schedulers that are live. `previous` is this one's last tick."""
    tx = turn.tx
    peers = fabric.ask_peers(tx)
    if probes:
        turn.ask_sessions()
    state, now = turn.fabric, tx.now
    last_turn, state.turned_at = state.turned_at, now
    if now - last_turn > OUTAGE_SECONDS:  # which is also what a clock stepped forward looks like
        _end_outage(turn, last_turn)
    elif now - last_turn < -CLOCK_STEP_SECONDS:
        _step_back(turn)
    else:  # otherwise probing has only just begun again
        take_probes(turn, probes)
    if previous is not None:
        _alert_if_stepped(turn, previous)
    if now - state.floors_at >= floors.PERIOD:
        floors.advance(tx, state.floors_at)
        state.floors_at = now
    set_aside.release_due(tx)
    fabric.note_peer(tx, own._replace(seen_at=now), known=any(peer.id == own.id for peer in peers.get()))
    others = [peer for peer in peers.get() if peer.id != own.id]
    fabric.forget_peers(tx, (peer.id for peer in others if abs(now - peer.seen_at) > FORGET_SECONDS))
    return [peer for peer in others if abs(now - peer.seen_at) <= 2 * OUTAGE_SECONDS]


def _end_outage(turn: Turn, since: float) -> None:
    state, now = turn.fabric, turn.now
    state.down_from, state.down_until = since, now
    state.probing_since = now  # the heartbeats of that time may still be held by another scheduler
    turn.ask_sessions()
    take_back_after_outage(turn)
    for session in turn.sessions:
        turn.command(session).offer = True


def _step_back(turn: Turn) -> None:
    """Pull back the instants that now lie in the future."""
    state, now = turn.fabric, turn.now
    state.down_from = state.down_until = min(state.down_until, now - SETTLE_SECONDS)
    state.probed_at = state.probing_since = state.floors_at = now
    floors.drop(turn.tx)
    present = lock_sessions(turn, lambda _: True).get()
    for session in present:
        session.seen_at = min(session.seen_at, now)
        wake_plans_for(turn, session)
    sessions.save(turn.tx, present)


def _alert_if_stepped(turn: Turn, previous: Tx) -> None:
    """The monotonic clock bounds the time that really passed between the two readings."""
    least, most = turn.tx.asked - previous.began, turn.tx.began - previous.asked
    passed = turn.now - previous.now
    if not least - CLOCK_STEP_SECONDS < passed < most + CLOCK_STEP_SECONDS:
        step = passed - (least + most) / 2
        why = f"The clock stepped {'forward' if step > 0 else 'back'} by {format_duration(round(abs(step)))}"
        turn.alerts.append(Alert(SYSTEM_TENANT, "clock", "clock", why))

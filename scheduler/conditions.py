"""Alerts for conditions that last: each is raised when it begins, and recovers when it ends."""

from collections.abc import Container, Iterator
from datetime import UTC, date, datetime, timedelta
from typing import Any

from sqlalchemy import Double, and_, bindparam, func, or_, select, text

from ..timetable import format_duration
from .catalog import Catalog
from .rules.lanes import Lane, read_lane
from .rules.policy import read_policy
from .rules.run import instant_text
from .store import alerts, records
from .store.alerts import Alert
from .store.bulk import among
from .store.tables import alerts as alerts_table
from .store.tables import calendars, fabric, key_of, plans, successes
from .store.transaction import Tx
from .turn.dispatch import lane_heads
from .turn.steps import OUTAGE_SECONDS
from .turn.turn import Turn, takers

KINDS = ["no_worker", "backlog", "stale", "calendar"]
CALENDAR_WARNING = timedelta(days=60)
PATIENCE_SECONDS = 5.0  # a worker that restarts is not worth an alert
MAX_AT_ONCE = 1000

_ACTIVE = select(alerts_table).where(among(alerts_table.c.kind, "kinds"), alerts_table.c.recovered_at.is_(None))
_c, _now = plans.c, bindparam("now", type_=Double)
_DOWN = select(fabric.c.down_until, fabric.c.turned_at)
_PARKED = (
    select(_c.tenant, _c.job, _c.policy)
    .where(text("lag <> 0 AND lag = 1"), or_(_c.stretch.is_not(None), _c.due_at <= bindparam("since")))
    .distinct()
)
_BACKLOGGED = select(_c.tenant, _c.name, _c.next_at, _c.policy).where(text("lag <> 0 AND lag = 2"))
_STALE = (
    select(_c.tenant, _c.name, _c.stale_after, _c.policy)
    .outerjoin(successes, successes.c.key == _c.key)
    .where(_c.stale_after.between(0, _now))  # without statistics, `IS NOT NULL` would be taken to match every plan
    .where(func.coalesce(successes.c.at, 0) + _c.stale_after <= _now)
    .where(or_(and_(_c.state != "paused", _c.active_since + _c.stale_after <= _now), _c.state == "error"))
)
_RUNNING_OUT = select(calendars.c.key).where(calendars.c.valid_until <= bindparam("limit"))


def find_changes(tx: Tx, catalog: Catalog, lease: float) -> tuple[list[Alert], list[Any]]:
    """The conditions that have begun, and the alerts of those that have ended."""
    active = {(row.key, row.kind): row for row in tx.rows(_ACTIVE, kinds=KINDS)}
    found = [*_without_worker(tx, catalog, lease, active), *_backlogs(tx), *_stale(tx), *_running_out(tx)]
    present = {(key_of(alert.tenant, alert.subject), alert.kind): alert for alert in found}
    begun = [alert for key, alert in present.items() if key not in active]
    return begun[:MAX_AT_ONCE], [row for key, row in active.items() if key not in present][:MAX_AT_ONCE]


def store_changes(turn: Turn, begun: list[Alert], ended: list[Any]) -> None:
    """Another scheduler may have noticed the same a moment ago."""
    active = {(row.key, row.kind) for row in turn.tx.rows(_ACTIVE, kinds=KINDS)}
    turn.alerts += [alert for alert in begun if (key_of(alert.tenant, alert.subject), alert.kind) not in active]
    alerts.recover(turn.tx, [row for row in ended if (row.key, row.kind) in active])


def _without_worker(tx: Tx, catalog: Catalog, lease: float, active: Container[tuple[str, str]]) -> Iterator[Alert]:
    since = tx.now - min(PATIENCE_SECONDS, lease)
    down_until, turned_at = tx.row(_DOWN)
    just_back = down_until > since or tx.now - turned_at > OUTAGE_SECONDS  # this may come before the first turn
    waiting = [
        (Lane(tenant, job, 0, read_policy(policy).on, False), read_policy(policy).notify)
        for tenant, job, policy in tx.rows(_PARKED, since=since)
    ]
    waiting += [(read_lane(lane), None) for lane, ready_at in lane_heads(tx).items() if ready_at <= since]
    sessions = records.present_sessions(tx) if waiting else []
    reachable = [session for session in sessions if session.reachable(tx.now, lease)]
    for lane, channels in waiting:
        alerted = (key_of(lane.tenant, lane.job), "no_worker") in active
        if not takers(tx, catalog, lane, reachable) and (alerted or not just_back):
            labelled = f" with the labels {', '.join(lane.labels)}" if lane.labels else ""
            why = f"Work is due, and no live worker{labelled} offers {lane.job}"
            yield Alert(lane.tenant, "no_worker", lane.job, why, channels=channels)


def _backlogs(tx: Tx) -> Iterator[Alert]:
    for tenant, name, next_at, policy in tx.rows(_BACKLOGGED):
        why = f"Its firings since {instant_text(next_at)} still wait, and are being worked off in order"
        yield Alert(tenant, "backlog", name, why, channels=read_policy(policy).notify)


def _stale(tx: Tx) -> Iterator[Alert]:
    for tenant, name, stale_after, policy in tx.rows(_STALE, now=tx.now):
        why = f"No run has succeeded for {format_duration(stale_after)}"
        yield Alert(tenant, "stale", name, why, channels=read_policy(policy).notify)


def _running_out(tx: Tx) -> Iterator[Alert]:
    limit: date = datetime.fromtimestamp(tx.now, UTC).date() + CALENDAR_WARNING
    for calendar in records.calendars.get(tx, tx.values(_RUNNING_OUT, limit=limit.isoformat())).values():
        if calendar.settings().get("valid_until") == calendar.valid_until:  # not one that merely rests on it
            why = f"Its days are listed only until {calendar.valid_until}; add the coming ones, and move valid_until on"
            yield Alert(calendar.tenant, "calendar", calendar.name, why)

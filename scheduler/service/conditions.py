"""Alerts for conditions that last: each is raised when it begins, and recovers when it ends."""

from collections.abc import Container, Iterator, Mapping
from contextlib import suppress
from datetime import UTC, date, datetime, timedelta

from ...broker.messages import OUTBOX_SECONDS
from ...timetable import format_duration
from ..catalog import Catalog
from ..rules.job_pauses import read_pauses
from ..rules.lanes import Head, Lane, read_lane
from ..rules.policy import read_policy
from ..rules.run import instant_text
from ..store import alerts, fabric, plans, records, sessions, successes, tables, waiting
from ..store.alerts import Active, Alert
from ..store.fabric import FabricState
from ..store.tables import key_of
from ..store.transaction import Tx
from ..turn.turn import OUTAGE_SECONDS, Turn
from .long_waits import long_waits

CALENDAR_WARNING = timedelta(days=60)
PATIENCE_SECONDS = 5.0  # a worker that restarts is not worth an alert
MAX_AT_ONCE = 1000


def find_changes(tx: Tx, catalog: Catalog, lease: float) -> tuple[list[Alert], list[Active]]:
    """The conditions that have begun, and the alerts of those that have ended."""
    active = alerts.active_conditions(tx)
    state, heads = fabric.state(tx), waiting.ask_scan(tx).get().heads
    found = [*_unserved(tx, catalog, lease, state, heads, active), *_backlogs(tx, state, active), *_stale(tx)]
    found += _running_out(tx, catalog)
    found += [*_behind(tx), *_without_carrier(tx, catalog, active)]
    present = {alert.identity: alert for alert in found}
    begun = [alert for key, alert in present.items() if key not in active]
    return begun[:MAX_AT_ONCE], [row for key, row in active.items() if key not in present][:MAX_AT_ONCE]


def store_changes(turn: Turn, begun: list[Alert], ended: list[Active]) -> None:
    """Another scheduler may have noticed the same a moment ago."""
    active = alerts.active_conditions(turn.tx)
    turn.alerts += [alert for alert in begun if alert.identity not in active]
    alerts.recover(turn.tx, [row for row in ended if (row.key, row.kind) in active])


def _unserved(
    tx: Tx,
    catalog: Catalog,
    lease: float,
    state: FabricState,
    heads: Mapping[str, Head],
    active: Container[tuple[str, str]],
) -> Iterator[Alert]:
    """Jobs that have no worker, and those whose workers leave runs waiting too long."""
    since, pauses = tx.now - min(PATIENCE_SECONDS, lease), read_pauses(state.paused)
    # The second holds if this comes before the first turn.
    just_back = state.down_until > since or tx.now - state.turned_at > OUTAGE_SECONDS
    wanted = [
        (Lane(tenant, job, 0, read_policy(policy).on, False), read_policy(policy).notify)
        for tenant, job, policy in plans.without_worker(tx, since)
    ]
    wanted += [(read_lane(lane), None) for lane, head in heads.items() if head.ready_at <= since]
    reachable = [session for session in sessions.present(tx) if session.reachable(tx.now, lease)]
    for lane, channels in wanted:
        alerted = (key_of(lane.tenant, lane.job), "no_worker") in active
        excused = just_back or pauses.end(lane.tenant, lane.job) > since
        if not catalog.takers(tx, lane, reachable) and (alerted or not excused):
            labelled = f" with the labels {', '.join(lane.labels)}" if lane.labels else ""
            why = f"Work is due, and no live worker{labelled} offers {lane.job}"
            yield Alert(lane.tenant, "no_worker", lane.job, why, channels=channels)

    def may_begin(lane: Lane) -> bool:
        return not just_back and bool(catalog.takers(tx, lane, reachable))

    yield from long_waits(tx, catalog, heads, pauses, may_begin, active)


def _without_carrier(tx: Tx, catalog: Catalog, active: Container[tuple[str, str]]) -> Iterator[Alert]:
    """Only a worker can see into an outbox, so with none there is no telling whether runs wait there."""
    groups = {name.partition("/")[0] for name, job in catalog.all_jobs(tx).items() if job.spec.outbox}
    for offer in {session.offer for session in sessions.heard_since(tx, tx.now - OUTBOX_SECONDS)} if groups else ():
        groups -= {name.partition("/")[0] for name in catalog.offer(tx, offer).jobs}
    state = fabric.state(tx)
    just_back = state.down_until > tx.now - OUTBOX_SECONDS or tx.now - state.turned_at > OUTAGE_SECONDS
    for group in groups:
        why = "No worker has looked into its outbox for a minute, so runs that were committed may be waiting there"
        if not just_back or (key_of(tables.SYSTEM_TENANT, group), "no_worker") in active:
            yield Alert(tables.SYSTEM_TENANT, "no_worker", group, why)


def _behind(tx: Tx) -> Iterator[Alert]:
    for peer in fabric.lagging_peers(tx):
        yield Alert(
            tables.SYSTEM_TENANT, "behind", f"the scheduler on {peer.host}", f"It cannot keep up: {peer.behind}"
        )


def _backlogs(tx: Tx, state: FabricState, active: Container[tuple[str, str]]) -> Iterator[Alert]:
    for plan in plans.in_backlog(tx):
        if read_pauses(state.paused).end(plan.tenant, plan.job) > tx.now and (plan.key, "backlog") not in active:
            continue
        why = f"Its firings since {instant_text(plan.next_at or 0)} still wait, and are being worked off in order"
        yield Alert(plan.tenant, "backlog", plan.name, why, channels=plan.rules.notify)


def _stale(tx: Tx) -> Iterator[Alert]:
    stale = plans.stale(tx)
    latest = successes.ask(tx, (plan.key for plan in stale if plan.blackouts)).get()
    for plan in stale:
        if plan.blackouts and plan.state != "error":  # their time does not count
            since = max(plan.active_since or 0, latest[plan.key].at if plan.key in latest else 0)
            if tx.now - since - plan.blacked_out.seconds_between(since, tx.now) < (plan.stale_after or 0):
                continue
        why = f"No run has succeeded for {format_duration(plan.stale_after or 0)}"
        yield Alert(plan.tenant, "stale", plan.name, why, channels=plan.rules.notify)


def _running_out(tx: Tx, catalog: Catalog) -> Iterator[Alert]:
    limit: date = datetime.fromtimestamp(tx.now, UTC).date() + CALENDAR_WARNING
    for calendar in records.calendars.where(tx, tables.calendars.c.valid_until <= limit.isoformat()):
        with suppress(ValueError):  # newer data has dropped one of its regions, which its schedules' alerts say
            end = catalog.calendar(tx, calendar.stack).runs_out  # newer data may also have moved the end on
            if end and end.day <= limit and end.calendar == calendar.name:  # not one that merely rests on it
                yield Alert(calendar.tenant, "calendar", calendar.name, end.warning)

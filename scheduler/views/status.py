"""Whether all is well for a tenant, and if not, what is wrong."""

from sqlalchemy import func, select, true

from ...config import answers as a
from ..rules.states import Hold
from ..store.channel_urls import NO_KEY, WRONG_KEY, is_clear, open_url
from ..store.fabric import lagging_peers
from ..store.indexed import LINED_UP
from ..store.sealing import Keyring
from ..store.tables import DEFAULT_TENANT, SYSTEM_TENANT, alerts, channels, live, plans, tenants
from .alerts import OPEN, count_open, count_undone, other_tenants_with_alerts
from .job_pauses import pause_of
from .queues import held_by_job_pauses
from .registry import workers
from .runs import made_ahead
from .schedules import count_by_state
from .view import View, from_json, instant

CHANNELS_NAMED = 10
# The kinds of alert whose names do not say what became of a run.
UNDONE = {"timed_out": "timed out", "stopped": "cut short", "skips": "skipped", "prerequisite": "without prerequisites"}


def status(view: View, broker_ok: bool, trouble: str | None, keyring: Keyring) -> a.Status:
    schedules, open_alerts, c = count_by_state(view), count_open(view), live.c
    unfinished = select(c.state, func.count()).where(c.tenant == view.tenant, ~made_ahead(view)).group_by(c.state)
    if trouble and not view.system:
        trouble = "a system admin can see why"  # it may name the database
    live_workers = sum(worker["state"] == "live" for worker in workers(view))
    # A monitor with a system admin's token, and no tenant of its own, watches the whole fabric.
    whole = view.system and view.tenant in (DEFAULT_TENANT, SYSTEM_TENANT)
    elsewhere = other_tenants_with_alerts(view) if whole else []
    undone = count_undone(view)
    held_back = select(func.count()).where(LINED_UP, c.hold == Hold.PAUSE, view.owns(c.plan), c.ready_at <= view.now)
    paused = select(plans.c.held).where(plans.c.key == c.plan).scalar_subquery()
    lagging = lagging_peers(view.tx)
    unopened, clear = _channels_by_key(view, keyring, whole)
    checks = {
        f"the scheduler cannot take turns: {trouble}": trouble,
        f"a scheduler cannot keep up: {lagging and lagging[0].behind}": lagging,
        "the broker is out of reach": not broker_ok,
        f"the key does not open the URL of a channel, so its notices wait: {unopened}; {WRONG_KEY}": unopened,
        f"{_some(open_alerts, 'alert')} open": open_alerts,
        f"work was not done: {', '.join(f'{n:,} {UNDONE.get(kind, kind)}' for kind, n in undone.items())}": undone,
        f"{_some(schedules.get('error', 0), 'schedule')} in error": schedules.get("error"),
        "no worker is live, and schedules wait for one": schedules.get("waiting_for_job") and not live_workers,
        f"alerts are open in other tenants: {', '.join(elsewhere)}": elsewhere,
    }
    problems = [problem for problem, found in checks.items() if found]
    return {
        "healthy": not problems,
        "problems": problems,
        "warnings": _where_alerts_are_lost(view) + [f"channels' URLs are stored in the clear; {NO_KEY}"] * clear,
        "tenant": view.tenant,
        "now": instant(view.now),
        "database": view.tx.connection.dialect.name,
        "database_ok": trouble is None,
        "broker_ok": broker_ok,
        "trouble": trouble,
        "workers": live_workers,
        "open_alerts": open_alerts,
        "undone": undone,
        "held_back": view.tx.value(held_back.where(paused)) + held_by_job_pauses(view),
        "in_blackout": view.tx.value(held_back.where(~paused)),
        "paused_jobs": sorted({each.job for each in view.job_pauses.values() if pause_of(view, each.job)}),
        "schedules": schedules,
        "runs": dict(sorted(view.tx.rows(unfinished))),
    }


def _channels_by_key(view: View, keyring: Keyring, whole: bool) -> tuple[str, bool]:
    """The first of those that this scheduler cannot open, and whether any is not sealed at all."""
    c = channels.c
    rows = view.tx.rows(select(c.key, c.url).where(true() if whole else view.owns(c.key)).order_by(c.key))
    unopened = [key.removeprefix(view.key("")) for key, url in rows if open_url(keyring, key, url) is None]
    return ", ".join(unopened[:CHANNELS_NAMED]), any(is_clear(url) for _, url in rows)


def _where_alerts_are_lost(view: View) -> list[str]:
    """Say so if alerts stay in the inbox and reach no channel."""
    tx, c = view.tx, alerts.c
    existing = set(tx.values(select(channels.c.name).where(channels.c.tenant == view.tenant)))
    defaults = set(from_json(tx.value(select(tenants.c.notify).where(tenants.c.name == view.tenant))) or ())
    missing = [f"the default channel {name!r} does not exist" for name in sorted(defaults - existing)]
    if not existing:
        return ["alerts go nowhere: there is no channel", *missing]
    if not existing & defaults:
        return ["alerts go nowhere unless their schedule names a channel: no channel is a default", *missing]
    unheard = select(c.tenant, func.count()).where(c.tenant.in_(view.tenants), *OPEN, c.unheard).group_by(c.tenant)
    return missing + [
        f"{_some(count, 'alert')} open in the tenant {tenant} that no channel was told of"
        for tenant, count in sorted(tx.rows(unheard))
    ]


def _some(count: int, noun: str) -> str:
    return f"1 {noun} is" if count == 1 else f"{count:,} {noun}s are"

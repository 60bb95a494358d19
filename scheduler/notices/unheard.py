"""Alerts whose notices reached nobody. They are announced again once a channel would get them."""

from collections.abc import Callable, Sequence
from typing import Any

import msgspec
from sqlalchemy import bindparam, func, select, true, update

from ..rules.policy import read_policy
from ..store import alerts as stored_alerts
from ..store import runs
from ..store.alerts import TITLES
from ..store.bulk import Update, among, first_value
from ..store.indexed import IN_OUTAGE
from ..store.queries import Query, change
from ..store.tables import alerts, channels, key_of, marks, plans, revisions, tenants
from ..store.transaction import Tx

AT_ONCE = 1000
RECHECK_SECONDS = 60  # for what another scheduler has found unheard

Names = tuple[str, ...]

_c = alerts.c
_OPEN = _c.recovered_at.is_(None), _c.dismissed_at.is_(None), _c.recipient.is_(None)
_UNHEARD = select(alerts).where(*_OPEN, _c.unheard, _c.tenant.in_(select(channels.c.tenant))).order_by(_c.number)
_MARK = change(
    update(alerts)
    .where(among(_c.key, "keys"), among(_c.key + " " + _c.kind, "identities"), *_OPEN)
    .values(unheard=true())
)
_RAISED_SINCE = Query(
    select(_c.key + " " + _c.kind, _c.channels).where(
        *_OPEN, _c.tenant == bindparam("tenant"), _c.last_at >= bindparam("since")
    ),
    lambda identity, names: (str(identity), _names(names)),
)
_CHANNELS = Query(select(channels.c.key), str)
_DEFAULTS = Query(select(tenants.c.name, tenants.c.notify), lambda name, notify: (str(name), _names(notify) or ()))
_marked = first_value(marks.c.key).scalar_subquery().is_not(None)
_PLANNED = Query(select(func.sum(revisions.c.number), _marked), lambda *row: row)
_CHANNEL_KEYS = Query(select(channels.c.key).order_by(channels.c.key), str)
_readdress = Update(alerts, ("channels", "unheard", "number"))


def mark(tx: Tx, identities: Sequence[str]) -> None:
    """Each is an alert's key and kind, as a notice has them."""
    tx.write(_MARK, keys=[each.rpartition(" ")[0] for each in identities], identities=list(identities))


def mark_stranded(tx: Tx, tenant: str, since: float) -> None:
    """A channel was deleted with notices waiting since then. Mark the alerts that no other channel was told of."""
    raised, is_heard = tx.ask(_RAISED_SINCE, tenant=tenant, since=since), _hearing(tx)
    mark(tx, [identity for identity, names in raised.get() if not is_heard(tenant, names)])


def routing(tx: Tx) -> object:
    """A value that changes when an alert may have gained a channel, so that they need not be searched all the time."""
    planned, keys = tx.ask(_PLANNED), tx.ask(_CHANNEL_KEYS)
    return planned.get(), keys.get(), tx.now // RECHECK_SECONDS


def find_audible(tx: Tx) -> list[tuple[Any, Names | None]]:
    """The first unheard alerts that a channel would get now, each with the channels that it names."""
    if not (rows := tx.rows(_UNHEARD)):
        return []
    addressed, is_heard = zip(rows, _named_today(tx, rows), strict=True), _hearing(tx)
    return [(row, names) for row, names in addressed if is_heard(row.tenant, names)][:AT_ONCE]


def announce_again(tx: Tx, audible: Sequence[tuple[Any, Names | None]]) -> None:
    """Within a turn. Another scheduler may have done so since they were found."""
    named = {row.number: names for row, names in audible}
    rows = tx.rows(_UNHEARD.where(among(_c.number, "numbers")), numbers=list(named))
    texts = {number: names and msgspec.json.encode(names).decode() for number, names in named.items()}
    _readdress(tx, [(texts[row.number], False, row.number) for row in rows])  # the recovery goes the same way
    stored_alerts.announce(
        tx,
        [
            stored_alerts.Notice(
                row.tenant, named[row.number], "failure", _title(row), row.message, f"{row.key} {row.kind}"
            )
            for row in rows
        ],
    )


def is_named(tx: Tx, tenant: str, name: str) -> bool:
    """Whether the tenant's default, or one of its schedules, names a channel."""
    if name in (_names(tx.value(select(tenants.c.notify).where(tenants.c.name == tenant))) or ()):
        return True
    mentions = plans.c.tenant == tenant, plans.c.policy.contains(f'"{name}"', autoescape=True)
    policies = tx.values(select(plans.c.policy).where(*mentions).distinct())
    return any(name in (read_policy(policy).notify or ()) for policy in policies)


def _title(row: Any) -> str:
    return f"{row.subject} {TITLES[row.kind]}"


def _names(stored: str | None) -> Names | None:
    return None if stored is None else tuple(msgspec.json.decode(stored))


def _hearing(tx: Tx) -> Callable[[str, Names | None], bool]:
    """What tells whether a notice of a tenant, for these channels or else its defaults, would reach any."""
    asked = tx.ask(_CHANNELS), tx.ask(_DEFAULTS)
    existing, defaults = set(asked[0].get()), dict(asked[1].get())
    return lambda tenant, names: any(
        key_of(tenant, name) in existing for name in (defaults[tenant] if names is None else names)
    )


def _named_today(tx: Tx, rows: Sequence[Any]) -> list[Names | None]:
    """For each alert, the `notify` that its schedule has now. One without a schedule keeps what it had."""
    keys = {row.number: row.key for row in rows if row.kind != "calendar"}
    for tenant in {row.tenant for row in rows if row.kind == "lost"}:  # their subject is the run
        lost = {row.run_id: row.number for row in rows if (row.tenant, row.kind) == (tenant, "lost")}
        keys |= {lost[id_]: run.plan for id_, run in runs.find(tx, tenant, lost).items() if run.plan}
    c = plans.c
    by_key = dict(tx.rows(select(c.key, c.policy).where(among(c.key, "keys")), keys=list(keys.values())))
    policies = {number: by_key.get(key) for number, key in keys.items()}
    if any(row.kind == "no_worker" for row in rows):  # their subject is the job
        waiting = select(c.tenant, c.job, c.policy).where(IN_OUTAGE, c.policy.contains('"notify":["')).distinct()
        by_job = {key_of(tenant, job): policy for tenant, job, policy in tx.rows(waiting)}
        policies |= {row.number: by_job.get(row.key) for row in rows if row.kind == "no_worker"}
    return [
        read_policy(policy).notify if (policy := policies.get(row.number)) else _names(row.channels) for row in rows
    ]

"""Raising alerts, folding their repeats, and announcing recovery."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

import msgspec

from .bulk import Insert, Update, among
from .queries import Query, columns
from .tables import alerts, key_of, notices
from .transaction import Later, Tx

TITLES = {
    "failed": "failed",
    "timed_out": "timed out",
    "lost": "was lost",
    "missed": "was missed",
    "stopped": "was cut short",
    "skips": "was skipped",
    "waiting": "has waited too long",
    "prerequisite": "gave up on its prerequisites",
    "signal": "was signalled in vain",
    "late": "is late",
    "error": "cannot run",
    "expired": "has run out of days",
    "stale": "has had no success for too long",
    "backlog": "has a backlog",
    "queue": "has runs that wait too long",
    "no_worker": "has no worker",
    "calendar": "is running out",
    "clock": "stepped",
    "set_aside": "was set aside",
    "outbox": "has runs that wait in its outbox",
    "behind": "cannot keep up",
    "channel": "is not getting its notices",
    "backup": "was skipped",
    "restored": "was restored from a backup",
    "ended": "has ended",
}
CONDITIONS = [
    "no_worker",
    "backlog",
    "queue",
    "stale",
    "calendar",
    "behind",
]  # the kinds that last, and end with their cause


class Alert(NamedTuple):
    tenant: str
    kind: str  # one of TITLES
    subject: str
    message: str
    run_id: str | None = None
    channels: tuple[str, ...] | None = None  # None: the tenant's default
    recipient: str | None = None
    firings: int = 1  # what it adds to the count

    @property
    def identity(self) -> tuple[str, str]:
        """Alerts that share it fold into one."""
        return key_of(self.tenant, self.subject), self.kind


class Active(NamedTuple):
    """An alert that has not recovered."""

    number: int
    key: str
    kind: str
    tenant: str
    subject: str
    message: str
    run_id: str | None
    channels: str | None
    firings: int
    dismissed_at: float | None
    unheard: bool


class Notice(NamedTuple):
    tenant: str
    channels: tuple[str, ...] | str | None  # None: the tenant's default
    tone: str
    title: str
    body: str
    alert: str | None = None  # the key and kind of the alert that it raises


_active = columns(alerts, Active._fields, firings=alerts.c["count"]).where(alerts.c.recovered_at.is_(None))
_ACTIVE = Query(_active.where(among(alerts.c.key, "keys")), Active)
_ACTIVE_OF_KINDS = Query(_active.where(among(alerts.c.kind, "kinds")), Active)
_insert = Insert(
    alerts,
    ("key", "tenant", "kind", "subject", "message", "run_id", "channels", "recipient", "count", "first_at", "last_at"),
)
_fold = Update(alerts, ("message", "run_id", "count", "last_at", "dismissed_at", "number"))
_recover = Update(alerts, ("recovered_at", "number"))
_notify = Insert(notices, (*Notice._fields, "at"))


def ask_active(tx: Tx, keys: Iterable[str]) -> Later[list[Active]]:
    return tx.ask(_ACTIVE, keys=list(keys))


def active_conditions(tx: Tx) -> dict[tuple[str, str], Active]:
    """By their identity."""
    return {(row.key, row.kind): row for row in tx.read(_ACTIVE_OF_KINDS, kinds=CONDITIONS)}


def raise_all(tx: Tx, raised: Sequence[Alert], active: Iterable[Active] | None = None) -> None:
    """A repeat adds to the count of its item, and is announced only if that had been dismissed.

    `active` has the alerts of the same subjects, if they have been read.
    """
    repeats: dict[tuple[str, str], list[Alert]] = {}
    for alert in raised:
        repeats.setdefault(alert.identity, []).append(alert)
    if active is None:
        active = ask_active(tx, (key for key, _ in repeats)).get()
    rows = {(row.key, row.kind): row for row in active}
    new, folded, announced = [], [], []
    for (key, kind), alike in repeats.items():
        latest, row, count = alike[-1], rows.get((key, kind)), sum(alert.firings for alert in alike)
        if row is None:
            told = latest.subject, latest.message, latest.run_id, _channels_text(latest.channels), latest.recipient
            new.append((key, latest.tenant, kind, *told, count, tx.now, tx.now))
        else:
            count += 0 if row.dismissed_at else row.firings
            folded.append((latest.message, latest.run_id, count, tx.now, None, row.number))
        if latest.recipient is None and (row is None or row.dismissed_at is not None):
            title = f"{latest.subject} {TITLES[kind]}"
            announced.append(Notice(latest.tenant, latest.channels, "failure", title, latest.message, f"{key} {kind}"))
    _insert(tx, new)
    _fold(tx, folded)
    announce(tx, announced)


def _channels_text(channels: tuple[str, ...] | str | None) -> str | None:
    return msgspec.json.encode(channels).decode() if isinstance(channels, tuple) else channels


def announce(tx: Tx, items: Iterable[Notice]) -> None:
    _notify(tx, [(tenant, _channels_text(channels), *text, tx.now) for tenant, channels, *text in items])


def recover(tx: Tx, rows: Sequence[Active], announced: bool = True) -> None:
    """An alert whose run has gone on to other trouble ends without being announced."""
    _recover(tx, [(tx.now, row.number) for row in rows])
    for_each = rows if announced else ()
    announce(
        tx,
        [
            Notice(row.tenant, row.channels, "success", f"{row.subject} has recovered", f"Was: {row.message}")
            for row in for_each
        ],
    )

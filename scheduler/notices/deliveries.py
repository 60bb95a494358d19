"""The store's side of delivery. It all happens within turns, so no two schedulers ever take the same notice."""

from collections import defaultdict
from collections.abc import Iterable
from typing import NamedTuple

import msgspec
from sqlalchemy import bindparam, delete, exists, func, or_, select, update

from ..store import alerts, tables
from ..store.alerts import Alert
from ..store.bulk import Update, among
from ..store.channel_urls import open_url, openable
from ..store.queries import Query, change, columns
from ..store.sealing import Keyring
from ..store.tables import channels, key_of, notices, tenants
from ..store.transaction import Tx
from ..turn.turn import Turn
from . import unheard
from .pending import MAX_BACK_OFF_SECONDS, Pending, back_off, read_pending
from .services import SEND_SECONDS, Notice

NOTICES_PER_TURN = 1000
HOLD_SECONDS = 2 * SEND_SECONDS  # if the sending scheduler dies, another tries after this long
TRIES_TO_ALERT = 3


class _Announced(NamedTuple):
    number: int
    tenant: str
    channels: str
    at: float
    tone: str
    title: str
    body: str
    alert: str | None


# A time that reaches too far ahead was set before the clock stepped back.
_DUE = (
    channels.c.waiting.is_not(None),
    or_(channels.c.send_at <= bindparam("now"), channels.c.send_at > bindparam("latest")),
)
_TO_SEND = select(channels).where(*_DUE).order_by(channels.c.send_at).limit(bindparam("n"))
_defaults = select(tenants.c.notify).where(tenants.c.name == notices.c.tenant).scalar_subquery()
_OLDEST = Query(
    columns(notices, _Announced._fields, channels=func.coalesce(notices.c.channels, _defaults, "[]"))
    .order_by(notices.c.number)
    .limit(NOTICES_PER_TURN),
    _Announced,
)
_TAKE = change(delete(notices).where(among(notices.c.number, "numbers")))
_PENDING = Query(
    select(channels.c.key, channels.c.waiting).where(among(channels.c.key, "keys")),
    lambda key, waiting: (str(key), read_pending(waiting)),
)
_save_pending = Update(channels, ("waiting", "key"))
_hold = Update(channels, ("send_at", "key"))


class Delivery(NamedTuple):
    """One message for one channel, which this scheduler alone may send until the hold ends."""

    tenant: str
    channel: str
    url: str | None  # None if what is stored is damaged
    batch: Pending
    held_until: float


def has_work(tx: Tx, keyring: Keyring) -> bool:
    due = select(channels.c.key).where(*_DUE, openable(keyring))
    return bool(tx.value(select(or_(exists(select(notices.c.number)), exists(due))), **_due_at(tx.now)))


def distribute_notices(turn: Turn) -> bool:
    """Move the oldest notices to the channels that they are for. Tells whether more may be left."""
    tx = turn.tx
    oldest = tx.read(_OLDEST)
    addressed: defaultdict[str, list[tuple[float, Notice]]] = defaultdict(list)
    raising = []
    for row in oldest:
        keys = {key_of(row.tenant, name) for name in msgspec.json.decode(row.channels)}
        for key in keys:
            addressed[key].append((row.at, Notice(row.tone, row.title, row.body)))
        if row.alert:
            raising.append((row.alert, keys))
    tx.write(_TAKE, numbers=[row.number for row in oldest])
    by_channel = dict(tx.read(_PENDING, keys=list(addressed)))
    unheard.mark(tx, [alert for alert, keys in raising if keys.isdisjoint(by_channel)])
    for key, new in addressed.items():
        if key in by_channel:
            by_channel[key].add(new)
        # An alert about a channel is announced too, perhaps to that very channel, and must not raise itself again.
        elif dropped := [notice for _, notice in new if not notice.title.startswith(_alert_subject(""))]:
            tenant, _, name = key.partition("/")
            why = f"There is no channel {name!r} to get the notice {dropped[-1].title!r}; add it, or name another"
            turn.alerts.append(Alert(tenant, "channel", _alert_subject(name), why))
    _save_pending(tx, [(pending.to_text(), key) for key, pending in by_channel.items()])
    return len(oldest) == NOTICES_PER_TURN


def take_deliveries(turn: Turn, keyring: Keyring, most: int) -> list[Delivery]:
    """A channel that was sealed with another key is left, with its notices, to a scheduler that has that key."""
    rows, until = turn.tx.rows(_TO_SEND.where(openable(keyring)), n=most, **_due_at(turn.now)), turn.now + HOLD_SECONDS
    _hold(turn.tx, [(until, row.key) for row in rows])
    return [
        Delivery(
            row.tenant, row.name, open_url(keyring, row.key, row.url), read_pending(row.waiting).next_batch(), until
        )
        for row in rows
    ]


def record_outcome(turn: Turn, delivery: Delivery, failure: str | None) -> None:
    key = key_of(delivery.tenant, delivery.channel)
    row = turn.tx.row(select(channels).where(channels.c.key == key, channels.c.send_at == delivery.held_until))
    if row is None:  # the channel was changed meanwhile, or the hold ran out
        return
    own = update(channels).where(channels.c.key == key)
    if failure is None:
        rest = read_pending(row.waiting).without(delivery.batch)
        turn.tx.execute(own.values(waiting=rest.to_text(), tries=0, send_at=turn.now + delivery.batch.pause))
        recover_channel_alerts(turn, [(delivery.tenant, delivery.channel)])
        return
    tries = row.tries + 1
    turn.tx.execute(own.values(tries=tries, send_at=turn.now + back_off(tries)))
    if tries >= TRIES_TO_ALERT:
        why = f"{tries} tries in a row failed: {failure}. Its notices are kept; check its address, and test it"
        turn.alerts.append(Alert(delivery.tenant, "channel", _alert_subject(delivery.channel), why))


def recover_channel_alerts(turn: Turn, of: Iterable[tuple[str, str]], *, announced: bool = True) -> None:
    """`of` has each channel's tenant and name. Nobody is told of the end of an alert that nobody was told of."""
    for row in alerts.ask_active(turn.tx, (key_of(tenant, _alert_subject(name)) for tenant, name in of)).get():
        alerts.recover(turn.tx, [row], announced=announced and not row.unheard)


def find_unwanted(tx: Tx) -> list[tuple[str, str]]:
    """The tenant and name of each missing channel that has an alert, though nothing names it any more."""
    c = tables.alerts.c
    rows = tx.rows(select(c.tenant, c.subject).where(c.kind == "channel", c.recovered_at.is_(None)))
    named = [(tenant, subject.removeprefix(_alert_subject(""))) for tenant, subject in rows]
    existing = {key for key, _ in tx.read(_PENDING, keys=[key_of(*each) for each in named])}
    return [each for each in named if key_of(*each) not in existing and not unheard.is_named(tx, *each)]


def _alert_subject(name: str) -> str:
    return f"channel {name}"


def _due_at(now: float) -> dict[str, float]:
    return {"now": now, "latest": now + 2 * MAX_BACK_OFF_SECONDS}

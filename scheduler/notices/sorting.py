"""The store's side of delivery. It all happens within turns, so no two schedulers ever take the same notice."""

from collections import defaultdict
from typing import NamedTuple

import msgspec
from sqlalchemy import bindparam, delete, exists, func, or_, select, update

from ..store import alerts
from ..store.alerts import Alert
from ..store.bulk import Update, among
from ..store.tables import channels, key_of, notices, tenants
from ..store.transaction import Tx
from ..turn.turn import Turn
from .pile import MAX_BACK_OFF_SECONDS, Pile, back_off, read_pile
from .services import SEND_SECONDS, Notice

NOTICES_PER_TURN = 1000
HOLD_SECONDS = 2 * SEND_SECONDS  # if the sending scheduler dies, another tries after this long
TRIES_TO_ALERT = 3

_c = channels.c
# A time that reaches too far ahead was set before the clock stepped back.
_DUE = (_c.waiting.is_not(None), or_(_c.send_at <= bindparam("now"), _c.send_at > bindparam("latest")))
_ANY_WORK = select(or_(exists(select(notices.c.number)), exists(select(_c.key).where(*_DUE))))
_TO_SEND = select(channels).where(*_DUE).order_by(_c.send_at).limit(bindparam("n"))
_OLDEST = select(notices.c.number).order_by(notices.c.number).limit(NOTICES_PER_TURN)
_TAKE = delete(notices).where(among(notices.c.number, "numbers"))
_addressees = func.coalesce(notices.c.channels, tenants.c.notify)
_ADDRESSED = (
    select(notices, _addressees.label("addressees"))
    .join(tenants, tenants.c.name == notices.c.tenant)
    .where(among(notices.c.number, "numbers"), _addressees != "[]")
    .order_by(notices.c.number)
)
_PILES = select(_c.key, _c.waiting).where(among(_c.key, "keys"))
_save_piles = Update(channels, ("waiting", "key"))
_hold = Update(channels, ("send_at", "key"))


class Delivery(NamedTuple):
    """One message for one channel, which this scheduler alone may send until the hold ends."""

    tenant: str
    channel: str
    url: str
    top: Pile
    held_until: float


def has_work(tx: Tx) -> bool:
    return bool(tx.value(_ANY_WORK, **_due_at(tx.now)))


def sort_notices(turn: Turn) -> bool:
    """Move the oldest notices onto their channels' piles. Tells whether more may be left."""
    tx = turn.tx
    numbers = list(tx.values(_OLDEST))
    addressed: defaultdict[str, list[tuple[float, Notice]]] = defaultdict(list)
    for row in tx.rows(_ADDRESSED, numbers=numbers):
        for name in set(msgspec.json.decode(row.addressees)):
            addressed[key_of(row.tenant, name)].append((row.at, Notice(row.tone, row.title, row.body)))
    tx.execute(_TAKE, numbers=numbers)
    piles = {key: read_pile(waiting) for key, waiting in tx.rows(_PILES, keys=list(addressed))}
    for key, new in addressed.items():
        if key in piles:
            piles[key].add(new)
        # An alert about a channel is announced too, perhaps to that very channel, and must not raise itself again.
        elif dropped := [notice for _, notice in new if not notice.title.startswith(_subject(""))]:
            tenant, _, name = key.partition("/")
            why = (
                f"There is no channel {name!r}, so the notice {dropped[-1].title!r} was dropped; "
                f"add it with `jobfabric channel set {name} URL`"
            )
            turn.alerts.append(Alert(tenant, "channel", _subject(name), why))
    _save_piles(tx, [(pile.to_text(), key) for key, pile in piles.items()])
    return len(numbers) == NOTICES_PER_TURN


def take_deliveries(turn: Turn, most: int) -> list[Delivery]:
    rows, until = turn.tx.rows(_TO_SEND, n=most, **_due_at(turn.now)), turn.now + HOLD_SECONDS
    _hold(turn.tx, [(until, row.key) for row in rows])
    return [Delivery(row.tenant, row.name, row.url, read_pile(row.waiting).top(), until) for row in rows]


def settle(turn: Turn, delivery: Delivery, failure: str | None) -> None:
    key = key_of(delivery.tenant, delivery.channel)
    row = turn.tx.row(select(channels).where(_c.key == key, _c.send_at == delivery.held_until))
    if row is None:  # the channel was changed meanwhile, or the hold ran out
        return
    change = update(channels).where(_c.key == key)
    if failure is None:
        rest = read_pile(row.waiting).without(delivery.top)
        turn.tx.execute(change.values(waiting=rest.to_text(), tries=0, send_at=turn.now + delivery.top.pause))
        mend(turn, delivery.tenant, delivery.channel)
        return
    tries = row.tries + 1
    turn.tx.execute(change.values(tries=tries, send_at=turn.now + back_off(tries)))
    if tries >= TRIES_TO_ALERT:
        why = f"{tries} tries in a row failed: {failure}. Its notices are kept; check it with `jobfabric channel test`"
        turn.alerts.append(Alert(delivery.tenant, "channel", _subject(delivery.channel), why))


def mend(turn: Turn, tenant: str, name: str) -> None:
    """End the alert about this channel, if there is one."""
    alerts.recover_where(turn.tx, [key_of(tenant, _subject(name))], lambda alert: alert.kind == "channel")


def _subject(name: str) -> str:
    return f"channel {name}"


def _due_at(now: float) -> dict[str, float]:
    return {"now": now, "latest": now + 2 * MAX_BACK_OFF_SECONDS}

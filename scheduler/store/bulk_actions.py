"""Bulk actions, each with the runs that were counted for it. Those are kept in *shares*, one for each turn."""

from collections.abc import Iterable, Sequence
from enum import StrEnum, auto
from typing import Any, NamedTuple

import msgspec
from sqlalchemy import bindparam, delete, insert, or_, select, update

from ..errors import NotFound
from .bulk import Insert
from .indexed import RUNNING_IN_BULK
from .queries import Query, columns
from .records import Columns
from .set_aside import Step, is_open
from .tables import bulk_actions, bulk_shares
from .transaction import Later, Tx

COUNT_SECONDS = 3600  # for which a count can be acted on
KEPT_SECONDS = 30 * 86400


class Stage(StrEnum):
    COUNTED = auto()
    RUNNING = auto()
    DONE = auto()
    CANCELLED = auto()


class BulkAction(msgspec.Struct):
    number: int
    tenant: str
    actor: str
    action: str  # retry, stop or resolve
    filter: str  # JSON, as it was asked for
    states: str  # that its runs were to be in, with spaces between
    outcome: str | None  # of a resolve
    note: str | None
    approves: bool  # its actor may
    past_pause: int  # its retries go past their schedule's pauses up to this number
    total: int
    counted_at: float
    moved_at: float
    stage: str = Stage.COUNTED
    shares: int = 0  # that have been worked off
    moved: int = 0
    left_out: str = "{}"  # JSON: how many runs it has left as they were, by the reason


class Chosen(NamedTuple):
    """A run as it was when it was counted."""

    number: int
    sequence: int
    undone: bool


ROWS = columns(bulk_actions, BulkAction.__struct_fields__)

_a, _s = bulk_actions.c, bulk_shares.c
_own_share = _s.action == bindparam("action"), _s.place == bindparam("place")
_BY_NUMBER = Query(ROWS.where(_a.number == bindparam("number")), BulkAction)
TO_MOVE = RUNNING_IN_BULK, is_open(Step.BULK_ACTIONS, _a.number)
_NEXT = Query(ROWS.where(*TO_MOVE).order_by(_a.moved_at).limit(1), BulkAction)
_SHARE = Query(select(_s.runs).where(*_own_share), bytes)
_read_share = msgspec.msgpack.Decoder(list[Chosen]).decode
_save = Columns(bulk_actions, "stage", "shares", "moved", "left_out", "moved_at", "number")
_put_shares = Insert(bulk_shares)


def add(tx: Tx, action: BulkAction, shares: Iterable[Sequence[Chosen]]) -> int:
    """Gives its number. Counts that nobody has acted on, and old actions, go meanwhile."""
    fields = {name: value for name, value in msgspec.structs.asdict(action).items() if name != "number"}
    added: Any = tx.execute(insert(bulk_actions).values(fields)).inserted_primary_key
    number = int(added.number)
    _put_shares(tx, [(number, place, msgspec.msgpack.encode(share)) for place, share in enumerate(shares)])
    unused = (_a.stage == Stage.COUNTED) & (_a.counted_at < tx.now - 2 * COUNT_SECONDS)
    old = or_(unused, (_a.stage != Stage.RUNNING) & (_a.moved_at < tx.now - KEPT_SECONDS))
    tx.execute(delete(bulk_shares).where(_s.action.in_(select(_a.number).where(old))))
    tx.execute(delete(bulk_actions).where(old))
    return number


def find(tx: Tx, tenant: str, number: int, actor: str | None = None) -> BulkAction:
    """With an `actor`, only one of theirs."""
    for action in tx.read(_BY_NUMBER, number=number):
        if action.tenant == tenant and actor in (None, action.actor):
            return action
    raise NotFound(f"there is no bulk action {number}")


def next_running(tx: Tx) -> BulkAction | None:
    """They take turns, so a small one does not wait for a large one."""
    return next(iter(tx.read(_NEXT)), None)


def ask_share(tx: Tx, action: BulkAction) -> Later[list[Chosen]]:
    """The first that has not been worked off."""
    return tx.ask(_SHARE, action=action.number, place=action.shares).then(lambda rows: _read_share(rows[0]))


def save(tx: Tx, action: BulkAction) -> None:
    action.moved_at = tx.now
    _save(tx, [action])


def counted_runs(tx: Tx, action: BulkAction) -> list[int]:
    shares = tx.values(select(_s.runs).where(_s.action == action.number))
    return [each.number for share in shares for each in _read_share(share)]


def cancel_all(tx: Tx) -> None:
    tx.execute(update(bulk_actions).where(_a.stage.in_((Stage.COUNTED, Stage.RUNNING))).values(stage=Stage.CANCELLED))

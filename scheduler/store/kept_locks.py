"""The locks of lost attempts, which are kept until those are known to be over."""

from collections.abc import Iterable
from typing import NamedTuple

from sqlalchemy import bindparam, delete, func, select

from .bulk import Insert, among
from .queries import Query, change, columns
from .set_aside import Step, is_open
from .tables import kept_locks, sessions
from .transaction import Later, Tx


class KeptLock(NamedTuple):
    run: int
    lock: str
    session: str
    binding: int
    until: float | None  # when its own machine has killed the attempt
    machine: str | None = None  # the session's


_c = kept_locks.c
_machine = select(sessions.c.machine).where(sessions.c.id == _c.session).scalar_subquery()
_rows = columns(kept_locks, KeptLock._fields, machine=_machine)
_ALL = Query(_rows, KeptLock)
_is_open = is_open(Step.KEPT_LOCKS, _c.run)
NEXT_END = select(func.min(_c.until)).where(_is_open)
_OVER = Query(_rows.where(_c.until <= bindparam("now"), _is_open).order_by(_c.run), KeptLock)
_DELETE = change(delete(kept_locks).where(among(_c.run, "numbers")))
_put = Insert(kept_locks, ("run", "lock", "session", "binding", "until"), existing="replace")


def ask(tx: Tx) -> Later[list[KeptLock]]:
    """There are few, since each lock has one holder."""
    return tx.ask(_ALL)


def over(tx: Tx, now: float) -> list[KeptLock]:
    """Those whose attempts their own machines have killed by now."""
    return tx.read(_OVER, now=now)


def keep(tx: Tx, locks: Iterable[KeptLock]) -> None:
    _put(tx, [(each.run, each.lock, each.session, each.binding, each.until) for each in locks])


def release(tx: Tx, runs: Iterable[int]) -> None:
    tx.write(_DELETE, numbers=list(runs))

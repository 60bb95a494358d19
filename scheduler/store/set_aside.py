"""The rows that a step has failed on. They stay as they are, and its queries pass over them for a while."""

from collections.abc import Iterable
from enum import StrEnum, auto
from typing import Any

from sqlalchemy import BigInteger, ColumnElement, Double, Text, bindparam, cast, delete, func, literal_column, select

from .bulk import Insert, among
from .queries import Query, change
from .tables import key_of, runs, set_aside
from .transaction import Tx

SECONDS = 60.0


class Step(StrEnum):
    """The steps that work rows off. The values are stored."""

    FIRING = auto()
    REPLANNING = auto()
    BLACKOUTS = auto()
    DEADLINES = auto()
    KEPT_LOCKS = auto()
    FOLLOW_UPS = auto()
    FAMILIES = auto()
    FLOWS = auto()
    HOLDS = auto()
    BULK_ACTIONS = auto()


_c = set_aside.c
# Either way, since the clock may have stepped back.
_RELEASE_DUE = change(delete(set_aside).where(func.abs(_c.at - bindparam("now", type_=Double)) >= SECONDS))
_RELEASE = change(delete(set_aside).where(among(_c.key, "keys")))
_RUN = Query(select(runs.c.tenant, runs.c.id).where(runs.c.number == bindparam("number", type_=BigInteger)), key_of)
_put = Insert(set_aside, ("step", "key", "at"), existing="replace")


def is_open(step: Step, key: ColumnElement[Any]) -> ColumnElement[bool]:
    """Whether the step may take the row that has this key or number."""
    aside = select(_c.key).where(_c.step == literal_column(f"'{step}'"))
    return (key if isinstance(key.type, Text) else cast(key, Text)).not_in(aside)


def put(tx: Tx, step: Step, key: str | int) -> None:
    _put(tx, [(step, str(key), tx.now)])


def release_due(tx: Tx) -> None:
    tx.write(_RELEASE_DUE, now=tx.now)


def release(tx: Tx, schedules: Iterable[str]) -> None:
    """For schedules that have changed, which may have mended them."""
    tx.write(_RELEASE, keys=list(schedules))


def name_run(tx: Tx, number: int) -> str:
    """As tenant/id. It reads nothing else of the run, which may be unreadable."""
    return next(iter(tx.read(_RUN, number=number)), f"run {number}")

"""Reading and writing the rows that have a struct of their own."""

from collections.abc import Iterable
from functools import cached_property
from operator import attrgetter
from typing import Any, Generic, TypeVar

import msgspec
from sqlalchemy import ColumnElement, Table, TextClause, delete, select

from ...timetable import nearest
from ..errors import NotFound
from ..rules.layers import StoredBlackout, StoredCalendar, StoredSchedule
from ..rules.plan import Plan
from ..rules.session import Session
from . import tables
from .bulk import Insert, Update, among
from .queries import Lock, Query, change, columns
from .transaction import Later, Tx

T = TypeVar("T", bound=msgspec.Struct)

NEAR_NAMES = 2000  # that a misspelled one is compared with


class Records(Generic[T]):
    """The struct's first field is the table's key."""

    def __init__(self, table: Table, type_: type[T]) -> None:
        self.type = type_
        self.c = table.c
        fields = type_.__struct_fields__
        self._key = attrgetter(fields[0])
        self.select = columns(table, fields)
        key = table.c[fields[0]]
        by_key = self.select.where(among(key, "keys")).order_by(key)  # all turns lock in the same order
        locks: tuple[Lock | None, ...] = (None, "wait", "skip")
        self._by_key = {lock: Query(by_key, type_, lock) for lock in locks}
        self._delete = change(delete(table).where(among(key, "keys")))
        self._table = table
        self._insert = Insert(table, fields)

    @cached_property
    def _put(self) -> Insert:
        """Made when it is needed, since plans have no index for it."""
        return Insert(self._table, self.type.__struct_fields__, existing="replace")

    def keyed(self, records: Iterable[T]) -> dict[str, T]:
        return {self._key(record): record for record in records}

    def ask(self, tx: Tx, keys: Iterable[str], lock: Lock | None = None) -> Later[dict[str, T]]:
        return tx.ask(self._by_key[lock], keys=list(keys)).then(self.keyed)

    def get(self, tx: Tx, keys: Iterable[str], lock: Lock | None = None) -> dict[str, T]:
        return self.ask(tx, keys, lock).get()

    def find(self, tx: Tx, tenant: str, name: str, word: str, lock: Lock | None = None) -> T:
        """`word` is what the refusal calls it."""
        key = tables.key_of(tenant, name)
        if found := self.get(tx, [key], lock).get(key):
            return found
        names = tx.values(select(self.c.name).where(self.c.tenant == tenant).limit(NEAR_NAMES))
        raise NotFound(f"there is no {word} {name!r}{nearest(name, names)}")

    def where(self, tx: Tx, *conditions: ColumnElement[bool] | TextClause, **parameters: Any) -> list[T]:
        return [self.type(*row) for row in tx.rows(self.select.where(*conditions), **parameters)]

    def put(self, tx: Tx, records: Iterable[T]) -> None:
        self._put(tx, [msgspec.structs.astuple(record) for record in records])

    def insert(self, tx: Tx, records: Iterable[T]) -> None:
        self._insert(tx, [msgspec.structs.astuple(record) for record in records])

    def delete(self, tx: Tx, keys: Iterable[str]) -> None:
        tx.write(self._delete, keys=list(keys))


class Columns:
    """Writes some columns of many records."""

    def __init__(self, table: Table, *names: str, update: type[Update] = Update) -> None:
        """The last name is the key."""
        self._update = update(table, names)
        self._row = attrgetter(*names)

    def __call__(self, tx: Tx, records: Iterable[object]) -> None:
        self._update(tx, list(map(self._row, records)))


blackouts = Records(tables.blackouts, StoredBlackout)
calendars = Records(tables.calendars, StoredCalendar)
schedules = Records(tables.schedules, StoredSchedule)
plans = Records(tables.plans, Plan)
sessions = Records(tables.sessions, Session)

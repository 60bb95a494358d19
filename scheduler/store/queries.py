"""Statements that are declared once, so that a transaction can send many of them in one round trip."""

from collections.abc import Callable, Mapping, Sequence
from itertools import repeat, starmap
from typing import Any, Generic, Literal, TypeVar

import msgspec
from sqlalchemy import ColumnElement, Select, Table, select
from sqlalchemy.dialects import postgresql, sqlite
from sqlalchemy.sql import ClauseElement

from .link import Rows

T = TypeVar("T")

# Of a row that another turn has locked: wait until that is over, or leave the row out.
Lock = Literal["wait", "skip"]
Locking = Callable[[Select[Any]], Select[Any]]
Build = Callable[[bool, Locking], ClauseElement]  # given whether it is for PostgreSQL, and what locks a select's rows

_POSTGRESQL = postgresql.psycopg.dialect(paramstyle="numeric_dollar")  # type: ignore[no-untyped-call]
_SQLITE = sqlite.dialect()


def columns(table: Table, names: Sequence[str], **others: ColumnElement[Any]) -> Select[Any]:
    """Selects the fields of a row type by their names. `others` are for those that are no column of the table."""
    return select(*(others[name].label(name) if name in others else table.c[name] for name in names))


class Query(Generic[T]):
    """A statement whose rows each make a `T`. A `lock` takes effect only within a turn on PostgreSQL.

    The values of an `array_like` struct are checked against its types, and so become enums where it says so.
    """

    def __init__(
        self, statement: ClauseElement | Build, row: Callable[..., T], lock: Lock | None = None, of: Table | None = None
    ) -> None:
        self._statement = statement
        self._row = row
        self._typed: Any = list[row] if _is_array_like(row) else None  # type: ignore[valid-type]
        self._is_tuple = getattr(row, "_field_defaults", None) == {}  # a named one, of which rows have all fields
        self._lock = lock
        self._of = of
        self._compiled: dict[tuple[bool, bool], tuple[str, Sequence[str], Mapping[str, Any]]] = {}

    def rows(self, values: Rows) -> list[T]:
        if self._typed:
            typed: list[T] = msgspec.convert(values, self._typed, strict=False)  # SQLite has no booleans
            return typed
        if self._is_tuple:  # its own constructor is Python, and would take longer than the database does
            return list(map(tuple.__new__, repeat(self._row), values))  # type: ignore[arg-type]
        return list(starmap(self._row, values))

    def bind(self, on_postgresql: bool, in_turn: bool, given: Mapping[str, Any]) -> tuple[str, list[Any]]:
        kind = on_postgresql, in_turn and on_postgresql and self._lock is not None
        if kind not in self._compiled:
            self._compiled[kind] = self._compile(*kind)
        sql, names, constants = self._compiled[kind]
        values = [given[name] if name in given else constants[name] for name in names]
        if on_postgresql:
            return sql, values
        return sql, [msgspec.json.encode(value).decode() if type(value) is list else value for value in values]

    def _compile(self, on_postgresql: bool, locks: bool) -> tuple[str, Sequence[str], Mapping[str, Any]]:
        def locking(query: Select[Any]) -> Select[Any]:
            return query.with_for_update(skip_locked=self._lock == "skip", of=self._of) if locks else query

        statement = self._statement
        if not isinstance(statement, ClauseElement):
            statement = statement(on_postgresql, locking)
        elif isinstance(statement, Select):
            statement = locking(statement)
        compiled: Any = statement.compile(dialect=_POSTGRESQL if on_postgresql else _SQLITE)
        constants = {name: bind.effective_value for bind, name in compiled.bind_names.items() if not bind.required}
        return str(compiled), compiled.positiontup, constants


def _is_array_like(row: object) -> bool:
    return isinstance(row, type) and issubclass(row, msgspec.Struct) and row.__struct_config__.array_like


def change(statement: ClauseElement | Build) -> Query[None]:
    """A statement that gives no rows."""
    return Query(statement, lambda *_: None)

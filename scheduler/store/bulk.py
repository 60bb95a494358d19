"""Statements over many rows at once. The two databases spell these differently, and only this file knows how."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import lru_cache
from typing import Any, Literal

from sqlalchemy import (
    JSON,
    BindParameter,
    Boolean,
    ColumnElement,
    Select,
    Table,
    TypeDecorator,
    bindparam,
    func,
    select,
    true,
)
from sqlalchemy.dialects import postgresql
from sqlalchemy.engine import Dialect
from sqlalchemy.ext.compiler import compiles
from sqlalchemy.sql.compiler import SQLCompiler
from sqlalchemy.sql.functions import FunctionElement
from sqlalchemy.types import BigInteger, Text, TypeEngine

from .link import Rows, Statement
from .queries import Locking
from .transaction import Tx

FEW_KEYS = 50


class _List(TypeDecorator[Any]):
    """A list as one parameter, so that a statement is prepared once whatever the list's length."""

    impl = JSON
    cache_ok = True

    def __init__(self, of_text: bool) -> None:
        super().__init__()
        self.of_text = of_text

    def load_dialect_impl(self, dialect: Dialect) -> TypeEngine[Any]:
        if dialect.name != "postgresql":
            return JSON()
        return dialect.type_descriptor(postgresql.ARRAY(Text if self.of_text else BigInteger, dimensions=1))


class _Among(FunctionElement[bool]):
    inherit_cache = True
    type = Boolean()
    _is_implicitly_boolean = True  # or SQLite is given `... = 1`, and uses no index


@compiles(_Among)
def _compile_among(element: _Among, compiler: SQLCompiler, **options: Any) -> str:
    column, values = (compiler.process(clause, **options) for clause in element.clauses)
    if compiler.dialect.name == "postgresql":
        return f"{column} = ANY({values})"
    return f"{column} IN (SELECT value FROM json_each({values}))"


class _AmongRows(_Among):
    inherit_cache = True


@compiles(_AmongRows)
def _compile_among_rows(element: _AmongRows, compiler: SQLCompiler, **options: Any) -> str:
    column, rows = (compiler.process(clause, **options) for clause in element.clauses)
    # As an array the rows come first, where a join might go through the whole table, taking it to be empty.
    return f"{column} = ANY(ARRAY{rows})" if compiler.dialect.name == "postgresql" else f"{column} IN {rows}"


def among_rows(column: ColumnElement[Any], query: Any) -> ColumnElement[bool]:
    """`column IN (SELECT ...)`, looked up by the column's index."""
    return _AmongRows(column, query.correlate(None).scalar_subquery())


def _list_like(column: ColumnElement[Any], parameter: str) -> ColumnElement[Any]:
    return bindparam(parameter, type_=_List(isinstance(column.type, Text)))


def among(column: ColumnElement[Any], parameter: str) -> ColumnElement[bool]:
    """`column IN (...)`, over the list that is passed as the named parameter."""
    return _Among(column, _list_like(column, parameter))


def among_numbers(column: ColumnElement[int], numbers: list[int]) -> ColumnElement[bool]:
    """As `among`, for a condition that carries its own list."""
    return _Among(column, bindparam(None, numbers, type_=_List(of_text=False)))


def each_of(parameter: str, on_postgresql: bool) -> tuple[str, BindParameter[Any]]:
    """For a statement in text: a table whose column `value` has the texts of a list, and the parameter to bind."""
    rows = f"unnest(:{parameter}) AS value" if on_postgresql else f"json_each(:{parameter})"
    return rows, bindparam(parameter, type_=_List(of_text=True))


def each_item(like: ColumnElement[Any], parameter: str, on_postgresql: bool) -> ColumnElement[str]:
    """A column with a row for each key in the list that is passed as the named parameter."""
    keys = _list_like(like, parameter)
    if on_postgresql:
        return func.unnest(keys, type_=Text).collate("C")
    return func.json_each(keys).table_valued("value").c.value


def unless_empty(indexed: Select[Any]) -> ColumnElement[bool]:
    """Spares a query its lookups if a partial index has no rows. `indexed` selects a column from that.

    The parameter `few` turns it off, since an index with many dead rows takes longer than `FEW_KEYS` lookups.
    """
    first = indexed.with_only_columns(true(), maintain_column_froms=True)  # its own column may be null
    return bindparam("few", type_=Boolean) | first.limit(1).correlate(None).scalar_subquery().is_not(None)


def first_value(column: ColumnElement[Any], *, highest: bool = False) -> Select[Any]:
    """As `min` or `max`, which would read the whole index if the statistics are from when the table was empty."""
    return select(column).where(column.is_not(None)).order_by(column.desc() if highest else column).limit(1)


Narrow = Callable[[Select[Any], Any, ColumnElement[Any]], Select[Any]]


def first_of_each(
    table: Table, columns: Callable[[Any], Select[Any]], key: str, narrow: Narrow
) -> Callable[[bool, Locking], Select[Any]]:
    """For each item of the list `keys`, the first rows of an ordered and limited query: one index probe for each.

    `columns(table)` selects from the table or an alias of it. `narrow(query, columns, key)` adds the conditions for
    that key, the order and the limit. The rows come in no promised order.
    """

    def build(on_postgresql: bool, locking: Locking) -> Select[Any]:
        keys, inner = _list_like(table.c[key], "keys"), table.alias("candidate")
        if on_postgresql:
            given = func.unnest(keys).table_valued("value").render_derived("given")
            first = locking(narrow(columns(inner), inner.c, given.c.value)).lateral("first")
            return select(first).select_from(given).join(first, true())
        given = func.json_each(keys).table_valued("value")
        (identity,) = table.primary_key.columns
        chosen = narrow(select(inner.c[identity.name]), inner.c, given.c.value).correlate(given)
        return columns(table).select_from(given).join(table, identity.in_(chosen))

    return build


class FirstOfEach:
    """`first_of_each` for views, which take their rows as SQLAlchemy gives them."""

    def __init__(self, table: Table, columns: Sequence[str], key: str, narrow: Narrow) -> None:
        build = first_of_each(table, lambda of: select(*(of.c[name] for name in columns)), key, narrow)
        self._statements: dict[bool, Any] = {kind: build(kind, lambda query: query) for kind in (True, False)}

    def __call__(self, tx: Tx, keys: Iterable[Any], **parameters: Any) -> Sequence[Any]:
        return tx.rows(self._statements[tx.on_postgresql], keys=list(keys), **parameters)


class _Write(ABC):
    """Rows are tuples in the order of `columns`. SQLAlchemy's work for each row would cost more than the write.

    In a batch most columns are the same in every row, and PostgreSQL's cost is by the cell. So it gets those as single
    values and the others as arrays, in a statement that is made for that mix.
    """

    _sqlite: str

    def __init__(self, table: Table, columns: Sequence[str]) -> None:
        dialect = postgresql.dialect()  # type: ignore[no-untyped-call]
        self._types = [table.c[name].type.compile(dialect).split(" COLLATE")[0] for name in columns]
        self._columns = columns
        self._names = [f'"{name}"' for name in columns]
        self._table = table.name
        self._for_mix = lru_cache(maxsize=64)(self._make)

    def __call__(self, tx: Tx, rows: Rows) -> None:
        if not rows:
            return
        if not tx.on_postgresql:
            tx.queue(Statement(self._sqlite, rows, many=True))
        elif len(rows) == 1:
            tx.queue(Statement(self._for_mix((False,) * len(self._names)), rows[0]))
        else:
            self._queue_arrays(tx, *zip(*rows, strict=True))

    def by_column(self, tx: Tx, given: Mapping[str, Sequence[Any]]) -> None:
        """The same for values that come under their columns' names. It passes over those that it does not write."""
        columns = [given[name] for name in self._columns]
        if tx.on_postgresql and len(columns[0]) > 1:
            self._queue_arrays(tx, *columns)
        else:
            self(tx, list(zip(*columns, strict=True)))

    def _queue_arrays(self, tx: Tx, *columns: Sequence[Any]) -> None:
        *others, last = columns  # the last is always an array, to say how many rows there are
        varying = [column[0] != column[-1] or column.count(column[0]) < len(last) for column in others]
        values = [column if varies else column[0] for column, varies in zip(others, varying, strict=True)]
        tx.queue(Statement(self._for_mix((*varying, True)), [*values, last]))

    def _make(self, varying: tuple[bool, ...]) -> str:
        values, arrays = [], []
        for place, (name, type_, varies) in enumerate(zip(self._names, self._types, varying, strict=True), 1):
            values.append(f"given.{name}" if varies else f"${place}::{type_}")
            arrays += [f"unnest(${place}::{type_}[]) AS {name}"] * varies
        return self._postgresql(values, f"FROM (SELECT {', '.join(arrays)}) AS given" if arrays else "")

    @abstractmethod
    def _postgresql(self, values: list[str], source: str) -> str: ...


class Insert(_Write):
    def __init__(
        self,
        table: Table,
        columns: Sequence[str] = (),
        existing: Literal["fail", "keep", "replace"] = "fail",
        highest: Sequence[str] = (),
    ) -> None:
        """Of the columns in `highest`, a row that is replaced keeps the higher value."""
        super().__init__(table, columns or table.c.keys())
        keys = [f'"{column.name}"' for column in table.primary_key]
        values = {name: f"excluded.{name}" for name in self._names if name not in keys}
        for name in highest:
            old = f'{table.name}."{name}"'
            values[f'"{name}"'] = f'CASE WHEN {old} > excluded."{name}" THEN {old} ELSE excluded."{name}" END'
        changes = ", ".join(f"{name} = {value}" for name, value in values.items())
        self._conflict = {
            "fail": "",
            "keep": "ON CONFLICT DO NOTHING",
            "replace": f"ON CONFLICT ({', '.join(keys)}) DO UPDATE SET {changes}",
        }[existing]
        self._into = f"INSERT INTO {table.name} ({', '.join(self._names)})"
        self._sqlite = f"{self._into} VALUES ({', '.join('?' * len(self._names))}) {self._conflict}"

    def _postgresql(self, values: list[str], source: str) -> str:
        return f"{self._into} SELECT {', '.join(values)} {source} {self._conflict}"


class Update(_Write):
    """The last column is the key."""

    def __init__(self, table: Table, columns: Sequence[str]) -> None:
        super().__init__(table, columns)
        *changed, key = self._names
        self._sqlite = f"UPDATE {table.name} SET {', '.join(f'{name} = ?' for name in changed)} WHERE {key} = ?"

    def _postgresql(self, values: list[str], source: str) -> str:
        *changed, (key, wanted) = zip(self._names, values, strict=True)
        changes = ", ".join(f"{name} = {value}" for name, value in changed)
        # Given `=`, and statistics from when the table was empty, the planner compares every row with every other.
        match = f"BETWEEN {wanted} AND {wanted}" if source else f"= {wanted}"
        return f"UPDATE {self._table} SET {changes} {source} WHERE {self._table}.{key} {match}"

"""Statements on *hot* rows, which change many times a second.

While anyone holds an old snapshot, as `pg_dump` does, PostgreSQL keeps every version of such a row, and a plain lookup
visits them all. The newest lies at the end, so these read the index backwards and stop at the first that counts.
"""

from typing import Any

from sqlalchemy import ColumnElement, Select, Table, TextClause, text

from .bulk import Update, among, each_of
from .queries import Build, Lock, Locking


def single(query: Select[Any], table: Table) -> Select[Any]:
    """For a table of one row."""
    return query.order_by(table.c.id.desc()).limit(1)


def newest(query: Select[Any], key: ColumnElement[Any], wanted: ColumnElement[Any]) -> Select[Any]:
    # Given `=`, the planner would see no need for the order.
    return query.where(key.between(wanted, wanted)).order_by(key.desc()).limit(1)


def _newest(table: str, selected: str, key: str, wanted: str) -> str:
    return f"SELECT {selected} FROM {table} WHERE {key} BETWEEN {wanted} AND {wanted} ORDER BY {key} DESC LIMIT 1"


def _unless_locked(table: Table, names: str, places: str) -> str:
    return f"SELECT {names} FROM {table.name} WHERE ctid = ANY(ARRAY({places})) FOR UPDATE SKIP LOCKED"


def by_ids(query: Select[Any], table: Table, lock: Lock | None) -> Build:
    """The rows with the ids in the list `keys`, which are locked in the list's order. Only a turn may ask for that."""

    def build(on_postgresql: bool, _: Locking) -> Any:
        (key,) = table.primary_key.columns
        if not on_postgresql:
            return query.where(among(key, "keys"))
        names, (given, keys) = _names(query), each_of("keys", True)
        if lock == "skip":
            places = f"SELECT ({_newest(table.name, 'ctid', key.name, 'value')}) FROM {given}"
            return text(_unless_locked(table, names, places)).bindparams(keys)
        row = _newest(table.name, names, key.name, "value") + " FOR UPDATE" * bool(lock)
        return text(f"SELECT {names} FROM {given}, LATERAL ({row}) AS newest").bindparams(keys)

    return build


def all_in(query: Select[Any], table: Table, indexed: TextClause, to_lock: TextClause | None = None) -> Build:
    """The rows of a partial index on `id`; or, locked, those of them that meet `to_lock` and that no other turn has."""

    def build(on_postgresql: bool, _: Locking) -> Any:
        if not on_postgresql:
            return query.where(indexed, *([] if to_lock is None else [to_lock]))
        names = _names(query)
        last = f"SELECT ctid AS address, {names} FROM {table.name} WHERE {indexed} {{}} ORDER BY id DESC LIMIT 1"
        following = f"SELECT next.* FROM found, LATERAL ({last.format('AND id < found.id')}) AS next"
        found = f"WITH RECURSIVE found AS (({last.format('')}) UNION ALL {following}) SELECT"
        if to_lock is None:
            return text(f"{found} {names} FROM found")
        return text(_unless_locked(table, names, f"{found} address FROM found WHERE {to_lock}"))

    return build


def _names(query: Select[Any]) -> str:
    return ", ".join(f'"{column.name}"' for column in query.selected_columns)


class HotUpdate(Update):
    """The last column is the key. The turn must have locked the rows, or it could miss one that has just changed."""

    def _postgresql(self, values: list[str], source: str) -> str:
        *changed, (key, wanted) = zip(self._names, values, strict=True)
        changes = ", ".join(f"{name} = {value}" for name, value in changed)
        newest = f"{source + ', LATERAL' if source else 'FROM'} ({_newest(self._table, 'ctid', key, wanted)}) AS newest"
        return f"UPDATE {self._table} SET {changes} {newest} WHERE {self._table}.ctid = newest.ctid"

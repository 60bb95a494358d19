"""One transaction, as the rest of the scheduler sees it."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from sqlalchemy import Connection, CursorResult, Executable


@dataclass(slots=True)
class Tx:
    connection: Connection
    now: float  # the fabric clock, read once, after any wait for a lock
    began: float  # the monotonic clock just after `now` was read
    asked: float  # and just before

    @property
    def on_postgresql(self) -> bool:
        return self.connection.dialect.name == "postgresql"

    def execute(self, statement: Executable, /, **parameters: Any) -> CursorResult[Any]:
        return self.connection.execute(statement, parameters)

    def rows(self, statement: Executable, /, **parameters: Any) -> Sequence[Any]:
        return self.connection.execute(statement, parameters).all()

    def tuples(self, statement: Executable, /, **parameters: Any) -> Sequence[Any]:
        """The driver's own rows, whose columns have no names. For thousands at a time they are much cheaper."""
        with self.connection.execute(statement, parameters) as result:
            rows: Sequence[Any] = result.cursor.fetchall()
        return rows

    def row(self, statement: Executable, /, **parameters: Any) -> Any:
        return self.connection.execute(statement, parameters).first()

    def values(self, statement: Executable, /, **parameters: Any) -> Sequence[Any]:
        return self.connection.execute(statement, parameters).scalars().all()

    def value(self, statement: Executable, /, **parameters: Any) -> Any:
        return self.connection.execute(statement, parameters).scalar()

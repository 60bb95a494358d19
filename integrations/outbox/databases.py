"""The outbox of a database that a job group names by its URL: PostgreSQL, or a SQLite file."""

import functools
import sqlite3
from abc import abstractmethod
from collections.abc import Callable, Generator, Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any
from urllib.parse import unquote
from zlib import crc32

from ...workers.plugin.enqueues import Call
from ...workers.plugin.places import Place
from .carrying import Source
from .rows import COLUMNS, TABLE, Row, write_row
from .statements import Statements, insert
from .table import Table, Transaction, not_committed

if TYPE_CHECKING:
    import psycopg

_DEFINITION = (
    "job_group varchar(64) NOT NULL, run_id varchar(200) NOT NULL, request text NOT NULL, "
    "created_at double precision NOT NULL"
)
_WRONG_DATABASE = "this connection is to the database {!r}, but the job group names {!r}, where its workers will look"
# So that a link which has gone silent is given up within half a minute.
_LIMITS = {"connect_timeout": 10, "keepalives_idle": 10, "keepalives_interval": 5, "tcp_user_timeout": 25_000}

# Yields each statement for the caller's connection, with its values and whether it is answered. Gives the number of
# the transaction, where there is such a thing.
Writing = Generator[tuple[str, tuple[Any, ...], bool], Any, int | None]


def open_outbox(database: Any) -> "Database":
    """For a URL, or a SQLAlchemy engine or URL. Nothing is connected until it is used."""
    url = getattr(database, "url", database)
    text = url.render_as_string(hide_password=False) if hasattr(url, "render_as_string") else str(url)
    scheme, _, rest = text.strip().partition("://")
    match scheme.partition("+")[0].lower():
        case "postgresql" | "postgres":
            return _postgresql(f"postgresql://{rest}")
        case "sqlite" if (path := unquote(rest[1:].partition("?")[0])) and ":memory:" not in path:
            return _sqlite(Path(path).resolve())
        case "sqlite":
            return _sqlite(None)
    raise ValueError("database= takes a URL that begins with postgresql:// or sqlite:///, or an engine for one")


class Database(Table):
    prepared = False  # `prepare` has been called, and no write has failed since

    def within(self, connection: Any, after: Callable[[], Place]) -> Transaction:
        return _Transaction(self, Statements(connection), after)

    def read(self, run_id: str) -> Row | None:
        return self.read_after(run_id, None)

    @abstractmethod
    def read_after(self, run_id: str, transaction: int | None) -> Row | None:
        """Raises `NotCommitted` if this transaction is known to be open or rolled back."""

    def prepare(self) -> None:
        """Do, on a connection of its own, what must precede the first write."""
        self.prepared = True

    @abstractmethod
    def write(self, row: Row) -> Writing: ...


class _Postgresql(Database):
    def __init__(self, url: str) -> None:
        self._url = url

    def prepare(self) -> None:
        with self.connect():
            self.prepared = True

    @contextmanager
    def connect(self) -> Iterator[Source]:
        with self._open() as connection:
            yield Source(connection, "postgresql", self._table)

    def write(self, row: Row) -> Writing:
        place = yield insert(self._table, "postgresql"), tuple(row), True
        transaction, _, name = place.partition(" ")
        if name != self._name:
            raise ValueError(_WRONG_DATABASE.format(name, self._name))
        return int(transaction)

    def read_after(self, run_id: str, transaction: int | None) -> Row | None:
        with self._open() as connection:
            status = transaction and connection.execute("SELECT txid_status(%s)", [transaction]).fetchone()
            if status in (("in progress",), ("aborted",)):
                raise not_committed(run_id)
            found = connection.execute(f"SELECT {COLUMNS} FROM {self._table} WHERE run_id = %s", [run_id]).fetchone()
        return Row(*found) if found else None

    @contextmanager
    def _open(self) -> Iterator["psycopg.Connection[Any]"]:
        import psycopg

        from ...config.dsn import connection_options

        options: dict[str, Any] = _LIMITS | connection_options(self._url)
        with closing(psycopg.connect(autocommit=True, prepare_threshold=None, **options)) as connection:
            where = "SELECT current_database(), quote_ident(nspname) FROM pg_namespace WHERE oid = "
            where += f"(SELECT relnamespace FROM pg_class WHERE oid = to_regclass('{TABLE}'))"
            while not (found := connection.execute(where).fetchone()):
                with connection.transaction():  # under a lock, since two that create one table at once collide
                    connection.execute("SELECT pg_advisory_xact_lock(%s)", [crc32(TABLE.encode())])
                    connection.execute(
                        f"CREATE TABLE IF NOT EXISTS {TABLE} (number bigserial PRIMARY KEY, {_DEFINITION})"
                    )
            # With its schema, since the caller's connection may search others.
            self._name, self._table = found[0], f"{found[1]}.{TABLE}"
            yield connection


class _Sqlite(Database):
    """The caller's connection makes the table, since another one would have to wait for that one's lock."""

    _CREATE = f"CREATE TABLE IF NOT EXISTS {TABLE} (number integer PRIMARY KEY AUTOINCREMENT, {_DEFINITION})"

    def __init__(self, path: Path | None) -> None:
        self._path = path

    @contextmanager
    def connect(self) -> Iterator[Source]:
        with self._open() as connection:
            connection.execute(self._CREATE)
            yield Source(connection, "sqlite", TABLE)

    def write(self, row: Row) -> Writing:
        file = yield "SELECT file AS place FROM pragma_database_list WHERE name = 'main'", (), True
        if not file or self._path is None:
            raise ValueError("no worker can read a SQLite database that is in memory; keep it in a file")
        if Path(file).resolve() != self._path:
            raise ValueError(_WRONG_DATABASE.format(file, str(self._path)))
        yield self._CREATE, (), False
        yield insert(TABLE, "sqlite"), tuple(row), False
        return None

    def read_after(self, run_id: str, transaction: int | None) -> Row | None:
        with self._open() as connection:
            if not connection.execute("SELECT 1 FROM sqlite_master WHERE name = ?", [TABLE]).fetchone():
                return None
            found = connection.execute(f"SELECT {COLUMNS} FROM {TABLE} WHERE run_id = ?", [run_id]).fetchone()
        return Row(*found) if found else None

    def _open(self) -> closing[sqlite3.Connection]:
        return closing(sqlite3.connect(self._path or ":memory:", isolation_level=None))


# Groups that name one database share one outbox, and so one connection on each worker.
_postgresql = functools.cache(_Postgresql)
_sqlite = functools.cache(_Sqlite)


class _Transaction(Transaction):
    def __init__(self, database: Database, statements: Statements, after: Callable[[], Place]) -> None:
        super().__init__(database, after)
        self._database = database
        self._statements = statements
        self._number: int | None = None

    def enqueue(self, call: Call) -> str:
        if not self._database.prepared:
            self._database.prepare()
        row, answer = write_row(call), None
        steps = self._database.write(row)
        with self._until_written():
            while True:
                answer = self._statements.run(*steps.send(answer))
        return row.run_id

    async def aenqueue(self, call: Call) -> str:
        if not self._database.prepared:
            await self._database.off_loop(self._database.prepare)
        row, answer = write_row(call), None
        steps = self._database.write(row)
        with self._until_written():
            while True:
                answer = await self._statements.arun(*steps.send(answer))
        return row.run_id

    @contextmanager
    def _until_written(self) -> Iterator[None]:
        try:
            yield
        except StopIteration as end:
            self._number = end.value
        except Exception as error:
            self._database.prepared = False  # the table may have been dropped
            if TABLE in str(error):
                error.add_note("Is this connection to the database that the job group names?")
            raise

    def _row(self, run_id: str) -> Row | None:
        return self._database.read_after(run_id, self._number)

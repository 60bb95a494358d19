"""Transactions on PostgreSQL."""

import socket
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from functools import cache
from typing import Any
from weakref import WeakSet

import psycopg
from psycopg.pq import TransactionStatus
from sqlalchemy import Connection, create_engine, text
from sqlalchemy.exc import DBAPIError
from sqlalchemy.pool import NullPool

from ...config.dsn import connection_options
from .link import Mode, Statement
from .pipeline import Pipeline
from .queries import Query
from .transaction import Tx

FROZEN_SECONDS = 3  # no turn pauses this long between two statements
CONNECT_SECONDS = 4
# On a link that has gone silent nothing else would end the wait.
ANSWER_SECONDS = {Mode.PARALLEL: 15, Mode.SERIAL: 15, Mode.READ: 60, Mode.WRITE: 60, Mode.UPKEEP: None}
LOWEST_VERSION = 13

# Advisory locks are by schema, so that two fabrics in one database share none. The keys above 0 are the limits'.
ADVISORY_LOCK = "pg_advisory_xact_lock(hashtext(current_schema()), {})"
SERIAL_LOCK = f"SELECT {ADVISORY_LOCK.format(0)}"


def _settings(**settings: object) -> Statement:
    """They are local to the transaction, as locks are, so that a pooler may stand in between."""
    steps = [f"set_config('{name}', '{value}', true)" for name, value in settings.items()]
    # With `off`, a crash of the server would lose what was acknowledged. The stronger levels are left as they are.
    steps += ["set_config('synchronous_commit', replace(current_setting('synchronous_commit'), 'off', 'on'), true)"]
    return Statement(f"SELECT {', '.join(steps)}")


# A turn's tables go from empty to large within a second, long before statistics follow. Every one of its queries is
# written for an index, so the planner is left no other choice. Index scans also prune dead rows.
_TURN = {
    "application_name": "jobfabric turn",
    "idle_in_transaction_session_timeout": f"{FROZEN_SECONDS}s",
    "plan_cache_mode": "force_generic_plan",
} | dict.fromkeys(
    ["jit", "enable_seqscan", "enable_bitmapscan", "enable_hashjoin", "enable_mergejoin", "enable_sort"], "off"
)
_CUSTOM = {"jit": "off", "plan_cache_mode": "force_custom_plan"}
_BEGIN = Statement("BEGIN ISOLATION LEVEL READ COMMITTED")
_OPENINGS = {
    # Where two turns wait for each other, the parallel one gives way, well before PostgreSQL would look for a deadlock.
    Mode.PARALLEL: [_BEGIN, _settings(**_TURN, lock_timeout="200ms")],
    Mode.SERIAL: [_BEGIN, _settings(**_TURN, lock_timeout=f"{FROZEN_SECONDS + 1}s"), Statement(SERIAL_LOCK)],
    Mode.READ: [
        Statement("BEGIN ISOLATION LEVEL REPEATABLE READ"),
        _settings(**_CUSTOM, idle_in_transaction_session_timeout="5min"),
    ],
    Mode.WRITE: [_BEGIN, _settings(**_CUSTOM, idle_in_transaction_session_timeout="10s")],
    Mode.UPKEEP: [_BEGIN, _settings(jit="off", statement_timeout=0, idle_in_transaction_session_timeout=0)],
}

# A scheduler that freezes in the middle of sending or reading is not idle, so the server's own timeout spares it.
# The same goes for a connection that is lost there without a word, which may be this scheduler's own.
_END_FROZEN = Query(
    text(f"""
        SELECT pg_terminate_backend(pid) FROM pg_stat_activity
        WHERE application_name = 'jobfabric turn' AND datname = current_database() AND pg_has_role(usesysid, 'USAGE')
          AND wait_event_type = 'Client' AND query_start < statement_timestamp() - interval '{FROZEN_SECONDS} seconds'
    """),
    bool,
)


def end_frozen_turns(tx: Tx) -> bool:
    """Tells whether there were any."""
    return any(tx.read(_END_FROZEN))


def connect(url: str) -> psycopg.Connection[Any]:
    """To the first of the URL's hosts that is a primary."""
    options: dict[str, Any] = {"connect_timeout": CONNECT_SECONDS} | connection_options(url)
    options |= {"application_name": "jobfabric", "client_encoding": "UTF8"}
    connection = psycopg.connect(autocommit=True, prepare_threshold=None, **options)
    info = connection.info
    if problem := _unfit(info.server_version // 10_000, info.parameter_status("server_encoding")):
        connection.close()
        raise ConnectionError(problem)
    return connection


def _unfit(version: int, encoding: str | None) -> str | None:
    if version < LOWEST_VERSION:
        return f"it is PostgreSQL {version}; upgrade it to {LOWEST_VERSION} or later"
    if encoding not in ("UTF8", "SQL_ASCII"):  # the latter stores any bytes
        return f"its encoding {encoding} cannot hold all that jobs print; create the database with ENCODING 'UTF8'"
    return None


class _Open:
    """A connection, in the forms in which it is used."""

    def __init__(self, url: str) -> None:
        self.driver = connect(url)
        self.pipeline = Pipeline(self.driver)
        self.socket = socket.socket(fileno=socket.dup(self.driver.pgconn.socket))  # for another thread to shut
        self.connection: Connection | None = None
        self.used = False

    def close(self) -> None:
        if self.connection:
            self.connection.invalidate()
        self.driver.close()
        self.socket.close()


class PostgresqlLink:
    """One connection, made when it is needed and made again after it has failed."""

    on_postgresql = True

    def __init__(self, url: str) -> None:
        self._url = url
        self._open: _Open | None = None
        self._seconds: float | None = None
        self.deadline: float | None = None  # on the monotonic clock
        self._engine = create_engine(
            "postgresql+psycopg://",
            creator=lambda: self._opened().driver,
            poolclass=NullPool,
            use_native_hstore=False,
            hide_parameters=True,
        )
        _watched().add(self)

    def _opened(self) -> _Open:
        if self._open is None:
            self._open = opened = _Open(self._url)
            with self.waiting():  # SQLAlchemy rolls back as it connects, so that cannot wait until it is needed
                opened.connection = self._engine.connect()
        return self._open

    @property
    def connection(self) -> Connection:
        assert self._open is not None and self._open.connection is not None
        return self._open.connection

    def opening(self, mode: Mode) -> list[Statement]:
        self._seconds = ANSWER_SECONDS[mode]
        if self._open and self._open.pipeline.is_hung_up:  # a turn of one round trip could not safely be repeated
            self.close()
        return list(_OPENINGS[mode])

    def begin_sending(self, statements: Sequence[Statement], answer: bool) -> None:
        self._use(lambda pipeline: pipeline.begin_sending(statements, answer))

    def send(self, statements: Sequence[Statement]) -> None:
        self._use(lambda pipeline: pipeline.send(statements))

    def receive(self) -> None:
        self._use(Pipeline.receive)

    def _use(self, use: Callable[[Pipeline], None]) -> None:
        try:
            pipeline = self._opened().pipeline
            with self.waiting():
                use(pipeline)
        except psycopg.Error as error:
            raise DBAPIError.instance(None, None, error, psycopg.Error) from error

    @contextmanager
    def waiting(self) -> Iterator[None]:
        self.deadline = self._seconds and time.monotonic() + self._seconds
        try:
            yield
        except (psycopg.Error, DBAPIError):
            if self.deadline and time.monotonic() > self.deadline:
                raise TimeoutError from None
            raise
        finally:
            self.deadline = None

    def finish(self, failure: BaseException | None) -> bool:
        if (opened := self._open) is None:
            return False
        used, opened.used = opened.used, True
        server = opened.driver.pgconn
        if failure and not server.pipeline_status and not opened.driver.closed:
            with suppress(psycopg.Error, TimeoutError), self.waiting():
                server.exec_(b"ROLLBACK")
        if (
            server.transaction_status == TransactionStatus.IDLE
            and not server.pipeline_status
            and not _is_stale(failure)
            and not opened.pipeline.is_overgrown
        ):
            return False
        self.close()
        return used and isinstance(failure, DBAPIError)

    def interrupt(self) -> None:
        if opened := self._open:
            opened.used = False
            with suppress(OSError):
                opened.socket.shutdown(socket.SHUT_RDWR)

    def close(self) -> None:
        opened, self._open = self._open, None
        if opened:
            opened.close()


def _is_stale(failure: BaseException | None) -> bool:
    """Whether the connection's prepared statements are not what they were taken to be."""
    return getattr(getattr(failure, "orig", None), "sqlstate", None) in ("0A000", "26000", "42P05")


@cache
def _watched() -> WeakSet[PostgresqlLink]:
    """The links whose waits a thread ends at their deadlines."""
    links: WeakSet[PostgresqlLink] = WeakSet()

    def watch() -> None:
        while True:
            time.sleep(1)
            with suppress(RuntimeError):  # a link was added just now
                for link in links:
                    if (deadline := link.deadline) and time.monotonic() > deadline:
                        link.interrupt()

    threading.Thread(target=watch, name="store deadlines", daemon=True).start()
    return links

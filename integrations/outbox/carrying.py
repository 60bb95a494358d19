"""Takes the rows of one outbox to the schedulers, oldest first, and deletes those whose runs are committed."""

import logging
import time
from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager, closing
from typing import Any, NamedTuple, NoReturn
from zlib import crc32

from ...broker.messages import MAX_REASON_CHARS, OUTBOX_SECONDS, Batch
from ...workers.plugin.places import Courier
from .rows import COLUMNS, TABLE, Row, read_row

log = logging.getLogger("jobfabric.outbox")

FEWEST_ROWS, MOST_ROWS = 16, 1000  # read at once; it doubles for as long as they all fit a batch
BATCH_CHARS = 512 * 1024
ANSWER_SECONDS = 1.5  # before a batch is sent again
REMEMBERED = 100  # batches whose answer may yet come
RECONNECT_SECONDS = 1.0
RESCUE_SECONDS = 1.0  # for which the oldest row is left to the carrier that holds the lock
# Between two looks. PostgreSQL also announces each commit, unless a pooler stands between.
PAUSES = {"postgresql": 0.25, "sqlite": 0.005}
OTHER_PAUSE = 0.05


class Source(NamedTuple):
    connection: Any  # of the DB-API, committing each statement; psycopg's if it leads to PostgreSQL
    vendor: str
    table: str


class Carrying:
    """Any number of carriers may send the same row, since all send in order and a repeat is harmless.

    On PostgreSQL a lock spares them that work, for as long as its holder gets on with it.
    """

    def __init__(
        self, connect: Callable[[], AbstractContextManager[Source]], groups: Sequence[str], courier: Courier
    ) -> None:
        self._connect = connect
        self._group = groups[0]
        self._ours = "job_group IN ({})".format(", ".join(f"'{name}'" for name in sorted(groups)))  # checked names
        self._courier = courier
        self._limit = FEWEST_ROWS
        self._sent: dict[int, list[int]] = {}  # the rows of each batch, by its number
        self._oldest: tuple[int | None, float] = (None, 0.0)  # a row that is left to another, and since when
        self._empty_at = 0.0  # a row that is there now was committed after this, however early it was written
        self._trouble: str | None = None
        self._worked_at = time.monotonic()

    def run(self) -> NoReturn:
        while True:
            try:
                with self._connect() as self._source:
                    self._follow()
            except Exception as error:  # each driver has errors of its own
                self._complain(" ".join(f"{type(error).__name__}: {error}".split()))
                time.sleep(RECONNECT_SECONDS)

    def _follow(self) -> NoReturn:
        on_postgresql = self._source.vendor == "postgresql"
        announced = on_postgresql and not self._is_pooled()
        pause = PAUSES.get(self._source.vendor, OTHER_PAUSE)
        if announced:
            self._execute(f"LISTEN {TABLE}")
        while True:
            busy = self._take_turn() if on_postgresql else self._carry()
            self._trouble, self._worked_at = None, time.monotonic()
            if announced:  # also when busy, since psycopg keeps each announcement until it is read
                list(self._source.connection.notifies(timeout=0 if busy else pause, stop_after=1))
            elif not busy:
                time.sleep(pause)

    def _is_pooled(self) -> bool:
        """A pooler makes up the number of the server's process.

        It would hand a connection that listens on to the application, whose driver would hoard the announcements.
        """
        ((process,),) = self._execute("SELECT pg_backend_pid()")
        return bool(process != self._source.connection.info.backend_pid)

    def _take_turn(self) -> bool:
        lock = crc32(f"{self._source.table} {self._ours}".encode())
        self._execute("BEGIN ISOLATION LEVEL READ COMMITTED")
        # The limit frees the lock of a frozen carrier. A deletion that a crash undoes only causes a repeat.
        ((locked, oldest, *_),) = self._execute(
            f"SELECT pg_try_advisory_xact_lock({lock}),"
            f" (SELECT min(number) FROM {self._source.table} WHERE {self._ours}),"
            " set_config('idle_in_transaction_session_timeout', '10s', true),"
            " set_config('synchronous_commit', 'off', true)"
        )
        now = time.monotonic()
        if oldest != self._oldest[0]:
            self._oldest = oldest, now
        if oldest is None:
            self._empty_at = time.time()
        busy = oldest is not None and (locked or now - self._oldest[1] > RESCUE_SECONDS) and self._carry()
        self._execute("COMMIT")
        return bool(busy)

    def _carry(self) -> bool:
        """Send one batch, and tell whether there was any."""
        table, now = self._source.table, time.time()
        found = self._execute(
            f"SELECT number, {COLUMNS} FROM {table} WHERE {self._ours} ORDER BY number LIMIT {self._limit}"
        )
        if not found:
            self._empty_at = now
            return False
        batch, numbers, room = Batch(self._group), [], BATCH_CHARS
        for number, *columns in found:
            row = Row(*columns)
            batch.runs.append(run := read_row(row))
            run.waited = max(0.0, now - max(row.created_at, self._empty_at))
            numbers.append(int(number))
            if (room := room - len(row.request)) <= 0:
                break
        self._limit = min(max(FEWEST_ROWS, 2 * len(numbers)), MOST_ROWS)
        self._sent = {**dict(list(self._sent.items())[-REMEMBERED:]), self._courier.send(batch): numbers}
        if stored := self._courier.stored(list(self._sent), ANSWER_SECONDS):
            listed = ", ".join(map(str, self._sent[stored]))
            if self._source.vendor == "postgresql":  # a frozen carrier may be in the midst of deleting the same
                listed = f"SELECT number FROM {table} WHERE number IN ({listed}) FOR UPDATE SKIP LOCKED"
            self._execute(f"DELETE FROM {table} WHERE number IN ({listed})")
            self._sent.clear()
        return True

    def _execute(self, statement: str) -> list[Any]:
        with closing(self._source.connection.cursor()) as cursor:
            cursor.execute(statement)
            return list(cursor.fetchall()) if cursor.description else []

    def _complain(self, trouble: str) -> None:
        if trouble != self._trouble:
            log.warning("cannot carry runs over from the table %s, and will keep trying: %s", TABLE, trouble)
        self._trouble = trouble
        if time.monotonic() - self._worked_at > OUTBOX_SECONDS:
            number = self._courier.send(Batch(self._group, trouble=trouble[:MAX_REASON_CHARS]))
            if self._courier.stored([number], ANSWER_SECONDS):
                self._worked_at = time.monotonic()

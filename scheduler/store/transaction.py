"""One transaction, as the rest of the scheduler sees it.

Declared queries and writes are queued, and go out together when an answer is needed or at the commit. So a transaction
costs one round trip for each time that it has to know something before it can go on, however much it asks and writes.
"""

import time
from collections.abc import Callable, Sequence
from typing import Any, Generic, TypeVar

from sqlalchemy import Connection, CursorResult, Executable

from .link import Link, Mode, Rows, Statement
from .queries import Query

T = TypeVar("T")
Answer = TypeVar("Answer", covariant=True)

KEEP_ALIVE_SECONDS = 0.5
CLOCK = "SELECT date_part('epoch', clock_timestamp())"


class Later(Generic[Answer]):
    """An answer that has been asked for. `get` makes the round trip, unless another `get` has."""

    __slots__ = ("_make", "_value")

    def __init__(self, make: Callable[[], Answer]) -> None:
        self._make: Callable[[], Answer] | None = make

    def get(self) -> Answer:
        if self._make is not None:
            self._value, self._make = self._make(), None
        return self._value

    def then(self, convert: Callable[[Answer], T]) -> "Later[T]":
        return Later(lambda: convert(self.get()))


class remembered(Generic[T]):
    """As `cached_property`, for whatever may wait for the database.

    On Python 3.11 that has one lock for all instances, so a turn that waits for another would hold up the other.
    """

    def __init__(self, make: Callable[[Any], T]) -> None:
        self._make = make
        self.__doc__ = make.__doc__

    def __get__(self, instance: object, owner: type | None = None) -> T:
        made = vars(instance)[self._make.__name__] = self._make(instance)
        return made


class Tx:
    def __init__(self, link: Link, mode: Mode, clock: Callable[[], float] | None = None) -> None:
        """`clock` stands in for the database's own."""
        self.on_postgresql = link.on_postgresql
        self.has_real_clock = clock is None
        self.round_trips = 0
        self.first_reads = 0  # those of them that read documents, which are then cached
        self.asked = self.began = 0.0  # the monotonic clock just before and just after `now` was read
        self.committing = False
        self._link = link
        self._in_turn = mode in (Mode.PARALLEL, Mode.SERIAL)
        self._clock = clock
        self._now: float | None = None
        self._sent_at = 0.0
        self._unanswered = False
        self._questions = self._asked_ahead = 0  # how many there were, and how many of them `send_ahead` has asked
        self._queued = link.opening(mode)

    @property
    def now(self) -> float:
        """The fabric clock. It is read once, at the end of the first round trip, and so after any wait for a lock."""
        if self._now is None:
            self.flush()
            assert self._now is not None
        return self._now

    @now.setter
    def now(self, instant: float) -> None:
        self.flush()
        self._now = instant

    def assume_time(self, instant: float) -> None:
        """Have this stand for `now` until the clock is read. It must not be ahead of it."""
        self._now = self._clock() if self._clock else instant

    def ask(self, query: Query[T], /, **parameters: Any) -> Later[list[T]]:
        """A query over an empty list has no rows, and is not sent."""
        if [] in parameters.values():
            return Later(list)
        answers: list[Rows] = []
        self._queued.append(Statement(*query.bind(self.on_postgresql, self._in_turn, parameters), answers.append))
        self._questions = number = self._questions + 1

        def rows() -> list[T]:
            if not answers:
                self._receive() if number <= self._asked_ahead else self.flush()
            return query.rows(answers.pop())

        return Later(rows)

    def read(self, query: Query[T], /, **parameters: Any) -> list[T]:
        return self.ask(query, **parameters).get()

    def write(self, query: Query[None], /, **parameters: Any) -> None:
        if [] not in parameters.values():
            self.queue(Statement(*query.bind(self.on_postgresql, self._in_turn, parameters)))

    def queue(self, statement: Statement) -> None:
        self._queued.append(statement)

    def send_ahead(self, *, answer: bool = False) -> None:
        """Let the database start on what is queued while the caller works on. It costs no round trip.

        Asking for the `answer` begins one. Whoever needs that answer then waits for nothing that was sent later.
        """
        if self._queued and self._now is not None:
            statements, self._queued, self._unanswered = self._queued, [], not (answer and self._questions)
            self._link.begin_sending(statements, answer)
            if answer:
                self._asked_ahead = self._questions

    def _receive(self) -> None:
        self._link.receive()
        self._asked_ahead = 0
        self.round_trips += 1

    def flush(self) -> None:
        if not self._queued and not self._unanswered and not self._asked_ahead:
            return
        statements, self._queued, self._unanswered, self._asked_ahead = self._queued, [], False, 0
        if self.round_trips:
            self._link.send(statements)
        else:
            self._send_first(statements)
        self.round_trips += 1
        self._sent_at = time.monotonic()

    def _send_first(self, statements: list[Statement]) -> None:
        readings: list[Rows] = []
        self.asked = time.monotonic()
        self._link.send([*statements, Statement(CLOCK, (), readings.append)] if self.on_postgresql else statements)
        self._now = self._clock() if self._clock else readings[0][0][0] if readings else time.time()
        self.began = time.monotonic()

    def commit(self) -> None:
        self.committing = True
        self.queue(Statement("COMMIT"))
        self.flush()

    def keep_alive(self) -> None:
        """For loops whose cost depends on what users give.

        PostgreSQL ends a turn that stays silent as frozen, and the next would begin with the same work.
        """
        if self.round_trips and time.monotonic() - self._sent_at > KEEP_ALIVE_SECONDS:
            self.queue(Statement("SELECT 1"))
            self.flush()

    # Statements that are built on the spot. Each is a round trip of its own.

    @property
    def connection(self) -> Connection:
        self.flush()
        return self._link.connection

    def execute(self, statement: Executable, /, **parameters: Any) -> CursorResult[Any]:
        connection = self.connection
        self.round_trips += 1
        with self._link.waiting():
            return connection.execute(statement, parameters)

    def rows(self, statement: Executable, /, **parameters: Any) -> Sequence[Any]:
        return self.execute(statement, **parameters).all()

    def row(self, statement: Executable, /, **parameters: Any) -> Any:
        return self.execute(statement, **parameters).first()

    def values(self, statement: Executable, /, **parameters: Any) -> Sequence[Any]:
        return self.execute(statement, **parameters).scalars().all()

    def value(self, statement: Executable, /, **parameters: Any) -> Any:
        return self.execute(statement, **parameters).scalar()


def transact(link: Link, mode: Mode, work: Callable[[Tx], T], clock: Callable[[], float] | None = None) -> T:
    """Do the work in one transaction, blocking until it is committed."""
    while True:
        tx = Tx(link, mode, clock)
        try:
            result = work(tx)
            tx.commit()
        except BaseException as failure:
            # An idle connection may merely have died with an earlier server.
            if not link.finish(failure) or tx.round_trips or tx.committing:
                raise
        else:
            link.finish(None)
            return result

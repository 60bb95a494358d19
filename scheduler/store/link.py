"""What a transaction needs from a connection to either kind of database."""

from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager
from enum import Enum, auto
from typing import Any, NamedTuple, Protocol

from sqlalchemy import Connection

Rows = Sequence[Sequence[Any]]


class Mode(Enum):
    READ = auto()  # one snapshot
    PARALLEL = auto()  # a turn beside any others, which locks the rows that it changes
    SERIAL = auto()  # the same, while no other serial turn is under way on any scheduler
    WRITE = auto()  # writes beside the turns, to rows that turns leave alone
    UPKEEP = auto()  # as WRITE, with no time limit


class Statement(NamedTuple):
    """SQL for one kind of database, with its parameters in order."""

    sql: str
    parameters: Sequence[Any] = ()
    receive: Callable[[Rows], None] | None = None
    many: bool = False  # the parameters are rows, and it is run for each


class Link(Protocol):
    on_postgresql: bool

    @property
    def connection(self) -> Connection: ...

    def opening(self, mode: Mode) -> list[Statement]:
        """What begins a transaction."""

    def begin_sending(self, statements: Sequence[Statement], answer: bool) -> None:
        """Let the database start on these, and wait for nothing. They belong to the round trip of the next `send`.

        It holds its answers back until then, unless it is to `answer` at once.
        """

    def send(self, statements: Sequence[Statement]) -> None:
        """Run them in order, in one round trip."""

    def receive(self) -> None:
        """Wait for the answers that `begin_sending` asked for, and not for what was sent after them."""

    def waiting(self) -> AbstractContextManager[object]:
        """Bounds the wait for whatever is done on `connection` meanwhile."""

    def finish(self, failure: BaseException | None) -> bool:
        """Make ready for the next transaction. Tells whether one that failed at its start is worth another try."""

    def interrupt(self) -> None:
        """From any thread: make the statement that is under way fail."""

    def close(self) -> None: ...

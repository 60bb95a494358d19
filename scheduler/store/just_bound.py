"""Keeps the runs that a large turn has bound, so that the turn which hears of them need not wait for their rows.

That turn only locks the rows, and learns whether they are still as they were written while it works on the copies.
"""

import time
from collections import deque
from collections.abc import Sequence, Set
from typing import Any, NamedTuple

from sqlalchemy import Select, func, select, text

from ..errors import Contention
from ..rules.run import Run
from .bulk import among
from .link import Rows, Statement
from .queries import Locking, Query
from .runs import SMALL_PARAMS_BYTES
from .tables import live
from .transaction import Later, Tx

FEWEST_RUNS = 50
MOST_TURNS = 8
KEEP_SECONDS = 1.0
CAREFUL_SECONDS = 10.0  # for which none are kept after a copy was out of date, as beside other schedulers many may be

_WRITER = "SELECT pg_current_xact_id()::xid::text"


def _count_unchanged(_: bool, locking: Locking) -> Select[Any]:
    written = text("xmin = CAST(:writer AS xid)")  # any change to a row gives it another
    rows = select(live.c.number).where(among(live.c.number, "numbers"), written).order_by(live.c.number)
    return select(func.count()).select_from(locking(rows).subquery())


_UNCHANGED = Query(_count_unchanged, int, "wait")


class _Written(NamedTuple):
    writer: str  # the transaction's id
    at: float  # on the monotonic clock
    runs: dict[int, Run]


class JustBound:
    """For one turn at a time, on PostgreSQL. Each copy is given out once, so a turn that fails spoils none."""

    def __init__(self) -> None:
        self._turns: deque[_Written] = deque(maxlen=MOST_TURNS)
        self._taken: list[_Written] = []
        self._careful_until = 0.0

    def keep(self, tx: Tx, saved: Sequence[Run]) -> None:
        """The turn must not change their rows again. If it is not committed, the copies are found to be out of date."""
        now = time.monotonic()
        if len(saved) < FEWEST_RUNS or not tx.on_postgresql or now < self._careful_until:
            return
        small = {run.number: run for run in saved if run.size <= SMALL_PARAMS_BYTES}

        def note(rows: Rows) -> None:
            self._turns.append(_Written(rows[0][0], now, small))

        tx.queue(Statement(_WRITER, (), note))

    def take(self, numbers: Set[int]) -> dict[int, Run]:
        """The copies that there are of these runs. The turn may commit what it makes of them only after `lock`."""
        since, self._taken = time.monotonic() - KEEP_SECONDS, []
        self._turns = deque((each for each in self._turns if each.runs and each.at > since), MOST_TURNS)
        for each in self._turns:
            if own := {number: each.runs.pop(number) for number in each.runs.keys() & numbers}:
                self._taken.append(each._replace(runs=own))
        return {number: run for each in self._taken for number, run in each.runs.items()}

    def lock(self, tx: Tx) -> Later[None]:
        """Lock the rows of the copies that were taken last. The answer raises `Contention` if any has changed."""
        taken, self._taken = self._taken, []
        asked = [tx.ask(_UNCHANGED, numbers=list(each.runs), writer=each.writer) for each in taken]

        def check() -> None:
            if [count.get()[0] for count in asked] != [len(each.runs) for each in taken]:
                self._turns.clear()
                self._careful_until = time.monotonic() + CAREFUL_SECONDS
                tx.flush()  # so that the connection can be kept
                raise Contention("another turn has changed a run since it was bound")

        return Later(check)

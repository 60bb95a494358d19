"""Queries on workers' sessions, and on the runs that are bound to them."""

from collections.abc import Iterable
from operator import attrgetter
from typing import NamedTuple

from sqlalchemy import bindparam, select, text

from ..rules.run import EVERY_PAUSE, Run
from ..rules.session import Session
from . import hot, records, runs, tables
from .bulk import Update, among_rows
from .indexed import BOUND, LOST_AND_WAITING, PRESENT
from .queries import Lock, Query, columns
from .tables import live, sessions
from .transaction import Later, Tx


class Binding(NamedTuple):
    number: int  # of the run
    binding: int
    state: str


_c, _rows, _own = tables.runs.c, records.sessions.select, live.c.session == bindparam("id")
_locks: tuple[Lock | None, ...] = (None, "wait", "skip")
_BY_ID = {lock: Query(hot.by_ids(_rows, sessions, lock), Session) for lock in _locks}
_PRESENT = Query(hot.all_in(_rows, sessions, PRESENT), Session)
_CLAIMING = Query(
    hot.all_in(_rows, sessions, PRESENT, text("state = 'live' AND processes + shared + ahead > 0")), Session
)
_HEARD_SINCE = Query(_rows.where(sessions.c.seen_at >= bindparam("since")), Session)
_BOUND_RUNS = runs.live_query(runs.live_rows().where(_own, BOUND))
_BINDINGS = Query(columns(live, Binding._fields).where(_own, BOUND), Binding)
_LOST = runs.finished_query(
    among_rows(_c.tenant, select(tables.tenants.c.name)),  # which the index begins with
    _c.trouble.is_not(None),
    _c.trouble == "lost",
    _c.session == bindparam("id"),
    _c.binding.is_not(None),  # a restore also loses runs that the session had handed back
)
_LOST_AND_WAITING = runs.live_query(runs.live_rows().where(_own, LOST_AND_WAITING, live.c.past_pause == EVERY_PAUSE))
_set_jobs = Update(tables.jobs, ("spec", "name"))

CHANGING = (
    *("state", "seen_at", "reported", "bound", "received", "void_through"),
    *("claimed_at", "processes", "shared", "ahead", "short", "instant"),
)
save = records.Columns(sessions, *CHANGING, "id", update=hot.HotUpdate)


def ask(tx: Tx, ids: Iterable[str], lock: Lock | None = None) -> Later[dict[str, Session]]:
    return tx.ask(_BY_ID[lock], keys=sorted(set(ids))).then(records.sessions.keyed)


def ask_present(tx: Tx) -> Later[list[Session]]:
    return tx.ask(_PRESENT).then(lambda found: sorted(found, key=attrgetter("id")))


def present(tx: Tx) -> list[Session]:
    return ask_present(tx).get()


def ask_claiming(tx: Tx) -> Later[list[Session]]:
    """Lock those that had room at their last report, unless another turn has."""
    return tx.ask(_CLAIMING)


def heard_since(tx: Tx, instant: float) -> list[Session]:
    return tx.read(_HEARD_SINCE, since=instant)


def ask_bound_runs(tx: Tx, session: str) -> Later[list[Run]]:
    return tx.ask(_BOUND_RUNS, id=session)


def ask_bindings(tx: Tx, session: str) -> Later[list[Binding]]:
    """All that most heartbeats need to know of the runs that are bound to the session."""
    return tx.ask(_BINDINGS, id=session)


def ask_lost(tx: Tx, session: str) -> Later[list[Run]]:
    """The runs whose latest attempt was lost with the session, and that nobody has settled."""
    finished, waiting = tx.ask(_LOST, id=session), tx.ask(_LOST_AND_WAITING, id=session)
    return Later(lambda: finished.get() + waiting.get())


def set_job_versions(tx: Tx, digests: Iterable[tuple[str, str]]) -> None:
    """Each is a job's name, and the digest of the version that is to count as the latest."""
    _set_jobs(tx, [(digest, name) for name, digest in digests])

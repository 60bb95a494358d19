"""Deletes what is old. What to delete is found on snapshots, and checked again in the short turn that deletes it."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import partial

from sqlalchemy import ColumnElement, Table, and_, bindparam, delete, exists, func, or_, select

from ..catalog import offer_prefix
from ..rules.session import PRESENT
from ..store.alerts import CONDITIONS
from ..store.bulk import Update, among
from ..store.renames import SCHEDULE_TODAY
from ..store.tables import (
    alerts,
    aliases,
    awaits,
    documents,
    history,
    inputs,
    key_of,
    logins,
    logs,
    plans,
    publisher,
    rates,
    remains,
    runs,
    sessions,
    sign_ins,
)
from ..store.transaction import Tx
from .blocking_database import BlockingDatabase
from .old_runs import FOR_A_FIRING, SETTLED, OldRun, old_runs

ROWS_PER_TURN = 500
REGISTRATION_SECONDS = 86400  # far longer than an offer is ever stored before its session is
HISTORY_PER_TURN = 100  # a row has all the events of one turn

_c = runs.c
_AS_THEY_ARE = select(
    _c.number, _c.finished_at, _c.tenant, SCHEDULE_TODAY, FOR_A_FIRING, func.coalesce(_c.through, _c.planned_at)
).where(among(_c.number, "numbers"), *SETTLED)
_DELETE_RUNS = delete(runs).where(among(_c.number, "numbers"))
_DELETE_LOGS = delete(logs).where(among(logs.c.run, "numbers"))
_DELETE_AWAITS = delete(awaits).where(among(awaits.c.awaited, "numbers"))
_DELETE_INPUTS = delete(inputs).where(among(inputs.c.run, "numbers"))
_PRUNED_THROUGH = [
    (
        select(table.c.key, table.c.pruned_through).where(among(table.c.key, "keys")),
        Update(table, ("pruned_through", "key")),
    )
    for table in (plans, remains)
]
_OLDEST_HISTORY = (
    select(history.c.position, history.c.at)
    .where(history.c.position <= select(publisher.c.position).scalar_subquery())
    .order_by(history.c.position)
    .limit(HISTORY_PER_TURN)
)


@dataclass(frozen=True, slots=True)
class Limits:
    max_age: float  # seconds
    keep_runs: int | None = None  # for each schedule that has no `keep_runs` of its own


def prune(database: BlockingDatabase, limits: Limits) -> Iterator[tuple[str, int]]:
    """Yields after each short step: a table's name, and how many of its rows went. It may be left off anywhere."""
    now = database.read(lambda tx: tx.now)
    cutoff = max(0.0, now - limits.max_age)
    for batch in _batches(old_runs(database, now, cutoff, limits.keep_runs)):
        yield runs.name, database.turn(partial(delete_runs, chosen=batch)) if batch else 0
    while count := database.turn(partial(_delete_history, cutoff=cutoff)):
        yield history.name, count
    yield from _sweep(database, alerts, _closed_alerts(cutoff))
    # An offer outlives its session by one pass, in case that session is registering again just now.
    yield from _sweep(database, documents, _unused_offers(now))
    yield from _sweep(database, sessions, and_(sessions.c.state.not_in(PRESENT), sessions.c.seen_at < cutoff))
    yield from _sweep(database, sign_ins, sign_ins.c.expires_at < now)
    yield from _sweep(database, logins, logins.c.expires_at < now)
    yield from _sweep(database, rates, rates.c.until < now)
    yield from _sweep(database, aliases, ~exists().where(runs.c.number == aliases.c.run))


def _closed_alerts(cutoff: float) -> ColumnElement[bool]:
    c = alerts.c
    return or_(
        c.recovered_at < cutoff,
        and_(c.dismissed_at < cutoff, c.kind.not_in(CONDITIONS)),  # one that still holds would be raised anew
        and_(c.kind == "ended", c.last_at < cutoff),
    )


def _unused_offers(now: float) -> ColumnElement[bool]:
    digest = documents.c.digest
    of_past_days = digest >= offer_prefix(0), digest < offer_prefix(now - REGISTRATION_SECONDS)
    return and_(*of_past_days, digest.not_in(select(sessions.c.offer).distinct()))


def _batches(found: Iterable[list[OldRun]]) -> Iterator[list[OldRun]]:
    """Each is one turn's work. An empty one follows each page, so that the caller can leave off."""
    batch, weight = [], 0
    for page in found:
        for run in page:
            batch.append(run)
            weight += run.weight
            if weight >= ROWS_PER_TURN:
                yield batch
                batch, weight = [], 0
        yield []
    yield batch


def delete_runs(tx: Tx, chosen: list[OldRun]) -> int:
    """A run that has been reopened since it was chosen has another `finished_at` or none, and stays."""
    seen = {run.number: run.finished_at for run in chosen}
    numbers: list[int] = []
    through: dict[str, float] = {}
    for number, finished_at, tenant, schedule, for_a_firing, last_firing in tx.rows(_AS_THEY_ARE, numbers=list(seen)):
        if finished_at == seen[number]:
            numbers.append(number)
            if for_a_firing:
                key = key_of(tenant, schedule)
                through[key] = max(last_firing, through.get(key, 0.0))
    for read, write in _PRUNED_THROUGH:  # without this, a backfill would take the firings for ones that never ran
        write(tx, [(max(through[key], old or 0.0), key) for key, old in tx.rows(read, keys=list(through))])
    tx.execute(_DELETE_LOGS, numbers=numbers)
    tx.execute(_DELETE_INPUTS, numbers=numbers)
    tx.execute(_DELETE_AWAITS, numbers=numbers)
    tx.execute(_DELETE_RUNS, numbers=numbers)
    return len(numbers)


def _delete_history(tx: Tx, cutoff: float) -> int:
    """Only from the old end, so that what is left has no gaps."""
    last = 0
    for position, at in tx.rows(_OLDEST_HISTORY):
        if at >= cutoff:
            break
        last = position
    return tx.execute(delete(history).where(history.c.position <= last)).rowcount


def _sweep(database: BlockingDatabase, table: Table, unwanted: ColumnElement[bool]) -> Iterator[tuple[str, int]]:
    (key,) = table.primary_key.columns
    lowest = key.type.python_type()  # 0, or the empty text
    query = select(key).where(unwanted, key > bindparam("after")).order_by(key)
    statement = delete(table).where(among(key, "keys"), unwanted)

    def remove(tx: Tx, keys: list[object]) -> int:
        return tx.execute(statement, keys=keys).rowcount

    for rows in database.read_pages(query, {"after": lowest}, lambda row: {"after": row[0]}):
        yield table.name, database.turn(partial(remove, keys=[row[0] for row in rows]))

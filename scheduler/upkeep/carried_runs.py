"""Copies into a backup the records of the work that was done after it, from the database that it replaces."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import partial
from typing import Any, NamedTuple

from sqlalchemy import Select, Table, and_, delete, func, or_, select

from ..rules.families import ancestors, renumber
from ..rules.policy import read_policy
from ..rules.run import EVERY_PAUSE, Run
from ..rules.states import UNFINISHED, Hold, State, Trigger
from ..store import tables
from ..store.bulk import Insert, Update, among
from ..store.families import within
from ..store.renames import SCHEDULE_TODAY
from ..store.runs import IDENTITY
from ..store.tables import kept_locks, key_of, live, logs, runs, sessions, undone
from ..store.transaction import Tx
from .replaced import Replaced

RUNS_AT_ONCE = 200  # with their logs

Row = dict[str, Any]


class Work(NamedTuple):
    """A carried run that stands for firings."""

    id: str
    trigger: str
    timetable: int | None
    first: float
    last: float
    stands_for: tuple[str, ...]


@dataclass(slots=True)
class CarriedRuns:
    count: int = 0
    last_number: int = 0
    work: defaultdict[str, list[Work]] = field(default_factory=lambda: defaultdict(list))  # by the plan's key
    undone: dict[int, str] = field(default_factory=dict)  # the kind of each one's alert
    settled: list[int] = field(default_factory=list)  # the backup's runs that are done or settled by now
    waiting: set[int] = field(default_factory=set)  # those that nobody had cancelled
    held: set[int] = field(default_factory=set)  # those of them that have not begun, in a flow or a family
    cancelled: list[str] = field(default_factory=list)  # as tenant/id


def carry_runs(tx: Tx, replaced: Replaced, free_number: int) -> CarriedRuns:
    """Copy the schedules' later runs, open families, and how the backup's unfinished runs ended.

    New numbers follow `free_number`.
    """
    carried = CarriedRuns(last_number=free_number)
    used_through = tx.value(select(tables.fabric.c.last_run))
    renumbered: dict[int, int] = {}
    descendants: dict[int, str] = {}  # with their lineages, which have the numbers of the replaced database
    for page in _pages(replaced, tx.values(select(live.c.id)), _open_families(tx, replaced.tx)):
        numbers = [row.number for row in page]
        states = {row.number: row for row in replaced.tx.rows(_of(live.c.number), numbers=numbers)}
        known = _known(tx, page)
        chosen: dict[int, Row] = {}
        for row in page:
            old, now = known.get((row.tenant, row.id)), states.get(row.number, row)
            key = replaced.key_in_backup(key_of(row.tenant, row.today or ""))
            if key is None:
                continue
            if _is_news(now, old):
                if not old and row.number <= used_through:
                    carried.last_number += 1
                number = old.number if old else row.number if row.number > used_through else carried.last_number
                chosen[row.number] = {"number": number, "schedule": key.partition("/")[2] or None}
                _note(carried, key, row, now, old)
            if now.state == State.WAITING and (
                old or (row.number in chosen and (row.lineage or key in replaced.backed_up))
            ):
                carried.waiting.add(number := old.number if old else chosen[row.number]["number"])
                if now.hold >= Hold.FLOW or (row.lineage and not now.attempts):
                    carried.held.add(number)
            if (number := old.number if old else chosen.get(row.number, {}).get("number", row.number)) != row.number:
                renumbered[row.number] = number
        descendants |= {
            chosen[row.number]["number"]: row.lineage for row in page if row.lineage and row.number in chosen
        }
        _copy(tx, replaced, chosen, carried)
    for table in (runs, live):
        moved = ((new, number) for number, old in descendants.items() if (new := renumber(old, renumbered)) != old)
        Update(table, ("lineage", "number"))(tx, list(moved))
    if replaced.follows_on:
        Insert(tables.signals, existing="keep")(tx, list(map(tuple, replaced.tx.rows(select(tables.signals)))))
        # A run may have been settled with no change to its own record
        in_sight = select(undone.c.run, undone.c.tenant, undone.c.run_id)
        still = {(tenant, id_) for _, tenant, id_ in replaced.tx.rows(in_sight)}
        carried.settled += [number for number, tenant, id_ in tx.rows(in_sight) if (tenant, id_) not in still]
    return carried


def _open_families(tx: Tx, old: Tx) -> set[int]:
    """The runs of each family that is not done, if a schedule's run or one of the backup's has begun it.

    Without them, what follows that run would go on although their work is missing.
    """
    c = runs.c
    is_open = or_(c.number.in_(select(live.c.number)), c.number.in_(select(undone.c.run)))
    lineages = old.values(select(c.lineage).where(c.lineage.is_not(None), is_open).distinct())
    query = select(c.number, c.tenant, c.id, c.schedule).where(among(c.number, "numbers"))
    heads = old.rows(query, numbers=list({ancestors(lineage)[0] for lineage in lineages}))
    known = _known(tx, heads)
    kept = (head.number for head in heads if head.schedule or (head.tenant, head.id) in known)
    return {number for head in kept for number in old.values(select(c.number).where(within(c, str(head))))}


def _pages(replaced: Replaced, unfinished: Sequence[str], more: set[int]) -> Iterator[Sequence[Any]]:
    c = runs.c
    later = and_(c.schedule.is_not(None), or_(c.state.is_(None), c.finished_at >= replaced.taken_at))
    found = replaced.tx.values(select(c.number).where(or_(later, among(c.id, "ids"))), ids=list(unfinished))
    numbers = sorted(more.union(found))
    for after in range(0, len(numbers), RUNS_AT_ONCE):
        query = select(runs, SCHEDULE_TODAY.label("today")).where(among(c.number, "numbers"))
        yield replaced.tx.rows(query, numbers=numbers[after : after + RUNS_AT_ONCE])


def _of(column: Any) -> Select[Any]:
    return select(column.table).where(among(column, "numbers"))


def _known(tx: Tx, page: Sequence[Any]) -> dict[tuple[str, str], Any]:
    """The backup's rows for these runs."""
    c = runs.c
    counts = (func.coalesce(live.c[name], c[name]).label(name) for name in ("attempts", "sequence"))
    query = select(c.tenant, c.id, c.number, c.state, c.finished_at, *counts)
    query = query.outerjoin_from(runs, live, live.c.number == c.number)
    query = query.where(among(c.tenant, "tenants"), among(c.id, "ids"))
    rows = tx.rows(query, tenants=list({row.tenant for row in page}), ids=[row.id for row in page])
    return {(row.tenant, row.id): row for row in rows}


def _is_news(run: Any, old: Any | None) -> bool:
    """Whether the replaced database knows more of a run than the backup. `run` is its row in `live`, if it has one."""
    if run.state in UNFINISHED:
        if old:  # it may have been asked for again
            waits_anew = run.sequence > old.sequence and (old.state or run.hold >= Hold.FLOW)
            return bool(run.attempts > old.attempts or waits_anew)
        # A firing that has not begun is held with the others. Nothing would make the other kinds again.
        dated = run.trigger == Trigger.MANUAL and run.timetable is not None  # it may have taken another's place
        return bool(run.attempts or dated or run.lineage or run.trigger in (Trigger.CHAIN, Trigger.CLOSE))
    if old is None and run.state == State.SKIPPED and not run.attempts and run.origin:
        return False  # the run in its place speaks for the period, and may itself not have begun
    if old is None or old.state is None:
        return old is None or run.attempts >= old.attempts or run.state == State.STOPPED
    return bool(run.attempts >= old.attempts and run.finished_at > old.finished_at)


def _note(carried: CarriedRuns, key: str, row: Any, now: Any, old: Any | None) -> None:
    carried.count += 1
    run = Run(**{name: getattr(row, name) for name in IDENTITY})
    if run.trigger in (Trigger.SCHEDULE, Trigger.BACKFILL) or run.timetable is not None:
        last = row.through or run.firing
        carried.work[key].append(Work(run.id, run.trigger, run.timetable, run.firing, last, run.came_from.stands_for))
    if old and old.state is None and now.state == State.STOPPED:
        carried.cancelled.append(key_of(run.tenant, run.id))


def _copy(tx: Tx, replaced: Replaced, chosen: dict[int, Row], carried: CarriedRuns) -> None:
    """`chosen` has each run's number and schedule in the backup, by its number in the replaced database."""
    source = replaced.tx
    numbers, new = list(chosen), {number: each["number"] for number, each in chosen.items()}

    def copy(table: Table, column: str, change: Callable[[Any], Row]) -> None:
        tx.execute(delete(table).where(among(table.c[column], "numbers")), numbers=list(new.values()))
        rows = source.rows(_of(table.c[column]), numbers=numbers)
        Insert(table)(tx, [tuple((row._asdict() | change(row)).values()) for row in rows])

    def as_live(row: Any) -> Row:
        name = chosen[row.number]["schedule"]
        return chosen[row.number] | {
            "plan": name and key_of(row.tenant, name),
            "policy": read_policy(row.policy).following(partial(replaced.name_in_backup, row.tenant)).to_text(),
            "past_pause": row.past_pause if row.past_pause == EVERY_PAUSE else 0,  # the backup counts fewer pauses
        }

    copy(runs, "number", lambda row: chosen[row.number])
    copy(live, "number", as_live)
    for table in (logs, kept_locks):
        copy(table, "run", lambda row: {"run": new[row.run]})
    # Another worker on the same machine can tell when a lock's holder is gone, if the machine is known.
    for run in (live.c.number, kept_locks.c.run):
        holders = select(sessions).where(sessions.c.id.in_(select(run.table.c.session).where(among(run, "numbers"))))
        Insert(sessions, existing="keep")(tx, list(map(tuple, source.rows(holders, numbers=numbers))))

    kinds = {new[row.run]: row.kind for row in source.rows(_of(undone.c.run), numbers=numbers)}
    carried.undone |= kinds
    in_sight = tx.values(select(undone.c.run).where(among(undone.c.run, "numbers")), numbers=list(new.values()))
    carried.settled += [number for number in in_sight if number not in kinds]
    carried.last_number = max([carried.last_number, *new.values()])

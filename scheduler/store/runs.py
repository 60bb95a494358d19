"""Reading and writing runs, which stand in `runs` for good and in `live` while they are unfinished.

Within a turn, reading a run locks it. Queries over many runs leave large parameters out; `ask_params` reads them.
"""

from collections.abc import Collection, Iterable, Sequence
from typing import Any

from msgspec.structs import astuple
from sqlalchemy import (
    ColumnElement,
    Integer,
    Select,
    Text,
    bindparam,
    case,
    delete,
    func,
    literal_column,
    null,
    select,
    true,
)

from ..errors import NotFound
from ..rules.causes import as_stored
from ..rules.lanes import is_parked, lane_of
from ..rules.run import LONGEST_SKIPPED, STAMP_CHARS, Ending, Identity, Progress, Queueing, Run, run_id
from ..rules.states import SUCCEEDED, UNFINISHED, State, Trigger
from ..rules.transitions import next_check
from .bulk import Insert, Narrow, Update, among, among_rows, first_of_each
from .queries import Build, Lock, Query, change, columns
from .renames import SCHEDULE_TODAY
from .search import note_changes
from .tables import aliases, key_of, live, logs, runs
from .transaction import Later, Tx

SMALL_PARAMS_BYTES = 2000
WORTH_SENDING_AHEAD = 40  # runs
MOST_OF_DAYS = 2000  # runs of one schedule, for the business dates of one month
UNREAD = ""  # the parameters of a run that was read without them

IDENTITY, PROGRESS, QUEUEING, ENDING = (tuple(part.__annotations__) for part in (Identity, Progress, Queueing, Ending))
_STORED_QUEUEING = tuple(name for name in QUEUEING if name != "stored_live")
_FINISHED = IDENTITY + PROGRESS + ENDING
_unread: ColumnElement[str] = literal_column("''")


def live_rows(table: Any = live, whole: bool = False) -> Select[Any]:
    """Selects from `live`, or an alias of it, the rows that make a `Run`."""
    params = table.c.params if whole else case((table.c.size <= SMALL_PARAMS_BYTES, table.c.params), else_=_unread)
    return columns(table, IDENTITY + PROGRESS + QUEUEING, params=params, stored_live=true())


def live_query(query: Select[Any] | Build, lock: Lock | None = "wait") -> Query[Run]:
    return Query(query, Run, lock)


def _finished_run(*values: Any) -> Run:
    run = Run(**dict(zip(_FINISHED, values, strict=True)))
    run.state, run.trigger = State(run.state), Trigger(run.trigger)
    return run


def _finished_rows(whole: bool = True) -> Select[Any]:
    large: dict[str, Any] = {} if whole else {"params": _unread, "result": null()}
    return columns(runs, _FINISHED, schedule=SCHEDULE_TODAY, **large).where(runs.c.state.is_not(None))


def finished_query(*conditions: ColumnElement[bool]) -> Query[Run]:
    return Query(_finished_rows().where(*conditions), _finished_run, "wait")


class _Anywhere:
    """Finds runs in both tables at once, by a query for their numbers."""

    def __init__(self, numbers: Build | None = None, whole: bool = True) -> None:
        def build(rows: Select[Any], number: ColumnElement[int]) -> Build:
            if numbers is None:
                return lambda _, locking: locking(rows.where(among(number, "keys")).order_by(number))
            return lambda on_postgresql, locking: locking(
                rows.where(among_rows(number, numbers(on_postgresql, lambda query: query)))
            )

        lock: Lock | None = "wait" if whole else None
        self._live = live_query(build(live_rows(whole=whole), live.c.number), lock)
        self._finished = Query(build(_finished_rows(whole), runs.c.number), _finished_run, lock)

    def __call__(self, tx: Tx, **parameters: object) -> Later[list[Run]]:
        # In this order, a run that another turn is finishing is found by the second.
        unfinished, finished = (tx.ask(query, **parameters) for query in (self._live, self._finished))
        return Later(lambda: unfinished.get() + finished.get())


def _with_id(query: Select[Any], c: Any, id_: ColumnElement[str]) -> Select[Any]:
    # A range and an order leave the planner one index, where it might take any that begins with the tenant.
    return query.where(c.tenant == bindparam("tenant"), c.id.between(id_, id_)).order_by(c.id).limit(1)


def _with_prefix(query: Select[Any], c: Any, id_: ColumnElement[str]) -> Select[Any]:
    return query.where(c.tenant == bindparam("tenant"), c.id.between(id_, id_ + "~")).order_by(c.id).limit(100)


def _on_days(query: Select[Any], c: Any, prefix: ColumnElement[str]) -> Select[Any]:
    low, high = (prefix.concat(bindparam(name, type_=Text)) for name in ("low", "high"))
    own = c.tenant == bindparam("tenant"), c.id.between(low, high), among(c.business_date, "days")
    return query.where(*own).order_by(c.id).limit(MOST_OF_DAYS)


def _latest_until(query: Select[Any], c: Any, id_: ColumnElement[str]) -> Select[Any]:
    prefix = func.substr(id_, 1, func.length(id_) - STAMP_CHARS)
    own = c.tenant == bindparam("tenant"), c.id.between(prefix, id_ + "~")
    return query.where(*own).order_by(c.id.desc()).limit(bindparam("n", type_=Integer))


def _numbers_of(narrow: Narrow) -> Build:
    return first_of_each(runs, lambda table: select(table.c.number), "id", narrow)


_c, _manual = runs.c, runs.alias("manual").c
_by_number, _outlines = _Anywhere(), _Anywhere(whole=False)
_by_id, _by_prefix = _Anywhere(_numbers_of(_with_id)), _Anywhere(_numbers_of(_with_prefix))
_outlines_by_id, _outlines_by_prefix, _of_days, _latest = (
    _Anywhere(_numbers_of(narrow), whole=False) for narrow in (_with_id, _with_prefix, _on_days, _latest_until)
)
_dated = _Anywhere(
    lambda *_: (
        select(_manual.number)
        .where(
            among(_manual.tenant, "tenants"),
            _manual.trigger == Trigger.MANUAL,
            _manual.planned_at > bindparam("since"),
            _manual.timetable.is_not(None),
        )
        .order_by(_manual.tenant, _manual.trigger, _manual.planned_at)
    ),  # which leaves the planner one index
    whole=False,
)
_UNFINISHED = live_query(live_rows().where(among(live.c.number, "numbers")).order_by(live.c.number))
_FINISHED_BY_NUMBER = finished_query(among(_c.number, "numbers"))
_STATES = Query(first_of_each(runs, lambda table: select(table.c.id, table.c.state), "id", _with_id), lambda *row: row)
_PARAMS = Query(select(live.c.number, live.c.params).where(among(live.c.number, "numbers")), lambda *row: row)
_STRETCHES = finished_query(
    _c.tenant == bindparam("tenant"),
    _c.trouble == bindparam("state"),
    _c.trouble.is_not(None),
    _c.planned_at.between(bindparam("since"), bindparam("last")),
    bindparam("name") == SCHEDULE_TODAY,
    _c.through >= bindparam("first"),
    _c.firings > 1,
)
_ALIASES = Query(select(aliases).where(among(aliases.c.key, "keys")), lambda *row: row)
_DELETE_LIVE = change(delete(live).where(among(live.c.number, "numbers")))
_DELETE = change(delete(runs).where(among(_c.number, "numbers")))

_TROUBLE = ("trouble", "troubled_at", "cause", "error")
_CLEARED = ("state", "trouble", "finished_at", "result")  # of a run that is unfinished again
_NO_TROUBLE = (None,) * len(_TROUBLE)
_COUNTS = ("attempts", "failures", "losses", "sequence", "story", "firings")
_RENEWED = tuple(name for name in IDENTITY if name != "number")
_insert_run = Insert(runs, IDENTITY + _COUNTS)
_insert_live = Insert(live, (*IDENTITY, *PROGRESS, *_STORED_QUEUEING, "plan", "lane", "in_order", "parked", "check_at"))
_update_live = Update(live, (*PROGRESS, *_STORED_QUEUEING, "parked", "check_at", "number"))
_finish = Update(runs, (*PROGRESS, *ENDING, "schedule", *_TROUBLE, "number"))  # it may have been renamed
_reopen = Update(runs, (*_CLEARED, *_RENEWED, "number"))
put_aliases = Insert(aliases, existing="replace")
add_log_parts = Insert(logs, existing="keep")


def by_number(found: Iterable[Run]) -> dict[int, Run]:
    return {run.number: run for run in found}


def load(tx: Tx, numbers: Iterable[int]) -> dict[int, Run]:
    return by_number(_by_number(tx, keys=list(numbers)).get())


def ask_unfinished(tx: Tx, numbers: Iterable[int]) -> Later[dict[int, Run]]:
    return tx.ask(_UNFINISHED, numbers=list(numbers)).then(by_number)


def ask_outlines(tx: Tx, numbers: Iterable[int]) -> Later[list[Run]]:
    """Without results or large parameters, and so not to be saved."""
    return _outlines(tx, keys=list(numbers))


def ask_dated(tx: Tx, tenants: Iterable[str], since: float) -> Later[list[Run]]:
    """The outlines of the manual runs that stand for a firing."""
    return _dated(tx, tenants=list(tenants), since=since)


def ask_finished(tx: Tx, numbers: Iterable[int]) -> Later[dict[int, Run]]:
    return tx.ask(_FINISHED_BY_NUMBER, numbers=list(numbers)).then(by_number)


def ask_by_id(tx: Tx, tenant: str, ids: Iterable[str]) -> Later[dict[str, Run]]:
    return _by_id(tx, keys=list(ids), tenant=tenant).then(lambda found: {run.id: run for run in found})


def ask_beginning_with(tx: Tx, tenant: str, prefixes: Iterable[str]) -> Later[list[Run]]:
    return _by_prefix(tx, keys=list(prefixes), tenant=tenant)


def ask_outlines_by_id(tx: Tx, tenant: str, ids: Iterable[str]) -> Later[list[Run]]:
    return _outlines_by_id(tx, keys=list(ids), tenant=tenant)


def ask_outlines_beginning_with(tx: Tx, tenant: str, prefixes: Iterable[str]) -> Later[list[Run]]:
    return _outlines_by_prefix(tx, keys=list(prefixes), tenant=tenant)


def ask_of_days(
    tx: Tx, tenant: str, prefixes: Iterable[str], days: Iterable[str], first: float, last: float
) -> Later[list[Run]]:
    """The outlines of runs for these business dates, whose ids have one of the prefixes and a time in the span."""
    low, high = (run_id("", max(0, int(at)))[1:] for at in (first, last))
    return _of_days(tx, keys=list(prefixes), tenant=tenant, days=list(days), low=low, high=high)


def ask_latest_until(tx: Tx, tenant: str, ids: Iterable[str], count: int) -> Later[list[Run]]:
    """For each id, the outlines of the last runs of the same name, up to its time."""
    return _latest(tx, keys=list(ids), tenant=tenant, n=count)


def ask_states(tx: Tx, ids: Iterable[tuple[str, str]]) -> Later[dict[tuple[str, str], str | None]]:
    """By tenant and id, the state of each run that exists. That of an unfinished one is None."""
    by_tenant: dict[str, list[str]] = {}
    for tenant, id_ in ids:
        by_tenant.setdefault(tenant, []).append(id_)
    asked = {tenant: tx.ask(_STATES, keys=own, tenant=tenant) for tenant, own in by_tenant.items()}
    return Later(lambda: {(tenant, id_): state for tenant, rows in asked.items() for id_, state in rows.get()})


def ask_params(tx: Tx, of: Iterable[Run]) -> Later[None]:
    """Give unfinished runs the parameters that they were read without."""
    lacking = by_number(run for run in of if run.params == UNREAD)

    def fill(rows: Sequence[Any]) -> None:
        for number, params in rows:
            lacking[number].params = params

    return tx.ask(_PARAMS, numbers=list(lacking)).then(fill)


def find(tx: Tx, tenant: str, ids: Iterable[str]) -> dict[str, Run]:
    return ask_by_id(tx, tenant, ids).get()


def ask_aliases(tx: Tx, keys: Iterable[str]) -> Later[dict[str, int]]:
    return tx.ask(_ALIASES, keys=list(keys)).then(dict)


def find_run(tx: Tx, tenant: str, id_: str) -> Run:
    if run := find(tx, tenant, [id_]).get(id_):
        return run
    for run in load(tx, ask_aliases(tx, [key_of(tenant, id_)]).get().values()).values():
        return run
    raise NotFound(f"there is no run {id_!r}; `run list` shows those that are retained")


def ask_missed_stretches(tx: Tx, tenant: str, schedule: str, first: float, last: float) -> Later[list[Run]]:
    """The records that stand for several firings, some of them between `first` and `last`."""
    missed, skipped = (
        tx.ask(_STRETCHES, tenant=tenant, name=schedule, state=state, since=float(since), first=first, last=last)
        for state, since in (("missed", 0), ("skipped", first - LONGEST_SKIPPED))
    )
    return Later(lambda: missed.get() + skipped.get())


def write(tx: Tx, changed: Sequence[Run], *, new: bool = False) -> None:
    """The id of a `new` run must be free, or the transaction fails."""
    ended, entering, moved, leaving, now = [], [], [], [], tx.now
    note_changes(tx, [run.number for run in changed if not run.stored_live])
    for run in changed:
        if run.state not in UNFINISHED:
            ended.append(run)
            if run.stored_live:
                leaving.append(run.number)
                run.stored_live = False
        elif run.stored_live:
            moved.append(run)
        else:
            entering.append(run)
            run.stored_live, run.size = True, len(run.params)
    if new:
        _insert_run.by_column(tx, _columns_of(changed))
    if moved:
        _update_live.by_column(tx, _live_columns(moved, now))
    if entering:
        given = _live_columns(entering, now)
        given["plan"], given["lane"] = [run.plan for run in entering], list(map(lane_of, entering))
        given["in_order"] = [new and trigger == "schedule" for trigger in given["trigger"]]
        if not new:
            _reopen.by_column(tx, given | dict.fromkeys(_CLEARED, [None] * len(entering)))
        _insert_live.by_column(tx, given)
    if ended:
        troubles = [_NO_TROUBLE if run.state == SUCCEEDED else _trouble(run) for run in ended]
        tx.write(_DELETE_LIVE, numbers=leaving)
        _finish.by_column(tx, _columns_of(ended) | dict(zip(_TROUBLE, zip(*troubles, strict=True), strict=True)))
    if len(changed) > WORTH_SENDING_AHEAD:
        tx.send_ahead()


def _columns_of(some: Sequence[Run]) -> dict[str, Sequence[Any]]:
    return dict(zip(Run.__struct_fields__, zip(*map(astuple, some), strict=True), strict=True))


def _live_columns(some: Sequence[Run], now: float) -> dict[str, Sequence[Any]]:
    return _columns_of(some) | {
        "parked": [is_parked(run, now) for run in some],
        "check_at": [(at := next_check(run, now)) and max(at, now) for run in some],  # see `floors`
    }


def _trouble(run: Run) -> tuple[object, ...]:
    return run.state, run.finished_at, *as_stored(run.state, run.reason)


def rewrite(tx: Tx, changed: Collection[Run]) -> None:
    """Have the next `write` store these waiting runs whole, since their policies have changed."""
    tx.write(_DELETE_LIVE, numbers=[run.number for run in changed])
    for run in changed:
        run.stored_live = False


def erase(tx: Tx, numbers: list[int]) -> None:
    tx.write(_DELETE_LIVE, numbers=numbers)
    tx.write(_DELETE, numbers=numbers)

"""Queries on plans, and on the rows that come and go with them. `records.plans` reads them by key."""

from collections import defaultdict
from collections.abc import Collection, Container, Iterable
from typing import Any, NamedTuple

from sqlalchemy import Double, Select, and_, bindparam, delete, func, or_, select, text, union, update

from ..rules.plan import BACKLOG, Plan
from . import floors, hot, records
from .bulk import FEW_KEYS, Insert, among, first_of_each, first_value, unless_empty
from .flows import is_followed
from .indexed import IN_BACKLOG, IN_OUTAGE, LATE
from .queries import Locking, Query, change, columns
from .set_aside import Step, is_open
from .tables import needs, phases, plans, remains, successes
from .transaction import Later, Tx


class Need(NamedTuple):
    prerequisite: str
    plan: str


class Phase(NamedTuple):
    """What a plan was from a time on."""

    key: str
    at: float
    state: str
    reason: str | None
    timing: str | None


class Remains(NamedTuple):
    key: str
    pruned_through: float | None
    halted: str | None
    one_offs: str | None
    pauses: int


class Unserved(NamedTuple):
    tenant: str
    job: str
    policy: str


def _in_backlog_among(on_postgresql: bool, locking: Locking) -> Select[Any]:
    build = first_of_each(
        plans, lambda of: select(of.c.key, of.c.lag), "key", lambda query, c, key: hot.newest(query, c.key, key)
    )
    rows = build(on_postgresql, locking)
    key, lag = rows.selected_columns
    return rows.with_only_columns(key).where(lag == BACKLOG, unless_empty(select(_c.job).where(IN_BACKLOG)))


_c, _now, _rows = plans.c, bindparam("now", type_=Double), records.plans.select
_is_open, _floor, _late = is_open(Step.FIRING, _c.key), floors.of(_c.look_at), plans.alias("late").c
NEXT_LOOK = first_value(_c.look_at).where(floors.above(_c.look_at), _is_open)
_to_fire = _rows.where(_c.look_at <= _now, _is_open)
# Only a plan that is looked at after it is due can be due before the floor.
_first_late = first_value(_late.due_at).where(LATE, _late.look_at <= _now, _late.due_at < _floor)
_due = _c.due_at.between(func.coalesce(_first_late.scalar_subquery(), _floor), bindparam("horizon"))
# By due time, so that preparing a large burst never holds up a firing that comes before it.
_TO_LOOK_AT = Query(_to_fire.where(_due).order_by(_c.due_at).limit(bindparam("n")), Plan, "skip")
_WOKEN = Query(_to_fire.where(floors.above(_c.look_at)).order_by(_c.look_at).limit(bindparam("n")), Plan, "skip")
_WAKE_IN_OUTAGE = change(update(plans).where(IN_OUTAGE, among(_c.job, "jobs")).values(look_at=_now))
# `+ 0` keeps the planner on the keys, and off the index of all the plans that lag.
_WAKE_IN_BACKLOG = change(update(plans).where(among(_c.key, "keys"), text(f"lag + 0 = {BACKLOG}")).values(look_at=_now))
_IN_BACKLOG_AMONG = Query(_in_backlog_among, str)
_HALT = change(update(plans).where(among(_c.key, "keys")).values(held=True, pauses=_c.pauses + 1))
_WITHOUT_WORKER = Query(
    columns(plans, Unserved._fields)
    .where(IN_OUTAGE, _c.state != "error", or_(_c.stretch.is_not(None), _c.due_at <= bindparam("since")))
    .distinct(),
    Unserved,
)
_IN_BACKLOG = Query(_rows.where(IN_BACKLOG), Plan)
_succeeded_at = select(successes.c.at).where(successes.c.key == _c.key).scalar_subquery()
_STALE = Query(
    _rows.where(_c.stale_after.between(0, _now))  # without statistics, `IS NOT NULL` would be taken to match every plan
    .where(func.coalesce(_succeeded_at, 0) + _c.stale_after <= _now)
    .where(or_(and_(_c.state != "paused", _c.active_since + _c.stale_after <= _now), _c.state == "error")),
    Plan,
)
_TIMINGS = Query(
    select(phases.c.key, phases.c.timing)
    .where(among(phases.c.key, "keys"), phases.c.timing.is_not(None))
    .group_by(phases.c.key, phases.c.timing)
    .order_by(func.max(phases.c.at).desc()),
    lambda key, timing: (str(key), str(timing)),
)
# The order leaves the planner one index.
_of_plans = select(needs).where(among(needs.c.plan, "keys")).order_by(needs.c.plan).subquery().c
_IN_FLOWS = Query(
    union(
        select(_of_plans.plan),
        select(needs.c.prerequisite).where(among(needs.c.prerequisite, "followed")),
    ),
    str,
)
_FOLLOWERS = Query(columns(needs, Need._fields).where(among(needs.c.prerequisite, "keys")), Need)
_REMAINS = Query(columns(remains, Remains._fields).where(among(remains.c.key, "keys")), Remains)
_DELETE_NEEDS = change(delete(needs).where(among(needs.c.plan, "keys")))
_NOTE_FOLLOWED = change(
    update(plans)
    .where(
        among(_c.key, "keys"),
        _c.followed != (_followed := is_followed(_c.key)),
    )
    .values(followed=_followed)
)
_DELETE_SUCCESSES = change(delete(successes).where(among(successes.c.key, "keys")))
_DELETE_REMAINS = change(delete(remains).where(among(remains.c.key, "keys")))
_put_needs = Insert(needs, Need._fields, existing="keep")
_put_remains = Insert(remains, Remains._fields, existing="replace")
_CURSOR = ("next_at", "due_at", "look_at", "fired_at", "prepared_at", "lag", "skips", "stretch", "unfinished_from")
_rewrite = records.Columns(plans, *Plan.__struct_fields__[1:], "key")
_move_cursors = records.Columns(plans, *_CURSOR, "key", update=hot.HotUpdate)

save_moves = records.Columns(plans, "moves", "one_offs", "key")
save_states = records.Columns(plans, "state", "reason", "key")
put_phases = Insert(phases, Phase._fields, existing="replace")


def find_plan(tx: Tx, tenant: str, name: str) -> Plan:
    """Within a turn, this locks it."""
    return records.plans.find(tx, tenant, name, "schedule", "wait")


def to_look_at(tx: Tx, horizon: float, count: int) -> list[Plan]:
    """The first plans that are due by the horizon, and a few that were woken before their time, unless locked."""
    soon = tx.ask(_TO_LOOK_AT, now=tx.now, horizon=horizon, n=count)
    woken = tx.ask(_WOKEN, now=tx.now, n=max(1, count // 10))
    return soon.get() or woken.get()


def move_cursors(tx: Tx, locked: Collection[Plan]) -> None:
    _keep_above_floor(tx, locked)
    _move_cursors(tx, locked)


def _keep_above_floor(tx: Tx, changed: Iterable[Plan]) -> None:
    for plan in changed:
        if plan.look_at is not None:
            plan.look_at = max(plan.look_at, tx.now)


def wake_in_outage(tx: Tx, jobs: Iterable[str]) -> None:
    """Have the plans that wait for a worker with one of these jobs looked at."""
    tx.write(_WAKE_IN_OUTAGE, jobs=list(jobs), now=tx.now)


def wake_in_backlog(tx: Tx, keys: Iterable[str]) -> None:
    """Have those of these plans that have a backlog looked at."""
    tx.write(_WAKE_IN_BACKLOG, keys=list(keys), now=tx.now)


def halt(tx: Tx, keys: Iterable[str]) -> None:
    """Hold these plans' runs back at once. Replanning does the rest."""
    tx.write(_HALT, keys=list(keys))


def ask_in_backlog(tx: Tx, keys: Collection[str]) -> Later[set[str]]:
    return tx.ask(_IN_BACKLOG_AMONG, keys=list(keys), few=len(keys) < FEW_KEYS).then(set)


def without_worker(tx: Tx, since: float) -> list[Unserved]:
    """The plans that have found no worker since then."""
    return tx.read(_WITHOUT_WORKER, since=since)


def in_backlog(tx: Tx) -> list[Plan]:
    return tx.read(_IN_BACKLOG)


def stale(tx: Tx) -> list[Plan]:
    """Those that have had no success for their `stale_after`."""
    return tx.read(_STALE, now=tx.now)


def ask_timings(tx: Tx, keys: Iterable[str]) -> Later[defaultdict[str, list[str]]]:
    """Those that each plan has had, the latest first."""

    def by_plan(rows: list[tuple[str, str]]) -> defaultdict[str, list[str]]:
        found: defaultdict[str, list[str]] = defaultdict(list)
        for key, timing in rows:
            found[key].append(timing)
        return found

    return tx.ask(_TIMINGS, keys=list(keys)).then(by_plan)


def ask_in_flows(tx: Tx, keys: Iterable[str]) -> Later[set[str]]:
    """Those that wait for another plan or a signal, or that another waits for."""
    wanted = list(keys)
    return tx.ask(_IN_FLOWS, keys=wanted, followed=wanted).then(set)


def ask_followers(tx: Tx, keys: Iterable[str]) -> Later[list[Need]]:
    return tx.ask(_FOLLOWERS, keys=list(keys))


def ask_remains(tx: Tx, keys: Iterable[str]) -> Later[dict[str, Plan]]:
    """What deleted schedules of these names have left, as plans that do not fire."""

    def as_plan(left: Remains) -> Plan:
        tenant, _, name = left.key.partition("/")
        return Plan(tenant=tenant, name=name, job="", state="deleted", **left._asdict())

    return tx.ask(_REMAINS, keys=list(keys)).then(lambda rows: records.plans.keyed(map(as_plan, rows)))


def replace(tx: Tx, old: dict[str, Plan], new: dict[str, Plan], pruned: Container[str]) -> None:
    """Store the new plans, and delete the old ones that have no successor. Those that were pruned may come back.

    `old` has all that are stored under the new ones' keys.
    """
    tx.write(_DELETE_REMAINS, keys=list(new.keys() - old.keys()))
    _keep_above_floor(tx, new.values())
    _rewrite(tx, (plan for key, plan in new.items() if key in old))
    records.plans.insert(tx, (plan for key, plan in new.items() if key not in old))
    tx.write(_DELETE_NEEDS, keys=list(old))
    _put_needs(tx, [Need(prerequisite, key) for key, plan in new.items() for prerequisite in plan.needs])
    named = {key for plan in (*old.values(), *new.values()) for key in plan.inputs}
    tx.write(_NOTE_FOLLOWED, keys=sorted(named | new.keys()))
    gone = [plan for key, plan in old.items() if key not in new]
    records.plans.delete(tx, (plan.key for plan in gone))
    left = [
        Remains(
            each.key,
            each.pruned_through,
            *((each.halted, each.one_offs) if each.key in pruned else (None, None)),
            each.pauses,
        )
        for each in gone
    ]
    _put_remains(tx, left)
    tx.write(_DELETE_SUCCESSES, keys=[plan.key for plan in gone if plan.key not in pruned])

"""Renaming a schedule. Its runs keep their ids, and `renames` says whose the finished ones are."""

import time
from collections import defaultdict
from collections.abc import Iterable, Mapping

from sqlalchemy import Column, ColumnElement, delete, func, literal, select, update

from ..errors import Conflict
from ..rules.policy import read_policy
from . import tables
from .bulk import Insert, Update, among
from .queries import Query
from .tables import alerts, key_of, live, needs, plans, renames, runs, undone
from .transaction import Later, Tx

_BY_KEY = (tables.phases, tables.successes, tables.remains)
_FORMER = Query(
    select(renames.c.tenant, renames.c.name, renames.c.key).where(among(renames.c.tenant, "tenants")),
    lambda tenant, name, former: (key_of(tenant, name), str(former)),
)
_put = Insert(renames, existing="replace")

# The schedule that a finished run belongs to today.
SCHEDULE_TODAY: ColumnElement[str] = func.coalesce(
    select(renames.c.name)
    .where(renames.c.key == runs.c.tenant + "/" + runs.c.schedule, renames.c.at >= runs.c.finished_at)
    .order_by(renames.c.at)
    .correlate_except(renames)
    .limit(1)
    .scalar_subquery(),
    runs.c.schedule,
)


def belongs_to(schedule: str) -> ColumnElement[bool]:
    return literal(schedule) == SCHEDULE_TODAY


def touched_names(tx: Tx) -> dict[str, set[str]]:
    """By each key that a rename has left or taken, the names that the ids of its schedule's runs may begin with."""
    found: dict[str, set[str]] = {}
    for key, tenant, name in tx.rows(select(renames.c.key, renames.c.tenant, renames.c.name)):
        former = key.partition("/")[2]
        found.setdefault(key, set()).add(former)
        found.setdefault(key_of(tenant, name), set()).update((name, former))
    return found


def ask_former_names(tx: Tx, keys: Iterable[str]) -> Later[defaultdict[str, set[str]]]:
    """By the key of a schedule, the other names that the ids of its runs may begin with."""

    def by_key(rows: list[tuple[str, str]]) -> defaultdict[str, set[str]]:
        found: defaultdict[str, set[str]] = defaultdict(set)
        for key, former in rows:
            if former != key:
                found[key].add(former.partition("/")[2])
        return found

    return tx.ask(_FORMER, tenants=list({key.partition("/")[0] for key in keys})).then(by_key)


def former_names(tx: Tx, keys: Iterable[str]) -> defaultdict[str, set[str]]:
    return ask_former_names(tx, keys).get()


def names_today(tx: Tx, tenant: str, names: Iterable[str]) -> dict[str, str]:
    """For those of these names that a schedule has given up, what that schedule is called now."""
    query = select(renames.c.key, renames.c.name).where(among(renames.c.key, "keys")).order_by(renames.c.at)
    latest = dict(tx.rows(query, keys=[key_of(tenant, name) for name in names]))
    return {key.partition("/")[2]: name for key, name in latest.items() if key != key_of(tenant, name)}


def still_being_deleted(name: str) -> Conflict:
    return Conflict(f"another schedule {name!r} is still being deleted; try again in a moment")


def rename(tx: Tx, tenant: str, today: Mapping[str, str]) -> None:
    """Give new names, by the old, all that turns keep of schedules. It takes a serial turn, and each must be free."""
    keys = {key_of(tenant, old_name): key_of(tenant, name) for old_name, name in today.items()}
    olds, news = list(keys), list(keys.values())
    # One may have been planned since the change was drafted, and on PostgreSQL no constraint would refuse a second.
    for name in tx.values(select(plans.c.name).where(among(plans.c.key, "news")), news=news):
        raise still_being_deleted(name)
    for column in (plans.c.key, live.c.plan):  # keeps parallel turns off them
        tx.execute(select(column).where(among(column, "olds")).with_for_update(), olds=olds)
    at = tx.now + time.monotonic() - tx.began  # after all that ended before the locks
    # The statements below look the new names up in these rows, so their number does not grow with the renames.
    _put(tx, [(key_of(tenant, old_name), at, tenant, name) for old_name, name in today.items()])
    made = renames.alias("made")

    def name_for(key: ColumnElement[str]) -> ColumnElement[str]:
        return select(made.c.name).where(made.c.key == key, made.c.at == at).scalar_subquery()

    def move(key: Column[str], *conditions: ColumnElement[bool], name: str | None = None) -> None:
        """`name` is the column that holds the name without the tenant."""
        values = {key.name: key_of(tenant, "") + name_for(key)} | ({name: name_for(key)} if name else {})
        tx.execute(update(key.table).where(among(key, "olds"), *conditions).values(values), olds=olds)

    _move_followers(tx, olds, today)
    for table in (*_BY_KEY, tables.kept_pauses):  # what a deleted schedule of that name has left
        tx.execute(delete(table).where(among(table.c.key, "news")), news=news)
    for key in (
        *(table.c.key for table in _BY_KEY),
        tables.wakes.c.plan,
        tables.follow_ups.c.key,
        needs.c.plan,
        needs.c.prerequisite,
    ):
        move(key)
    # A deleted schedule of a new name may have left unfinished runs.
    tx.execute(update(plans).where(among(plans.c.key, "olds")).values(unfinished_from=0), olds=olds)
    move(plans.c.key, name="name")
    _move_marks(tx, keys)
    unfinished = runs.c.number.in_(select(live.c.number).where(among(live.c.plan, "olds")))
    tx.execute(
        update(runs).where(unfinished).values(schedule=name_for(key_of(tenant, "") + runs.c.schedule)), olds=olds
    )
    move(live.c.plan, name="schedule")
    earlier = update(renames).where(renames.c.tenant == tenant, among(renames.c.name, "names"))
    tx.execute(earlier.values(name=name_for(key_of(tenant, "") + renames.c.name)), names=list(today))
    _merge_alerts(tx, {new: old for old, new in keys.items()})
    move(undone.c.key)
    move(alerts.c.key, alerts.c.recovered_at.is_(None), name="subject")


def _move_marks(tx: Tx, keys: Mapping[str, str]) -> None:
    """Marks have no index by key, so they are read once. Those of a new name were a deleted schedule's."""
    c, names = tables.marks.c, {*keys, *keys.values()}
    if found := [row._asdict() for row in tx.rows(select(tables.marks)) if row.key in names]:
        tx.execute(delete(tables.marks).where(among(c.key, "keys")), keys=[row["key"] for row in found])
        Insert(tables.marks)(
            tx, [tuple((row | {"key": keys[row["key"]]}).values()) for row in found if row["key"] in keys]
        )


def _move_followers(tx: Tx, olds: list[str], today: Mapping[str, str]) -> None:
    """A run keeps the policy that it was made with, and would wait for a name that is gone."""
    followers = select(needs.c.plan).where(among(needs.c.prerequisite, "olds"))
    for plan, key in ((plans.c.key, plans.c.key), (live.c.plan, live.c.number)):
        rows = []
        for text, value in tx.rows(select(key.table.c.policy, key).where(plan.in_(followers)), olds=olds):
            rows.append((read_policy(text).following(lambda name: today.get(name, name)).to_text(), value))
        Update(key.table, ("policy", key.name))(tx, rows)


def _merge_alerts(tx: Tx, former: Mapping[str, str]) -> None:
    """An alert that a new name already has goes into the old name's alert of the same kind."""
    c, active = alerts.c, alerts.c.recovered_at.is_(None)
    for new, kind, count in tx.rows(
        select(c.key, c.kind, c["count"]).where(among(c.key, "news"), active), news=list(former)
    ):
        merge = update(alerts).where(c.key == former[new], c.kind == kind, active).values(count=c["count"] + count)
        if tx.execute(merge).rowcount:
            tx.execute(update(alerts).where(c.key == new, c.kind == kind, active).values(recovered_at=tx.now))

"""Copies into a backup the blackouts, skips and moves that people asked for after it."""

from sqlalchemy import select

from ..rules.blackouts import with_names
from ..rules.moves import Pairings
from ..rules.one_offs import follow_change, read_one_offs, write_one_offs
from ..store import plans, records, tables
from ..store.bulk import Update
from ..store.tables import key_of
from ..store.transaction import Tx
from .replaced import Replaced


def carry_blackouts(tx: Tx, replaced: Replaced) -> list[str]:
    """Gives the keys of the schedules that have to be planned afresh."""
    carried = []
    for each in records.blackouts.where(replaced.tx, tables.blackouts.c.changed_at >= replaced.taken_at):
        keys = {
            name: replaced.key_in_backup(key_of(each.tenant, name)) for name in each.settings().get("schedules", ())
        }
        if replaced.has_tenant(each.tenant):
            carried.append(with_names(each, {name: key.partition("/")[2] for name, key in keys.items() if key}))
    records.blackouts.put(tx, carried)
    c = tables.schedules.c
    return list(tx.values(select(c.key).where(c.tenant.in_({each.tenant for each in carried}))))


def carry_one_offs(tx: Tx, replaced: Replaced, pairings: Pairings) -> None:
    """They take the place of the backup's, since those may have been undone."""
    last: dict[str, str | None] = {}
    for c in (tables.remains.c, tables.plans.c):
        for key, text in replaced.tx.rows(select(c.key, c.one_offs)):
            last[replaced.key_in_backup(key) or ""] = text
    # One that the backup lacks gets them when it is applied again.
    Update(tables.remains, ("one_offs", "key"))(tx, [(text, key) for key, text in last.items() if text])
    own = tx.values(select(tables.plans.c.key).where(tables.plans.c.one_offs.is_not(None)))
    keys = {key for key, text in last.items() if text} | last.keys() & own
    changed = []
    for plan in records.plans.get(tx, keys).values():
        if not plan.timing or not (timetable := pairings.timetable(plan.timing)):
            continue
        moves, one_offs = follow_change(pairings, read_one_offs(last.get(plan.key)), plan.timing, plan.moved, tx.now)
        plan.moves, plan.one_offs = moves.to_text(), write_one_offs(one_offs, tx.now)
        if plan.active_since is not None:
            since = min(plan.next_at or replaced.taken_at, max(replaced.taken_at, plan.active_since)) - 0.001
            plan.aim_at(plan.course(timetable).next_after(max(since, plan.accounted_through)))
        changed.append(plan)
    plans.move_cursors(tx, changed)
    plans.save_moves(tx, changed)

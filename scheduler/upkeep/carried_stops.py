"""Copies into a backup what held its schedules back after it: pauses, halts, blackouts, skips and moves."""

from collections import defaultdict
from dataclasses import dataclass, field
from math import inf

import msgspec
from msgspec.structs import replace
from sqlalchemy import select, update

from ..rules.blackouts import with_names
from ..rules.layers import Pause, StoredSchedule
from ..rules.moves import Pairings
from ..rules.one_offs import follow_change, read_one_offs, write_one_offs
from ..store import job_pauses, records, tables
from ..store.bulk import Insert, Update
from ..store.plans import move_cursors, save_moves
from ..store.tables import documents, kept_pauses, key_of, phases, plans, remains, renames, successes, tenants
from ..store.transaction import Tx
from .replaced import Replaced

ACTOR = "restore"
NOT_FIRING = ("paused", "disabled", "deleted")


@dataclass(slots=True)
class CarriedStops:
    """All is by the keys that schedules have in the backup."""

    stopped: dict[str, str] = field(default_factory=dict)  # how each was stopped, for people
    halts: dict[str, str] = field(default_factory=dict)
    idle: defaultdict[str, list[tuple[float, float]]] = field(default_factory=lambda: defaultdict(list))  # spans
    retimed: list[str] = field(default_factory=list)  # those that get an earlier timetable back


def carry_stops(tx: Tx, replaced: Replaced) -> CarriedStops:
    """The caller replans the schedules that are `stopped`."""
    carried, source = CarriedStops(), replaced.tx
    _copy_names_and_successes(tx, replaced)
    latest = _copy_phases(tx, replaced, carried)
    restored = {each.key: each for each in records.schedules.where(tx)}
    old_plans = {each.key: each for each in records.plans.where(tx)}
    last_plans = {each.key: each for each in records.plans.where(source)}
    pauses: dict[str, tuple[str, float | None]] = {
        key: (_pause(tx, "it was deleted after the backup"), None)
        for key, state in latest.items()
        if state == "deleted"
    }
    for schedule in records.schedules.where(source):
        key = replaced.key_in_backup(schedule.key)
        if key is None or not (replaced.follows_on or key in latest):
            continue
        plan, old_plan, old = last_plans.get(schedule.key), old_plans.get(key), restored.get(key)
        if schedule.paused_until and carried.idle[key] and latest.get(key) == "paused":
            carried.idle[key][-1] = carried.idle[key][-1][0], min(tx.now, schedule.paused_until - 1)
        if old and _is_enabled(old) and not _is_enabled(schedule):
            pauses[key] = _pause(tx, "it was disabled after the backup"), None
        elif schedule.pause and (schedule.paused_until or inf) > tx.now:
            pauses[key] = schedule.pause, schedule.paused_until
        if plan and old_plan and plan.halted and not old_plan.halted:
            carried.halts[key], carried.stopped[key] = plan.halted, f"halted: {plan.halted}"
        if plan and old_plan and plan.timing != old_plan.timing:
            carried.retimed.append(key)
    _pause_all(tx, replaced, restored, pauses, carried)
    _deactivate_tenants(tx, replaced, restored, carried)
    _pause_jobs(tx, replaced)
    return carried


def _pause_jobs(tx: Tx, replaced: Replaced) -> None:
    """Of two pauses of one job, the longer holds."""
    old = job_pauses.in_force(tx)
    last = (each for each in job_pauses.latest(replaced.tx).values() if each.ends_at > tx.now)
    job_pauses.put(tx, [each for each in last if each.key not in old or old[each.key].ends_at < each.ends_at])


def _is_enabled(schedule: StoredSchedule) -> bool:
    return bool(schedule.settings().get("enabled", True))


def _pause(tx: Tx, note: str) -> str:
    """A restore brings definitions back, so what a definition had stopped becomes a pause."""
    return msgspec.json.encode(Pause(ACTOR, tx.now, note)).decode()


def _pause_all(
    tx: Tx,
    replaced: Replaced,
    restored: dict[str, StoredSchedule],
    pauses: dict[str, tuple[str, float | None]],
    carried: CarriedStops,
) -> None:
    for key, (text, until) in pauses.items():
        old = restored.get(key)
        if old and not (old.pause and (old.paused_until or inf) >= (until or inf)):
            records.schedules.put(tx, [new := replace(old, pause=text, paused_until=until)])
            assert new.paused is not None
            carried.stopped[key] = f"paused by {new.paused.by}" + (f": {new.paused.note}" if new.paused.note else "")
    # One that the backup lacks gets its pause when it is applied again.
    defined = {replaced.key_in_backup(key) for key in replaced.tx.values(select(plans.c.key))}
    kept: list[tuple[str | None, str, float | None]] = [
        (key, *pause) for key, pause in pauses.items() if key in defined
    ]
    kept += [(replaced.key_in_backup(key), text, until) for key, text, until in replaced.tx.rows(select(kept_pauses))]
    Insert(kept_pauses, existing="replace")(tx, [each for each in kept if each[0] and each[0] not in restored])


def _deactivate_tenants(tx: Tx, replaced: Replaced, restored: dict[str, StoredSchedule], carried: CarriedStops) -> None:
    c = tenants.c
    names = set(replaced.tx.values(select(c.name).where(~c.active))) & set(tx.values(select(c.name).where(c.active)))
    tx.execute(update(tenants).where(c.name.in_(names)).values(active=False))
    carried.stopped |= {key: "its tenant is deactivated" for key, each in restored.items() if each.tenant in names}


def _copy_phases(tx: Tx, replaced: Replaced, carried: CarriedStops) -> dict[str, str]:
    """Keep the timetables that runs were made under, since periods are found by them. Gives each one's last state."""
    source, c = replaced.tx, phases.c
    Insert(documents, existing="keep")(tx, list(map(tuple, source.rows(select(documents)))))  # timings name calendars
    later: defaultdict[str, list[tuple[str, float, str, str | None, str | None]]] = defaultdict(list)
    known = {tuple(row) for row in tx.rows(select(c.key, c.at).where(c.at >= replaced.taken_at))}
    for last_key, at, state, reason, timing in source.rows(
        select(phases).where(c.at >= replaced.taken_at).order_by(c.at)
    ):
        if (key := replaced.key_in_backup(last_key)) and (key, at) not in known:
            later[key].append((key, at, state, reason, timing))
    restored, put = records.plans.get(tx, later), Insert(phases, existing="replace")
    for key, own in later.items():
        ends = [*(each[1] for each in own[1:]), tx.now]
        carried.idle[key] = [(each[1], end) for each, end in zip(own, ends, strict=True) if each[2] in NOT_FIRING]
        plan = restored.get(key)
        put(tx, own)
        put(tx, [(key, tx.now, plan.state, plan.reason, plan.timing) if plan else (key, tx.now, "deleted", None, None)])
    Insert(remains, ("pauses", "key"), existing="keep")(tx, [(0, key) for key in later.keys() - restored.keys()])
    return {key: own[-1][2] for key, own in later.items()}


def _copy_names_and_successes(tx: Tx, replaced: Replaced) -> None:
    # At the time zero, a name claims no run. It only says what the ids of the schedule's runs may begin with.
    Insert(renames, existing="keep")(tx, [(other, 0.0, *key.split("/")) for other, key in replaced.other_keys()])
    old = {row.key: row for row in tx.rows(select(successes))}
    newer = []
    for row in replaced.tx.rows(select(successes).where(successes.c.at >= replaced.taken_at)):
        if key := replaced.key_in_backup(row.key):
            newer.append((key, max(row.furthest, old[key].furthest if key in old else 0.0), *row[2:]))
    Insert(successes, existing="replace")(tx, newer)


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
    for c in (remains.c, plans.c):
        for key, text in replaced.tx.rows(select(c.key, c.one_offs)):
            last[replaced.key_in_backup(key) or ""] = text
    # One that the backup lacks gets them when it is applied again.
    Update(remains, ("one_offs", "key"))(tx, [(text, key) for key, text in last.items() if text])
    own = tx.values(select(plans.c.key).where(plans.c.one_offs.is_not(None)))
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
    move_cursors(tx, changed)
    save_moves(tx, changed)

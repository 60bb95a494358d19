"""The overview: the runs of the day before and the firings of the day ahead, by the hour."""

from collections import Counter
from collections.abc import Iterator
from heapq import nsmallest
from math import ceil, gcd, inf
from random import Random
from typing import Any

from sqlalchemy import ColumnElement, Integer, case, cast, func, literal_column, select, union_all

from ...config import answers as a
from ..rules.coming import ahead
from ..rules.plan import Plan
from ..rules.states import Hold, State, Trigger
from ..store import records
from ..store.bulk import among, first_value
from ..store.indexed import LINED_UP
from ..store.tables import live, plans, runs
from ..store.transaction import Tx
from .coming import Ahead
from .runs import made_ahead
from .view import View, instant

DAY = 86400
BUCKET_SECONDS = 3600
BUCKETS_EACH_WAY = 24
UPCOMING = 10
UPCOMING_READ = 200  # so that those of one instant go by name, without sorting a burst of thousands
# Beyond these, counting would make the page slow, and a sample draws the same picture.
COUNTED_RUNS = 20_000
SAMPLED_RUNS = 3000
COUNTED_SCHEDULES = 20_000
COUNTED_TIMETABLES = 200
SEARCHED_RUNS = 5000

_FIRING = plans.c.state.in_(("scheduled", "paused"))  # a pause may have an end
_REGULAR = plans.c.moves.is_(None) & plans.c.one_offs.is_(None)


def overview(view: View) -> a.Overview:
    present = int(view.now // BUCKET_SECONDS)
    numbers = range(present - BUCKETS_EACH_WAY, present + BUCKETS_EACH_WAY + 1)
    start, end = numbers.start * BUCKET_SECONDS, numbers.stop * BUCKET_SECONDS
    counts: dict[int, dict[str, int]] = {number: {} for number in numbers}
    successes, ended_well, run_scale = _successes(view, start, end)
    for number, state, count in _not_succeeded(view, start, end):
        counts[number][state] = int(count)
    for number, count in successes:
        counts[number]["succeeded"] = round(count * run_scale)
    firings, firing_scale = _firings(view, end)
    moved = records.plans.where(view.tx, view.owns(plans.c.key), ~_REGULAR, _FIRING)
    of_moved = _count(view, [(plan, 1) for plan in moved], end)
    ended = _ended_badly(view) | {"succeeded": round(ended_well * run_scale) + _succeeded_late(view, start)}
    return {
        "now": instant(view.now),
        "bucket_seconds": BUCKET_SECONDS,
        "buckets": [
            {
                "at": instant(number * BUCKET_SECONDS),
                "runs": dict(sorted(counts[number].items())),
                "firings": firings[number] * firing_scale + of_moved[number],
            }
            for number in numbers
        ],
        "ended": {state: count for state, count in sorted(ended.items()) if count},
        "upcoming": _upcoming(view, moved),
        "estimated": run_scale != 1 or firing_scale != 1,
    }


def _bucket(view: View, planned_at: ColumnElement[float]) -> ColumnElement[int]:
    hours = planned_at.op("/")(literal_column(str(BUCKET_SECONDS)))
    # A cast rounds on PostgreSQL and cuts on SQLite, which may have been built without `floor`.
    return cast(func.floor(hours) if view.tx.on_postgresql else hours, Integer)


def _not_succeeded(view: View, start: float, end: float) -> Iterator[Any]:
    """Each bucket, state and count of firings. These are never estimated."""
    for c, state, count, condition in (
        (runs.c, runs.c.trouble, func.sum(runs.c.firings), runs.c.trouble.is_not(None)),
        (live.c, live.c.state, func.count(), ~made_ahead(view)),
    ):
        bucket = _bucket(view, c.planned_at)
        within = c.tenant == view.tenant, c.planned_at >= start, c.planned_at < end
        yield from view.tx.rows(select(bucket, state, count).where(condition, *within).group_by(bucket, state))


def _ended_badly(view: View) -> dict[str, int]:
    """The firings that ended without success in the last day, by state, however long ago they were planned."""
    c = runs.c
    recent = c.tenant == view.tenant, c.trouble.is_not(None), c.troubled_at >= view.now - DAY
    rows = view.tx.rows(select(c.trouble, func.sum(c.firings)).where(*recent).group_by(c.trouble))
    return {state: int(count) for state, count in rows}


def _succeeded_late(view: View, start: float) -> int:
    """The last day's successes that were planned before the first bucket, such as those of a backfill.

    No index has the time at which a success ended, so only the latest runs of each trigger are searched.
    """
    c = runs.c
    earlier = select(c.state, c.finished_at).where(c.tenant == view.tenant, c.planned_at < start)
    latest = earlier.order_by(c.planned_at.desc()).limit(SEARCHED_RUNS)
    searched = union_all(*(select(latest.where(c.trigger == each).subquery()) for each in Trigger)).subquery().c
    count: int = view.tx.value(
        select(func.count()).where(searched.state == State.SUCCEEDED, searched.finished_at >= view.now - DAY)
    )
    return count


def _successes(view: View, start: float, end: float) -> tuple[list[Any], int, float]:
    """The count in each bucket, how many of them ended in the last day, and by how much to scale both."""
    c, tx, since = runs.c, view.tx, view.now - DAY
    within = c.tenant == view.tenant, c.planned_at >= start, c.planned_at < end
    indexed = *within, c.trigger.in_(list(Trigger))
    bucket = _bucket(view, c.planned_at)
    if tx.value(select(c.number).where(*indexed).offset(COUNTED_RUNS).limit(1)) is None:
        counted = select(bucket, func.count(), func.count().filter(c.finished_at >= since))
        rows = tx.rows(counted.where(*indexed, c.state == State.SUCCEEDED).group_by(bucket))
        return [row[:2] for row in rows], sum(row[2] for row in rows), 1
    # Runs are numbered as they are made, so those of the span lie between its first ones and the newest.
    firsts = (select(c.number).where(*within, c.trigger == each).order_by(c.planned_at, c.number) for each in Trigger)
    oldest = min(number for query in firsts if (number := tx.value(query.limit(1))))
    spans = _numbers_in_use(tx, oldest, tx.value(first_value(c.number, highest=True)))
    step = max(1, sum(map(len, spans)) / SAMPLED_RUNS)
    sample = [number for span in spans for number in Random(0).sample(span, ceil(len(span) / step))]
    query = select(c.tenant, c.state, c.planned_at, c.finished_at).where(among(c.number, "sample"))
    found = [
        row
        for row in tx.rows(query, sample=sorted(sample))
        if row.tenant == view.tenant and row.state == State.SUCCEEDED and start <= row.planned_at < end
    ]
    buckets = Counter(int(row.planned_at // BUCKET_SECONDS) for row in found)
    return list(buckets.items()), sum(row.finished_at >= since for row in found), step


def _numbers_in_use(tx: Tx, first: int, last: int) -> list[range]:
    """Those between two runs, less any wide gap. A restore leaves one so wide that a sample would miss every run."""
    number, middle = runs.c.number, (first + last) // 2
    below = tx.value(first_value(number, highest=True).where(number <= middle))
    above = tx.value(first_value(number).where(number > middle)) or below
    if above - below <= max(SAMPLED_RUNS, (last - first) // 100):
        return [range(first, last + 1)]
    return _numbers_in_use(tx, first, below) + _numbers_in_use(tx, above, last)


def _firings(view: View, end: float) -> tuple[Counter[int], int]:
    """The firings still to come of the plans that follow their timetables, by bucket, and by how much to scale them."""
    c, tx = plans.c, view.tx
    soon = (c.next_at < end) | (c.prepared_at > view.now) | c.blackouts.is_not(None)
    firing = view.owns(c.key), _FIRING, _REGULAR, soon
    total = tx.value(select(func.count()).where(*firing))
    own = case((c.blackouts.is_not(None), c.blackouts + c.policy)), case((c.state == "paused", c.active_since))
    alike = select(c.key, c.timing, own[0].label("held"), own[1].label("since")).where(*firing).subquery().c
    grouped = select(func.min(alike.key), func.count()).group_by(alike.timing, alike.held, alike.since)
    rows, step = tx.rows(grouped.limit(COUNTED_TIMETABLES + 1)) if total <= COUNTED_SCHEDULES else None, 1
    if rows is None or len(rows) > COUNTED_TIMETABLES:
        step = total // COUNTED_TIMETABLES + 1
        while gcd(step, 60) > 1:  # generated schedules often go round the minutes or the hours
            step += 1
        numbered = select(c.key, func.row_number().over().label("place")).where(*firing).subquery()
        rows = [(key, 1) for key in tx.values(select(numbered.c.key).where(numbered.c.place % step == 0))]
    sharing = dict(rows)
    return _count(view, [(plan, sharing[key]) for key, plan in records.plans.get(tx, sharing).items()], end), step


def _count(view: View, samples: list[tuple[Plan, int]], end: float) -> Counter[int]:
    """Each plan comes with how many it stands for."""
    counts, known = Counter[int](), Ahead(view, [plan for plan, _ in samples])
    for plan, sharing in samples:
        found = [coming for _, coming in known.held(plan)]
        if (since := known.since(plan)) is not None and (course := known.course(plan)):
            found += ahead(plan, course, max(since, view.now), end - 1, _end_of_bucket)
        for each in found:
            if each.starts_at:
                counts[int(each.starts_at // BUCKET_SECONDS)] += sharing * each.firings
    return counts


def _end_of_bucket(at: int) -> int:
    return (at // BUCKET_SECONDS + 1) * BUCKET_SECONDS - 1


def _upcoming(view: View, moved: list[Plan]) -> list[a.Upcoming]:
    p, c = plans.c, live.c
    made = select(c.planned_at, c.schedule, c.job).where(c.tenant == view.tenant, made_ahead(view))
    rows = {tuple(row) for row in view.tx.rows(made.order_by(c.planned_at).limit(UPCOMING_READ))}
    planned = records.plans.select.where(p.tenant == view.tenant, _FIRING, _REGULAR, p.look_at.is_not(None))
    planned = planned.where(p.due_at > view.now, p.next_at.is_not(None)).order_by(p.due_at).limit(UPCOMING_READ)
    first = [Plan(*row) for row in view.tx.rows(planned)]
    if len(first) == UPCOMING_READ and any(plan.blackouts for plan in first):  # those may all be put off
        first += [Plan(*row) for row in view.tx.rows(planned.where(p.blackouts.is_(None)))]
    held = select(c.plan).where(LINED_UP, c.hold == Hold.PAUSE, view.owns(c.plan)).distinct().limit(UPCOMING_READ)
    first += records.plans.get(view.tx, view.tx.values(held)).values()
    first += nsmallest(UPCOMING_READ, moved, key=lambda plan: plan.next_at or inf)
    known = Ahead(view, first)
    for plan in first:
        if (at := known.next_start(plan)) and at + plan.jitter > view.now:
            rows.add((at, plan.name, plan.job))
    return [{"schedule": name, "job": job, "at": instant(float(at))} for at, name, job in sorted(rows)[:UPCOMING]]

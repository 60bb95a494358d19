"""For each job: what waits, why and since when, and how fast its attempts go."""

import math
from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence
from typing import cast

import msgspec
from sqlalchemy import select

from ...config import answers as a
from ..catalog import Job
from ..errors import unknown_job
from ..rules import queues as rules
from ..rules.gates import describe
from ..rules.lanes import read_lane
from ..rules.tallies import MINUTES, Summary, Tally, percentiles
from ..store import backlog, fronts, tables, tallies
from ..store.backlog import IN_LANE, LATER, RUNNING, Group
from .job_pauses import pause_of, show_pause
from .limits import closed_gate
from .view import View, instant, no_worker

REASONS = {
    "slot": "no free slot",
    "limit": "a limit",
    "lock": "a lock",
    "earlier_run": "an earlier run of their schedule",
    "pause": "a pause of their schedule, or a blackout",
    "prerequisite": "other runs, or a signal",
    "approval": "an approval",
}
BEHIND_PAUSE = (IN_LANE, "limit", "lock", "earlier_run")  # what these wait for cannot come while their job is paused


def queues(view: View, job: str | None = None) -> list[a.Queue]:
    """Of the jobs that are registered or have unfinished runs. Those whose runs have waited longest come first."""
    max_waits, census = fronts.ask_max_waits(view.tx), backlog.take_census(view.tx, view.tenant, job)
    groups = defaultdict(list)
    for group in census:
        groups[read_lane(group.lane).job].append(group)
    jobs, summaries = view.catalog.all_jobs(view.tx), _summaries(view, job)
    system = view.tenant == tables.SYSTEM_TENANT
    names = {name for name, each in jobs.items() if (each.spec.scope == "system") == system}
    names |= groups.keys() | (summaries.keys() & jobs.keys())
    found = [
        _queue(view, name, jobs.get(name), groups[name], summaries.get(name, Summary()), max_waits.get())
        for name in names
        if job in (None, name) and _is_within_scope(view, name)
    ]
    if job and not found:
        known = [name for name in names if _is_within_scope(view, name)]
        raise unknown_job(job, known)
    return sorted(found, key=lambda each: (-(each["oldest"] or 0), -each["running"], -each["last_hour"], each["job"]))


def queue(view: View, job: str) -> a.QueueDetail:
    (found,) = queues(view, job)
    tally = tallies.read(view.tx, [view.key(job)]).get(view.key(job), Tally())
    minutes = _minutes(view, [tally], found["waiting"])
    for minute, shown in zip(_last_hour(view), minutes, strict=True):
        shown["p50"], shown["p95"] = percentiles(tally.durations.get(minute, {}))
    return cast(a.QueueDetail, {**found, "minutes": minutes})


def queues_with_totals(view: View) -> tuple[list[a.Queue], list[a.QueueMinute]]:
    found = queues(view)
    own = [summary for name, summary in _summaries(view, None).items() if _is_within_scope(view, name)]
    return found, _minutes(view, own, sum(each["waiting"] for each in found))


def held_by_job_pauses(view: View) -> int:
    """How many runs are due, and wait for the pause of their job to end."""
    if not view.job_pauses:
        return 0
    groups = backlog.take_census(view.tx, view.tenant)
    return sum(each.runs for each in groups if each.kind in BEHIND_PAUSE and pause_of(view, read_lane(each.lane).job))


def _is_within_scope(view: View, job: str) -> bool:
    """A queue counts all of a job's runs, of whichever schedule."""
    return not view.scope.schedules and view.scope.has_work(None, job)


def _summaries(view: View, job: str | None) -> dict[str, Summary]:
    c, read = tables.tallies.c, msgspec.json.Decoder(Summary).decode
    rows = view.tx.rows(select(c.key, c.body).where(c.key == view.key(job) if job else view.owns(c.key)))
    return {key.partition("/")[2]: read(body) for key, body in rows}


def _last_hour(view: View) -> range:
    present = int(view.now // 60)
    return range(present - MINUTES + 1, present + 1)


def _minutes(view: View, summaries: Collection[Summary], waiting_now: int) -> list[a.QueueMinute]:
    hour = _last_hour(view)
    return [
        {
            "at": instant(minute * 60),
            "waiting": waiting_now if minute == hour[-1] else sum(each.waiting.get(minute, 0) for each in summaries),
            "ended": sum(each.ended.get(minute, 0) for each in summaries),
            "p50": None,
            "p95": None,
        }
        for minute in hour
    ]


def _queue(
    view: View,
    name: str,
    job: Job | None,
    groups: Sequence[Group],
    summary: Summary,
    max_waits: Mapping[str, float | None],
) -> a.Queue:
    due, later = [each for each in groups if each.is_due], [each for each in groups if each.kind == LATER]
    by_reason = defaultdict(list)
    for group in due:
        by_reason[_why(view, job, group)].append(group)
    why: list[a.Waiting] = [
        {
            "waiting_for": word,
            "reason": reason,
            "runs": sum(each.runs for each in own),
            "estimated": any(each.estimated for each in own),
            "since": instant(min(view.now, *(each.since for each in own))),
        }
        for (word, reason), own in by_reason.items()
    ]
    max_wait = rules.max_wait(max_waits, view.key(name), bool(job and job.has_limits))
    return {
        "job": name,
        "pause": show_pause(pause_of(view, name)),
        "waiting": sum(each.runs for each in due),
        "estimated": any(each.estimated for each in due),
        "why": sorted(why, key=lambda each: -each["runs"]),
        "oldest": round(max(0, view.now - min(each.since for each in due)), 3) if due else None,
        "max_wait": None if max_wait == math.inf else max_wait,
        "max_wait_is_set": view.key(name) in max_waits,
        "later": sum(each.runs for each in later),
        "later_estimated": any(each.estimated for each in later),
        "running": sum(each.runs for each in groups if each.kind == RUNNING),
        "rate": round(summary.in_last(1, view.now) / 60, 4),
        "last_hour": round(summary.in_last(MINUTES, view.now)),
        "p50": summary.p50,
        "p95": summary.p95,
    }


def _why(view: View, job: Job | None, group: Group) -> tuple[str, str]:
    """As a word, and in English."""
    lane, kind = read_lane(group.lane), group.kind or ""
    if kind in BEHIND_PAUSE and pause_of(view, lane.job):
        return "pause", "the job is paused"
    if kind != IN_LANE:
        return kind, REASONS[kind]
    if not view.has_worker(lane.job, lane.labels):
        return "worker", no_worker(lane.job, lane.labels)
    if job and job.has_limits and (gate := closed_gate(view, lane.job)):
        return "limit", describe(gate)
    return "slot", REASONS["slot"]

"""One run: its state, its attempts, the lock that it keeps, and what it printed."""

import re
from collections.abc import Iterable, Sequence
from typing import cast

from sqlalchemy import ColumnElement, and_, func, or_, select

from ...config import answers as a
from ..errors import NotFound, Refused
from ..rules.blackouts import holds_until
from ..rules.gates import describe, is_lock
from ..rules.holds import blackout_over, is_held_back
from ..rules.run import Run, Step, read_story
from ..rules.states import Hold, State, Trigger
from ..store import records
from ..store.bulk import among
from ..store.indexed import HELD_FOR_LOCK
from ..store.runs import find_run
from ..store.tables import STACK_PART, alerts, live, logs, runs, undone
from .families import count_children
from .job_pauses import pause_of, paused_because
from .limits import closed_gate
from .view import View, from_json, instant, no_worker

WAITING_NAMED = 10

LOG_PARTS = 500  # in one answer
LOG_CHARS = 1_000_000


def made_ahead(view: View) -> ColumnElement[bool]:
    """A scheduled run is made and bound shortly before it is due. Until then it does not exist for people."""
    c = live.c
    untried = or_(c.attempts == 0, and_(c.attempts == 1, c.state == State.STARTING))
    return and_(c.trigger == Trigger.SCHEDULE, c.ready_at > view.now, untried)


def is_ahead(view: View, run: Run) -> bool:
    if run.finished or run.ready_at <= view.now:
        return False
    return bool(view.tx.value(select(live.c.number).where(live.c.number == run.number, made_ahead(view))))


def find_visible_run(view: View, id_: str) -> Run:
    run = find_run(view.tx, view.tenant, id_)
    if is_ahead(view, run):
        raise NotFound(f"there is no run {id_!r} yet; it is due at {instant(run.ready_at)}")
    return run


def show_run(view: View, run: Run) -> a.Run:
    origin, waiting = run.came_from, run.state == State.WAITING
    waiting_for, reason = _waiting(view, run) if waiting else (None, run.reason)
    ended = next((step.at for step in reversed(read_story(run.story)) if step.outcome), None) if run.finished else None
    shown = {
        "id": run.id,
        "schedule": run.schedule,
        "job": run.job,
        "state": run.state,
        "reason": reason,
        "waiting_for": waiting_for,
        "blocked_by": _lost_holder(view, run) if waiting_for in ("lock", "limit") else _blocker(run),
        "trigger": run.trigger,
        "planned_at": instant(run.planned_at),
        "business_date": run.business_date,
        "started_at": instant(run.started_at),
        "finished_at": instant(run.finished_at),
        "duration": round(max(0, ended - run.started_at), 6) if ended and run.started_at else None,
        "attempts": run.attempts,
        "next_attempt_at": instant(run.ready_at) if waiting_for in ("time", "retry") else None,
        "result": from_json(run.result),
        "params": from_json(run.params),
        "progress": from_json(run.progress),
        "worker": run.session,
        "firings": run.firings,
        "through": instant(run.through),
        "parent": origin.parent,
        "requested_by": origin.actor,
        "key": origin.key,
        "trial": origin.trial,
        "stands_for": list(origin.stands_for),
    }
    return cast(a.Run, shown)


def _waiting(view: View, run: Run) -> tuple[str, str]:
    """What a run waits for, as a word and in English."""
    if run.hold == Hold.PAUSE:
        return _held_because(view, run)
    if not run.is_held and run.trigger != Trigger.CLOSE and (pause := pause_of(view, run.job, run.ready_at)):
        due = f"it is due at {instant(round(run.ready_at))}, and " if run.ready_at > view.now else ""
        return "pause", due + paused_because(pause)
    if run.hold in (Hold.OVERLAP, Hold.BACKFILL):
        return "earlier_run", "an earlier run of its schedule is unfinished"
    if run.is_held:
        what = "signal" if run.wait and run.wait.signals else "prerequisite"
        return "approval" if run.hold == Hold.APPROVAL else what, run.reason or "it waits for the runs that it follows"
    if run.hold == Hold.GATE:
        return _at_gate(view, run, run.gate or "/")
    if run.ready_at > view.now and run.last_step and run.last_step.outcome == "snoozed":
        return "time", f"it snoozes until {instant(round(run.ready_at))}: {run.reason}"
    if run.ready_at > view.now and run.attempts:
        cause = f"; {run.reason}" if run.reason else ""
        return "retry", f"it waits for its retry time, {instant(round(run.ready_at))}{cause}"
    if run.ready_at > view.now:
        return "time", f"it waits for its time, {instant(round(run.ready_at))}"
    if not view.has_worker(run.job, run.rules.on):
        return "worker", f"no worker: {no_worker(run.job, run.rules.on)}"
    if gate := closed_gate(view, run.job):
        return _at_gate(view, run, gate)
    return "slot", "no free slot: the workers are busy"


def _at_gate(view: View, run: Run, gate: str) -> tuple[str, str]:
    kind, what = "lock" if is_lock(gate) else "limit", describe(gate)
    if lost := _lost_holder(view, run):
        return kind, f"run {lost} was lost, and keeps {what} until it is known to be over"
    if kind == "lock":
        return kind, f"another run holds {what}"
    return kind, f"it is held by {what}" + (f", until {instant(round(run.free_at))}" if run.free_at else "")


def _blocker(run: Run) -> str | None:
    wait = run.wait if run.is_held or run.state == State.SKIPPED else None
    return wait.blocker if wait and wait.blocker != run.id else None


def _held_because(view: View, run: Run) -> tuple[str, str]:
    for plan in records.plans.get(view.tx, [run.plan or ""]).values():
        if not is_held_back(plan, run) and (spell := blackout_over(plan, run, view.now)):
            return "blackout", holds_until(spell)
        if plan.halted:
            return "pause", f"its schedule is halted until someone resumes it: {plan.halted}"
        if plan.state == "paused":
            return "pause", f"its schedule is {plan.reason}"
    return "pause", "its schedule is paused"


def _lost_holder(view: View, run: Run) -> str | None:
    """The run whose lost attempt keeps the lock that this one needs."""
    kept = view.kept_locks.get(run.gate or "")
    return kept.run_id if kept and kept.run_id != run.id else None


def _open_alert(view: View, run: Run) -> int | None:
    c = alerts.c
    gathers = and_(c.key == undone.c.key, c.kind == undone.c.kind, c.recovered_at.is_(None))
    number: int | None = view.tx.value(select(c.number).where(gathers, undone.c.run == run.number))
    return number


def run_detail(view: View, id_: str) -> a.RunDetail:
    run = find_visible_run(view, id_)
    story = read_story(run.story)
    stacks = dict(
        view.tx.rows(select(logs.c.attempt, logs.c.text).where(logs.c.run == run.number, logs.c.part == STACK_PART))
    )
    steps = [
        {
            "state": step.state,
            "at": instant(step.at),
            "attempt": step.attempt,
            "worker": step.session,
            "reason": step.reason,
        }
        for step in story
    ]
    detail = {
        "attempt_list": _attempts(story, stacks),
        "steps": steps,
        "stack": stacks.get(run.attempts),
        "children": count_children(view, run) if run.attempts else {},
        "alert": _open_alert(view, run),
        "kept_lock": lock_kept_by(view, run.id),
    }
    return cast(a.RunDetail, {**show_run(view, run), **detail})


def _attempts(story: Iterable[Step], stacks: dict[int, str]) -> list[a.Attempt]:
    attempts: dict[int, a.Attempt] = {}
    for step in story:
        if step.state == State.STARTING:
            attempts[step.attempt] = {
                "number": step.attempt,
                "worker": step.session,
                "state": step.state,
                "reason": None,
                "started_at": None,
                "finished_at": None,
                "stack": stacks.get(step.attempt),
            }
        elif (attempt := attempts.get(step.attempt)) is None:
            continue
        elif step.outcome == "returned":  # it never began, so it does not count
            del attempts[step.attempt]
        elif step.outcome:
            attempt.update({"state": step.outcome, "reason": step.reason, "finished_at": instant(step.at)})
        elif step.state == State.RUNNING:
            attempt.update({"state": step.state, "started_at": instant(step.at)})
        elif step.state == State.STOPPING:
            attempt["state"] = step.state
    return list(attempts.values())


def lock_kept_by(view: View, run_id: str | None) -> a.KeptLock | None:
    kept = next((each for each in view.kept_locks.values() if each.run_id == run_id), None)
    if kept is None:
        return None
    c = live.c
    waiting = HELD_FOR_LOCK, c.gate == kept.lock, c.tenant == view.tenant, c.id != run_id
    return {
        "name": kept.lock.partition("/")[2],
        "until": instant(kept.until),
        "waiting": view.tx.value(select(func.count()).select_from(live).where(*waiting)),
        "waiting_runs": list(view.tx.values(select(c.id).where(*waiting).order_by(c.number).limit(WAITING_NAMED))),
    }


def run_logs(view: View, id_: str, offset: str | None) -> a.Logs:
    """An offset is `attempt.part`."""
    if not (found := re.fullmatch(r"([0-9]{1,9})\.([0-9]{1,16})", offset or "0.0")):
        raise Refused("that is no offset of a log; pass the `next_offset` of the answer before")
    run, c = find_visible_run(view, id_), logs.c
    attempt, part = int(found[1]), int(found[2])
    rest = c.run == run.number, c.part >= 0, or_(c.attempt > attempt, and_(c.attempt == attempt, c.part >= part))
    rows = view.tx.rows(select(c.attempt, c.part, c.text).where(*rest).order_by(c.attempt, c.part).limit(LOG_PARTS))
    parts: list[a.LogPart] = []
    size, more = 0, len(rows) == LOG_PARTS
    for row in rows:
        # Reports may overtake each other, so a gap in the log of an attempt that is under way will still be filled.
        gap = row.part != (part if row.attempt == attempt else 0) and row.attempt == run.attempts and not run.finished
        if gap or size > LOG_CHARS:
            more = not gap
            break
        parts.append({"attempt": row.attempt, "text": row.text})
        attempt, part, size = row.attempt, row.part + 1, size + len(row.text)
    return {"parts": parts, "next_offset": f"{attempt}.{part}", "more": more, "finished": run.finished and not more}


def last_stacks(view: View, ids: Sequence[str]) -> dict[str, str]:
    """By run id, for the finished runs whose last attempt left one."""
    c = runs.c
    last = and_(logs.c.run == c.number, logs.c.attempt == c.attempts, logs.c.part == STACK_PART)
    query = select(c.id, logs.c.text).join(logs, last).where(c.tenant == view.tenant, among(c.id, "ids"))
    return dict(view.tx.rows(query.where(c.state.is_not(None)), ids=list(ids)))

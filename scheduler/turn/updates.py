"""Stores what reports say of attempts: their states, logs and enqueues."""

from collections.abc import Container, Mapping, Sequence
from typing import NamedTuple

import msgspec

from ...broker.messages import MAX_REASON_CHARS, MAX_RESULT_BYTES, MAX_STACK_CHARS, NO_RESULT, Report, Update
from ..rules import transitions
from ..rules.run import Run, read_story
from ..rules.states import STARTING, State
from ..store import marks, plans, runs
from ..store.tables import STACK_PART
from .carried import store_batch
from .enqueues import Checked, run_for_job, store_asked
from .flow_news import take_signal
from .turn import Turn

PART = -1  # the number of a report that is a part of another, and is not confirmed


class Heard(NamedTuple):
    report: Report
    user: str | None  # the broker user who sent it
    checked: Sequence[Checked] = ()  # each of its enqueues, then each run of its batch


class Applied(NamedTuple):
    """What reports have made of the runs, none of which is stored yet."""

    changed: list[Run]
    log_rows: list[tuple[int, int, int, str]]
    asked: list[tuple[Run, bool]]  # by jobs, each with whether it is to replace another
    halts: dict[str, str]  # the reason for each plan


def apply_updates(turn: Turn, heard: Sequence[Heard], found: Mapping[int, Run]) -> Applied:
    """A report touches only the runs that are bound to its session."""
    log_rows, asked, changed, halts = [], [], {}, {}
    for report, _, checked in heard:
        session = report.session
        for part in report.logs:
            if (run := found.get(part.run)) and transitions.is_heeded(run, session, part.binding):
                log_rows.append((run.number, run.attempts, part.part, _clean(part.text)))
        # A job that was given up for lost may still be at work, and counts on what it enqueues.
        parents = (found[number] for number in {item.run for item in report.enqueues} if number in found)
        own = {run.number for run in parents if any(step.session == session for step in read_story(run.story))}
        for item, check in zip(report.enqueues, checked, strict=False):
            if item.run in own and item.signal_for:
                take_signal(turn, found[item.run], item.job.partition("/")[2], item.signal_for)
            elif item.run in own:
                asked.append((run_for_job(found[item.run], item, check, turn.now), item.replace))
        for update in report.updates:
            if (run := found.get(update.run)) and transitions.is_heeded(run, session, update.binding):
                if update.stack:
                    log_rows.append((run.number, run.attempts, STACK_PART, _clean(update.stack[-MAX_STACK_CHARS:])))
                _apply(turn, run, update)
                changed[run.number] = run
                if update.halt and run.plan:
                    halts[run.plan] = f"run {run.id} asked for no more runs: {update.reason}"
    return Applied(list(changed.values()), log_rows, asked, halts)


def store_updates(turn: Turn, heard: Sequence[Heard], applied: Applied, taken: Container[tuple[str, str]]) -> list[Run]:
    """`taken` has ids that the enqueues may repeat. Gives the runs that replacing has touched."""
    runs.add_log_parts(turn.tx, applied.log_rows)
    turn.save(applied.changed)
    replaced = store_asked(turn, applied.asked, taken)
    for report, _, checked in heard:
        if report.batch:
            replaced += store_batch(turn, report, checked[len(report.enqueues) :])
            if report.number != PART:
                turn.command(report.session).batches.append(report.batch.number)
    turn.wake(run.plan for run in applied.changed if run.hold and run.state == State.WAITING)
    if applied.halts:
        plans.halt(turn.tx, applied.halts)
        marks.mark(turn.tx, applied.halts)
        turn.left_work = True
    return replaced


def _apply(turn: Turn, run: Run, update: Update) -> None:
    if update.reason:
        update.reason = _clean(update.reason[:MAX_REASON_CHARS])
    if update.progress is not None or update.progress_note:
        note = update.progress_note and update.progress_note[:MAX_REASON_CHARS]
        run.progress = msgspec.json.encode({"fraction": update.progress, "note": note}).decode()
    if update.result != NO_RESULT:
        try:
            run.result = _result_text(update.result)
        except (ValueError, RecursionError) as error:
            update.state, update.reason, update.retry = "failed", f"its result cannot be stored: {error}", False
    if update.started_at is not None:
        if run.state == STARTING:
            turn.news.lateness[run.tenant, run.job].append(update.started_at - run.ready_at)
        if update.finished_at is not None:
            turn.news.durations[run.tenant, run.job].append(update.finished_at - update.started_at)
    transitions.report(run, update, turn.now)


def _result_text(result: msgspec.Raw) -> str:
    if len(result) > MAX_RESULT_BYTES:
        raise ValueError(f"it is over the limit of {MAX_RESULT_BYTES} bytes")
    # Written again, since bytes that merely look like JSON would fail every later reader.
    return msgspec.json.encode(msgspec.json.decode(result)).decode()


def _clean(text: str) -> str:
    return text.replace("\0", "\ufffd")  # PostgreSQL cannot store it

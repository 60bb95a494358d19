"""Takes in what workers report."""

from collections.abc import Sequence

import msgspec
from sqlalchemy import bindparam, select

from ...broker.messages import MAX_REASON_CHARS, MAX_RESULT_BYTES, MAX_STACK_CHARS, NO_RESULT, Report, Update
from ..rules import transitions
from ..rules.run import BEHIND, Run, read_story
from ..rules.session import Session
from ..store import runs
from ..store.alerts import Alert
from ..store.bulk import Insert
from ..store.tables import STACK_PART, SYSTEM_TENANT, live, logs
from .enqueues import enqueue_for_jobs
from .replanning import replan
from .sequels import release_next
from .sessions import bound_to, find_session, lost_unheard_of, welcome
from .starts import send_starts
from .turn import Turn

_BINDINGS = select(live.c.number, live.c.binding, live.c.state).where(live.c.session == bindparam("id"), runs.BOUND)
_insert_logs = Insert(logs, existing="keep")


def take_reports(turn: Turn, received: Sequence[tuple[Report, str | None]]) -> None:
    """Each report comes with the broker user who sent it."""
    reports, newest, revived = [], {}, []
    for report, user in received:
        session = find_session(turn, report.session)
        if session is None:
            turn.command(report.session).register = True
        elif user != session.broker_user:
            why = f"a report for the worker {session.id} came from another broker user, {user!r}, and was ignored"
            turn.alerts.append(Alert(SYSTEM_TENANT, "set_aside", "message", why))
        else:
            turn.command(session.id).committed.append(report.number)
            reports.append(report)
            if report.number > session.reported:
                if session.state == "lost":
                    revived.append(session)
                _hear(turn, session, report)
                if report.held is not None or report.state == "left":
                    newest[session.id] = report
    _store(turn, reports)
    for session in revived:
        # These are void, so none can begin now. The worker hands back those that it never had, and they are not lost.
        send_starts(turn, lost_unheard_of(turn, session))
    for id_, report in newest.items():
        (_see_off if report.state == "left" else _reconcile)(turn, turn.sessions[id_], report)


def _hear(turn: Turn, session: Session, report: Report) -> None:
    # With room to spare, since a step back of the clock too small to notice may have brought it within reach.
    was_reachable = session.reachable(turn.now, turn.lease / 2)
    session.hear(report, turn.now)
    turn.touch(session)
    if session.state != report.state:
        session.state = report.state
        turn.tell_worker(session)
    if session.state == "live" and not was_reachable:
        welcome(turn, session)


def _store(turn: Turn, reports: list[Report]) -> None:
    """A report touches only the runs that are bound to its session."""
    named = {
        item.run for report in reports for items in (report.updates, report.logs, report.enqueues) for item in items
    }
    found = runs.load(turn.tx, named)
    log_rows, asked, changed, halts = [], [], {}, {}
    for report in reports:
        session = report.session
        for part in report.logs:
            if (run := found.get(part.run)) and run.binding == part.binding and run.session == session:
                log_rows.append((run.number, run.attempts, part.part, _clean(part.text)))
        # A job that was given up for lost may still be at work, and counts on what it enqueues.
        parents = {item.run for item in report.enqueues if item.run in found}
        own = {number for number in parents if any(step.session == session for step in read_story(found[number].story))}
        asked += [(found[item.run], item) for item in report.enqueues if item.run in own]
        for update in report.updates:
            if (run := found.get(update.run)) and run.binding == update.binding and run.session == session:
                if update.stack:
                    log_rows.append((run.number, run.attempts, STACK_PART, _clean(update.stack[-MAX_STACK_CHARS:])))
                _apply(turn, run, update)
                changed[run.number] = run
                if update.halt and run.plan:
                    halts[run.plan] = f"run {run.id} asked for no more runs: {update.reason}"
    _insert_logs(turn.tx, log_rows)
    enqueue_for_jobs(turn, asked)
    turn.save(list(changed.values()))
    if returning := {run.plan for run in changed.values() if run.plan and run.hold == BEHIND}:
        release_next(turn, returning)
    if halts:
        replan(turn, halts.keys(), halts=halts)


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
        if run.state == "starting":
            turn.lateness[run.tenant, run.job].append(update.started_at - run.ready_at)
        if update.finished_at is not None:
            turn.durations[run.tenant, run.job].append(update.finished_at - update.started_at)
    transitions.report(run, update, turn.now)


def _result_text(result: msgspec.Raw) -> str:
    if len(result) > MAX_RESULT_BYTES:
        raise ValueError(f"it is over the limit of {MAX_RESULT_BYTES} bytes")
    # Written again, since bytes that merely look like JSON would fail every later reader.
    return msgspec.json.encode(msgspec.json.decode(result)).decode()


def _clean(text: str) -> str:
    return text.replace("\0", "\ufffd")  # PostgreSQL cannot store it


def _reconcile(turn: Turn, session: Session, heartbeat: Report) -> None:
    """Send again whatever the worker shows no sign of. It drops what it has already had."""
    held = set(heartbeat.held or ())
    rows = turn.tx.rows(_BINDINGS, id=session.id)
    unsure = [number for number, binding, state in rows if state == "stopping" or binding not in held]
    found = runs.load(turn.tx, unsure).values()
    for run in found:
        if run.state == "stopping":
            turn.send_stop(run)
    send_starts(turn, [run for run in found if run.state != "stopping"])


def _see_off(turn: Turn, session: Session, last: Report) -> None:
    session.void_through = session.bound
    held = set(last.held or ())
    bound = bound_to(turn, session)
    for run in bound:
        assert run.binding is not None
        known_unseen = last.held is not None and run.binding not in held and run.started_at is None
        if run.binding > last.received or known_unseen:
            transitions.hand_back(run, turn.now)
        else:
            transitions.lose(run, turn.now, f"its worker on {session.host} left without saying how it ended")
    turn.save(bound)

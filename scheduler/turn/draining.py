"""Taking workers out of service from afar, and putting them back."""

from ..errors import Conflict
from ..rules.session import Session
from ..store import audit, records, sessions, tables
from .sessions import follow_versions, lock_sessions
from .turn import Turn

_save_drains = records.Columns(tables.sessions, "drained_by", "id")


def drain_workers(turn: Turn, actor: str, ids: list[str]) -> None:
    """It asks nothing new of a worker, so it works with every version.

    Voiding its bindings has it hand back what has not begun and close its windows, while its other attempts go on.
    """
    changed = [session for session in _lock(turn, ids) if not session.drained_by]
    for session in changed:
        session.drained_by, session.void_through = actor, session.bound
        turn.command(session.id).void_through = session.void_through
        if session.state == "live":
            session.state = "draining"
            turn.record_worker_event(session)
    for session in changed:
        follow_versions(turn, session)
    _store(turn, changed, actor, "worker.drain")


def resume_workers(turn: Turn, actor: str, ids: list[str]) -> None:
    """Each is live again with its next report, unless that says that it is shutting down."""
    changed = [session for session in _lock(turn, ids) if session.drained_by]
    for session in changed:
        session.drained_by = None
        turn.command(session.id).offer = True
    _store(turn, changed, actor, "worker.resume")


def _lock(turn: Turn, ids: list[str]) -> list[Session]:
    found = lock_sessions(turn, lambda session: session.id in ids).get()
    if not found:
        raise Conflict(f"the worker {ids[0]} has gone")
    return found


def _store(turn: Turn, changed: list[Session], actor: str, action: str) -> None:
    sessions.save(turn.tx, changed)
    _save_drains(turn.tx, changed)
    turn.audit += [
        audit.Entry(tables.SYSTEM_TENANT, actor, action, each.id, None, audit.text({"host": each.host}))
        for each in changed
    ]

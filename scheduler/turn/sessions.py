"""Workers come, leave, and are given up for lost."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass

from ...broker.messages import Probe, Register
from ..rules import transitions
from ..rules.gates import kept_when_lost
from ..rules.run import Run
from ..rules.session import PRESENT, Session
from ..store import kept_locks, marks, plans, records, sessions
from ..store.kept_locks import KeptLock
from ..store.transaction import Later
from .turn import Turn

PROBES_PER_LEASE = 10
MAX_PROBE_GAP = 0.4  # of a lease; a longer silence means that heartbeats could not get through either


@dataclass(slots=True)
class Registration:
    """A worker's `Register`, once its jobs are in the registry."""

    message: Register
    broker_user: str | None
    offer: str


def open_sessions(turn: Turn, registrations: Sequence[Registration]) -> list[Session]:
    """Gives the sessions that are new."""
    latest = {each.message.session: each for each in registrations}
    known, opened = records.sessions.get(turn.tx, latest), []
    for id_, registration in latest.items():
        message = registration.message
        turn.command(id_).offer = True
        if id_ not in known:
            host, machine = message.host.replace("\0", "")[:255], message.machine and message.machine.replace("\0", "")
            session = Session(id_, host, message.pid, registration.broker_user, registration.offer, turn.now, machine)
            session.seen_at = turn.now
            turn.sessions[id_] = session
            turn.record_worker_event(session)
            wake_plans_for(turn, session)
            follow_versions(turn, session)
            opened.append(session)
    records.sessions.insert(turn.tx, opened)
    return opened


def wake_plans_for(turn: Turn, session: Session) -> None:
    """The session is within reach, and was not before: firings that waited for its jobs can go on."""
    plans.wake_in_outage(turn.tx, turn.catalog.offer(turn.tx, session.offer).jobs)
    turn.left_work = True


def follow_versions(turn: Turn, session: Session) -> None:
    """Judge schedules again when a worker comes or goes, if live workers have other versions of its jobs."""
    tx, own = turn.tx, turn.catalog.offer(turn.tx, session.offer).jobs
    offered = turn.catalog.offered(tx, own, turn.sessions.values())
    if mixed := {name: digests[0] for name, digests in offered.items() if set(digests) - {own[name]}}:
        sessions.set_job_versions(tx, sorted(mixed.items()))
        marks.mark_users_of(tx, list(mixed))
        turn.left_work = True


def take_probes(turn: Turn, probes: Sequence[Probe]) -> None:
    """A session is lost once the report queue has carried probes for a whole lease, and no report of its own."""
    fabric = turn.fabric
    for probe in probes:
        sent_at = min(probe.sent_at, turn.now)
        if sent_at - fabric.probed_at > turn.lease * MAX_PROBE_GAP:
            fabric.probing_since = turn.now
        fabric.probed_at = max(fabric.probed_at, sent_at)

    def is_silent(session: Session) -> bool:
        return fabric.probed_at - max(session.seen_at, fabric.probing_since) > turn.lease

    if probes:
        give_up(turn, is_silent, "its worker on {host} was silent for a whole lease")


def give_up_all(turn: Turn) -> None:
    """On the in-process bus no worker outlives its scheduler, so there is no lease to wait out."""
    give_up(turn, lambda _: True, "its worker ended with the process that hosted it")


def lock_sessions(turn: Turn, chosen: Callable[[Session], bool]) -> Later[list[Session]]:
    """Those that are present and chosen, also once they are locked."""

    def still_chosen(locked: dict[str, Session]) -> list[Session]:
        turn.sessions.update(locked)
        return [session for session in locked.values() if session.state in PRESENT and chosen(session)]

    ids = [id_ for id_, each in turn.sessions.items() if chosen(each)]
    return sessions.ask(turn.tx, ids, "wait").then(still_chosen)


def give_up(turn: Turn, chosen: Callable[[Session], bool], reason: str) -> None:
    """Give sessions up for lost, with their attempts. The reason may name the `{host}`."""
    locked = lock_sessions(turn, chosen)
    bound = {id_: sessions.ask_bound_runs(turn.tx, id_) for id_, each in turn.sessions.items() if chosen(each)}
    lost = locked.get()
    for session in lost:
        session.state, session.void_through = "lost", session.bound
    for session in lost:
        own = bound[session.id]
        turn.record_worker_event(session)
        follow_versions(turn, session)
        for run in own.get():
            transitions.lose(run, turn.now, reason.format(host=session.host))
        turn.save(own.get())
        keep_locks(turn, own.get())
    sessions.save(turn.tx, lost)


def keep_locks(turn: Turn, lost: Iterable[Run]) -> None:
    """These attempts may still be at work, so no other run may have their locks."""
    kept = [
        KeptLock(run.number, key, run.session, run.binding, transitions.over_by(run, turn.now))
        for run in lost
        if run.session and run.binding
        for key in kept_when_lost(run)
    ]
    kept_locks.keep(turn.tx, kept)

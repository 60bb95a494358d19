"""Workers come, leave, and are given up for lost."""

from collections.abc import Sequence
from dataclasses import dataclass

from sqlalchemy import bindparam, select, text, update

from ...broker.messages import Probe, Register
from ..rules import transitions
from ..rules.run import Run
from ..rules.session import PRESENT, Session
from ..store import records, runs, tables
from ..store.bulk import among
from ..store.tables import live, plans
from .turn import Turn

PROBES_PER_LEASE = 10
MAX_PROBE_GAP = 0.4  # of a lease; a longer silence means that heartbeats could not get through either

_BOUND_TO = runs.select_live.where(among(live.c.session, "sessions"), runs.BOUND)
_c = tables.runs.c
_LOST_UNHEARD_OF = select(_c.number).where(
    _c.trouble.is_not(None), _c.trouble == "lost", _c.session == bindparam("id"), _c.started_at.is_(None)
)
_UNPARK = (
    update(plans).where(text("lag <> 0 AND lag = 1"), among(plans.c.job, "jobs")).values(look_at=bindparam("look"))
)


@dataclass(slots=True)
class Admission:
    """A registration whose jobs are already in the registry."""

    register: Register
    broker_user: str | None
    offer: str


def admit(turn: Turn, admissions: Sequence[Admission]) -> None:
    for admission in admissions:
        register = admission.register
        turn.command(register.session).offer = True
        if find_session(turn, register.session) is None:
            host = register.host.replace("\0", "")[:255]
            session = Session(register.session, host, register.pid, admission.broker_user, admission.offer, turn.now)
            session.seen_at = turn.now
            records.sessions.put(turn.tx, [session])
            turn.sessions[session.id] = session
            turn.tell_worker(session)
            welcome(turn, session)


def find_session(turn: Turn, id_: str) -> Session | None:
    if id_ not in turn.sessions:
        turn.sessions.update(records.sessions.get(turn.tx, [id_]))
    return turn.sessions.get(id_)


def welcome(turn: Turn, session: Session) -> None:
    """The session is within reach, and was not before: firings that waited for its jobs can go on."""
    jobs = list(turn.catalog.offer(turn.tx, session.offer).jobs)
    if turn.tx.execute(_UNPARK, jobs=jobs, look=turn.now).rowcount:
        turn.wake_by(turn.now)


def bound_to(turn: Turn, session: Session) -> list[Run]:
    return runs.read_live(turn.tx, _BOUND_TO, sessions=[session.id])


def lost_unheard_of(turn: Turn, session: Session) -> list[Run]:
    """The runs that were lost with the session before it had said that they began."""
    return list(runs.load(turn.tx, turn.tx.values(_LOST_UNHEARD_OF, id=session.id)).values())


def take_probes(turn: Turn, probes: Sequence[Probe]) -> None:
    """A session is lost once the report queue has carried probes for a whole lease, and no report of its own."""
    fabric = turn.fabric
    for probe in probes:
        sent_at = min(probe.sent_at, turn.now)
        if sent_at - fabric.probed_at > turn.lease * MAX_PROBE_GAP:
            fabric.probing_since = turn.now
        fabric.probed_at = max(fabric.probed_at, sent_at)
    if probes:
        for session in list(turn.sessions.values()):
            silence = fabric.probed_at - max(session.seen_at, fabric.probing_since)
            if session.state in PRESENT and silence > turn.lease:
                give_up(turn, session, f"its worker on {session.host} was silent for a whole lease")


def give_up_all(turn: Turn) -> None:
    """On the in-process bus no worker outlives its scheduler, so there is no lease to wait out."""
    for session in list(turn.sessions.values()):
        give_up(turn, session, "its worker ended with the process that hosted it")


def give_up(turn: Turn, session: Session, reason: str) -> None:
    session.state, session.void_through = "lost", session.bound
    turn.touch(session)
    turn.tell_worker(session)
    bound = bound_to(turn, session)
    for run in bound:
        transitions.lose(run, turn.now, reason)
    turn.save(bound)

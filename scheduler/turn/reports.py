"""Takes in workers' reports: what they say of their sessions here, and of their attempts in `updates`."""

from collections.abc import Collection, Iterable, Sequence
from itertools import starmap
from typing import NamedTuple

from ...broker.messages import Report, Stop
from ..rules import transitions
from ..rules.run import Run
from ..rules.session import Session
from ..rules.states import UNFINISHED, WAITING, State, Trigger
from ..rules.undone import subject_key
from ..store import alerts, follow_ups, kept_locks, plans, runs, sessions, undone, unfinished
from ..store.alerts import Alert
from ..store.follow_ups import FollowUp
from ..store.just_bound import JustBound
from ..store.kept_locks import KeptLock
from ..store.sessions import Binding
from ..store.tables import SYSTEM_TENANT, key_of
from ..store.transaction import Later, Tx
from .endings import send_stop
from .enqueues import ask_taken
from .families import is_followed
from .sessions import follow_versions, wake_plans_for
from .turn import Turn
from .updates import PART, Applied, Heard, apply_updates, store_updates


class Unsent(NamedTuple):
    """What reports leave for dispatch to see to."""

    starts: list[Run]  # that their workers show no sign of
    unlocked: set[str]


class Reports:
    """One turn's reports. Making it asks the questions of the first round trip, and `hear` those of the second.

    Then `apply` changes the runs in memory, and `store` writes them. Until that has returned, a run may be a copy that
    is out of date, in which case the turn is taken again.
    """

    def __init__(self, turn: Turn, heard: Sequence[Heard], just_bound: JustBound) -> None:
        tx, self._turn, self._heard, self._just_bound = turn.tx, turn, heard, just_bound
        self.put_off: list[Heard] = []
        ids = list(dict.fromkeys(each.report.session for each in heard))
        # It waits for the oldest only, and holds nothing meanwhile, so two schedulers never wait for each other.
        self._locked = sessions.ask(tx, ids[:1], "wait"), sessions.ask(tx, ids[1:], "skip")
        self._others = sessions.ask(tx, ids[1:])
        turn.ask_sessions()
        self._named = {
            item.run
            for each in heard
            for items in (each.report.updates, each.report.logs, each.report.enqueues)
            for item in items
        }
        self.runs = just_bound.take(self._named)  # all that are read join these, so that none is in hand twice
        self._unfinished = runs.ask_unfinished(tx, self._named - self.runs.keys())
        beating = {each.report.session for each in heard if each.report.held is not None}
        self._bindings = {id_: sessions.ask_bindings(tx, id_) for id_ in beating}
        self._kept = kept_locks.ask(tx) if beating or any(each.report.gone for each in heard) else Later(list[KeptLock])
        self._accepted: list[Heard] = []
        self._latest: dict[str, Report] = {}  # each session's heartbeat or last word, if that is news
        self._back: set[str] = set()  # sessions that were given up, and may have attempts still at work
        self._more: list[Later[Iterable[Run]]] = []

    def hear(self, opened: Iterable[Session]) -> dict[str, Session]:
        """Take in what the reports say of their sessions. Gives the sessions that this turn may change."""
        turn = self._turn
        locked = self._locked[0].get() | self._locked[1].get() | {session.id: session for session in opened}
        turn.sessions.update(locked)
        for each in self._heard:
            report, session = each.report, locked.get(each.report.session)
            if session is None and report.session in self._others.get():
                self.put_off.append(each)
            elif session is None:
                turn.command(report.session).register = True
            elif each.user != session.broker_user:
                why = f"a report for the worker {session.id} from another broker user, {each.user!r}, was ignored"
                turn.alerts.append(Alert(SYSTEM_TENANT, "set_aside", "message", why))
            else:
                self._accepted.append(each)
                if report.number != PART:
                    turn.command(session.id).committed.append(report.number)
                if report.number > session.reported:
                    if (
                        session.state == "lost"
                        or min(report.held or [session.void_through + 1]) <= session.void_through
                    ):
                        self._back.add(session.id)
                    self._hear(session, report)
        self._ask_more()
        return locked

    def _hear(self, session: Session, report: Report) -> None:
        turn = self._turn
        # With room to spare, since a step back of the clock too small to notice may have brought it within reach.
        was_reachable = session.reachable(turn.now, turn.lease / 2)
        session.hear(report, turn.now)
        state = "draining" if session.drained_by and report.state == "live" else report.state
        if session.state != state:
            session.state = state
            turn.record_worker_event(session)
            follow_versions(turn, session)
        if session.state == "live" and not was_reachable:
            wake_plans_for(turn, session)
        if report.held is not None or report.state == "left":
            self._latest[session.id] = report

    def _ask_more(self) -> None:
        tx = self._turn.tx
        self._copies_locked = self._just_bound.lock(tx)
        self.runs.update(self._unfinished.get())
        unsure = {
            each.number
            for id_, report in self._latest.items()
            if report.state != "left"
            for each in _in_doubt(self._bindings[id_].get(), report)
        }
        finished = self._named - self.runs.keys()
        self._more += [runs.ask_unfinished(tx, unsure - self.runs.keys()).then(dict.values)]
        self._more += [runs.ask_finished(tx, finished).then(dict.values)]
        self._more += [sessions.ask_lost(tx, id_) for id_ in self._back]
        self._more += [sessions.ask_bound_runs(tx, id_) for id_, last in self._latest.items() if last.state == "left"]
        if self._back or finished or any(run.losses for run in self.runs.values()):
            self._turn.ask_kept_locks()
        self._taken = ask_taken(
            tx, [(self.runs.get(item.run), item) for each in self._accepted for item in each.report.enqueues]
        )
        ending = any(update.state == "succeeded" for each in self._accepted for update in each.report.updates)
        self._looked_up = set(self.runs)
        self._watched = _ask_watched(tx, self.runs.values() if ending else ())

    def watched(self) -> set[int]:
        """The runs whose success may be news to an alert, or to other runs."""
        return self._watched.get() | (self.runs.keys() - self._looked_up)

    def apply(self) -> Applied:
        self._turn.tx.send_ahead(answer=True)  # the database reads while the reports are applied
        for more in self._more:
            for run in more.get():
                self.runs.setdefault(run.number, run)
        return apply_updates(self._turn, self._accepted, self.runs)

    def plain_endings(self, applied: Applied) -> list[Run] | None:
        """The runs that have ended, or None if these reports change anything else for the runs that wait.

        Dispatch then looks at no gates but theirs. So whatever else may free a gate, or join a line, belongs here.
        """
        leaving = any(last.state == "left" for last in self._latest.values())
        making = any(each.report.enqueues or each.report.batch for each in self._accepted)
        if leaving or making or self._back or self._kept.get():
            return None
        if any(run.state == WAITING or run.losses or is_followed(run) for run in applied.changed):
            return None
        return [run for run in applied.changed if run.state not in UNFINISHED]

    def store(self, applied: Applied) -> Unsent:
        turn = self._turn
        replaced = store_updates(turn, self._accepted, applied, self._taken.get())
        self._copies_locked.get()
        self.runs.update(runs.by_number(replaced))  # dispatch may have read them as they were
        unsent = Unsent([], self._follow_kept_locks())
        for id_ in self._back | self._latest.keys():
            own = [run for run in self.runs.values() if run.session == id_ and run.binding is not None]
            session, last = turn.sessions[id_], self._latest.get(id_)
            if id_ in self._back:
                unsent.starts.extend(_take_back_lost(turn, session, own, last))
            bound = [run for run in own if not run.finished and run.state != State.WAITING]
            if last and last.state == "left":
                _close_session(turn, session, bound, last)
            elif last:
                unsent.starts.extend(_reconcile(turn, bound, last))
        return unsent

    def _follow_kept_locks(self) -> set[str]:
        """A heartbeat shows what is still at work on its own worker, and that worker can look for others' processes."""
        turn, over, kept = self._turn, list[KeptLock](), list[KeptLock]()
        gone = {
            (id_, turn.sessions[each.report.session].machine) for each in self._accepted for id_ in each.report.gone
        }
        for lock in self._kept.get():
            own = self._latest.get(lock.session)
            ended = own and lock.binding <= own.received and lock.binding not in (own.held or ())
            (over if ended or (lock.machine and (lock.session, lock.machine) in gone) else kept).append(lock)
        kept_locks.release(turn.tx, (lock.run for lock in over))
        for id_ in self._latest if kept else ():
            machine = turn.sessions[id_].machine
            lost = {each.session for each in kept if machine and each.machine == machine and each.session != id_}
            turn.command(id_).look_for = sorted(lost)
        return {lock.lock for lock in over}


def _ask_watched(tx: Tx, locked: Collection[Run]) -> Later[set[int]]:
    """The runs are locked, so nothing that waits for one of them can begin to do so unseen.

    Follow-ups are asked for before the alerts that they turn into, or one could be missed as it does.
    """
    scheduled, enqueued = [run for run in locked if run.schedule], [run for run in locked if not run.schedule]
    keys = list({subject_key(run) for run in scheduled})
    of_plans = [
        follow_ups.ask_pending(tx, keys),
        alerts.ask_active(tx, keys).then(lambda rows: {row.key for row in rows}),
        unfinished.ask_lined_up(tx, keys),
        plans.ask_in_backlog(tx, keys),
        plans.ask_followers(tx, keys).then(lambda needs: {need.prerequisite for need in needs}),
    ]
    # An enqueued run settles only its own trouble, so an alert about its job costs the others nothing.
    troubled = follow_ups.ask_troubled(tx, starmap(key_of, {(run.tenant, run.job) for run in enqueued}))
    listed = undone.ask_of_runs(tx, [run.number for run in enqueued])

    def numbers() -> set[int]:
        watched = set[str]().union(*(each.get() for each in of_plans))
        firings = (run.number for run in scheduled if run.plan in watched) if watched else ()
        return {*firings, *troubled.get(), *(entry.run for entry in listed.get())}

    return Later(numbers)


def _in_doubt(bindings: Iterable[Binding], heartbeat: Report) -> list[Binding]:
    held = set(heartbeat.held or ())
    return [each for each in bindings if each.state == State.STOPPING or each.binding not in held]


def _take_back_lost(turn: Turn, session: Session, own: list[Run], heartbeat: Report | None) -> list[Run]:
    """A worker that was given up is back. Gives the starts to send again.

    Those are void, so none can begin now. The worker hands back the ones that it never had, and they are not lost.
    """
    held = {binding for binding in (heartbeat and heartbeat.held) or () if binding <= session.void_through}
    for run in own:
        if run.binding in held:
            transitions.revive(run, turn.now)
    at_work = [run for run in own if run.steps]
    turn.save(at_work)
    turn.follow_ups += [FollowUp(run.number, subject_key(run), False) for run in at_work]
    return [run for run in own if run.state == State.LOST and run.started_at is None]


def _reconcile(turn: Turn, bound: list[Run], heartbeat: Report) -> list[Run]:
    """Send again whatever the worker shows no sign of. It drops what it has already had."""
    held = set(heartbeat.held or ())
    for run in bound:
        if run.state == State.STOPPING:
            send_stop(turn, run)
        elif run.state == State.STARTING and _is_paused(turn, run):
            turn.command(heartbeat.session).recalls.append(Stop(run.number, run.binding or 0))
            held.add(run.binding or 0)
    return [run for run in bound if run.state != State.STOPPING and run.binding not in held]


def _is_paused(turn: Turn, run: Run) -> bool:
    return run.trigger != Trigger.CLOSE and turn.is_paused(run.tenant, run.job)


def _close_session(turn: Turn, session: Session, bound: list[Run], last: Report) -> None:
    """The worker has left. What it never received goes back to waiting, and the rest is lost."""
    session.void_through = session.bound
    held = set(last.held or ())
    for run in bound:
        assert run.binding is not None
        known_unseen = last.held is not None and run.binding not in held and run.started_at is None
        if run.binding > last.received or known_unseen:
            transitions.hand_back(run, turn.now)
        else:
            transitions.lose(run, turn.now, f"its worker on {session.host} left without saying how it ended")
    turn.save(bound)
    turn.wake(run.plan for run in bound if run.state == State.WAITING and run.hold)

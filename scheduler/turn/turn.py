"""One turn: what its step is given, and what has to be done once it is committed."""

import threading
from collections import defaultdict, deque
from collections.abc import Container, Iterable, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from msgspec.structs import replace

from ...broker.events import Event, RunEvent, ScheduleEvent, WorkerEvent
from ...broker.messages import VERSION, Command
from ..catalog import Catalog
from ..errors import Contention
from ..rules.events import as_datetime, take_steps
from ..rules.job_pauses import read_pauses
from ..rules.lanes import Lane, Taker
from ..rules.plan import Plan
from ..rules.run import Run
from ..rules.session import Session
from ..rules.states import State
from ..rules.undone import message, subject_key
from ..store import alerts, audit, fabric, kept_locks, records, runs, sessions, tables
from ..store.families import NO_PLAN
from ..store.follow_ups import FollowUp, Wake
from ..store.kept_locks import KeptLock
from ..store.plans import Phase
from ..store.transaction import Later, Tx, remembered

OUTAGE_SECONDS = 3.0
CLOCK_STEP_SECONDS = 1.0
RUNS_PER_WRITE = 250  # the database writes these while the next are made ready

Timed = defaultdict[tuple[str, str], list[float]]  # seconds, by tenant and job


class ClockUnchecked(Exception):
    """No turn was taken for a while, or the clock has stepped. A tick has to deal with that first."""


class Numbers:
    """The numbers for runs that this process has reserved. Threads may share it."""

    def __init__(self) -> None:
        self._ranges: deque[range] = deque()
        self._lock = threading.Lock()
        self.left = 0
        self.lacked = 0  # the most that a turn has asked for in vain

    def add(self, reserved: range) -> None:
        with self._lock:
            self._ranges.append(reserved)
            self.left += len(reserved)

    def take(self, count: int) -> list[int]:
        with self._lock:
            if count > self.left:
                self.lacked = max(self.lacked, count)
                raise Contention("the numbers for runs have run out for a moment")
            self.left -= count
            taken: list[int] = []
            while (wanted := count - len(taken)) > 0:
                first = self._ranges.popleft()
                taken += first[:wanted]
                self._ranges.extendleft(filter(None, [first[wanted:]]))
            return taken


@dataclass(frozen=True, slots=True)
class Context:
    """What all turns of one scheduler share."""

    catalog: Catalog
    lease: float
    numbers: Numbers = field(default_factory=Numbers)


@dataclass(slots=True)
class News:
    """What the scheduler passes on once a turn is committed."""

    commands: dict[str, Command] = field(default_factory=dict)  # by session
    events: defaultdict[str, list[Event]] = field(default_factory=lambda: defaultdict(list))  # by tenant
    logged: list[RunEvent] = field(default_factory=list)  # for the service log
    lateness: Timed = field(default_factory=lambda: defaultdict(list))  # of the attempts that were reported to begin
    durations: Timed = field(default_factory=lambda: defaultdict(list))  # and to end


class Seen(NamedTuple):
    """The fabric and its sessions, as a turn left them."""

    fabric: fabric.FabricState
    sessions: dict[str, Session]


class Turn:
    """Its lists collect rows that `steps.take_turn` writes at the end, each in one statement."""

    def __init__(self, tx: Tx, context: Context, careful: bool = False) -> None:
        """A `careful` turn looks whether the ids of new runs are free. Others count on it, and fail if one is not."""
        self.tx = tx
        self.catalog = context.catalog
        self.lease = context.lease
        self.news = News()
        self.alerts: list[alerts.Alert] = []
        self.audit: list[audit.Entry] = []
        self.phases: dict[str, Phase] = {}
        self.follow_ups: list[FollowUp] = []
        self.wakes: set[Wake] = set()
        self.moved: list[Run] = []  # the runs that `save` has given new steps or found waiting, until `wind_up`
        self.left_work = False  # plans or marks, for a later turn
        self._numbers = context.numbers
        self.careful = careful
        self._state = fabric.ask_state(tx)
        self._present: Later[dict[str, Session]] | None = None
        self._kept: Later[list[KeptLock]] | None = None

    @property
    def fabric(self) -> fabric.FabricState:
        return self._state.get()

    @property
    def clock_is_checked(self) -> bool:
        return -CLOCK_STEP_SECONDS <= self.tx.now - self.fabric.turned_at <= OUTAGE_SECONDS

    @remembered
    def now(self) -> float:
        """Reading it ends the first round trip, so a step asks what it can before."""
        if not self.clock_is_checked:
            raise ClockUnchecked
        return self.tx.now

    def has_reached(self, instant: float | None) -> bool:
        return instant is not None and instant <= self.now

    def ask_sessions(self) -> Later[dict[str, Session]]:
        """Have `sessions` come with the next round trip."""
        self._present = self._present or sessions.ask_present(self.tx).then(records.sessions.keyed)
        return self._present

    @property
    def sessions(self) -> dict[str, Session]:
        """Those that are present, and any other that this turn has heard from. It may change those it has locked."""
        return self.ask_sessions().get()

    @property
    def seen(self) -> Seen | None:
        return Seen(self.fabric, self.sessions) if self._present else None

    def recall(self, seen: Seen) -> None:
        """Go by what another turn has seen. The step has to make sure of all that it counts on; see `assumptions`."""
        self._state = Later(lambda: seen.fabric)
        self._present = Later(lambda: {id_: replace(session) for id_, session in seen.sessions.items()})

    def ask_kept_locks(self) -> None:
        """For a step that may settle a lost run, and keeps no lock itself. Only serial turns keep them."""
        self._kept = kept_locks.ask(self.tx)

    def kept_locks(self) -> list[KeptLock]:
        return (self._kept or kept_locks.ask(self.tx)).get()

    def command(self, session: str) -> Command:
        """What the session is told once this turn is committed."""
        commands = self.news.commands
        if session not in commands:
            commands[session] = Command(VERSION, self.tx.now, self.lease)
        return commands[session]

    def reachable(self) -> list[Session]:
        return [session for session in self.sessions.values() if session.reachable(self.now, self.lease)]

    def takers(self, lane: Lane, among: Iterable[Session]) -> list[Taker]:
        """A paused job has none, but for its windows' closings, which are its only runs that are not `alone`."""
        found = self.catalog.takers(self.tx, lane, among)
        if self.fabric.paused and self.is_paused(lane.tenant, lane.job):
            return [each for each in found if not lane.alone and self.catalog.job(self.tx, each.spec).spec.window]
        return found

    def is_paused(self, tenant: str, job: str) -> bool:
        return self.pause_end(tenant, job) > self.tx.now

    def pause_end(self, tenant: str, job: str) -> float:
        return read_pauses(self.fabric.paused).end(tenant, job)

    def new_number(self) -> int:
        return self._numbers.take(1)[0]

    def number(self, new: Iterable[Run], taken: Container[tuple[str, str]] = ()) -> list[Run]:
        """Number new runs, and leave out those whose ids repeat or are known to be `taken`, with their tenants."""
        distinct: dict[tuple[str, str], Run] = {}
        for run in new:
            distinct.setdefault((run.tenant, run.id), run)
        if self.careful:
            taken = runs.ask_states(self.tx, distinct).get()
        fresh = [run for id_, run in distinct.items() if id_ not in taken]
        for number, run in zip(self._numbers.take(len(fresh)), fresh, strict=True):
            run.number = number
        return fresh

    def add(self, new: Iterable[Run], taken: Container[tuple[str, str]] = ()) -> list[Run]:
        """Store new runs. Gives them back, less any whose id is taken."""
        fresh = self.number(new, taken)
        self.save(fresh, new=True)
        return fresh

    def save(self, changed: Sequence[Run], *, new: bool = False) -> None:
        """Store runs, with an event for each new step. `endings.wind_up` sees to what follows from those."""
        for first in range(0, len(changed), RUNS_PER_WRITE):
            part = changed[first : first + RUNS_PER_WRITE]
            self._note_steps(part)
            runs.write(self.tx, part, new=new)

    def _note_steps(self, changed: Iterable[Run]) -> None:
        news = self.news
        for run in changed:
            if run.steps:
                events = take_steps(run)
                news.events[run.tenant] += events
                if run.rules.log:
                    news.logged += events
                if run.undone:
                    self.note_trouble(run, run.undone, message(run))
            elif run.state != State.WAITING:
                continue
            self.moved.append(run)

    def note_trouble(self, run: Run, kind: str, why: str) -> None:
        """Have the run put under an alert of this kind."""
        self.follow_ups.append(FollowUp(run.number, subject_key(run), False, kind, why))

    def wake(self, plans: Iterable[str | None]) -> None:
        """Have a later turn look at the waiting runs of these plans."""
        self.wakes.update(Wake(key) for key in plans if key)

    def wake_flows(self, news: Iterable[Run]) -> None:
        """Have a later turn advance the firings that these runs of flows belong to."""
        self.wakes.update(Wake(run.plan, run.number) for run in news if run.plan)

    def wake_families(self, numbers: Iterable[int]) -> None:
        """Have a later turn look at these runs if they wait for others, and at those that wait for them."""
        self.wakes.update(Wake(NO_PLAN, number) for number in numbers)

    def record_schedule_event(self, plan: Plan, state: str, reason: str | None = None) -> None:
        at = as_datetime(self.now)
        event = ScheduleEvent(f"s{self.new_number()}", plan.tenant, plan.name, plan.job, state, at, reason)
        self.news.events[plan.tenant].append(event)

    def begin_phase(self, plan: Plan, state: str) -> None:
        """Keep what the plan is from now on, so that `why` can answer for any time."""
        self.phases[plan.key] = Phase(
            plan.key, self.now, state, plan.reason if state == plan.state else None, plan.timing
        )

    def record_worker_event(self, session: Session) -> None:
        event = WorkerEvent(f"w{self.new_number()}", session.id, session.host, session.state, as_datetime(self.now))
        self.news.events[tables.SYSTEM_TENANT].append(event)

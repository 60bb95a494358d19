"""Binds runs to sessions, within their limits, and tells the workers to start them."""

from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from itertools import islice, takewhile

import msgspec
from msgspec import Raw

from ...broker.messages import MAX_RESULTS_BYTES, Start
from ..rules import gates, transitions
from ..rules.lanes import Head, Taker, lane_of, places, read_lane, room
from ..rules.plan import window_end
from ..rules.run import Run, traceparent_in
from ..rules.session import Session
from ..rules.states import STARTING, Hold, State, Trigger
from ..store import flows, runs, successes
from .limits import Gatekeeper
from .turn import Turn

BIND_AHEAD = 0.1  # a start travels this long before its time, and the worker holds it until then
OFFER_AHEAD = 0.4
ENDLESS_WINDOW = "it is a window and would never end; give it a schedule with `until` or `max_runtime`"


class Binder:
    """Gives runs to the sessions that a turn has locked."""

    def __init__(
        self, turn: Turn, locked: Iterable[Session], takers: Mapping[str, Sequence[Taker]], keeper: Gatekeeper
    ) -> None:
        """`takers` has all that can serve each lane, locked or not."""
        self.adopted: list[Run] = []  # runs that took their job's policies, and are bound later
        self._turn, self._takers, self._keeper = turn, takers, keeper
        self._live_versions: dict[str, set[str]] = {}
        horizon, own = turn.now + BIND_AHEAD, {session.id: session for session in locked}
        claiming = {id_: session for id_, session in own.items() if session.claims_at(horizon)}
        self._claimants = {
            lane: [
                Taker(claiming[each.session.id], each.spec, each.shared)
                for each in found
                if each.session.id in claiming
            ]
            for lane, found in takers.items()
        }
        self._unlocked = {
            lane: [each for each in found if each.session.id not in own and each.session.claims_at(horizon)]
            for lane, found in takers.items()
        }

    def room(self, lane: str, takers: Sequence[Taker] | None = None) -> int:
        claimed = room(self._claimants[lane] if takers is None else takers, self._job_ahead(lane))
        return claimed and min(claimed, self._keeper.room(lane))

    def _job_ahead(self, lane: str) -> str:
        """The job whose places ahead the lane may take, if any."""
        return "" if self._keeper.is_paced(lane) else read_lane(lane).job

    def has_room_anywhere(self, lane: str) -> bool:
        """Also on the sessions that this turn has not locked."""
        return self.room(lane, self._claimants[lane] + self._unlocked[lane]) > 0

    def serve(self, lane: str, candidates: Iterable[Run]) -> list[Run]:
        """Bind what there is room for. Gives those runs, and those that were found to need something else first."""
        turn, keeper = self._turn, self._keeper
        now, left, claimants = turn.now, self.room(lane), self._claimants[lane]
        mixed, limited = len(self._versions(lane)) > 1, keeper.has_limits(lane)
        free, served, placeless = places(claimants, self._job_ahead(lane)), [], []
        rated = keeper.has_rate(lane)  # without one, each run takes just one place
        keeper.begin(lane)
        for run in candidates:
            rules = run.rules
            gated = limited or rules.lock or run.gate or run.gates
            if rules.unset and claimants:
                self._adopt(run, claimants[0])
            elif gated and not keeper.admit(lane, run):
                if run.hold != Hold.GATE:
                    continue
            elif left and (taker := next(self._accepting(lane, run) if mixed else free, None)):
                left -= 1
                if gated:
                    keeper.let_through(run)
                    left = min(left, keeper.room(lane)) if rated else left
                transitions.bind(run, taker.session.id, taker.session.take(taker.shared, run.size), now)
            else:
                placeless.append(run)
                continue
            served.append(run)
        if placeless and not mixed and keeper.can_be_allotted(lane) and not keeper.room(lane):
            served += self._allot(lane, served, keeper.before_rivals(lane, placeless))
        return served

    def _allot(self, lane: str, served: Sequence[Run], placeless: Iterable[Run]) -> list[Run]:
        """Bind further runs to the places under a limit that sessions have just been given."""
        job, allotted, waiting = read_lane(lane).job, list[Run](), takewhile(_has_no_gate_of_its_own, placeless)
        for taker in self._claimants[lane]:
            session = taker.session
            placed = [
                run for run in served if run.state == STARTING and run.session == session.id and not run.rules.lock
            ]
            most, behind = len(placed) * (gates.RUNS_PER_PLACE - 1) * session.takes_allotments(job), []
            for _, run in zip(islice(places([taker], job), most), waiting, strict=False):
                transitions.bind(run, session.id, session.take(taker.shared, run.size), self._turn.now)
                behind.append(run)
            if behind:
                gates.allot(placed, behind)
                allotted += behind
        return allotted

    def _adopt(self, run: Run, taker: Taker) -> None:
        """Give a run that was made before its job was known that job's policies. Its lane may change with them."""
        turn = self._turn
        rules = run.rules.with_job(turn.catalog.job(turn.tx, taker.spec).spec)
        run.policy, run.ends_at = rules.to_text(), window_end(rules, max(turn.now, run.ready_at))
        if rules.window and run.ends_at is None:
            run.move(State.FAILED, turn.now, ENDLESS_WINDOW)
        self.adopted.append(run)

    def _versions(self, lane: str) -> set[str]:
        """Also those of sessions that are out of reach, as most are for a moment after an outage."""
        if lane not in self._live_versions:
            live = (session for session in self._turn.sessions.values() if session.state == "live")
            self._live_versions[lane] = {taker.spec for taker in self._turn.takers(read_lane(lane), live)}
        return self._live_versions[lane]

    def _accepting(self, lane: str, run: Run) -> Iterator[Taker]:
        """During a rolling deploy: the places whose version of the job accepts the run's parameters."""
        turn, params = self._turn, msgspec.json.decode(run.params)
        good = {each for each in self._versions(lane) if turn.catalog.job(turn.tx, each).parameters.accepts(params)}
        # If no version does, any worker may have the run, and will say what is wrong.
        return places(
            [taker for taker in self._claimants[lane] if taker.spec in good or not good], self._job_ahead(lane)
        )


def _has_no_gate_of_its_own(run: Run) -> bool:
    return not run.gate and not run.rules.lock


def _has_inputs(run: Run) -> bool:
    return bool(run.rules.after or run.rules.follows or run.trigger == Trigger.MANUAL)


class Starts:
    """The starts that a turn sends. Making it asks for what they need beyond their runs."""

    def __init__(self, turn: Turn, bound: Sequence[Run]) -> None:
        tx, catalog, self._turn, self._bound = turn.tx, turn.catalog, turn, bound
        offers = [catalog.offer(tx, digest).jobs for digest in {session.offer for session in turn.sessions.values()}]
        jobs = {run.job for run in bound}
        self._wanting = {job for job in jobs for own in offers if job in own and catalog.job(tx, own[job]).spec.context}
        wanted = {run.plan for run in bound if run.job in self._wanting} if self._wanting else set()
        self._successes = successes.ask(tx, filter(None, wanted))
        following = (run for run in bound if run.job in self._wanting and _has_inputs(run)) if wanted else ()
        self._results = flows.ask_results(tx, (run.number for run in following))
        self._params = runs.ask_params(tx, bound)

    def get_ready(self) -> None:
        """Before runs are written, or its answers would wait for the writes."""
        for asked in (self._params, self._successes, self._results):
            asked.get()

    def send(self) -> None:
        turn = self._turn
        self.get_ready()
        for run in self._bound:
            assert run.session is not None and run.binding is not None
            rules, command = run.rules, turn.command(run.session)
            start = Start(
                run=run.number,
                binding=run.binding,
                run_id=run.id,
                tenant=run.tenant,
                job=run.job,
                trigger=run.trigger,
                attempt=run.attempts,
                planned_at=run.planned_at,
                not_before=run.ready_at,
                business_date=run.business_date,
                params=Raw(run.params),
                schedule=run.schedule,
                max_runtime=None if rules.window else rules.max_runtime,
                stop_grace=rules.stop_grace,
                ends_at=run.ends_at,
                closing=run.trigger == Trigger.CLOSE,
            )
            if run.gates and not rules.lock:
                start.allotment = gates.allotment(run.gates)
            if run.origin:
                start.traceparent = traceparent_in(run.origin)
            if run.job in self._wanting:
                success = self._successes.get().get(run.plan or "")
                start.last_success = success and success.furthest
                if results := self._results.get().get(run.number):
                    start.results = results if sum(map(len, results.values())) <= MAX_RESULTS_BYTES else None
                if rules.follows and run.came_from.then:
                    start.follows = run.came_from.parent
                if rules.stack:
                    start.calendar = rules.stack
                    command.calendars[rules.stack] = turn.catalog.stack(turn.tx, rules.stack)
            command.starts.append(start)


def bind_at_once(
    turn: Turn, fresh: Sequence[Run], locked: Collection[Session], heads: Mapping[str, Head], keeper: Gatekeeper
) -> list[Run]:
    """Bind runs that have only just come to be free, on the sessions that no lane waits for. The caller saves both.

    A run with a limit, or with a deadline to be checked, is left to dispatch.
    """
    now, reachable = turn.now, turn.reachable()
    turn.sessions.update((session.id, session) for session in locked)
    awaited = {
        taker.session.id
        for lane, head in heads.items()
        if head.ready_at <= now + OFFER_AHEAD
        for taker in turn.takers(read_lane(lane), locked)
    }
    lanes: dict[str, list[Run]] = {}
    for run in fresh:
        ready = run.ready_at <= now + BIND_AHEAD and not run.hold and run.params != runs.UNREAD
        if ready and not run.rules.unset and keeper.knows_gates_of(run) and not transitions.is_overdue(run, now):
            lanes.setdefault(lane_of(run), []).append(run)
    takers = {lane: turn.takers(read_lane(lane), reachable) for lane in lanes}
    keeper.look_at(takers)
    binder = Binder(turn, (session for session in locked if session.id not in awaited), takers, keeper)
    by_rank = sorted(lanes, key=lambda lane: -read_lane(lane).rank)
    return [run for lane in by_rank if not keeper.has_limits(lane) for run in binder.serve(lane, lanes[lane])]

"""Keeps locks and limits within a turn: which runs may pass their gates, which are held, and which try again."""

from bisect import bisect_left
from collections import Counter
from collections.abc import Container, Iterable, Mapping, Sequence
from typing import Any, NamedTuple

from ...config.keys import ORIGINS
from ...config.limits import AMOUNTS, check_amounts
from ...timetable import nearest
from ..errors import NotFound, Refused
from ..rules import gates as rules
from ..rules import transitions
from ..rules.gates import LOCK, PLENTY, RUNS_PER_PLACE, Gate, Ledger, Override, Rule
from ..rules.lanes import Head, Taker, read_lane
from ..rules.run import Run
from ..rules.states import WAITING
from ..store import audit, gates, runs, waiting
from ..store.gates import Line
from ..store.tables import SYSTEM_TENANT
from ..store.transaction import Later
from .turn import Turn

MOST_WOKEN = 500  # of one line in one turn
SIFTING = 4  # after a turn that has held runs of a lane, the next reads so many times as far into it
EVEN_SECONDS = 0.01  # the starts of a slower rate do not queue on a worker, where they might come to begin together


class Reading(NamedTuple):
    """What one turn has learnt of how many runs are worth reading from a lane."""

    at_most: int
    held: int
    places: int  # that its limits' concurrency had left
    queued: int  # attempts in allotments, which end before any of those places comes free


class Gatekeeper:
    """Its calls come in this order: `to_read` and `ask`; for each lane `begin`, then `admit` and `let_through` for its
    runs; `wake_firsts`, which may give further runs to admit; `finish`; and after the commit `readings`.

    The runs that wait in an allotment are admitted, but not let through, since they take no place of their own.

    A gate's line moves because each run that leaves it, or leaves the gate, has the next ones try again. Where only a
    rate is in the way, the first in line has a time at which it does so by itself.
    """

    def __init__(
        self, turn: Turn, takers: Mapping[str, Sequence[Taker]], before: Mapping[str, Reading] | None = None
    ) -> None:
        self.heads: dict[str, Head] = {}  # the true ones of the lanes that have gates
        self._turn, self._before = turn, before or {}
        self._rules: dict[str, list[Rule]] = {}
        self._lane_gates: dict[str, list[Gate]] = {}  # those that hold for a lane as a whole
        self.look_at(takers)
        self._ledger = Ledger(turn.tx.now)
        self._gated: dict[str, list[Run]] = {}  # by lane, the chosen runs that have gates
        self._gates: dict[int, list[Gate]] = {}  # by run
        self._lines: dict[str, list[Line]] = {}
        self._unlocked: set[str] = set()
        self._firsts: list[Run] = []  # of the lines at the gates that have come free, and that no chosen run asks for
        self._moving: dict[str, Gate | None] = {}  # those whose lines may move; None if it is no gate any more
        self._unseen: dict[str, Head] = {}  # of each lane, the first run that this turn does not have
        self._rivals: dict[str, dict[str, list[Head]]] = {}  # by gate: the runs of lanes that are yet to be served
        self._put_off: set[str] = set()  # gates at which a run was left for the next turn
        self._timed: set[tuple[str, str]] = set()
        self._rated: dict[str, Rule] = {}
        self._held: Counter[str] = Counter()

    def look_at(self, takers: Mapping[str, Sequence[Taker]]) -> None:
        """Learn the limits that these lanes' jobs declare."""
        for lane in takers.keys() - self._rules.keys():
            if declared := _declared(self._turn, lane, takers[lane]):
                self._set_rules(lane, declared)

    def _set_rules(self, lane: str, own: list[Rule]) -> None:
        self._rules[lane], self._lane_gates[lane] = own, rules.lane_gates(own)

    def has_limits(self, lane: str) -> bool:
        return lane in self._rules

    def is_narrow(self, lane: str) -> bool:
        """Whether a limit holds for the lane as a whole."""
        return bool(self._lane_gates.get(lane, ()))

    def has_rate(self, lane: str) -> bool:
        return any(gate.rule.interval for gate in self._lane_gates.get(lane, ()))

    def is_paced(self, lane: str) -> bool:
        return any(gate.rule.interval >= EVEN_SECONDS for gate in self._lane_gates.get(lane, ()))

    def can_be_allotted(self, lane: str) -> bool:
        return lane in self._rules and rules.can_be_allotted(self._rules[lane])

    def to_read(self, lane: str, claimed: int, ending: int, allotting: bool) -> int:
        """`ending` attempts at most give up their places in this turn. `allotting`: a claimant takes allotments."""
        if lane not in self._rules and lane not in self._before:
            return claimed
        at_most, held, places, queued = self._before.get(lane) or self._reading(lane)
        free = min(at_most, places + max(0, ending - queued))
        each = RUNS_PER_PLACE if allotting and self.can_be_allotted(lane) else 1
        return claimed and max(1, min(claimed, free * each), SIFTING * held)

    def readings(self, lanes: Iterable[str], read: Iterable[str]) -> dict[str, Reading]:
        """For the next turn."""
        kept = {lane: self._before[lane] for lane in self._before.keys() & lanes if lane not in read}
        return kept | {lane: self._reading(lane) for lane in read if lane in self._rules or self._held[lane]}

    def ask(
        self,
        found: Mapping[str, Sequence[Run]],
        chosen: Container[int],
        unlocked: set[str],
        unwritten: Iterable[Run] = (),
        binding: bool = True,
    ) -> Later[None]:
        """Lock the gates of the chosen runs and those that may have come free, and learn how far they are used.

        The `unwritten` runs have ended, though the store still has them as under way.
        """
        tx, self._unlocked = self._turn.tx, unlocked
        self._gated = gated = {
            lane: some
            for lane, own in found.items()
            if (
                some := [
                    run for run in own if (lane in self._rules or run.gate or run.rules.lock) and run.number in chosen
                ]
            )
        }
        if not gated and not unlocked:
            return Later(lambda: None)
        by_value = (lane for lane in gated if any(rule.per for rule in self._rules.get(lane, ())))
        runs.ask_params(tx, (run for lane in by_value for run in gated[lane])).get()
        keys = {run.number: rules.keys_of(run, self._rules.get(lane, ())) for lane in gated for run in gated[lane]}
        named = {each for own in set(keys.values()) for each in own}
        of_limits, all_keys = {key for key, name in named if name}, {key for key, _ in named}
        all_keys |= {run.gate for own in gated.values() for run in own if run.gate}

        gates.lock(tx, all_keys | unlocked)
        lines, firsts = gates.ask_lines(tx, all_keys), gates.ask_firsts(tx, unlocked - all_keys)
        overrides = gates.overrides.ask(tx, {rule.name for lane in gated for rule in self._rules.get(lane, ())})
        needs_ledger = gated or (binding and any(map(rules.is_lock, unlocked)))
        ledger = gates.ask_ledger(tx, of_limits, unwritten) if needs_ledger else None
        fronts = {lane: waiting.ask_front(tx, lane, len(found[lane])) for lane in gated}

        def learn() -> None:
            for line in lines.get():
                self._lines.setdefault(line.gate, []).append(line)
            self._firsts = firsts.get()
            self._ledger = ledger.get() if ledger else self._ledger
            for lane, own in gated.items():
                in_force = {
                    each.name: each.overridden(overrides.get().get(each.name)) for each in self._rules.get(lane, ())
                }
                if in_force:
                    self._set_rules(lane, list(in_force.values()))
                made = {each: rules.make_gates(each, in_force) for each in {keys[run.number] for run in own}}
                self._gates.update((run.number, made[keys[run.number]]) for run in own)
                self._learn_order(lane, chosen, fronts[lane].get())
            for lane, own in gated.items() if len(gated) > 1 else ():
                for run in own:
                    for gate in self._gates[run.number]:
                        self._rivals.setdefault(gate.key, {}).setdefault(lane, []).append(_place(run))

        return Later(learn)

    def _learn_order(self, lane: str, chosen: Container[int], front: Sequence[Head]) -> None:
        """Another turn may have an earlier run of the lane, or have put one there since this scheduler last looked."""
        if unseen := next((head for head in front if head.number not in chosen), None):
            self._unseen[lane] = self.heads[lane] = unseen

    def room(self, lane: str) -> int:
        """How many more of the lane's runs its gates let through. At one that is kept, each run is asked."""
        ledger = self._ledger
        return min(
            (ledger.room(gate) for gate in self._lane_gates.get(lane, ()) if not ledger.is_kept(gate)), default=PLENTY
        )

    def opens_at(self, lane: str) -> float | None:
        """When a lane that only a rate holds up may go on."""
        own, ledger = self._lane_gates.get(lane, ()), self._ledger
        if not own or self.room(lane) or not all(map(ledger.places, own)):
            return None
        return max(map(ledger.bind_from, own))

    def begin(self, lane: str) -> None:
        """From here on the lane's runs no longer count as rivals of other lanes'."""
        for lanes in self._rivals.values():
            lanes.pop(lane, None)

    def admit(self, lane: str, run: Run) -> bool:
        """Tell whether the run may be bound. One that may not is either held, or left as it is for a later turn."""
        own, ledger = self._gates.get(run.number), self._ledger
        if own is None:
            return True
        for gate in own:
            if (gate.key[0] != "/" or ledger.is_kept(gate)) and not ledger.room(gate, run.number):
                self._hold(lane, run, gate)
                return False
        if not own or (ledger.kept and any(ledger.kept.get(gate.key) == run.number for gate in own)):
            return True  # all others are waiting for it
        contested = self._lines or self._put_off or self._rivals
        if (lane in self._unseen and self._unseen[lane] < _place(run)) or (
            contested and any(self._is_behind(lane, run, gate) for gate in own)
        ):
            self._put_off.update(gate.key for gate in own if gate.key[0] != "/")
            return False
        return True

    def _is_behind(self, lane: str, run: Run, gate: Gate) -> bool:
        """Whether a run that came earlier should pass this gate first."""
        key = gate.key
        for line in self._lines.get(key, ()):
            # Another lane may have no worker, so its first run is waited for only while it is being woken.
            if (line.lane == lane or key in self._unlocked) and _precedes(line, lane, run):
                self._moving[key] = gate
                return True
        if key in self._put_off:
            return True
        rivals = self._rivals.get(key)
        if not rivals:
            return False
        alike = (other for other in rivals if _are_alike(other, lane) and self.room(other))
        return 0 < sum(bisect_left(rivals[other], _place(run)) for other in alike) >= self._ledger.room(gate)

    def before_rivals(self, lane: str, own: Sequence[Run]) -> Sequence[Run]:
        """Those of a lane's runs that came before all that other lanes have waiting for one of its limits."""
        keys = {gate.key for gate in self._lane_gates[lane]}
        rivals = [
            _place(run)
            for other, some in self._gated.items()
            if other != lane and _are_alike(other, lane)
            if any(gate.key in keys for gate in self._lane_gates.get(other, ()))
            for run in some
            if run.state == WAITING and not run.hold
        ]
        return own[: bisect_left(own, min(rivals), key=_place)] if rivals else own

    def _hold(self, lane: str, run: Run, gate: Gate) -> None:
        key, ledger = gate.key, self._ledger
        first = not any(line.lane == lane and _precedes(line, lane, run) for line in self._lines.get(key, ()))
        if run.gate != key or not first:
            self._pass_on(run)
        rules.hold_at(run, key)
        self._held[lane] += 1
        if first and (key, lane) not in self._timed and ledger.places(gate, run.number):
            self._timed.add((key, lane))
            run.free_at = ledger.bind_from(gate)
            self._turn.left_work = True

    def let_through(self, run: Run) -> None:
        """For a run that is about to be bound."""
        own = self._gates.get(run.number)
        if own is None:
            run.gates = None
            return
        self._pass_on(run)
        run.gate, run.gates = None, rules.to_text(own) or None
        run.ready_at = self._ledger.let_through(own, run.ready_at)
        for gate in own:
            if gate.key in self._lines:
                self._moving[gate.key] = gate
            if gate.rule.interval:
                self._rated[gate.key] = gate.rule

    def _pass_on(self, run: Run) -> None:
        """The run was woken from a line, and will not be at its front again."""
        if run.gate in self._lines:
            self._moving[run.gate] = next((gate for gate in self._gates[run.number] if gate.key == run.gate), None)

    def wake_firsts(self) -> tuple[list[Run], list[Run]]:
        """Gives the runs that try again at gates that have come free, and those of them that may be admitted now."""
        lines, next_up = Counter(run.gate for run in self._firsts), []
        for run in self._firsts:
            transitions.free(run, self._ledger.now)
            # Between several lines, dispatch decides.
            if (key := run.gate) and key == run.lock and lines[key] == 1 and self._ledger.room(gate := Gate(key, LOCK)):
                self._gates[run.number] = [gate]
                next_up.append(run)
        return self._firsts, next_up

    def knows_gates_of(self, run: Run) -> bool:
        return run.number in self._gates or not run.rules.lock

    def finish(self) -> list[Run]:
        """Store the starts that rates count. Gives the held runs that are to try again, for the caller to save."""
        tx, started = self._turn.tx, self._ledger.started
        gates.note_starts(tx, [(key, started[key], started[key] + rule.interval) for key, rule in self._rated.items()])
        wanted = [(line, count) for key, own in self._lines.items() if (count := self._to_wake(key)) for line in own]
        woken = gates.read_fronts(tx, wanted)
        for run in woken:
            if (gate := self._moving.get(run.gate or "")) and not self._ledger.room(gate):
                run.free_at, self._turn.left_work = self._ledger.bind_from(gate), True
            else:
                transitions.free(run, tx.now)
        return woken

    def _to_wake(self, key: str) -> int:
        if key not in self._moving:
            return int(key in self._unlocked)
        if (gate := self._moving[key]) is None:
            return MOST_WOKEN
        return min(MOST_WOKEN, self._ledger.room(gate) or min(1, self._ledger.places(gate)))

    def _reading(self, lane: str) -> Reading:
        own, ledger = self._lane_gates.get(lane, ()), self._ledger
        at_most = min(map(Ledger(ledger.now).room, own), default=PLENTY)
        queued = max((ledger.queued[gate.key] for gate in own), default=0)
        return Reading(at_most, self._held[lane], min(map(ledger.places, own), default=PLENTY), queued)


def _declared(turn: Turn, lane: str, takers: Iterable[Taker]) -> list[Rule]:
    versions = (turn.catalog.job(turn.tx, digest) for digest in {taker.spec for taker in takers})
    return rules.strictest(job.rules(read_lane(lane).job) for job in versions if job.has_limits)


def _place(run: Run) -> Head:
    return Head(run.ready_at, run.number)


def _precedes(line: Line, lane: str, run: Run) -> bool:
    return (-read_lane(line.lane).rank, line.ready_at, line.number) < (-read_lane(lane).rank, run.ready_at, run.number)


def _are_alike(one: str, other: str) -> bool:
    """Between other lanes, priority and the tenants' rotation decide."""
    return (read_lane(one).tenant, read_lane(one).rank) == (read_lane(other).tenant, read_lane(other).rank)


def release_locks(turn: Turn, keys: set[str]) -> None:
    """Have the first of each line at these gates try again."""
    keeper = Gatekeeper(turn, {})
    keeper.ask({}, (), keys, binding=False).get()
    turn.save(keeper.wake_firsts()[0])


def change_limit(turn: Turn, actor: str, name: str, amounts: Mapping[str, object] | None) -> None:
    """Lay amounts over those of a limit, or with None go back to what its jobs declare."""
    tx = turn.tx
    jobs = turn.catalog.all_jobs(tx)
    declared = {key: rule for own, job in jobs.items() for key, rule in job.rules(own).items()}
    if name not in declared:
        raise NotFound(
            f"there is no limit {name!r}{nearest(name, declared) or '; `limit list` shows those that there are'}"
        )
    old = gates.overrides.get(tx, [name]).get(name)
    before = {key: value for key in AMOUNTS if (value := getattr(old, key, None)) is not None}
    after: dict[str, Any] = (
        {} if amounts is None else before | {key: value for key, value in amounts.items() if value is not None}
    )
    try:
        check_amounts(after.get("rate"), after.get("burst"), after.get("concurrency"), fewest=0)
    except ValueError as error:
        raise Refused(str(error)) from None
    if "burst" in after and "rate" not in after and not declared[name].interval:
        raise Refused(f"the limit {name!r} has no rate, so it can have no burst; give both")
    if after == before:
        return
    # Once the turns that count by the old amounts are over, so that no run is held by those unseen.
    gates.lock_all(tx)
    gates.overrides.delete(tx, [name])
    if after:
        gates.overrides.put(
            tx, [Override(name, after.get("rate"), after.get("burst"), after.get("concurrency"), actor, tx.now)]
        )
    gates.reconsider(tx, name)
    action = "limit.set" if after else "limit.reset"
    own = next(found for job, each in jobs.items() if (found := each.limits(job).get(name)))
    sides = []
    for given in (before, after):
        defaults = {key: getattr(own, key) for key in before | after if key not in given}
        sides.append(audit.text(given | defaults | ({ORIGINS: dict.fromkeys(defaults, "job")} if defaults else {})))
    turn.audit.append(audit.Entry(SYSTEM_TENANT, actor, action, name, *sides))

"""Offers waiting runs to workers, and binds them to those that have claimed work."""

import math
from collections.abc import Collection, Container, Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from typing import NamedTuple

from ..rules.lanes import Head, Taker, earliest, front, read_lane, room
from ..rules.run import Run
from ..rules.session import Session
from ..rules.states import STARTING
from ..store import runs, sessions, waiting
from ..store.transaction import Later
from .endings import WoundUp, wind_up
from .limits import Gatekeeper, Reading
from .reports import Unsent
from .starts import BIND_AHEAD, OFFER_AHEAD, Binder, Starts, bind_at_once
from .turn import Turn

OFFER_GAP = 0.5
RETRY_SECONDS = 0.02  # for runs and sessions that another turn had
RUNS_PER_TURN = 2500
BYTES_PER_TURN = 4 * 2**20  # of parameters
LANES_PER_TURN = 64
RANKS_PER_TURN = 8


@dataclass(frozen=True, slots=True)
class Queues:
    """What one scheduler remembers of the waiting runs, so that it need not look for them at each turn."""

    heads: Mapping[str, Head] = field(default_factory=dict)  # by lane
    deep: frozenset[str] = frozenset()  # the lanes that had more runs than there was room for
    served: str = ""  # the tenant that was given a worker last
    offered_at: Mapping[str, float] = field(default_factory=dict)  # by session
    readings: Mapping[str, Reading] = field(default_factory=dict)  # by lane, of those that have gates


class Dispatched(NamedTuple):
    queues: Queues
    wake_at: float  # when there will next be something to bind or to offer
    still_binding: bool  # runs are ready, and workers have room for enough of them to be worth a turn of their own


class _Chosen(NamedTuple):
    found: dict[str, list[Run]]  # by lane
    numbers: set[int]  # of those that this turn may bind
    ready: Later[None]  # all that binding them has to know


class _Served(NamedTuple):
    runs: list[Run]  # that changed
    emptied: set[str]  # the lanes that have no run left that is ready
    deep: set[str]


class Dispatch:
    """One turn's dispatch. Making it asks for the runs that are next, and for the sessions that have room for them.

    `bind` calls `ask_gates`, unless the turn has done so ahead of its writes.
    """

    def __init__(
        self,
        turn: Turn,
        queues: Queues | None,
        scanned: Mapping[str, Head] | None,
        locked: dict[str, Session],
        in_hand: Collection[int],
    ) -> None:
        """`locked` are the sessions that the turn has, and `in_hand` the runs that it has read."""
        self.bound: list[Run] = []  # by `bind`
        self._chosen: _Chosen | None = None
        self._turn, self._queues, self._locked, self._in_hand = turn, queues, locked, in_hand
        self._heads = dict(queues.heads if scanned is None else scanned) if queues else {}
        for lane, head in queues.heads.items() if queues and scanned else ():
            if lane in self._heads and self._heads[lane].ready_at == head.ready_at:
                self._heads[lane] = head  # it knows better where the lane begins
        self._ending = len(in_hand)
        self._horizon = turn.now + BIND_AHEAD
        reachable = turn.reachable()
        self._takers = {
            lane: turn.takers(read_lane(lane), reachable)
            for lane, head in self._heads.items()
            if head.ready_at <= turn.now + OFFER_AHEAD
        }
        self._keeper = Gatekeeper(turn, self._takers, queues.readings if queues else None)
        self._ranks = list(self._choose())
        self._next = {
            lane: waiting.ask_first(turn.tx, lane, self._heads[lane], self._horizon, count)
            for rank in self._ranks
            for lane, count in rank.items()
        }
        wanted = {taker.session.id for lane in self._next for taker in self._claimants(lane) if taker.session.has_room}
        self._more_sessions = sessions.ask(turn.tx, wanted - locked.keys(), "skip")

    def _claimants(self, lane: str) -> list[Taker]:
        return [taker for taker in self._takers.get(lane, ()) if taker.session.claims_at(self._horizon)]

    def _room(self, lane: str) -> int:
        claimants, job = self._claimants(lane), read_lane(lane).job
        allotting = any(taker.session.takes_allotments(job) for taker in claimants)
        return self._keeper.to_read(lane, room(claimants, job), self._ending, allotting)

    def _choose(self) -> Iterator[dict[str, int]]:
        """How many runs to read from which lanes, from the most urgent down."""
        ready = {lane: self._heads[lane] for lane in self._takers if self._heads[lane].ready_at <= self._horizon}
        rooms = {lane: count for lane in ready if (count := self._room(lane)) > 0}
        ready, left = {lane: ready[lane] for lane in rooms}, LANES_PER_TURN
        for _ in range(RANKS_PER_TURN):
            if not self._queues or not (lanes := front(ready, self._queues.served)[:left]):
                return
            share = math.ceil(min(RUNS_PER_TURN, max(rooms[lane] for lane in lanes)) / len(lanes))
            yield {lane: min(share, rooms[lane]) for lane in lanes}
            left -= len(lanes)
            # What ranks below a backlog for the same workers would be read in vain.
            full = {taker.session.id for lane in self._queues.deep.intersection(lanes) for taker in self._takers[lane]}
            ready = {
                lane: head
                for lane, head in ready.items()
                if lane not in lanes and any(taker.session.id not in full for taker in self._claimants(lane))
            }

    def may_meet_gates(self, changed: Iterable[Run]) -> bool:
        return any(map(self._keeper.has_limits, self._next)) or any(run.gates for run in changed)

    def ask_gates(self, unlocked: set[str], unwritten: Iterable[Run] = ()) -> _Chosen:
        """Choose among the runs that are next, and ask what holds them. The `unwritten` have left their gates."""
        found = {lane: asked.get() for lane, asked in self._next.items()}
        chosen = _within_budget(run for own in found.values() for run in own if run.number not in self._in_hand)
        params, numbers = runs.ask_params(self._turn.tx, chosen), {run.number for run in chosen}
        limits = self._keeper.ask(found, numbers, unlocked, unwritten)
        self._chosen = _Chosen(found, numbers, limits.then(lambda _: params.get()))
        return self._chosen

    def bind(self, wound_up: WoundUp, unsent: Unsent) -> Later[Dispatched]:
        """Also stores the sessions, and sends the starts that are `unsent`. The answer comes with the commit."""
        turn, tx = self._turn, self._turn.tx
        self._locked |= self._more_sessions.get()
        turn.sessions.update(self._more_sessions.get())
        found, numbers, ready = self._chosen or self.ask_gates(wound_up.unlocked | unsent.unlocked)
        ready.get()

        binder = Binder(turn, self._locked.values(), self._takers, self._keeper)
        served = self._serve(binder, found, numbers)
        runs.rewrite(tx, binder.adopted)
        freed, next_up = self._keeper.wake_firsts()
        followers = [run for asked in wound_up.followers for run in asked.get()]
        still_waiting = earliest(
            {lane: self._heads[lane] for lane in self._heads.keys() - served.emptied}, wound_up.heads
        )
        at_once = bind_at_once(
            turn, next_up + followers if self._queues else [], self._locked.values(), still_waiting, self._keeper
        )
        self.bound = [run for run in served.runs if run.state == STARTING] + at_once
        starts = Starts(turn, self.bound + _within_budget(unsent.starts))
        freed += self._keeper.finish()
        starts.get_ready()
        turn.save(served.runs + freed + followers)
        starts.send()
        sessions.save(tx, self._locked.values())

        heads = earliest(self._heads, wound_up.heads, self._keeper.heads, wind_up(turn).heads)
        asked = {lane: waiting.ask_head(tx, lane, heads[lane]) for lane in found}
        offered_at = self._offer(self._takers.keys() - served.emptied)
        tenant = served.runs[-1].tenant if served.runs else self._queues.served if self._queues else ""

        def dispatched() -> Dispatched:
            left = {lane: head for lane in heads if (head := asked[lane].get() if lane in asked else heads[lane])}
            queues = Queues(left, frozenset(served.deep), tenant, offered_at, self._keeper.readings(left, found))
            return self._outlook(queues, binder, len(served.runs))

        return Later(dispatched)

    def _serve(self, binder: Binder, found: Mapping[str, list[Run]], chosen: Container[int]) -> _Served:
        served = _Served(
            [], set(), set(self._queues.deep & (self._heads.keys() - found.keys())) if self._queues else set()
        )
        for rank in self._ranks:
            for lane, count in rank.items():
                own = binder.serve(lane, (run for run in found[lane] if run.number in chosen))
                served.runs.extend(own)
                if len(own) == len(found[lane]) < count:
                    served.emptied.add(lane)
                elif (own or not binder.room(lane)) and not self._keeper.is_narrow(lane):
                    served.deep.add(lane)
            # A lane that has more, and room for it, comes before those that rank below.
            if any(lane in served.deep and binder.room(lane) for lane in rank):
                break
        return served

    def _offer(self, lanes: Iterable[str]) -> dict[str, float]:
        """Ask for fresh claims. Gives when each session that is still present was last asked."""
        turn, before = self._turn, self._queues.offered_at if self._queues else {}
        offered_at = {id_: at for id_, at in before.items() if id_ in turn.sessions}
        for id_ in {taker.session.id for lane in lanes for taker in self._takers[lane]}:
            stale = not turn.sessions[id_].claims_at(turn.now + OFFER_AHEAD)
            if stale and abs(turn.now - offered_at.get(id_, 0.0)) >= OFFER_GAP:
                offered_at[id_] = turn.now
                turn.command(id_).offer = True
        return offered_at

    def _outlook(self, queues: Queues, binder: Binder, served: int) -> Dispatched:
        now, wake_at, still_binding = self._turn.now, math.inf, False
        for lane, head in queues.heads.items():
            if head.ready_at > now + OFFER_AHEAD:
                wake_at = min(wake_at, head.ready_at - OFFER_AHEAD)
            elif lane not in self._takers:  # it has only just come to wait
                wake_at = now
            elif head.ready_at > self._horizon:
                wake_at = min(wake_at, head.ready_at - BIND_AHEAD)
            elif binder.has_room_anywhere(lane):
                at_once = served or head != self._heads.get(lane) or lane not in self._next
                still_binding |= lane in queues.deep and 0 < served <= 2 * binder.room(lane)
                wake_at = min(wake_at, now if at_once and self._next else now + RETRY_SECONDS)
            if self._takers.get(lane):
                wake_at = min(wake_at, now + OFFER_GAP, self._keeper.opens_at(lane) or math.inf)
        return Dispatched(queues, wake_at, still_binding)


def _within_budget(candidates: Iterable[Run]) -> list[Run]:
    chosen, left = list[Run](), BYTES_PER_TURN
    for run in candidates:
        if left <= 0 or len(chosen) >= RUNS_PER_TURN:
            break
        chosen.append(run)
        left -= run.size
    return chosen

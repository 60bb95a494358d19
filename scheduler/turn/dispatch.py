"""Offers waiting runs to workers, and binds them to those that have claimed work."""

from collections import Counter
from collections.abc import Iterator
from functools import cached_property
from operator import attrgetter

import msgspec
from sqlalchemy import bindparam, func, or_, select, text

from ..rules import transitions
from ..rules.lanes import Taker, front, places, read_lane, room
from ..rules.run import LOCKED, Run
from ..store import runs
from ..store.bulk import FirstOfEach
from ..store.tables import live
from ..store.transaction import Tx
from .starts import send_starts
from .turn import Turn

BIND_AHEAD = 0.1  # a start travels this long before its time, and the worker holds it until then
OFFER_AHEAD = 0.4
OFFER_GAP = 0.5
RUNS_PER_TURN = 2500
ROUNDS_PER_TURN = 8

# Steps from lane to lane through the index, so the cost does not grow with the runs that wait in them.
_HEADS = text(f"""
    WITH RECURSIVE lanes (lane) AS (
        SELECT (SELECT lane FROM live WHERE {runs.READY} ORDER BY lane LIMIT 1)
        UNION ALL
        SELECT (SELECT lane FROM live WHERE {runs.READY} AND lane > lanes.lane ORDER BY lane LIMIT 1)
        FROM lanes WHERE lane IS NOT NULL
    )
    SELECT lane, (SELECT ready_at FROM live WHERE {runs.READY} AND lane = lanes.lane ORDER BY ready_at LIMIT 1)
    FROM lanes WHERE lane IS NOT NULL
""")
_UNDER_WAY = select(live.c.job, live.c.lock, func.count()).where(runs.BOUND).group_by(live.c.job, live.c.lock)
_first_ready = FirstOfEach(
    live,
    (*runs.LIVE_COLUMNS, "lane"),
    "lane",
    lambda query, c, lane: (
        query.where(c.lane == lane, text("candidate.state = 'waiting' AND candidate.hold = 0"))
        .where(c.ready_at <= bindparam("horizon"), or_(c.check_at.is_(None), c.check_at > bindparam("now")))
        .order_by(c.ready_at, c.number)
        .limit(bindparam("n"))
    ),
)


def lane_heads(tx: Tx) -> dict[str, float]:
    """For each lane in which runs wait for nothing but their time or a worker, the earliest of their times."""
    return dict(tx.rows(_HEADS))


def dispatch(turn: Turn) -> None:
    heads = lane_heads(turn.tx)
    if not heads:
        return
    reachable = turn.reachable()
    soon = {lane: turn.takers(read_lane(lane), reachable) for lane, at in heads.items() if at <= turn.now + OFFER_AHEAD}
    ready = {lane: heads[lane] for lane in soon if heads[lane] <= turn.now + BIND_AHEAD}
    if ready and _Binder(turn, soon).serve(ready):
        heads = lane_heads(turn.tx)
    for lane, at in heads.items():
        if at > turn.now + OFFER_AHEAD:
            turn.wake_by(at - OFFER_AHEAD)
            continue
        _offer(turn, soon.get(lane, []))
        if at > turn.now + BIND_AHEAD:
            turn.wake_by(at - BIND_AHEAD)


def _offer(turn: Turn, takers: list[Taker]) -> None:
    for session in (taker.session for taker in takers):
        if not session.claims_at(turn.now + OFFER_AHEAD):
            if abs(turn.now - session.offered_at) >= OFFER_GAP:
                session.offered_at = turn.now
                turn.touch(session)
                turn.command(session.id).offer = True
            turn.wake_by(session.offered_at + OFFER_GAP)


class _Binder:
    """One turn's binding, round by round from the most urgent lanes down."""

    def __init__(self, turn: Turn, takers: dict[str, list[Taker]]) -> None:
        self._turn = turn
        self._horizon = turn.now + BIND_AHEAD
        self._versions = {lane: {taker.spec for taker in found} for lane, found in takers.items()}
        self._claimants = {
            lane: [taker for taker in found if taker.session.claims_at(self._horizon)] for lane, found in takers.items()
        }

    def serve(self, ready: dict[str, float]) -> bool:
        """Whether anything changed."""
        turn, budget = self._turn, RUNS_PER_TURN
        for _ in range(ROUNDS_PER_TURN):
            rooms = {lane: count for lane in ready if (count := self._room(lane)) > 0}
            lanes = front({lane: ready[lane] for lane in rooms}, turn.fabric.served)
            if not lanes:
                break
            share = -(-min(budget, max(rooms[lane] for lane in lanes)) // len(lanes))
            waiting = self._first_ready(lanes, share)
            changed: list[Run] = []
            for lane in lanes:
                served = self._serve_lane(lane, waiting[lane])
                changed += served
                if len(waiting[lane]) < share or not served:
                    del ready[lane]
            turn.save(changed)
            send_starts(turn, [run for run in changed if run.hold != LOCKED])
            budget -= len(changed)
            if budget <= 0:
                turn.wake_by(turn.now)
                turn.still_binding = any(map(self._room, ready))
                break
        else:
            turn.wake_by(turn.now)
        return budget < RUNS_PER_TURN

    def _first_ready(self, lanes: list[str], count: int) -> dict[str, list[Run]]:
        waiting: dict[str, list[Run]] = {lane: [] for lane in lanes}
        tx = self._turn.tx
        rows = tx.tuples(_first_ready.statement(tx), keys=lanes, horizon=self._horizon, now=tx.now, n=count)
        for row, run in zip(rows, runs.from_live(row[:-1] for row in rows), strict=True):
            waiting[row[-1]].append(run)
        return waiting

    @cached_property
    def _under_way(self) -> tuple[Counter[str], set[str]]:
        """The number of attempts of each job, and the locks that they hold."""
        counts: Counter[str] = Counter()
        locks = set()
        for job, lock, count in self._turn.tx.rows(_UNDER_WAY):
            counts[job] += count
            locks.add(lock)
        return counts, locks

    def _concurrency(self, lane: str) -> int | None:
        specs = (self._turn.catalog.job(self._turn.tx, digest).spec for digest in self._versions[lane])
        return min((spec.concurrency for spec in specs if spec.concurrency), default=None)

    def _room(self, lane: str) -> int:
        job = read_lane(lane).job
        claimed = room(self._claimants[lane], job)
        limit = self._concurrency(lane) if claimed else None
        return claimed if limit is None else min(claimed, limit - self._under_way[0][job])

    def _serve_lane(self, lane: str, waiting: list[Run]) -> list[Run]:
        turn, job = self._turn, read_lane(lane).job
        left, mixed = self._room(lane), len(self._versions[lane]) > 1
        free = places(self._claimants[lane], job)
        served, bound, latest = [], 0, 0.0
        for run in sorted(waiting, key=attrgetter("ready_at", "number")):
            lock = run.lock
            if lock and lock in self._under_way[1]:
                run.hold, run.reason = LOCKED, f"another run holds the lock {run.rules.lock!r}"
                served.append(run)
            elif bound < left and (taker := next(self._accepting(lane, run) if mixed else free, None)):
                transitions.bind(run, taker.session.id, taker.session.take(taker.shared), turn.now)
                served.append(run)
                bound, latest = bound + 1, run.ready_at
                if lock:
                    self._under_way[1].add(lock)
        if bound:
            for each in self._claimants[lane]:
                turn.touch(each.session)
            turn.fabric.bound_until = max(turn.fabric.bound_until, latest)
            turn.fabric.served = read_lane(lane).tenant
            if self._concurrency(lane):
                self._under_way[0][job] += bound
        return served

    def _accepting(self, lane: str, run: Run) -> Iterator[Taker]:
        """During a rolling deploy: the places whose version of the job accepts the run's parameters."""
        turn, params = self._turn, msgspec.json.decode(run.params)
        good = {each for each in self._versions[lane] if turn.catalog.job(turn.tx, each).parameters.accepts(params)}
        # If no version does, any worker may have the run, and will say what is wrong.
        return places([taker for taker in self._claimants[lane] if taker.spec in good or not good], run.job)

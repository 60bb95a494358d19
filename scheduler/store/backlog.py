"""Counts the unfinished runs, by what they wait for. Each count follows an index up to a bound, and samples beyond."""

from collections.abc import Iterator
from random import Random
from typing import Any, NamedTuple

from sqlalchemy import ColumnElement, Double, Integer, Select, bindparam, case, func, literal, select

from ..rules.lanes import read_lane
from ..rules.states import Hold, State, Trigger
from . import waiting
from .bulk import among, first_value
from .indexed import BOUND, HELD_FOR_LOCK, LINED_UP, READY
from .queries import Query
from .tables import live
from .transaction import Tx

SHALLOW = 1000  # runs of each lane are counted in any case
MOST_IN_LANES = 250_000  # which the deeper lanes share
MOST_AT_GATES = 50_000
MOST_OF_OTHERS = 20_000  # whose rows have to be read
SAMPLE = 5000
FEWEST_HITS = 20  # that an estimate rests on

# Why runs stay in a lane depends on their job and the workers, so views tell that.
IN_LANE, LATER, RUNNING = "lane", "later", "running"
_HOLDS = {
    Hold.OVERLAP: "earlier_run",
    Hold.BACKFILL: "earlier_run",
    Hold.PAUSE: "pause",
    Hold.FLOW: "prerequisite",
    Hold.APPROVAL: "approval",
}


class Group(NamedTuple):
    """Runs of one lane that wait for the same thing."""

    lane: str
    kind: str | None  # None for those that another query counts, or that people do not see yet
    runs: int
    since: float  # when the first was due
    lowest: int  # of their numbers
    estimated: bool = False

    @property
    def is_due(self) -> bool:
        return self.kind not in (LATER, RUNNING)


_c, _now, _most = live.c, bindparam("now", type_=Double), bindparam("n", type_=Integer)
_is_due = _c.ready_at <= _now
_untried = _c.attempts <= case((_c.state == State.STARTING, 1), else_=0)
_made_ahead = (_c.trigger == Trigger.SCHEDULE) & ~_is_due & _untried
_at_gate = case((_c.gate.startswith("/") | _c.gate.contains("="), "limit"), else_="lock")
_KIND = case(
    (_made_ahead, None),
    (_c.state != State.WAITING, RUNNING),
    (_c.hold == int(Hold.GATE), _at_gate),
    (~_is_due | (_c.hold == int(Hold.SNOOZE)), LATER),
    *((_c.hold == int(hold), word) for hold, word in _HOLDS.items()),
    else_=IN_LANE,
)


def _rows(kind: ColumnElement[Any], *conditions: Any) -> Select[Any]:
    return select(_c.lane, kind.label("kind"), _c.ready_at, _c.number).where(*conditions)


def _grouped(rows: Select[Any]) -> Query[Group]:
    c = rows.subquery().c
    figures = func.count(), func.min(c.ready_at), func.min(c.number)
    return Query(select(c.lane, c.kind, *figures).group_by(c.lane, c.kind), Group)


def _in_lane(kind: str, *conditions: Any) -> Query[Group]:
    """It needs no grouping, which would take several times as long."""
    lane = bindparam("lane", type_=_c.lane.type)
    rows = select(_c.ready_at, _c.number).where(READY, _c.lane == lane, *conditions).order_by(_c.ready_at)
    c = rows.limit(_most).subquery().c
    return Query(select(lane, literal(kind), func.count(), func.min(c.ready_at), func.min(c.number)), Group)


_LANES = (_in_lane(IN_LANE, _is_due), MOST_IN_LANES), (_in_lane(LATER, ~_is_due, ~_made_ahead), MOST_OF_OTHERS)
_in_no_line = (_c.parked & (_c.hold == int(Hold.FREE)) & (_c.state == State.WAITING)) | (_c.hold == int(Hold.SNOOZE))
_OTHERS = [
    (_grouped(_rows(kind, indexed).order_by(order).limit(_most)), most)
    for kind, indexed, order, most in (
        (_KIND, BOUND, _c.session, MOST_OF_OTHERS),
        (_at_gate, HELD_FOR_LOCK, _c.gate, MOST_AT_GATES),
        (_KIND, LINED_UP, _c.plan, MOST_OF_OTHERS),
        (case((_in_no_line, _KIND)), _c.check_at.is_not(None), _c.check_at, MOST_OF_OTHERS),
    )
]
_SAMPLED = _grouped(_rows(_KIND, among(_c.number, "numbers")))
_HIGHEST = Query(first_value(_c.number, highest=True), int)


def take_census(tx: Tx, tenant: str | None = None, job: str | None = None) -> list[Group]:
    def is_wanted(lane: str) -> bool:
        return tenant in (None, read_lane(lane).tenant) and job in (None, read_lane(lane).job)

    others = [(tx.ask(query, now=tx.now, n=most), most) for query, most in _OTHERS]
    counted = list(_count_lanes(tx, list(filter(is_wanted, waiting.ask_scan(tx).get().heads))))
    for asked, most in others:
        cut_short = sum(group.runs for group in asked.get()) >= most
        counted += [group._replace(estimated=cut_short) for group in asked.get()]
    found: dict[tuple[str, str | None], Group] = {}
    for group in counted:  # runs that are due later may come from several queries
        found[group.lane, group.kind] = _joined(found.get((group.lane, group.kind)), group)
    for group in _sample(tx, [each.lowest for each in counted if each.estimated]):
        known = found.get((group.lane, group.kind))
        if known is None or (known.estimated and known.runs < group.runs):
            found[group.lane, group.kind] = group._replace(since=min(group.since, (known or group).since))
    return [group for group in found.values() if group.kind and is_wanted(group.lane)]


def _joined(one: Group | None, other: Group) -> Group:
    if one is None:
        return other
    return one._replace(
        runs=one.runs + other.runs, since=min(one.since, other.since), estimated=one.estimated or other.estimated
    )


def _count_lanes(tx: Tx, lanes: list[str]) -> Iterator[Group]:
    for query, budget in _LANES:
        asked = {lane: tx.ask(query, lane=lane, now=tx.now, n=SHALLOW) for lane in lanes}
        deep = [lane for lane in lanes if asked[lane].get()[0].runs >= SHALLOW]
        most = max(SHALLOW, budget // max(1, len(deep)))
        asked |= {lane: tx.ask(query, lane=lane, now=tx.now, n=most + 1) for lane in deep}
        groups = (each.get()[0] for each in asked.values())
        yield from (group._replace(estimated=group.runs > most) for group in groups if group.runs)


def _sample(tx: Tx, lowest: list[int]) -> Iterator[Group]:
    """Looks up numbers spread over those of the groups that were cut short. Sparse ones give no estimate."""
    if not lowest:
        return
    first, chance = min(lowest), Random(0)  # the same each time, so that a backlog that stands still looks so
    step = max(1.0, (tx.read(_HIGHEST)[0] + 1 - first) / SAMPLE)
    numbers = list({first + int((place + chance.random()) * step) for place in range(SAMPLE)})
    for group in tx.read(_SAMPLED, numbers=numbers, now=tx.now):
        if group.runs >= FEWEST_HITS:
            yield group._replace(runs=round(group.runs * step), estimated=True)

"""Keeps one run for each period when a timetable changes.

The firings of earlier timetables are paired with those of the new one. A pair needs attention only if the change came
between its two firings, and then it becomes a *move* on the plan.
"""

from collections.abc import Callable, Container, Iterable, Iterator, Mapping, Sequence
from datetime import date, datetime, time
from functools import lru_cache
from typing import NamedTuple
from zlib import crc32

import msgspec

from ...timetable import Pairing, Timetable
from .run import Run
from .states import State, Trigger

MAX_MOVES = 5000  # of one schedule; only one that fires several times a minute has more
MAX_SHIFT_SECONDS = 62 * 86400  # between a firing and its business date


class Kept(msgspec.Struct, frozen=True):
    """A firing of an earlier timetable that stays, because its partner in the new one had already passed."""

    timing: str
    firing: int
    business_date: str
    instead_of: int  # the partner
    closed: bool = False  # its day has been closed, so it cannot stay, and the partner is late


class OneOff(msgspec.Struct, frozen=True, omit_defaults=True):
    """See `one_offs.py`."""

    timing: str  # under which it was asked for
    firing: int  # of that timing
    business_date: str
    at: int  # when the plan has that firing today, or 0 if it has not
    to: int | None  # None: it is skipped
    by: str
    note: str | None = None
    runs: tuple[str, ...] = ()  # as of a move
    dropped: bool = False  # it was skipped when only the time that it had been moved to was still to come

    @property
    def is_move(self) -> bool:
        return self.to is not None and not self.dropped

    @property
    def due(self) -> int:
        """When it gets its record."""
        return self.to or self.at

    @property
    def last(self) -> int:
        return max(self.firing, self.at, self.due)

    @property
    def asked(self) -> str:
        return f"by {self.by}" + (f": {self.note}" if self.note else "")


class Move(msgspec.Struct, frozen=True, omit_defaults=True):
    """A firing that is still to come, and does not simply follow the timetable."""

    at: int
    period: str  # for people
    runs: tuple[str, ...] = ()  # the ids of earlier runs for the same work; if one has begun, the firing is skipped
    kept: Kept | None = None
    one_off: OneOff | None = None  # never stored here

    @property
    def is_vacant(self) -> bool:
        """Whether a person has moved the firing away from this time."""
        return self.one_off is not None and self.one_off.due != self.at


class Moves(msgspec.Struct, frozen=True, omit_defaults=True):
    coming: tuple[Move, ...] = ()
    again_at: float = 0.0  # someone asked for second runs then, so firings up to that time no longer count

    def to_text(self) -> str | None:
        return msgspec.json.encode(self).decode() if self.coming or self.again_at else None

    def after(self, instant: float) -> "Moves":
        return Moves(tuple(move for move in self.coming if move.at > instant), self.again_at)

    def with_run(self, firing: int, period: str, id_: str) -> "Moves":
        """Note that this run does the firing's work."""
        old = next((move for move in self.coming if move.at == firing), Move(firing, period))
        others = (move for move in self.coming if move.at != firing)
        coming = sorted((*others, msgspec.structs.replace(old, runs=(*old.runs, id_))), key=lambda move: move.at)
        return Moves(tuple(coming), self.again_at)


@lru_cache(maxsize=256)
def read_moves(text: str | None) -> Moves:
    return msgspec.json.decode(text or "{}", type=Moves)


@lru_cache(maxsize=4096)
def timetable_number(timing: str) -> int:
    """What a run keeps of the timetable whose firing it is."""
    return crc32(timing.encode())


class Pair(NamedTuple):
    timing: str  # of the old firing
    old: int
    new: int
    period: str
    runs: tuple[str, ...] = ()  # those that the old firing was itself paired with


class Pairings:
    """Pairs timetables by their timings, once each. `timetable` gives None for one that can no longer be read."""

    def __init__(self, timetable: Callable[[str], Timetable | None], now: float) -> None:
        self.timetable = timetable
        self._now = now
        self._made: dict[tuple[str, str], Pairing | None] = {}
        self._separated: dict[tuple[str, str, float], list[Pair]] = {}

    def of(self, old: str, new: str) -> Pairing | None:
        if (old, new) not in self._made:
            before, after = self.timetable(old), self.timetable(new)
            self._made[old, new] = Pairing(before, after, self._now) if before and after else None
        return self._made[old, new]

    def pair(self, old: str, new: str, firing: int, partner: int) -> Pair:
        pairing, timetable = self.of(old, new), self.timetable(new)
        assert pairing is not None and timetable is not None
        return Pair(old, firing, partner, pairing.label(timetable.business_date(partner)))

    def is_merged(self, pair: Pair, new: str) -> bool:
        """Whether an old firing at the time of the new one is for the same work, and was not itself moved away."""
        pairing = self.of(pair.timing, new)
        return pairing is not None and pairing.new_for(pair.new) in (None, pair.new)

    def separated(self, old: str, new: str, boundary: float) -> list[Pair]:
        """The pairs with one firing on either side of the boundary."""
        if (old, new, boundary) not in self._separated:
            pairing = self.of(old, new) if old != new else None
            found = pairing.moves(boundary)[:MAX_MOVES] if pairing else []
            self._separated[old, new, boundary] = [self.pair(old, new, *each) for each in found]
        return self._separated[old, new, boundary]


def find_pairs(
    pairings: Pairings, old: str | None, moves: Moves, earlier: Iterable[str], new: str, boundary: float
) -> list[Pair]:
    """The pairs that may need a move when the timing `new` replaces `old`, at the boundary.

    Each earlier timing is paired with the new one directly, so that no detour through a third loses sight of a run.
    """
    pairs = [pair for pair in pairings.separated(old, new, boundary) if pair.old > boundary] if old else []
    for timing in earlier:
        pairs += [pair for pair in pairings.separated(timing, new, boundary) if moves.again_at < pair.old <= boundary]
    for move in moves.after(boundary).coming:
        timing_, firing = (move.kept.timing, move.kept.firing) if move.kept else (old, move.at)
        pairing = pairings.of(timing_, new) if timing_ else None
        if timing_ and pairing and (partner := firing if timing_ == new else pairing.new_for(firing)):
            pairs.append(pairings.pair(timing_, new, firing, partner)._replace(runs=move.runs))
    return pairs


def pair_dated(pairings: Pairings, ahead: Iterable[Run], earlier: Sequence[str], new: str) -> Iterator[Pair]:
    """The pairs of manual runs that are ahead of their firings, whose moves a timetable in between may have dropped."""
    for run in ahead:
        timing = next((each for each in earlier if stands_for_firing(run, each)), None)
        pairing = pairings.of(timing, new) if timing else None
        if timing and pairing and (partner := pairing.new_for(int(run.firing))):
            yield pairings.pair(timing, new, int(run.firing), partner)._replace(runs=(run.id,))


def stands_for_firing(run: Run, timing: str) -> bool:
    """Whether a run whose id has a firing's time is the work of that firing, under that timing."""
    if run.timetable is None:  # it was stored before runs kept their timetable, or has none
        return run.trigger in (Trigger.SCHEDULE, Trigger.BACKFILL)
    return run.timetable == timetable_number(timing)


def was_moved_by_data(run: Run, timetable: Timetable, firing: int) -> bool:
    """Whether the run was made for this firing, which the zone or holiday data of its day put at another time."""
    if timetable.last_until(run.firing) == run.firing:
        return False
    if run.business_date == timetable.business_date(firing).isoformat():
        return True
    around = filter(None, (timetable.last_until(run.firing), timetable.next_after(run.firing)))
    return timetable.cadence == "rarer" and firing == min(around, key=lambda at: abs(at - run.firing))


def is_taken(run: Run | None) -> bool:
    """Whether a run has begun, whatever its outcome, or is still going to. One that was pruned may have."""
    return run is None or run.attempts > 0 or not run.finished or run.state in (State.LOST, State.SUCCEEDED)


def make_moves(
    pairings: Pairings, pairs: Mapping[Pair, Sequence[str]], taken: Container[str], new: str, boundary: float
) -> tuple[Move, ...]:
    """Each pair comes with the ids of what is on record for its work, and `taken` has those that count."""
    ids: dict[int, dict[str, None]] = {}
    for pair, runs in pairs.items():
        ids.setdefault(pair.new, {}).update(dict.fromkeys(runs))
    moves: dict[int, Move] = {}
    for pair in pairs:
        known = tuple(ids[pair.new])
        if pair.new > boundary:
            if known:
                moves[pair.new] = Move(pair.new, pair.period, known)
        elif not any(id_ in taken for id_ in known):
            at, kept = _keep(pairings, pair, new, boundary)
            moves[at] = Move(at, pair.period, known, kept)
    return tuple(moves[at] for at in sorted(moves))


def _keep(pairings: Pairings, pair: Pair, new: str, boundary: float) -> tuple[int, Kept]:
    before, after = pairings.timetable(pair.timing), pairings.timetable(new)
    assert before is not None and after is not None
    day = datetime.fromtimestamp(pair.old, before.zone).date()
    closed = after.calendar is not None and not after.calendar.is_open(day)
    # A run's id is its time, so a firing that is kept steps aside for one that the new timetable has just then.
    at = max(pair.old, int(boundary) + 1)
    at += after.last_until(at) == at
    return at, Kept(pair.timing, pair.old, before.business_date(pair.old).isoformat(), pair.new, closed)


def lost_firing(timetable: Timetable, timing: str, coming: int, after: float, boundary: float) -> Move | None:
    """Keep a firing that new zone or holiday data has moved into the past, to a time later than `after`."""
    passed, following = timetable.last_until(boundary), timetable.next_after(boundary)
    if passed is None or passed <= after or (following and abs(following - coming) <= coming - passed):
        return None
    day, calendar = timetable.business_date(passed).isoformat(), timetable.calendar
    closed = calendar is not None and not calendar.is_open(datetime.fromtimestamp(coming, timetable.zone).date())
    return Move(coming, day, kept=Kept(timing, coming, day, passed, closed))


def firing_on(timetable: Timetable, moves: Moves, day: date) -> int | None:
    """The firing for a business date, if there is just one."""
    if timetable.cadence == "several a day":
        return None
    noon = datetime.combine(day, time(12), timetable.zone).timestamp()
    found, firing = [], timetable.next_after(noon - MAX_SHIFT_SECONDS)
    while firing is not None and firing < noon + MAX_SHIFT_SECONDS:
        found += [firing] * (timetable.business_date(firing) == day)
        firing = timetable.next_after(firing)
    for move in moves.coming:
        if move.kept and (move.kept.instead_of in found or move.kept.business_date == day.isoformat()):
            return move.at
    return found[0] if len(found) == 1 else None


class Course:
    """A plan's firings: those of its timetable and those kept from an earlier one, as people have moved them."""

    __slots__ = ("done", "moves", "timetable")

    def __init__(self, timetable: Timetable, moves: Iterable[Move] = (), done: Mapping[int, str] | None = None) -> None:
        """`done` has, for the firings whose work another run has taken, the id of that run."""
        self.timetable = timetable
        self.moves = {move.at: move for move in moves}
        self.done = done or {}

    def next_after(self, instant: float) -> int | None:
        regular = self.timetable.next_after(instant)
        if not self.moves:
            return regular
        while regular in self.moves and self.moves[regular].is_vacant:
            regular = self.timetable.next_after(regular)
        return min(filter(None, (regular, *(at for at in self._kept() if at > instant))), default=None)

    def last_until(self, instant: float) -> int | None:
        regular = self.timetable.last_until(instant)
        while regular in self.moves and self.moves[regular].is_vacant:
            regular = self.timetable.last_until(regular - 1)
        return max(filter(None, (regular, *(at for at in self._kept() if at <= instant))), default=None)

    def last_to_run(self, instant: float) -> int | None:
        firing = self.last_until(instant)
        while firing is not None and self.why_skipped(firing):
            firing = self.last_until(firing - 1)
        return firing

    def why_skipped(self, firing: int) -> str | None:
        if firing in self.done:
            return f"run {self.done[firing]} is already the run for {self.moves[firing].period}"
        one_off = self.one_off(firing)
        return f"skipped {one_off.asked}" if one_off and not one_off.is_move else None

    def why_moved(self, firing: int) -> str | None:
        if one_off := self.one_off(firing):
            local = datetime.fromtimestamp(one_off.at or one_off.firing, self.timetable.zone)
            return f"moved from {local:%a %Y-%m-%d %H:%M %Z} {one_off.asked}"
        return "it keeps its old time, this once" if firing in self.moves and self.moves[firing].kept else None

    def one_off(self, firing: int) -> OneOff | None:
        return self.moves[firing].one_off if firing in self.moves else None

    def moved_to(self, firing: int) -> int:
        return one_off.due if (one_off := self.one_off(firing)) else firing

    def moved_from(self, firing: int) -> int:
        return (one_off.at or one_off.firing) if (one_off := self.one_off(firing)) else firing

    def business_date(self, firing: int) -> str:
        kept = self.moves[firing].kept if firing in self.moves else None
        return kept.business_date if kept else self.timetable.business_date(firing).isoformat()

    def _kept(self) -> Iterator[int]:
        return (at for at, move in self.moves.items() if move.kept and not move.is_vacant)

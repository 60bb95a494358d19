"""A *one-off* is a person's word that a single firing is skipped, or moved to another time.

It is tied to the work, not to the instant: when the timetable changes, it goes to the firing's partner. A moved
firing keeps its id and business date, so whatever looks for the period's run finds it.
"""

from collections.abc import Iterable, Iterator
from functools import lru_cache

import msgspec
from msgspec.structs import replace

from .moves import Course, Kept, Move, Moves, OneOff, Pairings, read_moves

MAX_ONE_OFFS = 200  # of one schedule, that are still to come
KEPT_SECONDS = 400 * 86400  # a change can give a firing of the past a partner for as long as its period lasts


@lru_cache(maxsize=256)
def read_one_offs(text: str | None) -> tuple[OneOff, ...]:
    return msgspec.json.decode(text or "[]", type=tuple[OneOff, ...])


def write_one_offs(one_offs: Iterable[OneOff], now: float) -> str | None:
    recent = sorted((each for each in one_offs if each.last > now - KEPT_SECONDS), key=lambda each: each.last)
    return msgspec.json.encode(recent[-2 * MAX_ONE_OFFS :]).decode() if recent else None


@lru_cache(maxsize=256)
def with_one_offs(moves: str | None, one_offs: str) -> tuple[Move, ...]:
    """All the firings that do not simply follow the timetable."""
    by_time = {move.at: move for move in read_moves(moves).coming}
    for each in read_one_offs(one_offs):
        if each.at:
            by_time[each.at] = replace(by_time.get(each.at, Move(each.at, each.business_date)), one_off=each)
        if each.to:
            kept = Kept(each.timing, each.firing, each.business_date, each.at)
            by_time[each.to] = Move(each.to, each.business_date, each.runs, kept, each)
    return tuple(by_time[at] for at in sorted(by_time))


def free_second(course: Course, wanted: int) -> int:
    """A plan has one firing at a time, so one that is moved steps aside for any other."""
    while wanted in course.moves or course.timetable.last_until(wanted) == wanted:
        if course.timetable.count_between(wanted, wanted + 60) == 60:
            return 0
        wanted += 1
    return wanted


def follow_change(
    pairings: Pairings, one_offs: Iterable[OneOff], timing: str, moves: Moves, boundary: float
) -> tuple[Moves, tuple[OneOff, ...]]:
    """Give each the firing that does its work under a new timing, whose moves these are."""
    followed = tuple(_follow(pairings, one_offs, timing, moves, boundary))
    decided = {each.at for each in followed}  # so these are not late, though their old day is closed
    coming = (
        replace(move, kept=replace(move.kept, closed=False)) if move.kept and move.at in decided else move
        for move in moves.coming
    )
    return replace(moves, coming=tuple(coming)), followed


def _follow(
    pairings: Pairings, one_offs: Iterable[OneOff], timing: str, moves: Moves, boundary: float
) -> Iterator[OneOff]:
    timetable = pairings.timetable(timing)
    for each in one_offs if timetable else ():
        assert timetable is not None
        pairing = pairings.of(each.timing, timing) if each.timing != timing else None
        partner = pairing.new_for(each.firing) if pairing else None
        if partner is None and timetable.last_until(each.firing) == each.firing:
            same_work = timetable.business_date(each.firing).isoformat() == each.business_date
            partner = each.firing if same_work else None
        move = next((move for move in moves.coming if _is_for(move, each, partner)), None)
        runs = tuple(dict.fromkeys((*each.runs, *(move.runs if move else ()))))
        to = each.to and (free_second(Course(timetable, moves.coming), each.to) if each.to > boundary else each.to)
        if to != 0:
            yield replace(each, at=move.at if move else partner or 0, to=to, runs=runs if to else ())


def with_run(one_offs: str | None, firing: int | None, day: str, id_: str, now: float) -> str | None:
    """Note that this run does the work of a firing, if that has been moved."""

    def is_meant(each: OneOff) -> bool:
        return each.to is not None and (each.at == firing if each.at else each.business_date == day)

    noted = (replace(each, runs=(*each.runs, id_)) if is_meant(each) else each for each in read_one_offs(one_offs))
    return write_one_offs(noted, now)


def _is_for(move: Move, one_off: OneOff, partner: int | None) -> bool:
    if not move.kept:
        return move.at == partner
    return move.kept.instead_of == partner or (move.kept.timing, move.kept.firing) == (one_off.timing, one_off.firing)

"""Blackouts: named spans of time, once or recurring, in which schedules start nothing."""

import re
from bisect import bisect_right
from collections.abc import Iterable, Iterator
from contextlib import suppress
from datetime import UTC, date, datetime, timedelta
from itertools import islice, pairwise
from math import ceil, floor, inf
from operator import itemgetter
from typing import NamedTuple

from .durations import format_duration, parse_duration
from .english import WEEKDAY_NUMBERS, WEEKDAYS
from .errors import TimetableError, quote
from .instants import parse_instant, read_time
from .timetables import Timetable
from .zones import LATEST, get_zone

MAX_JOINED = 500  # spells that follow each other with no gap; beyond them, the next begins afresh
_SPELLS_CHECKED = 60
_SPELLS_KNOWN = 1000
_SHORTEST = 60
_TOO_SHORT = "a blackout that recurs lasts 1m at least"

_DATED = re.compile(r"\d{4}-\d\d?-")
_DAY = re.compile(r"\d{4}-\d\d-\d\d")
_WEEKLY = re.compile(r"([a-z]+?)s?(?:,? (?:at )?(.+))?")
_FORMS = 'write "2027-12-20 18:00", "friday 22:00", "22:00" or an expression such as "monthly on last at 18:00"'


class Spell(NamedTuple):
    """One time that a blackout holds: from `start` up to, but not including, `end`."""

    start: int
    end: int
    name: str


class Blackout:
    """It begins at `begins`, or each time that comes round, and lasts until the next `ends`.

    Each is a date and time, a weekday and time, a time of day, or an expression; `ends` may also be a duration. A day
    with no time is included whole. Raises TimetableError, whose `key` is `from`, `to` or `zone`.
    """

    def __init__(self, name: str, begins: str, ends: str, zone: str = "UTC") -> None:
        self.name, self.zone = name, get_zone(zone)
        self._begins = _read(begins, zone, "from")
        self._ends: Timetable | int | timedelta
        try:
            self._ends = timedelta(seconds=ceil(parse_duration(ends)))
        except TimetableError:
            self._ends = _read(ends, zone, "to")
        if self.recurs and isinstance(self._ends, int):
            why = 'a blackout that recurs cannot end on a date; give the end of each, such as "sunday 06:00" or "2h"'
            raise TimetableError(why, "to")

    @property
    def recurs(self) -> bool:
        return isinstance(self._begins, Timetable)

    def spells(self, after: float) -> Iterator[Spell]:
        """Those that end later than this, in order. They may overlap."""
        begins = self._begins
        start = begins if isinstance(begins, int) else begins.last_until(after) or begins.next_after(after)
        while start is not None:
            if (end := self._end_of(start)) > max(after, start):
                yield Spell(start, end, self.name)
            start = None if isinstance(begins, int) else begins.next_after(start)

    def check(self, now: float) -> None:
        """Raise TimetableError if it could never hold, or never end."""
        if isinstance(self._begins, int):
            if self._end_of(self._begins) <= self._begins:
                raise TimetableError("it would end no later than it begins; give a `to` after `from`", "to")
        elif self._begins.never_fires:
            raise TimetableError("that time never comes; name a day that exists", "from")
        start = self._begins if isinstance(self._begins, int) else self._begins.next_after(now)
        if start is not None and self._end_of(start) == LATEST:
            raise TimetableError("that time never comes, so the blackout would not end; name one that recurs", "to")
        if self.recurs and isinstance(self._ends, timedelta) and self._ends.total_seconds() < _SHORTEST:
            raise TimetableError(_TOO_SHORT, "to")
        ahead = list(islice(self.spells(now), MAX_JOINED))
        if self.recurs and ahead and all(spell.end - spell.start < _SHORTEST for spell in ahead):
            raise TimetableError(_TOO_SHORT, "to")
        if len(ahead) > _SPELLS_CHECKED and all(a.end >= b.start for a, b in pairwise(ahead)):
            why = "it would begin again before it has ended, and so hold for ever; to stop schedules, pause them"
            raise TimetableError(why, "to")

    def explain(self) -> str:
        """Its meaning, as an English sentence."""
        ends = self._ends
        if isinstance(self._begins, int):
            return f"From {self._time(self._begins)} to {self._time(self._end_of(self._begins))} ({self.zone.key})."
        assert not isinstance(ends, int)
        until = (
            f"lasts {format_duration(ends.total_seconds())}" if isinstance(ends, timedelta) else f"ends {_says(ends)}"
        )
        return f"Begins {_says(self._begins)}, and {until} ({self.zone.key})."

    def _time(self, at: int) -> str:
        return f"{datetime.fromtimestamp(at, self.zone):%a %Y-%m-%d %H:%M:%S}".removesuffix(":00")

    def _end_of(self, start: int) -> int:
        ends = self._ends
        if isinstance(ends, int):
            return ends
        if isinstance(ends, timedelta):
            return min(start + int(ends.total_seconds()), LATEST)
        end = ends.next_after(start - 1)
        # Both times may lie in the hour that the clocks skip, and then the spell is empty.
        if end == start and not any(_is_moved(each, start) for each in (ends, self._begins)):
            end = ends.next_after(start)
        return end or LATEST


class Blackouts:
    """Several as one: spells that touch or overlap are joined, under the name of the one that ends last."""

    def __init__(self, blackouts: Iterable[Blackout] = ()) -> None:
        self._all = tuple(blackouts)
        # Many schedules ask about the same times. Each entry is the answer from `since` up to its end, by that end.
        self._known: list[tuple[float, float, Spell | None]] = []

    def __bool__(self) -> bool:
        return bool(self._all)

    def next_spell(self, instant: float) -> Spell | None:
        """The one that holds at the instant, or else the next. One that holds may have begun before its `start`."""
        known = self._known  # replaced and never changed, since threads share it
        place = bisect_right(known, instant, key=itemgetter(0))
        if place < len(known) and known[place][1] <= instant:
            return known[place][2]
        spell = self._first(instant)
        for _ in range(MAX_JOINED):
            if spell is None or (other := self._first(spell.end)) is None or other.start > spell.end:
                break
            spell = Spell(min(spell.start, other.start), other.end, other.name)
        end, since = (spell.end, min(instant, spell.start)) if spell else (inf, instant)
        later = bisect_right(known, end, key=itemgetter(0))
        self._known = [*known[:place], (end, since, spell), *known[later:]] if len(known) < _SPELLS_KNOWN else []
        return spell

    def at(self, instant: float) -> Spell | None:
        spell = self.next_spell(instant) if self._all else None
        return spell if spell and spell.start <= instant else None

    def between(self, first: float, last: float) -> Iterator[Spell]:
        """Those that hold at some time from `first` to `last`."""
        while (spell := self.next_spell(first)) and spell.start <= last:
            yield spell
            first = spell.end

    def seconds_between(self, first: float, last: float) -> float:
        """For how much of that time one holds."""
        spells = islice(self.between(first, last), MAX_JOINED)
        return sum(min(spell.end, last) - max(spell.start, first) for spell in spells)

    def _first(self, instant: float) -> Spell | None:
        return min(filter(None, (next(each.spells(floor(instant)), None) for each in self._all)), default=None)


def _read(text: str, zone: str, key: str) -> Timetable | int:
    """An instant, or the times that recur."""
    words, whole_day = " ".join(text.lower().split()), int(key == "to")
    try:
        if _DATED.match(words):
            instant = parse_instant(words, zone)
            if whole_day and _DAY.fullmatch(words):
                instant = parse_instant(str(date.fromisoformat(words) + timedelta(days=1)), zone)
            return floor(instant.timestamp())
        if (found := _WEEKLY.fullmatch(words)) and found[1] in WEEKDAY_NUMBERS:
            read_time(found[2] or "00:00")
            day = WEEKDAYS[(WEEKDAY_NUMBERS[found[1]] + (0 if found[2] else whole_day)) % 7]
            return Timetable(f"weekly on {day} at {found[2] or '00:00'}", zone=zone)
    except TimetableError as error:
        raise TimetableError(str(error), key) from None
    with suppress(TimetableError):
        read_time(words)
        return Timetable(f"daily at {words}", zone=zone)
    try:
        return Timetable(text, zone=zone)
    except TimetableError as error:
        if len(words.split()) > 2:
            raise TimetableError(str(error), key) from None
        how = _FORMS + ', or a duration such as "2h"' * whole_day
        raise TimetableError(f"{quote(text)} is no time; {how}", key) from None


def _is_moved(times: Timetable | int, at: int) -> bool:
    return isinstance(times, Timetable) and bool(next(times.firings(datetime.fromtimestamp(at - 1, UTC))).moved)


def _says(times: Timetable) -> str:
    return "; and ".join(each.expression.explain() for each in times.evaluators)

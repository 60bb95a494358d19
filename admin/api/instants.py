"""Instants and days, as people write them in requests, or copy them from what the fabric has shown."""

import re
from contextlib import suppress
from datetime import UTC, date, datetime, timedelta

from ...config import DefinitionError
from ...config.problems import printable
from ...timetable import TimetableError, get_zone, next_wall_time, parse_duration, parse_instant
from ...timetable.english import MONTH_NUMBERS, WEEKDAY_NUMBERS, WEEKDAYS

_NEAR_DAYS = {"yesterday": -1, "today": 0, "tomorrow": 1}
# None has the day and the month both as numbers before the year, since 01/02/2027 is read in two ways.
_DAYS = [
    re.compile(rf"(?:(?P<weekday>{'|'.join(WEEKDAY_NUMBERS)}),? )?{day}(?:(?:t|,? (?:at )?|(?=[z+-]))(?P<clock>.+))?")
    for day in (
        rf"(?P<near>{'|'.join(_NEAR_DAYS)})",
        r"(?P<year>[0-9]{4})[-/](?P<month>[0-9]{1,2})[-/](?P<day>[0-9]{1,2})",
        r"(?P<year>[0-9]{4})(?P<month>[0-9]{2})(?P<day>[0-9]{2})",
        rf"(?P<day>[0-9]{{1,2}}) (?P<month>{'|'.join(MONTH_NUMBERS)}) (?P<year>[0-9]{{4}})",
        rf"(?P<month>{'|'.join(MONTH_NUMBERS)}) (?P<day>[0-9]{{1,2}}),? (?P<year>[0-9]{{4}})",
    )
]
_TIME_OF_DAY = re.compile(r"\d\d?(:\d\d){0,2} ?[ap]m|\d\d?(:\d\d){1,2}|noon|midnight")
_STAMP_CLOCK = re.compile(r"^(\d\d)(\d\d)(\d\d)(?=z?$)")
# A `+` that was not escaped in an address arrives as a space.
_LOST_PLUS = re.compile(r"(?<=\dt)(\d\d:[\d:.]+) (?=\d\d:\d\d$)")
_ZONE = re.compile(r" ([a-z]+/[\w/+-]+|(?!noon)[a-z]{3,5})$")
_UNIT_WORD = re.compile(r"(?<=\d) ?(?=(.))(?:week|day|hour|hr|minute|min|second|sec)s?")


def read_instant(
    field: str,
    text: str,
    now: float,
    zone: str = "UTC",
    *,
    ahead: bool = False,
    whole_day: bool = False,
    start: float | None = None,
) -> float:
    """A day, perhaps with a time and a zone; `now`; or a duration or time of day, before `start` or `ahead` of it.

    `start` is now unless it is given. With `whole_day`, a bare day stands for its end.
    """
    words, start = _words(text), now if start is None else start
    if words == "now":
        return now
    with suppress(TimetableError):
        return max(0, _after_duration(words, now, start, ahead))
    try:
        words, zone, abbreviation = _without_zone(words, zone)
        if _TIME_OF_DAY.fullmatch(words):
            latest = parse_instant(words, zone, datetime.fromtimestamp(start, UTC))
            moment = datetime.fromtimestamp(next_wall_time(words, zone, start), latest.tzinfo) if ahead else latest
        elif found := _day_and_clock(words, now, zone):
            day, clock = found
            moment = parse_instant(f"{day} {clock}", zone)
            if whole_day and not clock:
                end = parse_instant(f"{day + timedelta(days=1)}", zone).timestamp() - 0.001
                moment = datetime.fromtimestamp(end, moment.tzinfo)
        else:
            raise TimetableError(
                f"{printable(text, 60)!r} is not a date and time; write it like 2027-01-04 09:00, today or 2h"
            )
        return max(0, _as_abbreviated(moment, abbreviation).timestamp())
    except TimetableError as error:
        raise DefinitionError.at((field,), str(error)) from None


def read_period(since: str | None, until: str | None, now: float) -> tuple[float | None, float | None]:
    """The two ends of a list's filter. They are easily swapped when they are durations, and then nothing is found."""
    first = read_instant("since", since, now) if since else None
    last = read_instant("until", until, now, whole_day=True) if until else None
    if first is not None and last is not None and last < first:
        raise DefinitionError.at(("until",), "the period would end before it begins; swap its two ends")
    return first, last


def read_day(field: str, text: str, now: float) -> date:
    """`today` is that of UTC."""
    try:
        found = _day_and_clock(_words(text), now, "UTC")
    except TimetableError as error:
        raise DefinitionError.at((field,), str(error)) from None
    if not found or found[1]:
        raise DefinitionError.at((field,), f"{printable(text, 40)!r} is no date; write it as in 2027-09-30")
    return found[0]


def read_span(field: str, text: str, now: float, zone: str) -> tuple[float, float]:
    """A time ahead as people name a firing: a bare day is all of that day, and a whole minute all of that minute."""
    first, last = (read_instant(field, text, now, zone, ahead=True, whole_day=whole) for whole in (False, True))
    return first, max(last, first + 59 * (first % 60 == 0))


def read_target(field: str, text: str, firing: float, *, now: float, zone: str) -> float:
    """Where a firing is moved to. It keeps its day or its time of day if the text gives only the other."""
    if (text := _words(text)) == "now":
        raise DefinitionError.at((field,), "give a time that is still to come; `schedule run --date` runs it now")
    words, _, _ = _without_zone(text, zone)
    own = datetime.fromtimestamp(firing, get_zone(zone))
    if _TIME_OF_DAY.fullmatch(words):
        text = f"{own:%Y-%m-%d} {text}"
    with suppress(TimetableError):  # which reading it will report
        if (found := _day_and_clock(words, now, zone)) and not found[1]:
            text = f"{found[0]} {own:%H:%M:%S}{text.removeprefix(words)}"
    return read_instant(field, text, now, zone, ahead=True, start=firing)


def _words(text: str) -> str:
    return _LOST_PLUS.sub(r"\1+", " ".join(text.lower().split()))


def _after_duration(words: str, now: float, start: float, ahead: bool) -> float:
    """`2h ago` and `in 2h` count from now, and `2h`, `+2h` and `-2h` from the start."""
    words = _UNIT_WORD.sub(r"\1", words)
    if words.endswith(" ago"):
        return now - parse_duration(words.removesuffix(" ago"))
    if words.startswith("in "):
        return now + parse_duration(words.removeprefix("in "))
    if words.startswith(("+", "-")):
        words, ahead = words[1:], words[0] == "+"
    return start + parse_duration(words) * (1 if ahead else -1)


def _without_zone(words: str, zone: str) -> tuple[str, str, str | None]:
    """The rest, the zone to read it in, and an abbreviation such as CET, which names no zone by itself."""
    if not (found := _ZONE.search(words)):
        return words, zone, None
    rest, name = words[: found.start()], found[1]
    if name in ("utc", "gmt"):
        return rest, "UTC", None
    return (rest, name, None) if "/" in name else (rest, zone, name.upper())


def _as_abbreviated(moment: datetime, abbreviation: str | None) -> datetime:
    """In the hour that repeats, the abbreviation tells which pass is meant."""
    for each in moment, moment.replace(fold=1):
        if abbreviation in (None, str(each.tzname()).upper()):
            return each
    raise TimetableError(
        f"that time is read in {moment.tzinfo}, where it is not {abbreviation}; "
        "put an offset or a zone's name after it, as in +01:00 or Europe/Berlin"
    )


def _day_and_clock(words: str, now: float, zone: str) -> tuple[date, str] | None:
    """None unless it begins with a day."""
    parts = next((found.groupdict() for form in _DAYS if (found := form.fullmatch(words))), None)
    if parts is None:
        return None
    if "near" in parts:
        day = datetime.fromtimestamp(now, get_zone(zone)).date() + timedelta(days=_NEAR_DAYS[parts["near"]])
    else:
        try:
            day = date(int(parts["year"]), int(MONTH_NUMBERS.get(parts["month"], parts["month"])), int(parts["day"]))
        except ValueError:
            raise TimetableError(f"{printable(words, 60)!r} is not a real date; write it like 2027-01-04") from None
    if parts["weekday"] and WEEKDAY_NUMBERS[parts["weekday"]] != day.weekday():
        raise TimetableError(f"{day} is a {WEEKDAYS[day.weekday()]}; correct the date or the day's name")
    clock = _STAMP_CLOCK.sub(r"\1:\2:\3", parts["clock"] or "")
    return day, f"00:00{clock}" if clock.startswith(("z", "+", "-")) else clock

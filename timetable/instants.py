"""Times of day and instants, as people write them."""

import re
from datetime import UTC, datetime, time, tzinfo
from math import floor
from zoneinfo import ZoneInfo

from .errors import TimetableError, quote
from .zones import DAY, FIRST_DAY, LAST_DAY, clock_on, get_zone, local_day

_TIME = re.compile(r"([0-9]{1,2})(?::([0-9]{2})(?::([0-9]{2}))?)? ?(am|pm)?")
_MOMENT = re.compile(r"([0-9]{4}-[0-9]{2}-[0-9]{2})(?:[t ](?:at )?(.+?))?(?: ?(z|[+-][0-9]{2}(?::?[0-9]{2})?))?")
_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
_NAMED = {"noon": DAY // 2, "midnight": 0}


def read_time(text: str) -> int:
    """The second of the day, from lower-case text."""
    if text in _NAMED:
        return _NAMED[text]
    match = _TIME.fullmatch(text)
    if not match or not (match[2] or match[4]):
        raise TimetableError(f"{quote(text)} is not a time; write it like 09:30, 18:00:15, 9:30pm or noon")
    hour, minute, second = int(match[1]), int(match[2] or 0), int(match[3] or 0)
    if match[4]:
        if not 1 <= hour <= 12:
            raise TimetableError(f"{quote(text)} is not a time; with am or pm, hours go from 1 to 12")
        hour = hour % 12 + (12 if match[4] == "pm" else 0)
    if hour > 23 or minute > 59 or second > 59:
        raise TimetableError(f"{quote(text)} is not a time; times go from 00:00 to 23:59:59")
    return hour * 3600 + minute * 60 + second


def read_moment(text: str) -> datetime:
    """A date with a time or at midnight, from lower-case text. It is naive unless the text has an offset."""
    if not (match := _MOMENT.fullmatch(text)):
        raise TimetableError(f"{quote(text)} is not a date and time; write it like 2027-01-04 09:00")
    clock, point, fraction = (match[2] or "00:00").partition(".")
    second = read_time(clock)
    wall = time(second // 3600, second // 60 % 60, second % 60)
    try:
        if point and clock.count(":") != 2:
            raise ValueError("only seconds may have a fraction")
        moment = datetime.fromisoformat(f"{match[1]}T{wall}{point}{fraction}{(match[3] or '').upper()}")
    except ValueError:
        raise TimetableError(f"{quote(text)} is not a real date and time; write it like 2027-01-04 09:00") from None
    if not FIRST_DAY <= moment.toordinal() <= LAST_DAY:
        raise TimetableError(f"{quote(text)} is out of range; dates go from 1970-01-01 to 9999-12-28")
    return moment


def second_of_day(moment: datetime) -> int:
    return moment.hour * 3600 + moment.minute * 60 + moment.second


def in_zone(moment: datetime, zone: ZoneInfo) -> datetime:
    """The moment in the zone. A naive one is a fixed wall-clock time there."""
    if moment.tzinfo:
        return moment.astimezone(zone)
    instant = clock_on(zone, moment.toordinal()).instant(second_of_day(moment))
    return datetime.fromtimestamp(instant, zone).replace(microsecond=moment.microsecond)


def _occurrences_around(text: str, zone: ZoneInfo, instant: float) -> list[int]:
    """The instants of a time of day on the days around `instant`."""
    second, today = read_time(_normalized(text)), local_day(floor(instant), zone)
    clocks = (clock_on(zone, day) for day in range(today - 2, today + 3))
    return [clock.instant(second) for clock in clocks if clock.exists]


def _normalized(text: str) -> str:
    return " ".join(text.lower().split())


def next_wall_time(text: str, zone: str, after: float) -> int:
    """The first instant later than `after` of a fixed time of day such as `06:00`."""
    return min(instant for instant in _occurrences_around(text, get_zone(zone), after) if instant > after)


def parse_instant(text: str, zone: str = "UTC", now: datetime | None = None) -> datetime:
    """RFC 3339, a date, or `2027-01-04 09:00` in the zone. Given `now`, a bare `02:00` is its latest occurrence."""
    its_zone, normalized = get_zone(zone), _normalized(text)
    if now is None or not (normalized in _NAMED or _TIME.fullmatch(normalized)):
        return in_zone(read_moment(normalized), its_zone)
    until = epoch_seconds(now)
    latest = max(at for at in _occurrences_around(normalized, its_zone, until) if at <= until)
    return datetime.fromtimestamp(latest, its_zone)


def format_instant(at: float, zone: tzinfo) -> str:
    """For people: `2027-01-04 09:00 CET`, with the seconds only if there are any."""
    local = datetime.fromtimestamp(at, zone)
    return local.strftime("%Y-%m-%d %H:%M:%S %Z" if local.second else "%Y-%m-%d %H:%M %Z")


def epoch_seconds(instant: datetime) -> int:
    """Rounded down, and exact where a float would round the last microsecond of a second up."""
    if instant.tzinfo is None:
        raise TimetableError(f"{instant} has no zone; pass an aware datetime, such as one with tzinfo=UTC")
    since = instant - _EPOCH
    return since.days * DAY + since.seconds

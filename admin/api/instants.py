"""Instants, as people write them in requests."""

import re
from contextlib import suppress
from datetime import UTC, date, datetime, timedelta

from ...config import DefinitionError
from ...timetable import TimetableError, get_zone, next_wall_time, parse_duration, parse_instant

_DAY = re.compile(r"\d{4}-\d\d-\d\d")
_TIME_OF_DAY = re.compile(r"\d\d?(:\d\d){0,2} ?([ap]m)?|noon|midnight", re.IGNORECASE)
# A `+` that was not escaped in an address arrives as a space.
_LOST_PLUS = re.compile(r"(T\d\d:\d\d:[\d.]+) (\d\d:\d\d)$")


def read_instant(
    field: str, text: str, now: float, zone: str = "UTC", *, ahead: bool = False, whole_day: bool = False
) -> float:
    """RFC 3339, a date and time in the zone, or `now`; or a duration or time of day, before now or `ahead` of it.

    With `whole_day`, a bare date stands for its end.
    """
    text = _LOST_PLUS.sub(r"\1+\2", text.strip())
    if text.lower() == "now":
        return now
    with suppress(TimetableError):
        return max(0, now + parse_duration(text) * (1 if ahead else -1))
    try:
        if ahead and _TIME_OF_DAY.fullmatch(text):
            return next_wall_time(text, zone, now)
        moment = parse_instant(text, zone, datetime.fromtimestamp(now, UTC))
        if whole_day and _DAY.fullmatch(text):
            return parse_instant(f"{date.fromisoformat(text) + timedelta(days=1)}", zone).timestamp() - 0.001
    except TimetableError as error:
        raise DefinitionError.at((field,), str(error)) from None
    return max(0, moment.timestamp())


def read_span(field: str, text: str, now: float, zone: str) -> tuple[float, float]:
    """A time ahead as people name a firing: a bare date is all of that day, and a whole minute all of that minute."""
    first, last = (read_instant(field, text, now, zone, ahead=True, whole_day=whole) for whole in (False, True))
    return first, max(last, first + 59 * (first % 60 == 0))


def read_target(field: str, text: str, firing: float, zone: str) -> float:
    """Where a firing is moved to. It keeps its day or its time of day if the text gives only the other."""
    text, own = text.strip(), datetime.fromtimestamp(firing, get_zone(zone))
    if text.lower() == "now":
        raise DefinitionError.at((field,), "give a time that is still to come; `schedule run --date` runs it now")
    if _DAY.fullmatch(text):
        text = f"{text} {own:%H:%M:%S}"
    elif _TIME_OF_DAY.fullmatch(text):
        text = f"{own:%Y-%m-%d} {text}"
    return read_instant(field, text, firing, zone, ahead=True)

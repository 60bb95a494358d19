"""Expressions, zones and calendars: when a schedule fires. Nothing here reads the clock."""

from .calendars import Calendar, CalendarType
from .durations import format_duration, jitter, parse_duration
from .errors import TimetableError, nearest
from .zones import data_version, get_zone

__all__ = [
    "Calendar",
    "CalendarType",
    "TimetableError",
    "data_version",
    "format_duration",
    "get_zone",
    "jitter",
    "nearest",
    "parse_duration",
]

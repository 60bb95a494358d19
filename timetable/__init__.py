"""Expressions, zones and calendars: when a schedule fires. Nothing here reads the clock."""

from .blackouts import Blackout, Blackouts, Spell
from .calendars import Calendar, CalendarType
from .durations import format_duration, jitter, parse_duration
from .errors import TimetableError, nearest
from .instants import format_instant, next_wall_time, parse_instant
from .landing_days import OnClosedDay
from .periods import Pairing
from .rhythms import Cadence
from .timetables import MAX_SHIFT, Firing, Timetable, check_when
from .zones import data_version, get_zone

__all__ = [
    "MAX_SHIFT",
    "Blackout",
    "Blackouts",
    "Cadence",
    "Calendar",
    "CalendarType",
    "Firing",
    "OnClosedDay",
    "Pairing",
    "Spell",
    "Timetable",
    "TimetableError",
    "check_when",
    "data_version",
    "format_duration",
    "format_instant",
    "get_zone",
    "jitter",
    "nearest",
    "next_wall_time",
    "parse_duration",
    "parse_instant",
]

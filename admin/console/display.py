"""How states and values are put on a page."""

import re
from collections.abc import Mapping
from contextlib import suppress
from datetime import datetime
from typing import Any, NamedTuple

from ...timetable import format_duration
from ..wording import counted


class Look(NamedTuple):
    """A state is never shown by its colour alone, so each has a sign too."""

    tone: str
    icon: str


LOOKS = {
    "succeeded": Look("good", "check"),
    "failed": Look("bad", "cross"),
    "timed_out": Look("bad", "hourglass"),
    "lost": Look("bad", "question"),
    "missed": Look("warn", "warning"),
    "snoozed": Look("idle", "clock"),
    "skipped": Look("idle", "skip"),
    "stopped": Look("idle", "stop"),
    "waiting": Look("busy", "clock"),
    "starting": Look("busy", "play"),
    "running": Look("busy", "play"),
    "stopping": Look("busy", "stop"),
    "scheduled": Look("idle", "clock"),
    "paused": Look("warn", "pause"),
    "holding": Look("warn", "pause"),
    "coming": Look("idle", "clock"),
    "disabled": Look("idle", "off"),
    "waiting_for_job": Look("warn", "hourglass"),
    "error": Look("bad", "warning"),
    "live": Look("good", "check"),
    "draining": Look("warn", "hourglass"),
    "drained": Look("warn", "off"),
    "silent": Look("warn", "question"),
    "online": Look("good", "check"),
    "offline": Look("warn", "off"),
    "active": Look("good", "check"),
    "open": Look("bad", "warning"),
    "recovered": Look("good", "check"),
    "notice": Look("busy", "info"),
}
_INSTANT = re.compile(r"(?<= )\d{4}-\d\d-\d\dT\d\d:\d\d:\d\dZ(?=[ ,.;:]|$)", re.ASCII)
_LISTED = {
    "dates": "date",
    "date_ranges": "date range",
    "annual_days": "annual day",
}


def look(state: str) -> Look:
    return LOOKS.get(state, Look("idle", "dash"))


def label(word: str) -> str:
    return word.replace("_", " ").capitalize()


def duration(seconds: float) -> str:
    if seconds < 1:
        return f"{seconds * 1000:.0f} ms"
    return f"{seconds:.1f} s" if seconds < 60 else format_duration(round(seconds))


def in_utc(instant: str) -> str:
    return f"{datetime.fromisoformat(instant):%d %b %Y, %H:%M:%S} UTC"


def split_at_times(text: str) -> list[tuple[str, str | None]]:
    """Pairs of words and the instant that follows them."""
    parts: list[tuple[str, str | None]] = []
    start = 0
    for found in _INSTANT.finditer(text):
        with suppress(ValueError):  # a job's own text may merely look like one
            datetime.fromisoformat(found[0])
            parts.append((text[start : found.start()], found[0]))
            start = found.end()
    return [*parts, (text[start:], None)]


def wall_time(instant: str) -> str:
    """As the clock reads in the zone whose offset the instant carries."""
    at = datetime.fromisoformat(instant)
    return f"{at:%a} {at.day} {at:%b %Y, %H:%M:%S}".removesuffix(":00")


def first_line(text: str) -> str:
    return text.strip().partition("\n")[0][:300]


def rule_of(calendar: Mapping[str, Any]) -> str:
    """A calendar in one line."""
    parts = [", ".join(calendar.get("weekdays", ()))]
    parts += [f"the holidays of {', '.join(calendar['holidays'])}"] if calendar.get("holidays") else []
    parts += [f"the days of {name}" for name in calendar.get("calendars", ())]
    for key, noun in (("monthdays", "day"), ("nth_open_days", "open day")):
        if days := ", ".join(str(day) if day != -1 else "last" for day in calendar.get(key, ())):
            parts.append("each month's " + (f"last {noun}" if days == "last" else f"{noun} {days}"))
    parts += [counted(len(calendar[key]), noun) for key, noun in _LISTED.items() if calendar.get(key)]
    marks, base = " and ".join(filter(None, parts)) or "no day", calendar.get("base")
    if calendar["type"] == "exclude":
        return f"As {base}, without {marks}" if base else f"Every day except {marks}"
    if not base:
        return f"Open on {marks}"
    return f"As {base}, plus {marks}" if calendar["type"] == "include" else f"As {base}, but only {marks}"

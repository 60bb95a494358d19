"""Lists of holidays, as iCalendar, JSON or CSV. Each becomes one `exclude` calendar."""

import re
from collections import defaultdict
from collections.abc import Sequence
from datetime import UTC, date, datetime

from ...calendars import CalendarDefinition, build_calendars
from ...names import slug
from ...problems import DefinitionError, Problem
from ...text import decode
from ..imported import Draft, Imported, counted
from .choosing import choose
from .documents import read_document
from .entries import Entry
from .table import read_table

MAX_NAME = 200


def import_holidays(
    data: str | bytes,
    *,
    name: str,
    day_first: bool | None = None,
    only: Sequence[str] = (),
    take_all: bool = False,
    today: date | None = None,
) -> Imported:
    """Import a list. `day_first` settles dates such as 03/04/2027; endless rules run ten years past `today`.

    From a list that mixes holidays with other days or has several regions, `only` chooses, as in ["Region=north"],
    and `take_all` takes every day.
    """
    if not slug(name):
        raise DefinitionError.at(("--name",), f"no calendar name can be made from {name!r}; use letters and digits")
    if only and take_all:
        raise DefinitionError.at(("--only",), "it chooses some days and --all takes every one; give one of the two")
    if isinstance(data, bytes) and b"BEGIN:VEVENT" in data:  # a line may be folded within a letter (RFC 5545, 3.1)
        data = re.sub(rb"(\r?\n[ \t])([\x80-\xbf]+)", rb"\2\1", data)
    # A name in a spreadsheet's own encoding is no reason to refuse the dates.
    text = decode(data, "replace")
    draft = Draft()
    if re.search(r"(?im)^BEGIN:V(CALENDAR|EVENT)\s*?$", text):
        from .events import read_events  # its libraries are slow to load

        noun, entries = "event", read_events(text, today or datetime.now(UTC).date(), draft)
    elif re.match(r'\s*(\{\s*["}]|\[\s*["{\[\]])', text) or re.search(r'"date"\s*:', text):
        noun, entries = "event", read_document(text, draft)
    else:
        noun, entries = "row", read_table(text, day_first, draft)
    if not take_all and entries:
        entries = choose(entries, [only] if isinstance(only, str) else only, draft)
    days = sorted({day for entry in entries for day in entry.days})
    if not days:
        advice = (
            "no holiday was found; give all-day events, or a column of dates such as 2027-12-25 "
            "(a spreadsheet's day numbers, such as 46746, must be formatted as dates)"
        )
        raise DefinitionError(Problem((), str(each)) for each in (advice, *draft.finish().notes))
    keys = {
        "description": None if name == slug(name) else name,
        "type": "exclude",
        "dates": days,
        "names": _names(entries, draft) or None,
        "valid_until": _cut_off(entries, draft) or days[-1],
    }
    draft.definitions.calendars[slug(name)] = CalendarDefinition.from_keys(slug(name), keys)
    build_calendars(draft.definitions.calendars)
    return draft.finish(f"{counted(len(entries), noun)} as {counted(len(days), 'closed day')}")


def _names(entries: list[Entry], draft: Draft) -> list[str]:
    by_day: dict[date, dict[str, None]] = defaultdict(dict)
    for entry in entries:
        name = " ".join(re.sub(r"[\x00-\x1f\x7f-\x9f]", " ", entry.name).split())
        if "\ufffd" in name:
            draft.note_once(entry.line, "some letters of the names are lost; save the file with the encoding UTF-8")
        for day in entry.days if name else ():
            by_day[day][name[:MAX_NAME]] = None
    return [f"{day} {'; '.join(names)[:MAX_NAME].rstrip()}" for day, names in sorted(by_day.items())]


def _cut_off(entries: list[Entry], draft: Draft) -> date | None:
    """The day up to which rules were followed, if any goes on after it."""
    endless = next((entry for entry in entries if entry.cut_off), None)
    if not (endless and endless.cut_off):
        return None
    draft.note(endless.line, f"events that repeat without end are listed up to {endless.cut_off}")
    last = max((day for entry in entries if not entry.cut_off for day in entry.days), default=date.max)
    if last < endless.cut_off:
        advice = "if they are added year by year, as Easter is, set valid_until to that day"
        draft.note(1, f"the events that do not repeat for ever end on {last}; {advice}")
    return endless.cut_off

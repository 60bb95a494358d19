"""Holidays in an iCalendar file."""

import re
from collections import defaultdict
from collections.abc import Iterator
from datetime import date, datetime, time, timedelta
from itertools import islice
from typing import Any

import icalendar
import recurring_ical_events
from dateutil.rrule import rrulestr

from ..imported import Draft, Untranslatable, refusal
from .entries import Entry, days_between, nearest_midnight, not_imported, rounded
from .feeds import labels_of, mend

YEARS = 10  # how far a rule is followed, back and ahead
MAX_EVENTS = 50_000
MAX_DAYS = 500_000  # of all events together, repeats included
_TIMES = ("DTSTART", "DTEND", "DURATION", "RRULE", "RDATE", "EXDATE", "RECURRENCE-ID")
# The libraries have no one error. OSError is zoneinfo's, for a TZID such as Europe, which names a folder.
_UNREADABLE = (ValueError, TypeError, LookupError, AttributeError, OverflowError, OSError)
_LINE = "X-JOBFABRIC-LINE"  # leads from an occurrence back to its event

_Series = list[tuple[int, Any]]  # an event and its changed occurrences, each with its line


def read_events(text: str, today: date, draft: Draft) -> list[Entry]:
    """An entry for each event that covers whole days. The others are reported."""
    since, horizon = date(today.year - YEARS, 1, 1), date(today.year + YEARS, 12, 31)
    entries: list[Entry] = []
    total = 0
    for calendar, series in _all_series(text, draft):
        days: dict[int, list[date]] = defaultdict(list)
        fault = f"it has no day from {since} to {horizon}, or a later version replaces it"
        try:
            for line, day in islice(_days(calendar, series, since, horizon), MAX_DAYS + 1):
                days[line].append(day)
            goes_on = any(_goes_past(rule, horizon) for _, each in series for rule in _all(each, "RRULE"))
        except _UNREADABLE as error:
            days.clear()
            fault = str(error)
        for line, event in series:
            if (total := total + len(days[line])) > MAX_DAYS:
                raise refusal(line, f"the events cover more than {MAX_DAYS:,} days; export only the holidays")
            name = str(event.get("SUMMARY", ""))
            if days[line]:
                entries.append(Entry(line, name, days[line], labels_of(event), horizon if goes_on else None))
                if "DTEND" in event and (rounding := rounded(event["DTSTART"].dt, event["DTEND"].dt)):
                    draft.note(line, rounding)
            else:
                draft.leave_out(line, not_imported(name, "it is cancelled" if _cancelled(event) else fault))
    return entries


def _all_series(text: str, draft: Draft) -> Iterator[tuple[Any, _Series]]:
    numbered = mend(text)
    lines = [line for _, line in numbered]
    starts = [number for number, line in numbered if line.upper() == "BEGIN:VEVENT"]
    for number, content in numbered:
        if content.upper() in ("BEGIN:VTODO", "BEGIN:VJOURNAL"):
            draft.leave_out(number, "not imported: a task or a journal entry is no holiday")
    if len(starts) > MAX_EVENTS:
        raise refusal(starts[MAX_EVENTS], f"there are more than {MAX_EVENTS:,} events; export only the holidays")
    try:
        # Bytes, since the library may take a string for the name of a file.
        calendars = icalendar.Calendar.from_ical("\n".join(lines).encode(errors="replace"), multiple=True)
    except _UNREADABLE as error:
        raise refusal(1, f"not valid iCalendar: {error}") from None
    if sum(len(calendar.walk("VEVENT")) for calendar in calendars) != len(starts):
        raise refusal(numbered[-1][0], "the file ends before END:VCALENDAR; export it again")
    next_start = iter(starts)
    for calendar in calendars:
        by_id: dict[object, _Series] = defaultdict(list)
        for event in calendar.walk("VEVENT"):
            line = next(next_start)
            by_id[str(event.get("UID", line))].append((line, event))
            event[_LINE] = str(line)
        for series in by_id.values():
            # Some feeds give all their events one UID, which would make them versions of a single event.
            related = any(
                "RECURRENCE-ID" in event or event.get("SEQUENCE") != series[0][1].get("SEQUENCE") for _, event in series
            )
            for each in [series] if related else [[entry] for entry in series]:
                yield calendar, each


def _days(calendar: Any, series: _Series, since: date, horizon: date) -> Iterator[tuple[int, date]]:
    """The days that a series covers, each with the line of its event."""
    alone = icalendar.Calendar()
    for key in ("X-WR-TIMEZONE", "CALSCALE"):
        if key in calendar:
            alone[key] = calendar[key]
    for _, event in series:
        _check_event(event)
        _agree_on_dates(event)
        _mend_utc_days(event)
        alone.add_component(event)
    if not any(_all(event, "RRULE") for _, event in series):
        since, horizon = date(1900, 1, 1), date(9000, 1, 1)
    for occurrence in recurring_ical_events.of(alone).between(since, horizon + timedelta(days=1)):
        if not _cancelled(occurrence):
            line = int(occurrence[_LINE])
            yield from ((line, day) for day in days_between(occurrence["DTSTART"].dt, occurrence["DTEND"].dt))


def _agree_on_dates(event: Any) -> None:
    """Make a whole-day event of one whose start or end is a date, while the other has a time."""
    ends = {key: event[key].dt for key in ("DTSTART", "DTEND") if key in event}
    timed = [key for key, value in ends.items() if isinstance(value, datetime)]
    if len(ends) == 2 and len(timed) == 1:
        event[timed[0]] = icalendar.vDDDTypes(nearest_midnight(ends[timed[0]]))


def _mend_utc_days(event: Any) -> None:
    """Outlook names the last day of a whole-day series by its local midnight in UTC, which may be the day before."""
    if isinstance(event["DTSTART"].dt, datetime):
        return
    for rule in _all(event, "RRULE"):
        if "UNTIL" in rule:
            rule["UNTIL"] = [_local_day(rule["UNTIL"][0])]
    if "RECURRENCE-ID" in event:
        event["RECURRENCE-ID"].dt = _local_day(event["RECURRENCE-ID"].dt)
    for listed in _all(event, "EXDATE"):
        for each in listed.dts:
            each.dt = _local_day(each.dt)


def _local_day(moment: date) -> date:
    if not isinstance(moment, datetime) or moment.tzname() != "UTC" or moment.year == date.max.year:
        return moment
    ends_a_day = moment.minute % 15 == 14  # as in 23:59:59
    return nearest_midnight(moment + timedelta(minutes=ends_a_day)) - timedelta(days=ends_a_day)


def _check_event(event: Any) -> None:
    for name, message in event.errors:
        if name is None or name.upper() in _TIMES:
            raise Untranslatable(f"{name or 'a line'} cannot be read: {message}")
    if "DTSTART" not in event:
        raise Untranslatable("it has no DTSTART")
    if "DTEND" in event and event["DTEND"].dt.toordinal() < event["DTSTART"].dt.toordinal():
        raise Untranslatable("it ends before it begins")  # the library would swap the two
    if "EXRULE" in event:
        raise Untranslatable("EXRULE is not read; list the exceptions with EXDATE")
    for rule in _all(event, "RRULE"):
        several_times = any(len(rule.get(part, ())) > 1 for part in ("BYHOUR", "BYMINUTE", "BYSECOND"))
        if several_times or rule.get("FREQ", [""])[0] not in ("DAILY", "WEEKLY", "MONTHLY", "YEARLY"):
            raise Untranslatable("a holiday repeats daily, weekly, monthly or yearly")
        if rule.get("INTERVAL", [1])[0] < 1:
            raise Untranslatable("its INTERVAL is below 1")
        # A rule that matches no day is searched until the year 9999, so try it on the last years first.
        days = re.sub(r"(COUNT|UNTIL|INTERVAL)=[^;]*;?", "", rule.to_ical().decode()).strip(";")
        start = event["DTSTART"].dt
        if not rrulestr(days, dtstart=datetime.combine(date(9960, start.month, start.day), time()))[:1]:
            raise Untranslatable("its rule matches no day")


def _all(event: Any, name: str) -> list[Any]:
    values = event.get(name, [])
    return values if isinstance(values, list) else [values]


def _goes_past(rule: Any, horizon: date) -> bool:
    if "UNTIL" in rule:
        return bool(rule["UNTIL"][0].year > horizon.year)
    return "COUNT" not in rule or (rule["FREQ"] == ["YEARLY"] and rule["COUNT"][0] > YEARS)


def _cancelled(event: Any) -> bool:
    return str(event.get("STATUS", "")).strip().upper() == "CANCELLED"

"""A forecast as iCalendar, for people's own calendars."""

from datetime import UTC, datetime

from icalendar import Calendar, Event, Timezone

from ..config import answers as a
from .wording import expected_remark

_FIRST_REVISION = datetime(2026, 1, 1, tzinfo=UTC)


def to_ical(forecast: a.Forecast, tenant: str, now: datetime) -> bytes:
    """A firing keeps its UID when it is moved or put off, so importing a later forecast updates its event."""
    calendar = Calendar()
    calendar.add("version", "2.0")
    calendar.add("prodid", "-//jobfabric//forecast//EN")
    calendar.add("x-wr-calname", f"jobfabric: {tenant}")
    # Calendars keep the event that they have unless its SEQUENCE has risen. In seconds, 32 bits last until 2094.
    sequence = max(0, int((now - _FIRST_REVISION).total_seconds()))

    def add(uid: str, summary: str, start: str, end: str | None, description: str) -> None:
        event = Event()
        fields = {"uid": f"{tenant}/{uid}@jobfabric", "dtstamp": now, "summary": summary, "description": description}
        fields |= {"dtstart": datetime.fromisoformat(start), "transp": "TRANSPARENT", "sequence": sequence}
        if end and datetime.fromisoformat(end) > datetime.fromisoformat(start):
            fields["dtend"] = datetime.fromisoformat(end)
        for name, value in fields.items():
            event.add(name, value)
        calendar.add_component(event)

    for each in forecast["runs"]:
        summary = each["schedule"] + (f" ({each['firings']:,} runs)" if each["firings"] > 1 else "")
        about = [f"Runs {each['job']} for {each['business_date']}", expected_remark(each)]
        add(
            f"{each['schedule']}/{each['planned_at']}",
            summary,
            each["at"],
            each["through"],
            "\n".join(filter(None, about)),
        )
    for span in forecast["blackouts"]:
        holds = f"Holds {', '.join(span['schedules']) or 'every schedule'}"
        add(f"blackout:{span['name']}/{span['from']}", f"Blackout: {span['name']}", span["from"], span["to"], holds)
    if not calendar.subcomponents:  # the format allows no calendar without a component
        calendar.add_component(Timezone.from_tzid("UTC"))
    return bytes(calendar.to_ical())

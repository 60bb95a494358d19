"""The controls for a calendar."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

from ....config import CalendarDefinition
from ....config.keys import UNSET
from ..display import label
from .fields import Field, Layers, as_typed, help_texts, named_choices

PARTS = {
    "weekdays": ("list", "Such as mon-fri, or sat, sun."),
    "holidays": ("list", "Countries, subdivisions and markets, such as US, DE-BY, NYSE."),
    "dates": ("list", "Single days, such as 2027-06-18."),
    "date_ranges": ("ranges", "One a line, such as 2027-07-26 to 2027-08-13."),
    "names": ("lines", "What listed days are called, one a line, such as 2027-06-18 Works outing."),
    "monthdays": ("numbers", "Days of the month, such as 5, 15, last."),
    "annual_days": ("list", "Days of every year as month-day, such as 12-24."),
    "nth_open_days": ("numbers", "The base's nth open days of each month; -1 is the last."),
    "calendars": ("list", "Other calendars, whose open days are marked."),
}


TYPES = [
    ("include", "Open the marked days"),
    ("exclude", "Close the marked days"),
    ("only", "Keep only the marked"),
]


def calendar_fields(
    calendar: Mapping[str, Any], others: Sequence[str], layers: Layers | None = None
) -> dict[str, Field]:
    """These hold the values in force, since a list of days is changed a day at a time and not typed anew."""
    helps = help_texts(CalendarDefinition)
    # No type is chosen beforehand: the same holidays may be meant as the days that open or as those that close.
    types = TYPES if calendar else [("", "Choose…"), *TYPES]
    fields = [
        Field("description", "Description"),
        Field("type", "Type", choices=types, required=True, help="To take holidays off, close the marked days."),
        Field("base", "Base", choices=[("", "None"), *named_choices(others)], help=helps["base"]),
        *(
            Field(
                key,
                label(key),
                kind,
                help=text,
                multiline="date" in key or kind == "lines",
                empty="[]" if calendar else None,
            )
            for key, (kind, text) in PARTS.items()
        ),
        Field("valid_until", "Valid until", help=helps["valid_until"]),
    ]
    return {
        field.name: replace(
            field,
            value=as_typed(calendar[field.name], field.kind) if calendar.get(field.name) else "",
            tag=layers.tag(field.name) if layers else "",
            empty=field.empty or UNSET,
            blank=UNSET if field.kind == "word" else None,
        )
        for field in fields
    }

"""The controls for a blackout."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from ....config.keys import UNSET
from .fields import Field, as_typed


def blackout_fields(blackout: Mapping[str, Any]) -> list[Field]:
    """These hold the values in force. With no keys, they are those of a new one."""
    fields = [
        Field("from", "From", required=True, help="now, 2027-12-20 18:00, or each time: friday 22:00, or 22:00."),
        Field("to", "To", required=True, help="Written in the same ways, or a duration such as 2h."),
        Field("zone", "Zone", placeholder="UTC", empty=UNSET, help="An IANA name, such as Europe/Berlin."),
        Field("schedules", "Schedules", "list", placeholder="every schedule", empty="[]" if blackout else None),
        Field("description", "Description", empty='""' if blackout else None),
    ]
    return [
        replace(field, value=as_typed(blackout[field.name], field.kind)) if blackout.get(field.name) else field
        for field in fields
    ]

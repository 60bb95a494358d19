"""The keys of a blackout."""

from datetime import date, time
from typing import Annotated, ClassVar

from pydantic import BeforeValidator, Field

from ..timetable import Blackout, TimetableError
from .entry import Entry, Text
from .problems import DefinitionError
from .schedules import ScheduleNames, Zone

Time = Annotated[
    Text, BeforeValidator(lambda value: value.isoformat() if isinstance(value, date | time) else value, str)
]


class BlackoutDefinition(Entry):
    """A span of time, once or recurring, in which schedules start nothing."""

    kind: ClassVar[str] = "blackout"

    description: Text | None = Field(None, description="What the blackout is for.")
    begins: Time = Field(
        alias="from",
        description='When it begins: "2027-12-20 18:00", or each time, as in "friday 22:00", "22:00" or an expression.',
    )
    ends: Time = Field(
        alias="to", description='When it ends, written in the same ways, or how long it lasts, such as "2h".'
    )
    zone: Zone | None = Field(None, description="An IANA time zone. Default UTC.")
    schedules: ScheduleNames | None = Field(
        None, description="The schedules that it holds. With none, every schedule of the tenant."
    )

    def build(self, name: str, now: float) -> Blackout:
        """Raises DefinitionError if its times cannot be read, or do not fit together."""
        try:
            blackout = Blackout(name, self.begins, self.ends, self.zone or "UTC")
            blackout.check(now)
        except TimetableError as error:
            raise DefinitionError.at(("blackouts", name, error.key or "from"), str(error)) from None
        return blackout

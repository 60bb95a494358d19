"""A set of calendars, schedules and blackouts, as one file or several define them."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from datetime import UTC, datetime
from typing import Annotated, Any, Self, TypeVar

from pydantic import ConfigDict, Field, create_model

from ..timetable import Calendar
from .blackouts import BlackoutDefinition
from .calendars import CalendarDefinition, build_calendar
from .checks import MAX_PROBLEMS, check_blackouts, check_complete, check_partial
from .entry import Entry
from .files import SECTIONS, FilePath, locate, misplaced, read_keys
from .names import MAX_NAME, MAX_SCHEDULE_NAME, NAME_PATTERN
from .problems import DefinitionError, Problem
from .schedules import ScheduleDefinition
from .toml_text import to_toml

E = TypeVar("E", bound=Entry)


@dataclass
class Definitions:
    """Calendars, schedules and blackouts by name."""

    calendars: dict[str, CalendarDefinition] = field(default_factory=dict)
    schedules: dict[str, ScheduleDefinition] = field(default_factory=dict)
    blackouts: dict[str, BlackoutDefinition] = field(default_factory=dict)

    @classmethod
    def from_keys(cls, keys: Mapping[str, Any]) -> Self:
        """Check each entry by itself. Raises DefinitionError with the problems of all of them."""
        problems = [misplaced(key) for key in keys if key not in SECTIONS or not isinstance(keys[key], Mapping)]
        if problems:
            raise DefinitionError(problems)
        calendars = _entries(CalendarDefinition, keys.get("calendars", {}), problems)
        schedules = _entries(ScheduleDefinition, keys.get("schedules", {}), problems)
        blackouts = _entries(BlackoutDefinition, keys.get("blackouts", {}), problems)
        if problems:
            raise DefinitionError(problems)
        return cls(calendars, schedules, blackouts)

    def to_keys(self) -> dict[str, dict[str, dict[str, Any]]]:
        blackouts = {name: blackout.to_keys() for name, blackout in self.blackouts.items()}
        return {
            "calendars": {name: calendar.to_keys() for name, calendar in self.calendars.items()},
            "schedules": {name: schedule.to_keys() for name, schedule in self.schedules.items()},
        } | ({"blackouts": blackouts} if blackouts else {})

    def to_toml(self) -> str:
        return to_toml(self.to_keys())

    def calendar(self, name: str) -> Calendar:
        """The named calendar, stacked on its bases."""
        return build_calendar(name, self.calendars)

    def check(self, now: datetime | None = None) -> list[Problem]:
        """Check the entries against each other, with no server: raise DefinitionError for faults, return warnings."""
        now = now or datetime.now(UTC)
        doubts = check_blackouts(self.blackouts, self.schedules, now)
        return check_complete(self.calendars, self.schedules, now) + doubts


def load_definitions(*paths: FilePath) -> Definitions:
    """Read, merge and check files. Calendars and schedules that they name without defining may be on the server."""
    keys = read_keys(*paths)
    try:
        definitions = Definitions.from_keys(keys)
        check_partial(definitions.calendars, definitions.schedules)
        check_blackouts(definitions.blackouts, definitions.schedules, datetime.now(UTC))
    except DefinitionError as error:
        raise DefinitionError(error.problems, locate(error.problems, *paths)) from None
    return definitions


def definitions_schema() -> dict[str, Any]:
    """The JSON Schema of a definitions file, for editors."""
    calendar_name = Annotated[str, Field(pattern=f"^{NAME_PATTERN}$", max_length=MAX_NAME)]
    schedule_name = Annotated[str, Field(pattern=f"^{NAME_PATTERN}$", max_length=MAX_SCHEDULE_NAME)]
    closed: dict[str, Any] = {"additionalProperties": False}
    file = create_model(
        "jobfabric definitions",
        __config__=ConfigDict(extra="forbid"),
        calendars=(dict[calendar_name, CalendarDefinition], Field({}, json_schema_extra=closed)),
        schedules=(dict[schedule_name, ScheduleDefinition], Field({}, json_schema_extra=closed)),
        blackouts=(dict[calendar_name, BlackoutDefinition], Field({}, json_schema_extra=closed)),
    )
    return {"$schema": "https://json-schema.org/draft/2020-12/schema", **file.model_json_schema()}


def _entries(model: type[E], tables: Mapping[str, Any], problems: list[Problem]) -> dict[str, E]:
    entries = {}
    for name, keys in tables.items():
        try:
            entries[name] = model.from_keys(name, keys)
        except DefinitionError as error:
            problems += error.problems
            if len(problems) >= MAX_PROBLEMS:
                break
    return entries

"""The keys of a calendar, and how named calendars stack."""

import re
from collections.abc import Iterable, Mapping
from datetime import date
from graphlib import TopologicalSorter
from typing import TYPE_CHECKING, Annotated, Any, ClassVar, Literal, Self

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, ValidationInfo, field_validator, model_validator

from ..timetable import Calendar, CalendarType, TimetableError, nearest
from .entry import Day, Entry, Text, as_day, lower_case, named, one_or_many
from .names import find_cycle
from .problems import DefinitionError, Problem

if TYPE_CHECKING:
    from .answers import CalendarDay


class DateRange(BaseModel):
    """A stretch of days, both ends included."""

    model_config = ConfigDict(extra="forbid", frozen=True, defer_build=True)

    first_day: Day = Field(alias="from")
    last_day: Day = Field(alias="to")

    @model_validator(mode="before")
    @classmethod
    def _has_both_ends(cls, value: object) -> object:
        if not isinstance(value, dict) or value.keys() != {"from", "to"}:
            raise ValueError(f"expected {{ from = 2027-07-26, to = 2027-08-13 }}, not {value!r:.80}")
        return value

    @model_validator(mode="after")
    def _ends_after_it_begins(self) -> Self:
        if self.last_day < self.first_day:
            raise ValueError(f"`to`, {self.last_day}, is before `from`, {self.first_day}; swap them")
        return self


def _monthday(value: object) -> object:
    if lower_case(value) == "last":
        return "last"
    if isinstance(value, str) and value.strip().isdecimal():
        return int(value)
    if type(value) is not int:
        raise ValueError(f'expected a number from 1 to 31 or "last", not {value!r:.80}')
    return value


def _read_names(entries: Iterable[str]) -> dict[date, str]:
    names: dict[date, str] = {}
    for entry in entries:
        if not (found := re.fullmatch(r" *(\S+) +([^\x00-\x1f\x7f-\x9f]{1,200})", entry.rstrip())):
            example = '"2027-06-18 Works outing"'
            raise ValueError(f"expected a day and a line of up to 200 characters, such as {example}, not {entry!r:.80}")
        if (day := as_day(found[1])) in names:
            raise ValueError(f"{day} is named twice; put both names in one entry")
        names[day] = found[2]
    return names


Texts = Annotated[list[Text], one_or_many(str)]
CalendarName = Annotated[str, named("calendar")]
Monthday = Annotated[int | Literal["last"], BeforeValidator(_monthday)]


class CalendarDefinition(Entry):
    """A calendar marks the union of its parts, and its type says what the marks do."""

    kind: ClassVar[str] = "calendar"

    description: Text | None = Field(None, description="What the calendar is for.")
    base: CalendarName | None = Field(None, description="The calendar that this one stacks on.")
    # No default: weekdays = ["sat", "sun"] may name the open days or the closed ones.
    type: Annotated[CalendarType, BeforeValidator(lower_case)] = Field(
        description='"include" opens the marked days, "exclude" closes them, '
        '"only" keeps those of the base\'s days that are marked.'
    )
    weekdays: Texts | None = Field(None, description='Days of the week, such as ["mon-fri"] or ["sat", "sun"].')
    monthdays: Annotated[list[Monthday], one_or_many(Monthday)] | None = Field(
        None, description='Days of the month, such as [5, 15, "last"].'
    )
    annual_days: Texts | None = Field(None, description='Days of every year as month-day, such as ["10-03"].')
    dates: Annotated[list[Day], one_or_many(Day)] | None = Field(None, description="Single days.")
    date_ranges: Annotated[list[DateRange], one_or_many(DateRange)] | None = Field(
        None, description="Stretches of days, ends included: [{ from = 2027-07-26, to = 2027-08-13 }]."
    )
    names: Texts | None = Field(
        None, description='What listed days are called, for telling why one is closed: ["2027-06-18 Works outing"].'
    )
    holidays: Texts | None = Field(
        None, description='Countries, subdivisions and markets, or a category of one: ["DE-BY", "NYSE:half_day"].'
    )
    calendars: Annotated[list[CalendarName], one_or_many(str)] | None = Field(
        None, description="Other calendars, whose open days are marked."
    )
    nth_open_days: Annotated[list[int], one_or_many(int)] | None = Field(
        None, description="The base's nth open days of each month; -1 is the last."
    )
    valid_until: Day | None = Field(None, description="How far the listed days reach. An alert comes 60 days before.")

    @field_validator("weekdays", "monthdays", "annual_days", "holidays")
    @classmethod
    def _part_is_readable(cls, part: Any, info: ValidationInfo) -> Any:
        if part:
            Calendar("this", type="include", **{str(info.field_name): part})
        return part

    @field_validator("names")
    @classmethod
    def _names_are_readable(cls, names: list[str] | None) -> list[str] | None:
        _read_names(names or ())
        return names

    @property
    def rests_on(self) -> list[str]:
        """The calendars that this one names."""
        return [*([self.base] if self.base else []), *(self.calendars or ())]

    def build(self, name: str, beneath: Mapping[str, Calendar]) -> Calendar:
        """This calendar, given those that it rests on."""
        try:
            return Calendar(
                name,
                type=self.type,
                base=beneath[self.base] if self.base else None,
                weekdays=self.weekdays or (),
                monthdays=self.monthdays or (),
                annual_days=self.annual_days or (),
                dates=self.dates or (),
                date_ranges=[(days.first_day, days.last_day) for days in self.date_ranges or ()],
                holidays=self.holidays or (),
                calendars=[beneath[other] for other in self.calendars or ()],
                nth_open_days=self.nth_open_days or (),
                valid_until=self.valid_until,
                names=_read_names(self.names or ()),
            )
        except TimetableError as error:
            raise DefinitionError.at(("calendars", name, *([error.key] if error.key else [])), str(error)) from None


def build_calendars(definitions: Mapping[str, CalendarDefinition]) -> dict[str, Calendar]:
    """Every calendar, ready to use. Raises DefinitionError for a broken stack or an include that adds no day."""
    calendars = _build(definitions, definitions)
    problems = [
        Problem(
            ("calendars", name, "type"),
            f'this "include" adds no day to its base {definition.base!r}; '
            'write type = "only" to keep just the marked days, or "exclude" to close them',
        )
        for name, definition in definitions.items()
        if definition.base and definition.type == "include" and calendars[name].adds_no_day()
    ]
    if problems:
        raise DefinitionError(problems)
    return calendars


def build_calendar(name: str, definitions: Mapping[str, CalendarDefinition]) -> Calendar:
    """One calendar, whatever the state of those that it does not rest on."""
    return _build([name], definitions)[name]


def calendar_stack(name: str, definitions: Mapping[str, CalendarDefinition]) -> dict[str, dict[str, Any]]:
    """The keys of a calendar and of all that it rests on: enough to rebuild it in another process."""
    return {each: definitions[each].to_keys() for each in _bottom_up([name], definitions)}


def calendar_from_stack(name: str, stack: Mapping[str, Mapping[str, Any]]) -> Calendar:
    """The calendar that `calendar_stack` described."""
    return build_calendar(name, {each: CalendarDefinition.from_keys(each, keys) for each, keys in stack.items()})


def list_days(calendar: Calendar, first: date, last: date) -> "list[CalendarDay]":
    days = map(date.fromordinal, range(first.toordinal(), last.toordinal() + 1))
    return [{"day": str(day), "open": calendar.is_open(day), "reason": calendar.why_closed(day)} for day in days]


def no_such_calendar(name: str, known: Iterable[str]) -> str:
    return f"there is no calendar {name!r}" + (nearest(name, known) or "; define it, or name another")


def _build(names: Iterable[str], definitions: Mapping[str, CalendarDefinition]) -> dict[str, Calendar]:
    built: dict[str, Calendar] = {}
    for name in _bottom_up(names, definitions):
        built[name] = definitions[name].build(name, built)
    return built


def _bottom_up(names: Iterable[str], definitions: Mapping[str, CalendarDefinition]) -> list[str]:
    """These calendars and all that they rest on, each after those that it needs."""

    def refuse(chain: list[str], message: str) -> DefinitionError:
        if len(chain) == 1:
            return DefinitionError.at((), message)
        key = "base" if definitions[chain[-2]].base == chain[-1] else "calendars"
        return DefinitionError.at(("calendars", chain[-2], key), f"{' -> '.join(chain)}: {message}")

    graph: dict[str, list[str]] = {}
    for top in names:
        needed_by: dict[str, str] = {}
        pending = [top]
        while pending:
            name = pending.pop()
            if name not in definitions:
                chain = [name]
                while chain[-1] != top:
                    chain.append(needed_by[chain[-1]])
                raise refuse(chain[::-1], no_such_calendar(name, definitions))
            if name not in graph:
                graph[name] = definitions[name].rests_on
                for other in graph[name]:
                    needed_by.setdefault(other, name)
                pending += graph[name]
    if cycle := find_cycle(graph):
        raise refuse(cycle, "these calendars rest on each other in a cycle; remove one link")
    return list(TopologicalSorter(graph).static_order())

"""The keys of a schedule."""

import json
import math
from datetime import date, time
from functools import lru_cache
from typing import Annotated, Any, ClassVar, Literal

from pydantic import AfterValidator, BeforeValidator, Field, PlainValidator, ValidationInfo, field_validator

from ..timetable import (
    MAX_SHIFT,
    Calendar,
    OnClosedDay,
    Timetable,
    check_when,
    get_zone,
    next_wall_time,
    parse_duration,
)
from ..timetable.parsing import CAPITAL_M
from .enqueues import MAX_PRIORITY, MAX_RETRIES
from .entry import Entry, Text, as_day, check_text, lower_case, named, one_or_many
from .names import check_label, check_labels, check_name

MAX_PARAMS_DEPTH = 32


@lru_cache(maxsize=16_384)
def _check_expressions(when: str | tuple[str, ...]) -> None:
    for expression in [when] if isinstance(when, str) else when:
        check_text(expression)
    check_when(when)


def _when(value: object) -> object:
    if isinstance(value, str):
        _check_expressions(value)
        return value
    if not isinstance(value, list | tuple) or not all(isinstance(item, str) for item in value):
        raise ValueError(f'expected an expression such as "at 18:30", or a list of them, not {value!r:.80}')
    if value:
        _check_expressions(tuple(value))
    return list(value)


def as_once_meant(when: Any) -> Any:
    """A `when` that was accepted in the past, spelled as it has to be now: `every 1M` stood for a minute."""
    if isinstance(when, list):
        return [as_once_meant(each) for each in when]
    return when.lower() if isinstance(when, str) and CAPITAL_M.match(when) else when


def _job(name: str) -> str:
    group, slash, job = name.partition("/")
    if not slash:
        raise ValueError(f"{name!r} names no group; write group/job, as in 'billing/settle'")
    check_name("group", group)
    check_name("job", job)
    return name


@lru_cache(maxsize=1024)
def _zone(name: str) -> str:
    get_zone(check_text(name))
    return name


@lru_cache(maxsize=4096)
def _until(text: str) -> str:
    if text:
        next_wall_time(check_text(text), "UTC", 0)
    return text


def _duration(*, word: str | None = None, zero: bool = False) -> AfterValidator:
    @lru_cache(maxsize=4096)
    def check(text: str) -> str:
        if lower_case(text) == word:
            return text.strip().lower()
        if not parse_duration(check_text(text)) and not zero:
            raise ValueError("must be longer than 0s" + (f'; write "{word}" for no limit' if word else ""))
        return text

    return AfterValidator(check)


def _day_or(word: str) -> BeforeValidator:
    return BeforeValidator(lambda value: word if lower_case(value) == word else as_day(value))


def _params(value: object) -> object:
    if isinstance(value, str):  # JSON text can hold what TOML cannot, such as null
        try:
            value = json.loads(value)
        except (ValueError, RecursionError):
            raise ValueError("expected a table such as { dry_run = true }, or a JSON object as text") from None
    if not isinstance(value, dict):
        raise ValueError(f"expected a table such as {{ dry_run = true }}, not {value!r:.80}")
    return _json_value(value, MAX_PARAMS_DEPTH)


def _json_value(value: object, depth_left: int) -> object:
    if depth_left < 0:
        raise ValueError(f"nested more than {MAX_PARAMS_DEPTH} deep; flatten it")
    if isinstance(value, str):
        return check_text(value)
    if value is None or isinstance(value, int) or (isinstance(value, float) and math.isfinite(value)):
        return value
    if isinstance(value, dict) and all(isinstance(key, str) for key in value):
        return {check_text(key): _json_value(item, depth_left - 1) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_json_value(item, depth_left - 1) for item in value]
    if isinstance(value, date | time):
        return value.isoformat()
    raise ValueError(f"{value!r:.80} has no JSON form; use text, finite numbers, true, false, lists and tables")


Duration = Annotated[str, _duration(zero=True)]
TimeLimit = Annotated[str, _duration(word="none")]
Zone = Annotated[str, AfterValidator(_zone)]
LowerCase = BeforeValidator(lower_case)


Labels = Annotated[list[Annotated[str, AfterValidator(check_label)]], one_or_many(str), AfterValidator(check_labels)]
ScheduleNames = Annotated[list[Annotated[str, named("schedule")]], one_or_many(str)]


class ScheduleDefinition(Entry):
    """One layer of a schedule's settings. A key that is left out is decided by the layer below, or by its default."""

    kind: ClassVar[str] = "schedule"

    description: Text | None = Field(None, description="What the schedule is for.")
    job: Annotated[str, AfterValidator(_job)] | None = Field(None, description="The job to run, as group/job.")
    when: Annotated[str | list[str], BeforeValidator(_when)] | None = Field(
        None, description='A time expression such as "at 18:30" or "*/15 * * * *", or a list of them.'
    )
    zone: Zone | None = Field(None, description="An IANA time zone. Default UTC.")
    calendar: Annotated[str, named("calendar", or_empty=True)] | None = Field(
        None, description='The calendar that decides the days; "" for every day.'
    )
    first_day: Annotated[date | Literal["now"], _day_or("now")] | None = Field(
        None, alias="from", description="The first day, in the schedule's zone. Default now."
    )
    last_day: Annotated[date | Literal["forever"], _day_or("forever")] | None = Field(
        None, alias="to", description="The last day, in the schedule's zone. Default forever."
    )
    on_closed_day: Annotated[OnClosedDay, LowerCase] | None = Field(
        None, description="Skip a firing on a closed day (the default), or move it to the next or previous open day."
    )
    shift: int | None = Field(
        None,
        ge=-MAX_SHIFT,
        le=MAX_SHIFT,
        description="Fire this many open days after the day that `when` names; if negative, before it. Default 0.",
    )
    jitter: Annotated[str, _duration(word="none", zero=True)] | None = Field(
        None, description='Delay each start by a stable time below this duration, or "none".'
    )
    enabled: bool | None = Field(None, description="False means manual runs only.")
    log: bool | None = Field(None, description="Write each start and stop to the service log.")
    max_runtime: TimeLimit | None = Field(None, description='Stop an attempt after this duration, or "none".')
    until: Annotated[str, AfterValidator(_until)] | None = Field(
        None, description='The wall-clock time at which a window closes, such as "06:00"; "" for none.'
    )
    stop_grace: Duration | None = Field(
        None, description="The time between the stop request and the kill. Default 10s."
    )
    overlap: Annotated[Literal["skip", "queue", "replace", "allow"], LowerCase] | None = Field(
        None,
        description="What a firing does while a run of this schedule is unfinished. "
        "Default skip, and queue for a step that waits.",
    )
    catch_up: Annotated[Literal["latest", "all"], LowerCase] | None = Field(
        None, description="Which of the firings that fell in an outage are run afterwards. Default latest."
    )
    grace: Annotated[str, _duration(word="forever", zero=True)] | None = Field(
        None,
        description='How old a firing may be and still be caught up, or "forever". '
        "Default half the time to the next firing, and at least 5m; 1d for `once`.",
    )
    on_blackout: Annotated[Literal["catch_up", "skip", "run"], LowerCase] | None = Field(
        None,
        description="Firings in a blackout follow `catch_up` at its end (the default), or are skipped. "
        "With run, the blackouts of the whole tenant do not hold it.",
    )
    start_within: TimeLimit | None = Field(
        None, description='Give up on a run that still waits this long after its planned time, or "none".'
    )
    retries: int | None = Field(None, ge=0, le=MAX_RETRIES, description="Further attempts after a failure or time-out.")
    retry_delay: Duration | None = Field(
        None, description="The wait before the first retry, then doubling. Default 10s."
    )
    after: ScheduleNames | None = Field(None, description="Schedules that must have succeeded first.")
    after_failure: ScheduleNames | None = Field(
        None, description="Run once these schedules are no longer at work, and only if one of them has failed."
    )
    signals: Annotated[list[Annotated[str, named("signal")]], one_or_many(str)] | None = Field(
        None, description="Signals that must have been given for the run's business date."
    )
    approval: bool | None = Field(None, description="Each run waits until a person approves it.")
    after_within: TimeLimit | None = Field(
        None, description='Give up on steps, signals and approval this long after the planned time. Default "none".'
    )
    on: Labels | None = Field(None, description="Labels that the worker must carry, such as host:NAME.")
    lock: Annotated[str, named("lock", or_empty=True)] | None = Field(
        None, description='Runs that share this name never run at the same time; "" for none.'
    )
    priority: int | None = Field(None, ge=-MAX_PRIORITY, le=MAX_PRIORITY, description="Higher goes first. Default 0.")
    notify: Annotated[list[Annotated[str, named("channel")]], one_or_many(str)] | None = Field(
        None, description="Channels that get this schedule's alerts."
    )
    notify_on_success: bool | None = Field(None, description="Tell those channels of each success too.")
    finish_within: TimeLimit | None = Field(
        None, description='Alert if a run has not succeeded this long after its planned time, or "none".'
    )
    stale_after: TimeLimit | None = Field(None, description='Alert if there was no success for this long, or "none".')
    keep_runs: int | None = Field(None, ge=1, le=1_000_000_000, description="Keep at most this many finished runs.")
    params: Annotated[dict[str, Any], PlainValidator(_params, json_schema_input_type=dict[str, Any] | str)] | None = (
        Field(None, description="The job's parameters.")
    )
    renamed_from: Annotated[str, named("schedule")] | None = Field(
        None, description="Its former name, whose history, pause and edits it takes over. Only for `apply`."
    )

    @field_validator("last_day")
    @classmethod
    def _ends_after_it_begins(cls, last_day: object, info: ValidationInfo) -> object:
        first_day = info.data.get("first_day")
        if isinstance(first_day, date) and isinstance(last_day, date) and last_day < first_day:
            raise ValueError(f"{last_day} is before `from`, {first_day}; swap them")
        return last_day

    @field_validator("after_failure")
    @classmethod
    def _cannot_both_succeed_and_fail(cls, names: list[str] | None, info: ValidationInfo) -> list[str] | None:
        if both := set(names or ()).intersection(info.data.get("after") or ()):
            raise ValueError(f"{min(both)!r} is in `after` too, and cannot both succeed and fail; name it in one")
        return names

    @property
    def follows(self) -> list[str]:
        return [*(self.after or ()), *(self.after_failure or ())]

    def timetable(self, calendar: Calendar | None) -> Timetable | None:
        """When this schedule fires, given the calendar that it names. None if it has no `when`."""
        if not self.when:
            return None
        return Timetable(
            self.when,
            zone=self.zone or "UTC",
            calendar=calendar,
            first_day=self.first_day if isinstance(self.first_day, date) else None,
            last_day=self.last_day if isinstance(self.last_day, date) else None,
            on_closed_day=self.on_closed_day or "skip",
            shift=self.shift or 0,
        )

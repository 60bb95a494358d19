"""The controls for a schedule's timetable and policies."""

from collections.abc import Sequence
from contextlib import suppress
from functools import cache
from itertools import chain

from ....config import DefinitionError, ScheduleDefinition
from ....config import answers as a
from ....config.keys import UNSET, flatten
from ....scheduler.rules.defaults import defaults, from_job
from ....scheduler.rules.layers import merge
from ...schemas import alternatives, properties
from ..display import label
from .fields import YES_OR_NO, Choices, Field, Layers, help_texts, named_choices

_KEYS = {
    key: each
    for key, each in properties(ScheduleDefinition.model_json_schema()).items()
    if key not in ("params", "renamed_from")
}
TIMING_KEYS = ("when", "zone", "calendar", "on_closed_day", "shift", "from", "to")  # those that a preview takes
_ON_THE_FIRST_TAB = ("description", "job", "jitter", "enabled", *TIMING_KEYS)
_PLACED = {
    "Limits and retries": ("max_runtime", "stop_grace", "retries", "retry_delay", "start_within", "until"),
    "Overlap and outages": ("overlap", "lock", "catch_up", "grace", "on_blackout"),
    "Order and placement": ("after", "after_failure", "signals", "approval", "after_within", "on", "priority"),
    "Alerts and history": ("notify", "notify_on_success", "finish_within", "stale_after", "keep_runs", "log"),
}
# A key that has been given no place still gets its control.
_OTHERS = tuple(key for key in _KEYS if key not in chain(_ON_THE_FIRST_TAB, *_PLACED.values()))
POLICIES = _PLACED | ({"Other": _OTHERS} if _OTHERS else {})


def _kind(key: str) -> str:
    types = {form.get("type") for form in alternatives(_KEYS[key])}
    if "array" in types:
        return "lines" if key == "when" else "list"  # an expression may hold commas
    return "json" if "integer" in types else "word"


def _choices(key: str) -> Choices:
    first = alternatives(_KEYS[key])[0]
    return YES_OR_NO if first.get("type") == "boolean" else [(word, label(word)) for word in first.get("enum", ())]


@cache
def _no_value(key: str) -> str | None:
    """How to ask for none, where that is not simply an empty text or list."""
    for spelling in ("", (), "none"):
        with suppress(DefinitionError):
            ScheduleDefinition.from_keys("any", {key: spelling})
            return '"none"' if spelling else None
    return {"from": '"now"', "to": '"forever"'}.get(key, UNSET)


def schedule_layers(schedule: a.Schedule | None, job: a.Job | None) -> Layers:
    """With no schedule, those of a new one."""
    declared = from_job(job) if job else {}
    if schedule is None:
        return Layers(beneath=flatten(defaults({}, job)))
    return Layers.of(schedule, defaults(merge(schedule["defaults"], schedule["edit"]), job), declared)


def schedule_fields(layers: Layers, calendars: Sequence[str]) -> dict[str, Field]:
    """By key."""
    choices = {
        "calendar": [("", "Every day"), *named_choices(calendars)],
        "on_closed_day": [("skip", "Skip it"), ("next", "Next open day"), ("previous", "Previous open day")],
    }
    helps = help_texts(ScheduleDefinition) | {
        "when": "One expression a line: at 18:30 · every 10m · monthly on last at 18:00 · */15 9-17 * * mon-fri",
        "zone": "An IANA name, such as Europe/Berlin.",
        "calendar": "Decides which days are open.",
        "on_closed_day": "What becomes of a firing on a closed day.",
        "shift": "Open days after the day that When names; -2 is two before it.",
        "from": "The first day, such as 2027-03-01.",
        "to": "The last day.",
        "description": "",
        "job": "Pick one, or name one that a worker will bring.",
    }
    unset = {
        "notify": "the tenant's channels",
        "grace": "half the time to the next firing",
    }
    fields = {}
    for key in _KEYS:
        options = choices.get(key) or _choices(key)
        field = Field(
            key,
            label(key),
            _kind(key),
            placeholder=unset.get(key, ""),
            help=helps[key],
            multiline=key == "when",
            blank=None if options else _no_value(key),
        )
        fields[key] = layers.fill(field, options)
    return fields

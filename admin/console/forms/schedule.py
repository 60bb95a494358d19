"""The controls for a schedule: its timetable and policies, and its job's parameters, made from their JSON Schema."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from functools import cache
from itertools import chain

from ....config import DefinitionError, ScheduleDefinition
from ....config import answers as a
from ....config.keys import UNSET, flatten
from ....scheduler.rules.defaults import defaults, from_job
from ....scheduler.rules.json_text import holds_decimals
from ....scheduler.rules.layers import merge
from ...schemas import Schema, alternatives, plain, properties, type_name
from ...wording import as_text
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


def parameter_sections(schema: Schema, layers: Layers, *, edits: bool) -> dict[str, list[Field]]:
    """By heading. A parameter that is set but not in the schema is there too, so that it can be cleared."""
    declared = properties(schema)
    named = (key.removeprefix("params.") for key in layers.beneath | layers.given if key.startswith("params."))
    sections: dict[str, list[Field]] = {"Parameters": []}
    for name in dict.fromkeys([*declared, *named]):
        key, each = f"params.{name}", plain(declared.get(name, {"section": "Not declared by the job"}), schema)
        kind = "text" if each.get("type") == "string" else "json"
        field = Field(
            key,
            name,
            "exact" if holds_decimals(each, schema.get("$defs", {})) else kind,
            placeholder="secret:NAME" if each.get("format") == "secret" else "",
            help=" ".join(filter(None, (each.get("description"), _type_hint(each)))),
            tag="required" if name in schema.get("required", ()) and key not in layers.beneath else "",
            multiline=each.get("type") in ("array", "object"),
        )
        field = replace(field, blank=_no_parameter(declared.get(name, {}), field.kind, edits))
        choices = YES_OR_NO if each.get("type") == "boolean" else [(one, as_text(one)) for one in each.get("enum", ())]
        sections.setdefault(str(each.get("section", "Parameters")), []).append(layers.fill(field, choices))
    return {heading: fields for heading, fields in sections.items() if fields}


def _no_parameter(declared: Schema, kind: str, edits: bool) -> str | None:
    """How to ask for none. In an edit, null would only drop the edit, but the scheduler reads that word as null."""
    nullable = any(isinstance(form, dict) and form.get("type") == "null" for form in alternatives(declared))
    if not edits:
        return "null" if nullable else None
    if nullable and declared.get("default", True) is not None:
        return None if kind == "text" else '"null"'
    return None if kind == "text" and not nullable else UNSET


def _type_hint(schema: Schema) -> str:
    name = type_name(schema).replace("number or string", "decimal")
    if name in ("string", "boolean", "secret", "any") or "enum" in schema:
        return ""
    return f"({name}, as JSON)" if schema.get("type") in ("array", "object") else f"({name})"

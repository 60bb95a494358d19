"""The controls of the forms for schedules, parameters and calendars."""

import json
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

from ...config import CalendarDefinition, ScheduleDefinition
from ...config import answers as a
from ...scheduler.rules.policy import DURATIONS, make_policy
from ...timetable import format_duration
from .schemas import Schema, plain, properties, type_name
from .words import as_text, label

Choices = Sequence[tuple[Any, str]]

YES_OR_NO: Choices = [(True, "Yes"), (False, "No")]
ORIGINS = {"job": "from the job", "definition": "from the definition", "edit": "edited"}

POLICIES = {
    "Limits and retries": ("max_runtime", "stop_grace", "retries", "retry_delay", "start_within", "until"),
    "Overlap and outages": ("overlap", "lock", "catch_up", "grace"),
    "Order and placement": ("after", "after_within", "on", "priority"),
    "Alerts and history": ("notify", "notify_on_success", "finish_within", "stale_after", "keep_runs", "log"),
}
SCHEDULE_KINDS = {"when": "lines", "after": "list", "on": "list", "notify": "list"}
SCHEDULE_KINDS |= dict.fromkeys(("retries", "priority", "keep_runs"), "json")
CALENDAR_PARTS = {
    "weekdays": ("list", "Such as mon-fri, or sat, sun."),
    "holidays": ("list", "Countries, subdivisions and markets, such as US, DE-BY, NYSE."),
    "dates": ("list", "Single days, such as 2027-06-18."),
    "date_ranges": ("ranges", "One a line, such as 2027-07-26 to 2027-08-13."),
    "monthdays": ("numbers", "Days of the month, such as 5, 15, last."),
    "annual_days": ("list", "Days of every year as month-day, such as 12-24."),
    "nth_open_days": ("numbers", "The base's nth open days of each month; -1 is the last."),
    "calendars": ("list", "Other calendars, whose open days are marked."),
}


@dataclass(frozen=True, slots=True)
class Field:
    name: str
    label: str
    kind: str = "word"  # how static/fields.js reads the text
    value: str = ""
    default: str = ""  # what holds while it is empty
    placeholder: str = ""
    help: str = ""
    tag: str = ""
    choices: Sequence[tuple[str, str]] = ()
    multiline: bool = False
    required: bool = False
    empty: str | None = None  # the JSON that an empty control stands for, if not null


def spell(value: Any, kind: str) -> str:
    """A value as it would be typed into a control of this kind."""
    if value in ("", []) and kind != "json":
        return '""'
    if kind == "ranges":
        return "\n".join(f"{days['from']} to {days['to']}" for days in value)
    if isinstance(value, list) and kind != "json":
        return ("\n" if kind == "lines" else ", ").join(map(str, value))
    return json.dumps(value, ensure_ascii=False) if kind == "json" else as_text(value)


def _layered(
    field: Field, key: str, given: Mapping[str, Any], beneath: Mapping[str, Any], choices: Choices = ()
) -> Field:
    """The control holds only what was given in this layer, and shows what lies beneath as its placeholder."""
    kind = "json" if choices else field.kind
    value, default = (spell(layer[key], kind) if key in layer else "" for layer in (given, beneath))
    field = replace(field, kind=kind, value=value, default=default, placeholder=default or field.placeholder)
    if not choices:
        return replace(field, multiline=field.multiline or "\n" in value + default)
    options = {spell(choice, kind): words for choice, words in choices}
    unset = f"{options.get(default, default)} (default)" if default else field.placeholder or "Choose…"
    stray = {value: value} if value and value not in options else {}  # the job may have dropped that choice
    return replace(field, choices=[("", unset), *(options | stray).items()])


def _named(names: Iterable[str]) -> Choices:
    return [(name, name) for name in names]


def _help(model: type[ScheduleDefinition] | type[CalendarDefinition]) -> dict[str, str]:
    return {field.alias or name: field.description or "" for name, field in model.model_fields.items()}


def _built_in(schedule: Mapping[str, Any], job: a.Job | None) -> dict[str, Any]:
    """What holds where no layer sets a key."""
    policy = make_policy({"catch_up": schedule.get("catch_up"), "window": bool(job and job["window"])}, None)
    limits = {key: getattr(policy, key) for key in DURATIONS} | {"max_runtime": job and job["max_runtime"]}
    keys: dict[str, Any] = {key: format_duration(limit) if limit else "none" for key, limit in limits.items()}
    del keys["stop_grace"], keys["retry_delay"]  # a job may declare its own, and the registry does not tell
    return keys | {
        "grace": keys["grace"] if policy.grace else "forever",
        "overlap": policy.overlap,
        "catch_up": "latest",
        "retries": job["retries"] if job else 0,
        "priority": policy.priority,
        "zone": policy.zone,
        "calendar": "",
        "on_closed_day": "skip",
        "from": "now",
        "to": "forever",
        "jitter": "none",
        "stale_after": "none",
        "log": policy.log,
        "notify_on_success": policy.notify_on_success,
    }


def schedule_fields(schedule: a.Schedule | None, job: a.Job | None, calendars: Sequence[str]) -> dict[str, Field]:
    """By key. With no schedule, those of a new one."""
    given, defined = (schedule["edit"], schedule["defaults"]) if schedule else ({}, {})
    origins = schedule["origins"] if schedule else {}
    beneath = _built_in(schedule or {}, job) | {key: value for key, value in defined.items() if value is not None}
    choices = {
        "calendar": [("", "Every day"), *_named(calendars)],
        "on_closed_day": [("skip", "Skip it"), ("next", "Next open day"), ("previous", "Previous open day")],
        "overlap": [(word, label(word)) for word in ("skip", "queue", "replace", "allow")],
        "catch_up": [("latest", "Latest"), ("all", "All")],
        "log": YES_OR_NO,
        "notify_on_success": YES_OR_NO,
    }
    helps = _help(ScheduleDefinition) | {
        "when": "One expression a line: at 18:30 · every 10m · monthly on last at 18:00 · */15 9-17 * * mon-fri",
        "zone": "An IANA name, such as Europe/Berlin.",
        "calendar": "Decides which days are open.",
        "on_closed_day": "What becomes of a firing on a closed day.",
        "from": "The first day, such as 2027-03-01.",
        "to": "The last day.",
        "description": "",
    }
    unset = dict.fromkeys(("stop_grace", "retry_delay"), "the job's, else 10s") | {"notify": "the tenant's channels"}
    fields = {}
    for key, text in helps.items():
        field = Field(
            key,
            label(key),
            SCHEDULE_KINDS.get(key, "word"),
            placeholder=unset.get(key, ""),
            help=text,
            tag=ORIGINS.get(origins.get(key, ""), ""),
            multiline=key == "when",
        )
        fields[key] = _layered(field, key, given, beneath, choices.get(key, ()))
    return fields


def parameter_sections(
    schema: Schema, given: Mapping[str, Any], beneath: Mapping[str, Any], origins: Mapping[str, str]
) -> dict[str, list[Field]]:
    """By heading. A parameter that is set but not in the schema is there too, so that it can be cleared."""
    declared = {name: plain(each, schema) for name, each in properties(schema).items()}
    beneath = {name: each["default"] for name, each in declared.items() if each.get("default") is not None} | {
        **beneath
    }
    sections: dict[str, list[Field]] = {"Parameters": []}
    for name in {**declared, **beneath, **given}:
        each = declared.get(name, {"section": "Not declared by the job"})
        required = name in schema.get("required", ()) and name not in beneath
        field = Field(
            f"params.{name}",
            name,
            "text" if each.get("type") == "string" else "json",
            placeholder="secret:NAME" if each.get("format") == "secret" else "",
            help=" ".join(filter(None, (each.get("description"), _type_hint(each)))),
            tag=ORIGINS.get(origins.get(f"params.{name}", ""), "required" if required else ""),
            multiline=each.get("type") in ("array", "object"),
        )
        choices = YES_OR_NO if each.get("type") == "boolean" else [(one, as_text(one)) for one in each.get("enum", ())]
        heading = str(each.get("section", "Parameters"))
        sections.setdefault(heading, []).append(_layered(field, name, given, beneath, choices))
    return {heading: fields for heading, fields in sections.items() if fields}


def _type_hint(schema: Schema) -> str:
    name = type_name(schema)
    if name in ("string", "boolean", "secret", "any") or "enum" in schema:
        return ""
    return f"({name}, as JSON)" if schema.get("type") in ("array", "object") else f"({name})"


def calendar_fields(calendar: Mapping[str, Any], others: Sequence[str]) -> dict[str, Field]:
    """These hold the values in force, since a list of days is changed a day at a time and not typed anew."""
    helps = _help(CalendarDefinition)
    types = [
        ("include", "Open the marked days"),
        ("exclude", "Close the marked days"),
        ("only", "Keep only the marked"),
    ]
    defined = calendar.get("defaults", {})  # an edit can change these, but cannot take them away
    bases = [*([] if defined.get("base") else [("", "None")]), *_named(others)]
    fields = [
        Field("description", "Description", empty='""' if calendar else None),
        Field("type", "Type", choices=types, help="What the days that the parts mark do to the base."),
        Field("base", "Base", choices=bases, help=helps["base"]),
        *(
            Field(key, label(key), kind, help=text, multiline="date" in key, empty="[]" if calendar else None)
            for key, (kind, text) in CALENDAR_PARTS.items()
        ),
        Field("valid_until", "Valid until", placeholder=defined.get("valid_until", ""), help=helps["valid_until"]),
    ]
    return {
        field.name: replace(field, value=spell(calendar[field.name], field.kind)) if calendar.get(field.name) else field
        for field in fields
    }

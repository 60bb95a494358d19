"""One control of a form, and how a value is shown in it."""

import json
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

from ....config import CalendarDefinition, ScheduleDefinition
from ...wording import as_text

Choices = Sequence[tuple[Any, str]]

YES_OR_NO: Choices = [(True, "Yes"), (False, "No")]
ORIGINS = {"job": "from the job", "definition": "from the definition", "edit": "edited"}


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
    blank: str | None = None  # what `""` stands for, where that is no value of the control's kind


def as_typed(value: Any, kind: str) -> str:
    """A value as it would be typed into a control of this kind."""
    if value in ("", []) and kind != "json":
        return '""'
    if kind == "ranges":
        return "\n".join(f"{days['from']} to {days['to']}" for days in value)
    if isinstance(value, list) and kind != "json":
        return ("\n" if kind == "lines" else ", ").join(map(str, value))
    return json.dumps(value, ensure_ascii=False) if kind == "json" else as_text(value)


def layered(
    field: Field, key: str, given: Mapping[str, Any], beneath: Mapping[str, Any], choices: Choices = ()
) -> Field:
    """The control holds only what was given in this layer, and shows what lies beneath as its placeholder."""
    kind = "json" if choices else field.kind
    value, default = (as_typed(layer[key], kind) if key in layer else "" for layer in (given, beneath))
    field = replace(field, kind=kind, value=value, default=default, placeholder=default or field.placeholder)
    if not choices:
        return replace(field, multiline=field.multiline or "\n" in value + default)
    options = {as_typed(choice, kind): words for choice, words in choices}
    unset = f"{options.get(default, default)} (default)" if default else field.placeholder or "Choose…"
    stray = {value: value} if value and value not in options else {}  # the job may have dropped that choice
    return replace(field, choices=[("", unset), *(options | stray).items()])


def named_choices(names: Iterable[str]) -> Choices:
    return [(name, name) for name in names]


def help_texts(model: type[ScheduleDefinition] | type[CalendarDefinition]) -> dict[str, str]:
    return {field.alias or name: field.description or "" for name, field in model.model_fields.items()}

"""One control of a form, and how a value is shown in it."""

import json
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

from ....config import CalendarDefinition, ScheduleDefinition
from ....config import answers as a
from ....config.keys import UNSET, flatten
from ....scheduler.rules.layers import merge
from ...wording import Difference, as_text, difference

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
    empty: str | None = None  # the JSON that an empty control stands for, if not null; or UNSET
    blank: str | None = None  # what `""` stands for, where that is no value of the control's kind


def as_typed(value: Any, kind: str) -> str:
    """A value as it would be typed into a control of this kind."""
    if value is None or (value in ("", []) and kind not in ("json", "exact")):
        return '""'
    if kind == "ranges":
        return "\n".join(f"{days['from']} to {days['to']}" for days in value)
    if isinstance(value, list) and kind not in ("json", "exact"):
        return ("\n" if kind == "lines" else ", ").join(map(str, value))
    return json.dumps(value, ensure_ascii=False) if kind == "json" else as_text(value)


@dataclass(frozen=True, slots=True)
class Layers:
    """What a form's controls hold, what lies beneath them, and where each value in force is from. All are flat."""

    given: a.Keys = field(default_factory=dict)
    beneath: a.Keys = field(default_factory=dict)
    origins: Mapping[str, str] = field(default_factory=dict)
    by_hand: bool = False  # no file or job stands behind it, so its values are simply its own

    @classmethod
    def of(cls, found: a.Layers, defaults: a.Keys, from_job: a.Keys) -> "Layers":
        """`defaults` hold where no layer sets a key. `from_job` are those of them that the job declares."""
        origins = {key: "job" for key, value in flatten(from_job).items() if value is not None}
        if found["source"] is None and found["origins"].get("job") != "job":
            given = flatten(merge(found["defaults"], found["edit"]))
            return cls(given, flatten(defaults), {key: "job" for key in origins if key not in given}, by_hand=True)
        given = flatten(found["edit"])
        given |= dict.fromkeys(given.pop(UNSET, ()))
        origins |= found["origins"] | dict.fromkeys(given, "edit")
        return cls(given, flatten(merge(defaults, found["defaults"])), origins)

    @property
    def edits(self) -> list[Difference]:
        """What a reset would change."""
        return [difference(key, value, self.beneath.get(key)) for key, value in self.given.items() if not self.by_hand]

    def tag(self, key: str) -> str:
        return ORIGINS.get(self.origins.get(key, ""), "")

    def fill(self, control: Field, choices: Choices = ()) -> Field:
        """The control holds only what was given, and shows what lies beneath as its placeholder."""
        key, kind = control.name, "json" if choices else control.kind
        value = as_typed(self.given[key], kind) if key in self.given else ""
        default = "" if self.beneath.get(key) is None else as_typed(self.beneath[key], kind)
        control = replace(
            control,
            kind=kind,
            value=value,
            default=default,
            placeholder=default or control.placeholder,
            tag=self.tag(key) or control.tag,
            empty=UNSET if self.by_hand and value else None,
        )
        if not choices:
            return replace(control, multiline=control.multiline or "\n" in value + default)
        options = {as_typed(choice, kind): words for choice, words in choices}
        if control.blank and (
            value == '""' or (default and control.blank != UNSET) or self.origins.get(key) == "definition"
        ):
            options['""'] = "No value"
        unset = f"{options.get(default, default)} (default)" if default else control.placeholder or "Choose…"
        stray = {value: value} if value and value not in options else {}  # the job may have dropped that choice
        return replace(control, choices=[("", unset), *(options | stray).items()])


def named_choices(names: Iterable[str]) -> Choices:
    return [(name, name) for name in names]


def help_texts(model: type[ScheduleDefinition] | type[CalendarDefinition]) -> dict[str, str]:
    return {each.alias or name: each.description or "" for name, each in model.model_fields.items()}

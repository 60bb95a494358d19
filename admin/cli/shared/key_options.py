"""A flag for each key of a calendar, a schedule or an enqueue, worked out from its declaration in config/."""

import re
from collections.abc import Callable, Mapping
from typing import Any, cast

import click

from .... import config
from ....config import answers
from ...schemas import Schema, alternatives
from .base import refuse_empty

# Their items may hold commas, so only repeating the flag gives several.
_NEVER_SPLIT = ("when", "on", "names")

unset_option = click.option(
    "--unset",
    metavar="KEY",
    multiple=True,
    callback=lambda _ctx, _option, keys: list(keys) or None,
    help="Remove the value that the definition gives this key. Repeatable.",
)


def schedule_options() -> list[click.Option]:
    return _options(config.ScheduleDefinition.model_json_schema())


def calendar_options() -> list[click.Option]:
    return _options(config.CalendarDefinition.model_json_schema())


def blackout_options() -> list[click.Option]:
    return _options(config.BlackoutDefinition.model_json_schema())


def enqueue_options() -> list[click.Option]:
    from msgspec import inspect

    from ....config.enqueues import EnqueueRequest

    options = []
    for field in cast(inspect.StructType, inspect.type_info(EnqueueRequest)).fields:
        if isinstance(field.type, inspect.Metadata) and field.type.extra and field.type.extra_json_schema:
            metavar, words = field.type.extra["metavar"], field.type.extra_json_schema["description"]
            flag, kind = f"--{field.name.replace('_', '-')}", int if metavar == "N" else str
            if not metavar:
                options.append(click.Option([flag], is_flag=True, help=words))
            elif isinstance(field.type.type, inspect.VarTupleType):
                options.append(click.Option([flag], metavar=metavar, multiple=True, help=words))
            else:
                options.append(click.Option([flag], metavar=metavar, type=kind, callback=refuse_empty, help=words))
    return options


def given_keys(flags: Mapping[str, Any]) -> answers.Keys:
    """Of a command's flags, those that were given."""
    return {key: value for key, value in flags.items() if value is not None and value != {}}


def edited_keys(flags: Mapping[str, Any], again: bool) -> answers.Keys:
    if not (keys := given_keys(flags)) and not again:
        raise click.UsageError("give a flag for each key to change")
    return keys


def _options(schema: Mapping[str, Any]) -> list[click.Option]:
    return [_option(key, field) for key, field in schema["properties"].items() if key not in ("params", "renamed_from")]


def _option(key: str, field: Schema) -> click.Option:
    flag, words = key.replace("_", "-"), field["description"]
    forms = alternatives(field)
    types = {form.get("type") for form in forms}
    if "boolean" in types:
        option = click.Option([f"--{flag}/--no-{flag}"], default=None, help=words)
    elif "array" in types:
        items = next(form["items"] for form in forms if form.get("type") == "array")
        read = _date_range if "$ref" in items else _whole_number if items.get("type") == "integer" else str
        metavar = "FROM..TO" if read is _date_range else "VALUE"
        how = "Repeatable." if key in _NEVER_SPLIT else "Repeat the flag, or put commas between them."
        callback = _list_reader(key, read)
        option = click.Option([f"--{flag}"], metavar=metavar, multiple=True, callback=callback, help=f"{words} {how}")
    elif "integer" in types:
        option = click.Option([f"--{flag}"], metavar="N", type=int, help=words)
    else:
        choices = "|".join(forms[0].get("enum", ()))
        option = click.Option([f"--{flag}"], metavar=choices or "TEXT", help=words)
    return option


def _list_reader(key: str, read: Callable[[str], object]) -> Callable[..., object]:
    def gather(ctx: click.Context, option: click.Parameter, given: tuple[str, ...]) -> object:
        if not given:
            return None
        texts = given if key in _NEVER_SPLIT else ",".join(given).split(",")
        items = [read(text.strip()) for text in texts if text.strip()]  # so "" gives an empty list
        return items[0] if key == "when" and len(items) == 1 else items

    return gather


def _whole_number(text: str) -> int:
    try:
        return int(text)
    except ValueError:
        raise click.BadParameter(f"expected a whole number, not {text!r}") from None


def _date_range(text: str) -> dict[str, str]:
    if not (found := re.fullmatch(r"(\S+?) *\.\. *(\S+)", text)):
        raise click.BadParameter(f"expected a range such as 2027-07-26..2027-08-13, not {text!r}")
    return {"from": found[1], "to": found[2]}

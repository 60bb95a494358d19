"""Writing TOML as people write it: a header for each entry, and a line for each key.

The TOML libraries give nested tables headers of their own, which would part `params` from its schedule.
"""

import json
import re
from collections.abc import Mapping
from datetime import date
from typing import Any

_DAY_KEYS = {"dates", "date_ranges", "valid_until", "from", "to"}
_DAY = re.compile(r"\d{4}-\d\d-\d\d")
_WIDTH = 100
_BARE_KEY = re.compile("[A-Za-z0-9_-]+")
_quoted = json.JSONEncoder(ensure_ascii=False).encode
_CONTROL = re.compile("[\x7f-\x9f]")


class _NoTomlForm(ValueError):
    """TOML has no null, and no integer beyond 64 bits."""


def to_toml(sections: Mapping[str, Mapping[str, Mapping[str, Any]]]) -> str:
    """The text of a file with a [section.name] table for each entry, from JSON data such as `read_keys` gives."""
    return "\n".join(
        f"[{section}.{_key(name)}]\n" + "".join(_line(key, value) for key, value in keys.items())
        for section, entries in sections.items()
        for name, keys in entries.items()
    )


def _line(key: str, value: Any) -> str:
    days = key in _DAY_KEYS
    try:
        text = _value(value, days)
    except _NoTomlForm:
        text = _value(json.dumps(value), days)  # `params` is also accepted as JSON text
    if isinstance(value, list) and len(text) > _WIDTH:
        text = "[\n" + "".join(f"    {_value(item, days)},\n" for item in value) + "]"
    return f"{_key(key)} = {text}\n"


def _key(key: str) -> str:
    return key if _BARE_KEY.fullmatch(key) else _value(key, False)


def _value(value: Any, days: bool) -> str:
    if isinstance(value, str):
        if days and _DAY.fullmatch(value):
            return date.fromisoformat(value).isoformat()
        return _CONTROL.sub(lambda found: f"\\u{ord(found[0]):04x}", _quoted(value))
    if isinstance(value, list):
        return "[" + ", ".join(_value(item, days) for item in value) + "]"
    if isinstance(value, dict):
        pairs = ", ".join(f"{_key(key)} = {_value(item, days)}" for key, item in value.items())
        return f"{{ {pairs} }}" if pairs else "{}"
    if value is None or (isinstance(value, int) and not -(2**63) <= value < 2**63):
        raise _NoTomlForm
    return _quoted(value)

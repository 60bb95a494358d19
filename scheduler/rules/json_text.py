"""Reads a parameter that a command line or a form gives as text, without rounding what the job wants exact."""

from collections.abc import Iterator, Mapping
from contextlib import suppress
from math import isinf
from typing import Any

import msgspec

MAX_DEPTH = 32  # of lists and objects
CHOICES = ("anyOf", "oneOf")

Schemas = Mapping[str, Any]


class _Fraction(str):
    """A number with a point or an exponent, as it was written."""


_DECODER = msgspec.json.Decoder(float_hook=_Fraction)


def read_json(text: str, schema: Any, shared: Schemas) -> Any:
    """The text itself, if it is no JSON. `shared` has the definitions that the schema may refer to."""
    with suppress(msgspec.DecodeError, RecursionError):
        value = _DECODER.decode(text.lower() if text.lower() in ("true", "false") else text)
        if _nests_within(value, MAX_DEPTH):
            return _exact(value, [schema], shared)
    return text


def holds_decimals(schema: Any, shared: Schemas) -> bool:
    """Whether the value, or a part of it at any depth, may be a `Decimal`."""
    left, seen = [schema], set()
    while left:
        if id(each := left.pop()) not in seen:
            seen.add(id(each))
            if _is_decimal(forms := list(_forms([each], shared))):
                return True
            for form in forms:
                left += [*form.get("properties", {}).values(), *form.get("prefixItems", ())]
                left += [form.get("items"), form.get("additionalProperties")]
    return False


def _is_decimal(forms: list[dict[str, Any]]) -> bool:
    """In a schema, one shows as a number or text."""
    types = [form.get("type") for form in forms]
    return "number" in types and "string" in types


def _exact(value: Any, schemas: list[Any], shared: Schemas) -> Any:
    if not isinstance(value, _Fraction | dict | list):
        return value
    forms = list(_forms(schemas, shared))
    if isinstance(value, _Fraction):
        number = float(value)
        return str(value) if isinf(number) or (repr(number) != value and _is_decimal(forms)) else number
    if isinstance(value, dict):
        return {key: _exact(item, [_of_key(form, key) for form in forms], shared) for key, item in value.items()}
    return [_exact(item, [_of_item(form, index) for form in forms], shared) for index, item in enumerate(value)]


def _of_key(form: dict[str, Any], key: str) -> Any:
    return form.get("properties", {}).get(key, form.get("additionalProperties"))


def _of_item(form: dict[str, Any], index: int) -> Any:
    first = form.get("prefixItems", ())
    return first[index] if index < len(first) else form.get("items")


def _forms(schemas: list[Any], shared: Schemas) -> Iterator[dict[str, Any]]:
    """These schemas, with all their choices and what they refer to."""
    left, seen = list(schemas), set()
    while left:
        if isinstance(schema := left.pop(), dict) and id(schema) not in seen:
            seen.add(id(schema))
            yield schema
            left += [choice for key in CHOICES for choice in schema.get(key, ())]
            left.append(shared.get(schema.get("$ref", "").rpartition("/")[2]))


def _nests_within(value: object, depth: int) -> bool:
    items = value.values() if isinstance(value, dict) else value if isinstance(value, list) else ()
    return depth > 0 and all(_nests_within(item, depth - 1) for item in items)

"""Where pydantic, which checks parameters on the worker, accepts more than JSON Schema does.

The scheduler follows it, so that it refuses no value that the job would take.
"""

from collections.abc import Callable
from contextlib import suppress
from decimal import Decimal
from typing import Any

import jsonschema_rs
from pydantic_core import SchemaError, SchemaValidator, ValidationError, core_schema

# The worker reads many more spellings of these, so it alone checks them.
LEFT_TO_THE_WORKER = ("date-time", "time", "duration", "uri", "uuid", "regex")


class _Pattern:
    """The keyword `pattern`, in the form that jsonschema-rs takes."""

    def __init__(self, _parent_schema: dict[str, Any], pattern: Any, _path: list[str | int]) -> None:
        self._pattern = pattern
        self._matches = _matcher(pattern)

    def validate(self, instance: Any) -> None:
        if isinstance(instance, str) and not self._matches(instance):
            raise ValueError(f"it does not match the pattern {self._pattern}")


class _Decimal:
    """The keyword `decimal`, which a worker adds for a `Decimal`. It holds pydantic's bounds."""

    def __init__(self, _parent_schema: dict[str, Any], bounds: Any, _path: list[str | int]) -> None:
        self._bounds = bounds

    def validate(self, instance: Any) -> None:
        if type(instance) in (str, int, float) and (why := why_no_decimal(str(instance), self._bounds)):
            raise ValueError(why)


def why_no_decimal(text: str, bounds: Any) -> str | None:
    try:
        exact: dict[str, Any] = {
            key: Decimal(bound) if isinstance(bound, str) else bound for key, bound in bounds.items()
        }
        SchemaValidator(core_schema.decimal_schema(**exact)).validate_python(text)
    except ValidationError as error:
        return f"{text!r:.80} should{error.errors()[0]['msg'].partition('should')[2]}"
    except (AttributeError, TypeError, ArithmeticError, SchemaError):  # some other use of the word
        pass
    return None


def _matcher(pattern: str) -> Callable[[str], bool]:
    """Never Python's own engine, which could backtrack without end while a turn waits."""
    with suppress(SchemaError):  # here \w and \d match any letter or digit, and in JSON Schema only ASCII
        return SchemaValidator(core_schema.str_schema(pattern=pattern)).isinstance_python
    with suppress(jsonschema_rs.ValidationError):  # this one has look-around
        return jsonschema_rs.validator_for({"pattern": pattern}).is_valid
    return _left_to_the_worker


def _left_to_the_worker(_: str) -> bool:
    return True


KEYWORDS: dict[str, Any] = {"pattern": _Pattern, "decimal": _Decimal}
FORMAT_CHECKS: dict[str, Callable[[str], bool]] = {
    **dict.fromkeys(LEFT_TO_THE_WORKER, _left_to_the_worker),
    "email": jsonschema_rs.validator_for({"format": "idn-email"}, validate_formats=True).is_valid,
}

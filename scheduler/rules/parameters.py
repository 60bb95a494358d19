"""Holds parameters against a job's JSON Schema, so that a bad one is refused when it is saved."""

from collections.abc import Callable, Mapping
from contextlib import suppress
from functools import partial
from typing import Any

import jsonschema_rs
import msgspec

from ...broker.messages import MAX_PARAMS_BYTES
from ...timetable import nearest

Formats = Mapping[str, Callable[[str], object]]  # each raises ValueError for a bad value

MAX_SHOWN_CHARS = 200
# The worker reads more spellings of these than JSON Schema allows, and has the last word.
LEFT_TO_THE_WORKER = ("date-time", "time", "duration", "uri", "uuid")


class BadParameters(ValueError):
    def __init__(self, problems: dict[str, str]) -> None:
        self.problems = problems  # by parameter; the empty name is for all of them together
        super().__init__("; ".join(f"parameter {name!r}: {why}" if name else why for name, why in problems.items()))


def write_params(params: Mapping[str, Any]) -> str:
    text = msgspec.json.encode(params, order="sorted")
    if len(text) > MAX_PARAMS_BYTES:
        why = (
            f"the parameters take {len(text)} bytes, over the limit of {MAX_PARAMS_BYTES}; pass a reference to the data"
        )
        raise BadParameters({"": why})
    return text.decode()


class Parameters:
    def __init__(self, schema: dict[str, Any], formats: Formats) -> None:
        """Raises ValueError if the schema is not one."""
        self._properties: dict[str, Any] = schema.get("properties", {})
        self._required: list[str] = schema.get("required", [])
        self._open = schema.get("additionalProperties") is not False
        self._formats = formats
        checks: dict[str, Any] = dict.fromkeys(LEFT_TO_THE_WORKER, lambda _: True)
        checks |= {name: partial(_passes, check) for name, check in formats.items()}
        self._validator = jsonschema_rs.validator_for(schema, formats=checks, validate_formats=True, offline=True)

    def accepts(self, params: Mapping[str, Any]) -> bool:
        return self._validator.is_valid(params)

    def fit(self, params: dict[str, Any]) -> dict[str, Any]:
        """The parameters as the job wants them. A command line or a form gives text where a number is meant."""
        if self._validator.is_valid(params):
            return params
        fitted = self.typed(params)
        if problems := self._problems(fitted):
            raise BadParameters(problems)
        return fitted

    def typed(self, params: dict[str, Any]) -> dict[str, Any]:
        """Text that the job would refuse, read as JSON where it is that. Nothing is refused here."""
        typed = dict(params)
        for name in self._problems(params).keys() & params.keys():
            with suppress(msgspec.DecodeError, RecursionError):
                if isinstance(text := params[name], str):
                    typed[name] = msgspec.json.decode(text.lower() if text.lower() in ("true", "false") else text)
        return typed

    def _problems(self, params: dict[str, Any]) -> dict[str, str]:
        problems = {}
        for name in () if self._open else params.keys() - self._properties.keys():
            known = f"; it takes {', '.join(self._properties) or 'none'}"
            problems[name] = "the job has no such parameter" + (nearest(name, list(self._properties)) or known)
        problems |= {name: "the job needs a value for it" for name in self._required if name not in params}
        errors = list(self._validator.iter_errors(params))
        for error in errors:
            if error.instance_path:
                name = str(error.instance_path[0])
                problems.setdefault(name, self._explain(name, params[name], error.message))
        return problems or ({"": errors[0].message[:MAX_SHOWN_CHARS]} if errors else {})

    def _explain(self, name: str, value: Any, message: str) -> str:
        schema = self._properties.get(name)
        choices = schema.get("anyOf", [schema]) if isinstance(schema, dict) else []
        for format_ in (choice.get("format", "") for choice in choices if isinstance(choice, dict)):
            if format_ == "secret":  # the value may be the secret itself
                return "give it as secret:NAME, and set the value aside on the worker"
            if format_ in self._formats and isinstance(value, str):
                try:
                    self._formats[format_](value)
                except ValueError as error:
                    return str(error)
        if len(choices) > 1:
            wanted = " or ".join(_describe(choice) for choice in choices if isinstance(choice, dict))
            return f"{value!r:.{MAX_SHOWN_CHARS}} is not {wanted}"
        return message if len(message) <= MAX_SHOWN_CHARS else "…" + message[-MAX_SHOWN_CHARS:]


def _describe(choice: dict[str, Any]) -> str:
    bounds = ", ".join(f"{key} {value}" for key, value in choice.items() if key not in ("type", "$ref"))
    return str(choice.get("type") or choice.get("$ref", "").rpartition("/")[2]) + (f" ({bounds})" if bounds else "")


def _passes(check: Callable[[str], object], value: str) -> bool:
    try:
        check(value)
    except ValueError:
        return False
    return True

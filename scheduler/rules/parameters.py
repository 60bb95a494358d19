"""Checks parameters against a job's JSON Schema, so that a bad one is refused when it is saved.

Only the first error of each parameter is ever looked for. Listing them all takes seconds for a long list of bad rows,
and no other thread runs meanwhile.
"""

from collections.abc import Callable, Iterator, Mapping
from functools import cached_property, partial
from itertools import chain, islice
from typing import Any

import jsonschema_rs
import msgspec

from ...broker.messages import MAX_PARAMS_BYTES
from ...timetable import nearest
from .json_text import CHOICES, read_json
from .schema_dialect import FORMAT_CHECKS, KEYWORDS, why_no_decimal

Formats = Mapping[str, Callable[[str], object]]  # each raises ValueError for a bad value

MAX_SHOWN_CHARS = 200
MAX_PROBLEMS = 20
MAX_PROBLEM_CHARS = 1000

NO_CHOICE_FITS = {"not": {"description": "none of the choices"}}
# What a schema says of each parameter, whichever others are given.
OF_ONE_PARAMETER = ("$schema", "$id", "$defs", "definitions", "properties", "patternProperties", "additionalProperties")


class BadParameters(ValueError):
    def __init__(self, problems: dict[str, str]) -> None:
        """`problems` are by parameter; the empty name is for all of them together."""
        self.problems = {
            _without_nul(name[:MAX_SHOWN_CHARS]): _without_nul(why[:MAX_PROBLEM_CHARS])
            for name, why in problems.items()
        }
        sentences = (f"parameter {name!r}: {why}" if name else why for name, why in self.problems.items())
        super().__init__("; ".join(sentences))


def _without_nul(text: str) -> str:
    """Problems quote the job's schema and are stored as reasons, and PostgreSQL cannot store a NUL."""
    return text.replace("\0", r"\x00")


def too_large(size: int | str) -> str:
    return f"the parameters take {size} bytes, over the limit of {MAX_PARAMS_BYTES}; pass a reference to the data"


def write_params(params: Mapping[str, Any]) -> str:
    text = msgspec.json.encode(params, order="sorted")
    if len(text) > MAX_PARAMS_BYTES:
        raise BadParameters({"": too_large(len(text))})
    return text.decode()


class Parameters:
    def __init__(self, schema: dict[str, Any], formats: Formats) -> None:
        """Raises ValueError if the schema is not one."""
        self._properties: dict[str, Any] = schema.get("properties", {})
        self._required: list[str] = schema.get("required", [])
        self._shared = schema.get("$defs")
        self._takes_any_name = schema.get("additionalProperties") is not False
        self._formats = formats
        checks = FORMAT_CHECKS | {name: partial(_passes, check) for name, check in formats.items()}
        self._compile = partial(
            jsonschema_rs.validator_for, formats=checks, keywords=KEYWORDS, validate_formats=True, offline=True
        )
        self._schema = schema
        self._validator = self._compile(schema)

    def accepts(self, params: Mapping[str, Any]) -> bool:
        try:
            return self._validator.is_valid(params)
        except ValueError:  # nested too deep to be checked
            return False

    def fit(self, params: dict[str, Any]) -> dict[str, Any]:
        """The parameters as the job wants them. A command line or a form gives text where a number is meant."""
        if self.accepts(params):
            return params
        fitted = self.typed(params)
        if not self.accepts(fitted):
            raise BadParameters(self._problems(fitted))
        return fitted

    def typed(self, params: dict[str, Any]) -> dict[str, Any]:
        """Text that the job would refuse, read as JSON if that gives the type it wants. Other faults are left in."""
        read = {}
        for name, text in params.items():
            if isinstance(text, str) and self._takes(name) and not self._of_one.is_valid({name: text}):
                value = read_json(text, self._properties.get(name), self._shared or {})
                error = _first_error(self._of_one, {name: value})
                if not (error and len(error.instance_path) == 1 and error.schema_path[-1:] == ["type"]):
                    read[name] = value
        return params | read

    def _takes(self, name: str) -> bool:
        return self._takes_any_name or name in self._properties or "patternProperties" in self._schema

    def _problems(self, params: dict[str, Any]) -> dict[str, str]:
        missing = ((name, "the job needs a value for it") for name in self._required if name not in params)
        found = chain(self._unknown(params), missing, self._wrong(params))
        problems = dict(islice(found, MAX_PROBLEMS))
        if next(found, None):
            problems[""] = f"only the first {MAX_PROBLEMS} problems are shown"
        if not problems:  # it is a rule for several of them together
            error = _first_error(self._compile(_without_reasons(self._schema), mask="a value"), params)
            problems[""] = _shortened(error, "what is given") if error else "the job does not accept these parameters"
        return problems

    def _unknown(self, params: dict[str, Any]) -> Iterator[tuple[str, str]]:
        known = f"; it takes {', '.join(self._properties) or 'none'}"
        for name in sorted(name for name in params if not self._takes(name)):
            yield name, "the job has no such parameter" + (nearest(name[:MAX_SHOWN_CHARS], self._properties) or known)

    def _wrong(self, params: dict[str, Any]) -> Iterator[tuple[str, str]]:
        for name, value in params.items():
            if self._takes(name) and (error := _first_error(self._of_one, {name: value})):
                yield name, self._explain(name, value, error)

    def _explain(self, name: str, value: Any, error: jsonschema_rs.ValidationError) -> str:
        schema = self._properties.get(name)
        choices = schema.get("anyOf", [schema]) if isinstance(schema, dict) else []
        formats = [choice.get("format", "") for choice in choices if isinstance(choice, dict)]
        # Where a secret belongs, the value is never repeated: it may be the secret itself.
        if "secret" in formats:
            return "give it as secret:NAME, and set the value aside on the worker"
        if self._contains_secret(schema):
            masked = _first_error(self._masking, {name: value})
            assert masked is not None
            return f"{_shortened(masked, 'a value')}; give each secret in it as secret:NAME"
        for format_ in formats:
            if format_ in self._formats and isinstance(value, str):
                try:
                    self._formats[format_](value)
                except ValueError as refusal:
                    return str(refusal)
        for bounds in (choice["decimal"] for choice in choices if isinstance(choice, dict) and "decimal" in choice):
            if why := why_no_decimal(str(value), bounds):
                return why
        if isinstance(ruled_out := getattr(error.kind, "schema", None), dict) and "title" in ruled_out:  # under `not`
            return f"{value!r:.{MAX_SHOWN_CHARS}} is {ruled_out['title']}"
        if len(choices) > 1:
            wanted = " or ".join(_describe(choice) for choice in choices if isinstance(choice, dict))
            return f"{value!r:.{MAX_SHOWN_CHARS}} is not {wanted}"
        return _shortened(error, f"{error.instance!r:.{MAX_SHOWN_CHARS // 2}}")

    def _contains_secret(self, schema: object) -> bool:
        """A reference is taken to reach all the shared definitions."""
        text = msgspec.json.encode(schema)
        return b'"format":"secret"' in text + (msgspec.json.encode(self._shared) if b'"$ref"' in text else b"")

    @cached_property
    def _schema_of_one(self) -> Any:
        return _without_reasons({key: value for key, value in self._schema.items() if key in OF_ONE_PARAMETER})

    @cached_property
    def _of_one(self) -> jsonschema_rs.Validator:
        return self._compile(self._schema_of_one)

    @cached_property
    def _masking(self) -> jsonschema_rs.Validator:
        return self._compile(self._schema_of_one, mask="a value")


def _without_reasons(schema: Any) -> Any:
    """The same schema, with each choice as a condition. The error of a bare one lists all errors of its branches."""
    if isinstance(schema, list):
        return [_without_reasons(each) for each in schema]
    if not isinstance(schema, dict):
        return schema
    own = {key: value if key in ("const", "enum") else _without_reasons(value) for key, value in schema.items()}
    for key in CHOICES:
        if isinstance(own.get(key), list):
            own["allOf"] = [*own.get("allOf", ()), {"if": {key: own.pop(key)}, "else": NO_CHOICE_FITS}]
    return own


def _shortened(error: jsonschema_rs.ValidationError, value: str) -> str:
    """Its message, and where in a parameter it is. `value` stands for what fits none of a schema's choices."""
    unchosen = getattr(error.kind, "schema", None) == NO_CHOICE_FITS["not"]
    message = f"{value} is of none of the kinds that it may be" if unchosen else error.message
    message = message if len(message) <= MAX_SHOWN_CHARS else "…" + message[-MAX_SHOWN_CHARS:]
    place = "".join(f"[{step!r}]" for step in error.instance_path[1:])
    return f"{message}, at {place:.{MAX_SHOWN_CHARS}}" if place else message


def _first_error(validator: jsonschema_rs.Validator, params: dict[str, Any]) -> jsonschema_rs.ValidationError | None:
    try:
        validator.validate(params)
    except jsonschema_rs.ValidationError as error:
        return error
    except ValueError as error:
        raise BadParameters({"": f"the parameters cannot be checked: {error}; flatten them"}) from None
    return None


def _describe(choice: dict[str, Any]) -> str:
    bounds = ", ".join(f"{key} {value}" for key, value in choice.items() if key not in ("type", "$ref"))
    return str(choice.get("type") or choice.get("$ref", "").rpartition("/")[2]) + (f" ({bounds})" if bounds else "")


def _passes(check: Callable[[str], object], value: str) -> bool:
    try:
        check(value)
    except ValueError:
        return False
    return True

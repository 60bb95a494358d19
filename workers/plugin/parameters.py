"""A job's parameters: read from its signature, published as JSON Schema, and checked before each run."""

import dataclasses
import inspect
import json
import re
import types
import typing
from collections.abc import Callable
from functools import cache
from typing import Annotated, Any

from pydantic import (
    Field,
    GetJsonSchemaHandler,
    PydanticInvalidForJsonSchema,
    PydanticSchemaGenerationError,
    PydanticUndefinedAnnotation,
    PydanticUserError,
    Secret,
    SecretBytes,
    SecretStr,
    TypeAdapter,
    ValidationError,
    with_config,
)
from pydantic.fields import FieldInfo
from pydantic.json_schema import GenerateJsonSchema, JsonSchemaValue
from pydantic_core import CoreSchema, SchemaError
from pydantic_core.core_schema import DecimalSchema
from typing_extensions import TypedDict

from .context import Context
from .errors import PluginError
from .secrets import REFERENCE_PATTERN, resolve_references, secret_text

_UNNAMED = (inspect.Parameter.POSITIONAL_ONLY, inspect.Parameter.VAR_POSITIONAL, inspect.Parameter.VAR_KEYWORD)
_DECIMAL_BOUNDS = ("ge", "gt", "le", "lt", "multiple_of", "max_digits", "decimal_places", "allow_inf_nan")
_ARGS_BLOCK = re.compile(r"^(?:Args|Arguments|Parameters):\n((?:[ \t]+.*\n?|\n)*)", re.MULTILINE)


@dataclasses.dataclass(frozen=True)
class Section:
    """The heading under which forms show a parameter: `Annotated[str, Section("Mail")]`."""

    name: str

    def __get_pydantic_json_schema__(self, schema: CoreSchema, handler: GetJsonSchemaHandler) -> JsonSchemaValue:
        return {**handler(schema), "section": self.name}


class Parameters:
    """The parameters of one function. `owner` names it in errors."""

    def __init__(self, function: Callable[..., Any], owner: str) -> None:
        self.context_name: str | None = None
        fields: dict[str, Any] = {}
        self._positional: list[str] = []
        module = getattr(function, "__module__", __name__)  # for names in quotes, as in list["Loan"]
        for name, parameter in _signature(function, owner).parameters.items():
            if parameter.kind in _UNNAMED:
                raise PluginError(f"{owner}: parameters are passed by name, so '{parameter}' cannot be one")
            if _is_context(parameter):
                self.context_name = name
            else:
                fields[name] = _field(parameter, module, owner)
                if parameter.kind is not parameter.KEYWORD_ONLY:
                    self._positional.append(name)
        self.names = list(fields)
        adapter = _adapter(fields, module)
        self._validate = adapter.validator.validate_json
        self.schema = adapter.json_schema(schema_generator=_SchemaWriter)
        del self.schema["title"]
        for name, description in read_docstring(function)[1].items():
            if name in fields:
                self.schema["properties"][name].setdefault("description", description)
        self._has_secrets = REFERENCE_PATTERN in json.dumps(self.schema)

    def parse(self, params: bytes, read_secret: Callable[[str], SecretStr] = SecretStr) -> dict[str, Any]:
        """The function's arguments for a JSON object, or a ValueError that names each bad parameter."""
        try:
            arguments: dict[str, Any] = self._validate(params)
        except ValidationError as error:
            raise ValueError(self._explain(error)) from None
        if self._has_secrets:
            for name, value in arguments.items():
                try:
                    arguments[name] = resolve_references(value, read_secret)
                except ValueError as error:
                    raise ValueError(f"parameter {name!r}: {error}") from None
        return arguments

    def by_name(self, args: tuple[Any, ...], kwargs: dict[str, Any]) -> dict[str, Any]:
        """The arguments of a call that leaves out the context."""
        if len(args) > len(self._positional):
            raise TypeError(f"the job takes {len(self._positional)} arguments by position, but {len(args)} were given")
        named = dict(zip(self._positional, args, strict=False))
        for name in named.keys() & kwargs.keys():
            raise TypeError(f"parameter {name!r} is given twice")
        return named | kwargs

    def _explain(self, error: ValidationError) -> str:
        # The values given are left out: one of them may be a secret.
        problems = []
        for problem in error.errors()[:10]:
            place, text = ".".join(map(str, problem["loc"])), problem["msg"]
            if problem["type"] == "extra_forbidden" and len(problem["loc"]) == 1:
                text = f"there is no such parameter (the job takes {', '.join(self.names) or 'none'})"
            problems.append(f"parameter {place!r}: {text}" if place else f"parameters: {text}")
        return "; ".join(problems)


def read_docstring(function: Callable[..., Any]) -> tuple[str, dict[str, str]]:
    """A function's description, and that of each parameter listed under `Args:`."""
    text = inspect.getdoc(function) or ""
    block = _ARGS_BLOCK.search(text)
    if not block:
        return text, {}
    entries = re.findall(r"^([ \t]+)(\w+)(?: *\(.*?\))?:(.*(?:\n\1[ \t]+.*)*)", block[1], re.MULTILINE)
    return text.replace(block[0], "").strip(), {name: " ".join(words.split()) for _, name, words in entries}


@cache
def _secret_serializer() -> object:
    """Every `Secret[...]` has this one, and nothing else in its schema tells it from the type that it wraps."""
    return TypeAdapter(Secret[str]).core_schema["serialization"]["function"]


class _SchemaWriter(GenerateJsonSchema):
    def generate_inner(self, schema: Any) -> JsonSchemaValue:
        if schema.get("serialization", {}).get("function") is _secret_serializer():
            raise PydanticUserError("`Secret[...]` would be stored in the clear; use SecretStr", code=None)
        written = super().generate_inner(schema)
        if written.get("format") == "password":
            written.pop("writeOnly", None)
            written.update(format="secret", pattern=REFERENCE_PATTERN)
        return written

    def decimal_schema(self, schema: DecimalSchema) -> JsonSchemaValue:
        """JSON Schema can neither bound a number in text nor count its digits, so the scheduler is told of those."""
        written = super().decimal_schema(schema)
        given = ((key, value) for key, value in schema.items() if key in _DECIMAL_BOUNDS)
        bounds = {key: value if isinstance(value, int) else str(value) for key, value in given}
        for form in written.get("anyOf", ()):
            form["decimal"] = bounds
        return written

    def encode_default(self, dft: Any) -> Any:
        return secret_text(dft) if isinstance(dft, SecretStr | SecretBytes) else super().encode_default(dft)


def _signature(function: Callable[..., Any], owner: str) -> inspect.Signature:
    try:
        return inspect.signature(function, eval_str=True)
    except NameError as error:
        raise PluginError(f"{owner}: an annotation cannot be read ({error}); import it before the job") from None
    except Exception as error:  # an annotation in quotes may be any expression
        raise PluginError(f"{owner}: its signature cannot be read ({error})") from None


def _is_context(parameter: inspect.Parameter) -> bool:
    annotation = parameter.annotation
    if annotation is parameter.empty:
        return parameter.name in ("ctx", "context")
    is_union = typing.get_origin(annotation) in (typing.Union, types.UnionType)
    return annotation is Context or (is_union and Context in typing.get_args(annotation))


def _annotation(parameter: inspect.Parameter) -> Any:
    if parameter.annotation is not parameter.empty:
        return parameter.annotation
    return type(parameter.default) if isinstance(parameter.default, str | int | float) else Any


def _adapter(fields: dict[str, Any], module: str, validate_default: bool = False) -> TypeAdapter[Any]:
    """Checks a dict of arguments, which takes a third of the time that a model does."""
    arguments = TypedDict("Parameters", fields)  # type: ignore[misc]
    arguments.__module__ = module
    adapter = TypeAdapter(with_config(extra="forbid", validate_default=validate_default)(arguments))
    adapter.rebuild(raise_errors=True)
    return adapter


def _field(parameter: inspect.Parameter, module: str, owner: str) -> Any:
    """A parameter's type, annotated with its default. That is checked, and converted as a given value would be."""
    name, annotation, default = parameter.name, _annotation(parameter), parameter.default
    if default is not parameter.empty:
        annotation = Annotated[annotation, default if isinstance(default, FieldInfo) else Field(default)]
    field: Any = Annotated[annotation, Field(alias=name)]
    try:
        adapter = _adapter({name: field}, module, validate_default=True)
        adapter.json_schema(schema_generator=_SchemaWriter)
    except (PydanticSchemaGenerationError, PydanticInvalidForJsonSchema):
        shown = inspect.formatannotation(_annotation(parameter))
        raise PluginError(
            f"{owner}: parameter {name!r} has no JSON form ({shown}); use text, "
            "numbers, dates, lists, dicts or a pydantic model, and keep live objects in the group's lifespan"
        ) from None
    except (PydanticUserError, PydanticUndefinedAnnotation, SchemaError) as error:
        problem = str(error).splitlines()[-1].strip() if isinstance(error, SchemaError) else error.message
        raise PluginError(f"{owner}: parameter {name!r} cannot be checked: {problem}") from None
    info = FieldInfo.from_annotation(field)
    if info.is_required() or info.default_factory:
        return field
    try:
        default = adapter.validate_python({})[name]
        resolve_references(default, SecretStr)
    except ValueError as error:
        problem = error.errors()[0]["msg"] if isinstance(error, ValidationError) else str(error)
        raise PluginError(f"{owner}: the default of parameter {name!r} does not fit it: {problem}") from None
    return Annotated[field, Field(default)]

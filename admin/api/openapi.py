"""The OpenAPI document, worked out from the routes' signatures."""

import inspect
import re
from functools import cache
from importlib.metadata import version
from typing import Any, Literal

import msgspec
from aiohttp import web
from pydantic import TypeAdapter

from ...config import answers as a
from ...config import definitions_schema
from ...config.files import SECTIONS
from .access import Needs
from .cookies import COOKIE
from .routes import ROUTERS
from .routing import Route

Schema = dict[str, Any]

DOCUMENT_PATH = "/api/v1/openapi.json"
DESCRIPTION = "Schedules, calendars and runs. Send a token as `Authorization: Bearer TOKEN`."
_SCHEMAS = "#/components/schemas/"
_TENANT = {
    "name": "tenant",
    "in": "query",
    "description": "The tenant to act in. Without it, the token's own; for a system token, `default`.",
    "schema": {"type": "string"},
}
_IF_MATCH = {
    "name": "if-match",
    "in": "header",
    "required": False,
    "description": "The same, as the ETag.",
    "schema": {"anyOf": [{"type": "string", "maxLength": 30}, {"type": "null"}], "title": "If-Match"},
}


@cache
def document() -> Schema:
    """The first call takes long enough to hold up a scheduler, so make it on a thread."""
    routes = {route: router.tag for router in ROUTERS for route in router.routes}
    answers, schemas = _answer_schemas([a.Failure, *(route.answer_type for route in routes)])
    paths: dict[str, Schema] = {}
    for route, tag in routes.items():
        operation = {"tags": [tag], **_operation(route, answers)}
        paths.setdefault(re.sub(r":[^}]+", "", route.path), {})[route.method.lower()] = operation
    bodies = [route.body[0] for route in routes if route.body and not route.body[1].schema]
    schemas |= msgspec.json.schema_components(bodies, ref_template=_SCHEMAS + "{name}")[1] | _definition_schemas()
    schemes = {
        "token": {"type": "http", "scheme": "bearer"},
        "cookie": {
            "type": "apiKey",
            "in": "cookie",
            "name": COOKIE,
            "description": "`POST session` sets it, and adds the fabric's own mark to this name.",
        },
    }
    return {
        "openapi": "3.1.0",
        "info": {"title": "jobfabric", "description": DESCRIPTION, "version": version("jobfabric")},
        "paths": paths,
        "components": {"schemas": schemas, "securitySchemes": schemes},
        "security": [{name: []} for name in schemes],
    }


def _answer_schemas(types: list[Any]) -> tuple[dict[Any, Schema], dict[str, Schema]]:
    """The schema of each type that is JSON data, and the named schemas that they refer to."""
    mode: Literal["serialization"] = "serialization"
    adapters = [(each, mode, TypeAdapter(each)) for each in dict.fromkeys(types) if each not in (None, web.Response)]
    found, named = TypeAdapter.json_schemas(adapters, ref_template=_SCHEMAS + "{model}")
    return {type_: schema for (type_, _), schema in found.items()}, named["$defs"]


def _operation(route: Route, answers: dict[Any, Schema]) -> Schema:
    name = route.endpoint.__name__
    success: Schema = {"description": "Successful Response"}
    if route.status != 204:
        answer = answers.get(route.answer_type)
        success["content"] = _json(answer) if answer else {"text/plain": {}}
    operation: Schema = {
        "summary": name.replace("_", " ").title(),
        "description": inspect.getdoc(route.endpoint),
        "operationId": name,
        "x-needs": next((_who(each.read) for each in route.given.values() if isinstance(each.read, Needs)), None),
        "parameters": _parameters(route),
        "requestBody": _request_body(route),
        "responses": {
            str(route.status): success,
            "default": {"description": "An error", "content": _json(answers[a.Failure])},
        },
    }
    return {key: part for key, part in operation.items() if part} | ({} if route.given else {"security": []})


def _who(needs: Needs) -> str:
    if needs.system:
        return "system admin"
    role = "enqueuer or operator" if needs.role == "enqueuer" else needs.role or "any role"
    who = "the right to approve" if needs.approving else role
    return who if needs.within else f"{who}, not narrowed"


def _parameters(route: Route) -> list[Schema]:
    whole = route.parameters.model_json_schema()
    parameters = []
    for name, schema in whole["properties"].items():
        place, required = "path" if route.in_path(name) else "query", name in whole.get("required", ())
        schema = {key: value for key, value in schema.items() if value is not None}
        words = {"description": schema["description"]} if "description" in schema else {}
        parameters.append({"name": name, "in": place, "required": required, "schema": schema, **words})
    if "version" in whole["properties"]:
        parameters.append(_IF_MATCH)
    return [*parameters, _TENANT] if route.given else parameters


def _request_body(route: Route) -> Schema | None:
    if route.body is None:
        return None
    type_, body = route.body
    required = bool(body.schema) or any(field.required for field in msgspec.structs.fields(type_))
    return {"required": required, "content": _json({"$ref": _SCHEMAS + (body.schema or type_.__name__)})}


def _json(schema: Schema) -> Schema:
    return {"application/json": {"schema": schema}}


def _definition_schemas() -> dict[str, Any]:
    file = msgspec.json.decode(msgspec.json.encode(definitions_schema()).replace(b"#/$defs/", _SCHEMAS.encode()))
    del file["$schema"]
    names = {"type": "array", "items": {"type": "string"}}
    file["properties"]["files"] = {
        "description": "For each file that is a source of its own, the names that it defines.",
        "type": "object",
        "additionalProperties": {"type": "object", "properties": dict.fromkeys(SECTIONS, names)},
    }
    schemas: dict[str, Any] = file.pop("$defs") | {"Definitions": file}
    for kind in ("Schedule", "Calendar", "Blackout"):
        keys = schemas[f"{kind}Definition"]
        schemas[f"New{kind}"] = keys | {
            "title": f"New{kind}",
            "properties": {"name": {"type": "string"}} | keys["properties"],
            "required": ["name", *keys.get("required", ())],
        }
    return schemas

"""How a route is declared: a function whose parameters say what it takes from a request.

- One named `request` is the request, and one named `body` is its JSON body.
- One annotated with `Given` is what that function makes of the request, such as its caller.
- One annotated with a pydantic model is made of several query parameters, which are its fields.
- Any other is a part of the path or a query parameter, which is checked against its annotation.

They are read in that order, but for the body, which comes last. So nothing is checked or read for a stranger.
"""

import inspect
from collections.abc import Awaitable, Callable, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Annotated, Any, Generic, TypeVar, get_args, get_origin

from aiohttp import web
from pydantic import BaseModel, Field, ValidationError, create_model

from ...config import DefinitionError, Problem
from ...config.answers import Page
from ...timetable import nearest
from .bodies import Body
from .responses import HttpError, json_response

MAX_PAGE = 1000
MAX_WAIT_SECONDS = 30

Limit = Annotated[int, Field(ge=1, le=MAX_PAGE, description="How many items a page has at most.")]
Cursor = Annotated[str | None, Field(max_length=500, description="The `next_cursor` of the page before.")]
Filter = Annotated[str | None, Field(max_length=500)]
Wait = Annotated[float, Field(ge=0, le=MAX_WAIT_SECONDS, description="How many seconds to wait for news.")]
# A parameter named `version` may also be sent as If-Match, just as an answer's `version` is also its ETag.
Version = Annotated[int | None, Field(description="Refuse if this is no longer its version.")]

T = TypeVar("T")
Endpoint = TypeVar("Endpoint", bound=Callable[..., Awaitable[Any]])


@dataclass(frozen=True, slots=True)
class Given(Generic[T]):
    read: Callable[[web.Request], Awaitable[T]]


class Route:
    """Its function gives plain JSON data, None, or a whole response."""

    def __init__(
        self, method: str, path: str, endpoint: Callable[..., Awaitable[Any]], status: int, any_query: bool
    ) -> None:
        self.method, self.path, self.endpoint, self.status = method, path, endpoint, status
        self._any_query = any_query  # a query parameter that it does not know is passed over
        self.given: dict[str, Given[object]] = {}
        self.body: tuple[Any, Body] | None = None
        self._fields: dict[str, Any] = {}
        self._models: dict[str, type[BaseModel]] = {}
        self._takes_request = False
        signature = inspect.signature(endpoint)
        self.answer_type = signature.return_annotation
        for name, each in signature.parameters.items():
            type_, note = get_args(each.annotation)[:2] if get_origin(each.annotation) is Annotated else (None, None)
            if name == "request":
                self._takes_request = True
            elif name == "body":
                self.body = (type_, note) if isinstance(note, Body) else (each.annotation, Body())
            elif isinstance(note, Given):
                self.given[name] = note
            elif inspect.isclass(model := each.annotation) and issubclass(model, BaseModel):
                self._models[name] = model
                self._fields |= {key: (field.annotation, field) for key, field in model.model_fields.items()}
            else:
                self._fields[name] = (each.annotation, ... if each.default is each.empty else each.default)

    @cached_property
    def parameters(self) -> type[BaseModel]:
        """Those of the path and the query."""
        return create_model(self.endpoint.__name__, **self._fields)

    @cached_property
    def _is_list(self) -> dict[str, bool]:
        """For each name that a query may hold, whether it may be repeated."""
        fields = {field.alias or name: field.annotation for name, field in self.parameters.model_fields.items()}
        lists = {name: list in map(get_origin, (type_, *get_args(type_))) for name, type_ in fields.items()}
        # A client that walks any list sends these two also to those that always come whole.
        paging = {"limit": False, "cursor": False} if get_origin(self.answer_type) is Page else {}
        return {name: lists[name] for name in lists if not self.in_path(name)} | paging | {"tenant": False}

    def in_path(self, name: str) -> bool:
        return f"{{{name}}}" in self.path or f"{{{name}:" in self.path

    async def handle(self, request: web.Request) -> web.StreamResponse:
        if not request.raw_path.isascii():
            raise HttpError(400, "the address holds a character outside ASCII; percent-encode it")
        if "%00" in request.raw_path:  # PostgreSQL cannot look it up
            raise HttpError(400, "the address holds a NUL character; remove it")
        arguments: dict[str, Any] = {"request": request} if self._takes_request else {}
        for name, given in self.given.items():
            arguments[name] = await given.read(request)
        if self._fields or request.query_string:
            arguments |= self._read_parameters(request)
        if self.body:
            type_, body = self.body
            arguments["body"] = await body.read(request, type_)
        value = await self.endpoint(**arguments)
        if value is None:
            return web.Response(status=self.status)
        if not isinstance(value, dict):
            response: web.StreamResponse = value
            return response
        return json_response(value, self.status, {"ETag": f'"{value["version"]}"'} if "version" in value else None)

    def _read_parameters(self, request: web.Request) -> dict[str, Any]:
        texts: dict[str, object] = dict(request.match_info)
        for name, text in request.query.items():
            if name not in self._is_list and self._any_query:
                continue
            if name not in self._is_list:  # a misspelt filter would show too much, and `dry_run` would change things
                hint = nearest(name, self._is_list) or f"; it takes {', '.join(sorted(self._is_list))}"
                raise DefinitionError.at((name,), f"this call has no such query parameter{hint}")
            if not self._is_list[name] and text != request.query[name]:  # one of the two would be ignored
                raise DefinitionError.at((name,), "it is given twice, and takes only one value")
            texts[name] = request.query.getall(name) if self._is_list[name] else text
        if "version" in self._fields and "version" not in texts:
            texts["version"] = _matched_version(request.headers)
        try:
            values = dict(vars(self.parameters.model_validate(texts)))
        except ValidationError as error:
            problems = (Problem(tuple(map(str, each["loc"])), each["msg"]) for each in error.errors())
            raise DefinitionError(problems) from None
        for name, model in self._models.items():
            values[name] = model.model_construct(**{key: values.pop(key) for key in model.model_fields})
        return values


def _matched_version(headers: Mapping[str, str]) -> int | None:
    if (etag := headers.get("If-Match", "*")) == "*":
        return None
    try:
        return int(etag.removeprefix("W/").strip('"'))
    except ValueError:
        raise HttpError(422, 'If-Match takes one ETag, such as "12"') from None


class Router:
    """The routes of one subject. The tag is its heading in the OpenAPI document."""

    def __init__(self, tag: str = "", prefix: str = "/api/v1") -> None:
        self.tag, self._prefix = tag, prefix
        self.routes: list[Route] = []

    def get(self, path: str, *, any_query: bool = False) -> Callable[[Endpoint], Endpoint]:
        return self._route("GET", path, 200, any_query)

    def post(self, path: str, status_code: int = 200) -> Callable[[Endpoint], Endpoint]:
        return self._route("POST", path, status_code)

    def put(self, path: str, status_code: int = 200) -> Callable[[Endpoint], Endpoint]:
        return self._route("PUT", path, status_code)

    def patch(self, path: str) -> Callable[[Endpoint], Endpoint]:
        return self._route("PATCH", path, 200)

    def delete(self, path: str, status_code: int = 200) -> Callable[[Endpoint], Endpoint]:
        return self._route("DELETE", path, status_code)

    def _route(self, method: str, path: str, status: int, any_query: bool = False) -> Callable[[Endpoint], Endpoint]:
        def add(endpoint: Endpoint) -> Endpoint:
            self.routes.append(Route(method, self._prefix + path, endpoint, status, any_query))
            return endpoint

        return add

"""What calls are written with, so that one definition serves both clients.

A call is a generator that does no I/O: it yields a `Request`, and is given the answer. `@call` and `@stream` make a
method of it, which hands the generator to its client to drive.
"""

from abc import ABC, abstractmethod
from collections.abc import AsyncIterator, Callable, Coroutine, Generator, Iterator, Mapping
from datetime import date, timedelta
from functools import wraps
from pathlib import PurePath
from typing import Any, Concatenate, Generic, NamedTuple, ParamSpec, TypeVar, overload
from urllib.parse import quote, urlencode

import msgspec

from ..errors import ApiError

P = ParamSpec("P")
T = TypeVar("T")

PAGE = 1000  # the most that the server gives

# An aware datetime, or text: RFC 3339, or "2027-01-04 09:00", which is read in the schedule's zone if there is one.
When = date | str


class Request(NamedTuple):
    method: str
    path: str  # beneath /api/v1/
    query: Mapping[str, Any] = {}
    body: Any = None
    repeat: bool = False  # while the server is away; only ever set for a read
    run: msgspec.Raw | None = None  # the body's only run, if it may travel with those of other callers


class Item(NamedTuple, Generic[T]):
    """What a stream yields for its caller, between its requests."""

    value: T


Steps = Generator[Request, Any, T]
StreamSteps = Generator[Request | Item[T], Any, None]


def without_none(**fields: Any) -> dict[str, Any]:
    return {name: value for name, value in fields.items() if value is not None}


def segment(name: str) -> str:
    """A name as one segment of a path."""
    if not name.strip(".") or "/" in name:  # it would address something else
        raise ApiError(f"nothing is named {name!r}", 404, "not_found")
    return quote(name, safe="@", errors="replace")


def segments(name: str) -> str:
    """A name with slashes, such as a job's, as part of a path."""
    return "/".join(map(segment, name.split("/")))


def to_query(fields: Mapping[str, Any]) -> str:
    values = {name: _query_value(value) for name, value in without_none(**fields).items()}
    return urlencode(values, doseq=True, errors="replace") if values else ""


def _query_value(value: object) -> object:
    if isinstance(value, timedelta):
        return f"{round(value.total_seconds())}s"
    return value.isoformat() if isinstance(value, date) else value


def to_json(body: object) -> bytes:
    try:
        return msgspec.json.encode(body, enc_hook=_json_value)
    except (TypeError, ValueError, RecursionError) as error:
        raise ApiError(f"the request has no JSON form: {error}", code="invalid") from None


def _json_value(value: Any) -> object:
    if hasattr(value, "model_dump"):  # a pydantic model, as a job's parameter may be
        return value.model_dump(mode="json", by_alias=True)
    if isinstance(value, PurePath):
        return str(value)
    raise TypeError(f"a {type(value).__name__} cannot be sent")


def get(path: str, /, **query: Any) -> Steps[Any]:
    return (yield Request("GET", path, query))


def send(method: str, path: str, body: Any = None, /, **query: Any) -> Steps[Any]:
    return (yield Request(method, path, query, body))


def get_pages(path: str, limit: int | None = None, /, **query: Any) -> Steps[list[Any]]:
    """The items of page after page, up to `limit`."""
    items: list[Any] = []
    while limit is None or len(items) < limit:
        page = yield Request("GET", path, query | {"limit": PAGE if limit is None else min(PAGE, limit - len(items))})
        items += page["items"]
        query["cursor"] = page["next_cursor"]
        if query["cursor"] is None:
            break
    return items


def advance(steps: StreamSteps[T], answer: Any = None) -> Request | Item[T] | None:
    """A stream's next step, or None at its end."""
    try:
        return steps.send(answer)
    except StopIteration:
        return None


class Blocking(ABC):
    """A client whose calls block."""

    @abstractmethod
    def _drive_call(self, steps: Steps[T]) -> T: ...
    @abstractmethod
    def _drive_stream(self, steps: StreamSteps[T]) -> Iterator[T]: ...


class Awaiting(ABC):
    """A client whose calls are awaited."""

    @abstractmethod
    async def _drive_call(self, steps: Steps[T]) -> T: ...
    @abstractmethod
    def _drive_stream(self, steps: StreamSteps[T]) -> AsyncIterator[T]: ...


class call(Generic[P, T]):
    """A plain method of `Client`, and a coroutine of `AsyncClient`."""

    def __init__(self, steps: Callable[Concatenate[Any, P], Steps[T]]) -> None:
        self._steps = steps
        self._method: Any = wraps(steps)(lambda client, *args, **keys: client._drive_call(steps(client, *args, **keys)))

    @overload
    def __get__(self, client: Blocking, owner: type) -> Callable[P, T]: ...
    @overload
    def __get__(self, client: Awaiting, owner: type) -> Callable[P, Coroutine[Any, Any, T]]: ...
    def __get__(self, client: Any, owner: type) -> Any:
        return self._steps if client is None else self._method.__get__(client)


class stream(Generic[P, T]):
    """A method that gives an iterator on `Client`, and an async iterator on `AsyncClient`."""

    def __init__(self, steps: Callable[Concatenate[Any, P], StreamSteps[T]]) -> None:
        self._steps = steps
        self._method: Any = wraps(steps)(
            lambda client, *args, **keys: client._drive_stream(steps(client, *args, **keys))
        )

    @overload
    def __get__(self, client: Blocking, owner: type) -> Callable[P, Iterator[T]]: ...
    @overload
    def __get__(self, client: Awaiting, owner: type) -> Callable[P, AsyncIterator[T]]: ...
    def __get__(self, client: Any, owner: type) -> Any:
        return self._steps if client is None else self._method.__get__(client)

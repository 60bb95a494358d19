"""The pieces that calls are made of."""

from datetime import date
from pathlib import PurePath
from typing import Any
from urllib.parse import quote

import msgspec

from .errors import ApiError
from .steps import Send, Steps

# An aware datetime, or text: RFC 3339, or "2027-01-04 09:00", which is read in the schedule's zone if there is one.
When = date | str

PAGE = 1000


def part(name: str) -> str:
    """A name as one segment of a path."""
    if not name.strip(".") or "/" in name:  # it would address something else
        raise ApiError(f"nothing is named {name!r}", 404, "not_found")
    return quote(name, safe="@", errors="replace")


def get(path: str, /, **query: Any) -> Steps[Any]:
    return (yield Send("GET", path, query))


def send(method: str, path: str, body: Any = None, /, **query: Any) -> Steps[Any]:
    return (yield Send(method, path, query, body))


def listing(path: str, limit: int | None = None, /, **query: Any) -> Steps[list[Any]]:
    """Page after page, up to `limit` items."""
    items: list[Any] = []
    while limit is None or len(items) < limit:
        page = yield Send("GET", path, query | {"limit": PAGE if limit is None else min(PAGE, limit - len(items))})
        items += page["items"]
        query["cursor"] = page["next_cursor"]
        if query["cursor"] is None:
            break
    return items[:limit]


def given(**fields: Any) -> dict[str, Any]:
    return {name: value for name, value in fields.items() if value is not None}


def to_json(body: object) -> bytes:
    try:
        return msgspec.json.encode(body, enc_hook=_as_json)
    except (TypeError, ValueError, RecursionError) as error:
        raise ApiError(f"the request has no JSON form: {error}", code="invalid") from None


def _as_json(value: Any) -> object:
    if hasattr(value, "model_dump"):  # a pydantic model, as a job's parameter may be
        return value.model_dump(mode="json", by_alias=True)
    if isinstance(value, PurePath):
        return str(value)
    raise TypeError(f"a {type(value).__name__} cannot be sent")

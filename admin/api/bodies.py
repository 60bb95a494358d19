"""Reading a request's body: only once its caller is known, only up to a limit, and off the event loop if large."""

import asyncio
import re
from collections.abc import Callable
from dataclasses import dataclass
from typing import Annotated, Any

import msgspec
from aiohttp import StreamReader, web
from aiohttp.http import HttpProcessingError

from ...broker.messages import MAX_PARAMS_BYTES
from ...config import DefinitionError
from ...config.enqueues import NO_NUL
from ...config.problems import printable
from ...scheduler.operating import MAX_REQUESTS
from ...scheduler.rules.parameters import too_large
from .responses import HttpError

MIB = 1024 * 1024
CALENDAR_BYTES = 8 * MIB
ENQUEUE_BYTES = 16 * MIB
APPLY_BYTES = 128 * MIB
INLINE_BYTES = 64 * 1024  # a smaller body is not worth a thread
MAX_RUN_BYTES = 4 * MAX_PARAMS_BYTES  # as it is sent: an escape takes up to three times the bytes of its letter
MAX_DEPTH = 64
BODY_SECONDS = 30.0  # and longer for as long as it keeps up the rate below
MIN_BYTES_A_SECOND = 16 * 1024


class Fields(msgspec.Struct, forbid_unknown_fields=True):
    """A misspelt field must not be taken for one that was left out."""


@dataclass(frozen=True, slots=True)
class Body:
    """Annotates a route's `body` parameter where the defaults do not fit."""

    limit: int = MIB
    schema: str | None = None  # its name in the OpenAPI document, for definitions, which the scheduler checks
    decode: Callable[[bytes], Any] = msgspec.json.decode  # for a large one

    async def read(self, request: web.Request, type_: Any) -> Any:
        """No body counts as `{}`, but not for definitions: `apply` would take it for an order to prune them all."""
        self._check_size(request.content_length or 0)
        try:
            # Most bodies come with their head, and need no timer.
            data = request.content.read_nowait() if request.content.is_eof() else await self._receive(request.content)
        except TimeoutError:
            raise HttpError(408, "the request's body came too slowly; send it again") from None
        except (ConnectionError, HttpProcessingError, web.RequestPayloadError):
            raise HttpError(400, "the request was cut short") from None
        self._check_size(len(data))
        if not data and self.schema:
            raise HttpError(422, "the request has no body; send the keys as a JSON object")
        if len(data) < INLINE_BYTES:
            return _decode(data, type_, msgspec.json.decode)
        return await asyncio.to_thread(_decode, data, type_, self.decode)

    async def _receive(self, content: StreamReader) -> bytes:
        chunks, size, grace_ends = [], 0, asyncio.get_running_loop().time() + BODY_SECONDS
        async with asyncio.timeout_at(grace_ends) as timeout:
            while chunk := await content.readany():
                chunks.append(chunk)
                size += len(chunk)
                self._check_size(size)
                earned = grace_ends + size / MIN_BYTES_A_SECOND
                timeout.reschedule(min(earned, asyncio.get_running_loop().time() + BODY_SECONDS))
        return b"".join(chunks)

    def _check_size(self, size: int) -> None:
        if size > self.limit:
            raise HttpError(413, f"the request is over the limit of {self.limit // MIB} MiB; send it in parts")


def check_params(params: dict[str, Any]) -> None:
    """Refuse what no run could hold, before the scheduler spends time on checking it against the job's schema."""
    if (size := len(msgspec.json.encode(params))) > MAX_PARAMS_BYTES:
        raise DefinitionError.at(("params",), too_large(size))


class _Runs(Fields):
    runs: Annotated[list[msgspec.Raw], msgspec.Meta(max_length=MAX_REQUESTS)]


def decode_runs(data: bytes) -> dict[str, Any]:
    """One run at a time, since no other thread works while the decoder does. One that cannot fit is not decoded."""
    runs = msgspec.json.decode(data, type=_Runs).runs
    for place, run in enumerate(runs):
        if len(run) > MAX_RUN_BYTES and (size := len(msgspec.json.format(run, indent=-1))) > MAX_RUN_BYTES:
            raise DefinitionError.at(("runs", str(place), "params"), too_large(f"about {size}"))
    return {"runs": [msgspec.json.decode(run) for run in runs]}


def _decode(data: bytes, type_: Any, decode: Callable[[bytes], Any]) -> Any:
    try:
        value = decode(data or b"{}")
        if data.count(b"[") + data.count(b"{") > MAX_DEPTH:
            _check_depth(value)
        return msgspec.convert(value, type_)
    except msgspec.ValidationError as error:
        message, _, place = str(error).partition(" - at `$")
        if message.endswith(repr(NO_NUL)):
            message = "the text holds a NUL character; remove it"
        raise DefinitionError.at(tuple(re.findall(r"\w+", place)), printable(message)) from None
    except DefinitionError:
        raise
    except RecursionError:
        raise HttpError(422, f"the body is nested more than {MAX_DEPTH} deep; flatten it") from None
    except ValueError as error:
        raise HttpError(400, f"the body must be JSON in UTF-8: {error}") from None


def _check_depth(value: object) -> None:
    """The decoder's own limit is the interpreter's, which leaves no room for the code that walks the value later."""
    level: list[Any] = [[value]]
    for _ in range(MAX_DEPTH + 1):
        level = [
            item
            for each in level
            for item in (each.values() if type(each) is dict else each)
            if type(item) in (dict, list)
        ]
        if not level:
            return
    raise RecursionError

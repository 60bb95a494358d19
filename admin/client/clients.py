"""The two clients: each drives the same calls over its own kind of connection."""

import time
from collections.abc import AsyncIterator, Iterator
from datetime import date, timedelta
from functools import cached_property
from typing import TYPE_CHECKING, Any, Self, TypeVar
from urllib.parse import urlencode

import msgspec

from ...config.problems import Problem
from .administration import Administration
from .calls import Calls
from .connections import Connections
from .errors import ApiError, Unreachable
from .requests import to_json
from .steps import Emit, Send, Steps, StreamSteps
from .target import find_setting, find_token, find_url, is_loopback

if TYPE_CHECKING:
    import httpx

T = TypeVar("T")

CONNECT_SECONDS = 5.0
PATIENCE_SECONDS = 30.0  # for a server that restarts while it is being followed
RETRY_SECONDS = 0.5


class _Base(Calls, Administration):
    def __init__(
        self, url: str | None = None, token: str | None = None, tenant: str | None = None, *, timeout: float = 300.0
    ) -> None:
        """What is left out comes from JOBFABRIC_URL, JOBFABRIC_TOKEN and JOBFABRIC_TENANT, else the local server."""
        self.url = find_url(url)
        self.tenant = tenant or find_setting("TENANT")
        self.timeout = timeout
        self._token = find_token(token, self.url)

    def _prepare(self, send: Send) -> tuple[str, dict[str, str], bytes | None]:
        given = {"tenant": self.tenant, **send.query}
        query = urlencode(
            {name: _as_text(value) for name, value in given.items() if value is not None}, doseq=True, errors="replace"
        )
        self._token = self._token or find_token(None, self.url)  # a local server may have started since
        headers = {"Authorization": f"Bearer {self._token}"} if self._token else {}
        body = None
        if send.body is not None:
            headers["Content-Type"] = "application/json"
            body = to_json(send.body)
        return f"/api/v1/{send.path}" + (f"?{query}" if query else ""), headers, body

    def _read(self, status: int, body: bytes) -> Any:
        try:
            answer = msgspec.json.decode(body) if status != 204 else None
            if 200 <= status < 300:
                return answer
            error = answer["error"]  # type: ignore[index]
            problems = [Problem(tuple(each["path"]), each["message"]) for each in error["problems"]]
            failure = ApiError(error["message"], status, error["code"], problems)
        except (ValueError, LookupError, TypeError):
            failure = ApiError(f"{self.url} answered with HTTP {status}, and not as jobfabric does", status, "foreign")
        raise failure

    def _unreachable(self, error: Exception) -> Unreachable:
        cause = getattr(error, "strerror", None) or str(error) or "it did not answer in time"
        remedy = "start it with `jobfabric serve`, or set" if is_loopback(self.url) else "check"
        return Unreachable(f"cannot reach the server at {self.url}: {cause}; {remedy} JOBFABRIC_URL")


def _as_text(value: object) -> object:
    if isinstance(value, timedelta):
        return f"{round(value.total_seconds())}s"
    return value.isoformat() if isinstance(value, date) else value


def _may_wait(send: Send, error: ApiError, since: float) -> bool:
    return send.patient and error.status in (0, 502, 503, 504) and time.monotonic() - since < PATIENCE_SECONDS


class Client(_Base):
    """Everything that the CLI can do. Threads may share one. A refusal raises `ApiError`."""

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        self._connections.close()

    @cached_property
    def _connections(self) -> Connections:
        return Connections(self.url, CONNECT_SECONDS, self.timeout)

    def _send(self, send: Send) -> Any:
        request, since = self._prepare(send), time.monotonic()
        while True:
            try:
                try:
                    return self._read(*self._connections.exchange(send.method, *request))
                except OSError as error:
                    raise self._unreachable(error) from None
            except ApiError as error:
                if not _may_wait(send, error, since):
                    raise
            time.sleep(RETRY_SECONDS)

    def _finish(self, steps: Steps[T]) -> T:
        try:
            send = next(steps)
            while True:
                send = steps.send(self._send(send))
        except StopIteration as end:
            result: T = end.value
            return result

    def _stream(self, steps: StreamSteps[T]) -> Iterator[T]:
        step = next(steps, None)
        while step is not None:
            if isinstance(step, Emit):
                yield step.item
            step = _advance(steps, None if isinstance(step, Emit) else self._send(step))


class AsyncClient(_Base):
    """As `Client`, with calls to await and streams to read with `async for`."""

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.close()

    async def close(self) -> None:
        await self._http.aclose()

    @cached_property
    def _http(self) -> "httpx.AsyncClient":
        import ssl

        import httpx

        # Loading the certificates is most of what a client costs to make, and plain HTTP needs none.
        trust = (
            ssl.create_default_context() if self.url.startswith("https") else ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
        )
        timeout = httpx.Timeout(self.timeout, connect=CONNECT_SECONDS)
        return httpx.AsyncClient(verify=trust, timeout=timeout, trust_env=False)

    async def _send(self, send: Send) -> Any:
        import asyncio

        import httpx

        (target, headers, body), since = self._prepare(send), time.monotonic()
        while True:
            try:
                try:
                    response = await self._http.request(send.method, self.url + target, headers=headers, content=body)
                except httpx.RequestError as error:
                    raise self._unreachable(error) from None
                return self._read(response.status_code, response.content)
            except ApiError as error:
                if not _may_wait(send, error, since):
                    raise
            await asyncio.sleep(RETRY_SECONDS)

    async def _finish(self, steps: Steps[T]) -> T:
        try:
            send = next(steps)
            while True:
                send = steps.send(await self._send(send))
        except StopIteration as end:
            result: T = end.value
            return result

    async def _stream(self, steps: StreamSteps[T]) -> AsyncIterator[T]:
        step = next(steps, None)
        while step is not None:
            if isinstance(step, Emit):
                yield step.item
            step = _advance(steps, None if isinstance(step, Emit) else await self._send(step))


def _advance(steps: StreamSteps[T], answer: Any) -> Send | Emit[T] | None:
    try:
        return steps.send(answer)
    except StopIteration:
        return None

"""The `http` job group: call a URL within the worker's allow-list."""

import asyncio
from typing import Annotated, Any

import httpx
from pydantic import AfterValidator, Field, SecretStr

from ...timetable import parse_duration
from ...workers import Context, Fail, JobGroup
from ..support.configuration import all_named
from .allow_list import Allowance, Method, parse_url
from .exchange import RESERVED_HEADERS, RequestFailed, describe, follow

http = JobGroup("http", "Call URLs that the worker allows")


def _url(text: str) -> str:
    parse_url(text)
    return text


def _seconds(timeout: float | str) -> float:
    try:
        seconds = parse_duration(timeout) if isinstance(timeout, str) else timeout
    except ValueError as error:
        raise Fail(f"parameter 'timeout': {error}") from None
    if not seconds:
        raise Fail("parameter 'timeout': it must be more than 0s")
    return seconds


def _unreserved(headers: dict[str, Any]) -> dict[str, Any]:
    for name in headers:
        if name.lower() in RESERVED_HEADERS:
            raise ValueError(f"the job sets the header {name} itself; leave it out")
    return headers


# Under a pattern for its keys, a schema lets other keys through unchecked: a plain secret could be saved beneath one.
_NO_OTHER_NAMES = Field(json_schema_extra={"additionalProperties": False})

HeaderName = Annotated[str, Field(pattern=r"^[A-Za-z0-9!#$%&'*+.^_`|~-]+$")]
HeaderValue = Annotated[str, Field(pattern=r"^[^\x00-\x08\x0a-\x1f\x7f]*$")]
TimeoutText = Annotated[
    str, Field(pattern=r"^([0-9.]+ ?(ms|[wdhms]) ?)+$", json_schema_extra={"format": "jobfabric-duration"})
]


@http.job
async def request(
    ctx: Context,
    url: Annotated[
        str,
        Field(description="Beneath an [http.NAME] table on the worker", pattern=r"^[Hh][Tt][Tt][Pp][Ss]?://"),
        AfterValidator(_url),
    ],
    method: Method = "GET",
    headers: Annotated[dict[HeaderName, HeaderValue], _NO_OTHER_NAMES, AfterValidator(_unreserved)] = {},  # noqa: B006
    body: Annotated[str | dict[str, Any] | list[Any], Field(description="Text, or a value to send as JSON")] = "",
    expected_statuses: Annotated[
        list[Annotated[int, Field(ge=200, le=599)]], Field(description="What counts as success; if empty, any 2xx")
    ] = [],  # noqa: B006
    timeout: Annotated[
        Annotated[float, Field(gt=0)] | TimeoutText,
        Field(description="For the whole exchange: seconds, or such as 2m"),
    ] = "30s",
    secret_headers: Annotated[
        dict[HeaderName, SecretStr],
        Field(description="Each value is secret:NAME"),
        _NO_OTHER_NAMES,
        AfterValidator(_unreserved),
    ] = {},  # noqa: B006
    follow_redirects: Annotated[
        bool, Field(description="Go on to another page or host, and let its answer decide, though it be a login page")
    ] = False,
) -> dict[str, Any] | None:
    """Call a URL. The result has the status and the beginning of the answer."""
    all_headers = _merge_headers(headers, secret_headers)
    if isinstance(body, str):
        first = httpx.Request(method, parse_url(url), headers=all_headers, content=body)
    else:
        first = httpx.Request(method, parse_url(url), headers=all_headers, json=body)
    seconds = _seconds(timeout)
    allowances = all_named("http", Allowance, ctx.tenant)

    exchange = asyncio.ensure_future(follow(ctx, first, allowances, expected_statuses, follow_redirects))
    stop = asyncio.ensure_future(ctx.wait_for_stop())
    try:
        await asyncio.wait([exchange, stop], timeout=seconds, return_when=asyncio.FIRST_COMPLETED)
        if exchange.done():
            return exchange.result()
    finally:
        exchange.cancel()
        stop.cancel()
        await asyncio.gather(exchange, stop, return_exceptions=True)
    if ctx.stopping:
        return None
    raise RequestFailed(f"{describe(first)} took more than {seconds:g} s; raise `timeout` if that is usual")


def _merge_headers(headers: dict[str, str], secret_headers: dict[str, SecretStr]) -> httpx.Headers:
    # The answer is read as it was sent, since a small compressed one can unpack to any size.
    merged = httpx.Headers({"Accept-Encoding": "identity", "User-Agent": "jobfabric"}, encoding="utf-8")
    for name, value in headers.items():
        merged[name] = value.strip()
    for name, secret in secret_headers.items():
        merged[name] = secret.get_secret_value().strip()
        if not merged[name].isprintable():
            raise Fail(f"the secret for the header {name} holds a line break or control character; remove it")
    return merged

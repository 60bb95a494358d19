"""One request and its redirects, each checked against the allow-list."""

import contextlib
import ssl
from collections.abc import AsyncIterator
from typing import Any

import httpx

from ...broker.address import certificate_advice
from ...workers import Context, Fail
from ..support.configuration import verifying_context
from .allow_list import Allowance, origin, parse_url

_MAX_REDIRECTS = 5
_KEPT_BYTES = 8 * 1024
_AWAITED_BYTES = 16 * 2**20  # a longer answer is a download, and no report of work in progress
# `Host` would reach another site at an allowed address; the others decide where one request ends and the next begins.
RESERVED_HEADERS = {"host", "content-length", "transfer-encoding", "connection", "upgrade"}


class RequestFailed(Exception):
    """No answer, or not an expected one. That may pass, so the run's retries apply."""


async def follow(
    ctx: Context, outgoing: httpx.Request, allowances: list[Allowance], expected: list[int], anywhere: bool
) -> dict[str, Any]:
    """Send a request, follow its redirects, and give the job's result."""
    for _ in range(_MAX_REDIRECTS + 1):
        async with _send(outgoing, allowances) as response:
            status = response.status_code
            ctx.log.info(f"{describe(outgoing)}: {status}")
            if response.has_redirect_location and status not in expected:
                outgoing = _redirected(outgoing, status, response.headers["Location"], anywhere)
                continue
            text, truncated = await _read_beginning(response)
        if status in expected or (not expected and response.is_success):
            return {"status": status, "body": text, "truncated": truncated}
        ctx.log.error(text)
        wanted = " or ".join(map(str, expected)) or "2xx"
        raise RequestFailed(f"{describe(outgoing)} answered {status}, not {wanted}; the run's log has the answer")
    raise Fail(f"more than {_MAX_REDIRECTS} redirects, the last to {describe(outgoing)}; call the final URL directly")


@contextlib.asynccontextmanager
async def _send(outgoing: httpx.Request, allowances: list[Allowance]) -> AsyncIterator[httpx.Response]:
    allowance = next((entry for entry in allowances if entry.allows(outgoing.method, outgoing.url)), None)
    if allowance is None:
        raise Fail(
            f"{describe(outgoing)} is not on this worker's allow-list; "
            "add an [http.NAME] table with its `url` to the worker's configuration"
        )
    # Loading the authorities holds up the shared event loop for tens of milliseconds, and plain HTTP needs none.
    verify = verifying_context(allowance.ca_file) if outgoing.url.scheme == "https" else False
    try:
        # A bare transport takes no proxy or login from the worker's environment, and keeps no cookies.
        async with (
            httpx.AsyncHTTPTransport(verify=verify) as transport,
            contextlib.aclosing(await transport.handle_async_request(outgoing)) as response,
        ):
            yield response
    except (httpx.TransportError, ssl.SSLError) as error:  # httpx passes on a TLS alert that follows the handshake
        cause = str(error) or type(error).__name__
        raise RequestFailed(f"{describe(outgoing)} failed: {cause}{certificate_advice(cause)}") from None


def _redirected(previous: httpx.Request, status: int, location: str, anywhere: bool) -> httpx.Request:
    try:
        url = parse_url(str(previous.url.join(location)))
    except (ValueError, httpx.InvalidURL):
        raise Fail(f"{describe(previous)} redirects to something other than a plain HTTP address") from None
    becomes_get = status == 303 and previous.method != "HEAD"
    # Clients go on with a GET, whose success, at a login page or a new address, says nothing of the POST.
    drops_post = status in (301, 302) and previous.method == "POST"
    if drops_post or not (anywhere or (status != 303 and _is_same_page(previous.url, url))):
        remedy = "" if drops_post else ", or set `follow_redirects` if the answer from there decides"
        raise Fail(
            f"{describe(previous)} answered {status} with {url.copy_with(query=None, fragment=None)}, so it may "
            f"not have been carried out; correct `url` or the login, or put {status} in `expected_statuses` if that "
            f"means success{remedy}"
        )
    # Any header may hold a credential, so another origin gets only those that describe the request.
    kept = {"accept", "accept-encoding", "content-type", "user-agent"}
    if origin(url) == origin(previous.url):
        kept = set(previous.headers) - RESERVED_HEADERS
    if becomes_get:
        kept.discard("content-type")
    headers = [(name, value) for name, value in previous.headers.raw if name.decode().lower() in kept]
    if becomes_get:
        return httpx.Request("GET", url, headers=headers)
    return httpx.Request(previous.method, url, headers=headers, content=previous.content)


def _is_same_page(old: httpx.URL, new: httpx.URL) -> bool:
    """But for HTTPS and a closing slash. Any other page may be a login form, which answers 200 like the real one."""
    secured = (old.scheme, new.scheme) == ("http", "https") and old.raw_host == new.raw_host
    same_place = (old.path.rstrip("/"), old.params) == (new.path.rstrip("/"), new.params)
    # A server may answer a change by pointing at the very same URL, and must not get that change again.
    return same_place and (secured or (origin(old) == origin(new) and old.path != new.path))


async def _read_beginning(response: httpx.Response) -> tuple[str, bool]:
    """Wait for the end all the same: a server that writes as it works may stop working when its client hangs up."""
    content, size = b"", 0
    async for block in response.aiter_raw():
        content += block[: _KEPT_BYTES - len(content)]
        if (size := size + len(block)) > _AWAITED_BYTES:
            break
    return content.decode(response.encoding or "utf-8", "replace"), size > _KEPT_BYTES


def describe(outgoing: httpx.Request) -> str:
    # A query often holds a token.
    return f"{outgoing.method} {outgoing.url.copy_with(query=None, fragment=None)}"

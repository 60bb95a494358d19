"""Signing in: by a token, a one-time link or the identity provider, and on behalf of a terminal."""

import re
from contextlib import suppress
from typing import Annotated

from aiohttp.web import Request, Response
from pydantic import Field

from ....config.home import check_code
from ....scheduler.tokens import BadToken, People, ProviderError
from ....scheduler.tokens.people import PENDING_SECONDS
from ...api.callers import identify
from ...api.cookies import came_by_https, read_cookie, set_cookie, sign_in
from ...api.responses import HttpError, explain
from ...api.routes.sign_in import DIGEST
from ...api.routing import Router
from ...api.state import STATE
from ..remedies import without_commands
from ..rendering import redirect, render

router = Router(prefix="")

CALLBACK = "/sign-in/callback"
SPENT = "That link has been used, or is too old. Get a new one, or sign in below"
# Browsers read `//host` and `/\host` as another site, and skip white space in an address.
_OUR_ADDRESS = re.compile(r"/(?!/)[!-\[\]-~]{0,2000}")


def _ours(address: str) -> str:
    return address if _OUR_ADDRESS.fullmatch(address) else "/"


def _page(request: Request, wanted: str, why: str | None = None, status: int = 200) -> Response:
    context = {"next": wanted, "why": why and without_commands(why), "single_sign_on": bool(request.app[STATE].people)}
    return render(request, "sign_in.html", context, status)


async def _why_signed_out(request: Request) -> str | None:
    """None for a browser that is signed in."""
    try:
        await identify(request)
    except (BadToken, HttpError, ProviderError) as error:
        return str(explain(request, error)) if read_cookie(request) else ""
    return None


@router.get("/sign-in")
async def sign_in_page(request: Request, code: str = "", next: str = "/") -> Response:
    wanted = _ours(next)
    if not code or request.method == "HEAD":  # a link checker must not use the code up
        return _page(request, wanted, await _why_signed_out(request))
    response = redirect(wanted)
    try:
        await sign_in(request, response, code, code=True)
    except BadToken:
        if await _why_signed_out(request) is not None:
            return _page(request, wanted, SPENT, 401)
    return response


def _people(request: Request) -> People:
    if (people := request.app[STATE].people) is None:
        raise HttpError(404, "this server has no single sign-on")
    return people


def _cookie_for(state: str) -> str:
    """Several tabs may be signing in at once."""
    return f"jobfabric_pending_{state[:8]}"


@router.get("/sign-in/provider")
async def begin(request: Request, next: str = "/") -> Response:
    """A forged `Host` gains nothing, since the provider sends browsers only to the addresses that it has been given."""
    secure = came_by_https(request)
    try:
        url, state, kept = await _people(request).begin(f"http{'s' * secure}://{request.host}{CALLBACK}", _ours(next))
    except ProviderError as error:
        return _page(request, _ours(next), str(explain(request, error)), 503)
    response = redirect(url)
    response.set_cookie(
        _cookie_for(state), kept, max_age=PENDING_SECONDS, path=CALLBACK, secure=secure, httponly=True, samesite="lax"
    )
    return response


@router.get(CALLBACK, any_query=True)  # providers add parameters of their own
async def finish(
    request: Request, state: str = "", code: str = "", error: str = "", error_description: str = ""
) -> Response:
    people, wanted = _people(request), "/"
    try:
        pending = people.pending(state, request.cookies.get(_cookie_for(state), ""))
        wanted = pending.next
        if error or not code:
            why = f"{error} {error_description}".strip() or "it sent no code"
            raise BadToken(f"the identity provider did not sign you in: {why:.400}")
        response = redirect(wanted)
        secure = pending.redirect_uri.startswith("https:")
        set_cookie(request, response, await people.finish(pending, code), secure=secure)
    except (BadToken, ProviderError) as refusal:
        told = explain(request, refusal)
        response = _page(request, wanted, str(told), told.status)
    if _cookie_for(state) in request.cookies:
        response.del_cookie(_cookie_for(state), path=CALLBACK)
    return response


@router.get("/terminals/{digest}")
async def terminal(request: Request, digest: Annotated[str, Field(pattern=DIGEST)], done: bool = False) -> Response:
    """Where `jobfabric login` sends a person."""
    _people(request)
    with suppress(BadToken, HttpError):
        if (caller := await identify(request)).is_person:
            context = {"digest": digest, "code": check_code(digest), "done": done}
            return render(request, "terminal.html", context | {"name": caller.token.name, "mark": caller.mark})
    return await begin(request, f"/terminals/{digest}")

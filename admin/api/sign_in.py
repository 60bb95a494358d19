"""Signing a browser in and out."""

from fastapi import Request, Response

from ...config import answers as a
from ...scheduler import tokens
from .access import COOKIE, Caller, Viewer, caller_for, check_same_site
from .bodies import Fields, Text
from .errors import HttpError
from .responses import json_response
from .routing import Router

router = Router("access")


class SignInRequest(Fields):
    """Either a token, or the code of a one-time link."""

    token: Text | None = None
    code: Text | None = None


async def sign_in(request: Request, response: Response, *, token: str | None = None, code: str | None = None) -> Caller:
    """Give the response the cookie of a new sign-in, or raise `BadToken`."""
    if (token is None) == (code is None):
        raise HttpError(422, "give either a token or a code")
    scheduler = request.app.state.scheduler
    found, cookie = await tokens.open_sign_in(scheduler, (token or code or "").strip(), code=token is None)
    # Behind a proxy that ends TLS, only the browser's own word shows that it came by https.
    secure = request.url.scheme == "https" or request.headers.get("Origin", "").startswith("https:")
    response.set_cookie(COOKIE, cookie, tokens.COOKIE_SECONDS, secure=secure, httponly=True, samesite="lax")
    return caller_for(scheduler, found)


async def sign_out(request: Request, response: Response) -> None:
    if cookie := request.cookies.get(COOKIE):
        await tokens.close_sign_in(request.app.state.scheduler, cookie)
    response.delete_cookie(COOKIE, httponly=True)


@router.get("/me")
async def me(caller: Viewer) -> a.Identity:
    return caller.identity


@router.post("/sign-in-codes", status_code=201)
async def create_sign_in_code(caller: Viewer) -> a.SignInCode:
    """A code that signs one browser in with the caller's token, within ten minutes."""
    return await tokens.create_sign_in_code(caller.scheduler, caller.token)


@router.post("/session", status_code=204, openapi_extra={"security": []})
async def open_session(request: Request, body: SignInRequest) -> Response:
    """Sign a browser in: the answer sets the cookie. It needs the header `X-Requested-With`."""
    check_same_site(request)  # or another site could sign its visitors in as someone else
    response = json_response(None)
    await sign_in(request, response, token=body.token, code=body.code)
    return response


@router.delete("/session", status_code=204, openapi_extra={"security": []})
async def close_session(request: Request) -> Response:
    """Sign out. It needs the header `X-Requested-With`."""
    check_same_site(request)
    response = json_response(None)
    await sign_out(request, response)
    return response

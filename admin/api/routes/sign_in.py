"""Routes that tell callers who they are, and sign a browser in and out."""

from aiohttp.web import Request, Response

from ....config import answers as a
from ....config.enqueues import Text
from ....scheduler import tokens
from ..access import AnyRole, ScopedViewer, check_same_site, sign_in, sign_out
from ..bodies import Fields
from ..responses import HttpError
from ..routing import Router

router = Router("access")


class SignInRequest(Fields):
    """Either a token, or the code of a one-time link."""

    token: Text | None = None
    code: Text | None = None


@router.get("/me")
async def me(caller: AnyRole) -> a.Identity:
    return caller.identity


@router.post("/sign-in-codes", status_code=201)
async def create_sign_in_code(caller: ScopedViewer) -> a.SignInCode:
    """A code that signs one browser in with the caller's token, within ten minutes."""
    return await tokens.create_sign_in_code(caller.scheduler, caller.token)


@router.post("/session", status_code=204)
async def open_session(request: Request, body: SignInRequest) -> Response:
    """Sign a browser in: the answer sets the cookie. It needs the header `X-Requested-With`."""
    check_same_site(request)  # or another site could sign its visitors in as someone else
    if (body.token is None) == (body.code is None):
        raise HttpError(422, "give either a token or a code")
    response = Response(status=204)
    await sign_in(request, response, body.token or body.code or "", code=body.token is None)
    return response


@router.delete("/session", status_code=204)
async def close_session(request: Request) -> Response:
    """Sign out. It needs the header `X-Requested-With`."""
    check_same_site(request)
    response = Response(status=204)
    await sign_out(request, response)
    return response

"""Routes that tell callers who they are, and sign a browser in and out."""

from typing import Annotated

from aiohttp.web import Request, Response
from msgspec import Meta

from ....config import answers as a
from ....config.enqueues import Text
from ....scheduler import tokens
from ..access import AnyRole, ScopedViewer
from ..bodies import Fields
from ..callers import read_bearer
from ..cookies import check_same_site, sign_in, sign_out
from ..responses import HttpError
from ..routing import Router
from ..state import STATE

router = Router("access")


DIGEST = r"^[0-9a-f]{64}$"


class TerminalRequest(Fields):
    """The SHA-256 of the secret that the terminal will send as its token."""

    digest: Annotated[str, Meta(pattern=DIGEST, max_length=64)]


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


@router.get("/sign-in-methods")
async def sign_in_methods(request: Request) -> a.SignInMethods:
    return {"single_sign_on": request.app[STATE].people is not None}


@router.post("/terminal-sign-ins", status_code=204)
async def sign_in_terminal(caller: AnyRole, request: Request, body: TerminalRequest) -> None:
    """A person's browser confirms a `jobfabric login`."""
    if not caller.is_person or read_bearer(request):
        raise HttpError(422, "only a browser that is signed in through single sign-on can sign a terminal in")
    await tokens.admit_terminal(caller.scheduler, caller.token, body.digest)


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
    """Sign a terminal out, or a browser, which needs the header `X-Requested-With`."""
    response = Response(status=204)
    if secret := read_bearer(request):
        await tokens.close_sign_in(request.app[STATE].scheduler, secret)
    else:
        check_same_site(request)
        await sign_out(request, response)
    return response

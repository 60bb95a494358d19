"""A browser's sign-in cookie, and what shows that a request with it comes from a page of ours."""

from aiohttp import web

from ...scheduler import tokens
from .responses import HttpError
from .state import STATE

COOKIE = "jobfabric_session"  # how its name begins
KEPT_SECONDS = 30 * 86400  # longer than it works, so that whoever comes back can be told why they are signed out
SAME_SITE_HEADER = "X-Requested-With"  # a page of another site cannot add a header without our consent


def _name(request: web.Request) -> str:
    """Browsers share cookies among the ports of a host, where other fabrics may listen."""
    return f"{COOKIE}_{request.app[STATE].scheduler.name[:8]}"


def read_cookie(request: web.Request) -> str | None:
    return request.cookies.get(_name(request))


def came_by_https(request: web.Request) -> bool:
    """Behind a proxy that ends TLS and does not say so, only the browser's own word shows it."""
    headers = request.headers
    return (
        headers.get("X-Forwarded-Proto", "").partition(",")[0].strip() == "https"
        or headers.get("Origin", "").startswith("https:")
        or headers.get("Referer", "").startswith(f"https://{request.host}/")
    )


def set_cookie(request: web.Request, response: web.Response, secret: str, *, secure: bool) -> None:
    response.set_cookie(_name(request), secret, max_age=KEPT_SECONDS, secure=secure, httponly=True, samesite="lax")


async def sign_in(request: web.Request, response: web.Response, secret: str, *, code: bool) -> None:
    """Give the response the cookie for a token or a one-time code, or raise `BadToken`."""
    cookie = await tokens.open_sign_in(request.app[STATE].scheduler, secret.strip(), code=code)
    set_cookie(request, response, cookie, secure=came_by_https(request))


async def sign_out(request: web.Request, response: web.Response) -> None:
    if cookie := read_cookie(request):
        await tokens.close_sign_in(request.app[STATE].scheduler, cookie)
        response.del_cookie(_name(request), httponly=True)


def check_same_site(request: web.Request) -> None:
    """A browser sends its cookie with whatever request any page makes, so a change must show that it is ours."""
    headers = request.headers
    if site := headers.get("Sec-Fetch-Site"):
        ours = site == "same-origin"
    else:  # browsers send that header only to https and to localhost
        ours = "Origin" not in headers or headers["Origin"].partition("://")[2] == headers.get("Host")
    if not ours:
        raise HttpError(403, "this request comes from a page of another site")
    if not headers.get(SAME_SITE_HEADER):
        raise HttpError(403, f"a change by a signed-in browser needs the header `{SAME_SITE_HEADER}: jobfabric`")

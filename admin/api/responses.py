"""JSON answers, and the one shape of every error."""

import logging
from collections.abc import Iterable, Mapping

import msgspec
from aiohttp import web

from ...config import DefinitionError, Problem
from ...config import answers as a
from ...scheduler import Conflict, Forbidden, Gone, NotFound, Refused, StoreError
from ...scheduler.tokens import BadToken, ProviderError
from ...timetable import TimetableError
from .state import STATE

log = logging.getLogger(__name__)

CODES = {
    400: "malformed",
    401: "unauthorized",
    403: "forbidden",
    404: "not_found",
    405: "method_not_allowed",
    408: "timeout",
    409: "conflict",
    410: "gone",
    413: "too_large",
    422: "invalid",
    500: "internal",
    503: "unavailable",
}
_STATUSES = {BadToken: 401, Forbidden: 403, NotFound: 404, Conflict: 409, Gone: 410, Refused: 422, TimetableError: 422}
STATUS_HEADERS = {
    401: {"WWW-Authenticate": 'Bearer realm="jobfabric"'},
    503: {"Retry-After": "1"},
}
_METHODS = ("GET", "HEAD", "POST", "PUT", "PATCH", "DELETE")
_HEADERS = {"Content-Type": "application/json", "Cache-Control": "no-store", "X-Content-Type-Options": "nosniff"}


class HttpError(Exception):
    def __init__(self, status: int, message: str, problems: Iterable[Problem] = ()) -> None:
        super().__init__(message)
        self.status = status
        self.problems = list(problems)


EXPECTED: tuple[type[Exception], ...] = (
    HttpError,
    DefinitionError,
    web.HTTPClientError,
    StoreError,
    ProviderError,
    *_STATUSES,
)


def json_response(value: object, status: int = 200, headers: Mapping[str, str] | None = None) -> web.Response:
    return web.Response(
        body=msgspec.json.encode(value), status=status, headers={**_HEADERS, **headers} if headers else _HEADERS
    )


def explain(request: web.Request, error: Exception) -> HttpError:
    """Any exception, as its caller may be told of it."""
    match error:
        case HttpError():
            return error
        case DefinitionError():
            return HttpError(422, str(error), error.problems)
        case web.HTTPClientError():
            return HttpError(error.status, f"{error.reason}: {request.path[:200]!r}")
        case StoreError():  # its text names the database, and the caller may not even have a token
            if not request.app[STATE].scheduler.trouble:  # an outage that stops turns is in the log already
                log.warning("%s %s failed: %s", request.method, request.path[:200], error)
            return HttpError(503, "the scheduler cannot use its database just now, and its log says why; try again")
        case ProviderError():
            log.warning("cannot use the identity provider: %s", error)
            return HttpError(503, "the identity provider cannot be asked just now, and the log says why; try again")
    for kind, status in _STATUSES.items():
        if isinstance(error, kind):
            return HttpError(status, str(error), error.problems if isinstance(error, Refused) else ())
    log.error("%s %s failed", request.method, request.path[:200], exc_info=error)
    return HttpError(500, "the server failed, and its log says why")


def answer_error(request: web.Request, error: Exception) -> web.Response:
    told = explain(request, error)
    problems: list[a.Problem] = [{"path": list(path), "message": message} for path, message in told.problems]
    body: a.Failure = {"error": {"code": CODES.get(told.status, "error"), "message": str(told), "problems": problems}}
    response = json_response(body, told.status, STATUS_HEADERS.get(told.status))
    if isinstance(error, web.HTTPMethodNotAllowed):
        response.headers["Allow"] = ", ".join(method for method in _METHODS if method in error.allowed_methods)
    if told.status in (408, 500):
        response.force_close()
    return response

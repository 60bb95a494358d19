"""The one shape of every error."""

from collections.abc import Iterable, Mapping
from http import HTTPStatus

from fastapi import FastAPI, Request, Response
from fastapi.exceptions import RequestValidationError
from starlette.exceptions import HTTPException

from ...config import DefinitionError, Problem
from ...config import answers as a
from ...config.problems import describe
from ...scheduler import Conflict, Gone, NotFound, Refused, StoreError
from ...scheduler.tokens import BadToken
from ...timetable import TimetableError
from .responses import json_response

CODES = {
    400: "malformed",
    401: "unauthorized",
    403: "forbidden",
    404: "not_found",
    405: "method_not_allowed",
    409: "conflict",
    410: "gone",
    413: "too_large",
    422: "invalid",
    500: "internal",
    503: "unavailable",
}
_STATUSES = {BadToken: 401, NotFound: 404, Conflict: 409, Gone: 410, Refused: 422, TimetableError: 422}
_HEADERS = {401: {"WWW-Authenticate": "Bearer"}, 503: {"Retry-After": "1"}}


class HttpError(Exception):
    def __init__(self, status: int, message: str, problems: Iterable[Problem] = ()) -> None:
        super().__init__(message)
        self.status = status
        self.problems = list(problems)


EXPECTED: tuple[type[Exception], ...] = (
    HttpError,
    DefinitionError,
    RequestValidationError,
    HTTPException,
    StoreError,
    *_STATUSES,
)


def explain(request: Request, error: Exception) -> HttpError:
    """Any exception, as its caller may be told of it."""
    match error:
        case HttpError():
            return error
        case DefinitionError():
            return HttpError(422, str(error), error.problems)
        case RequestValidationError():
            problems = [Problem(tuple(map(str, each["loc"][1:])), each["msg"]) for each in error.errors()]
            return HttpError(422, describe(problems), problems)
        case HTTPException():
            return HttpError(error.status_code, f"{HTTPStatus(error.status_code).phrase}: {request.url.path[:200]!r}")
        case StoreError():  # its text names the database, and the caller may not even have a token
            return HttpError(503, "the scheduler cannot use its database just now, and its log says why; try again")
    for kind, status in _STATUSES.items():
        if isinstance(error, kind):
            return HttpError(status, str(error))
    return HttpError(500, "the server failed, and its log says why")


async def answer_error(request: Request, error: Exception) -> Response:
    told = explain(request, error)
    problems: list[a.Problem] = [{"path": list(path), "message": message} for path, message in told.problems]
    body: a.Failure = {"error": {"code": CODES.get(told.status, "error"), "message": str(told), "problems": problems}}
    headers: Mapping[str, str] | None = error.headers if isinstance(error, HTTPException) else _HEADERS.get(told.status)
    return json_response(body, told.status, headers)


def handle_errors(app: FastAPI) -> None:
    for kind in (*EXPECTED, Exception):
        app.add_exception_handler(kind, answer_error)

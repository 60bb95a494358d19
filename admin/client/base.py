"""What the two clients share: all of a request but its sending."""

import time
from collections.abc import Iterator
from contextlib import contextmanager
from copy import copy
from typing import Any, NamedTuple, Protocol
from urllib.parse import urlsplit

import msgspec

from ...config.answers import Enqueued
from ...config.problems import Problem
from .calls import Calls
from .calls.steps import Request, to_json, to_query
from .discovery import find_setting, find_token, find_url, is_loopback
from .errors import ApiError, Unreachable

CONNECT_SECONDS = 5.0
IDLE_SECONDS = 4.0  # a proxy may close a connection after five, and a request must not cross with that
OUTAGE_SECONDS = 30.0  # for a server that restarts while it is being followed
REPEAT_SECONDS = 0.5
SMALL_BODY_BYTES = 1024 * 1024
BATCH_RUNS = 100
_REFUSALS = (400, 403, 404, 409, 413, 422)  # nothing was enqueued, and one run may be to blame


class Secret(Protocol):
    """Such as pydantic's `SecretStr`."""

    def get_secret_value(self) -> str: ...


class HttpRequest(NamedTuple):
    method: str
    target: str  # the path and the query
    headers: dict[str, str]
    body: bytes | None
    timeout: float  # for the answer


class Outage:
    """How long one request has been failing. It counts from the first failure, which may end a long poll."""

    def __init__(self) -> None:
        self._began_at: float | None = None

    def may_pass(self, error: ApiError) -> bool:
        if self._began_at is None:
            self._began_at = time.monotonic()
        away = isinstance(error, Unreachable) or error.status in (502, 503, 504)
        return away and time.monotonic() - self._began_at < OUTAGE_SECONDS


class _Answer(Protocol):
    """A future, of a thread or of a task."""

    def done(self) -> bool: ...
    def set_result(self, result: Enqueued | None, /) -> None: ...
    def set_exception(self, exception: BaseException, /) -> None: ...


class Batch:
    """Single enqueues that were asked for at the same moment, and travel in one request.

    Each caller is answered as if it had asked alone. The server takes all runs of a request or none, so after a refusal
    each is told, by None, to ask again by itself.
    """

    def __init__(self, tenant: str | None) -> None:
        self.answers: dict[_Answer, msgspec.Raw | None] = {}
        self._tenant = tenant
        self._open = True

    def takes(self, tenant: str | None) -> bool:
        return self._open and tenant == self._tenant and len(self.answers) < BATCH_RUNS

    def add(self, request: Request, answer: _Answer) -> None:
        self.answers[answer] = request.run

    def close(self) -> Request:
        """Gives the request for those callers that have not been cancelled."""
        self._open = False
        self.answers = {answer: run for answer, run in self.answers.items() if not answer.done()}
        return Request("POST", "runs", {"tenant": self._tenant}, {"runs": list(self.answers.values())})

    def share(self, enqueued: Enqueued) -> None:
        for answer, run_id in zip(self.answers, enqueued["runs"], strict=True):
            if not answer.done():
                answer.set_result({"runs": [run_id]})

    @contextmanager
    def sharing_errors(self) -> Iterator[None]:
        try:
            yield
        except Exception as error:
            again = isinstance(error, ApiError) and error.status in _REFUSALS and len(self.answers) > 1
            for answer in self._unanswered():
                if again:
                    answer.set_result(None)
                else:
                    answer.set_exception(copy(error))

    def abandon(self) -> None:
        """Called however the sending ended, so that no caller waits for a sender that was interrupted."""
        self._open = False
        for answer in self._unanswered():
            why = "the request was interrupted; the change may have been made, so look before you repeat it"
            answer.set_exception(Unreachable(why))

    def _unanswered(self) -> list[_Answer]:
        return [answer for answer in self.answers if not answer.done()]


class BaseClient(Calls):
    def __init__(
        self,
        url: str | None = None,
        token: str | Secret | None = None,
        tenant: str | None = None,
        *,
        timeout: float = 300.0,
    ) -> None:
        """What is left out comes from JOBFABRIC_URL, JOBFABRIC_TOKEN and JOBFABRIC_TENANT, else the local server."""
        self.url = find_url(url)
        self.tenant = tenant or find_setting("TENANT")
        self.timeout = timeout
        self._token = find_token(
            token if token is None or isinstance(token, str) else token.get_secret_value(), self.url
        )
        parts = urlsplit(self.url)
        self._origin, self._prefix, self._secure = (
            f"{parts.scheme}://{parts.netloc}",
            parts.path,
            parts.scheme == "https",
        )
        self._places: dict[Any, Any] = {}  # the connections of each process or event loop that uses this client

    def _encode(self, request: Request) -> HttpRequest:
        query = to_query({"tenant": self.tenant, **request.query})
        target = f"{self._prefix}/api/v1/{request.path}" + (f"?{query}" if query else "")
        self._token = self._token or find_token(None, self.url)  # a local server may have started since
        headers = {"Authorization": f"Bearer {self._token}"} if self._token else {}
        body = None
        if request.body is not None:
            headers["Content-Type"] = "application/json"
            body = to_json(request.body)
        # A long poll asks the server to hold its answer back, and that time is no sign of trouble.
        return HttpRequest(request.method, target, headers, body, self.timeout + request.query.get("wait", 0))

    def _decode(self, status: int, body: bytes) -> Any:
        if status == 204:
            return None
        try:
            answer = msgspec.json.decode(body)
            if 200 <= status < 300:
                return answer
            error = answer["error"]
            problems = [Problem(tuple(each["path"]), each["message"]) for each in error["problems"]]
            failure = ApiError(error["message"], status, error["code"], problems)
        except (ValueError, LookupError, TypeError):
            failure = ApiError(f"{self.url} answered with HTTP {status}, and not as jobfabric does", status, "foreign")
        raise failure

    def _not_connected(self, cause: str) -> Unreachable:
        remedy = "start it with `jobfabric serve`, or set" if is_loopback(self.url) else "check"
        return Unreachable(f"cannot reach the server at {self.url}: {cause}; {remedy} JOBFABRIC_URL")

    def _not_answered(self, request: HttpRequest, *, timed_out: bool = False, cause: str = "") -> Unreachable:
        cause = cause or (f"within {request.timeout:g}s" if timed_out else "before the connection ended")
        doubt = "" if request.method == "GET" else "; the change may have been made, so look before you repeat it"
        return Unreachable(f"the server at {self.url} gave no answer {cause}{doubt}")

"""Why a call failed."""

from collections.abc import Sequence

from ...config.problems import Problem


class ApiError(Exception):
    """The server refused a call. `status` is the HTTP status, or 0 if no answer came."""

    def __init__(self, message: str, status: int = 0, code: str = "", problems: Sequence[Problem] = ()) -> None:
        super().__init__(message)
        self.status = status
        self.code = code
        self.problems = list(problems)


class Unreachable(ApiError, ConnectionError):
    """No answer came from the server. If the call was a change, it may or may not have been made."""

    def __init__(self, message: str) -> None:
        super().__init__(message, code="unreachable")

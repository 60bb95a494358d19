"""Why the scheduler did not do what was asked. Each text is fit to show to whoever asked."""

from collections.abc import Iterable

from ..config.problems import Problem
from ..timetable import nearest


class Refused(ValueError):
    """The request is wrong, and nothing of it was done."""

    def __init__(self, message: str, field: str | None = None, problems: Iterable[Problem] = ()) -> None:
        """With the `field` of the request that is at fault, or several `problems`, a form can show it in its place."""
        super().__init__(message)
        self.problems = [Problem((field,), message)] if field else list(problems)


class NotFound(Refused):
    """The request names something that does not exist."""


def unknown_job(name: str, known: Iterable[str]) -> NotFound:
    remedy = nearest(name, known) or "; `job list` shows those that there are"
    return NotFound(f"there is no job {name!r}{remedy}")


class Forbidden(Refused):
    """The request goes beyond what its token reaches."""


class Conflict(Refused):
    """The request does not fit the present state of what it names."""


class Gone(Refused):
    """The request names something that is no longer kept."""


class StoreError(ConnectionError):
    """The database cannot be used just now. The text is one line and holds no password."""


class Contention(StoreError):
    """A transaction gave way to another. Nothing of it was committed, and it can be tried again at once."""


class IdTaken(Exception):
    """A transaction stored a row under a key that was taken. Nothing of it was committed."""

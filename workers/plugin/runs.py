"""What a typed call gives: a run, whose result can be waited for."""

import asyncio
from typing import TYPE_CHECKING, Generic, TypeVar

from .durations import Duration, to_seconds
from .enqueues import Callee
from .places import Place

if TYPE_CHECKING:
    from ...config.answers import RunDetail

T_co = TypeVar("T_co", covariant=True)


class RunFailed(Exception):
    """A run ended in another state than `succeeded`. `run` is all that the API says of it."""

    def __init__(self, run: "RunDetail") -> None:
        super().__init__(run)
        self.run = run
        self.state, self.reason = run["state"], run["reason"]
        if run["stack"]:
            self.add_note(run["stack"].rstrip())

    def __str__(self) -> str:
        return f"run {self.run['id']} ended as {self.state}" + (f": {self.reason}" if self.reason else "")


class NoSuchRun(LookupError):
    """The fabric has no run with this id."""


class NotCommitted(RuntimeError):
    """The transaction in which a run was enqueued is still open, or was rolled back."""


class Run(Generic[T_co]):
    """One run of a job. Keep its `id`, and `job.get_run(id)` gives it again in any process."""

    __slots__ = ("_job", "_place", "id")

    def __init__(self, run_id: str, job: Callee, place: Place) -> None:
        self.id = run_id
        self._job = job
        self._place = place

    def __repr__(self) -> str:
        return f"<Run {self.id}>"

    def result(self, timeout: Duration | None = None) -> T_co:
        """Wait for the run to finish, and give what its job returned. Raises `RunFailed` or `TimeoutError`."""
        return self._result(self._place.wait(self.id, None if timeout is None else to_seconds(timeout)))

    async def aresult(self, timeout: Duration | None = None) -> T_co:
        seconds = None if timeout is None else to_seconds(timeout)
        # The place's own limit speaks first. This one is for a fabric that does not answer at all.
        async with asyncio.timeout(None if seconds is None else seconds + 1):
            return self._result(await self._place.await_(self.id, seconds))

    def details(self) -> "RunDetail":
        """The run as it is now: its state, progress, attempts and so on, in the keys of the API."""
        return self._found(self._place.find(self.id))

    async def adetails(self) -> "RunDetail":
        return self._found(await self._place.afind(self.id))

    def _found(self, run: "RunDetail | None") -> "RunDetail":
        if run is None or run["job"] != self._job.name:
            raise NoSuchRun(f"{self._job.name} has no run {self.id!r}; it may be of another tenant, or no longer kept")
        return run

    def _result(self, found: "RunDetail | None") -> T_co:
        run = self._found(found)
        if run["state"] != "succeeded":
            raise RunFailed(run)
        result: T_co = self._job.read_result(run["result"])
        return result

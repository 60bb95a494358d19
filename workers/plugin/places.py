"""Where a typed call goes: to the API, over a running job's own link, into a transaction, or to a test's catcher."""

import asyncio
import contextlib
import functools
import os
import time
from abc import ABC, abstractmethod
from collections.abc import Awaitable, Callable, Iterator, Sequence
from contextlib import AbstractContextManager
from contextvars import ContextVar
from math import inf
from typing import TYPE_CHECKING, Any, NoReturn, Protocol

from ...broker.messages import Batch, Enqueue
from .context import RunningAttempt
from .enqueues import Call

if TYPE_CHECKING:
    from ...admin import AsyncClient, Client
    from ...config.answers import RunDetail

FIRST_PAUSE = 0.002
LONGEST_PAUSE = 0.5

current: ContextVar[Any] = ContextVar("jobfabric_attempt", default=None)  # the attempt whose code is running


class Place(ABC):
    """Takes enqueues, and says what became of them."""

    @abstractmethod
    def enqueue(self, call: Call) -> str: ...

    @abstractmethod
    async def aenqueue(self, call: Call) -> str: ...

    @abstractmethod
    def find(self, run_id: str) -> "RunDetail | None":
        """The run as it is now, or None if the fabric has no such run."""

    @abstractmethod
    async def afind(self, run_id: str) -> "RunDetail | None": ...

    def wait(self, run_id: str, timeout: float | None) -> "RunDetail | None":
        """The run once it has finished, or None if there is none. Raises TimeoutError."""
        pause = pauses(run_id, timeout)
        while (run := self.find(run_id)) and not run["finished_at"]:
            time.sleep(next(pause))
        return run

    async def await_(self, run_id: str, timeout: float | None) -> "RunDetail | None":
        pause = pauses(run_id, timeout)
        while (run := await self.afind(run_id)) and not run["finished_at"]:
            await asyncio.sleep(next(pause))
        return run


def pauses(run_id: str, timeout: float | None) -> Iterator[float]:
    """Growing pauses between two looks at a run. Raises TimeoutError once the time is up."""
    deadline = time.monotonic() + (inf if timeout is None else timeout)

    def growing(pause: float) -> Iterator[float]:
        while (left := deadline - time.monotonic()) > 0:
            yield min(pause, left)
            pause = min(1.5 * pause, LONGEST_PAUSE)
        raise TimeoutError(f"run {run_id} has not finished after {timeout:g}s")

    return growing(FIRST_PAUSE)


class Server(Place):
    """The HTTP API. What is left out is found as `Client()` finds it."""

    def __init__(self, url: str | None, token: str | None, tenant: str | None) -> None:
        self._arguments = url, token, tenant

    @functools.cached_property
    def _client(self) -> "Client":
        from ...admin import Client

        return Client(*self._arguments)

    @functools.cached_property
    def _async_client(self) -> "AsyncClient":
        from ...admin import AsyncClient

        return AsyncClient(*self._arguments)

    def enqueue(self, call: Call) -> str:
        return self._client.enqueue(call.job, call.params, **call.options)

    async def aenqueue(self, call: Call) -> str:
        return await self._async_client.enqueue(call.job, call.params, **call.options)

    def find(self, run_id: str) -> "RunDetail | None":
        with _unless_unknown():
            return self._client.run(run_id)
        return None

    async def afind(self, run_id: str) -> "RunDetail | None":
        with _unless_unknown():
            return await self._async_client.run(run_id)
        return None

    def wait(self, run_id: str, timeout: float | None) -> "RunDetail | None":
        with _unless_unknown():
            return self._client.wait(run_id, timeout)
        return None

    async def await_(self, run_id: str, timeout: float | None) -> "RunDetail | None":
        with _unless_unknown():
            return await self._async_client.wait(run_id, timeout)
        return None


@contextlib.contextmanager
def _unless_unknown() -> Iterator[None]:
    from ...admin import ApiError

    try:
        yield
    except ApiError as error:
        if error.code != "not_found":
            raise


class WithinJob(Place):
    """The link of a running job to its worker, which needs no address and no token."""

    def __init__(self, attempt: RunningAttempt) -> None:
        self._attempt = attempt

    def enqueue(self, call: Call) -> str:
        return self._send(call)[0]

    async def aenqueue(self, call: Call) -> str:
        run_id, catch_up = self._send(call)
        if catch_up:
            await catch_up()
        return run_id

    def find(self, run_id: str) -> "RunDetail | None":
        return self._attempt.look_up(run_id, None)

    async def afind(self, run_id: str) -> "RunDetail | None":
        return await self._attempt.alook_up(run_id)

    def wait(self, run_id: str, timeout: float | None) -> "RunDetail | None":
        pause, deadline = pauses(run_id, timeout), None if timeout is None else time.monotonic() + timeout
        while (run := self._attempt.look_up(run_id, deadline)) and not run["finished_at"]:
            time.sleep(next(pause))
        return run

    def _send(self, call: Call) -> tuple[str, Callable[[], Awaitable[object]] | None]:
        start = self._attempt.start
        request = Enqueue(start.run, start.binding, **call.fields(self._attempt.now()))
        return request.id, self._attempt.enqueue(request)


# What `integrations/` provides, which knows SQL and the frameworks.


class Courier(Protocol):
    """The way from an outbox to the schedulers."""

    def send(self, batch: Batch) -> int:
        """Gives the batch's number. It may never arrive."""

    def stored(self, numbers: Sequence[int], timeout: float) -> int | None:
        """Wait for a scheduler to have committed any of these batches, and give its number."""


class Outbox(Protocol):
    """The table in an application's database that holds runs from their commit until a worker carries them over."""

    def within(self, connection: Any, after: Callable[[], Place]) -> Place:
        """The place for an enqueue in this connection's transaction. `after` gives the one that will know the run."""

    def before(self, place: Place) -> Place:
        """The same place, but a run that still lies in this outbox counts as waiting."""

    def carry(self, groups: Sequence[str], courier: Courier) -> NoReturn: ...


class Framework(Protocol):
    """A framework that keeps its own connections and transactions, so that the application need not name them."""

    @property
    def outboxes(self) -> Sequence[Outbox]: ...

    def transaction(self) -> Any:
        """The connection on which this thread has a transaction open, if any."""

    async def atransaction(self) -> Any: ...

    def outbox_of(self, connection: Any) -> Outbox | None:
        """None if the connection is not the framework's."""

    def around_run(self) -> AbstractContextManager[None]:
        """What a worker does around each run, outside of any group's own `around`."""


class Surroundings:
    """What this process is part of, as far as that decides where its calls go."""

    def __init__(self) -> None:
        self.framework: Framework | None = None
        # The address, token and tenant of each fabric in this process.
        self.embedded: list[tuple[str, str, str | None]] = []
        self.in_worker = False  # it is one of a worker's processes
        self.sole_attempt: Callable[[], RunningAttempt | None] = lambda: None  # the owner of all its threads

    def attempt(self) -> RunningAttempt | None:
        attempt: RunningAttempt | None = current.get()
        return (self.sole_attempt() or attempt) if attempt is None or attempt.ended else attempt

    def place(self, tenant: str | None) -> Place:
        """For a call that is made in no transaction."""
        if attempt := self.attempt():
            return WithinJob(attempt)
        if self.in_worker:
            raise RuntimeError(
                "this code is part of no run, so it cannot enqueue or look at runs; "
                "do so in a job, and start its threads with asyncio.to_thread if it is async"
            )
        if self.embedded:
            url, token, own = self.embedded[-1]
            return _server(url, token, tenant or own, _settings())
        return _server(None, None, tenant, _settings())


def _settings() -> tuple[str | None, ...]:
    return tuple(map(os.environ.get, _CLIENT_VARIABLES))


_CLIENT_VARIABLES = [f"JOBFABRIC_{name}" for name in ("URL", "TOKEN", "TENANT", "HOME", "LISTEN")]


@functools.lru_cache(maxsize=256)
def _server(url: str | None, token: str | None, tenant: str | None, settings: object) -> Server:
    """Kept for its connections, for as long as the settings stay the same."""
    return Server(url, token, tenant)


surroundings = Surroundings()

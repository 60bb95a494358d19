"""What a running job can know and do."""

import logging
import re
from collections.abc import AsyncIterator, Awaitable, Callable, Generator, Iterator, Mapping
from datetime import UTC, date, datetime, timedelta
from typing import TYPE_CHECKING, Any, Literal, NamedTuple, Protocol, Unpack

import msgspec
from pydantic import SecretStr

from ...broker.messages import JOB_NAME, MAX_RESULTS_BYTES, Enqueue, Start, enqueued_run_id
from ...config.enqueues import EnqueueOptions
from ...timetable import Calendar
from ..common.outcomes import StopCause
from .durations import Duration, to_seconds
from .enqueues import Callee, RunId, check_options, job_name, make_call
from .errors import Fail
from .secrets import PREFIX, SecretsRead

if TYPE_CHECKING:
    from ...config.answers import RunDetail

_LONGEST_WAIT = 10**9  # seconds


class RunningAttempt(Protocol):
    """What a context needs from the process that runs its job."""

    start: Start
    ended: bool
    stop: StopCause | None
    secrets: SecretsRead

    @property
    def ends_at(self) -> float | None: ...
    @property
    def state(self) -> Any: ...
    @property
    def logger(self) -> logging.Logger: ...
    def now(self) -> float: ...
    def calendar(self) -> Calendar | None: ...
    def known_job(self, name: str) -> Callee | None: ...
    def read_secret(self, name: str) -> SecretStr: ...
    def report_progress(self, fraction: float, note: str | None) -> None: ...
    def enqueue(self, request: Enqueue) -> Callable[[], Awaitable[object]] | None: ...
    def flush(self) -> bool | Awaitable[bool]: ...
    def look_up(self, run_id: str, deadline: float | None, children: str | None = None) -> "RunDetail | None": ...
    async def alook_up(self, run_id: str, children: str | None = None) -> "RunDetail | None": ...
    def stopping(self) -> bool: ...
    def wait_for_stop(self, timeout: float | None) -> bool | Awaitable[bool]: ...


class Child(NamedTuple):
    id: str
    job: str
    state: str
    reason: str | None
    result: Any


class Children:
    """The runs that the parent enqueued, and theirs. Iterating reads them a page at a time, also with `async for`."""

    def __init__(self, attempt: RunningAttempt, parent: str) -> None:
        self._attempt, self._parent = attempt, parent

    def counts(self) -> dict[str, int]:
        """How many are in each state."""
        return dict(self._known(self._attempt.look_up(self._parent, None))["children"])

    async def acounts(self) -> dict[str, int]:
        return dict(self._known(await self._attempt.alook_up(self._parent))["children"])

    def __iter__(self) -> Iterator[Child]:
        cursor = ""
        while cursor is not None:
            page = self._known(self._attempt.look_up(self._parent, None, cursor))
            yield from (Child(**each) for each in page["items"])
            cursor = page["next_cursor"]

    async def __aiter__(self) -> AsyncIterator[Child]:
        cursor = ""
        while cursor is not None:
            page = self._known(await self._attempt.alook_up(self._parent, cursor))
            for each in page["items"]:
                yield Child(**each)
            cursor = page["next_cursor"]

    def _known(self, found: object) -> Any:
        if found is None:
            raise LookupError(f"run {self._parent} is no longer retained, so its children cannot be found")
        return found


class _Done:
    """What a call gives when there is nothing to wait for, so that it may be awaited or not."""

    def __await__(self) -> Generator[Any, None, None]:
        yield from ()


class Context:
    """Passed to a job that has a parameter of this type. Its methods work in `def` and `async def` jobs alike."""

    __slots__ = ("_attempt", "_results", "_start")

    def __init__(self, attempt: RunningAttempt) -> None:
        self._attempt = attempt
        self._start = attempt.start
        self._results: dict[str, Any] | None = None

    @property
    def run_id(self) -> str:
        return self._start.run_id

    @property
    def attempt(self) -> int:
        """1 for the first try."""
        return self._start.attempt

    @property
    def tenant(self) -> str:
        return self._start.tenant

    @property
    def schedule(self) -> str | None:
        return self._start.schedule

    @property
    def trigger(self) -> str:
        return self._start.trigger

    @property
    def planned_at(self) -> datetime:
        """In UTC. Retries, reruns and backfills keep it."""
        return datetime.fromtimestamp(self._start.planned_at, UTC)

    @property
    def business_date(self) -> date:
        """The local day that the firing belongs to."""
        return date.fromisoformat(self._start.business_date)

    @property
    def last_success(self) -> datetime | None:
        """The planned time of the schedule's latest successful run."""
        return _instant(self._start.last_success)

    @property
    def results(self) -> dict[str, Any]:
        """For each step that the schedule names in `after`, its result for this firing. For an enqueue's, by id."""
        if self._start.results is None:
            limit = f"{MAX_RESULTS_BYTES // 2**20} MiB"
            raise Fail(f"the results of the steps in `after` are over {limit} in all; have them return references")
        if self._results is None:
            self._results = {name: msgspec.json.decode(result) for name, result in self._start.results.items()}
        return self._results

    @property
    def ends_at(self) -> datetime | None:
        """When the job will be asked to stop: at the end of its window, or of its max runtime."""
        return _instant(self._attempt.ends_at)

    @property
    def state(self) -> Any:
        """The value of the group's lifespan."""
        return self._attempt.state

    @property
    def log(self) -> "logging.LoggerAdapter[logging.Logger]":
        """Writes to the run's log, from any thread."""
        return logging.LoggerAdapter(self._attempt.logger, {"jobfabric_attempt": self._attempt})

    @property
    def stopping(self) -> bool:
        """The job has been asked to stop, and will be killed after its grace period."""
        return self._attempt.stopping()

    @property
    def shutting_down(self) -> bool:
        """The stop comes from the worker's shutdown, and not from a person or a time limit."""
        return self._attempt.stopping() and self._attempt.stop is StopCause.SHUTDOWN

    def previous_open_day(self, day: date | None = None) -> date | None:
        """The last open day of the schedule's calendar before `day`, by default the business date."""
        day, calendar = day or self.business_date, self._attempt.calendar()
        return calendar.previous_open(day) if calendar else day - timedelta(days=1)

    def next_open_day(self, day: date | None = None) -> date | None:
        """The first open day of the schedule's calendar after `day`, by default the business date."""
        day, calendar = day or self.business_date, self._attempt.calendar()
        return calendar.next_open(day) if calendar else day + timedelta(days=1)

    def add_open_days(self, day: date, n: int) -> date | None:
        """The nth open day of the schedule's calendar after `day`, as for T+2. A negative `n` counts back."""
        calendar = self._attempt.calendar()
        return calendar.add_open_days(day, n) if calendar else day + timedelta(days=n)

    def secret(self, name: str) -> SecretStr:
        """A secret that the worker holds for this tenant and group. From now on it is masked in the run's records."""
        return self._attempt.read_secret(name.removeprefix(PREFIX))

    def progress(self, done: float, total: float | str | None = None, note: str | None = None) -> Awaitable[None]:
        """Show how far the run is: `progress(0.4)`, `progress(40, 100)`, either with a note."""
        if isinstance(total, str):
            total, note = None, total
        fraction = done if total is None else done / total if total else 1.0
        self._attempt.report_progress(min(1.0, max(0.0, float(fraction))), str(note) if note else None)
        return _Done()

    def enqueue(
        self, job: Callee | str, params: Mapping[str, Any] | None = None, **options: Unpack[EnqueueOptions]
    ) -> RunId:
        """Ask for a run in this tenant, and give its id. The same `key` always gives the same run.

        It is committed before this run's outcome is, but not by the time this returns: see `flush`.
        """
        return self._enqueue(job, params, options, None)

    def then(
        self,
        job: Callee | str,
        params: Mapping[str, Any] | None = None,
        *,
        always: bool = False,
        **options: Unpack[EnqueueOptions],
    ) -> RunId:
        """Ask for a run that follows this one, all that it enqueues, and theirs. With `always`, however they end."""
        if options.get("replace"):
            raise ValueError("a run that waits for others cannot replace one; leave out replace")
        return self._enqueue(job, params, options, "always" if always else "succeeded")

    @property
    def children(self) -> Children:
        """In a run that `then` has made: the runs that it has followed."""
        if self._start.follows is None:
            raise RuntimeError("only a run that ctx.then has made has ctx.children")
        return Children(self._attempt, self._start.follows)

    def _enqueue(
        self,
        job: Callee | str,
        params: Mapping[str, Any] | None,
        options: Mapping[str, Any],
        then: Literal["succeeded", "always"] | None,
    ) -> RunId:
        attempt, name = self._attempt, job_name(job)
        known = attempt.known_job(name) if isinstance(job, str) else job
        if known and (known.connection is not None or known.tenant):
            raise ValueError(f"ctx.enqueue takes no connection and no tenant; call the `enqueue` of {name} itself")
        checked = known.options if known else {}
        call = make_call(name, known, params, check_options(options, checked) if options else checked, attempt.secrets)
        request = Enqueue(self._start.run, self._start.binding, then=then, **call.fields(attempt.now()))
        run_id = RunId(request.id)
        if wait := attempt.enqueue(request):
            run_id.wait = wait
        return run_id

    def signal(self, name: str, day: date | str | None = None) -> Awaitable[object]:
        """Give a signal for a business date, by default this run's. It is committed as an enqueue is."""
        day = self.business_date if day is None else date.fromisoformat(day) if isinstance(day, str) else day
        if isinstance(day, datetime) or not isinstance(day, date):
            raise TypeError(f"a signal is for a date, not for {day!r}")
        if not re.fullmatch(JOB_NAME, job := f"signal/{name}"):
            raise ValueError(f"{name!r} is no signal's name; use lower-case letters, digits, - and _")
        self._attempt.enqueue(
            Enqueue(self._start.run, self._start.binding, enqueued_run_id(job, None), job, signal_for=day)
        )
        return _Done()

    def flush(self) -> Any:
        """Wait until every run enqueued so far is committed. In an `async def` job, await it."""
        return self._attempt.flush()

    def wait_for_stop(self, timeout: Duration | None = None) -> Any:
        """Wait until the job is asked to stop, and tell whether it was. In an `async def` job, await it."""
        if isinstance(timeout, timedelta):
            timeout = timeout.total_seconds()
        elif isinstance(timeout, str):
            timeout = to_seconds(timeout)
        # The time left until an instant may be negative, and locks take no infinite timeout.
        return self._attempt.wait_for_stop(None if timeout is None else min(max(0, timeout), _LONGEST_WAIT))


def _instant(seconds: float | None) -> datetime | None:
    return None if seconds is None else datetime.fromtimestamp(seconds, UTC)

"""One attempt, in the process that runs its code. Workers and `run_job` both run jobs through this."""

import asyncio
import functools
import itertools
import logging
import sys
import threading
import time
from collections.abc import Awaitable, Callable, Coroutine, Iterator, Mapping
from typing import TYPE_CHECKING, Any, Protocol

import msgspec
from pydantic import SecretStr

from ...broker.messages import (
    MAX_ID_CHARS,
    MAX_LOG_BYTES,
    MAX_REASON_CHARS,
    NO_PARAMS,
    CalendarStack,
    Enqueue,
    Found,
    Lookup,
    Start,
    Update,
)
from ...config.telemetry import current_traceparent, traceparent_of
from ...timetable import Calendar
from ..common.clock import local_now
from ..common.messages import Enqueued, Looking, Message, Orders, Output, SecretRead, Updated
from ..common.outcomes import StopCause, after_stop, end_of
from ..common.text import clean, shorten
from ..plugin.context import Context
from ..plugin.enqueues import NO_SECRETS
from ..plugin.errors import Fail
from ..plugin.groups import Job
from ..plugin.places import current
from ..plugin.secrets import SecretsRead, SecretStore
from .around import await_within, call_within
from .capture import capture
from .lifespans import Lifespans
from .results import is_clean_exit, record_error, record_value
from .waiting import Changes, in_event_loop

if TYPE_CHECKING:
    from ...config.answers import RunDetail
    from .tracing import Tracer

OUTPUT_PIECE = 32 * 1024  # characters
MAX_UNCOMMITTED = 10_000  # enqueues, at which a job waits
MAX_UNCOMMITTED_BYTES = 8 * 1024 * 1024

ASK_AGAIN_SECONDS = 2.0  # a lookup or its answer may be lost

_lock = threading.RLock()  # for what an attempt makes on first use, and for counts that several threads raise
_calendars: dict[str, tuple[CalendarStack, Calendar]] = {}
_lookup_numbers = itertools.count(1)
_open_lookups: dict[int, list[Found]] = {}  # the answers to each, by its number


class Host(Protocol):
    """What an attempt needs from the process around it."""

    jobs: Mapping[str, Job[..., Any]]
    secret_store: SecretStore
    lifespans: Lifespans
    tracer: "Tracer | None"

    def send(self, message: Message) -> None: ...

    def flush(self) -> None: ...


class Attempt(msgspec.Struct, eq=False):
    """It is a struct because one is made for every run."""

    host: Host
    job: Job[..., Any]
    start: Start
    orders: Orders
    slot: int = 0
    stop: StopCause | None = None
    stop_noticed: bool = False  # the job has seen the request, or was cancelled or signalled for it
    ended: bool = False
    used_loop: bool = False  # also if a plain decorator hides that the job is async
    suspended: bool = False  # its `async def` job has waited for something
    started_at: float = 0.0
    secrets: SecretsRead = NO_SECRETS
    task: asyncio.Task[Any] | None = None  # set while an async job may be cancelled
    span: Any = None  # only if traces are asked for
    _changes: Changes | None = None
    _enqueued: int = 0
    _committed: int = 0
    _written: int = 0  # characters of log
    _awaiting_stop: int = 0

    @property
    def is_async(self) -> bool:
        handler = self.job.closer if self.start.closing else self.job.handler
        return handler is not None and handler.is_async

    def run(self, loop: asyncio.AbstractEventLoop) -> Update:
        """Run the job to its end on this thread. `loop` is not running, and is the one that lifespans live on."""
        current.set(self)
        group = self.job.group
        try:
            if self.host.lifespans.pending(group):
                loop.run_until_complete(self.host.lifespans.enter(group))
            function, arguments = self._prepare()
            if not group.arounds:
                value = self._finish(function(**arguments), loop)
            elif self.is_async:
                value = self._finish(await_within(group.arounds, Context(self), lambda: function(**arguments)), loop)
            else:
                self.used_loop = True
                value = call_within(
                    group.arounds, Context(self), lambda: self._finish(function(**arguments), loop), loop
                )
        except BaseException as error:
            return self._outcome(None, error)
        return self._outcome(value, None)

    async def run_async(self, task: asyncio.Task[Any] | None) -> Update:
        """Run an `async def` job to its end, within `task`."""
        current.set(self)
        self._allow_cancel(task)
        group = self.job.group
        try:
            if group.open_lifespan and self.host.lifespans.pending(group):
                await self.host.lifespans.enter(group)
            function, arguments = self._prepare()
            if group.arounds:
                value = await await_within(group.arounds, Context(self), functools.partial(function, **arguments))
            else:
                value = await function(**arguments)
        except BaseException as error:
            return self._outcome(None, error)
        return self._outcome(value, None)

    def _finish(self, value: Any, loop: asyncio.AbstractEventLoop) -> Any:
        """Give what a job returned, after running it if it is a coroutine."""
        if value is None or not isinstance(value, Coroutine):
            return value
        self.used_loop = True
        return loop.run_until_complete(self._await_job(value))

    async def _await_job(self, coroutine: Coroutine[Any, Any, Any]) -> Any:
        self._allow_cancel(asyncio.current_task())
        return await coroutine

    def _allow_cancel(self, task: asyncio.Task[Any] | None) -> None:
        self.task = task
        if self.stop:  # it came before there was a task to cancel
            asyncio.get_running_loop().call_soon(self._cancel)

    def _prepare(self) -> tuple[Callable[..., Any], dict[str, Any]]:
        """The function to call, and its arguments."""
        job, start = self.job, self.start
        if self.host.tracer:
            self.span = self.host.tracer.begin(start)
        handler = job.closer if start.closing else job.handler
        if handler is None:
            return lambda: None, {}  # the `on_close` was dropped by a deploy while the window was open
        arguments: dict[str, Any] = {}
        if job.handler.parameters.names or start.params != NO_PARAMS:
            try:
                arguments = job.handler.parameters.parse(bytes(start.params), self.read_secret)
            except ValueError as error:
                raise Fail(str(error)) from None
            if start.closing:
                arguments = {name: arguments[name] for name in handler.parameters.names}
        if handler.parameters.context_name:
            arguments[handler.parameters.context_name] = Context(self)
        return handler.function, arguments

    def _outcome(self, value: object, error: BaseException | None) -> Update:
        self.task = None
        if sys.stdout is not capture.stdout or sys.stderr is not capture.stderr:
            capture.flush()
        start = self.start
        update = Update(start.run, start.binding, "succeeded", self.started_at, local_now() + self.orders.offset)
        if value is not None:
            record_value(update, value, self.secrets)
        stop = self.stop
        if error is not None and not is_clean_exit(error) and not (stop and isinstance(error, asyncio.CancelledError)):
            record_error(update, error, self.secrets)
        if stop and not self._completed_unaware(update):
            state, why = after_stop(stop, start, self.is_window)
            if state != "succeeded":  # a window that fails while it shuts has failed
                update.state, update.reason = state, why
        if self.span and self.host.tracer:
            self.host.tracer.end(self.span, update)
        return update

    def _completed_unaware(self, update: Update) -> bool:
        """A job that ends well, and never knew that its worker is shutting down, has done all its work."""
        unaware = self.stop is StopCause.SHUTDOWN and not self.stop_noticed and not self.is_window
        return unaware and update.state == "succeeded"

    @property
    def is_window(self) -> bool:
        return self.job.spec.window and not self.start.closing

    @property
    def ends_at(self) -> float | None:
        return end_of(self.start, self.started_at)

    @property
    def state(self) -> Any:
        return self.host.lifespans.states.get(self.job.group)

    @property
    def changes(self) -> Changes:
        with _lock:
            if self._changes is None:
                self._changes = Changes()
            return self._changes

    @property
    def logger(self) -> logging.Logger:
        return capture.logger

    def now(self) -> float:
        return local_now() + self.orders.offset

    def calendar(self) -> Calendar | None:
        key = self.start.calendar
        if key is None:
            return None
        from ...config import calendar_from_stack

        stack = self.orders.calendars[key]
        known = _calendars.get(stack.name)
        if known is None or known[0] != stack:
            known = _calendars[stack.name] = stack, calendar_from_stack(stack.name, stack.calendars)
        return known[1]

    def request_stop(self, cause: StopCause) -> None:
        """Safe from any thread. Only the first request counts."""
        with _lock:
            if self.stop:
                return
            self.stop = cause
        # Decided before waking it: a job that was waiting for this very request winds down by itself.
        task = None if self._awaiting_stop else self.task
        if task:
            task.get_loop().call_soon_threadsafe(self._cancel)
        self.changes.notify()

    def _cancel(self) -> None:
        if self.task and not self.is_window and not self._awaiting_stop:
            self.stop_noticed = True
            self.task.cancel()

    def stopping(self) -> bool:
        """Tell the job whether it has been asked to stop."""
        if self.stop:
            self.stop_noticed = True
            return True
        return False

    def wait_for_stop(self, timeout: float | None) -> bool | Awaitable[bool]:
        if in_event_loop():
            return self._await_stop(timeout)
        return self.changes.block(self.stopping, timeout)

    async def _await_stop(self, timeout: float | None) -> bool:
        self._awaiting_stop += 1
        try:
            return await self.changes.wait(self.stopping, timeout)
        finally:
            self._awaiting_stop -= 1
            if self.stop:
                self.task = None  # it has been told, so a cancellation on its way would only cut its cleaning up

    def known_job(self, name: str) -> Job[..., Any] | None:
        return self.host.jobs.get(name)

    def enqueue(self, request: Enqueue) -> Callable[[], Awaitable[object]] | None:
        """A job that is far ahead of the store waits here or, if it is async, is given something to await."""
        self._check_live()
        # A thread that the job started is within no span.
        own = traceparent_of(self.span) if self.span else self.start.traceparent
        request.traceparent = current_traceparent() or own
        with _lock:
            self._enqueued += 1
        self.host.send(Enqueued(request))
        limit = min(MAX_UNCOMMITTED, MAX_UNCOMMITTED_BYTES // len(request.params))
        uncommitted = self._enqueued - self._committed
        if uncommitted < limit:
            return None

        def caught_up() -> bool:
            return self._enqueued - self._committed <= limit * 3 // 4 or self.stop is not None

        self.host.flush()
        if in_event_loop() and uncommitted < 2 * limit:  # one that gets further ahead is not awaiting its enqueues
            return lambda: self.changes.wait(caught_up)
        self.changes.block(caught_up)
        return None

    def flush(self) -> bool | Awaitable[bool]:
        """Wait until the enqueues so far are committed."""
        goal = self._enqueued
        self.host.flush()
        wait = self.changes.wait if in_event_loop() else self.changes.block
        return wait(lambda: self._committed >= goal)

    def confirm(self, count: int) -> None:
        self._committed += count
        self.changes.notify()

    def look_up(self, run_id: str, deadline: float | None, children: str | None = None) -> "RunDetail | None":
        """Ask the schedulers about a run, or for a page of its `children`. `deadline` is on the monotonic clock."""
        answers: list[Found] = []
        for condition in self._ask_about(run_id, children, answers):
            left = ASK_AGAIN_SECONDS if deadline is None else deadline + 1 - time.monotonic()
            if left <= 0:
                raise TimeoutError(f"no scheduler has said what became of run {run_id}")
            self.changes.block(condition, min(left, ASK_AGAIN_SECONDS))
        return _run_in(answers[0])

    async def alook_up(self, run_id: str, children: str | None = None) -> "RunDetail | None":
        answers: list[Found] = []
        for condition in self._ask_about(run_id, children, answers):
            await self.changes.wait(condition, ASK_AGAIN_SECONDS)
        return _run_in(answers[0])

    def _ask_about(self, run_id: str, children: str | None, answers: list[Found]) -> Iterator[Callable[[], bool]]:
        """Gives each condition to wait for: that the job's own enqueues are committed, then that there is an answer."""
        self._check_live()
        if len(run_id) > MAX_ID_CHARS or clean(run_id) != run_id:
            answers.append(Found(0, 0))
        goal, number = self._enqueued, next(_lookup_numbers)
        while self._committed < goal:
            self.host.flush()
            yield lambda: self._committed >= goal
        _open_lookups[number] = answers
        try:
            while not answers:
                self.host.send(Looking(Lookup(self.start.run, self.start.binding, number, run_id, children)))
                self.host.flush()
                yield lambda: bool(answers)
        finally:
            del _open_lookups[number]

    def answer(self, found: Found) -> None:
        _open_lookups.get(found.number, []).append(found)
        self.changes.notify()

    def _check_live(self) -> None:
        if self.ended:
            raise RuntimeError(f"run {self.start.run_id} has ended, or this is a forked copy of it; it cannot enqueue")

    def report_progress(self, fraction: float, note: str | None) -> None:
        note = note and shorten(self.secrets.masked(note), MAX_REASON_CHARS)
        update = Update(self.start.run, self.start.binding, "running", progress=fraction, progress_note=note)
        self.host.send(Updated(update))

    def write(self, text: str) -> None:
        """Add to the run's log. The receiver makes the exact cut; what lies far beyond it is not even sent."""
        for at in range(0, len(text), OUTPUT_PIECE):
            if self._written > 2 * MAX_LOG_BYTES:
                return
            piece = text[at : at + OUTPUT_PIECE]
            self._written += len(piece)
            self.host.send(Output(self.start.binding, clean(piece)))

    def read_secret(self, name: str) -> SecretStr:
        value = self.host.secret_store.read(self.start.tenant, self.job.group.name, name)
        if value not in self.secrets.names:
            with _lock:
                self.secrets = SecretsRead({**self.secrets.names, value: name})
            self.host.send(SecretRead(self.start.binding, clean(value)))
            self.host.flush()
        return SecretStr(value)


def _run_in(found: Found) -> "RunDetail | None":
    run: RunDetail | None = msgspec.json.decode(found.run)
    return run

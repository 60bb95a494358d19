"""Runs one job with no services, through the code that a worker runs."""

import asyncio
import contextvars
import os
import threading
import time
from collections import Counter
from collections.abc import Callable, Generator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from datetime import UTC, date, datetime
from pathlib import Path
from typing import Any

import msgspec
import uvloop

from ..broker.messages import (
    MAX_PARAMS_BYTES,
    MAX_RESULT_BYTES,
    CalendarStack,
    Found,
    Start,
    Update,
    encode,
    enqueued_run_id,
)
from ..config.enqueues import RunOptions
from .child.attempt import Attempt
from .child.capture import capture
from .child.lifespans import Lifespans
from .child.waiting import in_event_loop
from .common.clock import local_now
from .common.messages import Enqueued, Looking, Message, Orders, Output, SecretRead, Updated
from .common.outcomes import StopCause
from .common.text import LogFilter
from .loading import find_job, jobs_by_name, load_groups
from .plugin.context import Child
from .plugin.durations import Duration, to_seconds
from .plugin.groups import Job
from .plugin.secrets import SecretStore, take_variables, variable_name
from .plugin.values import to_json

__all__ = ["EnqueuedRun", "JobRun", "find_job", "load_groups", "run_job"]

_FROM_LIFESPAN: Any = object()

_PARENT = "parent"  # of a run that is given `children`


@dataclass(frozen=True)
class EnqueuedRun:
    """A run that the job asked for. It is recorded, and not run."""

    id: str
    job: str
    params: dict[str, Any]
    key: str | None
    at: datetime | None
    retries: int | None
    priority: int
    options: dict[str, Any] = field(default_factory=dict)  # all that were given, but for its time
    then: str | None = None  # "succeeded" or "always", if `ctx.then` asked for it


@dataclass
class JobRun:
    """How a job ended, as a scheduler would record it. Awaiting it gives itself."""

    state: str = "running"
    result: Any = None
    reason: str | None = None
    stack: str | None = None
    log: str = ""
    enqueues: list[EnqueuedRun] = field(default_factory=list)
    signals: list[tuple[str, date]] = field(default_factory=list)
    progress: float | None = None
    progress_note: str | None = None
    retry: bool = True
    halt: bool = False
    retry_after: float | None = None

    def __await__(self) -> Generator[Any, None, "JobRun"]:
        yield from ()
        return self


def run_job(
    job: Job[..., Any],
    params: Mapping[str, Any] | None = None,
    *,
    run_id: str | None = None,
    attempt: int = 1,
    tenant: str = "default",
    schedule: str | None = None,
    trigger: str = "manual",
    planned_at: datetime | None = None,
    business_date: date | None = None,
    last_success: datetime | None = None,
    results: Mapping[str, Any] | None = None,
    children: Sequence[Child] | None = None,
    calendar: str | None = None,
    calendars: Mapping[str, dict[str, Any]] | None = None,
    secrets: Mapping[str, str] | None = None,
    secrets_dir: str | Path | None = None,
    state: Any = _FROM_LIFESPAN,
    max_runtime: Duration | None = None,
    ends_at: datetime | None = None,
    stop_after: Duration | threading.Event | None = None,
    shutting_down: bool = False,
    closing: bool = False,
    on_log: Callable[[str], object] | None = None,
    now: datetime | None = None,
) -> JobRun:
    """Run a job in this process and wait for it. What it raises becomes the outcome, and is not raised here.

    `calendar` names one of `calendars`, which are in the keys of a definitions file. `secrets` adds to those in the
    environment. `state` stands in for the group's lifespan. `closing` runs the job's `on_close` in its place.
    `now` sets the clock from which delays count. With `shutting_down`, `stop_after` acts as a worker's shutdown.
    A stop is only a request here: nothing is killed, and the output of subprocesses is not captured.
    """
    if not isinstance(job, Job):
        raise TypeError(f"{job!r} is not a job; decorate it with @group.job")
    if calendar and calendar not in (calendars or {}):
        raise ValueError(f"calendar {calendar!r} is not among calendars=")
    for name, instant in {"planned_at": planned_at, "ends_at": ends_at, "last_success": last_success}.items():
        if instant is not None and not isinstance(instant, datetime):
            raise TypeError(f"{name} must be a datetime, not {instant!r}")
    planned_at = planned_at or now or datetime.now(UTC)
    start = Start(
        run=1,
        binding=1,
        run_id=run_id or enqueued_run_id(job.name, None),
        tenant=tenant,
        job=job.name,
        trigger=trigger,
        attempt=attempt,
        planned_at=planned_at.timestamp(),
        not_before=0,
        business_date=(business_date or planned_at.date()).isoformat(),
        params=to_json(params or {}, "the parameter set", MAX_PARAMS_BYTES),
        schedule=schedule,
        max_runtime=job.spec.max_runtime if max_runtime is None else to_seconds(max_runtime),
        ends_at=ends_at.timestamp() if ends_at else None,
        closing=closing,
        last_success=last_success.timestamp() if last_success else None,
        results={name: to_json(each, "a result", MAX_RESULT_BYTES) for name, each in (results or {}).items()},
        follows=None if children is None else _PARENT,
        calendar=calendar,
    )
    variables = take_variables(dict(os.environ))
    variables.update({variable_name(tenant, job.group.name, name): value for name, value in (secrets or {}).items()})
    stacks = {calendar: CalendarStack(calendar, dict(calendars or {}))} if calendar else {}
    host = _LocalHost(job, SecretStore(variables, Path(secrets_dir) if secrets_dir else None), on_log)
    if state is not _FROM_LIFESPAN:
        host.lifespans.states[job.group] = state
    host.children = children or ()
    host.stop_cause = StopCause.SHUTDOWN if shutting_down else StopCause.ASKED
    orders = Orders([start], [0], 0, (now.timestamp() if now else time.time()) - local_now(), stacks)
    if not in_event_loop():
        return host.run(orders, stop_after)
    with ThreadPoolExecutor(1) as thread:
        return thread.submit(host.run, orders, stop_after).result()


class _LocalHost:
    """Stands in for a child and its worker, and records what the attempt sends."""

    def __init__(self, job: Job[..., Any], secret_store: SecretStore, on_log: Callable[[str], object] | None) -> None:
        self.jobs: Mapping[str, Job[..., Any]] = jobs_by_name([job.group])
        self.secret_store = secret_store
        self.lifespans = Lifespans()
        self.tracer: Any = None
        self.stop_cause = StopCause.ASKED
        self.children: Sequence[Child] = ()
        self._on_log = on_log
        self._run = JobRun()
        self._filter = LogFilter()
        self._log: list[str] = []
        self._enqueues: dict[str, EnqueuedRun] = {}
        self._lock = threading.RLock()

    def run(self, orders: Orders, stop_after: Duration | threading.Event | None) -> JobRun:
        attempt = self._attempt = Attempt(self, self.jobs[orders.starts[0].job], orders.starts[0], orders)
        attempt.started_at = attempt.now()
        ended = threading.Event()
        watcher = threading.Thread(target=self._watch, args=(self._stop_test(stop_after), ended), daemon=True)
        with capture.installed(), asyncio.Runner(loop_factory=uvloop.new_event_loop) as runner:
            watcher.start()
            try:
                update = contextvars.copy_context().run(attempt.run, runner.get_loop())
            finally:
                attempt.ended = True
                ended.set()
                watcher.join()
                runner.run(self.lifespans.close())
        self._write(self._filter.finish())
        return self._record(update)

    def send(self, message: Message) -> None:
        with self._lock:
            match message:
                case Output(text=text):
                    self._write(self._filter.feed(text))
                case SecretRead(secret=secret):
                    self._filter.hide(secret)
                case Updated(update=update):
                    self._run.progress, self._run.progress_note = update.progress, update.progress_note
                case Enqueued(enqueue=asked) if asked.signal_for:
                    self._run.signals.append((asked.job.partition("/")[2], asked.signal_for))
                    self._attempt.confirm(1)
                case Enqueued(enqueue=asked):
                    at = None if asked.at is None else datetime.fromtimestamp(asked.at, UTC)
                    params = msgspec.json.decode(asked.params)
                    given = msgspec.json.decode(encode(asked))
                    options = {name: given[name] for name in given.keys() & RunOptions.__struct_fields__}
                    run = EnqueuedRun(
                        asked.id, asked.job, params, asked.key, at, asked.retries, asked.priority, options, asked.then
                    )
                    self._enqueues.setdefault(run.id, run)
                    self._attempt.confirm(1)
                case Looking(lookup=lookup) if lookup.id == _PARENT:
                    items = [each._asdict() for each in self.children]
                    known = {
                        "children": Counter(each.state for each in self.children),
                        "items": items,
                        "next_cursor": None,
                    }
                    self._attempt.answer(Found(lookup.binding, lookup.number, msgspec.Raw(encode(known))))
                case Looking(lookup=lookup):
                    raise RuntimeError(
                        f"nothing is known of run {lookup.id}, since enqueues are only recorded here; "
                        "run the job on a worker, or test it with the `jobfabric` fixture"
                    )

    def flush(self) -> None:
        """Nothing is ever held back here."""

    def _write(self, text: str) -> None:
        self._log.append(text)
        if text and self._on_log:
            contextvars.Context().run(self._on_log, text)  # outside the run, so that it can print

    def _stop_test(self, stop_after: Duration | threading.Event | None) -> Callable[[], bool]:
        if stop_after is None:
            return lambda: False
        if isinstance(stop_after, threading.Event):
            return stop_after.is_set
        deadline = local_now() + to_seconds(stop_after)
        return lambda: local_now() >= deadline

    def _watch(self, asked: Callable[[], bool], ended: threading.Event) -> None:
        attempt = self._attempt
        while not attempt.stop and not ended.wait(0.005):
            if attempt.ends_at is not None and attempt.now() >= attempt.ends_at:
                attempt.request_stop(StopCause.DEADLINE)
                if self._on_log:
                    self._on_log("Its time is up, and it was asked to stop. Only a worker would go on to kill it.\n")
            elif asked():
                attempt.request_stop(self.stop_cause)

    def _record(self, update: Update) -> JobRun:
        run = self._run
        run.state, run.reason, run.stack = update.state, update.reason, update.stack
        if update.state == "interrupted" and update.retry_after is not None:
            run.state = "snoozed"
        run.retry, run.halt, run.retry_after = update.retry, update.halt, update.retry_after
        run.result = msgspec.json.decode(update.result)
        run.log = "".join(self._log)
        run.enqueues = list(self._enqueues.values())
        return run

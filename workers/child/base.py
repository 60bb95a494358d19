"""What both kinds of child process do: begin and end attempts, and listen to the worker on a thread of their own."""

import asyncio
import contextlib
import contextvars
import faulthandler
import os
import select
import signal
import socket
import sys
import threading
import types
from abc import ABC, abstractmethod
from collections.abc import Callable, Generator, Mapping
from time import monotonic
from typing import TYPE_CHECKING, Any

import uvloop

from ...broker.messages import Update
from ..common.board import ACTIVE, PULSE, Board
from ..common.clock import local_now
from ..common.launch import ChildDescriptors
from ..common.messages import (
    READ_BYTES,
    Answer,
    Committed,
    LineReader,
    Message,
    Orders,
    Ready,
    Retiring,
    StopRequest,
    Updated,
)
from ..common.outcomes import StopCause
from ..common.processes import kill_group, signal_each
from ..plugin.groups import Job
from ..plugin.secrets import SecretStore
from .attempt import Attempt
from .capture import capture
from .leftovers import Baseline, LoopExecutor
from .lifespans import Lifespans
from .process_state import ProcessState, Verdict
from .sender import FLUSH_SECONDS, Sender

if TYPE_CHECKING:
    from .tracing import Tracer

AWAKE_SECONDS = 0.25  # that the listener keeps watch after orders, since waking it would delay the next ones
UNCHECKED_SECONDS = 0.0002
TICK = 0.05  # how long a message may wait to be sent while a job keeps the main thread

_Control = StopRequest | Committed | Answer


class Child(ABC):
    """Jobs run on the main thread. The listener thread hears stops and commits meanwhile, and sends what lingers."""

    def __init__(
        self,
        descriptors: ChildDescriptors,
        jobs: Mapping[str, Job[..., Any]],
        secret_store: SecretStore,
        memory_limit: int,
    ) -> None:
        board, orders, control, self.output_reader, self.output_writer = descriptors
        self.jobs = jobs
        self.secret_store = secret_store
        self.tracer: Tracer | None = None
        self.lifespans = Lifespans(self._take_baseline)
        self.board = Board(board)
        self.loop = uvloop.new_event_loop()
        self._executor = LoopExecutor()
        self.loop.set_default_executor(self._executor)
        self.live: dict[int, Attempt] = {}  # by binding
        self.retiring = False  # it begins nothing more
        self.forked = False  # this is a copy that a job has forked
        self.busy = False  # it holds attempts, so the listener must keep watch
        self.orders = socket.socket(fileno=orders)
        self._control = socket.socket(fileno=control)
        self._memory_limit = memory_limit
        self._order_reader: LineReader[Orders] = LineReader(Orders)
        self._control_reader: LineReader[_Control] = LineReader(_Control)
        self._sender = Sender(self.board, self._control)
        self._listener_asleep = False
        self._ordered_at = 0.0
        self._tidy_jobs: dict[str, bool] = {}  # whether each job has always left the process as it was
        self._wake_reader, self._wake_writer = os.pipe()
        self.readers: dict[int, Callable[[], object]] = {  # what the listener does when each has data
            control: self._read_control,
            self._wake_reader: lambda: os.read(self._wake_reader, 1024),
        }

    @abstractmethod
    def serve(self) -> None:
        """Run attempts until the worker closes the orders."""

    def watch(self) -> float:
        """Called on the listener thread. Gives the seconds until it should be called again."""
        return TICK

    def job_suspended(self) -> None:  # noqa: B027
        """Called when an `async def` job first waits for something."""

    def main(self) -> None:
        os.register_at_fork(after_in_child=self._after_job_forked)
        faulthandler.enable(2)
        threading.Thread(target=self._listen, name="jobfabric-listener", daemon=True).start()
        self.state = ProcessState()
        self._take_baseline()
        self.board.header[PULSE] = local_now()
        self.send(Ready())
        self.serve()
        self.loop.run_until_complete(self.lifespans.close())

    def send(self, message: Message) -> None:
        if not self.forked:
            self._sender.send(message)

    def flush(self) -> None:
        if not self.forked:
            self._sender.flush()

    def read_orders(self) -> list[Attempt] | None:
        """None once the worker has closed them."""
        data = self.orders.recv(READ_BYTES)
        if not data:
            return None
        self.busy, self._ordered_at = True, monotonic()
        if self._listener_asleep:
            self._listener_asleep = False
            os.write(self._wake_writer, b"!")
        return [
            Attempt(self, self.jobs[start.job], start, orders, slot)
            for orders in self._order_reader.feed(data)
            for start, slot in zip(orders.starts, orders.slots, strict=True)
        ]

    def begin(self, attempt: Attempt) -> bool:
        """Tell whether the attempt's code may begin now. If not, it has been handed back."""
        start = attempt.start
        self.live[start.binding] = attempt  # first, so that a stop finds either this or the board in time
        began = 0 if self.retiring else self.board.begin(attempt.slot, attempt.orders.begin_by)
        if not began:
            self.end(attempt, Update(start.run, start.binding, "returned"))
            return False
        attempt.started_at = began + attempt.orders.offset
        return True

    @types.coroutine
    def drive(self, attempt: Attempt, task: asyncio.Task[Any]) -> Generator[Any, Any, Update]:
        """Await an `async def` job within `task`, which may run many of them one after another.

        So a job has a real task around it, as timeouts and task groups need, but brief jobs do not pay for one each.
        Stepping it by hand gives it a context of its own, and notes on the board whose code is running, which tells
        who crashed or blocked the process.
        """
        steps, context, header = attempt.run_async(task), contextvars.copy_context(), self.board.header
        step: Any = steps.send
        value = None
        while True:
            header[ACTIVE] = attempt.slot + 1
            try:
                awaited = context.run(step, value)
            except StopIteration as finished:
                update: Update = finished.value
                return update
            finally:
                if self.forked:
                    self.leave_if_forked()
                header[ACTIVE] = 0
            if not attempt.suspended:
                attempt.suspended = True
                self.job_suspended()
            try:
                step, value = steps.send, (yield awaited)
            except BaseException as error:
                step, value = steps.throw, error

    def run_loop(self, until: asyncio.Future[Any]) -> None:
        """Run the event loop until a future is done, even if a job stops the loop or cancels its task."""
        while not until.done():
            # asyncio lets the first two out of any task, after giving them to whoever awaits it.
            with contextlib.suppress(SystemExit, KeyboardInterrupt, RuntimeError, asyncio.CancelledError):
                self.loop.run_until_complete(until)

    def check_due(self, ended: Attempt, update: Update, following: Attempt) -> bool:
        """Tell whether to look for what an attempt did to the process, before the next one begins.

        Looking costs more than a very brief run. So it is put off within a row of such runs of one job and tenant,
        once one of them has been found to change nothing.
        """
        start = ended.start
        return (
            following.job is not ended.job
            or following.start.tenant != start.tenant
            or not self._tidy_jobs.get(start.job)
            or (update.finished_at or 0) - ended.started_at > UNCHECKED_SECONDS
        )

    def check(self, ended: Attempt) -> None:
        """Undo what jobs did to the process, or retire it if that cannot be done."""
        verdict = self.state.settle(in_use=len(self.live) > (not ended.ended))
        job = ended.start.job
        self._tidy_jobs[job] = verdict is Verdict.UNCHANGED and self._tidy_jobs.get(job, True)
        if verdict is Verdict.SPOILED or self.baseline.outgrown():
            self.retire()

    def end(self, attempt: Attempt, update: Update) -> None:
        attempt.ended = True
        del self.live[update.binding]
        # Held for a moment, so that a few brief attempts wake the worker only once.
        self._sender.send(Updated(update), self._ordered_at + FLUSH_SECONDS)

    def retire(self) -> None:
        if not self.retiring:
            self.retiring = True
            self.send(Retiring())

    def stop(self, attempt: Attempt, cause: StopCause) -> None:
        if attempt.stop:
            return
        # Listed before the request, to spare what the job starts in order to clean up. Among several jobs,
        # nothing tells whose a process is.
        spawned = self.baseline.spawned() if len(self.live) == 1 else []
        if spawned:
            attempt.stop_noticed = True
        attempt.request_stop(cause)
        signal_each(spawned, signal.SIGTERM)

    def leave_if_forked(self) -> None:
        """A copy that a job forked ends where the job does."""
        if self.forked:
            sys.stdout.flush()
            os._exit(0)

    def _take_baseline(self) -> None:
        self.baseline = Baseline(self.loop, self._executor, self._memory_limit)
        self.state.take()

    def _after_job_forked(self) -> None:
        self.forked = self.retiring = True
        for attempt in self.live.values():
            attempt.ended = True  # what the copy prints now goes to its descriptors
        capture.sole, capture.forked = None, True
        signal.signal(signal.SIGTERM, signal.SIG_DFL)

    def _listen(self) -> None:
        try:
            poller = select.poll()
            for descriptor in self.readers:
                poller.register(descriptor, select.POLLIN)
            while True:
                pause = self.watch()
                self._listener_asleep = True  # before looking, so that orders which arrive just now wake it
                if self.busy or self._sender.waiting or monotonic() < self._ordered_at + AWAKE_SECONDS:
                    self._listener_asleep = False
                ready = poller.poll(None if self._listener_asleep else pause * 1000)
                for descriptor, _ in ready:
                    self.readers[descriptor]()
                self.flush()
        finally:
            kill_group(os.getpid())  # the worker is gone, or a job has closed our descriptors

    def _read_control(self) -> None:
        data = self._control.recv(READ_BYTES)
        if not data:
            raise SystemExit
        for message in self._control_reader.feed(data):
            attempt = self.live.get(message.found.binding if isinstance(message, Answer) else message.binding)
            if attempt and isinstance(message, Answer):
                attempt.answer(message.found)
            elif attempt and isinstance(message, Committed):
                attempt.confirm(message.count)
            elif attempt and isinstance(message, StopRequest):
                self.stop(attempt, StopCause(message.cause))

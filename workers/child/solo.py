"""A child that runs one attempt at a time: `def` jobs, and any attempt with a max runtime or an end."""

import asyncio
import codecs
import contextlib
import contextvars
import os
import select
import threading
import time
import warnings
from collections import deque

from ...broker.messages import Update
from ..common.board import KILL_AT, LEASE_UNTIL, PULSE
from ..common.clock import local_now
from ..common.outcomes import StopCause
from ..common.processes import PIPE_BYTES, libc
from .attempt import Attempt
from .base import TICK, Child
from .capture import capture


class SoloChild(Child):
    def main(self) -> None:
        self._stderr = os.dup(2)
        os.dup2(self.output_writer, 1)
        os.dup2(self.output_writer, 2)
        self._output_lock = threading.RLock()
        self._output_poll = select.poll()
        self._output_poll.register(self.output_reader, select.POLLIN)
        self._decoder = codecs.getincrementaldecoder("utf-8")("replace")
        self.readers[self.output_reader] = capture.before_write = self._read_output
        super().main()

    def serve(self) -> None:
        self._plain_loop = _current_loop()
        self._to_check: tuple[Attempt, Update] | None = None  # it ends only once the process is checked
        while (attempts := self.read_orders()) is not None:
            due = deque(attempts)
            while due:
                if due[0].is_async:
                    self.run_loop(task := self.loop.create_task(self._run_async(due)))
                    if not task.cancelled():
                        task.result()
                else:
                    self._run_plain(due)
                if self._to_check:
                    self._check_and_end(*self._to_check)
            self.flush()
            self.busy = False

    def _run_plain(self, due: deque[Attempt]) -> None:
        attempt = due.popleft()
        if not self._begin(attempt):
            return
        # As in a new process, `asyncio.get_event_loop()` works, whatever an earlier job did to its loop.
        if self._plain_loop.is_closed():
            self._plain_loop = asyncio.new_event_loop()
        asyncio.set_event_loop(self._plain_loop)
        update = contextvars.copy_context().run(attempt.run, self.loop)
        self._returned(attempt, update, due)

    async def _run_async(self, due: deque[Attempt]) -> None:
        """Run a row of `async def` jobs in one task, until a check is due."""
        task = asyncio.current_task()
        assert task
        while due and due[0].is_async and not task.cancelling() and not self._to_check:
            attempt = due.popleft()
            if self._begin(attempt):
                self._returned(attempt, await self.drive(attempt, task), due)

    def _begin(self, attempt: Attempt) -> bool:
        while (early := attempt.start.not_before - attempt.now()) > 0 and not self.board.barred[attempt.slot]:
            self.flush()
            time.sleep(min(early, TICK))
        if not self.begin(attempt):
            return False
        if (ends_at := attempt.ends_at) is not None:
            stop_at = max(ends_at, attempt.started_at) - attempt.orders.offset
            self.board.header[KILL_AT] = stop_at + attempt.start.stop_grace + TICK
        capture.sole = attempt
        return True

    def _returned(self, attempt: Attempt, update: Update, due: deque[Attempt]) -> None:
        """End an attempt whose code has returned, unless the process must be checked first."""
        libc.fflush(None)
        self.leave_if_forked()
        if not due or attempt.suspended or self.check_due(attempt, update, due[0]) or self.state.plainly_changed():
            self._to_check = attempt, update
        else:
            self._end(attempt, update)

    def _check_and_end(self, attempt: Attempt, update: Update) -> None:
        self._to_check = None
        self.check(attempt)
        if self.baseline.has_leftovers(tasks=attempt.is_async or attempt.used_loop):
            self.retire()
        self._end(attempt, update)

    def _end(self, attempt: Attempt, update: Update) -> None:
        self._read_output()
        capture.sole = None
        header = self.board.header
        if 0 < header[KILL_AT] < local_now() + TICK:
            self.retire()  # too near its deadline to be sure that no kill is coming
        header[KILL_AT] = 0
        self.end(attempt, update)

    def watch(self) -> float:
        now = self.board.header[PULSE] = local_now()
        attempt: Attempt | None = capture.sole
        if attempt is None or attempt.stop:
            return TICK
        ends_at = attempt.ends_at
        left = TICK if ends_at is None else ends_at - attempt.now()
        if left <= 0:
            self.stop(attempt, StopCause.DEADLINE)
        elif attempt.is_window and now > self.board.header[LEASE_UNTIL]:
            self.stop(attempt, StopCause.LEASE)
        return max(0, min(left, TICK))

    def stop(self, attempt: Attempt, cause: StopCause) -> None:
        self.retire()  # a kill is now on its way, and it must not hit the next job
        header, kill_at = self.board.header, local_now() + attempt.start.stop_grace + TICK
        header[KILL_AT] = min(header[KILL_AT] or kill_at, kill_at)
        super().stop(attempt, cause)

    def _after_job_forked(self) -> None:
        super()._after_job_forked()
        asyncio.set_event_loop(asyncio.new_event_loop())  # two processes cannot share one

    def _read_output(self) -> None:
        """Move what was written to descriptors 1 and 2 into the log. One read empties a pipe."""
        with self._output_lock:
            if not self._output_poll.poll(0):
                return
            with contextlib.suppress(BlockingIOError, BrokenPipeError):
                data = os.read(self.output_reader, PIPE_BYTES)
                if attempt := capture.sole:
                    attempt.write(self._decoder.decode(data))
                else:
                    os.write(self._stderr, data)


def _current_loop() -> asyncio.AbstractEventLoop:
    """The event loop that a plugin made when it was imported, or else a new one."""
    with contextlib.suppress(RuntimeError), warnings.catch_warnings(action="ignore"):
        return asyncio.get_event_loop()
    return asyncio.new_event_loop()

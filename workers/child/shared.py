"""A child whose event loop is shared by `async def` jobs."""

import asyncio
import time
from collections import deque

from ..common.board import PULSE
from ..common.clock import local_now
from ..common.outcomes import StopCause
from .attempt import Attempt
from .base import Child

PULSE_SECONDS = 0.2
SLICE_SECONDS = 0.01  # for which jobs that never suspend may follow one another before the loop goes on
TIMER_ERROR = 0.001  # the loop's timers are only this exact, so the last of a wait is slept


class SharedChild(Child):
    """A *runner* is a task that takes due attempts one after another, and stays with the first that suspends."""

    def serve(self) -> None:
        self._due: deque[Attempt] = deque()
        self._early: dict[float, list[Attempt]] = {}  # by when they are due
        self._runners: set[asyncio.Task[None]] = set()
        self._unstarted = 0  # runners that have yet to take their first step
        self._checking = False  # a check is on its way
        self._unchecked: Attempt | None = None  # the latest attempt to end since the last one
        self._closed = self.loop.create_future()
        self.loop.add_reader(self.orders, self._take_orders)
        self._pulse()
        self.run_loop(self._closed)

    def job_suspended(self) -> None:
        self._add_runners(2)  # doubling, so that many jobs that suspend begin within a few rounds of the loop

    def stop(self, attempt: Attempt, cause: StopCause) -> None:
        if self.baseline.has_new_threads():
            self.retire()  # one may be working for this job, and would run on after its cancellation
        super().stop(attempt, cause)

    def _pulse(self) -> None:
        self.leave_if_forked()
        self.board.header[PULSE] = local_now()
        self.loop.call_later(PULSE_SECONDS, self._pulse)

    def _take_orders(self) -> None:
        self.leave_if_forked()
        attempts = self.read_orders()
        if attempts is None:
            self.loop.remove_reader(self.orders)
            self._closed.set_result(None)
            return
        now = local_now()
        for attempt in attempts:
            due_at = attempt.start.not_before - attempt.orders.offset
            if due_at <= now:
                self._due.append(attempt)
            elif due_at in self._early:
                self._early[due_at].append(attempt)
            else:
                self._early[due_at] = [attempt]
                self.loop.call_later(due_at - local_now() - TIMER_ERROR, self._release, due_at)
        self._add_runners(1)

    def _release(self, due_at: float) -> None:
        while (early := due_at - local_now()) > 0:
            time.sleep(early)
        self._due.extend(self._early.pop(due_at))
        self._add_runners(1)

    def _add_runners(self, count: int) -> None:
        for _ in range(min(count, len(self._due) - self._unstarted)):
            self._unstarted += 1
            self._runners.add(self.loop.create_task(self._run_due()))

    async def _run_due(self) -> None:
        self._unstarted -= 1
        task, due = asyncio.current_task(), self._due
        assert task
        slice_ends = time.monotonic() + SLICE_SECONDS
        while due and time.monotonic() < slice_ends and not task.cancelling():
            attempt = due.popleft()
            if not self.begin(attempt):
                continue
            update = await self.drive(attempt, task)
            self.end(attempt, update)
            self._unchecked = attempt
            if attempt.suspended:
                break
            if due and self.check_due(attempt, update, due[0]):
                self.check(attempt)
        self._runners.discard(task)
        if not self._checking:
            self._checking = True
            self.loop.call_soon(self._check_after_jobs)
        self._add_runners(1)

    def _check_after_jobs(self) -> None:
        if self._unchecked:
            self.check(self._unchecked)
        self._checking, self._unchecked = False, None
        idle = not self.live and not self._due and not self._runners
        if idle and self.baseline.has_leftovers(tasks=True):
            self.retire()
        self.flush()
        if idle and not self._early:
            self.busy = False

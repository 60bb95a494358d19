"""The outcome of an attempt that was asked to stop, or whose process died. Pure."""

import enum
import signal

from ...broker.messages import Outcome, Start, Update


class StopCause(enum.IntEnum):
    ASKED = 1  # by a scheduler: for an operator, or for a run that replaces this one
    DEADLINE = 2  # max runtime, or the end of a window
    SHUTDOWN = 3
    LEASE = 4
    VOID = 5


_WHY_GIVEN_UP = {
    StopCause.SHUTDOWN: "its worker was shut down",
    StopCause.LEASE: "its worker lost touch with the schedulers",
    StopCause.VOID: "its worker was drained, or given up for lost",
}


def end_of(start: Start, started_at: float) -> float | None:
    """When an attempt must be asked to stop, on the fabric clock."""
    end = None if start.closing else start.ends_at
    if start.max_runtime is None:
        return end
    return started_at + start.max_runtime if end is None else min(end, started_at + start.max_runtime)


def after_stop(cause: StopCause, start: Start, window: bool) -> tuple[Outcome, str | None]:
    """The outcome of an attempt that ended after a request to stop."""
    if cause is StopCause.ASKED:
        return "stopped", "it was asked to stop"
    if cause is StopCause.DEADLINE:
        if window:
            return "succeeded", None
        limit = "its end" if start.max_runtime is None else f"its max runtime of {start.max_runtime:g}s"
        return "timed_out", f"it reached {limit}"
    return "interrupted" if window else "stopped", _WHY_GIVEN_UP[cause]


def before_beginning(cause: StopCause | None) -> tuple[Outcome, str | None]:
    """The outcome of an attempt whose code never began."""
    return ("stopped", "it was asked to stop before it began") if cause is StopCause.ASKED else ("returned", None)


def after_death(
    start: Start, update: Update, cause: StopCause | None, window: bool, to_blame: bool, code: int | None
) -> tuple[Outcome, str | None]:
    """The outcome of an attempt that had begun when its process ended. `update` holds its two instants."""
    end = end_of(start, update.started_at or 0)
    if cause is None and end is not None and (update.finished_at or 0) >= end:
        cause = StopCause.DEADLINE
    if cause:
        state, reason = after_stop(cause, start, window)
        if reason and code == -signal.SIGKILL:
            reason += f"; the job was killed after its grace period of {start.stop_grace:g}s"
        return state, reason
    if code is None:
        return "lost", "its process was lost, along with the one that kept it"
    if to_blame:
        return "failed", f"its process {describe_exit(code)}"
    return "lost", f"the process that it shared with other jobs {describe_exit(code)}"


def describe_exit(code: int) -> str:
    """How a process ended, to follow "its process"."""
    if code >= 0:
        return f"exited with status {code}"
    names = {number.value: number.name for number in signal.Signals}
    return f"was killed by {names.get(-code, f'signal {-code}')}"

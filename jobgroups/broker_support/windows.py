"""What windows that poll have in common."""

import time
from datetime import timedelta

from ...workers import Context
from .queues import Connection

WINDOW_RETRIES = 10
"""With the usual doubling delay, a window outlasts an outage of more than two hours."""

WINDOW_GRACE = "5m"
"""Outlasts the wait for a stalled server, since a window that is killed as it closes counts as a success."""

_LONGEST_SILENCE = 10.0  # seconds; far below the connection's heartbeat


def idle(ctx: Context, connection: Connection, interval: timedelta) -> None:
    """Wait out an interval, or until the job is asked to stop, without losing the connection."""
    deadline = time.monotonic() + interval.total_seconds()
    while (remaining := deadline - time.monotonic()) > 0 and not ctx.stopping:
        connection.keep_alive()
        ctx.wait_for_stop(min(remaining, _LONGEST_SILENCE))

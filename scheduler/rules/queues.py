"""How long runs may wait before their job raises an alert."""

import math
from collections.abc import Mapping

from .run import Run, read_story
from .states import Trigger

MAX_WAIT = 900.0  # for a free slot
MAX_WAIT_AT_GATE = 3600.0  # locks and limits are there to make runs wait
RECOVERY = 0.5  # of the max wait, below which an alert recovers, so that it does not flap


def max_wait(given: Mapping[str, float | None], key: str, gated: bool) -> float:
    """`given` has those that someone has set, by tenant/job."""
    return given.get(key, MAX_WAIT_AT_GATE if gated else MAX_WAIT) or math.inf


def is_watched(run: Run, max_wait_is_set: bool) -> bool:
    """A backfill's runs wait for each other by design, and a firing of the clock has an alert of its own."""
    has_own_alert = run.trigger in (Trigger.SCHEDULE, Trigger.CHAIN) and not run.attempts
    return run.trigger != Trigger.BACKFILL and (max_wait_is_set or not has_own_alert)


def waits_since(run: Run) -> float:
    """A run may have been asked for with a time that had long passed."""
    first = read_story(run.story.partition("\n")[0])
    return max(run.ready_at, first[0].at) if first else run.ready_at

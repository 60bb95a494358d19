"""Setting how long a job's runs may wait without an alert."""

import math

from ...config.keys import ORIGINS
from ...timetable import format_duration
from ..rules.queues import MAX_WAIT
from ..store import audit, fronts
from ..store.tables import key_of
from .job_pauses import check_job
from .turn import Turn


def set_max_wait(turn: Turn, tenant: str, actor: str, job: str, seconds: float | None) -> None:
    """None is the default, and infinity raises no alert."""
    tx, key = turn.tx, key_of(tenant, job)
    given = fronts.ask_max_waits(tx)
    check_job(turn, tenant, job)
    before = (given.get()[key] or math.inf) if key in given.get() else None
    if seconds == before:
        return
    fronts.put_max_wait(tx, key, seconds)
    turn.audit.append(audit.Entry(tenant, actor, "queue.update", job, _audited(before), _audited(seconds)))


def _audited(seconds: float | None) -> str | None:
    if seconds is None:
        return audit.text({"max_wait": format_duration(MAX_WAIT), ORIGINS: {"max_wait": "default"}})
    return audit.text({"max_wait": "none" if seconds == math.inf else format_duration(seconds)})

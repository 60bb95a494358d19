"""The events of history, as observers receive them."""

from datetime import datetime
from typing import Any

import msgspec


class RunEvent(msgspec.Struct, tag_field="kind", tag="run", gc=False):
    id: str  # the same on every delivery of this event
    tenant: str
    run_id: str
    schedule: str | None
    job: str
    state: str
    sequence: int  # from 1, within the run
    at: datetime
    planned_at: datetime
    trigger: str
    attempt: int
    reason: str | None = None
    worker: str | None = None
    result: Any = None  # only if it is short; the API has every result

    @property
    def key(self) -> str:
        return f"run.{self.tenant}.{self.job.replace('/', '.')}.{self.state}"


class ScheduleEvent(msgspec.Struct, tag_field="kind", tag="schedule"):
    id: str
    tenant: str
    schedule: str
    job: str
    state: str  # a schedule's state, or `deleted`
    at: datetime
    reason: str | None = None

    @property
    def key(self) -> str:
        return f"schedule.{self.tenant}.{self.job.replace('/', '.')}.{self.state}"


class WorkerEvent(msgspec.Struct, tag_field="kind", tag="worker"):
    id: str
    worker: str  # the session
    host: str
    state: str  # live, draining, left or lost
    at: datetime

    @property
    def key(self) -> str:
        return f"worker.{self.worker}.{self.state}"


Event = RunEvent | ScheduleEvent | WorkerEvent

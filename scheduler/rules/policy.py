"""The rules that a run lives by: its schedule's keys, over its job's, over the defaults."""

from collections.abc import Callable, Mapping
from functools import lru_cache
from typing import Any

import msgspec

from ...broker.messages import JobSpec
from ...timetable import parse_duration

DURATIONS = ("max_runtime", "stop_grace", "grace", "start_within", "retry_delay", "after_within", "finish_within")
FROM_JOB = ("max_runtime", "stop_grace", "retries", "retry_delay", "idempotent", "window", "on_close")
FOLLOW_KEYS = ("after", "after_failure")  # they name other schedules
WAIT_KEYS = (*FOLLOW_KEYS, "signals", "approval")
HALF_THE_GAP = -1.0  # the default `grace`: half the time to the next firing


class Policy(msgspec.Struct, frozen=True, omit_defaults=True):
    """A run keeps the policy it was made with, so an edit never changes work that is under way."""

    max_runtime: float | None = None
    stop_grace: float = 10.0
    overlap: str = "skip"
    catch_up: str = "latest"
    grace: float | None = HALF_THE_GAP  # None: forever
    on_blackout: str = "catch_up"
    start_within: float | None = None
    retries: int = 0
    retry_delay: float = 10.0
    after: tuple[str, ...] = ()
    after_failure: tuple[str, ...] = ()
    signals: tuple[str, ...] = ()
    approval: bool = False
    follows: bool = False  # it is enqueued, and waits for the runs that its origin names
    after_within: float | None = None
    on: tuple[str, ...] = ()
    lock: str | None = None
    notify: tuple[str, ...] | None = None  # None: the tenant's default
    notify_on_success: bool = False
    priority: int = 0
    finish_within: float | None = None
    until: str | None = None
    zone: str = "UTC"
    log: bool = False
    keep_runs: int | None = None
    idempotent: bool = False
    window: bool = False
    on_close: bool = False
    stack: str | None = None  # the digest of its calendar
    cadence: str | None = None  # how often its schedule fires; see `Timetable.cadence`
    put_off: int = 0  # the seconds that blackouts have added to its deadlines
    unset: tuple[str, ...] = ()  # what its job will decide, once that is known

    @property
    def waits(self) -> bool:
        return bool(self.after or self.after_failure or self.signals or self.approval or self.follows)

    def for_request(self) -> "Policy":
        """What a person asks for has none of the clock's deadlines."""
        return msgspec.structs.replace(self, after_within=None, start_within=None, finish_within=None, put_off=0)

    def later_by(self, seconds: int) -> "Policy":
        limits = {name: getattr(self, name) for name in ("after_within", "start_within", "finish_within")}
        later = {name: limit + seconds for name, limit in limits.items() if limit is not None}
        return msgspec.structs.replace(self, put_off=self.put_off + seconds, **later)

    def by_hand(self) -> "Policy":
        """A manual run waits for nothing, unless it needs an approval, which the steps in `after` come before."""
        after = self.after if self.approval else ()
        return msgspec.structs.replace(self.for_request(), after=after, after_failure=(), signals=())

    def waiting_as(self, other: "Policy") -> "Policy":
        return msgspec.structs.replace(self, **{name: getattr(other, name) for name in WAIT_KEYS})

    def following(self, renamed: Callable[[str], str]) -> "Policy":
        """With other names for the steps that it follows."""
        return msgspec.structs.replace(self, **{key: tuple(map(renamed, getattr(self, key))) for key in FOLLOW_KEYS})

    def under(self, root: "Policy") -> "Policy":
        """For a step with no `when`. It has its root's zone and calendar, unless it names its own."""
        zone = root.zone if self.zone == "UTC" else self.zone
        return msgspec.structs.replace(self, zone=zone, stack=self.stack or root.stack, cadence=root.cadence)

    def with_job(self, job: JobSpec) -> "Policy":
        given = {name: value for name in self.unset if (value := getattr(job, name)) is not None}
        return msgspec.structs.replace(self, unset=(), **given)

    def to_text(self) -> str:
        return msgspec.json.encode(self).decode()


@lru_cache(maxsize=4096)
def read_policy(text: str) -> Policy:
    return msgspec.json.decode(text, type=Policy)


@lru_cache(maxsize=1024)
def seconds_in(duration: str | None) -> float | None:
    return None if duration in (None, "none", "forever") else parse_duration(duration)


def make_policy(
    keys: Mapping[str, Any], job: JobSpec | None, stack: str | None = None, cadence: str | None = None
) -> Policy:
    fields: dict[str, Any] = {"stack": stack, "cadence": cadence}
    if job:
        fields |= {name: value for name in FROM_JOB if (value := getattr(job, name)) is not None}
    else:
        fields["unset"] = tuple(name for name in FROM_JOB if name not in keys)
    if any(map(keys.get, WAIT_KEYS)):
        fields["overlap"] = "queue"
    if keys.get("catch_up") == "all":
        fields |= {"grace": None, "overlap": "queue"}
    for name, value in keys.items():
        if name in DURATIONS:
            fields[name] = seconds_in(value)
        elif name in Policy.__struct_fields__:
            fields[name] = tuple(value) if isinstance(value, list) else None if value == "" else value
    if fields.get("window"):
        # A window that begins as the last one ends must wait for it, and opens late for as long as its end is ahead.
        fields["overlap"] = "replace" if keys.get("overlap") == "replace" else "queue"
        fields["grace"] = None
    return Policy(**fields)

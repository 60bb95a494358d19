"""A run, as the store keeps it."""

import time
from datetime import datetime
from functools import lru_cache
from typing import NamedTuple

import msgspec

from .policy import Policy, read_policy
from .states import NOT_DONE, UNFINISHED, Hold, State, Trigger

EVERY_PAUSE = 2**31 - 1  # the `past_pause` of a run that has begun
LONGEST_SKIPPED = 86400  # seconds of skipped firings in one record, so that a search for it has a short way to go
MAX_STORY_CHARS = 32_000
STAMP_CHARS = len("20270930T163000Z")


class Unfinished(NamedTuple):
    """What overlap needs to know of a schedule's other runs."""

    id: str
    trigger: Trigger
    planned_at: float = 0.0


class Wait(msgspec.Struct, omit_defaults=True, frozen=True):
    """What a run of a flow waits for, or gave up on."""

    blocker: str | None = None  # the id of the run that it all depends on, which may be its own
    cause: str | None = None  # what is the matter with that run, if it needs a person
    stuck: bool = False  # that run has ended without doing its work
    signals: tuple[str, ...] = ()
    called_off: bool = False  # it has given up, but comes back if what it follows does


class Step(msgspec.Struct, array_like=True, omit_defaults=True, gc=False):
    """One state change. A run's story is its steps, one to a line."""

    state: State
    at: float
    attempt: int
    session: str | None = None
    reason: str | None = None
    outcome: str | None = None  # of the attempt that this step ends
    wait: Wait | None = None


class Origin(msgspec.Struct, omit_defaults=True):
    """Where a run came from, if not from the clock."""

    actor: str | None = None
    parent: str | None = None  # the id of the run that asked for it
    key: str | None = None
    traceparent: str | None = None
    stands_for: tuple[str, ...] = ()  # the ids of earlier runs for the same work, which its success settles
    trial: bool = False  # a manual run with other parameters than its schedule's
    after: tuple[str, ...] = ()  # the ids of the runs that an enqueued run waits for
    then: str | None = None  # it follows its parent and that one's family, once they have "succeeded" or "always"
    dated: bool = False  # a manual run of a step for a business date on which the step has no firing of its own
    moved: bool = False  # a person has given its firing another time than the one in its id
    forced_until: float = 0.0  # the end of the blackout in spite of which it was asked for

    def to_text(self) -> str:
        return msgspec.json.encode(self).decode()


_read_origin = msgspec.json.Decoder(Origin).decode


@lru_cache(maxsize=64)
def traceparent_in(origin: str) -> str | None:
    """The runs of a batch mostly have one origin."""
    return _read_origin(origin).traceparent


class Identity(msgspec.Struct, array_like=True, gc=False):
    """What a run is for. It changes only when a finished run is asked for again."""

    number: int
    tenant: str
    id: str
    schedule: str | None
    job: str
    trigger: Trigger
    planned_at: float
    business_date: str
    params: str
    policy: str
    origin: str | None = None
    ends_at: float | None = None  # of a window
    timetable: int | None = None  # the number of the one whose firing it stands for
    lineage: str | None = None  # see `families`


class Progress(Identity, gc=False):
    """How far it has come."""

    state: State = State.WAITING
    reason: str | None = None
    attempts: int = 0
    failures: int = 0
    losses: int = 0
    session: str | None = None
    binding: int | None = None  # kept until the attempt's outcome is known, so also while it is lost
    started_at: float | None = None
    sequence: int = 0
    story: str = ""
    progress: str | None = None
    gates: str | None = None  # those that its latest attempt has passed; see `gates.to_text`


class Queueing(Progress, gc=False):
    """What is kept only while it is unfinished."""

    ready_at: float = 0.0
    hold: Hold = Hold.FREE
    alarm_at: float | None = None  # when `finish_within` runs out
    stale_at: float | None = None  # when it is too late, if no worker has been alive since it fell due
    slow_at: float | None = None  # when a firing of the clock has waited long enough for an alert
    gate: str | None = None  # at which it is held, or from whose line it has been woken
    free_at: float | None = None  # when it tries that gate again by itself
    past_pause: int = 0  # its schedule's pauses, up to this number, do not hold it back
    size: int = 0  # of its parameters
    awaited: bool = False  # by an enqueued run, which has to hear of its end
    stored_live: bool = False


class Ending(Queueing, gc=False):
    """What is kept only once it has finished."""

    finished_at: float | None = None
    result: str | None = None
    firings: int = 1  # a record of missed firings stands for all of them, up to `through`
    through: float | None = None


class Run(Ending, gc=False):
    """The work for one firing or request. The store reads and writes it by the parts above."""

    steps: tuple[Step, ...] = ()  # not yet stored
    undone: str | None = None  # the kind of alert that its latest step calls for; not stored
    leads: bool = False  # it is new, and other steps follow its schedule; not stored

    @property
    def rules(self) -> Policy:
        return read_policy(self.policy)

    @property
    def finished(self) -> bool:
        return self.state not in UNFINISHED

    @property
    def plan(self) -> str | None:
        return self.schedule and f"{self.tenant}/{self.schedule}"

    @property
    def firing(self) -> float:
        """The time in its id. That is its planned time, unless it was moved or is a manual run ahead of its firing."""
        dated = self.trigger == Trigger.MANUAL and self.timetable is not None
        if not dated and not (self.origin and self.came_from.moved):
            return self.planned_at
        return datetime.fromisoformat(self.stamp[:STAMP_CHARS]).timestamp()

    @property
    def stamp(self) -> str:
        return self.id.partition("@")[2]

    @property
    def is_held(self) -> bool:
        """Whether it waits for other runs, a signal or an approval."""
        return self.state == State.WAITING and self.hold >= Hold.FLOW

    @property
    def is_called_off(self) -> bool:
        return self.state == State.SKIPPED and self.wait is not None and self.wait.called_off

    @property
    def last_step(self) -> Step | None:
        return next(reversed(self.steps or read_story(self.story[self.story.rfind("\n", 0, -1) + 1 :])), None)

    @property
    def wait(self) -> Wait | None:
        return step.wait if (step := self.last_step) else None

    @property
    def lock(self) -> str | None:
        name = self.rules.lock
        return name and f"{self.tenant}/{name}"

    @property
    def came_from(self) -> Origin:
        return _read_origin(self.origin or "{}")

    def move(
        self, state: State, at: float, reason: str | None = None, outcome: str | None = None, wait: Wait | None = None
    ) -> None:
        self.state = state
        self.reason = reason
        self.finished_at = None if state in UNFINISHED else at
        self.undone = state if state in NOT_DONE else None
        self.steps += (Step(state, at, self.attempts, self.session, reason, outcome, wait),)


def read_story(story: str) -> list[Step]:
    return msgspec.json.Decoder(Step).decode_lines(story)


def shorten_story(story: str) -> str:
    """Keep the first step and the latest ones."""
    first = story.index("\n") + 1
    return story[:first] + story[story.index("\n", len(story) - MAX_STORY_CHARS // 2) + 1 :]


@lru_cache(maxsize=256)
def _stamp(instant: float) -> str:
    fraction = f".{int(instant % 1 * 1000):03}" if instant % 1 else ""
    return time.strftime("%Y%m%dT%H%M%S", time.gmtime(instant)) + fraction + "Z"


def run_id(schedule: str, planned_at: float) -> str:
    """`settle@20270930T163000Z`. A schedule's runs share a prefix, and sort by their planned time."""
    return f"{schedule}@{_stamp(planned_at)}"


def instant_text(instant: float) -> str:
    return time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime(instant))

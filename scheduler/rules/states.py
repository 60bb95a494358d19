"""The states of a run, what it was made for, and what holds it. The values are stored and published."""

from enum import IntEnum, StrEnum, auto


class State(StrEnum):
    WAITING = auto()
    STARTING = auto()
    RUNNING = auto()
    STOPPING = auto()
    SUCCEEDED = auto()
    FAILED = auto()
    TIMED_OUT = auto()
    STOPPED = auto()
    LOST = auto()
    SKIPPED = auto()
    MISSED = auto()


# Every run passes through these. On Python 3.11, finding a member in its class takes as long as calling a function.
WAITING, STARTING, RUNNING, SUCCEEDED = State.WAITING, State.STARTING, State.RUNNING, State.SUCCEEDED

UNFINISHED = (WAITING, STARTING, RUNNING, State.STOPPING)
FINISHED = tuple(state for state in State if state not in UNFINISHED)
NOT_DONE = (State.FAILED, State.TIMED_OUT, State.LOST, State.MISSED)  # these always raise an alert


class Trigger(StrEnum):
    SCHEDULE = auto()
    CHAIN = auto()
    MANUAL = auto()
    BACKFILL = auto()
    ENQUEUE = auto()
    CLOSE = auto()  # of a window


class Hold(IntEnum):
    """What keeps a waiting run from being bound, apart from its time. Queries rely on the order."""

    FREE = 0
    GATE = 1
    SNOOZE = 2  # later runs of its schedule go by, and it lines up again when it wakes
    OVERLAP = 3
    BACKFILL = 4
    PAUSE = 5
    FLOW = 6  # for other runs or for signals. This and the next come first in time
    APPROVAL = 7

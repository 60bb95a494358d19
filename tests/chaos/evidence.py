"""What a trial leaves for the checks. Instants are on the machine's clock, but for planned times."""

import json
import math
import threading
import time
from collections import defaultdict
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

import psutil

from tests.support import eventually

PATIENCE = 90
SENT_AHEAD = 0.1
SPARED = "spared"  # the one worker that no fault is aimed at


class Note(NamedTuple):
    what: str  # began, ended, or asked to stop
    at: float
    job: str
    run_id: str
    attempt: int
    planned_at: float
    tag: str  # of an end, the result
    worker: str
    pid: int


class Notes:
    """What the jobs write down. Any thread may read it, also while it grows."""

    def __init__(self, folder):
        (folder / "pulses").mkdir()
        self._path = folder / "notes"
        self._path.touch()
        self._offset = 0
        self._notes = []
        self._lock = threading.Lock()

    def read(self, first=0):
        with self._lock, self._path.open("rb") as file:
            file.seek(self._offset)
            lines = [line for line in file if line.endswith(b"\n")]
            self._offset += sum(map(len, lines))
            self._notes += [Note(*json.loads(line)) for line in lines]
            return self._notes[first:]

    def of(self, what):
        return [note for note in self.read() if note.what == what]

    def next_beginning(self, wanted=lambda note: True, first=None):
        """Wait for an attempt that begins from now on, or from the note numbered `first`."""
        first = len(self.read()) if first is None else first

        def found():
            return next((note for note in self.read(first) if note.what == "began" and wanted(note)), None)

        return eventually(found, PATIENCE, message="the beginning of an attempt")


def pulsing(pulse):
    """The process that wrote a pulse file, if it came to that."""
    return set(map(int, pulse.read_text().split())) if pulse.exists() else set()


def is_dead(pid):
    try:
        return psutil.Process(pid).status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


class Clock:
    """The fabric's clock, which is the machine's but for the steps that the trial makes."""

    def __init__(self):
        self.skew = 0.0
        self._spans = [[0.0, math.inf, 0.0]]  # from, until, skew; they overlap while a step is under way

    def step(self, seconds, set_skew):
        self.skew += seconds
        self._spans.append([time.time(), math.inf, self.skew])
        set_skew(self.skew)
        self._spans[-2][1] = time.time()

    def now(self):
        return time.time() + self.skew

    def highest(self, at):
        """The most that it had shown by then. A start that was sent ahead of a step still goes by the old time."""
        return max(min(at, until + SENT_AHEAD) + skew for since, until, skew in self._spans if since <= at)

    def lowest(self, at):
        """The least that it showed from then on."""
        return min(max(at, since) + skew for since, until, skew in self._spans if until >= at)


class Change(NamedTuple):
    """A change of a schedule, which took hold at some time between the two instants."""

    what: str  # start, stop, or the tag that an edit gave it
    asked: float
    acknowledged: float


@dataclass
class Evidence:
    folder: Path
    schedules: dict
    notes: Notes
    clock: Clock = field(default_factory=Clock)
    changes: dict = field(default_factory=lambda: defaultdict(list))  # by schedule
    acknowledged: dict = field(default_factory=dict)  # the run id of each key
    killed: set = field(default_factory=set)  # names of workers, and process ids of children
    spared_session: str = ""
    first_position: int = 0  # of history, when the observer began
    observed: dict = field(default_factory=dict)  # by event id
    gaps: list = field(default_factory=list)  # ranges of positions that went with the broker's queues
    timings: dict = field(default_factory=lambda: defaultdict(list))
    survivors: set = field(default_factory=set)  # runs that left a process behind
    # The fabric's own account, read at the end.
    runs: list = field(default_factory=list)
    feed: list = field(default_factory=list)

    def collect(self, client):
        self.runs = client.runs(limit=None)
        pulses = list((self.folder / "pulses").iterdir())
        sizes = [pulse.stat().st_size for pulse in pulses]
        position = 0
        while (page := client.event_page(after=position))["position"] > position:
            self.feed += page["items"]
            position = page["position"]
        time.sleep(0.5)  # two beats of any pulse that is left
        self.survivors = {pulse.name for pulse, size in zip(pulses, sizes, strict=True) if pulse.stat().st_size > size}

    def unobserved(self):
        """The events that the broker owes the observer."""
        return [
            event
            for event in self.feed
            if event["id"] not in self.observed
            and event["position"] > self.first_position
            and not any(event["position"] in gap for gap in self.gaps)
        ]

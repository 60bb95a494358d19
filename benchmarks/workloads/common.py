"""What every process of a measurement shares: the plan, and the file in which jobs record their starts.

A peer script describes itself with a `Peer` and calls `driver.main`. The driver runs the same script again for each
role (setup, scheduler, worker, caller) and hands it a `Plan`. Every job calls `record`, which costs one append.
"""

import asyncio
import contextlib
import json
import os
import struct
import time
from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from datetime import UTC, datetime
from functools import cache
from pathlib import Path

START = struct.Struct("<qdd")  # the job's number, when it was planned or asked for, and when it began
WARM_UP = -1  # the number of a job that is left out of the figures
CLOCK = -2  # the number of the schedule that fires every second beside other work
LAST = -3  # the number of the job that ends a chord or a chain
WARM_UP_RUNS = 200  # before a chord or a chain
TRICKLE_GAP = 0.02


@dataclass
class Plan:
    workload: str
    n: int
    seconds: int  # the length of a workload that goes by time
    due: int  # the burst instant, or the first second of the steady window
    name: str  # names the run's database, queue and exchange
    scratch: str
    broker_url: str
    database_url: str
    options: dict
    place: str = "loopback"

    @property
    def due_at(self) -> datetime:
        return datetime.fromtimestamp(self.due, UTC)

    def cron(self, number: int) -> tuple[str, str, str]:
        """The second, minute and hour fields (UTC) of one schedule."""
        if self.workload == "steady":
            seconds = sorted({(self.due + k) % 60 for k in range(self.seconds)})
            return ",".join(map(str, seconds)), "*", "*"
        # Idle schedules are spread over the minutes 2 to 22 hours ahead.
        ahead = 7200 + number % 1200 * 60 if self.workload == "idle" else 0
        moment = time.gmtime(self.due + ahead)
        return str(moment.tm_sec), str(moment.tm_min), str(moment.tm_hour)

    @property
    def callers_each(self) -> int:
        """How many callers one calling process has."""
        return self.n // self.options["processes"] if self.workload == "crowd" else 1


@dataclass
class Peer:
    name: str
    roles: dict[str, Callable[[], None]]  # any of setup, scheduler, worker, caller
    options: dict  # defaults; "workers" and "drain_workers" count worker processes
    workloads: tuple[str, ...]
    lead: Callable[[Plan], float] = lambda plan: 0  # seconds needed to load the schedules
    database: bool = False
    queues: tuple[str, ...] = ()  # suffixes of the queues to delete
    finished_sql: str | None = None  # counts the history rows of finished runs


@cache
def plan() -> Plan:
    return Plan(**json.loads(os.environ["PEER_PLAN"]))


@cache
def _starts_file() -> int:
    return os.open(Path(plan().scratch, "starts"), os.O_WRONLY | os.O_APPEND)


def record(number: int, planned: float = 0.0) -> None:
    """The whole job. Leave `planned` out where the peer does not tell it."""
    began = time.time()
    os.write(_starts_file(), START.pack(number, planned, began))


def mark_ready() -> None:
    """Called by the scheduler once every schedule is loaded."""
    with contextlib.suppress(FileExistsError):
        Path(plan().scratch, "ready").touch(exist_ok=False)


async def call(enqueue: Callable[[int, float], Awaitable[object]]) -> None:
    """Be one process of callers. `enqueue` takes a job's number and the time, and returns once the job is durable.

    The process warms up, waits for the driver's word, calls for the plan's seconds, and writes down how often it did.
    """
    scratch, callers = Path(plan().scratch), plan().callers_each
    for _ in range(5):
        await asyncio.gather(*(enqueue(WARM_UP, time.time()) for _ in range(callers)))
    (scratch / f"warm-{os.getpid()}-{5 * callers}").touch()
    while not (scratch / "go").exists():
        await asyncio.sleep(0.005)
    end, gap, calls = time.time() + plan().seconds, TRICKLE_GAP * (plan().workload == "trickle"), 0

    async def keep_calling() -> None:
        nonlocal calls
        while time.time() < end:
            calls += 1
            await enqueue(calls, time.time())
            await asyncio.sleep(gap)

    await asyncio.gather(*(keep_calling() for _ in range(callers)))
    (scratch / f"called-{os.getpid()}-{calls}").touch()
    await asyncio.Event().wait()  # the driver has yet to read this process's CPU time

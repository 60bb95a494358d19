"""Workloads, process handling and statistics shared by the peer scripts.

A peer script describes itself with a `Peer` and calls `main`. The driver runs the
same script again for each role (setup, scheduler, worker) and hands it a `Plan`.
Every job calls `record`, which costs one append to a scratch file.
"""

from __future__ import annotations

import argparse
import asyncio
import contextlib
import json
import math
import os
import signal
import struct
import subprocess
import sys
import tempfile
import time
import uuid
from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import asdict, dataclass, field
from datetime import UTC, datetime
from functools import cache
from pathlib import Path
from urllib.parse import urlsplit

BROKER_URL = os.environ.get("BROKER_URL", "amqp://guest:guest@127.0.0.1:5672/bench")
DATABASE_URL = os.environ.get("DATABASE_URL", "postgresql://postgres@127.0.0.1:5432/")

STEADY_SECONDS = 15
STEADY_GRACE_SECONDS = 20
CAP_SECONDS = 90
LOAD_CAP_SECONDS = 60
START = struct.Struct("<qdd")  # schedule number, planned time, time the job began


@dataclass
class Plan:
    workload: str
    n: int
    due: int  # the burst instant, or the first second of the steady window
    name: str  # names the run's database, queue and exchange
    scratch: str
    options: dict

    @property
    def database_url(self) -> str:
        return database_url(self.name)

    @property
    def due_at(self) -> datetime:
        return datetime.fromtimestamp(self.due, UTC)

    def cron(self, number: int) -> tuple[str, str, str]:
        """The second, minute and hour fields (UTC) of one schedule."""
        if self.workload == "steady":
            seconds = sorted((self.due + k) % 60 for k in range(STEADY_SECONDS))
            return ",".join(map(str, seconds)), "*", "*"
        # Idle schedules are spread over the minutes 2 to 22 hours ahead.
        ahead = 0 if self.workload == "burst" else 7200 + number % 1200 * 60
        moment = time.gmtime(self.due + ahead)
        return str(moment.tm_sec), str(moment.tm_min), str(moment.tm_hour)


@dataclass
class Peer:
    name: str
    roles: dict[str, Callable[[], None]]  # any of setup, scheduler, worker
    options: dict  # defaults; "workers" and "drain_workers" count worker processes
    lead: Callable[[Plan], float] = lambda plan: 0  # seconds needed to load the schedules
    workloads: tuple[str, ...] = ("burst", "steady", "idle", "drain")
    database: bool = False
    queues: tuple[str, ...] = field(default=())  # suffixes of the queues to delete
    finished_sql: str | None = None  # counts the history rows of finished runs
    idle_seconds: int = 10
    driver: type[Run] | None = None  # for a peer that is not started role by role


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


def database_url(name: str) -> str:
    return urlsplit(DATABASE_URL)._replace(path=f"/{name}").geturl()


def sqlalchemy_url(url: str) -> str:
    return "postgresql+psycopg://" + url.split("://", 1)[1]


@contextlib.contextmanager
def scratch_database(name: str) -> Iterator[str]:
    import psycopg

    with psycopg.connect(DATABASE_URL, autocommit=True) as admin:
        admin.execute(f'CREATE DATABASE "{name}"')
        try:
            yield database_url(name)
        finally:
            admin.execute(f'DROP DATABASE "{name}" WITH (FORCE)')


async def _delete_queues(name: str, suffixes: tuple[str, ...]) -> None:
    import aio_pika

    async with await aio_pika.connect(BROKER_URL) as connection:
        channel = await connection.channel()
        for suffix in suffixes:
            await channel.queue_delete(name + suffix)
        await channel.exchange_delete(name)


def percentile(ordered: list[float], share: float) -> float:
    return ordered[max(0, math.ceil(share * len(ordered)) - 1)]


class Run:
    """One measurement of one peer."""

    def __init__(self, peer: Peer, plan: Plan) -> None:
        self.peer, self.plan = peer, plan
        self.children: list[subprocess.Popen] = []
        self.starts = Path(plan.scratch, "starts")
        self.starts.touch()
        self.began = time.time()

    def spawn(self, role: str, *command: str, **environment: str) -> subprocess.Popen:
        settings = {"TZ": "UTC", "PEER_ROLE": role, "PEER_PLAN": json.dumps(asdict(self.plan))}
        child = subprocess.Popen(
            command or [sys.executable, sys.argv[0]],
            env={**os.environ, **settings, **environment},
            stdout=sys.stderr,
            start_new_session=True,
        )
        self.children.append(child)
        return child

    def stop(self) -> None:
        for child in self.children:
            with contextlib.suppress(ProcessLookupError):
                os.killpg(child.pid, signal.SIGKILL)
            child.wait()

    def wait(self, done: Callable[[], bool], deadline: float, pause: float = 0.1) -> bool:
        while not done():
            if any(child.poll() for child in self.children):
                raise SystemExit("a peer process failed")
            if time.time() > deadline:
                return False
            time.sleep(pause)
        return True

    def setup(self, deadline: float) -> bool:
        if "setup" not in self.peer.roles:
            return True
        child = self.spawn("setup")
        finished = self.wait(lambda: child.poll() == 0, deadline)
        if finished:
            self.children.remove(child)
        return finished

    def load(self, deadline: float, workers: int) -> tuple[int, float] | None:
        """Start the peer. Gives the scheduler's pid and the seconds until it was ready."""
        if not self.setup(deadline):
            return None
        scheduler = self.spawn("scheduler")
        for _ in range(workers):
            self.spawn("worker")
        ready = Path(self.plan.scratch, "ready")
        if not self.wait(ready.exists, deadline):
            return None
        return scheduler.pid, round(ready.stat().st_mtime - self.began, 2)

    def count(self) -> int:
        return self.starts.stat().st_size // START.size

    def read(self) -> list[tuple[int, float, float]]:
        size = self.count() * START.size
        return list(START.iter_unpack(self.starts.read_bytes()[:size]))

    def history_complete(self, deadline: float) -> float | None:
        """When every run had its final history row, if the peer writes one."""
        if self.peer.finished_sql is None:
            return None
        import psycopg

        with psycopg.connect(self.plan.database_url, autocommit=True) as connection:

            def done() -> bool:
                return connection.execute(self.peer.finished_sql).fetchone()[0] >= self.plan.n

            return time.time() if self.wait(done, deadline) else None

    def firings(self, seconds: int) -> dict[tuple[int, int], float]:
        """The first start of each (schedule, planned second) in the window."""
        due, seen, first = self.plan.due, Counter(), {}
        for number, planned, began in self.read():
            # With no planned time, a schedule's k-th start belongs to its k-th second.
            second = int(planned) if planned else due + seen[number]
            seen[number] += 1
            if due <= second < due + seconds:
                first.setdefault((number, second), began)
        return first

    def timed(self) -> dict:
        due, burst = self.plan.due, self.plan.workload == "burst"
        seconds = 1 if burst else STEADY_SECONDS
        expected = self.plan.n * seconds
        loaded = self.load(due - 0.5, self.plan.options["workers"])
        if loaded is None:
            raise SystemExit("the schedules were not loaded in time: raise --lead")
        result = {"ready_s": loaded[1]}
        if burst:
            deadline = due + CAP_SECONDS
            self.wait(lambda: self.count() >= expected, deadline)
            if complete := self.history_complete(deadline):
                result["history_s"] = round(complete - due, 2)
        else:
            deadline = due + seconds + STEADY_GRACE_SECONDS
            self.wait(lambda: False, due + seconds)
            self.wait(lambda: len(self.firings(seconds)) >= expected, deadline, pause=1)
        firings = self.firings(seconds)
        result |= {"started": len(firings), "lost": expected - len(firings)}
        if late := sorted(began - second for (_, second), began in firings.items()):
            for key, share in (("p50_ms", 0.5), ("p99_ms", 0.99), ("max_ms", 1)):
                result[key] = round(percentile(late, share) * 1000, 1)
            if burst:
                result["runs_per_s"] = round(len(late) / late[-1], 1)
        return result

    def idle(self) -> dict:
        import psutil

        loaded = self.load(self.began + LOAD_CAP_SECONDS, workers=0)
        if loaded is None:
            return {"ready_s": None, "note": f"not loaded within {LOAD_CAP_SECONDS} s"}
        process = psutil.Process(loaded[0])
        time.sleep(2)
        cpu = process.cpu_percent(self.peer.idle_seconds)
        rss = round(process.memory_info().rss / 2**20)
        return {"ready_s": loaded[1], "rss_mb": rss, "cpu_pct": cpu, "started": self.count()}

    def drain(self) -> dict:
        if not self.setup(self.began + 2 * CAP_SECONDS):
            raise SystemExit("the jobs were not enqueued in time")
        result = {"enqueue_s": round(time.time() - self.began, 2)}
        for _ in range(self.plan.options["drain_workers"]):
            self.spawn("worker")
        deadline = time.time() + CAP_SECONDS
        self.wait(lambda: self.count() >= self.plan.n, deadline)
        complete = self.history_complete(deadline)
        starts = self.read()
        started = len({number for number, _, _ in starts})
        result |= {"started": started, "lost": self.plan.n - started}
        if started > 1:
            times = [began for _, _, began in starts]
            result["runs_per_s"] = round(started / (max(times) - min(times)), 1)
            if complete:
                result["finished_per_s"] = round(started / (complete - min(times)), 1)
        return result


def main(peer: Peer) -> None:
    if role := os.environ.get("PEER_ROLE"):
        peer.roles[role]()
        return

    parser = argparse.ArgumentParser(description=f"Measure {peer.name}.")
    parser.add_argument("workload", choices=peer.workloads)
    parser.add_argument("n", type=int)
    parser.add_argument("--lead", type=float, help="seconds from launch to the first due time")
    for key, default in peer.options.items():
        flag = "--" + key.replace("_", "-")
        parser.add_argument(flag, type=type(default), default=default, help=f"default {default}")
    args = parser.parse_args()
    options = {key: getattr(args, key) for key in peer.options}
    name = f"peer_{peer.name}_{uuid.uuid4().hex[:8]}"

    signal.signal(signal.SIGTERM, lambda *_: sys.exit("terminated"))
    with contextlib.ExitStack() as cleanup:
        scratch = cleanup.enter_context(tempfile.TemporaryDirectory(prefix="peer_"))
        if peer.database:
            cleanup.enter_context(scratch_database(name))
        if peer.queues:
            cleanup.callback(lambda: asyncio.run(_delete_queues(name, peer.queues)))
        run = (peer.driver or Run)(peer, Plan(args.workload, args.n, 0, name, scratch, options))
        cleanup.callback(run.stop)
        run.plan.due = math.ceil(time.time() + (args.lead or peer.lead(run.plan)))
        result = getattr(run, args.workload, run.timed)()
    head = {"peer": peer.name, "workload": args.workload, "n": args.n}
    print(json.dumps(head | result | {"options": options}))

"""Drives jobfabric as a user can: by its command, its clients and an observer."""

import contextlib
import mmap
import random
import signal
import statistics
import struct
import subprocess
import sys
import time
import urllib.request
from itertools import pairwise
from pathlib import Path

import common
import places
import uvloop
import variants
from driver import Run

from jobfabric.admin import AsyncClient, Client
from jobfabric.broker.messages import enqueued_run_id

COMMAND = str(Path(sys.executable).with_name("jobfabric"))
JOBS = Path(__file__).with_name("jobs.py")
SUCCEEDED = struct.Struct("<dq")  # when the observer last heard that a run had succeeded, and of how many
SLOTS = 16
MIX = {0.02: 80, 0.1: 15, 0.5: 5}  # seconds, and how many of a hundred jobs take that long


def observe() -> None:
    from jobfabric.broker import Observer

    signal.signal(signal.SIGTERM, lambda *_: sys.exit())
    scratch, count = Path(common.plan().scratch), 0
    with (scratch / "succeeded").open("r+b") as file, Observer(common.plan().broker_url, "run.#") as observer:
        shared = mmap.mmap(file.fileno(), 0)
        (scratch / "observing").touch()
        for event in observer:
            if event.state == "succeeded" and event.job.startswith("bench/"):
                count += 1
                shared[:] = SUCCEEDED.pack(time.time(), count)


async def call() -> None:
    async with AsyncClient() as client:
        await common.call(lambda number, asked: client.enqueue("bench/asked", {"number": number, "asked": asked}))


ROLES = {"observer": observe, "caller": lambda: uvloop.run(call())}


class Fabric(Run):
    def __init__(self, peer: common.Peer, plan: common.Plan) -> None:
        super().__init__(peer, plan)
        self.embedded = plan.options["store"] == "embedded"
        self.urls: list[str] = []
        self.settings = {"JOBFABRIC_HOME": plan.scratch, "PYTHONPATH": str(JOBS.parent)}
        if not self.embedded:
            self.settings |= {"JOBFABRIC_BROKER_URL": plan.broker_url, "JOBFABRIC_DATABASE_URL": plan.database_url}
        (self.scratch / "succeeded").write_bytes(SUCCEEDED.pack(0, 0))

    def spawn(self, role: str, *command: str, **environment: str) -> subprocess.Popen:
        if role == "worker" and not command:
            command = (COMMAND, "worker", str(JOBS), *self.plan.options["worker_options"].split())
        return super().spawn(role, *command, **self.settings | environment)

    def end(self, child: subprocess.Popen) -> None:
        child.send_signal(signal.SIGTERM)
        child.wait()
        del self.children[child]

    def stop(self) -> None:
        # A killed observer's queue would stay for a while, and take a copy of the next run's history.
        for child in [child for child, role in self.children.items() if role == "observer"]:
            self.end(child)
        super().stop()

    def serve(self, **settings: str) -> subprocess.Popen:
        address = f"127.0.0.1:{places.free_port()}"
        jobs = ["--jobs", str(JOBS)] * self.embedded
        child = self.spawn("scheduler", COMMAND, "serve", *jobs, JOBFABRIC_LISTEN=address, **settings)

        def answers() -> bool:
            with contextlib.suppress(OSError), urllib.request.urlopen(f"http://{address}/readyz", timeout=5):
                return True
            return False

        self.require("a scheduler", answers)
        self.urls.append(f"http://{address}")
        self.settings["JOBFABRIC_URL"] = self.urls[0]
        return child

    def end_scheduler(self, only: subprocess.Popen) -> None:
        self.end(only)
        self.urls.clear()

    def client(self, tenant: str | None = None, scheduler: int = 0) -> Client:
        return Client(self.urls[scheduler], (self.scratch / "token").read_text().strip(), tenant)

    def offered(self, job: str, workers: int = 1) -> None:
        with self.client() as client:
            self.require(
                f"workers of {job}",
                lambda: not workers or any(j["name"] == job and len(j["workers"]) >= workers for j in client.jobs()),
            )

    def begin(self, workers: int = 1) -> list[subprocess.Popen]:
        """Start the schedulers, an observer and workers. Gives the workers."""
        started = []
        if not self.embedded:
            self.spawn("observer")
            started = [self.spawn("worker") for _ in range(workers)]
        self.scheduler = self.serve()
        for _ in range(self.plan.options["schedulers"] - 1):
            self.serve()
        self.offered("bench/plain", workers)
        self.require("the observer", lambda: self.embedded or (self.scratch / "observing").exists())
        return started

    def succeeded(self) -> tuple[float, int]:
        return SUCCEEDED.unpack((self.scratch / "succeeded").read_bytes())

    def unfinished(self, client: Client, job: str | None = None) -> bool:
        return bool(client.runs(job=job, state=["waiting", "starting", "running"], limit=1))

    def chord(self) -> dict:
        """From the request to the last job's start. Also the same fan-out with no such job, up to its last success."""
        n, warm = self.plan.n, common.WARM_UP_RUNS
        self.begin()
        with self.client() as client:
            client.enqueue("bench/spread", {"count": warm, "gathered": True})
            self.history_complete(warm + 2)
            asked = time.time()
            client.enqueue("bench/spread", {"count": n, "gathered": False})
            self.require("the fan-out", lambda: self.count() > warm + n, 900)
            alone = self.history_complete(warm + n + 3) - asked
            asked = time.time()
            client.enqueue("bench/spread", {"count": n, "gathered": True})
        took = self.until_last(since=warm + 1 + n)[-1] - asked
        return {"runs_per_s": round(n / took, 1), "cost_ratio": round(took / alone, 2)}

    def chain(self) -> dict:
        """Also as many single enqueues, each timed until it begins."""
        n = self.plan.n
        self.begin()
        with self.client() as client:
            for _ in range(n):
                client.wait(client.enqueue("bench/asked", {"number": common.WARM_UP, "asked": time.time()}))
            single = statistics.median(began - asked for _, asked, began in self.read())
            numbers = [*range(n), common.LAST]
            steps = [{"job": "bench/plain", "params": {"number": number}, "key": str(number)} for number in numbers]
            for before, step in pairwise(steps):
                step["after"] = [enqueued_run_id(before["job"], before["key"])]
            client.enqueue_many(steps)
        first, *_, last = self.until_last(since=n)
        return {"runs_per_s": round(n / (last - first), 1), "cost_ratio": round((last - first) / n / single, 2)}

    def history_complete(self, runs: int) -> float:
        """When the observer heard of the last success, which is published only after its commit."""
        if self.embedded:  # it has no broker to observe
            with self.client() as client:
                self.require("the history", lambda: not self.unfinished(client))
            return time.time()
        self.require("the history", lambda: self.succeeded()[1] >= runs)
        return self.succeeded()[0]

    def drain(self) -> dict:
        """Also the rate up to the observer's last event."""
        result, first = super().drain(), min(began for _, _, began in self.read())
        return result | {"observed_per_s": round(self.plan.n / (self.history_complete(self.plan.n) - first))}

    def apply(self) -> None:
        self.set_due()
        for tenant, keys in variants.definitions(self.plan).items():
            if tenant != "default":
                self.client().create_tenant(tenant)
            self.client(tenant).apply(keys, source="bench")

    def load(self, workers: int) -> tuple[int, float]:
        if self.plan.workload == "idle":
            # What is measured is a scheduler that starts on a full database.
            first = self.serve()
            self.apply()
            self.end_scheduler(first)
            self.began = time.time()
            return self.serve().pid, round(time.time() - self.began, 2)
        self.begin(workers)
        self.apply()
        return self.scheduler.pid, round(time.time() - self.began, 2)

    def setup(self) -> None:
        """For `drain`: the runs wait in the database, and a scheduler and an observer are ready for the workers."""
        if self.embedded:
            raise SystemExit("the embedded worker starts with its scheduler, so nothing can wait for it")
        self.end(*self.begin())
        self.client().enqueue_many({"job": "bench/plain", "params": {"number": n}} for n in range(self.plan.n))
        time.sleep(0.5)

    def prepare_for_calls(self) -> None:
        self.begin()

    def busy(self) -> dict:
        """The share of one worker's slots that is in use under a backlog of jobs of n ms; 0 stands for a mix."""
        lengths = {self.plan.n / 1000: 1} if self.plan.n else MIX
        mean = sum(length * weight for length, weight in lengths.items()) / sum(lengths.values())
        backlog = random.Random(0).choices([*lengths], [*lengths.values()], k=round(self.plan.seconds * SLOTS / mean))
        self.plan.options["worker_options"] += f" --processes {SLOTS}"
        self.begin()
        done = 0
        for number, jobs in (common.WARM_UP, [0.3] * SLOTS), (0, backlog):  # the warm-up starts each process
            self.client().enqueue_many({"job": "bench/sleep", "params": {"number": number, "seconds": s}} for s in jobs)
            done += len(jobs)
            self.history_complete(done)
        spans = sorted((began, ended) for number, began, ended in self.read() if number != common.WARM_UP)
        # There is a backlog from the first start until the last.
        first, last = spans[0][0], spans[-1][0]
        used = sum(min(ended, last) - began for began, ended in spans)
        return {"share": round(used / (SLOTS * (last - first)), 3)}

    def start_clock(self) -> None:
        keys = {"job": "bench/timed", "when": "every 1s", "overlap": "allow", "params": {"number": common.CLOCK}}
        self.client().create_schedule("clock", keys)
        self.require("the clock", self.count)
        self.clock_since = int(time.time()) + 1

    def clock(self) -> dict:
        """How late the schedule that fires every second has been. A firing that never began is late until the next."""
        last = int(time.time()) + 1

        def starts() -> dict[int, float]:
            return {round(planned): began for number, planned, began in self.read() if number == common.CLOCK}

        self.sleep_until(last + 0.1)
        self.wait(lambda: last in starts(), 3, pause=0.2)
        began, following, late = starts(), time.time(), []
        for second in range(last, self.clock_since - 1, -1):
            following = began.get(second, following)
            late.append(following - second)
        lost = sum(second not in began for second in range(self.clock_since, last + 1))
        return {"clock_max_ms": round(max(late) * 1000, 1), "clock_firings": len(late), "lost": lost}

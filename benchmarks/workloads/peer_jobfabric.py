"""jobfabric as installed, with its default settings, full history and an observer attached."""

import contextlib
import signal
import socket
import sqlite3
import sys
import time
import urllib.request
from functools import cached_property
from pathlib import Path

import common
import psutil
import psycopg
import variants

from jobfabric.admin import Client
from jobfabric.broker import Observer

COMMAND = str(Path(sys.executable).with_name("jobfabric"))
JOBS = str(Path(__file__).with_name("jobs.py"))
# A run leaves this table in the transaction that writes its outcome and its last event.
UNFINISHED = "SELECT 1 FROM live WHERE job LIKE 'bench/%' LIMIT 1"
SERVERS = {"postgres": "postgresql", "beam.smp": "rabbitmq"}


def observe() -> None:
    signal.signal(signal.SIGTERM, lambda *_: sys.exit())
    with Observer(common.BROKER_URL, "run.#") as observer:
        for _ in observer:
            pass


class Fabric(common.Run):
    def __init__(self, peer: common.Peer, plan: common.Plan) -> None:
        super().__init__(peer, plan)
        self.embedded = plan.options["store"] == "embedded"
        self.roles: dict[int, str] = {}
        self.url = ""
        self.settings = {"JOBFABRIC_HOME": plan.scratch, "PYTHONPATH": str(Path(JOBS).parent)}
        if not self.embedded:
            self.settings |= {"JOBFABRIC_BROKER_URL": common.BROKER_URL, "JOBFABRIC_DATABASE_URL": plan.database_url}

    def start(self, role: str, *arguments: str, **settings: str):
        child = self.spawn(role, *arguments, **self.settings, **settings)
        self.roles[child.pid] = role
        return child

    def serve(self):
        with socket.create_server(("127.0.0.1", 0)) as probe:
            address = f"127.0.0.1:{probe.getsockname()[1]}"
        self.url = f"http://{address}"
        child = self.start("scheduler", COMMAND, "serve", *(["--jobs", JOBS] * self.embedded), JOBFABRIC_LISTEN=address)
        self.wait(self.answers, time.time() + 60, pause=0.02)
        return child

    def answers(self) -> bool:
        with contextlib.suppress(OSError), urllib.request.urlopen(f"{self.url}/readyz", timeout=5):
            return True
        return False

    def client(self, tenant: str | None = None) -> Client:
        return Client(self.url, Path(self.plan.scratch, "token").read_text().strip(), tenant)

    def add_workers(self, count: int) -> list:
        workers = [] if self.embedded else [self.start("worker", COMMAND, "worker", JOBS) for _ in range(count)]
        client = self.client()
        self.wait(
            lambda: sum(job["name"] == "bench/plain" and len(job["workers"]) for job in client.jobs()) >= count,
            time.time() + 120,
        )
        return workers

    def end(self, child) -> None:
        child.send_signal(signal.SIGTERM)
        child.wait()
        self.children.remove(child)

    def stop(self) -> None:
        # A killed observer's queue would stay for a while, and take a copy of the next run's history.
        for child in [child for child in self.children if self.roles[child.pid] == "observer"]:
            self.end(child)
        super().stop()

    def apply(self) -> None:
        for tenant, keys in variants.definitions(self.plan).items():
            if tenant != "default":
                self.client().create_tenant(tenant)
            self.client(tenant).apply(keys, source="bench")

    def load(self, deadline: float, workers: int) -> tuple[int, float] | None:
        scheduler = self.serve()
        if self.plan.workload == "idle":
            # What is measured is a scheduler that starts on a full database.
            self.apply()
            self.end(scheduler)
            self.began = time.time()
            return self.serve().pid, round(time.time() - self.began, 2)
        for _ in range(self.plan.options["schedulers"] - 1):
            self.serve()
        if not self.embedded:
            self.start("observer")
        self.add_workers(workers)
        self.apply()
        ready = time.time()
        if ready > deadline:
            return None
        self.wait(lambda: False, self.plan.due - 1)
        self.cpu_before = self.cpu()
        return scheduler.pid, round(ready - self.began, 2)

    @cached_property
    def connection(self):
        if self.embedded:
            return sqlite3.connect(f"{self.plan.scratch}/jobfabric.db", isolation_level=None)
        return psycopg.connect(self.plan.database_url, autocommit=True)

    def sql(self, statement: str) -> tuple | None:
        cursor = self.connection.execute(statement)
        return cursor.fetchone() if cursor.description else None

    def history_complete(self, deadline: float) -> float | None:
        done = self.wait(lambda: not self.sql(UNFINISHED), deadline, pause=0.02)
        complete = time.time() if done else None
        self.cpu_after = self.cpu()
        return complete

    def timed(self) -> dict:
        result = super().timed()
        return result | self.cost() if self.plan.workload == "burst" else result

    def setup(self, deadline: float) -> bool:
        """For `drain`: the runs wait in the database, and a scheduler and an observer are ready for the workers."""
        self.serve()
        if self.embedded:
            raise SystemExit("the embedded worker starts with its scheduler, so nothing can wait for it")
        self.end(*self.add_workers(1))
        self.client().enqueue_many({"job": "bench/plain", "params": {"number": n}} for n in range(self.plan.n))
        self.start("observer")
        time.sleep(2)
        return True

    def spawn(self, role: str, *command: str, **environment: str):
        if role == "worker" and not command:
            return self.start(role, COMMAND, "worker", JOBS)
        return super().spawn(role, *command, **environment)

    def cpu(self) -> dict[str, float]:
        """Processor seconds so far, by role. The servers are counted only if they run on this machine."""
        used = dict.fromkeys([*self.roles.values(), "children", *SERVERS.values()], 0.0)
        ours = {child.pid: "children" for pid in self.roles for child in _descendants(pid)} | self.roles
        for process in psutil.process_iter(["name", "cpu_times"]):
            if (role := ours.get(process.pid) or SERVERS.get(process.info["name"])) and process.info["cpu_times"]:
                used[role] += sum(process.info["cpu_times"][:2])
        return used

    def cost(self) -> dict:
        each = {role: (after - self.cpu_before[role]) / self.plan.n for role, after in self.cpu_after.items()}
        return {"cpu_us_per_run": {role: round(seconds * 1e6) for role, seconds in each.items()}}


def _descendants(pid: int) -> list[psutil.Process]:
    try:
        return psutil.Process(pid).children(recursive=True)
    except psutil.NoSuchProcess:
        return []


PEER = common.Peer(
    name="jobfabric",
    roles={"observer": observe},
    options={"workers": 1, "drain_workers": 2, "schedulers": 1, "store": "postgresql", "variant": "plain"},
    lead=lambda plan: 8 + plan.options["workers"] + plan.n * (0.002 if plan.options["variant"] == "varied" else 0.0005),
    database=True,
    driver=Fabric,
)

if __name__ == "__main__":
    common.main(PEER)

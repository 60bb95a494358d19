"""Runs one workload on one system, and prints its figures as a line of JSON."""

import argparse
import contextlib
import json
import math
import os
import signal
import subprocess
import sys
import tempfile
import time
import uuid
from collections import Counter
from collections.abc import Callable
from dataclasses import asdict
from pathlib import Path

import places
import psutil
from common import LAST, START, WARM_UP, Peer, Plan

STEADY_GRACE_SECONDS = 20
CAP_SECONDS = 90
NOT_LOADED = 75  # the exit status that asks for a longer lead


def percentiles(seconds: list[float]) -> dict[str, float]:
    ordered, shares = sorted(seconds), {"p50_ms": 0.5, "p99_ms": 0.99, "max_ms": 1}
    return {key: round(ordered[math.ceil(share * len(ordered)) - 1] * 1000, 2) for key, share in shares.items()}


class Run:
    """One measurement of one system. Each workload is the method of its name."""

    def __init__(self, peer: Peer, plan: Plan) -> None:
        self.peer, self.plan = peer, plan
        self.children: dict[subprocess.Popen, str] = {}  # with the role of each
        self.scratch = Path(plan.scratch)
        self.starts = self.scratch / "starts"
        self.starts.touch()
        self.watcher = peer.finished_sql and self.connect()  # now, so that connecting is not timed
        self.began = time.time()

    def spawn(self, role: str, *command: str, **environment: str) -> subprocess.Popen:
        settings = {"TZ": "UTC", "PEER_ROLE": role, "PEER_PLAN": json.dumps(asdict(self.plan))}
        child = subprocess.Popen(
            command or [sys.executable, sys.argv[0]],
            env={**os.environ, **settings, **environment},
            stdout=sys.stderr,
            start_new_session=True,
        )
        self.children[child] = role
        return child

    def stop(self) -> None:
        for child in self.children:
            with contextlib.suppress(ProcessLookupError):
                os.killpg(child.pid, signal.SIGKILL)
            child.wait()
        if self.watcher:
            self.watcher.close()

    def wait(self, done: Callable[[], object], seconds: float = CAP_SECONDS, pause: float = 0.02) -> bool:
        deadline = time.time() + seconds
        while not done():
            if failed := [role for child, role in self.children.copy().items() if child.poll()]:
                raise SystemExit(f"the {failed[0]} failed")
            if time.time() > deadline:
                return False
            time.sleep(pause)
        return True

    def require(self, what: str, done: Callable[[], object], seconds: float = CAP_SECONDS) -> None:
        if not self.wait(done, seconds):
            raise SystemExit(f"gave up after {seconds:g} s of waiting for {what}")

    def sleep_until(self, instant: float) -> None:
        self.wait(lambda: False, instant - time.time(), pause=0.1)

    def connect(self) -> places.Sql:
        return places.Sql(places.with_path(places.DATABASE_URL, self.plan.name))

    def sql(self) -> contextlib.closing[places.Sql]:
        return contextlib.closing(self.connect())

    def count(self) -> int:
        return self.starts.stat().st_size // START.size

    def read(self) -> list[tuple[int, float, float]]:
        size = self.count() * START.size
        return list(START.iter_unpack(self.starts.read_bytes()[:size]))

    def cpu(self) -> Counter[str]:
        """Processor seconds so far, by role. The servers are counted only if they run on this machine."""
        roles = {child.pid: role for child, role in self.children.items()}
        processes = {each.pid: each for each in psutil.process_iter(["ppid", "name", "cpu_times"])}
        used: Counter[str] = Counter()
        for pid, process in processes.items():
            if not (times := process.info["cpu_times"]):
                continue
            own, reaped, ancestor = times.user + times.system, times.children_user + times.children_system, pid
            while ancestor in processes and ancestor not in roles and ancestor > 1:
                ancestor = processes[ancestor].info["ppid"]
            if role := roles.get(ancestor):
                used[role if pid == ancestor else f"{role}'s children"] += own
                used[f"{role}'s children"] += reaped
            elif server := self._server(process):
                used[server] += own
        return used

    def _server(self, process: psutil.Process) -> str | None:
        if process.info["name"] == "postgres":
            with contextlib.suppress(psutil.Error):
                title = " ".join(process.cmdline())  # a backend's names its database
                return "postgresql" if self.plan.name in title or "writer" in title else None
        if process.pid == os.getpid():
            return "driver"
        if process.info["ppid"] == os.getpid():
            return "proxy"
        return "broker" if process.info["name"] == "beam.smp" else None

    def cost(self, before: Counter[str], runs: int) -> dict:
        used = self.cpu() - before
        return {"cpu_us_per_run": {role: round(seconds * 1e6 / max(runs, 1)) for role, seconds in used.most_common()}}

    def set_due(self) -> None:
        self.plan.due = math.ceil(time.time() + self.peer.lead(self.plan) * self.plan.options["lead"])

    def setup(self) -> None:
        """Make the tables or queues, and for `drain` fill them."""
        if "setup" in self.peer.roles:
            child = self.spawn("setup")
            self.require("the setup", lambda: child.poll() == 0, 2 * CAP_SECONDS)
            del self.children[child]

    def add_workers(self, count: int) -> None:
        for _ in range(count):
            self.spawn("worker")

    def load(self, workers: int) -> tuple[int, float]:
        """Start the system with its schedules. Gives the scheduler's pid and the seconds until it was ready."""
        self.set_due()
        self.setup()
        scheduler = self.spawn("scheduler")
        self.add_workers(workers)
        ready = self.scratch / "ready"
        self.require("the schedules to be loaded", ready.exists)
        return scheduler.pid, round(ready.stat().st_mtime - self.began, 2)

    def load_in_time(self) -> dict:
        _, ready_s = self.load(self.plan.options["workers"])
        if (spare := self.plan.due - time.time()) < 1 + self.plan.n * 0.00005:
            print("the schedules were not loaded in time: raise --lead", file=sys.stderr)
            raise SystemExit(NOT_LOADED)
        self.sleep_until(self.plan.due - 0.5)
        return {"ready_s": ready_s, "spare_s": round(spare, 1)}

    def history_complete(self, runs: int) -> float | None:
        return self.history_stored(runs)

    def history_stored(self, runs: int) -> float | None:
        """When this many runs had their final history rows, if the system writes any."""
        if self.peer.finished_sql is None:
            return None
        if not self.wait(lambda: self.watcher(self.peer.finished_sql) >= runs, pause=0.005):
            raise SystemExit("gave up waiting for the history")
        return time.time()

    def lateness(self, seconds: int) -> list[float]:
        """How late the first start of each schedule and planned second in the window was."""
        due, seen, first = self.plan.due, Counter(), {}
        for number, planned, began in self.read():
            # With no planned time, a schedule's k-th start belongs to its k-th second.
            second = int(planned) if planned else due + seen[number]
            seen[number] += 1
            if number >= 0 and due <= second < due + seconds:
                first.setdefault((number, second), began - second)
        return list(first.values())

    def burst(self) -> dict:
        n, result = self.plan.n, self.load_in_time()
        before = self.cpu()
        self.require("the first job", self.count)
        if self.wait(lambda: self.count() >= n) and (complete := self.history_complete(n)):
            result["history_s"] = round(complete - self.plan.due, 2)
        result |= self.cost(before, n)
        late = self.lateness(1)
        return result | percentiles(late) | {"runs_per_s": round(len(late) / max(late)), "lost": n - len(late)}

    def steady(self) -> dict:
        result, seconds = self.load_in_time(), self.plan.seconds
        expected = self.plan.n * seconds
        self.sleep_until(self.plan.due + seconds - 0.5)
        self.wait(lambda: len(self.lateness(seconds)) >= expected, STEADY_GRACE_SECONDS, pause=1)
        late = self.lateness(seconds)
        return result | percentiles(late) | {"lost": expected - len(late)}

    def idle(self) -> dict:
        pid, ready_s = self.load(workers=0)
        process = psutil.Process(pid)
        time.sleep(2)
        cpu = process.cpu_percent(self.plan.seconds)
        return {"ready_s": ready_s, "rss_mb": round(process.memory_info().rss / 2**20), "cpu_pct": cpu}

    def drain(self) -> dict:
        n = self.plan.n
        self.setup()
        for _ in range(self.plan.options["drain_workers"]):
            self.spawn("worker")
        complete = self.history_stored(n) if self.wait(lambda: self.count() >= n, pause=0.01) else None
        numbers, _, times = zip(*self.read(), strict=True)
        started = len(set(numbers))
        return {
            "runs_per_s": round(started / ((complete or max(times)) - min(times))),
            "started_per_s": round(started / (max(times) - min(times))),
            "lost": n - started,
        }

    def prepare_for_calls(self) -> None:
        self.setup()
        self.add_workers(1)

    def calls(self, processes: int) -> tuple[list[tuple[float, float]], dict]:
        """Let callers enqueue one job at a time. Gives when each job was asked for and began, and the cost."""

        def told(word: str) -> list[int]:
            return [int(file.name.rpartition("-")[2]) for file in self.scratch.glob(f"{word}-*")]

        self.prepare_for_calls()
        for _ in range(processes):
            self.spawn("caller")
        self.require("the warm-up", lambda: len(told("warm")) == processes and self.count() >= sum(told("warm")))
        warm, before = self.count(), self.cpu()
        (self.scratch / "go").touch()
        self.sleep_until(time.time() + self.plan.seconds)
        self.require("the callers", lambda: len(told("called")) == processes)
        calls = sum(told("called"))
        if self.wait(lambda: self.count() >= warm + calls):
            self.history_complete(warm + calls)
        cost = self.cost(before, calls)
        starts = [(asked, began) for number, asked, began in self.read() if number != WARM_UP]
        waits = percentiles([began - asked for asked, began in starts])
        return starts, waits | cost | {"calls": calls, "lost": calls - len(starts)}

    def until_last(self, since: int = 0) -> list[float]:
        """When each job of a chord or a chain began, in order. `since` starts were recorded before it."""

        def starts() -> list[tuple[float, int]]:
            return sorted((began, number) for number, _, began in self.read()[since:] if number != WARM_UP)

        def ended() -> bool:
            return self.count() > since + self.plan.n and any(number == LAST for _, number in starts())

        self.require("the last job", ended, CAP_SECONDS + self.plan.n / 50)
        times, numbers = zip(*starts(), strict=True)
        if numbers[-1] != LAST or sorted(numbers[:-1]) != list(range(self.plan.n)):
            raise SystemExit("the last job did not follow one start of each of the others")
        return list(times)

    def trickle(self) -> dict:
        return self.calls(processes=1)[1]

    def crowd(self) -> dict:
        starts, result = self.calls(self.plan.options["processes"])
        asked, began = zip(*starts, strict=True)
        return {"runs_per_s": round(len(starts) / (max(began) - min(asked)))} | result


def main(peer: Peer, driver: type[Run] = Run) -> None:
    if role := os.environ.get("PEER_ROLE"):
        peer.roles[role]()
        return

    parser = argparse.ArgumentParser(description=f"Measure {peer.name}.")
    parser.add_argument("workload", choices=peer.workloads)
    parser.add_argument("n", type=int, help="how many schedules, jobs or callers")
    parser.add_argument("--seconds", type=int, default=10, help="the length of a workload that goes by time")
    parser.add_argument("--place", choices=places.PLACES, default="loopback")
    parser.add_argument("--database-ms", type=float, help="the round trip to the database, if not the place's")
    defaults = {"lead": 1.0, "processes": 1} | peer.options  # lead multiplies the time allowed for loading schedules
    for key, default in defaults.items():
        flag = "--" + key.replace("_", "-")
        parser.add_argument(flag, type=type(default), default=default, help=f"default {default}")
    args = parser.parse_args()
    options = {key: getattr(args, key) for key in defaults}
    name, place = f"peer_{peer.name}_{uuid.uuid4().hex[:8]}", places.PLACES[args.place]

    signal.signal(signal.SIGTERM, lambda *_: sys.exit("terminated"))
    with contextlib.ExitStack() as cleanup:
        scratch = cleanup.enter_context(tempfile.TemporaryDirectory(prefix="peer_", ignore_cleanup_errors=True))
        broker_url = cleanup.enter_context(places.delayed(places.BROKER_URL, place.round_trip_ms, scratch))
        database_url = ""
        if peer.database:
            direct = cleanup.enter_context(places.scratch_database(name, place.commit_ms))
            round_trip_ms = place.round_trip_ms if args.database_ms is None else args.database_ms
            database_url = cleanup.enter_context(places.delayed(direct, round_trip_ms, scratch))
        if peer.queues:
            cleanup.callback(places.delete_from_broker, places.BROKER_URL, [name + end for end in peer.queues], (name,))
        plan = Plan(
            args.workload, args.n, args.seconds, 0, name, scratch, broker_url, database_url, options, args.place
        )
        run = driver(peer, plan)
        cleanup.callback(run.stop)
        result = getattr(run, args.workload)()
    head = {"peer": peer.name, "workload": args.workload, "n": args.n, "seconds": args.seconds, "place": args.place}
    print(json.dumps(head | result | {"options": options}))

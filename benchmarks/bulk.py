"""Retrying, resolving and stopping 100,000 runs with `--all`, beside a schedule that fires every second.

    python -m benchmarks.bulk [--url postgresql://postgres@127.0.0.1/postgres] [--runs 100000] [--schedules 0]

With a URL it makes a database and a virtual host of its own, and otherwise it runs embedded. The runs are enqueued, or
with `--schedules` so many of them are the firings of one schedule each. A worker does the retried runs meanwhile.
The exit status is 1 if a command takes 20 s.
"""

import argparse
import sys
import tempfile
import time
from contextlib import ExitStack
from datetime import UTC, datetime, timedelta

import psutil

from tests.support import eventually, services
from tests.support.commands import Commands

GOAL_SECONDS = 20
PATIENCE = 600

PLUGIN = """
from pathlib import Path
from jobfabric.workers import Fail, JobGroup

bench = JobGroup("bench")

@bench.job
async def work(order: int = 0) -> None:
    if not Path("mended").exists():
        raise Fail(f"the bank answered 503 for order {order}")

@bench.job(when="every 1s")
async def tick() -> None: ...
"""


def timed(commands: Commands, scheduler: psutil.Process, line: str) -> float:
    """Prints what the command took, and how late the clock was meanwhile."""
    began, used = datetime.now(UTC), sum(scheduler.cpu_times()[:2])
    said = commands.text(*line.split(), "--yes").splitlines()[-1]
    ended, used = datetime.now(UTC), sum(scheduler.cpu_times()[:2]) - used
    time.sleep(2)
    with commands.client() as client:
        ticks = client.runs(job="bench/tick", since=began, until=ended, limit=None)
    late = [
        (datetime.fromisoformat(run["started_at"]) - datetime.fromisoformat(run["planned_at"])).total_seconds()
        for run in ticks
        if run["started_at"]
    ]
    seconds = (ended - began).total_seconds()
    print(f"{line}: {said} {seconds:.1f} s, with {used:.1f} s of the scheduler's processor time;")
    print(
        f"    {len(late)} of {len(ticks)} firings began, at most {max(late, default=0) * 1000:.0f} ms late", flush=True
    )
    return seconds


def measure(commands: Commands, runs: int, schedules: int) -> float:
    scheduler = psutil.Process(commands.start_fabric(commands.write("bench_jobs.py", PLUGIN))[0].pid)
    with commands.client() as client:
        eventually(lambda: "bench/work" in [job["name"] for job in client.jobs()])
        when = f"once {datetime.now(UTC) + timedelta(seconds=5 + schedules / 2000):%Y-%m-%d %H:%M:%S}"
        if schedules:
            client.apply({"schedules": {f"s-{n}": {"job": "bench/work", "when": when} for n in range(schedules)}})
        client.enqueue_many({"job": "bench/work", "params": {"order": n}} for n in range(runs - schedules))
        eventually(lambda: client.status()["undone"].get("failed") == runs, PATIENCE, interval=2)
        commands.write("mended", "")
        times = [timed(commands, scheduler, "run retry --all --job bench/work")]
        eventually(lambda: "failed" not in client.status()["undone"], PATIENCE, interval=2)
        client.enqueue_many({"job": "bench/work", "delay": "1h"} for _ in range(runs))
        times.append(timed(commands, scheduler, "run stop --all --job bench/work"))
        times.append(timed(commands, scheduler, "run resolve --all succeeded --state stopped --job bench/work"))
    return max(times)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--url")
    parser.add_argument("--runs", type=int, default=100_000)
    parser.add_argument("--schedules", type=int, default=0)
    options = parser.parse_args()
    with ExitStack() as stack:
        enter = stack.enter_context
        servers = (enter(services.virtual_host()).url, enter(services.database(options.url))) if options.url else ()
        commands = enter(Commands(enter(tempfile.TemporaryDirectory()), *servers))
        return int(measure(commands, options.runs, options.schedules) > GOAL_SECONDS)


if __name__ == "__main__":
    sys.exit(main())

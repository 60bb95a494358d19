"""Runs jobfabric and its peers in turn on the same workloads, and prints medians, spread and ratios."""

import argparse
import json
import statistics
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path

from chart import draw

PEERS = Path(__file__).with_name("workloads")


@dataclass(frozen=True)
class Entrant:
    label: str
    script: str
    options: tuple[str, ...] = ()
    n: int | None = None  # in place of the workload's


@dataclass(frozen=True)
class Workload:
    name: str
    n: int
    figures: tuple[str, ...]  # the first is the one that is compared and drawn
    others: tuple[Entrant, ...]


OURS = Entrant("jobfabric", "jobfabric")
EMBEDDED = Entrant("jobfabric, embedded", "jobfabric", ("--store", "embedded"))
TASKIQ = Entrant("Taskiq", "taskiq")
IN_MEMORY = Entrant("APScheduler in memory", "apscheduler", ("--store", "memory"))
WORKLOADS = (
    Workload("burst", 10_000, ("runs_per_s", "history_s"), (EMBEDDED, TASKIQ, IN_MEMORY)),
    Workload("steady", 500, ("p99_ms", "p50_ms"), (EMBEDDED, TASKIQ)),
    Workload("steady", 10, ("p99_ms", "p50_ms"), (EMBEDDED, TASKIQ)),
    Workload("drain", 10_000, ("drained_per_s",), (Entrant("Celery", "celery"), Entrant("PgQueuer", "pgqueuer"))),
    Workload(
        "idle", 100_000, ("rss_mb", "cpu_pct", "ready_s"), (Entrant("jobfabric, 1,000", "jobfabric", n=1000), TASKIQ)
    ),
)


def measure(workload: Workload, entrant: Entrant) -> dict:
    script, n = PEERS / f"peer_{entrant.script}.py", entrant.n or workload.n
    done = subprocess.run(
        [sys.executable, script, workload.name, str(n), *entrant.options], capture_output=True, text=True
    )
    if done.returncode:
        raise SystemExit(f"{entrant.label} failed on {workload.name} {n}:\n{done.stderr[-2000:]}")
    result = json.loads(done.stdout.splitlines()[-1])
    # To the last history row, for those that keep a history.
    return result | {"drained_per_s": result.get("finished_per_s", result.get("runs_per_s"))}


def compare(workload: Workload, rounds: int) -> dict[str, float]:
    entrants = (OURS, *workload.others)
    results = [[measure(workload, entrant) for entrant in entrants] for _ in range(rounds)]
    print(f"\n{workload.name} {workload.n:,}: median (lowest to highest), and jobfabric's median as a multiple")
    medians: dict[str, dict[str, float]] = {figure: {} for figure in workload.figures}
    for entrant, runs in zip(entrants, zip(*results, strict=True), strict=True):
        cells = []
        for figure in workload.figures:
            if values := [run[figure] for run in runs if figure in run]:
                median = medians[figure][entrant.label] = statistics.median(values)
                ratio = f" x{medians[figure][OURS.label] / median:.2f}" if entrant != OURS and median else ""
                cells.append(f"{figure} {median:,g} ({min(values):,g} to {max(values):,g}){ratio}")
        if lost := sum(run.get("lost", 0) for run in runs):
            cells.append(f"NEVER STARTED: {lost}")
        print(f"  {entrant.label:24}{'   '.join(cells)}", flush=True)
    return medians[workload.figures[0]]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("workloads", nargs="*", help="burst, steady, drain or idle; all by default")
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--chart", type=Path, help="write the medians to this SVG file")
    args = parser.parse_args()
    chosen = [workload for workload in WORKLOADS if workload.name in args.workloads or not args.workloads]
    panels = [(f"{each.name} {each.n:,}", each.figures[0], compare(each, args.rounds)) for each in chosen]
    if args.chart:
        args.chart.write_text(draw(panels))


if __name__ == "__main__":
    main()

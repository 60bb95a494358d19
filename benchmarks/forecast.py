"""How long a forecast takes, through the HTTP API of an embedded fabric: `python -m benchmarks.forecast`.

Each schedule fires daily, at a time of its own. The exit status is 1 if a day's forecast takes over a second.
"""

import argparse
import statistics
import sys
import tempfile
import time
from pathlib import Path

from tests.support.fabric import Fabric

ZONES = ("UTC", "Europe/Berlin", "America/New_York")


def main() -> int:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.forecast")
    parser.add_argument("--schedules", type=int, default=10_000)
    count, slowest = parser.parse_args().schedules, 0.0
    times = (time.strftime("%H:%M:%S", time.gmtime(number * 86399 // count)) for number in range(count))
    schedules = {f"s{n}": {"job": "g/j", "when": f"at {at}", "zone": ZONES[n % 3]} for n, at in enumerate(times)}
    steps = {name: {"job": "g/j", "after": [f"s{n - 1}"]} for n, name in enumerate(schedules) if n % 4}
    cases = {
        "alone": {"schedules": schedules},
        "with a nightly blackout": {"blackouts": {"night": {"from": "22:00", "to": "06:00"}}},
        "also in flows of four": {"schedules": steps},
    }
    with tempfile.TemporaryDirectory() as home, Fabric(Path(home)) as fabric:
        for name, definitions in cases.items():
            fabric.client.apply(definitions)
            walls, cpus = [], []
            for _ in range(5):
                wall, cpu = time.perf_counter(), time.process_time()
                runs = len(fabric.client.forecast("2d", "1d")["runs"])
                walls.append(time.perf_counter() - wall)
                cpus.append(time.process_time() - cpu)
            slowest = max(slowest, statistics.median(walls))
            print(f"{name:25}{runs:7,} runs {statistics.median(walls):6.2f} s, {statistics.median(cpus):.2f} s of CPU")
    return int(slowest > 1)


if __name__ == "__main__":
    sys.exit(main())

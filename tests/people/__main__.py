"""The long form, which `make chaos` runs on every core."""

import argparse
import os
import random
import sys
import traceback
from collections import Counter
from concurrent.futures import FIRST_COMPLETED, ProcessPoolExecutor, wait
from itertools import count

from tests.people import batch, machine

STORIES = 20  # of one seed


def play(seed, shrink):
    """Gives what was played, and the story that went wrong if one did."""
    machine.tally.clear()
    try:
        machine.run(seed, STORIES, shrink=shrink)
        machine.run(seed, STORIES // 2, batch.Batch, batch.STEPS_AT_ONCE, shrink=shrink)
    except Exception:
        return (
            machine.tally,
            f"{traceback.format_exc()}\nTo see it again, and cut short: --seed {seed} --steps 1 --shrink",
        )
    return machine.tally, None


def main():
    parser = argparse.ArgumentParser(prog="python -m tests.people")
    parser.add_argument("--steps", type=int, default=100_000, help="at least this many")
    parser.add_argument("--seed", type=int, default=random.randrange(10**6), help="the first; the others count up")
    parser.add_argument("--processes", type=int, default=os.cpu_count())
    parser.add_argument("--shrink", action="store_true", help="spend up to five minutes on making a failure short")
    options = parser.parse_args()
    print(f"seed {options.seed}", flush=True)
    seeds, total, playing, failed = count(options.seed), Counter(), set(), False
    with ProcessPoolExecutor(options.processes) as pool:
        while True:
            expected = total["steps"] + len(playing) * STORIES * machine.STEPS_AT_ONCE
            if expected < options.steps and len(playing) < options.processes and not failed:
                playing.add(pool.submit(play, next(seeds), options.shrink))
                continue
            if not playing:
                return int(failed)
            done, playing = wait(playing, return_when=FIRST_COMPLETED)
            for tally, failure in (each.result() for each in done):
                total += tally
                failed |= failure is not None
                print(failure or ", ".join(f"{round(n):,} {what}" for what, n in total.items()), flush=True)


if __name__ == "__main__":
    sys.exit(main())

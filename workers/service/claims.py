"""How long jobs take, and so how much a worker asks for. Pure.

A *short* job ends so soon that waiting for a scheduler after each run would waste its slot, so some of its runs are
fetched ahead and wait on the worker. A *brief* job is so short that its runs may also queue inside a child, and an
*instant* one ends far sooner than a scheduler answers, so that its runs may wait here for a place under their limit.
"""

import math
import statistics
from collections.abc import Iterable, Mapping
from dataclasses import dataclass

from ...broker.messages import Claim

BRIEF_SECONDS = 0.1
INSTANT_SECONDS = 0.005
SHORT_ANSWERS = 200  # a job is short if it takes less than this many of the schedulers' answer times
AHEAD_SECONDS = 0.1  # of work that waits on the worker, besides that for `AHEAD_ANSWERS`
AHEAD_ANSWERS = 3  # an outcome may wait for one answer before it is sent, and then waits for its own
MAX_ANSWER_SECONDS = 0.2  # a slower answer is an outage, which fetching more would not bridge
MAX_WAIT_SECONDS = 1.0  # that a run fetched ahead may be expected to wait
QUEUE_SECONDS = 0.7  # of work that is fetched at most, which leaves room for a wrong guess
MAX_AHEAD = 5000
SOON_SECONDS = 0.1
LEAST_SECONDS = 0.00002  # what any run costs to handle
BRIEF_SAMPLES = 3
MOST_SAMPLES = 64
RECENT_SECONDS = 1.0
LONGEST_SECONDS = 10.0  # over which the longest run is forgotten
COMMON_SHARE = 0.1  # of the most frequent job's runs, from which a job is common


@dataclass(slots=True)
class _Timing:
    shared: bool = False  # where its latest run was
    new_runs: int = 0  # since the last refresh
    new_seconds: float = 0.0
    longest: float = 0.0
    mean: float = 0.0
    latest: float = 0.0  # the mean of the runs that ended last
    samples: int = 0
    recent: float = 0.0  # runs in about the last `RECENT_SECONDS`


class Timings:
    """What `record` is told counts from the next `refresh`."""

    def __init__(self) -> None:
        self.short: dict[str, float] = {}  # the seconds that each job takes
        self.brief: dict[str, float] = {}
        self._jobs: dict[str, _Timing] = {}
        self._answer = 0.0
        self._refreshed_at = 0.0

    def record(self, job: str, seconds: float, shared: bool) -> None:
        timing = self._jobs.get(job) or self._jobs.setdefault(job, _Timing())
        timing.shared = shared
        timing.new_runs += 1
        timing.new_seconds += seconds
        if seconds > timing.longest:
            timing.longest = seconds

    def answered(self, seconds: float) -> None:
        """Note how long a report took to be committed."""
        self._answer += (min(seconds, MAX_ANSWER_SECONDS) - self._answer) * (0.1 if self._answer else 1)

    def refresh(self, now: float) -> None:
        passed, self._refreshed_at = now - self._refreshed_at, now
        recent_kept, longest_kept = math.exp(-passed / RECENT_SECONDS), math.exp(-passed / LONGEST_SECONDS)
        limit = min(max(BRIEF_SECONDS, SHORT_ANSWERS * self._answer), MAX_WAIT_SECONDS)
        self.short, self.brief = {}, {}
        for job, timing in self._jobs.items():
            timing.recent = timing.recent * recent_kept + timing.new_runs
            timing.longest *= longest_kept
            if runs := timing.new_runs:
                timing.mean = (timing.mean * timing.samples + timing.new_seconds) / (timing.samples + runs)
                timing.latest = timing.new_seconds / runs
                timing.samples = min(timing.samples + runs, MOST_SAMPLES)
                timing.new_runs, timing.new_seconds = 0, 0.0
            if timing.samples and timing.mean < limit:
                self.short[job] = max(timing.mean, LEAST_SECONDS)
                if timing.samples >= BRIEF_SAMPLES and timing.mean < BRIEF_SECONDS:
                    self.brief[job] = self.short[job]

    def is_long(self, job: str, seconds: float) -> bool:
        """Tell whether an attempt that has run for this long can no longer be expected to end soon."""
        usual = max(self.short[job], self._jobs[job].longest) if job in self.short else 0
        return seconds > SOON_SECONDS + min(1.5 * usual, MAX_WAIT_SECONDS)

    def can_wait(self, jobs: Iterable[str], processes: int) -> int:
        """How many of a queue of attempts will begin in good time, on processes that are free or soon will be."""
        count, seconds = 0, 0.0
        for job in jobs:
            if processes <= 0 or seconds > MAX_WAIT_SECONDS * processes:
                break
            count += 1
            seconds += self.short.get(job, 0)
            processes -= job not in self.short
        return count

    def claim(self, processes: int, solo: Mapping[str, int], free_shared: int) -> Claim:
        """`processes` leaves out those held by a long attempt. `solo` counts, by job, the others that need one.

        `free_shared` is below zero when attempts already wait for a shared slot.
        """
        ahead, listed = self._ahead(processes - sum(count for job, count in solo.items() if job not in self.short))
        free = processes - sum(solo.values())
        room = max(0, ahead + free + min(0, free_shared))
        queued = {job: count for job, count in solo.items() if job in listed}
        if free < 0 and (runs := sum(queued.values())):
            # A steady stream of short attempts would leave no process for any other job. So claim those that will
            # soon be free.
            flowing = free + runs
            mean = sum(self.short[job] * count for job, count in queued.items()) / runs
            free = min(flowing, math.ceil(flowing * SOON_SECONDS / mean), room)
        free = max(0, free)
        instant = [job for job in listed if self.brief.get(job, math.inf) < INSTANT_SECONDS]
        return Claim(free, max(0, free_shared), max(0, room - free), listed, instant)

    def _ahead(self, processes: int) -> tuple[int, list[str]]:
        """How many attempts should wait on the worker, and of which jobs, if short ones have these processes."""
        paces: dict[str, float] = {}  # the seconds between one's end and the next one's, in a backlog of the job
        for job, seconds in self.short.items():
            timing = self._jobs[job]
            # How well a job shares an event loop shows only in how many of it have been running at once.
            at_once = max(1, timing.recent * timing.mean / RECENT_SECONDS) if timing.shared else processes
            if at_once > 0:
                paces[job] = seconds / at_once
        if not paces:
            return 0, []
        # One count covers all the jobs listed, so it is sized for the mix of those that are common now.
        weights = {job: self._jobs[job].recent + 1e-9 for job in paces}
        least = COMMON_SHARE * max(weights.values())
        common = [job for job in paces if weights[job] >= least]
        # A job that has just become quicker is believed at once, since its backlog would otherwise run dry.
        quickest = (paces[job] * min(1, max(self._jobs[job].latest, LEAST_SECONDS) / self.short[job]) for job in common)
        pace = statistics.fmean(quickest, [weights[job] for job in common])
        wanted = max((AHEAD_SECONDS + AHEAD_ANSWERS * self._answer) / pace, 2 * processes)  # all may end at once
        slowest = max(paces[job] for job in common)
        ahead = int(min(wanted, max(processes, QUEUE_SECONDS / slowest), MAX_AHEAD))
        return ahead, [job for job in paces if job in common or paces[job] * ahead <= MAX_WAIT_SECONDS]

"""Which child gets which waiting attempt. Pure."""

import heapq
import math
from collections import deque
from collections.abc import Mapping, Sequence
from typing import Protocol, TypeVar

from .child_handle import Assignment
from .claims import BRIEF_SECONDS

PIPELINE_SECONDS = 0.02  # of brief attempts that may queue inside one child
WAKE_SECONDS = 0.0005  # of brief attempts that are not worth waking another child for
LIGHT_LOAD = 32  # attempts at once, up to which they are worth a process each
BATCH = 256  # brief attempts that are worth waking another child for


class Candidate(Protocol):
    work: dict[int, Assignment]


C = TypeVar("C", bound=Candidate)


def place_solo(
    waiting: deque[Assignment], children: Sequence[C], brief: Mapping[str, float]
) -> list[tuple[C, list[Assignment]]]:
    """Take attempts from the front of `waiting`. Each gets an idle child, but brief ones may queue in one."""
    placed = []
    for index, child in enumerate(sorted(children, key=lambda child: len(child.work))):
        share = math.ceil(len(waiting) / (len(children) - index))
        batch: list[Assignment] = []
        queued = 0.0
        while waiting and queued < (PIPELINE_SECONDS if len(batch) < share else WAKE_SECONDS):
            seconds = brief.get(waiting[0].start.job, math.inf)
            if (batch or child.work) and seconds > (BRIEF_SECONDS if len(batch) < share else WAKE_SECONDS):
                break
            queued += seconds
            batch.append(waiting.popleft())
        if not batch:
            break
        placed.append((child, batch))
    return placed


def place_shared(
    batch: list[Assignment], children: Sequence[C], brief: Mapping[str, float], can_grow: bool
) -> tuple[list[tuple[C, list[Assignment]]], list[Assignment]]:
    """Gives the placements, and the attempts that should wait for a new child.

    A crash takes a child's other jobs with it, so under light load they share only when there can be no more children.
    """
    if not children:
        return [], batch
    children = sorted(children, key=lambda child: len(child.work))
    all_brief = {each.start.job for each in batch} <= brief.keys()
    if all_brief or len(batch) > LIGHT_LOAD:
        count = min(len(children), 1 + len(batch) // BATCH if all_brief else len(batch))
        return [(child, batch[index::count]) for index, child in enumerate(children[:count])], []
    loads = [(len(child.work), index) for index, child in enumerate(children)]
    shares: dict[int, list[Assignment]] = {}
    left = []
    for assignment in sorted(batch, key=lambda each: each.start.job in brief):
        load, index = loads[0]
        is_brief = assignment.start.job in brief
        if load and can_grow and not is_brief:
            left.append(assignment)
            continue
        shares.setdefault(index, []).append(assignment)
        if not is_brief:
            heapq.heapreplace(loads, (load + 1, index))
    return [(children[index], share) for index, share in shares.items()], left

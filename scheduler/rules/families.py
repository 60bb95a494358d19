"""A run's *family* is the runs that it has enqueued, and theirs, less those that are detached.

A run's `lineage` has the numbers of its ancestors, each followed by a mark, as in `12.57.`. So a family is one range of
an index, however deep it goes. The mark of a run made by `ctx.then` is the next character up: it is in its parent's
family, but outside the part that it waits for.
"""

import re
from collections.abc import Mapping
from typing import NamedTuple

from .run import Run

WORK, THEN, BEYOND = "./0"  # in the order of their bytes
MAX_LINEAGE_CHARS = 1500  # an index entry is limited, so beyond this the runs are counted as their parent's siblings


class Family(NamedTuple):
    """What keeps a family from being done."""

    unfinished: str | None = None  # the id of one such run
    failed: str | None = None  # and of one that has ended without success, and is not settled


def stem(run: Run) -> str:
    """What the lineages in its family begin with."""
    return f"{run.lineage or ''}{run.number}"


def lineage_under(parent: Run, then: bool) -> str | None:
    too_deep = len(parent.lineage or "") > MAX_LINEAGE_CHARS
    return parent.lineage if too_deep else stem(parent) + (THEN if then else WORK)


def ancestors(lineage: str | None) -> list[int]:
    return [int(number) for number in re.findall(r"\d+", lineage or "")]


def renumber(lineage: str, numbers: Mapping[int, int]) -> str:
    return re.sub(r"\d+", lambda found: str(numbers.get(int(found[0]), found[0])), lineage)


def stems(lineage: str) -> list[str]:
    """Those of all the families that it is in."""
    return [lineage[: mark.start()] for mark in re.finditer(r"\D", lineage)]

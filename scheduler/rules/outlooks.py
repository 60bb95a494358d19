"""When the steps of one firing will finish, going by how long they took before."""

from collections.abc import Iterable, Mapping, Sequence
from statistics import median
from typing import NamedTuple

from .run import Run
from .states import State


class Outlook(NamedTuple):
    """At the earliest: it takes whatever waits for a person, a signal or a slot to go on at once."""

    ends_at: float
    via: str | None  # the step before it on its critical path
    to_begin: float  # how long the steps up to it take that have yet to begin, so what each further delay adds to
    known: bool  # all those steps have succeeded before


def usual_seconds(earlier: Iterable[Run]) -> float | None:
    done = (run for run in earlier if run.state == State.SUCCEEDED and run.last_step and run.last_step.outcome)
    taken = [max(0.0, run.finished_at - run.started_at) for run in done if run.finished_at and run.started_at]
    return median(taken) if taken else None


def outlooks(
    after: Mapping[str, Sequence[str]], runs: Mapping[str, Run | float], usual: Mapping[str, float | None], now: float
) -> dict[str, Outlook]:
    """`runs` has the steps that are to run, in order: each one's run, or else the time of its firing."""
    found: dict[str, Outlook] = {}
    for key, run in runs.items():
        before = {each: found[each] for each in after[key] if each in found}
        via, seconds = max(before, key=lambda each: before[each].ends_at, default=None), usual[key] or 0.0
        if isinstance(run, Run) and run.state == State.SUCCEEDED:
            found[key] = Outlook(run.finished_at or now, via, 0.0, True)
        elif isinstance(run, Run) and not run.finished and run.state != State.WAITING:
            began = run.started_at or (run.last_step.at if run.last_step else now)
            found[key] = Outlook(max(now, began + seconds), via, 0.0, usual[key] is not None)
        else:
            begins = max(
                now, run.ready_at if isinstance(run, Run) else run, *(each.ends_at for each in before.values())
            )
            to_begin = seconds + max((each.to_begin for each in before.values()), default=0.0)
            known = usual[key] is not None and all(each.known for each in before.values())
            found[key] = Outlook(begins + seconds, via, to_begin, known)
    return found


def critical_path(steps: Mapping[str, Outlook]) -> list[str]:
    """The steps that decide when the last one ends, in order."""
    path, key = [], max(reversed(list(steps)), key=lambda each: steps[each].ends_at, default=None)
    while key:
        path.append(key)
        key = steps[key].via
    return path[::-1]

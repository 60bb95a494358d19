"""Which past firings a backfill leaves out, and how firings are taken out of a record of several missed ones."""

import math
from collections.abc import Collection, Iterable, Iterator

from msgspec.structs import replace

from ...timetable import Timetable
from .firing import close_stretch
from .run import Run, read_story, run_id
from .states import State


def why_left_out(records: Collection[Run], pruned: bool, again: bool, lost: Collection[str]) -> str | None:
    """`records` are all the runs for the firing's work, under any timetable. Those in `lost` may be repeated."""
    if any(not run.finished for run in records):
        return "unfinished"
    if any(run.state == State.LOST and run.id not in lost for run in records):
        return "lost"
    if again:
        return None
    if any(map(_has_succeeded, records)):
        return "succeeded"
    return "pruned" if pruned else None  # without its record, nobody can tell that it did not succeed


def still_standing(records: Collection[Run]) -> list[Run]:
    """In a flow, a success no longer counts once another run has begun to repeat its work."""
    repeated = {id_ for run in records if run.attempts for id_ in run.came_from.stands_for}
    latest = max((run.finished_at or math.inf for run in records if run.attempts), default=0.0)
    return [
        run for run in records if run.state != State.SUCCEEDED or run.id not in repeated or run.finished_at == latest
    ]


def _has_succeeded(run: Run) -> bool:
    """Also if it was then asked for again, and called off before it began."""
    endings = [step.state for step in read_story(run.story) if step.state == State.SUCCEEDED or step.outcome]
    return run.state == State.SUCCEEDED or (
        (run.state == State.STOPPED or run.is_called_off) and endings[-1:] == ["succeeded"]
    )


def split_stretch(stretch: Run, timetable: Timetable, firings: Iterable[int], now: float) -> list[Run]:
    """Give each of these firings a record of its own. The stretch keeps its first part, and the others are given."""
    assert stretch.through is not None and stretch.schedule is not None
    cause = (stretch.reason or "").rpartition(": ")[0]
    (first, last), *others = _parts(timetable, int(stretch.planned_at), int(stretch.through), sorted(firings))
    made = [
        replace(
            stretch,
            number=0,
            sequence=0,
            id=run_id(stretch.schedule, start),
            planned_at=start,
            business_date=timetable.business_date(start).isoformat(),
            through=end,
        )
        for start, end in others
    ]
    stretch.through = last
    for part in (stretch, *made):
        part.firings = 1 + timetable.count_between(part.planned_at, part.through or first)
        close_stretch(part, cause, now, stretch.state)
    return made


def _parts(timetable: Timetable, first: int, last: int, alone: list[int]) -> Iterator[tuple[int, int]]:
    start: int | None = first
    for firing in alone:
        if start is not None and start < firing:
            yield start, timetable.last_until(firing - 1) or start
        yield firing, firing
        start = timetable.next_after(firing)
    if start is not None and start <= last:
        yield start, last

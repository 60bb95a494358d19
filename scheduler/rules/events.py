"""Makes history of a run's new steps."""

from datetime import UTC, datetime
from functools import lru_cache, partial

import msgspec

from ...broker.events import RunEvent
from .run import MAX_STORY_CHARS, Run, shorten_story
from .states import STARTING

MAX_EVENT_RESULT_CHARS = 1000

# The runs of a batch have few planned times, and are bound at one instant.
as_datetime = lru_cache(maxsize=64)(partial(datetime.fromtimestamp, tz=UTC))
_from_timestamp = datetime.fromtimestamp
_encode_lines = msgspec.json.Encoder().encode_lines


def take_steps(run: Run) -> list[RunEvent]:
    """Move the steps that are not yet stored into the run's story, and give their events."""
    planned_at, events, sequence = as_datetime(run.planned_at), [], run.sequence
    for step in run.steps:
        sequence += 1
        events.append(
            RunEvent(
                f"{run.number}.{sequence}",
                run.tenant,
                run.id,
                run.schedule,
                run.job,
                step.state,
                sequence,
                as_datetime(step.at) if step.state == STARTING else _from_timestamp(step.at, UTC),
                planned_at,
                run.trigger,
                step.attempt,
                step.reason,
                step.session,
            )
        )
    run.story += _encode_lines(run.steps).decode()
    if len(run.story) > MAX_STORY_CHARS:
        run.story = shorten_story(run.story)
    run.steps, run.sequence = (), sequence
    if run.result is not None and run.finished and len(run.result) <= MAX_EVENT_RESULT_CHARS:
        events[-1].result = msgspec.Raw(run.result)
    return events

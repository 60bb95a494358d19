"""Which runs count as work that was not done, and what settles them."""

from typing import NamedTuple

from .gates import describe, kept_when_lost
from .run import Run
from .states import State, Trigger

WHILE_UNFINISHED = ("late", "waiting")  # the kinds of alert that say nothing of how a run ended
WORDS = {"timed_out": "timed out", "succeeded": "succeeded", "failed": "failed"}


class Undone(NamedTuple):
    """A run that stays in sight, under an alert, until it succeeds or is settled."""

    run: int
    key: str  # the alert's: tenant/subject
    kind: str  # the alert's
    tenant: str
    run_id: str
    firings: int
    planned_at: float
    at: float  # when it joined its alert
    lapses: str | None  # the cadence of a firing that a later one may settle


def subject_of(run: Run) -> str:
    return run.schedule or run.job


def subject_key(run: Run) -> str:
    return f"{run.tenant}/{subject_of(run)}"


def lapses(run: Run) -> str | None:
    """The cadence of a firing of the clock that a later one makes up for, under `catch_up = "latest"`."""
    rules = run.rules
    by_clock = (
        run.trigger in (Trigger.SCHEDULE, Trigger.CHAIN) and rules.catch_up == "latest" and run.state != State.LOST
    )
    return rules.cadence if by_clock and rules.cadence in ("several a day", "daily") else None


def makes_up_for(later: Run, earlier: Undone, in_flow: bool) -> bool:
    """Whether the success of a later firing settles an earlier one."""
    cadences = {lapses(later), earlier.lapses}
    return None not in cadences and earlier.planned_at < later.planned_at and not (in_flow and "daily" in cadences)


def sentence(run: Run) -> str:
    return f"Run {run.id} {WORDS.get(run.state, f'was {run.state}')}" + (f": {run.reason}" if run.reason else "")


def message(run: Run) -> str:
    """What the alert says of a run that has ended without its work done."""
    if run.state != State.LOST:
        return sentence(run)
    keeps = " or ".join(map(describe, kept_when_lost(run))) if run.binding else ""
    lock = f". Until it is known to be over, the runs that need {keeps} wait" if keeps else ""
    return f"{sentence(run)}{lock}. It may have done its work: check, then retry or resolve it"

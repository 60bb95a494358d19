"""A run waits for other runs, for signals and for an approval. This decides whether it goes on, waits or gives up."""

from collections.abc import Sequence
from enum import Enum, auto
from typing import NamedTuple

from .families import Family
from .run import Run, Wait
from .states import Hold, State

FAILURES = (State.FAILED, State.TIMED_OUT, State.MISSED)
ENDINGS = {"failed": "failed", "timed_out": "timed out"}


class Standing(Enum):
    """How a step stands in one firing."""

    DONE = auto()
    BUSY = auto()  # it is at work, or will be with nobody's help, or may be although it is lost
    STUCK = auto()  # it has not done its work, or waits for a step that has not, and nobody has settled that
    SETTLED = auto()  # it will not do its work
    COMING = auto()  # its firing is still to come
    DROPPED = auto()  # its timetable has the firing, but there is no record, as after a pause
    ABSENT = auto()  # the firing never existed


class Input(NamedTuple):
    """A step, as those that follow it see it."""

    standing: Standing
    name: str  # its run's id, or else words for the run that it lacks
    run: Run | None = None
    trouble: Wait | None = None  # what a person has to see to before it can succeed

    @property
    def has_failed(self) -> bool:
        return self.run is not None and self.run.state in FAILURES and not _may_have_run(self.run)


class Verdict(NamedTuple):
    """With no hold and no reason, the run may go on. With a reason alone, it gives up."""

    hold: Hold | None = None
    reason: str | None = None
    wait: Wait | None = None
    alert: bool = False

    @property
    def gives_up(self) -> bool:
        return self.hold is None and self.reason is not None


def _may_have_run(run: Run) -> bool:
    """A restore gives a loss to the firings that it holds as missed."""
    return run.state == State.LOST or (run.state == State.MISSED and run.losses > 0)


def as_input(run: Run, in_sight: bool, family: Family | None = None) -> Input:
    """`in_sight` says whether it is under an alert. It comes with its `family` if that is not done."""
    if run.state == State.SUCCEEDED and family:
        trouble = (
            Wait(family.failed, f"{family.failed} has not succeeded, and nobody has settled it", True)
            if family.failed
            else None
        )
        return Input(Standing.STUCK if trouble else Standing.BUSY, f"the runs that {run.id} enqueued", run, trouble)
    if run.state == State.SUCCEEDED:
        return Input(Standing.DONE, run.id, run)
    if not run.finished:
        wait = run.wait if run.is_held else None
        trouble = wait if wait and wait.cause else None
        return Input(Standing.STUCK if trouble and trouble.stuck else Standing.BUSY, run.id, run, trouble)
    trouble = Wait(run.id, f"{run.id} {ENDINGS.get(run.state, f'was {run.state}')}", not _may_have_run(run))
    standing = Standing.SETTLED if not in_sight else Standing.STUCK if trouble.stuck else Standing.BUSY
    return Input(standing, run.id, run, trouble)


def whatever_the_outcome(run: Run, in_sight: bool, family: Family | None) -> Input:
    """For a run that only waits until another and its family are no longer at work."""
    if (alone := as_input(run, in_sight)).standing == Standing.BUSY:
        return alone
    return Input(
        Standing.BUSY if family and family.unfinished else Standing.DONE, f"the runs that {run.id} enqueued", run
    )


def for_closing(window: Run) -> Input:
    """Its `on_close` follows any end of it, if it was ever on a worker."""
    if window.finished and not window.attempts:
        return Input(Standing.ABSENT, f"window to close, since {window.id} never opened")
    return Input(Standing.DONE if window.finished else Standing.BUSY, window.id, window)


def judge(run: Run, after: Sequence[Input], failures: Sequence[Input], signals: Sequence[str]) -> Verdict:
    """`after` and `failures` are the steps that it names in those keys, and `signals` those that have yet to come."""
    for each in after:
        if each.standing == Standing.SETTLED and each.trouble:
            return _give_up(f"{each.trouble.cause}, and nothing more is to come of it", each)
        if each.standing in (Standing.ABSENT, Standing.DROPPED):
            return _give_up(f"there is no {each.name}", each, alert=each.standing == Standing.DROPPED)
    failed = any(each.has_failed for each in failures)
    at_work = [each for each in failures if each.standing in (Standing.BUSY, Standing.COMING)]
    open_ = at_work or [each for each in failures if each.standing == Standing.STUCK and not failed]
    if failures and not failed and not open_:
        return _give_up("it is not needed, since no step that it names in `after_failure` has failed")
    if pending := [each for each in after if each.standing != Standing.DONE]:
        return _wait_for(pending, "to end" if run.came_from.then == "always" else "to succeed")
    if open_:
        return _wait_for(open_, "to end, and runs only after a failure")
    if signals:
        what = f"waits for the signal {' and '.join(signals)} for {run.business_date}"
        return Verdict(Hold.FLOW, f"it {what}", Wait(run.id, f"{run.id} {what}", signals=tuple(signals)))
    if run.rules.approval:
        return Verdict(Hold.APPROVAL, "it waits for approval", Wait(run.id, f"{run.id} waits for approval"))
    return Verdict()


def _give_up(reason: str, because_of: Input | None = None, alert: bool = False) -> Verdict:
    blocker = because_of.run.id if because_of and because_of.run else None
    return Verdict(None, reason, Wait(blocker, called_off=True), alert)


def _wait_for(pending: Sequence[Input], outcome: str) -> Verdict:
    names = [each.name for each in pending[:3]] + [f"{len(pending) - 3:,} more"] * (len(pending) > 3)
    reason = f"it waits for {' and '.join(names)} {outcome}"
    if trouble := max((each.trouble for each in pending if each.trouble), key=lambda each: each.stuck, default=None):
        return Verdict(Hold.FLOW, f"{reason}; {trouble.cause}", Wait(trouble.blocker, trouble.cause, trouble.stuck))
    return Verdict(Hold.FLOW, reason, Wait(next((each.run.id for each in pending if each.run), None)))

"""Which of a schedule's waiting runs may go on, and which are held back by a pause, a blackout or each other."""

from collections.abc import Sequence

from ...timetable import Spell
from .blackouts import gave_way, is_steps_firing
from .plan import Plan
from .run import EVERY_PAUSE, Run
from .states import Hold, State, Trigger
from .transitions import free, line_up


def is_held_back(plan: Plan, run: Run) -> bool:
    """Whether the plan's pause or halt applies to the run."""
    return plan.held and run.state == State.WAITING and run.past_pause < plan.pauses


def blackout_over(plan: Plan, run: Run, now: float) -> Spell | None:
    """Like a pause, a blackout holds back only the runs that have not begun."""
    if (
        not plan.blackouts
        or run.state != State.WAITING
        or run.past_pause == EVERY_PAUSE
        or run.trigger == Trigger.CLOSE
    ):
        return None
    return plan.blacked_out.at(now) if now >= run.came_from.forced_until else None


def arrange(plan: Plan | None, runs: Sequence[Run], now: float) -> list[Run]:
    """Set the holds of one schedule's unfinished runs, and give those that changed.

    `runs` are the first few under each hold, oldest first. The plan is None if its schedule was deleted.
    """
    overtaken = _overtaken(plan, runs, now) if plan and plan.blackouts else []
    runs = [run for run in runs if not run.finished]
    before = [run.hold for run in runs]
    for run in runs:
        if plan and (is_held_back(plan, run) or blackout_over(plan, run, now)):
            run.hold = Hold.PAUSE
        elif run.hold == Hold.PAUSE:
            line_up(run)
    lined_up = sorted((run for run in runs if run.hold == Hold.OVERLAP), key=_age)
    side_by_side = plan is not None and plan.rules.overlap == "allow"
    others = [run for run in runs if run.hold <= Hold.GATE and run.trigger != Trigger.BACKFILL]
    if (others or lined_up) and not side_by_side:
        for run in runs:  # a backfill's run that is not on a worker yet gives way to the clock
            if run.trigger == Trigger.BACKFILL and run.state == State.WAITING and run.hold in (Hold.FREE, Hold.GATE):
                line_up(run)
    backfilling = any(run.hold <= Hold.GATE and run.trigger == Trigger.BACKFILL for run in runs)
    for run in lined_up:
        if run.rules.overlap == "allow" or not (others or (backfilling and not side_by_side)):
            free(run, now)
            others.append(run)
    first = min((run for run in runs if run.hold == Hold.BACKFILL), key=_age, default=None)
    if first and not backfilling and (side_by_side or not others):
        free(first, now)
    return overtaken + [run for run, hold in zip(runs, before, strict=True) if run.hold != hold]


def _overtaken(plan: Plan, runs: Sequence[Run], now: float) -> list[Run]:
    """Skip all but the latest of the runs that a blackout holds of a step in a frequent flow."""
    if plan.rules.catch_up != "latest" or not (spell := plan.blacked_out.at(now)):
        return []
    held = (run for run in runs if run.hold == Hold.PAUSE and run.rules.cadence == "several a day")
    earlier = sorted(filter(is_steps_firing, held), key=_age)[:-1]
    for run in earlier:
        run.move(State.SKIPPED, now, gave_way(spell))
    return earlier


def _age(run: Run) -> tuple[float, int]:
    return run.planned_at, run.number

"""How a run moves from state to state. A repeated or overtaken update changes nothing."""

from zlib import crc32

from msgspec.structs import replace

from ...broker.messages import Update
from ...timetable import format_duration
from .families import lineage_under
from .lanes import PARK_SECONDS, is_parked
from .plan import SLOT_PATIENCE, hold_for_flow
from .policy import Policy
from .run import EVERY_PAUSE, Origin, Run, read_story
from .states import RUNNING, STARTING, UNFINISHED, WAITING, Hold, State, Trigger

MAX_LOSSES = 3  # how often a lost run of an idempotent job is tried again
MAX_RETRY_DELAY = 3600.0
KILL_SECONDS = 2.0  # from the end of the grace period until the last process is gone

_STATES = {state.value: state for state in State}  # quicker than calling the class


def bind(run: Run, session: str, binding: int, now: float) -> None:
    run.session = session
    run.binding = binding
    run.attempts += 1
    run.started_at = run.progress = run.result = run.stale_at = None
    run.move(STARTING, max(now, run.ready_at))


def is_heeded(run: Run, session: str, binding: int) -> bool:
    """Whether word of this attempt still counts. Each session numbers its own bindings, so both must agree."""
    return run.binding == binding and run.session == session


def report(run: Run, update: Update, now: float) -> None:
    """Take in what the worker says of the attempt that holds the run's binding."""
    given_up = run.state == WAITING or run.state not in UNFINISHED
    if update.started_at is not None and run.started_at is None:
        run.started_at = update.started_at
        if run.state == STARTING:
            run.move(RUNNING, update.started_at)
    if update.state == "running" or (given_up and update.state in ("lost", "interrupted")):
        return
    if update.state == "lost":
        lose(run, now, update.reason or "its worker cannot tell how it ended")
    elif update.state == "returned":
        hand_back(run, now)
    else:
        _end_attempt(run, update, update.finished_at or now, now)


def _end_attempt(run: Run, update: Update, at: float, now: float) -> None:
    outcome, reason = update.state, update.reason
    wanted = _still_wanted(run)
    run.binding, run.past_pause, run.slow_at = None, EVERY_PAUSE, None
    cut_short = outcome == "stopped" and wanted  # nobody asked for it, so the worker shut down
    if cut_short and run.rules.idempotent:
        outcome, reason = "interrupted", f"attempt {run.attempts} was cut short: {reason or 'its worker shut down'}"
    if outcome == "interrupted":
        if wanted and update.retry_after is not None and not cut_short:
            _wait(run, at, min(at, now) + update.retry_after, reason or "its job is snoozing", "snoozed")
            if run.schedule and _lets_others_by(run.rules):
                run.hold, run.free_at = Hold.SNOOZE, run.ready_at
            return
        if wanted:
            _wait(run, at, now, reason or "its worker closed the window, to be resumed", outcome)
            return
        outcome = "stopped"
    if outcome in ("failed", "timed_out"):
        run.failures += 1
        if wanted and (run.trigger == Trigger.CLOSE or (update.retry and run.failures <= run.rules.retries)):
            cause = f"attempt {run.attempts} {outcome.replace('_', ' ')}" + (f": {reason}" if reason else "")
            ready_at = now + retry_delay(run) if update.retry_after is None else min(at, now) + update.retry_after
            _wait(run, at, ready_at, cause, outcome)
            return
    if outcome == "stopped" and run.state == State.STOPPING:
        reason = run.reason
    run.move(_STATES[outcome], at, reason, outcome)
    if cut_short:
        run.undone = "stopped"


def _lets_others_by(rules: Policy) -> bool:
    """While it snoozes. That is so where each firing's work is owed, and not where the next would do as well."""
    owed = rules.overlap == "queue" or (rules.overlap == "skip" and rules.cadence not in (None, "several a day"))
    return owed and not rules.window


def _still_wanted(run: Run) -> bool:
    """Someone who stopped the run, or settled it while it was lost, wants no further attempt."""
    if run.state in (RUNNING, STARTING, WAITING):
        return True
    return run.state == State.LOST and (*read_story(run.story), *run.steps)[-2].state != State.STOPPING


def retry_delay(run: Run) -> float:
    """Doubles with each failure. The jitter, up to a quarter more, keeps runs that failed together apart."""
    first = run.rules.retry_delay
    delay: float = first * 2 ** min(run.failures - 1, 40)
    spread = crc32(f"{run.id}/{run.failures}".encode()) / 2**32
    return min(delay * (1 + spread / 4), max(first, MAX_RETRY_DELAY))


def hand_back(run: Run, now: float) -> None:
    """The attempt provably never began, so it does not count."""
    run.binding = None
    if _still_wanted(run):
        _wait(run, now, run.ready_at or now, "its worker handed it back unstarted", "returned")
        if run.schedule and run.past_pause != EVERY_PAUSE:  # a pause may have begun meanwhile
            line_up(run)
    elif run.state == State.STOPPING:
        run.move(State.STOPPED, now, run.reason, "returned")
    elif run.state == State.LOST:
        run.move(State.STOPPED, now, "it was asked to stop before it began", "returned")
    run.attempts -= 1


def lose(run: Run, now: float, reason: str) -> None:
    """The attempt may have run. The binding stays, so that a late result can correct the record."""
    rules = run.rules
    run.losses += 1
    run.past_pause = EVERY_PAUSE
    safe = rules.window or run.trigger == Trigger.CLOSE or (rules.idempotent and run.losses <= MAX_LOSSES)
    if safe and run.state != State.STOPPING:
        # A job that takes its process down with it must not be started again without pause.
        _wait(run, now, now + min(run.losses - 1, 60), f"attempt {run.attempts} was lost: {reason}", "lost")
    else:
        run.move(State.LOST, now, reason, "lost")


def revive(run: Run, now: float) -> None:
    """The worker of a lost attempt is back, with the job still at work."""
    if run.started_at is None or run.rules.window or run.state not in (State.LOST, WAITING):
        return
    wanted = _still_wanted(run)
    run.hold = Hold.FREE
    run.move(RUNNING, now, "its worker is back")
    if not wanted:
        run.move(State.STOPPING, now, "it was asked to stop before its worker was lost")


def over_by(run: Run, now: float) -> float | None:
    """When an attempt that is lost now has been killed by its own machine, at the latest."""
    rules = run.rules
    end = run.ends_at or (rules.max_runtime and (run.started_at or now) + rules.max_runtime)
    return end + rules.stop_grace + KILL_SECONDS if end else None


def _wait(run: Run, at: float, ready_at: float, reason: str, outcome: str | None = None) -> None:
    if run.finished:  # it comes back, and takes its place behind those made meanwhile
        line_up(run)
    run.ready_at = max(ready_at, run.planned_at)  # it may have been stopped early, or the clock stepped back
    run.move(WAITING, at, reason, outcome)


def line_up(run: Run) -> None:
    """Put a waiting run behind the others of its schedule."""
    run.hold = Hold.FREE if not run.schedule else Hold.BACKFILL if run.trigger == Trigger.BACKFILL else Hold.OVERLAP


def stop(run: Run, now: float, reason: str) -> None:
    if run.state == WAITING:
        run.move(State.STOPPED, now, reason)
    elif run.state in (STARTING, RUNNING):
        run.move(State.STOPPING, now, reason)


def reopen(run: Run, now: float, reason: str, waits: Policy, past_pause: int = 0) -> None:
    """Give a run one more attempt, after what `waits` names. Pauses up to `past_pause` do not hold it back."""
    run.result, run.past_pause = None, past_pause
    run.policy = run.rules.for_request().waiting_as(waits).to_text()
    _wait(run, now, now, reason)
    if run.rules.waits:
        hold_for_flow(run)
    elif run.is_held:
        line_up(run)


def free(run: Run, now: float) -> None:
    """What held the run is over."""
    if run.slow_at is not None and run.hold != Hold.GATE:  # it may be back under that hold at once
        run.slow_at = max(run.ready_at, now) + SLOT_PATIENCE
    run.hold, run.reason, run.free_at = Hold.FREE, None, None


def closing_id(window: Run) -> str | None:
    """It names the binding that opened the window, so it is the same however often that was resumed.

    There is none for a window that ends again without having opened again, as when it is resolved.
    """
    opened, returned = None, 0
    for step in (*read_story(window.story), *window.steps)[: -1 if window.finished else None]:
        if step.state not in UNFINISHED:
            opened = None
        elif step.state == STARTING and not opened:
            opened = step.attempt + returned
        returned += step.outcome == "returned"
    return None if opened is None else window.id + ("-close" if opened == 1 else f"-close-{opened}")


def closing_run(window: Run, id_: str, now: float) -> Run:
    """A window's `on_close` waits for it and is in its family, as if the window had asked for it by `ctx.then`."""
    rules = window.rules.for_request().waiting_as(Policy())
    rules = replace(rules, follows=True, window=False, on_close=False, max_runtime=None, overlap="allow")
    run = Run(
        number=0,
        tenant=window.tenant,
        id=id_,
        schedule=window.schedule,
        job=window.job,
        trigger=Trigger.CLOSE,
        planned_at=window.planned_at,
        business_date=window.business_date,
        params=window.params,
        policy=rules.to_text(),
        origin=Origin(parent=window.id, then="always").to_text(),
        lineage=lineage_under(window, then=True),
        ready_at=now,
        hold=Hold.FLOW,
        past_pause=EVERY_PAUSE,
    )
    if window.finished:
        run.move(WAITING, now)
    return run


def deadline(run: Run) -> tuple[float, State, str] | None:
    """When a waiting run gives up, the state in which it then ends, and why."""
    rules = run.rules
    limits = []
    if run.ends_at is not None:
        state, step = (State.FAILED, "be resumed") if run.attempts else (State.MISSED, "open")
        limits.append((run.ends_at, state, f"the window's end came before it could {step}"))
    # A step with no time of its own counts from when it may go on.
    if rules.start_within is not None and not run.attempts and not (run.is_held and run.trigger == Trigger.CHAIN):
        why = f"it did not start within {format_duration(rules.start_within)}"
        limits.append((run.ready_at + rules.start_within, State.MISSED, why))
    if rules.after_within is not None and run.is_held:
        why = f"it gave up after {format_duration(rules.after_within)}: {run.reason}"
        limits.append((run.planned_at + rules.after_within, State.SKIPPED, why))
    return min(limits) if limits else None


def next_check(run: Run, now: float) -> float | None:
    """When a timer next has to look at an unfinished run."""
    if run.state != WAITING:
        return run.alarm_at
    limit, joins_lane = deadline(run), run.ready_at - PARK_SECONDS * 0.9 if is_parked(run, now) else None
    timers = run.alarm_at, run.stale_at, run.slow_at, run.free_at, limit and limit[0], joins_lane
    return min(filter(None, timers), default=None)


def is_overdue(run: Run, now: float) -> bool:
    """Whether a waiting run should have given up by now, or been looked at for want of a worker."""
    limit = deadline(run)
    return (limit is not None and limit[0] <= now) or (run.stale_at is not None and run.stale_at <= now)


def expire(run: Run, now: float) -> None:
    if run.state == WAITING and (limit := deadline(run)) and limit[0] <= now:
        run.move(limit[1], now, limit[2])
        run.undone = run.undone or "prerequisite"

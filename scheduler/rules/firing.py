"""What becomes of a schedule's firings: each is a run, or a record that it was skipped or missed."""

from collections.abc import Callable
from dataclasses import dataclass, field

from msgspec.structs import replace

from ...timetable import Spell
from .blackouts import fell_in, holds_until, is_steps_firing
from .holds import blackout_over
from .moves import Course, Move, timetable_number
from .plan import BACKLOG, ON_TIME, OUTAGE, PREPARE_SECONDS, SLOT_PATIENCE, Plan
from .policy import HALF_THE_GAP
from .run import Origin, Run, Unfinished, instant_text, run_id
from .states import Hold, State, Trigger
from .transitions import expire

BACKLOG_RUNS = 10  # of one schedule at a time; further firings wait behind its cursor
FIRINGS_AT_ONCE = 20
FIRINGS_ON_EDIT = 20_000
SETTLE_SECONDS = 2.0  # after an outage, for the reports that piled up to come in
MAX_NAP_SECONDS = 60.0
SKIPS_TO_ALERT = 3  # in a row, of a schedule that fires several times a day
LEAST_GRACE = 300.0
LAST_GRACE = 86400.0  # of a firing that no other follows


@dataclass(slots=True)
class Moment:
    now: float
    down_from: float  # the latest stretch in which no scheduler took a turn
    down_until: float
    editing: bool = False  # the plan is about to change, so nothing that is due may be left for later
    is_paused: Callable[[str, str], bool] = lambda tenant, job: False


@dataclass(slots=True)
class Fired:
    """What deciding a batch of plans came to."""

    runs: list[Run] = field(default_factory=list)
    missed: list[tuple[Plan, Run, int | None]] = field(default_factory=list)  # with the record that it continues
    replaced: list[tuple[str, str]] = field(default_factory=list)  # plan key, and the run that takes over
    # By plan key: what a blackout holds from before this planned time gives way.
    overtaken: dict[str, tuple[Plan, Spell, float]] = field(default_factory=dict)


def decide(plan: Plan, course: Course, unfinished: list[Unfinished], worker: bool, moment: Moment, out: Fired) -> None:
    """Account for the plan's due firings and move its cursor.

    `unfinished` has its first unfinished runs, and `worker` says whether a live one offers its job.
    """
    assert plan.next_at is not None
    due = moment.now - plan.jitter  # the latest planned time that is due
    able = worker and plan.state != "error"
    if plan.next_at > due:
        if not moment.editing:
            _prepare(plan, course, unfinished, able, due, out)
        return

    plan.fired_at, plan.prepared_at = plan.accounted_through, None
    if not able and not moment.editing:
        _wait_until_able(plan, course, due, moment, out)
        return
    if unfinished and not moment.editing and moment.now < moment.down_until + SETTLE_SECONDS and plan.lag != BACKLOG:
        plan.lag, plan.look_at = OUTAGE, moment.now + 0.2
        return

    down_until = moment.down_until - plan.jitter
    if plan.lag == OUTAGE or not able:
        too_old = _too_old(plan, course, due, due)
        miss_through(plan, course, too_old, _cause(plan, moment), moment.now, out)
    elif plan.next_at <= down_until and (plan.lag == ON_TIME or plan.next_at > moment.down_from):
        miss_through(plan, course, _too_old(plan, course, down_until, due), "no scheduler was running", moment.now, out)
    _fire_due(plan, course, unfinished, due, moment, out)


def fire_through(
    plan: Plan, course: Course, last: float, unfinished: list[Unfinished], worker: bool, moment: Moment, out: Fired
) -> None:
    """Account for the due firings up to `last`, without waiting for a worker."""
    assert plan.next_at is not None
    in_outage = plan.next_at <= moment.down_until and (plan.lag == ON_TIME or plan.next_at > moment.down_from)
    if in_outage or plan.lag == OUTAGE or not worker:
        too_old = _too_old(plan, course, last, moment.now - plan.jitter)
        miss_through(plan, course, too_old, _cause(plan, moment), moment.now, out)
    _fire_due(plan, course, unfinished, last, moment, out)


def _cause(plan: Plan, moment: Moment) -> str:
    assert plan.due_at is not None
    if moment.down_from < plan.due_at <= moment.down_until:
        return "no scheduler was running"
    if plan.state == "error":
        return f"its schedule could not run: {plan.reason}"
    return f"no live worker offered {plan.job}"


def grace_of(plan: Plan, course: Course, firing: float) -> float | None:
    """How old a firing may be and still be caught up. None is for ever."""
    grace = plan.rules.grace
    if grace != HALF_THE_GAP:
        return grace
    following = course.next_after(firing) if course.timetable.cadence != "once" else None
    return LAST_GRACE if following is None else max(LEAST_GRACE, (following - firing) / 2)


def _out_of_grace(plan: Plan, course: Course, due: float) -> float:
    """The planned time up to which firings are too old to be caught up."""
    latest = course.last_to_run(due) or due
    grace = grace_of(plan, course, latest)
    if grace is None:
        return 0.0
    if plan.rules.grace != HALF_THE_GAP or latest <= due - grace or course.timetable.cadence == "once":
        return due - grace
    return min(latest - 1, due - LEAST_GRACE)  # half the gap has passed for each firing that another has followed


def _too_old(plan: Plan, course: Course, outage_end: float, due: float) -> float:
    too_old = min(outage_end, _out_of_grace(plan, course, due))
    if plan.rules.catch_up == "latest" and (latest := course.last_to_run(outage_end)) is not None:
        return max(too_old, latest - 1)
    return too_old


def _prepare(plan: Plan, course: Course, unfinished: list[Unfinished], able: bool, due: float, out: Fired) -> None:
    """Make the next run early, unless what happens until then could change the decision."""
    assert plan.next_at is not None
    rules, planned = plan.rules, plan.next_at
    if able:
        plan.lag = ON_TIME
    if planned > due + PREPARE_SECONDS:  # a worker's arrival woke it, and it has nothing to catch up
        plan.aim_at(planned)
        return
    overlaps = unfinished and rules.overlap != "allow"
    in_flow = rules.waits or plan.followed
    irregular = planned in course.moves or (plan.blackouts and plan.blacked_out.at(planned + plan.jitter))
    if not able or in_flow or overlaps or plan.accounted_through > due or irregular:
        plan.look_at = plan.due_at
        return
    plan.fired_at, plan.prepared_at = plan.accounted_through, planned
    plan.skips = 0
    out.runs.append(take_next(plan, course))
    if plan.look_at is not None:
        plan.look_at = max(plan.look_at, planned + plan.jitter)


def take_next(plan: Plan, course: Course) -> Run:
    assert plan.next_at is not None
    planned = plan.next_at
    run = firing_run(plan, course, int(planned))
    run.ready_at += plan.jitter
    plan.stretch = None
    plan.aim_at(course.next_after(planned), planned)
    if (grace := grace_of(plan, course, planned)) is not None:
        run.stale_at = run.ready_at + grace
        if plan.rules.catch_up == "latest" and plan.due_at is not None:
            run.stale_at = min(run.stale_at, plan.due_at)
    return run


def firing_run(plan: Plan, course: Course, firing: int, trigger: Trigger = Trigger.SCHEDULE) -> Run:
    """A new run for one of the plan's firings."""
    assert plan.timing is not None
    run = plan.new_run(trigger, firing, course.timetable.business_date(firing).isoformat())
    run.timetable = timetable_number(plan.timing)
    if move := course.moves.get(firing):
        run.origin = Origin(stands_for=move.runs).to_text() if move.runs else None
        if move.kept:
            run.business_date, run.timetable = move.kept.business_date, timetable_number(move.kept.timing)
        if move.one_off and move.one_off.to:
            run.id = run_id(plan.name, move.one_off.firing)
            run.origin = Origin(stands_for=move.runs, moved=True).to_text()
            return run
    if plan.one_offs and any(
        each.one_off and each.one_off.to and each.one_off.firing == firing for each in course.moves.values()
    ):
        run.id += "-2"  # a change has given it the time of a firing that was moved, whose run has that id
    return run


def _wait_until_able(plan: Plan, course: Course, due: float, moment: Moment, out: Fired) -> None:
    """Leave the firings behind the cursor for as long as they could still run. A worker or a mend ends the wait."""
    start_within = plan.rules.start_within
    limit = max(_out_of_grace(plan, course, due), 0.0 if start_within is None else due - start_within)
    plan.lag = OUTAGE
    miss_through(plan, course, limit, _cause(plan, moment), moment.now, out)
    while plan.next_at is not None and plan.next_at <= due and course.why_skipped(int(plan.next_at)):
        miss_through(plan, course, plan.next_at, "", moment.now, out)
    if plan.next_at is None or plan.due_at is None:
        return
    limits = [each for each in (grace_of(plan, course, plan.next_at), start_within) if each is not None]
    plan.lag, plan.look_at = OUTAGE, None
    if limits:
        # The count need not be brought up to date at every firing.
        nap = min(MAX_NAP_SECONDS, max(0.5, min(limits) / 10))
        plan.look_at = max(plan.due_at + min(limits), moment.now + nap)


def miss_through(
    plan: Plan, course: Course, limit: float, cause: str, now: float, out: Fired, state: State = State.MISSED
) -> None:
    """Record the firings up to `limit` as missed, or as skipped. Those in a row share a record.

    One with a move has its own, and so has each business date of a flow.
    """
    while plan.next_at is not None and plan.next_at <= limit:
        first = last = int(plan.next_at)
        record = firing_run(plan, course, first)
        if _skip(record, course, first, now):
            out.runs.append(record)
            plan.stretch = None
        elif first in course.moves or (plan.followed and plan.rules.cadence != "several a day"):
            record.move(state, now, cause)
            out.runs.append(record)
            plan.stretch = None
        else:
            until = min([limit, *(at - 1 for at in course.moves if at > first)])
            last = max(first, course.timetable.last_until(until) or first)
            record.firings, record.through = 1 + course.timetable.count_between(first, last), last
            record.reason = cause
            if state == State.MISSED:
                follows_on = not course.moves or course.timetable.last_until(first - 1) not in course.moves
                out.missed.append((plan, record, plan.stretch if follows_on else None))
            else:
                record.through, plan.stretch = last if last > first else None, None
                close_stretch(record, cause, now, state)
                out.runs.append(record)
        plan.fired_at = last
        plan.aim_at(course.next_after(last))


def _skip(run: Run, course: Course, firing: int, now: float) -> bool:
    """If another run has done the firing's work, or a person has skipped it."""
    if why := course.why_skipped(firing):
        if firing not in course.done and run.origin:  # it gives way to no other run, so its followers go by it
            run.origin = replace(run.came_from, stands_for=()).to_text()
        run.move(State.SKIPPED, now, why)
    return why is not None


def close_stretch(record: Run, cause: str, now: float, state: State = State.MISSED) -> None:
    """Say of a record of missed firings how many it stands for. Its story stays one step, however long it grows."""
    if record.firings > 1 and record.through is not None:
        span = f"from {instant_text(record.planned_at)} to {instant_text(record.through)}"
        cause = f"{cause}: {record.firings} firings {span}"
    record.story = ""
    record.move(state, now, cause)


def _fire_due(plan: Plan, course: Course, unfinished: list[Unfinished], due: float, moment: Moment, out: Fired) -> None:
    rules = plan.rules
    backlog = plan.lag == BACKLOG
    # While its job is paused, a firing that no later one makes up for waits behind the others, and is not skipped.
    paused = bool(unfinished) and rules.overlap == "skip" and moment.is_paused(plan.tenant, plan.job)
    is_owed = (paused or backlog) and rules.overlap == "skip" and rules.cadence != "several a day"
    plan.lag = ON_TIME
    for _ in range(FIRINGS_ON_EDIT if moment.editing else FIRINGS_AT_ONCE):
        if plan.next_at is None or plan.next_at > due:
            return
        firing = int(plan.next_at)
        # Under `allow`, many runs at once are what was asked for, unless they are making up for lost time.
        behind = rules.overlap == "allow" and (course.next_after(firing) or due + 1) <= due
        queues = rules.overlap == "queue" or _behind_backfill(unfinished) or is_owed
        if len(unfinished) >= BACKLOG_RUNS and (queues or behind) and not moment.editing:
            plan.lag, plan.look_at = BACKLOG, None
            return
        plan.fired_at = firing
        run, move = take_next(plan, course), course.moves.get(firing)
        if move and _skip(run, course, firing, moment.now):
            out.runs.append(run)
        else:
            if (move and move.kept) or is_owed:  # no firing that was put beside it may displace it
                queue_if_overlapping(run)
            if paused:  # whoever paused the job has decided on these skips, so they add up to no alert
                plan.skips = 0
            apply_overlap(plan, run, unfinished, moment.now, out)
    if moment.editing:
        cause = f"the schedule was changed while over {FIRINGS_ON_EDIT} firings behind"
        miss_through(plan, course, due, cause, moment.now, out)
    elif backlog and plan.next_at is not None:
        plan.lag = BACKLOG


def settle_late(plan: Plan, course: Course, move: Move, unfinished: list[Unfinished], now: float, out: Fired) -> None:
    """Account for a period whose new firing has passed, and whose old one falls on a day that is now closed."""
    assert move.kept is not None
    run = firing_run(plan, course, move.kept.instead_of)
    run.origin = Origin(stands_for=move.runs).to_text() if move.runs else None
    if plan.rules.catch_up == "all" and plan.state != "error":
        run.ready_at = now
        queue_if_overlapping(run)
        apply_overlap(plan, run, unfinished, now, out)
    else:
        run.move(
            State.MISSED, now, f"a change moved the firing for {move.period} into the past, and closed its old day"
        )
        out.runs.append(run)


def queue_if_overlapping(run: Run) -> None:
    if run.rules.overlap != "allow":
        run.policy = replace(run.rules, overlap="queue").to_text()


def _behind_backfill(unfinished: list[Unfinished]) -> bool:
    return bool(unfinished) and unfinished[0].trigger == Trigger.BACKFILL


def _behind_blackout(plan: Plan, unfinished: list[Unfinished]) -> bool:
    """Whether a daily or rarer firing meets the run that a blackout has put off. It is owed as much as that one."""
    if not plan.blackouts or not unfinished or plan.rules.cadence == "several a day":
        return False
    return plan.blacked_out.at(unfinished[0].planned_at + plan.jitter) is not None


def _meet_blackout(plan: Plan, run: Run, spell: Spell, now: float) -> None:
    if is_steps_firing(run) and plan.rules.on_blackout == "skip":
        run.move(State.SKIPPED, now, fell_in(spell))
    else:
        run.hold = Hold.PAUSE
        run.move(State.WAITING, now, holds_until(spell))


def apply_overlap(plan: Plan, run: Run, unfinished: list[Unfinished], now: float, out: Fired) -> None:
    """Add a run that is due to `out`: free to start, held, or skipped."""
    rules = run.rules
    out.runs.append(run)
    if run.is_held:  # it comes here again once it may go on
        return
    if spell := blackout_over(plan, run, now):
        _meet_blackout(plan, run, spell, now)
        return
    # A backfill's run that is under way neither displaces a firing nor is displaced by one.
    queues = _behind_backfill(unfinished) or _behind_blackout(plan, unfinished)
    overlap = "queue" if rules.overlap != "allow" and queues else rules.overlap
    if unfinished and overlap == "skip":
        plan.skips += 1
        run.move(State.SKIPPED, now, f"run {unfinished[0].id} was still unfinished")
        if rules.cadence != "several a day" or plan.skips >= SKIPS_TO_ALERT:
            run.undone = "skips"
        return
    plan.skips = 0
    if run.slow_at is not None:  # one that is caught up has not been waiting for a slot
        run.slow_at = max(run.slow_at, now + SLOT_PATIENCE)
    expire(run, now)
    if run.finished:
        return
    if unfinished and overlap != "allow":
        run.hold = Hold.OVERLAP
        run.move(State.WAITING, now, "an earlier run of its schedule is unfinished")
        if overlap == "replace":
            out.replaced.append((plan.key, run.id))
    unfinished.append(Unfinished(run.id, run.trigger, run.planned_at))

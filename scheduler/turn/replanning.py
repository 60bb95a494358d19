"""Brings plans up to date with their definitions. Whatever changes a definition only leaves a mark for this step."""

from collections.abc import Collection, Container, Iterable, Mapping, Sequence
from itertools import accumulate

from msgspec.structs import replace

from ...timetable import jitter
from ..catalog import Job, best_version
from ..periods import Periods, Retiming
from ..plan_settings import resolve, timing_of
from ..rules.blackouts import TenantBlackouts
from ..rules.firing import FIRINGS_ON_EDIT, Fired, miss_through, settle_late
from ..rules.layers import StoredBlackout, StoredSchedule
from ..rules.moves import Course, Moves
from ..rules.one_offs import write_one_offs
from ..rules.plan import BACKLOG, Plan
from ..rules.policy import seconds_in
from ..rules.run import Run
from ..rules.states import State
from ..store import alerts, blackouts, flows, marks, plans, records, set_aside, unfinished
from ..store.marks import Mark, Setting
from .batches import Batch
from .firing import STOPS_PER_TURN, ask_for_firing, ask_unfinished, fire, set_state, stop_runs, store_fired
from .prepared import ask_prepared, take_back
from .turn import Turn

# The database ends a turn that takes too long, and the next would begin with the same work. So each does a share.
MARKS_PER_TURN = 1000
CANCELS_PER_TURN = 2500
BLACKOUTS_KEPT = 31 * 86400  # a plan keeps one that is over for so long, since it may have made runs late

DELETED, CALENDAR_CHANGED = "its schedule was deleted", "its calendar was changed"


def replan_marked(turn: Turn, batch: Batch) -> None:
    """Plan afresh the schedules of the latest change that has any left."""
    tx = turn.tx
    turn.ask_sessions()
    marked = {mark.key: mark for mark in marks.newest(tx, batch.limit(MARKS_PER_TURN))}
    batch.note(marked)
    stopping = [key for key, mark in marked.items() if mark.stop_running]
    # The plans are locked first, so that no firing comes between this turn's looks at their runs.
    locked, defined = records.plans.ask(tx, marked, "wait"), records.schedules.ask(tx, marked)
    remains, prepared = plans.ask_remains(tx, marked), ask_prepared(turn, list(marked))
    setting = marks.ask_setting(tx, marked)
    of_tenants = blackouts.ask_of_tenants(tx, (key.partition("/")[0] for key in marked))
    active, backlog = alerts.ask_active(tx, marked), unfinished.ask_backlog(tx, stopping, CANCELS_PER_TURN)
    periods = Periods(tx, turn.catalog)
    periods.ask_for_retiming(marked)
    keys = _share(turn, marked, locked.get())
    schedules = {key: schedule for key, schedule in defined.get().items() if key in keys}
    old = {key: plan for key, plan in locked.get().items() if key in keys}
    before = {key: plan for key, plan in remains.get().items() if key in schedules} | old
    deleted = [plan for key, plan in old.items() if key not in schedules]
    to_stop = [key for key in stopping if key in keys] + [plan.key for plan in deleted]
    of_deleted = unfinished.ask_backlog(tx, [plan.key for plan in deleted], CANCELS_PER_TURN)
    if any(_cancel_ahead(turn, each.get(), defined.get()) for each in (backlog, of_deleted)):
        return

    new = _make_plans(turn, periods, [marked[key] for key in schedules], schedules, before, setting.get())
    _give_blackouts(new, schedules, of_tenants.get(), turn.now)

    # Under the old plan, what is already due is settled, and what was made ahead is undone.
    take_back(turn, old, prepared.get())
    broken_off = [plan for key, plan in old.items() if key not in new or not _same_course(plan, new[key])]
    _settle_due(turn, periods, [plan for plan in broken_off if turn.has_reached(plan.due_at) and plan.next_at], new)

    _carry_moves(turn, periods, before, new, [key for key in keys if marked[key].again])
    for key, plan in new.items():
        tx.keep_alive()
        _aim(turn, before.get(key), plan)
    flows.wake_all(tx, list(old))
    plans.replace(tx, old, new, {key for key in keys if marked[key].pruned})
    set_aside.release(tx, keys)
    marks.remove(tx, [marked[key] for key in keys])
    turn.wake(key for key, plan in before.items() if plan.held or (key in new and new[key].held))
    turn.wake(key for key, plan in new.items() if key in before and _changes_holds(turn, before[key], plan))
    left = {(key, plan.state) for key, plan in old.items() if key not in new or plan.state != new[key].state}
    alerts.recover(tx, [alert for alert in active.get() if (alert.key, alert.kind) in left])
    for plan in deleted:
        turn.record_schedule_event(plan, "deleted")
        turn.begin_phase(plan, "deleted")
    # The runs of a deleted schedule that have begun go on.
    found = unfinished.ask_of_plans(tx, to_stop, STOPS_PER_TURN).get()
    _stop(turn, (run for run in found if run.state == State.WAITING or run.plan in schedules), schedules)


def _share(turn: Turn, keys: Iterable[str], old: Mapping[str, Plan]) -> set[str]:
    """The first keys, as many as one turn can settle the due firings of. No plan fires more than once a second."""
    owed = {
        key: min(turn.now - (plan.due_at or 0), FIRINGS_ON_EDIT)
        for key, plan in old.items()
        if turn.has_reached(plan.due_at) and (plan.lag == BACKLOG or plan.rules.catch_up == "all")
    }
    totals = accumulate(owed.get(key, 0) for key in keys)
    return {key for key, total in zip(keys, totals, strict=True) if total <= FIRINGS_ON_EDIT}


def _cancel_ahead(turn: Turn, backlog: list[Run], defined: Container[str]) -> bool:
    """If the change cancels more waiting runs than one turn can, cancel some, and say that it has to wait."""
    if len(backlog) == CANCELS_PER_TURN:
        _stop(turn, backlog, defined)
    return len(backlog) == CANCELS_PER_TURN


def _stop(turn: Turn, chosen: Iterable[Run], defined: Container[str]) -> None:
    stop_runs(turn, chosen, lambda run: CALENDAR_CHANGED if run.plan in defined else DELETED)


def _make_plans(
    turn: Turn,
    periods: Periods,
    marked: Sequence[Mark],
    schedules: Mapping[str, StoredSchedule],
    before: Mapping[str, Plan],
    setting: Setting,
) -> dict[str, Plan]:
    tx, new = turn.tx, {}
    turn.catalog.read_stacks(tx, setting.stacks.values())
    versions = turn.catalog.versions(
        tx, (each.job for each in schedules.values()), turn.sessions.values(), setting.jobs
    )
    for mark in marked:
        tx.keep_alive()
        schedule, old = schedules[mark.key], before.get(mark.key)
        halted = mark.halt or (old.halted if old and not mark.resume else None)
        new[mark.key] = plan = _make_plan(
            periods, schedule, versions[schedule.job], setting.stacks.get(mark.key), halted
        )
        plan.followed = bool(old and old.followed)
        _set_state(plan, old, schedule, versions[schedule.job], schedule.tenant in setting.active_tenants, turn.now)
    return new


def _give_blackouts(
    new: Mapping[str, Plan], schedules: Mapping[str, StoredSchedule], stored: Sequence[StoredBlackout], now: float
) -> None:
    for tenant in {each.tenant for each in stored}:
        own = TenantBlackouts((each for each in stored if each.tenant == tenant), now - BLACKOUTS_KEPT)
        for plan in (plan for plan in new.values() if plan.tenant == tenant):
            plan.blackouts = own.text_for(plan.name, schedules[plan.key].settings())


def _changes_holds(turn: Turn, old: Plan, new: Plan) -> bool:
    """Whether a blackout may have runs to hold back or to let go."""
    lifted = old.blackouts not in (None, new.blackouts)
    return lifted or bool(new.blackouts and new.blacked_out.at(turn.now))


def _make_plan(
    periods: Periods, schedule: StoredSchedule, versions: Sequence[Job], stack: str | None, halted: str | None
) -> Plan:
    keys = schedule.settings()
    timing = timing_of(keys, stack)
    timetable = periods.pairings.timetable(timing) if timing else None
    job = best_version(versions, keys.get("params", {}))
    resolved = resolve(schedule.tenant, keys, job, stack, timetable.cadence if timetable else None)
    plan = Plan(schedule.key, schedule.tenant, schedule.name, schedule.job, halted=halted)
    plan.timing, plan.policy, plan.params = resolved.timing, resolved.policy, resolved.params
    plan.stale_after = seconds_in(keys.get("stale_after"))
    if bound := seconds_in(keys.get("jitter")):
        plan.jitter = jitter(schedule.key, bound)
    if resolved.problems or halted:
        problems = (f"{'.'.join(path)}: {why}" for path, why in resolved.problems.items())
        plan.state, plan.reason = "error", "; ".join(problems) or halted
    return plan


def _set_state(
    plan: Plan, old: Plan | None, schedule: StoredSchedule, versions: Sequence[Job], tenant_active: bool, now: float
) -> None:
    """Also say since when the plan's firings count, if they do. Those of a plan in error do, though they cannot run."""
    state, reason, pause = "scheduled", None, schedule.paused
    if not schedule.settings().get("enabled", True):
        state = "disabled"
    elif not tenant_active and not any(job.spec.regardless for job in versions):
        state, reason = "disabled", "its tenant is deactivated"
    elif pause:
        state, reason = "paused", f"paused by {pause.by}" + (f": {pause.note}" if pause.note else "")
        plan.active_since = schedule.paused_until  # it starts again by itself, even if no scheduler runs just then
    else:
        since = old.active_since if old else None
        plan.active_since = now if since is None else min(since, now)
    if plan.state != "error":
        plan.state, plan.reason = state, reason
    plan.held = bool(pause or plan.halted)
    # A pause during a halt, or a halt during either, also holds back what people have asked for since the first.
    was_firing = old is not None and old.active_since is not None and old.active_since <= now
    anew = not (old and old.held) or plan.halted not in (None, old.halted) or bool(pause and was_firing)
    plan.pauses = (old.pauses if old else 0) + (plan.held and anew)


def _same_course(old: Plan, new: Plan) -> bool:
    """Whether the new plan can simply go on from the old one's cursor."""
    fields = ["timing", "jitter", "active_since"]
    if "error" not in (old.state, new.state):  # otherwise what is due waits for whatever mends it
        fields += ["job", "params"]
    return all(getattr(old, name) == getattr(new, name) for name in fields)


def _settle_due(turn: Turn, periods: Periods, due: Sequence[Plan], new: Mapping[str, Plan]) -> None:
    """Account for the firings that plans leave behind. One in error can only run them as its successor would."""
    able, fired, known = [], Fired(), ask_for_firing(turn, due)
    for plan in due:
        successor = new.get(plan.key)
        if plan.state != "error" or plan.reason == plan.halted:
            able.append(plan)
        elif successor and successor.state != "error":
            plan.job, plan.params, plan.policy = successor.job, successor.params, successor.policy
            able.append(plan)
        elif plan.timing and (timetable := periods.pairings.timetable(plan.timing)):
            course = plan.course(timetable, known.taken.get()[plan.key])
            cause = f"its schedule could not run: {plan.reason}"
            miss_through(plan, course, turn.now - plan.jitter, cause, turn.now, fired)
    store_fired(turn, fired, known.stretches.get())
    fire(turn, able, known, editing=True)


def _boundary(old: Plan, now: float) -> float:
    """Up to where firings have passed. One that its jitter still delays has not, and one on its worker has."""
    return max(now - old.jitter, old.accounted_through)


def _carry_moves(
    turn: Turn, periods: Periods, before: Mapping[str, Plan], new: Mapping[str, Plan], again: Collection[str]
) -> None:
    """Pair the firings of each plan whose timetable changes, and account for the periods that this makes late."""
    for key in before.keys() & set(again):
        coming = tuple(replace(move, runs=()) for move in before[key].moved.coming if move.kept)
        before[key].moves = Moves(coming, _boundary(before[key], turn.now)).to_text()
    changes = [
        Retiming(old, plan.timing, _boundary(old, turn.now))
        for key, plan in new.items()
        if (old := before.get(key)) and plan.timing and plan.timing != old.timing
    ]
    moving = {change.plan.key for change in changes} | {key for key in new if key in before and before[key].moves}
    earlier = ask_unfinished(turn, moving)
    retimed, fired = periods.retime(changes), Fired()
    for key in before.keys() & new.keys():
        plan = new[key]
        moves = retimed[key].moves if key in retimed else before[key].moved
        plan.one_offs = write_one_offs(retimed[key].one_offs, turn.now) if key in retimed else before[key].one_offs
        late = [move for move in moves.coming if move.kept and move.kept.closed]
        timetable = periods.pairings.timetable(plan.timing) if late and plan.timing else None
        # While it is paused, that waits: a period whose old time passes in the pause is not owed.
        if timetable and turn.has_reached(plan.active_since):
            for move in (move for move in late if move.at > (plan.active_since or 0)):
                settle_late(plan, Course(timetable), move, earlier.get().get(key, []), turn.now, fired)
            moves = replace(moves, coming=tuple(move for move in moves.coming if move not in late))
        plan.moves = moves.to_text()
    store_fired(turn, fired)


def _aim(turn: Turn, old: Plan | None, plan: Plan) -> None:
    state, reason = plan.state, plan.reason
    if old:
        plan.fired_at, plan.prepared_at, plan.pruned_through = old.fired_at, old.prepared_at, old.pruned_through
        if not _same_course(old, plan):  # what could not be taken back stays, even if the clock goes back
            plan.fired_at = plan.accounted_through
    if plan.timing and plan.active_since is not None:
        try:
            timetable = turn.catalog.timetable(turn.tx, plan.timing)
        except ValueError as error:
            state, reason, plan.active_since = "error", str(error), None
        else:
            if old and _same_course(old, plan):
                plan.aim_at(old.next_at)
                plan.lag, plan.skips, plan.stretch = old.lag, old.skips, old.stretch
            else:
                since = max(_boundary(old, turn.now) if old else turn.now, plan.active_since - 0.001)
                plan.aim_at(plan.course(timetable).next_after(since))
            if plan.upcoming(turn.now) is None and state == "scheduled":
                state, reason = "expired", "it has no firing left"
    if old and (old.state, old.reason) == (state, reason):
        plan.state, plan.reason = state, reason
        if old.timing != plan.timing:
            turn.begin_phase(plan, state)
    else:
        set_state(turn, plan, state, reason)

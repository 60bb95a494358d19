"""What follows when runs have finished."""

from collections.abc import Sequence

import msgspec
from sqlalchemy import bindparam, func, select, text, update

from ..rules import transitions
from ..rules.firing import Fired, admit
from ..rules.plan import Plan
from ..rules.run import BEHIND, FREE, NEEDY, Origin, Run
from ..store import records, runs, successes
from ..store.bulk import among
from ..store.tables import key_of, live, needs, plans
from .firing import store_fired, unfinished_ids, warn_of_skips
from .outcomes import tell_outcomes
from .prerequisites import check_prerequisites
from .turn import Turn

_DEPENDANTS = select(needs.c.plan).where(among(needs.c.prerequisite, "keys")).distinct()
_NEEDY = runs.select_live.where(among(live.c.plan, "plans"), live.c.hold == NEEDY)
# `+ 0` keeps the planner on the keys, and off the index of all the plans that lag.
_REFILL = update(plans).where(among(plans.c.key, "keys"), text("lag + 0 = 2")).values(look_at=bindparam("look"))
# Most fabrics have none of these most of the time, and then no key has to be looked up.
_ANY = select(
    select(live.c.plan).where(text("hold = 3")).exists(),
    select(plans.c.key).where(text("lag <> 0 AND lag = 2")).exists(),
    select(needs.c.plan).order_by(needs.c.plan).limit(1).scalar_subquery(),
)
_FIRST_LOCKED = select(func.min(live.c.number)).where(among(live.c.lock, "locks"), text("hold = 1"))
_FIRST_LOCKED = _FIRST_LOCKED.group_by(live.c.lock, live.c.lane)


def follow_up(turn: Turn) -> None:
    while turn.ended:
        ended, turn.ended = turn.ended, []
        turn.add([_closing_run(run, turn.now) for run in ended if run.attempts and run.rules.on_close])
        tell_outcomes(turn, ended)
        if of_plans := [run for run in ended if run.schedule]:
            _follow_up_plans(turn, of_plans)
    _unlock(turn)


def _closing_run(window: Run, now: float) -> Run:
    """A window's `on_close` is a run of its own, which the next window has to wait for like any other."""
    rules = msgspec.structs.replace(
        window.rules.for_request(), window=False, on_close=False, max_runtime=None, overlap="allow"
    )
    suffix = "-close" if window.attempts == 1 else f"-close-{window.attempts}"
    run = Run(
        0,
        window.tenant,
        window.id + suffix,
        window.schedule,
        window.job,
        "close",
        window.planned_at,
        window.business_date,
        window.params,
        rules.to_text(),
        Origin(parent=window.id).to_text(),
        ready_at=now,
    )
    run.move("waiting", now)
    return run


def _follow_up_plans(turn: Turn, ended: Sequence[Run]) -> None:
    keys, succeeded = set(), dict[str, Run]()
    for run in ended:
        keys.add(key := run.plan or "")
        if run.state == "succeeded" and run.trigger != "close" and run.planned_at >= succeeded.get(key, run).planned_at:
            succeeded[key] = run
    successes.note(turn.tx, succeeded)
    any_behind, any_backlog, any_dependant = turn.tx.row(_ANY)
    if any_behind:
        release_next(turn, keys)
    if any_backlog and turn.tx.execute(_REFILL, keys=list(keys), look=turn.now).rowcount:
        turn.wake_by(turn.now)
    if any_dependant:
        _wake_dependants(turn, keys, set(succeeded))


def release_next(turn: Turn, keys: set[str]) -> None:
    """Of each plan that has nothing under way, let the oldest run that stands behind go on."""
    heads = [rows[0].number for rows in runs.first_unfinished(turn.tx, keys, 1).values() if rows[0].hold == BEHIND]
    released = list(runs.load(turn.tx, heads).values())
    for run in released:
        transitions.release(run)
    turn.save([run for run in released if run.hold == FREE])
    check_prerequisites(turn, [run for run in released if run.hold == NEEDY])


def _wake_dependants(turn: Turn, ended: set[str], succeeded: set[str]) -> None:
    dependants = turn.tx.values(_DEPENDANTS, keys=list(ended))
    if not dependants:
        return
    check_prerequisites(turn, runs.read_live(turn.tx, _NEEDY, plans=list(dependants)))
    found = records.plans.get(turn.tx, dependants).values()
    chains = [plan for plan in found if not plan.timing and plan.state == "scheduled"]
    _fire_chains(turn, [plan for plan in chains if not succeeded.isdisjoint(_prerequisites(plan))])


def _prerequisites(plan: Plan) -> list[str]:
    return [key_of(plan.tenant, name) for name in plan.rules.after]


def _fire_chains(turn: Turn, chains: Sequence[Plan]) -> None:
    """A schedule with `after` and no `when` fires once each of those has succeeded anew, for the latest of them."""
    if not chains:
        return
    known = successes.latest(turn.tx, (key for plan in chains for key in _prerequisites(plan)))
    unfinished = unfinished_ids(turn, (plan.key for plan in chains))
    fired = Fired()
    for plan in chains:
        since = max(plan.fired_at, plan.active_since or 0.0)
        rows = [known[key] for key in _prerequisites(plan) if key in known and known[key].at > since]
        if len(rows) == len(plan.rules.after):
            last = max(rows, key=lambda row: row.planned_at)
            plan.fired_at = turn.now
            run = plan.new_run("chain", last.planned_at, last.business_date, ready_at=turn.now)
            admit(plan, run, unfinished.get(plan.key, []), turn.now, fired)
            warn_of_skips(turn, plan)
    store_fired(turn, fired)
    records.move_cursors(turn.tx, chains)


def _unlock(turn: Turn) -> None:
    """Let the first run of each lane try again for a lock that may be free. Dispatch picks one and parks the others."""
    if turn.unlocked:
        freed = list(runs.load(turn.tx, turn.tx.values(_FIRST_LOCKED, locks=list(turn.unlocked))).values())
        for run in freed:
            run.hold, run.reason = FREE, None
        turn.save(freed)

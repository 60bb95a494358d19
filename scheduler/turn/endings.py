"""What follows at once when runs have moved. Whatever can wait is left to `follow_up`, in a later turn."""

from collections.abc import Collection, Container
from typing import NamedTuple

from ...broker.messages import Stop
from ..rules.families import ancestors
from ..rules.gates import passed
from ..rules.lanes import Head, is_parked, lane_of
from ..rules.run import Run
from ..rules.states import STARTING, SUCCEEDED, UNFINISHED, WAITING, Hold, State, Trigger
from ..rules.undone import subject_key
from ..store import gates, kept_locks, successes
from ..store.follow_ups import FollowUp
from ..store.transaction import Later
from .families import add_closings, ask_followers
from .turn import Turn


class WoundUp(NamedTuple):
    heads: dict[str, Head]  # of the runs that have come to wait for a worker, the first in each lane
    unlocked: set[str]  # the gates that may have come free
    followers: list[Later[list[Run]]]  # that may go on now that others have ended, and are yet to be saved
    succeeded: dict[str, Run]  # the latest success of each plan


def wind_up(turn: Turn, watched: Container[int] | None = None, *, binding: bool = False) -> WoundUp:
    """Deal with the runs that were saved since the last call.

    A plain success needs no follow-up if it is known not to be `watched`, by an alert or by runs that wait.
    A turn that is `binding` notes the successes itself, once it has locked its gates, and saves the followers once it
    has bound what it can. All turns lock gates before successes, so that no two wait for each other.
    """
    result = WoundUp({}, set(), [], {})
    while turn.moved:
        moved, turn.moved, ended, opening = turn.moved, [], {}, {}
        for run in moved:
            if run.state not in UNFINISHED:
                ended[run.number] = run
            elif run.state == STARTING:
                if run.ends_at and run.rules.on_close and not run.awaited:
                    opening[run.number] = run
            elif run.state == State.STOPPING:
                send_stop(turn, run)
            elif run.state == WAITING:
                _note_waiting(result, run, turn.tx.now)
        result.unlocked.update(gates_of(ended.values()))
        if opening:
            add_closings(turn, list(opening.values()))
        if ended:
            _end(turn, list(ended.values()), watched, result.succeeded)
            if followers := ask_followers(turn, list(ended.values())):
                result.followers.append(followers) if binding else turn.save(followers.get())
            if settled := {run.number for run in ended.values() if run.losses and run.state != State.LOST}:
                result.unlocked.update(each.lock for each in turn.kept_locks() if each.run in settled)
                kept_locks.release(turn.tx, settled)
    if result.succeeded and not binding:
        gates.lock(turn.tx, result.unlocked)
        successes.note(turn.tx, result.succeeded)
    return result


def gates_of(ended: Collection[Run]) -> set[str]:
    """Those that their last attempts had passed, and those at which they were next."""
    last = "\n".join({run.gates for run in ended if run.gates})
    return {*passed(last), *(run.gate for run in ended if run.gate)}


def _note_waiting(result: WoundUp, run: Run, now: float) -> None:
    """Others may now have their turn at the gates of its last attempt, and at one that it was next at."""
    free = run.hold == Hold.FREE
    if free and not is_parked(run, now):
        lane, head = lane_of(run), Head(run.ready_at, run.number)
        result.heads[lane] = min(head, result.heads.get(lane, head))
    if (run.gates or run.gate) and run.hold != Hold.GATE:
        tries_soon = free and (run.ready_at <= now + 1 or not run.sequence)
        result.unlocked.update(passed(run.gates), [run.gate] if run.gate and not tries_soon else [])


def _end(turn: Turn, ended: list[Run], watched: Container[int] | None, succeeded: dict[str, Run]) -> None:
    for run in ended:
        origin = run.came_from if run.schedule and run.origin else None
        if run.schedule and run.state == SUCCEEDED:
            key, counts = subject_key(run), run.trigger != Trigger.CLOSE and not (origin and origin.trial)
            if counts and run.planned_at >= succeeded.get(key, run).planned_at:
                succeeded[key] = run
        plain = run.state == SUCCEEDED and not (origin or run.losses or run.rules.notify_on_success)
        if watched is None or not plain or run.number in watched:
            turn.follow_ups.append(FollowUp(run.number, subject_key(run), True))
    turn.wake_families(number for lineage in {run.lineage for run in ended} for number in ancestors(lineage))


def send_stop(turn: Turn, run: Run) -> None:
    assert run.session is not None and run.binding is not None
    turn.command(run.session).stops.append(Stop(run.number, run.binding))

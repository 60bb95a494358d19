"""Works bulk actions off, a share in each turn. Progress is committed with its share, so any scheduler can go on."""

from collections import Counter
from collections.abc import Sequence

import msgspec

from ..errors import Conflict
from ..rules.run import Run
from ..rules.undone import Undone
from ..store import audit, bulk_actions, runs, undone
from ..store.bulk_actions import COUNT_SECONDS, BulkAction, Chosen, Stage
from ..store.transaction import Later
from . import steering
from .batches import Batch
from .turn import Turn

MOVED_ON = "have changed since they were counted"
RETRIES_A_SECOND = 5000  # that even a busy scheduler puts back in line


def start(turn: Turn, tenant: str, actor: str, number: int) -> None:
    """Only whoever has seen the count can. Asking again does nothing."""
    action = bulk_actions.find(turn.tx, tenant, number)
    if action.actor != actor:
        raise Conflict(f"bulk action {number} was counted by {action.actor}; count the runs yourself")
    if action.stage == Stage.CANCELLED:
        raise Conflict(f"bulk action {number} was cancelled; count the runs again")
    if action.stage != Stage.COUNTED:
        return
    if turn.has_reached(action.counted_at + COUNT_SECONDS):
        raise Conflict("these runs were counted over an hour ago; count them again")
    action.stage = Stage.RUNNING
    bulk_actions.save(turn.tx, action)
    asked = {"runs": action.total, "filter": msgspec.Raw(action.filter), "outcome": action.outcome, "note": action.note}
    _audit(
        turn, action, actor, f"run.{action.action}", {name: each for name, each in asked.items() if each is not None}
    )


def cancel(turn: Turn, tenant: str, actor: str, number: int) -> None:
    """What it has done stays done."""
    action = bulk_actions.find(turn.tx, tenant, number)
    if action.stage == Stage.DONE:
        raise Conflict(f"bulk action {number} is done already")
    if action.stage == Stage.RUNNING:
        _audit(turn, action, actor, "run.cancel_bulk", {"runs": action.total, "moved": action.moved})
    action.stage = Stage.CANCELLED
    bulk_actions.save(turn.tx, action)


def _audit(turn: Turn, action: BulkAction, actor: str, what: str, after: object) -> None:
    turn.audit.append(audit.Entry(action.tenant, actor, what, f"bulk action {action.number}", None, audit.text(after)))


def move_share(turn: Turn, batch: Batch) -> None:
    turn.ask_kept_locks()
    if (action := bulk_actions.next_running(turn.tx)) is None:
        return
    batch.note([action.number])
    share = bulk_actions.ask_share(turn.tx, action).get()
    listed = undone.ask_of_runs(turn.tx, (each.number for each in share if action.action != "stop"))
    chosen = _still_as_counted(turn, action, share, listed)
    by = f"by {action.actor}, in bulk action {action.number}" + (f": {action.note}" if action.note else "")
    refusals: steering.Refusals = {}
    left_out = Counter[str](msgspec.json.decode(action.left_out))
    if action.action == "retry":
        # The runs of a large retry fall due after its end. Running them meanwhile would slow it, and crowd the clock.
        delay = (action.total - action.moved - left_out.total()) // RETRIES_A_SECOND
        refusals, _ = steering.retry(turn, chosen, f"retried {by}", action.past_pause, delay)
    elif action.outcome:
        refusals = steering.resolve(turn, chosen, listed.get(), action.outcome, f"resolved {by}", action.approves)
    else:
        refusals = steering.stop(turn, chosen, f"stopped {by}")
    left_out += Counter({MOVED_ON: len(share) - len(chosen)})
    left_out.update(refusal.kind for refusal in refusals.values())
    action.left_out = msgspec.json.encode(left_out).decode()
    action.shares += 1
    action.moved += len(chosen) - len(refusals)
    if action.moved + left_out.total() >= action.total:
        action.stage = Stage.DONE
    bulk_actions.save(turn.tx, action)


def _still_as_counted(
    turn: Turn, action: BulkAction, share: Sequence[Chosen], listed: Later[list[Undone]]
) -> list[Run]:
    """A finished run that was retried or settled meanwhile is someone else's decision, whatever its state is now."""
    tx, numbers = turn.tx, [each.number for each in share]
    if action.action == "stop":
        found, states = runs.ask_unfinished(tx, numbers).get(), action.states.split()
        return [run for number in numbers if (run := found.get(number)) and run.state in states]
    found, in_sight = runs.ask_finished(tx, numbers).get(), {entry.run for entry in listed.get()}
    return [
        run
        for each in share
        if (run := found.get(each.number)) and run.sequence == each.sequence
        if each.number in in_sight or not each.undone
    ]

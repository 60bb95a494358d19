"""Takes back the runs that were made ahead of their time, so that their firings are decided again."""

from collections.abc import Mapping, Sequence

from ..rules.plan import Plan
from ..store import gates, plans, records, runs, unfinished
from ..store.transaction import Later
from ..store.unfinished import Prepared
from .turn import Turn


def ask_prepared(turn: Turn, keys: list[str]) -> Later[list[Prepared]]:
    """Runs that are due or bound are not among them."""
    return unfinished.ask_prepared(turn.tx, turn.now, keys)


def take_back_for_request(turn: Turn, plan: Plan, prepared: Later[list[Prepared]]) -> None:
    """A run that someone asked for is about to join the schedule, and its overlap policy has to see that."""
    take_back(turn, {plan.key: plan}, prepared.get())
    plans.move_cursors(turn.tx, [plan])


def take_back_after_outage(turn: Turn) -> None:
    """Runs that were made ahead and fell due with no scheduler there are left to the catch-up policy, like the rest."""
    rows = unfinished.ask_prepared(turn.tx, turn.fabric.down_from).get()
    affected = records.plans.get(turn.tx, {row.plan for row in rows}, "wait")
    take_back(turn, affected, rows)
    plans.move_cursors(turn.tx, affected.values())


def take_back(turn: Turn, of: Mapping[str, Plan], prepared: Sequence[Prepared]) -> None:
    """The caller stores the plans."""
    numbers, lines = [], set[str]()
    for number, key, planned_at, gate in prepared:
        if (plan := of.get(key)) and plan.fired_at < planned_at == plan.prepared_at:
            plan.prepared_at = None
            plan.aim_at(planned_at)
            numbers.append(number)
            lines.update(filter(None, [gate]))
    runs.erase(turn.tx, numbers)
    gates.reconsider_gates(turn.tx, lines)  # one of them may have been at the front

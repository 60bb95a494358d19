"""The rows that a step works off in one turn, and what becomes of one that it fails on."""

from collections.abc import Iterable
from dataclasses import dataclass, field

from ..store import set_aside
from ..store.alerts import Alert
from ..store.set_aside import Step
from ..store.tables import SYSTEM_TENANT
from .turn import Turn

MOST_ROWS = 10_000  # more than any step takes
TROUBLES = {
    Step.FIRING: "The schedule cannot be fired",
    Step.REPLANNING: "A change of the schedule cannot be put in force",
    Step.BLACKOUTS: "The blackout cannot be begun or ended for the runs that wait",
    Step.DEADLINES: "The run's deadlines cannot be checked",
    Step.KEPT_LOCKS: "The lost run's lock cannot be freed",
    Step.FOLLOW_UPS: "The run's alerts and followers cannot be seen to",
    Step.FAMILIES: "The runs that wait for the run, or that it waits for, cannot be judged",
    Step.FLOWS: "The run's flow cannot be advanced",
    Step.HOLDS: "The schedule's waiting runs cannot be held back or let go",
    Step.BULK_ACTIONS: "The bulk action cannot go on",
}


@dataclass(slots=True)
class Batch:
    """A step keeps to its `limit`, and notes the rows' keys before it does anything with them that could fail."""

    at_most: int = MOST_ROWS
    keys: list[str | int] = field(default_factory=list)  # one for each row

    def limit(self, usual: int) -> int:
        return min(usual, self.at_most)

    def note(self, keys: Iterable[str | int]) -> None:
        self.keys = list(keys)


def put_aside(turn: Turn, step: Step, key: str | int, error: str) -> None:
    """Have the step pass over the rows with this key for a while, and alert a person."""
    if isinstance(key, str):
        subject = key
    else:
        subject = f"bulk action {key}" if step == Step.BULK_ACTIONS else set_aside.name_run(turn.tx, key)
    set_aside.put(turn.tx, step, key)
    turn.alerts.append(Alert(SYSTEM_TENANT, "set_aside", subject, f"{TROUBLES[step]}: {error}"))

"""The kinds of definition, and finding one of them."""

from dataclasses import dataclass
from typing import Any, Generic

from ...config import BlackoutDefinition, CalendarDefinition, ScheduleDefinition
from ..errors import Conflict
from ..store import records
from ..store.transaction import Tx
from .change_set import L, Swap
from .draft import Draft
from .saving import Saved, save


@dataclass(frozen=True, slots=True)
class Kind(Generic[L]):
    """Calendars, schedules and blackouts are kept in layers alike."""

    word: str
    table: records.Records[L]
    model: type[CalendarDefinition] | type[ScheduleDefinition] | type[BlackoutDefinition]

    def find(self, tx: Tx, tenant: str, name: str, version: int | None = None) -> L:
        """With a `version`, refuse if someone else has changed it since that was read."""
        found = self.table.find(tx, tenant, name, self.word)
        if version not in (None, found.version):
            raise Conflict(f"someone else has just changed the {self.word} {name!r}; look at it, then redo yours")
        return found

    def save(
        self, draft: Draft, old: L | None, new: L | None, stop_running: bool = False, again: bool = False
    ) -> Saved:
        swap: Any = Swap(old, new)
        swaps = [[swap] * (self.word == word) for word in ("calendar", "schedule", "blackout")]
        return save(draft, swap.either.tenant, *swaps, stop_running=stop_running, again=again)


CALENDAR = Kind("calendar", records.calendars, CalendarDefinition)
SCHEDULE = Kind("schedule", records.schedules, ScheduleDefinition)
BLACKOUT = Kind("blackout", records.blackouts, BlackoutDefinition)

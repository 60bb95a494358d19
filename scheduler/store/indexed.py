"""The conditions of partial indexes. A query repeats one with literals, since no planner matches it to parameters."""

from sqlalchemy import text

from ..rules.plan import BACKLOG, ON_TIME, OUTAGE
from ..rules.states import Hold

# Of runs in `live`.
READY = text(f"state = 'waiting' AND hold = {Hold.FREE} AND NOT parked")
BOUND = text("state <> 'waiting'")
THROUGH_GATES = text(f"{BOUND} AND gates IS NOT NULL")
LOST_AND_WAITING = text("state = 'waiting' AND binding IS NOT NULL")
OUT_OF_ORDER = text(f"plan IS NOT NULL AND NOT in_order AND hold + 0 = {Hold.FREE}")  # spelt to suit no other index
HELD_FOR_LOCK = text(f"hold = {Hold.GATE}")
LINED_UP = text(f"hold >= {Hold.OVERLAP}")
WAITS_IN_FLOW = text(f"{LINED_UP} AND hold >= {Hold.FLOW}")

# Of plans. SQLite cannot tell that one value differs from another, so it needs the index's own words as well.
LAGGING = text(f"lag <> {ON_TIME}")
IN_OUTAGE = text(f"{LAGGING} AND lag = {OUTAGE}")
IN_BACKLOG = text(f"{LAGGING} AND lag = {BACKLOG}")
LATE = text("look_at > due_at")

# Of sessions.
PRESENT = text("state IN ('live', 'draining')")

# Of bulk actions.
RUNNING_IN_BULK = text("stage = 'running'")

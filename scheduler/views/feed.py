"""History as a feed that an observer can resume."""

from typing import Any

import msgspec
from sqlalchemy import func, select

from ...broker.patterns import key_matches
from ...config import answers as a
from ..errors import Gone
from ..rules.scope import Scope
from ..store.history import unpack
from ..store.tables import history, publisher
from .view import View

BATCHES_AT_ONCE = 200
EVENTS_AT_ONCE = 2000  # a batch is never cut, so there may be more


def _reaches(scope: Scope, event: dict[str, Any]) -> bool:
    return not scope.narrowed or ("job" in event and scope.has_work(event["schedule"], event["job"]))


def events(view: View, pattern: str, after: int | None) -> a.Events:
    """With no `after`, only the present position. After 0 come all the events that are still kept."""
    c, tx = history.c, view.tx
    newest: int = tx.value(select(publisher.c.last_position))
    if after is None:
        return {"items": [], "position": newest}
    oldest = tx.value(select(func.min(c.position))) or newest + 1
    if 0 < after < oldest - 1:
        raise Gone(f"the events after position {after} are no longer kept; go on after {oldest - 1}")
    if after > newest:
        raise Gone(f"position {after} is beyond this database's history, which ends at {newest}; was it restored?")
    query = select(c.position, c.tenant, c.batch).where(c.tenant.in_(view.tenants), c.position > after)
    rows = tx.rows(query.order_by(c.position).limit(BATCHES_AT_ONCE))
    items: list[dict[str, Any]] = []
    for position, tenant, batch in rows:
        for key, body in unpack(batch):
            if (tenant == view.tenant or key.startswith("worker.")) and key_matches(pattern, key):
                found = msgspec.json.decode(body)
                items += [event | {"key": key, "position": position} for event in found if _reaches(view.scope, event)]
        if len(items) >= EVENTS_AT_ONCE:
            return {"items": items, "position": position}
    return {"items": items, "position": rows[-1].position if len(rows) == BATCHES_AT_ONCE else newest}

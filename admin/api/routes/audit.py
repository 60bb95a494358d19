"""The route of the audit trail."""

from ....config import answers as a
from ..access import Viewer
from ..instants import read_period
from ..routing import Cursor, Filter, Limit, Router

router = Router("audit")


@router.get("/audit")
async def audit(
    caller: Viewer,
    subject: Filter = None,
    actor: Filter = None,
    action: Filter = None,
    since: Filter = None,
    until: Filter = None,
    limit: Limit = 100,
    cursor: Cursor = None,
) -> a.Page[a.AuditEntry]:
    """Who changed what, newest first.

    Names match in either case, and `*` stands for any text. A schedule as the `subject` also covers its runs.
    """
    first, last = read_period(since, until, caller.scheduler.now())
    return await caller.reader.audit(
        subject=subject,
        actor=actor,
        action=action,
        since=first,
        until=last,
        limit=limit,
        cursor=cursor,
    )

"""The cards that several pages share: the causes of failures, and the bulk actions that deal with them."""

from datetime import datetime
from typing import NamedTuple
from urllib.parse import urlencode

from ...config import answers as a
from ..api.run_query import RunQuery
from .visits import Visit

CAUSES_SHOWN = 5
ACTIONS_SHOWN = 5
RECENT_SECONDS = 600  # for which a bulk action that is over is still shown

UNDONE = RunQuery(undone=True)


class Troubles(NamedTuple):
    causes: a.Causes
    actions: list[a.BulkAction]
    query: str  # the filter that the causes were found with, for the API


def for_api(wanted: RunQuery) -> str:
    return urlencode(wanted.given, doseq=True)


async def troubles(visit: Visit, wanted: RunQuery | None, most: int = CAUSES_SHOWN) -> Troubles:
    """With no filter, no causes are looked for."""
    causes: a.Causes = {"items": [], "more": False}
    if wanted:
        causes = await visit.reader.causes(wanted.read(visit.now), limit=most)
    actions = [
        each
        for each in (await visit.reader.bulk_actions(limit=ACTIONS_SHOWN))["items"]
        if not each["finished_at"]
        or datetime.fromisoformat(each["finished_at"]).timestamp() > visit.now - RECENT_SECONDS
    ]
    return Troubles(causes, actions, for_api(wanted) if wanted else "")

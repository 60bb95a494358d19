"""The list of runs, and one run."""

import asyncio
import re
from contextlib import suppress
from typing import get_args

from aiohttp.web import Response

from ....config import answers as a
from ....scheduler import NotFound, Refused
from ....scheduler.rules.states import UNFINISHED, State
from ....scheduler.views import RunFilter
from ....scheduler.views.view import instant
from ...api.routing import Cursor, Filter, Router
from ...api.run_query import RunQuery
from ..troubles import for_api, troubles
from ..visits import PAGE_SIZE, RunVisit, ScopedVisit

router = Router(prefix="")

CAUSES_SHOWN = 20
GROUPS = {"unfinished": tuple(UNFINISHED), "unsuccessful": ("failed", "timed_out", "lost")}
STATES = GROUPS | {state: (state,) for state in get_args(a.RunState)}

_BETWEEN_PARAMS = re.compile(r"\s+(?=[\w.-]+=)")


class _Query(RunQuery):
    """As its form gives it: one choice of states, and all parameters in one field."""

    state: Filter = None  # type: ignore[assignment]


@router.get("/runs")
async def runs(visit: ScopedVisit, given: _Query, cursor: Cursor = None) -> Response:
    if given.state and given.state not in STATES:
        raise Refused(f"there is no state {given.state!r}; the states are {', '.join(STATES)}")
    params = " ".join(given.param or ()).strip()
    fields = {name: value.strip() if isinstance(value, str) else value for name, value in given.given.items()}
    fields |= {name: str(fields.get(name, "")).lower() for name in ("schedule", "job")}
    fields |= {"state": list(STATES.get(given.state or "", ())), "param": params and _BETWEEN_PARAMS.split(params)}
    query = RunQuery().model_copy(update={name: value for name, value in fields.items() if value})
    wanted = query.read(visit.now)
    page, found = await asyncio.gather(
        visit.reader.counted_runs(wanted, limit=PAGE_SIZE, cursor=cursor),
        troubles(visit, None if wanted.has_successes else query, CAUSES_SHOWN),
    )
    # A group of states does not name the lost runs in it, which a bulk action takes only if they are named.
    for_bulk = query.model_copy(update={"state": None}) if given.state == "unsuccessful" else query
    return await visit.page(
        "runs.html",
        "runs",
        page=page,
        troubles=found,
        wanted=wanted,
        params=params,
        offered=_bulk_actions(wanted) if query.given else (),
        bulk_query=for_api(for_bulk),
        jobs=await visit.reader.jobs(),
        states=STATES,
        triggers=get_args(a.Trigger),
        since=instant(wanted.since),
        until=instant(wanted.until),
        ended_since=instant(wanted.ended_since),
    )


def _bulk_actions(wanted: RunFilter) -> list[str]:
    """Those that some of the wanted states can take."""
    fits = {
        "retry": wanted.finished,
        "resolve": set(wanted.finished) - {State.SUCCEEDED},
        "stop": set(wanted.unfinished) - {State.STOPPING},
    }
    return [action for action, states in fits.items() if states]


@router.get("/runs/{run_id}")
async def run(visit: RunVisit, run_id: str) -> Response:
    found, scheduled = await visit.reader.run(run_id), False
    if found["schedule"]:
        with suppress(NotFound):
            scheduled = bool(await visit.reader.zone(found["schedule"]))
    in_flow = scheduled and await visit.reader.is_in_flow(found["schedule"] or "")
    return await visit.page("run.html", "runs", run=found, scheduled=scheduled, in_flow=in_flow)

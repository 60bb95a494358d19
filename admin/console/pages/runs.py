"""The list of runs, and one run."""

from contextlib import suppress
from typing import get_args

from aiohttp.web import Response

from jobfabric.scheduler.rules.states import UNFINISHED

from ....config import answers as a
from ....scheduler import NotFound, Refused
from ....scheduler.views import RunFilter
from ....scheduler.views.view import instant
from ...api.instants import read_instant
from ...api.routing import Cursor, Filter, Router
from ..visits import PAGE_SIZE, RunVisit, ScopedVisit

router = Router(prefix="")

MOST_COUNTED = 10_000
STATES = {
    "unfinished": tuple(UNFINISHED),
    "unsuccessful": ("failed", "timed_out", "lost"),
    **{state: (state,) for state in get_args(a.RunState)},
}


@router.get("/runs")
async def runs(
    visit: ScopedVisit,
    schedule: Filter = None,
    job: Filter = None,
    state: Filter = None,
    trigger: Filter = None,
    since: Filter = None,
    until: Filter = None,
    ended_since: Filter = None,
    cursor: Cursor = None,
) -> Response:
    if state and state not in STATES:
        raise Refused(f"there is no state {state!r}; the states are {', '.join(STATES)}")
    first = read_instant("since", since, visit.now) if since else None
    last = read_instant("until", until, visit.now, whole_day=True) if until else None
    ended = read_instant("ended_since", ended_since, visit.now) if ended_since else None
    schedule, job = (name and name.strip().lower() for name in (schedule, job))
    wanted = RunFilter(schedule, job, STATES[state] if state else (), trigger, first, last, ended)
    return await visit.page(
        "runs.html",
        "runs",
        page=(page := await visit.reader.counted_runs(wanted, limit=PAGE_SIZE, cursor=cursor)),
        total=page["total"],
        most_counted=MOST_COUNTED,
        jobs=await visit.reader.jobs(),
        states=STATES,
        triggers=get_args(a.Trigger),
        since=instant(first),
        until=instant(last),
        ended_since=instant(ended),
    )


@router.get("/runs/{run_id}")
async def run(visit: RunVisit, run_id: str) -> Response:
    found, scheduled = await visit.reader.run(run_id), False
    if found["schedule"]:
        with suppress(NotFound):
            scheduled = bool(await visit.reader.zone(found["schedule"]))
    in_flow = scheduled and await visit.reader.is_in_flow(found["schedule"] or "")
    return await visit.page("run.html", "runs", run=found, scheduled=scheduled, in_flow=in_flow)

"""The list of schedules, a new one, and the three tabs of one."""

from collections.abc import Mapping
from datetime import datetime
from math import inf
from typing import Any, NamedTuple, get_args

from aiohttp.web import Response

from ....config import DefinitionError
from ....config import answers as a
from ....config.keys import flatten
from ....scheduler import NotFound, Refused
from ....scheduler.rules.states import UNFINISHED
from ....scheduler.views import RunFilter, ScheduleFilter, scope_checks
from ...api.routes.schedules import ask_why
from ...api.routing import Cursor, Filter, Router
from .. import charts
from ..forms.fields import Field, Layers
from ..forms.schedule import POLICIES, TIMING_KEYS, parameter_sections, schedule_fields, schedule_layers
from ..visits import PAGE_SIZE, ScheduleVisit, ScopedAdminVisit, ScopedVisit, Visit
from .calendars import all_calendars

router = Router(prefix="")

STRIP_RUNS = 10
HISTORY_RUNS = 50
HISTORY_CHANGES = 20
FIRINGS_SHOWN = 6
UNFINISHED_NAMED = 20


class Preview(NamedTuple):
    answer: a.Preview | None = None
    zone: str = "UTC"
    problem: str | None = None
    idle_until: float = 0  # while it is paused, disabled or in error, it does not fire
    typed: bool = False  # it is of a form, and knows of no blackout, skip or move

    def fires(self, firing: a.Firing) -> bool:
        return datetime.fromisoformat(firing["at"]).timestamp() >= self.idle_until


def _idle_until(schedule: a.Schedule | None, enabled: bool) -> float:
    """`enabled` may be what a form would make it."""
    if not enabled or (schedule and schedule["enabled"] and schedule["state"] in ("disabled", "error")):
        return inf
    if not schedule or not (pause := schedule["pause"]):
        return 0
    return datetime.fromisoformat(pause["until"]).timestamp() if pause["until"] else inf


async def _preview(visit: Visit, settings: Mapping[str, Any]) -> Preview:
    keys = {key: settings[key] for key in TIMING_KEYS if settings.get(key)}
    if "when" not in keys:
        return Preview()
    try:
        return Preview(await visit.reader.preview(keys, visit.now, FIRINGS_SHOWN), keys.get("zone", "UTC"))
    except (DefinitionError, Refused) as error:
        return Preview(problem=_problem(error))


def _problem(error: Exception) -> str:
    return "\n".join(each.message for each in error.problems) if isinstance(error, DefinitionError) else str(error)


async def _job(visit: Visit, name: str) -> a.Job | None:
    """A schedule may name a job that no worker has brought yet."""
    try:
        return await visit.reader.job(name)
    except NotFound:
        return None


def _parameters(schedule: a.Schedule | None, job: a.Job | None) -> dict[str, list[Field]]:
    """With no schedule, those of a new one."""
    return parameter_sections(job["parameters"] if job else {}, schedule_layers(schedule, job), edits=bool(schedule))


async def _calendar_names(visit: Visit) -> list[str]:
    return [calendar["name"] for calendar in await all_calendars(visit)]


async def _tab(visit: Visit, tab: str, schedule: a.Schedule, job: a.Job | None, **context: Any) -> Response:
    in_force = Layers(beneath=schedule_layers(None, job).beneath | flatten({"params": schedule["params"]}))
    overrides = parameter_sections(job["parameters"] if job else {}, in_force, edits=False)
    unfinished = RunFilter(schedule=schedule["name"], states=tuple(UNFINISHED))
    context["unfinished"] = (await visit.reader.runs(unfinished, limit=UNFINISHED_NAMED))["items"]
    context["backfilling"] = await visit.reader.backfilling(schedule["name"])
    context["layers"] = schedule_layers(schedule, job)
    return await visit.page(
        f"schedule/{tab}.html", "schedules", tab=tab, schedule=schedule, job=job, overrides=overrides, **context
    )


@router.get("/schedules")
async def schedules(
    visit: ScopedVisit,
    search: Filter = None,
    state: Filter = None,
    job: Filter = None,
    calendar: Filter = None,
    cursor: Cursor = None,
) -> Response:
    wanted = ScheduleFilter(search, state, job, calendar)
    page = await visit.reader.schedules(wanted, recent=STRIP_RUNS, limit=PAGE_SIZE, cursor=cursor)
    return await visit.page(
        "schedules.html", "schedules", page=page, states=get_args(a.ScheduleState), strip=STRIP_RUNS
    )


@router.get("/new/schedule")  # not under /schedules/, where `new` may be a name
async def new_schedule(visit: ScopedAdminVisit, job: str = "") -> Response:
    return await visit.page(
        "schedule/new.html",
        "schedules",
        jobs=await visit.reader.jobs(),
        fields=schedule_fields(schedule_layers(None, None), await _calendar_names(visit)),
        sections=_parameters(None, await _job(visit, job)),
        preview=Preview(),
    )


@router.get("/schedules/{name}")
async def timing(visit: ScheduleVisit, name: str) -> Response:
    schedule = await visit.reader.schedule(name)
    job = await _job(visit, schedule["job"])
    fields = schedule_fields(schedule_layers(schedule, job), await _calendar_names(visit))
    preview, why = await _preview(visit, schedule), await visit.reader.why(name)
    coming = await visit.reader.coming(name, FIRINGS_SHOWN)
    preview = preview._replace(answer=coming or preview.answer, idle_until=_idle_until(schedule, schedule["enabled"]))
    return await _tab(visit, "schedule", schedule, job, fields=fields, preview=preview, why=why, problem=None)


@router.get("/schedules/{name}/configuration")
async def configuration(visit: ScheduleVisit, name: str) -> Response:
    schedule = await visit.reader.schedule(name)
    job = await _job(visit, schedule["job"])
    return await _tab(
        visit,
        "configuration",
        schedule,
        job,
        jobs=await visit.reader.jobs(),
        sections=_parameters(schedule, job),
        fields=schedule_fields(schedule_layers(schedule, job), ()),
        policies=POLICIES,
    )


@router.get("/schedules/{name}/history")
async def history(visit: ScheduleVisit, name: str) -> Response:
    reader = visit.reader
    schedule = await reader.schedule(name)
    runs = (await reader.runs(RunFilter(schedule=name), limit=HISTORY_RUNS))["items"]
    return await _tab(
        visit,
        "history",
        schedule,
        await _job(visit, schedule["job"]),
        runs=runs,
        bars=charts.durations(runs),
        stacks=await reader.stacks([run["id"] for run in runs if run["state"] != "succeeded"]),
        changes=(await reader.state_changes(name, limit=HISTORY_CHANGES))["items"],
    )


async def _saved(visit: Visit, name: str | None) -> a.Schedule | None:
    """The schedule that a form edits, unless it makes a new one."""
    if name is None:
        return None
    await visit.caller.check(scope_checks.schedule, name)
    return await visit.reader.schedule(name)


@router.post("/parts/preview")
async def preview_part(visit: ScopedVisit, schedule: Filter = None) -> Response:
    keys = await visit.keys()
    idle_until = _idle_until(await _saved(visit, schedule), bool(keys.get("enabled", True)))
    preview = (await _preview(visit, keys))._replace(idle_until=idle_until, typed=True)
    return visit.part("schedule/preview.html", preview=preview)


@router.post("/parts/parameters")
async def parameters_part(visit: ScopedVisit, schedule: Filter = None) -> Response:
    job = await _job(visit, str((await visit.keys()).get("job")))
    return visit.part("schedule/parameters.html", sections=_parameters(await _saved(visit, schedule), job))


@router.post("/parts/why/{name}")
async def why_part(visit: ScheduleVisit, name: str) -> Response:
    at = str((await visit.keys()).get("at") or "")
    try:
        return visit.part("schedule/why.html", why=await ask_why(visit.caller, name, at), problem=None)
    except DefinitionError as error:
        return visit.part("schedule/why.html", problem=_problem(error))

"""Definitions as people see them: their layers, their export, previews, and tenants."""

from datetime import UTC, datetime
from itertools import islice

from sqlalchemy import func, select

from ...config import DefinitionError, ScheduleDefinition
from ...config import answers as a
from ...timetable import TimetableError, nearest
from ..definitions.kinds import CALENDAR
from ..definitions.tenants import Tenant
from ..errors import NotFound
from ..rules.coming import MAX_PASSED_OVER
from ..rules.layers import Keys, Layered, decode_keys, merge
from ..store import records, scoping, tables
from ..store.plans import find_plan
from .coming import Ahead
from .view import View, from_json, instant

SOURCES_NAMED = 10


def layers(stored: Layered) -> a.Layers:
    found = stored.layers()
    return {
        "version": stored.version,
        "changed_at": instant(stored.changed_at),
        "source": stored.source,
        "origins": stored.origins(),
        "edit": found.pop("edit"),
        "defaults": merge(*found.values()),
    }


def export(view: View, source: str | None = None) -> a.Exported:
    """A job's default schedule stays with the job: only what people have said about it is exported."""
    c = records.schedules.c
    schedules = select(c.name, c.job, c.base, c.edit).where(view.owns(c.key)).order_by(c.key)
    schedules = schedules.where(*scoping.of_schedules(view.scope, tables.schedules))
    # A narrowed token could not apply them again.
    calendars = [] if view.scope.narrowed else records.calendars.where(view.tx, view.owns(records.calendars.c.key))
    blackouts = [] if view.scope.narrowed else records.blackouts.where(view.tx, view.owns(records.blackouts.c.key))
    if source is not None:
        known = {*view.tx.values(schedules.with_only_columns(c.source).order_by(None).distinct())}
        _check_source(source, sorted(filter(None, known | {each.source for each in (*calendars, *blackouts)})))
        schedules = schedules.where(c.source == source)
        calendars = [each for each in calendars if each.source == source]
        blackouts = [each for each in blackouts if each.source == source]
    exported: a.Exported = {
        "calendars": {each.name: each.settings() for each in sorted(calendars, key=lambda each: each.name)},
        "schedules": {
            name: merge({"job": job}, decode_keys(base), decode_keys(edit))
            for name, job, base, edit in view.tx.rows(schedules)
            if base or edit
        },
    }
    if blackouts:
        exported["blackouts"] = {each.name: each.settings() for each in sorted(blackouts, key=lambda each: each.name)}
    return exported


def _check_source(source: str, known: list[str]) -> None:
    """An empty file in place of a refusal could later be applied, to prune."""
    if source not in known:
        some = ", ".join(map(repr, known[:SOURCES_NAMED])) + (" and more" if known[SOURCES_NAMED:] else "")
        hint = nearest(source, known) or (f"; the sources are {some}" if known else "")
        raise NotFound(f"nothing was applied by the source {source!r}{hint}")


def replanning(view: View) -> a.Replanning:
    return {"left": view.tx.value(select(func.count()).where(view.owns(tables.marks.c.key)))}


def preview(view: View, keys: Keys, after: datetime, count: int) -> a.Preview:
    definition = ScheduleDefinition.from_keys("preview", keys)
    calendar = None
    if definition.calendar:
        calendar = view.catalog.calendar(view.tx, CALENDAR.find(view.tx, view.tenant, definition.calendar).stack)
    try:
        timetable = definition.timetable(calendar)
    except TimetableError as error:
        raise DefinitionError.at((error.key or "when",), str(error)) from None
    if timetable is None:
        raise DefinitionError.at(("when",), 'give an expression, such as "at 18:30"')
    return {
        "meaning": timetable.explain(),
        "firings": [
            {"at": firing.at.isoformat(), "business_date": firing.business_date.isoformat(), "moved": firing.moved}
            for firing in islice(timetable.firings(after), count)
        ],
        "warnings": timetable.warnings,
    }


def coming(view: View, name: str, count: int) -> a.Preview | None:
    """A schedule's next firings that will run, if it fires. Its warnings tell of those that are skipped."""
    plan = find_plan(view.tx, view.tenant, name)
    ahead = Ahead(view, [plan])
    if plan.state == "error" or plan.active_since is None or not (course := ahead.course(plan)):
        return None
    timetable = course.timetable
    shown: a.Preview = {"meaning": timetable.explain(), "firings": [], "warnings": list(timetable.warnings)}
    for each in islice(ahead.of(plan), MAX_PASSED_OVER):
        if len(shown["firings"]) == count:
            break
        local = datetime.fromtimestamp(each.starts_at or each.firing, timetable.zone)
        if each.starts_at:
            regular = next(timetable.firings(datetime.fromtimestamp(each.firing - 1, UTC)), None)
            moved = each.note or (regular.moved if regular else None)
            day = course.business_date(each.firing)
            shown["firings"].append({"at": local.isoformat(), "business_date": day, "moved": moved})
        elif len(shown["warnings"]) < count // 2:
            which = "The firing on" if each.firings == 1 else f"The {each.firings:,} firings from"
            fate = each.note if (each.note or "").startswith("skipped by") else f"skipped: {each.note}"
            shown["warnings"].append(f"{which} {local:%a %Y-%m-%d %H:%M} will be {fate}.")
    return shown


def next_to_run(view: View, name: str) -> int | None:
    plan = find_plan(view.tx, view.tenant, name)
    to_run = (each.firing for each in islice(Ahead(view, [plan]).of(plan), MAX_PASSED_OVER) if each.starts_at)
    return next((firing for firing in to_run if firing > view.now), None)


def show_tenant(tenant: Tenant) -> a.Tenant:
    return {
        "name": tenant.name,
        "description": tenant.description,
        "active": bool(tenant.active),
        "notify": from_json(tenant.notify),
        "created_at": instant(tenant.created_at),
    }

"""Definitions as people see them: their layers, their export, previews, and tenants."""

from datetime import UTC, datetime
from itertools import islice

from sqlalchemy import func, select

from ...config import DefinitionError, ScheduleDefinition
from ...config import answers as a
from ...timetable import TimetableError
from ..definitions.kinds import CALENDAR
from ..definitions.tenants import Tenant
from ..rules.layers import Keys, Layered, decode_keys, merge
from ..rules.moves import Course
from ..store import records, scoping, tables
from ..store.plans import find_plan
from .coming import timetable_of, to_be_skipped
from .view import View, from_json, instant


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


def export(view: View) -> a.Exported:
    """A job's default schedule stays with the job: only what people have said about it is exported."""
    c = records.schedules.c
    schedules = select(c.name, c.job, c.base, c.edit).where(view.owns(c.key)).order_by(c.key)
    schedules = schedules.where(*scoping.of_schedules(view.scope, tables.schedules))
    # A narrowed token could not apply them again.
    calendars = [] if view.scope.narrowed else records.calendars.where(view.tx, view.owns(records.calendars.c.key))
    return {
        "calendars": {each.name: each.settings() for each in sorted(calendars, key=lambda each: each.name)},
        "schedules": {
            name: merge({"job": job}, decode_keys(base), decode_keys(edit))
            for name, job, base, edit in view.tx.rows(schedules)
            if base or edit
        },
    }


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
    """A schedule's next firings, if a change has left them other than its timetable says."""
    plan = find_plan(view.tx, view.tenant, name)
    moves = plan.moved.after(view.now).coming
    if not moves or not (timetable := timetable_of(view, plan.timing)):
        return None
    course, skipped = Course(timetable, moves), to_be_skipped(view, [plan])[plan.key]
    shown: a.Preview = {"meaning": timetable.explain(), "firings": [], "warnings": timetable.warnings}
    at: float | None = view.now
    while at is not None and len(shown["firings"]) < count and (at := course.next_after(at)):
        local = datetime.fromtimestamp(at, timetable.zone)
        kept = course.moves[at].kept if at in course.moves else None
        if at in skipped:
            note = f"The firing on {local:%a %Y-%m-%d %H:%M} will be skipped: its period has had the run {skipped[at]}."
        else:
            regular = next(timetable.firings(datetime.fromtimestamp(at - 1, UTC)), None)
            day = kept.business_date if kept else timetable.business_date(at).isoformat()
            moved = regular.moved if regular and not kept else None
            shown["firings"].append({"at": local.isoformat(), "business_date": day, "moved": moved})
            note = f"The firing on {local:%a %Y-%m-%d %H:%M} keeps its old time, this once." if kept else ""
        if note and len(shown["warnings"]) < count:
            shown["warnings"] = [*shown["warnings"], note]
    return shown


def show_tenant(tenant: Tenant) -> a.Tenant:
    return {
        "name": tenant.name,
        "description": tenant.description,
        "active": bool(tenant.active),
        "notify": from_json(tenant.notify),
        "created_at": instant(tenant.created_at),
    }

"""A token's scope as conditions of a query. A scope that is not narrowed adds none."""

from sqlalchemy import ColumnElement, Table, and_, false, func, or_, true

from ..rules.run import Origin
from ..rules.scope import Scope
from ..rules.states import Trigger
from .renames import SCHEDULE_TODAY
from .tables import runs

Conditions = list[ColumnElement[bool]]


def of_jobs(scope: Scope, job: ColumnElement[str]) -> Conditions:
    return [_fits(job, scope.jobs)] if scope.jobs else []


def of_schedules(scope: Scope, table: Table) -> Conditions:
    """For `schedules` or `plans`."""
    if scope.maker:
        return [false()]
    return of_jobs(scope, table.c.job) + ([_fits(table.c.name, scope.schedules)] if scope.schedules else [])


def of_runs(scope: Scope, table: Table) -> Conditions:
    """For `runs` or `live`."""
    c, conditions = table.c, of_jobs(scope, table.c.job)
    if scope.schedules:
        named = and_(c.schedule.is_not(None), _fits(SCHEDULE_TODAY if table is runs else c.schedule, scope.schedules))
        conditions.append(or_(named, c.schedule.is_(None)) if scope.jobs else named)
    if scope.maker:
        start = Origin(actor=scope.maker).to_text().removesuffix("}")  # the actor comes first, and ends in a quote
        conditions += [c.trigger == Trigger.ENQUEUE, func.substr(func.coalesce(c.origin, ""), 1, len(start)) == start]
    return conditions


def beyond_runs(scope: Scope, table: Table) -> ColumnElement[bool]:
    return ~and_(true(), *of_runs(scope, table))


def _fits(name: ColumnElement[str], patterns: tuple[str, ...]) -> ColumnElement[bool]:
    return or_(*(name.like(each.replace("_", "!_").replace("*", "%"), escape="!") for each in patterns))

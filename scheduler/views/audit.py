"""The audit trail."""

from dataclasses import dataclass
from typing import Any

from sqlalchemy import ColumnElement, func, or_, select

from ...config import answers as a
from ..store.tables import audit
from .paging import Number, PageRequest
from .view import View, begins_with, from_json, instant

NAMED_BY = ("subject", "actor", "action")
ENTRIES_SUGGESTED_FROM = 5000

_c = audit.c


@dataclass(frozen=True, slots=True)
class AuditFilter:
    """Names match in either case, and `*` in one stands for any text."""

    subject: str | None = None  # a schedule's name also covers its runs
    actor: str | None = None
    action: str | None = None
    since: float | None = None
    until: float | None = None


def audit_list(view: View, wanted: AuditFilter, paging: PageRequest) -> a.Page[a.AuditEntry]:
    names = {column: name.strip() for column in NAMED_BY if (name := getattr(wanted, column))}
    query = select(audit).where(_c.tenant == view.tenant, *(_named(view, *each) for each in names.items()))
    if wanted.since is not None:
        query = query.where(_c.at >= wanted.since)
    if wanted.until is not None:
        query = query.where(_c.at <= wanted.until)
    if (after := paging.after(Number)) is not None:
        query = query.where(_c.number < after)
    rows = view.tx.rows(query.order_by(_c.number.desc()).limit(paging.limit + 1))
    return paging.page(rows, lambda row: row.number, lambda page: list(map(_entry, page)))


def _named(view: View, column: str, name: str) -> ColumnElement[bool]:
    if "*" in name or column != "subject":
        pattern = name.replace("/", "//").replace("%", "/%").replace("_", "/_").replace("*", "%")
        return func.lower(_c[column]).like(func.lower(pattern), escape="/")
    # These spellings can be found by the index. Only the ids of runs and the names of sources have capitals.
    former = view.names_of(name.lower())
    return or_(_c.subject.in_({name, name.lower(), *former}), *(begins_with(_c.subject, f"{each}@") for each in former))


def audit_names(view: View) -> dict[str, list[str]]:
    """The subjects, actors and actions of the latest entries. A run of a schedule counts as that schedule."""
    query = select(*(_c[column] for column in NAMED_BY)).where(_c.tenant == view.tenant)
    rows = view.tx.rows(query.order_by(_c.number.desc()).limit(ENTRIES_SUGGESTED_FROM))
    return {
        "subject": sorted({row.subject.partition("@")[0] for row in rows}),
        "actor": sorted({row.actor for row in rows}),
        "action": sorted({row.action for row in rows}),
    }


def _entry(row: Any) -> a.AuditEntry:
    return {
        "id": row.number,
        "at": instant(float(row.at)),
        "actor": row.actor,
        "action": row.action,
        "subject": row.subject,
        "before": from_json(row.before),
        "after": from_json(row.after),
    }

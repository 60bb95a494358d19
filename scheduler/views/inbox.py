"""Alerts, and the audit trail."""

from typing import Any

from sqlalchemy import BigInteger, ColumnElement, Double, func, or_, select, tuple_, update

from ...config import answers as a
from ..errors import NotFound
from ..store.alerts import TITLES
from ..store.audit import SCHEDULER, Entry, record, text
from ..store.tables import alerts, audit
from .paging import Number, Window
from .view import View, from_json, instant

OPEN = (alerts.c.recovered_at.is_(None), alerts.c.dismissed_at.is_(None))


def in_inbox(view: View) -> tuple[ColumnElement[bool], ...]:
    c = alerts.c
    return c.tenant.in_(view.tenants), or_(c.recipient.is_(None), c.recipient == view.actor)


def alert_list(view: View, closed: bool, window: Window) -> a.Page[a.Alert]:
    c = alerts.c
    query = select(alerts).where(*in_inbox(view), *(() if closed else OPEN))
    if after := window.after(tuple[float, Number]):
        query = query.where(tuple_(c.last_at, c.number) < tuple_(*after, types=[Double(), BigInteger()]))
    rows = view.tx.rows(query.order_by(c.last_at.desc(), c.number.desc()).limit(window.limit + 1))
    return window.page(rows, lambda row: (row.last_at, row.number), lambda page: list(map(_alert, page)))


def count_open(view: View) -> int:
    """A notice to one person says nothing of the fabric's health."""
    count: int = view.tx.value(select(func.count()).where(*in_inbox(view), *OPEN, alerts.c.recipient.is_(None)))
    return count


def dismiss(view: View, number: int | None) -> a.Dismissed:
    """Within a turn, since turns write these rows too."""
    c, tx = alerts.c, view.tx
    chosen = (*in_inbox(view), *(() if number is None else (c.number == number,)))
    rows = tx.rows(
        update(alerts).where(*chosen, *OPEN).values(dismissed_at=tx.now).returning(c.tenant, c.subject, c.message)
    )
    if not rows and number is not None and not tx.value(select(c.number).where(*chosen)):
        raise NotFound(f"there is no alert {number}; `alert list` shows those that there are")
    actor = view.actor or SCHEDULER
    record(tx, [Entry(tenant, actor, "alert.dismiss", subject, text(message)) for tenant, subject, message in rows])
    return {"dismissed": len(rows)}


def _alert(row: Any) -> a.Alert:
    return {
        "id": row.number,
        "tenant": row.tenant,
        "kind": row.kind,
        "subject": row.subject,
        "title": f"{row.subject} {TITLES[row.kind]}",
        "message": row.message,
        "state": "recovered" if row.recovered_at else "dismissed" if row.dismissed_at else "open",
        "run_id": row.run_id,
        "recipient": row.recipient,
        "count": row._mapping["count"],
        "first_at": instant(float(row.first_at)),
        "last_at": instant(float(row.last_at)),
        "recovered_at": instant(row.recovered_at),
        "dismissed_at": instant(row.dismissed_at),
    }


def audit_list(view: View, wanted: dict[str, str | None], window: Window) -> a.Page[a.AuditEntry]:
    c = audit.c
    query = select(audit).where(c.tenant == view.tenant, *(c[name] == value for name, value in wanted.items() if value))
    if (after := window.after(Number)) is not None:
        query = query.where(c.number < after)
    rows = view.tx.rows(query.order_by(c.number.desc()).limit(window.limit + 1))
    return window.page(rows, lambda row: row.number, lambda page: list(map(_entry, page)))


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

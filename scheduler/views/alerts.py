"""A tenant's inbox of alerts, and the work that was not done, which they gather."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from sqlalchemy import ColumnElement, and_, func, or_, select

from ...config import answers as a
from ..errors import NotFound
from ..store import runs as stored_runs
from ..store.alerts import TITLES
from ..store.bulk import among
from ..store.tables import alerts, undone
from .paging import Number, PageRequest
from .runs import lock_kept_by, show_run
from .view import View, instant

OPEN = (alerts.c.recovered_at.is_(None), alerts.c.dismissed_at.is_(None))
GATHERED = and_(undone.c.key == alerts.c.key, undone.c.kind == alerts.c.kind, *OPEN)


def in_inbox(view: View) -> tuple[ColumnElement[bool], ...]:
    c = alerts.c
    return c.tenant.in_(view.tenants), or_(c.recipient.is_(None), c.recipient == view.actor)


def no_such_alert(number: int) -> NotFound:
    return NotFound(f"there is no alert {number}; `alert list` shows those that there are")


def alert_list(view: View, closed: bool, personal: bool, paging: PageRequest) -> a.Page[a.Alert]:
    """Pages go by when alerts were first raised, which no repeat changes. On a page the latest repeat comes first."""
    c = alerts.c
    query = select(alerts).where(*in_inbox(view), *(() if closed else OPEN))
    if not personal:
        query = query.where(c.recipient.is_(None))
    if (after := paging.after(Number)) is not None:
        query = query.where(c.number < after)
    rows = view.tx.rows(query.order_by(c.number.desc()).limit(paging.limit + 1))
    return paging.page(rows, lambda row: row.number, lambda page: _show(view, sorted(page, key=lambda r: -r.last_at)))


def alert(view: View, number: int) -> a.Alert:
    return _show(view, [_find(view, number)])[0]


def alert_runs(view: View, number: int, paging: PageRequest) -> a.Page[a.Run]:
    """The runs that keep an alert open, the last made first."""
    own_tenant, c = replace(view, tenant=_find(view, number).tenant), undone.c
    query = select(c.run).join_from(alerts, undone, GATHERED).where(alerts.c.number == number)
    if (after := paging.after(Number)) is not None:
        query = query.where(c.run < after)

    def show(numbers: Sequence[int]) -> list[a.Run]:
        found = stored_runs.load(view.tx, numbers)
        return [show_run(own_tenant, found[each]) for each in numbers if each in found]

    return paging.page(view.tx.values(query.order_by(c.run.desc()).limit(paging.limit + 1)), int, show)


def count_open(view: View) -> int:
    """A notice to one person says nothing of the fabric's health."""
    count: int = view.tx.value(select(func.count()).where(*in_inbox(view), *OPEN, alerts.c.recipient.is_(None)))
    return count


def count_undone(view: View) -> dict[str, int]:
    """The firings and requests whose work was not done, by the kind of their alert."""
    c = undone.c
    query = select(c.kind, func.sum(c.firings)).where(c.tenant.in_(view.tenants)).group_by(c.kind).order_by(c.kind)
    return {kind: int(firings) for kind, firings in view.tx.rows(query)}


def other_tenants_with_alerts(view: View) -> Sequence[str]:
    c = alerts.c
    query = select(c.tenant).where(c.tenant.not_in(view.tenants), *OPEN, c.recipient.is_(None))
    return view.tx.values(query.distinct().order_by(c.tenant))


def _find(view: View, number: int) -> Any:
    if (row := view.tx.row(select(alerts).where(*in_inbox(view), alerts.c.number == number))) is None:
        raise no_such_alert(number)
    return row


def _show(view: View, rows: Sequence[Any]) -> list[a.Alert]:
    number = alerts.c.number
    query = select(number, func.count(), func.sum(undone.c.firings)).join_from(alerts, undone, GATHERED)
    counts = view.tx.rows(query.where(among(number, "numbers")).group_by(number), numbers=[row.number for row in rows])
    gathered = {number: (runs, int(firings)) for number, runs, firings in counts}
    views = {tenant: replace(view, tenant=tenant) for tenant in view.tenants}
    return [_alert(views[row.tenant], row, *gathered.get(row.number, (0, row._mapping["count"]))) for row in rows]


def _alert(view: View, row: Any, runs: int, count: int) -> a.Alert:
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
        "count": count,
        "runs": runs,
        "kept_lock": lock_kept_by(view, row.run_id) if runs and row.kind == "lost" else None,
        "first_at": instant(float(row.first_at)),
        "last_at": instant(float(row.last_at)),
        "recovered_at": instant(row.recovered_at),
        "dismissed_at": instant(row.dismissed_at),
    }

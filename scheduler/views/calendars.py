"""Calendars, who uses them, and their days."""

from collections import defaultdict
from collections.abc import Sequence
from datetime import date
from typing import cast

from sqlalchemy import func, select

from ...config import answers as a
from ...config import list_days
from ..definitions.kinds import CALENDAR
from ..errors import Refused
from ..rules.layers import StoredCalendar
from ..store import records
from ..store.bulk import among
from .definitions import layers
from .paging import PageRequest, Word
from .view import View

MAX_DAYS = 3660
USERS_SHOWN = 100


def calendars(view: View, paging: PageRequest) -> a.Page[a.Calendar]:
    c = records.calendars.c
    query = records.calendars.select.where(view.owns(c.key), c.key > view.key(paging.after(Word) or ""))
    rows = [StoredCalendar(*row) for row in view.tx.rows(query.order_by(c.key).limit(paging.limit + 1))]
    return paging.page(rows, lambda each: each.name, lambda page: _show(view, page))


def calendar(view: View, name: str) -> a.Calendar:
    stored = CALENDAR.find(view.tx, view.tenant, name)
    c = records.schedules.c
    users = select(c.name).where(c.tenant == view.tenant, c.calendar == name).order_by(c.name).limit(USERS_SHOWN)
    (shown,) = _show(view, [stored])
    shown["used_by_schedules"] = list(view.tx.values(users))
    return shown


def _show(view: View, page: Sequence[StoredCalendar]) -> list[a.Calendar]:
    c = records.schedules.c
    users = select(c.calendar, func.count()).where(c.tenant == view.tenant, among(c.calendar, "names"))
    counts = dict(view.tx.rows(users.group_by(c.calendar), names=[each.name for each in page]))
    above = defaultdict(list)
    for each in records.calendars.where(view.tx, view.owns(records.calendars.c.key)):
        keys = each.settings()
        for name in {keys.get("base"), *keys.get("calendars", ())}:
            above[name].append(each.name)
    return [
        cast(
            a.Calendar,
            {
                "name": each.name,
                **each.settings(),
                "schedule_count": counts.get(each.name, 0),
                "used_by_schedules": [],
                "used_by_calendars": sorted(above[each.name]),
                **layers(each),
            },
        )
        for each in page
    ]


def days(view: View, name: str, first: date, last: date) -> list[a.CalendarDay]:
    if not 0 <= (last - first).days < MAX_DAYS:
        raise Refused(f"`to` must be on or after `from`, and the span at most {MAX_DAYS:,} days")
    built = view.catalog.calendar(view.tx, CALENDAR.find(view.tx, view.tenant, name).stack)
    return list_days(built, first, last)

"""The marks that changes of definitions leave, and what replanning has to know of those definitions."""

from collections.abc import Iterable, Mapping
from typing import NamedTuple

from sqlalchemy import BigInteger, bindparam, delete, false, insert, select, true

from .bulk import Insert, among, first_value
from .queries import Query, change, columns
from .set_aside import Step, is_open
from .tables import calendars, jobs, marks, schedules, tenants
from .transaction import Later, Tx


class Mark(NamedTuple):
    """A schedule whose plan is older than its definition."""

    revision: int
    key: str
    resume: bool = False  # someone has lifted its halt
    stop_running: bool = False
    again: bool = False  # firings run although their period has had a run
    pruned: bool = False  # it left its source, and may come back
    halt: str | None = None  # what its job said when it asked for no more runs


class Setting(NamedTuple):
    """What some schedules rest on."""

    active_tenants: set[str]
    stacks: dict[str, str]  # the digest of each one's calendar, by the schedule's key
    jobs: dict[str, str]  # the digest of each job's latest version


class _Surroundings(NamedTuple):
    key: str
    tenant: str
    job: str
    active: bool
    stack: str | None
    spec: str | None


_c, _revision = marks.c, bindparam("number", type_=BigInteger)
_marks = columns(marks, Mark._fields).order_by(_c.key).limit(bindparam("n"))
_any = marks.alias("newest").c
NEWEST_REVISION = first_value(_any.revision, highest=True).where(is_open(Step.REPLANNING, _any.key))
_is_open = is_open(Step.REPLANNING, _c.key)
_NEWEST = Query(_marks.where(_c.revision == NEWEST_REVISION.scalar_subquery(), _is_open), Mark)
_OF_REVISION = Query(_marks.where(_c.revision == _revision), Mark)
_OPEN_OF_REVISION = Query(_marks.where(_c.revision == _revision, _is_open), Mark)
_DELETE = change(delete(marks).where(_c.revision == _revision, among(_c.key, "keys")))
_users = select(_revision, schedules.c.key, false(), false()).where(among(schedules.c.job, "jobs"))
_marked = select(true()).where(_c.revision == _revision, _c.key == schedules.c.key).scalar_subquery()
_unmarked = _users.where(_marked.is_(None)).order_by(schedules.c.job)  # which leaves the planner one index
_MARK_USERS = change(insert(marks).from_select(["revision", "key", "resume", "stop_running"], _unmarked))
_s = schedules.c
_SETTING = Query(
    select(
        _s.key,
        _s.tenant,
        _s.job,
        select(tenants.c.active).where(tenants.c.name == _s.tenant).scalar_subquery(),
        select(calendars.c.stack).where(calendars.c.key == _s.tenant + "/" + _s.calendar).scalar_subquery(),
        select(jobs.c.spec).where(jobs.c.name == _s.job).scalar_subquery(),
    ).where(among(_s.key, "keys")),
    _Surroundings,
)
_put = Insert(marks, Mark._fields, existing="replace")


def newest(tx: Tx, count: int) -> list[Mark]:
    """The first of the latest change that still has marks, so that a pause does not wait behind a large apply."""
    return tx.read(_NEWEST, n=count)


def ask_left(tx: Tx, revision: int) -> Later[bool]:
    """Whether the change has marks that are not set aside."""
    return tx.ask(_OPEN_OF_REVISION, number=revision, n=1).then(bool)


def ask_first(tx: Tx, revision: int) -> Later[str | None]:
    """The key of the change's first mark, whether or not that is set aside."""
    return tx.ask(_OF_REVISION, number=revision, n=1).then(lambda rows: rows[0].key if rows else None)


def remove(tx: Tx, done: list[Mark]) -> None:
    if done:
        tx.write(_DELETE, number=done[0].revision, keys=[mark.key for mark in done])


def mark_users_of(tx: Tx, jobs: list[str]) -> None:
    """Have the schedules of these jobs planned afresh."""
    tx.write(_MARK_USERS, number=_revision_now(tx), jobs=jobs)


def mark(tx: Tx, halts: Mapping[str, str | None]) -> None:
    """Have these schedules planned afresh. Each comes with why its job has halted it, if that is the cause."""
    _put(tx, [Mark(_revision_now(tx), key, halt=why) for key, why in halts.items()])


def _revision_now(tx: Tx) -> int:
    return int(tx.now * 1e6)


def ask_setting(tx: Tx, keys: Iterable[str]) -> Later[Setting]:
    return tx.ask(_SETTING, keys=list(keys)).then(
        lambda rows: Setting(
            {row.tenant for row in rows if row.active},
            {row.key: row.stack for row in rows if row.stack},
            {row.job: row.spec for row in rows if row.spec},
        )
    )

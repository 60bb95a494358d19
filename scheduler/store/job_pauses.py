"""The pauses of jobs, and the starts that a pause has to call back."""

from collections.abc import Iterable
from typing import NamedTuple

from sqlalchemy import Double, bindparam, select, text, update

from ..rules.job_pauses import JobPause, to_text
from ..rules.states import State, Trigger
from . import tables
from .indexed import BOUND
from .queries import Query, change, columns
from .records import Records
from .transaction import CLOCK, Tx


class Unbegun(NamedTuple):
    """An attempt that is with its worker, and is not known to have begun."""

    tenant: str
    session: str
    number: int
    binding: int


_c, _pauses = tables.live.c, Records(tables.job_pauses, JobPause)
_ALL = Query(_pauses.select, JobPause)
_TELL_TURNS = change(update(tables.fabric).values(paused=bindparam("ends")))
_of_job = BOUND, _c.job == bindparam("job"), _c.trigger != Trigger.CLOSE
_UNBEGUN = Query(columns(tables.live, Unbegun._fields).where(*_of_job, _c.state == State.STARTING), Unbegun)
_UNDER_WAY = Query(select(_c.tenant).where(*_of_job), str)
_SERVER_TIME = Query(text(CLOCK), float)
_OLDER_TURNS = Query(
    text("""
        SELECT count(*) FROM pg_stat_activity
        WHERE application_name = 'jobfabric turn' AND datname = current_database() AND xact_start < to_timestamp(:at)
    """).bindparams(bindparam("at", type_=Double)),
    int,
)


def latest(tx: Tx) -> dict[str, JobPause]:
    """By their keys, whether or not they have ended."""
    return _pauses.keyed(tx.read(_ALL))


def in_force(tx: Tx) -> dict[str, JobPause]:
    return {key: pause for key, pause in latest(tx).items() if pause.ends_at > tx.now}


def put(tx: Tx, changed: Iterable[JobPause]) -> None:
    """Only in a serial turn."""
    _pauses.put(tx, changed)
    tx.write(_TELL_TURNS, ends=to_text(latest(tx).values(), tx.now))


def unbegun(tx: Tx, job: str) -> list[Unbegun]:
    return tx.read(_UNBEGUN, job=job)


def under_way(tx: Tx, job: str) -> list[str]:
    """The tenant of each attempt."""
    return tx.read(_UNDER_WAY, job=job)


def server_time(tx: Tx) -> float:
    """On PostgreSQL. Unlike `tx.now`, it has no stand-in."""
    return tx.read(_SERVER_TIME)[0]


def has_turns_from_before(tx: Tx, at: float) -> bool:
    """Whether a turn of any scheduler that began before this `server_time` is still under way."""
    return tx.read(_OLDER_TURNS, at=at)[0] > 0

"""What a token or a grant allows."""

import fnmatch
from collections.abc import Sequence
from typing import NamedTuple, get_args

from sqlalchemy import select

from ...config import DefinitionError
from ...config import answers as a
from ...timetable import nearest
from ..rules.scope import check_patterns
from ..store import tables
from ..store.transaction import Tx

ROLES: tuple[a.Role, ...] = get_args(a.Role)


class Rights(NamedTuple):
    """As they were given, and are stored."""

    role: a.Role
    jobs: str | None = None  # patterns, with a space between
    schedules: str | None = None
    approves: bool = False

    @property
    def may_approve(self) -> bool:
        """An admin who is not narrowed could give that right to themselves."""
        return bool(self.approves) or (self.role == "admin" and not (self.jobs or self.schedules))

    def show(self) -> a.Rights:
        jobs, schedules = (self.jobs or "").split(), (self.schedules or "").split()
        return {"role": self.role, "jobs": jobs, "schedules": schedules, "approves": self.may_approve}

    def given(self) -> dict[str, object]:
        """For the audit trail."""
        return {key: value for key, value in self.show().items() if getattr(self, key)}


def covers(role: a.Role, needed: a.Role) -> bool:
    """Each role may do what those before it may, except that a viewer enqueues nothing."""
    return ROLES.index(role) >= ROLES.index(needed) and (role, needed) != ("viewer", "enqueuer")


def read_rights(role: a.Role, jobs: Sequence[str], schedules: Sequence[str], approves: bool) -> Rights:
    """Raises `DefinitionError`."""
    if approves and role == "enqueuer":
        raise DefinitionError.at(("approves",), "an enqueuer cannot approve; give that right to a viewer or above")
    patterns = check_patterns("job", jobs), check_patterns("schedule", schedules)
    return Rights(role, " ".join(patterns[0]) or None, " ".join(patterns[1]) or None, approves)


def warnings_for(tx: Tx, rights: Rights) -> list[a.Problem]:
    known, found = tx.values(select(tables.jobs.c.name)), []
    for pattern in (rights.jobs or "").split():
        if not fnmatch.filter(known, pattern):
            found.append(("jobs", f"no job that is registered so far fits {pattern!r}{nearest(pattern, known)}"))
    if rights.schedules and rights.role == "enqueuer":
        found.append(("schedules", "an enqueuer reaches no schedule, so only job patterns give it anything to do"))
    if rights.schedules and not rights.jobs and rights.role == "admin":
        found.append(("jobs", "it can run any job, by making a schedule of it; narrow it by job too"))
    return [{"path": [key], "message": message} for key, message in found]

"""What all views share: one snapshot, as one person in one tenant sees it."""

from dataclasses import dataclass
from datetime import UTC, datetime
from typing import Any, overload

import msgspec
from sqlalchemy import ColumnElement, and_, select

from ..catalog import Catalog
from ..rules.job_pauses import JobPause
from ..rules.lanes import Lane
from ..rules.scope import WHOLE, Scope
from ..rules.session import Session
from ..store import job_pauses, sessions
from ..store.renames import touched_names
from ..store.tables import SYSTEM_TENANT, kept_locks, key_of, runs
from ..store.transaction import Tx, remembered


@dataclass
class View:
    tx: Tx
    catalog: Catalog
    lease: float
    tenant: str
    actor: str | None
    system: bool  # a system admin also sees what belongs to the whole fabric
    scope: Scope = WHOLE  # only those views keep to it whose routes let a narrowed token in

    @property
    def now(self) -> float:
        return self.tx.now

    @property
    def tenants(self) -> list[str]:
        return list({self.tenant, SYSTEM_TENANT}) if self.system else [self.tenant]

    @remembered
    def present(self) -> list[Session]:
        return sessions.present(self.tx)

    @remembered
    def reachable(self) -> list[Session]:
        return [session for session in self.present if session.reachable(self.now, self.lease)]

    @remembered
    def kept_locks(self) -> dict[str, Any]:
        """The tenant's locks that lost attempts keep, by their keys."""
        c = kept_locks.c
        query = select(c.lock, c.until, runs.c.id.label("run_id")).join_from(kept_locks, runs, runs.c.number == c.run)
        return {row.lock: row for row in self.tx.rows(query.where(runs.c.tenant == self.tenant))}

    @remembered
    def job_pauses(self) -> dict[str, JobPause]:
        """Those of all tenants that are in force, by their keys."""
        return job_pauses.in_force(self.tx)

    @remembered
    def closed_gates(self) -> dict[str, str | None]:
        """By job, as far as `limits.closed_gate` has looked."""
        return {}

    @remembered
    def _touched_names(self) -> dict[str, set[str]]:
        return touched_names(self.tx)

    def names_of(self, schedule: str) -> list[str]:
        """Those that the ids of its runs may begin with."""
        return sorted(self._touched_names.get(self.key(schedule), [schedule]))

    def has_rename(self, schedule: str) -> bool:
        """Whether its runs are not simply those whose ids begin with its name."""
        return self.key(schedule) in self._touched_names

    def has_worker(self, job: str, labels: tuple[str, ...] = ()) -> bool:
        return bool(self.catalog.takers(self.tx, Lane(self.tenant, job, 0, labels, False), self.reachable))

    def key(self, name: str) -> str:
        return key_of(self.tenant, name)

    def owns(self, key: ColumnElement[str]) -> ColumnElement[bool]:
        """Whether a key is the tenant's, as a range of the key's index."""
        return begins_with(key, self.key(""))


def begins_with(column: ColumnElement[str], prefix: str | ColumnElement[str]) -> ColumnElement[bool]:
    return and_(column >= prefix, column < prefix + "~")  # no name or id has a character above `~`


def no_worker(job: str, labels: tuple[str, ...]) -> str:
    labelled = f" with the labels {', '.join(labels)}" if labels else ""
    return f"no live worker{labelled} offers {job}"


@overload
def instant(seconds: float) -> str: ...
@overload
def instant(seconds: float | None) -> str | None: ...
def instant(seconds: float | None) -> str | None:
    """RFC 3339, with a fraction only where there is one."""
    if seconds is None:
        return None
    return datetime.fromtimestamp(seconds, UTC).isoformat().replace("+00:00", "Z")


def from_json(stored: str | None) -> Any:
    return None if stored is None else msgspec.json.decode(stored)

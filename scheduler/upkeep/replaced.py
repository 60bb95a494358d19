"""The database that a restore replaces. It knows what happened after the backup, under the names of that time."""

from sqlalchemy import select

from ..store.tables import SYSTEM_TENANT, fabric, key_of, plans, renames, tenants
from ..store.transaction import Tx

_FOUNDED = select(tenants.c.created_at).where(tenants.c.name == SYSTEM_TENANT)


class Replaced:
    def __init__(self, tx: Tx, backup: Tx) -> None:
        self.tx = tx
        self.taken_at: float = backup.value(select(fabric.c.turned_at))
        # One that was begun afresh, or is older than the backup, cannot say that something has not happened.
        self.follows_on: bool = (
            tx.value(_FOUNDED) == backup.value(_FOUNDED) and tx.value(select(fabric.c.turned_at)) >= self.taken_at
        )
        self.backed_up = set(backup.values(select(plans.c.key)))
        self._tenants = set(backup.values(select(tenants.c.name)))
        known = {tuple(row) for row in backup.rows(select(renames.c.key, renames.c.at))}
        since = select(renames).where(renames.c.at >= self.taken_at).order_by(renames.c.at)
        self._names: dict[str, list[str]] = {}  # by a schedule's last key, those that it has had since the backup
        for key, at, tenant, name in tx.rows(since):
            if (key, at) not in known:
                self._names.setdefault(key_of(tenant, name), []).append(key)
        self._given_up = {keys[0] for keys in self._names.values()} & self.backed_up

    def key_in_backup(self, key: str) -> str | None:
        """None if the backup lacks the tenant, or has that name for another schedule."""
        if key in self._names and (first := self._names[key][0]) in self.backed_up:
            return first
        return None if key in self._given_up or key.partition("/")[0] not in self._tenants else key

    def has_tenant(self, name: str) -> bool:
        """Whether the backup has it."""
        return name in self._tenants

    def name_in_backup(self, tenant: str, name: str) -> str:
        return (self.key_in_backup(key_of(tenant, name)) or "").partition("/")[2] or name

    def other_keys(self) -> list[tuple[str, str]]:
        """Each key that a schedule has had since the backup, with the one that it has in the backup."""
        had = [(each, last) for last, keys in self._names.items() for each in (*keys, last)]
        # An earlier restore has left those of its own time.
        left = self.tx.rows(select(renames.c.key, renames.c.tenant, renames.c.name).where(renames.c.at == 0))
        had += [(each, key_of(tenant, name)) for each, tenant, name in left]
        return [(each, key) for each, last in had if (key := self.key_in_backup(last)) and each != key]

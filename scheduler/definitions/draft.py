"""A change of definitions is worked out on a snapshot, then committed only if no other change came between.

So checking even a very large one holds no lock, and a dry run is a draft that is never committed. Each tenant has its
own revision, and the system tenant's also covers what all of them share: jobs, groups and the list of tenants.
"""

from collections.abc import Callable, Collection, Iterable
from typing import Literal, get_args

from sqlalchemy import select

from ..catalog import Catalog, document
from ..rules.scope import WHOLE
from ..store import audit, set_aside, tables
from ..store.bulk import Insert, among, first_value
from ..store.transaction import Tx

# See the table `marks`.
Flag = Literal["resume", "stop_running", "again", "pruned"]

_FLAGS: tuple[Flag, ...] = get_args(Flag)
_c = tables.revisions.c
_REVISIONS = select(_c.tenant, _c.number).where(among(_c.tenant, "tenants")).order_by(_c.tenant)
_NEWEST_MARK = first_value(tables.marks.c.revision, highest=True)
_insert_revisions = Insert(tables.revisions, existing="keep")
_put_revisions = Insert(tables.revisions, existing="replace")
_insert_marks = Insert(tables.marks, ("revision", "key", *_FLAGS), existing="keep")
_insert_documents = Insert(tables.documents, existing="keep")


def lock_revisions(tx: Tx, tenants: Collection[str]) -> dict[str, int]:
    """Keep other changes out of these tenants until the transaction ends, and give their revisions."""
    _insert_revisions(tx, [(tenant, 0) for tenant in sorted(tenants)])
    return dict(tx.rows(_REVISIONS.with_for_update(), tenants=list(tenants)))


class Draft:
    def __init__(self, tx: Tx, catalog: Catalog, actor: str) -> None:
        self.tx = tx  # for reading only, and only until the draft is made
        self.now = tx.now
        self.catalog = catalog
        self.actor = actor
        self.scope, self.approves = WHOLE, True  # of the actor
        self.exclusive = False  # it has to be committed while no turn is under way
        self.revisions: dict[str, int] = {}  # as they were read, of the tenants that it changes
        self.marks: dict[str, set[Flag]] = {}  # by schedule's key
        self.marked_as = 0  # the revision of its marks, once it is committed
        self._writes: list[Callable[[Tx], object]] = []
        self._documents: dict[str, str] = {}
        self._audit: list[audit.Entry] = []

    @property
    def is_empty(self) -> bool:
        return not (self._writes or self.marks or self._documents)

    def revise(self, tenant: str) -> int:
        """Note that the tenant is changed, and give its next revision. Recording a change does this too."""
        if tenant not in self.revisions:
            self.revisions[tenant] = dict(self.tx.rows(_REVISIONS, tenants=[tenant])).get(tenant, 0)
        return self.revisions[tenant] + 1

    def write(self, write: Callable[[Tx], object]) -> None:
        self._writes.append(write)

    def keep(self, value: object, prefix: str = "") -> str:
        """Store a document, and give its digest, which begins with `prefix`."""
        digest, body = document(value)
        self._documents[prefix + digest] = body
        return prefix + digest

    def mark(self, keys: Iterable[str], *flags: Flag) -> None:
        """Have these schedules planned afresh."""
        for key in keys:
            self.marks.setdefault(key, set()).update(flags)

    def record(self, tenant: str, action: str, subject: str, before: object = None, after: object = None) -> None:
        self.revise(tenant)
        self._audit.append(audit.Entry(tenant, self.actor, action, subject, audit.text(before), audit.text(after)))

    def commit(self, tx: Tx) -> bool:
        """False if another change came first, in which case nothing is changed."""
        if lock_revisions(tx, self.revisions) != self.revisions:
            return False
        _put_revisions(tx, [(tenant, number + 1) for tenant, number in self.revisions.items()])
        _insert_documents(tx, sorted(self._documents.items()))  # tenants share these, so their order prevents deadlock
        for write in self._writes:
            write(tx)
        # The newest marks are worked off first. The clock orders them, since a counter would be a lock for all tenants.
        self.marked_as = max(int(tx.now * 1e6), (tx.value(_NEWEST_MARK) or 0) + 1)
        _insert_marks(
            tx, [(self.marked_as, key, *(flag in flags for flag in _FLAGS)) for key, flags in self.marks.items()]
        )
        set_aside.release(tx, self.marks)
        audit.record(tx, self._audit)
        return True

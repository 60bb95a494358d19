"""Django's transactions and connections, as typed calls and workers need them."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import AsyncExitStack, contextmanager
from typing import Any, TypeVar

from asgiref.sync import ThreadSensitiveContext, sync_to_async
from django.core.exceptions import ImproperlyConfigured
from django.db import connections, reset_queries
from django.db.backends.base.base import BaseDatabaseWrapper
from django.utils.connection import ConnectionProxy

from ...workers.plugin.enqueues import Call
from ...workers.plugin.places import Place
from ..outbox.carrying import Source
from ..outbox.rows import TABLE, Row, write_row
from ..outbox.statements import insert
from ..outbox.table import Table, Transaction, not_committed
from .models import OutboxRow

T = TypeVar("T")


class Django:
    """`aliases` name the databases that have an outbox."""

    def __init__(self, aliases: Sequence[str]) -> None:
        self._outboxes = {alias: _Outbox(alias) for alias in aliases if connections[alias].vendor != "unknown"}

    @property
    def outboxes(self) -> list["_Outbox"]:
        return list(self._outboxes.values())

    def transaction(self) -> BaseDatabaseWrapper | None:
        found = {each.alias: each for each in connections.all(initialized_only=True) if each.in_atomic_block}
        return next((found[alias] for alias in (*self._outboxes, *found) if alias in found), None)

    async def atransaction(self) -> BaseDatabaseWrapper | None:
        """A coroutine that sync code has called is within that code's transaction, which lives on that thread."""
        return await sync_to_async(self.transaction)()

    def outbox_of(self, connection: Any) -> "_Outbox | None":
        if not isinstance(connection, BaseDatabaseWrapper | ConnectionProxy):
            return None
        if connection.alias not in self._outboxes:
            raise ImproperlyConfigured(
                f"a job is enqueued in a transaction of the database {connection.alias!r}, where no worker looks; "
                f"add it to JOBFABRIC['DATABASES'], and run `migrate --database {connection.alias}`"
            )
        return self._outboxes[connection.alias]

    def around_run(self) -> "_SoundConnections":
        return _SoundConnections()


class _SoundConnections:
    """Around each run. It does what Django does around a request, and also tries a connection that was kept."""

    def __enter__(self) -> None:
        reset_queries()
        _close(lambda connection: not connection.is_usable())

    def __exit__(self, *_: object) -> None:
        _close(lambda connection: connection.in_atomic_block)

    async def __aenter__(self) -> None:
        """As under ASGI, each run has a thread of its own for the ORM, and so connections of its own."""
        self._stack = AsyncExitStack()
        await self._stack.enter_async_context(ThreadSensitiveContext())
        self._stack.push_async_callback(sync_to_async(connections.close_all))

    async def __aexit__(self, *_: object) -> None:
        await self._stack.aclose()


def _close(unsound: Callable[[BaseDatabaseWrapper], bool]) -> None:
    for connection in connections.all(initialized_only=True):
        if connection.connection is not None and unsound(connection):
            connection.close()
            del connections[connection.alias]  # it would go on believing in a transaction that was left open
        else:
            connection.close_if_unusable_or_obsolete()


class _Outbox(Table):
    def __init__(self, alias: str) -> None:
        self.alias = alias

    def within(self, connection: Any, after: Callable[[], Place]) -> Transaction:
        return _Atomic(self, after)

    @contextmanager
    def connect(self) -> Iterator[Source]:
        connection = connections.create_connection(self.alias)
        try:
            connection.ensure_connection()
            connection.set_autocommit(True)
            yield Source(connection.connection, connection.vendor, TABLE)
        finally:
            connection.close()

    def read(self, run_id: str) -> Row | None:
        found = OutboxRow.objects.using(self.alias).filter(run_id=run_id).values_list(*Row._fields).first()
        return Row(*found) if found else None

    async def off_loop(self, function: Callable[..., T], *arguments: Any) -> T:
        return await sync_to_async(function)(*arguments)


class _Atomic(Transaction):
    def __init__(self, outbox: _Outbox, after: Callable[[], Place]) -> None:
        super().__init__(outbox, after)
        self._alias = outbox.alias
        self._committed = False

    def enqueue(self, call: Call) -> str:
        connection = self._connection = connections[self._alias]
        row = write_row(call)
        with connection.cursor() as cursor:
            cursor.execute(insert(TABLE, connection.vendor).format(*["%s"] * len(row)), list(row))
        connection.on_commit(self._note_commit)
        return row.run_id

    async def aenqueue(self, call: Call) -> str:
        return await self._table.off_loop(self.enqueue, call)

    def _note_commit(self) -> None:
        self._committed = True

    def _row(self, run_id: str) -> Row | None:
        if not self._committed and self._connection.in_atomic_block:
            raise not_committed(run_id)
        return self._table.read(run_id)

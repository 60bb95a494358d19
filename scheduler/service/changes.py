"""Changes definitions: draft, commit, and wait until the plans have followed."""

import asyncio
from collections.abc import Callable
from typing import TypeVar
from weakref import WeakValueDictionary

from tenacity import AsyncRetrying, retry_if_exception_type, wait_fixed

from ..catalog import Catalog
from ..definitions.draft import Draft, lock_revisions
from ..errors import Conflict, StoreError
from ..store import marks, unfinished
from ..store.database import Database
from ..store.transaction import Tx
from ..turn.starts import BIND_AHEAD
from ..turn.turn import Turn
from .serial_loop import SerialLoop
from .turns import RETRY_SECONDS

T = TypeVar("T")

TRIES_WITHOUT_LOCK = 2


class Overtaken(Conflict):
    """Other changes came first, each time that this one was drafted."""


class NotInForce(Conflict):
    """Unlike other refusals, this comes after the commit: a schedule's plan could not follow the change."""


class Changes:
    def __init__(self, database: Database, catalog: Catalog, turns: SerialLoop) -> None:
        self._database = database
        self._catalog = catalog
        self._turns = turns
        # Of two drafts at once in one tenant, one would only have to be made again.
        self._drafting: WeakValueDictionary[str | None, asyncio.Lock] = WeakValueDictionary()

    @property
    def busy(self) -> bool:
        """Whether a change that is no one tenant's is under way."""
        return (lock := self._drafting.get(None)) is not None and lock.locked()

    async def define(
        self,
        change: Callable[[Draft], T],
        actor: str,
        *,
        tenant: str | None = None,
        dry_run: bool = False,
        asked: bool = True,
    ) -> T:
        """When this returns, no firing that is still to come will follow the old definitions.

        It waits only for the changes that were given the same `tenant`. Only if someone has `asked` for it does it
        raise `NotInForce`.
        """

        def prepare(tx: Tx) -> tuple[Draft, T]:
            draft = Draft(tx, self._catalog, actor)
            return draft, change(draft)

        if dry_run:
            return (await self._database.read(prepare))[1]
        async with self._drafting.setdefault(tenant, asyncio.Lock()):
            draft, result = await self._commit(prepare)
        if draft.marks and (aside := await self._wait_for_plans(draft.marked_as)) and asked:
            raise NotInForce(
                f"the change is saved, but is not in force for the schedule {aside.partition('/')[2]!r};"
                " the alert `set_aside` of the tenant `system` says why"
            )
        return result

    async def define_eventually(self, change: Callable[[Draft], T], actor: str) -> T:
        """As `define`, but it waits out an outage of the database."""
        retrying = AsyncRetrying(retry=retry_if_exception_type((StoreError, Overtaken)), wait=wait_fixed(RETRY_SECONDS))
        result: T = await retrying(self.define, change, actor, asked=False)
        return result

    async def _commit(self, prepare: Callable[[Tx], tuple[Draft, T]]) -> tuple[Draft, T]:
        """A draft that keeps being overtaken is made once more, with other changes kept out of its tenants."""
        for _ in range(TRIES_WITHOUT_LOCK):
            draft, result = await self._database.read(prepare)
            commit_in = self._database.turn if draft.exclusive else self._database.write
            if draft.is_empty or await commit_in(draft.commit):
                return draft, result

        def prepare_and_commit(tx: Tx) -> tuple[Draft, T]:
            locked = lock_revisions(tx, draft.revisions)
            last, result = prepare(tx)
            if last.revisions.keys() <= locked.keys() and last.exclusive <= draft.exclusive and last.commit(tx):
                return last, result
            raise Overtaken("other changes kept coming first, so this one was not made; try it again")

        return await commit_in(prepare_and_commit)

    async def _wait_for_plans(self, revision: int) -> str | None:
        """Gives the key of a schedule that was set aside, if any was."""

        def once_done(turn: Turn) -> tuple[float, str | None] | None:
            left, until = marks.ask_left(turn.tx, revision), unfinished.ask_bound_until(turn.tx)
            first = marks.ask_first(turn.tx, revision)
            return None if left.get() else (until.get() - turn.now, first.get())

        while (done := await self._turns.act(once_done)) is None:
            pass
        seconds, aside = done
        # A start that is already with its worker cannot be called back, so the answer waits until its time has come.
        await asyncio.sleep(min(seconds, BIND_AHEAD))
        return aside

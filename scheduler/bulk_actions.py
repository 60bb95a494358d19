"""Retrying, stopping or resolving all the runs that a filter finds. Only those that were counted are moved."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import partial

import msgspec

from ..config import answers as a
from .errors import Refused
from .operating import Operator
from .store import bulk_actions as stored
from .store.transaction import Tx
from .turn import bulk_actions
from .turn.acts import RESOLUTIONS
from .views import Reader, RunFilter


@dataclass(frozen=True, slots=True)
class BulkActions:
    """Those of one operator, within its scope."""

    operator: Operator

    async def count(
        self,
        action: a.BulkVerb,
        wanted: RunFilter,
        asked: Mapping[str, object],
        *,
        outcome: str | None = None,
        note: str | None = None,
        dry_run: bool = False,
    ) -> a.BulkCounted:
        """Note which runs match now, for `start`. `asked` is the filter as the person gave it, for the record."""
        if action == "resolve" and outcome not in RESOLUTIONS:
            raise Refused(f"runs are resolved as {' or '.join(RESOLUTIONS)}; give one of those as the outcome")
        if action != "resolve" and outcome:
            raise Refused(f"a {action} has no outcome; leave it out")
        who = self.operator
        chosen = await self._reader.choose_runs(action, outcome, wanted)

        def keep(tx: Tx) -> int:
            counted = stored.BulkAction(
                number=0,
                tenant=who.tenant,
                actor=who.actor,
                action=action,
                filter=msgspec.json.encode(asked).decode(),
                states=" ".join(chosen.states),
                outcome=outcome,
                note=note,
                approves=who.approves,
                past_pause=chosen.past_pause,
                total=chosen.count["total"],
                counted_at=tx.now,
                moved_at=tx.now,
            )
            return stored.add(tx, counted, chosen.shares)

        return {
            **chosen.count,
            "id": None if dry_run or not chosen.shares else await who.scheduler.database.write(keep),
        }

    async def start(self, id_: int) -> a.BulkAction:
        """Once this returns, the schedulers see it through, whatever becomes of the caller or of this one."""
        who = self.operator
        await self._reader.bulk_action(id_)  # which is not found beyond the scope
        await who.scheduler.act(partial(bulk_actions.start, tenant=who.tenant, actor=who.actor, number=id_))
        return await self._reader.bulk_action(id_)

    async def cancel(self, id_: int) -> a.BulkAction:
        who = self.operator
        await self._reader.bulk_action(id_)
        await who.scheduler.act(partial(bulk_actions.cancel, tenant=who.tenant, actor=who.actor, number=id_))
        return await self._reader.bulk_action(id_)

    @property
    def _reader(self) -> Reader:
        who = self.operator
        return Reader(who.scheduler, who.tenant, who.actor, scope=who.scope)

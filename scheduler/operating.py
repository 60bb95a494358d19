"""The changes that people and applications can ask for. Every way in, from CLI to console, ends here."""

import datetime
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any, Literal, TypeVar

from ..config.files import FileSources
from .definitions import applying, editing, kinds, pausing, registry, tenants
from .definitions.draft import Draft
from .definitions.saving import Saved
from .definitions.sources import Sources
from .errors import Conflict, Refused
from .rules.job_pauses import ALL_TENANTS
from .rules.layers import Keys
from .rules.moves import OneOff
from .rules.scope import WHOLE, Scope
from .rules.states import State
from .service import Scheduler
from .service.recalling import call_back
from .store.runs import find_run
from .turn import acts, draining, families, flow_acts, job_pauses, one_offs
from .turn.backfill import Backfill, Backfilled, backfill_some, cancel_some
from .turn.enqueues import Request
from .turn.limits import change_limit
from .turn.max_waits import set_max_wait

T = TypeVar("T")
KindName = Literal["calendar", "schedule", "blackout"]

MAX_REQUESTS = 10_000  # enqueued in one call, and so in one transaction

_KINDS: dict[str, kinds.Kind[Any]] = {kind.word: kind for kind in (kinds.CALENDAR, kinds.SCHEDULE, kinds.BLACKOUT)}


@dataclass(frozen=True, slots=True)
class Operator:
    """Someone who acts within one tenant. Whether they may is for the caller to decide.

    A method returns once its change is committed and in force. It raises `Refused` or `DefinitionError` if nothing
    was done, and `StoreError` if the database is out of reach.
    """

    scheduler: Scheduler
    tenant: str
    actor: str
    scope: Scope = WHOLE  # to which enqueues, pauses and definitions keep; the caller checks what other acts name
    approves: bool = True

    async def apply(
        self,
        keys: Mapping[str, Any],
        source: str | None,
        *,
        files: FileSources | None = None,
        prune: bool = False,
        allow_empty: bool = False,
        dry_run: bool = False,
        stop_running: bool = False,
        again: bool = False,
    ) -> Saved:
        """Each of the `files` is the source of what it defines, and `source` that of the rest."""
        options = applying.Options(prune, allow_empty, stop_running, again)
        return await self._define(
            lambda draft: applying.apply(draft, self.tenant, keys, Sources(source, files or {}), options), dry_run
        )

    async def create(self, kind: KindName, name: str, keys: Keys) -> Saved:
        return await self._define(lambda draft: editing.create(draft, _KINDS[kind], self.tenant, name, keys))

    async def edit(
        self,
        kind: KindName,
        name: str,
        keys: Keys,
        *,
        version: int | None = None,
        stop_running: bool = False,
        again: bool = False,
        dry_run: bool = False,
    ) -> Saved:
        """A key or parameter that is None loses its edit. With `version`, a change by someone else is a `Conflict`.

        With `again`, a firing that is moved runs although its period has had a run.
        """
        return await self._define(
            lambda draft: editing.edit(draft, _KINDS[kind], self.tenant, name, keys, version, stop_running, again),
            dry_run,
        )

    async def reset(
        self,
        kind: KindName,
        name: str,
        keys: Sequence[str] = (),
        *,
        version: int | None = None,
        again: bool = False,
        dry_run: bool = False,
    ) -> Saved:
        return await self._define(
            lambda draft: editing.reset(draft, _KINDS[kind], self.tenant, name, keys, version, again), dry_run
        )

    async def rename(
        self, name: str, new_name: str, *, version: int | None = None, again: bool = False, dry_run: bool = False
    ) -> Saved:
        return await self._define(
            lambda draft: editing.rename(draft, self.tenant, name, new_name, version, again), dry_run
        )

    async def delete(self, kind: KindName, name: str, *, version: int | None = None) -> Saved:
        return await self._define(lambda draft: editing.delete(draft, _KINDS[kind], self.tenant, name, version))

    async def pause(
        self, name: str | None, *, note: str | None = None, until: float | None = None, replace: bool = True
    ) -> list[str]:
        """With no name, every schedule. Gives the names of those that changed."""
        return await self._define(lambda draft: pausing.pause(draft, self.tenant, name, note, until, replace))

    async def resume(self, name: str | None) -> list[str]:
        return await self._define(lambda draft: pausing.resume(draft, self.tenant, name))

    async def skip(self, name: str, first: float, last: float | None = None, *, note: str | None = None) -> OneOff:
        """The firing at `first`, or the one from then to `last`."""
        wish = one_offs.Wish(self.tenant, self.actor, name, first, last or first, None, note)
        return await self.scheduler.act(partial(one_offs.skip_or_move, wish=wish))

    async def move(
        self,
        name: str,
        first: float,
        last: float | None = None,
        *,
        to: Callable[[float], float],
        note: str | None = None,
    ) -> OneOff:
        """`to` gives the new time for the firing's present one."""
        wish = one_offs.Wish(self.tenant, self.actor, name, first, last or first, to, note)
        return await self.scheduler.act(partial(one_offs.skip_or_move, wish=wish))

    async def undo(self, name: str, first: float, last: float | None = None) -> OneOff:
        """Take back a skip or a move."""
        wish = one_offs.Wish(self.tenant, self.actor, name, first, last or first)
        return await self.scheduler.act(partial(one_offs.undo, wish=wish))

    async def run_now(
        self,
        name: str,
        params: Keys | None = None,
        *,
        force: bool = False,
        date: datetime.date | None = None,
        may_stop: Sequence[str] | None = None,
    ) -> str:
        """With a `date`, it is the run for that business date, and the clock makes no other."""
        return await self.scheduler.act(
            lambda turn: acts.run_now(turn, self.tenant, self.actor, name, params or {}, force, date, may_stop)
        )

    async def backfill(
        self,
        name: str,
        first: float,
        last: float,
        *,
        again: bool = False,
        lost: Iterable[str] = (),
        dry_run: bool = False,
    ) -> Backfilled:
        """Both ends are included. One that is cut short can simply be asked for again.

        It carries the schedule's flow. A lost run is repeated only if its id is in `lost`.
        """
        if last < first:
            raise Refused("the backfill would end before it begins; swap --from and --to", "to")
        return await self._backfill(
            Backfill(self.tenant, self.actor, name, first, last, again, frozenset(lost), dry_run)
        )

    async def run_flow(
        self, step: str, day: datetime.date, *, again: bool = False, dry_run: bool = False
    ) -> Backfilled:
        """Run the steps that have not succeeded for a date. With `again`, repeat this one and its followers."""
        request = Backfill(self.tenant, self.actor, step, 0.0, 0.0, again, frozenset(), dry_run, day)
        done = await self._backfill(request)
        if done.runs and not dry_run:
            await self.scheduler.act(partial(flow_acts.note_request, request=request, ids=done.runs))
        return done

    async def _backfill(self, request: Backfill) -> Backfilled:
        act, total = self.scheduler.act, Backfilled()
        for share in await act(partial(flow_acts.share_out, request=request)):
            if share.day:
                total.add(await act(partial(flow_acts.run_ahead, request=share)))
                continue
            through = None
            while (done := await act(partial(backfill_some, request=share, after=through))).through is not None:
                total.add(done)
                through = done.through
        return total

    async def signal(self, name: str, day: datetime.date) -> flow_acts.Signalled:
        return await self.scheduler.act(lambda turn: flow_acts.signal(turn, self.tenant, self.actor, name, day))

    async def approve(self, run_id: str, note: str | None = None) -> None:
        await self.scheduler.act(lambda turn: flow_acts.decide(turn, self.tenant, self.actor, run_id, True, note))

    async def reject(self, run_id: str, note: str | None = None) -> None:
        await self.scheduler.act(lambda turn: flow_acts.decide(turn, self.tenant, self.actor, run_id, False, note))

    async def cancel_backfill(self, name: str) -> int:
        """Stop all the runs that backfills of the schedule have left unfinished, and count them."""
        total = 0
        while count := await self.scheduler.act(lambda turn: cancel_some(turn, self.tenant, self.actor, name)):
            total += count
        return total

    async def enqueue(self, requests: Sequence[Request]) -> list[str]:
        """Gives each request's run id, which for a known key is that of the existing run."""
        if len(requests) > MAX_REQUESTS:
            raise Refused(f"at most {MAX_REQUESTS:,} runs can be enqueued in one call; send them in parts")
        return await self.scheduler.enqueue(self.tenant, self.actor, requests, self.scope)

    async def stop(self, run_id: str, *, descendants: bool = False) -> None:
        """With `descendants`, also the unfinished runs of its family, and then it may have finished itself."""
        try:
            await self.scheduler.act(lambda turn: acts.stop_run(turn, self.tenant, self.actor, run_id))
        except Conflict:
            if not (descendants and await self._move_family(run_id, to_retry=False)):
                raise
        else:
            if descendants:
                await self._move_family(run_id, to_retry=False)

    async def retry(self, run_id: str, *, descendants: bool = False) -> str | None:
        """Gives advice, if the retry may do less than was meant.

        With `descendants`, the runs of its family that ended without success are retried, and itself only if it did.
        """
        if descendants:
            count = await self._move_family(run_id, to_retry=True)
            run = await self.scheduler.database.read(lambda tx: find_run(tx, self.tenant, run_id))
            if run.state == State.SUCCEEDED or (count and not run.finished):
                return None if count else "It has succeeded, and none of its descendants has failed or was stopped."
        return await self.scheduler.act(lambda turn: acts.retry_run(turn, self.tenant, self.actor, run_id))

    async def _move_family(self, run_id: str, *, to_retry: bool) -> int:
        act, count = self.scheduler.act, 0
        numbers = await act(partial(families.members, tenant=self.tenant, id_=run_id, to_retry=to_retry))
        move = partial(families.move_members, tenant=self.tenant, actor=self.actor, id_=run_id, to_retry=to_retry)
        # In a retry, what follows others comes last, or it would find them settled.
        numbers = numbers[::-1] if to_retry else numbers
        for first in range(0, len(numbers), families.RUNS_PER_TURN):
            count += await act(partial(move, numbers=numbers[first : first + families.RUNS_PER_TURN]))
        return count

    async def resolve(self, run_id: str, outcome: str, note: str | None = None) -> None:
        await self.scheduler.act(
            lambda turn: acts.resolve_run(turn, self.tenant, self.actor, run_id, outcome, note, self.approves)
        )

    async def create_tenant(self, name: str, description: str = "") -> None:
        await self._define(lambda draft: tenants.create_tenant(draft, name, description))

    async def edit_tenant(
        self,
        name: str,
        *,
        description: str | None = None,
        active: bool | None = None,
        notify: Sequence[str] | None = None,
    ) -> None:
        await self._define(lambda draft: tenants.edit_tenant(draft, name, description, active, notify))

    async def tie_group(self, group: str, broker_user: str | None) -> None:
        await self._define(lambda draft: registry.tie_group(draft, group, broker_user))

    async def remove_job(self, name: str) -> registry.Removed:
        """Whoever removes a job has settled the firings that its default schedule missed, since none can run now."""
        removed = await self._define(lambda draft: registry.remove_job(draft, name))
        return removed._replace(settled=await self.scheduler.act(partial(acts.settle_missed, keys=removed.schedules)))

    async def pause_job(
        self,
        name: str,
        *,
        note: str | None = None,
        until: float | None = None,
        all_tenants: bool = False,
        replace: bool = True,
    ) -> bool:
        """Tells whether anything changed. Workers have by then handed back the attempts that they had not begun."""
        tenant = ALL_TENANTS if all_tenants else self.tenant
        changed = await self.scheduler.act(
            lambda turn: job_pauses.pause_job(turn, tenant, self.actor, name, note, until, replace)
        )
        await call_back(self.scheduler, name)
        return changed

    async def resume_job(self, name: str, *, all_tenants: bool = False) -> bool:
        tenant = ALL_TENANTS if all_tenants else self.tenant
        return await self.scheduler.act(lambda turn: job_pauses.resume_job(turn, tenant, self.actor, name))

    async def set_max_wait(self, job: str, seconds: float | None) -> None:
        """None is the default, and infinity raises no alert."""
        await self.scheduler.act(lambda turn: set_max_wait(turn, self.tenant, self.actor, job, seconds))

    async def drain_workers(self, ids: list[str]) -> None:
        await self.scheduler.act(lambda turn: draining.drain_workers(turn, self.actor, ids))

    async def resume_workers(self, ids: list[str]) -> None:
        await self.scheduler.act(lambda turn: draining.resume_workers(turn, self.actor, ids))

    async def set_limit(
        self, name: str, *, rate: str | None = None, burst: int | None = None, concurrency: int | None = None
    ) -> None:
        amounts = {"rate": rate, "burst": burst, "concurrency": concurrency}
        await self.scheduler.act(lambda turn: change_limit(turn, self.actor, name, amounts))

    async def reset_limit(self, name: str) -> None:
        await self.scheduler.act(lambda turn: change_limit(turn, self.actor, name, None))

    async def _define(self, change: Callable[[Draft], T], dry_run: bool = False) -> T:
        def within_scope(draft: Draft) -> T:
            draft.scope, draft.approves = self.scope, self.approves
            return change(draft)

        return await self.scheduler.define(within_scope, self.actor, tenant=self.tenant, dry_run=dry_run)

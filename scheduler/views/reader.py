"""The one way in to the views. Each question is answered from one snapshot."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from datetime import UTC, date, datetime
from typing import Concatenate, ParamSpec, TypeVar

from ...config import answers as a
from ..definitions.tenants import all_tenants, find_tenant
from ..rules.layers import Keys
from ..rules.scope import WHOLE, Scope
from ..service import Scheduler
from ..store.plans import ask_in_flows
from ..store.transaction import Tx
from ..store.unfinished import ask_backfilled
from . import (
    alerts,
    audit,
    blackouts,
    bulk_actions,
    calendars,
    causes,
    definitions,
    dismissing,
    families,
    feed,
    flows,
    forecast,
    job_pauses,
    limits,
    overview,
    queues,
    registry,
    run_lists,
    runs,
    schedules,
    status,
    why,
)
from .forecast import Question
from .paging import PageRequest
from .run_filter import RunFilter
from .schedules import ScheduleFilter
from .view import View

P = ParamSpec("P")
T = TypeVar("T")


@dataclass(frozen=True, slots=True)
class Reader:
    """Someone who looks at one tenant. Whether they may is for the caller to decide.

    `actor` is shown the notices that are meant for them. With `system`, system jobs, worker events and the whole
    fabric's alerts are shown too. A method raises `NotFound`, `Refused` or `StoreError`.
    """

    scheduler: Scheduler
    tenant: str
    actor: str | None = None
    system: bool = False
    scope: Scope = WHOLE

    async def check(self, check: Callable[[View, str], object], name: str) -> None:
        """With one of `scope_checks`."""
        await self._read(check, name)

    async def jobs(self) -> list[a.Job]:
        return await self._read(registry.jobs)

    async def job(self, name: str) -> a.Job:
        return await self._read(registry.job, name)

    async def job_paused(self, name: str, changed: bool, all_tenants: bool) -> a.JobPaused:
        return await self._read(job_pauses.after_change, name, changed, all_tenants)

    async def queues(self) -> list[a.Queue]:
        await self.scheduler.bring_tallies_up_to_date()
        return await self._read(queues.queues)

    async def queues_with_totals(self) -> tuple[list[a.Queue], list[a.QueueMinute]]:
        await self.scheduler.bring_tallies_up_to_date()
        return await self._read(queues.queues_with_totals)

    async def queue(self, job: str) -> a.QueueDetail:
        await self.scheduler.bring_tallies_up_to_date()
        return await self._read(queues.queue, job)

    async def limits(self) -> list[a.Limit]:
        return await self._read(limits.limits)

    async def limit(self, name: str) -> a.Limit:
        return await self._read(limits.limit, name)

    async def groups(self) -> list[a.Group]:
        return await self._read(registry.groups)

    async def workers(self, *, gone: bool = False) -> list[a.Worker]:
        return await self._read(registry.workers, gone)

    async def workers_named(self, name: str) -> list[a.Worker]:
        return await self._read(registry.workers_named, name)

    async def drained(self, ids: list[str]) -> a.Drained:
        return await self._read(registry.drained, ids)

    async def calendars(self, *, limit: int = 100, cursor: str | None = None) -> a.Page[a.Calendar]:
        return await self._read(calendars.calendars, PageRequest(limit, cursor))

    async def calendar(self, name: str) -> a.Calendar:
        return await self._read(calendars.calendar, name)

    async def calendar_days(self, name: str, first: date, last: date) -> list[a.CalendarDay]:
        return await self._read(calendars.days, name, first, last)

    async def schedules(
        self, wanted: ScheduleFilter | None = None, *, recent: int = 0, limit: int = 100, cursor: str | None = None
    ) -> a.Page[a.Schedule]:
        return await self._read(schedules.schedule_list, wanted or ScheduleFilter(), recent, PageRequest(limit, cursor))

    async def schedule(self, name: str) -> a.Schedule:
        return await self._read(schedules.schedule, name)

    async def zone(self, schedule: str) -> str:
        return await self._read(schedules.zone, schedule)

    async def coming(self, schedule: str, count: int) -> a.Preview | None:
        return await self._read(definitions.coming, schedule, count)

    async def next_firing(self, schedule: str) -> int | None:
        """The planned time of the next that will run."""
        return await self._read(definitions.next_to_run, schedule)

    async def forecast(self, question: Question) -> a.Forecast:
        return await self._read(forecast.forecast, question)

    async def forecast_days(self, question: Question) -> list[a.ForecastDay]:
        return await self._read(forecast.by_day, question)

    async def blackouts(self) -> list[a.Blackout]:
        return await self._read(blackouts.blackouts)

    async def blackout(self, name: str) -> a.Blackout:
        return await self._read(blackouts.blackout, name)

    async def backfilling(self, schedule: str) -> bool:
        return await self._read(lambda view: bool(ask_backfilled(view.tx, view.key(schedule), 1).get()))

    async def state_changes(self, name: str, *, limit: int = 100, cursor: str | None = None) -> a.Page[a.StateChange]:
        return await self._read(schedules.state_changes, name, PageRequest(limit, cursor))

    async def why(self, name: str, at: float | None = None, day_ends: float | None = None) -> a.Why:
        return await self._read(why.why, name, at, day_ends)

    async def flows(self) -> list[a.Flow]:
        return await self._read(flows.flow_list)

    async def is_in_flow(self, schedule: str) -> bool:
        return await self._read(lambda view: bool(ask_in_flows(view.tx, [view.key(schedule)]).get()))

    async def flow(self, step: str, day: date | None = None) -> a.FlowDetail:
        return await self._read(flows.flow, step, day)

    async def flow_firings(self, step: str, count: int) -> list[a.FlowFiring]:
        return await self._read(flows.flow_history, step, count)

    async def preview(self, keys: Keys, after: float, count: int = 10) -> a.Preview:
        return await self._read(definitions.preview, keys, datetime.fromtimestamp(after, UTC), count)

    async def export(self, source: str | None = None) -> a.Exported:
        return await self._read(definitions.export, source)

    async def replanning(self) -> a.Replanning:
        return await self._read(definitions.replanning)

    async def runs(
        self, wanted: RunFilter | None = None, *, limit: int = 100, cursor: str | None = None
    ) -> a.Page[a.Run]:
        return await self._read(run_lists.run_list, wanted or RunFilter(), PageRequest(limit, cursor))

    async def counted_runs(self, wanted: RunFilter, *, limit: int = 100, cursor: str | None = None) -> a.RunPage:
        return await self._read(run_lists.counted_list, wanted, PageRequest(limit, cursor))

    async def causes(self, wanted: RunFilter, *, limit: int = 20) -> a.Causes:
        return await self._read(causes.causes, wanted, limit)

    async def choose_runs(self, action: str, outcome: str | None, wanted: RunFilter) -> bulk_actions.Selection:
        return await self._read(bulk_actions.choose, action, outcome, wanted)

    async def bulk_actions(self, *, limit: int = 100, cursor: str | None = None) -> a.Page[a.BulkAction]:
        return await self._read(bulk_actions.bulk_action_list, PageRequest(limit, cursor))

    async def bulk_action(self, id_: int) -> a.BulkAction:
        return await self._read(bulk_actions.bulk_action, id_)

    async def bulk_states(self, id_: int) -> a.BulkStates:
        return await self._read(bulk_actions.bulk_states, id_)

    async def run(self, run_id: str) -> a.RunDetail:
        return await self._read(runs.run_detail, run_id)

    async def children(self, run_id: str, *, limit: int = 100, cursor: str | None = None) -> a.Page[a.Child]:
        return await self._read(families.children, run_id, PageRequest(limit, cursor))

    async def stacks(self, run_ids: Sequence[str]) -> dict[str, str]:
        return await self._read(runs.last_stacks, run_ids)

    async def logs(self, run_id: str, offset: str | None = None) -> a.Logs:
        return await self._read(runs.run_logs, run_id, offset)

    async def events(self, pattern: str = "#", after: int | None = None) -> a.Events:
        """Raises `Gone` if events after that position are no longer kept."""
        await self.scheduler.bring_feed_up_to_date()
        return await self._read(feed.events, pattern, after)

    async def alerts(
        self, *, closed: bool = False, personal: bool = True, limit: int = 100, cursor: str | None = None
    ) -> a.Page[a.Alert]:
        """`personal` includes the notices that are meant for this reader alone."""
        return await self._read(alerts.alert_list, closed, personal, PageRequest(limit, cursor))

    async def alert(self, id_: int) -> a.Alert:
        return await self._read(alerts.alert, id_)

    async def alert_runs(self, id_: int, *, limit: int = 100, cursor: str | None = None) -> a.Page[a.Run]:
        return await self._read(alerts.alert_runs, id_, PageRequest(limit, cursor))

    async def open_alerts(self) -> int:
        return await self._read(alerts.count_open)

    async def dismiss(self, ids: list[int] | None, *, seen: float | None = None) -> a.Dismissed:
        """Close these alerts, or with None all of them, and settle the runs that had joined them by `seen`."""
        return await self.scheduler.act(lambda turn: dismissing.dismiss(self._view(turn.tx), ids, seen))

    async def audit(
        self,
        *,
        subject: str | None = None,
        actor: str | None = None,
        action: str | None = None,
        since: float | None = None,
        until: float | None = None,
        limit: int = 100,
        cursor: str | None = None,
    ) -> a.Page[a.AuditEntry]:
        wanted = audit.AuditFilter(subject, actor, action, since, until)
        return await self._read(audit.audit_list, wanted, PageRequest(limit, cursor))

    async def audit_names(self) -> dict[str, list[str]]:
        return await self._read(audit.audit_names)

    async def status(self) -> a.Status:
        return await self._read(
            status.status, self.scheduler.bus.connected, self.scheduler.trouble, self.scheduler.keyring
        )

    async def overview(self) -> a.Overview:
        return await self._read(overview.overview)

    async def tenants(self) -> list[a.Tenant]:
        found = await self._read(
            lambda view: all_tenants(view.tx) if view.system else [find_tenant(view.tx, view.tenant)]
        )
        return list(map(definitions.show_tenant, found))

    def _view(self, tx: Tx) -> View:
        return View(tx, self.scheduler.catalog, self.scheduler.lease, self.tenant, self.actor, self.system, self.scope)

    async def _read(self, query: Callable[Concatenate[View, P], T], *args: P.args, **kwargs: P.kwargs) -> T:
        return await self.scheduler.database.read(lambda tx: query(self._view(tx), *args, **kwargs))

"""Whether what a request names lies within its token's scope. A refusal names nothing that lies beyond."""

from contextlib import suppress

from sqlalchemy import select

from ..errors import Forbidden, NotFound
from ..flows import FlowRecords
from ..rules.families import stem
from ..rules.plan import signal_key
from ..rules.run import Run
from ..store import records, scoping
from ..store.families import within
from ..store.runs import find_run
from ..store.tables import runs
from . import registry
from .view import View


def job(view: View, name: str) -> None:
    """All its runs, of whichever schedule."""
    if view.scope.schedules or not view.scope.has_work(None, name):
        raise Forbidden(f"this goes for all runs of the job {name!r}, and the token reaches only {view.scope}")
    registry.job(view, name)  # whose hint for a misspelt name keeps to the scope


def schedule(view: View, name: str) -> None:
    if not view.scope.has_name(name):
        raise Forbidden(f"the token reaches only {view.scope}, and not the schedule {name!r}")
    stored = records.schedules.get(view.tx, [view.key(name)]).get(view.key(name))
    if stored is None or not view.scope.has_job(stored.job):
        raise NotFound(f"there is no schedule {name!r} that the token reaches; `schedule list` shows those")


def flow(view: View, step: str) -> None:
    schedule(view, step)
    steps = FlowRecords(view.tx, view.catalog, [view.key(step)]).flows.plans.values()
    if not all(view.scope.has_schedule(each.name, each.job) for each in steps):
        raise Forbidden(f"this goes for all steps in the flow of {step!r}, and the token reaches only {view.scope}")


def signal(view: View, name: str) -> None:
    steps = FlowRecords(view.tx, view.catalog, [signal_key(view.tenant, name)]).flows.plans.values()
    reached = [view.scope.has_schedule(each.name, each.job) for each in steps if name in each.rules.signals]
    if not any(reached):
        raise NotFound(f"no schedule that the token reaches waits for a signal {name!r}")
    if not all(reached):
        raise Forbidden(f"other schedules wait for the signal {name!r} too, and the token reaches only {view.scope}")


def run(view: View, id_: str) -> Run:
    """One that is another's looks like none, since its id would tell that someone has used its key."""
    with suppress(NotFound):
        if view.scope.has_run(found := find_run(view.tx, view.tenant, id_)):
            return found
    raise NotFound(f"there is no run {id_!r} that the token reaches; `run list` shows those")


def family(view: View, id_: str) -> None:
    others = select(runs.c.number).where(within(runs.c, stem(run(view, id_))), scoping.beyond_runs(view.scope, runs))
    if view.tx.value(others.limit(1)) is not None:
        raise Forbidden(f"run {id_} has descendants beyond the token, which reaches only {view.scope}")

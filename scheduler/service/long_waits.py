"""Finds the jobs whose oldest run has waited too long. It reads only the fronts of lanes and lines."""

from collections.abc import Callable, Container, Iterator, Mapping

from ...timetable import format_duration
from ..catalog import Catalog
from ..rules import queues
from ..rules.gates import describe
from ..rules.job_pauses import Pauses
from ..rules.lanes import Head, Lane, read_lane
from ..rules.run import Run
from ..store import fronts, runs
from ..store.alerts import Alert
from ..store.tables import key_of
from ..store.transaction import Tx

KIND = "queue"


def long_waits(
    tx: Tx,
    catalog: Catalog,
    heads: Mapping[str, Head],
    pauses: Pauses,
    may_begin: Callable[[Lane], bool],
    active: Container[tuple[str, str]],
) -> Iterator[Alert]:
    """An alert that has begun lasts until the runs have moved, also if their job is paused meanwhile."""
    lines, given = fronts.ask_lines(tx), fronts.ask_max_waits(tx).get()
    jobs = catalog.all_jobs(tx) if heads else {}

    def is_overdue(lane_text: str, since: float, at_gate: bool) -> bool:
        lane = read_lane(lane_text)
        key, job = key_of(lane.tenant, lane.job), jobs.get(lane.job)
        most = queues.max_wait(given, key, at_gate or bool(job and job.has_limits))
        if (key, KIND) in active:
            return tx.now - since > most * queues.RECOVERY
        return tx.now - max(since, pauses.end(lane.tenant, lane.job)) > most and may_begin(lane)

    in_lanes = {
        lane: fronts.ask_front(tx, lane) for lane, head in heads.items() if is_overdue(lane, head.ready_at, False)
    }
    firsts = {line.number: line.lane for line in lines.get() if is_overdue(line.lane, line.ready_at, True)}
    suspects = [(firsts[run.number], run) for run in runs.ask_unfinished(tx, firsts).get().values()]
    suspects += [(lane, run) for lane, asked in in_lanes.items() for run in asked.get()]
    oldest: dict[str, Run] = {}
    for lane, run in sorted(suspects, key=lambda each: each[1].ready_at):
        key = key_of(run.tenant, run.job)
        if queues.is_watched(run, key in given) and is_overdue(lane, queues.waits_since(run), bool(run.gate)):
            oldest.setdefault(key, run)
    for run in oldest.values():
        waited = format_duration(round(tx.now - queues.waits_since(run)))
        what = f" for {describe(run.gate)}" if run.gate else ""
        yield Alert(run.tenant, KIND, run.job, f"Its oldest run, {run.id}, has waited {waited}{what}", run.id)

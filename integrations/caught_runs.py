"""The runs that the `jobfabric` fixture keeps, and what they wait for: other runs, signals, approvals and rates."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from datetime import UTC, date, datetime
from graphlib import TopologicalSorter
from typing import Any, Self

from ..broker.messages import encode
from ..config import ScheduleDefinition
from ..config.limits import by_name
from ..scheduler.rules import gates
from ..scheduler.rules.run import Run
from ..scheduler.rules.states import Trigger
from ..workers import Job
from ..workers.testing import JobRun

FAILURES = ("failed", "timed_out")


@dataclass
class CaughtRun:
    """A run that was asked for, or that a schedule made. `attempts` holds what `run_job` gave for each."""

    id: str
    job: str
    params: dict[str, Any]
    at: datetime
    options: dict[str, Any] = field(default_factory=dict)  # those of `using` that were given, but for its time
    tenant: str = "default"
    schedule: str | None = None
    business_date: date | None = None
    state: str = "waiting"
    attempts: list[JobRun] = field(default_factory=list, repr=False)
    due_at: datetime | None = field(default=None, repr=False)  # of its next attempt, if that is not its first
    parent: str | None = None  # the run that enqueued it, unless it is detached
    then: str | None = None
    # Of a step of a flow.
    firing: date | None = field(default=None, repr=False)  # shared by the runs that belong together
    after: list["CaughtRun"] = field(default_factory=list, repr=False)
    after_failure: list["CaughtRun"] = field(default_factory=list, repr=False)
    signals: list[str] = field(default_factory=list, repr=False)
    needs_approval: bool = False
    rolled_back: Callable[[], bool] = field(default=lambda: False, repr=False)

    @classmethod
    def of(cls, name: str, schedule: ScheduleDefinition, at: datetime, day: date | None, firing: date | None) -> Self:
        run = cls(f"{name}@{at:%Y%m%dT%H%M%SZ}", str(schedule.job), dict(schedule.params or {}), at)
        run.schedule, run.business_date, run.firing = name, day, firing
        run.signals, run.needs_approval = list(schedule.signals or ()), bool(schedule.approval)
        return run

    @property
    def key(self) -> str | None:
        return self.options.get("key")

    @property
    def result(self) -> Any:
        return self.attempts[-1].result if self.attempts else None


def add_steps(
    schedules: Mapping[str, ScheduleDefinition], earlier: Sequence[CaughtRun], fired: Sequence[CaughtRun]
) -> list[CaughtRun]:
    """Gives the runs that were fired, and those of the steps that follow them, each joined to what it waits for."""
    inputs = {name: [*(each.after or ()), *(each.after_failure or ())] for name, each in schedules.items()}
    made = list(fired)
    for name in filter(inputs.get, TopologicalSorter(inputs).static_order()):
        step, known = schedules[name], [*earlier, *made]
        by_step = {
            other: {run.firing: run for run in known if run.schedule == other} for other in (name, *inputs[name])
        }
        if not step.when and step.enabled is not False:
            shared = set.intersection(*(set(by_step[other]) for other in inputs[name])) - set(by_step[name])
            latest = (max((by_step[other][firing] for other in inputs[name]), key=_time) for firing in shared)
            made += [
                CaughtRun.of(name, step, each.at, each.business_date, each.firing) for each in sorted(latest, key=_time)
            ]
        for run in (each for each in made if each.schedule == name):
            found = {other: _input_of(run, by_step[other], own_time=bool(step.when)) for other in inputs[name]}
            run.after = [each for other in step.after or () if (each := found[other])]
            run.after_failure = [each for other in step.after_failure or () if (each := found[other])]
            if len(run.after) < len(step.after or ()) or (step.after_failure and not run.after_failure):
                run.state = "skipped"
    return made


def _input_of(run: CaughtRun, others: Mapping[date | None, CaughtRun], own_time: bool) -> CaughtRun | None:
    if own_time:
        return max((each for each in others.values() if each.at <= run.at), key=_time, default=None)
    return others[run.firing]


def _time(run: CaughtRun) -> datetime:
    return run.at


class Waits:
    def __init__(self, runs: Mapping[tuple[str, str], CaughtRun]) -> None:
        self.signals: set[tuple[str, str, date | None]] = set()  # by tenant, name and business date
        self._runs = runs

    def may_go_on(self, run: CaughtRun) -> bool:
        if run.needs_approval or any((run.tenant, name, run.business_date) not in self.signals for name in run.signals):
            return False
        if any(map(_is_at_work, run.after_failure)):
            return False
        ids, always = [*run.options.get("after", ()), *([run.parent] if run.then else [])], run.then == "always"
        for other in (*run.after, *(self._runs.get((run.tenant, id_ or "")) for id_ in ids)):
            if other is None or other.state == "waiting" or not (always or other.state == "succeeded"):
                return False
            family = self.family(other, with_then=not run.then)
            done = (each.state != "waiting" if always else each.state in ("succeeded", "skipped") for each in family)
            if (run.then or run not in family) and not all(done):
                return False
        return True

    def family(self, run: CaughtRun, with_then: bool = True) -> list[CaughtRun]:
        own = (each for each in self._runs.values() if each.parent == run.id and (with_then or not each.then))
        return [member for child in own for member in (child, *self.family(child))]

    def skip_the_needless(self) -> None:
        """Steps that follow a skipped one, and those that wait for a failure which has not come."""
        while needless := [run for run in self._runs.values() if run.state == "waiting" and _is_needless(run)]:
            for run in needless:
                run.state = "skipped"


def _is_needless(run: CaughtRun) -> bool:
    if any(each.state in ("skipped", "stopped") for each in run.after):
        return True
    return bool(run.after_failure) and not any(each.state in ("waiting", *FAILURES) for each in run.after_failure)


def _is_at_work(run: CaughtRun) -> bool:
    """A step that waits for a failed one is not."""
    return run.state == "waiting" and not any(map(_is_stuck, run.after))


def _is_stuck(run: CaughtRun) -> bool:
    return run.state in FAILURES or (run.state == "waiting" and not _is_at_work(run))


class Rates:
    """Counts starts by the scheduler's own rules."""

    def __init__(self) -> None:
        self._started: dict[str, float] = {}

    def next_start(self, job: Job[..., Any], run: CaughtRun, at: datetime) -> datetime:
        ledger = gates.Ledger(at.timestamp(), started=self._started)
        opens_at = max(map(ledger.opens_at, _gates_of(job, run)), default=0.0)
        return max(at, datetime.fromtimestamp(opens_at, UTC))

    def note_start(self, job: Job[..., Any], run: CaughtRun, at: datetime) -> None:
        gates.Ledger(at.timestamp(), started=self._started).let_through(_gates_of(job, run), at.timestamp())


def _gates_of(job: Job[..., Any], run: CaughtRun) -> list[gates.Gate]:
    rules = gates.rules_of(by_name(job.name, job.spec.concurrency, job.spec.limits), job.spec.parameters)
    as_stored = Run(0, run.tenant, run.id, None, run.job, Trigger.ENQUEUE, 0.0, "", encode(run.params).decode(), "{}")
    return gates.make_gates(gates.keys_of(as_stored, list(rules.values())), rules)

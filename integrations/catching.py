"""What the `jobfabric` fixture gives: enqueues are kept in a list, and run in the test's own thread."""

import socket
from collections.abc import Mapping
from datetime import UTC, date, datetime, timedelta
from os import PathLike
from typing import TYPE_CHECKING, Any, Self, cast

import msgspec

from ..broker.messages import MAX_PARAMS_BYTES, Carried, encode
from ..config import Definitions, ScheduleDefinition, calendar_stack, load_definitions
from ..scheduler.rules.flows import SEVERAL
from ..scheduler.rules.policy import make_policy
from ..scheduler.rules.transitions import MAX_RETRY_DELAY
from ..timetable import nearest
from ..workers import Job, JobGroup, load_groups
from ..workers.loading import jobs_by_name
from ..workers.plugin.context import Child
from ..workers.plugin.durations import Duration, to_seconds
from ..workers.plugin.enqueues import NO_SECRETS, Call, check_options, job_name, make_call
from ..workers.plugin.groups import declared_groups
from ..workers.plugin.places import Place
from ..workers.plugin.values import to_json
from ..workers.testing import JobRun, run_job
from . import rollbacks
from .caught_runs import CaughtRun, Rates, Waits, add_steps
from .outbox.rows import as_waiting

if TYPE_CHECKING:
    from ..config.answers import RunDetail

MAX_ATTEMPTS = 100_000  # in one call, after which jobs are taken to be enqueueing each other without end


class Catcher:
    """Stands in for the fabric. It honours keys, delays, priorities, retries, fan-in and flows.

    It runs one job at a time, so every lock and concurrency holds, and with `paced` so do jobs' rates. Its clock stands
    still at `now` until the test moves it. `secrets` are those that jobs may read.
    """

    def __init__(self) -> None:
        self.now = datetime.now(UTC)
        self.secrets: dict[str, str] = {}
        self.paced = False
        self._runs: dict[tuple[str, str], CaughtRun] = {}  # by tenant and id
        self._waits, self._rates = Waits(self._runs), Rates()
        self._groups: list[JobGroup] = []
        self._called: dict[str, Job[..., Any]] = {}
        self._files: list[str | PathLike[str]] = []
        self._definitions = Definitions()
        # An address that is held, and refuses every connection: any other call of a client fails there.
        self._nowhere = socket.socket()
        self._nowhere.bind(("127.0.0.1", 0))
        self.url = f"http://127.0.0.1:{self._nowhere.getsockname()[1]}"

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._nowhere.close()

    def load(self, *jobs: JobGroup | str | PathLike[str]) -> None:
        """Name the groups whose default schedules fire. Without this, they are all that have been imported."""
        for each in jobs:
            self._groups += [each] if isinstance(each, JobGroup) else load_groups([str(each)])

    def apply(self, *files: str | PathLike[str]) -> None:
        """Add the calendars and schedules of definitions files."""
        self._files += [file for file in files if file not in self._files]
        if self._files:
            self._definitions = load_definitions(*self._files)

    def enqueued(self, job: Job[..., Any] | str | None = None, /, **params: Any) -> list[CaughtRun]:
        """The runs so far, oldest first: all, or those of a job that were given at least these parameters."""
        wanted = msgspec.json.decode(to_json(params, "the parameter set", MAX_PARAMS_BYTES, typed=True))
        return [
            run
            for run in self._runs.values()
            if not run.rolled_back() and (job is None or run.job == job_name(job))
            if all(name in run.params and run.params[name] == value for name, value in wanted.items())
        ]

    def assert_enqueued(self, job: Job[..., Any] | str, /, **params: Any) -> CaughtRun:
        """There is exactly one such run, which it gives."""
        __tracebackhide__ = True
        if len(found := self.enqueued(job, **params)) != 1:
            raise AssertionError(self._mismatch("one run", len(found), job, params))
        return found[0]

    def assert_not_enqueued(self, job: Job[..., Any] | str | None = None, /, **params: Any) -> None:
        __tracebackhide__ = True
        if found := self.enqueued(job, **params):
            raise AssertionError(self._mismatch("no run", len(found), job, params))

    def run(self, *, check: bool = True) -> list[CaughtRun]:
        """Run what is due, and what that enqueues, and give those runs. With `check`, one that fails fails the test."""
        __tracebackhide__ = True
        return self.advance(0, check=check)

    def advance(self, by: Duration | datetime, *, check: bool = True) -> list[CaughtRun]:
        """Move the clock by a duration, or to an instant. Each schedule fires and each run is run at its own time."""
        __tracebackhide__ = True
        end = by if isinstance(by, datetime) else self.now + timedelta(seconds=to_seconds(by))
        if end < self.now:
            raise ValueError(f"{end} is before {self.now}; to begin there, set `jobfabric.now` first")
        self._fire(end)
        done: dict[int, CaughtRun] = {}
        for _ in range(MAX_ATTEMPTS):
            self._waits.skip_the_needless()
            due = [run for run in self._runs.values() if run.state == "waiting" and _due(run) <= end]
            due = [run for run in due if not run.rolled_back() and self._waits.may_go_on(run)]
            if not (due := [run for run in due if self._start_of(run) <= end]):
                self.now = end
                return list(done.values())
            run = min(due, key=lambda run: (self._start_of(run), -run.options.get("priority", 0)))
            self.now, done[id(run)] = self._start_of(run), run
            outcome = self.attempt(run)
            if check and run.state not in ("waiting", "succeeded", "skipped"):
                raise AssertionError(f"{run.job} ended as {run.state}: {outcome.reason}\n{outcome.stack or ''}")
        raise AssertionError(f"runs are still due after {MAX_ATTEMPTS:,} attempts; does a job enqueue itself?")

    def signal(self, name: str, day: date | str, *, tenant: str = "default") -> None:
        """Give a flow's signal for a business date. What waits for it goes on at the next `run` or `advance`."""
        self._waits.signals.add((tenant, name, date.fromisoformat(str(day))))

    def approve(self, run: CaughtRun) -> None:
        if not run.needs_approval or run.state != "waiting":
            raise ValueError(f"run {run.id} does not wait for approval")
        run.needs_approval = False

    def _start_of(self, run: CaughtRun) -> datetime:
        at = max(_due(run), self.now)
        return self._rates.next_start(self._job(run.job), run, at) if self.paced else at

    def attempt(self, run: CaughtRun) -> JobRun:
        """Make one attempt of a run now, due or not."""
        job, schedule = self._job(run.job), self._schedules().get(run.schedule or "")
        policy = make_policy(schedule.to_keys() if schedule else {}, job.spec)
        calendar = (schedule and schedule.calendar) or None
        earlier = [
            each.at for each in self._runs.values() if each.schedule == run.schedule and each.state == "succeeded"
        ]
        awaited = [self._runs[key] for id_ in run.options.get("after", ()) if (key := (run.tenant, id_)) in self._runs]
        followed = self._waits.family(self._runs[run.tenant, run.parent], False) if run.then and run.parent else None
        children = [
            Child(each.id, each.job, each.state, each.attempts[-1].reason if each.attempts else None, each.result)
            for each in followed or ()
        ]
        run.state = "running"
        if self.paced:
            self._rates.note_start(job, run, self.now)
        outcome = run_job(
            job,
            run.params,
            run_id=run.id,
            attempt=len(run.attempts) + 1,
            tenant=run.tenant,
            schedule=run.schedule,
            trigger=("schedule" if schedule.when else "chain") if schedule else "enqueue",
            planned_at=run.at,
            business_date=run.business_date,
            last_success=max(earlier, default=None) if schedule else None,
            results={each.id: each.result for each in awaited}
            | {str(each.schedule): each.result for each in run.after},
            children=None if followed is None else children,
            calendar=calendar,
            calendars=calendar_stack(calendar, self._definitions.calendars) if calendar else None,
            secrets=self.secrets,
            max_runtime=run.options.get("max_runtime", policy.max_runtime),
            stop_after=0 if job.spec.window else None,  # it would otherwise hold the test for as long as it is open
            now=self.now,
        )
        run.attempts.append(outcome)
        run.state = "succeeded" if job.spec.window and outcome.state == "stopped" else outcome.state
        retries = run.options.get("retries", policy.retries)
        if run.state in ("failed", "timed_out") and outcome.retry and len(run.attempts) <= retries:
            usual = min(policy.retry_delay * 2 ** (len(run.attempts) - 1), max(policy.retry_delay, MAX_RETRY_DELAY))
            pause = usual if outcome.retry_after is None else outcome.retry_after
            run.state, run.due_at = "waiting", self.now + timedelta(seconds=pause)
        elif run.state == "snoozed":
            run.state, run.due_at = "waiting", self.now + timedelta(seconds=outcome.retry_after or 0)
        for name, day in outcome.signals:
            self.signal(name, day, tenant=run.tenant)
        for asked in outcome.enqueues:
            child = CaughtRun(asked.id, asked.job, asked.params, asked.at or self.now, asked.options, run.tenant)
            detached = asked.options.get("detached", bool(asked.at or asked.options.get("replace")))
            child.parent, child.then = None if detached and not asked.then else run.id, asked.then
            self._keep(child)
        return outcome

    def place(self, connection: Any, tenant: str | None) -> Place:
        """For typed calls."""
        return _Caught(self, connection, tenant or "default")

    def catch_request(self, request: bytes, tenant: str | None) -> str:
        """For the clients: the JSON of one run."""
        options = msgspec.json.decode(request)
        name, params = job_name(options.pop("job")), options.pop("params", None)
        call = make_call(name, self._jobs().get(name), params, check_options(options, {}), NO_SECRETS)
        return self.catch(call, None, tenant or "default")

    def catch(self, call: Call, connection: Any, tenant: str) -> str:
        if isinstance(call.known, Job):
            self._called[call.job] = call.known
        fields = call.fields(self.now.timestamp())
        at = datetime.fromtimestamp(fields["at"], UTC) if "at" in fields else self.now
        options = {name: value for name, value in call.options.items() if name not in ("at", "delay")}
        run = CaughtRun(fields["id"], call.job, msgspec.json.decode(call.params), at, options, tenant)
        run.rolled_back = rollbacks.watch(connection)
        return self._keep(run)

    def find(self, tenant: str, run_id: str) -> CaughtRun | None:
        run = self._runs.get((tenant, run_id))
        return run if run and not run.rolled_back() else None

    def _keep(self, run: CaughtRun) -> str:
        if run.options.get("replace"):
            same = [each for each in self.enqueued(run.job) if (each.tenant, each.key) == (run.tenant, run.key)]
            if same and same[-1].state == "waiting" and not same[-1].attempts:
                same[-1].params, same[-1].at, same[-1].options = run.params, run.at, run.options
                return same[-1].id
        if not self.find(run.tenant, run.id):
            self._runs[run.tenant, run.id] = run
        return run.id

    def _fire(self, end: datetime) -> None:
        schedules, fired = self._schedules() if end > self.now else {}, []
        for name, schedule in schedules.items():
            calendar = self._definitions.calendar(schedule.calendar) if schedule.calendar else None
            timetable = schedule.timetable(calendar) if schedule.enabled is not False else None
            for firing in timetable.firings(self.now) if timetable and schedule.job else ():
                if firing.at > end:
                    break
                at, often = firing.at.astimezone(UTC), timetable and timetable.cadence == SEVERAL
                fired.append(
                    CaughtRun.of(name, schedule, at, firing.business_date, at if often else firing.business_date)
                )
        for run in add_steps(schedules, list(self._runs.values()), fired):
            self._keep(run)

    def _schedules(self) -> dict[str, ScheduleDefinition]:
        """Those of the files, over the jobs' own."""
        keys = {
            f"{group.name}-{job.spec.name}": job.spec.schedule
            for group in self._groups or declared_groups()
            for job in group.jobs.values()
            if job.spec.schedule
        }
        for name, schedule in self._definitions.schedules.items():
            below, above = keys.get(name, {}), schedule.to_keys()
            keys[name] = below | above | {"params": below.get("params", {}) | above.get("params", {})}
        return {name: ScheduleDefinition.from_keys(name, each) for name, each in keys.items()}

    def _jobs(self) -> dict[str, Job[..., Any]]:
        return jobs_by_name((*declared_groups(), *self._groups)) | self._called

    def _job(self, name: str) -> Job[..., Any]:
        if name not in (jobs := self._jobs()):
            raise AssertionError(f"there is no job {name!r} to run{nearest(name, jobs) or '; import its module'}")
        return jobs[name]

    def _mismatch(self, expected: str, count: int, job: object, params: Mapping[str, Any]) -> str:
        what = (f" of {job_name(job)}" if job else "") + (f" with {params}" if params else "")
        caught = "".join(f"\n  {run.job} {run.params}" for run in self.enqueued()) or " nothing"
        return f"expected {expected}{what}, but found {count}. Enqueued:{caught}"


def _due(run: CaughtRun) -> datetime:
    return run.due_at or run.at


class _Caught(Place):
    """Waiting for a run runs it."""

    def __init__(self, catcher: Catcher, connection: Any, tenant: str) -> None:
        self._catcher = catcher
        self._connection = connection
        self._tenant = tenant

    def enqueue(self, call: Call) -> str:
        return self._catcher.catch(call, self._connection, self._tenant)

    async def aenqueue(self, call: Call) -> str:
        return self.enqueue(call)

    def find(self, run_id: str) -> "RunDetail | None":
        run = self._catcher.find(self._tenant, run_id)
        return _details(run, self._catcher.now) if run else None

    async def afind(self, run_id: str) -> "RunDetail | None":
        return self.find(run_id)

    def wait(self, run_id: str, timeout: float | None) -> "RunDetail | None":
        run = self._catcher.find(self._tenant, run_id)
        while run and run.state == "waiting" and _due(run) <= self._catcher.now:
            self._catcher.attempt(run)
        if run and run.state in ("waiting", "running"):
            raise TimeoutError(f"run {run_id} is {run.state}, and is due at {_due(run)}; call jobfabric.advance()")
        return self.find(run_id)

    async def await_(self, run_id: str, timeout: float | None) -> "RunDetail | None":
        return self.wait(run_id, timeout)


def _details(run: CaughtRun, now: datetime) -> "RunDetail":
    asked = Carried(run.id, run.job, msgspec.Raw(encode(run.params)), key=run.key, at=run.at.timestamp())
    shown: dict[str, Any] = {**as_waiting(asked, now.timestamp()), "state": run.state, "attempts": len(run.attempts)}
    times = {"started_at": now.isoformat(), "finished_at": now.isoformat()}
    shown["attempt_list"] = [
        {"number": number, "worker": "test", "state": each.state, "reason": each.reason, "stack": each.stack, **times}
        for number, each in enumerate(run.attempts, 1)
    ]
    if run.attempts and run.state not in ("waiting", "running"):
        last = run.attempts[-1]
        shown.update(times, result=last.result, reason=last.reason, stack=last.stack, waiting_for=None)
    return cast("RunDetail", shown)

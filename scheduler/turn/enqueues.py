"""Runs that a job, an application or a person asks for by the job's name.

Parameters are checked before the turn, since a user chooses how long that takes.
"""

from collections.abc import Container, Iterable, Mapping, Sequence
from functools import lru_cache
from itertools import filterfalse
from typing import Any, NamedTuple

import msgspec

from ...broker.messages import MAX_REASON_CHARS, Carried, Enqueue, enqueued_prefix, enqueued_run_id
from ...config.enqueues import EnqueueFields, RunOptions
from ...timetable import nearest
from ..catalog import Job, Registry, best_version
from ..definitions.tenants import tenants
from ..errors import Conflict, Forbidden, NotFound, Refused
from ..rules.families import lineage_under
from ..rules.lanes import Head
from ..rules.parameters import write_params
from ..rules.plan import hold_for_flow, local_date, window_end
from ..rules.policy import Policy, make_policy
from ..rules.run import Origin, Run
from ..rules.scope import WHOLE, Scope
from ..rules.session import Session
from ..rules.states import State, Trigger
from ..store import assumptions, runs, sessions, tables
from ..store.transaction import Later, Tx
from .limits import Gatekeeper
from .replacing import replace_runs
from .starts import ENDLESS_WINDOW, Starts, bind_at_once
from .turn import Seen, Turn

START_BYTES = 2**20  # of the parameters in a turn that starts its own runs; a larger one keeps no session waiting


class Request(EnqueueFields):
    """An enqueue whose time has been read: an instant or else now, and seconds after that."""

    at: float | None = None
    delay: float = 0.0


class Checked(NamedTuple):
    """The parameters of one enqueue, as the version of its job that fits them best wants them."""

    job: Job | None
    params: str
    problem: str | None = None


class Call(NamedTuple):
    """Requests that are stored together or not at all."""

    tenant: str
    actor: str
    requests: Sequence[Request]
    checked: Sequence[Checked]
    versions: Mapping[str, str]  # of each job, the digest that was the latest when they were checked
    scope: Scope


class Outdated(Exception):
    """A call was checked against what is no longer the latest version of a job, or its tenant is unknown."""


def check(versions: Sequence[Job], params: dict[str, Any] | msgspec.Raw) -> Checked:
    job = versions[0] if versions else None
    try:
        given = params if isinstance(params, dict) else msgspec.json.decode(params, type=dict[str, Any])
        text = write_params(given)  # which refuses what is too large to be worth checking
        job = best_version(versions, given)
        fitted = job.parameters.fit(given) if job else given
        return Checked(job, text if fitted is given else write_params(fitted))
    except (ValueError, RecursionError) as error:
        return Checked(job, "{}", str(error))


def check_call(registry: Registry, tenant: str, actor: str, requests: Sequence[Request], scope: Scope = WHOLE) -> Call:
    """One bad request refuses them all."""
    jobs = dict.fromkeys(request.job for request in requests)
    for job in filterfalse(scope.has_queue, jobs) if scope.narrowed else ():
        raise Forbidden(f"the token reaches only {scope}, so it cannot enqueue {job!r}")
    checked = []
    for place, request in enumerate(requests, 1):
        where, versions = f"request {place}: " if len(requests) > 1 else "", registry.versions.get(request.job, ())
        if not versions or (versions[0].spec.scope == "system" and tenant != tables.SYSTEM_TENANT):
            known = list(filter(scope.has_job, registry.versions))
            hint = nearest(request.job, known) or "; start a worker that offers it"
            hint = "; it is a system job, so ask in the tenant 'system'" if versions else hint
            raise NotFound(f"{where}there is no job {request.job!r} for the tenant {tenant!r}{hint}")
        if request.key == "":  # an unset variable, which would make all such requests one run
            raise Refused(f"{where}the key is empty; give one that names the work, or leave it out")
        checked.append(each := check(versions, request.params))
        if problem := each.problem or _problem_with_job(each.job, tenant, request):
            raise Refused(f"{where}{request.job}: {problem}")
    return Call(tenant, actor, requests, checked, {job: registry.latest[job] for job in jobs}, scope)


def enqueue(
    turn: Turn, calls: Sequence[Call], heads: Mapping[str, Head] | None, now: float | None, seen: Seen | None
) -> list[list[str] | Conflict | Outdated]:
    """Store the calls, in two round trips, and give each one's ids or its refusal.

    Given the `heads` of the lanes, it also starts the runs that have none before them and find a worker free.
    Given the time, it counts on the calls being in order, and on what was `seen` last. Calls that name no run then
    take one round trip.
    """
    tx = turn.tx
    ids = [[enqueued_run_id(request.job, request.key, request.replace) for request in call.requests] for call in calls]
    keyed = [
        (call.tenant, id_)
        for call, own in zip(calls, ids, strict=True)
        for request, id_ in zip(call.requests, own, strict=True)
        if request.key and not request.replace
    ]
    keyed += [(call.tenant, id_) for call in calls for request in call.requests for id_ in request.after]
    taken, awaited = runs.ask_states(tx, keyed), _ask_awaited(tx, calls)
    if turn.careful:
        now = seen = None
    refusals = _ask_refusals(turn, calls) if now is None else _count_on(tx, calls, now)
    small = sum(len(each.params) for call in calls for each in call.checked) <= START_BYTES
    claiming = _ask_claiming(turn, seen) if heads is not None and small else None

    answers: list[list[str] | Conflict | Outdated] = []
    made: list[Run] = []
    replacing: list[tuple[Run, list[str], int]] = []  # each with the place of its id in an answer
    for call, own, refusal in zip(calls, ids, refusals.get(), strict=True):
        if refusal:
            answers.append(refusal)
        elif unknown := _unknown_run(call, own, taken.get()) or _foreign_run(call, awaited, made):
            answers.append(Conflict(f"there is no run {unknown!r} to wait for; `after` takes the ids of retained runs"))
        else:
            answers.append(own)
            for place, run in enumerate(_runs_for(call, own, tx.now)):
                replacing.append((run, own, place)) if call.requests[place].replace else made.append(run)
    fresh = turn.number(made, taken.get())
    starts = None
    if claiming and heads is not None and claiming.get() and turn.clock_is_checked:
        bound = bind_at_once(turn, fresh, claiming.get(), heads, Gatekeeper(turn, {}))
        starts, given = Starts(turn, bound), {run.session or "" for run in bound}
        if seen:
            assumptions.count_on_binding(tx, map(seen.sessions.__getitem__, sorted(given)), seen.fabric.paused)
        sessions.save(tx, map(turn.sessions.__getitem__, given))
    turn.save(fresh, new=True)
    if starts:
        tx.send_ahead()
        starts.send()
    turn.wake_families(run.number for run in fresh if run.hold)
    makers = {(call.tenant, call.actor) for call in calls if call.scope.maker} if replacing else set()
    replaced = replace_runs(turn, [run for run, _, _ in replacing], makers)
    for run, own, place in replacing:
        own[place] = replaced[tables.key_of(run.tenant, own[place])].id
    return answers


def _ask_claiming(turn: Turn, seen: Seen | None) -> Later[list[Session]]:
    if seen:
        turn.recall(seen)
        turn.tx.send_ahead()  # the database wakes up while the runs are made
        return Later(lambda: [each for each in turn.sessions.values() if each.has_room])
    locked = sessions.ask_claiming(turn.tx)
    turn.ask_sessions()
    return locked


def _ask_refusals(turn: Turn, calls: Sequence[Call]) -> Later[list[Conflict | Outdated | None]]:
    known = tenants.ask(turn.tx, {call.tenant for call in calls})
    latest = turn.catalog.ask_latest(turn.tx, {job for call in calls for job in call.versions})

    def refusal(call: Call) -> Conflict | Outdated | None:
        tenant = known.get().get(call.tenant)
        if tenant is None or not call.versions.items() <= latest.get().items():
            return Outdated()
        if not tenant.active and not all(each.job and each.job.spec.regardless for each in call.checked):
            return Conflict(f"the tenant {call.tenant!r} is deactivated; activate it first")
        return None

    return Later(lambda: list(map(refusal, calls)))


def _count_on(tx: Tx, calls: Sequence[Call], now: float) -> Later[list[Conflict | Outdated | None]]:
    """If any call would be refused, the turn fails and is taken again with care."""
    tx.assume_time(now)
    versions = {version for call in calls for version in call.versions.items()}
    assumptions.count_on(tx, {call.tenant for call in calls}, versions)
    return Later(lambda: [None] * len(calls))


def _unknown_run(call: Call, ids: Sequence[str], stored: Container[tuple[str, str]]) -> str | None:
    """One that a request names in `after`. It may name those that come before it in its call."""
    earlier: set[str] = set()
    for request, own in zip(call.requests, ids, strict=True):
        for id_ in request.after:
            if id_ not in earlier and (call.tenant, id_) not in stored:
                return id_
        earlier.add(own)
    return None


def _ask_awaited(tx: Tx, calls: Sequence[Call]) -> dict[str, Later[list[Run]]]:
    """By tenant, the runs that narrowed tokens name in `after`."""
    named: dict[str, set[str]] = {}
    for call in calls:
        for request in call.requests if call.scope.narrowed else ():
            if request.after:
                named.setdefault(call.tenant, set()).update(request.after)
    return {tenant: runs.ask_outlines_by_id(tx, tenant, ids) for tenant, ids in named.items()}


def _foreign_run(call: Call, awaited: Mapping[str, Later[list[Run]]], made: Sequence[Run]) -> str | None:
    """One in `after` that lies beyond the call's scope, since the job would be given its result."""
    if call.tenant not in awaited:
        return None
    named = {id_ for request in call.requests for id_ in request.after}
    found = (run for run in (*awaited[call.tenant].get(), *made) if run.id in named and run.tenant == call.tenant)
    return next((run.id for run in found if not call.scope.has_run(run)), None)


def _runs_for(call: Call, ids: Sequence[str], now: float) -> Iterable[Run]:
    plain = Origin(actor=call.actor).to_text()
    for request, checked, id_ in zip(call.requests, call.checked, ids, strict=True):
        at = (now if request.at is None else request.at) + request.delay
        run = _new_run(call.tenant, id_, request, checked, at, _utc_date(at // 86400))
        own = request.key or request.traceparent or request.after
        run.origin = (
            Origin(actor=call.actor, key=request.key, traceparent=request.traceparent, after=request.after).to_text()
            if own
            else plain
        )
        run.move(State.WAITING, now)
        yield run


def ask_taken(tx: Tx, asked: Iterable[tuple[Run | None, Enqueue]]) -> Later[Mapping[tuple[str, str], object]]:
    """Which of the ids that jobs ask for with a key are taken. Each comes with the asking run."""
    return runs.ask_states(tx, ((parent.tenant, _id_of(item)) for parent, item in asked if parent and item.key))


def run_for_job(parent: Run, item: Enqueue, checked: Checked, now: float) -> Run:
    """An unknown job may yet be registered, so its run waits."""
    run = run_asked_for(parent.tenant, item, checked, Origin(parent=parent.id, then=item.then), now)
    detached = item.at is not None or item.replace if item.detached is None else item.detached
    run.lineage = None if detached else lineage_under(parent, item.then is not None)
    run.business_date = parent.business_date
    return run


def run_asked_for(tenant: str, item: Enqueue | Carried, checked: Checked, origin: Origin, now: float) -> Run:
    """Whoever asked has gone on, so a bad request becomes a failed run."""
    at = item.at or now
    run = _new_run(tenant, _id_of(item), item, checked, at, _utc_date(at // 86400))
    origin.key, origin.traceparent, origin.after = item.key, item.traceparent, item.after
    run.origin = origin.to_text()
    if problem := checked.problem or _problem_with_job(checked.job, tenant, item):
        run.move(State.FAILED, now, problem[:MAX_REASON_CHARS])
    else:
        run.move(State.WAITING, now)
    return run


def store_asked(turn: Turn, asked: Sequence[tuple[Run, bool]], taken: Container[tuple[str, str]]) -> list[Run]:
    """Each run comes with whether it is to replace another. Gives the runs that replacing has touched."""
    made = turn.add([run for run, replace in asked if not replace or run.finished], taken)
    turn.wake_families(run.number for run in made if run.is_held)
    return list(replace_runs(turn, [run for run, replace in asked if replace and not run.finished]).values())


def _id_of(item: Enqueue | Carried) -> str:
    """The prefix keeps a worker from taking the id of a firing that is still to come."""
    prefix, id_ = enqueued_prefix(item.job), item.id.replace("\0", "")
    return id_ if id_.startswith(prefix) else prefix + id_


def _new_run(tenant: str, id_: str, asked: Request | Enqueue | Carried, checked: Checked, at: float, day: str) -> Run:
    rules, policy = _policy(checked.job, asked.retries, asked.priority, tuple(asked.on), asked.lock, asked.max_runtime)
    run = Run(
        number=0,
        tenant=tenant,
        id=id_,
        schedule=None,
        job=asked.job,
        trigger=Trigger.ENQUEUE,
        planned_at=at,
        business_date=day,
        params=checked.params,
        policy=policy,
        ends_at=window_end(rules, at),
        ready_at=at,
        size=len(checked.params),
    )
    if asked.after or (isinstance(asked, Enqueue) and asked.then):
        run.policy = msgspec.structs.replace(rules, follows=True).to_text()
        hold_for_flow(run)
    return run


@lru_cache(maxsize=256)
def _policy(
    job: Job | None, retries: int | None, priority: int, on: tuple[str, ...], lock: str | None, limit: float | None
) -> tuple[Policy, str]:
    given = {
        "retries": retries,
        "on": sorted(set(on)),
        "lock": lock,
        "max_runtime": limit and f"{max(limit, 0.001):f}s",
    }
    keys = {"priority": priority} | {key: value for key, value in given.items() if value is not None}
    rules = make_policy(keys, job.spec if job else None)
    return rules, rules.to_text()


@lru_cache(maxsize=16)
def _utc_date(days: float) -> str:
    return local_date(days * 86400, "UTC")


def _problem_with_job(job: Job | None, tenant: str, asked: RunOptions) -> str | None:
    if job and job.spec.scope == "system" and tenant != tables.SYSTEM_TENANT:
        return f"it is a system job, which the tenant {tenant!r} cannot run"
    return ENDLESS_WINDOW if job and job.spec.window and not (job.spec.max_runtime or asked.max_runtime) else None

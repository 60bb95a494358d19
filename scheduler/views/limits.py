"""The limits that jobs declare, as they are in force."""

from typing import Any

from sqlalchemy import func, select

from ...config import answers as a
from ...config.limits import AMOUNTS
from ...timetable import nearest
from ..errors import NotFound
from ..rules import gates as rules
from ..store import gates
from ..store.indexed import BOUND
from ..store.tables import live
from .view import View, instant


def limits(view: View) -> list[a.Limit]:
    jobs = {
        name: job for name, job in view.catalog.all_jobs(view.tx).items() if view.system or job.spec.scope == "tenant"
    }
    found: dict[str, Any] = {}
    for job_name, job in sorted(jobs.items()):
        for name, limit in job.limits(job_name).items():
            declared = {key: getattr(limit, key) for key in AMOUNTS}
            first = {"name": name, "jobs": [], "per": limit.per, **declared, "declared": declared, "running": 0}
            found.setdefault(name, first | {"changed_by": None, "changed_at": None})["jobs"].append(job_name)
    for name, change in gates.overrides.get(view.tx, found).items():
        found[name] |= {key: value for key in AMOUNTS if (value := getattr(change, key)) is not None}
        found[name] |= {"changed_by": change.changed_by, "changed_at": instant(change.changed_at)}
    own = select(live.c.gates, func.count()).where(BOUND, live.c.tenant == view.tenant).group_by(live.c.gates)
    for passed, attempts in view.tx.rows(own):
        for key in rules.passed(passed):
            if not rules.is_lock(key) and rules.name_of(key) in found:
                found[rules.name_of(key)]["running"] += rules.places_taken(passed, attempts)
    return [found[name] for name in sorted(found)]


def limit(view: View, name: str) -> a.Limit:
    known = {each["name"]: each for each in limits(view)}
    if name not in known:
        raise NotFound(f"there is no limit {name!r}{nearest(name, known)}")
    return known[name]


def closed_gate(view: View, name: str) -> str | None:
    """The key of a limit that holds up all of a job's lanes."""
    if name not in view.closed_gates:
        job = view.catalog.current_jobs(view.tx, [name]).get(name)
        declared = job.rules(name) if job else {}
        changes = gates.overrides.get(view.tx, declared)
        own = rules.lane_gates(rule.overridden(changes.get(rule.name)) for rule in declared.values())
        ledger = gates.ask_ledger(view.tx, (gate.key for gate in own)).get() if own else rules.Ledger(view.now)
        # A rate that is at work opens for a moment before each start.
        paced = (gate.key for gate in own if ledger.started.get(gate.key, 0) + gate.rule.interval + 0.1 > view.now)
        view.closed_gates[name] = next((gate.key for gate in own if not ledger.room(gate)), next(paced, None))
    return view.closed_gates[name]

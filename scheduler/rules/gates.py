"""A run starts by passing its *gates*: one for its lock, and one for each limit of its job.

    tenant/name          a lock, which lets one through
    /name                a limit, which all tenants share
    tenant/name=value    a limit `per` value of a parameter

A gate without a value or tenant stands before a whole lane, so dispatch just takes fewer runs from that. At any other,
a run that cannot pass is held in a *line*, out of the way of those that need other gates.

A place under a limit would stand idle for a round trip after each run. So where runs take far less than that, a session
is given an *allotment*: several runs for each place, which its worker lets through no more than so many at a time.
"""

import hashlib
import math
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import lru_cache
from typing import Any, NamedTuple

import msgspec

from ...config.limits import Limit, rate_interval
from .lanes import lane_of
from .run import Run
from .states import Hold

RATE_AHEAD = 0.05  # a start travels this long before its rate allows it, and the worker holds it until then
PLENTY = 2**31
MAX_VALUE_CHARS = 80
_ALONE = "!"  # in a run's `gates`, marks one that lets only one through
_ALLOTTED = "#"  # there, begins a last line with the session, number and places of its allotment
RUNS_PER_PLACE = 5  # in an allotment

_read_params = msgspec.json.Decoder(dict[str, msgspec.Raw]).decode


class Override(msgspec.Struct):
    """What an admin has put in place of a limit's amounts."""

    name: str
    rate: str | None
    burst: int | None
    concurrency: int | None
    changed_by: str
    changed_at: float


class Rule(NamedTuple):
    """A limit as it is in force."""

    name: str
    concurrency: int | None
    interval: float = 0.0  # between starts
    burst: int = 1
    per: str | None = None
    default: bytes = b"null"  # of that parameter

    def overridden(self, by: Override | None) -> "Rule":
        if by is None:
            return self
        concurrency = self.concurrency if by.concurrency is None else by.concurrency
        interval = rate_interval(by.rate) if by.rate else self.interval
        return self._replace(concurrency=concurrency, interval=interval, burst=by.burst or self.burst)


class Gate(msgspec.Struct, frozen=True, gc=False):
    key: str
    rule: Rule


LOCK = Rule("", 1)


def rules_of(limits: Mapping[str, Limit], schema: Mapping[str, Any]) -> dict[str, Rule]:
    rules = {}
    for name, limit in limits.items():
        declared = schema.get("properties", {}).get(limit.per)
        default = msgspec.json.encode(declared.get("default") if isinstance(declared, dict) else None)
        interval = rate_interval(limit.rate) if limit.rate else 0.0
        rules[name] = Rule(name, limit.concurrency, interval, limit.burst or 1, limit.per, default)
    return rules


def strictest(versions: Iterable[Mapping[str, Rule]]) -> list[Rule]:
    """While several versions of a job are on offer, the limits of all hold."""
    merged: dict[str, Rule] = {}
    for name, rule in (item for own in versions for item in own.items()):
        other = merged.get(name, rule)
        concurrency = min(filter(None, (rule.concurrency, other.concurrency)), default=None)
        merged[name] = max(rule, other, key=lambda each: each.interval)._replace(concurrency=concurrency)
    return list(merged.values())


def lane_gates(rules: Iterable[Rule]) -> list[Gate]:
    return [Gate(f"/{rule.name}", rule) for rule in rules if not rule.per]


def keys_of(run: Run, rules: Sequence[Rule]) -> tuple[tuple[str, str], ...]:
    """The key of each of a run's gates, with the name of its limit, which for a lock is empty."""
    keys, params = [(lock, "")] if (lock := run.lock) else [], None
    for rule in rules:
        if rule.per:
            params = params or _read_params(run.params)
            keys.append((f"{run.tenant}/{rule.name}={_spell(bytes(params.get(rule.per, rule.default)))}", rule.name))
        else:
            keys.append((f"/{rule.name}", rule.name))
    return tuple(keys)


def make_gates(keys: Iterable[tuple[str, str]], rules: Mapping[str, Rule]) -> list[Gate]:
    return [Gate(key, rules.get(name, LOCK)) for key, name in keys]


def _spell(value: bytes) -> str:
    if value[:1] in b"{[":
        value = msgspec.json.encode(msgspec.json.decode(value), order="sorted")
    text = value.decode()
    return text if len(text) <= MAX_VALUE_CHARS else f"{text[:40]}...{hashlib.sha256(value).hexdigest()[:24]}"


def family(key: str) -> str:
    """What the keys of one limit have in common, within a tenant."""
    return key.partition("=")[0]


def name_of(key: str) -> str:
    return family(key).partition("/")[2]


def is_lock(key: str) -> bool:
    return key[0] != "/" and "=" not in key


def describe(key: str) -> str:
    value = key.partition("=")[2]
    return f"the {'lock' if is_lock(key) else 'limit'} {name_of(key)!r}" + (f" for {value}" if value else "")


def hold_at(run: Run, key: str) -> None:
    run.hold, run.gate, run.reason = Hold.GATE, key, f"it waits for {describe(key)}"


def form_lines(made: Iterable[Run]) -> None:
    """Of new runs that will ask for one lock at one time, hold all but the first, as dispatch would have to."""
    firsts: dict[tuple[str, str, float], Run] = {}
    for run in made:
        if (lock := run.lock) and not run.steps and run.hold == Hold.FREE and not run.rules.unset:
            first = firsts.setdefault((lock, lane_of(run), run.ready_at), run)
            if first is not run:
                first.gate = lock
                hold_at(run, lock)


def to_text(gates: Iterable[Gate]) -> str:
    """As a run keeps the gates that its attempt has passed."""
    return "\n".join([_ALONE + gate.key if gate.rule.concurrency == 1 else gate.key for gate in gates])


def passed(text: str | None) -> list[str]:
    return [line.removeprefix(_ALONE) for line in text.split("\n") if line[0] != _ALLOTTED] if text else []


def can_be_allotted(rules: Iterable[Rule]) -> bool:
    """A limit of one is left out, since each lost run would keep it."""
    return all(not rule.per and not rule.interval and (rule.concurrency or 0) > 1 for rule in rules)


def allot(placed: Sequence[Run], behind: Iterable[Run]) -> None:
    """Have the runs `behind` share the places of those that were just `placed`. All are bound to one session."""
    first = placed[0]
    text = f"{first.gates}\n{_ALLOTTED} {first.session} {first.binding} {len(placed)}"
    for run in (*placed, *behind):
        run.gates = text


@lru_cache(maxsize=64)
def allotment(text: str) -> tuple[int, int] | None:
    """Of a run with these `gates`: its allotment's number within the session, and the places that it has."""
    last = text.rpartition("\n")[2].split()
    return (int(last[2]), int(last[3])) if last[0] == _ALLOTTED else None


def places_taken(text: str, attempts: int) -> int:
    """By so many attempts that have passed the same gates."""
    return min(attempts, own[1]) if attempts > 1 and (own := allotment(text)) else attempts


def kept_when_lost(run: Run) -> list[str]:
    """A lost attempt may still be at work. Where that would be the only one, no other may start beside it."""
    return [key[1:] for key in (run.gates or "").split("\n") if key.startswith(_ALONE)]


@dataclass(slots=True)
class Ledger:
    """How far each gate is used, by its key."""

    now: float
    under_way: Counter[str] = field(default_factory=Counter)
    queued: Counter[str] = field(default_factory=Counter)  # further attempts, that wait in allotments
    kept: dict[str, int] = field(default_factory=dict)  # by the lost attempt of this run
    started: dict[str, float] = field(default_factory=dict)  # the latest start, had all been evenly spaced

    def count(self, gates: str, attempts: int) -> None:
        taken = places_taken(gates, attempts)
        for key in passed(gates):
            self.under_way[key] = self.under_way.get(key, 0) + taken
            if taken < attempts:
                self.queued[key] += attempts - taken

    def is_kept(self, gate: Gate) -> bool:
        return gate.rule.concurrency == 1 and gate.key in self.kept

    def places(self, gate: Gate, run: int | None = None) -> int:
        """How many more attempts its concurrency allows. A run may have what its own lost attempt keeps."""
        key, rule = gate.key, gate.rule
        if rule.concurrency is None:
            return PLENTY
        if rule.concurrency == 1 and self.kept.get(key, run) != run:
            return 0
        return max(0, rule.concurrency - self.under_way.get(key, 0))

    def opens_at(self, gate: Gate) -> float:
        """When its rate allows the next start."""
        rule = gate.rule
        return self._next(gate) - (rule.burst - 1) * rule.interval if rule.interval else self.now

    def bind_from(self, gate: Gate) -> float:
        """When to come back to a gate that its rate has closed."""
        return max(self.now + 0.001, self.opens_at(gate) - RATE_AHEAD * 0.9)

    def room(self, gate: Gate, run: int | None = None) -> int:
        """How many may be bound now."""
        places, rule = self.places(gate, run), gate.rule
        if not rule.interval:
            return places
        return min(places, max(0, math.floor((self.now + RATE_AHEAD - self._next(gate)) / rule.interval) + rule.burst))

    def let_through(self, gates: Sequence[Gate], ready_at: float) -> float:
        """Count an attempt, and give the time before which it must not begin."""
        rated = []
        for gate in gates:
            self.under_way[gate.key] = self.under_way.get(gate.key, 0) + 1
            if gate.rule.interval:
                rated.append(gate)
                ready_at = max(ready_at, self.opens_at(gate))
        for gate in rated:
            self.started[gate.key] = max(self._next(gate), ready_at)
        return ready_at

    def _next(self, gate: Gate) -> float:
        key, rule = gate.key, gate.rule
        # It is further ahead only after the rate was raised, or the clock stepped back.
        latest = min(self.started.get(key, -math.inf), self.now + rule.burst * rule.interval + 1)
        return max(self.now, latest + rule.interval)

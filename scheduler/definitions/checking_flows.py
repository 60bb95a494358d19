"""Checks the flows that a change touches, as they will be once it is made."""

from collections.abc import Mapping, Sequence
from graphlib import TopologicalSorter
from itertools import islice

import msgspec
from sqlalchemy import select

from ...config import DefinitionError
from ...config.checks import cycle_problems, why_not_joined
from ...timetable import nearest
from ..rules.layers import StoredSchedule
from ..store import records, tables
from ..store.bulk import among
from .change_set import ChangeSet, Swap

Swaps = Sequence[Swap[StoredSchedule]]
Graph = Mapping[str, list[str]]


def check_flows(change_set: ChangeSet, swaps: Swaps, by_plugin: bool) -> None:
    graph = _graph(change_set, swaps)
    if graph and not by_plugin:
        _check_that_they_exist(change_set, swaps, graph)
        if not change_set.problems:
            _check_joins(change_set, swaps, graph)


def _graph(change_set: ChangeSet, swaps: Swaps) -> Graph:
    """What each of the tenant's schedules follows, once the swaps are made. A cycle is refused."""
    c = records.schedules.c
    stored = select(c.name, c.prerequisites).where(c.tenant == change_set.tenant, c.prerequisites.is_not(None))
    texts = dict(sorted(change_set.draft.tx.rows(stored)))
    texts |= {swap.old.name: None for swap in swaps if swap.old}
    texts |= {swap.new.name: swap.new.prerequisites for swap in swaps if swap.new}
    graph: dict[str, list[str]] = {name: msgspec.json.decode(text) for name, text in texts.items() if text}
    if problems := cycle_problems(graph):
        raise DefinitionError(problems)
    return graph


def _check_that_they_exist(change_set: ChangeSet, swaps: Swaps, graph: Graph) -> None:
    tx, tenant, c = change_set.draft.tx, change_set.tenant, records.schedules.c
    links = [(name, other) for name, others in graph.items() for other in others]
    stored = tx.values(select(c.name).where(among(c.key, "keys")), keys=[tables.key_of(tenant, to) for _, to in links])
    swapped = {swap.either.name: swap.new for swap in swaps}
    exists = dict.fromkeys(stored, True) | {name: new is not None for name, new in swapped.items()}
    some_names = select(c.name).where(c.tenant == tenant).limit(records.NEAR_NAMES)
    for name, other in links:
        if exists.get(other) or not change_set.takes_problems:
            continue
        if other in swapped:
            change_set.refuse(other, (), f"{name!r} waits for it; change that one's `after` first")
        elif new := swapped.get(name):
            known = [*islice(swapped, records.NEAR_NAMES), *tx.values(some_names)]
            why = f"there is no schedule {other!r}" + (nearest(other, known) or "; define it first")
            change_set.refuse(name, ("after" if other in new.settings().get("after", ()) else "after_failure",), why)


def _check_joins(change_set: ChangeSet, swaps: Swaps, graph: Graph) -> None:
    """Only where the change makes a difference to the steps, so that an old fault stops no other change."""
    if all(len(others) < 2 for others in graph.values()):
        return
    order = list(TopologicalSorter(graph).static_order())
    stored = records.schedules.get(change_set.draft.tx, (tables.key_of(change_set.tenant, name) for name in order))
    new = {swap.new.name: swap.new for swap in swaps if swap.new}
    settings = {name: each.settings() for name, each in ({each.name: each for each in stored.values()} | new).items()}
    roots: dict[str, set[str]] = {}
    touched = set(new)
    for name in order:
        inputs = [] if settings.get(name, {}).get("when") else graph.get(name, [])
        roots[name] = {root for other in inputs for root in roots[other]} or {name}
        touched |= {name} if touched.intersection(inputs) else set()
        if name in touched and len(roots[name]) > 1 and change_set.takes_problems:
            timings = {root: change_set.timing(settings.get(root, {}), change_set.stacks) for root in roots[name]}
            timetables = {root: (timing and change_set.readable(timing)) or None for root, timing in timings.items()}
            if why := why_not_joined(timetables, change_set.draft.now):
                change_set.refuse(name, ("after" if settings[name].get("after") else "after_failure",), why)
                roots[name] = {name}

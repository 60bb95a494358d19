"""Enqueues with `replace`: each updates the latest run of its key if that has not begun, or else makes the next."""

from collections.abc import Container, Sequence

from ...broker.messages import enqueued_run_id
from ..errors import Contention
from ..rules import transitions
from ..rules.run import Run
from ..rules.states import State
from ..store import runs
from ..store.tables import key_of
from .turn import Turn

_REPLACED = ("planned_at", "business_date", "params", "policy", "origin", "ends_at", "ready_at")


def replace_runs(turn: Turn, asked: Sequence[Run], makers: Container[tuple[str, str | None]] = ()) -> dict[str, Run]:
    """Store requests, each given as the run that it would make. Gives the run that each came to, by tenant/id.

    A request's id becomes an alias of that run, so that a repeat changes nothing, and so does its key's. The `makers`
    are actors, each with its tenant, that may replace only runs of their own.
    """
    if not asked:
        return {}
    tx = turn.tx
    key_ids = [enqueued_run_id(run.job, run.came_from.key) for run in asked]
    names = {key_of(run.tenant, id_) for run, key_id in zip(asked, key_ids, strict=True) for id_ in (run.id, key_id)}
    aliases = runs.ask_aliases(tx, names)
    firsts = [runs.ask_by_id(tx, tenant, set(key_ids)) for tenant in {run.tenant for run in asked}]
    found = runs.by_number(run for each in firsts for run in each.get().values())
    known = {key_of(run.tenant, run.id): run for run in found.values()}
    found |= runs.load(tx, set(aliases.get().values()) - found.keys())
    if runs.ask_aliases(tx, names).get() != aliases.get():
        raise Contention("another turn has replaced one of these runs meanwhile")
    known |= {name: found[number] for name, number in aliases.get().items() if number in found}

    new, updated, named = [], {}, {}
    for run, key_id in zip(asked, key_ids, strict=True):
        request, key = key_of(run.tenant, run.id), key_of(run.tenant, key_id)
        if request in known:
            continue
        latest = known.get(key)
        actor = run.came_from.actor
        foreign = latest and (run.tenant, actor) in makers and latest.came_from.actor != actor
        if latest and latest.state == State.WAITING and not latest.attempts and not foreign:
            for field in _REPLACED:
                setattr(latest, field, getattr(run, field))
            transitions.free(latest, tx.now)
            if latest.stored_live:
                updated[latest.number] = latest
        else:
            run.id = run.id if latest else key_id  # the first is the one that the key gives without `replace`
            new.append(latest := run)
        known[request] = known[key] = named[request] = named[key] = latest
    if len(turn.add(new)) < len(new):
        raise Contention("another turn has made one of these runs meanwhile")
    runs.rewrite(tx, updated.values())
    turn.save(list(updated.values()))
    runs.put_aliases(tx, [(name, run.number) for name, run in named.items()])
    return known

"""What a change of definitions came to, as people are told of it."""

import shlex
from collections.abc import Sequence
from datetime import datetime

from ...config import answers as a
from ...timetable import format_instant
from ..definitions.effects import Effect
from ..definitions.registry import Removed
from ..definitions.saving import Saved
from ..definitions.sources import Left
from .view import instant

MAX_PERIODS = 1000
NAMES_SHOWN = 50


def show_saved(saved: Saved) -> a.Saved:
    """A change that only moves a value from one layer or source to another is left out: no setting differs."""
    changes = [change for change in saved.changes if change.before != change.after or change.renamed_from]
    return {
        "changes": [
            {
                "kind": change.kind,
                "name": change.name,
                "action": change.action,
                "renamed_from": change.renamed_from,
                "before": change.before,
                "after": change.after,
                "next_before": instant(change.next_before),
                "next_after": instant(change.next_after),
            }
            for change in changes
        ],
        "periods": [_period(each) for each in saved.periods[:MAX_PERIODS]],
        "more_periods": len(saved.periods[MAX_PERIODS:]),
        "left": [_left(each) for each in saved.left],
        "differences": saved.differences,
        "differs": bool(changes or saved.differences),
        "warnings": [{"path": list(path), "message": message} for path, message in saved.warnings],
        "replanned": saved.replanned,
    }


def show_removed(name: str, removed: Removed) -> a.RemovedJob:
    warnings = []
    if removed.still_used_by:
        warnings.append(f"these schedules still name it, and wait for a worker: {_listed(removed.still_used_by)}")
    if removed.waiting_runs:
        warnings.append(f"its enqueued runs still wait ({removed.waiting_runs:,}); `run list --job {name}` shows them")
    return {
        "name": name,
        "schedules": removed.schedules,
        "settled": removed.settled,
        "warnings": [{"path": [], "message": message} for message in warnings],
    }


def _period(effect: Effect) -> a.Period:
    paused = " It is paused, so this holds only if it is resumed by then." if effect.paused else ""
    return {
        "schedule": effect.schedule,
        "period": effect.period,
        "outcome": effect.outcome,
        "at": instant(effect.at),
        "kept_at": instant(effect.kept_at),
        "run": effect.run,
        "firings": effect.firings,
        "sentence": f"{effect.schedule}: {_one(effect) if effect.firings == 1 else _several(effect)}.{paused}",
    }


def _one(effect: Effect) -> str:
    period, at = effect.period, _moment(effect, effect.at)
    passed = f"the firing for {period} moves to {at}, which has passed"
    match effect.outcome:
        case "skipped":
            return f"{period} has had its run ({effect.run}), so the firing on {at} will be skipped"
        case "again":
            return f"{period} has had its run ({effect.run}), and will run again on {at}, as was asked"
        case "kept":
            return f"{passed}, so this once it will run at its old time, {_moment(effect, effect.kept_at or 0)}"
        case "late":
            return f"{passed}, and its old day is now closed, so it will run at once"
    command = f"schedule run {effect.schedule} --date {effect.timetable.business_date(effect.at)}"
    return f"{passed}, and its old day is now closed, so it will be missed, with an alert. `{command}` makes up for it"


def _several(effect: Effect) -> str:
    fates = {
        "skipped": "have had their runs, and will be skipped",
        "again": "have had their runs, and will run again, as was asked",
        "kept": "have passed, so this once they will run at their old times",
        "late": "have passed, and their old day is now closed, so they will run at once",
        "missed": "have passed, and their old day is now closed, so they will be missed, with an alert",
    }
    first, last = _moment(effect, effect.at), _moment(effect, effect.last or 0)
    return f"the {effect.firings:,} firings from {first} to {last}, for {effect.period}, {fates[effect.outcome]}"


def _moment(effect: Effect, at: int) -> str:
    zone = effect.timetable.zone
    return f"{datetime.fromtimestamp(at, zone):%a} {format_instant(at, zone)}"


def _left(left: Left) -> a.Left:
    one, names = len(left.schedules) == 1, _listed(left.schedules)
    fire, them = ("still fires", "it") if one else ("still fire", "them")
    if left.applied:
        gone = "has left its source" if one else "have left their source"
        sentence = f"{names} {gone} {left.source!r}, and {fire}; `apply --prune` removes {them}."
    else:
        command = f"apply --source {shlex.quote(left.source)} --prune --allow-empty"
        sentence = f"{names} {fire}, from {left.source!r}, which is not among these files; `{command}` removes {them}."
    return {"source": left.source, "applied": left.applied, "schedules": left.schedules, "sentence": sentence}


def _listed(names: Sequence[str]) -> str:
    more = f" and {len(names) - NAMES_SHOWN:,} more" if len(names) > NAMES_SHOWN else ""
    return ", ".join(names[:NAMES_SHOWN]) + more

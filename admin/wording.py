"""How the CLI and the console put values into words."""

import json
from collections.abc import Mapping
from typing import Any

from ..config import answers
from ..config.keys import flatten


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def tally(counts: Mapping[Any, int]) -> str:
    return ", ".join(f"{count:,} {name}" for name, count in counts.items() if count)


def bulk_cautions(count: answers.BulkCount, action: str) -> list[str]:
    """What a person should know before they act on these runs."""
    states, retry = count["states"], action == "retry"
    cautions = {
        "Succeeded, so their work will be done a second time": retry and states.get("succeeded"),
        "Lost, so their work may be done already, or still be going on": states.get("lost"),
        "At work, so they will be cut short": states.get("running"),
        "Settled already, and in no open alert": count["settled"],
        "Of paused schedules, so they will wait for the resume": count["paused"],
    }
    said = [f"{heading}: {counted(number, 'run')}." for heading, number in cautions.items() if number]
    return said + [f"Not counted, as they {why}: {counted(n, 'run')}." for why, n in count["not_counted"].items()]


def bulk_sentence(found: answers.BulkAction) -> str:
    verb = {"retry": "Retried", "stop": "Stopped", "resolve": "Resolved"}[found["action"]]
    moved = counted(found["total"], "run")
    moved = moved if found["moved"] == found["total"] else f"{found['moved']:,} of {moved}"
    left = [f" Left out, as they {why}: {counted(number, 'run')}." for why, number in found["left_out"].items()]
    return f"{verb} {moved}{' as ' + found['outcome'] if found['outcome'] else ''}.{''.join(left)}"


def lock_sentence(lock: answers.KeptLock) -> str:
    """What a lost run's lock does to other runs."""
    count = lock["waiting"]
    waits = {0: "no run waits", 1: "1 run waits"}.get(count, f"{count:,} runs wait")
    return f"It keeps the lock {lock['name']!r}, for which {waits}"


def channel_health(channel: answers.Channel) -> str:
    waiting = f"{counted(channel['waiting'], 'notice')} waiting"
    if channel["failures"]:
        return f"failing: {counted(channel['failures'], 'failure')} in a row, {waiting}"
    return waiting if channel["waiting"] else "nothing waiting"


def rights_beyond_role(rights: answers.Rights) -> str:
    narrowed = (("jobs", rights["jobs"]), ("schedules", rights["schedules"]))
    parts = [f"only the {kind} {', '.join(patterns)}" for kind, patterns in narrowed if patterns]
    return "; ".join(parts + ["may approve"] * rights["approves"])


def as_text(value: object, indent: int | None = None) -> str:
    return value if isinstance(value, str) else json.dumps(value, indent=indent, ensure_ascii=False)


def differences(before: object, after: object) -> list[tuple[str, Any, Any]]:
    """The keys that an audited change touched, each with its old and new value."""
    old, new = _by_key(before), _by_key(after)
    return [(key, old.get(key), new.get(key)) for key in old | new if old.get(key) != new.get(key)]


def _by_key(side: object) -> dict[str, Any]:
    if isinstance(side, dict):
        return flatten(side)
    return {} if side is None else {"": side}

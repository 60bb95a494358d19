"""How the CLI and the console put values into words."""

import json
from collections.abc import Mapping
from typing import Any, NamedTuple

from ..config import answers
from ..config.keys import HIDDEN, ORIGINS, flatten

LONG_LIST = 5
_NOTES: dict[str | None, str] = {
    "default": " (default)",
    "job": " (from the job)",
    "definition": " (from the definition)",
}


def amount(number: int, estimated: bool = False) -> str:
    return f"~{round(number, 3 - len(str(number))):,}" if estimated else f"{number:,}"


def is_overdue(queue: answers.Queue) -> bool:
    return queue["max_wait"] is not None and (queue["oldest"] or 0) > queue["max_wait"] and not queue["pause"]


def pace(queue: answers.Queue) -> str:
    """How fast attempts end, in the unit that suits it."""
    if (rate := queue["rate"]) >= 1:
        return f"{rate:,.0f}/s" if rate >= 10 else f"{rate:.1f}/s"
    if rate * 60 >= 2:
        return f"{rate * 60:.0f}/min"
    return f"{queue['last_hour']:,}/h" if queue["last_hour"] else ""


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def tally(counts: Mapping[Any, int]) -> str:
    return ", ".join(f"{count:,} {name}" for name, count in counts.items() if count)


class Verdict(NamedTuple):
    tone: str
    headline: str


def judge(status: answers.Status, ended: dict[str, int]) -> Verdict:
    """Undone work of any age makes the status unhealthy. Settling a run is no success, so the day's count too."""
    if not status["healthy"]:
        return Verdict("bad", "Something needs attention")
    if troubled := sum(ended.get(state, 0) for state in ("failed", "timed_out", "lost", "missed")):
        return Verdict("warn", f"No open alerts, but {counted(troubled, 'run')} did not succeed in the last 24 hours")
    if waiting := status["schedules"].get("waiting_for_job"):
        return Verdict("warn", f"No worker can run {counted(waiting, 'schedule')}")
    if status["held_back"]:
        return Verdict("warn", f"A pause holds back {counted(status['held_back'], 'run')}")
    if status["in_blackout"]:
        return Verdict("busy", f"A blackout holds back {counted(status['in_blackout'], 'run')}")
    if ended.get("succeeded"):
        return Verdict("good", "Everything ran")
    return Verdict("idle", "Nothing ran to its end in the last 24 hours")


def bulk_cautions(count: answers.BulkCount, action: str) -> list[str]:
    """What a person should know before they act on these runs."""
    states, retry = count["states"], action == "retry"
    cautions = {
        "Succeeded, so their work will be done a second time": retry and states.get("succeeded"),
        "Lost, so their work may be done already, or still be going on": states.get("lost"),
        "At work, so they will be cut short": states.get("running"),
        "Settled already, and in no open alert": count["settled"],
        "Of a paused schedule or job, so they will wait for the resume": count["paused"],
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


class Difference(NamedTuple):
    """A key with its old and its new value, in words. A side is empty if the whole thing did not exist."""

    key: str
    old: str
    new: str


def differences(before: object, after: object) -> list[Difference]:
    """What an audited change touched."""
    old, new = _by_key(before), _by_key(after)
    if before is None or after is None:
        sides = ({key: as_text(value) for key, value in side.items() if value is not None} for side in (old, new))
        old, new = sides
        return [Difference(key, old.get(key, ""), new.get(key, "")) for key in old | new]
    old_origins, new_origins = old.pop(ORIGINS, {}), new.pop(ORIGINS, {})
    old_hidden, new_hidden = old.pop(HIDDEN, {}), new.pop(HIDDEN, {})
    return [
        difference(key, old.get(key), new.get(key), old_origins.get(key), new_origins.get(key))
        for key in old | new | old_origins | new_origins
        if old.get(key) != new.get(key) or old_origins.get(key) != new_origins.get(key)
    ] + [difference(f"{key} (overridden, so not in force)", old_hidden[key], new_hidden[key]) for key in old_hidden]


def difference(
    key: str, old: Any, new: Any, old_origin: str | None = None, new_origin: str | None = None
) -> Difference:
    """Of a long list, it gives just the items that leave and those that come."""
    if isinstance(old, list) and isinstance(new, list) and max(len(old), len(new)) > LONG_LIST:
        kept = set(map(as_text, old)) & set(map(as_text, new))
        if kept:
            key = f"{key} (apart from {len(kept):,} that stay)"
            old, new = ([item for item in items if as_text(item) not in kept] for items in (old, new))
    notes = _NOTES | {"edit": " (edited)"} if old == new else _NOTES
    return Difference(key, _value(old) + notes.get(old_origin, ""), _value(new) + notes.get(new_origin, ""))


def _value(value: object) -> str:
    return "none" if value in (None, [], "") else as_text(value)


def _by_key(side: object) -> dict[str, Any]:
    if isinstance(side, dict):
        return flatten(side)
    return {} if side is None else {"": side}


def expected_remark(entry: answers.Expected) -> str:
    """What sets a firing of the forecast apart."""
    waits = f"after {', '.join(entry['waits_for'])}" if entry["waits_for"] else ""
    return "; ".join(filter(None, (entry["note"], waits)))

"""Printing calendars and schedules: their keys, and what a change did to them."""

import json
from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from typing import Any

from .... import config
from ....config import answers
from ....config.keys import UNSET, flatten
from ....timetable.english import join
from ...wording import counted
from .output import Styled, print_json, print_table, say, warn
from .times import moment

MAX_SHOWN = 200
MAX_VALUE = 200
MAX_PERIODS = 50
_MARKS = {
    "create": Styled("+", "good"),
    "update": Styled("~", "doubtful"),
    "rename": Styled(">", "doubtful"),
    "delete": Styled("-", "bad"),
}
_ORIGINS = {"job": "the job", "definition": "the definition", "edit": "an edit"}


def print_keys(keys: Mapping[str, Any], layers: answers.Layers) -> None:
    """The keys that some layer sets, and which one."""
    values, beneath = flatten(dict(keys)), flatten(layers["defaults"])
    rows = []
    for key, origin in layers["origins"].items():
        note = f", over {beneath[key]!r}" if origin == "edit" and key in beneath else ""
        rows.append(
            [key, Styled(_ORIGINS[origin] + note, "doubtful" if origin == "edit" else "faint"), values.get(key)]
        )
    for key in layers["edit"].get(UNSET, ()):
        rows.append([key, Styled(f"unset by an edit, over {beneath.get(key)!r}", "doubtful"), None])
    print_table(["key", "set by", "value"], rows, empty="No key is set.")


def print_saved(saved: answers.Saved, as_json: bool, *, files: Sequence[str] = (), dry_run: bool = False) -> None:
    changes = saved["changes"]
    if as_json:
        print_json(saved)
    else:
        # Where there are too many to read, those that take something away matter most.
        for change in sorted(changes, key=lambda change: change["action"] != "delete")[:MAX_SHOWN]:
            _print_change(change)
        if len(changes) > MAX_SHOWN:
            say(f"... and {len(changes) - MAX_SHOWN:,} more, which --json lists")
        _print_periods(saved)
        say(_summary(saved, dry_run))
    warn("\n".join(left["sentence"] for left in saved["left"]))
    warn(config.locate([config.Problem(tuple(each["path"]), each["message"]) for each in saved["warnings"]], *files))


def _print_periods(saved: answers.Saved) -> None:
    periods = saved["periods"]
    for period in periods[:MAX_PERIODS]:
        say(Styled("!", "bad" if period["outcome"] == "missed" else "doubtful"), f" {period['sentence']}")
    if more := len(periods[MAX_PERIODS:]) + saved["more_periods"]:
        say(f"... and {more:,} more; --json lists the first {len(periods):,}")
    if any(period["outcome"] == "skipped" for period in periods):
        say(Styled("  To have a skipped firing run all the same, give the command with --again.", "faint"))


def _print_change(change: answers.Change) -> None:
    former = f", renamed from {change['renamed_from']}" if change["renamed_from"] else ""
    say(_MARKS[change["action"]], f" {change['kind']} ", Styled(change["name"], "strong"), former)
    before, after = flatten(change["before"] or {}), flatten(change["after"] or {})
    for key in before | after if after else ():
        if key not in before:
            say(f"    {key} = ", Styled(_value(after[key]), "good"))
        elif key not in after or after[key] != before[key]:
            say(f"    {key} = ", *_difference(before[key], after.get(key)))
    if change["kind"] == "schedule":
        old = moment(change["next_before"], before.get("zone", "UTC")) or "none"
        new = moment(change["next_after"], after.get("zone", "UTC")) or "none"
        if not after.get("when") and (after.get("after") or after.get("after_failure")):
            new = "with the steps that it follows"
            old = old if before.get("when") else new
        say(Styled(f"    next firing: {f'{old} -> {new}' if before and old != new else new}", "faint"))


def _difference(old: Any, new: Any) -> list[str | Styled]:
    if isinstance(old, list) and isinstance(new, list) and len(json.dumps(old + new)) > MAX_VALUE:
        was, now = ({json.dumps(item): item for item in items} for items in (old, new))
        added, removed = [now[key] for key in now if key not in was], [was[key] for key in was if key not in now]
        return ["adds ", Styled(_value(added), "good"), ", drops ", Styled(_value(removed), "bad")]
    return [Styled(_value(old), "bad"), " -> ", Styled("not set" if new is None else _value(new), "good")]


def _value(value: Any) -> str:
    text = json.dumps(value, ensure_ascii=False)
    return text if len(text) <= MAX_VALUE else f"{text[:MAX_VALUE]}…"


def _summary(saved: answers.Saved, dry_run: bool) -> str:
    kinds: dict[str, Counter[str]] = defaultdict(Counter)
    for change in saved["changes"]:
        kinds[change["action"]][change["kind"]] += 1
    actions = {action: join([counted(n, kind) for kind, n in tally.items()]) for action, tally in kinds.items()}
    if not actions and saved["periods"]:
        return "Nothing was changed." if dry_run else "Asked for the second runs."
    if not actions:
        return "Nothing to change."
    if dry_run:
        return f"Would {', '.join(f'{action} {what}' for action, what in actions.items())}. Nothing was changed."
    done = ", ".join(f"{action}d {what}" for action, what in actions.items()).capitalize()
    on_calendars = any(change["kind"] == "calendar" and change["before"] for change in saved["changes"])
    return f"{done}; {counted(saved['replanned'], 'schedule')} replanned." if on_calendars else f"{done}."

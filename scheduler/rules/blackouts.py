"""The blackouts of a plan, and what they do to its runs."""

from collections.abc import Iterable, Mapping
from contextlib import suppress
from functools import lru_cache
from typing import NamedTuple

import msgspec
from msgspec.structs import replace

from ...timetable import Blackout, Blackouts, Spell, TimetableError
from .layers import Keys, Layered, StoredBlackout, decode_keys, encode_keys
from .run import Run, instant_text
from .states import State, Trigger

TURN_SECONDS = 30.0  # far more than any turn takes


class Times(NamedTuple):
    """What a plan keeps of a blackout."""

    name: str
    begins: str
    ends: str
    zone: str


def times_of(name: str, keys: Keys) -> Times:
    return Times(name, keys["from"], keys["to"], keys.get("zone", "UTC"))


@lru_cache(maxsize=1024)
def build(times: Times) -> Blackout | None:
    with suppress(TimetableError):  # newer zone data may have dropped a name
        return Blackout(*times)
    return None


@lru_cache(maxsize=1024)
def read_blackouts(*texts: str | None) -> Blackouts:
    """Those of one plan, or of several together."""
    times = {each for text in texts for each in msgspec.json.decode(text or "[]", type=list[Times])}
    return Blackouts(filter(None, map(build, sorted(times))))


def next_turn(stored: Layered, now: float) -> int | None:
    """When a blackout next begins or ends."""
    blackout = build(times_of(stored.name, stored.settings()))
    spell = next(blackout.spells(now), None) if blackout else None
    return spell and (spell.start if spell.start > now else spell.end)


def is_turning(blackouts: Blackouts, now: float) -> bool:
    """Whether one may begin or end before a turn that began now is committed."""
    spell = blackouts.next_spell(now)
    return spell is not None and (spell.start if spell.start > now else spell.end) <= now + TURN_SECONDS


def with_names(blackout: StoredBlackout, today: Mapping[str, str]) -> StoredBlackout:
    """`today` has the new names of schedules, by the old."""

    def follow(layer: str | None) -> str | None:
        if "schedules" not in (keys := decode_keys(layer)):
            return layer
        return encode_keys(keys | {"schedules": [today.get(name, name) for name in keys["schedules"]]})

    return replace(blackout, base=follow(blackout.base), edit=follow(blackout.edit))


class TenantBlackouts:
    """Tells which of a tenant's blackouts hold for each schedule."""

    def __init__(self, stored: Iterable[Layered], since: float) -> None:
        """Those that were over by `since` are left out."""
        self._of_all: list[Times] = []
        self._named: dict[str, list[Times]] = {}
        for each in stored:
            times = times_of(each.name, keys := each.settings())
            if (blackout := build(times)) and next(blackout.spells(since), None):
                for name in keys.get("schedules", ()):
                    self._named.setdefault(name, []).append(times)
                self._of_all += [] if keys.get("schedules") else [times]

    def text_for(self, schedule: str, keys: Keys) -> str | None:
        own = [*(() if keys.get("on_blackout") == "run" else self._of_all), *self._named.get(schedule, ())]
        return msgspec.json.encode(own).decode() if own else None


def holds_until(spell: Spell) -> str:
    return f"the blackout {spell.name} holds it until {instant_text(spell.end)}"


def fell_in(spell: Spell) -> str:
    return f"it fell in the blackout {spell.name}"


def gave_way(spell: Spell) -> str:
    return f"{fell_in(spell)}, and only the latest firing is caught up"


def is_steps_firing(run: Run) -> bool:
    """A step with no `when` has its firing when it may go on, unless a person has asked for it."""
    return run.trigger == Trigger.CHAIN and not run.attempts and not run.came_from.actor


def put_off(run: Run, seconds: float) -> bool:
    """The time that blackouts cost a run does not count towards its deadlines. Tells whether it was given more."""
    if (more := round(seconds) - run.rules.put_off) <= 0:
        return False
    run.policy = run.rules.later_by(more).to_text()
    run.alarm_at = run.alarm_at and run.alarm_at + more
    run.slow_at = run.slow_at and run.slow_at + more
    run.stale_at = None
    return True


def skip_if_closed(run: Run, spell: Spell, now: float) -> None:
    """A window that would have been over by the end of a blackout is not missed."""
    if run.ends_at is not None and run.ends_at <= min(now, spell.end):
        run.move(State.SKIPPED, now, f"its window fell in the blackout {spell.name}")

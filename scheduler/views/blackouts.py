"""Blackouts, and the times at which they hold."""

from collections.abc import Iterator
from itertools import islice, takewhile
from typing import cast

from ...config import answers as a
from ...timetable import Blackouts, Spell
from ..definitions.kinds import BLACKOUT
from ..rules.blackouts import build, times_of
from ..rules.layers import StoredBlackout
from ..store import blackouts as stored_blackouts
from .definitions import layers
from .view import View, instant

SPANS_SHOWN = 5
MAX_SPANS = 1000  # of one blackout in a forecast


def blackouts(view: View) -> list[a.Blackout]:
    return [_show(view, each) for each in _reached(view)]


def blackout(view: View, name: str) -> a.Blackout:
    return _show(view, BLACKOUT.find(view.tx, view.tenant, name))


def spans_between(view: View, first: float, last: float) -> list[a.BlackoutSpan]:
    found = [
        (spell, _named(view, each))
        for each in _reached(view)
        for spell in islice(takewhile(lambda spell: spell.start <= last, _spells(each, first)), MAX_SPANS)
    ]
    return [
        {"name": spell.name, "from": instant(spell.start), "to": instant(spell.end), "schedules": names}
        for spell, names in sorted(found)
    ]


def _reached(view: View) -> list[StoredBlackout]:
    """A narrowed token sees those that may hold its schedules."""
    stored = sorted(stored_blackouts.ask_of_tenants(view.tx, [view.tenant]).get(), key=lambda each: each.name)
    return [each for each in stored if _named(view, each) or not each.settings().get("schedules")]


def _named(view: View, stored: StoredBlackout) -> list[str]:
    return list(filter(view.scope.has_name, stored.settings().get("schedules", ())))


def _spells(stored: StoredBlackout, after: float) -> Iterator[Spell]:
    return Blackouts(filter(None, [build(times_of(stored.name, stored.settings()))])).between(after, float("inf"))


def _show(view: View, stored: StoredBlackout) -> a.Blackout:
    built, spells = (
        build(times_of(stored.name, stored.settings())),
        list(islice(_spells(stored, view.now), SPANS_SHOWN)),
    )
    shown = {
        "name": stored.name,
        "zone": "UTC",
        **stored.settings(),
        "schedules": _named(view, stored),
        "meaning": built.explain() if built else "Its times cannot be read.",
        "state": "over" if not spells else "active" if spells[0].start <= view.now else "coming",
        "spans": [{"from": instant(spell.start), "to": instant(spell.end)} for spell in spells],
        **layers(stored),
    }
    if view.scope.narrowed:  # they may name other schedules
        shown |= {"defaults": {}, "edit": {}}
    return cast(a.Blackout, shown)

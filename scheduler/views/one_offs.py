"""Firings that people have skipped or moved, as they are told of them."""

from ...config import answers as a
from ...timetable import get_zone
from ..rules.moves import OneOff
from ..rules.one_offs import read_one_offs
from ..rules.plan import Plan
from .view import instant
from .why_wording import Wording


def show_one_off(one_off: OneOff) -> a.OneOff:
    return {
        "at": instant(one_off.at or one_off.firing),
        "to": instant(one_off.to) if one_off.is_move else None,
        "business_date": one_off.business_date,
        "by": one_off.by,
        "note": one_off.note,
    }


def still_to_come(plan: Plan, now: float) -> list[a.OneOff]:
    return [
        show_one_off(each) for each in sorted(read_one_offs(plan.one_offs), key=lambda each: each.due) if each.due > now
    ]


def show_made(name: str, zone: str, one_off: OneOff, *, undone: bool = False) -> a.OneOffMade:
    time = Wording(0, 0, get_zone(zone)).time
    firing = f"The firing of {name} at {time(one_off.at or one_off.firing)}"
    if undone:
        sentence = f"{firing} is no longer {'moved' if one_off.is_move else 'skipped'}."
    elif one_off.is_move:
        sentence = f"{firing} is moved to {time(one_off.due)}. Its business date stays {one_off.business_date}."
    else:
        sentence = f"{firing} will be skipped."
    return {**show_one_off(one_off), "schedule": name, "sentence": sentence}

"""Lengths of elapsed time, as people write them."""

import re

from .errors import TimetableError, quote

_MILLISECONDS = {"w": 604_800_000, "d": 86_400_000, "h": 3_600_000, "m": 60_000, "s": 1000, "ms": 1}
_DURATION = re.compile("".join(rf"(?:([0-9]{{1,15}}(?:\.[0-9]{{1,9}})?) ?{unit} ?)?" for unit in _MILLISECONDS))
MAX_DURATION_DAYS = 36_600


def parse_duration(text: str) -> float:
    """Seconds in `90s`, `1h30m`, `2d`, `1w` or `500ms`. A day is always 24 hours."""
    match = _DURATION.fullmatch(" ".join(text.lower().split()))
    if not match or not match[0]:
        raise TimetableError(
            f"{quote(text)} is not a duration; write numbers with the units w, d, h, m, s or ms, "
            "largest first, such as 90s, 10m or 1h30m"
        )
    amounts = zip(match.groups(), _MILLISECONDS.values(), strict=True)
    milliseconds = round(sum(float(amount) * size for amount, size in amounts if amount), 3)
    if milliseconds > MAX_DURATION_DAYS * _MILLISECONDS["d"]:
        raise TimetableError(f"{quote(text)} is too long; a duration is at most {MAX_DURATION_DAYS}d, about 100 years")
    return milliseconds / 1000


def format_duration(seconds: float) -> str:
    """The spelling that `parse_duration` reads back, to the millisecond: 5400 is `1h30m`."""
    rest = round(abs(seconds) * 1000)
    text = ""
    for unit, size in _MILLISECONDS.items():
        if unit == "w" and rest % size:
            continue  # people say 30d, not 4w2d
        amount, rest = divmod(rest, size)
        if amount:
            text += f"{amount}{unit}"
    return f"-{text}" if text and seconds < 0 else text or "0s"


def jitter(name: str, bound: float) -> float:
    """A delay from 0 up to but not including `bound`, the same for one name in every process."""
    from hashlib import blake2b

    share = int.from_bytes(blake2b(name.encode(), digest_size=4).digest()) / 2**32
    return share * bound

"""What runs that ended without success have in common. Reasons that differ only in particulars are one *cause*."""

import re
from functools import lru_cache
from hashlib import blake2b

from ...config.problems import without_colours

CAUSE_CHARS = 300  # of a reason's first line
ERROR_BYTES = 1200  # of a reason that can be searched; PostgreSQL limits an index entry to 2,704

_EXCEPTION = re.compile(r"[A-Za-z_][\w.]*(: |$)")
_PARTICULAR = re.compile(
    r"""
    (?P<kept>                                                       # numbers that say what went wrong, not for whom
        \b(?:errno|signal|exit\ code|exit\ status|exited\ with|sqlstate)\ -?\d+\b
      | \b(?:http|status|code|error|answered|returned|responded)(?:\ with)?[ :=]+[45]\d\d\b
      | '[45]\d\d\ [a-z ]+'
    )
    | (?<!\w)(?:'[^']*'|"[^"]*")(?!\w)                              # a quoted value
    | (?<![\w.+-])[\w.+-]+@[\w.-]*\w                                # a mail address, or a run's id
    | (?<![\w-])[\w-]*?\d[\w-]*(?:[.,:/+]\d[\w-]*)*                 # a number, a time, or a name with a digit
    """,
    re.VERBOSE | re.IGNORECASE,
)
_ONE_NAME = re.compile(r"'[a-z_]+'")  # all that a KeyError says


def pattern_of(reason: str | None) -> str:
    """The reason's first line, with `*` for each particular."""
    line = without_colours(reason or "").strip().partition("\n")[0][:CAUSE_CHARS]
    start = found.end() if (found := _EXCEPTION.match(line)) else 0
    if _ONE_NAME.fullmatch(line, start):
        return line
    return line[:start] + _PARTICULAR.sub(lambda each: each["kept"] or "*", line[start:])


@lru_cache(maxsize=1024)
def as_stored(state: str, reason: str | None) -> tuple[str, str]:
    """The id of a finished run's cause, and its reason in the form that is searched."""
    cause = blake2b(f"{state} {pattern_of(reason)}".encode(errors="replace"), digest_size=5).hexdigest()
    return cause, (reason or "").lower().encode(errors="replace")[:ERROR_BYTES].decode(errors="ignore")

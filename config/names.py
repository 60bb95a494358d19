"""Names, and the references between named things."""

import re
import unicodedata
from collections.abc import Mapping, Sequence
from graphlib import CycleError, TopologicalSorter

from .problems import DefinitionError, Problem

NAME_PATTERN = "[a-z0-9_-]+"
MAX_NAME = 64
MAX_SCHEDULE_NAME = 2 * MAX_NAME + 1  # a default schedule is named <group>-<job>
MAX_LABELS = 32
MAX_LABEL_BYTES = 1000

_NAME = re.compile(NAME_PATTERN)


def check_name(kind: str, name: str) -> str:
    """Return the name, or raise DefinitionError if a thing of this kind ("schedule", "tenant", ...) cannot have it."""
    limit = MAX_SCHEDULE_NAME if kind == "schedule" else MAX_NAME
    if len(name) > limit:
        why = f"a {kind} name has at most {limit} characters, not {len(name):,}; shorten it"
    elif not _NAME.fullmatch(name):
        example = f", as in {slug(name)!r}" if slug(name) else ""
        why = f"{name!r} is no {kind} name; use lower-case letters, digits, - and _{example}"
    else:
        return name
    raise DefinitionError([Problem(("name",), why)], why)


def check_label(label: str) -> str:
    if not label or len(label) > 300 or not label.isprintable():
        raise ValueError(f"{label!r:.80} is no label; write one as given to `worker --label`, or host:NAME")
    return label


def check_labels(labels: list[str]) -> list[str]:
    # They become part of an index entry, and PostgreSQL refuses one of more than 2,704 bytes.
    if len(labels) > MAX_LABELS or len("".join(labels).encode()) > MAX_LABEL_BYTES:
        limit = f"{MAX_LABELS} labels and {MAX_LABEL_BYTES:,} bytes"
        raise ValueError(f"these are over the limit of {limit}; give the workers one label that stands for several")
    return labels


def slug(text: str) -> str:
    """The name nearest to any text: "Business Days" gives business-days. Empty if no character can be kept."""
    letters = "".join(c for c in unicodedata.normalize("NFKD", text.casefold()) if not unicodedata.combining(c))
    return "-".join(re.findall("[a-z0-9_]+", letters))[:MAX_NAME].rstrip("-")


def find_cycle(graph: Mapping[str, Sequence[str]]) -> list[str] | None:
    """A chain such as [a, b, a] in which each name refers to the next, or None if there is no cycle."""
    try:
        TopologicalSorter(graph).prepare()
    except CycleError as error:
        return list(reversed(error.args[1]))
    return None

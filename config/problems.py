"""What is wrong with a definition, and where."""

import re
from collections.abc import Iterable, Sequence
from typing import NamedTuple, Self

MAX_SHOWN = 20
_COLOUR = re.compile(r"\x1b\[[0-?]*[ -/]*[@-~]")


class Problem(NamedTuple):
    """A fault and its remedy, at a path of keys such as ("schedules", "settle", "when")."""

    path: tuple[str, ...]
    message: str

    def __str__(self) -> str:
        return printable(f"{'.'.join(self.path)}: {self.message}" if self.path else self.message)


class DefinitionError(ValueError):
    """Definitions or settings were refused. The text has one line for each problem."""

    def __init__(self, problems: Iterable[Problem], text: str | None = None) -> None:
        self.problems = list(problems)
        super().__init__(text or describe(self.problems))

    @classmethod
    def at(cls, path: tuple[str, ...], message: str) -> Self:
        return cls([Problem(path, message)])

    def __reduce__(self) -> tuple[type[Self], tuple[list[Problem], str]]:
        return type(self), (self.problems, str(self))


def describe(problems: Sequence[Problem], places: Sequence[str] = ()) -> str:
    """One line for each of the first problems, led by its place in a file where one is given."""
    lines = [str(problem) for problem in problems[:MAX_SHOWN]]
    for index, place in enumerate(places):
        if place:
            lines[index] = f"{printable(place)}: {lines[index]}"
    if len(problems) > MAX_SHOWN:
        lines.append(f"and {len(problems) - MAX_SHOWN:,} more")
    return "\n".join(lines)


def without_colours(text: str) -> str:
    """A program that a job runs may write its error for a terminal."""
    return _COLOUR.sub("", text)


def printable(text: str, limit: int = 1000) -> str:
    """Text from a user's file as one bounded line that cannot steer a terminal."""
    if len(text) > limit:
        text = f"{text[: limit // 2]} ... {text[-limit // 2 :]}"
    return "".join(char if char.isprintable() else ascii(char)[1:-1] for char in text)

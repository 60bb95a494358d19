"""The words of an expression, and errors that say where in it they arose."""

import re
from collections.abc import Callable, Collection
from typing import TypeVar

from .errors import TimetableError, nearest, quote

_Value = TypeVar("_Value")
_WORD = re.compile(r"[^\s,]+")
_FIELD = re.compile(r"\S+")


class Tokens:
    """Reads an expression from left to right, in lower case."""

    def __init__(self, text: str, *, commas_separate: bool) -> None:
        self._text = text
        self._pattern = _WORD if commas_separate else _FIELD
        self.words: list[str] = self._pattern.findall(text.lower())
        self.position = 0

    def peek(self) -> str:
        """The next word, or "" at the end."""
        return self.words[self.position] if self.position < len(self.words) else ""

    def accept(self, word: str) -> bool:
        found = self.peek() == word
        self.position += found
        return found

    def expect(self, word: str, example: str) -> None:
        if not self.accept(word):
            found = f"found {quote(self.peek())}" if self.peek() else "the text ends"
            raise self.error(f"expected {word!r} but {found}; write it like {example!r}")

    def read(self, reader: Callable[[str], _Value], what: str, tail: re.Pattern[str] | None = None) -> _Value:
        """Read the next word, together with any after it that match `tail`, such as the `pm` of `9:30 pm`."""
        if not self.peek():
            raise self.error(f"the text ends too soon; add {what}")
        end = self.position + 1
        while tail and end < len(self.words) and tail.fullmatch(self.words[end]):
            end += 1
        try:
            value = reader(" ".join(self.words[self.position : end]))
        except TimetableError as error:
            raise self.error(str(error)) from None
        self.position = end
        return value

    def read_list(
        self,
        reader: Callable[[str], _Value],
        what: str,
        until: Collection[str] = (),
        tail: re.Pattern[str] | None = None,
    ) -> list[_Value]:
        values = [self.read(reader, what, tail)]
        while self.peek() and self.peek() not in until:
            self.accept("and")
            values.append(self.read(reader, what, tail))
        return values

    def finish(self, optional: Collection[str] = ()) -> None:
        if word := self.peek():
            raise self.error(f"unexpected {quote(word)}{nearest(word, optional) or '; remove it and what follows'}")

    def error(self, problem: str, position: int | None = None) -> TimetableError:
        starts = [match.start() for match in self._pattern.finditer(self._text)] + [len(self._text.rstrip())]
        column = starts[self.position if position is None else position] + 1
        return TimetableError(f"{quote(self._text)}, column {column}: {problem}", "when")

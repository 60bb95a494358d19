"""The names that are read and the phrases that are written. They never follow the machine's locale."""

from collections.abc import Callable, Sequence
from itertools import groupby, pairwise

WEEKDAYS = ("Monday", "Tuesday", "Wednesday", "Thursday", "Friday", "Saturday", "Sunday")
MONTHS = (
    *("January", "February", "March", "April", "May", "June"),
    *("July", "August", "September", "October", "November", "December"),
)


def _numbers(names: Sequence[str], first: int) -> dict[str, int]:
    return {spelling.lower(): number for number, name in enumerate(names, first) for spelling in (name, name[:3])}


WEEKDAY_NUMBERS = _numbers(WEEKDAYS, 0)
MONTH_NUMBERS = _numbers(MONTHS, 1)


def join(phrases: Sequence[str]) -> str:
    return phrases[0] if len(phrases) == 1 else f"{', '.join(phrases[:-1])} and {phrases[-1]}"


def ordinal(number: int) -> str:
    suffix = "th" if 11 <= number % 100 <= 13 else {1: "st", 2: "nd", 3: "rd"}.get(number % 10, "th")
    return f"{number}{suffix}"


def stride(numbers: Sequence[int]) -> int | None:
    """The distance between neighbours, if it is always the same."""
    gaps = {later - earlier for earlier, later in pairwise(numbers)}
    return gaps.pop() if len(gaps) == 1 else None


def runs(numbers: Sequence[int], name: Callable[[int], str]) -> str:
    """Sorted numbers in short: "Monday to Wednesday and Friday"."""
    if len(numbers) > 8 and (step := stride(numbers)) and step > 1:
        return f"{name(numbers[0])}, {name(numbers[1])} and so on to {name(numbers[-1])}"
    phrases = []
    for _, group in groupby(enumerate(numbers), lambda pair: pair[1] - pair[0]):
        names = [name(number) for _, number in group]
        phrases += [f"{names[0]} to {names[-1]}"] if len(names) > 2 else names
    return join(phrases)


def time_of_day(second: int) -> str:
    text = f"{second // 3600:02}:{second // 60 % 60:02}"
    return f"{text}:{second % 60:02}" if second % 60 else text

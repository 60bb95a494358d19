"""Lets the attempts of an allotment through, no more at a time than it has places under its limit. Pure."""

from collections import deque
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field

from .child_handle import Assignment


@dataclass(slots=True)
class _Allotment:
    placed: set[int] = field(default_factory=set)  # bindings
    queued: deque[Assignment] = field(default_factory=deque)


class Allotments:
    def __init__(self) -> None:
        self._open: dict[tuple[int, int], _Allotment] = {}

    @property
    def queued(self) -> Iterator[Assignment]:
        return (assignment for each in self._open.values() for assignment in each.queued)

    def enter(self, assignment: Assignment, allotment: tuple[int, int]) -> bool:
        """Tell whether it has a place. If not, a `leave` gives it one later."""
        _, places = allotment
        own = self._open.get(allotment) or self._open.setdefault(allotment, _Allotment())
        if len(own.placed) >= places:
            own.queued.append(assignment)
            return False
        own.placed.add(assignment.start.binding)
        return True

    def leave(self, binding: int, allotment: tuple[int, int]) -> Assignment | None:
        """An attempt is over. Gives the one that takes its place, if it had one."""
        own = self._open.get(allotment)
        if own is None or binding not in own.placed:
            return None
        own.placed.remove(binding)
        if own.queued:
            following = own.queued.popleft()
            own.placed.add(following.start.binding)
            return following
        if not own.placed:
            del self._open[allotment]
        return None

    def remove_queued(self, test: Callable[[Assignment], bool]) -> list[Assignment]:
        removed = list(filter(test, self.queued))
        for each in self._open.values() if removed else ():
            each.queued = deque(assignment for assignment in each.queued if not test(assignment))
        return removed

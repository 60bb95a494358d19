"""What the statistics of a shovel's source say of its target. Pure."""

from typing import NamedTuple

_PATIENCE_SECONDS = 5.0


class Reading(NamedTuple):
    at: float
    messages: int  # with those that the shovel holds
    acknowledged: int
    consumers: int = 0


class Progress:
    def __init__(self, opening: Reading) -> None:
        self.last = self._opening = self._since = opening

    def note(self, now: Reading) -> None:
        self.last = now
        if now.acknowledged != self._since.acknowledged or not self._since.messages:
            self._since = now

    def is_stuck(self, waiting: int) -> bool:
        """Whether messages have waited for a while, or all along, and none was taken. `waiting` is an exact count."""
        long_enough = self._since is self._opening or self.last.at - self._since.at >= _PATIENCE_SECONDS
        return long_enough and 0 < self._since.messages <= waiting

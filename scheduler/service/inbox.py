"""The messages that wait for a scheduler's next turn."""

import time
from collections import deque
from collections.abc import Iterator
from dataclasses import dataclass, field

from ...broker.bus import Delivery
from ...broker.messages import Probe
from ..turn.sessions import Registration
from ..turn.updates import Heard

ITEMS_PER_TURN = 3000  # updates and enqueues; a longer turn would hold up firings
BYTES_PER_ITEM = 2048


@dataclass(slots=True, eq=False)
class Message:
    content: Registration | Heard | Probe
    delivery: Delivery | None  # a part of a report has none
    came_at: float = field(default_factory=time.monotonic)
    failures: int = 0  # of turns that had only this message, while the database was there for others

    @property
    def weight(self) -> int:
        if not isinstance(self.content, Heard):
            return 1
        report, size = self.content.report, len(self.delivery.body) if self.delivery else 0
        return 1 + max(len(report.updates) + len(report.enqueues), size // BYTES_PER_ITEM)


class Inbox:
    def __init__(self) -> None:
        self._messages: deque[Message] = deque()

    def __bool__(self) -> bool:
        return bool(self._messages)

    @property
    def oldest_seconds(self) -> float:
        return time.monotonic() - self._messages[0].came_at if self._messages else 0.0

    def add(self, message: Message) -> None:
        self._messages.append(message)

    def put_back(self, messages: list[Message]) -> None:
        self._messages.extendleft(reversed(messages))

    def take_probes(self) -> Iterator[tuple[Probe, Message]]:
        """Only those that no report is ahead of, since a probe vouches for all that came before it."""
        while self._messages and isinstance(probe := self._messages[0].content, Probe):
            yield probe, self._messages.popleft()

    def take(self, most_sessions: int | None) -> list[Message]:
        """One turn's registrations and reports, oldest first."""
        taken, passed, sessions, weight = [], [], set[str](), 0
        while self._messages and weight < ITEMS_PER_TURN:
            content = (message := self._messages.popleft()).content
            if isinstance(content, Heard) and len(sessions) != most_sessions:
                sessions.add(content.report.session)
            if isinstance(content, Probe) or (isinstance(content, Heard) and content.report.session not in sessions):
                passed.append(message)
            else:
                taken.append(message)
                weight += message.weight
        self.put_back(passed)
        return taken

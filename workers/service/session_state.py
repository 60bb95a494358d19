"""What a session keeps track of: the fabric's clock, its own lease, and the bindings that it has seen. Pure."""

import math
from collections import deque
from collections.abc import Iterable

SAMPLE_SECONDS = 6.0  # for which a sample counts, and so the time it takes to follow a step back


class FabricClock:
    """Add `offset` to the local clock to get the fabric's, which is the database's.

    A command is never stamped later than it left, so each gives a lower bound and the highest is the best. The
    estimate is therefore never ahead, unless the clock has just stepped back.
    """

    def __init__(self, offset: float) -> None:
        self.offset = offset
        self._samples: deque[tuple[float, float]] = deque()  # (received at, offset), with offsets falling

    def observe(self, sent_at: float, now: float) -> None:
        samples, offset = self._samples, sent_at - now
        while samples and samples[-1][1] <= offset:
            samples.pop()
        samples.append((now, offset))
        while samples[0][0] < now - SAMPLE_SECONDS:
            samples.popleft()
        self.offset = samples[0][1]


class Lease:
    """Whether the schedulers can still be counting on this worker.

    It runs from when a committed report was first sent, which is no later than a scheduler saw it. So it lapses here
    before any scheduler can give the session up for lost.
    """

    def __init__(self, seconds: float = 30.0) -> None:
        self.seconds = seconds
        self._renewed_at = -math.inf
        self._first_sent: dict[int, float] = {}

    @property
    def expires_at(self) -> float:
        return self._renewed_at + self.seconds

    def open(self, now: float) -> None:
        """A new session holds nothing that could have been given to another, so it starts with a full lease."""
        self._renewed_at = now

    def sent(self, number: int, now: float) -> None:
        self._first_sent[number] = now
        while self._first_sent[oldest := next(iter(self._first_sent))] < now - self.seconds:
            del self._first_sent[oldest]

    def committed(self, numbers: Iterable[int]) -> float | None:
        """Renew the lease. Gives when the latest of these reports was first sent, unless all were known."""
        sent = [self._first_sent.pop(number) for number in numbers if number in self._first_sent]
        self._renewed_at = max([self._renewed_at, *sent])
        return max(sent, default=None)


class RepeatFilter:
    """Lets each binding through once. Bindings count up without gaps, so only overtaken ones are kept one by one."""

    def __init__(self) -> None:
        self.highest = 0
        self._missing: set[int] = set()  # below the highest; one that was given up for lost may never come

    def admit(self, binding: int) -> bool:
        """True the first time that it is asked about a binding, and never again."""
        if binding > self.highest:
            if binding > self.highest + 1:
                self._missing.update(range(self.highest + 1, binding))
            self.highest = binding
        elif binding in self._missing:
            self._missing.remove(binding)
        else:
            return False
        return True

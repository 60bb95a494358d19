"""The child that carries runs over from the application's outboxes. It runs no job."""

import itertools
import socket
import threading
from collections import deque
from collections.abc import Iterable, Sequence

from ...broker.messages import Batch
from ..common.messages import READ_BYTES, Carrying, LineReader, Ready, Stored, to_line
from ..plugin.groups import JobGroup
from ..plugin.places import Outbox

REMEMBERED = 10_000  # numbers of stored batches, for the threads that have yet to look


class Carrier:
    """Each outbox has a thread, and this is their courier."""

    def __init__(self, control: int) -> None:
        self._worker = socket.socket(fileno=control)
        self._numbers = itertools.count(1)
        self._stored: deque[int] = deque(maxlen=REMEMBERED)
        self._sending = threading.Lock()
        self._news = threading.Condition()

    def main(self, groups: Iterable[JobGroup]) -> None:
        """Until the worker closes its socket."""
        names: dict[Outbox, list[str]] = {}
        for group in groups:
            for outbox in group.outboxes:
                names.setdefault(outbox, []).append(group.name)
        self._worker.sendall(to_line(Ready()))
        for outbox, owners in names.items():
            threading.Thread(target=outbox.carry, args=(owners, self), daemon=True).start()
        reader: LineReader[Stored] = LineReader(Stored)
        while data := self._worker.recv(READ_BYTES):
            with self._news:
                self._stored.extendleft(message.number for message in reader.feed(data))
                self._news.notify_all()

    def send(self, batch: Batch) -> int:
        with self._sending:
            batch.number = next(self._numbers)
            self._worker.sendall(to_line(Carrying(batch)))
        return batch.number

    def stored(self, numbers: Sequence[int], timeout: float) -> int | None:
        wanted = set(numbers)
        with self._news:
            return self._news.wait_for(lambda: next((each for each in self._stored if each in wanted), None), timeout)

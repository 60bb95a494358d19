"""A child's way of sending messages to its worker."""

import socket
import threading
from time import monotonic

from ..common.board import BUFFER_BYTES, SENT, WRITTEN, Board
from ..common.messages import Message, to_line

FLUSH_SECONDS = 0.002


class Sender:
    """Messages gather on the board, so a crash loses none that had yet to be sent."""

    def __init__(self, board: Board, connection: socket.socket) -> None:
        self.waiting = 0  # bytes
        self._written = 0.0  # the board's count, which is slow to read
        self._header = board.header
        self._buffer = board.buffer
        self._connection = connection
        self._lock = threading.RLock()
        self._flush_at = 0.0

    def send(self, message: Message, hold_until: float = 0.0) -> None:
        """Goes out at once after a quiet moment, or else with the next flush. `hold_until` is a monotonic time."""
        line = to_line(message)
        size = len(line)
        with self._lock:
            at = self.waiting
            if at + size > BUFFER_BYTES:
                self.flush()
                at = 0
            if size > BUFFER_BYTES:
                self._connection.sendall(line)
                self._header[SENT] += size
            else:
                self._buffer[at : at + size] = line
                self.waiting = at + size
            self._header[WRITTEN] = self._written = self._written + size
            if hold_until < monotonic() > self._flush_at:
                self.flush()

    def flush(self) -> None:
        with self._lock:
            if self.waiting:
                self._connection.sendall(self._buffer[: self.waiting])
                self._header[SENT] += self.waiting
                self.waiting = 0
                self._flush_at = monotonic() + FLUSH_SECONDS

"""Routes what a job prints or logs to the log of its run."""

import contextlib
import io
import logging
import sys
import threading
from collections.abc import Callable, Iterator
from typing import Any, TextIO

from ..plugin.places import current


class Capture:
    """Stands in for `sys.stdout`, `sys.stderr`, `sys.argv` and the root log handler.

    Output from outside any run passes through.
    """

    stdout: io.TextIOWrapper
    stderr: io.TextIOWrapper
    handler: "_Handler"

    def __init__(self) -> None:
        self.sole: Any = None  # the attempt that has the process to itself, and owns every thread's output
        self.before_write: Callable[[], None] = lambda: None  # takes in earlier output from the descriptors
        self.forked = False  # this is a copy that a job has forked, whose output goes to its descriptors
        self.logger = _RunLogger(self)
        self._users = 0
        self._lock = threading.Lock()
        self._undo = contextlib.ExitStack()

    @contextlib.contextmanager
    def installed(self) -> Iterator[None]:
        with self._lock:
            self._users += 1
            if self._users == 1:
                self._install()
        try:
            yield
        finally:
            with self._lock:
                self._users -= 1
                if not self._users:
                    self._undo.close()

    def write(self, text: str, attempt: Any = None) -> bool:
        """Tell whether the text belonged to a run."""
        attempt = attempt or current.get()
        if attempt is None or attempt.ended:
            attempt = self.sole
        if attempt is None or attempt.ended:
            return False
        self.before_write()
        attempt.write(text)
        return True

    def flush(self) -> None:
        """Bring out what a job's own streams hold back, while it still goes to that job's log."""
        for stream in (sys.stdout, sys.stderr, sys.__stdout__, sys.__stderr__):
            with contextlib.suppress(Exception):  # a job may have put anything there
                if stream:
                    stream.flush()

    def shows(self, handler: logging.Handler) -> bool:
        """Tell whether a handler writes to one of our streams, and so to the run's log."""
        return isinstance(handler, logging.StreamHandler) and handler.stream in (self.stdout, self.stderr)

    def _install(self) -> None:
        root, self.handler = logging.getLogger(), _Handler(self, sys.stderr)
        root.addHandler(self.handler)
        self._undo.callback(root.removeHandler, self.handler)
        self._undo.callback(root.setLevel, root.level)
        root.setLevel(min(root.level, logging.INFO))
        self.stdout = self._undo.enter_context(contextlib.redirect_stdout(_Stream(self, sys.stdout)))
        self.stderr = self._undo.enter_context(contextlib.redirect_stderr(_Stream(self, sys.stderr)))
        self._undo.callback(setattr, sys, "argv", sys.argv)
        sys.argv = ["jobfabric"]  # a script's `main()` must not read our arguments


class _Sink(io.RawIOBase):
    """The bytes beneath a real text stream, so that `sys.stdout.buffer` and `reconfigure` work as usual."""

    def __init__(self, capture: Capture, original: TextIO) -> None:
        self._capture = capture
        self._original = original
        self.name = getattr(original, "name", "<output>")

    def writable(self) -> bool:
        return True

    def fileno(self) -> int:
        return self._original.fileno()

    def close(self) -> None:
        """The stream outlives any job that closes it."""

    def write(self, data: Any) -> int:
        text = str(data, "utf-8", "replace")
        if not self._capture.write(text):
            self._original.write(text)
            self._original.flush()
        return len(data)


class _Stream(io.TextIOWrapper):
    def __init__(self, capture: Capture, original: TextIO) -> None:
        sink: Any = _Sink(capture, original)
        super().__init__(sink, encoding="utf-8", errors="replace", write_through=True)

    def reconfigure(self, **options: Any) -> None:
        """Text that was held back would end up in another run's log."""
        super().reconfigure(**{**options, "write_through": True})

    def detach(self) -> Any:
        """The stream outlives any job that wraps its bytes anew."""
        return self.buffer


class _Handler(logging.Handler):
    def __init__(self, capture: Capture, original: TextIO) -> None:
        super().__init__()
        self._capture = capture
        self._original = original

    def emit(self, record: logging.LogRecord) -> None:
        """Write the record, unless a console handler of the plugin's own does."""
        for other in logging.root.handlers:
            if self._capture.shows(other) and record.levelno >= other.level and other.filter(record):
                return
        self.write(record)

    def write(self, record: logging.LogRecord) -> None:
        try:
            source = "" if record.name in ("job", "root") else f" {record.name}:"
            line = f"{record.levelname}{source} {self.format(record)}\n"
        except Exception:
            self.handleError(record)
            return
        attempt = getattr(record, "jobfabric_attempt", None)
        if not self._capture.write(line, attempt) and (record.levelno >= logging.WARNING or self._capture.forked):
            self._original.write(line)


class _RunLogger(logging.Logger):
    """The logger behind `ctx.log`. It is not registered, so no configuration can silence it."""

    def __init__(self, capture: Capture) -> None:
        super().__init__("job")
        self._capture = capture

    def isEnabledFor(self, level: int) -> bool:
        return level >= logging.INFO or logging.getLogger(self.name).isEnabledFor(level)

    def callHandlers(self, record: logging.LogRecord) -> None:
        """Write to the run's log, and to those of the plugin's handlers that lead somewhere else."""
        capture = self._capture
        capture.handler.write(record)
        for handler in (*logging.getLogger(self.name).handlers, *logging.root.handlers):
            if handler is not capture.handler and not capture.shows(handler) and record.levelno >= handler.level:
                handler.handle(record)


capture = Capture()

"""What a long-lived process sets up: its log, its port, its event loop with the signals, and its garbage collector."""

import asyncio
import gc
import json
import logging
import signal
import socket
from collections.abc import Coroutine
from contextlib import suppress
from datetime import UTC, datetime
from typing import Any

import uvloop

from ...config import Settings
from ...config.problems import printable

CONTEXT = ("tenant", "run_id")  # given to a logger as `extra`

# Their debug lines hold passwords and message bodies, and the bus reports their failures in its own words.
_SILENCED = ("pika",)
YOUNG_OBJECTS = 50_000  # one batch of runs makes far more than the default 700, nearly all of them short-lived


def _instant(record: logging.LogRecord) -> str:
    return datetime.fromtimestamp(record.created, UTC).isoformat(timespec="milliseconds").replace("+00:00", "Z")


def _context(record: logging.LogRecord) -> dict[str, object]:
    return {key: getattr(record, key) for key in CONTEXT if hasattr(record, key)}


class _Text(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        context = "".join(f" {key}={value}" for key, value in _context(record).items())
        lines = [f"{_instant(record)} {record.levelname:7} {record.getMessage().strip()}{context}"]
        if record.exc_info:
            lines += (f"  {line}" for line in self.formatException(record.exc_info).splitlines())
        return "\n".join(printable(line, 4000) for line in lines)


class _Json(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        entry = {"at": _instant(record), "level": record.levelname.lower(), "logger": record.name}
        stack = {"stack": self.formatException(record.exc_info)} if record.exc_info else {}
        return json.dumps({**entry, "message": record.getMessage(), **_context(record), **stack}, default=str)


def set_up_logging(settings: Settings) -> None:
    """Log to standard error, as text or as one JSON object a line.

    The level applies to our own lines. Libraries are heard from warnings up.
    """
    handler = logging.StreamHandler()
    handler.setFormatter(_Json() if settings.log_format == "json" else _Text())
    level = logging.getLevelNamesMapping()[settings.log_level]
    logging.basicConfig(handlers=[handler], level=max(level, logging.WARNING), force=True)
    logging.captureWarnings(True)
    logging.getLogger("jobfabric").setLevel(level)
    for name in _SILENCED:
        logging.getLogger(name).setLevel(logging.CRITICAL)


def check_port(settings: Settings) -> None:
    """Raises OSError, with the remedy, if it cannot. Binding alone lets no client connect."""
    with socket.socket(socket.AF_INET6 if ":" in settings.host else socket.AF_INET) as trial:
        trial.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        try:
            trial.bind((settings.host, settings.port))
        except OSError as error:
            raise OSError(f"cannot listen on {settings.listen}: {error.strerror}; change JOBFABRIC_LISTEN") from None


def take_any_port_if_need_be(settings: Settings) -> None:
    """The usual port lets the CLI in with no settings, but a fabric that nobody has given a port can do without."""
    try:
        check_port(settings)
    except OSError:
        settings.listen = "127.0.0.1:0"


def run_until_signalled(main: Coroutine[Any, Any, object]) -> None:
    """Each SIGTERM or SIGINT cancels `main`: the first begins its shutdown, and another hurries the step under way."""

    async def watched() -> None:
        task = asyncio.create_task(main)
        for number in (signal.SIGTERM, signal.SIGINT):
            asyncio.get_running_loop().add_signal_handler(number, task.cancel)
        with suppress(asyncio.CancelledError):
            await task

    uvloop.run(watched())


def tune_garbage_collector() -> None:
    """Call once started. What start-up made lives for ever, so no later collection needs to look at it."""
    gc.collect()
    gc.freeze()
    gc.set_threshold(YOUNG_OBJECTS)

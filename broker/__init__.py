"""Messages, the two buses, and the observer of history.

Names load on first use, so that a program pays for an AMQP library only if it speaks AMQP.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from .bus import Bus, BusError, Delivery, HistoryMessage
from .events import Event, RunEvent, ScheduleEvent, WorkerEvent
from .memory import MemoryBus
from .patterns import key_matches

if TYPE_CHECKING:
    from .amqp import AmqpBus
    from .observer import Observer

__all__ = [
    "AmqpBus",
    "Bus",
    "BusError",
    "Delivery",
    "Event",
    "HistoryMessage",
    "MemoryBus",
    "Observer",
    "RunEvent",
    "ScheduleEvent",
    "WorkerEvent",
    "create_bus",
    "key_matches",
]

_LAZY = {"AmqpBus": ".amqp", "Observer": ".observer"}


def __getattr__(name: str) -> Any:
    if name not in _LAZY:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(_LAZY[name], __name__), name)


def create_bus(url: str | None) -> Bus:
    """The bus for a broker URL, or the in-process bus for none. It is not yet open."""
    if not url:
        return MemoryBus()
    from .amqp import AmqpBus

    return AmqpBus(url)

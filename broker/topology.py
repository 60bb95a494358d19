"""The names, shapes and bounds of what the fabric keeps on a broker."""

import re
import secrets
from dataclasses import dataclass, field
from typing import Any

from .bus import BusError
from .messages import MAX_MESSAGE_BYTES

REPORTS = "jobfabric.reports"  # an exchange, and the one queue behind it
COMMANDS = "jobfabric.commands"
HISTORY = "jobfabric.history"
SET_ASIDE = "jobfabric.set-aside"  # an exchange, and the one queue behind it
OBSERVER_PREFIX = "jobfabric.observer."

EXCHANGES = {REPORTS: "fanout", COMMANDS: "topic", HISTORY: "topic", SET_ASIDE: "fanout"}

REPORT_PREFETCH = 200
HISTORY_PREFETCH = 50

# Twice what senders aim for, and half of what RabbitMQ 4 would close the sender's channel for.
MAX_BODY_BYTES = 2 * MAX_MESSAGE_BYTES
SUBSCRIPTION_MESSAGES = 100_000
SUBSCRIPTION_BYTES = 64 * 1024 * 1024
SET_ASIDE_MESSAGES = 1000
SET_ASIDE_BYTES = 32 * 1024 * 1024
SET_ASIDE_BODY_BYTES = 1024 * 1024  # of a longer message, the beginning is kept

DEFAULT_CLIENT = "default"


@dataclass(frozen=True, slots=True)
class Queue:
    """Either durable or exclusive to one connection: RabbitMQ 4.3 refuses a queue that is neither."""

    name: str
    durable: bool
    arguments: dict[str, Any] = field(default_factory=dict)


def report_queue(replicated: bool) -> Queue:
    return _durable(REPORTS, replicated, {})


def set_aside_queue(replicated: bool) -> Queue:
    return _durable(SET_ASIDE, replicated, _bounds(SET_ASIDE_MESSAGES, SET_ASIDE_BYTES))


def command_queue(session: str) -> Queue:
    return _exclusive(f"jobfabric.commands.{session}", {})


def subscription_queue(name: str | None, replicated: bool) -> Queue:
    bounds = _bounds(SUBSCRIPTION_MESSAGES, SUBSCRIPTION_BYTES)
    if name is None:
        return _exclusive("jobfabric.watch", bounds)
    return _durable(OBSERVER_PREFIX + subscription_name(name), replicated, bounds)


def subscription_name(name: str) -> str:
    """`client.name`, given that or a bare name."""
    if not re.fullmatch(r"([\w-]{1,64}\.)?[\w-]{1,64}", name, re.ASCII):
        raise ValueError(
            f"{name!r} cannot name a subscription: write NAME or CLIENT.NAME, each up to 64 letters, digits, '-' or '_'"
        )
    return name if "." in name else f"{DEFAULT_CLIENT}.{name}"


def check_size(body: bytes) -> None:
    if len(body) > MAX_BODY_BYTES:
        raise BusError(f"a message of {len(body):,} bytes is over the limit of {MAX_BODY_BYTES:,}")


def _bounds(messages: int, size: int) -> dict[str, Any]:
    return {"x-max-length": messages, "x-max-length-bytes": size, "x-overflow": "drop-head"}


def _durable(name: str, replicated: bool, arguments: dict[str, Any]) -> Queue:
    # RabbitMQ 4 drops a message after 20 redeliveries unless told otherwise, and 3.10 reads its "-1" as none at all.
    kind = {"x-queue-type": "quorum", "x-delivery-limit": 2**31 - 1} if replicated else {"x-queue-type": "classic"}
    return Queue(name, True, arguments | kind)


def _exclusive(prefix: str, arguments: dict[str, Any]) -> Queue:
    # A new name each time: the last one stays locked until the broker notices that its connection is dead.
    return Queue(f"{prefix}.{secrets.token_hex(6)}", False, arguments | {"x-queue-type": "classic"})

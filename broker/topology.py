"""The names, shapes and bounds of what the fabric keeps on a broker, and the steps that put it there."""

import hashlib
import re
import secrets
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

from .bus import BusError, HistoryMessage
from .messages import MAX_MESSAGE_BYTES
from .patterns import binding_key

REPORTS = "jobfabric.reports"  # an exchange, and the one queue behind it
COMMANDS = "jobfabric.commands"
HISTORY = "jobfabric.history"
SET_ASIDE = "jobfabric.set-aside"  # an exchange, and the one queue behind it
FABRIC = "jobfabric.fabric"
SCHEDULER_PREFIX = "jobfabric.scheduler."
OBSERVER_PREFIX = "jobfabric.observer."
WATCH_PREFIX = "jobfabric.watch."

# Commands go through a direct exchange, so that no worker can bind a wildcard and read the others'.
EXCHANGES = {REPORTS: "fanout", COMMANDS: "direct", HISTORY: "topic", SET_ASIDE: "fanout"}

REPORT_PREFETCH = 200
HISTORY_PREFETCH = 50

# Twice what senders aim for, and half of what RabbitMQ 4 would close the sender's channel for.
MAX_BODY_BYTES = 2 * MAX_MESSAGE_BYTES
SUBSCRIPTION_MESSAGES = 100_000
SUBSCRIPTION_BYTES = 64 * 1024 * 1024
WATCH_EXPIRY_SECONDS = 300
SET_ASIDE_MESSAGES = 1000
SET_ASIDE_BYTES = 32 * 1024 * 1024
SET_ASIDE_BODY_BYTES = 1024 * 1024  # of a longer message, the beginning is kept

DEFAULT_CLIENT = "default"
POSITION_HEADER = "position"

ACCESS_REFUSED, NOT_FOUND, PRECONDITION_FAILED = 403, 404, 406
MAX_EXCHANGE_CHARS = 127  # the protocol's bound, to which some clients keep


@dataclass(frozen=True, slots=True)
class Step:
    """A call on a channel, as pika spells it."""

    method: str
    arguments: Mapping[str, Any]
    instead: Mapping[int, Sequence["Step"]] = field(default_factory=dict)  # by the code that the broker refuses with

    def on(self, code: int, *instead: "Step") -> "Step":
        return replace(self, instead={**self.instead, code: instead})


@dataclass(frozen=True, slots=True)
class QueueSetup:
    """A queue to consume. Its steps are harmless to repeat, and are repeated to restore what the broker has lost."""

    queue: str
    steps: Sequence[Step]
    prefetch: int | None  # None: acknowledged on receipt
    last_steps: Sequence[Step] = ()  # when the consumer leaves for good
    checks: Sequence[Step] = ()  # they change nothing, and are refused if the steps are needed again
    exclusive: bool = False  # it is this connection's alone, so it is never replicated


def report_queue(replicated: bool) -> QueueSetup:
    reports = _durable_queue(REPORTS, replicated, {})
    if replicated:
        # A queue from before the cluster would die with its node. Workers still hold the reports that were in it.
        reports = reports.on(PRECONDITION_FAILED, _step("queue_delete", queue=REPORTS), reports)
    else:
        reports = _unless_present(reports)
    set_aside = _durable_queue(SET_ASIDE, replicated, _bounds(SET_ASIDE_MESSAGES, SET_ASIDE_BYTES))
    steps = [
        *map(declare_exchange, EXCHANGES),
        reports,
        _bind(REPORTS, REPORTS),
        # Reports must flow even if this queue is on a node that is down.
        _unless_present(set_aside.on(NOT_FOUND)),
        _bind(SET_ASIDE, SET_ASIDE).on(NOT_FOUND),
    ]
    return QueueSetup(REPORTS, steps, REPORT_PREFETCH, checks=list(map(_find_exchange, EXCHANGES)))


def member_queue(fabric: str, scheduler: str, connection_id: str) -> QueueSetup:
    """A queue that carries nothing and shows that a scheduler is live. PRECONDITION_FAILED means another fabric is.

    The exchange FABRIC bears the id of one fabric, whose schedulers bind their queues to it. Another fabric can put
    its own in that place only while nothing is bound, which the broker decides atomically.
    """
    own = SCHEDULER_PREFIX + scheduler
    queue = f"{own}.{connection_id}"
    ours = _labelled_exchange(FABRIC, fabric, auto_delete=False)
    take_over = _step("exchange_delete", exchange=FABRIC, if_unused=True).on(PRECONDITION_FAILED)
    steps = [
        ours.on(PRECONDITION_FAILED, take_over, ours),
        _exclusive_queue(queue),
        _bind(queue, FABRIC),
        ours,  # it could be taken over until the moment of the binding
        # Others cannot know the queue's name, so they look for this exchange, which goes with the queue.
        _step("exchange_declare", exchange=own, exchange_type="fanout", auto_delete=True),
        _bind(queue, own),
    ]
    return QueueSetup(queue, steps, None, [_step("queue_delete", queue=queue)], exclusive=True)


def find_scheduler(scheduler: str) -> Step:
    """Refused with NOT_FOUND unless it is live."""
    return _find_exchange(SCHEDULER_PREFIX + scheduler)


def command_queue(session: str, connection_id: str) -> QueueSetup:
    """An exclusive queue lives on the worker's own node, and no one else can read it.

    Each connection has its own, because the last one stays locked until the broker notices that its owner is gone.
    """
    queue = f"{COMMANDS}.{session}.{connection_id}"
    steps = [_exclusive_queue(queue), _bind_or_declare(COMMANDS, _bind(queue, COMMANDS, session))]
    return QueueSetup(queue, steps, None, exclusive=True)


def subscription_queue(patterns: Sequence[str], name: str | None, client: str, replicated: bool) -> QueueSetup:
    patterns = list(map(binding_key, patterns))
    bounds = _bounds(SUBSCRIPTION_MESSAGES, SUBSCRIPTION_BYTES)
    if name is not None:
        queue = OBSERVER_PREFIX + _subscription_name(name, client)
        steps = [_unless_present(_durable_queue(queue, replicated, bounds)), *_replaceable_bindings(queue, patterns)]
        return QueueSetup(queue, steps, HISTORY_PREFETCH)
    # Durable although it is temporary, so that a broken connection costs no event.
    queue = WATCH_PREFIX + _subscription_name(secrets.token_hex(8), client)
    declare = _durable_queue(queue, replicated, bounds | {"x-expires": WATCH_EXPIRY_SECONDS * 1000})
    bindings = [_bind(queue, HISTORY, pattern) for pattern in patterns]
    steps = [declare, *(_bind_or_declare(HISTORY, step) for step in bindings)]
    # With a node down, RabbitMQ 3.10 takes 5 s to delete a quorum queue. History that is routed to it meanwhile
    # costs the scheduler its connection, so the bindings go first.
    unbindings = [replace(step, method="queue_unbind").on(ACCESS_REFUSED) for step in bindings]
    return QueueSetup(queue, steps, HISTORY_PREFETCH, [*unbindings, _step("queue_delete", queue=queue)])


def declare_exchange(name: str) -> Step:
    return _step("exchange_declare", exchange=name, exchange_type=EXCHANGES[name], durable=True)


def queue_type_arguments(replicated: bool) -> dict[str, Any]:
    # RabbitMQ 4 drops a message after 20 redeliveries unless told otherwise. 3.10 takes 4's "no limit", -1, for 0.
    return {"x-queue-type": "quorum", "x-delivery-limit": 2**31 - 1} if replicated else {"x-queue-type": "classic"}


def check_size(body: bytes) -> None:
    if len(body) > MAX_BODY_BYTES:
        raise BusError(f"a message of {len(body):,} bytes is over the limit of {MAX_BODY_BYTES:,}")


def history_message(key: str, body: bytes, headers: Mapping[Any, Any] | None) -> HistoryMessage:
    """A delivery from the history exchange. What a scheduler did not publish has the position 0."""
    position = (headers or {}).get(POSITION_HEADER)
    return HistoryMessage(key, body, position if isinstance(position, int) else 0)


def _subscription_name(name: str, client: str) -> str:
    """`client.name`, given that or a bare name."""
    full = name if "." in name else f"{client}.{name}"
    if not re.fullmatch(r"[\w-]{1,64}\.[\w-]{1,64}", full, re.ASCII):
        raise ValueError(f"{full!r} cannot name a subscription: client and name are 1 to 64 letters, digits, - or _")
    return full


def _replaceable_bindings(queue: str, patterns: Sequence[str]) -> list[Step]:
    """AMQP cannot list bindings, so they lead to an exchange of the queue's name, and go when that is replaced."""
    exchange = queue if len(queue) <= MAX_EXCHANGE_CHARS else f"{queue[:100]}.{_digest(queue)}"
    digest = _digest("\n".join(sorted(set(patterns))))
    declare = _labelled_exchange(exchange, digest, auto_delete=True)  # goes with the queue
    bindings = [_bind(queue, exchange)]
    bindings += [
        _bind_or_declare(HISTORY, _step("exchange_bind", destination=exchange, source=HISTORY, routing_key=pattern))
        for pattern in patterns
    ]
    bypass = [_bind(queue, HISTORY, pattern) for pattern in patterns]  # catches events while the exchange is away
    renewal = [
        *(_bind_or_declare(HISTORY, step) for step in bypass),
        _step("exchange_delete", exchange=exchange),
        declare,
        *bindings,
        *(replace(step, method="queue_unbind") for step in bypass),
    ]
    return [declare.on(PRECONDITION_FAILED, *renewal), *bindings]


def _labelled_exchange(name: str, label: str, *, auto_delete: bool) -> Step:
    """Refused with PRECONDITION_FAILED if it exists with another label."""
    return _step(
        "exchange_declare",
        exchange=name,
        exchange_type="fanout",
        durable=True,
        auto_delete=auto_delete,
        # Never used for routing. It is the one argument that the broker compares.
        arguments={"alternate-exchange": f"{name}.{label}"},
    )


def _digest(text: str) -> str:
    return hashlib.sha256(text.encode()).hexdigest()[:16]


def _bind_or_declare(exchange: str, bind: Step) -> Step:
    """Before any scheduler has run, declare the exchange if allowed to. Otherwise this fails until one has."""
    return bind.on(NOT_FOUND, declare_exchange(exchange).on(ACCESS_REFUSED), bind)


def _unless_present(declare: Step) -> Step:
    """Take a queue as it is, since its type and bounds cannot change."""
    return _step("queue_declare", queue=declare.arguments["queue"], passive=True).on(NOT_FOUND, declare)


def _durable_queue(name: str, replicated: bool, arguments: dict[str, Any]) -> Step:
    return _step("queue_declare", queue=name, durable=True, arguments=arguments | queue_type_arguments(replicated))


def _find_exchange(name: str) -> Step:
    return _step("exchange_declare", exchange=name, passive=True)


def _exclusive_queue(name: str) -> Step:
    return _step("queue_declare", queue=name, exclusive=True, arguments={"x-queue-type": "classic"})


def _bounds(messages: int, size: int) -> dict[str, Any]:
    return {"x-max-length": messages, "x-max-length-bytes": size, "x-overflow": "drop-head"}


def _bind(queue: str, exchange: str, key: str = "") -> Step:
    return _step("queue_bind", queue=queue, exchange=exchange, routing_key=key)


def _step(method: str, **arguments: Any) -> Step:
    return Step(method, arguments)

"""Links that are shovels.

A shovel says `running` whatever becomes of its messages. It discards those that no queue takes, and hands those that
a full queue rejects back to their source for ever. So a window makes sure by other means.
"""

import contextlib
import secrets
import time
from abc import abstractmethod
from itertools import pairwise
from typing import NamedTuple

from ...broker.topology import ACCESS_REFUSED, NOT_FOUND, queue_type_arguments
from ...workers import Context, Fail
from .brokers import OWN_PREFIX, Broker
from .forwarding import Forwarder
from .links import Link, LinkTable
from .management import Management, Record
from .progress import Progress, Reading
from .queues import BrokerError, Connection, Message, Refused
from .reading import kind_of

_REQUEUE_SECONDS = 1.0
_ROOM_SECONDS = 3.0
_POLL_SECONDS = 0.05
_STATISTICS_POLL_SECONDS = 0.25
_USUAL_LAG_SECONDS = 12.0
_LONGEST_LAG_SECONDS = 65.0  # some brokers renew their statistics only once a minute


class Queue(NamedTuple):
    """An end on RabbitMQ."""

    broker: Broker
    name: str
    is_own: bool = False

    def connect(self) -> Connection:
        return Connection(self.broker, guarded=not self.is_own)


class Address(NamedTuple):
    """An end that speaks AMQP 1.0."""

    uri: str
    name: str


End = Queue | Address


class Shovel(Link):
    """From a source that would not keep what a full target rejects, a second shovel feeds an intake queue that does."""

    resource = "shovels"
    plugins = "rabbitmq_shovel rabbitmq_shovel_management"

    def __init__(self, ctx: Context, kind: str, name: str, table: LinkTable) -> None:
        super().__init__(ctx, kind, name, table)
        self._intake = Queue(self.broker, f"{OWN_PREFIX}intake.{self.name.removeprefix(OWN_PREFIX)}", is_own=True)
        self._names = [self.name]  # of the shovels, one between each two ends of the route
        self._route: list[End] = []
        self._inlets: dict[str, Queue] = {}
        self._progress: Progress | None = None
        self._loss: str | None = None

    @abstractmethod
    def ends(self) -> tuple[End, End]:
        """The source and the target."""

    def create(self, management: Management) -> None:
        source, target = self.ends()
        _check_queues([source, target])  # the shovel would create a missing source, which hides a misspelt name
        self.remove(management)
        self._names, self._route = [self.name], [source, target]
        if self._prepare_intake(management, source):
            self._names, self._route = [self._intake.name, self.name], [source, self._intake, target]
        last = self._route[-2]
        if isinstance(target, Address) and isinstance(last, Queue) and management.keeps_statistics():
            with last.connect() as connection:
                opening = self._read_counters(management)._replace(messages=connection.depth(last.name).messages)
            self._progress = self._progress or Progress(opening)
        for name, (start, end) in zip(self._names, pairwise(self._route), strict=True):
            definition = self._keys("src", start) | self._target_keys(end)
            if isinstance(start, Address):  # RabbitMQ 3 drops the mark that makes a message outlive a restart
                definition["dest-publish-properties"] = {"delivery_mode": 2}
            definition |= {"ack-mode": "on-confirm", "reconnect-delay": 5}
            management.put("parameters/shovel", name, {"value": definition})

    def remove(self, management: Management) -> None:
        inlets, self._inlets = self._inlets, {}
        for name in (self._intake.name, self.name):
            if shovel := management.get("parameters/shovel", name):
                management.delete("parameters/shovel", name)
                if (inlet := shovel["value"].get("dest-exchange")) and inlet not in inlets:  # a dead worker's
                    with contextlib.suppress(Fail):
                        target = self.ends()[1] if name == self.name else self._intake
                        inlets |= {inlet: target} if isinstance(target, Queue) else {}
        for inlet, queue in inlets.items():
            with contextlib.suppress(BrokerError, Fail), queue.connect() as connection:  # one that stays does no harm
                connection.call("exchange_delete", exchange=inlet)

    def state_in(self, records: list[Record]) -> str | None:
        states = {record["name"]: _state_of(record) for record in records if record.get("name") in self._names}
        if len(states) < len(self._names):
            return None
        return next((state for state in states.values() if state != "running"), "running")

    def examine(self, management: Management, state: str) -> str | None:
        if self._progress:
            with contextlib.suppress(BrokerError, Fail):
                self._progress.note(self._read_counters(management))
        try:
            _check_queues(self._route)
            for inlet, queue in self._inlets.items():
                with queue.connect() as connection:
                    connection.call("exchange_declare", exchange=inlet, passive=True)
        except Refused as refusal:
            if refusal.code == NOT_FOUND:
                self.remove(management)
                if "no queue" not in str(refusal):  # only the inlet: the target is back, or its broker has restarted
                    return None
                self._loss = f"a queue was gone, so messages may be lost: {refusal}"
                return f"stopped, since {self._loss}"
        except BrokerError:
            pass  # that the worker cannot reach a broker says nothing of the shovel
        return state

    def verify(self, management: Management) -> None:
        source, target = self._route[-2:]
        if self._loss:
            raise Fail(f"{self.name} ran while {self._loss}")
        try:
            if isinstance(source, Address):
                return
            with source.connect() as reading:
                waiting = _depth_at_rest(reading, source.name)
                if isinstance(target, Queue):
                    problem = _try_next_message(reading, source.name, target)
                else:
                    problem = self._ask_statistics(management, waiting)
        except (BrokerError, Fail) as error:
            self.ctx.log.warning("cannot tell whether %r still takes messages: %s", target.name, error)
            return
        if problem:
            raise Fail(f"{self.name} left messages in {source.name!r}, since {target.name!r} takes none: {problem}")

    def _prepare_intake(self, management: Management, source: End) -> bool:
        """An AMQP 1.0 source is told to discard what is rejected, and a quorum queue may count the deliveries."""
        # It may still hold messages. Over AMQP this look would take a right that other bridges do not need.
        if management.get("queues", self._intake.name):
            return True
        if isinstance(source, Queue) and not self._is_quorum(management, source):
            return False
        arguments = queue_type_arguments(isinstance(source, Queue) or self.broker.address.replicated)
        with self._intake.connect() as connection:
            connection.call("queue_declare", queue=self._intake.name, durable=True, arguments=arguments)
        return True

    def _is_quorum(self, management: Management, source: Queue) -> bool:
        if source.broker.name == self.broker.name:  # there the worker's login need not be allowed to read it
            return bool(management.find("queues", source.name)["type"] == "quorum")
        with source.connect() as connection:
            return kind_of(connection, source.name) in ("quorum", "classic or quorum")

    def _keys(self, side: str, end: End, **instead: str) -> Record:
        keys: Record
        if isinstance(end, Address):
            keys = {"protocol": "amqp10", "uri": end.uri, "address": end.name}
        else:
            keys = {"protocol": "amqp091", "uri": self.uris_of(end.broker), **(instead or {"queue": end.name})}
        return {f"{side}-{key.replace('_', '-')}": value for key, value in keys.items()}

    def _target_keys(self, target: End) -> Record:
        """A queue is fed through an inlet: an exchange that the broker deletes with it.

        Publishing to a missing exchange is an error, so the shovel then stops and its messages stay in the source.
        """
        if isinstance(target, Address):
            return self._keys("dest", target)
        inlet = f"{OWN_PREFIX}inlet.{secrets.token_hex(12)}"
        with target.connect() as connection:
            try:
                # Not durable, since it must not outlast a queue that is not.
                connection.call("exchange_declare", exchange=inlet, exchange_type="fanout", auto_delete=True)
                self._inlets[inlet] = target
                connection.call("queue_bind", queue=target.name, exchange=inlet, routing_key="")
            except Refused as refusal:
                if refusal.code != ACCESS_REFUSED:
                    raise
                self.ctx.log.warning("messages would be lost if %r were deleted now: %s", target.name, refusal)
                return self._keys("dest", target)
        return self._keys("dest", target, exchange=inlet, exchange_key=target.name)

    def _read_counters(self, management: Management) -> Reading:
        queue = management.get("queues", self._route[-2].name) or {}
        acknowledged = queue.get("message_stats", {}).get("ack", 0)
        return Reading(time.monotonic(), queue.get("messages", 0), acknowledged, queue.get("consumers", 0))

    def _ask_statistics(self, management: Management, waiting: int) -> str | None:
        """They lag, so bad news counts only once they show that the shovel has gone, or have had time to."""
        if not (progress := self._progress):
            if waiting:
                raise Fail(f"{self.broker} keeps no statistics")
            return None
        consumers = progress.last.consumers
        deadline = time.monotonic() + (_LONGEST_LAG_SECONDS if consumers else _USUAL_LAG_SECONDS)
        while progress.is_stuck(waiting):
            if progress.last.consumers < consumers or time.monotonic() > deadline:
                return "it is full or blocked; make room in it, and see its broker's log"
            time.sleep(_STATISTICS_POLL_SECONDS)
            progress.note(self._read_counters(management))
        return None


def _check_queues(ends: list[End]) -> None:
    for end in ends:
        if isinstance(end, Queue):
            with end.connect() as connection:
                connection.depth(end.name)


def _state_of(record: Record) -> str:
    # `flow` is a running shovel that its target is slowing down.
    state = "running" if record["state"] == "flow" else record["state"]
    return f"{state}: {record['reason']}" if record.get("reason") else str(state)


def _depth_at_rest(connection: Connection, queue: str) -> int:
    """Once the shovel has given back what it held."""
    deadline = time.monotonic() + _REQUEUE_SECONDS
    while (depth := connection.depth(queue)).consumers and time.monotonic() < deadline:
        time.sleep(_POLL_SECONDS)
    return depth.messages


def _try_next_message(connection: Connection, source: str, target: Queue) -> str | None:
    """Carry one more message, if any waits, and tell why that fails. Only so can a client tell a full queue."""
    if not (message := connection.get(connection.open_channel(), source)):
        return None
    taken, problem = _offer(message, target)
    if taken:
        connection.ack(message)
    return problem


def _offer(message: Message, target: Queue) -> tuple[bool, str | None]:
    """Whether the target took the message, and why not. A full one that is being worked off is no problem."""
    deadline = time.monotonic() + _ROOM_SECONDS
    try:
        with Connection(target.broker, lambda: True) as connection:
            forwarder, before = Forwarder(connection, target.name), connection.depth(target.name).messages
            while error := forwarder.send([message])[1]:
                if 0 < connection.depth(target.name).messages < before:
                    return False, None
                if time.monotonic() > deadline:
                    raise error
                time.sleep(_POLL_SECONDS)
    except BrokerError as error:
        if "ACCESS_REFUSED" in str(error):  # the shovel may have another login
            raise
        return False, str(error)
    return True, None

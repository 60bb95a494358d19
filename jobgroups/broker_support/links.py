"""Windows that keep a shovel or a federation link running on a broker."""

import time
from abc import ABC, abstractmethod
from datetime import timedelta
from typing import ClassVar
from urllib.parse import quote

from pydantic import BaseModel

from ...broker.topology import NOT_FOUND
from ...workers import Context, Fail
from ..support.fields import Duration
from .brokers import OWN_BROKER, OWN_PREFIX, Broker, find_broker
from .management import Management, Record, without_logins
from .queues import BrokerError, Connection, Refused

_WATCH_SECONDS = 5.0


class LinkTable(BaseModel):
    """What every link has in the worker's configuration."""

    broker: str = OWN_BROKER  # the one that runs the link
    connect_within: Duration = timedelta(seconds=30)


class Link(ABC):
    resource: ClassVar[str]
    plugins: ClassVar[str]

    def __init__(self, ctx: Context, kind: str, name: str, table: LinkTable) -> None:
        self.ctx = ctx
        self.name = f"{OWN_PREFIX}{kind}.{ctx.tenant}.{name}"
        self.broker = find_broker(table.broker, ctx.tenant)
        self._connect_within = table.connect_within.total_seconds()
        self._loss: str | None = None

    @abstractmethod
    def create(self, management: Management) -> None:
        """Check both ends and set the link up. It may be there already, from a worker that died."""

    @abstractmethod
    def remove(self, management: Management) -> None: ...

    @abstractmethod
    def state_in(self, record: Record) -> str | None:
        """The state, if this record of the broker's list is about this link."""

    def missing_end(self) -> str | None:
        """What is gone, if the link would run on without it."""
        return None

    def hold_open(self) -> str:
        """Run the link until the window closes."""
        with Management(self.broker) as management:
            self._state(management)  # names the plugins, if they are off, before anything is set up
            try:
                self.create(management)
                state = self._await_running(management)
                if state == "running":
                    state = self._watch(management)
            finally:
                try:
                    self.remove(management)
                except BrokerError as error:
                    self.ctx.log.warning("the link stays until the broker answers again: %s", error)
        if self._loss:
            raise Fail(f"{self.name} ran while one of its queues was gone, so messages may be lost: {self._loss}")
        if state != "running":
            raise Fail(f"{self.name} was not running when the window closed ({state}), so messages may still wait")
        return f"{self.name} was open"

    def close(self) -> None:
        with Management(self.broker) as management:
            self.remove(management)

    def uris_of(self, broker: Broker) -> list[str]:
        """How the link reaches a broker. To its own it needs no network, and so no password is stored."""
        if broker.name == self.broker.name:
            return [f"amqp:///{quote(broker.virtual_host, safe='')}"]
        return broker.link_urls

    def _state(self, management: Management) -> str | None:
        states = [self.state_in(record) for record in management.require(self.resource, self.plugins)]
        return next((without_logins(state) for state in states if state), None)

    def _await_running(self, management: Management) -> str:
        """Give the state, which is `running` unless the window has closed first."""
        deadline, last = time.monotonic() + self._connect_within, "not started"
        while (state := self._state(management)) != "running":
            last = state if state and (state != "starting" or last == "not started") else last
            if time.monotonic() > deadline:
                raise BrokerError(
                    f"{self.name} did not connect in {self._connect_within:g} s ({last}); check that {self.broker} can "
                    "reach the other end with that login, and see its log. RabbitMQ 3 speaks AMQP 1.0 only with the "
                    "plugin rabbitmq_amqp1_0"
                )
            if self.ctx.wait_for_stop(0.1):
                return self._state(management) or last
        self.ctx.log.info("%s is running", self.name)
        return state

    def _watch(self, management: Management) -> str:
        """Log trouble until the window closes, since the broker reconnects a link by itself. Give the last state."""
        last: str | None = "running"
        while not self.ctx.wait_for_stop(_WATCH_SECONDS):
            try:
                state = self._look(management)
                if state is None:
                    # The worker that had this window before may have closed the link late.
                    self.create(management)
            except (BrokerError, Fail) as error:
                state = f"in an unknown state: {error}"
            if state != last:
                self.ctx.log.warning("%s is %s", self.name, state or "gone, and was set up again")
                last = state
        return self._look(management) or "gone"

    def _look(self, management: Management) -> str | None:
        """Give the state. A link that has lost an end is removed, and set up again once that end is back."""
        state = self._state(management)
        if state == "running" and (missing := self.missing_end()):
            self._loss = missing
            self.remove(management)
            return f"stopped: {missing}"
        return state


class Shovel(Link):
    resource = "shovels"
    plugins = "rabbitmq_shovel rabbitmq_shovel_management"

    @abstractmethod
    def ends(self) -> Record:
        """The `src-` and `dest-` keys of the shovel's definition. Fails if a queue is missing."""

    def missing_end(self) -> str | None:
        """A shovel whose target is deleted goes on running, and throws away every message that it takes."""
        try:
            self.ends()
        except Refused as refusal:
            return str(refusal) if refusal.code == NOT_FOUND else None
        except BrokerError:  # that the worker cannot reach a broker says nothing of the shovel
            return None
        return None

    def queue_end(self, side: str, broker_name: str, queue: str) -> Record:
        broker = find_broker(broker_name, self.ctx.tenant)
        with Connection(broker) as connection:
            connection.depth(queue)  # the shovel would create a missing queue, which hides a misspelt name
        return {f"{side}-protocol": "amqp091", f"{side}-uri": self.uris_of(broker), f"{side}-queue": queue}

    def create(self, management: Management) -> None:
        definition = self.ends() | {"ack-mode": "on-confirm", "reconnect-delay": 5}
        management.put("parameters/shovel", self.name, {"value": definition})

    def remove(self, management: Management) -> None:
        management.delete("parameters/shovel", self.name)

    def state_in(self, record: Record) -> str | None:
        if record.get("name") != self.name:
            return None
        # `flow` is a running shovel that its target is slowing down.
        state = "running" if record["state"] == "flow" else record["state"]
        return f"{state}: {record['reason']}" if record.get("reason") else str(state)

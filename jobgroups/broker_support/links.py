"""Windows that keep a shovel or a federation link running on a broker."""

import time
from abc import ABC, abstractmethod
from datetime import timedelta
from typing import ClassVar
from urllib.parse import quote

from pydantic import BaseModel

from ...workers import Context, Fail
from ..support.fields import Duration
from .brokers import OWN_BROKER, OWN_PREFIX, Broker, find_broker
from .management import Management, Record, without_logins
from .queues import BrokerError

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

    @abstractmethod
    def create(self, management: Management) -> None:
        """Check both ends and set the link up. It may be there already, from a worker that died."""

    @abstractmethod
    def remove(self, management: Management) -> None: ...

    @abstractmethod
    def state_in(self, records: list[Record]) -> str | None:
        """The state, if the broker's list has this link."""

    def examine(self, management: Management, state: str) -> str | None:
        """Look beyond the state that the broker tells, and give the true one. With None the link is set up again."""
        return state

    def verify(self, management: Management) -> None:  # noqa: B027
        """After the link is removed: fail if it ran without doing its work."""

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
            if state != "running":
                raise Fail(f"{self.name} was not running when the window closed ({state}), so messages may still wait")
            self.verify(management)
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
        state = self.state_in(management.require(self.resource, self.plugins))
        return state and without_logins(state)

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
        state = self._state(management)
        return state and self.examine(management, state)

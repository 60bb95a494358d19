"""The `routing` group: a federation link, which feeds a queue or exchange from its namesake on another broker."""

from typing import Annotated, Self

from pydantic import Field, model_validator

from ..workers import Context, Fail, JobGroup
from .broker_support.brokers import QueueName, find_broker, refuse_own
from .broker_support.links import Link, LinkTable
from .broker_support.management import Management, Record, Subject
from .broker_support.queues import Connection
from .broker_support.windows import WINDOW_GRACE
from .support.configuration import named

routing = JobGroup("routing", "Connect brokers by federation")

_PREFETCH = 1000  # RabbitMQ's default for a link

ConnectorName = Annotated[str, Field(description="A [connectors.NAME] table on the worker")]


class _Table(LinkTable):
    upstream: str
    queue: QueueName | None = None
    exchange: QueueName | None = None

    @model_validator(mode="after")
    def _is_one_link(self) -> Self:
        if (self.queue is None) == (self.exchange is None):
            raise ValueError("give either `queue` or `exchange`")
        if self.upstream == self.broker:
            raise ValueError("`upstream` must name another broker")
        return self


class _Connector(Link):
    resource = "federation-links"
    plugins = "rabbitmq_federation rabbitmq_federation_management"

    def __init__(self, ctx: Context, name: str) -> None:
        self._table = named("connectors", name, _Table, ctx.tenant)
        super().__init__(ctx, "connector", name, self._table)
        self._confirmed = self._published_then = 0

    def create(self, management: Management) -> None:
        subject: Subject = "queues" if self._table.queue else "exchanges"
        name = self._table.queue or self._table.exchange or ""
        refuse_own(name)
        upstream = find_broker(self._table.upstream, self.ctx.tenant)
        with Connection(upstream) as connection:
            connection.call(f"{subject[:-1]}_declare", **{subject[:-1]: name}, passive=True)
        policy = management.policy_of(management.find(subject, name))
        resumed = policy["name"] == self.name
        if not resumed and any(key.startswith("federation-upstream") for key in policy["definition"]):
            raise Fail(f"{name!r} is already federated, by the policy {policy['name']!r}; remove one of the two")
        # An exchange's messages wait in a queue upstream. By default, closing the link would delete it with them.
        value = {"uri": self.uris_of(upstream), "ack-mode": "on-confirm", "resource-cleanup-mode": "never"}
        management.put("parameters/federation-upstream", self.name, {"value": value})
        if not resumed:
            management.overlay(self.name, subject, name, policy, {"federation-upstream": self.name})

    def remove(self, management: Management) -> None:
        management.delete("policies", self.name)
        management.delete("parameters/federation-upstream", self.name)

    def state_in(self, records: list[Record]) -> str | None:
        if not (record := next((each for each in records if each.get("upstream") == self.name), None)):
            return None
        if record["status"] == "running" and self._is_rejected(record.get("local_channel") or {}):
            return "held up by a queue here that is full and rejects its messages; make room in it"
        return f"{record['status']}: {record['error']}" if record.get("error") else str(record["status"])

    def _is_rejected(self, channel: Record) -> bool:
        """Whether the link has published more than it can hold since a message was last confirmed."""
        counters = channel.get("message_stats", {})
        published, confirmed = counters.get("publish", 0), counters.get("confirm", 0)
        if confirmed != self._confirmed or published < self._published_then:
            self._confirmed, self._published_then = confirmed, published
        return bool(published - self._published_then > _PREFETCH)


@routing.job(window=True, stop_grace=WINDOW_GRACE)
def connector(ctx: Context, name: ConnectorName) -> str:
    """Keep a federation link to another broker for as long as the window is open."""
    return _Connector(ctx, name).hold_open()


@connector.on_close
def _close(ctx: Context, name: ConnectorName) -> None:
    _Connector(ctx, name).close()

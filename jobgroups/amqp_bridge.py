"""The `amqp-bridge` group: a shovel between two queues, over AMQP 0-9-1."""

from typing import Annotated, Self

from pydantic import Field, model_validator

from ..workers import Context, Fail, JobGroup
from .broker_support.brokers import OWN_BROKER, QueueName, find_broker
from .broker_support.links import LinkTable
from .broker_support.shovels import End, Queue, Shovel
from .broker_support.windows import WINDOW_GRACE
from .support.configuration import named

amqp_bridge = JobGroup("amqp-bridge", "Carry messages between AMQP 0-9-1 brokers")

BridgeName = Annotated[str, Field(description="An [amqp-bridges.NAME] table on the worker")]


class _Table(LinkTable):
    source: QueueName
    target: QueueName
    source_broker: str = OWN_BROKER
    target_broker: str = OWN_BROKER

    @model_validator(mode="after")
    def _leads_elsewhere(self) -> Self:
        if (self.source, self.source_broker) == (self.target, self.target_broker):
            raise ValueError("the source and the target are one queue; set `source_broker` or `target_broker`")
        return self


class _Bridge(Shovel):
    def __init__(self, ctx: Context, name: str) -> None:
        self._table = named("amqp-bridges", name, _Table, ctx.tenant)
        super().__init__(ctx, "amqp-bridge", name, self._table)

    def ends(self) -> tuple[End, End]:
        table = self._table
        here, there = (find_broker(name, self.ctx.tenant) for name in (table.source_broker, table.target_broker))
        if table.source == table.target and here.url == there.url:
            raise Fail(f"{here} and {there} have one URL, so the source and the target are one queue; correct either")
        return Queue(here, table.source), Queue(there, table.target)


@amqp_bridge.job(window=True, stop_grace=WINDOW_GRACE)
def bridge(ctx: Context, name: BridgeName) -> str:
    """Carry a queue's messages to another queue for as long as the window is open."""
    return _Bridge(ctx, name).hold_open()


@bridge.on_close
def _close(ctx: Context, name: BridgeName) -> None:
    _Bridge(ctx, name).close()

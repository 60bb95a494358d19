"""The `jms-bridge` group: a shovel to or from a JMS broker, over AMQP 1.0."""

from typing import Annotated, Literal
from urllib.parse import urlsplit

from pydantic import Field

from ..workers import Context, JobGroup
from .broker_support.brokers import AmqpUrl, QueueName
from .broker_support.links import LinkTable
from .broker_support.shovels import Address, End, Queue, Shovel
from .broker_support.windows import WINDOW_GRACE
from .support.configuration import named

jms_bridge = JobGroup("jms-bridge", "Carry messages to or from a JMS broker that speaks AMQP 1.0")

BridgeName = Annotated[str, Field(description="A [jms-bridges.NAME] table on the worker")]


class _Table(LinkTable):
    direction: Literal["outbound", "inbound"]
    queue: QueueName
    url: AmqpUrl
    address: Annotated[str, Field(min_length=1)]


class _Bridge(Shovel):
    def __init__(self, ctx: Context, name: str) -> None:
        self._table = named("jms-bridges", name, _Table, ctx.tenant)
        super().__init__(ctx, "jms-bridge", name, self._table)

    def ends(self) -> tuple[End, End]:
        near = Queue(self.broker, self._table.queue)
        far = Address(_with_login(self._table.url.get_secret_value()), self._table.address)
        return (near, far) if self._table.direction == "outbound" else (far, near)


def _with_login(url: str) -> str:
    """The shovel ignores a URL's user and password unless it is also told how to present them."""
    parts = urlsplit(url)
    if not parts.username or "sasl=" in parts.query:
        return url
    return parts._replace(query=f"{parts.query}&sasl=plain".lstrip("&")).geturl()


@jms_bridge.job(window=True, stop_grace=WINDOW_GRACE)
def bridge(ctx: Context, name: BridgeName) -> str:
    """Carry messages between a queue and a JMS destination for as long as the window is open."""
    return _Bridge(ctx, name).hold_open()


@bridge.on_close
def _close(ctx: Context, name: BridgeName) -> None:
    _Bridge(ctx, name).close()

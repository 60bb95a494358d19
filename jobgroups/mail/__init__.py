"""The `mail` job group: windows that carry a queue's messages to an SMTP server, and a mailbox's mail to a queue."""

from typing import Annotated

from pydantic import Field

from ...workers import Context, JobGroup
from ..broker_support.queues import connect
from ..broker_support.windows import WINDOW_GRACE, WINDOW_RETRIES
from ..support.configuration import named
from .receiving import Inbound, receive_until_stopped
from .sending import Outbound, send_until_stopped

mail = JobGroup("mail", "Bridges between queues and mail servers")


@mail.job(window=True, retries=WINDOW_RETRIES, stop_grace=WINDOW_GRACE)
def outbound(
    ctx: Context, name: Annotated[str, Field(description="A [mail-outbound.NAME] table on the worker")]
) -> dict[str, int]:
    """Send each message of a queue as a mail."""
    bridge = named("mail-outbound", name, Outbound, ctx.tenant)
    with connect(bridge.broker, ctx.tenant, lambda: ctx.stopping) as connection:
        return send_until_stopped(ctx, bridge, connection)


@mail.job(window=True, retries=WINDOW_RETRIES, stop_grace=WINDOW_GRACE)
def inbound(
    ctx: Context, name: Annotated[str, Field(description="A [mail-inbound.NAME] table on the worker")]
) -> dict[str, int]:
    """Put each unread mail of a mailbox into a queue."""
    bridge = named("mail-inbound", name, Inbound, ctx.tenant)
    with connect(bridge.broker, ctx.tenant, lambda: ctx.stopping) as connection:
        return receive_until_stopped(ctx, bridge, connection)

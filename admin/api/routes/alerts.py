"""Routes for the inbox, and for the channels that alerts are sent to."""

from typing import Annotated

from msgspec import Meta
from pydantic import Field

from ....broker.messages import Count
from ....config import answers as a
from ....config.enqueues import Name, Text
from ....scheduler.views.paging import whole
from ..access import Admin, Caller, Operating, Viewer
from ..bodies import Fields
from ..instants import read_instant
from ..routing import Cursor, Limit, Router

router = Router("alerts")

AlertId = Annotated[int, Field(ge=0, lt=2**53)]


class Seen(Fields):
    """`seen` is the `last_at` that you were shown. Runs that joined later are not settled, and keep the alert open."""

    seen: Text | None = None


class DismissRequest(Seen):
    """Without `ids`, every open alert. One unknown id refuses them all. `seen` is the latest `last_at` you read."""

    ids: Annotated[list[Count], Meta(max_length=10_000)] | None = None


@router.get("/alerts")
async def list_alerts(
    caller: Viewer, closed: bool = False, limit: Limit = 100, cursor: Cursor = None
) -> a.Page[a.Alert]:
    """The open ones, newest first. With `closed`, also those that recovered or were dismissed."""
    return await caller.reader.alerts(closed=closed, limit=limit, cursor=cursor)


@router.get("/alerts/{id}")
async def get_alert(caller: Viewer, id: AlertId) -> a.Alert:
    return await caller.reader.alert(id)


@router.get("/alerts/{id}/runs")
async def list_alert_runs(caller: Viewer, id: AlertId, limit: Limit = 100, cursor: Cursor = None) -> a.Page[a.Run]:
    """The runs that keep it open, newest first."""
    return await caller.reader.alert_runs(id, limit=limit, cursor=cursor)


@router.post("/alerts/{id}/dismiss")
async def dismiss_alert(caller: Operating, id: AlertId, body: Seen) -> a.Dismissed:
    """Close it and settle its runs, whose work then stays undone. A repeat brings it back."""
    return await _dismiss(caller, [id], body)


@router.post("/alerts/dismiss")
async def dismiss_alerts(caller: Operating, body: DismissRequest) -> a.Dismissed:
    """Close several, and settle their runs. An alert whose lost run holds other work back stays open."""
    return await _dismiss(caller, body.ids, body)


async def _dismiss(caller: Caller, ids: list[int] | None, body: Seen) -> a.Dismissed:
    seen = None if body.seen is None else read_instant("seen", body.seen, caller.scheduler.now())
    return await caller.reader.dismiss(ids, seen=seen)


class ChannelRequest(Fields):
    """The URL is one of Apprise's."""

    url: str  # the scheduler checks its length and its characters


class NewChannel(ChannelRequest):
    """A `default` channel gets the alerts of schedules that name none."""

    name: Name
    default: bool = False


@router.get("/channels")
async def list_channels(caller: Viewer) -> a.Page[a.Channel]:
    """Their URLs hold secrets, and are not shown."""
    return whole(await caller.channels.list())


@router.post("/channels", status_code=204)
async def create_channel(caller: Admin, body: NewChannel) -> None:
    """A name that is taken is refused."""
    await caller.channels.set(body.name, body.url, new=True)
    if body.default:
        await caller.channels.set_default(body.name, True)


@router.put("/channels/{name}", status_code=204)
async def set_channel(caller: Admin, name: str, body: ChannelRequest) -> None:
    await caller.channels.set(name, body.url)


@router.delete("/channels/{name}", status_code=204)
async def delete_channel(caller: Admin, name: str) -> None:
    """It also stops being a default."""
    await caller.channels.delete(name)


@router.put("/channels/{name}/default", status_code=204)
async def add_default_channel(caller: Admin, name: str) -> None:
    """Add it to the tenant's default channels, and leave the others as they are."""
    await caller.channels.set_default(name, True)


@router.delete("/channels/{name}/default", status_code=204)
async def remove_default_channel(caller: Admin, name: str) -> None:
    await caller.channels.set_default(name, False)


@router.post("/channels/{name}/test", status_code=204)
async def test_channel(caller: Admin, name: str) -> None:
    """Send it a notice now."""
    await caller.channels.test(name)

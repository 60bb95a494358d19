"""Routes for the registry, health, alerts and their channels, and the audit trail."""

from typing import Annotated

from fastapi import Path

from ...config import answers as a
from ...scheduler import NotFound
from ...scheduler.notices import Channels
from ...scheduler.views.paging import whole
from .access import Admin, Caller, Operating, SystemAdmin, Viewer
from .bodies import Fields, Name, Text
from .routing import Cursor, Filter, Limit, Router

router = Router("fabric")


class TieRequest(Fields):
    """With null, any broker user may register the group."""

    broker_user: Name | None


class ChannelRequest(Fields):
    """The URL is one of Apprise's."""

    url: Text


@router.get("/jobs")
async def list_jobs(caller: Viewer) -> a.Page[a.Job]:
    return whole(await caller.reader.jobs())


@router.get("/jobs/{name:path}")
async def get_job(caller: Viewer, name: str) -> a.Job:
    """The name is group/job."""
    return await caller.reader.job(name)


@router.get("/groups")
async def list_groups(caller: Viewer) -> a.Page[a.Group]:
    return whole(await caller.reader.groups())


@router.put("/groups/{name}")
async def tie_group(caller: SystemAdmin, name: str, body: TieRequest) -> a.Group:
    """From now on only this broker user may register the group. It need not exist yet."""
    await caller.operator.tie_group(name, body.broker_user or None)
    for group in await caller.reader.groups():
        if group["name"] == name:
            return group
    raise NotFound(f"there is no job group {name!r}")


@router.get("/workers")
async def list_workers(caller: Viewer, gone: bool = False) -> a.Page[a.Worker]:
    """With `gone`, also the latest of those that have left or were lost."""
    return whole(await caller.reader.workers(gone=gone))


@router.get("/status")
async def status(caller: Viewer) -> a.Status:
    return await caller.reader.status()


@router.get("/overview")
async def overview(caller: Viewer) -> a.Overview:
    """The runs of the last 24 hours and the firings of the next, by the hour."""
    return await caller.reader.overview()


@router.get("/alerts")
async def list_alerts(
    caller: Viewer, closed: bool = False, limit: Limit = 100, cursor: Cursor = None
) -> a.Page[a.Alert]:
    """The open ones, newest first. With `closed`, also those that recovered or were dismissed."""
    return await caller.reader.alerts(closed=closed, limit=limit, cursor=cursor)


@router.post("/alerts/{id}/dismiss")
async def dismiss_alert(caller: Operating, id: Annotated[int, Path(ge=0, lt=2**53)]) -> a.Dismissed:
    """A repeat brings it back."""
    return await caller.reader.dismiss(id)


@router.post("/alerts/dismiss")
async def dismiss_all_alerts(caller: Operating) -> a.Dismissed:
    return await caller.reader.dismiss(None)


@router.get("/audit")
async def audit(
    caller: Viewer,
    subject: Filter = None,
    actor: Filter = None,
    action: Filter = None,
    limit: Limit = 100,
    cursor: Cursor = None,
) -> a.Page[a.AuditEntry]:
    """Who changed what, newest first."""
    return await caller.reader.audit(subject=subject, actor=actor, action=action, limit=limit, cursor=cursor)


def _channels(caller: Caller) -> Channels:
    return Channels(caller.scheduler, caller.tenant, caller.actor)


@router.get("/channels")
async def list_channels(caller: Viewer) -> a.Page[a.Channel]:
    """Their URLs hold secrets, and are not shown."""
    return whole(await _channels(caller).list())


@router.put("/channels/{name}", status_code=204)
async def set_channel(caller: Admin, name: str, body: ChannelRequest) -> None:
    await _channels(caller).set(name, body.url)


@router.delete("/channels/{name}", status_code=204)
async def delete_channel(caller: Admin, name: str) -> None:
    await _channels(caller).delete(name)


@router.post("/channels/{name}/test", status_code=204)
async def test_channel(caller: Admin, name: str) -> None:
    """Send it a notice now."""
    await _channels(caller).test(name)

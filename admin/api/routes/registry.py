"""Routes for jobs, their groups and the workers that offer them."""

from ....config import answers as a
from ....config.enqueues import Name
from ....scheduler import NotFound
from ....scheduler.views.changes import show_removed
from ....scheduler.views.paging import whole
from ..access import ScopedViewer, SystemAdmin, Viewer
from ..bodies import Fields
from ..routing import Router

router = Router("registry")


class TieRequest(Fields):
    """With null, any broker user may register the group."""

    broker_user: Name | None


@router.get("/jobs")
async def list_jobs(caller: ScopedViewer) -> a.Page[a.Job]:
    return whole(await caller.reader.jobs())


@router.get("/jobs/{name:.+}")
async def get_job(caller: ScopedViewer, name: str) -> a.Job:
    """The name is group/job."""
    return await caller.reader.job(name)


@router.delete("/jobs/{name:.+}")
async def remove_job(caller: SystemAdmin, name: str) -> a.RemovedJob:
    """Forget a job that no worker offers, with its default schedule in every tenant."""
    return show_removed(name, await caller.operator.remove_job(name))


@router.get("/groups")
async def list_groups(caller: ScopedViewer) -> a.Page[a.Group]:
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

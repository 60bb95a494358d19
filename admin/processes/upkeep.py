"""The worker within `serve` that hosts the `store` job group."""

import asyncio
import logging
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from ... import jobgroups
from ...broker import Bus
from ...config import Settings
from ...workers import PluginError, RegistrationRefused, Worker

log = logging.getLogger(__name__)


@asynccontextmanager
async def hosting_store(bus: Bus, settings: Settings) -> AsyncIterator[None]:
    """It is a worker of its own, since it is told the database's address, and nothing waits for it to start."""
    env = {"JOBFABRIC_DATABASE_URL": settings.store_url, "JOBFABRIC_BACKUP_DIR": str(settings.backup_folder)}
    worker = Worker(bus, [f"{jobgroups.__name__}.store"], processes=1, drain=0, env=env)

    async def work() -> None:
        try:
            await worker.start()
            await worker.wait()
        except (PluginError, RegistrationRefused, OSError) as error:
            log.error("this process will run no backups and no retention: %s", error)

    task = asyncio.create_task(work())
    try:
        yield
    finally:
        task.cancel()
        await asyncio.wait([task])
        await worker.stop()

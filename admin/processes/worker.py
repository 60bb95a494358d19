"""A worker, by itself or within `serve`. Nothing here may import the scheduler or the web stack."""

import asyncio
import logging
import math
from collections.abc import AsyncIterator, Mapping, Sequence
from contextlib import asynccontextmanager, nullcontext, suppress
from dataclasses import asdict, dataclass, field, replace
from functools import partial
from typing import TYPE_CHECKING, TypeAlias

from ... import jobgroups
from ...broker import Bus, create_bus
from ...config import Settings
from ...workers import PluginError, RegistrationRefused, Worker
from .probes import Probes
from .startup import tune_garbage_collector

if TYPE_CHECKING:
    from .reloading import ReloadingWorker

RunningWorker: TypeAlias = "Worker | ReloadingWorker"

log = logging.getLogger(__name__)

REGISTRATION_SECONDS = 5.0  # before saying that no scheduler has answered
STORE_MODULE = f"{jobgroups.__name__}.store"
STORE_SOURCES = {"store", STORE_MODULE}


@dataclass(frozen=True)
class WorkerOptions:
    """The arguments of `Worker` that do not come from the settings, and whether to follow changes to its code."""

    sources: Sequence[str]
    processes: int | None = None
    labels: Sequence[str] = ()
    drain: float | None = None
    concurrency: int | None = None
    memory_limit: int | None = None
    env: Mapping[str, str] = field(default_factory=dict)
    reload: bool = False


async def work(settings: Settings, options: WorkerOptions, *, answer_probes: bool) -> None:
    if not settings.broker_url:
        raise ValueError(
            "a worker of its own needs a broker; set JOBFABRIC_BROKER_URL to the one that the scheduler uses, "
            f"or run both in one process with `jobfabric serve --jobs {options.sources[0]}`"
        )
    tune_garbage_collector()  # now, since it would hold up the first starts
    probes = Probes()
    listening = probes.listening(settings) if answer_probes else nullcontext()
    async with listening, open_bus(settings) as bus, registered_worker(bus, settings, options) as worker:
        with probes.taking_work(bus):
            await worker.wait()


@asynccontextmanager
async def open_bus(settings: Settings) -> AsyncIterator[Bus]:
    bus = create_bus(settings.broker_url)
    try:
        await bus.open()
        yield bus
    finally:
        await bus.close()


@asynccontextmanager
async def registered_worker(bus: Bus, settings: Settings, options: WorkerOptions) -> AsyncIterator[RunningWorker]:
    """Entered once a scheduler knows the worker's jobs. Leaving drains it."""
    if STORE_SOURCES.intersection(options.sources):
        options = replace(options, env={**store_environment(settings), **options.env})
    if options.reload:  # Python's cache overlooks an edit that keeps a file's size and comes within the same second
        options = replace(options, env={"PYTHONDONTWRITEBYTECODE": "1", **options.env})
    arguments = {key: value for key, value in asdict(options).items() if key != "reload"}
    create = partial(Worker, bus, secrets_dir=settings.secrets_dir, **arguments)
    running: RunningWorker = (worker := create())
    await worker.start()
    try:
        await _wait_until_registered(worker)
        groups = ", ".join(group.name for group in worker.groups)
        log.info("worker %s is registered, with the job groups %s", worker.session, groups)
        if options.reload:
            from .reloading import ReloadingWorker

            running = ReloadingWorker(worker, create, options.sources)
        yield running
    finally:
        await drain(running)


async def _wait_until_registered(worker: Worker) -> None:
    question = "waiting for a scheduler; is `jobfabric serve` running on the same broker and virtual host?"
    warning = asyncio.get_running_loop().call_later(REGISTRATION_SECONDS, log.warning, question)
    try:
        await worker.wait_until_registered()
    finally:
        warning.cancel()


async def drain(*workers: RunningWorker) -> None:
    """Stop the workers side by side, so that their drain times do not add up."""
    if all(worker.ended for worker in workers):
        return
    seconds = max(worker.drain for worker in workers)
    limit = "as long as they need" if seconds == math.inf else f"{seconds:g}s"
    log.info("draining: running jobs have %s to end; a second signal hurries", limit)
    while True:
        with suppress(asyncio.CancelledError):  # another signal: stopping them again hurries them
            await asyncio.gather(*(worker.stop() for worker in workers))
            return


def store_environment(settings: Settings) -> dict[str, str]:
    """What the `store` group needs, and a worker's children are otherwise not given."""
    return {"JOBFABRIC_DATABASE_URL": settings.store_url, "JOBFABRIC_BACKUP_DIR": str(settings.backup_folder)}


@asynccontextmanager
async def hosting_store(bus: Bus, settings: Settings, drain: float) -> AsyncIterator[Worker]:
    """It is a worker of its own, since it is told the database's address, and nothing waits for it to start."""
    worker = Worker(bus, [STORE_MODULE], processes=1, drain=drain, env=store_environment(settings))

    async def work() -> None:
        try:
            await worker.start()
            await worker.wait()
        except (PluginError, RegistrationRefused, OSError) as error:
            log.error("this process will run no backups and no retention: %s", error)

    task = asyncio.create_task(work())
    try:
        yield worker
    finally:
        task.cancel()
        await asyncio.wait([task])
        await worker.stop()

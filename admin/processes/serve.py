"""The scheduler, the HTTP API and the console in one process, with a worker if asked."""

import asyncio
import fcntl
import logging
import sys
from collections.abc import AsyncIterator, Iterator, Sequence
from contextlib import AsyncExitStack, asynccontextmanager, contextmanager
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from ...config import DefinitionError, Settings, locate, redact_url
from ...config.files import default_source, is_file_here, read_sources
from ...config.home import TOKEN_FILE, own_key
from ...jobgroups.formats import FORMATS
from ...scheduler import DEFAULT_TENANT, SYSTEM_TENANT, Database, Keyring, Operator, Scheduler, StoreError
from ...scheduler.notices import PING_SECONDS, Notifier, ping
from ...scheduler.store.alerts import Alert
from ...scheduler.telemetry import exporting
from ...scheduler.tokens import People, create_sign_in_code, ensure_first_token
from ...scheduler.upkeep import back_up_before_upgrade
from ...scheduler.views.changes import show_saved
from ..api import STATE, HttpServer
from ..client.discovery import is_loopback, sign_in_link
from ..console import create_app
from .startup import check_port, tune_garbage_collector
from .worker import RunningWorker, WorkerOptions, drain, hosting_store, open_bus, registered_worker

log = logging.getLogger(__name__)

# Transactions run on threads, and each wait for the database gives up the interpreter. By default it would take
# five milliseconds to get it back from a busy event loop.
SWITCH_SECONDS = 0.0005
MIN_KEY_CHARS = 16


@dataclass(frozen=True)
class FilesToApply:
    paths: Sequence[str]
    source: str | None  # with none, each file is its own
    tenant: str | None = None


@dataclass(frozen=True)
class Fabric:
    """A started `serve`."""

    scheduler: Scheduler
    worker: "RunningWorker | None"
    url: str
    sign_in_link: str | None  # only where it listens on loopback: elsewhere its output is a log that others read

    async def wait(self) -> None:
        """For ever, unless its worker fails."""
        await (self.worker.wait() if self.worker else asyncio.Future())


async def serve(settings: Settings, jobs: WorkerOptions | None, files: FilesToApply | None, store_drain: float) -> None:
    async with started(settings, jobs, files, store_drain=store_drain) as fabric:
        if fabric.sign_in_link:
            print(f"Console: {fabric.sign_in_link} (signs in once; `jobfabric console` gives another)", flush=True)
        await fabric.wait()


@asynccontextmanager
async def started(
    settings: Settings,
    jobs: WorkerOptions | None,
    files: FilesToApply | None,
    *,
    store_drain: float | None = None,
    guest: bool = False,
) -> AsyncIterator[Fabric]:
    """The parts stop in the reverse of this order, but for the workers, which are drained while all else still runs.

    With `store_drain` it also hosts the `store` job group, whose jobs have that many seconds to end at a shutdown.
    A `guest` in another program's process leaves the interpreter's settings alone.
    """
    if not guest:
        sys.setswitchinterval(SWITCH_SECONDS)
    settings.home.mkdir(mode=0o700, parents=True, exist_ok=True)
    async with AsyncExitStack() as parts, AsyncExitStack() as workers:
        if not settings.broker_url:
            parts.enter_context(_sole_use_of(settings.home))
        check_port(settings)  # before anything has fired
        database = Database(settings.store_url)
        parts.push_async_callback(database.close)
        keyring = await asyncio.to_thread(_keyring, settings, on_sqlite=database.path is not None)
        bus = await parts.enter_async_context(open_bus(settings))
        no_backup = await asyncio.to_thread(_back_up_before_upgrade, settings)
        alone = not settings.broker_url and database.path is not None
        scheduler = Scheduler(
            database, bus, lease=settings.lease_seconds, formats=FORMATS, alone=alone, keyring=keyring
        )
        app = create_app(scheduler)
        if settings.oidc_issuer:
            app[STATE].people = People(scheduler, settings)
        await parts.enter_async_context(exporting(scheduler, app[STATE].metrics))
        await parts.enter_async_context(scheduler)
        await parts.enter_async_context(Notifier(scheduler))
        if no_backup:
            await scheduler.act(lambda turn: turn.alerts.append(no_backup))
        if settings.ping_url:
            scheduler.repeat(partial(ping, scheduler, settings.ping_url), PING_SECONDS)
        token = await ensure_first_token(scheduler, settings.home / TOKEN_FILE, settings.first_token)

        worker = await workers.enter_async_context(registered_worker(bus, settings, jobs)) if jobs else None
        if files:  # only now are the worker's jobs known, and with them which parameters are bad
            await _apply(scheduler, files)

        # Last, so that whoever sees it ready also finds its jobs and schedules.
        url = (await parts.enter_async_context(HttpServer(app, settings.host, settings.port))).url
        local = is_loopback(url) and not settings.first_token
        link = sign_in_link(url, await create_sign_in_code(scheduler, token)) if local else None
        if store_drain is not None:
            store_worker = await workers.enter_async_context(hosting_store(bus, settings, store_drain))
            workers.push_async_callback(drain, *filter(None, (worker, store_worker)))
        if not guest:
            tune_garbage_collector()
        broker = redact_url(settings.broker_url or "the in-process bus")
        log.info("serving at %s, on %s and %s", url, database.path or redact_url(database.url), broker)
        yield Fabric(scheduler, worker, url, link)


def _keyring(settings: Settings, *, on_sqlite: bool) -> Keyring:
    """On PostgreSQL no key is ever made, since every scheduler would make another."""
    if not (key := (settings.key or "").strip()):
        key = own_key(settings.home) if on_sqlite else ""
    elif len(key) < MIN_KEY_CHARS:
        raise ValueError(f"JOBFABRIC_KEY needs {MIN_KEY_CHARS} or more random characters; try `openssl rand -hex 32`")
    return Keyring(*filter(None, (key, (settings.old_key or "").strip()))) if key else Keyring()


def _back_up_before_upgrade(settings: Settings) -> Alert | None:
    """The upgrade goes ahead without one, since it is whole or changes nothing, and firings must not wait."""
    try:
        if file := back_up_before_upgrade(settings.store_url, settings.backup_folder):
            log.info("the database is about to be upgraded; it is backed up as %s", file)
    except (OSError, StoreError) as error:
        log.warning("%s", why := f"The database is upgraded with no backup: {error}")
        return Alert(SYSTEM_TENANT, "backup", "the backup before the upgrade", why)
    return None


@contextmanager
def _sole_use_of(home: Path) -> Iterator[None]:
    """With no broker between them, two schedulers would each take the other's worker for dead."""
    with (home / "serve.lock").open("w") as lock:
        try:
            fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            raise OSError(
                f"another `jobfabric serve` is already using {home}; stop it, or set JOBFABRIC_HOME to another folder"
            ) from None
        yield


async def _apply(scheduler: Scheduler, files: FilesToApply) -> None:
    keys, by_file = read_sources(*files.paths)
    operator = Operator(scheduler, files.tenant or DEFAULT_TENANT, "serve")
    try:
        saved = await operator.apply(
            keys, files.source or default_source(files.paths), files=None if files.source else by_file
        )
    except DefinitionError as error:
        raise ValueError(locate(error.problems, *files.paths)) from None
    shown = show_saved(saved)
    left = [each for each in shown["left"] if each["applied"] or not is_file_here(each["source"])]
    warnings = [each["sentence"] for each in shown["periods"]] + [each["sentence"] for each in left]
    for warning in (*locate(saved.warnings, *files.paths).splitlines(), *warnings):
        log.warning("%s", warning)
    for change in saved.changes:
        if change.renamed_from:
            log.info("renamed the schedule %s to %s", change.renamed_from, change.name)
    log.info("applied %s; calendars and schedules changed: %d", ", ".join(files.paths), len(saved.changes))

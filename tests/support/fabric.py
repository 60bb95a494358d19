"""A whole fabric inside the test's process: a scheduler, its HTTP server on a free port, and real workers.

    with Fabric(tmp_path, jobs=[PLUGIN]) as fabric:
        fabric.client.enqueue("shop/greet")

It runs on a thread of its own, so blocking clients, subprocesses and browsers can all use it.
"""

import asyncio
import threading
import time
from contextlib import AsyncExitStack
from pathlib import Path

from jobfabric.admin import Client
from jobfabric.admin.api import HttpServer, create_app
from jobfabric.broker import AmqpBus, MemoryBus
from jobfabric.scheduler import Database, Keyring, Scheduler
from jobfabric.scheduler.tokens import ensure_first_token
from jobfabric.workers.worker import Worker

DEADLINE = 60
KEY = "a key that all fabrics of the tests share"


class Clock:
    """Real time, which a test can move. Workers do not follow it closely, so use it without them."""

    def __init__(self, start=None):
        self._offset = 0.0 if start is None else start - time.time()

    def __call__(self):
        return time.time() + self._offset

    def set(self, instant):
        self._offset = instant - time.time()


class Fabric:
    """`client` is a system admin's. `make_app(scheduler)` may add pages to the API's app."""

    def __init__(self, home, *, jobs=(), database_url=None, broker_url=None, clock=None, lease=30, make_app=create_app):
        self.home = Path(home)
        self._jobs, self._broker_url, self._lease, self._make_app = jobs, broker_url, lease, make_app
        self._database = Database(database_url or f"sqlite:///{self.home / 'jobfabric.db'}", clock)
        self._memory_bus = MemoryBus()
        self._stack = AsyncExitStack()
        self._loop = asyncio.new_event_loop()
        self._thread = threading.Thread(target=self._loop.run_forever, daemon=True)

    def __enter__(self):
        self._thread.start()
        try:
            self.call(self._open())
            self.client = self.client_with(self.token)
            self.worker = self.start_worker(*self._jobs) if self._jobs else None
        except BaseException:
            self.__exit__()
            raise
        return self

    def __exit__(self, *_):
        try:
            self.call(self._stack.aclose())
        finally:
            self._loop.call_soon_threadsafe(self._loop.stop)
            self._thread.join(DEADLINE)
            self._loop.close()

    @property
    def env(self):
        """What a CLI process needs to find this fabric."""
        return {"JOBFABRIC_HOME": str(self.home), "JOBFABRIC_URL": self.url}

    def call(self, coroutine):
        """Await something on the fabric's own loop."""
        return asyncio.run_coroutine_threadsafe(coroutine, self._loop).result(DEADLINE)

    def client_with(self, token, tenant=None):
        return self._stack.enter_context(Client(self.url, token, tenant))

    def new_token(self, name, role, tenant="default"):
        return self.client_with(self.token, tenant).create_token(name, role)["token"]

    def start_worker(self, *jobs, **options):
        """Returns once its jobs are registered. Stop it early with `fabric.call(worker.stop())`."""

        async def start():
            worker = Worker(await self._bus(), jobs, **{"processes": 2, "drain": 0} | options)
            await worker.start()
            self._stack.push_async_callback(worker.stop)
            await worker.registered.wait()
            return worker

        return self.call(start())

    async def _bus(self):
        bus = AmqpBus(self._broker_url) if self._broker_url else self._memory_bus
        await bus.open()
        self._stack.push_async_callback(bus.close)
        return bus

    async def _open(self):
        enter = self._stack.enter_async_context
        self._stack.push_async_callback(self._database.close)
        self.scheduler = await enter(
            Scheduler(self._database, await self._bus(), lease=self._lease, keyring=Keyring(KEY))
        )
        self.token = await ensure_first_token(self.scheduler, self.home / "token")
        self.app = self._make_app(self.scheduler)
        self.url = (await enter(HttpServer(self.app, "127.0.0.1", 0))).url

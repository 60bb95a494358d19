"""All that a fabric shows its admin, as kept beside each release's databases."""

from contextlib import asynccontextmanager
from pathlib import Path

from jobfabric.admin import AsyncClient
from jobfabric.admin.api import HttpServer, create_app
from jobfabric.broker import MemoryBus
from jobfabric.broker.messages import JobSpec
from tests.scheduler.scripted import TEN, ScriptedFabric

DATABASES = Path(__file__).with_name("databases")
TOKEN = "the-release-fixtures-admin"
WRITTEN_AT = TEN + 5
JOBS = [
    JobSpec("j", parameters={"type": "object", "properties": {"limit": {"type": "integer"}}}),
    JobSpec("nightly", schedule={"job": "g/nightly", "when": "at 02:00", "zone": "Europe/Madrid", "priority": 1}),
]


@asynccontextmanager
async def opened(database_url, now):
    """A scripted fabric, and a client of its API."""
    bus = MemoryBus()
    await bus.open()
    fabric = ScriptedFabric(database_url, bus)
    fabric.now = now
    try:
        async with (
            fabric.scheduler,
            HttpServer(create_app(fabric.scheduler), "127.0.0.1", 0) as server,
            AsyncClient(server.url, TOKEN) as client,
        ):
            await fabric.settle()
            yield fabric, client
    finally:
        await bus.close()
        await fabric.database.close()


async def show(client):
    runs = await client.runs(limit=None)
    return {
        "tenants": await client.tenants(),
        "tokens": await client.tokens(),
        "jobs": await client.jobs(),
        "calendars": await client.calendars(),
        "schedules": {each["name"]: await client.schedule(each["name"]) for each in await client.schedules()},
        "runs": {run["id"]: await client.run(run["id"]) for run in runs},
        "logs": {run["id"]: (await client.logs(run["id"]))["parts"] for run in runs},
        "alerts": await client.alerts(closed=True),
        "audit": await client.audit(limit=None),
    }

"""Keeps a small fabric, on SQLite and PostgreSQL, with what it shows. Run it with `make release-fixture`."""

import asyncio
import json
import re
import sqlite3
import subprocess
from contextlib import closing
from importlib.metadata import version
from pathlib import Path
from tempfile import TemporaryDirectory

from jobfabric.broker.messages import LogPart, Update
from jobfabric.scheduler.tokens import ensure_first_token
from tests.release.showing import DATABASES, JOBS, TOKEN, WRITTEN_AT, opened, show
from tests.scheduler.scripted import START, TEN
from tests.support import services

ENDINGS = ["succeeded", "failed", "timed_out", "stopped", "skipped", "lost"]
DEFINITIONS = {
    "calendars": {
        "weekdays": {"type": "include", "weekdays": ["mon-fri"]},
        "bank-days": {"base": "weekdays", "type": "exclude", "holidays": ["DE-HE"], "dates": ["2027-03-02"]},
    },
    "schedules": {
        "settle": {
            "job": "g/j",
            "when": "at 10:00",
            "calendar": "bank-days",
            "catch_up": "all",
            "params": {"limit": 5},
        },
        "report": {"job": "g/j", "after": ["settle"]},
        "paused": {"job": "g/j", "when": "at 10:00"},
        "orphan": {"job": "gone/job", "when": "once 2027-03-01 10:00", "grace": "1s"},
        "g-nightly": {"when": "at 03:00", "max_runtime": "5m"},
    },
}


async def fill(database_url):
    async with opened(database_url, START) as (fabric, client):
        await ensure_first_token(fabric.scheduler, Path("unused"), TOKEN)
        worker = await fabric.worker(*JOBS)
        await client.create_tenant("acme", "Acme Ltd")
        await client.create_token("board", "viewer")
        await client.apply(DEFINITIONS, source="fixture")
        await client.edit_schedule("g-nightly", {"max_runtime": "7m"})
        await client.edit_calendar("bank-days", {"description": "Días hábiles"})
        await client.pause("paused", note="ledger migration")
        await fabric.go_to(TEN + 3, working=worker)

        async def begin(key, **options):
            await client.enqueue("g/j", {"limit": 1}, key=key, **options)
            await worker.heartbeat()
            start = worker.only
            log = LogPart(start.run, start.binding, 0, f"work on {key}: 5 €\n")
            await worker.report(Update(start.run, start.binding, "running", started_at=fabric.now), logs=[log])
            return start

        for state in ENDINGS:
            outcome = {"result": '{"paid": 3}'} if state == "succeeded" else {"reason": f"it is {state}"}
            await worker.end(await begin(state), state, **outcome)
        await worker.end(await begin("retried", retries=1), "failed", reason="no ledger", stack="Traceback")
        await client.enqueue("g/j", key="delayed", delay="1h")
        await begin("running")
        await fabric.go_to(WRITTEN_AT)
        await fabric.alerts()
        return await show(client)


def write(name, database_url):
    shown = asyncio.run(fill(database_url))
    (DATABASES / f"{name}.json").write_text(json.dumps(shown, ensure_ascii=False) + "\n")
    return DATABASES / name


def main():
    release = version("jobfabric")
    with TemporaryDirectory() as folder:
        target = write(f"{release}.db", f"sqlite:///{folder}/jobfabric.db")
        target.unlink(missing_ok=True)
        with closing(sqlite3.connect(f"{folder}/jobfabric.db")) as connection:
            connection.execute("VACUUM INTO ?", [str(target)])
    with services.database_server() as server, services.database(server) as url:
        target = write(f"{release}.sql", url)
        dump = subprocess.check_output(["pg_dump", "--no-owner", "--no-privileges", "--inserts", url], text=True)
        # Comments, psql's own commands and session settings would tie it to one client and version.
        target.write_text(re.sub(r"^(--.*|\\\w+ .*|SET .*|)\n", "", dump, flags=re.MULTILINE))


if __name__ == "__main__":
    main()

"""PgQueuer on PostgreSQL through asyncpg; the drain workload only."""

import asyncpg
import common
import uvloop
from pgqueuer import AsyncpgDriver, Job, Queries, QueueManager


async def connect() -> Queries:
    return Queries(AsyncpgDriver(await asyncpg.connect(common.plan().database_url)))


async def setup() -> None:
    total, queries = common.plan().n, await connect()
    await queries.install()
    for first in range(0, total, 1000):
        payloads = [b"%d" % number for number in range(first, min(first + 1000, total))]
        await queries.enqueue(["job"] * len(payloads), payloads, [0] * len(payloads))
    await queries.driver.execute("ANALYZE")


async def worker() -> None:
    manager = QueueManager(await connect())

    @manager.entrypoint("job")
    async def job(item: Job) -> None:
        common.record(int(item.payload))

    await manager.run(batch_size=common.plan().options["batch"])


if __name__ == "__main__":
    common.main(
        common.Peer(
            name="pgqueuer",
            roles={"setup": lambda: uvloop.run(setup()), "worker": lambda: uvloop.run(worker())},
            options={"drain_workers": 2, "batch": 1000},
            workloads=("drain",),
            database=True,
            finished_sql="SELECT count(*) FROM pgqueuer_log WHERE status = 'successful'",
        )
    )

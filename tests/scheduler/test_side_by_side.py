"""Three schedulers on PostgreSQL work the same lanes, locks, limits and schedules, while people pause and stop."""

import logging
import random
from collections import Counter, defaultdict
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, suppress
from itertools import accumulate

from jobfabric.admin import ApiError
from tests.support import eventually
from tests.support.fabric import Fabric

STEPS = 40  # of each of three people
UNFINISHED = ["waiting", "starting", "running", "stopping"]
MOST_AT_ONCE = {"lock-a": 1, "lock-b": 1, "pair": 2, "instant": 3, "queued": 1, "plain": 10**6}

PLUGIN = """
import asyncio
from pathlib import Path
from jobfabric.workers import Context, JobGroup

g = JobGroup("g")

def note(ctx, kind, change):
    with Path(__file__).with_name("notes").open("ab", buffering=0) as notes:
        notes.write(f"{kind} {change} {ctx.run_id}\\n".encode())

async def work(ctx, kind, seconds=0.01):
    note(ctx, kind, 1)
    try:
        await asyncio.sleep(seconds)
    finally:
        note(ctx, kind, -1)

@g.job()
async def one(ctx: Context, kind: str):
    await work(ctx, kind)

@g.job()
async def other(ctx: Context, kind: str):
    await work(ctx, kind)

@g.job(concurrency=2)
async def pair(ctx: Context):
    await work(ctx, "pair")

@g.job(concurrency=3)
async def instant(ctx: Context):
    await work(ctx, "instant", 0.001)
"""


def meddle(client, chance):
    """Gives the ids of the runs that were asked for, and of those that were then stopped."""
    made, stopped = [], []
    for _ in range(STEPS):
        job, lock = chance.choice(["g/one", "g/other"]), chance.choice(["lock-a", "lock-b"])
        own = [
            client.enqueue(job, {"kind": "plain"}),
            client.enqueue(job, {"kind": lock}, lock=lock, priority=chance.randrange(2)),
            client.enqueue("g/pair"),
            *client.enqueue_many([{"job": "g/instant"}] * 4),
            client.run_now(chance.choice(["queued", "locked"]))["id"],
        ]
        made += own
        if chance.random() < 0.3:
            with suppress(ApiError):  # it has finished
                client.stop(id_ := chance.choice(own))
                stopped.append(id_)
        if chance.random() < 0.15:
            chance.choice([client.pause, client.resume])(chance.choice(["queued", "locked"]))
    return made, stopped


def test_each_run_begins_once_within_its_limits_and_none_is_left_waiting(
    tmp_path, broker_url, migrated_database_url, caplog
):
    (plugin := tmp_path / "jobs.py").write_text(PLUGIN)
    with ExitStack() as stack, ThreadPoolExecutor(3) as people:
        fabrics = [
            stack.enter_context(Fabric(tmp_path, jobs=jobs, database_url=migrated_database_url, broker_url=broker_url))
            for jobs in ([plugin], [plugin], [])
        ]
        client, shared = fabrics[0].client, {"job": "g/one", "when": "every 1s", "overlap": "queue"}
        client.create_schedule("queued", shared | {"params": {"kind": "queued"}})
        client.create_schedule("locked", shared | {"params": {"kind": "lock-a"}, "lock": "lock-a", "overlap": "allow"})
        done = list(people.map(meddle, [each.client for each in fabrics], map(random.Random, range(3))))
        for name in ("queued", "locked"):
            client.resume(name)
            client.edit_schedule(name, {"enabled": False})
        eventually(lambda: not client.runs(state=UNFINISHED, limit=1), 60, interval=0.1)
        states = {run["id"]: run["state"] for run in client.runs(limit=100 * STEPS)}

    changes, begun = defaultdict(list), Counter()
    for kind, change, id_ in map(str.split, (tmp_path / "notes").read_text().splitlines()):
        changes[kind].append(int(change))
        begun[id_] += change == "1"
    assert set(begun.values()) == {1}
    assert [kind for kind, most in MOST_AT_ONCE.items() if max(accumulate(changes[kind])) > most] == []
    for made, stopped in done:
        assert {(states[id_], begun[id_]) for id_ in set(made) - set(stopped)} == {("succeeded", 1)}
    assert [record.getMessage() for record in caplog.records if record.levelno >= logging.ERROR] == []

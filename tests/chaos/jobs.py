"""The plugin of the chaos suite. Each attempt notes that it began and ended, so no check need trust history."""

import asyncio
import json
import os
import secrets
import subprocess
import time
from contextlib import contextmanager
from pathlib import Path

from jobfabric.workers import Context, JobGroup

MAX_RUNTIME, STOP_GRACE = 1, 0.5
CHILDREN = 3

chaos = JobGroup("chaos")


def folder():
    return Path(os.environ["CHAOS_FOLDER"])


def note(ctx, what, job, tag=""):
    who = [os.environ["CHAOS_WORKER"], os.getpid()]
    line = json.dumps([what, time.time(), job, ctx.run_id, ctx.attempt, ctx.planned_at.timestamp(), tag, *who])
    with (folder() / "notes").open("ab", buffering=0) as notes:  # one write, which no other can split
        notes.write(f"{line}\n".encode())


@contextmanager
def noted(ctx, job, tag=""):
    """Gives a result that no other attempt has."""
    result = secrets.token_hex(4)
    note(ctx, "began", job, tag)
    yield result
    note(ctx, "ended", job, result)


@chaos.job()
async def tick(ctx: Context, tag: str = "") -> str:
    with noted(ctx, "tick", tag) as result:
        return result


@chaos.job()
def pay(ctx: Context, tag: str = "", seconds: float = 0) -> str:
    with noted(ctx, "pay", tag) as result:
        ctx.wait_for_stop(seconds)
        return result


@chaos.job(idempotent=True)
async def sync(ctx: Context) -> str:
    with noted(ctx, "sync") as result:
        await asyncio.sleep(1.5)
        return result


@chaos.job(retries=1, retry_delay=1)
def flaky(ctx: Context) -> str:
    with noted(ctx, "flaky") as result:
        time.sleep(0.3)
    if ctx.attempt == 1:
        raise RuntimeError("the first attempt always fails")
    return result


@chaos.job(concurrency=1)
async def single(ctx: Context) -> str:
    with noted(ctx, "single") as result:
        await asyncio.sleep(0.1)
        return result


@chaos.job()
async def scan(ctx: Context) -> str:
    with noted(ctx, "scan") as result:
        for child in range(CHILDREN):
            await ctx.enqueue(tick, {"tag": f"{ctx.run_id}/{child}"})
        return result


@chaos.job()
def vigil(ctx: Context) -> str:
    """Runs until the trial ends it."""
    with noted(ctx, "vigil") as result:
        while not (folder() / "dawn").exists() and not ctx.wait_for_stop(0.1):
            pass
        return result


@chaos.job(max_runtime=MAX_RUNTIME, stop_grace=STOP_GRACE)
def tree(ctx: Context) -> None:
    """Ignores its stop, as does a descendant in a session of its own, whose pulse file shows when it last lived."""
    note(ctx, "began", "tree")
    pulse = folder() / "pulses" / ctx.run_id
    loop = 'trap "" TERM; while echo $$ >> "$0"; do sleep 0.2; done'
    subprocess.Popen(["sh", "-c", loop, pulse], start_new_session=True)
    ctx.wait_for_stop()
    note(ctx, "asked", "tree")
    time.sleep(600)


@chaos.job(window=True)
def window(ctx: Context) -> None:
    note(ctx, "began", "window")
    ctx.wait_for_stop()


@window.on_close
def close(ctx: Context) -> None:
    note(ctx, "began", "close")

"""The jobs that the commands are tested on. Each file that they write is in the worker's folder."""

import os
import signal
import subprocess
import time
from pathlib import Path
from typing import Annotated

from pydantic import Field

from jobfabric.workers import Context, JobGroup

jobs = JobGroup("trial")


@jobs.job
def echo(text: str = "", times: Annotated[int, Field(ge=1)] = 1, ids: list[int] | None = None) -> dict:
    """Say it [bold]back[/bold]."""
    print(text)
    return {"text": text, "times": times, "ids": ids}


@jobs.job
def fail(text: str = "no luck") -> None:
    raise RuntimeError(text)


@jobs.job
def record(ctx: Context) -> str:
    with Path("starts.txt").open("a") as starts:
        starts.write(f"{ctx.run_id}\n")
    return str(ctx.business_date)


@jobs.job
def hold(ctx: Context, until: str) -> None:
    """Run until a file exists."""
    print("holding")
    while not Path(until).exists() and not ctx.stopping:
        time.sleep(0.02)
    print("released")


@jobs.job
def stubborn() -> None:
    signal.signal(signal.SIGTERM, signal.SIG_IGN)
    child = subprocess.Popen(["sleep", "600"])
    Path("pids.txt").write_text(f"{os.getpid()} {child.pid}")
    time.sleep(600)

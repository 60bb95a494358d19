"""The plugin that the API's tests run."""

import asyncio
from pathlib import Path

from jobfabric.workers import Context, JobGroup

shop = JobGroup("shop", "A small shop")


@shop.job()
async def greet(name: str = "world", times: int = 1) -> str:
    """Say hello."""
    return f"hello {name}" * times


@shop.job(retry_delay="1h")
async def crash() -> None:
    raise ValueError("the till is empty")


@shop.job()
async def hold(ctx: Context, until: str = "/nonexistent") -> None:
    """Go on until a file appears."""
    ctx.log.info("holding")
    ctx.progress(0.5, "half way")
    while not (Path(until).exists() or ctx.stopping):
        await asyncio.sleep(0.02)
    ctx.log.info("released")


@shop.job()
async def fan_out(ctx: Context) -> None:
    await ctx.enqueue(greet, {"name": "child"}, key="child")


@shop.job(when="yearly in january on 1 at 03:00")
async def stocktake(shelves: int = 3) -> None:
    """Count everything."""


@shop.job(scope="system")
async def vacuum() -> None:
    """Tidy up for all tenants."""

"""The jobs that the console's tests run."""

import asyncio
import os
import time
from decimal import Decimal
from pathlib import Path
from typing import Annotated, Literal

from pydantic import Field, SecretStr

from jobfabric.workers import Context, JobGroup, Section

shop = JobGroup("shop", "Orders and <b>invoices</b>")
sharing = []


@shop.job
def settle(
    account: Annotated[str, Field(description="The account to settle.")],
    limit: Annotated[int, Field(ge=1)] = 100,
    decline: bool = False,
    format: Annotated[Literal["csv", "pdf"], Section("Report")] = "csv",
    readers: Annotated[list[str] | None, Section("Report")] = None,
    password: Annotated[SecretStr | None, Section("Report")] = None,
) -> str:
    """Settle one account."""
    print(f"settling {account}")
    if decline:
        raise RuntimeError(f"the bank declined {account}")
    return f"settled {account}"


@shop.job(when="yearly in january on 1 at 02:00", zone="Europe/Madrid")
def count_stock(ctx: Context, gate: str = "") -> None:
    """Goes on once the file `gate` exists, and ends when it is stopped."""
    ctx.log.info("first shelf")
    ctx.progress(0.5, "half way")
    while not Path(gate).exists() and not ctx.stopping:
        time.sleep(0.02)
    ctx.log.info("second shelf")
    while not ctx.stopping:
        time.sleep(0.02)


@shop.job(retries=2)
def pay(amount: Decimal, fees: list[Decimal] | None = None, cap: int | None = 10, account: str = "main") -> list[str]:
    return [str(each) for each in (amount, *(fees or ()), cap)]


@shop.job
async def share(ctx: Context) -> None:
    """Two of these in one process end it, which loses both."""
    sharing.append(ctx.run_id)
    if len(sharing) > 1:
        os._exit(1)
    await asyncio.Event().wait()

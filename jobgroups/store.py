"""The `store` job group: back up, prune and shrink the scheduler's own database.

The scheduler's code is imported within a run, so that a worker which waits for these jobs stays small.
"""

import os
from collections import Counter
from contextlib import suppress
from typing import TYPE_CHECKING, Annotated, Any

from pydantic import Field

from ..config import load_settings
from ..timetable import TimetableError, get_zone, parse_duration
from ..workers import Context, Fail, JobGroup
from .support.fields import DurationText

if TYPE_CHECKING:
    from ..scheduler.upkeep import BlockingDatabase

store = JobGroup("store", "Back up, prune and shrink the scheduler's own database")


def _database() -> "BlockingDatabase":
    from ..scheduler.upkeep import BlockingDatabase

    return BlockingDatabase(load_settings().store_url)


@store.job(scope="system", idempotent=True, concurrency=1, retries=2)
def backup(
    keep: Annotated[int, Field(ge=1, description="How many backups stay in the folder")] = 7,
) -> dict[str, object]:
    """Copy the database into the backup folder, while runs go on."""
    from ..scheduler.upkeep import back_up

    with _database() as database:
        file = back_up(database, load_settings().backup_folder, keep)
    return {"file": str(file), "bytes": file.stat().st_size}


def _every_night() -> dict[str, Any]:
    """Only on SQLite, which nobody else looks after. A night that the machine sleeps through is made up on waking."""
    if not os.environ.get("JOBFABRIC_DATABASE_URL", "").startswith("sqlite"):
        return {}
    zone = "UTC"
    with suppress(TimetableError):
        zone = get_zone((os.environ.get("TZ") or os.path.realpath("/etc/localtime")).rpartition("zoneinfo/")[2]).key
    return {"when": "at 03:30", "zone": zone, "grace": "forever"}


@store.job(scope="system", idempotent=True, concurrency=1, retries=2, **_every_night())
def nightly_backup(
    keep: Annotated[int, Field(ge=1, description="How many nightly backups stay in the folder")] = 2,
) -> dict[str, object]:
    """Copy the database into the backup folder, apart from other backups, unless room is short."""
    from ..scheduler.upkeep import NoRoom, back_up_unasked

    with _database() as database:
        try:
            file = back_up_unasked(database, load_settings().backup_folder, "nightly", keep)
        except NoRoom as error:
            raise Fail(f"the backup was skipped: {error}") from None
    return {"file": str(file), "bytes": file.stat().st_size}


@store.job(scope="system", idempotent=True, concurrency=1, retries=2, when="17 * * * *", zone="UTC", grace="1h")
def retention(
    ctx: Context,
    max_age: Annotated[DurationText, Field(description="How long finished runs and history are kept")] = "30d",
    keep_runs: Annotated[
        int | None, Field(ge=1, le=10**9, description="The most finished runs of a schedule that sets no keep_runs")
    ] = None,
) -> dict[str, int]:
    """Delete old runs with their logs, and old history, alerts and worker sessions."""
    from ..scheduler.upkeep import Limits, prune

    deleted: Counter[str] = Counter()
    with _database() as database:
        for table, count in prune(database, Limits(parse_duration(max_age), keep_runs)):
            deleted[table] += count
            if ctx.stopping:
                break
    return dict(deleted)


@store.job(scope="system", idempotent=True, concurrency=1)
def shrink(
    ctx: Context,
    full: Annotated[bool, Field(description="Rewrite the whole database. Nothing fires until it is done")] = False,
) -> dict[str, int]:
    """Give back the space that deleted rows took."""
    from ..scheduler import upkeep

    with _database() as database:
        before = upkeep.size(database)
        for _ in upkeep.shrink(database, full):
            if ctx.stopping:
                break
        return {"bytes_before": before, "bytes": upkeep.size(database)}

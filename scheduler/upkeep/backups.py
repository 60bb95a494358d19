"""Generations of backups in a folder."""

import shutil
import time
from datetime import UTC, datetime
from pathlib import Path

from .copying import DRAFT_PREFIX, copy_out, draft_in, publish
from .guest import Guest

ABANDONED_SECONDS = 24 * 3600


def stamp() -> str:
    return datetime.now(UTC).strftime("%Y%m%dT%H%M%S.%fZ")


def back_up(guest: Guest, folder: Path, keep: int) -> Path:
    """Gives the new file. Older ones are removed only once it is whole."""
    target = folder / f"jobfabric-{stamp()}.db"
    with draft_in(folder) as draft:
        copy_out(guest, draft)
        publish(draft, target)
    older = sorted(set(folder.glob("jobfabric-????????T??????.??????Z.db")) - {target}, reverse=True)
    for file in older[keep - 1 :]:
        file.unlink(missing_ok=True)
    for left in folder.glob(f"{DRAFT_PREFIX}*"):  # by a backup that was killed
        if time.time() - left.stat().st_mtime > ABANDONED_SECONDS:
            shutil.rmtree(left, ignore_errors=True)
    return target

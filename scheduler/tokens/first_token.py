"""The system admin's token that `serve` makes sure of, so that whoever can run a scheduler is never locked out."""

import asyncio
import fcntl
import os
import secrets
from functools import partial
from pathlib import Path

from ...config.home import write_privately
from ..errors import Refused
from ..service import Scheduler
from ..store import audit
from ..store.tables import SYSTEM_TENANT
from ..store.transaction import Tx
from .rights import Rights
from .token import add_token, find_token, new_secret

MIN_TOKEN_CHARS = 16
FIRST_NAME = "admin"


async def ensure_first_token(scheduler: Scheduler, path: Path, given: str | None = None) -> str:
    """Gives a system admin's token, which it keeps in a file that only its owner can read.

    Each home folder has its own. One that the database does not know is added, and one that was revoked is replaced.
    A `given` token takes the file's place, for containers; if the database knows it, it stays what it is.
    """
    if given is not None:
        if not _is_usable(given):
            raise Refused(
                f"the first token needs {MIN_TOKEN_CHARS} or more ASCII characters; try `openssl rand -hex 32`"
            )
        await scheduler.database.write(partial(_adopt, secret=given))
        return given
    path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
    folder = os.open(path.parent, os.O_RDONLY)
    try:
        await asyncio.to_thread(fcntl.flock, folder, fcntl.LOCK_EX)  # other schedulers may share the folder
        secret = path.read_text(errors="replace").strip() if path.exists() else ""
        while not (_is_usable(secret) and await scheduler.database.write(partial(_adopt, secret=secret))):
            secret = new_secret()
            write_privately(path, f"{secret}\n")
        if path.stat().st_mode & 0o077:
            path.chmod(0o600)
        return secret
    finally:
        os.close(folder)


def _is_usable(secret: str) -> bool:
    return len(secret) >= MIN_TOKEN_CHARS and all("!" <= char <= "~" for char in secret)


def _adopt(tx: Tx, secret: str) -> bool:
    """Add the secret as a system admin's token, unless it is known. Gives whether it can be used."""
    name = FIRST_NAME
    while (token := find_token(tx, secret)) is None:
        add_token(tx, secret, SYSTEM_TENANT, name, Rights("admin"), audit.SCHEDULER, None)
        name = f"{FIRST_NAME}-{secrets.token_hex(3)}"  # for the next try, if the name was taken
    return token.state(tx.now) == "active"

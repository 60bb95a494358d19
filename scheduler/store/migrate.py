"""Brings the schema up to this release."""

from pathlib import Path

from sqlalchemy import func, inspect, select, text

from ..errors import StoreError
from .transaction import Tx

MIGRATION_LOCK = 0x6A6F626D  # "jobm"
VERSION_TABLE = "jobfabric_version"
MIGRATIONS = Path(__file__).with_name("migrations")


def migrate(tx: Tx) -> None:
    """Safe to call from many schedulers at once: one does the work, and the others find it done."""
    if tx.on_postgresql:
        tx.execute(select(func.pg_advisory_xact_lock(MIGRATION_LOCK)))
    found, known = _versions(tx)
    if found is not None and found not in known:
        raise StoreError(
            f"the database has schema version {found}, newer than this release's {known[0]}; upgrade jobfabric"
        )
    if found != known[0]:
        _upgrade(tx)


def is_outdated(tx: Tx) -> bool:
    """Whether it has the schema of an earlier release."""
    found, known = _versions(tx)
    return found in known[1:]


def _versions(tx: Tx) -> tuple[str | None, list[str]]:
    """The database's, and those that this release knows, newest first."""
    stored = text(f"SELECT version_num FROM {VERSION_TABLE}")
    found = tx.value(stored) if inspect(tx.connection).has_table(VERSION_TABLE) else None
    # A migration's file is named after its revision, as in v0001_first_schema.py.
    return found, sorted((file.name[1:5] for file in MIGRATIONS.glob("versions/v*.py")), reverse=True)


def _upgrade(tx: Tx) -> None:
    from alembic import command  # 8 MB, which a scheduler that finds nothing to do is spared
    from alembic.config import Config

    config = Config(attributes={"connection": tx.connection})
    config.set_main_option("script_location", str(MIGRATIONS).replace("%", "%%"))
    command.upgrade(config, "head")

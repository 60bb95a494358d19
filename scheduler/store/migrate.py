"""Brings the schema up to this release."""

from pathlib import Path

from alembic import command
from alembic.config import Config
from alembic.runtime.migration import MigrationContext
from alembic.script import ScriptDirectory
from sqlalchemy import func, select

from ..errors import StoreError
from .transaction import Tx

MIGRATION_LOCK = 0x6A6F626D  # "jobm"
VERSION_TABLE = "jobfabric_version"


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
        command.upgrade(_config(tx), "head")


def is_outdated(tx: Tx) -> bool:
    """Whether it has the schema of an earlier release."""
    found, known = _versions(tx)
    return found in known[1:]


def _versions(tx: Tx) -> tuple[str | None, list[str]]:
    """The database's, and those that this release knows, newest first."""
    found = MigrationContext.configure(tx.connection, opts={"version_table": VERSION_TABLE}).get_current_revision()
    return found, [script.revision for script in ScriptDirectory.from_config(_config(tx)).walk_revisions()]


def _config(tx: Tx) -> Config:
    config = Config(attributes={"connection": tx.connection})
    config.set_main_option("script_location", str(Path(__file__).with_name("migrations")).replace("%", "%%"))
    return config

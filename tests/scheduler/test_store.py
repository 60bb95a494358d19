import asyncio

import pytest
from alembic.autogenerate import compare_metadata
from alembic.runtime.migration import MigrationContext
from sqlalchemy import text

from jobfabric.scheduler import Database, StoreError
from jobfabric.scheduler.store.migrate import VERSION_TABLE, migrate
from jobfabric.scheduler.store.tables import metadata
from tests.support import free_port

pytestmark = pytest.mark.empty_database


@pytest.fixture
async def databases(setup):
    opened = [Database(setup.database_url) for _ in range(3)]
    yield opened
    for database in opened:
        await database.close()


async def test_many_migrate_at_once_to_the_schema_that_the_code_uses(databases):
    await asyncio.gather(*(database.upkeep(migrate) for database in databases))

    def differences(tx):
        return compare_metadata(
            MigrationContext.configure(tx.connection, opts={"version_table": VERSION_TABLE}), metadata
        )

    assert await databases[0].read(differences) == []


async def test_a_newer_schema_is_refused(databases):
    await databases[0].upkeep(migrate)
    await databases[0].write(lambda tx: tx.execute(text(f"UPDATE {VERSION_TABLE} SET version_num = '9999'")))
    with pytest.raises(StoreError, match=r"9999.*upgrade jobfabric"):
        await databases[0].upkeep(migrate)


async def test_turns_of_different_schedulers_never_interleave(databases):
    await databases[0].upkeep(migrate)

    def count_up(tx):
        seen = tx.value(text("SELECT last_run FROM fabric"))
        tx.execute(text("UPDATE fabric SET last_run = :next"), next=seen + 1)
        return seen

    seen = await asyncio.gather(*(database.turn(count_up) for database in databases for _ in range(20)))
    assert sorted(seen) == list(range(60))


async def test_an_unreachable_database_is_one_line_without_the_password():
    database = Database(f"postgres://ada:hunter2@127.0.0.1:{free_port()}/jobs?sslmode=disable&connect_timeout=3")
    with pytest.raises(StoreError, match=r"\Acannot use the database at .*127.0.0.1.*\Z") as error:
        await database.read(lambda tx: None)
    await database.close()
    assert "hunter2" not in str(error.value)


async def test_an_old_sqlite_is_refused_before_a_file_is_made(tmp_path, monkeypatch):
    monkeypatch.setattr("sqlite3.sqlite_version_info", (3, 33, 0))
    database = Database(f"sqlite:///{tmp_path}/jobs.db")
    with pytest.raises(StoreError, match=r"has SQLite 3\.33\.0, and jobfabric needs 3\.34 or later"):
        await database.upkeep(migrate)
    assert not (tmp_path / "jobs.db").exists()
    monkeypatch.setattr("sqlite3.sqlite_version_info", (3, 34, 0))
    assert await database.read(lambda tx: "opened") == "opened"
    await database.close()

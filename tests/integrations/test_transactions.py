"""Enqueueing in the application's transaction: a rollback gives no run, and a commit gives exactly one."""

import random
import runpy
import shutil
import sqlite3
import sys
from contextlib import closing
from pathlib import Path
from types import SimpleNamespace

import asyncpg
import psutil
import psycopg
import pytest
import sqlalchemy
from psycopg.rows import dict_row
from sqlalchemy.ext.asyncio import AsyncSession, create_async_engine
from sqlalchemy.orm import Session

from jobfabric.workers import JobGroup, NotCommitted, PluginError, RunFailed
from tests.support import postgres, services
from tests.support.commands import Commands
from tests.support.fabric import Fabric
from tests.support.waiting import eventually

pytestmark = pytest.mark.xdist_group("transactions")

LEDGER = str(Path(__file__).with_name("ledger.py"))


def open_application(url, home, patch):
    patch.setenv("LEDGER_URL", url)
    fabric = Fabric(home, jobs=[LEDGER])
    return fabric, runpy.run_path(LEDGER)["post"]


@pytest.fixture(scope="module")
def shared(database_server_url, tmp_path_factory):
    with services.database(database_server_url) as url, pytest.MonkeyPatch.context() as patch:
        fabric, post = open_application(url, tmp_path_factory.mktemp("home"), patch)
        with fabric:
            yield SimpleNamespace(url=url, fabric=fabric, client=fabric.client, post=post)


@pytest.fixture
def app(shared, monkeypatch):
    for name, value in shared.fabric.env.items():
        monkeypatch.setenv(name, value)
    return shared


def driven_by(url, driver):
    return sqlalchemy.make_url(url).set(drivername=f"postgresql+{driver}")


CONNECTIONS = {
    "psycopg": lambda url: psycopg.connect(url, row_factory=dict_row, options="-c search_path=elsewhere"),
    "session": lambda url: Session(sqlalchemy.create_engine(driven_by(url, "psycopg"), poolclass=sqlalchemy.NullPool)),
    "core": lambda url: sqlalchemy.create_engine(driven_by(url, "psycopg"), poolclass=sqlalchemy.NullPool).connect(),
}


def check_commit_and_rollback(post, connection):
    undone = post.using(connection=connection).enqueue(entry=1)
    connection.rollback()
    kept = post.using(connection=connection).enqueue(entry=2)
    with pytest.raises(NotCommitted):
        kept.result()
    connection.commit()
    assert kept.result(30) == [2, "default"]
    with pytest.raises(NotCommitted):
        undone.result()


@pytest.mark.parametrize("kind", CONNECTIONS)
def test_a_commit_gives_a_run_and_a_rollback_none(app, kind):
    with CONNECTIONS[kind](app.url) as connection:
        check_commit_and_rollback(app.post, connection)


@pytest.mark.parametrize("kind", ["asyncpg", "psycopg", "session"])
async def test_so_it_is_on_async_connections(app, kind):
    if kind == "session":
        connection = AsyncSession(create_async_engine(driven_by(app.url, "asyncpg"), poolclass=sqlalchemy.NullPool))
        transaction = connection.begin
    else:
        connection = await (asyncpg.connect if kind == "asyncpg" else psycopg.AsyncConnection.connect)(app.url)
        transaction = connection.transaction
    post = app.post.using(connection=connection)
    with pytest.raises(ZeroDivisionError):
        async with transaction():
            undone = await post.aenqueue(entry=1)
            raise ZeroDivisionError
    async with transaction():
        kept = await post.aenqueue(entry=2)
        with pytest.raises(NotCommitted):
            await kept.aresult()
    assert await kept.aresult(30) == [2, "default"]
    with pytest.raises(NotCommitted):
        await undone.aresult()
    with pytest.raises(TypeError, match="aenqueue"):
        post.enqueue(entry=3)
    await connection.close()


@pytest.mark.parametrize(
    "query",
    ["prepared_statement_cache_size=0&ssl=false", "options=-c search_path=public", "host=127.0.0.1:1&host={place}"],
)
def test_the_url_of_an_engine_is_read_as_sqlalchemy_means_it(app, query):
    url = driven_by(app.url, "asyncpg")
    url = url.update_query_string(query.format(place=f"{url.host}:{url.port or 5432}"))
    post = JobGroup("ledger", database=url).job(app.post.function)
    with psycopg.connect(app.url) as connection:
        run = post.using(connection=connection).enqueue(entry=5)
    assert run.result(30) == [5, "default"]


def test_a_savepoint_undoes_only_its_own_runs(app):
    with psycopg.connect(app.url) as connection:
        kept = app.post.using(connection=connection).enqueue(entry=1)
        with connection.transaction(force_rollback=True):
            undone = app.post.using(connection=connection).enqueue(entry=2)
    assert app.post.get_run(kept.id).result(30) == [1, "default"]
    with pytest.raises(NotCommitted):
        undone.result()


@pytest.mark.skipif(not shutil.which("pgbouncer"), reason="needs pgbouncer")
def test_behind_a_pooler_the_applications_connections_are_left_listening_to_nothing(
    database_server_url, tmp_path, monkeypatch
):
    with services.database(database_server_url) as url, postgres.pgbouncer(url) as pooled:
        fabric, post = open_application(pooled(url), tmp_path, monkeypatch)
        with fabric, psycopg.connect(pooled(url), prepare_threshold=None) as connection:
            for name, value in fabric.env.items():
                monkeypatch.setenv(name, value)
            check_commit_and_rollback(post, connection)
            for _ in range(10):  # the pooler gives each of its connections in turn
                assert not connection.execute("SELECT pg_listening_channels()").fetchall()
                connection.commit()


def test_a_row_that_is_refused_fails_and_blocks_no_other(app):
    with psycopg.connect(app.url) as connection:
        post = app.post.using(connection=connection)
        changed, renamed = post.enqueue(entry=111), post.enqueue(entry=222)
        stray = post.using(tenant="nobody").enqueue(entry=1)
        connection.execute("""UPDATE jobfabric_outbox SET request = replace(request, ':111}', ':"x"}')""")
        rename = (
            "UPDATE jobfabric_outbox SET request = replace(request, 'ledger/post', 'ledger/gone') WHERE run_id = %s"
        )
        connection.execute(rename, [renamed.id])
        connection.execute("INSERT INTO jobfabric_outbox VALUES (DEFAULT, 'ledger', 'x', '{not json', 0)")
        good = post.enqueue(entry=2)
    assert good.result(30) == [2, "default"]
    with pytest.raises(RunFailed, match="entry"):
        changed.result(30)
    (gone,) = app.client.runs(job="ledger/gone")
    assert (gone["state"], "no job 'ledger/gone'" in gone["reason"]) == ("failed", True)
    homeless = app.fabric.client_with(app.fabric.token, "system").runs(job="ledger/unreadable", state="failed")
    reasons = " ".join(run["reason"] for run in homeless)
    assert len(homeless) == 2 and "{not json" in reasons and "no tenant 'nobody'" in reasons and stray.id in reasons
    with psycopg.connect(app.url, autocommit=True) as connection:
        eventually(lambda: not connection.execute("SELECT 1 FROM jobfabric_outbox").fetchall())


def test_the_tenant_is_the_one_that_the_api_would_choose(app, monkeypatch):
    app.client.create_tenant("acme")
    monkeypatch.setenv("JOBFABRIC_TOKEN", app.fabric.new_token("web", "operator", "acme"))
    with psycopg.connect(app.url) as connection:
        run = app.post.using(connection=connection).enqueue(entry=1)
    assert run.result(30) == [1, "acme"]


def test_an_enqueuer_reads_what_it_has_committed_and_keeps_to_its_jobs(app, monkeypatch):
    def commit_as(name, *jobs):
        monkeypatch.setenv("JOBFABRIC_TOKEN", app.client.create_token(name, "enqueuer", jobs=jobs)["token"])
        with psycopg.connect(app.url) as connection:
            return app.post.using(connection=connection, tenant="default").enqueue(entry=1)

    assert commit_as("web", "ledger/*").result(30) == [1, "default"]
    commit_as("mailer", "mail/*")
    system = app.fabric.client_with(app.fabric.token, "system")
    assert eventually(lambda: system.runs(job="ledger/unreadable", error="reaches only"))


def test_a_connection_that_no_worker_would_look_at_is_refused(app, database_url):
    with psycopg.connect(database_url) as other, pytest.raises(psycopg.Error, match="job group names"):
        app.post.using(connection=other).enqueue(entry=1)
    with pytest.raises(TypeError, match="not a Engine"):
        app.post.using(connection=sqlalchemy.create_engine("sqlite://")).enqueue(entry=1)
    with pytest.raises(PluginError, match="postgresql://"):
        JobGroup("other", database="mysql://localhost/shop")


def test_on_sqlite_a_run_that_has_waited_a_minute_raises_an_alert(tmp_path, monkeypatch):
    fabric, post = open_application(f"sqlite:///{tmp_path / 'ledger.db'}", tmp_path, monkeypatch)
    with closing(sqlite3.connect(tmp_path / "ledger.db")) as connection:
        old = post.using(connection=connection).enqueue(entry=1)
        connection.execute("UPDATE jobfabric_outbox SET created_at = created_at - 61")
        connection.commit()
        with fabric:
            for name, value in fabric.env.items():
                monkeypatch.setenv(name, value)
            assert old.result(30) == [1, "default"]
            check_commit_and_rollback(post, connection)
            (alert,) = fabric.client.alerts()
            assert (alert["kind"], alert["subject"], alert["run_id"], alert["count"]) == ("outbox", "ledger", old.id, 1)


def test_each_commit_gives_one_run_whatever_is_killed(tmp_path, broker_url, database_url, database_server_url):
    """The application, a carrier, a worker and the scheduler die in turn, while entries are being booked."""
    chance = random.Random(16)
    with (
        services.database(database_server_url) as url,
        psycopg.connect(url, autocommit=True) as books,
        Commands(tmp_path, broker_url, database_url, LEDGER_URL=url, JOBFABRIC_LEASE="5s") as jobfabric,
    ):
        books.execute("CREATE TABLE entries (id serial)")

        def book(count):
            goal = books.execute("SELECT count(*) FROM entries").fetchone()[0] + count + chance.randrange(20)
            application.wait_until(lambda: books.execute("SELECT count(*) FROM entries").fetchone()[0] >= goal)

        def start_application():
            return jobfabric.start(LEDGER, program=sys.executable)

        application = start_application()
        workers = [jobfabric.start("worker", LEDGER, "--processes=1") for _ in range(2)]
        book(20)  # with the fabric down
        application.kill()
        scheduler, application = jobfabric.serve(), start_application()
        for worker in workers:
            worker.wait_for("is registered")
        book(40)
        for worker in workers:
            (template,) = psutil.Process(worker.pid).children()
            min(template.children(), key=lambda child: (child.create_time(), child.pid)).kill()  # the carrier is first
        book(40)
        scheduler.kill()
        book(20)
        workers[0].kill()
        jobfabric.serve()
        book(40)
        books.execute(
            "SELECT pg_terminate_backend(pid) FROM pg_stat_activity "
            "WHERE datname = current_database() AND pid <> pg_backend_pid()"
        )
        application.wait()

        eventually(lambda: not books.execute("SELECT 1 FROM jobfabric_outbox").fetchall())
        with jobfabric.client() as client:
            entries = sorted(run["params"]["entry"] for run in client.runs(job="ledger/post", limit=None))
        assert entries == [entry for (entry,) in books.execute("SELECT id FROM entries ORDER BY id")]
        assert "starting another" in workers[1].output

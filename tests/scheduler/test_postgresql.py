"""PostgreSQL as people set it up, and its URL as they paste it."""

import asyncio
import os
import secrets
import shutil
import threading
from contextlib import closing, suppress
from urllib.parse import urlsplit

import psycopg
import pytest
from sqlalchemy import text

from jobfabric.broker.messages import Enqueue, Update
from jobfabric.config.dsn import connection_options
from jobfabric.scheduler import Database, StoreError
from jobfabric.scheduler.catalog import Catalog
from jobfabric.scheduler.store import postgresql
from jobfabric.scheduler.store.gates import BUCKETS
from jobfabric.scheduler.store.migrate import migrate
from jobfabric.scheduler.turn.turn import ClockUnchecked, Context, Turn
from tests.support import (
    Certificates,
    PostgresServer,
    Proxy,
    eventually,
    eventually_async,
    free_port,
    postgres,
    services,
)


async def start_and_ask(url, query="SELECT count(*) FROM tenants"):
    database = Database(url)
    try:
        await database.upkeep(migrate)
        return await database.turn(lambda tx: tx.value(text(query)))
    finally:
        await database.close()


async def test_the_options_of_other_clients_are_passed_over(database_url):
    options = "pgbouncer=true&connection_limit=1&schema=public&keepalives_idle=9&channel_binding=prefer&supa=x"
    assert await start_and_ask(f"{database_url}?{options}") == 2


async def test_a_database_that_has_other_tables_takes_a_schema_of_its_own(database_url):
    postgres.execute(database_url, 'CREATE TABLE sessions (id int); CREATE SCHEMA "Jobs"', script=True)
    with pytest.raises(StoreError, match=r'"sessions" already exists; .*\?schema=NAME'):
        await start_and_ask(database_url)
    assert await start_and_ask(f"{database_url}?schema=Jobs", 'SELECT count(*) FROM "Jobs".tenants') == 2


@pytest.mark.parametrize(
    ("ending", "said"),
    [
        ("?colour=blue", '"colour"; take it out of the database URL'),
        ("?schema=absent", "create the schema"),
        ("_absent", "does not exist; create it"),
    ],
)
async def test_a_mistake_in_the_url_comes_with_its_remedy(database_url, ending, said):
    with pytest.raises(StoreError, match=said):
        await start_and_ask(database_url + ending)


@pytest.mark.parametrize(("demand", "mode"), [("require", "require"), ("true", "require"), ("false", "disable")])
def test_a_demand_for_tls_is_kept_however_it_is_spelt(demand, mode):
    assert connection_options(f"postgresql://127.0.0.1/jobs?ssl={demand}")["sslmode"] == mode


async def test_a_password_that_breaks_the_url_is_not_shown():
    with pytest.raises(StoreError, match="%2F") as error:
        await start_and_ask("postgresql://ada:hunter/two@127.0.0.1/jobs")
    assert "hunter" not in str(error.value)


async def test_an_encoding_that_cannot_hold_every_log_is_refused(database_server_url):
    name = services.unique_name()
    postgres.execute(database_server_url, f"CREATE DATABASE {name} ENCODING 'LATIN1' LOCALE 'C' TEMPLATE template0")
    try:
        with pytest.raises(StoreError, match=r"LATIN1.*UTF8"):
            await start_and_ask(services.with_path(database_server_url, name))
    finally:
        postgres.execute(database_server_url, f"DROP DATABASE {name} WITH (FORCE)")


@pytest.mark.parametrize(("configured", "used"), [("off", "on"), ("remote_apply", "remote_apply")])
async def test_a_commit_always_waits_for_the_disk(database_url, configured, used):
    url = f"{database_url}?synchronous_commit={configured}"
    assert await start_and_ask(url, "SHOW synchronous_commit") == used


async def test_hosts_that_refuse_or_are_silent_are_passed_over(database_url, monkeypatch):
    monkeypatch.setattr(postgresql, "CONNECT_SECONDS", 2)
    parts = urlsplit(database_url)
    login, at, host = parts.netloc.rpartition("@")
    with Proxy(database_url) as silent:
        silent.go_silent()
        url = parts._replace(netloc=f"{login}{at}127.0.0.1:{free_port()},127.0.0.1:{silent.port},{host}").geturl()
        database = Database(url)
        assert await database.read(lambda tx: tx.value(text("SELECT current_database()"))) == parts.path[1:]
        await database.close()


@pytest.mark.usefixtures("postgresql_installed")
async def test_the_servers_certificate_is_checked_against_the_machines_authorities(tmp_path, monkeypatch):
    trusted, server = Certificates(tmp_path), PostgresServer()
    for setting, file in (("ssl_cert_file", trusted.server_certificate), ("ssl_key_file", trusted.server_key)):
        server.settings[setting] = copy = shutil.copy(file, server.folder)
        os.chown(copy, server.folder.stat().st_uid, -1)
        (server.folder / file.name).chmod(0o600)
    server.settings["ssl"] = "on"
    (tmp_path / "other").mkdir()
    url = f"postgresql://postgres@localhost:{server.port}/postgres?sslrootcert=system"
    with server:
        monkeypatch.setenv("SSL_CERT_FILE", str(Certificates(tmp_path / "other").authority))
        with pytest.raises(StoreError, match="certificate verify failed"):
            await start_and_ask(url)
        monkeypatch.setenv("SSL_CERT_FILE", str(trusted.authority))
        assert await start_and_ask(url, "SELECT ssl FROM pg_stat_ssl WHERE pid = pg_backend_pid()") is True


async def test_closing_ends_a_statement_that_would_never_be_answered(database_url):
    with Proxy(database_url) as proxy:
        database, begun = Database(proxy.url), threading.Event()

        def unanswered(tx):
            proxy.go_silent()
            begun.set()
            tx.value(text("SELECT 1"))

        work = asyncio.create_task(database.upkeep(unanswered))  # which has no time limit
        await asyncio.to_thread(begun.wait)
        await database.close()
        with pytest.raises(StoreError):
            await work


async def test_a_turn_that_waits_for_the_serial_lock_holds_up_no_other_turn(migrated_database_url):
    ours, theirs = Database(migrated_database_url), Database(migrated_database_url)
    context, locked, release = Context(Catalog({}), 30), threading.Event(), threading.Event()
    waiters = (
        "SELECT 1 FROM pg_locks JOIN pg_stat_activity USING (pid) WHERE NOT granted AND datname = current_database()"
    )

    def hold(tx):
        tx.flush()
        locked.set()
        while not release.wait(0.1):
            tx.keep_alive()

    def read_the_clock(tx):
        with suppress(ClockUnchecked):
            return Turn(tx, context).now

    holding = asyncio.create_task(theirs.turn(hold))
    await asyncio.to_thread(locked.wait)
    waiting = asyncio.create_task(ours.turn(read_the_clock))
    try:
        await eventually_async(lambda: postgres.execute(migrated_database_url, waiters))
        await ours.parallel(read_the_clock)
        assert postgres.execute(migrated_database_url, waiters)
    finally:
        release.set()
        await asyncio.gather(holding, waiting, return_exceptions=True)
        await asyncio.gather(ours.close(), theirs.close())


@pytest.mark.parametrize("setup", ["services"], indirect=True)
async def test_a_turn_that_stops_while_sending_is_ended_by_a_lone_scheduler_of_another_role(scripted, setup):
    """The server does not take it for idle, so it would keep its locks for ever."""
    role = f"other_{secrets.token_hex(4)}"
    postgres.execute(setup.database_url, f"CREATE ROLE {role} LOGIN PASSWORD '{role}'")
    try:
        with closing(psycopg.connect(setup.database_url, user=role, password=role, autocommit=True)) as frozen:
            server, at_work = frozen.pgconn, f"SELECT 1 FROM pg_stat_activity WHERE usename = '{role}'"
            server.enter_pipeline_mode()
            for sql in (b"BEGIN", b"SET LOCAL application_name = 'jobfabric turn'"):
                server.send_query_params(sql, None)
            server.flush()
            await eventually_async(lambda: not postgres.execute(setup.database_url, at_work), interval=0.2)
    finally:
        postgres.execute(setup.database_url, f"DROP ROLE {role}")


@pytest.mark.parametrize("setup", ["services"], indirect=True)
@pytest.mark.parametrize("by_hand", [False, True])
async def test_a_turn_that_waits_for_a_gate_has_not_locked_a_schedules_last_success(scripted, setup, by_hand):
    """The turn that has the gate may be about to write the same row."""
    has_written = """
        SELECT bool_or(relation IS NOT DISTINCT FROM 'successes'::regclass AND mode = 'RowExclusiveLock') FROM pg_locks
        WHERE pid IN (SELECT pid FROM pg_locks WHERE locktype = 'advisory' AND NOT granted AND objid > 0
          AND database = (SELECT oid FROM pg_database WHERE datname = current_database()))
        HAVING count(*) > 0
    """
    worker = await scripted.worker()
    await scripted.schedule(lock="ledger")
    await scripted.admin.run_now("s")
    await scripted.settle()
    start, now = worker.only, scripted.now
    if by_hand:
        await worker.end(start, "failed", retry=False)
        ending = scripted.admin.resolve(start.run_id, "succeeded")
    else:
        ending = worker.report(
            Update(start.run, start.binding, "succeeded", now, now),
            enqueues=[Enqueue(start.run, start.binding, "next", "g/j")],
        )
    with psycopg.connect(setup.database_url) as other:
        other.execute(f"SELECT {postgresql.ADVISORY_LOCK.format('n')} FROM generate_series(1, {BUCKETS}) AS n")
        ended = asyncio.create_task(ending)
        assert await asyncio.to_thread(eventually, lambda: other.execute(has_written).fetchone()) == (False,)
    await ended
    assert await scripted.states("s") == ["succeeded"]

"""The servers that tests run on. Each test process has a virtual host of its own, and each test a database."""

import contextlib
import gc
import os
import re
import shutil
import signal
import sys
import tempfile
from dataclasses import dataclass

import pytest

from tests.support import PostgresServer, RabbitServer, migrated, postgres, rabbit, services

REMEDY = "install it, start Docker, or set JOBFABRIC_TEST_BROKER_URL and JOBFABRIC_TEST_DATABASE_URL"
SERVER_FIXTURES = {
    "rabbitmq": {"virtual_host", "rabbitmq_installed"},
    "postgresql": {"database_server_url", "postgresql_installed"},
}
# The parameters for which a fixture asks for a server only once the test has begun.
SERVER_PARAMETERS = {"rabbitmq": {"services", "classic", "quorum"}, "postgresql": {"services", "postgresql", "sql"}}
RAM_DISK = "/dev/shm"  # tests kill processes, never the machine, so waiting for a real disk would prove nothing


@dataclass(frozen=True)
class Setup:
    name: str
    broker_url: str | None
    database_url: str


def pytest_addoption(parser):
    parser.addoption("--cluster", action="store_true", help="use three RabbitMQ nodes, of which the first is stopped")
    parser.addoption("--pgbouncer", action="store_true", help="reach each test's database through PgBouncer")


def pytest_configure(config):
    for server in SERVER_FIXTURES:
        config.addinivalue_line("markers", f"{server}: uses that server; set by the fixtures that the test takes")
    # A shell starts a background job with SIGINT ignored, and the commands that tests interrupt would inherit that.
    signal.signal(signal.SIGINT, signal.default_int_handler)
    # The tests start hundreds of processes, and each would otherwise compile all that it imports.
    os.environ.pop("PYTHONDONTWRITEBYTECODE", None)
    sys.dont_write_bytecode = False
    if "TMPDIR" not in os.environ and is_fit_for_tests(RAM_DISK):
        tempfile.tempdir = os.environ["TMPDIR"] = RAM_DISK


def is_fit_for_tests(folder):
    """In a container the RAM disk is often small, and runs no programs."""
    return (
        os.access(folder, os.W_OK)
        and shutil.disk_usage(folder).free > 4 * 2**30
        and not os.statvfs(folder).f_flag & os.ST_NOEXEC
    )


def pytest_itemcollected(item):
    parameters = set(re.split(r"[-.]", item.callspec.id)) if hasattr(item, "callspec") else set()
    for server, fixtures in SERVER_FIXTURES.items():
        if fixtures.intersection(item.fixturenames) or parameters & SERVER_PARAMETERS[server]:
            item.add_marker(server)


def pytest_collection_finish():
    # The modules and the tests stay to the end, and each full collection of garbage would walk through them all.
    gc.collect()
    gc.freeze()
    gc.set_threshold(20_000)


def pytest_terminal_summary(terminalreporter):
    for server in services.missing_servers():
        terminalreporter.section(f"NO {server.upper()}: ITS TESTS DID NOT RUN", "!", red=True, bold=True)
        terminalreporter.line(f"To run them, {REMEDY}.", red=True)


def give_up(reason):
    (pytest.fail if os.environ.get("CI", "").lower() in ("true", "1") else pytest.skip)(reason)


def require(server):
    if server in services.missing_servers():
        give_up(f"no {server} to test on: {REMEDY}")


@pytest.fixture(scope="session")
def rabbitmq_installed():
    """For tests that start a `RabbitServer`."""
    if not RabbitServer.binaries():
        give_up("this test starts a broker of its own: install rabbitmq-server")


@pytest.fixture(scope="session")
def postgresql_installed():
    """For tests that start a `PostgresServer`."""
    if not PostgresServer.binaries():
        give_up("this test starts a database server of its own: install postgresql")


@pytest.fixture(scope="session")
def cluster(request):
    """With `--cluster`, its nodes. The one that every client tries first is stopped."""
    if not request.config.getoption("cluster"):
        yield None
        return
    request.getfixturevalue("rabbitmq_installed")
    nodes = RabbitServer.cluster(3, **rabbit.FOR_JOBS)
    nodes[0].stop()
    yield nodes
    for node in reversed(nodes):
        node.close()


@pytest.fixture(scope="session")
def virtual_host(cluster):
    require("RabbitMQ")
    with services.virtual_host(cluster) as host:
        yield host


@pytest.fixture(scope="session")
def database_server_url():
    require("PostgreSQL")
    with services.database_server() as url:
        yield url


@pytest.fixture
def broker_url(virtual_host):
    """A virtual host that holds nothing of the fabric's."""
    virtual_host.empty()
    return virtual_host.url


@pytest.fixture(scope="session")
def reached(request, database_server_url):
    """Gives the URL by which a test reaches its database."""
    pooled = request.config.getoption("pgbouncer")
    with postgres.pgbouncer(database_server_url) if pooled else contextlib.nullcontext(str) as by_way:
        yield by_way


@pytest.fixture
def database_url(database_server_url, reached):
    """An empty PostgreSQL database."""
    with services.database(database_server_url) as url:
        yield reached(url)


@pytest.fixture(scope="session")
def template_url(database_server_url):
    with migrated.postgresql_template(database_server_url) as url:
        yield url


@pytest.fixture
def migrated_database_url(database_server_url, template_url, reached):
    """A PostgreSQL database as the migrations leave it."""
    with migrated.postgresql_database(database_server_url, template_url) as url:
        yield reached(url)


@pytest.fixture(params=["embedded", "services"])
def setup(request, tmp_path):
    """Runs a test twice: on SQLite with the in-process bus, and on PostgreSQL with RabbitMQ.

    The database has the schema already, unless the test is marked `empty_database`.
    """
    empty = request.node.get_closest_marker("empty_database")
    if request.param == "embedded":
        path = tmp_path / "jobfabric.db"
        return Setup("embedded", None, f"sqlite:///{path}" if empty else migrated.sqlite_file(path))
    database_url = request.getfixturevalue("database_url" if empty else "migrated_database_url")
    return Setup("services", request.getfixturevalue("broker_url"), database_url)

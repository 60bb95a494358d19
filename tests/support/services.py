"""Finding a RabbitMQ and a PostgreSQL to test on: named in the environment, in containers, or local."""

import contextlib
import functools
import json
import os
import secrets
import shutil
import subprocess
import threading
from urllib.parse import unquote, urlsplit

import docker
import httpx
import pika
import psycopg

from . import postgres, rabbit
from .postgres import PostgresServer
from .processes import listening
from .rabbit import RabbitServer

LOCAL_BROKER = "amqp://guest:guest@127.0.0.1:5672/%2F"
LOCAL_DATABASE = "postgresql://postgres@127.0.0.1:5432/postgres"
THROWAWAY = {"fsync": "off", "full_page_writes": "off", "max_wal_size": "128MB"}


@functools.cache
def docker_answers():
    try:
        return docker.from_env(timeout=3).ping()
    except (OSError, docker.errors.DockerException):
        return False


def missing_servers():
    missing = []
    if not (os.environ.get("JOBFABRIC_TEST_BROKER_URL") or RabbitServer.binaries() or docker_answers()):
        missing.append("RabbitMQ")
    named = os.environ.get("JOBFABRIC_TEST_DATABASE_URL")
    if not (named or PostgresServer.binaries() or docker_answers() or postgres.answers(LOCAL_DATABASE)):
        missing.append("PostgreSQL")
    return missing


def unique_name():
    return f"jobfabric_test_{os.getpid()}_{secrets.token_hex(4)}"


def with_path(url, name):
    return urlsplit(url)._replace(path=f"/{name}").geturl()


def live_node(url):
    """The first node that is up. A cluster's URLs are joined with commas."""
    nodes = {node: pika.URLParameters(node) for node in url.split(",")}
    return next((node for node, at in nodes.items() if listening(at.port, at.host)), url) if len(nodes) > 1 else url


def connect_to_broker(url):
    """A bare pika connection."""
    return pika.Connection(pika.URLParameters(live_node(url)))


@contextlib.contextmanager
def database_server():
    """The URL of a server on which databases may be created."""
    if url := os.environ.get("JOBFABRIC_TEST_DATABASE_URL"):
        yield url
    elif docker_answers():
        from testcontainers.postgres import PostgresContainer

        with PostgresContainer("postgres:17", driver=None) as container:
            yield container.get_connection_url()
    elif PostgresServer.binaries():
        # On the machine's own server each commit waits for the disk, and each dropped database for a checkpoint.
        with PostgresServer(settings=THROWAWAY) as server:
            yield server.url
    else:
        yield LOCAL_DATABASE


@contextlib.contextmanager
def database(server_url, template_url=None):
    """The URL of a new database: an empty one, or a copy of the template."""
    name = unique_name()
    copying = f" TEMPLATE {urlsplit(template_url).path[1:]}" if template_url else ""
    postgres.execute(server_url, f"CREATE DATABASE {name}{copying}")
    try:
        yield with_path(server_url, name)
    finally:
        postgres.execute(server_url, f"DROP DATABASE IF EXISTS {name} WITH (FORCE)")


@contextlib.contextmanager
def virtual_host(cluster=None):
    """A `VirtualHost` that no other process uses. `cluster` is a list of `RabbitServer`s whose last one is up."""
    with contextlib.ExitStack() as stack:
        if cluster:
            admin = Management(cluster[-1].management_url, rabbit.HOSTED_POLICY)
            host = ClusteredHost(",".join(node.url for node in cluster), admin)
        elif url := os.environ.get("JOBFABRIC_TEST_BROKER_URL"):
            host = VirtualHost(url, _admin_of(url))
        elif docker_answers():
            from testcontainers.rabbitmq import RabbitMqContainer

            container = stack.enter_context(RabbitMqContainer("rabbitmq:4"))
            url = f"amqp://guest:guest@{container.get_container_host_ip()}:{container.get_exposed_port(5672)}"
            host = VirtualHost(url, Ctl(lambda *words: container.exec(["rabbitmqctl", "--quiet", *words]).output))
        elif os.geteuid() == 0 and shutil.which("rabbitmqctl") and rabbit.answers(LOCAL_BROKER):
            host = VirtualHost(LOCAL_BROKER, Ctl(_local_ctl))
        else:
            server = stack.enter_context(RabbitServer())
            host = VirtualHost(server.url, Ctl(server.ctl))
        stack.callback(lambda: host.admin.delete(host.name))
        yield host


class VirtualHost:
    def __init__(self, server_url, admin):
        self.name = unique_name()
        self.url = ",".join(with_path(node, self.name) for node in server_url.split(","))
        self.admin = admin
        admin.create(self.name, unquote(urlsplit(server_url).username or "guest"))

    def empty(self):
        """Delete the fabric's exchanges and durable queues."""
        with contextlib.closing(connect_to_broker(self.url)) as connection:
            channel = connection.channel()
            for name in ("jobfabric.reports", "jobfabric.set-aside"):
                channel.queue_delete(name)
                channel.exchange_delete(name)
            channel.exchange_delete("jobfabric.commands")
            try:
                channel.exchange_delete("jobfabric.history", if_unused=True)
            except pika.exceptions.ChannelClosedByBroker:
                # Only now is it worth the second that listing takes: a named subscription is still bound.
                channel = connection.channel()
                for name in self.admin.queues(self.name):
                    if name.startswith("jobfabric.observer."):
                        channel.queue_delete(name)
                channel.exchange_delete("jobfabric.history")


class ClusteredHost(VirtualHost):
    def empty(self):
        """Take a new one, since deleting a quorum queue takes five seconds while one of its nodes is down."""
        threading.Thread(target=self.admin.delete, args=[self.name]).start()
        self.__init__(self.url, self.admin)


class Ctl:
    """Manages virtual hosts through rabbitmqctl."""

    def __init__(self, run):
        self._run = run

    def create(self, host, user):
        self._run("add_vhost", host)
        self._run("set_permissions", "--vhost", host, user, ".*", ".*", ".*")

    def queues(self, host):
        return [row["name"] for row in json.loads(self._run("list_queues", "-p", host, "name", "--formatter=json"))]

    def delete(self, host):
        self._run("delete_vhost", host)


class Management:
    """Manages virtual hosts through the management plugin, and gives each the `policy`."""

    def __init__(self, url, policy=None):
        self._url, self._policy = url.rstrip("/"), policy

    def create(self, host, user):
        self._call("PUT", f"vhosts/{host}")
        self._call("PUT", f"permissions/{host}/{user}", json={"configure": ".*", "write": ".*", "read": ".*"})
        if self._policy:
            self._call("PUT", f"policies/{host}/hosted", json=self._policy)

    def queues(self, host):
        return [row["name"] for row in self._call("GET", f"queues/{host}?disable_stats=true").json()]

    def delete(self, host):
        self._call("DELETE", f"vhosts/{host}")

    @contextlib.contextmanager
    def policy(self, host, policy):
        self._call("PUT", f"policies/{host}/for-one-test", json=policy)
        try:
            yield
        finally:
            self._call("DELETE", f"policies/{host}/for-one-test")

    def _call(self, method, path, **options):
        return httpx.request(method, f"{self._url}/api/{path}", timeout=30, **options).raise_for_status()


def _admin_of(url):
    if management := os.environ.get("JOBFABRIC_TEST_MANAGEMENT_URL"):
        return Management(management)
    broker = urlsplit(url.split(",")[0])
    if broker.hostname in ("127.0.0.1", "localhost") and broker.port in (None, 5672) and shutil.which("rabbitmqctl"):
        return Ctl(_local_ctl)
    login, at, _ = broker.netloc.rpartition("@")
    return Management(f"http://{login}{at}{broker.hostname}:15672")


def _local_ctl(*arguments):
    done = subprocess.run(["rabbitmqctl", "--quiet", *arguments], capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def libpq_variables(url):
    """The environment that leads any program on libpq to this database."""
    names = {"dbname": "PGDATABASE", "host": "PGHOST", "port": "PGPORT", "user": "PGUSER", "password": "PGPASSWORD"}
    return {names[key]: value for key, value in psycopg.conninfo.conninfo_to_dict(url).items() if key in names}

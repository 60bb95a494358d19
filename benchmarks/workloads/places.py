"""The broker and database of a measurement: on loopback, or behind a proxy that delays as a network would."""

import asyncio
import contextlib
import os
import socket
import subprocess
import time
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple
from urllib.parse import urlsplit

import psycopg

BROKER_URL = os.environ.get("BROKER_URL", "amqp://guest:guest@127.0.0.1:5672/bench")
DATABASE_URL = os.environ.get("DATABASE_URL", "postgresql://postgres@127.0.0.1:5432/")
REDIS_URL = os.environ.get("REDIS_URL", "redis://127.0.0.1:6379/0")  # for Celery's results
PORTS = {"amqp": 5672, "postgresql": 5432, "redis": 6379}


class Place(NamedTuple):
    round_trip_ms: float
    commit_ms: float


PLACES = {"loopback": Place(0, 0), "cloud": Place(1, 2)}


def with_path(url: str, name: str) -> str:
    return urlsplit(url)._replace(path=f"/{name}").geturl()


def free_port() -> int:
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return probe.getsockname()[1]


class Sql:
    """A blocking connection to PostgreSQL, with no delay. Calling it gives the first value of a statement's answer."""

    def __init__(self, url: str) -> None:
        self._connection = psycopg.connect(url, autocommit=True)

    def __call__(self, statement: str):
        cursor = self._connection.execute(statement)
        return (cursor.fetchone() or [None])[0] if cursor.description else None

    def close(self) -> None:
        self._connection.close()


@contextlib.contextmanager
def scratch_database(name: str, commit_ms: float) -> Iterator[str]:
    with contextlib.closing(Sql(DATABASE_URL)) as sql:
        sql(f'CREATE DATABASE "{name}"')
        try:
            # PostgreSQL then sleeps before each flush of its log, as if the disk took that long.
            sql(f'ALTER DATABASE "{name}" SET commit_siblings = 0')
            sql(f'ALTER DATABASE "{name}" SET commit_delay = {round(commit_ms * 1000)}')
            yield with_path(DATABASE_URL, name)
        finally:
            sql(f'DROP DATABASE "{name}" WITH (FORCE)')


@contextlib.contextmanager
def delayed(url: str, round_trip_ms: float, scratch: str) -> Iterator[str]:
    """The same server's URL, with this round trip. The proxy is in C, as an event loop's timers are too coarse."""
    if not round_trip_ms:
        yield url
        return
    target, port, program = urlsplit(url), free_port(), Path(scratch, "delay")
    if target.hostname not in ("127.0.0.1", "localhost"):
        raise SystemExit(f"a delay can be added only to a server on this machine, not to {target.hostname}")
    if not program.exists():
        subprocess.run(["cc", "-pthread", "-o", program, Path(__file__).with_name("delay.c")], check=True)
    words = port, target.port or PORTS[target.scheme], round(round_trip_ms * 1000)
    with subprocess.Popen([program, *map(str, words)]) as proxy:
        try:
            while not _listens(port):
                if proxy.poll() is not None:
                    raise SystemExit("the delaying proxy did not start")
                time.sleep(0.005)
            login, at, _ = target.netloc.rpartition("@")
            yield target._replace(netloc=f"{login}{at}127.0.0.1:{port}").geturl()
        finally:
            proxy.kill()


def _listens(port: int) -> bool:
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


def delete_from_broker(url: str, queues: list[str], exchanges: tuple[str, ...] = ()) -> None:
    import aio_pika

    async def delete() -> None:
        async with await aio_pika.connect(url) as connection:
            channel = await connection.channel()
            for queue in queues:
                await channel.queue_delete(queue)
            for exchange in exchanges:
                await channel.exchange_delete(exchange)

    asyncio.run(delete())

"""Idle and slow connections are bounded in number and in time."""

import socket
from contextlib import ExitStack, suppress
from urllib.parse import urlsplit

import pytest

from jobfabric.admin.api import STATE, bodies, connections, server
from tests.support import eventually
from tests.support.fabric import Fabric

HEALTH = b"GET /healthz HTTP/1.1\r\nHost: x\r\n\r\n"


@pytest.fixture
def fabric(tmp_path, monkeypatch):
    monkeypatch.setattr(server, "CLOSE_SECONDS", 0.1)
    with Fabric(tmp_path) as fabric:
        yield fabric


@pytest.fixture
def connect(fabric):
    def connect(data=b"", url=fabric.url):
        connection = stack.enter_context(socket.create_connection(("127.0.0.1", urlsplit(url).port), 30))
        connection.sendall(data)
        return connection

    with ExitStack() as stack:
        yield connect


def until_closed(connection):
    data = b""
    with suppress(ConnectionResetError):
        while chunk := connection.recv(65536):
            data += chunk
    return data


def me(token):
    return f"GET /api/v1/me HTTP/1.1\r\nHost: x\r\nAuthorization: Bearer {token}\r\n\r\n".encode()


def test_strangers_make_room_and_callers_with_a_token_stay(fabric, connect, monkeypatch):
    monkeypatch.setattr(connections, "FIRST_REQUEST_SECONDS", 300)
    fabric.app[STATE].connections.limit = 5
    known = connect(me(fabric.token))
    assert known.recv(65536).startswith(b"HTTP/1.1 200")
    strangers = [connect([b"", b"GET /hea", HEALTH, me("jf_wrong")][n % 4]) for n in range(40)]
    for each in strangers[:-4]:
        until_closed(each)
    assert fabric.client.me()["name"] == "admin"
    known.sendall(me(fabric.token))
    assert known.recv(65536).startswith(b"HTTP/1.1 200")


def test_the_limit_holds_for_callers_with_a_token_too(fabric, connect, monkeypatch):
    monkeypatch.setattr(connections, "FIRST_REQUEST_SECONDS", 300)
    fabric.app[STATE].connections.limit = 2
    known = [connect(me(fabric.token)) for _ in range(2)]
    assert all(each.recv(65536).startswith(b"HTTP/1.1 200") for each in known)
    assert until_closed(connect()) == b""

    def has_room():
        with suppress(ConnectionError):
            return connect(HEALTH).recv(65536).startswith(b"HTTP/1.1 200")

    known[0].close()
    eventually(has_room)


def test_a_first_request_that_does_not_come_is_not_waited_for(connect, monkeypatch):
    monkeypatch.setattr(connections, "FIRST_REQUEST_SECONDS", 0.1)
    assert [until_closed(each) for each in (connect(), connect(HEALTH[:-2]))] == [b"", b""]


def test_nor_is_a_later_one(tmp_path, connect, monkeypatch):
    monkeypatch.setattr(server, "KEEP_ALIVE_SECONDS", 0.5)
    (home := tmp_path / "other").mkdir()
    with Fabric(home) as other:
        assert until_closed(connect(HEALTH + HEALTH[:-2], other.url)).count(b"HTTP/1.1") == 1


def test_a_body_that_does_not_come_is_refused(connect, monkeypatch):
    monkeypatch.setattr(bodies, "BODY_SECONDS", 0.1)
    answer = connect(b"POST /api/v1/session HTTP/1.1\r\nHost: x\r\nContent-Length: 50\r\n\r\n{").recv(65536)
    assert answer.startswith(b"HTTP/1.1 408") and b"Connection: close" in answer


def test_what_is_not_http_is_refused_in_silence(connect, caplog):
    for data in (b"hello\r\n\r\n", b"GET /" + b"x" * 20_000 + b" HTTP/1.1\r\n\r\n"):
        assert b" 400 " in until_closed(connect(data))[:20]
    assert b" 400 " in connect(b"GET /api/v1/runs/\xff HTTP/1.1\r\nHost: x\r\n\r\n").recv(65536)[:20]
    assert not [record for record in caplog.records if record.name.startswith(("aiohttp", "jobfabric.admin"))]

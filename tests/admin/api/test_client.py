import asyncio
import os
import socketserver
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from types import SimpleNamespace

import pytest
from pydantic import SecretStr

from jobfabric.admin import ApiError, AsyncClient, Client, Unreachable
from jobfabric.admin.client import base, blocking
from jobfabric.admin.client.calls import runs, steps
from jobfabric.admin.client.discovery import find_token, find_url
from jobfabric.config import enqueues
from jobfabric.scheduler import Operator
from jobfabric.scheduler.tokens import recent
from tests.support import eventually, free_port
from tests.support.fabric import Fabric
from tests.support.receiver import Receiver

SHOP = Path(__file__).with_name("shop.py")


@pytest.fixture(autouse=True)
def no_settings(monkeypatch, tmp_path):
    for name in ("URL", "LISTEN", "TOKEN", "TENANT"):
        monkeypatch.delenv(f"JOBFABRIC_{name}", raising=False)
    monkeypatch.setenv("JOBFABRIC_HOME", str(tmp_path))


def test_it_finds_the_local_server_and_its_token(fabric, monkeypatch):
    monkeypatch.setenv("JOBFABRIC_HOME", str(fabric.home))
    monkeypatch.setenv("JOBFABRIC_LISTEN", "0.0.0.0:" + fabric.url.rpartition(":")[2])
    with Client() as client:
        assert client.url == fabric.url
        assert client.me().items() >= {"name": "admin", "role": "admin", "tenant": "default", "system": True}.items()


@pytest.mark.parametrize(
    ("url", "token"),
    [
        ("http://localhost:8470", "local"),
        ("http://[::1]:8470", "local"),
        ("https://jobs.example", None),
        ("http://127.0.0.1.example:8470", None),
    ],
)
def test_the_local_token_stays_on_this_machine(tmp_path, url, token):
    (tmp_path / "token").write_text("local\n")
    assert find_token(None, url) == token


@pytest.mark.parametrize(
    "url",
    [
        "localhost:8470",
        "http://",
        "http://host:port",
        "http://me:hunter2@host",
        "http://:hunter2@host",
        "http://a..b",
        "http://host/?key=hunter2",
    ],
)
def test_a_bad_address_is_refused_without_being_shown(url):
    with pytest.raises(ApiError, match="must be like http://HOST:PORT") as caught:
        find_url(url)
    assert "hunter2" not in str(caught.value)


async def test_an_absent_server_is_one_line():
    url = f"http://127.0.0.1:{free_port()}"
    with pytest.raises(Unreachable, match=rf"^cannot reach the server at {url}: .*`jobfabric serve`.*\Z"):
        Client(url).status()
    async with AsyncClient(url) as client:
        with pytest.raises(Unreachable, match=url):
            await client.status()


async def test_a_change_that_got_no_answer_is_in_doubt_and_not_sent_again():
    with Receiver() as server:
        url, doubt = f"http://{server.address}/slow", "no answer within (0.2|2)s; the change may have been made"
        with pytest.raises(Unreachable, match=doubt):
            Client(url, timeout=0.2).enqueue("shop/greet")
        async with AsyncClient(url, timeout=2) as client:  # its timeout also covers the sending
            with pytest.raises(Unreachable, match=doubt):
                await client.enqueue("shop/greet")
        eventually(lambda: len(server.requests) == 2)


def test_a_long_poll_may_outlast_the_timeout():
    with Receiver() as server:
        threading.Timer(0.4, server.release.set).start()
        with pytest.raises(ApiError, match="HTTP 200"):  # the answer came, though it is not a fabric's
            Client(f"http://{server.address}/slow", timeout=0.2).event_page(wait=30)


def test_an_outage_counts_from_its_first_failure(monkeypatch):
    outage, seconds = base.Outage(), iter([20, 20, 49, 51])
    monkeypatch.setattr(base, "time", SimpleNamespace(monotonic=lambda: next(seconds)))
    assert [outage.may_pass(Unreachable("away")) for _ in range(3)] == [True, True, False]


def test_a_stream_that_has_a_position_rides_out_an_outage(monkeypatch):
    monkeypatch.setattr(base, "OUTAGE_SECONDS", 0.3)
    with Receiver() as server:
        server.statuses["/api/v1/events?pattern=%23&after=7&wait=0.0"] = 503
        with pytest.raises(ApiError, match="HTTP 503"):
            next(Client(f"http://{server.address}").events(after=7))
        assert len(server.requests) == 2


def test_reading_up_to_the_present_waits_for_no_news():
    feed = Client.events(None, "#.failed", after=0, follow=False)
    next(feed)
    feed.send({"position": 500})
    assert feed.send({"items": [], "position": 200}).query == {"pattern": "#.failed", "after": 200, "wait": 0}


async def test_the_async_client_has_the_same_calls(fabric, token):
    async with AsyncClient(fabric.url, token) as client:
        start = (await client.event_page())["position"]
        run = await client.wait(await client.enqueue("shop/greet", {"times": 2}), 30)
        assert run["result"] == "hello worldhello world"
        assert (await anext(client.events("#.succeeded", after=start)))["run_id"] == run["id"]
        assert [part async for part in client.follow_logs(run["id"])] == []
        with pytest.raises(ApiError, match="did you mean 'shop-stocktake'"):
            await client.schedule("shop-stocktaek")


@pytest.mark.parametrize(("limit", "value"), [("CHUNK_RUNS", 4), ("CHUNK_BYTES", 200)])
def test_chunks_and_pages_are_hidden(client, monkeypatch, limit, value):
    monkeypatch.setattr(runs, limit, value)
    monkeypatch.setattr(steps, "PAGE", 3)
    made = client.enqueue_many({"job": "shop/greet", "key": str(n), "delay": 3600 + 60 * n} for n in range(10))
    assert [(run["id"], run["key"]) for run in client.runs(limit=None)][::-1] == list(
        zip(made, "0123456789", strict=True)
    )
    assert len(client.runs(limit=7)) == 7


def test_threads_share_a_client(client):
    with ThreadPoolExecutor(4) as threads:
        made = threads.map(lambda n: client.wait(client.enqueue("shop/greet", {"name": str(n)}), 30), range(12))
        assert [run["result"] for run in made] == [f"hello {n}" for n in range(12)]


@pytest.fixture
def requests(monkeypatch):
    """How many runs each request to enqueue has held."""
    sizes, enqueue = [], Operator.enqueue
    monkeypatch.setattr(Operator, "enqueue", lambda self, runs: sizes.append(len(runs)) or enqueue(self, runs))
    return sizes


async def test_enqueues_of_one_moment_share_a_request_and_nothing_else(fabric, token, requests):
    async with AsyncClient(fabric.url, token) as client:

        def enqueue(key, job="shop/greet", **params):
            return asyncio.ensure_future(client.enqueue(job, params, key=key, delay="1h"))

        ids = await asyncio.gather(*map(enqueue, "abca"))
        assert requests == [4] and ids[0] == ids[3]
        assert [(await client.run(each))["key"] for each in ids] == list("abca")

        mixed = [enqueue("d"), enqueue("e", "shop/gret"), enqueue("f", times="many"), enqueue("g", name=object())]
        good, unknown, invalid, unsent = await asyncio.gather(*mixed, return_exceptions=True)
        assert (await client.run(good))["key"] == "d"
        assert (unknown.status, invalid.status, unsent.status) == (404, 422, 0)
        assert str(unknown).startswith("there is no job 'shop/gret'")

        cancelled, kept = enqueue("h"), enqueue("i")
        await asyncio.sleep(0)
        cancelled.cancel()
        assert (await client.run(await kept))["key"] == "i"


def test_threads_share_requests_and_each_gets_its_own_answer(client, requests, monkeypatch):
    monkeypatch.setattr(blocking, "GATHER_SECONDS", 0.02)

    def enqueue(n):
        try:
            return client.enqueue("shop/greet" if n % 20 else f"shop/no{n}", key=str(n), delay="1h")
        except ApiError as error:
            return error

    with ThreadPoolExecutor(8) as threads:
        answers = list(threads.map(enqueue, range(60)))
    keys = {run["id"]: run["key"] for run in client.runs(limit=None)}
    assert len(keys) == 57 and max(requests) > 1
    for n, answer in enumerate(answers):
        assert keys[answer] == str(n) if n % 20 else str(answer).startswith(f"there is no job 'shop/no{n}'")


async def test_no_change_is_sent_again_when_the_server_hangs_up():
    heard = []

    class HangUp(socketserver.StreamRequestHandler):
        def handle(self):
            heard.append(self.rfile.readline().split()[0])

    with socketserver.TCPServer(("127.0.0.1", 0), HangUp) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,)).start()
        url = f"http://127.0.0.1:{server.server_address[1]}"
        try:
            with pytest.raises(Unreachable, match="may have been made"):
                Client(url).delete_schedule("a")
            async with AsyncClient(url) as client:
                calls = [client.delete_schedule("a"), client.enqueue("a/b"), client.enqueue("a/c")]
                errors = await asyncio.gather(*calls, return_exceptions=True)
        finally:
            server.shutdown()
    assert all(isinstance(error, Unreachable) and "may have been made" in str(error) for error in errors)
    assert sorted(heard) == [b"DELETE", b"DELETE", b"POST"]


SCRIPT = """
import asyncio, os, sys
from jobfabric.admin import AsyncClient, Client

client = Client()
client.me()
child = os.fork()
keys = [f"{child}-{n}" for n in range(10)]
assert [client.run(client.enqueue("shop/greet", key=key, delay="1h"))["key"] for key in keys] == keys
if not child:
    sys.exit()
assert os.waitpid(child, 0)[1] == 0
client.me()
never_closed = AsyncClient()
for _ in range(2):
    asyncio.run(never_closed.me())
"""


def test_a_client_outlives_a_fork_or_an_event_loop_and_need_not_be_closed(fabric, token):
    env = os.environ | fabric.env | {"JOBFABRIC_TOKEN": token}
    done = subprocess.run([sys.executable, "-c", SCRIPT], env=env, capture_output=True, text=True, timeout=60)
    assert (done.returncode, done.stderr) == (0, "")


def test_a_token_may_be_a_secret(fabric, token):
    assert Client(fabric.url, SecretStr(token)).me()["name"] == "ada"


def test_the_clients_types_name_every_field_of_an_enqueue():
    assert runs.EnqueueRequest.__annotations__.keys() == set(enqueues.EnqueueRequest.__struct_fields__)
    with pytest.raises(TypeError, match="'dealy'"):
        Client().enqueue("shop/greet", dealy=5)


def test_what_cannot_be_sent_is_refused(client):
    with pytest.raises(ApiError, match="no JSON form"):
        client.enqueue("shop/greet", {"name": object()})
    with pytest.raises(ApiError, match="limit of 1 MiB"):
        client.run_now("shop-stocktake", {"shelves": "x" * 8_000_000})
    with pytest.raises(ApiError, match="nothing is named"):
        client.delete_schedule("../tokens/ada")


def test_the_client_loads_nothing_heavy():
    heavy = ("sqlalchemy", "aiohttp", "pydantic", "httpx", "asyncio", "jobfabric.scheduler")
    code = f"import sys; from jobfabric.admin import Client; Client(); print(*sys.modules.keys() & {heavy})"
    assert subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True).stdout == "\n"


def test_one_scheduler_answers_for_what_another_did(tmp_path, database_url, broker_url, monkeypatch):
    monkeypatch.setattr(recent, "RENEW_SECONDS", 0.05)
    monkeypatch.setattr(recent, "TRUST_SECONDS", 300)
    services = {"database_url": database_url, "broker_url": broker_url}
    with Fabric(tmp_path / "a", jobs=[SHOP], **services) as one, Fabric(tmp_path / "b", **services) as other:
        app = other.client_with(one.new_token("app", "operator"))
        assert app.wait(one.client.enqueue("shop/greet"), 30)["state"] == "succeeded"
        app.enqueue("shop/greet", key="again")
        one.client.revoke_token("app")
        with pytest.raises(ApiError, match="revoked"):
            app.me()

        def refused():
            try:
                app.enqueue("shop/greet", key="again")
            except ApiError as error:
                return "revoked" in str(error)

        eventually(refused)

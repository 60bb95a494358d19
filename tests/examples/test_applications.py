"""The Django shop and the FastAPI service: their own tests, and each at work on PostgreSQL and RabbitMQ."""

import shutil
import subprocess
import sys
from pathlib import Path

import httpx
import psycopg
import pytest

from tests.support import services
from tests.support.commands import Commands
from tests.support.processes import free_port
from tests.support.waiting import eventually

EXAMPLES = Path(__file__).parents[2] / "examples"


@pytest.fixture
def own_database(database_server_url):
    """The application's, which is not the fabric's."""
    with services.database(database_server_url) as url:
        yield url


@pytest.fixture
def jobfabric(tmp_path, broker_url, database_url, own_database):
    env = services.libpq_variables(own_database)
    with Commands(tmp_path, broker_url, database_url, DATABASE_URL=own_database, **env) as commands:
        yield commands


def python(commands, *arguments):
    done = subprocess.run(
        [sys.executable, *arguments], env=commands.env, cwd=commands.folder, capture_output=True, text=True
    )
    assert done.returncode == 0, done.stdout + done.stderr


def answers(web):
    try:
        return web.get("/")
    except httpx.TransportError:
        return None


def test_the_django_shop(jobfabric, own_database):
    shutil.copytree(EXAMPLES / "django_shop", jobfabric.folder, dirs_exist_ok=True)
    python(jobfabric, "manage.py", "migrate")
    port = free_port()
    site = jobfabric.start("manage.py", "runserver", port, "--noreload", program=sys.executable)
    scheduler = jobfabric.start("manage.py", "jobfabric", "serve", program=sys.executable)
    with httpx.Client(base_url=f"http://127.0.0.1:{port}", trust_env=False, timeout=40) as web:
        site.wait_until(lambda: answers(web))
        assert web.post("/orders/99", data={"email": "bob@example.com"}).status_code == 409
        placed = web.post("/orders/2", data={"email": "ada@example.com"}).json()  # no worker is up yet
    jobfabric.start("manage.py", "jobfabric", "worker", "--processes=2", program=sys.executable)
    python(jobfabric, "-m", "pytest", "-p", "no:cacheprovider")
    scheduler.wait_until(scheduler.is_ready)
    with jobfabric.client() as client, psycopg.connect(own_database) as database:
        assert [run["id"] for run in eventually(lambda: client.runs(job="shop/confirm"))] == [placed["run"]]
        assert client.wait(placed["run"], 30)["state"] == "succeeded"
        assert "To: ada@example.com" in "".join(part["text"] for part in client.logs(placed["run"])["parts"])
        assert database.execute("SELECT id, confirmed FROM shop_order").fetchall() == [(placed["order"], True)]
        assert client.wait(client.run_now("shop-count-orders")["id"], 30)["result"] == 1


def test_the_fastapi_service(jobfabric):
    shutil.copytree(EXAMPLES / "fastapi_service", jobfabric.folder, dirs_exist_ok=True)
    python(jobfabric, "-m", "pytest", "-p", "no:cacheprovider")
    port = free_port()
    site = jobfabric.start("-m", "uvicorn", "service:app", "--port", port, program=sys.executable)
    with httpx.Client(base_url=f"http://127.0.0.1:{port}", trust_env=False, timeout=40) as web:
        site.wait_until(lambda: answers(web))
        run_id = web.post("/payments", params={"customer": 8, "cents": 250}).json()
        assert web.get(f"/statements/{run_id}").json() == {"customer": 8, "cents": 250}
    assert jobfabric.json("run", "show", run_id)["state"] == "succeeded"
    site.stop()
    assert "Application shutdown complete" in site.output and "Traceback" not in site.output

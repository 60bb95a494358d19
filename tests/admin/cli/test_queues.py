"""Pausing, draining and `queues`, with real workers."""

import time

from tests.support import eventually
from tests.support.commands import Commands

JOBS = """
import time
from pathlib import Path

from jobfabric.workers import Context, JobGroup

jobs = JobGroup("shop")


@jobs.job
def quick() -> None:
    with Path("starts.txt").open("a") as starts:
        starts.write(f"{time.time()}\\n")
    time.sleep(0.02)


@jobs.job
def hold() -> None:
    while not Path("done").exists():
        time.sleep(0.02)


@jobs.job(window=True, max_runtime="1h")
def listen(ctx: Context) -> None:
    while not ctx.stopping:
        time.sleep(0.02)
"""


def test_nothing_begins_after_a_pause_or_on_a_drained_worker(tmp_path, setup):
    with Commands(tmp_path, setup.broker_url, setup.database_url) as jobfabric:
        jobfabric.start_fabric(jobfabric.write("shop.py", JOBS))
        client, starts = jobfabric.client(), jobfabric.write("starts.txt", "")

        def begun():
            return list(map(float, starts.read_text().split()))

        client.enqueue_many([{"job": "shop/quick"}] * 500)
        eventually(lambda: len(begun()) > 60)  # by now the worker fetches runs ahead
        client.pause_job("shop/quick", note="the bank is down")
        paused_at = time.time()
        assert "the bank is down" in jobfabric.run("job", "enqueue", "shop/quick").stderr
        (row,) = (line for line in jobfabric.text("queues").splitlines() if "shop/quick" in line)
        found = client.queue("shop/quick")
        assert max(begun()) < paused_at and found["waiting"] == 501 - len(begun()) > 1
        assert f" {found['waiting']} " in row and row.endswith("the job is paused") and found["p50"] >= 0.02

        held, window = client.enqueue("shop/hold"), client.enqueue("shop/listen")
        eventually(lambda: len(client.runs(state="running")) == 2)
        (worker,) = client.workers()
        draining = jobfabric.start("workers", "drain", worker["host"], "--wait")
        draining.wait_for("no other live worker offers")
        assert "Resumed shop/quick" in jobfabric.text("job", "resume", "shop/quick")
        eventually(lambda: client.run(window)["state"] == "waiting")
        assert client.run(held)["state"] == "running" and draining.popen.poll() is None
        jobfabric.write("done", "")
        assert draining.wait() == 0 and "is drained" in draining.output
        assert client.run(held)["state"] == "succeeded" and max(begun()) < paused_at

        client.resume_worker(worker["id"])
        eventually(lambda: client.queue("shop/quick")["last_hour"] == 501)
        eventually(lambda: client.run(window)["state"] == "running")
        assert len(begun()) == 501 and client.alerts() == []

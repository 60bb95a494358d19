"""`serve`, `worker` and `demo`, from their start to their end."""

import json
import signal
import socket
from collections import Counter
from contextlib import closing
from datetime import UTC, datetime, timedelta

import psutil
import pytest

from tests.support import eventually, free_port
from tests.support.commands import Commands
from tests.support.proxy import Proxy
from tests.support.services import connect_to_broker

pytestmark = pytest.mark.empty_database  # a first start is what these are about

DEFINITIONS = """
[calendars.week]
type = "include"
weekdays = ["mon-sun"]

[calendars.open]
base = "week"
type = "exclude"
dates = [2020-01-01]

[schedules.tick]
job = "trial/record"
when = "every 1s"
calendar = "open"
overlap = "allow"
log = true

[schedules.stubborn]
job = "trial/stubborn"
max_runtime = "3s"  # time enough to start its child
stop_grace = "200ms"
"""


@pytest.fixture
def fabric(tmp_path, setup):
    with Commands(tmp_path, setup.broker_url, setup.database_url) as commands:
        yield commands


def gone(pid):
    try:
        return psutil.Process(pid).status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


def test_schedules_run_stop_and_outlive_a_kill(fabric, plugin):
    processes = fabric.start_fabric(plugin, JOBFABRIC_LOG_FORMAT="json")
    fabric.run("apply", fabric.write("jobs.toml", DEFINITIONS))
    client = fabric.client()

    assert fabric.json("schedule", "run", "stubborn", "--wait", status=1)["state"] == "timed_out"
    pids = [int(pid) for pid in (fabric.folder / "pids.txt").read_text().split()]
    eventually(lambda: all(map(gone, pids)))

    def successes():
        return {run["id"] for run in client.runs(schedule="tick", state="succeeded", limit=None)}

    before, schedules = eventually(successes), client.export()
    for process in processes:
        process.kill()
    logged = [json.loads(line) for line in processes[0].output.splitlines() if line.startswith("{")]
    assert before & {line.get("run_id") for line in logged}

    restarted = datetime.now(UTC)
    processes = fabric.start_fabric(plugin)
    eventually(lambda: client.runs(schedule="tick", state="succeeded", since=restarted))
    assert client.export() == schedules and before < successes()
    client.pause("tick")
    starts = Counter((fabric.folder / "starts.txt").read_text().split())
    assert set(starts.values()) == {1}
    assert starts.keys() <= {run["id"] for run in client.runs(schedule="tick", limit=None)}
    assert [process.stop() for process in reversed(processes)] == [0] * len(processes)
    assert not any("Traceback" in process.output for process in processes)


def test_an_imported_crontab_line_runs_and_a_plain_observer_sees_it(tmp_path, broker_url, database_url):
    with (
        Commands(tmp_path, broker_url, database_url) as jobfabric,
        closing(connect_to_broker(broker_url)) as amqp,
    ):
        jobfabric.write("crontab", f"WHO=world\n0 3 * * * echo hello $WHO > {tmp_path}/out.txt\n")
        imported = jobfabric.text("import", "crontab", "crontab", "--zone", "UTC", "--worker-config", "worker.toml")
        jobfabric.serve("--apply", jobfabric.write("cron.toml", imported))
        worker = jobfabric.worker("applications", JOBFABRIC_WORKER_CONFIG="worker.toml", PYTHONPROFILEIMPORTTIME="1")
        channel = amqp.channel()
        queue = channel.queue_declare("", exclusive=True).method.queue
        channel.queue_bind(queue, "jobfabric.history", "run.default.applications.#")

        [schedule] = jobfabric.json("schedule", "list")
        soon = datetime.now(UTC) + timedelta(seconds=1)
        jobfabric.run("schedule", "edit", schedule["name"], "--when", f"every 1s from {soon:%Y-%m-%d %H:%M:%S}")
        states = []
        while "succeeded" not in states:
            body = eventually(lambda: channel.basic_get(queue, auto_ack=True)[2])
            states += [event["state"] for event in json.loads(body)]
        assert "running" in states
        assert worker.stop() == 0
        assert (tmp_path / "out.txt").read_text() == "hello world\n"
        assert worker.pid not in [each["pid"] for each in jobfabric.json("workers")]

        modules = {line.rpartition("|")[2].strip() for line in worker.output.splitlines()}
        assert "pika" in modules and not modules & {"sqlalchemy", "aiohttp"}


def test_a_signal_drains_the_worker_and_a_second_one_hurries(jobfabric, plugin):
    serve = jobfabric.serve("--jobs", plugin, "--drain", "10m")
    assert f"Console: {jobfabric.url}/sign-in" in eventually(lambda: "Console" in serve.output and serve.output)
    assert "already using" in jobfabric.error("serve", JOBFABRIC_LISTEN=f"127.0.0.1:{free_port()}")
    client = jobfabric.client()
    short, endless = (client.enqueue("trial/hold", {"until": name}) for name in ("released", "never"))
    eventually(lambda: client.run(short)["state"] == client.run(endless)["state"] == "running")

    serve.send(signal.SIGTERM)
    serve.wait_for("draining")
    jobfabric.write("released", "")
    assert client.wait(short, 30)["state"] == "succeeded"
    assert client.run(endless)["state"] == "running"
    assert serve.stop(signal.SIGINT) == 0
    assert "Traceback" not in serve.output


def test_a_worker_is_ready_only_while_it_can_take_work(tmp_path, broker_url, plugin):
    with Commands(tmp_path, broker_url) as jobfabric, Proxy(broker_url) as proxy:
        own = {"JOBFABRIC_BROKER_URL": proxy.url, "JOBFABRIC_LISTEN": f"127.0.0.1:{free_port()}"}
        worker = jobfabric.start("worker", plugin, "--probes", **own)

        def answers(healthz, readyz):
            worker.wait_until(lambda: (worker.probe("/healthz"), worker.probe("/readyz")) == (healthz, readyz))

        answers(200, 503)  # no scheduler has registered it
        jobfabric.serve()
        answers(200, 200)
        assert worker.probe("/api/v1/status") == 404
        proxy.cut()
        answers(200, 503)
        proxy.heal()
        answers(200, 200)

        client = jobfabric.client()
        run_id = client.enqueue("trial/hold", {"until": "released"})
        eventually(lambda: client.run(run_id)["state"] == "running")
        worker.send(signal.SIGTERM)
        answers(200, 503)
        jobfabric.write("released", "")
        assert worker.wait() == 0


def test_a_refused_file_ends_serve(jobfabric, plugin):
    jobfabric.write("bad.toml", '[schedules.a]\njob = "trial/echo"\nparams = { tmes = 2 }\n')
    message = jobfabric.error("serve", "--jobs", plugin, "--apply", "bad.toml").splitlines()[-1]
    assert "bad.toml, line 3" in message and "'times'" in message


@pytest.mark.parametrize(
    ("arguments", "variable", "url"),
    [
        (["serve"], "JOBFABRIC_DATABASE_URL", "postgresql://app:hunter2@127.0.0.1:{}/jobs"),
        (["serve"], "JOBFABRIC_BROKER_URL", "amqp://app:hunter2@127.0.0.1:{}/"),
        (["worker", "applications"], "JOBFABRIC_BROKER_URL", "amqp://app:hunter2@127.0.0.1:{}/"),
    ],
)
def test_an_unreachable_service_is_one_line_with_no_password(jobfabric, arguments, variable, url):
    port = free_port()
    [line] = jobfabric.error(*arguments, **{variable: url.format(port)}).splitlines()
    assert str(port) in line and "hunter2" not in line


def test_a_taken_port_ends_serve_and_the_demo_finds_another(jobfabric):
    host, port = jobfabric.env["JOBFABRIC_LISTEN"].split(":")
    with socket.create_server((host, int(port))):
        [line] = jobfabric.error("serve").splitlines()
        assert port in line and "JOBFABRIC_LISTEN" in line
        done = jobfabric.run("demo", JOBFABRIC_BROKER_URL=f"amqp://127.0.0.1:{free_port()}")
    for shown in ("Dear Ada", "(attempt 2)", "is closed", "settle-fines for", "/sign-in", "Summary"):
        assert shown in done.stdout
    assert not done.stderr and not (jobfabric.home / "jobfabric.db").exists()

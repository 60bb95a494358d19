"""What the deployment files say, without an engine."""

import re
import shlex
import subprocess
import sys

import yaml

from jobfabric.timetable import parse_duration
from tests.docs.pages import PROJECT
from tests.support import free_port
from tests.support.commands import Commands, parse

COMPOSE = (PROJECT / "compose.yaml").read_text()
TOKEN = "a-token-of-the-admins-own-making"


def test_the_services_of_compose_work_as_plain_processes(tmp_path, broker_url, database_url):
    making_secrets = re.search(r"\(umask.*", COMPOSE)[0]
    assert making_secrets in (PROJECT / "docs/operating.md").read_text()
    subprocess.run(making_secrets, shell=True, cwd=tmp_path, check=True)
    secrets = dict(line.split("=") for line in (tmp_path / ".env").read_text().split())
    text = re.sub(r"\$\{(\w+):\?[^}]*\}", lambda found: secrets[found[1]], COMPOSE)
    assert "${" not in text, "every variable is required"
    services = yaml.safe_load(text.replace(" /examples/", f" {PROJECT}/examples/"))["services"]
    ours = {"JOBFABRIC_BROKER_URL": broker_url, "JOBFABRIC_DATABASE_URL": database_url}

    with Commands(tmp_path, JOBFABRIC_TOKEN=secrets["JOBFABRIC_TOKEN"]) as jobfabric:

        def start(name):
            env = {key: ours.get(key, value) for key, value in services[name]["environment"].items()}
            return jobfabric.start(*services[name]["command"], **env, JOBFABRIC_LISTEN=f"127.0.0.1:{free_port()}")

        def is_healthy(process):
            _, _, *check = services["worker" if "worker" in process.arguments else "scheduler-1"]["healthcheck"]["test"]
            check = [word.replace("http://127.0.0.1:8470", process.url) for word in check]
            env = {"http_proxy": f"http://127.0.0.1:{free_port()}"}
            return subprocess.run([sys.executable, *check], env=env, capture_output=True).returncode == 0

        first, second = start("scheduler-1"), start("scheduler-2")
        for scheduler in (first, second):
            scheduler.wait_until(scheduler.is_ready)
            assert is_healthy(scheduler)
        worker = start("worker")
        worker.wait_for("is registered")
        assert is_healthy(worker)
        assert first.stop() == 0
        assert not is_healthy(first)
        jobfabric.run("schedule", "run", "settle-fines", "--wait", JOBFABRIC_URL=second.url)
        assert [worker.stop(), second.stop()] == [0, 0]
        assert not (jobfabric.home / "token").exists()
        assert secrets["JOBFABRIC_TOKEN"] not in first.output + second.output


def test_a_first_token_must_be_long_and_stays_revoked(tmp_path):
    with Commands(tmp_path, JOBFABRIC_TOKEN=TOKEN) as jobfabric:
        assert "16 or more" in jobfabric.error("serve", JOBFABRIC_FIRST_TOKEN="secret")
        server = jobfabric.serve(JOBFABRIC_FIRST_TOKEN=TOKEN)
        successor = jobfabric.json("token", "create", "successor", "--role", "admin", "--tenant", "system")["token"]
        jobfabric.run("token", "revoke", "admin", "--tenant", "system", JOBFABRIC_TOKEN=successor)
        server.stop()
        jobfabric.serve(JOBFABRIC_FIRST_TOKEN=TOKEN)
        assert "revoked" in jobfabric.error("status")


def test_every_drain_ends_well_before_the_supervisor_kills():
    units = [unit.read_text() for unit in PROJECT.glob("deploy/*.service")]
    manifests = yaml.safe_load_all((PROJECT / "deploy/kubernetes.yaml").read_text())
    pods = [each["spec"]["template"]["spec"] for each in manifests if each["kind"] == "Deployment"]
    services = [each for each in yaml.safe_load(COMPOSE)["services"].values() if "command" in each]
    for command, kill_time in [
        *((re.search(r"ExecStart=\S+ (.*)", unit)[1].split(), re.search(r"StopSec=(\d+)", unit)[1]) for unit in units),
        *((pod["containers"][0]["args"], pod["terminationGracePeriodSeconds"]) for pod in pods),
        *((service["command"], parse_duration(service["stop_grace_period"])) for service in services),
    ]:
        drain = "30s" if command[0] == "serve" else command[command.index("--drain") + 1]
        assert parse_duration(drain) + 30 <= float(kill_time), command


def test_the_api_stays_in_service_while_the_broker_is_down():
    manifests = yaml.safe_load_all((PROJECT / "deploy/kubernetes.yaml").read_text())
    containers = [
        each["spec"]["template"]["spec"]["containers"][0] for each in manifests if each["kind"] == "Deployment"
    ]
    assert [each["readinessProbe"]["httpGet"]["path"] for each in containers if "serve" in each["args"]] == ["/healthz"]


def test_the_brokers_image_cannot_skip_a_minor_version():
    assert re.search(r"image: rabbitmq:\d+\.\d+", COMPOSE)


def test_the_units_and_manifests_name_real_commands():
    lines = [re.search(r"ExecStart=\S+ (.*)", unit.read_text())[1] for unit in PROJECT.glob("deploy/*.service")]
    manifests = yaml.safe_load_all((PROJECT / "deploy/kubernetes.yaml").read_text())
    pods = [each["spec"]["template"]["spec"] for each in manifests if each["kind"] == "Deployment"]
    commands = [*map(shlex.split, lines), *(pod["containers"][0]["args"] for pod in pods)]
    assert sorted(command[0] for command in commands) == ["serve", "serve", "worker", "worker"]
    for command in commands:
        parse(command)

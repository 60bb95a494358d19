"""An imported CronJob's runs, against a stand-in for the API server."""

import sys
import tomllib
from datetime import UTC, datetime

import pytest

from jobfabric.config import import_kubernetes
from jobfabric.jobgroups.kubernetes import following, run
from jobfabric.workers import Context
from jobfabric.workers.testing import run_job
from tests.jobgroups.api_server import NOW, TOKEN, ApiServer, write_kubeconfig
from tests.jobgroups.kit import Running, configure
from tests.support import eventually
from tests.support.certificates import Certificates

CRON_JOB = """
kind: CronJob
metadata: {name: bill.run, namespace: shop}
spec:
  schedule: 30 1 * * *
  jobTemplate:
    metadata: {labels: {team: billing}}
    spec:
      backoffLimit: 2
      template:
        spec:
          restartPolicy: Never
          containers: [{name: main, image: "tools:1", args: [bill]}]
"""
PLANNED = datetime(2027, 3, 1, 1, 30, tzinfo=UTC)
RUN = {"run_id": "bill-run@20270301T013000Z", "planned_at": PLANNED}
RUNNING = {"running": {"startedAt": NOW}}


@pytest.fixture(scope="module")
def certificates(tmp_path_factory):
    return Certificates(tmp_path_factory.mktemp("certificates"))


@pytest.fixture
def cluster(certificates, monkeypatch, tmp_path):
    """Its `configure` changes keys of the imported table."""
    monkeypatch.setattr(following, "POLL_SECONDS", 0.01)
    with ApiServer(certificates) as server:
        kubeconfig = write_kubeconfig(tmp_path, server.url, certificates, worker=TOKEN, stranger="old")

        def configure_table(**keys):
            table = tomllib.loads(import_kubernetes(CRON_JOB).worker_config)["kubernetes"]["bill-run"]
            table |= {"kubeconfig": kubeconfig} | keys
            configure(monkeypatch, tmp_path, {"kubernetes": {"bill-run": {k: v for k, v in table.items() if v}}})

        server.configure = configure_table
        configure_table()
        yield server
        server.shutdown()
    assert not server.faults


def attempt(number=1, **options):
    return Running(run, "bill-run", attempt=number, **RUN | options)


def let_it_look(cluster):
    goal = cluster.requests + 6
    eventually(lambda: cluster.requests >= goal, interval=0.005)


def end(running, cluster, kind, jobs=1, **condition):
    running.until(lambda: len(cluster.created) == jobs)
    cluster.finish(kind, **condition)
    running.wait()


def lose_the_worker(cluster, monkeypatch):
    """The first attempt creates the Job, and then ends as if it was killed."""
    with monkeypatch.context() as patch:
        patch.setattr(Context, "wait_for_stop", lambda *_: sys.exit(9))
        run_job(run, {"name": "bill-run"}, **RUN)
    assert len(cluster.created) == 1


def test_a_job_is_followed_through_a_slow_start_and_an_outage_with_the_documented_rights(cluster):
    with attempt() as running:
        running.until(lambda: cluster.jobs)
        cluster.set_pod("p", {"waiting": {"reason": "ImagePullBackOff", "message": "Back-off pulling image"}})
        running.until(lambda: "Back-off pulling image" in running.log)
        cluster.set_pod("p", RUNNING, "one", "same", "same")
        let_it_look(cluster)
        cluster.outage = True
        running.until(lambda: "etcd is unavailable" in running.log)
        cluster.set_pod("p", {"terminated": {"exitCode": 0}}, "last")
        cluster.finish("Complete")
        cluster.outage = False
        running.wait()
    [created] = cluster.created
    assert running.run.result == {"job": created["metadata"]["name"], "namespace": "shop", "at": NOW}
    assert (created["metadata"]["labels"], created["spec"]["backoffLimit"]) == ({"team": "billing"}, 2)
    output = [line.removeprefix("p/main: ") for line in running.log.splitlines() if line.startswith("p/main: ")]
    assert output == ["one", "same", "same", "last"]
    assert (created["spec"]["ttlSecondsAfterFinished"], cluster.job["spec"]["ttlSecondsAfterFinished"]) == (
        604800,
        86400,
    )


def test_without_the_right_to_read_logs_a_job_that_succeeds_is_a_success(cluster):
    cluster.rights -= {("pods/log", "get")}
    cluster.configure(namespace=None)
    with attempt() as running:
        running.until(lambda: cluster.jobs)
        cluster.set_pod("p", RUNNING, "hidden")
        end(running, cluster, "Complete")
    assert (running.run.state, running.run.result["namespace"]) == ("succeeded", "usual")
    assert 'cannot get resource "pods/log"' in running.log


def test_a_lost_answer_to_the_creation_makes_no_second_job(cluster):
    cluster.lose_next_answer_to = "POST"
    with attempt() as running:
        end(running, cluster, "Complete")
    assert (running.run.state, len(cluster.created)) == ("succeeded", 1)


@pytest.mark.parametrize(("kind", "state"), [("Complete", "succeeded"), ("Failed", "failed")])
@pytest.mark.parametrize("ended_meanwhile", [False, True])
def test_a_new_worker_finds_the_job_and_reports_how_it_went(cluster, monkeypatch, kind, state, ended_meanwhile):
    lose_the_worker(cluster, monkeypatch)
    if ended_meanwhile:
        cluster.finish(kind)
    with attempt(2) as running:
        running.until(lambda: "has created already" in running.log)
        end(running, cluster, kind)
    assert (running.run.state, len(cluster.created)) == (state, 1)


def test_a_retry_after_a_failure_makes_the_job_anew(cluster):
    with attempt() as first:
        first.until(lambda: cluster.jobs)
        cluster.set_pod("p", {"terminated": {"exitCode": 137, "reason": "OOMKilled"}})
        end(first, cluster, "Failed", reason="BackoffLimitExceeded", message="Job has reached the backoff limit")
    assert first.run.retry
    assert first.run.reason.endswith("reached the backoff limit; main ended with exit status 137 (OOMKilled)")
    with attempt(2) as second:
        end(second, cluster, "Complete", jobs=2)
    assert second.run.state == "succeeded"


def test_a_success_is_repeated_only_if_the_fabric_already_knew_of_it(cluster):
    with attempt() as first:
        end(first, cluster, "Complete")
    assert run_job(run, {"name": "bill-run"}, attempt=2, **RUN).state == "succeeded"
    assert len(cluster.created) == 1
    with attempt(3, last_success=PLANNED) as asked_again:
        end(asked_again, cluster, "Complete", jobs=2)


def test_a_stop_ends_the_job_and_the_next_attempt_does_not_start_it_again_unasked(cluster):
    with attempt() as first:
        first.until(lambda: cluster.jobs)
    assert (first.run.state, cluster.job["spec"]["activeDeadlineSeconds"]) == ("stopped", 1)
    cluster.finish("Failed", reason="DeadlineExceeded")
    assert "stopped half-way" in run_job(run, {"name": "bill-run"}, attempt=2, **RUN).reason
    assert len(cluster.created) == 1


def test_a_workers_shutdown_leaves_the_job_to_the_next_attempt(cluster):
    with attempt(shutting_down=True) as first:
        first.until(lambda: cluster.jobs)
    assert (first.run.state, cluster.job["spec"].get("activeDeadlineSeconds")) == ("stopped", None)
    with attempt(2) as second:
        end(second, cluster, "Complete")
    assert (second.run.state, len(cluster.created)) == ("succeeded", 1)


def test_a_job_that_someone_deletes_is_not_made_again(cluster):
    with attempt() as running:
        running.until(lambda: "created the Job" in running.log)
        cluster.jobs.clear()
        running.wait()
    assert (running.run.retry, len(cluster.created)) == (False, 1)
    assert "deleted before it had finished" in running.run.reason


def test_runs_and_tenants_get_names_of_their_own_that_kubernetes_takes():
    names = {following.job_name(*key) for key in [("A_" * 40, "a", "1"), ("A_" * 40, "a", "2"), ("A_" * 40, "b", "1")]}
    assert len(names) == 3
    assert all(len(name) <= 52 and name.startswith("a-a-") for name in names)


@pytest.mark.parametrize(
    ("keys", "reason"),
    [
        ({"context": "stranger"}, "answered 401"),
        ({"context": "typo"}, "correct `kubeconfig` and `context`"),
        ({"kubeconfig": "/no/such/file"}, "correct `kubeconfig` and `context`"),
        ({"spec": {"containers": []}}, "with the pod's `template`"),
        ({"spec": {"template": {}, "backofLimit": 1}}, "backofLimit"),
        ({"namespace": "../secrets"}, "`namespace`"),
    ],
)
def test_a_mistake_fails_the_run_for_good_before_anything_starts(cluster, keys, reason):
    cluster.configure(**keys)
    outcome = run_job(run, {"name": "bill-run"})
    assert reason in outcome.reason
    assert (outcome.retry, cluster.created) == (False, [])


def test_no_job_is_created_that_could_not_be_followed(cluster):
    cluster.rights -= {("jobs", "get")}
    assert 'cannot get resource "jobs"' in run_job(run, {"name": "bill-run"}).reason
    assert not cluster.created


def test_a_cluster_that_stays_away_fails_the_attempt(cluster):
    cluster.configure(connect_within="0.05s")
    cluster.outage = True
    outcome = run_job(run, {"name": "bill-run"})
    assert (outcome.state, outcome.retry) == ("failed", True)


def test_a_missing_extra_is_named_with_its_install_command(cluster, monkeypatch):
    monkeypatch.setitem(sys.modules, "kubernetes", None)
    assert "pip install" in run_job(run, {"name": "bill-run"}).reason

"""`kubernetes/run` and our manifests on Kubernetes' own API server and controllers, where those are on the path.

There is no node, so the tests play the kubelet: they write the pods' status, and no container runs.
"""

import shutil
import ssl
import subprocess
import uuid
from pathlib import Path

import httpx
import pytest
import yaml

from jobfabric.jobgroups.kubernetes import following, run
from jobfabric.workers.testing import run_job
from tests.jobgroups.api_server import documented_rules, write_kubeconfig
from tests.jobgroups.kit import Running, configure
from tests.support import Certificates, eventually, free_port
from tests.support.processes import kill_tree

PROGRAMS = ("etcd", "kube-apiserver", "kube-controller-manager")
pytestmark = [
    pytest.mark.skipif(not all(map(shutil.which, PROGRAMS)), reason=f"needs {', '.join(PROGRAMS)}"),
    pytest.mark.timeout(600),
    pytest.mark.xdist_group("kubernetes"),
]

POD = {"restartPolicy": "Never", "containers": [{"name": "main", "image": "tools:1"}]}
MERGING = {"Content-Type": "application/merge-patch+json"}
RUN = {"run_id": "bill@20270301T013000Z"}


class ControlPlane:
    def __init__(self, folder):
        self.folder, self.certificates, self.processes = folder, Certificates(folder), []
        self.port = free_port()
        self.url = f"https://localhost:{self.port}"
        trust = ssl.create_default_context(cafile=self.certificates.authority)
        self.http = httpx.Client(base_url=self.url, verify=trust, headers={"Authorization": "Bearer admin"}, timeout=60)

    def start(self):
        store, peer = (f"http://127.0.0.1:{free_port()}" for _ in range(2))
        self._spawn(
            "etcd",
            listen_client_urls=store,
            advertise_client_urls=store,
            listen_peer_urls=peer,
            initial_advertise_peer_urls=peer,
            initial_cluster=f"default={peer}",
        )
        (self.folder / "tokens").write_text("admin,admin,1,system:masters\nworker,worker,2\n")
        key = self.certificates.server_key
        self._spawn(
            "kube-apiserver",
            etcd_servers=store,
            bind_address="127.0.0.1",
            advertise_address="127.0.0.1",
            endpoint_reconciler_type="none",
            secure_port=self.port,
            tls_cert_file=self.certificates.server_certificate,
            tls_private_key_file=key,
            token_auth_file="tokens",
            authorization_mode="RBAC",
            disable_admission_plugins="ServiceAccount",
            service_account_issuer=self.url,
            service_account_key_file=key,
            service_account_signing_key_file=key,
        )
        eventually(self._is_ready, timeout=300, interval=0.5)
        self._spawn(
            "kube-controller-manager",
            kubeconfig=self.kubeconfig("admin"),
            controllers="job,garbagecollector",
            leader_elect="false",
            secure_port=0,
        )

    def kubeconfig(self, user):
        return write_kubeconfig(self.folder, self.url, self.certificates, **{user: user})

    def create(self, path, name, **fields):
        self.http.post(path, json={"metadata": {"name": name}, **fields}).raise_for_status()

    def _is_ready(self):
        try:
            return self.http.get("/readyz").is_success
        except httpx.TransportError:  # it listens long before it answers
            return False

    def _spawn(self, program, **options):
        command = [program, *(f"--{key.replace('_', '-')}={value}" for key, value in options.items())]
        with (self.folder / f"{program}.log").open("w") as log:
            self.processes.append(subprocess.Popen(command, cwd=self.folder, stdout=log, stderr=log))


class Namespace:
    """One in which the worker has the documented rights, and no others."""

    def __init__(self, plane):
        self.name, self.http = f"shop-{uuid.uuid4().hex}", plane.http
        self.jobs_path = f"/apis/batch/v1/namespaces/{self.name}/jobs"
        self.pods_path = f"/api/v1/namespaces/{self.name}/pods"
        self.finished = set()
        plane.create("/api/v1/namespaces", self.name)
        access = f"/apis/rbac.authorization.k8s.io/v1/namespaces/{self.name}"
        plane.create(f"{access}/roles", "jobs", rules=documented_rules())
        who = {"subjects": [{"kind": "User", "name": "worker"}], "roleRef": {"kind": "Role", "name": "jobs"}}
        plane.create(f"{access}/rolebindings", "jobs", **who)
        eventually(
            lambda: self.http.get(f"{self.jobs_path}/x", headers={"Impersonate-User": "worker"}).status_code == 404
        )

    def pods(self):
        return [pod["metadata"]["name"] for pod in self.http.get(self.pods_path).json()["items"]]

    def new_pod(self):
        [name] = eventually(lambda: set(self.pods()) - self.finished, timeout=200, interval=0.2)
        return name

    def finish_pod(self, exit_code):
        self.finished.add(name := self.new_pod())
        main = {"name": "main", "state": {"terminated": {"exitCode": exit_code, "reason": "Error"}}}
        status = {"phase": "Failed" if exit_code else "Succeeded", "containerStatuses": [main]}
        self.http.patch(f"{self.pods_path}/{name}/status", json={"status": status}, headers=MERGING).raise_for_status()


@pytest.fixture(scope="module")
def plane(tmp_path_factory):
    plane = ControlPlane(tmp_path_factory.mktemp("kubernetes"))
    try:
        plane.start()
        yield plane
    finally:
        for process in reversed(plane.processes):
            kill_tree(process)


@pytest.fixture
def shop(plane, monkeypatch, tmp_path):
    """Its `configure` changes keys of the Job's spec."""
    monkeypatch.setattr(following, "POLL_SECONDS", 0.2)
    namespace = Namespace(plane)

    def configure_spec(**keys):
        spec = {"backoffLimit": 0, "template": {"spec": POD}} | keys
        table = {"namespace": namespace.name, "kubeconfig": plane.kubeconfig("worker"), "spec": spec}
        configure(monkeypatch, tmp_path, {"kubernetes": {"bill": table}})

    namespace.configure = configure_spec
    configure_spec()
    return namespace


def attempt(number, shop, exit_code):
    with Running(run, "bill", attempt=number, **RUN) as running:
        shop.finish_pod(exit_code)
        running.wait()
    assert "cannot" not in running.log  # as in every refusal of a right
    return running.run


def test_a_failed_job_is_made_anew_by_a_retry_and_a_finished_one_is_not(shop):
    first = attempt(1, shop, 3)
    assert (first.state, first.retry) == ("failed", True)
    assert first.reason.endswith("main ended with exit status 3 (Error)")
    second = attempt(2, shop, 0)
    assert second.state == "succeeded"
    assert run_job(run, {"name": "bill"}, attempt=3, **RUN).result == second.result
    assert len(shop.pods()) == 1
    assert shop.http.get(f"{shop.jobs_path}/{second.result['job']}").json()["spec"]["ttlSecondsAfterFinished"] == 86400


def test_another_worker_follows_the_same_pod_after_a_shutdown(shop):
    with Running(run, "bill", shutting_down=True, **RUN):
        pod = shop.new_pod()
    assert attempt(2, shop, 0).state == "succeeded"
    assert shop.pods() == [pod]


def test_a_stop_ends_the_pod_and_only_the_attempt_after_the_next_starts_again(shop):
    with Running(run, "bill", **RUN):
        shop.finished.add(shop.new_pod())
    eventually(lambda: not shop.pods(), interval=0.2)
    assert "stopped half-way" in run_job(run, {"name": "bill"}, attempt=2, **RUN).reason
    assert attempt(3, shop, 0).state == "succeeded"


@pytest.mark.parametrize("propagation", ["Background", "Foreground"])
def test_a_job_that_someone_deletes_is_not_made_again(shop, propagation):
    with Running(run, "bill", **RUN) as running:
        slow_to_end = {"metadata": {"finalizers": ["example.com/slow"]}}
        shop.http.patch(f"{shop.pods_path}/{shop.new_pod()}", json=slow_to_end, headers=MERGING).raise_for_status()
        shop.http.delete(shop.jobs_path, params={"propagationPolicy": propagation}).raise_for_status()
        running.wait()
    assert not running.run.retry
    assert "deleted before it had finished" in running.run.reason


def test_a_job_with_a_selector_of_its_own_names_its_pods_exit(shop):
    selector = {"matchExpressions": [{"key": "app", "operator": "In", "values": ["bill"]}]}
    template = {"metadata": {"labels": {"app": "bill"}}, "spec": POD}
    shop.configure(manualSelector=True, selector=selector, template=template)
    assert "exit status 3" in attempt(1, shop, 3).reason


@pytest.mark.parametrize(
    ("keys", "reason"),
    [({"backofLimit": 1}, "backofLimit"), ({"template": {"spec": POD | {"restartPolicy": "Always"}}}, "restartPolicy")],
)
def test_a_spec_that_kubernetes_refuses_fails_the_run_for_good(shop, keys, reason):
    shop.configure(**keys)
    outcome = run_job(run, {"name": "bill"})
    assert (reason in outcome.reason, outcome.retry) == (True, False)


def test_kubernetes_takes_our_manifests(shop):
    for manifest in yaml.safe_load_all((Path(__file__).parents[2] / "deploy/kubernetes.yaml").read_text()):
        group = "api" if manifest["apiVersion"] == "v1" else "apis"
        path = f"/{group}/{manifest['apiVersion']}/namespaces/{shop.name}/{manifest['kind'].lower()}s"
        answer = shop.http.post(path, json=manifest, params={"fieldValidation": "Strict", "dryRun": "All"})
        assert (answer.status_code, answer.headers.get("Warning")) == (201, None), answer.text

"""Each built-in job does its work once, under `jobfabric serve` and `jobfabric worker`."""

import contextlib
import imaplib
import os
import ssl
from importlib.metadata import entry_points

import pytest
import rtoml
from aiosmtpd.controller import Controller
from aiosmtpd.handlers import Mailbox

from jobfabric.workers.loading import ENTRY_POINTS
from tests.jobgroups.api_server import TOKEN, ApiServer, write_kubeconfig
from tests.jobgroups.kit import files_in, imap_server, put
from tests.support import Certificates, eventually, free_port
from tests.support.commands import Commands
from tests.support.receiver import Receiver

pytestmark = pytest.mark.xdist_group("broker-jobs")

GROUPS = sorted(entry_points(group=ENTRY_POINTS).names - {"store"})  # `serve` hosts that one: see test_store.py


class Work:
    def __init__(self, client, folder, configure):
        self.client, self.folder, self._configure = client, folder, configure
        self.jobs = set()

    def table(self, kind, name="it", **keys):
        self._configure(rtoml.dumps({kind: {name: keys}}))

    def start(self, job, /, **params):
        self.jobs.add(job)
        name = job.replace("/", "-")
        self.client.create_schedule(name, {"job": job, "when": "0 0 29 2 *", "params": params, "max_runtime": "5m"})
        return self.client.run_now(name)["id"]

    def ended(self, run_id, state="succeeded"):
        run = self.client.wait(run_id, 60)
        assert run["state"] == state, (run["job"], run["reason"], run["stack"])
        return run["result"]

    def run(self, job, /, **params):
        return self.ended(self.start(job, **params))

    @contextlib.contextmanager
    def window(self, job, /, **params):
        run_id = self.start(job, **params)
        try:
            yield
        finally:
            self.client.stop(run_id)
            self.ended(run_id, "stopped")


def commands_and_calls(work, certificates):
    work.table("applications", command=["touch", str(work.folder / "touched")])
    work.run("applications/invoke", name="it")
    assert (work.folder / "touched").exists()

    with Receiver() as server:
        work.table("http", url=f"http://{server.address}")
        work.run("http/request", url=f"http://{server.address}/hook", method="POST", body="hello")
        assert server.bodies("/hook") == [b"hello"]

    with ApiServer(certificates) as cluster:
        kubeconfig = write_kubeconfig(work.folder, cluster.url, certificates, worker=TOKEN)
        work.table("kubernetes", kubeconfig=kubeconfig, spec={"template": {}})
        run_id = work.start("kubernetes/run", name="it")
        eventually(lambda: cluster.jobs)
        cluster.finish("Complete")
        assert work.ended(run_id)["job"] == cluster.job["metadata"]["name"]
        cluster.shutdown()


def files(work):
    first, second, replica = folders = [work.folder / name for name in ("first", "second", "replica")]
    for folder in folders:
        folder.mkdir()
        work.table("file-cache", folder.name, folder=str(folder), expire_after="1d")
    put(first, {"new": b"1", "old": b"2"})
    os.utime(first / "old", (0, 0))
    assert "old" in str(work.run("file-cache/wait", cache="first", path="o*"))
    work.run("file-cache/copy", source="first", target="second")
    work.run("file-cache/cleanup", cache="first")
    work.run("file-cache/purge", cache="second", selector="name = 'new'")
    assert (files_in(first), files_in(second)) == ({"new": b"1"}, {"old": b"2"})

    work.table("replicator-source", folder=str(second), exchange="files", interval="0.1s")
    work.table("replicator-sink", folder=str(replica), exchange="files")
    with work.window("replicator/sink", name="it"), work.window("replicator/source", name="it"):
        eventually(lambda: files_in(replica) == {"old": b"2"})


def mail(work, here, certificates):
    here.declare("mail")
    with imap_server(certificates) as port, imaplib.IMAP4("localhost", port) as imap:
        imap.starttls(ssl.create_default_context(cafile=certificates.authority))
        imap.login("ada", "hunter2")
        imap.append("INBOX", None, None, b"Subject: in\r\n\r\nHello\r\n")
        login = {"user": "ada", "password": "hunter2", "ca_file": str(certificates.authority)}
        work.table("mail-inbound", host="localhost", port=port, queue="mail", **login)
        with work.window("mail/inbound", name="it"):
            eventually(lambda: here.depth("mail"))

    smtp = Controller(Mailbox(work.folder / "sent"), "127.0.0.1", free_port())
    smtp.start()
    addresses = {"sender": "office@from.test", "to": "desk@to.test"}
    work.table("mail-outbound", host="127.0.0.1", port=smtp.port, security="none", queue="mail", **addresses)
    with contextlib.ExitStack() as stack, work.window("mail/outbound", name="it"):
        stack.callback(smtp.stop)
        eventually(lambda: files_in(work.folder / "sent/new"))


def queues(work, here):
    for queue in ("a", "b", "dead", "jobfabric.observer.old.board"):
        here.declare(queue)
    here.fill("a", range(5))
    work.run("queue-manager/publish", queue="a", body="5")
    work.run("queue-manager/move", source="a", target="b", selector="n < 2")
    work.run("queue-manager/purge", queue="a", selector="n = 2")
    work.run("queue-manager/purge-many", pattern="_", selector="n = 3")
    assert (here.numbers("a"), here.numbers("b")) == ([4, 5], [0, 1])
    assert "a" in work.run("queue-manager/count", pattern="a")["queues"]

    here.fill("a", [0])
    here.fill("a", [1], expiration="1")
    work.run("queue-manager/cleanup", pattern="a")
    assert here.depth("a") == 1
    here.fill("a", [2], expiration="1")
    work.run("queue-manager/cleanup-dlq", pattern="a", dead_letter_queue="dead")
    assert here.numbers("dead", 1) == [2]
    assert work.run("topic-manager/delete-durable", client="old", name="%")["subscriptions"] == ["old.board"]

    here.send("b", '{"queue": "dead", "body": "7"}')
    with work.window("streams/activate", source="b", job="queue-manager/publish"):
        assert here.numbers("dead", 1) == [7]


def links(work, here, there):
    for site in (here, there):
        site.declare("orders")
    here.fill("orders", [1])
    work.table("amqp-bridges", source="orders", target="orders", target_broker="there")
    with work.window("amqp-bridge/bridge", name="it"):
        eventually(lambda: there.depth("orders"))

    work.table("connectors", upstream="there", queue="orders")
    with work.window("routing/connector", name="it"):
        assert here.numbers("orders", 1) == [1]

    here.declare("erp")
    here.fill("erp", [2])
    far_end = {"url": f"amqp://guest:guest@127.0.0.1:{here.node.port}", "address": here.amqp_1_0_address()}
    work.table("jms-bridges", direction="outbound", queue="erp", **far_end)
    with work.window("jms-bridge/bridge", name="it"):
        eventually(lambda: not here.depth("erp"))
    eventually(lambda: not here.list("parameters"))


def test_every_job(here, there, configure, tmp_path):
    certificates = Certificates(tmp_path)
    with Commands(tmp_path, here.url, JOBFABRIC_WORKER_CONFIG=str(tmp_path / "worker.toml")) as jobfabric:
        jobfabric.start_fabric(*GROUPS)
        with jobfabric.client() as client:
            work = Work(client, tmp_path, configure)
            commands_and_calls(work, certificates)
            files(work)
            mail(work, here, certificates)
            queues(work, here)
            links(work, here, there)
            assert work.jobs == {job["name"] for job in client.jobs() if not job["name"].startswith("store/")}

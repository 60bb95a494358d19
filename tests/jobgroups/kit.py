"""A worker's configuration file, windows that stay open during a `with` block, and a plain client for their queues."""

import contextlib
import subprocess
import sys
import threading
import uuid
from concurrent.futures import ThreadPoolExecutor

import pika
import rtoml

from jobfabric.workers.testing import run_job
from tests.support import eventually, free_port
from tests.support.processes import listening
from tests.support.services import connect_to_broker


def configure(monkeypatch, folder, tables):
    path = folder / "worker.toml"
    path.write_text(rtoml.dumps(tables))
    monkeypatch.setenv("JOBFABRIC_WORKER_CONFIG", str(path))


def files_in(folder):
    """The content of a folder, without drafts and records."""
    found = [path for path in folder.rglob("*") if path.is_file() and not path.name.startswith(".jobfabric-")]
    return {str(path.relative_to(folder)): path.read_bytes() for path in found}


def put(folder, files):
    for name, content in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(content)


@contextlib.contextmanager
def imap_server(certificates):
    """Gives the port of a server whose one user is ada, with the password hunter2."""
    port = free_port()
    command = [sys.executable, "-c", "from pymap.main import main; main()", "--no-service", "managesieve"]
    command += ["--host", "127.0.0.1", "--port", str(port)]
    command += ["--cert", certificates.server_certificate, "--key", certificates.server_key]
    with subprocess.Popen([*command, "dict", "--demo-user", "ada", "--demo-password", "hunter2"]) as server:
        try:
            eventually(lambda: listening(port))
            yield port
        finally:
            server.kill()


class Running:
    """Runs a job in the background, and asks it to stop at the end of the block. Its outcome is then `run`."""

    def __init__(self, job, name, **options):
        self.log = ""
        self._stop = threading.Event()
        self._pool = ThreadPoolExecutor(1)
        params = {"name": name} if isinstance(name, str) else name
        self._future = self._pool.submit(run_job, job, params, stop_after=self._stop, on_log=self._note, **options)

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self._stop.set()
        self.run = self._future.result(timeout=20)
        self._pool.shutdown()

    def until(self, condition):
        eventually(lambda: condition() or self._future.done())
        assert condition(), self._future.result()

    def wait(self):
        """For a job that ends by itself."""
        self._future.result(timeout=20)

    def _note(self, text):
        self.log += text


class Queues:
    """`name` is a queue name that no other test uses."""

    def __init__(self, url):
        self.name = f"test-{uuid.uuid4().hex}"
        self._connection = connect_to_broker(url)
        self.channel = self._connection.channel()
        self.channel.confirm_delivery(lambda _: None)

    def close(self):
        self._connection.close()

    def declare(self, queue, **arguments):
        arguments = {f"x-{key.replace('_', '-')}": value for key, value in arguments.items()}
        self.channel.queue_declare(queue, durable=True, arguments=arguments)

    def publish(self, queue, body, headers=None, **properties):
        """Returns once the queue shows the message, so nothing may read the queue meanwhile."""
        before = self.depth(queue)
        self.channel.basic_publish("", queue, body, pika.BasicProperties(headers=headers, **properties))
        eventually(lambda: self.depth(queue) > before, interval=0.002)

    def depth(self, queue):
        return self.channel.queue_declare(queue, passive=True).method.message_count

    def take_all(self, queue):
        """Pairs of properties and body."""
        return [self.channel.basic_get(queue, auto_ack=True)[1:] for _ in range(self.depth(queue))]

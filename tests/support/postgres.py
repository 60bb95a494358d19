"""A private PostgreSQL server, and databases on any server."""

import atexit
import contextlib
import os
import pwd
import shutil
import signal
import subprocess
import sys
import tempfile
from pathlib import Path
from urllib.parse import urlsplit

import psycopg

from .processes import free_port, kill_tree, listening
from .waiting import eventually

LOCALE = "C.UTF-8" if sys.platform == "linux" else "C"  # the first knows the case of every letter


def execute(url, statement, script=False):
    """Run one statement and return its rows, or a `script` of several."""
    with psycopg.connect(url, connect_timeout=10, autocommit=True) as connection:
        cursor = connection.execute(statement)
        return cursor.fetchall() if cursor.description and not script else []


def answers(url):
    try:
        return bool(execute(url, "SELECT 1"))
    except psycopg.Error:
        return False


@contextlib.contextmanager
def pgbouncer(server_url):
    """Runs one in transaction mode before a server. Gives a function from a database's URL to that by way of it."""
    server, port = urlsplit(server_url), free_port()
    with tempfile.TemporaryDirectory() as folder:
        Path(folder).chmod(0o755)
        login = f"user={server.username}" + (f" password={server.password}" if server.password else "")
        (settings := Path(folder, "pgbouncer.ini")).write_text(
            f"[databases]\n* = host={server.hostname} port={server.port or 5432} {login}\n"
            f"[pgbouncer]\nlisten_addr = 127.0.0.1\nlisten_port = {port}\nunix_socket_dir =\nauth_type = any\n"
            "pool_mode = transaction\nserver_round_robin = 1\n"
        )
        account = ["--user=nobody"] if os.geteuid() == 0 else []
        process = subprocess.Popen(["pgbouncer", "--quiet", *account, settings])
        try:
            eventually(lambda: listening(port))
            yield lambda url: urlsplit(url)._replace(netloc=f"{server.username}@127.0.0.1:{port}").geturl()
        finally:
            kill_tree(process)


class PostgresServer:
    """A cluster of its own in a temporary folder. `with PostgresServer() as server:` starts it and removes it.

    `env` is added to the server's environment at each start, and `settings` to its configuration.
    """

    def __init__(self, env=None, settings=None):
        self.env = dict(env or {})
        self.settings = dict(settings or {})
        self.port = free_port()
        self.url = f"postgresql://postgres@127.0.0.1:{self.port}/postgres"
        self.folder = Path(tempfile.mkdtemp(prefix="jobfabric-postgres-"))
        self.process = None
        self._account = {}
        if os.geteuid() == 0:  # PostgreSQL refuses to run as root
            nobody = pwd.getpwnam("nobody")
            self._account = {"user": nobody.pw_uid, "group": nobody.pw_gid, "extra_groups": []}
            os.chown(self.folder, nobody.pw_uid, nobody.pw_gid)
        atexit.register(self.close)

    @staticmethod
    def binaries():
        """The folder of the installed server's programs, or None."""
        found = shutil.which("initdb") or max(Path("/usr/lib/postgresql").glob("*/bin/initdb"), default=None)
        return found and Path(found).resolve().parent

    def __enter__(self):
        return self.start()

    def __exit__(self, *_):
        self.close()

    def start(self):
        data = self.folder / "data"
        if not data.exists():
            options = ["--username=postgres", "--auth=trust", "--encoding=UTF8", f"--locale={LOCALE}", "--no-sync"]
            assert self._spawn("initdb", data, *options).wait() == 0, self.log()
        settings = {"port": self.port, "listen_addresses": "127.0.0.1", "unix_socket_directories": ""} | self.settings
        self.process = self._spawn("postgres", "-D", data, *(f"--{key}={value}" for key, value in settings.items()))
        eventually(lambda: self.process.poll() is not None or answers(self.url), timeout=60, interval=0.05)
        assert self.process.poll() is None, self.log()
        return self

    def stop(self):
        """Shut down cleanly, ending the clients' connections."""
        self.process.send_signal(signal.SIGINT)
        self.process.wait(60)

    def kill(self):
        kill_tree(self.process)

    def restart(self):
        self.stop()
        self.start()

    def close(self):
        atexit.unregister(self.close)
        if self.process and self.process.poll() is None:
            self.process.send_signal(signal.SIGQUIT)  # unlike a kill, this frees the shared memory
            self.process.send_signal(signal.SIGCONT)
            self.process.wait(60)
        shutil.rmtree(self.folder, ignore_errors=True)

    def log(self):
        return (self.folder / "log").read_text()

    def _spawn(self, program, *arguments):
        with (self.folder / "log").open("a") as log:
            return subprocess.Popen(
                [self.binaries() / program, *arguments],
                cwd=self.folder,
                env=os.environ | self.env,
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
                **self._account,
            )

"""A private RabbitMQ node."""

import atexit
import json
import os
import secrets
import shutil
import subprocess
import tempfile
from pathlib import Path

import pika

from .processes import free_port, kill_tree, listening
from .waiting import eventually

# As Amazon MQ sets on a new broker.
HOSTED_POLICY = {
    "pattern": ".*",
    "priority": 0,
    "apply-to": "all",
    "definition": {"max-length": 8_000_000, "overflow": "reject-publish"},
}
# What the tests of the jobs that work on queues need of a node.
FOR_JOBS = {
    "plugins": ["rabbitmq_shovel_management", "rabbitmq_federation_management", "rabbitmq_amqp1_0"],
    "settings": {
        "max_message_size": 128 * 2**20,  # the default before RabbitMQ 4
        "collect_statistics_interval": 200,
        **{f"management.sample_retention_policies.{x}": 1 for x in ("global.minute", "basic.minute", "detailed.10")},
    },
}


def answers(url):
    parameters = pika.URLParameters(url)
    if not listening(parameters.port, parameters.host):
        return False
    try:
        pika.Connection(parameters).close()
    except (OSError, pika.exceptions.AMQPError):
        return False
    return True


class RabbitServer:
    """A node in a temporary folder, on loopback ports of its own. A `with` block starts and removes it.

    `url` logs in as guest. With `rabbitmq_management` among the plugins there is `management_url`, and given
    `tls` (a `Certificates`) there is `tls_url`, whose listener asks for a client certificate. `settings` are lines of
    rabbitmq.conf. `definitions` (users, permissions and so on) replace the default guest, and load at each start.
    """

    def __init__(self, plugins=(), tls=None, settings=None, definitions=None, beside=None):
        self.folder = Path(tempfile.mkdtemp(prefix="jobfabric-rabbit-"))
        self.port, self.tls_port, self.management_port = free_port(), free_port(), free_port()
        self.url = f"amqp://guest:guest@127.0.0.1:{self.port}/%2F"
        self.tls_url = f"amqps://guest:guest@localhost:{self.tls_port}/%2F"
        self.management_url = f"http://guest:guest@127.0.0.1:{self.management_port}"
        self.node = f"rabbit{self.port}@localhost"
        self.process = None
        self._beside = beside  # the nodes of a cluster share a port mapper and a cookie
        self._epmd = None
        self._epmd_port = beside._epmd_port if beside else free_port()
        self._cookie = beside._cookie if beside else secrets.token_hex(16)
        self._distribution_port = free_port()
        self.settings = {"listeners.tcp.1": f"127.0.0.1:{self.port}", "log.console": "true", "log.file": "false"}
        if any(plugin.endswith("_management") for plugin in plugins):
            self.settings |= {"management.tcp.ip": "127.0.0.1", "management.tcp.port": self.management_port}
        if tls:
            self.settings |= {
                "listeners.ssl.1": f"127.0.0.1:{self.tls_port}",
                "ssl_options.cacertfile": tls.authority,
                "ssl_options.certfile": tls.server_certificate,
                "ssl_options.keyfile": tls.server_key,
                "ssl_options.verify": "verify_peer",
                "ssl_options.fail_if_no_peer_cert": "true",
            }
        if definitions:
            (self.folder / "definitions.json").write_text(json.dumps(definitions))
            self.settings["load_definitions"] = self.folder / "definitions.json"
        self.settings |= settings or {}
        (self.folder / "plugins").write_text(f"[{','.join(plugins)}].")
        (self.folder / ".erlang.cookie").touch(0o600)
        (self.folder / ".erlang.cookie").write_text(self._cookie)
        atexit.register(self.close)

    @staticmethod
    def binaries():
        """The folder of the installed server's scripts, or None."""
        # What Debian puts on the path are wrappers that switch to the system's node and its account.
        folders = ["/usr/lib/rabbitmq/bin" if each in ("/sbin", "/usr/sbin") else each for each in os.get_exec_path()]
        found = shutil.which("rabbitmq-server", path=os.pathsep.join([*folders, "/usr/lib/rabbitmq/bin"]))
        return found and Path(found).parent

    @classmethod
    def cluster(cls, size=3, **options):
        """Running nodes that have formed a cluster. Close each of them, the first one last."""
        first = cls(**options).start()
        others = [cls(beside=first, **options) for _ in range(size - 1)]
        for node in others:
            node.settings |= {
                "cluster_formation.peer_discovery_backend": "classic_config",
                "cluster_formation.classic_config.nodes.1": first.node,
                "cluster_formation.classic_config.nodes.2": node.node,
            }
            node.start(wait=False)
        return [first, *(node.wait() for node in others)]

    def __enter__(self):
        return self.start()

    def __exit__(self, *_):
        self.close()

    def start(self, wait=True):
        if not self._beside and not self._epmd:
            self._epmd = self._spawn("epmd", "-port", str(self._epmd_port), "-address", "127.0.0.1")
            eventually(lambda: listening(self._epmd_port))
        (self.folder / "rabbitmq.conf").write_text("".join(f"{k} = {v}\n" for k, v in self.settings.items()))
        (self.folder / "pid").unlink(missing_ok=True)
        self.process = self._spawn(self.binaries() / "rabbitmq-server")
        return self.wait() if wait else self

    def wait(self):
        # The listeners open last, after plugins and definitions.
        ports = [self.port, self.tls_port] if "listeners.ssl.1" in self.settings else [self.port]
        eventually(lambda: self.process.poll() is not None or all(map(listening, ports)), timeout=110, interval=0.1)
        assert self.process.poll() is None, self.log()
        return self

    def stop(self):
        """Shut down cleanly."""
        self.process.terminate()
        self.process.wait(60)

    def kill(self):
        kill_tree(self.process)
        eventually(lambda: not listening(self.port))  # its last thread may outlive it, and pass for the next node

    def restart(self):
        self.stop()
        self.start()

    def wipe(self):
        """Kill the node and start it again with none of its queues, exchanges and messages."""
        self.kill()
        shutil.rmtree(self.folder / "data")
        self.start()

    def close(self):
        atexit.unregister(self.close)
        self.kill()
        kill_tree(self._epmd)
        shutil.rmtree(self.folder, ignore_errors=True)

    def ctl(self, *arguments):
        """Run rabbitmqctl, which takes about a second, and return what it prints."""
        command = [self.binaries() / "rabbitmqctl", "--quiet", *arguments]
        done = subprocess.run(command, env=self._environment(), cwd=self.folder, capture_output=True, text=True)
        assert done.returncode == 0, done.stdout + done.stderr
        return done.stdout

    def log(self):
        return (self.folder / "log").read_text()

    def _environment(self):
        loopback = "-kernel inet_dist_use_interface {127,0,0,1} -start_epmd false"
        inherited = {key: value for key, value in os.environ.items() if not key.startswith(("RABBITMQ_", "ERL_"))}
        return inherited | {
            "HOME": str(self.folder),
            "ERL_EPMD_PORT": str(self._epmd_port),
            "ERL_EPMD_ADDRESS": "127.0.0.1",
            "RABBITMQ_NODENAME": self.node,
            "RABBITMQ_DIST_PORT": str(self._distribution_port),
            "RABBITMQ_CONF_ENV_FILE": str(self.folder / "rabbitmq-env.conf"),
            "RABBITMQ_CONFIG_FILE": str(self.folder / "rabbitmq.conf"),
            "RABBITMQ_ADVANCED_CONFIG_FILE": str(self.folder / "advanced.config"),
            "RABBITMQ_ENABLED_PLUGINS_FILE": str(self.folder / "plugins"),
            "RABBITMQ_MNESIA_BASE": str(self.folder / "data"),
            "RABBITMQ_LOG_BASE": str(self.folder),
            "RABBITMQ_PID_FILE": str(self.folder / "pid"),
            # Erlang's schedulers spin while idle, which starves the tests on a small machine.
            "RABBITMQ_SERVER_ADDITIONAL_ERL_ARGS": f"{loopback} +sbwt none +sbwtdcpu none +sbwtdio none",
            "RABBITMQ_CTL_ERL_ARGS": loopback,
        }

    def _spawn(self, *command):
        with (self.folder / "log").open("a") as log:
            return subprocess.Popen(
                command, cwd=self.folder, env=self._environment(), stdin=subprocess.DEVNULL, stdout=log, stderr=log
            )

"""Real `jobfabric` processes, with a home folder and a port of their own.

with Commands(tmp_path, setup.broker_url, setup.database_url) as jobfabric:
    jobfabric.start_fabric("jobs.py")
    assert jobfabric.json("job", "enqueue", "group/job", "--wait")["state"] == "succeeded"
"""

import http.client
import json
import os
import signal
import subprocess
import sysconfig
from contextlib import closing
from pathlib import Path

import click

from jobfabric.admin import Client
from jobfabric.admin.cli.root import jobfabric as root

from .processes import free_port, kill_tree
from .waiting import eventually

PROGRAM = str(Path(sysconfig.get_path("scripts"), "jobfabric"))
PATIENCE = 60


def parse(arguments, command=root, parent=None):
    """Raises a UsageError unless the real command line accepts these arguments. Nothing is run."""
    ctx = command.make_context(command.name, list(arguments), parent)
    if isinstance(command, click.Group) and arguments and not arguments[0].startswith("-"):
        _, beneath, rest = command.resolve_command(ctx, list(arguments))
        parse(rest, beneath, ctx)


class Process:
    """A command in the background. What it prints, on either stream, goes to a file."""

    def __init__(self, arguments, env, folder, log, program=PROGRAM):
        self.arguments, self.env, self.log = arguments, env, log
        self.url = f"http://{env['JOBFABRIC_LISTEN']}"  # of a `serve`, or of a worker's probes
        with log.open("ab") as output:
            self.popen = subprocess.Popen(
                [program, *arguments], env=env, cwd=folder, stdin=subprocess.DEVNULL, stdout=output, stderr=output
            )
        self.pid = self.popen.pid

    @property
    def output(self):
        return self.log.read_text(errors="replace")

    def wait_until(self, condition):
        def met():
            ended = self.popen.poll() is not None
            found = condition()
            assert found or not ended, f"{self.arguments} ended with {self.popen.returncode}:\n{self.output}"
            return found

        return eventually(met, PATIENCE, message=f"{self.arguments}, which prints to {self.log}")

    def wait_for(self, text):
        self.wait_until(lambda: text in self.output)

    def probe(self, path):
        """The HTTP status, or None if no answer comes."""
        with closing(http.client.HTTPConnection(self.env["JOBFABRIC_LISTEN"], timeout=5)) as connection:
            try:
                connection.request("GET", path)
                return connection.getresponse().status
            except OSError:
                return None

    def is_ready(self):
        return self.probe("/readyz") == 200

    def send(self, number):
        self.popen.send_signal(number)

    def wait(self):
        return self.popen.wait(PATIENCE)

    def stop(self, number=signal.SIGTERM):
        """Gives the exit status."""
        self.send(number)
        return self.wait()

    def kill(self):
        """`kill -9`, of this process only."""
        self.stop(signal.SIGKILL)


class Commands:
    """Runs commands in `folder`. Leaving it kills what is still running. A method's keywords add to the environment."""

    def __init__(self, folder, broker_url=None, database_url=None, **env):
        self.folder, self.home, self.broker_url = Path(folder), Path(folder, "home"), broker_url
        self.env = {key: value for key, value in os.environ.items() if not key.startswith("JOBFABRIC_")} | {
            "JOBFABRIC_HOME": str(self.home),
            "JOBFABRIC_LISTEN": f"127.0.0.1:{free_port()}",
            "JOBFABRIC_BROKER_URL": broker_url or "",
            "JOBFABRIC_DATABASE_URL": database_url or "",
            "JOBFABRIC_KEY": "a key that the schedulers share" if database_url else "",
            "PYTHONDONTWRITEBYTECODE": "",  # or each of many short processes would compile all that it imports
            **env,
        }
        self.url = f"http://{self.env['JOBFABRIC_LISTEN']}"
        self.processes = []

    def __enter__(self):
        return self

    def __exit__(self, *_):
        for process in self.processes:
            kill_tree(process.popen)

    def run(self, *arguments, status=0, input="", **env):
        """Run a command to its end, and check its exit status."""
        command = [PROGRAM, *map(str, arguments)]
        done = subprocess.run(
            command, env=self.env | env, cwd=self.folder, input=input, capture_output=True, text=True, timeout=PATIENCE
        )
        assert done.returncode == status, f"{arguments} ended with {done.returncode}:\n{done.stdout}{done.stderr}"
        return done

    def shell(self, script):
        """Run lines as a person would type them, and give what they print on either stream."""
        env = self.env | {"PATH": f"{Path(PROGRAM).parent}{os.pathsep}{self.env['PATH']}"}
        command = ["sh", "-ec", f"exec </dev/null 2>&1\n{script}"]
        done = subprocess.run(command, env=env, cwd=self.folder, capture_output=True, text=True, timeout=PATIENCE)
        assert done.returncode == 0, f"{script}ended with {done.returncode}:\n{done.stdout}"
        return done.stdout

    def text(self, *arguments, **options):
        return self.run(*arguments, **options).stdout

    def json(self, *arguments, **options):
        return json.loads(self.text(*arguments, "--json", **options))

    def error(self, *arguments, status=1, **options):
        """What a refused command says."""
        message = self.run(*arguments, status=status, **options).stderr
        assert "Traceback" not in message and "unexpected" not in message, message
        return message

    def start(self, *arguments, program=PROGRAM, **env):
        log = self.folder / f"{Path(arguments[0]).name}-{len(self.processes)}.log"
        self.processes.append(Process(list(map(str, arguments)), self.env | env, self.folder, log, program))
        return self.processes[-1]

    def serve(self, *arguments, **env):
        """Returns once it is ready. A further scheduler needs a JOBFABRIC_LISTEN of its own."""
        process = self.start("serve", *arguments, **env)
        process.wait_until(process.is_ready)
        return process

    def worker(self, *arguments, **env):
        """Returns once it is registered."""
        process = self.start("worker", *arguments, **env)
        process.wait_for("is registered")
        return process

    def start_fabric(self, *plugins, **env):
        """A scheduler and a worker: two processes with a broker, and one without."""
        if not self.broker_url:
            return [self.serve(*(f"--jobs={plugin}" for plugin in plugins), **env)]
        return [self.serve(**env), self.worker(*plugins, **env)]

    def client(self, tenant=None, url=None):
        return Client(url or self.url, (self.home / "token").read_text(), tenant)

    def write(self, name, text):
        path = self.folder / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text)
        return path

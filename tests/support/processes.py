"""Ports and process trees, for the servers that tests start."""

import contextlib
import os
import random
import socket

import psutil

_random = random.SystemRandom()  # tests seed the shared generator, and would all draw the same ports
_given = set()
# Each test process draws from a share of its own, since a port that is given out may not be bound for seconds.
_SHARE = int(os.environ.get("PYTEST_XDIST_WORKER", "gw0").removeprefix("gw"))
_SHARES = int(os.environ.get("PYTEST_XDIST_WORKER_COUNT", "1"))


def free_port():
    """A loopback port below the range for outgoing connections, so that it stays free while its server restarts."""
    while True:
        port = _random.randrange(10_000 + _SHARE, 32_000, _SHARES)
        with socket.socket() as probe, contextlib.suppress(OSError):
            probe.bind(("127.0.0.1", port))
            if port not in _given:
                _given.add(port)
                return port


def listening(port, host="127.0.0.1"):
    try:
        socket.create_connection((host, port), timeout=2).close()
    except OSError:
        return False
    return True


def kill_tree(process):
    """Kill a `Popen` and all of its descendants, and wait until they are gone."""
    if process is None or process.poll() is not None:
        return
    root = psutil.Process(process.pid)
    root.suspend()  # so that it starts no more of them
    descendants = root.children(recursive=True)
    for member in [root, *descendants]:
        with contextlib.suppress(psutil.NoSuchProcess):
            member.kill()
    process.wait()
    for member in descendants:
        with contextlib.suppress(psutil.NoSuchProcess):
            while member.status() != psutil.STATUS_ZOMBIE:
                psutil.wait_procs([member], timeout=0.02)

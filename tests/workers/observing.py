"""What jobs leave to be seen, apart from what their worker reports."""

import sys

import psutil
import pytest

linux_only = pytest.mark.skipif(sys.platform != "linux", reason="only Linux can follow a daemon")


def lines(path):
    return path.read_text().split() if path.exists() else []


def alive(pid):
    try:
        return psutil.Process(int(pid)).status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False

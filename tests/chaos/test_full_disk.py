"""The embedded fabric, while SQLite can write nothing."""

import errno
import subprocess
import time
from contextlib import contextmanager

import psutil
import pytest

from jobfabric.admin import ApiError
from tests.chaos import checks
from tests.chaos.cluster import PLUGIN
from tests.chaos.evidence import SPARED, Evidence, Notes
from tests.chaos.users import User, every
from tests.support import eventually
from tests.support.commands import Commands

LEASE = 2


@pytest.fixture
def disk_full(tmp_path):
    """Makes the home folder a small file system if that is allowed, and otherwise limits the server's files."""
    home = tmp_path / "home"
    home.mkdir()

    @contextmanager
    def ballast(_):
        with (home / "ballast").open("wb", buffering=0) as file, pytest.raises(OSError) as refusal:
            while True:
                file.write(bytes(4096))
        assert refusal.value.errno == errno.ENOSPC
        yield
        (home / "ballast").unlink()

    @contextmanager
    def size_limit(server):
        process = psutil.Process(server.pid)
        before = process.rlimit(psutil.RLIMIT_FSIZE)
        process.rlimit(psutil.RLIMIT_FSIZE, (1, before[1]))
        yield
        process.rlimit(psutil.RLIMIT_FSIZE, before)

    if subprocess.run(["mount", "-t", "tmpfs", "-o", "size=32m", "tmpfs", home], capture_output=True).returncode:
        yield size_limit
    else:
        yield ballast
        subprocess.run(["umount", "--lazy", home], check=True)


def enqueue_until_refused(client, evidence):
    while True:
        key = str(len(evidence.acknowledged))
        try:
            evidence.acknowledged[key] = client.enqueue("chaos/pay", {"tag": key.ljust(50_000)}, key=key)
        except ApiError as refusal:
            return refusal


@pytest.mark.skipif(not psutil.LINUX, reason="only Linux can limit the files of another process")
def test_a_full_disk_refuses_requests_and_loses_nothing(tmp_path, disk_full):
    schedules = {"all": every(1, "tick", catch_up="all"), "latest": every(1, "tick")}
    evidence = Evidence(tmp_path, schedules, Notes(tmp_path))
    with Commands(tmp_path, JOBFABRIC_LEASE=f"{LEASE}s", CHAOS_FOLDER=str(tmp_path), CHAOS_WORKER=SPARED) as jobfabric:
        server = jobfabric.serve(f"--jobs={PLUGIN}")
        with jobfabric.client() as client:
            user = User([client], evidence)
            user.change(schedules, "start", lambda client: client.apply({"schedules": schedules}))
            user.enqueue("before")
            vigil = client.enqueue("chaos/vigil")
            evidence.notes.next_beginning(lambda note: note.job == "vigil", first=0)

            with disk_full(server):
                assert enqueue_until_refused(client, evidence).status == 503
                (tmp_path / "dawn").touch()
                eventually(lambda: any(note.job == "vigil" for note in evidence.notes.of("ended")))
                time.sleep(2 * LEASE)  # the length of the fault

            user.enqueue("after")
            evidence.notes.next_beginning(lambda note: note.run_id.startswith("latest@"))
            user.change(schedules, "stop", lambda client: client.pause_all())
            user.wait_for_rest()
            evidence.collect(client)

    states = {run["id"]: run["state"] for run in evidence.runs}
    assert {states[id_] for id_ in (vigil, *evidence.acknowledged.values())} == {"succeeded"}
    assert [*checks.g1_every_firing_is_accounted_for_once(evidence)] == []
    assert [*checks.g2_no_attempt_begins_twice_or_early(evidence)] == []
    assert [*checks.g3_nothing_acknowledged_is_lost(evidence)] == []

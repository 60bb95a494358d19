import contextlib
import filecmp
import hashlib
import random
import shutil
import subprocess
import sys
import tracemalloc

import pytest

from jobfabric.jobgroups.replicator import sink, source
from jobfabric.jobgroups.replicator.changes import PIECE_BYTES
from jobfabric.jobgroups.support.folders import Folder
from jobfabric.workers.testing import run_job
from tests.jobgroups.kit import Queues, Running, configure, files_in, put
from tests.support import eventually


class Site:
    """A source called `main`, and the sinks `east` and `west`; the west keeps deleted files."""

    def __init__(self, folder, queues):
        self.queues = queues
        self.main, self.east, self.west = (folder / name for name in ("main", "east", "west"))
        self.east_queue = f"{queues.name}.sink.east"

    def holds(self, folder, files):
        with contextlib.suppress(FileNotFoundError):
            return files_in(folder) == files

    def join(self):
        with Running(sink, "east") as window:
            window.until(lambda: any(self.east.iterdir()))

    def send(self, messages):
        with Running(source, "main") as window:
            window.until(lambda: self.queues.depth(self.east_queue) >= messages)
        return window.run


@pytest.fixture
def site(monkeypatch, tmp_path, broker_url):
    with contextlib.closing(Queues(broker_url)) as queues:
        site = Site(tmp_path, queues)
        for folder in (site.main, site.east, site.west):
            folder.mkdir()
        common = {"exchange": queues.name}
        sinks = {
            "east": {"folder": str(site.east)} | common,
            "west": {"folder": str(site.west), "delete": False} | common,
        }
        sources = {"main": {"folder": str(site.main), "interval": "0.05s"} | common}
        configure(monkeypatch, tmp_path, {"replicator-source": sources, "replicator-sink": sinks})
        monkeypatch.setenv("JOBFABRIC_BROKER_URL", broker_url)
        yield site


def test_changes_reach_every_sink_while_the_windows_are_open(site, tmp_path):
    files = {"empty": b"", "a/b/café 100%.txt": b"text", "even": bytes(PIECE_BYTES), "swap": b"a file"}
    put(site.main, files)
    put(tmp_path, {"private": b"private"})
    (site.main / "link").symlink_to(tmp_path / "private")
    (site.main / "empty").chmod(0o750)
    site.join()  # a cluster may fail a window whose queue another is just making, and `run_job` does not retry

    with Running(source, "main") as main, Running(sink, "east") as east, Running(sink, "west") as west:
        east.until(lambda: site.holds(site.east, files))
        west.until(lambda: site.holds(site.west, files))
        shutil.rmtree(site.main / "a")
        (site.main / "swap").unlink()
        put(site.main, {"swap/inner": b"in a folder", "even": b"short"})
        east.until(lambda: site.holds(site.east, {"empty": b"", "swap/inner": b"in a folder", "even": b"short"}))
        west.until(lambda: (site.west / "even").read_bytes() == b"short")

    assert (main.run.state, main.run.result["deleted"], east.run.result["failed"]) == ("stopped", 2, 0)
    assert not (site.east / "a").exists()
    assert (site.west / "a/b/café 100%.txt").exists()
    original, copy = (site.main / "empty").stat(), (site.east / "empty").stat()
    assert (copy.st_mode, copy.st_mtime_ns) == (original.st_mode, original.st_mtime_ns)


def test_only_what_changed_between_windows_is_sent_and_it_waits_for_the_sink(site):
    site.join()
    put(site.main, {"kept": b"1", "gone": b"2"})
    site.send(messages=2)
    (site.main / "gone").unlink()
    put(site.main, {"new": b"3"})

    assert site.send(messages=4).result == {"sent": 1, "deleted": 1, "bytes": 1}
    with Running(sink, "east") as east:
        east.until(lambda: site.holds(site.east, {"kept": b"1", "new": b"3"}))


def test_a_sink_that_joins_late_gets_everything(site):
    site.join()
    put(site.main, {"old": b"1"})
    site.send(messages=1)

    with Running(source, "main"), Running(sink, "west") as west:
        west.until(lambda: site.holds(site.west, {"old": b"1"}))


def test_a_source_holds_no_request_between_looks(site, monkeypatch, tmp_path):
    """RabbitMQ closes a channel that holds a message for half an hour."""
    site.join()
    put(site.main, {"file": b"1"})
    table = {"folder": str(site.main), "exchange": site.queues.name, "interval": "1h"}
    configure(monkeypatch, tmp_path, {"replicator-source": {"main": table}})

    with Running(source, "main") as window:
        window.until(lambda: site.queues.depth(site.east_queue))
        site.queues.publish(f"{site.queues.name}.requests", b"", {"change": "request", "path": "file"})

        assert (
            site.queues.channel.queue_declare(f"{site.queues.name}.requests", passive=True).method.consumer_count == 0
        )


def test_without_a_sink_the_window_fails_and_nothing_counts_as_sent(site):
    put(site.main, {"file": b"1"})

    with Running(source, "main") as window:
        window.until(lambda: "a sink binds its queue" in window.log)

    assert "Fail: some changes were not sent" in window.run.stack
    site.queues.declare(site.east_queue)
    site.queues.channel.queue_bind(site.east_queue, site.queues.name, "")
    assert site.send(messages=1).result["sent"] == 1


def test_a_source_folder_that_is_swapped_for_an_empty_one_deletes_nothing(site, tmp_path):
    site.join()
    put(site.main, {"old": b"1"})
    site.send(messages=1)
    site.main.rename(tmp_path / "unmounted")
    put(site.main, {"new": b"2"})

    assert site.send(messages=2).result["deleted"] == 0


def test_a_large_file_needs_little_memory_and_survives_a_sink_that_is_killed_half_way(site):
    site.join()
    pieces = 64
    (site.main / "large").write_bytes(random.Random(1).randbytes(pieces * PIECE_BYTES - 1))
    put(site.east, {"large": b"before"})
    tracemalloc.start()
    try:
        site.send(messages=pieces)
        assert tracemalloc.get_traced_memory()[1] < pieces * PIECE_BYTES / 2
    finally:
        tracemalloc.stop()

    script = f"""
import os, resource, signal
from jobfabric.jobgroups.replicator import sink
from jobfabric.workers.testing import run_job
resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
resource.setrlimit(resource.RLIMIT_FSIZE, ({pieces * PIECE_BYTES // 2 + 1000},) * 2)
signal.signal(signal.SIGXFSZ, signal.SIG_DFL)  # the kernel now kills it in the middle of a piece
run_job(sink, {{"name": "east"}}, stop_after=60)
"""
    assert subprocess.run([sys.executable, "-c", script]).returncode < 0
    assert (site.east / "large").read_bytes() == b"before"
    eventually(lambda: site.queues.channel.queue_declare(site.east_queue, passive=True).method.consumer_count == 0)

    with Running(sink, "east") as east:
        east.until(lambda: (site.east / "large").stat().st_size > PIECE_BYTES)
    assert filecmp.cmp(site.main / "large", site.east / "large", shallow=False)
    assert not list(site.east.glob(".jobfabric-draft-*"))


def test_a_file_that_lost_a_piece_is_asked_for_again(site):
    site.join()
    files = {"file": random.Random(2).randbytes(2 * PIECE_BYTES + 1)}
    put(site.main, files)
    site.send(messages=3)
    _, _, body = site.queues.channel.basic_get(site.east_queue, auto_ack=True)
    assert len(body) == PIECE_BYTES

    with Running(sink, "east") as east:
        east.until(lambda: "did not arrive whole" in east.log)
        assert files_in(site.east) == {}
        with Running(source, "main"):
            east.until(lambda: site.holds(site.east, files))
    assert east.run.result["written"] == 1


def test_a_sinks_window_fails_while_a_file_that_it_asked_for_again_is_missing(site):
    site.join()
    site.queues.publish(site.east_queue, b"x", {"change": "piece", "path": "file", "offset": 9, "sha256": "0"})

    with Running(sink, "east") as east:
        east.until(lambda: "did not arrive whole" in east.log)

    assert "Fail: wrote 0 files, but 'file' did not arrive whole" in east.run.stack


def test_a_sources_window_fails_if_a_file_that_waited_for_it_was_never_sent(site, monkeypatch):
    site.join()
    put(site.main, {"ledger": b"1"})
    read = Folder.read

    def grow_and_read(folder, path):
        if path == "ledger":
            put(site.main, {path: (site.main / path).read_bytes() + b"1"})
        return read(folder, path)

    monkeypatch.setattr(Folder, "read", grow_and_read)
    with Running(source, "main") as window:
        window.until(lambda: (site.main / "ledger").stat().st_size > 1)

    assert "'ledger' keeps changing, or the window is too short" in window.run.stack


def test_messages_that_cannot_be_applied_are_set_aside(site, tmp_path):
    site.join()
    outside = tmp_path / "outside"
    put(outside, {"private": b"private"})
    (site.east / "link").symlink_to(outside)
    (site.east / "folder").mkdir()
    piece = {"change": "piece", "offset": 0, "sha256": hashlib.sha256(b"x").hexdigest(), "mode": 0o4755}
    bad = [piece | {"path": path} for path in ("../outside/new", f"{outside}/new", "link/new", "folder", "n" * 300)]
    bad += [{"change": "deletion", "path": "../outside/private"}, piece | {"path": ".jobfabric-x"}, {"junk": 1}]
    for headers in [*bad, {"change": "deletion", "path": "link/private"}, piece | {"path": "good"}]:
        site.queues.publish(site.east_queue, b"x", headers)

    with Running(sink, "east") as east:
        east.until(lambda: (site.east / "good").exists())

    assert f"wrote 1 files, but {len(bad)} messages are in the queue" in east.run.stack
    assert site.queues.depth(f"{site.east_queue}.failed") == len(bad)
    assert files_in(outside) == {"private": b"private"}
    assert (site.east / "good").stat().st_mode & 0o7777 == 0o755


def test_two_sinks_cannot_share_a_queue(site):
    with Running(sink, "east") as east:
        east.until(lambda: any(site.east.iterdir()))
        east.until(lambda: site.queues.channel.queue_declare(site.east_queue, passive=True).method.consumer_count)

        assert "another sink reads" in run_job(sink, {"name": "east"}, stop_after=20).reason

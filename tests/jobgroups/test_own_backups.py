"""The backups that a fabric on SQLite makes by itself."""

import shutil
import sqlite3
import time
from contextlib import closing
from pathlib import Path

from jobfabric.admin import embedded
from jobfabric.jobgroups import store
from jobfabric.scheduler.upkeep import backups
from jobfabric.workers.testing import run_job
from tests.support import eventually, migrated
from tests.support.fabric import Clock, Fabric

RELEASED = Path(__file__).parents[1] / "release/databases/0.1.0.db"


def kinds(folder):
    return sorted(file.name.rpartition("-")[0] for file in folder.iterdir())


def schema_of(file):
    with closing(sqlite3.connect(file)) as connection:
        return connection.execute("SELECT version_num FROM jobfabric_version").fetchone()[0]


def test_two_nightly_ones_stay_beside_peoples_own_and_none_fills_the_disk(tmp_path, monkeypatch):
    monkeypatch.setenv("JOBFABRIC_DATABASE_URL", migrated.sqlite_file(tmp_path / "jobfabric.db"))
    monkeypatch.setenv("JOBFABRIC_BACKUP_DIR", str(folder := tmp_path / "backups"))
    files = [run_job(store.nightly_backup, {}, tenant="system").result["file"] for _ in range(3)]
    run_job(store.backup, {"keep": 1}, tenant="system")
    assert kinds(folder) == ["jobfabric", "nightly", "nightly"]

    monkeypatch.setattr(backups, "SPARE_BYTES", shutil.disk_usage(folder).total)
    run = run_job(store.nightly_backup, {}, tenant="system")
    assert run.state == "failed" and "skipped" in run.reason and "JOBFABRIC_BACKUP_DIR" in run.reason
    assert sorted(map(str, folder.glob("nightly-*"))) == files[1:]


def test_a_night_that_was_slept_through_is_made_up_on_waking(tmp_path):
    url, folder = migrated.sqlite_file(tmp_path / "jobfabric.db"), tmp_path / "backups"
    env = {"JOBFABRIC_DATABASE_URL": url, "JOBFABRIC_BACKUP_DIR": str(folder), "TZ": "Asia/Tokyo"}
    with Fabric(tmp_path, clock=(clock := Clock())) as fabric:
        fabric.start_worker("store", env=env)
        system = fabric.client_with(fabric.token, "system")
        system.pause("store-retention")
        assert system.schedule("store-nightly-backup")["zone"] == "Asia/Tokyo"
        night = (time.time() // 86400 + 1) * 86400 + 18.5 * 3600
        clock.set(night + 16 * 3600)  # beyond the usual grace, which is half a day
        (run,) = eventually(lambda: system.runs(schedule="store-nightly-backup", state="succeeded"))
        assert Path(run["result"]["file"]).parent == folder


def test_the_database_of_the_last_release_is_backed_up_as_it_is_or_an_alert_says_why_not(tmp_path, monkeypatch):
    def alerts_after_a_start():
        with embedded(home=tmp_path, listen="127.0.0.1:0", drain=0) as client:
            return [each["message"] for each in client.alerts() if each["kind"] == "backup"]

    database, folder = tmp_path / "jobfabric.db", tmp_path / "backups"
    shutil.copy(RELEASED, database)
    assert alerts_after_a_start() == []
    (file,) = folder.glob("before-upgrade-*")
    assert (schema_of(file), schema_of(database)) == ("0001", "0002")
    assert backups.back_up_before_upgrade(f"sqlite:///{database}", folder) is None

    for each in tmp_path.glob("jobfabric.db*"):
        each.unlink()
    shutil.copy(RELEASED, database)
    monkeypatch.setattr(backups, "SPARE_BYTES", shutil.disk_usage(folder).total)
    (message,) = alerts_after_a_start()
    assert "MB free" in message and schema_of(database) == "0002"
    assert list(folder.glob("before-upgrade-*")) == [file]

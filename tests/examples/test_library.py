import sqlite3
import tomllib
from contextlib import closing
from datetime import date
from pathlib import Path

import pytest

from jobfabric.config import load_definitions
from jobfabric.workers.testing import find_job, load_groups, run_job

EXAMPLES = Path(__file__).parents[2] / "examples"
GROUPS = load_groups([str(EXAMPLES / "library.py")])
scan, remind, settle = (find_job(GROUPS, name) for name in ("overdue-scan", "send-reminder", "settle-fines"))


@pytest.fixture
def db(tmp_path, monkeypatch):
    monkeypatch.setenv("LIBRARY_DB", str(tmp_path / "library.db"))
    with closing(sqlite3.connect(tmp_path / "library.db", isolation_level=None)) as connection:
        yield connection


def test_a_new_library_seeds_itself_and_reminds_each_late_reader_once(db):
    first, second = run_job(scan), run_job(scan)

    assert (first.result, first.progress) == ("3 overdue", 1.0)
    assert [run.id for run in first.enqueues] == [run.id for run in second.enqueues]
    for run in first.enqueues * 2:
        assert run_job(remind, run.params).state == "succeeded"
    assert db.execute("SELECT loan FROM reminders").fetchall() == [(1,), (2,), (3,)]


def test_a_book_that_came_back_after_the_scan_gets_no_reminder(db):
    reminder = run_job(scan).enqueues[0]
    db.execute("UPDATE loans SET returned = date('now')")

    assert run_job(remind, reminder.params).state == "skipped"


def test_a_settlement_covers_the_closed_days_before_it_and_can_be_repeated(db):
    run_job(scan)
    db.execute("DELETE FROM loans WHERE id > 2")
    db.execute("UPDATE loans SET due = iif(id = 1, '2026-12-01', '2026-12-26')")
    calendars = tomllib.loads((EXAMPLES / "library.toml").read_text())["calendars"]

    for _ in range(2):  # Thursday is Christmas Eve, Friday a holiday, and then comes the weekend
        run = run_job(settle, business_date=date(2026, 12, 28), calendar="library-days", calendars=calendars)
        assert run.result == {"loans": 2, "cents": 5 * 20 + 2 * 20}
    assert db.execute("SELECT loan, cents FROM fines ORDER BY loan").fetchall() == [(1, 100), (2, 40)]


def test_the_definitions_fit_the_plugin(db):
    schedule = load_definitions(EXAMPLES / "library.toml").schedules["settle-fines"]

    assert run_job(find_job(GROUPS, schedule.job), schedule.params).result == {"loans": 3, "cents": 75}

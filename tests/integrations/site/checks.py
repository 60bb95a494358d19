"""Tests that need Django to be set up, which `test_django.py` runs in a process of their own."""

from datetime import timedelta
from importlib import import_module

import django
import pytest
from asgiref.sync import async_to_sync
from django.core.exceptions import ImproperlyConfigured
from django.core.management import call_command
from django.db import connection, transaction
from django.test import override_settings
from django.utils import timezone
from django.utils.module_loading import import_string

from jobfabric.admin import embedded
from jobfabric.integrations.django import settings
from jobfabric.workers import NoSuchRun, NotCommitted
from tests.docs.pages import PROJECT, blocks
from tests.support.waiting import eventually

django.setup()
jobs, tasks = import_module("store.jobs"), import_module("store.tasks")
exceptions, signals = import_module(f"{tasks.API}.exceptions"), import_module(f"{tasks.API}.signals")


@pytest.fixture(scope="module", autouse=True)
def client():
    for alias in ("default", "file"):
        call_command("migrate", database=alias, verbosity=0)
    with embedded("jobfabric.integrations.django.worker", listen="127.0.0.1:0", processes=1) as client:
        yield client


def finished(result):
    eventually(lambda: result.refresh() or result.is_finished)
    return result


def test_the_project_passes_djangos_checks():
    call_command("check", fail_level="WARNING")
    call_command("makemigrations", "jobfabric", check=True)
    with override_settings(JOBFABRIC={"BROKER": ""}), pytest.raises(ImproperlyConfigured, match="BROKER_URL"):
        settings.check()


def test_so_does_the_manuals_setting_for_tasks():
    (block,) = (each for each in blocks(PROJECT / "docs/applications.md", "python") if each.text.startswith("TASKS"))
    exec(block.text, program := {})
    given = program["TASKS"]["default"]
    assert import_string(given["BACKEND"])("default", given).check() == []


@pytest.mark.parametrize("alias", ["default", "file"])
def test_an_enqueue_within_atomic_is_part_of_it(alias):
    with transaction.atomic(using=alias):
        kept = jobs.echo.enqueue(1)
        awaited = async_to_sync(jobs.echo.aenqueue)(2)
        with transaction.atomic(using=alias):
            undone = jobs.echo.enqueue(3)
            transaction.set_rollback(True, using=alias)
        for run in (kept, awaited):
            with pytest.raises(NotCommitted):
                run.result()
    assert [kept.result(30), awaited.result(30)] == [1, 2]
    with pytest.raises(NotCommitted):
        undone.result()


def test_so_it_is_within_a_job():
    kept, undone = map(jobs.echo.get_run, jobs.enqueue_in_atomic.enqueue().result(30))
    assert kept.result(30) == 1
    with pytest.raises(NoSuchRun):
        undone.result()


def test_a_database_without_an_outbox_is_refused():
    with transaction.atomic(using="legacy"), pytest.raises(ImproperlyConfigured, match="'legacy'"):
        jobs.echo.enqueue(1)


def test_each_run_gets_a_sound_connection():
    process, first, _ = jobs.session.enqueue().result(30)
    assert jobs.session.enqueue().result(30) == (process, first, False)  # as CONN_MAX_AGE asks
    with connection.cursor() as cursor:
        cursor.execute("SELECT pg_terminate_backend(%s, 10000)", [first])
    assert jobs.session.enqueue().result(30)[::2] == (process, False)
    jobs.leave_a_transaction_open.enqueue().result(30)
    assert jobs.session.enqueue().result(30)[::2] == (process, False)
    sessions = [jobs.async_session.enqueue().result(30) for _ in range(2)]
    with connection.cursor() as cursor:
        query = "SELECT 1 FROM pg_stat_activity WHERE pid = ANY(%s)"
        eventually(lambda: cursor.execute(query, [sessions]) and not cursor.fetchall())


def test_a_task_runs_and_its_result_is_found_again():
    """This fails if a release of Django keeps a result's value under another private name."""
    announced = []
    signals.task_enqueued.connect(receiver := lambda sender, task_result, **_: announced.append(task_result))
    result = tasks.add.enqueue(1, b=2)
    signals.task_enqueued.disconnect(receiver)
    assert (announced, result.status, result.attempts, len(result.id) <= 64) == ([result], "READY", 0, True)
    assert finished(result).return_value == {"sum": [3]}
    found = tasks.add.get_result(result.id)
    assert found == result and (found.args, found.kwargs, found.attempts) == ([1], {"b": 2}, 1)
    assert found.enqueued_at <= found.started_at == found.last_attempted_at <= found.finished_at
    with pytest.raises(exceptions.TaskResultMismatch):
        tasks.async_add.get_result(result.id)
    for unknown in ("123", jobs.echo.enqueue(1).id):
        with pytest.raises(exceptions.TaskResultDoesNotExist):
            tasks.add.get_result(unknown)
    assert finished(async_to_sync(tasks.async_add.aenqueue)(1, 2)).return_value == 3


def test_a_task_keeps_its_time_and_priority(client):
    later = tasks.add.using(run_after=timezone.now().replace(microsecond=0) + timedelta(hours=1), priority=-7)
    result = later.enqueue(1)
    assert tasks.add.get_result(result.id).task == later
    assert timezone.datetime.fromisoformat(client.run(result.id)["planned_at"]) == later.run_after


def test_a_task_within_atomic_waits_for_the_commit():
    with transaction.atomic():
        result = tasks.add.enqueue(1)
        result.refresh()
        assert result.status == "READY"
        transaction.set_rollback(True)
    with pytest.raises(exceptions.TaskResultDoesNotExist):
        result.refresh()


@pytest.mark.parametrize(
    ("how", "path"),
    [
        ("plain", "builtins.ValueError"),
        ("own", "json.decoder.JSONDecodeError"),
        ("result", "builtins.TypeError"),
        ("exit", "jobfabric.workers.plugin.errors.Fail"),
        ("crash", "jobfabric.workers.RunFailed"),
    ],
)
def test_a_task_that_fails_names_its_exception(how, path):
    result = finished(tasks.fail.enqueue(how))
    (error,) = result.errors
    assert (result.status, error.exception_class_path) == ("FAILED", path)
    assert issubclass(error.exception_class, Exception) and error.traceback


def test_a_task_sees_its_context_and_its_queue_has_options():
    result = finished(tasks.second_time.enqueue())
    assert result.return_value == [result.id, "RUNNING", 1, "again"]
    assert result.attempts == 2 and result.started_at < result.last_attempted_at


def test_the_command_has_the_projects_settings(client, monkeypatch, capsys):
    monkeypatch.setenv("JOBFABRIC_URL", client.url)
    call_command("jobfabric", "job", "list")
    assert "store-front/echo" in capsys.readouterr().out

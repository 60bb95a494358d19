"""The commands that need no server."""

import os
import runpy
import shlex
import subprocess
import sys
import tomllib
from importlib.metadata import version
from pathlib import Path

import click
import pytest

from jobfabric.admin.cli.root import jobfabric as root
from jobfabric.admin.cli.root import run as run_command
from tests.support.commands import PROGRAM, parse

PROJECT = Path(__file__).parents[3]
LIBRARY = PROJECT / "examples/library.toml"


def every_command(command=root, parent=None):
    ctx = click.Context(command, parent, command.name)
    yield command
    for name in command.list_commands(ctx) if isinstance(command, click.Group) else ():
        yield from every_command(command.get_command(ctx, name), ctx)


def test_every_command_has_help_and_examples_that_it_accepts():
    for command in every_command():
        assert command.help and command.examples, command.name
        for example in command.examples:
            parse(shlex.split(example.partition(" > ")[0].partition(" < ")[0])[1:])


def test_the_reference_pages_are_current():
    for name, page in runpy.run_path(str(PROJECT / "docs/reference.py"))["PAGES"].items():
        assert (PROJECT / "docs" / name).read_text() == page(), "run `make reference`"


def test_version_and_module_form():
    done = subprocess.run([sys.executable, "-m", "jobfabric.admin", "--version"], capture_output=True, text=True)
    assert done.stdout == f"jobfabric {version('jobfabric')}\n"


@pytest.mark.parametrize(
    ("arguments", "status"), [(["--help"], 0), (["preview", "at 10:00"], 0), (["schedule", "list"], 1)]
)
def test_quick_commands_import_nothing_heavy(jobfabric, arguments, status):
    lines = jobfabric.run(*arguments, status=status, PYTHONPROFILEIMPORTTIME="1").stderr.splitlines()
    imported = {line.rpartition("|")[2].strip() for line in lines}
    assert "click" in imported
    assert not imported & {"pydantic", "sqlalchemy", "aiohttp", "httpx", "rich", "asyncio", "holidays"}


@pytest.mark.parametrize(
    ("arguments", "status", "words"),
    [
        (["shedule"], 2, "did you mean 'schedule'"),
        (["run", "cancel", "x"], 2, "choose from list, causes, show, logs, stop"),
        (["run", "resolve", "x", "--outcome", "failed"], 2, "give the outcome without --outcome, as in: jobfabric run"),
        (["run", "list", "--state", "failed,lots"], 2, "'lots' is not one of"),
        (["--json", "status"], 2, "put --json after"),
        (["apply", "x", "--prune", "--tenant", ""], 2, "it is empty"),
        (["job", "enqueue", "a/b", "--key", ""], 2, "it is empty"),
        (["calendar", "show", "x", "--from", "9999-12"], 2, "end with the year 9999"),
        (["schedule", "pause"], 2, "name or --all"),
        (["job", "enqueue", "a/b", "-p", "days"], 2, "KEY=VALUE"),
        (["import", "crontab", "x"], 2, "--zone"),
        (["import", "crontab", "x", "--zone", "UTC"], 1, "x: No such file"),
        (["preview", "at 25:00"], 1, "25:00"),
        (["preview", "at 10:00", "--zone", "Europe/Madird"], 1, "Europe/Madrid"),
        (["status"], 1, "jobfabric serve"),
        (["worker", "billing.py"], 1, "serve --jobs billing.py"),
    ],
)
def test_mistakes_are_told_with_their_remedy(jobfabric, arguments, status, words):
    assert words in jobfabric.error(*arguments, status=status)


def test_a_usage_error_cannot_steer_the_terminal(jobfabric):
    assert r"\x1b]0;title\x07" in jobfabric.run("status", "\x1b]0;title\x07", status=2).stderr


def test_preview_marks_what_a_clock_change_moved(jobfabric):
    text = jobfabric.text("preview", "30 2 * * *", "--zone", "Europe/Madrid", "--after", "2027-03-27", "--count", 3)
    assert text.splitlines()[2:] == [
        "  Sat 2027-03-27 02:30:00+01:00",
        "  Sun 2027-03-28 03:00:00+02:00  * moved from 02:30, which the clocks skip as they go forward",
        "  Mon 2027-03-29 02:30:00+02:00",
    ]


def test_preview_on_a_calendar(jobfabric):
    options = ["--file", LIBRARY, "--calendar", "library-days", "--on-closed-day", "previous", "--after", "2027-12-01"]
    first = jobfabric.json("preview", "monthly on 25 at 09:00", *options)["firings"][0]
    assert (first["at"], first["business_date"]) == ("2027-12-23T09:00:00+00:00", "2027-12-25")


def test_preview_with_a_shift(jobfabric):
    options = ["--file", LIBRARY, "--calendar", "library-days", "--shift", -2, "--after", "2027-12-01"]
    first = jobfabric.json("preview", "monthly on 25 at 09:00", *options)["firings"][0]
    assert (first["at"], first["business_date"]) == ("2027-12-22T09:00:00+00:00", "2027-12-25")


def test_a_closed_pipe_is_quiet():
    done = subprocess.run(f"{PROGRAM} preview 'every 1s' --count 50000 | head -1", shell=True, capture_output=True)
    assert done.stdout.startswith(b"Every") and not done.stderr


def test_calendar_show_draws_months_and_says_why(jobfabric):
    text = jobfabric.text("calendar", "show", "library-days", "--file", LIBRARY, "--from", "2027-12", "--months", 1)
    assert "20 21 22 23  ·  ·  ·" in text
    assert "Fri 2027-12-24  calendar 'library-days' excludes it by annual_days" in text


def test_check_names_the_file_and_line(jobfabric):
    assert jobfabric.json("check", LIBRARY) == {"calendars": 3, "schedules": 1, "warnings": []}
    jobfabric.write("bad.toml", '[schedules.a]\njob = "a/b"\nwhen = "at 10:00"\ncalendar = "libary-days"\n')
    message = jobfabric.error("check", LIBRARY, "bad.toml")
    assert "bad.toml, line 4" in message and "'library-days'" in message


def test_schema(jobfabric):
    assert jobfabric.json("schema")["properties"].keys() == {"calendars", "schedules", "blackouts"}


def test_import_holidays(jobfabric):
    jobfabric.write("days.csv", "date\n03/04/2027\n")
    assert "--day-first" in jobfabric.error("import", "holidays", "days.csv")
    calendars = tomllib.loads(jobfabric.text("import", "holidays", "days.csv", "--day-first"))["calendars"]
    assert str(calendars["days"]["dates"][0]) == "2027-04-03"


def test_toml_is_utf8_in_any_locale(jobfabric):
    arguments = ["import", "crontab", "-", "--zone", "UTC"]
    assert "zahle-für-€" in jobfabric.text(*arguments, input="@daily zahle-für-€\n", PYTHONIOENCODING="latin-1")


def test_import_reports_lines_and_overwrites_no_configuration(jobfabric):
    arguments = ["import", "crontab", "-", "--zone", "UTC", "--worker-config", "worker.toml"]
    assert jobfabric.run(*arguments, input="@daily one\n@reboot two\n").stderr.startswith("line 2: ")
    written = jobfabric.folder / "worker.toml"
    assert written.stat().st_mode & 0o777 == 0o600
    assert "exists" in jobfabric.error(*arguments, input="@daily three\n")
    assert "three" not in written.read_text()


def test_ctrl_c_in_a_command_that_is_named_like_a_standard_module(monkeypatch):
    def interrupt():
        raise KeyboardInterrupt

    monkeypatch.setattr("jobfabric.admin.cli.signal.connect", interrupt)
    assert run_command(["signal", "bank-file", "--date", "2027-01-25"], "jobfabric") == 130


def test_job_try(jobfabric, plugin):
    run = jobfabric.json("job", "try", plugin, "echo", "-p", "text=007", "-p", "ids=[1, 2]", "-p", "times=2")
    assert (run["result"], run["log"]) == ({"text": "007", "times": 2, "ids": [1, 2]}, "007\n")
    assert "RuntimeError: no luck" in jobfabric.run("job", "try", plugin, "fail", status=1).stderr


def test_a_new_plugin_passes_its_tests(jobfabric):
    jobfabric.run("plugin", "new", "month-end")
    folder = jobfabric.folder / "month-end"
    env = os.environ | {"PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1"}
    done = subprocess.run([sys.executable, "-m", "pytest"], cwd=folder, env=env, capture_output=True, text=True)
    assert "2 passed" in done.stdout, done.stdout
    entry_points = tomllib.loads((folder / "pyproject.toml").read_text())["project"]["entry-points"]
    assert entry_points == {"jobfabric.jobgroups": {"month-end": "month_end_jobs"}}
    assert "exists" in jobfabric.error("plugin", "new", "month-end")


def test_completion(jobfabric):
    assert "_JOBFABRIC_COMPLETE" in jobfabric.text("completion", "zsh")
    asked = {"_JOBFABRIC_COMPLETE": "bash_complete", "COMP_WORDS": "jobfabric schedule edit x --max", "COMP_CWORD": "4"}
    assert jobfabric.text(**asked) == "plain,--max-runtime\n"
    with_no_server = jobfabric.run(**asked | {"COMP_WORDS": "jobfabric schedule edit x", "COMP_CWORD": "3"})
    assert (with_no_server.stdout.strip(), with_no_server.stderr) == ("", "")

"""Every page's code runs, its definitions load, its commands parse and its links lead somewhere."""

import asyncio
import inspect
import re
import shlex
import sys
import threading
import tomllib
from contextlib import contextmanager, suppress
from functools import partial
from importlib.metadata import entry_points
from itertools import takewhile
from types import CodeType, SimpleNamespace
from urllib.parse import unquote, urlsplit

import click
import pytest
from sqlalchemy import create_engine
from sqlalchemy.orm import Session

from jobfabric.config import load_definitions
from jobfabric.workers import JobGroup
from jobfabric.workers.loading import ENTRY_POINTS, jobs_by_name, load_groups
from jobfabric.workers.testing import run_job
from tests.docs.pages import PAGES, PROJECT, anchors, blocks, inline
from tests.support import eventually
from tests.support.commands import Commands, parse
from tests.support.services import live_node

NEEDS_A_SERVER = re.compile(r"Client\(|Observer\(|pika\.")
LEFT_TO_THE_READER = """
import os
from jobfabric.broker import Observer
url, show, load_position, save_position = os.environ["JOBFABRIC_BROKER_URL"], print, lambda: 0, int
"""
BROKEN_JOB = """
from jobfabric.workers import JobGroup
broken = JobGroup("broken")
broken.job(name="fail")(lambda: 1 / 0)
"""
COMMAND = re.compile(r"(?:^(?:\$ )?|&& |exec \S+ |bin/|=\S+ )jobfabric ((?:\\\n|.)+)", re.MULTILINE)


def pages_with(*languages):
    pages = [page for page in PAGES if not languages or any(each.language in languages for each in blocks(page))]
    return pytest.mark.parametrize("page", pages, ids=lambda page: page.name)


def use_applications(page, jobfabric):
    async def start_and_stop():
        async with page.app.router.lifespan_context(page.app):
            pass

    assert page.view() == page.Report(orders=3)
    assert page.greet.enqueue(name="Ada").result() == "Hello, Ada"
    with Session(create_engine("sqlite://")) as session:
        page.close_order(session, 12)
    assert jobfabric.run() == [jobfabric.assert_enqueued(page.send_invoice, invoice_id=12)]
    asyncio.run(start_and_stop())


def use_plugins(page, _):
    assert "reminded loan 7" in run_job(page.send_reminder, {"loan_id": 7}).log
    assert "main is in night mode" in run_job(page.night_mode, stop_after=0).log
    assert "main is back to normal" in run_job(page.night_mode, closing=True).log


# What a reader would go on to do with the functions that a page defines and does not call.
USES = {"applications.md": use_applications, "plugins.md": use_plugins}


@contextmanager
def noting_calls():
    """Gives the code of each function that is called meanwhile."""
    called = set()
    for module in (sys, threading):
        module.setprofile(lambda frame, *_: called.add(frame.f_code))
    try:
        yield called
    finally:
        for module in (sys, threading):
            module.setprofile(None)


@pages_with("python")
def test_python_runs(page, tmp_path, monkeypatch, request, jobfabric):
    """A page's blocks are one program, beside a jobs.toml, and each of its functions must be called.

    Blocks that talk to a server have a test of their own, and the tutorial's test calls those that are saved as files.
    """
    monkeypatch.chdir(tmp_path)
    for block in list(blocks(page, "toml"))[:1]:
        (tmp_path / "jobs.toml").write_text(block.text)
    program, functions = {"__name__": "example"}, []
    for block in blocks(page, "python"):
        if not NEEDS_A_SERVER.search(block.text):
            exec(code := compile("\n" * block.line + block.text, page, "exec"), program)
            defined = [each for each in code.co_consts if isinstance(each, CodeType) and each.co_name in program]
            functions += [] if block.title else defined
    jobfabric.load(*(each for each in program.values() if isinstance(each, JobGroup)))  # and not other tests' groups
    with noting_calls() as called:
        for name, test in list(program.items()):
            if name.startswith("test_"):
                test(*map(request.getfixturevalue, inspect.signature(test).parameters))
        if page.name in USES:
            USES[page.name](SimpleNamespace(**program), jobfabric)
    uncalled = [each.co_name for each in functions if each not in called and not inspect.isclass(program[each.co_name])]
    assert not uncalled, "call these in the page, or in USES"


def test_python_that_talks_to_a_server_runs(tmp_path, broker_url, migrated_database_url):
    """Each block is a program. It ends well, or it is an observer and shows a run that fails."""
    with Commands(tmp_path, broker_url, migrated_database_url) as jobfabric:
        jobfabric.start_fabric(PROJECT / "examples/library.py", jobfabric.write("broken.py", BROKEN_JOB))
        jobfabric.run("tenant", "create", "acme")
        admin = jobfabric.client()
        undone = admin.enqueue("broken/fail")  # for the example that retries all that has failed
        eventually(lambda: admin.run(undone)["alert"])
        programs = [
            jobfabric.start(
                jobfabric.write(f"{page.stem}-{block.line}.py", LEFT_TO_THE_READER + block.text),
                program=sys.executable,
                PYTHONUNBUFFERED="1",
                JOBFABRIC_BROKER_URL=live_node(broker_url),  # a plain client takes one URL
            )
            for page in PAGES
            for block in blocks(page, "python")
            if NEEDS_A_SERVER.search(block.text)
        ]
        with jobfabric.client("acme") as client:
            failed = []

            def has_worked(program):
                failed.append(client.wait(client.enqueue("broken/fail"))["id"])
                return program.popen.poll() == 0 or any(run_id in program.output for run_id in failed)

            for program in programs:
                program.wait_until(partial(has_worked, program))
        assert admin.wait(undone)["attempts"] == 2


@pages_with("toml")
def test_definitions_load_and_fit_the_built_in_jobs(page, tmp_path):
    built_in = jobs_by_name(load_groups(sorted(entry_points(group=ENTRY_POINTS).names)))
    files = []
    for block in blocks(page, "toml"):
        tables = tomllib.loads(block.text)
        if tables.keys() & {"calendars", "schedules"}:
            files.append(tmp_path / f"line-{block.line}.toml")
            files[-1].write_text(block.text)
            load_definitions(*files).check()
        for schedule in tables.get("schedules", {}).values():
            if job := built_in.get(schedule.get("job")):
                schema = job.spec.parameters
                assert set(schema.get("required", ())) <= set(schedule.get("params", ())) <= set(schema["properties"])


def arguments_of(line):
    words = shlex.shlex(line.replace("\\\n", " "), posix=True, punctuation_chars=True)
    words.whitespace_split = True
    return list(takewhile(lambda word: not word or word[0] not in words.punctuation_chars, words))


@pages_with()
def test_commands_parse(page):
    for block in blocks(page):
        for line in COMMAND.findall(block.text) if block.language in ("sh", "console") else ():
            with suppress(click.exceptions.Exit):  # --help, --version
                parse(arguments_of(line))
    for code in inline(page, "code_inline"):
        if re.match(r"jobfabric [a-z]", code.content):
            # A sentence may name a command without its arguments.
            with suppress(click.exceptions.Exit, click.MissingParameter, click.exceptions.NoArgsIsHelpError):
                parse(arguments_of(code.content)[1:])


@pages_with()
def test_links_resolve(page):
    for link in inline(page, "link_open", "image"):
        address = urlsplit(link.attrs.get("href") or link.attrs["src"])
        if not address.scheme:
            target = (page.parent / unquote(address.path)).resolve() if address.path else page
            assert target.exists() and target.is_relative_to(PROJECT), address.geturl()
            assert not address.fragment or address.fragment in anchors(target), address.geturl()

"""The plugin API, through `run_job`."""

import asyncio
import re
import socket
import sys
import threading
from collections import defaultdict, deque
from contextlib import contextmanager
from datetime import UTC, date, datetime, timedelta
from decimal import Decimal
from ipaddress import IPv4Address
from pathlib import Path
from typing import Annotated, NamedTuple

import pytest
from pydantic import BaseModel, Field, PlainSerializer, Secret, SecretBytes, SecretStr

from jobfabric.workers import Context, Fail, JobGroup, PluginError, Section, Skip, find_job, load_groups
from jobfabric.workers.testing import run_job


@pytest.fixture
def group():
    return JobGroup("library")


def test_the_signature_is_the_schema(group):
    @group.job(retries=3, max_runtime="10m")
    def send_reminder(
        ctx: Context,
        loan_id: int,
        days: Annotated[int, Field(ge=1, description="How late"), Section("Rules")] = 14,
        token: SecretStr = "secret:mail",
    ):
        """Mail one reader.

        Args:
            loan_id: The loan,
                by number.
        """
        return loan_id

    spec = send_reminder.spec
    assert (send_reminder.name, spec.description) == ("library/send-reminder", "Mail one reader.")
    assert (spec.retries, spec.max_runtime, spec.context, spec.shared) == (3, 600, True, False)
    assert (spec.parameters["required"], spec.parameters["additionalProperties"]) == (["loan_id"], False)
    loan_id, days, token = spec.parameters["properties"].values()
    assert loan_id["description"] == "The loan, by number."
    assert (days["minimum"], days["default"], days["section"], days["description"]) == (1, 14, "Rules", "How late")
    assert (token["format"], token["pattern"], token["default"]) == ("secret", "^secret:[A-Za-z0-9_-]+$", "secret:mail")
    assert send_reminder(None, 7) == 7


def test_when_makes_a_default_schedule(group):
    @group.job(when="at 02:00", zone="Europe/Madrid", params={"days": 3}, overlap="queue", from_="2027-01-01")
    def scan(days: int): ...

    keys = scan.spec.schedule
    assert (keys["job"], keys["zone"], keys["params"]) == ("library/scan", "Europe/Madrid", {"days": 3})
    assert (keys["overlap"], keys["from"]) == ("queue", "2027-01-01")


def plain(days: int = 1): ...
def needy(days: int): ...
def opaque(connection: socket.socket): ...
def generic_secret(keys: dict[str, Secret[str]]): ...
def starred(**anything): ...
def misfit(days: int = "many"): ...
def leaky(token: SecretStr = "hunter2"): ...
def unreadable(day: "Missing"): ...  # noqa: F821
def garbled(day: "a day"): ...  # noqa: F722
def unknown(days: list["Missing"]): ...  # noqa: F821
def lookahead(code: Annotated[str, Field(pattern="(?=a)")]): ...
def generator():
    yield


@pytest.mark.parametrize(
    ("function", "options", "text"),
    [
        (opaque, {}, "'connection' has no JSON form"),
        (generic_secret, {}, "'keys' cannot be checked.*use SecretStr"),
        (starred, {}, "passed by name"),
        (misfit, {}, "default of parameter 'days'"),
        (leaky, {}, "as secret:NAME"),
        (unreadable, {}, "Missing"),
        (garbled, {}, "signature cannot be read"),
        (unknown, {}, "'days' cannot be checked.*Missing"),
        (lookahead, {}, "'code' cannot be checked.*look-around"),
        (generator, {}, "generator"),
        (plain, {"name": "Bad Name"}, "cannot name a job"),
        (plain, {"max_runtime": "soon"}, "max_runtime: 'soon' is not a duration"),
        (plain, {"retries": -1}, "retries"),
        (plain, {"retrys": 1}, "retrys"),
        (plain, {"when": "at 25:00"}, "25"),
        (plain, {"when": "0 0 31 2 *"}, "never"),
        (plain, {"when": "at 02:00", "zone": "Europe/Madird"}, "Europe/Madrid"),
        (plain, {"when": "at 02:00", "window": True}, "needs an end"),
        (needy, {"when": "at 02:00"}, "parameter 'days': Field required"),
    ],
)
def test_mistakes_are_told_at_import(group, function, options, text):
    with pytest.raises(PluginError, match=text):
        group.job(**options)(function)


@pytest.mark.parametrize("description", [None, plain])
def test_a_description_is_text(description):
    with pytest.raises(PluginError, match="description must be text"):
        JobGroup("library", description)


class Branch(BaseModel):
    address: IPv4Address
    floors: set[int] = {1}
    fee: Annotated[Decimal, PlainSerializer(float, when_used="json")] = Decimal("0.5")


def test_a_model_goes_in_and_comes_out_in_its_json_form(group):
    @group.job
    def pass_on(ctx: Context, branches: list["Branch"]):
        ctx.enqueue(pass_on, {"branches": branches})
        return branches

    run = run_job(pass_on, {"branches": [{"address": "10.0.0.1"}]})
    assert run.result == run.enqueues[0].params["branches"] == [{"address": "10.0.0.1", "floors": [1], "fee": 0.5}]


def test_a_model_that_holds_nan_is_refused(group):
    class Ratio(BaseModel):
        value: float

    assert "it holds nan" in run_job(group.job(name="ratio")(lambda: Ratio(value=float("nan")))).reason


def test_parameters_and_results_are_converted(group):
    class Reader(BaseModel):
        name: str

    @group.job
    def convert(day: date, json: Reader, price: Decimal = Decimal("1.10"), folder: Path = Path("out"), count=2):
        return {"next": day + timedelta(days=count), "reader": json, 1: (price, folder)}

    run = run_job(convert, {"day": date(2027, 1, 31), "json": {"name": "a\tb"}})
    assert run.result == {"next": "2027-02-02", "reader": {"name": "a\tb"}, "1": ["1.10", "out"]}
    run = run_job(convert, {"day": "soon", "jsno": {}})
    assert (run.state, run.retry) == ("failed", False)
    assert "parameter 'day'" in run.reason
    assert "parameter 'jsno': there is no such parameter" in run.reason


class Overdrawn(Fail):
    def __init__(self, account):
        self.account = account


class Unprintable(Exception):
    @property
    def __notes__(self):
        raise KeyError  # as from a `__getattr__` that looks names up in a response


def grouped(*errors):
    return ExceptionGroup("tasks", errors)


@pytest.mark.parametrize(
    ("error", "expected"),
    [
        (Skip("holiday"), ("skipped", "holiday", True, False)),
        (Fail("no account"), ("failed", "no account", False, False)),
        (Fail("closed", halt=True), ("failed", "closed", False, True)),
        (KeyError("x"), ("failed", "KeyError: 'x'", True, False)),
        (asyncio.CancelledError(), ("failed", "CancelledError", True, False)),
        (Overdrawn("no. 7"), ("failed", "no. 7", False, False)),
        (Unprintable("x"), ("failed", "Unprintable: x", True, False)),
        (grouped(grouped(Skip("holiday"))), ("skipped", "holiday", True, False)),
        (grouped(OSError(), Fail("late"), Fail("closed", halt=True)), ("failed", "closed", False, True)),
        (grouped(Skip(), OSError()), ("failed", "ExceptionGroup: tasks (2 sub-exceptions)", True, False)),
    ],
)
async def test_what_a_job_raises_is_its_outcome(group, error, expected):
    @group.job
    async def raising():
        raise error

    run = run_job(raising)
    assert (run.state, run.reason, run.retry, run.halt) == expected
    assert run.stack is None if run.state == "skipped" else "raise error" in run.stack


def test_context_values_can_be_set(group):
    @group.job
    def look(ctx: Context):
        ctx.log.warning("for %s", ctx.tenant)
        ctx.progress(0.5, "half")
        return [ctx.attempt, ctx.business_date, ctx.next_open_day(), ctx.last_success, ctx.schedule]

    friday = datetime(2027, 10, 1, 9, tzinfo=UTC)
    run = run_job(look, tenant="acme", attempt=2, planned_at=friday)
    assert run.result == [2, "2027-10-01", "2027-10-02", None, None]
    assert (run.log, run.progress, run.progress_note) == ("WARNING for acme\n", 0.5, "half")
    week = {"week": {"type": "include", "weekdays": ["mon-fri"]}}
    assert run_job(look, planned_at=friday, calendar="week", calendars=week).result[2] == "2027-10-04"

    @group.job
    def settles(ctx: Context):
        return [ctx.add_open_days(ctx.business_date, n) for n in (2, -5)]

    assert run_job(settles, planned_at=friday).result == ["2027-10-03", "2027-09-26"]
    assert run_job(settles, planned_at=friday, calendar="week", calendars=week).result == ["2027-10-05", "2027-09-24"]


def test_enqueue_works_with_or_without_await(group):
    target = group.job(needy)

    @group.job
    async def fan_out(ctx: Context):
        ids = [await ctx.enqueue(target, {"days": 1}, key="k"), ctx.enqueue("library/needy", {"days": 1}, key="k")]
        ctx.enqueue("other/job", delay="1h", priority=5)
        await ctx.flush()
        return ids

    run = run_job(fan_out)
    first, second = run.enqueues
    assert run.result == [first.id, first.id]
    assert (first.job, first.params, second.priority) == ("library/needy", {"days": 1}, 5)
    assert timedelta(minutes=59) < second.at - datetime.now(UTC) <= timedelta(hours=1)


@pytest.mark.parametrize(
    ("job", "keys", "text"),
    [
        ("library/needy", {"params": {"days": "x"}}, "cannot enqueue library/needy: parameter 'days'"),
        ("needy", {}, "group/job"),
        ("a/b", {"params": {"text": "x" * 300_000}}, "larger than 256 KiB"),
        ("a/b", {"params": {"text": "\0"}}, "NUL"),
        ("a/b", {"params": {"token": SecretStr("hunter2")}}, "secret:NAME"),
        ("a/b", {"at": datetime.fromisoformat("2027-01-01")}, "time zone"),
        ("a/b", {"priority": 10**9}, "priority"),
        ("a/b", {"key": 5}, "key must be text"),
        ("a/b", {"key": ""}, "not empty"),
    ],
)
def test_a_bad_enqueue_is_refused_at_once(group, job, keys, text):
    group.job(needy)

    @group.job
    def ask(ctx: Context):
        ctx.enqueue(job, **keys)

    run = run_job(ask)
    assert text in run.reason
    assert run.enqueues == []


def test_stops(group):
    event = threading.Event()

    @group.job
    def patient(ctx: Context):
        early = ctx.wait_for_stop(0) or ctx.wait_for_stop(timedelta(seconds=-1))
        event.set()
        return early, ctx.wait_for_stop(float("inf")) and ctx.wait_for_stop(), ctx.stopping

    @group.job(max_runtime="50ms")
    async def sleepy():
        await asyncio.sleep(60)

    @group.job(window=True)
    async def window(ctx: Context):
        await ctx.wait_for_stop()

    run = run_job(patient, stop_after=event)
    assert (run.state, run.result) == ("stopped", [False, True, True])
    assert run_job(sleepy).state == "timed_out"
    assert run_job(window, max_runtime=0.01).state == "succeeded"


def test_lifespans():
    seen = []

    @contextmanager
    def pool():
        yield "pool"
        seen.append("left")

    def use(ctx: Context):
        return ctx.state

    job = JobGroup("good", lifespan=pool).job(use)
    assert (run_job(job).result, run_job(job, state="fake").result, seen) == ("pool", "fake", ["left"])
    run = run_job(JobGroup("bad", lifespan=lambda: 1 / 0).job(use))
    assert (run.state, run.retry) == ("failed", True)
    assert "lifespan of job group bad" in run.stack


def test_secrets_are_resolved_and_masked(group):
    @group.job
    def call(ctx: Context, headers: dict[str, SecretStr]):
        token = headers["Authorization"]
        print(repr(token.get_secret_value()))
        ctx.enqueue("other/job", {"token": token})
        return {"echo": f"<{token.get_secret_value()}>", "size": len(token.get_secret_value())}

    run = run_job(call, {"headers": {"Authorization": "secret:api"}}, secrets={"api": "two\nlines"})
    assert (run.result, run.log) == ({"echo": "<********>", "size": 9}, "'********'\n")
    assert run.enqueues[0].params == {"token": "secret:api"}
    run = run_job(call, {"headers": {"Authorization": "hunter2"}})
    assert "secret:NAME" in run.reason
    assert "hunter2" not in repr(run)


def test_secrets_are_resolved_wherever_they_stand_and_nothing_else_changes(group):
    class Login(NamedTuple):
        password: SecretStr

    class Server(BaseModel):
        port: int = 25
        password: SecretStr

    @group.job
    def call(
        ctx: Context,
        login: Login,
        spares: deque[SecretStr],
        server: Server,
        counts: defaultdict[str, int],
        key: SecretBytes = b"secret:api",
    ):
        ctx.enqueue("other/job", {"server": server, "key": key})
        sizes = [len(each.get_secret_value()) for each in (login.password, spares.popleft(), server.password, key)]
        return sizes, sorted(server.model_fields_set), counts["new"]

    api = "secret:api"
    params = {"login": [api], "spares": [api], "server": {"password": api}, "counts": {}}
    run = run_job(call, params, secrets={"api": "pin"})
    assert run.result == [[3, 3, 3, 3], ["password"], 0]
    assert run.enqueues[0].params == {"server": {"port": 25, "password": api}, "key": api}


@pytest.mark.parametrize(
    ("value", "params", "key", "refused"),
    [
        ("pin", {"text": "pin"}, None, True),
        ("pin", {"text": "shipping"}, "shipping", False),
        ("swordfish", {"urls": ["https://ada:swordfish@shop"]}, None, True),
        ("swordfish", {"table": {"swordfish": 1}}, None, True),
        ("swordfish", None, "for-swordfish", True),
        ("", {"text": ""}, None, False),
    ],
)
def test_the_value_of_a_secret_cannot_be_enqueued(group, value, params, key, refused):
    @group.job
    def hand_on(ctx: Context, token: SecretStr):
        ctx.enqueue("other/job", params, key=key)

    run = run_job(hand_on, {"token": "secret:api"}, secrets={"api": value})
    assert (run.state, len(run.enqueues)) == (("failed", 0) if refused else ("succeeded", 1))
    assert ("the value of the secret 'api'" in (run.reason or "")) == refused


def test_the_examples_in_the_manual_run():
    manual, names = Path(__file__).parents[2] / "docs" / "plugins.md", {}
    exec("\n".join(re.findall(r"```python\n(.*?)```", manual.read_text(), re.DOTALL)), names)
    names["test_scan_reminds_each_reader"]()
    assert run_job(names["night_mode"], max_runtime=0.01).state == "succeeded"
    assert run_job(names["night_mode"], closing=True).log == "main is back to normal\n"


def test_loading(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", list(sys.path))
    text = "from jobfabric.workers import JobGroup\ng = JobGroup('{}')\n@g.job\ndef do_it(): ...\n"
    Path("lending_jobs.py").write_text("\ufeff" + text.format("lending"), newline="\r\n")
    Path("json.py").write_text(text.format("shadow"))
    Path("twin.py").write_text(text.format("lending"))
    Path("hollow_plugin.py").touch()
    groups = load_groups(["lending_jobs", "lending_jobs.py", "json.py"])
    assert [group.name for group in groups] == ["lending", "shadow"]
    assert hasattr(sys.modules["json"], "loads")
    assert find_job(groups[:1], "do_it").name == "lending/do-it"
    for names, message in [
        (["lendng_jobs"], "did you mean 'lending_jobs'"),
        (["lendng_jobs.py"], "did you mean 'lending_jobs.py'"),
        (["hollow_plugin"], "no job group"),
        (["lending_jobs", "twin.py"], "already named 'lending'"),
    ]:
        with pytest.raises(PluginError, match=message):
            load_groups(names)


def test_run_job_says_what_it_cannot_take_and_when_a_jobs_time_is_up(group):
    @group.job(max_runtime="10ms")
    def slow(ctx: Context):
        ctx.wait_for_stop()

    with pytest.raises(TypeError, match="planned_at must be a datetime"):
        run_job(slow, planned_at="2027-01-01")
    said = []
    assert run_job(slow, on_log=said.append).state == "timed_out"
    assert "time is up" in "".join(said)

"""The commands that go through the API. They share one server, and each test has a tenant of its own."""

import json
import signal
import tomllib

import pytest

from tests.support import eventually
from tests.support.commands import Commands

pytestmark = pytest.mark.xdist_group("cli-online")

DEFINITIONS = """
[calendars.weekdays]
type = "include"
weekdays = ["mon-fri"]

[schedules.settle]
job = "trial/record"
when = "at 18:30"
zone = "Asia/Tokyo"
calendar = "weekdays"
to = 2026-12-31

[schedules.greet]
job = "trial/echo"
when = "once 2999-01-01 09:00"
params = { times = 2 }
"""


@pytest.fixture(scope="module")
def server(tmp_path_factory, plugin):
    with Commands(tmp_path_factory.mktemp("online")) as commands:
        commands.start_fabric(plugin)
        yield commands


@pytest.fixture
def tenant(request, server):
    return server.client().create_tenant(request.node.name[:60])["name"]


@pytest.fixture
def jobfabric(server, tenant, monkeypatch):
    monkeypatch.setitem(server.env, "JOBFABRIC_TENANT", tenant)
    return server


@pytest.fixture
def client(server, tenant):
    with server.client(tenant) as client:
        yield client


@pytest.fixture
def defined(client):
    client.apply(tomllib.loads(DEFINITIONS.replace("2026-12-31", '"2026-12-31"')))


def names(listed):
    return [each["name"] for each in listed]


def test_apply_shows_a_diff_and_export_round_trips(jobfabric, client):
    jobfabric.write("first.toml", DEFINITIONS)
    assert "Would create 1 calendar and 2 schedules" in jobfabric.text("apply", "first.toml", "--dry-run")
    assert not client.schedules()
    assert "first.toml, line 6" in jobfabric.run("apply", "first.toml").stderr  # it has run out
    jobfabric.write("first.toml", DEFINITIONS.replace("09:00", "10:00"))
    assert jobfabric.text("apply", "first.toml").splitlines() == [
        "~ schedule greet",
        '    when = "once 2999-01-01 09:00" -> "once 2999-01-01 10:00"',
        "    next firing: Tue 2999-01-01 09:00:00 UTC -> Tue 2999-01-01 10:00:00 UTC",
        "Updated 1 schedule.",
    ]
    jobfabric.write("exported.toml", jobfabric.text("export"))
    assert jobfabric.json("apply", "exported.toml")["changes"] == []


def test_a_refused_file_is_located_and_none_of_it_applied(jobfabric, client):
    jobfabric.write("bad.toml", DEFINITIONS.replace("times = 2", "times = 0"))
    assert "bad.toml, line 16: schedules.greet.params.times" in jobfabric.error("apply", "bad.toml")
    assert not client.schedules() and not client.calendars()


def test_prune_leaves_other_files_of_the_same_name_alone(jobfabric, client):
    for team in ("ours", "theirs"):
        jobfabric.run("apply", jobfabric.write(f"{team}/jobs.toml", f'[schedules.{team}]\njob = "trial/echo"\n'))
    jobfabric.write("ours/jobs.toml", "")
    assert "would remove ours" in jobfabric.error("apply", "ours/jobs.toml", "--prune")
    assert "- schedule ours" in jobfabric.text("apply", "ours/jobs.toml", "--prune", "--allow-empty")
    assert names(client.schedules()) == ["theirs"]


def test_a_file_that_is_left_out_is_named_with_the_command_that_removes_it(jobfabric, client):
    files = [jobfabric.write(f"{name}.toml", f'[schedules.{name}]\njob = "trial/echo"\n') for name in "ab"]
    jobfabric.run("apply", *files, "--prune")
    assert not jobfabric.run("apply", "a.toml").stderr
    files[1].unlink()
    warning = jobfabric.run("apply", "a.toml").stderr
    assert "b still fires" in warning
    jobfabric.shell("jobfabric " + warning.split("`")[1])
    assert names(client.schedules()) == ["a"]


def test_rename_a_dated_run_a_trial_and_a_cancelled_backfill(jobfabric, client):
    client.create_schedule("a", {"job": "trial/echo", "when": "at 09:00", "on": "nowhere"})
    assert "schedule b, renamed from a" in jobfabric.text("schedule", "rename", "a", "b")
    assert "is a trial" in jobfabric.run("schedule", "run", "b", "-p", "times=2").stderr
    assert jobfabric.json("schedule", "run", "b", "--date", "2020-02-03", "--force")["business_date"] == "2020-02-03"
    assert client.backfill("b", "2020-02-01", "2020-02-03")["left_out"] == {"unfinished": 1}
    assert jobfabric.text("schedule", "backfill", "b", "--cancel") == "Cancelled 2 runs.\n"
    days = ["--from", "2020-02-01", "--to", "2020-02-03"]
    assert "no run 'b@1'" in jobfabric.error("schedule", "backfill", "b", *days, "--lost", "b@1")


def test_schedules_by_flags(jobfabric, client):
    flags = ["--job", "trial/echo", "--when", "at 10:00, 12:00", "--when", "@daily", "--retries", 2, "--no-enabled"]
    jobfabric.run("schedule", "create", "s", *flags, "--from", "2027-01-01", "-p", "times=3", "-p", "text=007")
    jobfabric.run("schedule", "edit", "s", "--max-runtime", "5m", "-p", "times=4")
    found = jobfabric.json("schedule", "show", "s")
    assert (found["when"], found["retries"], found["state"]) == (["at 10:00, 12:00", "@daily"], 2, "disabled")
    assert (found["from"], found["max_runtime"]) == ("2027-01-01", "5m")
    assert found["params"] == {"times": 4, "text": "007"}
    assert "an edit, over 3" in jobfabric.text("schedule", "show", "s")
    jobfabric.run("schedule", "reset", "s", "params.times")
    assert client.schedule("s")["params"]["times"] == 3
    jobfabric.run("schedule", "delete", "s")
    assert jobfabric.json("schedule", "list") == []


def test_calendars_by_flags(jobfabric, client):
    jobfabric.run("calendar", "create", "c", "--type", "exclude", "--weekdays", "sat,sun", "--monthdays", "1,last")
    jobfabric.run("calendar", "edit", "c", "--date-ranges", "2027-07-05..2027-07-28")
    days = jobfabric.json("calendar", "show", "c", "--from", "2027-07", "--months", 1)["days"]
    assert [each["day"] for each in days if each["open"]] == ["2027-07-02", "2027-07-29", "2027-07-30"]
    assert "date_ranges" in jobfabric.text("calendar", "show", "c")
    jobfabric.run("calendar", "reset", "c")
    assert "date_ranges" not in client.calendar("c")
    assert "exclude" in jobfabric.text("calendar", "list")
    jobfabric.run("calendar", "delete", "c")
    assert not client.calendars()


def test_pause_and_resume(jobfabric, client, defined):
    jobfabric.run("schedule", "pause", "settle", "--note", "audit", "--until", "2999-01-01 09:00")
    pause = client.schedule("settle")["pause"]
    assert (pause["note"], pause["until"][:16]) == ("audit", "2999-01-01T00:00")  # it was read in Tokyo
    assert "greet" in jobfabric.json("schedule", "pause", "--all")["changed"]
    assert "paused" in jobfabric.text("schedule", "list")
    assert jobfabric.text("schedule", "resume", "--all") == "Resumed 2 schedules.\n"
    assert "paused" in jobfabric.text("schedule", "history", "greet", "--changes")
    assert "schedule.pause" in jobfabric.text("audit", "--subject", "settle")


def test_backfill_and_why(jobfabric, defined):
    days = ["settle", "--from", "2026-03-06", "--to", "2026-03-09"]
    runs = ["settle@20260306T093000Z", "settle@20260309T093000Z"]
    assert jobfabric.text("schedule", "backfill", *days, "--dry-run").splitlines() == [*runs, "Would make 2 runs."]
    jobfabric.run("schedule", "backfill", *days, "--wait")
    history = jobfabric.text("schedule", "history", "settle").splitlines()
    assert history[1].startswith(f"{runs[1]}  succeeded  Mon 2026-03-09 18:30:00 JST")
    assert "left out 2 succeeded" in jobfabric.text("schedule", "backfill", *days)
    assert "succeeded" in jobfabric.text("schedule", "why", "settle", "--at", "2026-03-06 18:30")


def test_wait_exits_with_the_outcome(jobfabric, defined):
    assert jobfabric.json("schedule", "run", "greet", "-p", "times=5", "--wait")["result"]["times"] == 5
    failed = jobfabric.json("job", "enqueue", "trial/fail", "--wait", status=1)
    assert "no luck" in jobfabric.error("run", "retry", failed["id"], "--wait")
    assert "raise RuntimeError(text)" in jobfabric.text("run", "show", failed["id"])
    listed = jobfabric.json("run", "list", "--state", "failed", "--since", "2h")
    assert [(each["id"], each["attempts"]) for each in listed] == [(failed["id"], 2)]
    assert "is settled, as succeeded" in jobfabric.text("run", "resolve", failed["id"], "succeeded")
    assert "without success" in jobfabric.error("run", "resolve", failed["id"], "failed")


def test_a_delayed_run_is_found_by_its_key_and_can_be_stopped(jobfabric):
    asked = ["job", "enqueue", "trial/echo", "--key", "one", "--delay", "1h"]
    run = jobfabric.json(*asked)
    assert (run["state"], jobfabric.text(*asked)) == ("waiting", f"{run['id']}\n")
    assert jobfabric.text("run", "stop", run["id"]) == f"{run['id']} is now stopped.\n"


def test_a_list_says_when_it_stops_short(jobfabric, client):
    client.enqueue_many([{"job": "trial/echo", "delay": "1h"}] * 3)
    short, whole = (jobfabric.run("run", "list", "--state", "lost,waiting", "--json", "--limit", n) for n in (2, 3))
    assert (len(json.loads(short.stdout)), short.stderr) == (
        2,
        "Stopped after 2 of 3 runs; raise --limit to see the rest.\n",
    )
    assert (len(json.loads(whole.stdout)), whole.stderr) == (3, "")


def test_names_are_completed_in_the_chosen_tenant(jobfabric, tenant, defined):
    asked = {"COMP_WORDS": f"jobfabric --tenant {tenant} schedule pause s", "COMP_CWORD": "5", "JOBFABRIC_TENANT": ""}
    assert jobfabric.text(**asked, _JOBFABRIC_COMPLETE="bash_complete") == "plain,settle\n"


def test_logs_and_history_are_followed_live(jobfabric, client):
    watch = jobfabric.start("watch", "run.#", "--json")
    watch.wait_for("Watching")
    run_id = client.enqueue("trial/hold", {"until": "followed"})
    logs = jobfabric.start("run", "logs", run_id, "--follow")
    logs.wait_for("holding")
    jobfabric.write("followed", "")
    assert (logs.wait(), logs.output) == (0, "holding\nreleased\n")
    watch.wait_for("succeeded")
    assert watch.stop(signal.SIGINT) == 130
    events = [json.loads(line) for line in watch.output.splitlines()[1:] if line]
    assert [each["state"] for each in events if each["run_id"] == run_id][-2:] == ["running", "succeeded"]


def test_users_text_stays_text(jobfabric, client):
    text = "\x1b[31m[red]alarm\x07"
    said, failed = (client.wait(client.enqueue(job, {"text": text}))["id"] for job in ("trial/echo", "trial/fail"))
    for arguments in (["logs", said], ["show", failed], ["list"]):
        printed = jobfabric.text("run", *arguments)
        assert r"\x1b[31m[red]alarm\x07" in printed and "\x1b" not in printed
    assert "Say it [bold]back[/bold]." in jobfabric.text("job", "list")


def test_the_registry(jobfabric):
    assert "integer, at least 1" in jobfabric.text("job", "show", "trial/echo")
    assert jobfabric.json("workers")[0]["id"] in jobfabric.text("workers", "list")


def test_alerts_and_status(jobfabric, client):
    client.create_schedule("broken", {"job": "trial/fail"})
    run_id = client.run_now("broken")["id"]
    eventually(lambda: any(each["kind"] == "failed" for each in client.alerts()))
    assert "no luck" in jobfabric.text("alert")
    assert "unhealthy" in jobfabric.error("status", "--check")
    shown = jobfabric.text("alert", "show", str(client.run(run_id)["alert"]))
    assert run_id in shown
    assert run_id in jobfabric.text(*shown.partition("To settle them all: jobfabric ")[2].split())
    jobfabric.run("alert", "dismiss", "--all")
    assert jobfabric.json("alert", "list") == []
    assert jobfabric.json("status", "--check")["healthy"]


def test_channels(jobfabric):
    jobfabric.run("channel", "set", "ops", "-", input="json://user:hunter2@127.0.0.1:9/hook\n")
    listed = jobfabric.text("channel", "list")
    assert "ops" in listed and "hunter2" not in listed
    jobfabric.run("channel", "delete", "ops")
    assert "ops" in jobfabric.error("channel", "test", "ops")


def test_tenants_and_tokens(server):
    server.run("tenant", "create", "acme")
    server.run("--tenant", "acme", "schedule", "create", "theirs", "--job", "trial/echo")
    assert "theirs" not in names(server.client().schedules())
    token = server.json("token", "create", "screen", "--role", "viewer", "--tenant", "acme")["token"]
    assert names(server.json("schedule", "list", JOBFABRIC_TOKEN=token)) == ["theirs"]
    assert "operator" in server.error("schedule", "pause", "theirs", JOBFABRIC_TOKEN=token)
    server.run("token", "--tenant", "acme", "revoke", "screen")
    assert "revoked" in server.text("token", "list", "--tenant", "acme")
    assert server.json("tenant", "deactivate", "acme")["active"] is False
    assert "inactive" in server.text("tenant", "list")
    assert "inactive" in server.text("tenant", "show", "acme")
    assert server.json("tenant", "activate", "acme")["active"] is True


def test_console_gives_a_fresh_link(server):
    link = server.text("console").strip()
    assert link.startswith(f"{server.url}/sign-in") and link not in server.processes[0].output


def test_a_default_channel_that_does_not_exist_is_warned_of_and_audited(jobfabric, tenant):
    assert "no channel 'ops'" in jobfabric.run("tenant", "edit", tenant, "--notify", "ops").stderr
    (entry,) = json.loads(jobfabric.run("audit", "--json", "--action", "tenant.update", "list").stdout)
    assert (entry["before"], entry["after"]) == ({"notify": []}, {"notify": ["ops"]})

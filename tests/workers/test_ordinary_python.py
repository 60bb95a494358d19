"""What one run does to its process changes nothing for the next, and what a group puts around each run."""

import asyncio
from datetime import UTC, datetime, timedelta
from email.utils import format_datetime
from urllib.parse import quote, quote_plus

import pytest

from jobfabric.workers import Context, JobGroup, PluginError, Retry
from jobfabric.workers.testing import run_job
from tests.support import eventually
from tests.support.commands import Commands
from tests.support.waiting import eventually_async
from tests.workers import ordinary
from tests.workers.observing import alive
from tests.workers.scripted import result

LOOK_LOG = "printed é\nINFO ledger: logged\nINFO ledger.new: logged too\nINFO in context\n"


@pytest.mark.parametrize(("job", "max_runtime"), [("plain", None), ("sharing", None), ("sharing", 60)])
async def test_no_habit_of_a_script_reaches_the_next_run(fabric, job, max_runtime):
    scheduler = await fabric([ordinary.__file__], processes=1)
    for habit in ("quiet-library", "nothing"):  # while the library's logger is still unknown
        await scheduler.run(f"script/{job}", {"habit": habit}, max_runtime=max_runtime)
    first = result(await scheduler.run(f"script/{job}-look", max_runtime=max_runtime))
    assert (first["days"], first["seeded"]) == ("7", False)
    for habit in ordinary.HABITS:
        starts = [
            scheduler.bind(f"script/{job}", {"habit": habit}, max_runtime=max_runtime),
            scheduler.bind(f"script/{job}-look", max_runtime=max_runtime),
        ]
        await scheduler.send(starts=starts)
        doing, looking = [await scheduler.outcome(start) for start in starts]
        assert (doing.state, "INFO done" in scheduler.log(doing)) == ("succeeded", True), habit
        assert ("held back" in scheduler.log(doing)) == (habit in ("rewrap", "reconfigure"))
        assert (result(looking), scheduler.log(looking)) == (first, LOOK_LOG), habit


@pytest.mark.parametrize("max_runtime", [None, 60])
async def test_a_job_that_meddles_with_its_event_loop_harms_nobody(fabric, max_runtime):
    scheduler = await fabric([ordinary.__file__], processes=1)
    for habit in ("stop", "cancel", "stop"):
        assert result(await scheduler.run("script/meddle", {"habit": habit}, max_runtime=max_runtime)) == habit


async def test_a_change_is_not_taken_from_a_job_that_still_runs(fabric, tmp_path):
    scheduler = await fabric([ordinary.__file__], processes=1)
    gate = tmp_path / "gate"
    lingering = await scheduler.start("script/linger", {"gate": str(gate)})
    await scheduler.logged(lingering, "waiting")
    await scheduler.run("script/sharing", {"habit": "nothing"})
    assert "REGION" not in result(await scheduler.run("script/sharing-look"))["environment"][0]
    gate.touch()
    assert result(await scheduler.outcome(lingering)) == "north"


async def test_loops_pools_and_late_imports_work_in_every_run(fabric, tmp_path):
    scheduler = await fabric([ordinary.__file__], processes=1)
    for how in ("get", "run", "get", "close", "get"):
        assert result(await scheduler.run("script/use-loop", {"how": how})) == how
    assert scheduler.log(await scheduler.run("script/pool")) == "INFO ledger: from the pool\n"
    (tmp_path / "late_settings.py").write_text("import os\nos.environ['FROM_SETTINGS'] = 'yes'\n")
    for _ in range(2):
        assert result(await scheduler.run("script/late-settings", {"folder": str(tmp_path)})) == "yes"
    assert "FROM_SETTINGS" not in result(await scheduler.run("script/plain-look"))["environment"][0]


@pytest.mark.parametrize("handlers", [[], ["console"]])
async def test_what_an_import_sets_up_loses_no_log_and_shares_no_random_numbers(fabric, tmp_path, handlers):
    plugin = tmp_path / "site_jobs.py"
    plugin.write_text(
        "import logging.config, random\n"
        "from jobfabric.workers import JobGroup\n"
        "console = {'console': {'class': 'logging.StreamHandler'}}\n"
        f"logging.config.dictConfig({{'version': 1, 'handlers': console, 'root': {{'handlers': {handlers}}}}})\n"
        "jobs, dice = JobGroup('site'), random.Random()\n"
        "@jobs.job(fresh_process=True)\n"
        "def roll(ctx):\n"
        "    logging.getLogger('site').info('rolling')\n"
        "    ctx.log.info('rolled')\n"
        "    return dice.random()\n"
    )
    scheduler = await fabric([plugin], processes=2)
    rolls = []
    for _ in range(2):
        outcome = await scheduler.run("site/roll")
        assert [line.split()[-1] for line in scheduler.log(outcome).splitlines()] == ["rolling", "rolled"]
        rolls.append(result(outcome))
    assert rolls[0] != rolls[1]


async def test_a_fresh_process_runs_nothing_before_or_after(fabric):
    scheduler = await fabric([ordinary.__file__], processes=1)
    pids = [result(await scheduler.run(f"script/{job}")) for job in ("pid", "fresh", "fresh", "pid", "pid")]
    assert len(set(pids)) == 4 and pids[3] == pids[4]
    await eventually_async(lambda: not any(map(alive, pids[:3])))


@pytest.mark.parametrize("job", [ordinary.in_plain, ordinary.in_async])
async def test_arounds_wrap_each_run_in_order_and_see_how_it_ended(fabric, job):
    scheduler = await fabric([ordinary.__file__])
    for how, state, end in [
        ("return", "succeeded", "commit"),
        ("exit", "succeeded", "commit"),
        ("raise", "failed", "rollback no"),
    ]:
        expected = (state, f"begin 1\nada\nsigned out\n{end}\n")
        for max_runtime in (None, 60):
            outcome = await scheduler.run(job.name, {"how": how}, max_runtime=max_runtime)
            assert (outcome.state, scheduler.log(outcome)) == expected
        run = run_job(job, {"how": how})
        assert (run.state, run.log, run.result) == (*expected, how if how == "return" else None)


def test_an_around_that_cannot_wrap_is_refused():
    for function in (lambda ctx, call: call(), asyncio.sleep, "text"):
        with pytest.raises(PluginError, match="yields once"):
            JobGroup("g").around(function)


def test_a_job_can_say_when_to_retry():
    def asked(after):
        def call():
            raise Retry("busy", after=after)

        run = run_job(JobGroup("g").job(call))
        assert (run.state, run.reason, run.retry) == ("failed", "busy", True)
        return run.retry_after

    spellings = [90, "90", " 90 ", "1m30s", timedelta(seconds=90), None, "Wed, 21 Oct 2015 07:28:00 GMT"]
    assert list(map(asked, spellings)) == [90, 90, 90, 90, 90, None, 0]
    later = datetime.now(UTC) + timedelta(hours=1)
    assert 3500 < asked(format_datetime(later, usegmt=True)) <= 3600 >= asked(later) > 3500
    for bad in ("soon", -1, later.replace(tzinfo=None)):
        with pytest.raises(ValueError):
            Retry(after=bad)


def test_a_secret_is_masked_however_it_is_quoted_but_a_common_word_stays_in_a_result():
    def spill(ctx: Context):
        value = ctx.secret("key").get_secret_value()
        forms = [quote(value), quote(value, safe=""), quote_plus(value), repr(value + '"'), repr(value.encode())]
        print(*forms, sep="\n")
        return [*forms, f"{value}s", f"all {value}"]

    job = JobGroup("g").job(spill)
    run = run_job(job, secrets={"key": "pä ss/w'rd\\@1"})
    assert [line.strip("b'\"") for line in run.log.splitlines()] == ["********"] * 5
    assert all("********" in text for text in run.result)
    run = run_job(job, secrets={"key": "test"})
    assert ("test" in run.log, run.result[-2:]) == (False, ["tests", "all test"])
    assert run_job(job, secrets={"key": "4711"}).result[-2:] == ["4711s", "all ********"]


def test_reload_follows_the_code_and_outlives_a_mistake(tmp_path):
    code = "from jobfabric.workers import JobGroup\njobs = JobGroup('shop')\n@jobs.job\ndef price(): return {}\n"
    with Commands(tmp_path) as jobfabric:
        plugin = tmp_path / "shop_jobs.py"
        plugin.write_text(code.format(1))
        serve = jobfabric.serve("--jobs", str(plugin), "--reload")
        client = jobfabric.client()

        def price():
            return client.wait(client.enqueue("shop/price"), 30)["result"]

        assert price() == 1
        plugin.write_text(code.format("("))
        serve.wait_for("not reloaded")
        assert price() == 1
        plugin.write_text(code.format(2))
        serve.wait_for("reloaded the job groups shop")
        eventually(lambda: price() == 2)
        assert serve.stop() == 0
        assert "Traceback" not in serve.output

"""How a worker runs jobs, and what it does about bad ones."""

import asyncio
import os
import resource
import signal
import sys
from pathlib import Path

import psutil
import pytest

from jobfabric.broker.messages import MAX_LOG_BYTES, CalendarStack
from jobfabric.workers import JobGroup
from jobfabric.workers.service import pool, supervisor
from jobfabric.workers.testing import run_job
from tests.support.waiting import eventually_async
from tests.workers import plugin
from tests.workers.observing import alive, lines, linux_only
from tests.workers.scripted import result


async def measure(scheduler, job):
    """Run a job until the worker has found it short, and often enough to trust that."""
    for count in range(200):
        await scheduler.run(job)
        if count > 3 and job in scheduler.reports[-1].claim.short:
            return
    pytest.fail(f"{job} was never found short")


async def test_everything_that_a_job_says_is_its_log(fabric):
    scheduler = await fabric()
    outcome = await scheduler.run("t/talk")
    assert scheduler.log(outcome) == "printed\nfrom a program\nINFO library: logged\nfrom a thread\nfrom C\n"
    assert (outcome.state, outcome.progress, outcome.progress_note) == ("succeeded", 0.25, "a quarter")


async def test_jobs_can_use_processes_threads_and_loops_of_their_own(fabric):
    scheduler = await fabric(processes=1)
    for _ in range(2):
        outcome = await scheduler.run("t/multiply")
        assert (result(outcome), scheduler.log(outcome)) == ([1, 2], "from a fork\n")
        for max_runtime in (None, 60):
            outcome = await scheduler.run("t/delegate", max_runtime=max_runtime)
            assert (result(outcome), scheduler.log(outcome)) == ("hello\n", "from a thread\n")


async def test_a_flood_is_cut_with_a_mark(fabric):
    scheduler = await fabric()
    for native in (False, True):
        outcome = await scheduler.run("t/flood", {"native": native})
        log = scheduler.log(outcome)
        assert (outcome.state, len(log)) == ("succeeded", MAX_LOG_BYTES)
        assert log.endswith("[log cut: it reached the limit of 4 MiB]\n")


async def test_the_context_comes_from_the_start(fabric):
    scheduler = await fabric(env={"EXTRA": "given"})
    start = scheduler.bind("t/days", business_date="2027-10-01", calendar="key", last_success=86400)
    stack = CalendarStack("week", {"week": {"type": "include", "weekdays": ["mon-fri"]}})
    await scheduler.send(starts=[start], calendars={"key": stack})
    assert result(await scheduler.outcome(start)) == ["2027-09-30", "2027-10-04", "1970-01-02T00:00:00Z", "given"]


async def test_jobs_on_one_loop_keep_their_own_log_and_context(fabric):
    scheduler = await fabric(processes=1)
    starts = [scheduler.bind("t/taste", {"value": str(n), "suspend": n % 3 == 0}) for n in range(200)]
    await scheduler.send(starts=starts)
    for number, start in enumerate(starts):
        assert result(await scheduler.outcome(start)) == ["plain", str(number)]
        assert scheduler.log(start) == f"{number}\n"


@pytest.mark.parametrize("job", ["t/bad", "t/bad-async"])
async def test_a_bad_job_fails_only_its_own_run(fabric, tmp_path, job):
    scheduler = await fabric()
    gate = tmp_path / "gate"
    bystanders = [await scheduler.start(name, {"gate": str(gate)}) for name in ("t/gated", "t/gated-async")]
    for how, reason in {
        "exit": "the job called sys.exit(3)",
        "exit-text": "the job called sys.exit('0')",
        "interrupt": "KeyboardInterrupt",
        "hard-exit": "its process exited with status 7",
        "segfault": "its process was killed by SIGSEGV",
        "huge": "the result is larger than 256 KiB",
        "opaque": "the result has no JSON form: it holds a value of type object",
        "nan": "the result has no JSON form: it holds nan",
        "nul": "ValueError: a\ufffdb\ufffd",
    }.items():
        outcome = await scheduler.run(job, {"how": how})
        assert (outcome.state, outcome.reason[: len(reason)]) == ("failed", reason)
        assert ("last words" in scheduler.log(outcome)) == (how == "hard-exit")
    forked = await scheduler.run(job, {"how": "fork"})
    assert result(forked) == "parent"
    gate.touch()
    assert [(await scheduler.outcome(start)).state for start in bystanders] == ["succeeded", "succeeded"]
    assert [update.state for update in scheduler.updates[forked.binding]].count("succeeded") == 1


@pytest.mark.parametrize("job", [plugin.bad, plugin.bad_async])
async def test_an_exit_with_status_zero_is_success(fabric, job):
    scheduler = await fabric()
    for how in ("exit-well", "click"):
        assert run_job(job, {"how": how}).state == "succeeded"
        for max_runtime in (None, 60):
            assert result(await scheduler.run(job.name, {"how": how}, max_runtime=max_runtime)) is None


def test_an_exit_from_a_lifespan_is_no_success():
    group = JobGroup("leaving", lifespan=lambda: sys.exit(0))
    run = run_job(group.job(name="never")(lambda: None))
    assert (run.state, run.reason) == ("failed", "RuntimeError: sys.exit(0) was called")


async def test_a_crash_leaves_its_python_stack_in_the_log(fabric):
    scheduler = await fabric()
    assert "in misbehave" in scheduler.log(await scheduler.run("t/bad", {"how": "segfault"}))


@pytest.mark.parametrize("job", ["t/quick", "t/quick-async"])
async def test_a_crash_amid_a_batch_loses_and_doubles_nothing(fabric, tmp_path, job):
    scheduler = await fabric(processes=1)
    await measure(scheduler, job)
    path = tmp_path / "began"
    starts = [
        scheduler.bind(job, {"path": str(path), "tag": str(n), "how": "hard-exit" if n == 50 else ""})
        for n in range(100)
    ]
    await scheduler.send(starts=starts)
    states = [(await scheduler.outcome(start)).state for start in starts]
    assert states[:51] == ["succeeded"] * 50 + ["failed"]
    assert set(states[51:]) <= {"succeeded", "returned"}
    assert sorted(map(int, lines(path))) == [n for n, state in enumerate(states) if state != "returned"]


async def test_those_who_shared_a_crash_are_lost_and_the_culprit_is_kept_apart(fabric, tmp_path):
    scheduler = await fabric(processes=1)
    never, gate = tmp_path / "never", tmp_path / "gate"
    innocent = await scheduler.start("t/gated-async", {"gate": str(never)})
    await scheduler.running(innocent)
    assert (await scheduler.run("t/bad-async", {"how": "hard-exit"})).state == "failed"
    assert (await scheduler.outcome(innocent)).state == "lost"

    innocent = await scheduler.start("t/gated-async", {"gate": str(gate)})
    await scheduler.running(innocent)
    assert (await scheduler.run("t/bad-async", {"how": "hard-exit"})).state == "failed"
    gate.touch()
    assert (await scheduler.outcome(innocent)).state == "succeeded"


async def test_attempts_stuck_behind_a_slow_one_are_taken_back(fabric, tmp_path):
    scheduler = await fabric(processes=2)
    await measure(scheduler, "t/quick")
    path = tmp_path / "began"
    slow = scheduler.bind("t/quick", {"seconds": 60}, stop_grace=0)
    rest = [scheduler.bind("t/quick", {"path": str(path), "tag": str(n)}) for n in range(9)]
    await scheduler.send(starts=[slow, *rest])
    assert {(await scheduler.outcome(start)).state for start in rest} == {"succeeded"}
    assert sorted(lines(path)) == list("012345678")


async def test_an_idle_child_takes_what_queues_behind_a_slow_attempt(fabric, monkeypatch):
    monkeypatch.setattr(pool, "SOLO_PATIENCE", 600)
    scheduler = await fabric(processes=2)
    await measure(scheduler, "t/quick")
    slow = scheduler.bind("t/quick", {"seconds": 60}, stop_grace=0)
    rest = [scheduler.bind("t/quick") for _ in range(5)]
    await scheduler.send(starts=[slow, *rest])
    assert {(await scheduler.outcome(start)).state for start in rest} == {"succeeded"}


async def test_a_worker_whose_short_job_turns_long_hands_back_and_claims_no_more(fabric):
    scheduler = await fabric(processes=1)
    await measure(scheduler, "t/quick")
    slow = scheduler.bind("t/quick", {"seconds": 60}, stop_grace=0)
    rest = [scheduler.bind("t/quick") for _ in range(9)]
    await scheduler.send(starts=[slow, *rest])
    assert {(await scheduler.outcome(start)).state for start in rest} == {"returned"}
    claim = scheduler.reports[-1].claim
    assert (claim.processes, claim.short) == (0, [])


async def test_a_firing_goes_before_the_backlog_that_waits_on_the_worker(fabric, tmp_path):
    scheduler = await fabric(processes=1)
    path = tmp_path / "began"
    starts = [scheduler.bind("t/quick", {"path": str(path), "tag": tag}) for tag in "abcd"]
    for start in starts[:3]:
        start.trigger = "enqueue"
    await asyncio.gather(scheduler.send(starts=starts[:3]), scheduler.send(starts=starts[3:]))
    for start in starts:
        await scheduler.outcome(start)
    assert lines(path).index("d") < 2


async def test_a_blocked_loop_holds_up_nobody_and_is_killed_on_a_stop(fabric):
    scheduler = await fabric(processes=1)
    blocker = await scheduler.start("t/blocker", stop_grace=0.05)
    await scheduler.logged(blocker, "waiting")
    assert (await scheduler.run("t/quick-async")).state == "succeeded"
    await scheduler.stop(blocker)
    assert (await scheduler.outcome(blocker)).state == "stopped"


async def test_a_job_that_blocks_its_loop_gets_no_more_processes_than_any_other(fabric):
    scheduler = await fabric(processes=1, hands_back=True)
    starts = [scheduler.bind("t/blocker", stop_grace=0) for _ in range(3)]
    await scheduler.send(starts=starts)
    assert [(await scheduler.outcome(start)).state for start in starts[1:]] == ["returned", "returned"]


async def test_a_job_that_ignores_a_stop_is_killed_once_its_neighbours_end(fabric, tmp_path):
    scheduler = await fabric(processes=1)
    gate = tmp_path / "gate"
    deaf = await scheduler.start("t/deaf-async", stop_grace=0)
    neighbour = await scheduler.start("t/gated-async", {"gate": str(gate)})
    await scheduler.logged(neighbour, "waiting")
    await scheduler.stop(deaf)
    await scheduler.logged(deaf, "ignored")
    await asyncio.sleep(0.3)  # the time in which a wrong kill would come
    gate.touch()
    assert (await scheduler.outcome(neighbour)).state == "succeeded"
    assert (await scheduler.outcome(deaf)).reason.endswith("was killed after its grace period of 0s")


async def test_a_stop_is_a_request_first(fabric, tmp_path):
    scheduler = await fabric()
    gate = {"gate": str(tmp_path / "never")}
    starts = [
        await scheduler.start(job, params, stop_grace=60)
        for job, params in [
            ("t/gated", gate),
            ("t/gated-async", gate),
            ("t/shell", {"line": "echo waiting; exec sleep 60"}),
        ]
    ]
    for start in starts:
        await scheduler.logged(start, "waiting")
        await scheduler.stop(start)
        outcome = await scheduler.outcome(start)
        assert (outcome.state, outcome.reason) == ("stopped", "it was asked to stop")
    assert "cancelled" in scheduler.log(starts[1])
    assert bytes(outcome.result) == b"-15"


@pytest.mark.parametrize("max_runtime", [None, 60])
async def test_a_thread_retires_its_child_only_if_it_is_left_working(fabric, max_runtime):
    scheduler = await fabric(processes=1)
    pids = []
    for params in [{"seconds": 0}] * 3 + [{"seconds": 60, "patience": 0.2}]:
        pids.append(result(await scheduler.run("t/in-thread", params, max_runtime=max_runtime)))
    assert len(set(pids)) == 1
    await eventually_async(lambda: not alive(pids[0]))


async def test_the_thread_of_a_stopped_job_ends_with_its_last_neighbour(fabric, tmp_path):
    scheduler = await fabric(processes=1)
    gate = tmp_path / "gate"
    neighbour = await scheduler.start("t/gated-async", {"gate": str(gate)})
    start = await scheduler.start("t/in-thread", {"seconds": 60})
    await scheduler.logged(start, "working")
    await scheduler.stop(start)
    assert (await scheduler.outcome(start)).state == "stopped"
    later = result(await scheduler.run("t/quick-async"))
    gate.touch()
    first = result(await scheduler.outcome(neighbour))
    assert first != later
    await eventually_async(lambda: not alive(first))


async def test_max_runtime_cancels_an_async_job(fabric, tmp_path):
    scheduler = await fabric()
    outcome = await scheduler.run("t/gated-async", {"gate": str(tmp_path / "never")}, max_runtime=0.2, stop_grace=60)
    assert (outcome.state, outcome.reason) == ("timed_out", "it reached its max runtime of 0.2s")
    assert outcome.finished_at - outcome.started_at >= 0.2


@linux_only
async def test_max_runtime_kills_the_whole_tree(fabric, tmp_path):
    scheduler = await fabric()
    path = tmp_path / "pids"
    outcome = await scheduler.run("t/stubborn", {"path": str(path)}, max_runtime=1.5, stop_grace=0.1)
    assert outcome.state == "timed_out"
    assert [alive(pid) for pid in lines(path)] == [False] * 3


async def test_what_a_job_leaves_behind_is_not_inherited(fabric, tmp_path):
    scheduler = await fabric(processes=1, memory_limit=50_000_000)
    first = result(await scheduler.run("t/quick"))
    assert result(await scheduler.run("t/leave-thread")) == first
    second = result(await scheduler.run("t/leak"))
    third = result(await scheduler.run("t/quick"))
    assert len({first, second, third}) == 3
    assert result(await scheduler.run("t/leave-task")) == third
    assert result(await scheduler.run("t/quick")) != third
    path = tmp_path / "pid"
    assert result(await scheduler.run("t/shell", {"line": f"sleep 60 & echo $! > {path}"})) == 0
    await eventually_async(lambda: not any(map(alive, [first, second, *lines(path)])))


async def test_a_window_ends_in_success_and_is_closed(fabric):
    scheduler = await fabric()
    outcome = await scheduler.run("t/window", ends_at=scheduler.now() + 0.2)
    assert (outcome.state, scheduler.log(outcome)) == ("succeeded", "open\nshut\n")
    assert result(await scheduler.run("t/window", {"path": "x"}, closing=True, ends_at=1)) == "closed x"


async def test_a_lifespan_is_entered_once_in_a_child_and_left_at_the_end(fabric, tmp_path):
    path = tmp_path / "lifespan"
    scheduler = await fabric(processes=1, env={"LIFESPAN_LOG": str(path)})
    starts = [scheduler.bind("pooled/use") for _ in range(5)]
    await scheduler.send(starts=starts)
    assert [result(await scheduler.outcome(start)) for start in starts] == [True] * 5
    assert result(await scheduler.run("pooled/use")) is True
    await scheduler.worker.stop()
    assert lines(path) == ["enter", "exit"]


async def test_a_secret_stays_on_the_worker_and_with_its_tenant(fabric, tmp_path):
    (tmp_path / "acme" / "t").mkdir(parents=True)
    (tmp_path / "acme" / "t" / "api-key").write_bytes(b"\xef\xbb\xbfswordfish\r\n")
    scheduler = await fabric(secrets_dir=tmp_path, env={"JOBFABRIC_SECRET_DEFAULT__T__API_KEY": "hunter2"})
    for tenant in ("default", "acme"):
        outcome = await scheduler.run("t/spill", {"token": "secret:api-key"}, tenant=tenant)
        assert (outcome.reason, scheduler.log(outcome)) == ("ValueError: bad token ********", "********\n")
        assert outcome.stack.endswith("bad token ********\n")
    outcome = await scheduler.run("t/spill", {"token": "secret:api-key"}, tenant="other")
    assert "set JOBFABRIC_SECRET_OTHER__T__API_KEY" in outcome.reason


async def test_jobs_do_not_inherit_the_credentials_of_schedulers_and_operators(fabric, monkeypatch):
    withheld = [
        "JOBFABRIC_DATABASE_URL",
        "JOBFABRIC_TOKEN",
        "JOBFABRIC_FIRST_TOKEN",
        "JOBFABRIC_KEY",
        "jobfabric_ping_url",
    ]
    for name in [*withheld, "SHOP_URL"]:
        monkeypatch.setenv(name, "private")
    scheduler = await fabric()
    assert result(await scheduler.run("t/variables", {"value": "private"})) == ["SHOP_URL"]


async def test_a_plugin_that_cannot_be_forked_is_imported_by_each_child(fabric, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    plugin = Path("threaded.py")
    plugin.write_text(
        "import os, threading, time\n"
        "from jobfabric.workers import Context, JobGroup\n"
        "thread = threading.Thread(target=time.sleep, args=(600,))\n"
        "thread.start()\n"
        "os.chdir('/')\n"
        "jobs = JobGroup('threaded')\n"
        "@jobs.job\n"
        "def check(ctx: Context): return thread.is_alive(), len(ctx.secret('key'))\n"
    )
    scheduler = await fabric([plugin], processes=1, env={"JOBFABRIC_SECRET_DEFAULT__THREADED__KEY": "abc"})
    assert result(await scheduler.run("threaded/check")) == [True, 3]
    assert "threaded" not in sys.modules


async def test_a_thread_that_a_c_library_starts_on_import_is_not_lost_to_a_fork(fabric, tmp_path):
    plugin = tmp_path / "native.py"
    plugin.write_text(
        "import ctypes, os\n"
        "from jobfabric.workers import JobGroup\n"
        "libc, owner = ctypes.CDLL(None), os.getpid()\n"
        "libc.pthread_create(ctypes.byref(ctypes.c_void_p()), None, libc.pause, None)\n"
        "jobs = JobGroup('native')\n"
        "@jobs.job\n"
        "def check(): return owner == os.getpid()\n"
    )
    scheduler = await fabric([plugin], processes=1)
    assert result(await scheduler.run("native/check")) is True


async def test_a_low_soft_limit_on_open_files_does_not_limit_the_processes(fabric, tmp_path):
    limits = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (psutil.Process().num_fds() + 20, limits[1]))
    try:
        scheduler = await fabric(processes=8)
        for _ in range(8):
            await scheduler.logged(await scheduler.start("t/gated", {"gate": str(tmp_path / "never")}), "waiting")
    finally:
        resource.setrlimit(resource.RLIMIT_NOFILE, limits)


async def test_the_worker_outlives_its_template(fabric, tmp_path):
    scheduler = await fabric()
    template = psutil.Process(result(await scheduler.run("t/quick"))).ppid()
    start = await scheduler.start("t/gated", {"gate": str(tmp_path / "never")})
    await scheduler.running(start)
    os.kill(template, signal.SIGKILL)
    assert (await scheduler.outcome(start)).state == "lost"
    assert psutil.Process(result(await scheduler.run("t/quick"))).ppid() != template


async def test_a_frozen_child_begins_nothing_when_it_wakes(fabric, monkeypatch, tmp_path):
    scheduler = await fabric(processes=1)
    path = tmp_path / "began"
    child = result(await scheduler.run("t/quick"))
    os.kill(child, signal.SIGSTOP)
    try:
        with monkeypatch.context() as patch:
            patch.setattr(supervisor, "HAND_BACK_SECONDS", 2 * pool.SOLO_PATIENCE)
            assert (await scheduler.run("t/quick", {"path": str(path), "tag": "stale"})).state == "returned"
    finally:
        os.kill(child, signal.SIGCONT)
    assert result(await scheduler.run("t/quick", {"path": str(path), "tag": "fresh"})) == child
    assert lines(path) == ["fresh"]


async def test_the_attempts_of_an_allotment_keep_to_its_places_however_they_end(fabric, monkeypatch, tmp_path):
    scheduler, gates = await fabric(), [tmp_path / str(number) for number in range(6)]
    starts = [scheduler.bind("t/gated-async", {"gate": str(gate)}, allotment=(1, 2)) for gate in gates]

    async def begun():
        await scheduler.run("t/quick-async")  # which passes them all
        return [place for place, start in enumerate(starts) if scheduler.log(start)]

    await scheduler.send(starts=starts[:3])
    await scheduler.send(starts=starts[3:])
    for start in starts[:2]:
        await scheduler.logged(start, "waiting")
    await scheduler.stop(starts[2])
    assert ((await scheduler.outcome(starts[2])).started_at, await begun()) == (None, [0, 1])
    gates[0].touch()
    await scheduler.stop(starts[1])
    for start in starts[3:5]:
        await scheduler.logged(start, "waiting")
    assert await begun() == [0, 1, 3, 4]
    monkeypatch.setattr(supervisor, "HAND_BACK_SECONDS", 0)
    assert (await scheduler.outcome(starts[5])).state == "returned"

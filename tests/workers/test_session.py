"""The worker's side of the protocol."""

import asyncio
import os
import signal
import subprocess
import sys

import psutil
import pytest

from jobfabric.broker import AmqpBus, MemoryBus
from jobfabric.broker.messages import Stop
from jobfabric.workers import PluginError, RegistrationRefused, Worker
from jobfabric.workers.service import reporter
from tests.support.waiting import eventually_async
from tests.workers.conftest import PLUGIN
from tests.workers.observing import alive, lines, linux_only
from tests.workers.scripted import ScriptedScheduler, result


async def test_a_session_over_amqp_from_registration_to_leaving(fabric, broker_url):
    scheduler = await fabric(bus=AmqpBus(broker_url), labels=["gpu"], processes=3)
    (registration,) = scheduler.registrations
    assert registration.labels == ["gpu", f"host:{registration.host}"]
    assert [group.name for group in registration.groups] == ["t", "pooled"]
    first = scheduler.reports[0]
    assert (first.held, first.claim.processes, first.claim.shared, first.claim.ahead) == ([], 3, 1000, 0)
    assert (await scheduler.run("t/quick")).state == "succeeded"
    await scheduler.worker.stop()
    await scheduler.worker.wait()
    assert (scheduler.reports[-1].state, scheduler.reports[-1].held) == ("left", [])


async def test_a_bad_plugin_stops_the_start(tmp_path):
    (tmp_path / "broken.py").write_text("\nimport no_such_library\n")
    (tmp_path / "dying.py").write_text("import os\nos._exit(9)\n")
    for name, text in [("broken.py", "No module named 'no_such_library'.*line 2"), ("dying.py", "with status 9")]:
        with pytest.raises(PluginError, match=text):
            await Worker(MemoryBus(), [str(tmp_path / name)]).start()


async def test_a_stop_cuts_a_slow_import_short(tmp_path):
    path, plugin = tmp_path / "pid", tmp_path / "slow.py"
    plugin.write_text(
        f"import os, time\nprint(os.getpid(), file=open({str(path)!r}, 'w'), flush=True)\ntime.sleep(600)"
    )
    worker = Worker(MemoryBus(), [str(plugin)])
    starting = asyncio.create_task(worker.start())
    (pid,) = await eventually_async(lambda: lines(path))
    await worker.stop()
    await starting
    assert not alive(pid)


async def test_a_refusal_ends_a_worker_that_started_before_any_scheduler():
    bus = MemoryBus()
    await bus.open()
    worker = Worker(bus, [PLUGIN])
    await worker.start()
    scheduler = ScriptedScheduler(bus)
    scheduler.refusal = "the group belongs to another user"
    await scheduler.open()
    with pytest.raises(RegistrationRefused, match="belongs to another user"):
        await worker.wait()
    assert not worker.registered.is_set()


async def test_it_speaks_when_asked_and_not_otherwise(fabric):
    scheduler = await fabric(lease=3600)
    await scheduler.bus.send_command(scheduler.worker.session, b"not a command")
    await scheduler.send(committed=[1])
    await scheduler.send(offer=True)
    await eventually_async(lambda: len(scheduler.reports) > 1)
    await scheduler.send(register=True)
    await eventually_async(lambda: len(scheduler.reports) > 2)
    assert len(scheduler.registrations) == 2
    assert [report.held for report in scheduler.reports] == [[], None, []]


async def test_outcomes_gather_while_a_report_is_unanswered(fabric, monkeypatch, tmp_path):
    monkeypatch.setattr(reporter, "ANSWER_SECONDS", 600)
    scheduler = await fabric(lease=3600)
    for _ in range(5):
        await scheduler.run("t/quick-async")
    await eventually_async(lambda: "t/quick-async" in scheduler.reports[-1].claim.short)
    scheduler.deaf, path = True, tmp_path / "began"
    for count in range(1, 9):
        await scheduler.start("t/quick-async", {"path": str(path)})
        await eventually_async(lambda count=count: len(lines(path)) == count and scheduler.ignored, interval=0.002)
    assert len({report.number for report in scheduler.ignored}) < 4
    scheduler.deaf = False
    await scheduler.send(committed=[report.number for report in scheduler.ignored])
    await eventually_async(lambda: scheduler.bindings in scheduler.outcomes)


async def test_nothing_begins_early_on_the_fabrics_clock(fabric):
    scheduler = await fabric(skew=-3600)
    for job in ("t/clock", "t/clock-async") * 2:
        start = await scheduler.start(job, not_before=scheduler.now() + 0.1)
        outcome = await scheduler.outcome(start)
        assert result(outcome) - 3600 >= start.not_before
        assert start.not_before <= outcome.started_at <= outcome.finished_at <= scheduler.now()


@pytest.mark.parametrize("step", [10, 0.15])
async def test_nothing_begins_early_just_after_the_fabrics_clock_has_stepped_back(fabric, step):
    scheduler = await fabric()
    await scheduler.run("t/clock")
    scheduler.skew = -step
    start = await scheduler.start("t/clock", not_before=scheduler.now() + 0.3)
    assert result(await scheduler.outcome(start)) - step >= start.not_before


async def test_a_binding_begins_at_most_once(fabric, tmp_path):
    scheduler = await fabric()
    path = tmp_path / "began"
    first, second, stopped, unknown = (
        scheduler.bind(job, {"path": str(path), "tag": tag})
        for job, tag in [("t/quick", "a"), ("t/quick", "b"), ("t/quick", "c"), ("t/gone", "d")]
    )
    await scheduler.send(stops=[Stop(stopped.run, stopped.binding)])
    await scheduler.send(starts=[second, second, stopped, unknown])
    await scheduler.send(starts=[first, second])
    states = [(await scheduler.outcome(start)).state for start in (first, second, stopped, unknown)]
    assert states == ["succeeded", "succeeded", "stopped", "returned"]

    async def answered_lost():
        await scheduler.send(starts=[first])
        return scheduler.updates[first.binding][-1].state == "lost"

    await eventually_async(answered_lost)
    assert sorted(lines(path)) == ["a", "b"]


async def test_stale_and_void_starts_are_returned(fabric, tmp_path):
    scheduler = await fabric()
    window = await scheduler.start("t/window", ends_at=scheduler.now() + 600)
    await scheduler.logged(window, "open")
    stale, void, good = (scheduler.bind("t/quick") for _ in range(3))
    await scheduler.send(starts=[stale], sent_at=scheduler.now() - 31)
    await scheduler.send(starts=[void, good], void_through=void.binding)
    states = [(await scheduler.outcome(start)).state for start in (window, stale, void, good)]
    assert states == ["interrupted", "returned", "returned", "succeeded"]


async def test_an_outage_closes_windows_and_loses_no_result(fabric, tmp_path):
    scheduler = await fabric()
    gate, shut = tmp_path / "gate", tmp_path / "shut"
    ordinary = await scheduler.start("t/gated", {"gate": str(gate)})
    window = await scheduler.start("t/window", {"path": str(shut)}, ends_at=scheduler.now() + 600)
    await scheduler.logged(window, "open")
    await scheduler.logged(ordinary, "waiting")
    await scheduler.shorten_lease(1.5)
    scheduler.deaf = True
    await eventually_async(lambda: shut.exists() and scheduler.ignored and not scheduler.ignored[-1].claim.processes)
    late = await scheduler.start("t/quick")
    gate.touch()
    await eventually_async(lambda: late.binding in (scheduler.ignored[-1].held or []))
    scheduler.deaf = False
    states = [(await scheduler.outcome(start)).state for start in (ordinary, window, late)]
    assert states == ["succeeded", "interrupted", "returned"]
    await eventually_async(lambda: scheduler.reports[-1].claim.processes)


async def test_unanswered_heartbeats_come_more_often_before_the_lease_lapses(fabric):
    async def come_more_often():
        scheduler = await fabric(lease=2)
        scheduler.deaf = True
        await eventually_async(lambda: scheduler.ignored and not scheduler.ignored[-1].claim.processes)
        scheduler.deaf = False  # or the worker would wait for an answer as it leaves
        return sum(bool(report.claim.processes) for report in scheduler.ignored) > 7  # there are 6 in a quiet lease

    await eventually_async(come_more_often)  # a stall can swallow heartbeats, and never adds any


async def test_enqueues_wait_for_the_store_and_come_before_the_outcome(fabric, tmp_path):
    scheduler = await fabric()
    flushed = tmp_path / "flushed"
    scheduler.deaf = True
    start = await scheduler.start("t/fan-out", {"count": 12_000, "path": str(flushed)})
    await eventually_async(lambda: any(report.enqueues for report in scheduler.ignored))
    await asyncio.sleep(0.5)  # the time in which it would wrongly get ahead
    assert not flushed.exists()
    scheduler.deaf = False
    assert (await scheduler.outcome(start)).state == "succeeded"
    assert len(scheduler.enqueues) == 12_000
    assert flushed.exists()


async def test_a_drain_lets_jobs_finish_and_a_second_stop_hurries(fabric, tmp_path):
    scheduler = await fabric(drain=None)
    gate, never = tmp_path / "gate", tmp_path / "never"
    finishing = await scheduler.start("t/gated", {"gate": str(gate)})
    polite = await scheduler.start("t/gated-async", {"gate": str(never)})
    deaf = await scheduler.start("t/deaf-async", stop_grace=600)
    window = await scheduler.start("t/window", ends_at=scheduler.now() + 600)
    for start in (finishing, polite, deaf, window):
        await scheduler.running(start)
    early = await scheduler.start("t/quick", not_before=scheduler.now() + 20)
    stopping = asyncio.create_task(scheduler.worker.stop())
    await eventually_async(lambda: scheduler.reports[-1].state == "draining")
    late = await scheduler.start("t/quick")
    gate.touch()
    states = [(await scheduler.outcome(start)).state for start in (finishing, window, early, late)]
    assert states == ["succeeded", "interrupted", "returned", "returned"]
    assert polite.binding not in scheduler.outcomes
    await scheduler.worker.stop()
    await stopping
    assert [scheduler.outcomes[start.binding].state for start in (polite, deaf)] == ["stopped", "stopped"]
    assert scheduler.reports[-1].state == "left"


async def test_a_shutdown_stops_only_the_runs_that_it_cuts_short(fabric, tmp_path):
    scheduler = await fabric(drain=0)
    gate = tmp_path / "gate"
    unaware = await scheduler.start("t/unaware", {"gate": str(gate)}, stop_grace=60)
    cut = [await scheduler.start("t/touchy", {"how": how}) for how in ("", "nul", "exit-well", "hard-exit")]
    cut.append(await scheduler.start("t/unaware", {"gate": str(tmp_path / "never")}, stop_grace=0.1))
    cut.append(await scheduler.start("t/shell", {"line": "echo waiting; exec sleep 60"}))
    await scheduler.logged(cut[-1], "waiting")
    for start in (unaware, *cut):
        await scheduler.running(start)
    stopping = asyncio.create_task(scheduler.worker.stop())
    for start in cut:
        outcome = await scheduler.outcome(start)
        assert (outcome.state, outcome.reason.partition(";")[0]) == ("stopped", "its worker was shut down")
    gate.touch()
    assert (await scheduler.outcome(unaware)).state == "succeeded"
    await stopping


async def test_a_worker_that_was_given_up_shows_what_is_still_running(fabric, tmp_path):
    scheduler = await fabric()
    start = await scheduler.start("t/gated", {"gate": str(tmp_path / "never")})
    await scheduler.running(start)
    await scheduler.send(void_through=start.binding)
    await eventually_async(lambda: len(scheduler.updates[start.binding]) == 2)
    (heartbeat,) = [report for report in scheduler.reports if report.held and report.updates]
    assert (heartbeat.held, heartbeat.updates) == ([start.binding], scheduler.updates[start.binding][:1])


WORKER_PROGRAM = """
import asyncio, sys
from jobfabric.broker import AmqpBus
from jobfabric.workers import Worker
from jobfabric.workers.service import supervisor

async def main():
    supervisor.HAND_BACK_SECONDS = 600
    bus = AmqpBus(sys.argv[1])
    await bus.open()
    worker = Worker(bus, sys.argv[2:])
    await worker.start()
    await worker.wait()

asyncio.run(main())
"""


@pytest.fixture
async def remote(broker_url):
    """A scripted scheduler, and a worker in a process of its own."""
    bus = AmqpBus(broker_url)
    await bus.open()
    scheduler = ScriptedScheduler(bus)
    await scheduler.open()
    with subprocess.Popen([sys.executable, "-c", WORKER_PROGRAM, broker_url, PLUGIN]) as process:
        try:
            await eventually_async(lambda: scheduler.reports)
            yield scheduler, process
        finally:
            await scheduler.close()
            process.kill()
            await bus.close()


@linux_only
async def test_everything_dies_with_a_killed_worker(remote, tmp_path):
    scheduler, process = remote
    path = tmp_path / "pids"
    await scheduler.start("t/stubborn", {"path": str(path)})
    await eventually_async(lambda: len(lines(path)) == 3)
    family = [child.pid for child in psutil.Process(process.pid).children(recursive=True)]
    process.kill()
    await eventually_async(lambda: not any(map(alive, [*family, *lines(path)])))


@linux_only
async def test_a_session_is_gone_only_with_its_last_descendant(remote, fabric, tmp_path):
    lost, process = remote
    neighbour, path = await fabric(), tmp_path / "pid"
    registration = lost.registrations[0]
    assert registration.machine == neighbour.registrations[0].machine is not None

    async def found_gone():
        neighbour.reports.clear()
        await neighbour.send(look_for=[registration.session, "never-here"])
        gone = await eventually_async(lambda: [name for report in neighbour.reports for name in report.gone])
        return registration.session in gone

    await lost.start("t/shell", {"line": f"env -i setsid sleep 60 & echo $! > {path}; wait"})
    (daemon,) = map(int, await eventually_async(lambda: lines(path)))
    assert not await found_gone()
    (template,) = psutil.Process(process.pid).children()
    family = [template.pid, *(child.pid for child in template.children())]
    process.send_signal(signal.SIGSTOP)  # so that nothing cleans up after the other
    template.kill()
    process.kill()
    await eventually_async(lambda: not any(map(alive, family)))
    assert not await found_gone()
    os.kill(daemon, signal.SIGKILL)
    await eventually_async(found_gone)


@linux_only
async def test_a_frozen_worker_keeps_its_deadlines_and_begins_nothing_stale(remote, tmp_path):
    scheduler, process = remote
    pids, shut, began = tmp_path / "pids", tmp_path / "shut", tmp_path / "began"
    stubborn = await scheduler.start("t/stubborn", {"path": str(pids)}, max_runtime=2, stop_grace=0.1)
    window = await scheduler.start("t/window", {"path": str(shut)}, ends_at=scheduler.now() + 600)
    await scheduler.logged(window, "open")
    await eventually_async(lambda: len(lines(pids)) == 3)
    await scheduler.shorten_lease(2.0)
    process.send_signal(signal.SIGSTOP)
    stale = await scheduler.start("t/quick", {"path": str(began)})
    await eventually_async(lambda: shut.exists() and not any(map(alive, lines(pids))))
    process.send_signal(signal.SIGCONT)
    states = [(await scheduler.outcome(start)).state for start in (stubborn, window, stale)]
    assert states == ["timed_out", "interrupted", "returned"]
    assert not began.exists()

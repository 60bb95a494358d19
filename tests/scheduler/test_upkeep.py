import asyncio
import os
import shutil
import sqlite3
import stat
from collections import Counter
from contextlib import asynccontextmanager, closing
from functools import partial
from types import SimpleNamespace

import pytest
from sqlalchemy import func, insert, select

from jobfabric.broker import create_bus
from jobfabric.broker.messages import LogPart
from jobfabric.scheduler import Conflict, Reader, Refused, Request
from jobfabric.scheduler.store import tables
from jobfabric.scheduler.upkeep import BlockingDatabase, Limits, back_up, prune, restore, shrink, size
from jobfabric.scheduler.upkeep.old_runs import old_runs
from jobfabric.scheduler.upkeep.retention import delete_runs
from tests.scheduler.scripted import START, TEN, ScriptedFabric
from tests.support.waiting import eventually_async

DAY = 86400


ON_SQLITE = pytest.mark.parametrize("setup", ["embedded"], indirect=True)  # where the database makes no difference


async def from_outside(fabric, work):
    def run():
        with BlockingDatabase(fabric.database.url, lambda: fabric.now) as guest:
            return work(guest)

    return await asyncio.to_thread(run)


async def pruned(fabric, days=30, keep_runs=None):
    deleted = Counter()
    for table, count in await from_outside(fabric, lambda guest: list(prune(guest, Limits(days * DAY, keep_runs)))):
        deleted[table] += count
    return deleted


async def count(fabric, table):
    return await fabric.database.read(lambda tx: tx.value(select(func.count()).select_from(table)))


async def with_history(fabric, states, name="s", **keys):
    """A schedule whose last firings, a minute apart, ended in these states. Their alerts are dismissed."""
    await fabric.schedule(name, when="* * * * *", enabled=False, **keys)
    plan = await fabric.plan(name)

    def record(turn):
        runs = [plan.new_run("schedule", TEN - 60 * (len(states) - at), "2027-03-01") for at in range(len(states))]
        for run, state in zip(runs, states, strict=True):
            run.move(state, run.planned_at + 1)
        turn.add(runs)

    await fabric.scheduler.act(record)
    await Reader(fabric.scheduler, "default").dismiss(None)
    return await fabric.runs(name)


async def test_age_spares_the_last_fifty_the_last_success_and_what_is_not_settled(scripted):
    before = await with_history(scripted, ["succeeded", "succeeded", "lost", "failed", "failed"] + ["failed"] * 50)
    await scripted.admin.retry(before[3].id)
    await scripted.outage_until(START + 29 * DAY)
    assert (await pruned(scripted))["runs"] == 0

    await scripted.outage_until(START + 31 * DAY)
    assert (await pruned(scripted))["runs"] == 2
    assert [run.id for run in await scripted.runs()] == [run.id for run in before[1:4] + before[5:]]


async def test_a_cap_beats_the_fifty_but_not_the_last_success(scripted):
    states = ["failed", "succeeded"] + ["failed"] * 600
    await with_history(scripted, states, "own", keep_runs=2)
    await with_history(scripted, states, "own-too")
    await pruned(scripted, keep_runs=5)

    assert await scripted.states("own") == ["succeeded"] + ["failed"] * 2
    assert await scripted.states("own-too") == ["succeeded"] + ["failed"] * 5


@pytest.mark.parametrize("deleted", ["never", "before", "after"])
@ON_SQLITE
async def test_backfill_does_not_repeat_a_pruned_firing(scripted, deleted):
    await with_history(scripted, ["succeeded"] * 53)
    if deleted == "before":
        await scripted.admin.delete("schedule", "s")
    await scripted.outage_until(START + 31 * DAY)
    gone = (await pruned(scripted))["runs"]
    if deleted == "after":
        await scripted.admin.delete("schedule", "s")
    if deleted != "never":
        await scripted.schedule(when="* * * * *", enabled=False)
    done = await scripted.admin.backfill("s", TEN - 53 * 60, TEN - 1)

    assert gone == (53 if deleted == "before" else 3)
    assert (done.runs, done.left_out["pruned"]) == ([], gone)


async def test_a_run_that_is_reopened_after_it_was_chosen_stays(scripted):
    first, second, *_ = await with_history(scripted, ["failed"] * 4, keep_runs=1)
    chosen = await from_outside(
        scripted, lambda guest: [run for page in old_runs(guest, START, 0, None) for run in page]
    )
    await scripted.admin.retry(first.id)
    await scripted.admin.retry(second.id)
    await scripted.admin.stop(second.id)

    assert len(chosen) == 3
    assert await from_outside(scripted, lambda guest: guest.turn(partial(delete_runs, chosen=chosen))) == 1
    assert await scripted.states() == ["waiting", "stopped", "failed"]


async def test_enqueued_runs_go_with_their_logs_and_so_does_what_else_is_old(scripted):
    worker = await scripted.worker()
    await scripted.schedule()
    await scripted.admin.enqueue([Request("g/j"), Request("g/j", delay=90 * DAY)])
    await worker.heartbeat()
    await worker.report(logs=[LogPart(worker.only.run, worker.only.binding, 0, "hello")])
    await worker.end(worker.only, "succeeded")
    for outcome in ("failed", "succeeded"):
        await scripted.admin.run_now("s")
        await worker.heartbeat()
        await worker.end(worker.only, outcome)
    await worker.report(state="left")
    worker.alive = False
    sign_ins = [
        {"digest": str(days), "kind": "code", "token": "t", "expires_at": START + days * DAY} for days in (1, 40)
    ]
    await scripted.database.write(lambda tx: tx.execute(insert(tables.sign_ins).values(sign_ins)))
    await scripted.scheduler.bring_feed_up_to_date()
    events = await count(scripted, tables.history)

    async def published():
        return await scripted.database.read(lambda tx: tx.value(select(tables.publisher.c.position))) == events

    await eventually_async(published)
    assert not +await pruned(scripted)
    await scripted.outage_until(START + 31 * DAY)

    assert await pruned(scripted) == {"runs": 1, "history": events, "alerts": 1, "sessions": 1, "sign_ins": 1}
    assert await count(scripted, tables.logs) == 0
    assert await scripted.states() == ["failed", "succeeded", "waiting"]
    assert await scripted.alerts() == {("failed", "s"): 1}


async def test_the_offer_of_a_worker_goes_after_its_session(scripted):
    async def come_and_go(host):
        worker = await scripted.worker(labels=[host])
        await worker.report(state="left")
        worker.alive = False

    await come_and_go("host:a")
    await come_and_go("host:b")
    await scripted.worker(labels=["host:c"])
    await scripted.outage_until(START + 31 * DAY)
    await come_and_go("host:a")
    before = await count(scripted, tables.documents)

    assert [(await pruned(scripted))["documents"] for _ in range(3)] == [0, 2, 0]
    assert await count(scripted, tables.documents) == before - 2


async def test_shrinking_gives_space_back(scripted):
    rows = [{"run": run, "attempt": 1, "part": 0, "text": str(run) * 400} for run in range(1000, 3000)]
    await scripted.database.write(lambda tx: tx.execute(insert(tables.logs).values(rows)))
    await scripted.database.write(lambda tx: tx.execute(tables.logs.delete()))
    before = await from_outside(scripted, size)

    async def shrunk():  # a transaction anywhere on the server that began before the deletion keeps the rows a while
        await from_outside(scripted, lambda guest: list(shrink(guest)))
        return await from_outside(scripted, size) < before - 2_000_000

    await eventually_async(shrunk)
    after = await from_outside(scripted, size)
    await from_outside(scripted, lambda guest: list(shrink(guest, full=True)))
    assert await from_outside(scripted, size) < before - 2_000_000
    await scripted.settle()
    assert not scripted.database.path or 0 < scripted.database.path.stat().st_size <= after


@ON_SQLITE
async def test_backups_are_private_and_only_the_newest_stay(scripted, tmp_path):
    folder = tmp_path / "backups"
    files = [await from_outside(scripted, partial(back_up, folder=folder, keep=2)) for _ in range(2)]
    (folder / ".jobfabric-partial-of-a-killed-backup").mkdir()
    os.utime(folder / ".jobfabric-partial-of-a-killed-backup", (0, 0))
    files.append(await from_outside(scripted, partial(back_up, folder=folder, keep=2)))

    assert sorted(folder.iterdir()) == files[1:]
    assert [stat.S_IMODE(path.stat().st_mode) for path in (folder, files[2])] == [0o700, 0o600]


@asynccontextmanager
async def running(setup, now=START, database_url=None):
    bus = create_bus(setup.broker_url)
    await bus.open()
    fabric = ScriptedFabric(database_url or setup.database_url, bus)
    fabric.now = now
    try:
        async with fabric.scheduler:
            yield fabric
    finally:
        await bus.close()
        await fabric.database.close()


def without_broker(database_url):
    return SimpleNamespace(broker_url=None, database_url=database_url)


def altered(file, name, statement):
    copy = shutil.copy(file, file.with_name(name))
    with closing(sqlite3.connect(copy, isolation_level=None)) as connection:
        connection.execute(statement)
    return copy


async def picture(fabric):
    reader = Reader(fabric.scheduler, "default")
    run = (await fabric.runs("old"))[0].id
    return await reader.export(), await reader.run(run), await reader.logs(run), await reader.audit(subject="old")


async def test_a_restore_brings_back_the_backup_and_runs_nothing_again(setup, tmp_path):
    put_back = partial(asyncio.to_thread, restore, folder=tmp_path / "backups", now=TEN + 150)
    async with running(setup) as fabric:
        worker = await fabric.worker(idempotent=True)
        await fabric.schedule("old")
        await fabric.admin.run_now("old")
        await worker.heartbeat()
        await worker.report(logs=[LogPart(worker.only.run, worker.only.binding, 0, "grüß")])
        await worker.end(worker.only, result='{"paid": 3}')
        await fabric.schedule(when="* * * * *", catch_up="all")
        under_way, later = await fabric.admin.enqueue([Request("g/j"), Request("g/j", delay=DAY)])
        await worker.heartbeat()
        before = await picture(fabric)
        await fabric.scheduler.bring_feed_up_to_date()  # what a backup has in its outbox is rightly published again
        file = await from_outside(fabric, partial(back_up, folder=tmp_path / "backups", keep=1))
        await fabric.schedule("newer")
        await fabric.outage_until(TEN + 61)
        assert "s@20270301T100100Z" in await worker.work_off()
        with pytest.raises(Conflict, match="stop every"):
            await put_back(setup.database_url, file)
        seen = {event.id for event in fabric.events}
        position = (await Reader(fabric.scheduler, "default").events())["position"]

    done = await put_back(setup.database_url, file)
    assert (done.held.taken_at, done.held.firings, done.held.lost) == (pytest.approx(START, abs=1), 1, 0)

    async with running(setup, TEN + 151) as fabric:
        fabric.workers.append(worker)  # so that the next has another name
        worker.alive = False
        fresh = await fabric.worker(idempotent=True)
        assert await fresh.work_off() == []
        assert await fabric.plan("newer") is None
        assert await picture(fabric) == before
        *carried, record = await fabric.runs("s")
        assert [run.state for run in carried] == ["succeeded"] * 2
        assert (record.state, record.firings) == ("missed", 1) and "backfill" in record.reason
        states = {run.id: run.state for run in await fabric.runs()}
        assert (states[under_way], states[later]) == ("succeeded", "waiting")
        assert (await fabric.alerts()).keys() == {("restored", "database"), ("missed", "s")}

        await fabric.admin.backfill("s", TEN + 120, TEN + 120)
        assert await fresh.work_off() == ["s@20270301T100200Z"]
        await fabric.outage_until(TEN + 181)
        assert await fresh.work_off() == ["s@20270301T100300Z"]
        feed = (await Reader(fabric.scheduler, "default", system=True).events(after=position))["items"]
        assert "missed" in {event["state"] for event in feed} and seen.isdisjoint(event["id"] for event in feed)

    # What was replaced can be restored in turn, and into the other kind of database.
    other = f"sqlite:///{tmp_path / 'other.db'}"
    assert (await put_back(other, done.replaced)).replaced is None
    async with running(setup, TEN + 151, other) as fabric:
        assert await fabric.plan("newer") is not None


async def test_a_restore_mends_a_damaged_file_and_refuses_what_is_no_backup(tmp_path):
    path = tmp_path / "jobfabric.db"
    setup = without_broker(f"sqlite:///{path}")
    async with running(setup) as fabric:
        await fabric.schedule()
        file = await from_outside(fabric, partial(back_up, folder=tmp_path / "backups", keep=1))
    (tmp_path / "text").write_text("hello" * 100)
    (tmp_path / "empty").touch()
    (tmp_path / "cut").write_bytes(file.read_bytes()[:-20_000])
    sqlite3.connect(tmp_path / "foreign").execute("CREATE TABLE t (a)").connection.close()
    (tmp_path / "flipped").write_bytes(file.read_bytes().replace(b"default/s", b"default/t", 1))
    altered(file, "partial", "DROP TABLE logs").rename(tmp_path / "partial")
    whole = path.read_bytes()
    for name in ("text", "empty", "cut", "foreign", "absent", "flipped", "partial"):
        with pytest.raises(Refused, match="store/backup"):
            restore(setup.database_url, tmp_path / name, tmp_path)
    assert path.read_bytes() == whole

    path.write_bytes(b"damaged" * 1000)
    assert restore(setup.database_url, file, tmp_path, START).replaced.read_bytes() == b"damaged" * 1000
    async with running(setup) as fabric:
        assert await fabric.plan() is not None


async def test_a_restore_that_postgresql_refuses_leaves_a_database_that_works(database_url, tmp_path):
    setup = without_broker(database_url)
    async with running(setup) as fabric:
        await fabric.schedule("a")
        file = await from_outside(fabric, partial(back_up, folder=tmp_path, keep=1))
        await fabric.schedule("b")
        await fabric.schedule("c")
    unfit = altered(file, "unfit", "UPDATE tenants SET description = char(0)")
    with pytest.raises(Refused, match="nothing was changed"):
        await asyncio.to_thread(restore, database_url, unfit, tmp_path, START)

    async with running(setup) as fabric:
        await fabric.schedule("d")
        assert [await fabric.plan(name) is not None for name in "abcd"] == [True] * 4


async def test_a_restore_replaces_the_file_that_a_link_points_to(tmp_path):
    link, real = tmp_path / "link.db", tmp_path / "disk" / "real.db"
    async with running(without_broker(f"sqlite:///{real}")) as fabric:
        file = await from_outside(fabric, partial(back_up, folder=tmp_path, keep=1))
    link.symlink_to(real)
    assert restore(f"sqlite:///{link}", file, tmp_path, START).replaced.parent == real.parent.resolve()
    assert link.is_symlink()


async def test_a_chain_does_not_run_again_for_a_time_whose_run_was_pruned(scripted):
    worker = await scripted.worker()
    await scripted.schedule("first", when="at 10:00")
    await scripted.schedule("chain", after="first")
    await scripted.go_to(TEN + 1, working=worker)
    (run,) = await scripted.runs("chain")
    await scripted.database.turn(partial(delete_runs, chosen=[run]))

    await scripted.go_to(TEN + 2)
    await scripted.admin.retry("first@20270301T100000Z")
    assert await worker.work_off() == ["first@20270301T100000Z"]
    (held,) = await scripted.runs("chain")
    assert (held.id, held.state, "pruned" in held.reason) == (run.id, "skipped", True)
    await scripted.admin.retry(held.id)
    assert await worker.work_off() == [held.id]


async def test_a_worker_that_outlives_a_restore_is_heard_though_it_had_handed_a_run_back(tmp_path):
    setup = without_broker(f"sqlite:///{tmp_path / 'jobfabric.db'}")
    async with running(setup) as fabric:
        worker = await fabric.worker()
        await fabric.admin.enqueue([Request("g/j")])
        await fabric.settle()
        worker.slots = 0
        await worker.end(worker.only, "returned")
        file = await from_outside(fabric, partial(back_up, folder=tmp_path / "backups", keep=1))
    restore(setup.database_url, file, tmp_path, START + 1)

    async with running(setup, START + 1) as fabric:
        worker.fabric = fabric
        await fabric.bus.consume_commands(worker.name, worker.receive, lambda: None)
        await worker.heartbeat()
        assert await fabric.states() == ["lost"]

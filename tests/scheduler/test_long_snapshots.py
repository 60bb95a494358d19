"""A snapshot keeps the old versions of rows, and a firing passes over them without passing over any row that counts."""

from collections import Counter

import psycopg
import pytest
from sqlalchemy import text

from jobfabric.scheduler.store import floors
from tests.scheduler.scripted import TEN
from tests.support import postgres

pytestmark = pytest.mark.parametrize("setup", ["services"], indirect=True)

PAGES = text("SELECT relname, pg_stat_get_xact_blocks_fetched(relid) FROM pg_stat_user_tables")
# What many firings leave behind. Each walk over one table's share would touch more than 30 pages.
WEAR = """
    DO $$ BEGIN FOR n IN 1..1000 LOOP
        UPDATE plans SET fired_at = fired_at + 1e-6, look_at = look_at + 1e-6;
        UPDATE fabric SET name = name, paused = '{}' || repeat(' ', 200);
        UPDATE schedulers SET host = repeat('h', 200);
    END LOOP; END $$;
    INSERT INTO outbox (tenant, at, batch) SELECT '', 0, '' FROM generate_series(1, 6000);
    INSERT INTO follow_ups (run, key, ended) SELECT 0, '', false FROM generate_series(1, 6000);
    INSERT INTO wakes (plan) SELECT '' FROM generate_series(1, 8000);
    INSERT INTO live (
        number, tenant, id, job, "trigger", planned_at, business_date, params, policy, state, attempts, failures,
        losses, sequence, story, ready_at, hold, check_at, plan, lane, in_order, parked
    ) SELECT -n, '', '', '', 'schedule', n, '', '', '', 'waiting', 0, 0, 0, 0, '', n, 0, n, 'default/s', '', true, true
    FROM generate_series(1, 2000) AS n;
    DELETE FROM live WHERE number < 0;
    DELETE FROM outbox WHERE tenant = ''; DELETE FROM follow_ups WHERE key = ''; DELETE FROM wakes WHERE plan = '';
"""


async def raise_floors(scripted):
    for _ in range(3):
        await scripted.outage_until(scripted.now + floors.PERIOD)


async def test_a_firing_touches_no_more_pages_for_all_the_firings_before_it(scripted, setup, monkeypatch):
    def counting(take):
        def counted(work, tx):
            before = dict(tx.rows(PAGES))
            answer = work(tx)
            touched.append({table: count - before[table] for table, count in tx.rows(PAGES)})
            return answer

        return lambda work: take(lambda tx: counted(work, tx))

    async def pages_of_a_firing():
        """The fewest of a few, since an update that fills its page checks the key against every version."""
        await scripted.go_to(scripted.now + 3, working=worker)
        firings = []
        with monkeypatch.context() as patch:
            for kind in ("turn", "parallel"):
                patch.setattr(scripted.database, kind, counting(getattr(scripted.database, kind)))
            for _ in range(3):
                touched.clear()
                await scripted.go_to(scripted.now + 1, working=worker)
                firings.append({table: max(turn[table] for turn in touched) for table in touched[0]})
        return Counter({table: min(firing[table] for firing in firings) for table in firings[0]})

    touched, worker, scripted.budget = [], await scripted.worker(), 10
    await scripted.schedule(when="every 1s")
    plain = await pages_of_a_firing()
    with psycopg.connect(setup.database_url) as backup:
        backup.execute("SET TRANSACTION ISOLATION LEVEL REPEATABLE READ").execute("SELECT count(*) FROM runs")
        postgres.execute(setup.database_url, WEAR, script=True)
        await scripted.scheduler.bring_feed_up_to_date()
        await raise_floors(scripted)
        held = await pages_of_a_firing()
    assert plain["plans"] and (await scripted.states())[-3:] == ["succeeded"] * 3
    assert {table: more for table, more in (held - plain).items() if more > 20} == {}


async def test_firings_that_have_long_waited_for_a_worker_are_found_behind_the_floor(scripted):
    first = await scripted.worker()
    await first.report(held=[], state="left")
    first.alive = False
    await scripted.admin.apply({"schedules": {f"s{n}": {"job": "g/j", "when": "at 10:00"} for n in range(120)}}, "file")
    await raise_floors(scripted)
    await raise_floors(scripted)
    fired = []
    scripted.scheduler.watchers.append(lambda taken: fired.append(len(taken.heads)))
    assert len((await scripted.worker(slots=200)).held) == 120
    assert sum(fired) == 1  # in one turn, and not among the few that are woken before their time


async def test_a_row_that_is_committed_below_its_floor_is_found_within_a_minute(scripted, setup):
    with psycopg.connect(setup.database_url) as slow:
        slow.execute("INSERT INTO wakes (plan) VALUES ('default/slow')")
        postgres.execute(setup.database_url, "INSERT INTO wakes (plan) VALUES ('default/quick')")
        await raise_floors(scripted)
    await scripted.outage_until(scripted.now + floors.WHOLE_PERIOD)
    assert postgres.execute(setup.database_url, "SELECT plan FROM wakes") == []


async def test_the_floors_follow_a_clock_that_steps_back(scripted):
    worker = await scripted.worker()
    await raise_floors(scripted)
    await scripted.outage_until(TEN - 3602)
    await scripted.schedule(when="at 09:00")
    await scripted.go_to(TEN - 3600)
    assert worker.only.planned_at == TEN - 3600


@pytest.mark.parametrize("retried", [False, True])
async def test_a_run_that_was_planned_long_ago_still_counts_for_overlap(scripted, retried):
    worker = await scripted.worker()
    await scripted.schedule(when="every 1s")
    await scripted.go_to(scripted.now + 1)
    first = worker.only
    if retried:
        await worker.end(first, "failed", retry=False)
        await scripted.go_to(scripted.now + 4, working=worker)
        await scripted.admin.retry(first.run_id)
    await scripted.go_to(scripted.now + 5)
    assert worker.ids == [first.run_id]
    assert (await scripted.states())[-4:] == ["skipped"] * 4


async def test_a_deadline_that_has_long_passed_is_seen_to_at_once(scripted):
    first = await scripted.worker()
    await first.report(held=[], state="left")
    first.alive = False
    await scripted.schedule(when="at 10:00", finish_within="1s")
    await raise_floors(scripted)
    await scripted.worker()
    assert ("late", "s") in await scripted.alerts()

"""A turn's tables are mostly empty, so that is what the statistics say when a burst fills them.

Each declared statement is planned here as it is in a turn.
"""

import gc
import re
from types import SimpleNamespace

import psycopg
import pytest
from sqlalchemy import text

import jobfabric.scheduler.notices  # noqa: F401, for its statements
from jobfabric.scheduler import Request
from jobfabric.scheduler.store import sessions
from jobfabric.scheduler.store.bulk import Insert, Update
from jobfabric.scheduler.store.link import Statement
from jobfabric.scheduler.store.queries import Query
from tests.scheduler.scripted import TEN
from tests.support import postgres

pytestmark = pytest.mark.parametrize("setup", ["services"], indirect=True)

# These do not grow with the runs or the schedules.
SMALL = {
    "fabric",
    "floors",
    "publisher",
    "schedulers",
    "tenants",
    "revision",
    "revisions",
    "jobs",
    "groups",
    "kept_locks",
    "renames",
    "wakes",
    "channels",
    "blackouts",
    "job_pauses",
    "max_waits",
    "set_aside",
}
# Words of the statements that may read much, since they are rare.
RARE = (
    "pg_stat_activity",
    "alerts.last_at >=",  # when a channel is deleted with notices waiting
    "alerts.recipient = $3",  # when a person dismisses all alerts, which PostgreSQL 18 reads by their tenant
    "live.ready_at > $1 FOR UPDATE",  # once after an outage
    "sessions.seen_at >= $1",  # for a firing whose worker has not been heard from since
)
NOT_SET_ASIDE = re.compile(r"|\(NOT \((?!.* AND ).*hashed SubPlan.*\)")  # no filter, or one that next to all rows pass


class Nulls(dict):
    def __contains__(self, _):
        return True

    def __missing__(self, _):
        return None


def declared():
    statements = []
    gc.unfreeze()  # which would hide the modules' objects
    objects = gc.get_objects()
    gc.freeze()
    for each in objects:
        if type(each) is Query:
            statements.append(Statement(each.bind(True, True, Nulls())[0]))
        elif issubclass(type(each), (Insert, Update)):
            each(SimpleNamespace(on_postgresql=True, queue=statements.append), [(None,)])
    return sorted({statement.sql for statement in statements if not any(words in statement.sql for words in RARE)})


def explain(tx, statements):
    plans, cursor = {}, tx.connection.connection.cursor()
    for number, sql in enumerate(statements):
        count = max(map(int, re.findall(r"\$(\d+)", sql)), default=0)
        cursor.execute(f"PREPARE planned{number} AS {sql}")
        arguments = f"({', '.join(['NULL'] * count)})" if count else ""
        plans[sql] = cursor.execute(f"EXPLAIN (FORMAT JSON) EXECUTE planned{number}{arguments}").fetchone()[0][0][
            "Plan"
        ]
        cursor.execute(f"DEALLOCATE planned{number}")
    partial = "SELECT indexrelid::regclass::text FROM pg_index WHERE indpred IS NOT NULL"
    return plans, {name for (name,) in cursor.execute(partial)}


def flaws(node, partial, limited=False):
    """A partial index holds only the rows that are wanted, and a scan under a limit ends at its first rows."""
    table, condition = node.get("Relation Name"), node.get("Index Cond", "")
    if "Join Filter" in node:
        yield f"joins row by row on {node['Join Filter']}"
    elif node["Node Type"].endswith("Scan") and "TID Cond" not in node and table and table not in SMALL:
        narrow = node.get("Index Name") in partial or (limited and NOT_SET_ASIDE.fullmatch(node.get("Filter", "")))
        if not narrow and set(re.findall(r"\(+(\w+)(?:, \w+\))? [<>=I]", condition)) <= {"tenant"}:
            yield f"reads all of {table} {condition} by {node.get('Index Name')}, for {node.get('Filter')}"
    limited = node["Node Type"] == "Limit" or (limited and node["Node Type"] in ("LockRows", "Result"))
    for child in node.get("Plans", ()):
        yield from flaws(child, partial, limited)


async def test_no_batch_is_joined_row_by_row_and_no_table_is_read_whole(scripted, setup):
    async def check():
        plans, partial = await scripted.database.turn(lambda tx: explain(tx, statements))
        assert len(plans) > 100
        return {
            f"{flaw}: {' '.join(sql.split())[-150:]}" for sql, plan in plans.items() for flaw in flaws(plan, partial)
        }

    statements = declared()
    found = await check()
    postgres.execute(setup.database_url, "ANALYZE")
    found |= await check()
    worker = await scripted.worker()
    await scripted.schedule(when="at 10:00")
    await scripted.admin.enqueue([Request("g/j", delay=n) for n in range(1, 300)])
    await scripted.go_to(TEN - 8, working=worker)
    postgres.execute(setup.database_url, "ANALYZE")
    found |= await check()
    assert not found, "\n".join(sorted(found))


async def test_a_long_snapshot_does_not_make_a_turn_visit_more_versions_of_hot_rows(scripted, setup):
    """It counts the pages that a heartbeat's statements on its session touch."""

    def pages(tx):
        count = "SELECT pg_stat_get_xact_blocks_fetched('sessions'::regclass)"
        before = tx.value(text(count))
        asked = [sessions.ask(tx, [worker.name], lock) for lock in (None, "skip", "wait")]
        found = [each.get()[worker.name] for each in asked] + sessions.present(tx) + sessions.ask_claiming(tx).get()
        assert [each.reported for each in found] == [found[0].reported] * 5
        sessions.save(tx, found[:1])
        return tx.value(text(count)) - before

    worker = await scripted.worker()
    with psycopg.connect(setup.database_url) as backup:
        backup.execute("SET TRANSACTION ISOLATION LEVEL REPEATABLE READ").execute("SELECT count(*) FROM runs")
        postgres.execute(setup.database_url, "UPDATE sessions SET pid = pid + 1;" * 1500, script=True)
        (size,) = postgres.execute(setup.database_url, "SELECT pg_relation_size('sessions') / 8192")[0]
        # One update in a page's worth checks the key against every version.
        assert min([await scripted.database.parallel(pages) for _ in range(2)]) < 20 < size

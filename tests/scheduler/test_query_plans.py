"""A turn's tables are mostly empty, so that is what the statistics say when a burst fills them."""

import re

import pytest
from sqlalchemy import Engine, event

from jobfabric.scheduler import Request
from tests.scheduler.scripted import TEN
from tests.support import postgres


@pytest.mark.parametrize("setup", ["services"], indirect=True)
@pytest.mark.parametrize("analysed", [False, True])
async def test_no_batch_is_joined_row_by_row_and_runs_are_found_by_their_own_index(scripted, setup, analysed):
    statements = {}

    def note(connection, cursor, statement, parameters, context, many):
        if "given" in statement:
            statements[statement] = parameters

    worker = await scripted.worker()
    await scripted.schedule(when="at 10:00")
    if analysed:
        postgres.execute(setup.database_url, "ANALYZE")
    event.listen(Engine, "before_cursor_execute", note)
    try:
        await scripted.admin.stop(*await scripted.admin.enqueue([Request("g/j", delay=60)]))
        await scripted.go_to(TEN, working=worker)
    finally:
        event.remove(Engine, "before_cursor_execute", note)

    def explain(tx):
        explained = (tx.connection.exec_driver_sql(f"EXPLAIN {each}", [given]) for each, given in statements.items())
        return "\n".join(line for lines in explained for line in lines.scalars())

    plans = await scripted.database.turn(explain)
    assert re.search(r"using runs_id .*\n *Index Cond: .*\(id >= ", plans)
    assert "Join Filter" not in plans

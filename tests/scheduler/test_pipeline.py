"""Values reach PostgreSQL as they were given, whatever they hold."""

from functools import partial

import psycopg
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from sqlalchemy import text
from sqlalchemy.exc import DataError

from jobfabric.scheduler.store.link import Mode
from jobfabric.scheduler.store.postgresql import PostgresqlLink
from jobfabric.scheduler.store.queries import Query
from jobfabric.scheduler.store.transaction import transact

TRICKY = st.sampled_from(['"', "\\", '","', "NULL", "{", "}", " ", "\n", "'", "$1", "é"])
TEXTS = st.lists(TRICKY | st.characters(codec="utf-8", exclude_characters="\0"), max_size=6).map("".join)
VALUES = {
    "text": TEXTS,
    "bigint": st.integers(-(2**63), 2**63 - 1),
    "float8": st.floats(allow_nan=False, allow_infinity=False),
    "boolean": st.booleans(),
    "bytea": st.binary(max_size=8),
}


@pytest.fixture
def link(database_url):
    made = PostgresqlLink(database_url)
    yield made
    made.close()


@settings(derandomize=True, deadline=None, max_examples=300, suppress_health_check=list(HealthCheck))
@given(data=st.data())
def test_values_and_arrays_come_back_unchanged(link, data):
    kind = data.draw(st.sampled_from(sorted(VALUES)))
    values = data.draw(st.lists(st.none() | VALUES[kind], min_size=1, max_size=5))
    query = Query(text(f"SELECT CAST(:one AS {kind}), CAST(:many AS {kind}[])"), lambda *row: row)
    assert transact(link, Mode.READ, lambda tx: tx.read(query, one=values[0], many=values)) == [(values[0], values)]


@pytest.mark.parametrize("value", ["a\0b", ["a", "b\0c"], [None, "\0"]])
def test_a_nul_is_refused_where_it_would_cut_the_text(link, value):
    query = Query(text("SELECT CAST(:value AS text)"), str)
    with pytest.raises(DataError):
        transact(link, Mode.READ, lambda tx: tx.read(query, value=value))
    assert transact(link, Mode.READ, lambda tx: tx.read(query, value="whole")) == ["whole"]


def test_a_statement_that_an_error_passed_over_runs_next_time_on_the_same_connection(link):
    """This is for `--pgbouncer`, which keeps a list of its own of what was prepared."""
    divide, later = Query(text("SELECT 1 / CAST(:by AS int)"), int), Query(text("SELECT 'later'"), str)

    def both(by):
        return transact(link, Mode.READ, lambda tx: [each.get() for each in (tx.ask(divide, by=by), tx.ask(later))])

    with pytest.raises(DataError):
        both(0)
    connection = link.connection
    assert (both(1), link.connection) == ([[1], ["later"]], connection)


def test_an_answer_that_was_asked_ahead_does_not_wait_for_what_was_sent_later(link, database_url):
    seven, lock = Query(text("SELECT 7"), int), Query(text("SELECT pg_advisory_xact_lock(7)::text"), str)

    def work(tx):
        tx.flush()
        asked = tx.ask(seven)
        tx.send_ahead(answer=True)
        held_up = tx.ask(lock)
        tx.send_ahead()
        answer = asked.get()
        other.close()
        return answer, held_up.get(), tx.round_trips

    with psycopg.connect(database_url, autocommit=True) as other:
        other.execute("SELECT pg_advisory_lock(7)")
        assert transact(link, Mode.READ, work) == ([7], [""], 3)


def test_an_error_in_such_an_answer_leaves_the_connection_fit_for_use(link):
    divide, later = Query(text("SELECT 1 / CAST(:by AS int)"), int), Query(text("SELECT 'later'"), str)

    def work(tx, by):
        tx.flush()
        asked = tx.ask(divide, by=by)
        tx.send_ahead(answer=True)
        after = tx.ask(later)
        tx.send_ahead()
        return asked.get() + after.get()

    with pytest.raises(DataError):
        transact(link, Mode.READ, partial(work, by=0))
    connection = link.connection
    assert (transact(link, Mode.READ, partial(work, by=1)), link.connection) == ([1, "later"], connection)

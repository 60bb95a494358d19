"""The `jobfabric` fixture, as an application's tests use it."""

from datetime import UTC, date, datetime, timedelta

import pytest
from sqlalchemy import create_engine
from sqlalchemy.orm import Session

from jobfabric.admin import AsyncClient, Client, Unreachable, embedded
from jobfabric.workers import Context, JobGroup, Limit, Retry, RunFailed
from tests.integrations.shop import fan_out_async, refuse, shop, sync_customer

office = JobGroup("office")


@office.job(retries=2)
def flaky(ctx: Context, good_from: int) -> int:
    if ctx.attempt < good_from:
        raise Retry("busy", after="1h")
    return ctx.attempt


@office.job(when="at 02:30", zone="Europe/Berlin")
def nightly(ctx: Context, label: str = "default") -> list:
    ctx.enqueue(flaky, {"good_from": 1}, delay="1h", key=str(ctx.business_date))
    return [label, ctx.business_date, ctx.last_success, ctx.previous_open_day()]


def test_enqueues_are_caught_and_asserted_on(jobfabric):
    sync_customer.using(key="k", priority=2).enqueue(customer=7)
    sync_customer.using(key="k").enqueue(customer=8)
    assert jobfabric.assert_enqueued(sync_customer, customer=7).options == {"key": "k", "priority": 2}
    jobfabric.assert_not_enqueued(refuse)
    with pytest.raises(AssertionError, match=r"found 0. Enqueued:\n  shop/sync-customer \{'customer': 7\}"):
        jobfabric.assert_enqueued("shop/sync-customer", customer=8)
    with pytest.raises(AssertionError, match="expected no run"):
        jobfabric.assert_not_enqueued()


def test_replace_debounces(jobfabric):
    jobfabric.load(shop)  # or any imported schedule that is due within the minute would fire
    debounced = sync_customer.using(key="k", replace=True, delay="1m")
    assert debounced.enqueue(1).id == debounced.enqueue(2).id
    jobfabric.advance("1m")
    debounced.enqueue(3)
    assert [(run.params["customer"], run.state) for run in jobfabric.enqueued()] == [(2, "succeeded"), (3, "waiting")]


async def test_no_client_reaches_a_server(jobfabric, tmp_path):
    Client().enqueue("shop/refuse", {"why": "a"}, delay="1m")
    await AsyncClient().enqueue_many([{"job": "other/job"}])
    async with embedded([office], home=tmp_path) as client:
        await client.enqueue("office/flaky", {"good_from": 1})
    assert [run.job for run in jobfabric.enqueued()] == ["shop/refuse", "other/job", "office/flaky"]
    assert list(tmp_path.iterdir()) == []
    with pytest.raises(Unreachable):
        Client().jobs()


def test_runs_go_by_priority_and_a_failure_fails_the_test(jobfabric):
    refuse.enqueue(why="no stock")
    sync_customer.using(priority=1).enqueue(customer=1)
    with pytest.raises(AssertionError, match="shop/refuse ended as failed: no stock"):
        jobfabric.run()
    assert jobfabric.assert_enqueued(sync_customer).state == "succeeded"
    refuse.enqueue(why="again")
    assert [run.state for run in jobfabric.run(check=False)] == ["failed"]


def test_waiting_for_a_result_runs_the_job(jobfabric):
    assert fan_out_async.enqueue().result() == [0, 1, 2]
    with pytest.raises(RunFailed):
        refuse.enqueue(why="no").result()


def test_delays_and_retries_wait_for_the_clock(jobfabric):
    jobfabric.load(office)
    jobfabric.now = datetime(2027, 3, 1, 12, tzinfo=UTC)
    run = flaky.using(delay="10m").enqueue(good_from=3)
    assert jobfabric.run() == []
    jobfabric.advance("2h")
    with pytest.raises(TimeoutError, match="advance"):
        run.result()
    jobfabric.advance(timedelta(minutes=10))
    assert run.result() == 3


def test_moving_the_clock_fires_schedules_on_their_calendars(jobfabric, tmp_path):
    (tmp_path / "jobs.toml").write_text(
        '[calendars.weekdays]\ntype = "include"\nweekdays = ["mon-fri"]\n'
        '[schedules.office-nightly]\ncalendar = "weekdays"\nparams = { label = "file" }\n'
    )
    jobfabric.load(office)
    jobfabric.apply(tmp_path / "jobs.toml")
    jobfabric.now = datetime(2027, 3, 26, tzinfo=UTC)  # a Friday, and the clocks change on Sunday
    runs = jobfabric.advance("4d")
    assert [(run.job, f"{run.at:%d %H:%M}") for run in runs] == [
        ("office/nightly", "26 01:30"),
        ("office/flaky", "26 02:30"),
        ("office/nightly", "29 00:30"),
        ("office/flaky", "29 01:30"),
    ]
    assert runs[2].result == ["file", "2027-03-29", "2027-03-26T01:30:00Z", "2027-03-26"]
    assert runs[2].business_date == date(2027, 3, 29)


def test_what_a_session_rolls_back_is_not_enqueued(jobfabric):
    engine = create_engine("sqlite://")
    with Session(engine) as session:
        job = sync_customer.using(connection=session)
        job.enqueue(1)
        with session.begin_nested():
            job.enqueue(2)
        with session.begin_nested() as savepoint:
            job.enqueue(3)
            savepoint.rollback()
        session.commit()
        with session.begin_nested():
            job.enqueue(4)
        session.rollback()
        job.enqueue(5)
    assert [run.params["customer"] for run in jobfabric.enqueued()] == [1, 2]


batch = JobGroup("batch")
FLOW = """
[schedules]
load = { job = "batch/step", when = "at 17:00", zone = "UTC", signals = ["file"] }
value = { job = "batch/step", after = ["load"], params = { fails_on = 2 } }
pay = { job = "batch/step", after = ["value"], approval = true }
unwind = { job = "batch/step", after_failure = ["value", "pay"] }
report = { job = "batch/step", when = "at 09:00", zone = "UTC", after = ["load"] }
"""


@batch.job
def step(ctx: Context, fails_on: int = 0) -> list:
    assert ctx.business_date.day != fails_on
    return [ctx.business_date.day, {name: result[0] for name, result in ctx.results.items()}]


@batch.job(limits=[Limit(rate="1/m", per="customer")])
def call(customer: int) -> None: ...


def test_a_flow_waits_for_its_steps_signals_and_approvals(jobfabric, tmp_path):
    def states(day):
        return {run.schedule: run.state for run in jobfabric.enqueued() if run.business_date.day == day}

    (tmp_path / "flow.toml").write_text(FLOW)
    jobfabric.now = datetime(2027, 3, 1, 12, tzinfo=UTC)
    jobfabric.load(batch)
    jobfabric.apply(tmp_path / "flow.toml")
    assert jobfabric.advance("1d") == []
    jobfabric.signal("file", "2027-03-01")
    results = {run.schedule: run.result for run in jobfabric.run()}
    assert results == {"load": [1, {}], "value": [1, {"load": 1}], "report": [2, {"load": 1}]}
    jobfabric.approve(next(run for run in jobfabric.enqueued() if run.schedule == "pay"))
    jobfabric.run()
    assert states(1) == {"load": "succeeded", "value": "succeeded", "pay": "succeeded", "unwind": "skipped"}

    jobfabric.signal("file", date(2027, 3, 2))
    jobfabric.advance("6h", check=False)
    assert [states(2)[name] for name in ("value", "pay", "unwind")] == ["failed", "waiting", "succeeded"]


def test_rates_hold_when_it_is_paced(jobfabric):
    jobfabric.load(batch)
    jobfabric.paced = True
    for customer in (7, 7, 7, 8):
        call.enqueue(customer=customer)
    rounds = jobfabric.run(), jobfabric.advance("59s"), jobfabric.advance("2s"), jobfabric.advance("1h")
    assert [[run.params["customer"] for run in each] for each in rounds] == [[7, 8], [], [7], [7]]

"""A narrowed token reaches its own, and has no way round to the rest."""

import random
import re

import pytest
from sqlalchemy import select

from jobfabric.admin import ApiError
from jobfabric.scheduler.rules.scope import Scope
from jobfabric.scheduler.store import runs, scoping, tables
from tests.support import eventually

GREET, PAY = "shop/greet", "shop/crash"
LATER = {"when": "once 2099-01-05"}


@pytest.fixture
def narrowed(fabric, client):
    return lambda name, role, **rights: fabric.client_with(client.create_token(name, role, **rights)["token"])


@pytest.fixture
def portal(client, narrowed):
    """An admin of the customers' greetings, beside schedules that miss one of its patterns."""
    schedules = {"customer-1": GREET, "customer-pay": PAY, "payroll": GREET}
    client.apply({"schedules": {name: {"job": job, **LATER} for name, job in schedules.items()}}, source="ours")
    return narrowed("portal", "admin", jobs=[GREET], schedules=["customer-*"])


def refused(call, *args, **options):
    with pytest.raises(ApiError) as caught:
        call(*args, **options)
    return caught.value.status


def names(found):
    return [each["name"] for each in found]


def test_an_enqueuer_enqueues_its_jobs_and_reads_only_its_runs(client, narrowed):
    web, other = (narrowed(name, "enqueuer", jobs=["shop/gr*"]) for name in ("web", "web-2"))
    own, theirs = web.enqueue(GREET), [each.enqueue(GREET, {"name": "secret"}) for each in (other, client)]
    assert web.wait(own, 30)["result"] == "hello world" and web.logs(own)
    assert [run["id"] for run in web.runs()] == [own] and web.runs(params={"name": "secret"}) == []
    assert web.count_runs()["total"] == 1
    assert {refused(call, each) for call in (web.run, web.logs, web.children) for each in theirs} == {404}
    assert refused(web.enqueue, PAY) == refused(web.enqueue_many, [{"job": GREET}, {"job": PAY}]) == 403
    assert len(client.runs()) == 3

    client.revoke_token("web")
    assert narrowed("web", "enqueuer").run(own), "a token that is renewed under its name keeps its runs"


def test_the_hint_for_a_misspelt_job_names_none_beyond_reach(narrowed):
    operator = narrowed("ops", "operator", jobs=["shop/*x"])
    for call in operator.pause_job, operator.resume_job, operator.job, operator.queue, operator.enqueue:
        with pytest.raises(ApiError, match="there is no job") as caught:
            call("shop/crashx")
        assert "did you mean" not in str(caught.value)


def test_keys_and_after_give_an_enqueuer_nothing_of_other_runs(client, narrowed):
    web = narrowed("web", "enqueuer")
    theirs = client.enqueue(GREET, {"name": "secret"}, key="7", delay="1h")
    assert web.enqueue(GREET, key="7") == theirs and refused(web.run, theirs) == 404
    assert refused(web.enqueue, GREET, after=[theirs]) == 409
    assert refused(web.enqueue_many, [{"job": GREET, "key": "7"}, {"job": GREET, "after": [theirs]}]) == 409

    own = web.enqueue(GREET, {"name": "mine"}, key="7", replace=True, delay="1h")
    assert own != theirs and client.run(theirs)["params"] == {"name": "secret"}
    assert web.enqueue(GREET, {"name": "newer"}, key="7", replace=True) == own
    assert web.wait(web.enqueue(GREET, after=[own]), 30)["state"] == "succeeded"


def test_a_narrowed_token_sees_and_steers_only_its_schedules_and_their_runs(client, portal, narrowed):
    made = {name: client.wait(client.run_now(name)["id"], 30)["id"] for name in ("customer-1", "payroll")}
    made["customer-pay"] = client.run_now("customer-pay")["id"]
    assert names(portal.schedules()) == list(portal.export()["schedules"]) == ["customer-1"]
    assert names(portal.jobs()) == [GREET] and [run["id"] for run in portal.runs()] == [made["customer-1"]]
    assert {event["schedule"] for event in portal.event_page(after=0)["items"]} == {"customer-1"}
    for name in ("customer-pay", "payroll"):
        for call in (portal.schedule, portal.why, portal.pause, portal.run_now, portal.delete_schedule, portal.flow):
            assert refused(call, name) in (403, 404)
        assert {refused(call, made[name]) for call in (portal.run, portal.retry, portal.stop)} == {404}
    assert portal.pause_all()["changed"] == ["customer-1"]
    assert portal.enqueue(GREET) and refused(narrowed("only", "operator", schedules=["*"]).enqueue, GREET) == 403

    client.rename_schedule("customer-1", "vip")
    assert refused(portal.run, made["customer-1"]) == 404 and not portal.runs(trigger="manual")


def test_nothing_that_a_narrowed_token_can_read_tells_of_the_rest(client, browser):
    """Goes through the served routes, so a new one that claims to narrow its answer is checked too."""
    client.create_schedule("confidential", {"job": PAY, "when": "every 1h"})
    client.create_schedule("customer-confidential", {"job": PAY, "when": "every 1h"})
    client.enqueue(PAY, delay="1h", key="confidential")
    run_id = client.wait(client.run_now("confidential")["id"], 30)["id"]
    client.count_bulk("retry", schedule="confidential")
    paths = [path for path, methods in browser.get("openapi.json").json()["paths"].items() if "get" in methods]
    addresses = {re.sub(r"{\w+}", name, path) for path in paths for name in ("confidential", run_id, PAY)}
    queries = [{}, {"after": 0}, {"schedule": "customer-confidentia"}, {"job": PAY}, {"search": "conf"}]
    for role, rights in [("admin", {"jobs": [GREET]}), ("viewer", {"schedules": ["x*"]}), ("enqueuer", {})]:
        browser.headers["Authorization"] = f"Bearer {client.create_token(role, role, **rights)['token']}"
        for address in sorted(addresses):
            for query in [{}] if address not in paths else queries:
                answer = browser.get(browser.base_url.join(address), params=query)
                if address in paths:
                    assert "confidential" not in answer.text, (role, address, query)
                else:
                    assert answer.is_client_error or (role == "viewer" and "/jobs/" in address), (role, address)


def test_no_change_of_definitions_leaves_the_scope(client, portal):
    portal.create_schedule("customer-2", {"job": GREET, "after": "customer-1"})
    portal.rename_schedule("customer-1", "customer-one")
    before = client.export()
    for call, *arguments in [
        (portal.create_schedule, "staff", {"job": GREET}),
        (portal.create_schedule, "customer-3", {"job": PAY}),
        (portal.create_schedule, "customer-3", {"job": GREET, "after": "payroll"}),
        (portal.edit_schedule, "customer-2", {"job": PAY}),
        (portal.edit_schedule, "customer-2", {"after_failure": "customer-pay"}),
        (portal.rename_schedule, "customer-2", "staff"),
        (portal.apply, {"schedules": {"customer-pay": {"job": GREET}}}),
        (portal.apply, {"schedules": {"payroll": {"job": GREET, **LATER}}}),
        (portal.apply, {"schedules": {"customer-3": {"job": GREET, "renamed_from": "payroll"}}}),
        (portal.apply, {"schedules": {"customer-3": {"job": GREET, "renamed_from": "customer-pay"}}}),
        (portal.apply, {"calendars": {"days": {"type": "exclude"}}}),
    ]:
        assert refused(call, *arguments) == 403, arguments
    assert client.export() == before

    # Neither under an edit that hides it, nor by dropping such an edit.
    client.edit_schedule("customer-pay", {"job": GREET})
    assert refused(portal.reset_schedule, "customer-pay") == 403
    client.reset_schedule("customer-pay")
    portal.delete_schedule("customer-2")
    portal.apply({"schedules": {"customer-4": {"job": GREET}}}, source="ours", prune=True)
    assert names(client.schedules()) == ["customer-4", "customer-pay", "payroll", "shop-stocktake"]


def test_what_carries_a_flow_needs_all_its_steps(client, portal):
    client.edit_schedule("customer-1", {"when": "at 03:00", "signals": "bank"})
    assert portal.flow("customer-1") and portal.backfill("customer-1", "3d", "1d", dry_run=True)["runs"]
    client.create_schedule("payout", {"job": PAY, "after": "customer-1", "signals": "bank"})
    assert portal.flows() == []
    for call, *arguments in [
        (portal.flow, "customer-1"),
        (portal.backfill, "customer-1", "3d", "1d"),
        (portal.rerun_flow, "customer-1", "2027-01-01"),
        (portal.rename_schedule, "customer-1", "customer-one"),
        (portal.signal, "bank", "2027-01-01"),
    ]:
        assert refused(call, *arguments) == 403, arguments


def test_descendants_beyond_the_scope_are_neither_shown_nor_steered(client, narrowed):
    operator = narrowed("fans", "operator", jobs=["shop/fan-out"])
    parent = operator.wait(operator.enqueue("shop/fan-out"), 30)["id"]
    assert eventually(lambda: client.children(parent)) and operator.children(parent) == []
    assert refused(operator.retry, parent, descendants=True) == refused(operator.stop, parent, descendants=True) == 403


def test_approving_is_a_right_of_its_own(client, portal, narrowed):
    client.edit_schedule("customer-1", {"approval": True})
    operator, controller = narrowed("op", "operator"), narrowed("controller", "viewer", approves=True)
    elsewhere = narrowed("elsewhere", "viewer", approves=True, schedules=["payroll"])
    first = operator.run_now("customer-1")["id"]
    assert refused(operator.approve, first) == refused(portal.approve, first) == 403
    assert refused(elsewhere.approve, first) == 404
    assert refused(portal.edit_schedule, "customer-1", {"approval": False}) == 403
    operator.stop(first)
    assert refused(operator.resolve, first, "succeeded") == 403

    second = operator.run_now("customer-1")["id"]
    eventually(lambda: client.run(second)["waiting_for"] == "approval")
    controller.approve(second)
    assert client.wait(second, 30)["state"] == "succeeded"
    assert client.audit(action="run.approve")[0]["actor"] == "controller"


def test_bad_rights_and_names_are_refused_and_doubtful_ones_warned_of(client):
    for name, role, rights in [
        ("a", "viewer", {"jobs": ["shop"]}),
        ("a", "viewer", {"jobs": [""]}),
        ("a", "viewer", {"schedules": ["a b"]}),
        ("a", "viewer", {"schedules": ["x"] * 101}),
        ("a", "enqueuer", {"approves": True}),
        ("scheduler", "viewer", {}),
        ("outbox", "enqueuer", {}),
    ]:
        assert refused(client.create_token, name, role, **rights) == 422, rights
    assert "any job" in client.create_token("a", "admin", schedules=["c-*"])["warnings"][0]["message"]
    assert "shop/greet" in client.create_token("b", "enqueuer", jobs=["shop/gret"])["warnings"][0]["message"]
    expiries = [
        client.create_token(f"e{n}", "viewer", expires=text) for n, text in enumerate(("never", "1y", "30 days"))
    ]
    assert expiries[0]["expires_at"] is None and expiries[1]["expires_at"] > expiries[2]["expires_at"]


def test_a_scope_means_the_same_in_python_and_in_sql(fabric, tenant, client, narrowed):
    client.apply({"schedules": {name: {"job": GREET} for name in ("a_b", "a-b", "ab")}})
    ids = [client.run_now(name)["id"] for name in ("a_b", "a-b", "ab")]
    ids += [each.enqueue(job, delay="1h") for each in (client, narrowed("ad", "enqueuer")) for job in (GREET, PAY)]
    choose = random.Random(18).sample

    def compare(tx):
        found, c = runs.find(tx, tenant, ids).values(), tables.runs.c
        for n in range(60):
            jobs, schedules = ["*", "shop/g*", "*a*h", PAY, "shop/_reet"], ["*", "a_b", "a*b", "*-*", "b"]
            scope = Scope(tuple(choose(jobs, n % 3)), tuple(choose(schedules, n % 2)), choose([None, None, "ad"], 1)[0])
            query = select(c.id).where(c.tenant == tenant, *scoping.of_runs(scope, tables.runs))
            assert set(tx.values(query)) == {run.id for run in found if scope.has_run(run)}, scope

    fabric.call(fabric.scheduler.database.read(compare))

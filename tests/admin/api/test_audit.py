"""The audit trail tells what held before and after each change."""

from jobfabric.admin.wording import differences

CRASH = {"job": "shop/crash", "when": "at 09:00"}


def latest(client):
    entry = client.audit(limit=1)[0]
    return differences(entry["before"], entry["after"])


def test_a_default_is_kept_as_the_old_value_and_as_the_new(client):
    client.create_schedule("crash", CRASH)
    client.edit_schedule("crash", {"retry_delay": "5m", "retries": 5, "keep_runs": 9})
    assert sorted(latest(client)) == [
        ("keep_runs", "none (default)", "9"),
        ("retries", "0 (default)", "5"),
        ("retry_delay", "1h (default)", "5m"),
    ]
    client.reset_schedule("crash", ["retry_delay"])
    assert latest(client) == [("retry_delay", "5m", "1h (default)")]
    client.edit_schedule("shop-stocktake", {"params": {"shelves": 4}})
    assert latest(client) == [("params.shelves", "3 (default)", "4")]


def test_a_change_that_an_edit_hides_is_credited_to_whoever_made_it(client):
    client.apply({"schedules": {"crash": CRASH}})
    client.edit_schedule("crash", {"when": "at 10:00"})
    client.apply({"schedules": {"crash": CRASH | {"when": "at 11:00"}}})
    assert latest(client) == [("when (overridden, so not in force)", "at 09:00", "at 11:00")]
    client.edit_schedule("crash", {"when": "at 11:00"})
    client.reset_schedule("crash")
    assert latest(client) == [("when", "at 11:00 (edited)", "at 11:00 (from the definition)")]


def test_filters_take_any_case_patterns_and_times_and_follow_a_schedule_to_its_runs(client):
    for name in ("pay", "pay_2", "pay-2"):
        client.create_schedule(name, {"job": "shop/greet"})
    run = client.wait(client.run_now("pay")["id"])
    client.retry(run["id"])
    client.rename_schedule("pay", "wages")

    def found(**filters):
        return [(each["action"], each["subject"]) for each in client.audit(**filters)]

    trail = [("run.retry", run["id"]), ("schedule.run", "pay"), ("schedule.create", "pay")]
    assert found(subject="Wages") == [("schedule.rename", "wages"), *trail]
    assert found(subject=run["id"]) == found(actor="ADA", action="Run.*") == trail[:1]
    assert found(subject="*y_*") == [("schedule.create", "pay_2")]
    retried = client.audit(action="run.retry")[0]["at"]
    assert found(subject="pay", since="1h", until=retried[:10]) == trail
    assert found(subject="pay", until="2020-01-01") == found(since="2999-01-01") == []
    assert trail[2] not in found(since=retried)


def test_a_pause_that_is_replaced_or_ended_is_kept_and_can_be_spared(client, http):
    client.create_schedule("crash", CRASH)
    client.pause("crash", note="audit")
    refusal = http.post("schedules/crash/pause", json={"until": "10m", "replace": False})
    assert refusal.status_code == 409 and "ada has paused it already: audit" in refusal.text
    client.pause("crash", note="done soon", until="2099-01-01")
    assert latest(client) == [("note", "audit", "done soon"), ("until", "none", "2099-01-01T00:00:00Z")]
    client.pause_job("shop/crash", note="audit")
    assert http.post("jobs/shop/crash/pause", json={"until": "10m", "replace": False}).status_code == 409
    client.resume("crash")
    assert ("note", "done soon", "") in latest(client)

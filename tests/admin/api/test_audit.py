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

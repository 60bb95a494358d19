"""One fabric lives through a few days of March 2027, with no worker, and is then asked about them."""

from datetime import datetime

import pytest
from sqlalchemy import text

from tests.support import eventually
from tests.support.fabric import Clock

BERLIN = {"job": "shop/greet", "zone": "Europe/Berlin"}
NIGHTLY = BERLIN | {"when": "at 02:00"}
DEFINITIONS = {
    "calendars": {"weekdays": {"type": "exclude", "weekdays": ["sat", "sun"]}},
    "schedules": {
        "nightly": NIGHTLY | {"calendar": "weekdays", "from": "2027-03-02", "to": "2027-12-31"},
        "moving": NIGHTLY | {"calendar": "weekdays", "on_closed_day": "next"},
        "early": BERLIN | {"when": "at 02:30"},
        "patient": NIGHTLY | {"catch_up": "all"},
        "manual": BERLIN,
        **dict.fromkeys(["frozen", "off", "retimed", "old"], NIGHTLY),
    },
}


@pytest.fixture(scope="module")
def march(open_fabric):
    clock = Clock(datetime.fromisoformat("2027-03-01T12:00Z").timestamp())
    with open_fabric(clock=clock) as fabric:
        client = fabric.client_with(fabric.new_token("ada", "admin"))
        client.apply(DEFINITIONS)
        client.pause("frozen", note="year end")
        client.edit_schedule("off", {"enabled": False})

        clock.set(datetime.fromisoformat("2027-03-05T12:00Z").timestamp())
        client.resume("frozen")
        client.edit_schedule("off", {"enabled": True})
        client.edit_schedule("retimed", {"when": "at 04:00"})
        client.pause("off", until="2027-03-10")
        eventually(lambda: client.runs(schedule="nightly") and client.runs(schedule="old"))

        def prune(turn):
            turn.tx.execute(text("DELETE FROM runs WHERE schedule = 'old'"))
            turn.tx.execute(text(f"UPDATE plans SET pruned_through = {turn.now} WHERE name = 'old'"))

        fabric.call(fabric.scheduler.act(prune))
        yield client


@pytest.mark.parametrize(
    ("name", "at", "verdict", "words"),
    [
        ("nightly", "2027-02-26 02:00", "not_created", "did not exist then, and was created at 2027-03-01 13:00"),
        ("nightly", "2027-03-02 02:00", "missed", "missed its firing at 2027-03-02 02:00 CET"),
        ("nightly", "2027-03-04 02:00", "missed", "3 firings from 2027-03-02T01:00:00Z to 2027-03-04T01:00:00Z"),
        ("nightly", "2027-02-26", "not_created", "did not run at any time on 2027-02-26: it did not exist then"),
        ("early", "2027-03-01", "no_firing", "at any time on 2027-03-01; the nearest is at 2027-03-02 02:30 CET."),
        ("nightly", "2027-03-03", "missed", "missed its firing at 2027-03-03 02:00 CET"),
        ("nightly", "2027-03-05", "waiting", "2027-03-05 02:00 CET"),
        ("nightly", "2027-03-06", "closed_day", "excludes it by weekdays (Saturday)"),
        ("frozen", "2027-03-03", "paused", "did not run at 2027-03-03 02:00 CET"),
        ("retimed", "2027-03-06", "upcoming", "2027-03-06 04:00 CET"),
        ("nightly", "02:00", "waiting", "2027-03-05 02:00 CET"),
        ("nightly", None, "waiting", "2027-03-05 02:00 CET"),
        ("nightly", "2027-03-03 14:00", "no_firing", "nearest are at 2027-03-03 02:00 CET and 2027-03-04 02:00 CET"),
        ("nightly", "2027-03-06 02:00", "closed_day", "calendar 'weekdays' excludes it by weekdays (Saturday)"),
        ("nightly", "2027-03-01 23:00", "outside_span", "before its first day, 2027-03-02"),
        ("nightly", "2028-01-03 02:00", "outside_span", "after its last day, 2027-12-31"),
        ("nightly", "2027-03-08 02:00", "upcoming", "but no live worker offers shop/greet"),
        ("moving", "2027-03-06 02:00", "moved", "so the firing moves to 2027-03-08"),
        ("early", "2027-03-28 02:30", "upcoming", "03:00 CEST (moved from 02:30, which the clocks skip"),
        ("early", "2027-10-31T02:30:00+01:00", "moved", "fires only the first time, at 2027-10-31 02:30 CEST"),
        ("patient", "2027-03-03 02:00", "waiting", "is waiting: no live worker offers shop/greet"),
        ("frozen", "2027-03-03 02:00", "paused", "paused by ada: year end"),
        ("frozen", None, "paused", "did not run at 2027-03-05 02:00 CET"),
        ("off", "2027-03-03 02:00", "disabled", "it was disabled by ada at 2027-03-01 13:00"),
        ("off", "2027-03-08 02:00", "paused", "will not run"),
        ("off", "2027-03-11 02:00", "upcoming", "is due at"),
        ("retimed", "2027-03-03 02:00", "missed", "missed its firing"),
        ("retimed", "2027-03-03 04:00", "no_firing", "nearest are at 2027-03-03 02:00 CET"),
        ("retimed", None, "waiting", "2027-03-05 02:00 CET"),
        ("old", "2027-03-03 02:00", "pruned", "no longer kept"),
        ("manual", None, "no_firing", "runs only when someone runs it"),
    ],
)
def test_the_answer_goes_by_what_held_then(march, name, at, verdict, words):
    answer = march.why(name, at)
    assert words in answer["sentence"]
    assert answer["verdict"] == verdict


def test_a_firing_that_ran_or_was_skipped(client):
    every = {"when": "every 1s"}
    client.apply({"schedules": {"till": every | {"job": "shop/crash"}, "slow": every | {"job": "shop/hold"}}})
    skipped = eventually(lambda: client.runs(schedule="slow", state="skipped"))[0]
    failed = eventually(lambda: client.runs(schedule="till", state="failed"))[0]
    client.pause_all()
    (running,) = client.runs(schedule="slow", state=["starting", "running"])

    def why(run):
        answer = client.why(run["schedule"], run["planned_at"])
        assert answer["run"]["id"] == run["id"]
        return answer["verdict"], answer["sentence"]

    assert why(failed)[0] == "ran" and why(failed)[1].endswith("and failed: ValueError: the till is empty.")
    assert why(skipped)[0] == "skipped" and f"run {running['id']} was still unfinished" in why(skipped)[1]
    assert why(running)[0] == "running"
    client.stop(running["id"])

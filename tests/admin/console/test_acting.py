"""Steering schedules, runs and flows, in Chromium."""

import re

import pytest
from playwright.sync_api import expect

from tests.admin.console.browsing import SETTLE, field, follow, kept_in_the_dark, press, refresh
from tests.support.waiting import eventually

pytestmark = pytest.mark.xdist_group("console-browser")


def test_pause_ask_why_backfill_and_delete(page, client):
    client.create_schedule("settle", SETTLE)
    page.goto("/schedules/settle")
    press(page, "Pause")
    field(page, "Note").fill("bank holiday")
    press(page, "Pause it")
    expect(page.locator("#summary .notice")).to_contain_text("bank holiday")
    press(page, "Resume")
    expect(page.locator("#summary .badge")).to_have_text("Scheduled")

    page.get_by_label("The time to ask about").fill("2021-03-01 18:30")
    press(page, "Ask")
    expect(page.locator("#why")).to_have_text(client.why("settle", "2021-03-01 18:30")["sentence"])

    press(page, "Backfill")
    dialog = page.get_by_role("dialog")
    field(dialog, "From").fill("2021-01-01")
    field(dialog, "To").fill("2022-03-01")
    make = dialog.get_by_role("button", name="Make the runs")
    expect(make).to_be_disabled()
    press(page, "Count")
    expect(dialog).to_contain_text("This would make 2 runs.")
    field(dialog, "To").fill("2020-01-01")
    expect(make).to_be_disabled()
    press(page, "Count")
    expect(dialog).to_contain_text("swap From and To")
    expect(dialog.locator("output")).to_be_empty()
    field(dialog, "To").fill("2022-03-01")
    press(page, "Count")
    expect(dialog).to_contain_text("settle@20220301T183000Z")
    assert client.runs() == []
    make.click()
    expect(dialog).to_contain_text("Made 2 runs.")
    expect(dialog.get_by_role("button")).to_have_text(["Close"])
    page.keyboard.press("Escape")

    press(page, "Delete")
    press(page, "Delete it")
    expect(page).to_have_url("/schedules")
    assert [schedule["name"] for schedule in client.schedules()] == ["shop-count-stock"]


def test_follow_a_run_stop_it_and_retry_it(page, client, tmp_path):
    run = client.run_now("shop-count-stock", {"gate": str(tmp_path / "gate")})
    page.goto(f"/runs/{run['id']}")
    expect(page.get_by_role("log")).to_contain_text("first shelf")
    expect(page.get_by_role("progressbar")).to_have_attribute("value", "0.5")
    expect(page.get_by_role("log")).not_to_contain_text("second shelf")
    (tmp_path / "gate").touch()
    expect(page.get_by_role("log")).to_contain_text("second shelf")

    press(page, "Stop")
    press(page, "Stop it")
    expect(page.locator("#summary .badge")).to_have_text("Stopped")
    press(page, "Retry")
    press(page, "Run it again")
    expect(page.get_by_role("log")).to_contain_text("Attempt 2")
    client.stop(run["id"])


def test_dismissing_spares_a_run_that_fails_while_the_dialog_is_open(page, client):
    def fail():
        run_id = client.enqueue("shop/settle", {"account": "main", "decline": True})
        return run_id, eventually(lambda: client.run(run_id)["alert"])

    _, alert = fail()
    page.goto("/inbox")
    press(page, "Dismiss all")
    later, _ = fail()
    refresh(page)
    expect(page.locator("#alerts").get_by_role("link", name="See the runs")).to_be_attached()
    press(page, "Dismiss them")
    expect(page.locator(".toast")).to_contain_text("settled 1 run")
    assert [run["id"] for run in client.alert_runs(alert)] == [later]


def test_resolve_a_lost_run(page, client):
    client.enqueue_many([{"job": "shop/share"}] * 3)  # one more than the worker has processes
    lost = eventually(lambda: client.runs(state="lost"))
    page.goto(f"/runs/{lost[0]['id']}")
    press(page, "Resolve")
    field(page, "Outcome").select_option("The work was done")
    press(page, "Record it")
    expect(page.locator("#summary .badge")).to_have_text("Succeeded")


def test_a_flow_is_steered_from_its_page(page, client):
    steps = {
        "load": SETTLE | {"signals": "bank-file"},
        "value": {"after": "load"},
        "risk": {"after": "load", "params": {"account": "main", "decline": True}},
        "pay": {"after": ["load", "value", "risk"], "approval": True},
        "unwind": {"after_failure": ["value", "risk"]},
    }
    client.apply({"schedules": {name: SETTLE | {"when": []} | keys for name, keys in steps.items()}})
    page.goto("/flows")
    follow(page, "load")
    field(page, "Business date").fill("2020-03-01")
    expect(page.locator("#summary")).to_contain_text("Nothing is on record for the business date 2020-03-01")
    press(page, "Run this date")
    press(page, "Run it")
    expect(page.locator("dialog[open] output")).to_contain_text("Made 4 runs.")
    press(page, "Close")
    expect(page.locator(".graph [data-key=load]")).to_contain_text("Waits for signal")
    assert page.locator(".graph .link").count() == 7
    press(page, "Give bank-file")
    press(page, "Give it")
    expect(page.get_by_role("link", name="unwind, 2020-03-01: Succeeded")).to_be_visible()

    client.edit_schedule("risk", {"params": {"decline": False}})
    press(page, "Rerun load")
    press(page, "Rerun it")
    press(page, "Close")
    press(page, "Approve pay")
    field(page, "Note").fill("checked")
    press(page, "Approve it")
    expect(page.locator("#summary .badge")).to_have_text("Succeeded")
    assert client.audit(action="run.approve")[0]["after"] == "approved by ada: checked"


def test_running_now_and_pausing_displace_nothing_unseen(page, client):
    client.create_schedule("count", {"job": "shop/count-stock", "overlap": "replace", "params": {"gate": "/"}})
    page.goto("/schedules/count")
    with kept_in_the_dark(page, "/schedules/count"):
        press(page, "Pause")
        client.pause("count", note="stocktaking")
        field(page, "Until").fill("10m")
        press(page, "Pause it")
        expect(page.get_by_role("dialog")).to_contain_text("has paused it already: stocktaking")
        assert client.schedule("count")["pause"]["until"] is None
        press(page, "Cancel")
        client.resume("count")

        press(page, "Run now")
        first = client.run_now("count")["id"]
        press(page, "Start the run")
        expect(page.get_by_role("dialog")).to_contain_text(f"it would stop run {first}")
    expect(page.get_by_role("dialog")).to_contain_text(f"This stops and replaces {first}")
    press(page, "Start the run")
    page.wait_for_url("/runs/*")
    assert client.wait(first)["state"] == "stopped"
    client.stop(client.runs(limit=1)[0]["id"])


def test_a_bad_parameter_of_one_run_is_told_at_its_field(page, client):
    client.create_schedule("settle", SETTLE)
    page.goto("/schedules/settle")
    press(page, "Run now")
    page.get_by_text("Other parameters for this run").click()
    field(page, "limit").fill("0")
    press(page, "Start the run")
    expect(field(page, "limit")).to_have_accessible_description(re.compile("minimum"))
    expect(field(page, "limit")).to_be_focused()

"""Editing schedules, in Chromium."""

import re
from datetime import UTC, datetime, timedelta

import pytest
from playwright.sync_api import expect

from tests.admin.console.browsing import SETTLE, field, press, refresh, save

pytestmark = pytest.mark.xdist_group("console-browser")


def test_an_empty_field_means_the_default(page, client):
    page.goto("/schedules/shop-count-stock")
    expect(field(page, "When")).to_have_value("")
    expect(field(page, "When")).to_have_attribute("placeholder", "yearly in january on 1 at 02:00")
    field(page, "When").press("ArrowRight")
    field(page, "When").press("Enter")
    page.keyboard.type("yearly in july on 1 at 02:00")
    expect(page.locator("#preview")).to_contain_text("1 Jul")
    page.get_by_label("Enabled").uncheck()
    save(page)
    both = ["yearly in january on 1 at 02:00", "yearly in july on 1 at 02:00"]
    assert client.schedule("shop-count-stock")["edit"] == {"when": both, "enabled": False}

    field(page, "When").clear()
    save(page)
    assert client.schedule("shop-count-stock")["edit"] == {"enabled": False}
    press(page, "Reset edits")
    press(page, "Drop the edits")
    expect(page.get_by_label("Enabled")).to_be_checked()


def test_parameters_keep_their_types(page, client):
    client.create_schedule("settle", SETTLE)
    page.goto("/schedules/settle/configuration")
    report = page.locator("section", has=page.get_by_role("heading", name="Report"))
    expect(report.locator("label")).to_have_text(["format", "readers", "password"])
    field(page, "limit").fill("0")
    press(page, "Save changes")
    expect(field(page, "limit")).to_have_accessible_description(re.compile("minimum"))

    field(page, "limit").fill("9007199254740993")
    field(page, "account").fill('""')
    field(page, "format").select_option("pdf")
    field(page, "readers").fill('["ada", "bo"]')
    page.get_by_text("Limits and retries").click()
    field(page, "Retries").fill("2")
    save(page)
    params = {"account": "", "limit": 9007199254740993, "format": "pdf", "readers": ["ada", "bo"]}
    assert client.schedule("settle")["edit"] == {"params": params, "retries": 2}

    field(page, "account").clear()
    save(page)
    assert client.schedule("settle")["params"] == params | {"account": "main"}


def test_a_concurrent_edit_is_reported_and_not_overwritten(page, client):
    client.create_schedule("settle", SETTLE)
    page.goto("/schedules/settle")
    field(page, "Zone").fill("Europe/Paris")
    client.edit_schedule("settle", {"zone": "America/Lima", "description": "Edited elsewhere"})
    refresh(page)
    expect(page.locator("#summary")).to_contain_text("Edited elsewhere")
    expect(field(page, "Zone")).to_be_focused()
    press(page, "Save changes")
    expect(page.get_by_text("Someone else changed this")).to_be_visible()
    expect(field(page, "Zone")).to_have_value("Europe/Paris")
    assert client.schedule("settle")["zone"] == "America/Lima"


def test_a_form_says_what_becomes_of_a_period_before_and_after_saving(page, client):
    payday = datetime.now(UTC).date() + timedelta(days=3)
    client.create_calendar("days", {"type": "include", "dates": [payday]})
    client.create_schedule("settle", SETTLE | {"when": "at 09:00", "calendar": "days"})
    run = client.run_now("settle", date=payday)["id"]
    page.goto("/schedules/settle")
    field(page, "When").fill("at 15:00")
    expect(page.locator("#definition .periods")).to_contain_text(f"has had its run ({run})")
    save(page)
    expect(page.locator("#periods")).to_contain_text("15:00 UTC will be skipped")
    expect(page.locator("#periods")).to_be_in_viewport()
    expect(page.locator("#preview")).to_contain_text("15:00 will be skipped")
    with page.expect_event("load"):
        press(page, "Run again all the same")
    expect(page.locator("#periods")).to_contain_text("will run again")
    assert client.schedule("settle")["next_at"] == f"{payday}T15:00:00Z"

    press(page, "Rename")
    field(page, "Name").fill("pay")
    press(page, "Rename it")
    expect(page.get_by_role("heading", level=1)).to_have_text("pay")

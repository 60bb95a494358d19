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
    client.apply({"schedules": {"settle": SETTLE}})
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
    expect(page.get_by_text("yours cannot be saved")).to_be_visible()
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


def test_a_schedule_made_by_hand_keeps_its_digits_and_can_lose_values_and_change_its_job(page, client):
    page.goto("/new/schedule?job=shop/pay")
    field(page, "Name").fill("Pay")
    field(page, "amount").fill("12345678901234567.10")
    field(page, "fees").fill("[2500.10, 0.5]")
    field(page, "Job").fill("shop/pa")
    expect(field(page, "amount")).to_have_count(0)
    field(page, "Job").fill("shop/pay")
    expect(field(page, "amount")).to_have_value("12345678901234567.10")
    press(page, "Create schedule")
    expect(field(page, "Name")).to_have_accessible_description(re.compile("is no schedule name"))
    field(page, "Name").fill("pay")
    press(page, "Create schedule")
    page.wait_for_url("/schedules/pay")
    assert client.wait(client.run_now("pay")["id"])["result"] == ["12345678901234567.10", "2500.10", "0.5", "10"]

    page.goto("/schedules/pay/configuration")
    expect(page.locator("[data-key=retries] .tag")).to_have_text("from the job")
    expect(page.get_by_text("from the definition")).to_have_count(0)
    field(page, "fees").clear()
    field(page, "cap").fill('""')
    save(page)
    assert client.schedule("pay")["params"] == {"amount": "12345678901234567.10", "cap": None}

    field(page, "Job").fill("shop/settle")
    expect(page.get_by_role("heading", name="Not declared by the job")).to_be_visible()
    field(page, "amount").clear()
    field(page, "cap").clear()
    field(page, "account").fill("main")
    save(page)
    assert (client.schedule("pay")["job"], client.schedule("pay")["params"]) == ("shop/settle", {"account": "main"})


def test_a_schedule_from_a_file_names_it_and_says_what_a_reset_or_a_delete_does(page, client):
    client.apply({"schedules": {"settle": SETTLE | {"keep_runs": 5, "jitter": "1m"}}}, source="shop.toml")
    client.edit_schedule("settle", {"enabled": False})
    page.goto("/schedules/settle/configuration")
    expect(page.locator("#summary")).to_contain_text("Defined in shop.toml")
    field(page, "Keep runs").fill('""')
    save(page)
    assert "keep_runs" not in client.schedule("settle")

    field(page, "limit").fill("7")
    press(page, "Reset edits")
    expect(page.get_by_role("dialog")).to_contain_text(re.compile(r"keep_runs:\s+none\s+→\s+5"))
    expect(page.get_by_role("dialog").get_by_text("not saved will be lost")).to_be_visible()
    with page.expect_event("load"):
        press(page, "Drop the edits")
    assert client.schedule("settle")["edit"] == {}

    page.goto("/schedules/settle")
    press(page, "Delete")
    expect(page.get_by_role("dialog")).to_contain_text("it comes back")
    press(page, "Delete it")
    expect(page.locator("#periods")).to_contain_text("settle: remove it from its source 'shop.toml' too")

"""Pages keep up with what happens, in Chromium."""

import re

import pytest
from playwright.sync_api import expect

from tests.admin.console.browsing import SETTLE, field, refresh

pytestmark = pytest.mark.xdist_group("console-browser")


def test_lists_update_by_themselves_and_keep_focus_and_folds(page, client):
    client.create_schedule("settle", SETTLE | {"params": {"account": "main", "decline": True}})
    page.goto("/schedules")
    page.keyboard.press("/")
    page.keyboard.type("sett")
    expect(page).to_have_url("/schedules?search=sett")
    expect(page.locator("tbody .name")).to_have_text(["settle"])
    page.get_by_role("link", name="settle", exact=True).focus()
    client.create_schedule("asset-settle", SETTLE)
    client.wait(client.run_now("settle")["id"])
    expect(page.get_by_role("link", name="Failed: settle@")).to_be_visible()
    expect(page.locator("tbody .name")).to_have_text(["asset-settle", "settle"])
    expect(page.get_by_role("link", name="settle", exact=True)).to_be_focused()

    page.goto("/schedules/settle/history")
    page.get_by_text("Stack trace").click()
    client.wait(client.run_now("settle", {"decline": False})["id"])
    refresh(page)
    expect(page.locator("tbody .badge")).to_have_text(["Succeeded", "Failed"])
    expect(page.get_by_text("Traceback")).to_be_visible()
    expect(page.get_by_text("Stack trace")).to_be_focused()


def test_a_page_says_when_it_is_out_of_date(page):
    page.goto("/workers")
    page.context.set_offline(True)
    refresh(page)
    expect(page.get_by_text("may be out of date")).to_be_visible()
    page.context.set_offline(False)
    refresh(page)
    expect(page.get_by_text("may be out of date")).to_be_hidden()


def test_times_are_in_the_viewers_zone(page, client):
    client.create_schedule("party", SETTLE | {"when": "once 2099-12-31 20:00"})
    page.goto("/schedules?search=party")
    expect(page.get_by_role("table")).to_contain_text("1 Jan 2100, 05:00")
    expect(page.get_by_role("table")).to_contain_text(re.compile(r"in \d\d years"))
    expect(page.locator(".menu footer")).to_contain_text("Times in Asia/Tokyo")


def test_a_schedules_page_follows_a_pause_an_edit_and_its_deletion(page, client):
    client.create_schedule("settle", SETTLE | {"zone": "Europe/Berlin"})
    page.goto("/schedules/settle")
    expect(page.locator("#preview li").first).not_to_contain_text("will not fire")
    client.pause("settle", until="2099-01-01 09:00")
    client.edit_schedule("settle", {"when": "yearly in april on 2 at 18:30"})
    refresh(page)
    expect(page.locator("#preview li").first).to_contain_text("2 Apr 2099")
    expect(page.locator("#why")).to_contain_text("2099-04-02")
    expect(page.locator("#summary .notice")).to_contain_text("1 Jan 2099, 09:00 CET")
    expect(field(page, "When")).to_have_value("yearly in april on 2 at 18:30")

    field(page, "When").fill("yearly in may on 3 at 18:30")
    expect(page.locator("#preview li").first).to_contain_text(re.compile("3 May.*will not fire"))
    client.resume("settle")
    refresh(page)
    expect(page.locator("#preview li").first).to_contain_text(re.compile(r"3 May.*in \d"))

    client.delete_schedule("settle")
    refresh(page)
    expect(page.locator("#stale")).to_contain_text("no schedule 'settle'")
    expect(page.locator("#summary")).to_be_hidden()
    expect(field(page, "When")).to_have_value("yearly in may on 3 at 18:30")

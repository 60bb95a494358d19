"""Editing calendars, in Chromium."""

import re

import pytest
from playwright.sync_api import expect

from tests.admin.console.browsing import SETTLE, field, press, save

pytestmark = pytest.mark.xdist_group("console-browser")


def test_make_a_calendar_and_edit_its_year(page, client):
    page.goto("/calendars")
    press(page, "New calendar")
    field(page, "Name").fill("office")
    expect(field(page, "Type")).to_have_value("")
    field(page, "Type").select_option("Close the marked days")
    field(page, "Weekdays").fill("sat, sun")
    press(page, "Create calendar")
    expect(page).to_have_url("/calendars/office")

    page.goto("/calendars/office?year=2031")
    field(page, "Date ranges").fill("2031-08-04 to 2031-08-08")
    page.get_by_role("button", name="06 Aug 2031 is closed: calendar 'office' excludes it by date_ranges").click()
    expect(page.locator("#readout")).to_have_text("Wed 06 Aug 2031 is open")
    page.keyboard.press("ArrowDown")
    page.keyboard.press("Enter")
    expect(field(page, "Dates")).to_have_value("2031-08-13")
    page.get_by_role("button", name="09 Aug 2031").click()
    expect(page.locator("#readout")).to_contain_text("stays closed: calendar 'office' excludes it by weekdays")
    assert client.calendar("office")["edit"] == {}

    save(page)
    days = client.calendar_days("office", "2031-08-04", "2031-08-14")
    assert [day["day"][-2:] for day in days if day["open"]] == ["06", "11", "12", "14"]


def test_clicks_outlast_another_year_and_a_slow_link_and_a_base_can_go(page, client):
    client.create_calendar("week", {"type": "include", "weekdays": ["mon-fri"]})
    client.create_calendar("office", {"type": "exclude", "base": "week", "valid_until": "2099-01-01"})
    client.create_schedule("party", SETTLE | {"when": "once 2032-03-02 18:00", "calendar": "office"})
    page.set_viewport_size({"width": 360, "height": 740})
    page.goto("/calendars/office?year=2031")
    field(page, "Base").select_option("None")
    field(page, "Valid until").clear()
    page.get_by_role("button", name="04 Mar 2031").click()
    expect(page.get_by_role("button", name="Save changes")).to_be_in_viewport()
    page.get_by_role("link", name="Next year").click()
    expect(page.locator("#year h2")).to_have_text("2032")

    held = []
    page.route(re.compile("flip="), lambda route: held.append(route))
    with page.expect_request(re.compile("flip=")):
        page.get_by_role("button", name="02 Mar 2032").click()
    press(page, "Save changes")
    expect(page.locator("#parts")).to_have_attribute("inert", "")
    with page.expect_event("load"):
        held[0].continue_()
    assert client.export()["calendars"]["office"] == {"type": "exclude", "dates": ["2031-03-04", "2032-03-02"]}
    expect(page.locator("#periods")).to_contain_text("party: it has no firing left")
    expect(page.get_by_role("button", name="Reset edits")).to_have_count(0)

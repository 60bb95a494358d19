"""Editing calendars, in Chromium."""

import pytest
from playwright.sync_api import expect

from tests.admin.console.browsing import field, press, save

pytestmark = pytest.mark.xdist_group("console-browser")


def test_make_a_calendar_and_edit_its_year(page, client):
    page.goto("/calendars")
    press(page, "New calendar")
    field(page, "Name").fill("office")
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

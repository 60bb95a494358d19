"""The console from end to end, in Chromium."""

import re

import pytest
from playwright.sync_api import expect

from tests.admin.console.browsing import SETTLE, field, follow, press, save
from tests.support.waiting import eventually

pytestmark = pytest.mark.xdist_group("console-browser")


def test_sign_in_create_edit_run_see_it_fail_and_dismiss_the_alert(stranger, fabric, tenant, client):
    page = stranger
    page.goto("/schedules")
    field(page, "Token").fill("not-a-token")
    press(page, "Sign in")
    expect(page.locator(".notice.problem")).to_contain_text("token")
    field(page, "Token").fill(fabric.new_token("ada", "admin", tenant))
    page.keyboard.press("Enter")

    follow(page, "New schedule")
    field(page, "Name").fill("evening")
    field(page, "Job").fill("shop/settle")
    field(page, "When").fill("at 25:00")
    expect(page.locator("#preview")).to_contain_text("times go from 00:00")
    field(page, "When").fill("yearly in march on 1 at 18:30")
    field(page, "Zone").fill("Europe/Berlin")
    expect(page.locator("#preview .meaning")).to_contain_text("Europe/Berlin")
    expect(page.locator("#preview li").first).to_contain_text(re.compile(r"1 Mar \d{4}, 18:30"))
    press(page, "Create schedule")
    expect(field(page, "account")).to_have_accessible_description(re.compile("needs a value"))
    expect(field(page, "account")).to_be_focused()
    field(page, "account").fill("007")
    press(page, "Create schedule")
    expect(page.get_by_role("heading", level=1)).to_have_text("evening")

    follow(page, "Configuration")
    field(page, "decline").select_option("Yes")
    save(page)
    assert client.schedule("evening")["params"] == {"account": "007", "decline": True}

    press(page, "Run now")
    press(page, "Start the run")
    expect(page.locator("#summary .badge")).to_have_text("Failed")
    expect(page.get_by_role("log")).to_contain_text("settling 007")

    page.goto("/schedules/evening/history")
    expect(page.get_by_role("table")).to_contain_text("the bank declined 007")
    page.get_by_text("Stack trace").click()
    expect(page.get_by_text("Traceback")).to_be_visible()

    follow(page, "Overview")
    expect(page.get_by_role("heading", name="Something needs attention")).to_be_visible()
    page.get_by_role("link", name="Inbox 1 open").click()
    page.wait_for_load_state()
    press(page, "Dismiss evening failed")
    press(page, "Dismiss and settle")
    expect(page.locator("#open-alerts")).to_be_hidden()
    assert client.status()["open_alerts"] == 0
    follow(page, "Overview")
    expect(page.get_by_role("heading", name="1 run did not succeed")).to_be_visible()

    press(page, "Sign out")
    expect(page).to_have_url("/sign-in")
    page.goto("/runs")
    expect(page.get_by_role("heading", level=1)).to_have_text("Sign in")


def test_the_span_of_the_runs_page_is_in_the_viewers_zone_and_outlasts_other_filters(page, client):
    page.goto("/runs?since=2027-03-01T10:00:00Z&until=2027-03-01T10:59:59Z")
    expect(page.locator("[data-instant=since]")).to_have_value("2027-03-01T19:00")
    page.locator("[data-instant=since]").fill("2027-03-01T18:00")
    field(page, "State").select_option("Failed")
    expect(page).to_have_url(
        re.compile("state=failed&since=2027-03-01T09%3A00%3A00.000Z&until=2027-03-01T10%3A59%3A59Z")
    )


def test_a_system_admin_makes_a_tenant_and_works_in_it(stranger, fabric):
    page = stranger
    page.goto(f"/sign-in?code={fabric.client.create_sign_in_code()['code']}&next=/tenants")
    press(page, "New tenant")
    field(page, "Name").fill("globex")
    with page.expect_event("load"):
        press(page, "Create tenant")
    follow(page, "Tokens")
    page.locator(".switcher summary").click()
    page.locator(".switcher").get_by_text("globex").click()
    page.wait_for_url("/tokens?tenant=globex")

    press(page, "New token")
    field(page, "Name").fill("hank")
    press(page, "Create token")
    expect(page.locator("output")).not_to_be_empty()
    hank = fabric.client_with(page.locator("output").inner_text())
    assert hank.me().items() >= {"name": "hank", "role": "viewer", "tenant": "globex", "system": False}.items()
    press(page, "Close")
    expect(page.locator("output")).to_be_empty()

    follow(page, "Channels")
    press(page, "New channel")
    field(page, "Name").fill("ops")
    field(page, "Address").fill(f"{fabric.url.replace('http', 'json')}/hook")
    press(page, "Save channel")
    expect(page.locator("#channels .name")).to_have_text(["ops"])
    assert [channel["name"] for channel in hank.channels()] == ["ops"]

    follow(page, "Tokens")
    press(page, "Revoke")
    press(page, "Revoke it")
    expect(page.locator("tbody .badge")).to_have_text("Revoked")


def test_markup_stays_text_and_nothing_is_wider_than_a_phone(page, client):
    markup = "</textarea></pre><img src=x id=planted>" + "w" * 120
    client.create_schedule("s" * 60, SETTLE | {"description": markup})
    client.edit_schedule("s" * 60, {"params": {"account": markup, "readers": [markup], "decline": True}})
    client.pause("s" * 60, note=markup)
    run = client.wait(client.run_now("s" * 60)["id"])
    eventually(lambda: client.status()["open_alerts"])
    page.set_viewport_size({"width": 360, "height": 740})
    tabs = [f"/schedules/{'s' * 60}{tab}" for tab in ("", "/configuration", "/history")]
    for address in ("/", "/runs", "/audit", *tabs, f"/runs/{run['id']}"):
        page.goto(address)
        expect(page.get_by_role("main")).to_contain_text(markup)
        assert page.evaluate("() => document.documentElement.scrollWidth") == 360, address
        assert page.locator("#planted").count() == 0, address
    expect(page.get_by_role("log")).to_contain_text(markup)

    expect(page.get_by_role("link", name="Workers")).to_be_hidden()
    press(page, "Menu")
    follow(page, "Workers")
    expect(page.get_by_role("heading", level=1)).to_have_text("Workers")

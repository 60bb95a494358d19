"""The forecast, blackouts, and skipping and moving a firing, in a browser."""

from datetime import UTC, datetime

from icalendar import Calendar
from playwright.sync_api import expect

from tests.admin.console.browsing import SETTLE, field, follow, press

YEAR = datetime.now(UTC).year + 2


def test_a_firing_is_moved_skipped_and_put_back_and_the_forecast_follows(page, client):
    client.create_schedule("settle", SETTLE | {"when": "monthly on 10 at 18:30", "from": f"{YEAR}-03-01"})
    page.goto("/schedules/settle")
    press(page, "Move a firing")
    field(page, "New time").fill("2001-01-01")
    press(page, "Move it")
    expect(page.locator("#move-to-problem")).to_contain_text("has passed")
    field(page, "New time").fill(f"{YEAR}-03-12")
    field(page, "Note").fill("<b>bank</b>")
    press(page, "Move it")
    expect(page.locator("#preview li").first).to_contain_text(f"12 Mar {YEAR}, 18:30")
    expect(page.locator("#one-offs")).to_contain_text("by ada: <b>bank</b>")
    press(page, "Skip a firing")
    field(page, "Firing").fill(f"{YEAR}-04-10")
    press(page, "Skip it")
    expect(page.locator("#preview")).to_contain_text(f"{YEAR}-04-10 18:30 will be skipped")

    page.goto(f"/forecast?month=1&day={YEAR}-03-01")  # in Tokyo, 18:30 UTC is on the next day
    follow(page, f"{YEAR}-03-13: 1 run")
    expect(page.locator("#forecast tbody")).to_contain_text("03:30")
    expect(page.locator("#forecast tbody")).to_contain_text("moved from")
    ical = page.request.get(page.get_by_role("link", name="Download as iCalendar").get_attribute("href")).body()
    (event,) = Calendar.from_ical(ical).events
    assert (event["summary"], event.start.isoformat()) == ("settle", f"{YEAR}-03-12T18:30:00+00:00")

    page.goto("/schedules/settle")
    press(page, f"Undo for {YEAR}-03-10")
    expect(page.locator("#preview li").first).to_contain_text(f"10 Mar {YEAR}, 18:30")
    client.pause("settle")
    expect(page.locator("#preview")).to_contain_text("will not fire")
    expect(page.locator("#preview time")).to_have_count(0)


def test_a_blackout_is_made_changed_forced_and_lifted(page, client):
    client.create_schedule("settle", SETTLE)
    page.goto("/blackouts")
    press(page, "New blackout")
    for label, text in {"Name": "release", "From": "now", "To": "soon"}.items():
        field(page, label).fill(text)
    press(page, "Create blackout")
    expect(page.locator("#f-to-problem")).to_contain_text("is no time")
    field(page, "To").fill("2h")
    press(page, "Create blackout")
    expect(page.locator("#blackouts")).to_contain_text("Holding")
    press(page, "Change release")
    field(page, "Schedules").fill("settle")
    press(page, "Save it")
    follow(page, "settle")
    assert client.blackout("release")["edit"] == {"schedules": ["settle"]}

    expect(page.locator("#summary")).to_contain_text("blackout release holds it until")
    press(page, "Run now")
    press(page, "Start the run")
    expect(page.locator("#run .notice.problem")).to_contain_text("holds settle until")
    page.get_by_label("Even if another run is unfinished").check()
    press(page, "Start the run")
    expect(page.locator("main")).to_contain_text("Succeeded")

    follow(page, "Blackouts")
    press(page, "Delete release")
    press(page, "Delete it")
    expect(page.locator("#blackouts")).to_contain_text("No blackouts")

"""Queues, paused jobs and drained workers, in Chromium."""

import re

import pytest
from playwright.sync_api import expect

from tests.admin.console.browsing import field, follow, press, refresh
from tests.support import eventually

pytestmark = pytest.mark.xdist_group("console-browser")


def test_a_job_is_paused_and_resumed_from_its_queue(page, client):
    page.goto("/queues")
    follow(page, "shop/settle")
    press(page, "Pause")
    field(page, "Note").fill("the <b>bank</b> is down")
    press(page, "Pause it")
    expect(page.get_by_text("the <b>bank</b> is down")).to_be_visible()
    ids = client.enqueue_many([{"job": "shop/settle", "params": {"account": "main"}}] * 3)
    refresh(page)
    expect(page.get_by_role("listitem").filter(has_text="the job is paused")).to_contain_text("3")

    press(page, "Change when it alerts")
    field(page, "Longest wait").fill("soon")
    press(page, "Save")
    expect(field(page, "Longest wait")).to_have_accessible_description(re.compile("not a duration"))
    field(page, "Longest wait").fill("2h")
    press(page, "Save")
    expect(page.get_by_text("once a run has waited 2h.")).to_be_visible()

    press(page, "Resume")
    press(page, "Resume it")
    assert [client.wait(each, 30)["state"] for each in ids] == ["succeeded"] * 3
    refresh(page)
    expect(page.get_by_text("No run that is due is waiting.")).to_be_visible()
    expect(page.get_by_role("group", name="Duration, over the last hour").locator("rect.busy").first).to_be_visible()


def test_a_system_admin_drains_a_worker_and_resumes_a_job_in_all_tenants(stranger, fabric):
    page, client = stranger, fabric.client
    page.request.post("/api/v1/session", data={"token": fabric.token}, headers={"X-Requested-With": "test"})
    page.goto("/workers")
    press(page, f"Drain {fabric.worker.session}")
    expect(page.get_by_role("dialog")).to_contain_text("No other live worker offers shop/count-stock")
    press(page, "Drain it")
    press(page, f"Resume {fabric.worker.session}")
    eventually(lambda: {each["id"]: each["state"] for each in client.workers()}[fabric.worker.session] == "live")

    client.pause_job("shop/pay", all_tenants=True)
    page.goto("/registry/shop/pay")
    press(page, "Resume")
    press(page, "Resume it")
    eventually(lambda: client.job("shop/pay")["pause"] is None)

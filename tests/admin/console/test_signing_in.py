"""Tokens and sign-ins, as a browser shows them."""

import httpx
from playwright.sync_api import expect

from jobfabric.admin.console import create_app
from tests.admin.console.browsing import SETTLE, field, kept_in_the_dark, press, refresh
from tests.support.fabric import Fabric

OURS = {"X-Requested-With": "test"}


def test_a_narrowed_token_is_made_copied_and_shown_once(page, fabric):
    page.context.grant_permissions(["clipboard-read", "clipboard-write"])
    page.goto("/tokens")
    press(page, "New token")
    field(page, "Name").fill("web")
    field(page, "Role").select_option("enqueuer")
    field(page, "Only these jobs").fill("shop")
    field(page, "Expires").fill("1y")
    press(page, "Create token")
    expect(field(page, "Only these jobs")).to_have_attribute("aria-invalid", "true")
    field(page, "Only these jobs").fill("shop/*")
    press(page, "Create token")
    press(page, "Copy")
    expect(page.locator(".toast")).to_have_text("Copied.")
    assert fabric.client_with(page.evaluate("navigator.clipboard.readText()")).me()["jobs"] == ["shop/*"]
    expect(page.get_by_role("button", name="Create token")).to_be_hidden()
    press(page, "Close")
    expect(page.locator("#tokens")).to_contain_text("Only the jobs shop/*")
    expect(page.locator("#new output")).to_be_empty()


def test_a_page_does_not_act_for_whoever_signs_in_beside_it_and_a_revoked_user_is_told(page, fabric, tenant, client):
    client.create_schedule("settle", SETTLE)
    page.goto("/schedules/settle")
    bob = fabric.new_token("bob", "operator", tenant)
    with kept_in_the_dark(page, "/schedules/settle"):  # or it might find out, and reload, before the form is sent
        press(page, "Pause")
        page.request.post("/api/v1/session", data={"token": bob}, headers=OURS)
        with page.expect_response("**/pause*") as answer:
            field(page, "Note").press("Enter")
    assert answer.value.status == 403 and not client.schedule("settle")["pause"]
    expect(page.locator("footer strong")).to_have_text("bob")

    client.revoke_token("bob")
    refresh(page)
    expect(page.locator(".notice.warn")).to_contain_text("'bob' is revoked")


def test_links_and_cookies_of_two_fabrics_on_one_host(fabric, tmp_path):
    with Fabric(tmp_path, make_app=create_app) as other, httpx.Client(trust_env=False, timeout=30) as http:
        links = [f"{each.url}/sign-in?code={each.client.create_sign_in_code()['code']}" for each in (fabric, other)]
        for link in links * 2:  # the second time it is used up, but the browser is signed in
            assert http.get(link + "&next=/runs%3Fjob%3Da,*").headers["Location"] == "/runs?job=a,*"

        assert "last token of a system admin" in http.get(f"{other.url}/tokens?tenant=system").text
        viewer = other.new_token("watcher", "viewer", "system")
        other.client.create_tenant("north")
        page = http.get(other.url, headers={"Authorization": f"Bearer {viewer}"}).text
        assert "tenant=north" in page and "tenant=system" not in page
        (warning,) = other.client_with(other.token, "system").revoke_token("admin")["warnings"]
        assert "next start" in warning["message"]

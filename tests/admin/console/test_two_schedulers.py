"""The console on PostgreSQL and RabbitMQ, with a browser at each of two real schedulers and a worker of its own."""

from email import message_from_bytes
from types import SimpleNamespace

import pytest
from aiosmtpd.controller import Controller
from playwright.sync_api import expect

from tests.admin.console.browsing import SETTLE, field, press, refresh, save
from tests.admin.console.conftest import DEADLINE_MS, SHOP
from tests.support import eventually, free_port
from tests.support.commands import Commands
from tests.support.processes import kill_tree

pytestmark = pytest.mark.xdist_group("console-browser")


@pytest.fixture
def mail():
    received = []

    async def keep(_server, _session, envelope):
        received.append((envelope.rcpt_tos, message_from_bytes(envelope.content)["Subject"]))
        return "250 OK"

    server = Controller(SimpleNamespace(handle_DATA=keep), "127.0.0.1", free_port())
    server.start()
    yield SimpleNamespace(port=server.port, received=received)
    server.stop()


def signed_in(browser, url, token):
    context = browser.new_context(base_url=url)
    context.set_default_timeout(DEADLINE_MS)
    assert context.request.post("/api/v1/session", data={"token": token}, headers={"X-Requested-With": "test"}).ok
    return context.new_page()


def test_two_editors_a_lost_worker_its_mail_and_a_revoked_token(
    tmp_path, broker_url, migrated_database_url, browser, mail
):
    with Commands(tmp_path, broker_url, migrated_database_url, JOBFABRIC_LEASE="3s") as jobfabric:
        worker = jobfabric.start("worker", SHOP, "--processes=1")
        first = jobfabric.serve()
        second = jobfabric.serve(JOBFABRIC_LISTEN=f"127.0.0.1:{free_port()}")
        worker.wait_for("is registered")
        client = jobfabric.client()
        ada = signed_in(browser, first.url, client.create_token("ada", "admin")["token"])
        bo = signed_in(browser, second.url, client.create_token("bo", "admin")["token"])

        client.create_schedule("settle", SETTLE)
        for page, zone in ((ada, "Europe/Paris"), (bo, "America/Lima")):
            page.goto("/schedules/settle")
            field(page, "Zone").fill(zone)
        save(bo)
        press(ada, "Save changes")
        expect(ada.get_by_text("so nothing was saved")).to_be_visible()
        assert client.schedule("settle")["zone"] == "America/Lima"
        field(ada, "Zone").clear()

        bo.goto("/channels")
        press(bo, "New channel")
        field(bo, "Name").fill("ops")
        field(bo, "Address").fill(f"mailto://127.0.0.1:{mail.port}?from=fabric@from.test&to=desk@to.test")
        press(bo, "Save channel")
        expect(bo.locator("#channels .tag")).to_have_text("default")

        run = client.run_now("shop-count-stock")["id"]
        ada.goto(f"/runs/{run}")
        expect(ada.get_by_role("log")).to_contain_text("first shelf")
        kill_tree(worker.popen)
        expect(ada.locator("#summary .badge")).to_have_text("Lost")
        eventually(lambda: [subject for _, subject in mail.received if "lost" in subject])
        press(ada, "Resolve")
        field(ada, "Outcome").select_option("The work was done")
        press(ada, "Record it")
        expect(ada.locator("#summary .badge")).to_have_text("Succeeded")

        bo.goto("/tokens")
        bo.get_by_role("row", name="ada").get_by_role("button", name="Revoke").click()
        with ada.expect_event("load"):  # from before the revocation, which her page may find out by itself
            press(bo, "Revoke it")
            expect(bo.locator(".toast")).to_contain_text("Revoked")
            refresh(ada)
        expect(ada.get_by_role("heading", level=1)).to_have_text("Sign in")
        told = [to for to, subject in mail.received if "lost" in subject and "recovered" not in subject]
        assert told == [["desk@to.test"]]  # by one of the two schedulers

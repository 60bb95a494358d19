"""A fabric with the console, and the system's Chromium to look at it."""

import shutil
from pathlib import Path

import pytest
from playwright.sync_api import expect, sync_playwright

from jobfabric.admin.console import create_app
from tests.conftest import give_up
from tests.support.fabric import Fabric

SHOP = str(Path(__file__).with_name("shop.py"))
CHROMIUM = next(filter(None, map(shutil.which, ("chromium", "chromium-browser", "google-chrome"))), None)
OFFLINE = ["--disable-gpu", "--disable-quic", "--disable-background-networking", "--disable-component-update"]
LEAN = ["--disable-software-rasterizer", "--disable-site-isolation-trials", "--disable-smooth-scrolling"]
DEADLINE_MS = 30_000


@pytest.fixture(scope="package")
def fabric(tmp_path_factory):
    with Fabric(tmp_path_factory.mktemp("home"), jobs=[SHOP], make_app=create_app) as fabric:
        yield fabric


@pytest.fixture
def client(fabric, tenant):
    return fabric.client_with(fabric.token, tenant)


# Not for the whole session: Playwright keeps an event loop running, beside which async tests cannot start theirs.
@pytest.fixture(scope="module")
def browser():
    if not CHROMIUM:
        give_up("no Chromium to test the console in: install it, and put `chromium` on PATH")
    expect.set_options(timeout=DEADLINE_MS)
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=CHROMIUM, args=OFFLINE + LEAN)


@pytest.fixture(scope="module")
def context(browser, fabric):
    context = browser.new_context(base_url=fabric.url, timezone_id="Asia/Tokyo", locale="en-GB")
    context.set_default_timeout(DEADLINE_MS)
    return context


@pytest.fixture
def stranger(context, fabric):
    """A page that is not signed in. A script's error, a breach of the content policy or a foreign request fails it."""
    faults = []
    context.clear_cookies()
    with context.new_page() as page:
        page.on("pageerror", faults.append)
        page.on("console", lambda line: faults.append(line.text) if "Content Security Policy" in line.text else None)
        page.on("request", lambda asked: None if asked.url.startswith(fabric.url) else faults.append(asked.url))
        yield page
    assert not faults


@pytest.fixture
def page(stranger, fabric, tenant):
    """Signed in as the admin of the test's tenant."""
    token = fabric.new_token("ada", "admin", tenant)
    assert stranger.request.post("/api/v1/session", data={"token": token}, headers={"X-Requested-With": "test"}).ok
    return stranger

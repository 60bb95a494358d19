"""People sign in through an OpenID Connect provider on loopback."""

import re
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from pathlib import Path

import httpx
import pytest
from playwright.sync_api import expect

from jobfabric.admin.api import STATE
from jobfabric.admin.console import create_app
from jobfabric.config import Settings
from jobfabric.scheduler.tokens import People
from jobfabric.scheduler.tokens.people import groups_in, name_in
from tests.admin.console.browsing import SETTLE, field, follow, press
from tests.support import eventually, free_port
from tests.support.certificates import Certificates
from tests.support.commands import Commands
from tests.support.fabric import Clock, Fabric
from tests.support.proxy import Proxy
from tests.support.tls_proxy import tls_proxy

pytestmark = pytest.mark.xdist_group("single-sign-on")

PROVIDER = Path(__file__).parents[2] / "support/identity_provider.py"
ADA = "ada@example.com"


class Provider:
    """Everyone but the test itself reaches it through `link`."""

    def __init__(self, process, link):
        self.process, self.link, self.url = process, link, f"{link.url}/o"

    def tell(self, path, **body):
        httpx.post(self.process.url + path, **body, trust_env=False, timeout=30).raise_for_status()

    def allow(self, url):
        self.tell("/client", data={"callback": f"{url}/sign-in/callback"})

    def put(self, person, *groups):
        self.tell("/people", json={"name": person, "groups": groups})

    def remove(self, person):
        self.tell("/people", json={"name": person})


@pytest.fixture(scope="module")
def provider(tmp_path_factory):
    with Commands(folder := tmp_path_factory.mktemp("provider")) as commands, Proxy(commands.url) as link:
        process = commands.start(PROVIDER, commands.url.rpartition(":")[2], folder, program=sys.executable)
        process.wait_until(lambda: process.probe("/login"))
        yield Provider(process, link)


@pytest.fixture(scope="module")
def site(provider, tmp_path_factory):
    """A fabric with a clock that the tests move."""
    clock = Clock()
    with Fabric(tmp_path_factory.mktemp("home"), clock=clock, make_app=create_app) as site:
        settings = Settings(oidc_issuer=provider.url, oidc_client_id="jobfabric", oidc_client_secret="secret")
        site.app[STATE].people = People(site.scheduler, settings)

        def skip(seconds):
            clock.set(clock() + seconds)
            site.call(site.scheduler.catch_up())

        site.skip = skip
        provider.allow(site.url)
        site.client.create_grant("staff", "viewer")
        yield site


@pytest.fixture
def visit(site):
    """Gives a client that has been to the provider, and the address that it is sent back to."""

    def visit(person):
        http = clients.enter_context(httpx.Client(base_url=site.url, trust_env=False, timeout=30))
        http.headers["X-Requested-With"] = "test"
        login = http.send(http.get("/sign-in/provider", params={"next": "/runs?job=a,*"}).next_request).next_request
        return http, http.send(http.post(login.url, data={"name": person}).next_request).headers["Location"]

    with ExitStack() as clients:
        yield visit


@pytest.fixture
def sign_in(provider, visit):
    def sign_in(person, *groups):
        provider.put(person, *groups)
        http, back = visit(person)
        assert http.get(back + "&session_state=1").headers["Location"] == "/runs?job=a,*"
        return http

    return sign_in


def test_in_a_browser_and_a_terminal_with_two_schedulers_behind_a_tls_proxy(
    context, provider, tmp_path, broker_url, migrated_database_url
):
    certificates = Certificates(tmp_path)
    settings = {"ISSUER": provider.url, "CLIENT_ID": "jobfabric", "CLIENT_SECRET": "secret", "RECHECK": "1s"}
    env = {f"JOBFABRIC_OIDC_{name}": value for name, value in settings.items()}
    with Commands(tmp_path, broker_url, migrated_database_url, **env) as jobfabric, ExitStack() as stack:
        assert "JOBFABRIC_KEY" in jobfabric.error("serve", JOBFABRIC_KEY="")
        servers = [jobfabric.serve(), jobfabric.serve(JOBFABRIC_LISTEN=f"127.0.0.1:{free_port()}")]
        url = stack.enter_context(tls_proxy(certificates, *(each.url for each in servers)))
        admin = stack.enter_context(jobfabric.client())
        admin.create_schedule("settle", SETTLE)
        jobfabric.run("grant", "create", "/ops team", "--role", "operator")
        provider.allow(url)
        provider.put(ADA, "/ops team")

        browser = stack.enter_context(context.browser.new_context(base_url=url, ignore_https_errors=True))
        page = browser.new_page()
        page.goto("/schedules/settle")
        follow(page, "Continue with single sign-on")
        field(page, "Name").fill(ADA)
        press(page, "Go on")
        expect(page).to_have_url("/schedules/settle")
        assert [(each["secure"], each["httpOnly"]) for each in browser.cookies(url)] == [(True, True)]
        press(page, "Pause")
        field(page, "Note").press("Enter")
        assert eventually(lambda: admin.audit(action="schedule.pause"))[0]["actor"] == ADA

        laptop = {"JOBFABRIC_URL": url, "JOBFABRIC_HOME": str(tmp_path / "laptop")}
        laptop["SSL_CERT_FILE"] = str(certificates.authority)
        login = jobfabric.start("login", "--no-browser", **laptop)
        code, link = login.wait_until(lambda: re.search(r"code (\S+):\s+(https:\S+)\n", login.output)).groups()
        page.goto(link)
        expect(page.locator("form")).to_contain_text(code)
        press(page, "Sign it in")
        assert login.wait() == 0 and f"Signed in as {ADA}" in login.output
        jobfabric.run("schedule", "resume", "settle", **laptop)
        assert admin.audit(action="schedule.resume")[0]["actor"] == ADA

        provider.remove(ADA)
        eventually(lambda: page.request.get("/api/v1/me").status == 401, interval=0.2)
        page.goto("/runs")
        expect(page.locator(".notice.warn")).to_contain_text(f"no longer confirms the sign-in of {ADA}")
        assert "sign in again" in jobfabric.error("status", **laptop)
        jobfabric.run("logout", **laptop)
        assert not list((tmp_path / "laptop/logins").iterdir())


def test_groups_give_roles_in_tenants_and_one_grants_role_stays_within_its_scope(site, sign_in):
    for name in ("north", "south", "west"):
        site.client.create_tenant(name)
    north, south = (site.client_with(site.token, name) for name in ("north", "south"))
    north.apply({"schedules": dict.fromkeys(("a-1", "b-1", "payroll"), SETTLE)})
    north.create_grant("all", "viewer")
    for group in "ab":
        north.create_grant(group, "operator", schedules=[f"{group}-*"])
    south.create_grant("a", "admin")
    http = sign_in("bo", "all", "a", "b")

    assert http.get("/api/v1/me", params={"tenant": "north"}).json()["name"] == "sso:bo"
    assert [each["name"] for each in http.get("/api/v1/tenants").json()["items"]] == ["north", "south"]
    for tenant, status in {"south": 200, "north": 403, "west": 403, "default": 403, "system": 403}.items():
        assert http.get("/api/v1/tokens", params={"tenant": tenant}).status_code == status
    assert http.post("/api/v1/schedules/payroll/pause?tenant=north").status_code == 403
    assert http.post("/api/v1/pause?tenant=north").json()["changed"] == ["a-1", "b-1"]

    north.revoke_grant("b")
    assert http.post("/api/v1/resume?tenant=north").json()["changed"] == ["a-1"]
    assert [each["action"] for each in south.audit()[:2]] == ["person.sign_in", "grant.create"]


def test_a_change_of_groups_counts_within_five_minutes_and_is_asked_for_once(site, provider, sign_in):
    http = sign_in("cy@example.com", "staff")
    site.skip(301)
    with ThreadPoolExecutor(6) as threads:  # the provider would end the sign-in if two of them asked
        assert set(threads.map(lambda _: http.get("/api/v1/me").status_code, range(6))) == {200}

    provider.put("cy@example.com", "guests")
    assert http.get("/api/v1/me").status_code == 200
    site.skip(301)
    assert "guests" in http.get("/api/v1/me").json()["error"]["message"]


def test_while_the_provider_is_away_people_wait_and_tokens_work(site, provider, sign_in):
    http = sign_in("di@example.com", "staff")
    provider.link.cut()
    try:
        site.skip(301)
        assert http.get("/api/v1/me").status_code == http.get("/runs").status_code == 503
        assert site.client.me()
    finally:
        provider.link.heal()
    assert http.get("/api/v1/me").status_code == 200
    site.skip(7 * 86400)
    assert "expired" in http.get("/sign-in").text


def test_a_sign_in_counts_only_once_in_its_own_browser_and_with_a_role(provider, visit):
    provider.put("ed@example.com", "staff")
    (own, back), (other, others_back) = visit("ed@example.com"), visit("ed@example.com")
    assert "not begun in this browser" in other.get(back).text
    # A stolen code, under the thief's own state.
    stolen = httpx.URL(others_back).copy_set_param("code", httpx.URL(back).params["code"])
    assert other.get(stolen).status_code == 401
    assert [own.get(back).status_code for _ in range(2)] == [303, 401]

    provider.put("guest@example.com")
    http, back = visit("guest@example.com")
    assert "gives no role" in http.get(back).text and http.get("/api/v1/me").status_code == 401
    http, back = visit("ed@example.com")
    refusal = http.get(back + "&error=access_denied&error_description=Not+<b>assigned").text
    assert "did not sign you in: access_denied Not &lt;b&gt;assigned" in refusal


@pytest.mark.parametrize(
    ("claims", "name"),
    [
        ({"email": "a@b.c"}, "a@b.c"),
        ({"email": "boss@b.c", "email_verified": False, "preferred_username": "boss@b.c"}, "sso:boss@b.c"),
        ({"email": "system/admin"}, "sso:7"),
        ({"preferred_username": "sched\x1b\0uler"}, "sso:scheduler"),
    ],
)
def test_nobody_can_choose_a_name_that_passes_for_another(claims, name):
    assert name_in({"sub": "7", **claims}) == name


def test_groups_are_found_by_a_name_or_a_path():
    claims = {"https://a.b/groups": "one", "realm_access": {"roles": ["b", "a", 3, "\0"]}}
    assert groups_in(claims, "https://a.b/groups") == ["one"] and groups_in(claims, "realm_access.roles") == ["a", "b"]
    assert groups_in(claims, "realm_access.roles.more") == groups_in(claims, "groups") == []

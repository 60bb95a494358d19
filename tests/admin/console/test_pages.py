"""Every page over HTTP: who may see it, what each role is offered, and what bad addresses get."""

import html
import re
import tomllib
from datetime import UTC, datetime

import httpx
import pytest

from jobfabric.admin.console import create_app
from jobfabric.admin.console.pages import ROUTERS
from tests.support import eventually
from tests.support.fabric import Clock, Fabric

pytestmark = pytest.mark.xdist_group("console-pages")

ROLES = ("viewer", "operator", "admin")
ROUTES = [route for router in ROUTERS for route in router.routes]
NEEDS = {
    "/new/schedule": "admin",
    "/tokens": "admin",
    "/grants": "admin",
    "/channels": "admin",
    "/parts/year/{name}": "admin",
}
OPERATING = re.compile(
    r"PATCH queues/.*|"
    r"POST bulk-actions.*|"
    r"POST .*/(run|rerun|approve|reject|pause|resume|skip|move|undo|backfill|stop|retry|resolve|dismiss)"
)


@pytest.fixture(scope="module")
def names(fabric):
    """The tenant `north` has one of everything, and each says `confidential`."""
    for name in ("north", "south"):
        fabric.client.create_tenant(name)
    north = fabric.client_with(fabric.token, "north")
    north.create_calendar("books", {"type": "include", "weekdays": ["mon-fri"], "description": "confidential"})
    keys = {"job": "shop/settle", "when": "once 2099-01-05", "calendar": "books", "description": "confidential"}
    north.create_schedule("books", keys | {"params": {"account": "confidential", "decline": True}})
    north.create_token("confidential", "viewer")
    north.set_channel("confidential", "json://127.0.0.1/unused")
    run = north.wait(north.run_now("books")["id"])
    return {"name": "books", "run_id": run["id"], "alert_id": eventually(lambda: north.run(run["id"])["alert"])}


@pytest.fixture
def http(fabric):
    with httpx.Client(base_url=fabric.url, headers={"X-Requested-With": "test"}, trust_env=False, timeout=30) as http:
        yield http


@pytest.fixture
def walk(fabric, http, names):
    def walk(token, **query):
        """The answer of every route that needs a sign-in, by its path."""
        if token:
            http.post("/api/v1/session", json={"token": token}).raise_for_status()
        return {
            route.path: http.request(route.method, address(route.path), params=query)
            for route in ROUTES
            if not route.path.startswith(("/sign-in", "/terminals"))
        }

    def address(path):
        return path.replace("{group}/{name}", "shop/settle").format(**names)

    return walk


def leads_somewhere(http, link):
    """Or did so until midnight, if it is to a day's forecast and that day has ended since the page was shown."""
    answer = http.get(link)
    is_over = "forecast.ics" in link and "has passed" in answer.text and f"to={datetime.now(UTC):%F}" not in link
    return answer.status_code == 200 or is_over


@pytest.mark.parametrize("role", ROLES)
def test_each_role_sees_its_pages_and_only_the_controls_that_it_can_use(fabric, http, walk, role):
    answers = walk(fabric.new_token(role, role, "north"))
    for path, answer in answers.items():
        allowed = path != "/tenants" and NEEDS.get(path, role) == role
        assert answer.status_code == (200 if allowed else 403), path

    text = "".join(answer.text for answer in answers.values())
    calls = set(re.findall(r'data-api="([^"]+)"(?![^>]*data-edits)', text)) - {"DELETE session"}
    operating = set(filter(OPERATING.fullmatch, calls))
    assert bool(operating) == (role != "viewer")
    assert bool(calls - operating) == ("Save changes" in text) == (role == "admin")
    assert "switcher" not in text
    for link in set(re.findall(r'<(?:a|link)\b[^>]* href="(/[^"]*)"', text)):
        assert leads_somewhere(http, html.unescape(link)), link


@pytest.mark.parametrize("role", ROLES)
def test_a_narrowed_token_sees_its_own_and_no_link_leads_beyond(fabric, http, walk, role):
    north = fabric.client_with(fabric.token, "north")
    own = walk(north.create_token(f"own-{role}", role, schedules=["book*"])["token"])
    assert own["/"].headers["Location"] == "/schedules" and "confidential" in own["/runs/{run_id}"].text
    assert {own[path].status_code for path in ("/inbox", "/audit", "/tokens", "/channels", "/workers")} == {403}
    text = "".join(answer.text for answer in own.values())
    assert not re.search(r'data-api="\w+ calendars(?![^>]*data-edits)', text)
    for link in set(re.findall(r'<a\b[^>]* href="(/[^"]+)"', text)):
        assert leads_somewhere(http, html.unescape(link)), link

    for path, answer in walk(north.create_token(f"other-{role}", role, jobs=["mail/*"])["token"]).items():
        if not path.startswith("/calendars"):
            assert "confidential" not in answer.text and "/schedules/books" not in answer.text, path


def test_a_narrowed_viewer_sees_the_queues_that_the_api_gives(fabric, http, names):
    north = fabric.client_with(fabric.token, "north")
    for name, rights, jobs in (
        ("by-job", {"jobs": ["shop/set*"]}, ["shop/settle"]),
        ("by-no-job", {"jobs": ["mail/*"]}, []),
        ("by-schedule", {"schedules": ["books"]}, []),
    ):
        http.post("/api/v1/session", json={"token": north.create_token(name, "viewer", **rights)["token"]})
        page = http.get("/queues").raise_for_status().text
        assert [each["job"] for each in http.get("/api/v1/queues").json()["items"]] == jobs
        assert re.findall(r'<tr data-key="([^"]+)', page) == jobs and ("within your reach" in page) == (not jobs)
        assert ('href="/queues"' in page) == ("jobs" in rights)
        assert [http.get(f"/queues/shop/{job}").status_code for job in ("settle", "pay")] == [200 if jobs else 404, 404]


def test_another_tenants_admin_sees_nothing_of_it(fabric, walk):
    token = fabric.new_token("boss", "admin", "south")
    for path, answer in walk(token).items():
        assert "confidential" not in answer.text, path
        named = "{" in path and not path.startswith(("/registry", "/queues"))
        assert answer.status_code == (404 if named else 403 if path == "/tenants" else 200), path
    for path, answer in walk(token, tenant="north").items():
        assert answer.status_code == 403, path
        assert "confidential" not in answer.text, path


def test_a_system_admin_sees_any_tenant_and_links_keep_them_in_it(fabric, walk):
    answers = walk(fabric.token, tenant="north")
    for path, answer in answers.items():
        assert answer.status_code == 200, path
        assert answer.headers["Content-Security-Policy"].startswith("default-src 'self';")
        if path != "/tenants":
            links = re.findall(r'<a\b[^>]* href="(/(?!api/)[^"]*)"', answer.text.partition("<nav")[2])
            assert all("tenant=north" in link for link in links), path
    assert "confidential" in answers["/schedules/{name}"].text


def test_an_export_applies_back_unchanged(fabric, http):
    fabric.client.create_tenant("east")
    east, keys = fabric.client_with(fabric.token, "east"), {"job": "shop/settle", "when": "once 2099-01-05"}
    for name in ("ours", "theirs"):
        east.apply({"schedules": {name: keys | {"params": {"account": "Größe"}}}}, source=f"host:/{name} & co.toml")
    http.post("/api/v1/session", json={"token": fabric.new_token("reader", "viewer", "east")})
    link = re.search(r'href="([^"]+)">Export that source', http.get("/schedules/ours").text)[1]
    exported = tomllib.loads(http.get(html.unescape(link)).text)
    assert list(exported["schedules"]) == ["ours"] and east.apply(exported, dry_run=True)["changes"] == []
    assert {"ours", "theirs"} <= tomllib.loads(http.get("/api/v1/export.toml").text)["schedules"].keys()


def test_a_stranger_is_sent_to_sign_in(walk):
    for path, answer in walk(None).items():
        if path.startswith("/parts/"):
            assert answer.status_code == 401
        else:
            assert answer.headers["Location"].startswith("/sign-in"), path


def test_a_sign_in_link_works_once(fabric, http):
    link = {"code": fabric.client.create_sign_in_code()["code"]}
    http.head("/sign-in", params=link)
    assert "<h1>Overview" in http.get("/sign-in", params=link, follow_redirects=True).text
    http.cookies.clear()
    answer = http.get("/sign-in", params=link)
    assert "has been used" in answer.text and answer.headers["WWW-Authenticate"].startswith("Bearer")
    assert not http.cookies


def test_a_page_refuses_an_unknown_filter(fabric, http):
    page = http.get("/runs?staet=lost", headers={"Authorization": f"Bearer {fabric.token}"})
    assert page.status_code == 422 and "did you mean 'state'" in html.unescape(page.text)


def test_an_expired_token_can_be_revoked_to_free_its_name(tmp_path, http):
    clock = Clock()
    with Fabric(tmp_path, clock=clock, make_app=create_app) as fabric:
        made = fabric.client.create_token("ci", "viewer", expires="1h")
        clock.set(clock() + 3601)
        page = http.get(f"{fabric.url}/tokens", headers={"Authorization": f"Bearer {fabric.token}"})
        assert "Expired" in page.text and f"DELETE tokens/{made['id']}" in page.text


@pytest.mark.parametrize("wanted", ["//example.org", "/\\example.org", "https://example.org", "/\t/example.org"])
def test_signing_in_never_leads_to_another_site(http, wanted):
    assert 'data-go="/"' in http.get("/sign-in", params={"next": wanted}).text


@pytest.mark.parametrize(
    ("address", "status", "says"),
    [
        ("/nowhere", 404, "There is nothing here"),
        ("/schedules/shop-count-stok", 404, "did you mean"),
        ("/schedules?cursor=junk", 422, "no cursor"),
        ("/runs?state=odd", 422, "the states are"),
        ("/runs?since=whenever", 422, "not a date"),
        ("/calendars/books?year=0", 422, "1970"),
        ("/?tenant=nobody", 404, "nobody"),
    ],
)
def test_a_bad_address_gets_a_page_that_says_why(fabric, http, address, status, says):
    answer = http.get(address, headers={"Authorization": f"Bearer {fabric.token}"})
    assert (answer.status_code, answer.headers["Content-Type"]) == (status, "text/html; charset=utf-8")
    assert says in answer.text


def test_the_api_keeps_its_own_errors_and_its_page_lists_every_call(fabric, http):
    assert http.get("/api/v1/nowhere").json()["error"]["code"] == "not_found"
    page = http.get("/reference", headers={"Authorization": f"Bearer {fabric.token}"}).text
    paths = http.get("/api/v1/openapi.json").json()["paths"]
    assert set(re.findall(r'<code class="name">(/[^<]*)', page)) == set(paths)
    assert "/schedules" not in paths
    assert "`" not in page and '<span class="tag">system admin</span>' in page
    assert set(re.findall(r'href="#(schema-[^"]+)', page)) <= set(re.findall(r'id="(schema-[^"]+)', page))


def test_paging_keeps_the_filter_and_reaches_every_schedule(fabric, http, tenant, client):
    client.apply({"schedules": {f"bulk-{number:03}": {"job": "shop/count-stock"} for number in range(120)}})
    http.post("/api/v1/session", json={"token": fabric.new_token("vi", "viewer", tenant)})
    seen, links = [], ["/schedules?search=bulk"]
    while links:
        page = http.get(html.unescape(links[0])).text
        seen += re.findall(r'<tr data-key="([^"]+)', page)
        links = re.findall(r'rel="next" href="([^"]+)', page)
    assert seen == [f"bulk-{number:03}" for number in range(120)]


def test_the_overview_says_when_everything_ran(fabric, http, tenant, client):
    http.post("/api/v1/session", json={"token": fabric.new_token("vi", "viewer", tenant)})
    assert "Everything ran" not in http.get("/").text
    client.wait(client.enqueue("shop/settle", {"account": "main"}))
    assert "Everything ran" in http.get("/").text
    client.create_schedule("orphan", {"job": "gone/job", "when": "once 2099-01-01"})
    assert "No worker can run 1 schedule" in http.get("/").text


def test_the_audit_trail_takes_a_whole_name_or_else_a_part_and_shows_a_default(fabric, http, tenant, client):
    for name in ("pay", "payroll"):
        client.create_schedule(name, {"job": "shop/pay", "params": {"amount": 1}})
    client.edit_schedule("pay", {"retries": 5})
    http.post("/api/v1/session", json={"token": fabric.new_token("vi", "viewer", tenant)})

    def subjects(text):
        return re.findall(r'<span class="name">([^<]+)', http.get("/audit", params={"subject": text}).text)

    assert (subjects("PAY"), subjects("ayr")) == (["pay", "pay"], ["payroll"])
    page = http.get("/audit").text
    assert "<del>2 (default)</del> → <ins>5</ins>" in page and '<option value="schedule.update">' in page

import contextlib
import ssl
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qsl, urlencode, urlsplit

import jsonschema_rs
import pytest

from jobfabric.jobgroups.http import request
from jobfabric.jobgroups.http.allow_list import Allowance, parse_url
from jobfabric.workers.testing import run_job
from tests.jobgroups.kit import Running, configure
from tests.support.certificates import Certificates

SECRET = {"secret_headers": {"X-Key": "secret:key"}}


class Handler(BaseHTTPRequestHandler):
    """Answers as the query says."""

    def answer(self):
        query = dict(parse_qsl(urlsplit(self.path).query))
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        self.server.seen.append((self.command, urlsplit(self.path).path, self.headers, body))
        path, _, rest = self.path.partition("?")
        if "slash" in query and not path.endswith("/"):
            query = {"status": query["slash"], "to": f"{path}/?{rest}"}
        self.send_response(int(query.get("status", 200)))
        if "to" in query:
            self.send_header("Location", self.path if query["to"] == "itself" else query["to"])
        if "length" in query:
            self.send_header("Content-Length", query["length"])
        self.end_headers()
        with contextlib.suppress(OSError):
            self.wfile.write(f"key {self.headers.get('X-Key')}".encode())
            self.wfile.write(b"x" * int(query.get("more", 0)))
            while "flood" in query:
                self.wfile.write(b"x" * 65536)
            while "drip" in query and not self.server.closing.wait(0.02):
                self.wfile.write(b"x")

    do_GET = do_POST = do_PUT = answer

    def log_message(self, *_):
        pass


@contextlib.contextmanager
def serving(context=None):
    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        server.seen, server.closing, server.url = [], threading.Event(), f"http://127.0.0.1:{server.server_port}"
        if context:
            server.socket = context.wrap_socket(server.socket, server_side=True)
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        try:
            yield server
        finally:
            server.closing.set()
            server.shutdown()


@pytest.fixture
def allow(monkeypatch, tmp_path):
    def write(*urls, **keys):
        configure(monkeypatch, tmp_path, {"http": {f"n{n}": {"url": url, **keys} for n, url in enumerate(urls)}})

    return write


@pytest.fixture
def server(allow):
    with serving() as server:
        allow(f"{server.url}/api")
        yield server


@pytest.fixture
def other():
    with serving() as server:
        yield server


def call(url, **params):
    return run_job(request, {"url": url, **params}, secrets={"key": "hunter2"})


def test_a_request_is_sent_whole_and_its_secret_is_kept_out_of_the_record(server):
    run = call(f"{server.url}/api/a?token=abc", method="post", body="café", headers={"X-Who": "Zoë"}, **SECRET)

    ((method, path, headers, body),) = server.seen
    assert (method, path, headers["X-Key"], body) == ("POST", "/api/a", "hunter2", "café".encode())
    assert run.result == {"status": 200, "body": "key ********", "truncated": False}
    assert "abc" not in run.log


@pytest.mark.parametrize(
    ("status", "expected", "state"),
    [(204, [], "succeeded"), (503, [], "failed"), (404, [404], "succeeded"), (200, [201], "failed")],
)
def test_the_status_decides_the_outcome(server, status, expected, state):
    run = call(f"{server.url}/api?status={status}", expected_statuses=expected)

    assert (run.state, run.retry) == (state, True)


def test_an_empty_allow_list_allows_nothing(server, allow):
    allow()

    assert "allow-list" in call(f"{server.url}/api").reason
    assert server.seen == []


def test_an_entry_holds_only_for_its_methods_and_tenants(server, allow):
    allow(server.url, methods=["get"])

    assert call(server.url, method="PUT").state == "failed"
    assert run_job(request, {"url": server.url}, tenant="acme").state == "failed"
    assert server.seen == []
    assert call(server.url).state == "succeeded"


@pytest.mark.parametrize(
    ("url", "allowed"),
    [
        ("https://api.test/v1", True),
        ("HTTPS://API.test:443/v1/a/../b?c=/../d", True),
        ("https://api.test/v%31/group%2Fproject", True),
        ("http://api.test/v1", False),
        ("https://api.test:8443/v1", False),
        ("https://api.test.other.test/v1", False),
        ("https://other.test/api.test/v1", False),
        ("https://api.test", False),
        ("https://api.test/v10", False),
        ("https://api.test//v1", False),
        ("https://api.test/v1%2fa", False),
        ("https://api.test/v1/../admin", False),
        ("https://api.test/v1/%2e%2E/admin", False),
        ("https://api.test/v1/%252e%252e/admin", False),
        ("https://api.test/v1/..%2fadmin", False),
        ("https://api.test/v1/..\\admin", False),
        ("https://api.test/v1/..;/admin", False),
    ],
)
def test_matching_is_on_the_parsed_url(url, allowed):
    assert Allowance(url="https://api.test/v1/").allows("GET", parse_url(url)) is allowed


@pytest.mark.parametrize("headers", [{"Host": "other.test"}, {"X-A": "a\r\nX-B: b"}, {"X-A: a\r\nX-B": "b"}])
def test_a_header_cannot_change_the_request(server, headers):
    assert call(f"{server.url}/api", headers=headers).state == "failed"
    assert server.seen == []


@pytest.mark.parametrize(
    ("params", "valid"),
    [
        (SECRET | {"timeout": "1m30s"}, True),
        ({"secret_headers": {"X-Key": "hunter2"}}, False),
        ({"secret_headers": {"X-Key:": "hunter2"}}, False),
        ({"timeout": "soon"}, False),
    ],
)
def test_the_schema_refuses_mistakes_before_they_are_saved(params, valid):
    assert jsonschema_rs.is_valid(request.spec.parameters, {"url": "https://api.test", **params}) is valid


def test_a_login_in_the_url_is_refused(server):
    assert "secret_headers" in call(server.url.replace("//", "//ada:pw@") + "/api").reason


def test_a_redirect_is_checked_against_the_list(server, other):
    for target in (other.url, "/admin", "file:///nowhere", "http://xn--/"):
        run = call(f"{server.url}/api?{urlencode({'status': 302, 'to': target})}", follow_redirects=True)
        assert (run.state, run.retry) == ("failed", False)
    assert other.seen == []
    assert {path for _, path, _, _ in server.seen} == {"/api"}


def test_secret_headers_follow_a_redirect_only_within_their_origin(server, other, allow):
    allow(server.url, other.url)
    away = "/b?" + urlencode({"status": 303, "to": other.url})

    url = f"{server.url}/a?{urlencode({'status': 307, 'to': away})}"

    run = call(url, method="POST", body="x", follow_redirects=True, **SECRET)

    assert run.state == "succeeded"
    assert [(method, headers["X-Key"], body) for method, _, headers, body in server.seen + other.seen] == [
        ("POST", "hunter2", b"x"),
        ("POST", "hunter2", b"x"),
        ("GET", None, b""),
    ]


@pytest.mark.parametrize("method", ["GET", "POST"])
@pytest.mark.parametrize("status", [301, 302, 303, 307, 308])
def test_a_request_that_is_sent_to_another_page_does_not_pass_for_done(server, method, status):
    url = f"{server.url}/api?status={status}&to=/api/login"

    assert "/api/login, so it may not have been carried out" in call(url, method=method).reason
    assert len(server.seen) == 1
    assert call(url, method=method, expected_statuses=[status]).state == "succeeded"
    followed = call(url, method=method, follow_redirects=True)
    assert followed.state == ("failed" if method == "POST" and status < 303 else "succeeded")


@pytest.mark.parametrize(
    ("method", "status", "state"),
    [("GET", 301, "succeeded"), ("POST", 308, "succeeded"), ("POST", 301, "failed"), ("PUT", 303, "failed")],
)
def test_the_same_request_follows_a_redirect_to_the_same_page(server, method, status, state):
    assert call(f"{server.url}/api?slash={status}", method=method).state == state


def test_a_change_that_is_answered_with_its_own_url_is_not_made_again(server):
    run = call(f"{server.url}/api?status=302&to=itself", method="PUT", body="x")

    assert ("put 302 in `expected_statuses`" in run.reason, len(server.seen)) == (True, 1)


def test_a_redirect_loop_ends_and_an_expected_redirect_is_not_followed(server):
    url = f"{server.url}/api?status=302&to=itself"

    assert "more than 5 redirects" in call(url, follow_redirects=True).reason
    assert call(url, expected_statuses=[302]).result["status"] == 302


def test_an_endless_answer_is_cut_short(server):
    result = call(f"{server.url}/api?flood=1").result

    assert (len(result["body"]), result["truncated"]) == (8192, True)


@pytest.mark.parametrize("more", [0, 100_000])
def test_an_answer_that_breaks_off_or_is_still_coming_is_no_success(server, more):
    assert "complete message body" in call(f"{server.url}/api?more={more}&length=200000").reason
    assert "took more than" in call(f"{server.url}/api?more={more}&drip=1", timeout=0.1).reason


@pytest.mark.parametrize("timeout", [0.2, "200ms"])
def test_the_timeout_covers_an_answer_that_drips(server, timeout):
    assert "took more than 0.2 s" in call(f"{server.url}/api?drip=1", timeout=timeout).reason


@pytest.mark.parametrize("timeout", ["0s", "1..5s"])
def test_a_timeout_that_is_none_fails_for_good(server, timeout):
    run = call(f"{server.url}/api", timeout=timeout)

    assert ("parameter 'timeout'" in run.reason, run.retry, server.seen) == (True, False, [])


def test_a_body_that_is_not_text_goes_as_json(server):
    call(f"{server.url}/api", method="PUT", body={"open": True})

    ((_, _, headers, body),) = server.seen
    assert (headers["Content-Type"], body) == ("application/json", b'{"open":true}')


def test_a_stop_ends_the_request(server):
    with Running(request, {"url": f"{server.url}/api?drip=1", "timeout": 600}) as job:
        job.until(lambda: server.seen)

    assert job.run.state == "stopped"


def test_certificates_are_verified(allow, tmp_path):
    certificates = Certificates(tmp_path)
    context = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
    context.load_cert_chain(certificates.server_certificate, certificates.server_key)
    with serving(context) as server:
        url = f"https://localhost:{server.server_port}"
        allow(url)
        assert "CERTIFICATE_VERIFY_FAILED" in call(url).reason
        allow(url, ca_file=str(certificates.authority))
        assert call(url).state == "succeeded"

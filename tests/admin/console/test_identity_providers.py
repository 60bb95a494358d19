"""The habits in which identity providers differ, on a stand-in that has one at a time."""

import json
import threading
import time
from http.server import BaseHTTPRequestHandler, HTTPServer
from urllib.parse import parse_qsl

import pytest
from joserfc import jwt
from joserfc.jwk import ECKey

from jobfabric.config import Settings
from jobfabric.scheduler.tokens import BadToken, ProviderError
from jobfabric.scheduler.tokens.people import groups_in
from jobfabric.scheduler.tokens.provider import Provider, what_to_ask
from jobfabric.scheduler.tokens.provider_types import Pending

KEY = ECKey.generate_key("P-256", auto_kid=True)


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        url = self.server.url
        metadata = {f"{name}_endpoint": f"{url}/{name}" for name in ("authorization", "token", "userinfo")}
        metadata |= {"issuer": self.server.issuer, "jwks_uri": f"{url}/keys"}
        others = {"/keys": {"keys": [KEY.as_dict(private=False)]}, "/userinfo": {"sub": "7"}}
        self.answer(others.get(self.path, metadata | {"id_token_signing_alg_values_supported": ["ES256"]}))

    def do_POST(self):
        form = dict(parse_qsl(self.rfile.read(int(self.headers["Content-Length"])).decode()))
        answer, now = {"access_token": "a", "refresh_token": "r", "token_type": "Bearer"}, int(time.time())
        claims = {"iss": self.server.issuer, "sub": "7", "aud": "jobfabric", "iat": now, "exp": now + 60, "nonce": "n"}
        claims |= {"groups": ["staff"], "auth_time": self.server.auth_time}
        if "code" in form or form.get("scope") == "openid email" or not self.server.needs_scope:
            answer["id_token"] = jwt.encode({"alg": "ES256", "kid": KEY.kid}, claims, KEY)
        self.answer(answer | {"scope": "openid email"})

    def answer(self, body):
        status, error = self.server.refusals.get(self.path, (200, None))
        self.send_response(status)
        self.end_headers()
        self.wfile.write(json.dumps({"error": error} if error else body).encode())

    def log_message(self, *_):
        pass


@pytest.fixture
def server():
    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        server.url = server.issuer = f"http://127.0.0.1:{server.server_port}"
        server.refusals, server.auth_time, server.needs_scope = {}, 1, False
        threading.Thread(target=server.serve_forever, args=(0.01,)).start()
        yield server
        server.shutdown()


def sign_in(server):
    """Gives a function that asks for the person's groups again."""
    provider = Provider(Settings(oidc_issuer=server.issuer, oidc_client_id="jobfabric", oidc_client_secret="s"))
    session, claims = provider.finish(Pending("state", "n", "verifier", "http://localhost/back", "/", 0), "code")
    assert groups_in(claims, "groups") == ["staff"]
    return lambda: groups_in(provider.refresh(session) | provider.describe(session), "groups")


def test_an_issuer_may_end_in_a_slash(server):
    server.issuer += "/"
    assert sign_in(server)() == ["staff"]


def test_an_address_that_stands_for_many_tenants_is_refused_with_the_remedy(server):
    provider = Provider(Settings(oidc_issuer=f"{server.url}/common", oidc_client_id="jobfabric"))
    server.issuer += "/{tenantid}"
    with pytest.raises(ProviderError, match=r"\{tenantid\}.*Set JOBFABRIC_OIDC_ISSUER"):
        provider.begin("http://localhost/back")


def test_a_renewal_names_its_scope(server):
    server.needs_scope = True
    assert sign_in(server)() == ["staff"]


def test_a_renewal_may_move_the_time_of_the_sign_in(server):
    ask_again = sign_in(server)
    server.auth_time += 1
    assert ask_again() == ["staff"]


def test_user_info_that_never_took_the_token_is_done_without(server):
    server.refusals["/userinfo"] = 401, "invalid_token"
    assert sign_in(server)() == ["staff"]


@pytest.mark.parametrize(
    ("path", "status", "error", "outcome"),
    [
        ("/token", 400, "invalid_grant", BadToken),
        ("/userinfo", 401, "invalid_token", BadToken),
        ("/token", 401, "invalid_client", ProviderError),
        ("/token", 429, "too_many_requests", ProviderError),
        ("/userinfo", 429, "too_many_requests", ProviderError),
    ],
)
def test_only_a_refusal_of_the_person_ends_a_sign_in(server, path, status, error, outcome):
    ask_again = sign_in(server)
    server.refusals[path] = status, error
    with pytest.raises(outcome):
        ask_again()


def test_each_provider_is_asked_for_a_refresh_token_in_its_own_way():
    usual = {"issuer": "https://login.test", "scopes_supported": ["offline_access"]}
    assert what_to_ask(usual, None) == {"scope": "openid profile email offline_access"}
    assert what_to_ask(usual, "email openid") == {"scope": "openid email"}
    assert what_to_ask({"issuer": "https://accounts.google.com"}, None)["access_type"] == "offline"


@pytest.mark.parametrize(("verified", "counts"), [(True, 1), ("true", 1), (False, 0), ("false", 0), (None, 0)])
def test_other_claims_may_stand_for_groups_and_an_address_only_if_it_is_verified(verified, counts):
    claims = {"hd": "b.c", "email": "a@b.c", "email_verified": verified}
    assert groups_in(claims, "email") == ["a@b.c"] * counts
    assert groups_in(claims, "hd email") == ["a@b.c"] * counts + ["b.c"]


def test_groups_that_were_too_many_to_send_are_not_taken_for_none():
    claims = {"_claim_names": {"groups": "src1"}, "roles": ["ops"]}
    assert groups_in(claims, "groups roles") == ["ops"]
    with pytest.raises(BadToken, match="too many"):
        groups_in(claims, "groups")

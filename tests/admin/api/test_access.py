import asyncio
import sqlite3
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from types import SimpleNamespace

import pytest

from jobfabric.admin import ApiError
from jobfabric.scheduler import Refused
from jobfabric.scheduler.tokens import BadToken, ensure_first_token, open_sign_in, recent
from jobfabric.scheduler.upkeep.backups import write_copy
from jobfabric.scheduler.upkeep.blocking_database import BlockingDatabase
from jobfabric.scheduler.upkeep.restoring import restore
from tests.support import eventually
from tests.support.fabric import Clock, Fabric

OURS = {"X-Requested-With": "jobfabric"}


def refusal(call, *args, **options):
    with pytest.raises(ApiError) as caught:
        call(*args, **options)
    return caught.value


def test_a_tenant_sees_nothing_of_another(fabric, client):
    fabric.client.create_tenant(other := f"beside-{client.me()['tenant']}")
    neighbour = fabric.client_with(fabric.token, other)
    neighbour.apply({"calendars": {"private": {"type": "exclude"}}, "schedules": {"private": {"job": "shop/crash"}}})
    run_id = neighbour.wait(neighbour.run_now("private")["id"], 30)["id"]
    alert_id = eventually(neighbour.alerts)[0]["id"]  # it is raised a turn after the run has ended
    neighbour.create_token("private", "viewer")

    lists = [client.schedules, client.calendars, client.runs, client.alerts, client.audit, client.tokens, client.export]
    seen = repr([each() for each in (*lists, client.tenants, client.overview, lambda: client.event_page(after=0))])
    assert "private" not in seen and other not in seen
    for call, name in [(client.run, run_id), (client.logs, run_id), (client.retry, run_id), (client.why, "private")]:
        assert refusal(call, name).status == 404
    assert refusal(client.dismiss_alert, alert_id).status == refusal(client.revoke_token, "private").status == 404
    assert refusal(client.edit_tenant, other, description="mine").status == 403


def test_only_system_admins_see_system_jobs_and_worker_events(fabric, client):
    def sight(client):
        return repr([client.jobs(), client.groups(), client.workers()])

    assert "shop/vacuum" in sight(fabric.client) and "shop/vacuum" not in sight(client)
    assert fabric.client.event_page("worker.#", after=0)["items"]
    assert not client.event_page("worker.#", after=0)["items"]


def test_a_deactivated_tenant_can_look_but_runs_nothing(fabric, tenant, client):
    assert fabric.client.deactivate_tenant(tenant)["active"] is False
    assert client.schedule("shop-stocktake")["state"] == "disabled"
    assert "its tenant was deactivated by system/admin" in client.why("shop-stocktake")["sentence"]
    assert refusal(client.enqueue, "shop/greet").status == 409
    fabric.client.activate_tenant(tenant)
    assert client.schedule("shop-stocktake")["state"] == "scheduled"


def test_a_token_is_listed_audited_and_revoked(fabric, client):
    made = client.create_token("ci", "operator", expires="90d")
    ci = fabric.client_with(made["token"])
    assert ci.me()["role"] == "operator"
    assert refusal(client.create_token, "ci", "viewer").status == 409
    assert made["token"] not in repr([client.tokens(), client.audit()])

    assert client.revoke_token("ci")["state"] == client.revoke_token(made["id"])["state"] == "revoked"
    assert "revoked" in str(refusal(ci.me))
    trail = [(each["action"], each["actor"]) for each in client.audit(subject="ci")]
    assert trail == [("token.revoke", "ada"), ("token.create", "ada")]
    assert client.create_token("ci", "viewer")["id"] != made["id"]


def test_enqueues_do_not_read_their_token_each_time_but_stop_when_it_is_revoked(fabric, client, monkeypatch):
    monkeypatch.setattr(recent, "RENEW_SECONDS", 300)
    monkeypatch.setattr(recent, "TRUST_SECONDS", 300)
    app = fabric.client_with(client.create_token("app", "operator")["token"])
    app.enqueue("shop/greet", delay="1h")
    with monkeypatch.context() as broken:
        broken.setattr("jobfabric.scheduler.tokens.token.find_token", None)
        assert refusal(app.me).status == 500
        app.enqueue("shop/greet", delay="1h")
    client.revoke_token("app")
    assert "revoked" in str(refusal(app.enqueue, "shop/greet"))


def test_a_token_expires_for_enqueues_too(fabric, client, monkeypatch):
    app = fabric.client_with(client.create_token("app", "operator", expires="1h")["token"])
    app.enqueue("shop/greet", delay="1h")
    monkeypatch.setattr(recent, "TRUST_SECONDS", 10_000)
    monkeypatch.setattr(recent, "RENEW_SECONDS", 10_000)
    monkeypatch.setattr(recent, "time", SimpleNamespace(monotonic=lambda: time.monotonic() + 3601))
    assert "expired" in str(refusal(app.enqueue, "shop/greet"))


def test_an_enqueue_in_an_unknown_tenant_is_refused(fabric):
    assert refusal(fabric.client_with(fabric.token, "nowhere").enqueue, "shop/greet").status == 404


def test_a_tokens_id_counts_before_another_tokens_name(client):
    meant = client.create_token("ci", "viewer")["id"]
    client.create_token(meant, "viewer")
    assert client.revoke_token(meant)["name"] == "ci"


def test_revoking_ends_a_long_poll_without_its_news(fabric, client):
    watcher = fabric.client_with(client.create_token("watcher", "viewer")["token"])
    position = watcher.event_page()["position"]
    with ThreadPoolExecutor() as threads:
        listening = len(fabric.scheduler.listeners)
        poll = threads.submit(watcher.event_page, "run.#", after=position, wait=20)
        eventually(lambda: len(fabric.scheduler.listeners) > listening)
        client.revoke_token("watcher")
        client.enqueue("shop/greet")
        assert refusal(poll.result).status == 401


def test_a_browser_signs_in_once_by_a_code_and_out_again(client, browser):
    code = client.create_sign_in_code()["code"]
    cookie = browser.post("session", json={"code": code}, headers=OURS).headers["set-cookie"]
    assert "HttpOnly" in cookie and "SameSite=lax" in cookie and "Secure" not in cookie
    assert browser.get("me").json()["name"] == "ada"
    assert browser.post("session", json={"code": code}, headers=OURS).status_code == 401

    kept = cookie.partition(";")[0]
    assert browser.delete("session", headers=OURS).status_code == 204
    assert browser.get("me", headers={"Cookie": kept}).status_code == 401


def test_a_cookie_is_secure_under_https_and_ends_with_its_token(client, token, browser):
    answer = browser.post("session", json={"token": token}, headers=OURS | {"X-Forwarded-Proto": "https"})
    assert "Secure" in answer.headers["set-cookie"]
    cookie = {"Cookie": answer.headers["set-cookie"].partition(";")[0]}
    assert browser.get("me", headers=cookie).status_code == 200
    client.revoke_token("ada")
    assert browser.get("me", headers=cookie).status_code == 401


def test_another_site_cannot_use_the_cookie(fabric, token, browser):
    assert browser.post("session", json={"token": token}).status_code == 403
    browser.post("session", json={"token": token}, headers=OURS)
    for headers, status in [
        ({}, 403),
        (OURS | {"Origin": "http://elsewhere.example"}, 403),
        (OURS | {"Origin": "null"}, 403),
        (OURS | {"Sec-Fetch-Site": "same-site"}, 403),
        (OURS | {"Sec-Fetch-Site": "same-origin"}, 200),
        (OURS | {"Origin": fabric.url}, 200),
    ]:
        assert browser.post("resume", headers=headers).status_code == status, headers


def test_tokens_and_codes_expire_and_only_digests_are_stored(tmp_path):
    clock = Clock()
    with Fabric(tmp_path, clock=clock) as fabric:
        token = fabric.client.create_token("brief", "viewer", expires="1h")["token"]
        code = fabric.client.create_sign_in_code()["code"]
        with closing(sqlite3.connect(tmp_path / "jobfabric.db")) as database:
            dump = "".join(database.iterdump())
        assert not any(secret in dump for secret in (token, code, fabric.token))

        assert fabric.client_with(token).me()
        clock.set(clock() + 3601)
        assert "expired" in str(refusal(fabric.client_with(token).me))
        with pytest.raises(BadToken):
            fabric.call(open_sign_in(fabric.scheduler, code, code=True))


def test_the_first_token_among_many_schedulers(fabric, tmp_path):
    def ensure(*folders):
        async def together():
            return await asyncio.gather(
                *(ensure_first_token(fabric.scheduler, tmp_path / f / "token") for f in folders)
            )

        return fabric.call(together())

    one, same, also, other = ensure("a", "a", "a", "b")
    assert one == same == also == (tmp_path / "a/token").read_text().strip() != other
    assert (tmp_path / "a/token").stat().st_mode & 0o777 == 0o600
    name = fabric.client_with(one).me()["name"]
    assert fabric.client_with(other, "system").revoke_token(name)["state"] == "revoked"

    (fresh,) = ensure("a")
    assert fabric.client_with(fresh).me()["system"] and refusal(fabric.client_with(one).me).status == 401


def test_a_restore_brings_back_no_grant_that_was_revoked_since(tmp_path):
    url = f"sqlite:///{tmp_path / 'jobfabric.db'}"
    with Fabric(tmp_path) as fabric, BlockingDatabase(url) as database:
        fabric.client.create_grant("leavers", "admin")
        backup = write_copy(database, tmp_path / "backup.db")
        fabric.client.revoke_grant("leavers")
        fabric.client.create_grant("/joiners", "viewer", approves=True)
    restore(url, backup, tmp_path)
    with Fabric(tmp_path) as fabric:
        assert [(each["group"], each["approves"]) for each in fabric.client.grants()] == [("/joiners", True)]
        assert fabric.client.revoke_grant("/joiners") and not fabric.client.grants()


def test_the_first_token_outlives_its_database(tmp_path):
    with Fabric(tmp_path) as before:
        pass
    with Fabric(tmp_path, database_url=f"sqlite:///{tmp_path / 'new.db'}") as after:
        assert after.client_with(before.token).me()["role"] == "admin"


def test_a_given_first_token_is_adopted_but_never_promoted(fabric, tenant, tmp_path):
    def adopt(given):
        return fabric.client_with(fabric.call(ensure_first_token(fabric.scheduler, tmp_path / "token", given))).me()

    assert adopt("a-long-token-from-the-environment")["system"]
    assert adopt(fabric.new_token("reader", "viewer", tenant))["role"] == "viewer"
    with pytest.raises(Refused, match="16 or more"):
        adopt("secret")

import base64
import re
import socket
from urllib.parse import urlsplit

import pytest

from jobfabric.admin.api import STATE
from jobfabric.scheduler import StoreError


def cursor(text):
    return base64.urlsafe_b64encode(text.encode()).decode()


def enqueue(fields):
    return ("POST", "runs", '{"runs": [{"job": "shop/greet", ' + fields + "}]}")


STOCKTAKE = "schedules/shop-stocktake"
REFUSED = {
    400: [
        ("GET", "schedules/a%00b", None),
        ("GET", "runs?job=%00", None),
        ("POST", "apply", "{"),
        ("POST", "apply", b'{"a": "\xff"}'),
        enqueue(r'"key": "\ud800"'),
        enqueue('"delay": NaN'),
    ],
    404: [("GET", "nothing", None), ("GET", "runs/%ED%A0%80", None), ("GET", "schedules/" + "x" * 5000, None)],
    405: [("PUT", "runs", None)],
    422: [
        ("GET", "runs?cursor=!!", None),
        ("GET", f"runs?cursor={cursor('[1, 99999999999999999999]')}", None),
        ("GET", "runs?schedule=a&cursor=" + cursor(r'["\u0000"]'), None),
        ("GET", f"audit?cursor={cursor('1e99')}", None),
        ("GET", "runs?limit=0", None),
        ("GET", "runs?state=done", None),
        ("GET", "runs?since=99999-01-01", None),
        ("GET", "runs/x/logs?offset=1." + "9" * 30, None),
        ("GET", "runs/x?wait=nan", None),
        ("GET", "events?after=" + "9" * 30, None),
        ("GET", "events?pattern=run..x", None),
        ("GET", "preview?when=at+25:00", None),
        ("GET", "preview?when=at+02:00&zone=Mars", None),
        ("GET", "calendars/x/days?from=0001-01-01&to=9999-12-31", None),
        ("GET", f"{STOCKTAKE}/why?at=yesteryear", None),
        ("POST", f"{STOCKTAKE}/pause", r'{"note": "\u0000"}'),
        ("POST", f"{STOCKTAKE}/pause", '{"untill": "2h"}'),
        ("POST", f"{STOCKTAKE}/pause", '{"until": "2001-01-01"}'),
        ("PATCH", STOCKTAKE, '{"params": [1]}'),
        ("PATCH", STOCKTAKE, r'{"description": "\u0000"}'),
        ("POST", "schedules", '{"name": 5}'),
        ("POST", "apply", "[]"),
        ("POST", "apply?prune=true", None),
        ("POST", "apply", "[" * 100_000),
        ("POST", "tokens", '{"name": "No Good", "role": "viewer"}'),
        enqueue('"delay": 1e999'),
        enqueue('"delay": 5, "at": "2030-01-01"'),
        enqueue('"priority": 99999999999999999999'),
        enqueue('"params": {"times": "many"}'),
        enqueue('"params": {"name": ' + "[" * 300 + "]" * 300 + "}"),
    ],
}


def test_bad_input_is_refused_in_one_shape(http):
    for status, requests in REFUSED.items():
        for method, path, body in requests:
            answer = http.request(method, path, content=body)
            assert answer.status_code == status, (method, path[:80], str(body)[:80], answer.text)
            assert answer.json()["error"].keys() == {"code", "message", "problems"}


def test_a_field_at_fault_is_named(http):
    for field, value, says in [
        ("retries", -1, ">= 0"),
        ("delay", "x", "duration"),
        ("at", "x", "date"),
        ("key", "\0", "NUL"),
    ]:
        answer = http.post("runs", json={"runs": [{"job": "shop/greet"}, {"job": "shop/greet", field: value}]})
        (problem,) = answer.json()["error"]["problems"]
        assert problem["path"] == ["runs", "1", field] and says in problem["message"]


def test_too_many_runs_are_refused_before_any_is_read(http):
    answer = http.post("runs", json={"runs": [{"job": "shop/greet", "at": "never"}] * 10_001})
    assert answer.json()["error"]["problems"] == [{"path": ["runs"], "message": "Expected `array` of length <= 10000"}]


def test_a_change_with_an_unknown_query_parameter_is_not_made(http, client):
    client.create_schedule("kept", {"job": "shop/greet"})
    answer = http.post("apply?dryrun=true", json={"schedules": {"new": {"job": "shop/greet"}}})
    assert answer.status_code == 422 and "did you mean 'dry_run'" in answer.text
    assert http.delete("schedules/kept?dry_run=true").status_code == 422
    assert http.post("pause?name=kept").status_code == 422
    assert {each["name"]: each["pause"] for each in client.schedules()} == {"kept": None, "shop-stocktake": None}


def test_every_read_refuses_an_unknown_filter(fabric, http):
    paths = [path for path, operations in http.get("openapi.json").json()["paths"].items() if "get" in operations]
    assert len(paths) > 25
    for path in paths:
        answer = http.get(fabric.url + re.sub(r"{\w+}", "x", path), params={"staet": "failed"})
        assert (answer.status_code, answer.json()["error"]["problems"][0]["path"]) == (422, ["staet"]), path
    assert "did you mean 'state'" in http.get("runs?staet=failed").text
    assert http.get("jobs?limit=1").json() == http.get("jobs").json()


def test_parameters_that_no_run_could_hold_get_a_short_refusal(http):
    params = {f"name{n}": 0 for n in range(50_000)}
    for path, body in [
        ("runs", {"runs": [{"job": "shop/greet", "params": params}]}),
        ("runs", {"runs": [{"job": "shop/greet", "params": {"all": [params] * 5}}]}),
        (f"{STOCKTAKE}/run", {"params": params}),
    ]:
        answer = http.post(path, json=body)
        assert answer.status_code == 422 and "over the limit" in answer.text and len(answer.text) < 1000
    assert len(http.post("runs", json={"x" * 1_000_000: 0}).text) < 3000


def test_a_wrong_method_is_told_all_the_right_ones(http):
    assert http.put(STOCKTAKE).headers["Allow"] == "GET, HEAD, PATCH, DELETE"
    assert http.get("pause").headers["Allow"] == "POST"


def test_a_channels_url_has_the_schedulers_limit(http):
    for length, status in ((8000, 204), (9000, 422)):
        assert http.put("channels/long", json={"url": "json://127.0.0.1/" + "x" * length}).status_code == status


def test_an_offer_of_http_2_is_declined_in_silence(http, caplog):
    answer = http.post("pause", json={"until": "never"}, headers={"Connection": "Upgrade", "Upgrade": "h2c"})
    assert "'never'" in answer.text
    assert not [record for record in caplog.records if record.name.startswith(("aiohttp", "jobfabric.admin"))]


def test_a_failure_of_the_server_does_not_cost_the_next_request(fabric, http, monkeypatch):
    monkeypatch.setattr(fabric.app[STATE], "metrics", None)
    answer = http.get(f"{fabric.url}/metrics")
    assert (answer.json()["error"]["code"], answer.headers["Connection"]) == ("internal", "close")
    assert http.get("me").status_code == 200


@pytest.mark.parametrize("at", ["1970-01-01", "1970-01-01T00:00:00+14:00", "9999-12-28T23:59:59-12:00", "36600d"])
def test_the_ends_of_time_are_answered(client, at):
    client.create_schedule("far", {"job": "shop/greet", "when": "at 02:00", "zone": "Pacific/Kiritimati"})
    assert client.why("far", at)["verdict"] in ("not_created", "no_firing", "upcoming")
    assert client.runs(schedule="far", since=at, until=at) == []
    assert client.preview({"when": "at 02:00"}, after=at)["meaning"]
    assert client.run(client.enqueue("shop/greet", at=at))["planned_at"]


@pytest.mark.parametrize(
    ("path", "known", "status"), [("pause", True, 413), ("apply", True, 413), ("apply", False, 401)]
)
def test_a_large_body_is_refused_before_it_is_sent(fabric, token, path, known, status):
    address = urlsplit(fabric.url)
    with socket.create_connection((address.hostname, address.port), 30) as connection:
        head = f"POST /api/v1/{path} HTTP/1.1\r\nHost: x\r\nAuthorization: Bearer {token if known else 'jf_wrong'}\r\n"
        connection.sendall(f"{head}Content-Length: {2**30}\r\n\r\n".encode())
        assert connection.recv(100).startswith(b"HTTP/1.1 %d" % status)


def test_a_body_of_unknown_length_is_cut_off(http):
    assert http.post("pause", content=(b" " * 65536 for _ in range(20))).status_code == 413


def test_without_its_database_the_server_is_alive_but_not_ready(fabric, http, monkeypatch, caplog):
    assert http.get(f"{fabric.url}/readyz").status_code == 200

    async def refuse(_):
        raise StoreError("cannot use the database at postgresql://inner.example/jobs")

    monkeypatch.setattr(fabric.scheduler.database, "read", refuse)
    assert [http.get(f"{fabric.url}/{each}").status_code for each in ("healthz", "readyz")] == [200, 503]
    answer = http.get("runs")
    assert (answer.status_code, answer.json()["error"]["code"]) == (503, "unavailable")
    assert "inner.example" not in answer.text and "inner.example" in caplog.text


def test_the_openapi_document_is_whole_and_has_no_page_from_outside(fabric, browser):
    answer = browser.get("openapi.json")
    schemas = answer.json()["components"]["schemas"]
    assert set(re.findall(r'"#/components/schemas/([^"]+)"', answer.text)) <= schemas.keys()
    assert {"from", "state", "next_at"} <= schemas["Schedule"]["properties"].keys()
    assert browser.get(f"{fabric.url}/docs").status_code == 404

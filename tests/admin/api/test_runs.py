import random
from datetime import UTC, datetime, timedelta
from itertools import islice, product

import pytest
from pydantic import TypeAdapter
from sqlalchemy import text

from jobfabric.admin import ApiError
from jobfabric.config import answers
from jobfabric.scheduler.views import overview as overview_view
from tests.support import eventually


def ids(runs):
    return [run["id"] for run in runs]


def test_an_enqueued_run_from_request_to_result(client):
    run_id = client.enqueue("shop/greet", {"name": "Zoë"}, key="once")
    assert client.enqueue("shop/greet", key="once") == run_id
    run = client.wait(run_id, 30)
    assert (run["state"], run["result"], run["attempts"]) == ("succeeded", "hello Zoë", 1)
    assert (run["requested_by"], run["key"], run["trigger"]) == ("ada", "once", "enqueue")
    assert [step["state"] for step in run["steps"]] == ["waiting", "starting", "running", "succeeded"]


def test_an_empty_key_is_refused(client):
    with pytest.raises(ApiError, match="the key is empty"):
        client.enqueue("shop/greet", key="")
    assert client.runs(job="shop/greet") == []


def test_a_child_names_its_parent(client):
    parent = client.wait(client.enqueue("shop/fan-out"), 30)
    assert [run["parent"] for run in client.runs(job="shop/greet")] == [parent["id"]]


def test_a_failed_attempt_keeps_its_stack_while_the_retry_waits(client):
    run_id = client.enqueue("shop/crash", retries=1)
    run = eventually(lambda: (run := client.run(run_id))["waiting_for"] == "retry" and run)
    assert datetime.fromisoformat(run["next_attempt_at"]) > datetime.now(UTC) + timedelta(minutes=50)
    (attempt,) = run["attempt_list"]
    assert attempt["state"] == "failed" and "the till is empty" in attempt["stack"] and "till" in run["reason"]
    with pytest.raises(TimeoutError, match="still waiting"):
        client.wait(run_id, 0.05)

    assert client.stop(run_id)["state"] == "stopped"
    client.retry(run_id)
    assert [each["number"] for each in client.wait(run_id, 30)["attempt_list"]] == [1, 2]


def test_a_waiting_run_says_what_for(client):
    hold = {"job": "shop/hold", "overlap": "queue", "lock": "till"}
    client.apply({"schedules": {"first": hold, "second": hold, "remote": {"job": "shop/greet", "on": ["gpu"]}}})
    holder = client.run_now("first")["id"]
    waiting = {
        "earlier_run": client.run_now("first")["id"],
        "lock": client.run_now("second")["id"],
        "worker": client.run_now("remote")["id"],
        "time": client.enqueue("shop/greet", delay=timedelta(hours=1)),
    }
    eventually(lambda: {run["waiting_for"]: run["id"] for run in client.runs(state="waiting")} == waiting)
    for run_id in (*waiting.values(), holder):
        client.stop(run_id)


def test_a_log_is_followed_while_it_is_written(client, tmp_path):
    run_id = client.enqueue("shop/hold", {"until": tmp_path / "go"})
    parts = client.follow_logs(run_id)
    assert "holding" in next(parts)["text"]
    so_far = client.logs(run_id)
    assert not so_far["finished"]
    eventually(lambda: client.run(run_id)["progress"] == {"fraction": 0.5, "note": "half way"})

    (tmp_path / "go").touch()
    rest = list(parts)
    assert "released" in rest[-1]["text"]
    assert client.logs(run_id, offset=so_far["next_offset"])["parts"] == rest


def test_a_run_that_is_made_ahead_is_not_shown(fabric, tenant, client):
    due = (datetime.now(UTC) + timedelta(seconds=9)).replace(microsecond=0)
    client.create_schedule("soon", {"job": "shop/greet", "when": f"once {due:%Y-%m-%d %H:%M:%S}"})
    made = text(f"SELECT id FROM live WHERE tenant = '{tenant}'")
    run_id = eventually(lambda: fabric.call(fabric.scheduler.database.read(lambda tx: tx.value(made))))

    soon = client.schedule("soon")
    assert (soon["state"], soon["recent"], datetime.fromisoformat(soon["next_at"])) == ("scheduled", [], due)
    assert client.runs() == [] and client.status()["runs"] == {}
    assert client.why("soon")["verdict"] == "upcoming"
    assert client.overview()["upcoming"][0]["schedule"] == "soon"
    with pytest.raises(ApiError, match="yet"):
        client.run(run_id)


def test_any_filter_and_page_size_gives_the_matching_runs_newest_first(client, http):
    client.apply({"schedules": {job: {"job": f"shop/{job}", "when": "at 12:00"} for job in ("greet", "crash")}})
    client.pause_all()
    made = [run for job in ("greet", "crash") for run in client.backfill(job, "2020-01-01", "2020-01-04")["runs"]]
    made += client.enqueue_many({"job": "shop/greet", "at": f"2020-01-0{day}T12:00:00Z"} for day in (2, 2, 3))
    made += [client.run_now("greet", force=True)["id"]]
    for run_id in made:
        client.wait(run_id, 30)
    made += [client.enqueue("shop/crash", delay="1h")]

    everything = client.runs(limit=None)
    assert sorted(ids(everything)) == sorted(made) and len(made) == 13
    planned = {run["id"]: datetime.fromisoformat(run["planned_at"]) for run in everything}
    assert list(planned.values()) == sorted(planned.values(), reverse=True)
    choices = {
        "schedule": [None, None, "greet", "crash"],
        "job": [None, None, "shop/greet", "shop/crash"],
        "trigger": [None, None, "backfill", "enqueue"],
        "state": [None, ["failed"], ["succeeded", "waiting"], ["failed", "succeeded"]],
        "since": [None, "2020-01-02T12:00:00Z"],
        "until": [None, "2020-01-03T12:00:00Z"],
    }
    for values in random.Random(1).sample(list(product(*choices.values())), 50):
        wanted = {key: value for key, value in zip(choices, values, strict=True) if value}
        since, until = (
            datetime.fromisoformat(wanted.get(*end))
            for end in (("since", "2000-01-01T00Z"), ("until", "2999-01-01T00Z"))
        )
        expected = [
            run["id"]
            for run in everything
            if all(run[key] == wanted.get(key, run[key]) for key in ("schedule", "job", "trigger"))
            and run["state"] in wanted.get("state", [run["state"]])
            and since <= planned[run["id"]] <= until
        ]
        found, cursor = [], ""
        while cursor is not None:
            page = http.get("runs", params=wanted | {"limit": 2, "cursor": cursor}).json()
            found, cursor = found + ids(page["items"]), page["next_cursor"]
        assert found == expected, wanted


def test_alerts_fold_are_dismissed_and_decide_health(fabric, client):
    client.create_schedule("till", {"job": "shop/crash"})
    assert client.status()["healthy"]
    for _ in range(2):
        client.wait(client.run_now("till")["id"], 30)
    client.create_schedule("hello", {"job": "shop/greet"})
    greeting = client.run_now("hello")["id"]
    eventually(lambda: greeting in [each["run_id"] for each in client.alerts()])
    notices = [each for each in client.alerts() if each["recipient"]]
    colleague = fabric.client_with(client.create_token("bob", "operator")["token"])
    (alert,) = colleague.alerts()
    assert (alert["title"], alert["count"]) == ("till failed", 2)
    assert [each["run_id"] for each in notices] == [greeting], "whoever started the failed runs is not told twice"
    assert client.status()["problems"] == ["1 alert is open", "work was not done: 2 failed"]
    (elsewhere,) = [each for each in fabric.client.status()["problems"] if "other tenants" in each]
    assert alert["tenant"] in elsewhere
    with pytest.raises(ApiError, match="no alert"):
        colleague.dismiss_alert(notices[0]["id"])

    with pytest.raises(ApiError, match="no alert 999999"):
        colleague.dismiss_alert(alert["id"], 999_999)
    assert [colleague.dismiss_alert(alert["id"])["dismissed"] for _ in range(2)] == [1, 0]
    assert [each["actor"] for each in client.audit(action="alert.dismiss")] == ["bob"]
    assert client.status()["healthy"] and [each["state"] for each in colleague.alerts(closed=True)] == ["dismissed"]
    assert client.dismiss_all_alerts() == {"dismissed": 1, "settled": 0, "runs": [], "left_open": []}


@pytest.mark.parametrize("counted", [overview_view.COUNTED_RUNS, 1], ids=["counted", "sampled"])
def test_the_overview_has_the_day_before_by_the_hour(client, monkeypatch, counted):
    monkeypatch.setattr(overview_view, "COUNTED_RUNS", counted)
    at = datetime.now(UTC).replace(minute=45, second=0, microsecond=0) - timedelta(hours=3)
    for run_id in client.enqueue_many({"job": f"shop/{job}", "at": at} for job in ("greet", "greet", "crash")):
        client.wait(run_id, 30)
    filled = {datetime.fromisoformat(each["at"]): each["runs"] for each in client.overview()["buckets"] if each["runs"]}
    assert filled == {at.replace(minute=0): {"succeeded": 2, "failed": 1}}


@pytest.mark.parametrize(("counted", "estimated"), [(overview_view.COUNTED_TIMETABLES, False), (2, True)])
def test_the_overview_has_the_firings_of_the_day_ahead(client, monkeypatch, counted, estimated):
    monkeypatch.setattr(overview_view, "COUNTED_TIMETABLES", counted)
    client.apply({"schedules": {f"s{n}": {"job": "shop/absent", "when": f"hourly at :{n:02}"} for n in range(7)}})
    client.pause("shop-stocktake")
    overview = client.overview()
    assert [each["firings"] for each in overview["buckets"][25:]] == [7] * 24
    assert overview["estimated"] == estimated
    client.pause_all()


def test_the_feed_is_resumed_after_a_position(client):
    start = client.event_page()["position"]
    made = client.enqueue_many([{"job": "shop/greet"}, {"job": "shop/crash"}])
    (event,) = islice(client.events("run.*.shop.*.failed", after=start), 1)
    assert (event["run_id"], event["state"]) == (made[1], "failed")
    client.wait(made[0], 30)

    page = client.event_page("run.#", after=start)
    assert sorted(each["sequence"] for each in page["items"]) == [1, 1, 2, 2, 3, 3, 4, 4]
    assert client.event_page("run.#", after=page["position"], wait=0.05)["items"] == []
    assert list(client.events("run.#", after=start, follow=False)) == page["items"]
    assert list(client.events("run.#", after=page["position"], follow=False)) == []


def test_the_feed_says_when_a_position_is_gone(open_fabric):
    with open_fabric() as fabric:
        client = fabric.client
        for name in "abc":
            client.create_schedule(name, {"job": "shop/greet"})
        eventually(lambda: len(client.event_page(after=0)["items"]) == 3)  # they get their positions a little later
        prune = text("DELETE FROM history WHERE position <= 2")
        fabric.call(fabric.scheduler.database.write(lambda tx: tx.execute(prune)))
        for kept in (0, 2):
            assert [each["schedule"] for each in client.event_page(after=kept)["items"]] == ["c"]
        for gone in (1, 99):
            with pytest.raises(ApiError) as caught:
                client.event_page(after=gone)
            assert (caught.value.status, caught.value.code) == (410, "gone")


def test_answers_are_what_their_types_say(client):
    client.apply(
        {"calendars": {"all": {"type": "exclude"}}, "schedules": {"till": {"job": "shop/crash", "retries": 0}}}
    )
    client.pause("till")
    run = client.wait(client.run_now("till")["id"], 30)
    for type_, value in [
        (answers.RunDetail, run),
        (answers.Schedule, client.schedule("till")),
        (answers.Calendar, client.calendar("all")),
        (answers.Why, client.why("till")),
        (answers.Status, client.status()),
        (answers.Overview, client.overview()),
        (list[answers.Job], client.jobs()),
        (list[answers.Worker], client.workers()),
        (list[answers.Alert], client.alerts()),
    ]:
        assert TypeAdapter(type_).validate_python(value, strict=True) == value

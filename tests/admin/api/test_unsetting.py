"""Taking away a value that a definition gives."""

import pytest

from jobfabric.admin import ApiError

GREET = {"job": "shop/greet", "keep_runs": 5, "params": {"name": "ada", "times": 2}}


def test_an_unset_value_stays_away_until_it_is_given_or_reset(client):
    client.apply({"schedules": {"greet": GREET}})
    (warning,) = client.edit_schedule("greet", {"keep_runs": None})["warnings"]
    assert "unset it" in warning["message"]
    client.edit_schedule("greet", {"params": {"times": 3}})
    client.edit_schedule("greet", {"unset": ["keep_runs", "params.times"], "params": {"name": "bo"}})
    client.edit_schedule("greet", {"retries": 1})
    assert client.export()["schedules"]["greet"] == {"job": "shop/greet", "retries": 1, "params": {"name": "bo"}}
    assert client.wait(client.run_now("greet")["id"])["result"] == "hello bo"
    hidden = client.apply({"schedules": {"greet": GREET | {"keep_runs": 6}}})["warnings"]
    assert ["schedules", "greet", "keep_runs"] in [each["path"] for each in hidden]

    client.edit_schedule("greet", {"keep_runs": 7})
    assert client.schedule("greet")["edit"]["unset"] == ["params.times"]
    client.reset_schedule("greet", ["params.times"])
    assert client.schedule("greet")["params"] == {"name": "bo", "times": 2}
    client.edit_schedule("greet", {"unset": ["keep_runs"]})
    client.reset_schedule("greet")
    assert (client.schedule("greet")["edit"], client.schedule("greet")["keep_runs"]) == ({}, 6)


def test_a_calendar_loses_its_base_and_its_end(client):
    client.create_calendar("week", {"type": "include", "weekdays": ["mon-fri"]})
    client.create_calendar("open", {"type": "exclude", "base": "week", "valid_until": "2099-01-01"})
    client.edit_calendar("open", {"unset": ["base", "valid_until"]})
    client.delete_calendar("week")
    assert client.export()["calendars"] == {"open": {"type": "exclude"}}
    with pytest.raises(ApiError, match="type: this key is needed"):
        client.edit_calendar("open", {"unset": ["type"]})


@pytest.mark.parametrize(
    ("name", "keys", "says"),
    [
        ("greet", {"unset": ["params.tmes"]}, "did you mean 'params.times'"),
        ("greet", {"unset": "keep_runs"}, "expected a list"),
        ("greet", {"unset": ["keep_runs"], "keep_runs": 3}, "both given and unset"),
        ("greet", {"unset": ["job"]}, "it is missing"),
        ("shop-stocktake", {"unset": ["when"]}, "default schedule sets it"),
    ],
)
def test_what_cannot_be_unset_is_refused(client, name, keys, says):
    client.create_schedule("greet", GREET)
    with pytest.raises(ApiError, match=says):
        client.edit_schedule(name, keys)
    assert client.schedule(name)["edit"] == {}

from datetime import datetime

import pytest

from jobfabric.timetable import (
    TimetableError,
    format_duration,
    jitter,
    nearest,
    next_wall_time,
    parse_duration,
    parse_instant,
)


@pytest.mark.parametrize(
    ("text", "seconds", "canonical"),
    [
        ("90s", 90, "1m30s"),
        (" 1H 30m ", 5400, "1h30m"),
        ("30d", 2_592_000, "30d"),
        ("14d", 1_209_600, "2w"),
        ("500ms", 0.5, "500ms"),
        ("1.1h", 3960, "1h6m"),
        ("0s", 0, "0s"),
    ],
)
def test_durations(text, seconds, canonical):
    assert parse_duration(text) == parse_duration(canonical) == seconds
    assert format_duration(seconds) == canonical


@pytest.mark.parametrize(
    "text", ["", "5", "-1s", "1m1h", "1y", "1h junk", "99999999d", "9" * 10_000 + "s"], ids=lambda text: text[:9]
)
def test_bad_durations(text):
    with pytest.raises(TimetableError, match="duration"):
        parse_duration(text)


def test_jitter_is_spread_below_its_bound():
    assert {int(jitter(f"schedule-{n}", 10)) for n in range(200)} == set(range(10))
    assert jitter("settle", 0) == 0


def test_jitter_is_the_same_in_every_process_and_release():
    assert jitter("settle", 2**32) == 627319757


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("2027-01-04", "2027-01-04T00:00:00+01:00"),
        ("2027-01-04 9:00", "2027-01-04T09:00:00+01:00"),
        ("2027-01-04T09:00:00.25Z", "2027-01-04T10:00:00.250000+01:00"),
        ("2027-01-04 09:00-05:00", "2027-01-04T15:00:00+01:00"),
        ("2027-03-28 02:30", "2027-03-28T03:00:00+02:00"),
        ("2027-10-31 02:30", "2027-10-31T02:30:00+02:00"),
        ("02:00", "2027-06-01T02:00:00+02:00"),
        ("2:01am", "2027-05-31T02:01:00+02:00"),
    ],
)
def test_parse_instant(text, expected):
    assert parse_instant(text, "Europe/Madrid", datetime.fromisoformat("2027-06-01T00:00Z")).isoformat() == expected


@pytest.mark.parametrize("text", ["02:00", "yesterday", "2027-13-01", "2027-01-04 09:00.5", "0001-01-01T00:00+05:00"])
def test_bad_instants(text):
    with pytest.raises(TimetableError, match="date"):
        parse_instant(text)


@pytest.mark.parametrize(
    ("after", "expected"), [("2027-03-27T22:00Z", "2027-03-28T01:00Z"), ("2027-10-31T00:30Z", "2027-11-01T01:30Z")]
)
def test_next_wall_time_follows_the_rule_for_fixed_times(after, expected):
    found = next_wall_time("02:30", "Europe/Madrid", datetime.fromisoformat(after).timestamp())
    assert found == datetime.fromisoformat(expected).timestamp()


def test_nearest():
    assert nearest("CALENDER", ["zone", "calendar"]) == "; did you mean 'calendar'?"
    assert nearest("xyz", ["zone"]) == ""

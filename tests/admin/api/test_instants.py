"""Times as people type them, or copy them from an answer."""

from datetime import UTC, datetime
from random import Random

import pytest

from jobfabric.admin.api.instants import read_day, read_instant, read_target
from jobfabric.admin.cli.shared.times import moment
from jobfabric.config import DefinitionError

NOW = datetime(2027, 1, 2, 23, 30, tzinfo=UTC).timestamp()  # Sunday the 3rd in Berlin
BERLIN = "Europe/Berlin"


def shown(instant):
    return f"{datetime.fromtimestamp(instant, UTC):%m-%d %H:%M}"


@pytest.mark.parametrize(
    ("utc", "texts"),
    [
        ("01-04 08:00", ["2027-01-04 09:00", "2027/1/4 9am", "Tomorrow at 9:00", "4 Jan 2027, 09:00:00 CET"]),
        ("01-04 08:00", ["January 4, 2027 9 AM", "Mon 2027-01-04 08:00 UTC", "20270104T080000Z"]),
        ("01-04 08:00", ["2027-01-04T09:00 01:00", "2027-01-04 03:00 America/New_York", "2027-01-04-08:00"]),
        ("01-02 23:00", ["today", "2027-01-03", "20270103", "30 minutes ago", "-30m", "today midnight"]),
        ("01-03 01:30", ["2h", "+2h", "in 2 hours", "1 hr 60 mins", "02:30", "01:30 utc", "2:30am CET"]),
        ("10-31 00:30", ["2027-10-31 02:30", "2027-10-31 02:30 CEST"]),
        ("10-31 01:30", ["2027-10-31 02:30 CET"]),
    ],
)
def test_spellings_of_one_instant(utc, texts):
    assert {text: shown(read_instant("at", text, NOW, BERLIN, ahead=True)) for text in texts} == dict.fromkeys(
        texts, utc
    )


@pytest.mark.parametrize(
    ("text", "why"),
    [
        ("01/02/2027", "write it like"),
        ("20 Jan", "write it like"),
        ("1 month", "write it like"),
        ("2027-02-30", "not a real date"),
        ("0000-01-01", "not a real date"),
        ("9999-12-31", "out of range"),
        ("Tue 2027-01-04", "is a Monday"),
        ("2027-07-01 09:00 CET", "where it is not CET"),
        ("2027-07-01 EST", "where it is not EST"),
        ("09:00 Europe/Berlim", "did you mean 'Europe/Berlin'"),
    ],
)
def test_what_is_wrong_or_could_mean_two_things_is_refused(text, why):
    with pytest.raises(DefinitionError, match=f"at: .*{why}"):
        read_instant("at", text, NOW, BERLIN, whole_day=True)


def test_a_time_that_a_command_prints_is_read_back():
    random = Random(1)
    for zone in (
        BERLIN,
        "UTC",
        "America/Sao_Paulo",
        "Asia/Kolkata",
        "Asia/Kathmandu",
        "Australia/Sydney",
        "Pacific/Guam",
    ):
        for at in (NOW + 1800 * random.randrange(17_520) for _ in range(200)):
            assert read_instant("at", moment(datetime.fromtimestamp(at, UTC).isoformat(), zone), NOW, zone) == at


def test_a_move_counts_from_its_firing_unless_it_says_otherwise():
    firing = datetime(2027, 1, 25, 8, tzinfo=UTC).timestamp()
    targets = {"2h": "01-25 10:00", "-2h": "01-25 06:00", "2pm": "01-25 13:00", "14:00 UTC": "01-25 14:00"}
    targets |= {"in 2h": "01-03 01:30", "tomorrow": "01-04 08:00", "1 Jul 2027": "07-01 07:00"}
    assert {text: shown(read_target("to", text, firing, now=NOW, zone=BERLIN)) for text in targets} == targets


def test_a_day_has_no_time():
    assert str(read_day("date", "Yesterday", NOW)) == "2027-01-01"
    with pytest.raises(DefinitionError, match="is no date"):
        read_day("date", "2027-01-04 09:00", NOW)

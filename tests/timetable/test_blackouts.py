"""The spans of blackouts."""

import random
from datetime import UTC, datetime, timedelta
from itertools import islice
from zoneinfo import ZoneInfo

import pytest

from jobfabric.timetable import Blackout, Blackouts, TimetableError

BERLIN = "Europe/Berlin"
NOW = datetime(2027, 3, 1, 10, tzinfo=UTC).timestamp()  # a Monday


def spans(begins, ends, after=NOW, count=2):
    blackout = Blackout("b", begins, ends, BERLIN)
    blackout.check(after)
    return [
        " to ".join(f"{datetime.fromtimestamp(at, ZoneInfo(BERLIN)):%m-%d %H:%M%z}" for at in spell[:2])
        for spell in islice(Blackouts([blackout]).between(after, after + 400 * 86400), count)
    ]


@pytest.mark.parametrize(
    ("begins", "ends", "first"),
    [
        ("friday 22:00", "sunday 06:00", "03-05 22:00+0100 to 03-07 06:00+0100"),
        ("Fri at 10pm", "32h", "03-05 22:00+0100 to 03-07 06:00+0100"),
        ("saturday", "sunday", "03-06 00:00+0100 to 03-08 00:00+0100"),
        ("sundays", "sundays", "03-07 00:00+0100 to 03-08 00:00+0100"),
        ("22:00", "06:00", "03-01 22:00+0100 to 03-02 06:00+0100"),
        ("9am", "noon", "03-01 09:00+0100 to 03-01 12:00+0100"),
        ("every weekday at 17:00", "09:00", "03-01 17:00+0100 to 03-02 09:00+0100"),
        ("monthly on last at 18:00", "monthly on 2 at 06:00", "02-28 18:00+0100 to 03-02 06:00+0100"),
        ("monthly on 5 at 06:00", "06:00", "03-05 06:00+0100 to 03-06 06:00+0100"),
        ("0 3 * * sun", "90m", "03-07 03:00+0100 to 03-07 04:30+0100"),
        ("2027-12-20", "2027-12-24", "12-20 00:00+0100 to 12-25 00:00+0100"),
        ("2027-06-01T10:00:00Z", "2027-06-01 18:00", "06-01 12:00+0200 to 06-01 18:00+0200"),
        ("2027-06-01 22:00", "06:00", "06-01 22:00+0200 to 06-02 06:00+0200"),
    ],
)
def test_how_its_ends_are_written(begins, ends, first):
    assert spans(begins, ends)[0] == first


def test_it_keeps_to_the_wall_clock_and_is_empty_in_an_hour_that_is_skipped():
    saturday = datetime(2027, 3, 27, 12, tzinfo=UTC).timestamp()
    assert spans("friday 22:00", "sunday 06:00", saturday)[0] == "03-26 22:00+0100 to 03-28 06:00+0200"
    assert spans("02:15", "02:45", saturday)[0] == "03-29 02:15+0200 to 03-29 02:45+0200"
    assert spans("02:30", "03:00", saturday)[0] == "03-29 02:30+0200 to 03-29 03:00+0200"
    assert spans("01:00", "02:30", saturday)[0] == "03-28 01:00+0100 to 03-28 03:00+0200"


@pytest.mark.parametrize(
    ("begins", "ends", "key", "words"),
    [
        ("2027-06-02", "2027-06-01 12:00", "to", "no later than it begins"),
        ("friday 22:00", "2027-12-31", "to", "cannot end on a date"),
        ("22:00", "22:00", "to", "hold for ever"),
        ("monday", "sunday", "to", "hold for ever"),
        ("every 1h", "2h", "to", "hold for ever"),
        ("every 2s", "every 1s", "to", "1m at least"),
        ("22:00", "0s", "to", "1m at least"),
        ("friday 22:00", "once 2020-01-01 00:00", "to", "would not end"),
        ("2027-06-01", "0 0 31 2 *", "to", "would not end"),
        ("0 0 31 2 *", "1h", "from", "never comes"),
        ("now", "1h", "from", "is no time"),
        ("friday 25:00", "1h", "from", "is not a time"),
        ("2027-02-30", "1h", "from", "not a real date"),
        ("friday", "later", "to", "or a duration"),
        ("", "1h", "from", "is no time"),
    ],
)
def test_what_is_refused(begins, ends, key, words):
    with pytest.raises(TimetableError, match=words) as caught:
        spans(begins, ends)
    assert caught.value.key == key


def test_several_together_hold_just_when_one_of_them_does():
    chance, days = random.Random(17), ["mon", "tue", "wed", "thu", "fri", "sat", "sun"]
    monday = datetime(2027, 3, 1, tzinfo=UTC)
    for _ in range(40):
        weekly = [(start, start + chance.randint(1, 50)) for start in chance.sample(range(168), 3)]
        words = [[f"{days[hour // 24 % 7]} {hour % 24}:00" for hour in ends] for ends in weekly]
        together = Blackouts(Blackout(f"b{n}", *ends) for n, ends in enumerate(words))
        held = [any((hour - start) % 168 < end - start for start, end in weekly) for hour in range(3 * 168)]
        for hour in chance.sample(range(168), 60):
            at = (monday + timedelta(hours=hour)).timestamp()
            spell = together.at(at)
            assert bool(spell) == held[hour], (words, hour)
            assert not spell or spell.end == at + 3600 * held[hour:].index(False), (words, hour)
            assert together.seconds_between(at, at + 86400) == 3600 * sum(held[hour : hour + 24])

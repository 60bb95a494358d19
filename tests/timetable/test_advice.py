"""Whatever a refusal suggests is accepted, and means what the original meant."""

import ast
import random
import re
from datetime import UTC, datetime, timedelta
from itertools import islice

import pytest

from jobfabric.timetable import Timetable, TimetableError

START = datetime(2027, 1, 1, tzinfo=UTC)
DAYS = [START + timedelta(n) for n in range(500)]
NAMES = ["SUN", "MON", "TUE", "WED", "THU", "FRI", "SAT"]


def refusal(text):
    with pytest.raises(TimetableError) as refused:
        Timetable(text)
    return str(refused.value)


def suggestions(message):
    _, found, remedy = message.rpartition("; write ")
    if not found or not remedy.startswith(("'", "[")):
        return []
    return [ast.literal_eval(text) for text in re.findall(r"\[[^\]]*\]|'[^']*'", remedy)]


@pytest.mark.parametrize(
    ("text", "origin", "expected"),
    [
        ("0 0 8 * * 1", "Spring and node-cron", ["0 0 8 ? * MON"]),
        ("00 30 11 * * 1-5", "Spring and node-cron", ["00 30 11 ? * MON-FRI"]),
        ("0 0 0 * * 0", "Spring and node-cron", ["0 0 0 ? * SUN"]),
        ("0 12 * * ? *", "AWS", ["0 12 * * *"]),
        ("0 9 * * MON-FRI America/New_York", 'zone = "America/New_York"', ["0 9 * * MON-FRI"]),
        ("H/15 * * * *", 'Jenkins.*jitter = "15m"', ["*/15 * * * *"]),
        ("0 15 7 * * 1", "Spring and node-cron", ["0 15 7 ? * MON"]),
        ("00 45 06 * * 1-5", "Spring and node-cron", ["00 45 06 ? * MON-FRI"]),
        ("0 0 4 * * 0", "Spring and node-cron", ["0 0 4 ? * SUN"]),
        ("0 0 4 ? * 0", "Spring", ["0 0 4 ? * SUN"]),
        ("0 0 4 * * 5L", "Spring", ["0 0 4 ? * FRIL"]),
        ("0 */60 * * * *", "Spring", ["0 0 * * * ?"]),
        ("0 0/90 * * * ?", "out of range", []),
        ("0 0 4 * * */3", "Spring", ["0 0 4 ? * SUN,MON,THU", "0 0 4 ? * SUN,WED,SAT"]),
        ("0 0 4 * * 2 2028", "Sunday is 1", ["0 0 4 ? * MON 2028", "0 0 4 ? * TUE 2028"]),
        ("30 6 * * ? *", "AWS", ["30 6 * * *"]),
        ("cron(0 18 ? * 2-6 *)", "AWS", ["0 18 * * MON-FRI"]),
        ("cron(0 10 ? * 6L 2027-2028)", "AWS", ["0 0 10 ? * FRIL 2027-2028"]),
        ("cron(0 10 * *)", "AWS", []),
        ("rate(12 hours)", "AWS", ["every 12h"]),
        ("at(2027-06-01T08:00:00)", "AWS", ["once 2027-06-01 08:00:00"]),
        ("H/20 * * * *", 'Jenkins.*jitter = "20m"', ["*/20 * * * *"]),
        ("H(10-29) H(2-5) * * 1-5", 'Jenkins.*jitter = "20m"', ["10 2 * * MON-FRI"]),
        ("@every 1h30m0s", "Go", ["every 1h30m"]),
        ("CRON_TZ=Asia/Tokyo 0 7 * * 6", 'zone = "Asia/Tokyo"', ["0 7 * * SAT"]),
        ("TZ=UTC 0 0 7 ? * 2", 'zone = "UTC"', ["0 0 7 ? * MON", "0 0 7 ? * TUE"]),
        ("0 7 * * MON-FRI america/chicago", 'zone = "America/Chicago"', ["0 7 * * MON-FRI"]),
        ("0 0 7 * * 1 Europe/Oslo", 'Spring.*zone = "Europe/Oslo"', ["0 0 7 ? * MON"]),
        ("every day at 7am in Europe/Oslo", 'zone = "Europe/Oslo"', ["every day at 7am"]),
        ("0 7 * * * Europe/Olso", "did you mean 'Europe/Oslo'", []),
        ("0 7 * * 0 /usr/local/bin/report", "crontab", ["0 7 * * SUN"]),
        ("0 7 L * *", "Quartz", ["0 0 7 L * ?"]),
        ("0 7 * * 1#2", "Quartz", ["0 0 7 ? * MON#2"]),
        ("0 7 ? * 2", "Quartz", ["0 7 * * TUE", "0 7 * * MON"]),
        ("Mon..Fri *-*-* 09:00:00", "systemd", ["0 9 * * MON-FRI"]),
        ("OnCalendar=*:0/15", "systemd", ["*/15 * * * *"]),
        ("*-02~03 06:00", "systemd", ["0 0 6 L-2 2 ?"]),
        ("2027-03-05 05:40", "systemd", ["once 2027-03-05 05:40"]),
        ("weekly", "systemd", ["weekly on monday at 00:00", "weekly on sunday at 00:00"]),
        ("every 1M", "ambiguous", ["every 1m", "monthly on 1 at 00:00"]),
        (
            "every 6M from 2027-02-15 09:00",
            "ambiguous",
            ["every 6m from 2027-02-15 09:00", "every 6 months at 09:00 from 2027-02-15"],
        ),
        ("weekly on weekdays at 7", "am or pm", ["weekly on weekdays at 07:00", "weekly on weekdays at 19:00"]),
        ("monthly on last tuesday", "a time", ["monthly on last tuesday at 09:00"]),
        ("mondays 7am", "every", ["every mondays at 7am"]),
        (
            "every second friday at 7am",
            "weeks or days of the month",
            ["every 2 weeks on friday at 7am from 2027-01-04", "monthly on second friday at 7am"],
        ),
        (
            "every 2 weeks from 2027-03-02 07:00",
            "two ways",
            ["every 2 weeks at 07:00 from 2027-03-02", "every 2w from 2027-03-02 07:00"],
        ),
        ("every 15 minutes on weekdays", "cron", ["*/15 * * * MON-FRI"]),
        ("every 15 minutes between 9am and 5pm", "start and stop", ["start 9am stop 5pm delay 15 minutes"]),
        ("0 22-3/2 * * *", "write 22,0,2", []),
        ("0 7 * * 5-1", "write SUN,MON,FRI,SAT", []),
    ],
)
def test_the_origin_is_named_with_our_equivalent(text, origin, expected):
    message = refusal(text)
    assert re.search(origin, message)
    assert suggestions(message) == expected


@pytest.mark.parametrize("text", ["@biweekly", "@fortnightly", "bimonthly on 1 at noon", "weekly on workdays at noon"])
def test_a_word_with_another_meaning_is_not_offered(text):
    assert "did you mean" not in refusal(text)


def random_field(rng, low, high, dots=False, names=()):
    """A field, and the values that it means."""
    first = rng.randint(low, high - 1)
    last, step = rng.randint(first + 1, high), rng.randint(2, 5)
    name = (lambda number: names[number - low]) if names else str
    to = ".." if dots else "-"
    choices = [(name(first), {first}), (f"{name(first)},{name(last)}", {first, last})]
    choices.append((f"{name(first)}{to}{name(last)}", set(range(first, last + 1))))
    if not names:
        choices.append((f"{first}{to}{last}/{step}", set(range(first, last + 1, step))))
    return rng.choice(choices)


def foreign(rng):
    """An expression of another scheduler, and its seconds, minutes, hours, days, months and weekdays from Sunday."""
    dialect = rng.choice(["spring", "aws", "systemd", "jenkins", "zone"])
    dots = dialect == "systemd"

    def maybe(low, high):
        return rng.choice([("*", set(range(low, high + 1))), random_field(rng, low, high, dots)])

    second = random_field(rng, 0, 59, dots) if dialect in ("spring", "systemd") else ("0", {0})
    minute, hour, day, month = maybe(0, 59), maybe(0, 23), maybe(1, 28), maybe(1, 12)
    sunday = int(dialect == "aws")
    text, numbers = random_field(rng, sunday, 7 if dialect == "spring" else 6 + sunday)
    named = random_field(rng, 0, 6, dots, NAMES)
    weekday = rng.choice([("*", set(range(7))), named, named if dots else (text, {(n - sunday) % 7 for n in numbers})])
    if dialect in ("aws", "zone") and weekday[0] != "*":
        day = ("?" if dialect == "aws" else "*", set(range(1, 32)))
    day = (day[0], set(range(1, 32))) if day[0] == "*" else day
    if dialect == "jenkins":
        minute = rng.choice([("H", {0}), ("H/20", {0, 20, 40}), ("H(5-30)/10", {5, 15, 25})])
    fields = [second, minute, hour, day, month, weekday]
    s, m, h, d, mo, w = (text for text, _ in fields)
    text = {
        "spring": f"{s} {m} {h} {d} {mo} {w}",
        "aws": rng.choice(["cron({})", "{}"]).format(f"{m} {h} {d} {mo} {w.replace('*', '?')} *"),
        "systemd": f"{w.strip('*')} *-{mo}-{d} {h}:{m}:{s}",
        "jenkins": f"{m} {h} {d} {mo} {w}",
        "zone": rng.choice(["CRON_TZ=UTC {}", "{} UTC"]).format(f"{m} {h} {d} {mo} {w}"),
    }[dialect]
    return text, [sorted(values) for _, values in fields]


def test_an_equivalent_fires_when_the_original_would():
    rng = random.Random(31)
    for _ in range(300):
        text, (seconds, minutes, hours, monthdays, months, weekdays) = foreign(rng)
        when, *others = suggestions(refusal(text))
        # Only a Spring expression with both day fields has a second reading: days that match either.
        for reading, combine in zip([when, *others], (all, any), strict=False):
            timetable = Timetable(reading)
            days = [
                d for d in DAYS if d.month in months and combine([d.day in monthdays, d.isoweekday() % 7 in weekdays])
            ]
            found, instant = [], START.timestamp() - 1
            while (instant := timetable.next_after(instant)) and instant < DAYS[-1].timestamp() + 86400:
                found.append(instant - instant % 86400)
                instant = found[-1] + 86399
            assert found == [day.timestamp() for day in days], (text, reading)
            if days:
                times = (h * 3600 + m * 60 + s for h in hours for m in minutes for s in seconds)
                expected = [days[0] + timedelta(seconds=each) for each in islice(times, 150)]
                assert list(islice(timetable.after(days[0] - timedelta(seconds=1)), len(expected))) == expected, text
                count = timetable.count_between(found[0] - 1, found[0] + 86399)
                assert count == len(hours) * len(minutes) * len(seconds), text


def test_mangled_text_works_or_gets_advice_that_is_accepted():
    rng, advised = random.Random(32), 0
    seeds = [
        "0 0/5 8 L * 1-5",
        "cron(0 8 ? * 2#1 2027)",
        "rate(5 minutes)",
        "H(0-9)/2 H 1 * 1",
        "@every 5s",
        "every 2M",
    ]
    seeds += ["CRON_TZ=UTC 0 0 8 ? * 2", "Mon..Fri *-05~07/1 9:0/15 UTC", "every 2nd friday at 9", "every 5 min on mon"]
    seeds += ["every 2 months on 2nd last business day, first mon at 9am from 2027-01-04", "quarterly on 1, -2 at noon"]
    seeds += ["DTSTART;TZID=UTC:20270101T090000 RRULE:FREQ=MONTHLY;BYDAY=-1FR,MO;BYSETPOS=2;INTERVAL=2;UNTIL=20290101"]
    for _ in range(2500):
        pieces = rng.choice([list, lambda seed: re.split("( )", seed)])(rng.choice(seeds))
        for _ in range(rng.randint(1, 2)):
            pieces[rng.randrange(len(pieces))] = rng.choice([*"0179*/-,?#LH:;=.~ \n²İ", "", "99", "last", "of", "to"])
        try:
            assert Timetable("".join(pieces)).explain()
        except TimetableError as error:
            if "; write '" in str(error):
                advised += len([Timetable(when) for when in suggestions(str(error))])
    assert advised > 100

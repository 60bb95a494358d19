"""Timetables against an oracle that reads the wall clock minute by minute, and against cronsim."""

import random
from bisect import bisect_right
from collections import defaultdict
from datetime import UTC, date, datetime, timedelta
from functools import cache
from itertools import islice, takewhile

import pytest
from cronsim import CronSim

from jobfabric.timetable import Calendar, Timetable, TimetableError, get_zone

CHANGES = [
    ("Europe/Madrid", "2027-03-28"),
    ("Europe/Madrid", "2027-10-31"),
    ("Australia/Lord_Howe", "2027-04-04"),  # half an hour
    ("Australia/Lord_Howe", "2027-10-03"),
    ("America/Santiago", "2027-04-03"),  # at midnight
    ("America/Santiago", "2027-09-05"),
    ("Africa/Cairo", "2027-04-30"),
    ("Africa/Cairo", "2027-10-28"),
    ("Pacific/Apia", "2011-12-30"),  # a whole day left out
    ("America/Nuuk", "2027-03-27"),  # the gap ends on the next day
    ("America/St_Johns", "2010-11-07"),  # back across midnight
    ("Antarctica/Troll", "2027-10-31"),  # two hours
    ("Asia/Kathmandu", "2028-01-01"),  # no change, but a new year
]
ONE_DAY = timedelta(days=1)


class Oracle:
    """All firings of the days around one, found without any of the package's arithmetic."""

    def __init__(self, zone, middle):
        self.days = [middle + ONE_DAY * n for n in range(-4, 5)]
        start = int(datetime.fromisoformat(f"{middle}T00:00Z").timestamp())
        self.minutes = range(start - 6 * 86400, start + 8 * 86400, 60)
        self.shown = defaultdict(list)  # day -> (instant, minute of the day)
        self.reached = {}  # (day, minute of the day) -> when the clock first shows or passes it
        highest = None
        for instant in self.minutes:
            wall = datetime.fromtimestamp(instant, get_zone(zone)).replace(tzinfo=None)
            self.shown[wall.date()].append((instant, wall.hour * 60 + wall.minute))
            highest = highest or wall
            while highest <= wall:
                self.reached[highest.date(), highest.hour * 60 + highest.minute] = instant
                highest += timedelta(minutes=1)

    def fixed(self, day, minutes):
        return [self.reached[day, minute] for minute in minutes] if self.shown[day] else []

    def expression(self, rng):
        """A random text, and a function from the day that it is due and the day that it lands on to instants."""
        minute = lambda: rng.choice([0, 0, 1, 2, 2, 3, 12, 23, 23]) * 60 + rng.choice([0, 0, 15, 30, 45, 59])  # noqa: E731
        clock = lambda minute: f"{minute // 60}:{minute % 60:02}"  # noqa: E731
        match rng.choice(["words", "starred", "repeat", "every", "once"]):
            case "words":
                times, due = [minute() for _ in range(3)], {day.day for day in rng.sample(self.days, rng.randint(1, 9))}
                text = f"monthly on {','.join(map(str, due))} at {','.join(map(clock, times))}"
                return text, lambda origin, day: self.fixed(day, times) if origin.day in due else []
            case "starred":
                step, hours = rng.choice([7, 20, 45]), rng.sample([0, 1, 2, 3, 23], 3)
                text = f"*/{step} {','.join(map(str, hours))} * * *"
                return text, lambda _, day: [t for t, m in self.shown[day] if m // 60 in hours and m % 60 % step == 0]
            case "repeat":
                start, stop = minute(), rng.choice([minute(), minute(), 1440])
                delay, limit = rng.choice([15, 50, 60, 420]), rng.choice([3, 1000])

                def window(_, day):
                    closes = self.reached[day + ONE_DAY * (stop < start or stop == 1440), stop % 1440]
                    return [t for opens in self.fixed(day, [start]) for t in range(opens, closes + 1, delay * 60)][
                        :limit
                    ]

                return f"start {clock(start)} stop {clock(stop)} delay {delay}m repeat {limit}", window
            case "every":
                period, since = rng.choice([35, 60, 420, 1440, 1500, 2880]), rng.choice(self.minutes[:9000])

                def interval(origin, day):
                    own = [(t, m) for t, m in self.shown[origin] if t >= since and (t - since) % (period * 60) == 0]
                    return [t for t, _ in own] if origin == day else self.fixed(day, [m for _, m in own])

                return f"every {period}m from {datetime.fromtimestamp(since, UTC).isoformat()}", interval
            case _:
                when, time = rng.choice(self.days[3:6]), minute()
                return f"once {when} {clock(time)}", lambda origin, day: self.fixed(day, [time] * (origin == when))


@cache
def oracle(zone, middle):
    return Oracle(zone, date.fromisoformat(middle))


@pytest.mark.parametrize(("zone", "middle"), CHANGES)
def test_every_query_agrees_with_the_oracle(zone, middle):
    rng, truth = random.Random(zone + middle), oracle(zone, middle)
    for _ in range(60):
        expressions = [truth.expression(rng) for _ in range(rng.choice([1, 1, 2, 3]))]
        closed = rng.sample(truth.days[1:-1], rng.randint(0, 5))
        policy, step = rng.choice([("skip", None), ("next", ONE_DAY), ("previous", -ONE_DAY)])
        due = truth.days[rng.randint(0, 3) : rng.randint(6, 9)]
        business_dates = {}
        for origin in due:
            day = origin
            while step and day in closed:
                day += step
            for _, instants in expressions * (day not in closed):
                business_dates |= dict.fromkeys(instants(origin, day), origin)
        expected = sorted(business_dates)

        texts, calendar = [text for text, _ in expressions], Calendar("c", type="exclude", dates=closed)
        timetable = Timetable(
            texts, zone=zone, calendar=calendar, first_day=due[0], last_day=due[-1], on_closed_day=policy
        )
        case = (texts, closed, policy, due[0], due[-1])
        found = timetable.firings(datetime.fromtimestamp(truth.minutes[0], UTC))
        assert [(f.at.timestamp(), f.business_date) for f in found] == sorted(business_dates.items()), case
        assert timetable.never_fires == (not expected), case

        near_change = truth.minutes[5 * 1440 : 8 * 1440]
        probes = [t + rng.choice([-1, -0.5, 0, 0.5]) for t in rng.sample(expected, min(len(expected), 25))]
        probes += rng.sample(near_change, 25)
        for t in probes:
            index, other = bisect_right(expected, t), rng.choice(probes)
            assert timetable.next_after(t) == (expected[index] if index < len(expected) else None), (case, t)
            assert timetable.last_until(t) == (expected[index - 1] if index else None), (case, t)
            assert timetable.count_between(t, other) == max(bisect_right(expected, other) - index, 0), (case, t, other)
            later = islice(timetable.after(datetime.fromtimestamp(t, timetable.zone)), 4)
            assert [at.timestamp() for at in later] == expected[index : index + 4], (case, t)
            if t in business_dates:
                assert timetable.business_date(int(t)) == business_dates[t], (case, t)


@pytest.mark.parametrize(("zone", "middle"), CHANGES)
@pytest.mark.parametrize("time", ["00:00", "02:15", "23:30"])
def test_a_daily_time_fires_once_on_each_day_that_exists(zone, middle, time):
    days = [date.fromisoformat(middle) + ONE_DAY * n for n in range(-200, 200)]
    timetable = Timetable(f"at {time}", zone=zone, first_day=days[0], last_day=days[-1])
    found = [firing.business_date for firing in timetable.firings(datetime(2000, 1, 1, tzinfo=UTC))]
    assert found == [day for day in days if (zone, day) != ("Pacific/Apia", date(2011, 12, 30))]


def test_seconds_are_counted_as_they_are_listed():
    texts = ["1,8,33 */7 * * * ?", "every 77s", "start 23:58:01 stop 02:30 delay 13s", "minutely at :08"]
    timetable, start = Timetable(texts, zone="Europe/Madrid"), datetime(2027, 10, 30, 5, 0, 8, tzinfo=UTC)
    end = start.timestamp() + 2 * 86400
    listed = list(takewhile(lambda at: at.timestamp() <= end, timetable.after(start)))
    assert timetable.count_between(start.timestamp(), end) == len(listed)


def test_unix_cron_agrees_with_cronsim():
    rng = random.Random(1)

    def field(low, high):
        first = rng.randint(low, high - 1)
        last, step = rng.randint(first + 1, high), rng.randint(1, 9)
        return rng.choice(["*", "*", f"*/{step}", f"{first}", f"{first},{last}", f"{first}-{last}/{step}"])

    for _ in range(400):
        text = " ".join([field(0, 59), field(0, 23), field(1, 28), field(1, 12), field(0, 7)])
        start = datetime.fromtimestamp(rng.randrange(1_700_000_000, 4_200_000_000), UTC)
        assert list(islice(Timetable(text).after(start), 8)) == list(islice(CronSim(text, start), 8)), text


def test_mangled_text_is_refused_or_works():
    rng = random.Random(2)
    seeds = ["0 0/5 1-3 L-2W jan ? 2027", "*/5 1,2 3 * mon-fri", "0 0 0 ? * 6#3", "yearly in may on 1, last at 9:30pm"]
    seeds += ["start 09:00 stop 24:00 delay 1h30m repeat 5", "every 2w from 2027-01-04 09:00+01:00", "hourly at :30"]
    refused = 0
    for _ in range(4000):
        letters = list(rng.choice(seeds))
        for _ in range(rng.randint(1, 2)):
            letters[rng.randrange(len(letters))] = rng.choice([*"0159*/-,?#LW:. @\0\n²İ", "", "99"])
        try:
            timetable = Timetable("".join(letters), zone="Africa/Cairo")
        except TimetableError:
            refused += 1
        else:
            assert timetable.explain()
            assert (timetable.next_after(1.8e9) or float("inf")) > 1.8e9
    assert 0 < refused < 4000


def test_searches_across_centuries_agree_with_a_walk_through_every_day():
    rng = random.Random(3)
    days = [date(2020, 1, 1) + ONE_DAY * n for n in range(180 * 365)]
    for _ in range(12):
        listed = {day + ONE_DAY * rng.randint(0, 400) * n for day in rng.sample(days[400:-900], 2) for n in (0, 1)}
        policy, step = rng.choice([("next", 1), ("previous", -1)])
        number = rng.choice([1, 29, 31])
        due = [day for day in days if day.day == number and day.month in (2, 12)]
        expected = {}
        for origin in due:
            reachable = [day for day in listed if 0 <= (day - origin).days * step <= 365]
            if reachable:
                expected[min(reachable) if step > 0 else max(reachable)] = origin
        timetable = Timetable(f"0 0 {number} 2,12 *", calendar=Calendar("c", dates=list(listed)), on_closed_day=policy)
        found = list(timetable.firings(datetime(1970, 1, 1, tzinfo=UTC)))
        assert [(firing.at.date(), firing.business_date) for firing in found] == sorted(expected.items())
        assert timetable.last_until(float("inf")) == (found[-1].at.timestamp() if found else None)

"""What the docs say is owed, and whether the jobs' own records agree. It imports nothing of jobfabric's.

Each schedule fires once a day, a week or a month for all its life, so its period is known without pairing anything.
A period is named by its first day.
"""

from calendar import monthrange
from collections import defaultdict
from dataclasses import dataclass, field
from datetime import date, datetime, time, timedelta
from functools import cache, lru_cache
from math import inf
from zoneinfo import ZoneInfo

DAY = timedelta(days=1)
HORIZON = timedelta(days=45)  # further than any change moves a firing, or than the clock moves at once


def period_of(kind, day):
    return {"daily": day, "weekly": day - day.weekday() * DAY, "monthly": day.replace(day=1)}[kind]


@cache
def periods_between(kind, first, last):
    return sorted({period_of(kind, first + n * DAY) for n in range((last - first).days + 1)})


def day_at(instant, zone="UTC"):
    return datetime.fromtimestamp(instant, ZoneInfo(zone)).date()


@dataclass(frozen=True)
class Firing:
    at: float
    business_date: date
    lands_on: date


@dataclass(frozen=True)
class Timetable:
    kind: str
    day: int  # of the week, from 0; or of the month, with 31 for the last
    hour: int
    zone: str
    on_closed_day: str | None  # None: it has no calendar
    closed: frozenset[date]  # besides the weekends

    def is_open(self, day):
        return self.on_closed_day is None or (day.weekday() < 5 and day not in self.closed)

    @lru_cache(maxsize=10_000)  # noqa: B019
    def firing(self, period):
        day = period
        if self.kind == "weekly":
            day += self.day * DAY
        elif self.kind == "monthly":
            day = period.replace(day=min(self.day, monthrange(period.year, period.month)[1]))
        lands_on = day
        while not self.is_open(lands_on):
            if self.on_closed_day == "skip":
                return None
            lands_on += DAY if self.on_closed_day == "next" else -DAY
        return Firing(datetime.combine(lands_on, time(self.hour), ZoneInfo(self.zone)).timestamp(), day, lands_on)


class Records:
    """What the jobs of one schedule have noted. No restore turns these back."""

    def __init__(self):
        self.attempts = defaultdict(list)  # how each ended, by period; None while it is at work

    def __deepcopy__(self, _):
        return self

    def begin(self, period, asked):
        """`asked` says that a person asked for this very run."""
        earlier = self.attempts[period]
        repeats = not asked or "succeeded" in earlier or None in earlier
        assert not (earlier and repeats), f"G7: the work for {period} has begun again, after {earlier}"
        earlier.append(None)

    def end(self, period, outcome):
        self.attempts[period][-1] = outcome

    def has(self, period, *outcomes):
        return any(each in outcomes for each in self.attempts.get(period, ()))

    def begun(self, period):
        return bool(self.attempts.get(period))


@dataclass
class Account:
    """What one schedule owes, under whatever name. A backup holds a copy of it."""

    timetable: Timetable
    catch_up: str
    now: float
    records: Records = field(default_factory=Records)
    paused: bool = False
    defined: bool = True
    idle_until: float = 0  # the end of the latest time in which it was paused or pruned
    kept: dict[date, Firing] = field(default_factory=dict)  # at their old times, since the new ones had passed
    owed: dict[date, float] = field(default_factory=dict)  # with the time of the firing, or inf if a person asked
    requested: set[date] = field(default_factory=set)  # by a person, and not begun since
    ever_owed: set[date] = field(default_factory=set)
    decided: dict[date, Firing | None] = field(default_factory=dict)  # moved by a person, or skipped
    frozen_until: float = 0  # the end of the latest blackout
    held: date | None = None  # the latest period that has fallen due in it

    def coming(self):
        """The firings that are still to come, by period."""
        today = day_at(self.now)
        reach = HORIZON if self.timetable.kind == "monthly" else HORIZON / 2
        periods = periods_between(self.timetable.kind, today - 10 * DAY, today + reach) if self.defined else []
        firings = {period: self.timetable.firing(period) for period in periods} | self.kept
        firings |= self.decided if self.defined else {}
        return {period: firing for period, firing in firings.items() if firing and firing.at > self.now}

    def pass_time(self, until):
        """Gives the periods that have fallen due."""
        due = []
        while self.now < until:
            step = min(until, self.now + 14 * 86400)
            for period, firing in sorted(self.coming().items(), key=lambda each: each[1].at):
                if firing.at <= step and not (self.paused or self.records.begun(period) or period in self.requested):
                    self.owe(period, firing.at)
                    due.append(period)
                    if firing.at < self.frozen_until:
                        self.hold(period)
            self.now = step
        if self.paused or not self.defined:
            self.idle_until = until
        self.kept = {period: firing for period, firing in self.kept.items() if firing.at > until}
        return due

    def hold(self, period):
        """Under `latest`, a blackout keeps only its last firing."""
        if self.catch_up == "latest" and self.held not in (None, period):
            self.owed.pop(self.held, None)
        self.held = period

    def pass_outage(self, until):
        """A daily firing beyond a blackout stands in for its last one, if no scheduler was there to run that."""
        spans_its_end, due = self.now < self.frozen_until, self.pass_time(until)
        stands_in = spans_its_end and any(self.owed.get(period, 0) >= self.frozen_until for period in due)
        if stands_in and self.timetable.kind == "daily" and self.catch_up == "latest" and self.held in due:
            self.owed.pop(self.held, None)

    def owe(self, period, at=inf):
        self.owed[period] = max(at, self.owed.get(period, at))
        self.ever_owed.add(period)

    def change(self, timetable):
        """If the old firing is still to come and the new one has passed, it keeps its old time."""
        pairs = [(period, old, timetable.firing(period)) for period, old in self.coming().items()]
        self.kept = {
            period: old for period, old, new in pairs if new and new.at <= self.now and period not in self.decided
        }
        self.timetable = timetable
        self.note_late()

    def note_late(self):
        """If that day is now closed, it is late."""
        for period, firing in list(self.kept.items()):
            if not self.paused and not self.timetable.is_open(firing.lands_on):
                if not self.records.begun(period):
                    self.owe(period, self.timetable.firing(period).at)
                del self.kept[period]

    def fired_between(self, first, last):
        """The periods that a backfill of that span stands for."""
        periods = periods_between(self.timetable.kind, day_at(first) - 10 * DAY, day_at(last) + 10 * DAY)
        firings = {
            period: self.timetable.firing(period) for period in periods if period not in self.kept | self.decided
        }
        return {period for period, firing in firings.items() if firing and first <= firing.at <= last}

    def note_success_of_clock(self, at):
        """G8's one exception."""
        if self.timetable.kind == "daily" and self.catch_up == "latest":
            self.owed = {period: other for period, other in self.owed.items() if other >= at}

    def take_over(self, replaced, now):
        """This is a backup's account. What stopped or settled work since then is carried over."""
        was_active = replaced.idle_until < self.now
        self.paused |= replaced.paused or (self.defined and not replaced.defined)
        self.decided, self.frozen_until, self.held = dict(replaced.decided), replaced.frozen_until, None
        self.kept = {period: firing for period, firing in self.kept.items() if period not in self.decided}
        self.pass_time(now)
        self.owed |= {period: at for period, at in replaced.owed.items() if self.records.begun(period)}
        unsettled = replaced.owed.keys() | (replaced.coming().keys() - replaced.ever_owed if was_active else set())
        unsettled -= replaced.requested  # a request that had not begun is dropped, or held as lost
        self.owed = {
            period: min(at, replaced.owed.get(period, at)) for period, at in self.owed.items() if period in unsettled
        }
        self.ever_owed |= replaced.ever_owed
        self.requested |= replaced.requested
        self.idle_until = max(self.idle_until, replaced.idle_until)

    def missing(self):
        return {period for period in self.owed if not self.records.has(period, "succeeded")}

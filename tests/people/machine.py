"""People change, pause, backfill, deploy and restore in any order, while months pass."""

from contextlib import suppress
from copy import deepcopy
from dataclasses import dataclass, field, replace
from datetime import date
from functools import partial, wraps
from itertools import product

from hypothesis import HealthCheck, Phase, seed, settings
from hypothesis import strategies as st
from hypothesis.stateful import initialize, precondition, rule, run_state_machine_as_test

from jobfabric.scheduler import Conflict, Refused
from jobfabric.scheduler.rules.run import instant_text
from jobfabric.scheduler.views.run_lists import RunFilter
from tests.people.model import DAY, Account, Timetable, day_at, period_of
from tests.people.story import HOUR, KINDS, Story, tally

STEPS_AT_ONCE = 100
WEEKDAYS = ("mon", "tue", "wed", "thu", "fri")
MONTHDAYS = (1, 2, 10, 25, 31)
HOURS = (5, 9, 15, 22)
UNDONE = ("failed", "lost", "missed", "skipped", "stopped")

kinds = st.sampled_from(KINDS)
moods = st.sampled_from(["succeeded", "flaky", "flaky", "failed", None])  # with None, jobs stay at work
spans = st.sampled_from([0.1, 2, 7, 20, 50, 170]).map(lambda hours: hours * HOUR)
# Changes matter most between an old firing and a new one, so most waits end some hours from a firing.
near_a_firing = st.tuples(
    st.sampled_from(["daily"] * 6 + ["weekly"] * 2 + ["monthly"]), st.sampled_from([-23.5, -3.5, 0.5, 5.5])
)
waits = st.sampled_from([0, 0, 0, 1, 2]).flatmap([st.just(0), spans, near_a_firing].__getitem__)
KEYS = {
    "when": st.tuples(st.integers(0, 4), st.sampled_from(HOURS)),
    "zone": st.sampled_from(["UTC", "America/New_York", "Pacific/Auckland"]),
    "on_closed_day": st.sampled_from(["previous", "next", "skip", None]),
}
changes = st.fixed_dictionaries({}, optional=KEYS).filter(bool)


@dataclass
class Schedule:
    """What people have said of a schedule. Its kind is also the start of each name that it has."""

    name: str
    in_file: dict
    account: Account = None
    edited: dict = field(default_factory=dict)


def spell(kind, keys):
    """The keys of a definitions file."""
    spelled = dict(keys)
    if "when" in keys:
        day, hour = keys["when"]
        monthday = "last" if MONTHDAYS[day] == 31 else MONTHDAYS[day]
        spelled["when"] = {
            "daily": f"at {hour:02}:00",
            "weekly": f"0 {hour} * * {WEEKDAYS[day]}",
            "monthly": f"monthly on {monthday} at {hour:02}:00",
        }[kind]
    if "on_closed_day" in keys:
        spelled["calendar"] = "business" if keys["on_closed_day"] else ""
        spelled["on_closed_day"] = keys["on_closed_day"] if keys["on_closed_day"] and kind != "daily" else "skip"
    return spelled


def step(**choices):
    """A rule in which time passes, someone acts, the fabric works, and the model judges."""

    def make(act):
        @rule(after=waits, **choices)
        @wraps(act, assigned=["__name__"])
        def do(self, after, **chosen):
            self.firm.wait(self.play(after, partial(act, self, **chosen)))

        return do

    return make


class People(Story):
    def __init__(self):
        super().__init__()
        self.closed = frozenset()
        self.backup = None
        self.renames = self.blackouts = 0

    # Definitions

    def timetable(self, kind, **other):
        keys = self.schedules[kind].in_file | self.schedules[kind].edited | other
        (day, hour), moving = keys["when"], keys["on_closed_day"]
        day = MONTHDAYS[day] if kind == "monthly" else day
        return Timetable(kind, day, hour, keys["zone"], moving and ("skip" if kind == "daily" else moving), self.closed)

    def note_changes(self):
        for kind, each in self.schedules.items():
            if (timetable := self.timetable(kind)) != each.account.timetable:
                self.say(f"{kind} is now {spell(kind, each.in_file | each.edited)}")
                each.account.change(timetable)
                tally["firings kept at their old times"] += len(each.account.kept)

    async def apply(self, **more):
        calendars = {
            "weekdays": {"type": "include", "weekdays": ["mon-fri"]},
            "business": {"type": "exclude", "base": "weekdays", "dates": sorted({date(2020, 1, 1), *self.closed})},
        }
        schedules = {
            each.name: {"job": "g/j", **spell(kind, each.in_file), **more.get(kind, {})}
            for kind, each in self.schedules.items()
            if each.account.defined
        }
        await self.firm.admin.apply({"calendars": calendars, "schedules": schedules}, "jobs.toml", prune=True)
        self.note_changes()

    def pick(self, kind):
        """That schedule, or another if it has been pruned."""
        kind = next(each for each in (kind, *KINDS) if self.schedules[each].account.defined)
        return kind, self.schedules[kind]

    @initialize(
        keys=st.tuples(*[st.fixed_dictionaries(KEYS | {"catch_up": st.sampled_from(["latest", "all"])})] * len(KINDS))
    )
    def begin_the_story(self, keys):
        self.firm.wait(self.open_the_firm(keys))

    async def open_the_firm(self, keys):
        self.firm.fabric.now += 1800  # away from the full hours, at which schedules fire
        await self.firm.hire()
        for kind, own in zip(KINDS, keys, strict=True):
            self.say(f"{kind}: {own}")
            self.schedules[kind] = Schedule(kind, own)
            self.schedules[kind].account = Account(self.timetable(kind), own["catch_up"], self.now, self.records[kind])
        await self.apply()

    @step(kind=kinds, keys=changes)
    async def change_the_file(self, kind, keys):
        self.schedules[kind].in_file |= keys
        await self.apply()

    @step(kind=kinds, keys=changes)
    async def edit(self, kind, keys):
        await self.edit_keys(kind, keys)

    async def edit_keys(self, kind, keys):
        kind, schedule = self.pick(kind)
        await self.firm.admin.edit("schedule", schedule.name, spell(kind, keys))
        schedule.edited |= keys
        self.note_changes()

    @step(kind=kinds, choice=st.integers(0, 19))
    async def move_across_the_present(self, kind, choice):
        """The hardest edits: those after which a period's firing is on the other side of now."""
        kind, schedule = self.pick(kind)
        account, crossing = schedule.account, []
        coming = account.coming().keys()
        for when in product(range(5), HOURS):
            if replace(account, timetable=self.timetable(kind, when=when), kept={}).coming().keys() != coming:
                crossing.append(when)
        if crossing:
            await self.edit_keys(kind, {"when": crossing[choice % len(crossing)]})

    @step(kind=kinds)
    async def drop_the_edits(self, kind):
        _, schedule = self.pick(kind)
        await self.firm.admin.reset("schedule", schedule.name)
        schedule.edited = {}
        self.note_changes()

    @step(kind=st.sampled_from(KINDS[1:]), offset=st.integers(-1, 0))
    async def close_a_day_on_its_eve(self, kind, offset):
        """The firing moves into the past, if it moves to the previous day."""
        for firing in sorted(self.schedules[kind].account.coming().values(), key=lambda each: each.at)[:1]:
            await self.pass_time(firing.at - 20.5 * HOUR)
            await self.toggle(firing.lands_on + offset * DAY, reopen=False)

    @step(kind=kinds, offset=st.integers(-2, 2), reopen=st.booleans())
    async def change_the_calendar(self, kind, offset, reopen):
        coming = self.schedules[kind].account.coming().values()
        near = min((each.lands_on for each in coming), default=day_at(self.now))
        await self.toggle(near + offset * DAY, reopen)

    async def toggle(self, day, reopen):
        """Close or open a day. No more than three are closed, so no two firings ever merge."""
        self.closed = frozenset([] if reopen else sorted(self.closed)[-2:]) ^ {day}
        self.say(f"closed: {', '.join(map(str, sorted(self.closed)))}")
        await self.apply()

    @step(kind=kinds, keys=st.none() | changes)
    async def rename(self, kind, keys):
        """With no other change, `apply` infers it."""
        kind, schedule = self.pick(kind)
        if self.backup and not self.backup[1][kind].account.defined:
            return  # a backup that lacks it could not tell that the two names are one schedule's
        self.renames += 1
        former, schedule.name = schedule.name, f"{kind}-{self.renames}"
        schedule.in_file |= keys or {}
        await self.apply(**{kind: {"renamed_from": former}} if keys else {})

    @step(kind=kinds)
    async def prune_or_put_back(self, kind):
        schedule = self.schedules[kind]
        account = schedule.account
        if account.defined and sum(each.account.defined for each in self.schedules.values()) == 1:
            return
        if account.defined and self.may_wait(kind):  # whoever removes a schedule calls its waiting runs off
            in_sight = (await self.in_sight())[kind]
            account.owed = {period: at for period, at in account.owed.items() if period in in_sight}
        account.defined, account.kept, schedule.edited = not account.defined, {}, {}
        account.timetable = self.timetable(kind)
        await self.apply()

    # Acts

    @step(kind=kinds)
    async def pause_or_resume(self, kind):
        kind, schedule = self.pick(kind)
        account = schedule.account
        await (self.firm.admin.resume if account.paused else self.firm.admin.pause)(schedule.name)
        account.paused = not account.paused
        account.note_late()
        self.asked_in_pause -= {each for each in self.asked_in_pause if each[0] == kind}

    @step(kind=kinds, nth=st.integers(0, 1), hours=st.sampled_from([None, -30.25, -2.25, 2.25, 30.25]))
    async def skip_or_move_a_firing(self, kind, nth, hours):
        kind, schedule = self.pick(kind)
        account, admin = schedule.account, self.firm.admin
        for period, firing in sorted(account.coming().items())[nth : nth + 1]:
            moved = hours and replace(firing, at=firing.at + hours * HOUR)
            if moved and (moved.at % HOUR == 0 or moved.at in [each.at for each in account.coming().values()]):
                return
            with suppress(Refused):
                await (
                    admin.move(schedule.name, firing.at, to=lambda at: at + hours * HOUR)
                    if moved
                    else admin.skip(schedule.name, firing.at)
                )
                self.say(f"{kind} for {period} is {f'moved by {hours} hours' if moved else 'skipped'}")
                account.decided[period] = moved
                account.kept.pop(period, None)
                tally["firings skipped or moved"] += 1

    @step(hours=st.sampled_from([5, 30, 60]))
    async def begin_a_blackout(self, hours):
        if self.now > self.schedules["daily"].account.frozen_until + HOUR:
            self.blackouts += 1
            end = self.now // HOUR * HOUR + hours * HOUR + 600
            keys = {"from": instant_text(self.now), "to": instant_text(end)}
            await self.firm.admin.create("blackout", f"b{self.blackouts}", keys)
            for each in self.schedules.values():
                each.account.frozen_until, each.account.held = end, None
            tally["blackouts"] += 1

    def ask(self, kind, period, id_, repeating=True):
        if repeating:
            self.asked.add((kind, id_.partition("@")[2]))
        self.asked_in_pause.add((kind, period))
        self.schedules[kind].account.requested.add(period)

    @step(kind=kinds, periods=st.integers(1, 4))
    async def backfill(self, kind, periods):
        kind, schedule = self.pick(kind)
        first = self.now - periods * {"daily": 1, "weekly": 7, "monthly": 30}[kind] * 24 * HOUR
        made = await self.firm.admin.backfill(schedule.name, first, self.now)
        self.say(f"backfilled {made.runs}, leaving out {dict(made.left_out)}")
        for id_ in made.runs:
            period = self.period(kind, (await self.firm.reader.run(id_))["business_date"])
            schedule.account.owe(period)
            self.ask(kind, period, id_)
        for period in schedule.account.fired_between(first, self.now):
            if not self.records[kind].has(period, "lost") and not self.may_wait(kind):
                schedule.account.owed.setdefault(period, 0)

    @step(kind=kinds, back=st.integers(0, 3))
    async def retry(self, kind, back):
        kind, schedule = self.pick(kind)
        runs = (await self.firm.reader.runs(RunFilter(schedule.name, states=UNDONE), limit=back + 1))["items"]
        for run in runs[-1:]:
            with suppress(Conflict):
                await self.firm.admin.retry(run["id"])
                self.say(f"retried {run['id']}")
                self.ask(kind, self.period(kind, run["business_date"]), run["id"])

    @step(kind=kinds, days=st.sampled_from([-1, 0, 1]))
    async def run_for_a_date(self, kind, days):
        kind, schedule = self.pick(kind)
        period = period_of(kind, day_at(self.now) + days * DAY)
        firing = schedule.account.timetable.firing(period)
        if firing and not self.records[kind].begun(period):
            with suppress(Conflict):
                id_ = await self.firm.admin.run_now(schedule.name, date=firing.business_date)
                self.say(f"asked for {id_}")
                schedule.account.owe(period)
                self.ask(kind, period, id_, repeating=False)

    @step()
    async def dismiss_the_alerts(self):
        for kind, periods in (await self.in_sight()).items():
            account = self.schedules[kind].account
            account.owed = {period: at for period, at in account.owed.items() if period not in periods}
        await self.firm.reader.dismiss(None)

    # Machines

    @step(mood=moods)
    async def jobs_change_their_mood(self, mood):
        self.mood = mood

    @step(ending=st.sampled_from(["succeeded", "stopped", "lost"]), gap=st.none() | spans)
    async def deploy(self, ending, gap):
        """The worker is replaced at once, or stays away until the next deploy."""
        had_one = self.firm.worker is not None
        await self.shut_down(ending)
        if had_one and gap:
            await self.pass_time(self.now + gap)
        else:
            await self.firm.hire()

    @step(span=spans)
    async def deploy_a_version_that_does_not_fit(self, span):
        """Every schedule is in error until it is rolled back."""
        await self.shut_down("succeeded")
        await self.firm.hire(parameters={"type": "object", "properties": {"new": {}}, "required": ["new"]})
        self.fits = False
        await self.pass_time(self.now + span)
        await self.shut_down("succeeded")
        await self.firm.hire()
        self.fits = True

    @step(span=spans, restart=st.booleans())
    async def outage(self, span, restart):
        if restart:
            await self.shut_down("lost")
            await self.firm.stop()
            await self.firm.start(self.now + span)
            await self.firm.hire()
        else:
            self.firm.fabric.now += span
        await self.get_over_outage()

    @step()
    async def back_up(self):
        self.backup = self.firm.back_up(), deepcopy(self.schedules), self.closed
        await self.pass_time(self.now + 2)

    @precondition(lambda self: self.backup)
    @step()
    async def restore(self):
        await self.shut_down("lost")
        await self.firm.stop()
        replaced, (file, schedules, self.closed) = self.schedules, self.backup
        self.schedules = deepcopy(schedules)
        self.firm.restore(file, self.now + 60)
        await self.firm.start(self.now + 60)
        for kind, each in self.schedules.items():
            each.account.take_over(replaced[kind].account, self.now)
        await self.firm.hire()
        await self.get_over_outage()


def run(number, stories, machine=People, steps=STEPS_AT_ONCE, *, shrink=False):
    """Play so many stories from a seed, each of up to so many steps."""
    options = settings(
        max_examples=stories,
        stateful_step_count=steps,
        database=None,
        deadline=None,
        phases=[Phase.generate, *[Phase.shrink] * shrink],
        suppress_health_check=list(HealthCheck),
        report_multiple_bugs=False,
    )
    run_state_machine_as_test(seed(number)(lambda: machine()), settings=options)

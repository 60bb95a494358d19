"""People steer an end-of-day batch in any order. It is judged from the jobs' own records, by docs/flows.md."""

import sys
from contextlib import suppress
from datetime import UTC, date, datetime, timedelta
from functools import wraps
from itertools import count

from hypothesis import note
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, precondition, rule

from jobfabric.broker.messages import Enqueue
from jobfabric.scheduler import Conflict, Refused
from jobfabric.scheduler.views.run_lists import RunFilter
from tests.people.firm import Firm
from tests.people.story import tally

STEPS_AT_ONCE = 40
FIRST = date(2027, 3, 1)
AFTER = {"load": [], "rates": [], "value": ["load", "rates"], "risk": ["load"], "pay": ["value", "risk"]}
ONWARD = {"load": ["load", "value", "risk", "pay"], "rates": ["rates", "value", "pay"], "pay": ["pay"]}
ONWARD |= {step: [step, "pay"] for step in ("value", "risk")}
PART = "part"  # the run that each attempt of `value` enqueues as it succeeds

steps, roots = st.sampled_from(list(AFTER)), st.sampled_from(["load", "rates"])
# How attempts end if they do not succeed. With None they stay at work.
moods = st.dictionaries(
    st.sampled_from(["risk", "value", PART, "load", "rates", "pay"]),
    st.sampled_from(["failed", "failed", None, "snoozed"]),
    max_size=2,
)
days_ago = st.sampled_from([0, 0, 1, 2, 5])


def act(**choices):
    """A rule after which the fabric works, and each attempt is judged as it begins."""

    def make(method):
        @rule(**choices)
        @wraps(method, assigned=["__name__"])
        def do(self, **chosen):
            tally["steps of flows"] += 1
            self.firm.fabric.now += 0.25  # people do no two things in the same instant
            self.asked_in_pause.add(None if method.__name__ == "rename" else chosen.get("step"))
            with suppress(Conflict):
                self.firm.wait(method(self, **chosen))
            self.firm.wait(self.work())

        return do

    return make


class Batch(RuleBasedStateMachine):
    def __init__(self):
        super().__init__()
        self.firm = Firm()
        self.names = {step: step for step in (*AFTER, "unwind")}
        self.mood = {}
        self.done = set()  # each step and date that has succeeded, and has not been asked for again
        self.parts = {}  # the date of each that has neither succeeded nor been settled, by its id
        self.signalled, self.approved, self.troubled = set(), set(), set()
        self.paused, self.closed, self.ever_closed = set(), frozenset(), set()
        self.asked_in_pause = set()  # the steps that a person has named since
        self.backup, self.numbers = None, count()
        self.firm.wait(self.begin())

    async def begin(self):
        await self.firm.hire()
        schedules = {step: {"after": after} for step, after in AFTER.items()}
        schedules["load"] |= {"when": "at 17:00", "calendar": "open", "signals": "file"}
        schedules["rates"] |= {"when": "at 12:00", "calendar": "open"}
        schedules["pay"] |= {"approval": True}
        schedules["unwind"] = {"after_failure": ["value", "risk"]}
        definitions = {
            "calendars": {"open": {"type": "exclude", "dates": ["2020-01-01"]}},
            "schedules": {name: {"job": "g/j"} | each for name, each in schedules.items()},
        }
        await self.firm.admin.apply(definitions, "eod")

    @property
    def today(self):
        return datetime.fromtimestamp(self.firm.fabric.now, UTC).date()

    def day(self, ago):
        return max(FIRST, self.today - timedelta(ago))

    # The jobs

    @staticmethod
    def whose(start):
        return (start.schedule or PART).partition("-")[0], date.fromisoformat(start.business_date)

    async def work(self):
        worker = self.firm.worker
        while True:
            starts = await self.firm.listen() or await self.heartbeat()
            for start in starts:
                self.judge(start)
            ending = [each for each in worker.held.values() if self.mood.get(self.whose(each)[0], "succeeded")]
            if not starts and not ending:
                return
            for start in ending:
                await self.end(start)

    async def heartbeat(self):
        await self.firm.worker.heartbeat()
        return await self.firm.listen()

    async def end(self, start):
        (step, day), worker = self.whose(start), self.firm.worker
        outcome = self.mood.get(step, "succeeded")
        note(f"    # {start.run_id} has {outcome}")
        if outcome == "snoozed":
            await worker.end(start, "interrupted", retry_after=5 * 3600)
            return
        if outcome == "failed":
            self.troubled.add((step, day))
        elif step == PART:
            self.parts.pop(start.run_id, None)
        else:
            self.done.add((step, day))
        if (step, outcome) == ("value", "succeeded"):
            self.parts[id_ := f"g.j@{next(self.numbers)}"] = day
            await worker.report(enqueues=[Enqueue(start.run, start.binding, id_, "g/j")])
        await worker.end(start, outcome, retry=False)

    def judge(self, start):
        step, day = self.whose(start)
        note(f"    # {start.run_id} begins, for {day}")
        tally[f"attempts of {step}"] += 1
        assert (step, day) not in self.done, f"{step} runs twice for {day}"
        if step == PART:
            return
        resumed = start.attempt > 1 or step in self.asked_in_pause
        assert step not in self.paused or resumed, f"{step} begins for {day} in a pause"
        assert [self.whose(each)[0] for each in self.firm.worker.held.values()].count(step) == 1, f"{step} overlaps"
        if step == "unwind":
            assert {("value", day), ("risk", day)} & self.troubled, f"unwind runs for {day}, though nothing failed"
            return
        assert all((each, day) in self.done for each in AFTER[step]), f"{step} runs for {day} before its inputs"
        assert step != "load" or day in self.signalled, f"load runs for {day} with no signal"
        assert step != "pay" or day in self.approved, f"pay runs for {day} with no approval"
        assert step != "pay" or day not in self.parts.values(), f"pay runs for {day} before what value has enqueued"

    async def runs(self, step, *states):
        wanted = RunFilter(schedule=self.names.get(step), states=states)
        found = (await self.firm.reader.runs(wanted, limit=1000))["items"]
        return [run for run in found if step != PART or not run["schedule"]]

    # Time and machines

    async def pass_time(self, hours):
        for _ in range(0, hours, 4):
            await self.firm.fabric.outage_until(self.firm.fabric.now + min(hours, 4) * 3600)
            await self.firm.fabric.outage_until(self.firm.fabric.now + 2.5)
            await self.work()

    @act(hours=st.sampled_from([3, 7, 24, 24]), signal=st.sampled_from([True, True, False]), mood=moods)
    async def time_passes(self, hours, signal, mood):
        self.mood = mood
        if signal:
            await self.give_signal(self.today)
        await self.pass_time(hours)

    @act(mood=moods)
    async def a_day_goes_as_usual(self, mood):
        self.mood = {}
        await self.give_signal(self.today)
        await self.pass_time(24)
        self.mood = mood
        await self.approve_all()

    async def lose_what_is_at_work(self):
        self.troubled |= set(map(self.whose, self.firm.worker.held.values()))
        await self.firm.dismiss()

    @act(hours=st.sampled_from([0, 20, 50]))
    async def the_scheduler_is_down(self, hours):
        now = self.firm.fabric.now
        await self.lose_what_is_at_work()
        await self.firm.stop()
        await self.firm.start(now + hours * 3600)
        await self.firm.hire()

    @act()
    async def deploy(self):
        await self.lose_what_is_at_work()
        await self.firm.hire()

    @act()
    async def back_up(self):
        self.backup = self.firm.back_up(), dict(self.names), self.closed
        await self.firm.fabric.outage_until(self.firm.fabric.now + 2)

    @precondition(lambda self: self.backup)
    @act()
    async def restore(self):
        now = self.firm.fabric.now + 60
        await self.lose_what_is_at_work()
        await self.firm.stop()
        file, names, self.closed = self.backup
        self.names = dict(names)
        self.firm.restore(file, now)
        await self.firm.start(now)
        await self.firm.hire()
        tally["restores of flows"] += 1

    @act(mood=moods)
    async def jobs_change_their_mood(self, mood):
        self.mood = mood

    # Acts

    @act(ago=days_ago)
    async def signal(self, ago):
        await self.give_signal(self.day(ago))

    async def on_date(self, day, request):
        """Only a day that a calendar has closed may be refused as having no firing."""
        try:
            return await request
        except Refused as refusal:
            if day not in self.ever_closed or "has no firing" not in str(refusal):
                raise
            raise Conflict(str(refusal)) from None

    async def give_signal(self, day):
        with suppress(Conflict):
            await self.on_date(day, self.firm.admin.signal("file", day))
            self.signalled.add(day)

    @act()
    async def approve(self):
        await self.approve_all()

    async def approve_all(self):
        for run in await self.runs("pay", "waiting"):
            if run["waiting_for"] == "approval":
                self.approved.add(day := date.fromisoformat(run["business_date"]))
                assert all((each, day) in self.done for each in AFTER["pay"])
                await self.firm.admin.approve(run["id"])

    @act()
    async def reject(self):
        for run in (await self.runs("pay", "waiting"))[-1:]:
            await self.firm.admin.reject(run["id"])

    @act(step=st.sampled_from([*AFTER, PART]), settle=st.booleans())
    async def retry_or_settle(self, step, settle):
        for run in (await self.runs(step, "failed", "missed", "lost", "stopped"))[-1:]:
            await (self.settle(step, run) if settle else self.firm.admin.retry(run["id"]))

    async def settle(self, step, run):
        await self.firm.admin.resolve(run["id"], "failed")
        self.parts.pop(run["id"], None)
        self.troubled.add((step, date.fromisoformat(run["business_date"])))

    @act(step=steps, ago=days_ago)
    async def rerun(self, step, ago):
        day = self.day(ago)
        made = await self.on_date(day, self.firm.admin.run_flow(self.names[step], day, again=True))
        note(f"    # repeats {made.runs}, leaving out {dict(made.left_out)}")
        repeated = {id_.partition("@")[0].partition("-")[0] for id_ in made.runs} - {"unwind"}
        assert repeated <= set(ONWARD[step])
        assert (step, day) not in self.done or {each for each in ONWARD[step] if (each, day) in self.done} <= repeated
        self.done -= {(each, day) for each in repeated}
        self.approved -= {day} if "pay" in repeated else set()
        tally["reruns"] += bool(repeated)

    @act(step=steps, ago=days_ago)
    async def run_a_date(self, step, ago):
        await self.on_date(self.day(ago), self.firm.admin.run_flow(self.names[step], self.day(ago)))

    @act(step=steps)
    async def backfill(self, step):
        now = self.firm.fabric.now
        first = datetime.combine(self.day(3), datetime.min.time(), UTC).timestamp()
        await self.firm.admin.backfill(self.names[step], first, now)

    @act(step=steps)
    async def pause_or_resume(self, step):
        self.paused ^= {step}
        self.asked_in_pause.discard(step)
        await (self.firm.admin.pause if step in self.paused else self.firm.admin.resume)(self.names[step])

    # Definitions

    @act(step=steps)
    async def rename(self, step):
        name = f"{step}-{next(self.numbers)}"
        await self.firm.admin.rename(self.names[step], name)
        self.names[step] = name

    @act(root=roots, hour=st.sampled_from([2, 12, 17, 22]))
    async def move_a_root(self, root, hour):
        await self.firm.admin.edit("schedule", self.names[root], {"when": f"at {hour:02}:00"})

    @act(ahead=st.sampled_from([0, 1, -1, 2]))
    async def close_or_open_a_day(self, ahead):
        await self.close(self.closed ^ {self.day(-ahead)})

    async def close(self, days):
        self.closed = days
        self.ever_closed |= days
        await self.firm.admin.edit("calendar", "open", {"dates": ["2020-01-01", *map(str, sorted(days))]})

    # The verdict

    def teardown(self):
        try:
            if not sys.exception():
                self.firm.wait(self.finish())
        finally:
            self.firm.close()

    async def finish(self):
        """Whatever has happened, `flow run` gets each date paid, and leaves no work undone."""
        self.mood, admin = {}, self.firm.admin
        self.firm.fabric.now += 0.25
        await self.close(frozenset())
        await admin.resume(None)
        self.paused = set()
        days = [FIRST + timedelta(n) for n in range((self.today - FIRST).days + 1)]
        await self.firm.fabric.outage_until(self.firm.fabric.now + 2.5)
        await self.work()
        for step in self.names:
            for run in await self.runs(step, "lost"):
                await self.settle(step, run)
        # A payment whose repeat was rejected counts as made, so only a retry repeats it.
        for run in await self.runs(PART, "failed", "lost") + await self.runs("pay", "stopped"):
            await admin.retry(run["id"])
        for day in days:
            await self.give_signal(day)
            await self.work()
            await admin.run_flow(self.names["pay"], day)
        await self.pass_time(8)  # for those that snooze
        for day in days:
            await admin.run_flow(self.names["pay"], day)
            await self.work()
        await self.approve_all()
        await self.work()
        assert [day for day in days if ("pay", day) not in self.done] == []
        alerts = (await self.firm.reader.alerts(personal=False, limit=1000))["items"]
        listed = [run for each in alerts for run in (await self.firm.reader.alert_runs(each["id"]))["items"]]
        left = {run["id"]: run["reason"] for run in listed if date.fromisoformat(run["business_date"]) in days}
        assert not left, f"each date is paid, but alerts still have {left}"

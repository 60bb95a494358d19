"""What goes on around people's acts: time passes, jobs note their work, and the model judges."""

from collections import Counter
from datetime import UTC, date, datetime
from itertools import cycle

from hypothesis import note
from hypothesis.stateful import RuleBasedStateMachine

from jobfabric.admin.console.pages import overview as overview_page
from tests.people.firm import Firm
from tests.people.model import DAY, Records, period_of, periods_between
from tests.scheduler.office import BLINK

HOUR = 3600
KINDS = ("daily", "weekly", "monthly")

tally = Counter()  # of what all machines have been through


class Story(RuleBasedStateMachine):
    def __init__(self):
        super().__init__()
        self.firm = Firm()
        self.schedules = {}
        self.records = {kind: Records() for kind in KINDS}
        self.mood, self.luck = "flaky", cycle(["succeeded", "failed", "succeeded"])
        self.asked = set()  # the ids of the runs that people have asked for, and that have not begun
        self.asked_in_pause = set()
        self.fits = True  # the worker's version of the job
        self.listed = {}  # the periods of each alert, for as long as it stays the same

    def teardown(self):
        self.firm.close()

    @property
    def now(self):
        return self.firm.fabric.now

    def say(self, text):
        note(f"    # {datetime.fromtimestamp(self.now, UTC):%a %m-%d %H:%M} {text}")

    # Time

    async def play(self, wait, act):
        tally["steps"] += 1
        if isinstance(wait, tuple):
            kind, hours = wait
            firings = [each.at + hours * HOUR for each in self.schedules[kind].account.coming().values()]
            wait = min((at - self.now for at in firings if at > self.now), default=0)
        if wait:
            await self.pass_time(self.now + wait)
            await self.judge()
        self.firm.fabric.now += 0.01  # no two acts of real people have the same instant
        self.say(f"{act.func.__name__} {act.keywords}")
        await act()
        await self.work()
        await self.judge()

    async def pass_time(self, until):
        """The scheduler is awake whenever the model expects a firing, and sleeps through the rest."""
        tally["days"] += (until - self.now) / 24 / HOUR
        fabric, accounts = self.firm.fabric, {kind: each.account for kind, each in self.schedules.items()}
        until += 60 * (until % HOUR < 30 or until % HOUR > HOUR - 30)
        while self.now < until:
            stops = [
                each.at for account in accounts.values() if not account.paused for each in account.coming().values()
            ]
            stops += [account.frozen_until for account in accounts.values() if account.frozen_until > self.now]
            stop = min([until, *stops])
            if stop - BLINK > self.now:
                fabric.now = stop - BLINK
                await (self.firm.worker.heartbeat() if self.firm.worker else fabric.catch_up())
            fabric.now = stop
            due = [(kind, period) for kind, account in accounts.items() for period in account.pass_time(stop)]
            due = [(kind, period) for kind, period in due if not self.may_wait(kind)]
            await self.work()
            for kind, period in due:
                assert self.records[kind].begun(period) or self.may_wait(kind), f"G7: {kind} did not run for {period}"

    async def get_over_outage(self):
        await self.firm.fabric.settle()
        self.firm.fabric.now += BLINK
        for each in self.schedules.values():
            each.account.pass_outage(self.now)

    # The jobs

    def period(self, kind, business_date):
        return period_of(kind, date.fromisoformat(business_date))

    def whose(self, start):
        kind = start.schedule.partition("-")[0]
        return kind, self.period(kind, start.business_date)

    async def work(self):
        worker = self.firm.worker
        while True:
            starts = await self.firm.listen()
            for start in starts:
                self.begin(start)
            if not (worker and self.mood and worker.held):
                return
            for start in list(worker.held.values()):
                outcome = next(self.luck) if self.mood == "flaky" else self.mood
                self.end(start, outcome)
                await worker.end(start, outcome)

    def begin(self, start):
        kind, period = self.whose(start)
        account, request = self.schedules[kind].account, (kind, start.run_id.partition("@")[2])
        self.say(f"{start.run_id} begins, for {period}")
        tally["attempts"] += 1
        self.records[kind].begin(period, request in self.asked)
        assert period in account.ever_owed or request in self.asked, f"G7: {start.run_id} began by surprise"
        assert not account.paused or (kind, period) in self.asked_in_pause, f"{start.run_id} began in a pause"
        assert self.now >= account.frozen_until, f"{start.run_id} began in a blackout"
        self.asked.discard(request)
        account.requested.discard(period)

    def end(self, start, outcome):
        kind, period = self.whose(start)
        account, by_clock = self.schedules[kind].account, start.trigger == "schedule"
        self.records[kind].end(period, outcome)
        if outcome != "succeeded":
            self.say(f"{start.run_id} has ended: {outcome}")
            account.owed[period] = start.planned_at if by_clock else float("inf")
        elif by_clock:
            account.note_success_of_clock(start.planned_at)

    async def shut_down(self, ending):
        if worker := self.firm.worker:
            worker.slots = 0
            await worker.report(state="draining")
            for start in list(worker.held.values()):
                self.end(start, ending)
                if ending != "lost":
                    await worker.end(start, ending)
            await self.firm.dismiss()

    # The verdict

    def may_wait(self, kind):
        """Whether the schedule's runs have a reason not to have begun."""
        worker, account = self.firm.worker, self.schedules[kind].account
        if not worker or not self.fits or account.paused or self.now < account.frozen_until:
            return True
        return any(self.whose(start)[0] == kind for start in worker.held.values())

    async def in_sight(self):
        """The periods that open alerts list, by schedule."""
        found, reader = {kind: set() for kind in KINDS}, self.firm.reader
        for alert in (await reader.alerts(personal=False, limit=1000))["items"]:
            if (key := repr(alert)) not in self.listed:
                runs = (await reader.alert_runs(alert["id"], limit=1000))["items"] if alert["runs"] else ()
                self.listed[key] = [each for run in runs for each in self.periods_of_record(run)]
            for kind, period in self.listed[key]:
                found[kind].add(period)
        return found

    def periods_of_record(self, run):
        """One record may stand for many missed firings."""
        kind, first = run["schedule"].partition("-")[0], date.fromisoformat(run["business_date"])
        span = datetime.fromisoformat(run["through"] or run["planned_at"]) - datetime.fromisoformat(run["planned_at"])
        length = {"daily": 1, "weekly": 7, "monthly": 30.5}[kind] * DAY
        count = max(run["firings"], 1 + round(span / length))  # closed days may lie between them
        return [(kind, period) for period in periods_between(kind, first, first + count * (length + DAY))[:count]]

    async def judge(self):
        in_sight, undone = await self.in_sight(), {}
        for kind, each in self.schedules.items():
            done = {period for period in in_sight[kind] if self.records[kind].has(period, "succeeded")}
            assert not done, f"G8: an alert still has {kind} for {done}, which is done"
            if not self.may_wait(kind) and (missing := each.account.missing()):
                assert missing <= in_sight[kind], f"G8: no open alert has {kind} for {missing - in_sight[kind]}"
                undone[kind] = missing
        if undone:
            tally["verdicts with work undone"] += 1
            status = await self.firm.reader.status()
            headline = overview_page.judge(status, {"succeeded": 1}).headline  # even after a day of successes
            assert not status["healthy"] and headline != "Everything ran", f"G8: all seems well without {undone}"

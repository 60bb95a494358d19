"""A real scheduler on a clock that the test moves, and workers that do just what the test says."""

import asyncio
from collections import Counter
from datetime import datetime
from itertools import count

from msgspec import Raw
from sqlalchemy import select

from jobfabric.broker import messages
from jobfabric.broker.messages import Claim, GroupSpec, JobSpec, Probe, Register, Report, Update
from jobfabric.scheduler import Database, Keyring, Operator, Scheduler
from jobfabric.scheduler.service import conditions
from jobfabric.scheduler.store import records, runs, tables

START = datetime.fromisoformat("2027-03-01T09:59:50Z").timestamp()  # a Monday
TEN = START + 10
LEASE = 30
ROUND_TRIPS = 5  # of a turn, at most
STEP = 0.9  # any more would be a step of the clock


class ScriptedWorker:
    def __init__(self, fabric, name, jobs, labels, slots):
        self.fabric = fabric
        self.name = name
        self.slots = slots
        self.instant = []  # the jobs of which it takes runs ahead, and allotments
        self.alive = True
        self.deaf = False
        self.starts = []
        self.stops = []
        self.commands = []
        self.held = {}
        self.registration = Register(1, name, "host", 1, [GroupSpec("g", jobs=jobs)], labels)
        self._numbers = count(1)
        self.received = 0  # commands
        self._received = 0
        self._heard = asyncio.Event()

    def receive(self, body):
        command = messages.decode_command(body)
        self.commands.append(command)
        self.received += 1
        self._heard.set()
        if not self.deaf:
            self.stops += command.stops
            for start in command.starts:
                if all(start.binding != seen.binding for seen in self.starts):
                    self.starts.append(start)
                    self.held[start.binding] = start
                    self._received = max(self._received, start.binding)

    async def send(self, message, answered):
        self.commands.clear()
        await self.fabric.bus.send_report(messages.encode(message))
        async with asyncio.timeout(30):
            while not any(map(answered, self.commands)):
                self._heard.clear()
                await self._heard.wait()
        await self.fabric.catch_up()

    async def has_received(self, count):
        async with asyncio.timeout(30):
            while self.received < count:
                self._heard.clear()
                await self._heard.wait()

    async def report(self, *updates, **fields):
        for update in updates:
            if update.state != "running":
                self.held.pop(update.binding, None)
        number, claim = next(self._numbers), Claim(processes=max(0, self.slots - len(self.held)))
        claim.ahead, claim.short, claim.instant = 100 * bool(self.instant), self.instant, self.instant
        report = Report(1, self.name, number, self.fabric.now, self._received, claim, list(updates), **fields)
        await self.send(report, lambda command: number in command.committed)

    async def heartbeat(self):
        await self.report(held=list(self.held))

    async def end(self, start, state="succeeded", result=None, **fields):
        now = self.fabric.now
        times = {} if state == "returned" else {"started_at": min(now, start.not_before), "finished_at": now}
        await self.report(Update(start.run, start.binding, state, result=Raw(result or "null"), **times, **fields))

    async def end_all(self):
        """Succeed at all that it holds, in one report."""
        now = self.fabric.now
        await self.report(*(Update(start.run, start.binding, "succeeded", now, now) for start in self.held.values()))

    async def work_off(self):
        """Succeed at everything, until no more comes. Gives the ids in the order in which they came."""
        done = []
        await self.heartbeat()
        while due := [start for start in self.held.values() if start.not_before <= self.fabric.now]:
            done.append(due[0].run_id)
            await self.end(due[0])
            await self.heartbeat()
        return done

    @property
    def ids(self):
        return [start.run_id for start in self.held.values()]

    @property
    def only(self):
        (start,) = self.held.values()
        return start


class ScriptedFabric:
    def __init__(self, database_url, bus, formats=None):
        self.now = START
        self.bus = bus
        self.database = Database(database_url, clock=lambda: self.now)
        self.scheduler = Scheduler(
            self.database, bus, lease=LEASE, formats=formats, keyring=Keyring("a key for the tests")
        )
        self.admin = self.operator("default")
        self.workers = []
        self.events = []
        self.scheduler.listeners.append(self.events.extend)
        self.scheduler.watchers.append(self._watch)
        self.budget = ROUND_TRIPS
        self.over_budget = []  # the round trips of the turns that took too many
        self._sent = Counter()
        self._caught_up_at = None

    def _watch(self, taken):
        self._sent.update(taken.turn.news.commands.keys())
        round_trips = taken.turn.tx.round_trips - taken.turn.tx.first_reads
        if round_trips > self.budget and not taken.turn.careful:  # which it is when it is taken again
            self.over_budget.append(round_trips)
        if taken.heads or taken.pending:
            self._caught_up_at = None

    async def catch_up(self):
        """Let the scheduler do all that is due, and the workers hear of it."""
        for _ in range(500):
            if self._caught_up_at == self.now or not await self.scheduler.catch_up():
                break
        else:
            raise AssertionError("the scheduler takes turn after turn with nothing to do")
        self._caught_up_at = self.now
        assert not self.over_budget, f"turns took {self.over_budget} round trips; ask earlier, or leave work for later"
        for worker in self.workers:
            await worker.has_received(self._sent[worker.name] if worker.alive else 0)

    def operator(self, tenant):
        return Operator(self.scheduler, tenant, "ada")

    async def worker(self, *jobs, name=None, labels=(), slots=10, **spec):
        jobs = list(jobs) or [JobSpec("j", **spec)]
        worker = ScriptedWorker(self, name or f"w{len(self.workers)}", jobs, list(labels), slots)
        self.workers.append(worker)
        await self.bus.consume_commands(worker.name, worker.receive, lambda: None)
        await worker.send(worker.registration, lambda command: True)
        worker.refusal = worker.commands[0].refusal
        worker.alive = worker.refusal is None
        await self.settle()
        return worker

    async def schedule(self, name="s", **keys):
        made = await self.admin.create("schedule", name, {"job": "g/j"} | keys)
        await self.catch_up()  # before the test moves the clock
        return made

    async def settle(self):
        for _ in range(2):
            await self.catch_up()
            for worker in self.workers:
                if worker.alive:
                    await worker.heartbeat()

    async def comes_to_rest(self):
        """With the clock standing still, a scheduler that keeps asking for its next turn at once is spinning."""
        self._caught_up_at = None
        await self.catch_up()

    async def go_to(self, instant, *, working=None, probing=True):
        """Let time pass with the scheduler awake. `working` is a worker that succeeds at all it is given."""
        while self.now < instant:
            self.now = min(instant, round(self.now + STEP, 3))
            if probing:
                await self.bus.send_report(messages.encode(Probe(1, self.now)))
            await self.settle()
            if working:
                await working.work_off()

    async def outage_until(self, instant):
        await self.catch_up()  # or it would be a race whether a firing that is near has its run yet
        self.now = instant
        await self.settle()

    async def runs(self, name=None, tenant="default"):
        """Those that are due, oldest first."""

        def read(tx):
            numbers = tx.values(select(tables.runs.c.number).where(tables.runs.c.tenant == tenant))
            found = [run for run in runs.load(tx, numbers).values() if name in (None, run.schedule)]
            found = [run for run in found if run.trigger != "schedule" or run.planned_at <= self.now]
            return sorted(found, key=lambda run: (run.planned_at, run.number))

        return await self.database.read(read)

    async def states(self, name=None):
        return [run.state for run in await self.runs(name)]

    async def plan(self, name="s", tenant="default"):
        key = f"{tenant}/{name}"
        return await self.database.read(lambda tx: records.plans.get(tx, [key]).get(key))

    async def alerts(self):
        """The open ones, by kind and subject, with their counts."""
        catalog = self.scheduler.catalog
        begun, ended = await self.database.read(lambda tx: conditions.find_changes(tx, catalog, LEASE))
        await self.scheduler.act(lambda turn: conditions.store_changes(turn, begun, ended))
        c = tables.alerts.c
        query = select(c.kind, c.subject, c["count"]).where(c.recovered_at.is_(None), c.kind.not_in(["clock", "ended"]))
        return {(kind, subject): n for kind, subject, n in await self.database.read(lambda tx: tx.rows(query))}

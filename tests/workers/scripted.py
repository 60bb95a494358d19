"""A scheduler that does only what a test tells it to, and commits what it hears."""

import asyncio
import time
from collections import defaultdict

import msgspec

from jobfabric.broker.messages import VERSION, Command, Register, Start, Stop, decode_report, encode
from tests.support.waiting import eventually_async


class ScriptedScheduler:
    def __init__(self, bus, lease=30.0):
        self.bus = bus
        self.lease = lease
        self.deaf = False  # what arrives is recorded in `ignored`, and neither committed nor answered
        self.refusal = None
        self.skew = 0.0
        self.registrations = []
        self.reports = []
        self.ignored = []
        self.updates = defaultdict(list)
        self.outcomes = {}
        self.parts = defaultdict(dict)
        self.enqueues = {}
        self.bindings = 0
        self._tasks = set()

    async def open(self):
        await self.bus.consume_reports(self._receive)

    async def close(self):
        self.deaf = True
        await asyncio.gather(*self._tasks, return_exceptions=True)

    def now(self):
        return time.time() + self.skew

    def bind(self, job, params=None, **keys):
        self.bindings += 1
        number, now = self.bindings, self.now()
        keys = {"tenant": "default", "not_before": now, "business_date": "2027-09-30", **keys}
        start = Start(number, number, f"run-{number}", job=job, trigger="manual", attempt=1, planned_at=now, **keys)
        start.params = msgspec.Raw(encode(params or {}))
        return start

    async def send(self, **keys):
        keys = {"sent_at": self.now(), "lease": self.lease, **keys}
        await self.bus.send_command(self.registrations[-1].session, encode(Command(VERSION, **keys)))

    async def start(self, job, params=None, **keys):
        start = self.bind(job, params, **keys)
        await self.send(starts=[start])
        return start

    async def stop(self, start):
        await self.send(stops=[Stop(start.run, start.binding)])

    async def run(self, job, params=None, **keys):
        return await self.outcome(await self.start(job, params, **keys))

    async def shorten_lease(self, seconds):
        """Returns once the worker knows. A lease that is short from the start may lapse while a test sets up."""
        self.lease = seconds
        await self.run("t/unknown")

    async def outcome(self, start):
        return await eventually_async(lambda: self.outcomes.get(start.binding), interval=0.002, message=start.job)

    async def running(self, start):
        await eventually_async(lambda: self.updates[start.binding], interval=0.002)

    async def logged(self, start, text):
        await eventually_async(lambda: text in self.log(start), message=f"{text!r} in the log")

    def log(self, attempt):
        parts = self.parts[attempt.binding]
        return "".join(parts[number] for number in range(len(parts)))

    def _receive(self, delivery):
        message = decode_report(delivery.body)
        self._spawn(delivery.ack())
        if self.deaf:
            self.ignored.append(message)
        elif isinstance(message, Register):
            self.registrations.append(message)
            self._spawn(self.send(refusal=self.refusal))
        else:
            self._commit(message)
            self._spawn(self.send(committed=[message.number]))

    def _commit(self, report):
        self.reports.append(report)
        for part in report.logs:
            self.parts[part.binding][part.part] = part.text
        self.enqueues.update({enqueue.id: enqueue for enqueue in report.enqueues})
        for update in report.updates:
            self.updates[update.binding].append(update)
            if update.state != "running":
                self.outcomes.setdefault(update.binding, update)

    def _spawn(self, work):
        task = asyncio.ensure_future(work)
        self._tasks.add(task)
        task.add_done_callback(self._tasks.discard)


def result(update):
    assert update.state == "succeeded", (update.state, update.reason, update.stack)
    return msgspec.json.decode(update.result)

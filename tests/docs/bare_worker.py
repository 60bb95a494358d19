"""A worker that knows only docs/protocol.md, and imports nothing of jobfabric's: python bare_worker.py BROKER_URL

It offers bare/shout, one attempt at a time, and leaves on SIGTERM. The job is instant, so no stop can interrupt it.
"""

import json
import math
import os
import queue
import secrets
import signal
import socket
import sys
import time
from contextlib import suppress

import pika

SCHEMA = {"type": "object", "properties": {"text": {"type": "string"}}, "required": ["text"]}
GROUPS = [{"name": "bare", "jobs": [{"name": "shout", "parameters": SCHEMA}]}]


class Worker:
    def __init__(self, channel, user):
        self.channel, self.user = channel, user
        self.session = f"bare-{secrets.token_hex(8)}"
        self.state, self.registered = "live", False
        self.offset, self.lease, self.confirmed_at = 0.0, 30.0, -math.inf
        self.number, self.heartbeat_at = 0, -math.inf
        self.received = set()
        self.waiting = {}  # starts, by binding
        self.uncommitted = {}  # reports, by number

    def now(self):
        return time.monotonic() + self.offset

    def lapsed(self):
        return self.now() > self.confirmed_at + self.lease

    def held(self):
        ended = [update["binding"] for report in self.uncommitted.values() for update in report["updates"]]
        return [*self.waiting, *ended]

    def send(self, message):
        body = json.dumps(message | {"version": 1, "session": self.session})
        self.channel.basic_publish("jobfabric.reports", "", body, pika.BasicProperties(user_id=self.user))

    def report(self, updates=(), logs=(), heartbeat=False):
        self.number += 1
        free = self.state == "live" and not self.waiting and not self.lapsed()
        report = {"type": "report", "number": self.number, "at": self.now(), "state": self.state}
        report |= {"received": max(self.received, default=0), "claim": {"processes": int(free)}}
        self.uncommitted[self.number] = report = report | {"updates": updates, "logs": logs}
        if heartbeat:
            report["held"], self.heartbeat_at = self.held(), self.now()
        self.send(report)

    def end(self, start, state, text=None, **fields):
        attempt = {"run": start["run"], "binding": start["binding"]}
        self.received.add(start["binding"])
        self.waiting.pop(start["binding"], None)
        self.report([attempt | {"state": state} | fields], [attempt | {"part": 0, "text": text}] if text else [])

    def obey(self, command):
        if command.get("refusal"):
            sys.exit(command["refusal"])
        self.offset, self.lease = command["sent_at"] - time.monotonic(), command.get("lease", self.lease)
        was_lapsed, was_registered = self.lapsed(), self.registered
        self.registered = not command.get("register")
        for number in self.uncommitted.keys() & command.get("committed", ()):
            self.confirmed_at = max(self.confirmed_at, self.uncommitted.pop(number)["at"])
        for start in command.get("starts", ()):
            if start["binding"] not in self.received:
                self.received.add(start["binding"])
                self.waiting[start["binding"]] = start
            elif start["binding"] not in self.held():
                self.end(start, "lost")
        for stop in command.get("stops", ()):
            if stop["binding"] in self.waiting or stop["binding"] not in self.received:
                self.end(stop, "stopped")
        for start in list(self.waiting.values()):
            if start["binding"] <= command.get("void_through", 0):
                self.end(start, "returned")
        if self.registered and not was_registered:
            self.report(heartbeat=True)
        elif command.get("offer") or (was_lapsed and not self.lapsed()):
            self.report()

    def work(self):
        for start in list(self.waiting.values()):
            if self.state != "live" or self.lapsed():
                self.end(start, "returned")
            elif (began := self.now()) >= start["not_before"]:
                result, text = start["params"]["text"].upper(), f"shouting for {start['run_id']}\n"
                self.end(start, "succeeded", text, result=result, started_at=began, finished_at=self.now())

    def repeat(self):
        if not self.registered:
            host = socket.gethostname().lower()
            self.send(
                {"type": "register", "host": host, "pid": os.getpid(), "labels": [f"host:{host}"], "groups": GROUPS}
            )
            return
        for report in self.uncommitted.values():
            self.send(report)
        if self.now() > self.heartbeat_at + self.lease / 6:
            self.report(heartbeat=True)

    def run(self, commands, signals):
        repeat_at = 0.0
        while self.state != "left" or self.uncommitted:
            if time.monotonic() > repeat_at:
                repeat_at = time.monotonic() + 1
                self.repeat()
            with suppress(queue.Empty):
                self.obey(json.loads(commands.get(timeout=0.02)))
            self.work()
            if signals and self.state != "left" and not self.held():
                self.state = "draining" if self.state == "live" else "left"
                self.report(heartbeat=True)


def main(url):
    parameters = pika.URLParameters(url)
    connection = pika.Connection(parameters)
    worker = Worker(connection.channel(), parameters.credentials.username)
    commands, signals = queue.SimpleQueue(), []
    signal.signal(signal.SIGTERM, lambda number, _: signals.append(number))
    name = f"jobfabric.commands.{worker.session}.1"
    worker.channel.queue_declare(name, exclusive=True)
    worker.channel.queue_bind(name, "jobfabric.commands", worker.session)
    worker.channel.basic_consume(name, lambda channel, method, properties, body: commands.put(body), auto_ack=True)
    worker.run(commands, signals)
    connection.close()


if __name__ == "__main__":
    main(sys.argv[1])

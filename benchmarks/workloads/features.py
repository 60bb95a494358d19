"""Times jobfabric's other features, through the commands and the client that users call."""

import os
import statistics
import subprocess
import time
from collections.abc import Callable
from dataclasses import replace
from datetime import UTC, datetime, timedelta
from pathlib import Path

import common
import pika
import psutil
from peer_jobfabric import COMMAND, PEER, Fabric

from jobfabric.config import to_toml

CLOCK = -2  # the number under which the schedule that fires every second records its starts
HOUR = 3600

# Succeeded runs of the burst's own schedules, a fifth of them old enough to be pruned.
HISTORY = """
    INSERT INTO runs (number, tenant, id, schedule, job, trigger, planned_at, business_date, params, policy, state,
                      attempts, failures, losses, sequence, story, firings, started_at, finished_at)
    SELECT -n, 'default', name || '@' || to_char(to_timestamp(at), 'YYYYMMDD"T"HH24MISS"Z"'), name,
           'bench/plain', 'schedule', at, '2027-01-01', '{{}}', '{{}}', 'succeeded', 1, 0, 0, 3, '', 1, at, at
    FROM (SELECT n, 's' || n % 10000 AS name, floor({now} - 3600 - n * (37.5 * 86400 / {count})) AS at
          FROM generate_series({count}, 1, -1) AS n) AS given
"""


def seconds(work: Callable[[], object]) -> float:
    began = time.perf_counter()
    work()
    return round(time.perf_counter() - began, 3)


def spread_ms(samples: list[float]) -> dict:
    return {"p50_ms": round(statistics.median(samples) * 1000, 1), "max_ms": round(max(samples) * 1000, 1)}


class Features(Fabric):
    def begin(self, clock: bool = False) -> None:
        self.scheduler = self.serve()
        self.add_workers(1)
        if clock:
            self.client().create_schedule(
                "clock", {"job": "bench/timed", "when": "every 1s", "params": {"number": CLOCK}}
            )
            time.sleep(3)

    def clock(self) -> dict:
        """How the schedule that fires every second fared meanwhile."""
        starts = [(planned, began) for number, planned, began in self.read() if number == CLOCK]
        skipped = int(starts[-1][0] - starts[0][0]) + 1 - len(starts)
        return {"clock": spread_ms([began - planned for planned, began in starts]) | {"not_started": skipped}}

    def command(self, *words: str) -> None:
        settings = self.settings | {"JOBFABRIC_URL": self.url}
        subprocess.run([COMMAND, *words], env=os.environ | settings, check=True, stdout=subprocess.DEVNULL)

    def until_done(self) -> None:
        time.sleep(0.2)
        self.wait(lambda: not self.sql("SELECT 1 FROM live WHERE job <> 'bench/timed' LIMIT 1"), time.time() + 900)

    def many(self, **keys: object) -> dict:
        return {f"s{n}": {"job": "bench/idle", "params": {"number": n}} | keys for n in range(self.plan.n)}

    def definitions(self) -> dict:
        self.begin(clock=True)
        schedules = self.many(calendar="open", zone="Europe/Berlin")
        for number, keys in enumerate(schedules.values()):
            keys["when"] = f"{number % 60} {number // 60 % 24} 1 6 *"
        file = Path(self.plan.scratch, "many.toml")
        calendars = {"open": {"type": "include", "weekdays": ["mon-fri"]}}
        file.write_text(to_toml({"calendars": calendars, "schedules": schedules}))
        return {
            "apply_s": seconds(lambda: self.command("apply", str(file))),
            "apply_again_s": seconds(lambda: self.command("apply", str(file))),
            "replan_s": seconds(lambda: self.client().edit_calendar("open", {"weekdays": ["wed-sun"]})),
            "export_s": seconds(lambda: self.command("export")),
            "pause_all_s": seconds(lambda: (self.client().pause_all(), self.client().resume("clock"))),
        } | self.clock()

    def fan_out(self) -> dict:
        self.begin(clock=True)
        took = seconds(lambda: (self.client().enqueue("bench/fan-out", {"count": self.plan.n}), self.until_done()))
        return {"runs_per_s": round(self.plan.n / took)} | self.clock()

    def bulk(self) -> dict:
        self.begin(clock=True)
        requests = (
            {"job": "bench/idle", "params": {"number": n}, "key": str(n), "delay": "1h"} for n in range(self.plan.n)
        )
        return {
            "enqueued_per_s": round(self.plan.n / seconds(lambda: self.client().enqueue_many(requests)))
        } | self.clock()

    def backfill(self) -> dict:
        """A year with n firings."""
        self.begin(clock=True)
        client, now = self.client(), datetime.now(UTC)
        client.create_schedule(
            "s", {"job": "bench/idle", "when": f"every {365 * 86400 // self.plan.n}s", "enabled": False}
        )
        asked = seconds(lambda: client.backfill("s", now - timedelta(days=365), now))
        return {"asked_s": asked, "runs_per_s": round(self.plan.n / (asked + seconds(self.until_done)))} | self.clock()

    def outage(self) -> dict:
        """An hour without a scheduler, for schedules that fire every ten minutes and catch up on all of it."""
        self.begin()
        first = datetime.now(UTC) - timedelta(days=1, minutes=1)
        self.client().apply(
            {"schedules": self.many(when=f"every 10m from {first:%Y-%m-%d %H:%M}", catch_up="all")}, source="b"
        )
        self.end(self.scheduler)
        moved = ", ".join(f"{name} = {name} - {HOUR}" for name in ("next_at", "due_at", "look_at"))
        self.sql(f"UPDATE plans SET {moved} WHERE job = 'bench/idle'")
        self.sql(f"UPDATE fabric SET turned_at = turned_at - {HOUR}")
        self.serve()
        count = "SELECT count(*) FROM runs WHERE job = 'bench/idle' AND state = 'succeeded'"
        took = seconds(lambda: self.wait(lambda: self.sql(count)[0] >= 6 * self.plan.n, time.time() + 900, pause=0.5))
        return {"runs": self.sql(count)[0], "caught_up_s": took}

    def quiet(self) -> dict:
        """n times each, with pauses long enough for the worker's claim to lapse now and then."""
        self.begin()
        client, starts, stops = self.client(), [], []
        for number in range(self.plan.n):
            time.sleep(number % 4)
            asked = time.time()
            run_id = client.enqueue("bench/patient")
            self.wait(lambda count=number: self.count() > count, asked + 10, pause=0.001)
            starts.append(self.read()[-1][2] - asked)
            time.sleep(0.1)
            stops.append(seconds(lambda run_id=run_id: (client.stop(run_id), client.wait(run_id))))
        commands = {"--help": ["--help"], "preview": ["preview", "0 9 * * 1-5"], "schedule list": ["schedule", "list"]}
        cold = {
            name: spread_ms([seconds(lambda words=words: self.command(*words)) for _ in range(self.plan.n)])
            for name, words in commands.items()
        }
        return {"enqueue_to_start": spread_ms(starts), "stop_to_stopped": spread_ms(stops)} | cold

    def history(self) -> dict:
        """A burst of 10,000 with n runs in history, while retention prunes."""
        count = self.plan.n
        self.end(self.serve())
        self.sql(HISTORY.format(count=count, now=int(time.time())))
        self.sql("VACUUM ANALYZE")
        self.sql("CHECKPOINT")
        self.plan.workload, self.plan.n, self.plan.due = "burst", 10_000, int(time.time()) + 25
        result = self.timed()
        return result | {"pruned_by_then": count + self.plan.n - self.sql("SELECT count(*) FROM runs")[0]}

    def apply(self) -> None:
        super().apply()
        if self.sql("SELECT 1 FROM runs LIMIT 1"):
            self.wait(lambda: False, self.plan.due - 12)
            self.client("system").run_now("store-retention")

    def soak(self) -> dict:
        """n minutes of 200 runs a second, with retention every minute at an age of three minutes."""
        self.begin(clock=True)
        self.start("observer")
        minutes, self.plan.n = self.plan.n, 200
        self.client().apply({"schedules": self.many(when="every 1s")}, source="bench")
        self.client("system").edit_schedule("store-retention", {"when": "every 1m", "params": {"max_age": "3m"}})
        samples = []
        for minute in range(1, minutes + 1):
            time.sleep(60)
            if minute % max(1, minutes // 10) == 0:
                samples.append({"minute": minute} | self.levels())
        return {"samples": samples} | self.clock()

    def levels(self) -> dict:
        memory = {f"{role}_mb": psutil.Process(pid).memory_info().rss >> 20 for pid, role in self.roles.items()}
        connection = pika.Connection(pika.URLParameters(common.BROKER_URL))
        depth = connection.channel().queue_declare("jobfabric.reports", passive=True).method.message_count
        connection.close()
        size, links = self.sql(
            "SELECT pg_database_size(datname) >> 20, numbackends FROM pg_stat_database"
            " WHERE datname = current_database()"
        )
        return memory | {"reports_waiting": depth, "database_mb": size, "connections": links}


if __name__ == "__main__":
    workloads = ("definitions", "fan_out", "bulk", "backfill", "outage", "quiet", "history", "soak")
    common.main(replace(PEER, workloads=workloads, driver=Features))

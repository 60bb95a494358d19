"""The end-of-day batch through ten business days, with real schedulers and a real worker on a clock that leaps."""

import time
from datetime import datetime
from itertools import pairwise
from pathlib import Path
from urllib.parse import urlsplit
from zoneinfo import ZoneInfo

from tests.chaos.cluster import SEARCH_PATH, STEPPED_CLOCK
from tests.support import eventually
from tests.support.commands import Commands
from tests.support.postgres import execute
from tests.support.processes import free_port

EXAMPLES = Path(__file__).parents[2] / "examples"
NEW_YORK = ZoneInfo("America/New_York")


class Bank:
    """Its days are those of March 2027, which begins on a Monday."""

    def __init__(self, commands, database_url):
        self.commands, self.database_url = commands, database_url
        for statement in STEPPED_CLOCK:
            execute(database_url, statement)
        execute(database_url, f'ALTER DATABASE "{urlsplit(database_url).path[1:]}" SET search_path = {SEARCH_PATH}')
        self.leap_to(1, 9)
        self.schedulers = []

    def leap_to(self, day, *time_of_day):
        instant = datetime(2027, 3, day, *time_of_day, tzinfo=NEW_YORK).timestamp()
        execute(self.database_url, f"UPDATE chaos.skew SET seconds = {instant - time.time()}")

    def start_scheduler(self):
        self.schedulers.append(self.commands.start("serve", JOBFABRIC_LISTEN=f"127.0.0.1:{free_port()}"))

    def use_oldest_scheduler(self):
        scheduler = self.schedulers[0]
        scheduler.wait_until(scheduler.is_ready)
        self.commands.env["JOBFABRIC_URL"] = scheduler.url
        self.client = self.commands.client(url=scheduler.url)

    def kill_scheduler(self):
        self.client.close()
        self.schedulers.pop(0).kill()

    def deliver(self, day, cents=None):
        self.commands.write(f"eod/bank-{on(day)}.csv", f"account,cents\nada,{cents or day * 100}\nbob,1\n")
        self.client.signal("bank-file", on(day))

    def wait_for(self, step, day, state):
        """`state` may also be what the run waits for."""

        def reached():
            steps = self.client.flow(step, on(day))["steps"]
            (run,) = [each["run"] for each in steps if each["name"] == step]
            return run if run and state in (run["state"], run["waiting_for"]) else None

        return eventually(reached, 60, message=f"{step} of March {day} to be {state}")

    def pay(self, *days):
        for day in days:
            self.client.approve(self.wait_for("pay", day, "approval")["id"])
            self.wait_for("pay", day, "succeeded")

    def payments(self):
        paths = sorted(self.commands.folder.glob("eod/payment-*"))
        return {int(path.stem[-2:]): path.read_text().split()[1] for path in paths}

    def attempts(self, step):
        runs = self.client.runs(schedule=step)
        return sorted(int(run["business_date"][-2:]) for run in runs for _ in range(run["attempts"]))

    def undone(self):
        return self.client.status()["undone"]


def on(day):
    return f"2027-03-{day:02}"


def test_ten_business_days(tmp_path, broker_url, migrated_database_url):
    with Commands(tmp_path, broker_url, migrated_database_url, JOBFABRIC_LEASE="5s") as jobfabric:
        bank = Bank(jobfabric, migrated_database_url)
        bank.start_scheduler()
        jobfabric.worker(EXAMPLES / "eod.py")
        bank.start_scheduler()
        bank.use_oldest_scheduler()
        with jobfabric.client("system", bank.schedulers[0].url) as system:
            eventually(system.schedules)
            system.pause("store-retention")  # which fires each hour, and would be missed at each leap
        jobfabric.run("apply", EXAMPLES / "eod.toml")

        bank.deliver(1)
        bank.leap_to(1, 16, 59, 59)
        bank.pay(1)
        bank.deliver(2, cents=5_000_000)  # a slip of the bank's, which `risk` stops
        bank.leap_to(2, 17)
        bank.wait_for("unwind", 2, "succeeded")
        bank.leap_to(3, 17)  # its file is late
        bank.wait_for("load", 3, "signal")
        bank.client.signal("bank-file", on(4))  # and this one is signalled, but not there
        bank.leap_to(4, 17)
        failed = bank.wait_for("load", 4, "failed")
        bank.leap_to(5, 17)
        bank.wait_for("load", 5, "signal")
        bank.deliver(5)
        bank.kill_scheduler()  # while the day's steps are under way
        bank.use_oldest_scheduler()
        bank.pay(5)
        assert bank.payments() == {1: "101,2027-03-02", 5: "501,2027-03-08"}
        assert bank.undone()["failed"] == 2

        for day in (2, 3, 4, 8, 9, 11, 12, 15):
            bank.deliver(day)
        jobfabric.run("flow", "rerun", "load", "--date", on(2))
        jobfabric.run("run", "retry", failed["id"])
        bank.client.edit_calendar("nyse", {"dates": [on(10)]})
        bank.kill_scheduler()  # and none runs through two firings, of which the last is caught up
        bank.leap_to(10, 10)
        bank.start_scheduler()
        bank.use_oldest_scheduler()
        bank.pay(2, 3, 4, 9)
        bank.wait_for("load", 8, "missed")
        jobfabric.run("schedule", "backfill", "load", "--from", on(1), "--to", on(10))
        bank.pay(8)
        for day in (11, 12, 15):
            bank.leap_to(day, 17)
            bank.pay(day)

        *days, _ = with_next = [1, 2, 3, 4, 5, 8, 9, 11, 12, 15, 16]
        assert bank.payments() == {day: f"{day}01,{on(after)}" for day, after in pairwise(with_next)}
        assert (bank.attempts("pay"), bank.attempts("unwind")) == (days, [2])
        assert bank.attempts("load") == sorted([*days, 2, 4])
        eventually(lambda: not bank.undone())
        bank.client.close()

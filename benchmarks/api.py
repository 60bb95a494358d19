"""Each list call of the HTTP API and each page of the console, with 100,000 schedules and 5,000,000 runs on PostgreSQL.

    python -m benchmarks.api --url postgresql://postgres@127.0.0.1/postgres [--schedules 100000] [--runs 5000000]

It makes a database of its own on that server, fills it by SQL, and drops it. The data is lopsided on purpose: one
schedule has 30% of the runs, one job's enqueued runs are another 30%, and one run in 53 has failed. The exit status
is 1 if the median of any call is over 300 ms. It needs about 8 GB of disk.
"""

import argparse
import statistics
import sys
import tempfile
import time
from collections.abc import Callable
from datetime import UTC, datetime, timedelta
from functools import partial
from pathlib import Path

import httpx

from jobfabric.admin import Client
from jobfabric.admin.console import create_app
from jobfabric.scheduler.rules.search import BLOCK
from jobfabric.scheduler.service.indexer import LEFT_AT_REST, Indexer
from jobfabric.scheduler.store import search
from tests.support import postgres, services
from tests.support.fabric import Fabric

GOAL_MS = 300
REPEATS = 5

PLUGIN = """
from jobfabric.workers import JobGroup

bench = JobGroup("bench")

async def work() -> None: ...

for number in range(20):
    bench.job(name=f"job-{number}")(work)
"""

DEFINITIONS = {
    "calendars": {"weekdays": {"type": "include", "weekdays": ["mon-fri"]}},
    "schedules": {"busy": {"job": "bench/job-0", "when": "at 00:00", "calendar": "weekdays"}},
}

PAGES = """
/ /inbox /inbox?closed=true /audit /registry /registry/bench/job-0 /workers /reference /tenants /tokens /channels
/schedules /schedules?search=9999 /schedules?search=nothing /schedules?state=running /schedules?calendar=weekdays
/queues /queues/bench/job-20
/new/schedule /schedules/busy /schedules/busy/configuration /schedules/busy/history /calendars /calendars/weekdays
/runs /runs?state=unfinished /runs?state=unsuccessful /runs?schedule=busy /runs?job=bench/job-20 /runs/bench.job-20@17
/runs?param=customer=7 /runs?error=refused /runs?undone=true /runs?param=region=eu&state=unsuccessful
"""

# Each schedule has a timetable of its own. None is due for an hour, so nothing fires during the measurement.
SEED = """
CREATE TEMP TABLE made AS
SELECT n, 's-' || lpad(n::text, 6, '0') AS name, 'bench/job-' || 1 + n % 19 AS job,
       'at ' || to_char(make_interval(secs => n * 7919::bigint % 86400), 'HH24:MI:SS') AS "when",
       {now} + 3600 + n * 7919::bigint % 80000 AS next_at
FROM generate_series(1, {schedules}) n;

INSERT INTO schedules (key, tenant, name, base, source, version, changed_at, job, calendar)
SELECT 'default/' || name, 'default', name, json_build_object('job', job, 'when', "when"), 'default', 1, {now}, job,
       CASE WHEN n % 2 = 0 THEN 'weekdays' END
FROM made;

INSERT INTO plans (key, tenant, name, job, state, timing, policy, params, jitter, active_since, next_at, due_at,
                   look_at, fired_at, lag, skips)
SELECT 'default/' || made.name, 'default', made.name, made.job,
       CASE WHEN n % 500 = 0 THEN 'paused' ELSE 'scheduled' END, replace(busy.timing, 'at 00:00', "when"),
       CASE WHEN n % 5000 = 1 THEN '{{"on":["gpu"]}}' ELSE '{{}}' END, '{{}}', 0,
       {now}, made.next_at, made.next_at, made.next_at, 0, 0, 0
FROM made, plans busy;

INSERT INTO phases SELECT key, {now} - 40 * 86400, state, NULL, timing FROM plans;

INSERT INTO runs (number, tenant, id, schedule, job, trigger, planned_at, business_date, params, policy, state, trouble,
                  attempts, failures, losses, started_at, finished_at, sequence, story, firings,
                  origin, reason, error, cause, troubled_at)
SELECT n, 'default',
       coalesce(schedule || to_char(to_timestamp(at) AT TIME ZONE 'UTC', '@YYYYMMDD"T"HH24MISS"Z"'),
                'bench.job-20@' || n),
       schedule, job, CASE WHEN schedule IS NULL THEN 'enqueue' ELSE 'schedule' END, at,
       to_char(to_timestamp(at) AT TIME ZONE 'UTC', 'YYYY-MM-DD'),
       CASE WHEN schedule IS NOT NULL THEN '{{}}'
            ELSE format('{{"customer":%s,"order":%s,"region":"%s","shop":%s}}',
                        n / 10 % 2000, n, CASE WHEN n % 3 = 0 THEN 'us' ELSE 'eu' END, n / 10 % 199) END,
       '{{}}',
       state, nullif(state, 'succeeded'), 1, 0, 0, at, at + 1, 3,
       format(E'["starting",%s,1,"w"]\\n["running",%1$s,1,"w"]\\n["%s",%1$s,1,"w",null,"%2$s"]\\n', at, state), 1,
       CASE WHEN n % 10 = 7 THEN format('{{"actor":"web","key":"order-%s"}}', n)
            WHEN n % 10 > 7 THEN format('{{"parent":"bench.job-20@%s"}}', n / 250000 * 250000 + 7) END,
       reason, lower(reason), CASE WHEN state <> 'succeeded' THEN state || n % 3 END,
       CASE WHEN state <> 'succeeded' THEN at + 1 END
FROM (
    SELECT n, at, CASE WHEN n > {runs} - {waiting} AND n % 10 > 6 THEN NULL WHEN n % 53 = 0 THEN 'failed'
                       WHEN n % 1009 = 0 THEN 'missed' ELSE 'succeeded' END AS state,
           CASE WHEN n % 10 < 3 THEN 'busy'
                WHEN n % 10 < 7 THEN 's-' || lpad((1 + n / 10 % {schedules})::text, 6, '0') END AS schedule,
           CASE WHEN n % 10 < 3 THEN 'bench/job-0'
                WHEN n % 10 < 7 THEN 'bench/job-' || 1 + (1 + n / 10 % {schedules}) % 19
                ELSE 'bench/job-20' END AS job
    FROM generate_series(1, {runs}) n,
         LATERAL (SELECT {now} - 60 - CASE WHEN n % 10 < 3 THEN ({runs} - n) / 10 * 3 + 3 - n % 10
                                           ELSE ({runs} - n / 10 * 10) / 13 + n % 10 END AS at) planned
) given, LATERAL (
    SELECT CASE WHEN state <> 'failed' THEN NULL
                WHEN n % 3 = 0 THEN 'OperationalError: connection to server at "10.0.0.5", port 5432 failed: refused'
                WHEN n % 3 = 1 THEN format('HTTPStatusError: the bank answered 503 for order %s', n)
                ELSE format('ValueError: customer %s has no address', n % 2000) END AS reason
) why;

INSERT INTO undone (run, key, kind, tenant, run_id, firings, planned_at, at)
SELECT number, 'default/' || coalesce(schedule, job), trouble, tenant, id, 1, planned_at, finished_at
FROM runs WHERE trouble IS NOT NULL AND number > {runs} * 0.9;

INSERT INTO live (number, tenant, id, job, trigger, planned_at, business_date, params, policy, state, attempts,
                  failures, losses, sequence, story, ready_at, hold, lane, origin)
SELECT number, tenant, id, job, trigger, planned_at, business_date, params, policy, 'waiting', 0, 0, 0, 0, '',
       planned_at + 86400 * 7, 0, '["default","bench/job-20",0,[],false]', origin
FROM runs WHERE state IS NULL;

INSERT INTO alerts (key, tenant, kind, subject, message, count, first_at, last_at, recovered_at)
SELECT 'default/' || name, 'default', 'failed', name, 'It failed', 1, {now} - n, {now} - n,
       CASE WHEN n % 10 > 0 THEN {now} END
FROM made;

INSERT INTO audit (at, tenant, actor, action, subject, after)
SELECT {now}, 'default', 'ci', 'schedule.update', name, json_build_object('job', job) FROM made, generate_series(1, 3);

UPDATE fabric SET last_run = {runs};
"""


def calls(client: Client) -> dict[str, Callable[[], object]]:
    found: dict[str, Callable[[], object]] = {
        "status": client.status,
        "overview": client.overview,
        "jobs": client.jobs,
        "queues": client.queues,
        "queue": lambda: client.queue("bench/job-20"),
        "workers": client.workers,
        "calendars": client.calendars,
        "calendar": lambda: client.calendar("weekdays"),
        "calendar days": lambda: client.calendar_days("weekdays", "2027-01-01", "2027-12-31"),
        "schedule": lambda: client.schedule("busy"),
        "state changes": lambda: client.state_changes("busy"),
        "why": lambda: client.why("busy", "2h"),
        "why, latest": lambda: client.why("s-000007"),
        "run": lambda: client.run("bench.job-20@17"),
        "logs": lambda: client.logs("bench.job-20@17"),
        "events": lambda: client.event_page(after=0),
    }

    def add(name: str, *filters: dict[str, object]) -> None:
        for each in filters:
            label = " ".join([name, *(f"{key}={value}" for key, value in each.items())])
            found[label] = lambda each=each: getattr(client, name)(**{"limit": 100} | each)

    add("alerts", {}, {"closed": True})
    add("audit", {}, {"subject": "s-000007"}, {"actor": "nobody"}, {"action": "token.create"})
    add("schedules", {}, {"recent": 20}, {"search": "9999"}, {"search": "nothing"}, {"job": "bench/job-0"})
    add("schedules", {"calendar": "weekdays"}, {"search": "job-1", "state": "expired"})
    add("schedules", *({"state": each} for each in ("scheduled", "running", "paused", "waiting_for_job", "error")))
    add("runs", {}, {"limit": 1000}, {"until": "20h"}, {"since": "1h"}, {"trigger": "enqueue"}, {"trigger": "manual"})
    add("runs", *({"state": each} for each in ("succeeded", "failed", "lost", "waiting", "running")))
    for subject in ({"schedule": "busy"}, {"schedule": "s-000007"}, {"job": "bench/job-0"}, {"job": "bench/job-20"}):
        narrowed = [{"state": "failed"}, {"state": "lost"}, {"state": "succeeded"}, {"until": "20h"}]
        narrowed += [{"trigger": each} for each in ("schedule", "enqueue", "manual")]
        add("runs", subject, *(subject | each for each in narrowed))
    add("runs", *({"schedule": "busy", "job": f"bench/job-{number}"} for number in (0, 1, 20)))
    for each in searches():
        add("runs", each)
        found[f"total {' '.join(f'{key}={value}' for key, value in each.items())}"] = partial(client.count_runs, **each)
    add("runs", {"schedule": "s-000007", "job": "bench/job-0"})
    add("causes", {}, {"undone": True}, {"job": "bench/job-20", "since": "7d"}, {"params": {"region": "eu"}})
    return found


def searches() -> list[dict[str, object]]:
    """From one run to a million, and pairs that have little or nothing in common."""
    today, earlier = (str(datetime.now(UTC).date() - timedelta(days=days)) for days in (0, 2))
    values = {"order": 1007, "customer": 7, "shop": 7, "region": "eu", "nobody": 1}
    found: list[dict[str, object]] = [{}, {"job": "bench/job-20"}, {"state": "failed"}, {"state": "waiting"}]
    found += [{"params": {name: value}} for name, value in values.items()]
    found += [{"key": "order-1007"}, {"parent": "bench.job-20@7"}, {"date": today}, {"date": earlier}]
    found += [{"error": words} for words in ("refused", "bank 503", "no such words")]
    found += [{"cause": "failed1"}, {"undone": True}, {"ended_since": "5m"}, {"ended_since": "1d", "state": "failed"}]
    for common in ({"date": earlier}, {"params": {"region": "eu"}}):
        others = [{"state": "failed"}, {"state": "lost"}, {"state": "waiting"}, {"error": "refused"}]
        found += [common | each for each in (*others, {"schedule": "s-000007"}, {"job": "bench/job-1"})]
    return found


def pages(http: httpx.Client) -> dict[str, Callable[[], object]]:
    return {f"page {path}": lambda path=path: http.get(path).raise_for_status() for path in PAGES.split()}


def measure(timed: dict[str, Callable[[], object]]) -> float:
    """Prints each call's times, and gives the highest median."""
    worst = 0.0
    print(f"{'call':<72}{'first':>8}{'median':>8}  ms")
    for name, call in timed.items():
        times = []
        for _ in range(REPEATS):
            began = time.perf_counter()
            call()
            times.append((time.perf_counter() - began) * 1000)
        worst = max(worst, median := statistics.median(times))
        print(f"{name:<72}{times[0]:>8.0f}{median:>8.0f}", flush=True)
    return worst


def seed(fabric: Fabric, url: str, schedules: int, runs: int) -> None:
    fabric.client.apply(DEFINITIONS)
    script = SEED.format(now=int(time.time()), schedules=schedules, runs=runs, waiting=runs // 10)
    postgres.execute(url, f"DO $seed$ BEGIN {script} END $seed$")
    index(fabric)
    postgres.execute(url, "VACUUM ANALYZE")


def index(fabric: Fabric) -> None:
    """As the scheduler would by itself, but without its rests."""
    database = fabric.scheduler.database
    blocks, began = fabric.call(database.read(search.unindexed))[:-LEFT_AT_REST], time.process_time()
    for block in blocks:
        fabric.call(Indexer(database).index(block))
    cost = (time.process_time() - began) / max(1, len(blocks) * BLOCK)
    print(f"indexing took {cost * 1e6:.1f} µs of the scheduler's processor time for each run")


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--url", required=True)
    parser.add_argument("--schedules", type=int, default=100_000)
    parser.add_argument("--runs", type=int, default=5_000_000)
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as home, services.database(options.url) as url:
        plugin = Path(home, "bench_jobs.py")
        plugin.write_text(PLUGIN)
        with Fabric(home, jobs=[plugin], database_url=url, make_app=create_app) as fabric:
            seed(fabric, url, options.schedules, options.runs)
            with httpx.Client(base_url=fabric.url, headers={"Authorization": f"Bearer {fabric.token}"}) as http:
                worst = measure(calls(fabric.client) | pages(http))
    print(f"slowest median: {worst:.0f} ms; goal: under {GOAL_MS} ms")
    return int(worst > GOAL_MS)


if __name__ == "__main__":
    sys.exit(main())

"""The schedules of jobfabric's workloads: the plain ones that the peers run too, and harder ones."""

from collections import defaultdict
from datetime import datetime
from zoneinfo import ZoneInfo, available_timezones

from common import Plan

TENANTS = 100
ZONES = sorted(zone for zone in available_timezones() if zone.startswith(("Europe/", "Asia/", "America/")))

# What each variant lays over the plain schedule with this number.
VARIANTS = {
    "plain": lambda number: {},
    "varied": lambda number: {},
    "def": lambda number: {"job": "bench/blocking"},
    "max-runtime": lambda number: {"max_runtime": "1m"},
    "locks": lambda number: {"lock": f"lock-{number // 10}"},
    "concurrency": lambda number: {"job": "bench/limited"},
    "retries": lambda number: {"job": "bench/flaky"},
    "prerequisites": lambda number: {"after": f"s{number - 1}"} if number % 2 else {},
    "logs": lambda number: {"job": "bench/chatty"},
}


def definitions(plan: Plan) -> dict[str, dict]:
    """For each tenant, what its definitions file would hold."""
    variant = plan.options["variant"]
    tenants = defaultdict(lambda: {"calendars": {}, "schedules": {}})
    for number in range(plan.n):
        keys = {
            "job": "bench/timed" if plan.workload == "steady" else "bench/plain",
            "when": "{} {} {} * * ?".format(*plan.cron(number)),
            "params": {"number": number},
        } | VARIANTS[variant](number)
        tenant = tenants[f"t{number % TENANTS}" if variant == "varied" else "default"]
        if variant == "varied":
            keys |= _own_timetable(plan, number) | {"params": {"number": number, "note": f"customer {number}"}}
            tenant["calendars"][f"c{number}"] = {
                "type": "exclude",
                "dates": [f"{2040 + number % 50}-01-{1 + number % 28:02}"],
            }
        tenant["schedules"][f"s{number}"] = keys
    return tenants


def _own_timetable(plan: Plan, number: int) -> dict:
    zone = ZONES[number % len(ZONES)]
    at = datetime.fromtimestamp(plan.due, ZoneInfo(zone))
    later = datetime.fromtimestamp(plan.due + 3600 + number % 40_000, ZoneInfo(zone))
    forms = (
        f"at {at:%H:%M:%S}, {later:%H:%M:%S}",
        f"{at.second} {at.minute} {at.hour},{later.hour} * * ?",
        f"start {at:%H:%M:%S} stop {later:%H:%M:%S} delay {3000 + number % 500}s",
    )
    return {"when": forms[number % len(forms)], "zone": zone, "calendar": f"c{number}"}

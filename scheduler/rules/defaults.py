"""What holds for a schedule where none of its layers sets a key, spelled as a definition would have it."""

from collections.abc import Mapping
from typing import Any

from ...timetable import format_duration
from .layers import Keys, merge
from .policy import DURATIONS, make_policy


def from_job(job: Mapping[str, Any]) -> Keys:
    """What the job's own code declares. `job` has the fields of its spec."""
    durations = {key: job[key] for key in ("max_runtime", "stop_grace", "retry_delay") if job[key] is not None}
    declared = job["parameters"].get("properties", {}).items()
    params = {name: each["default"] for name, each in declared if isinstance(each, dict) and "default" in each}
    keys = {key: format_duration(seconds) for key, seconds in durations.items()}
    return keys | ({"retries": job["retries"]} if job["retries"] else {}) | {"params": params}


def defaults(keys: Keys, job: Mapping[str, Any] | None) -> Keys:
    """Some depend on the schedule's other `keys`. One that no value can spell, such as `notify`, is left out."""
    deciding = {key: value for key, value in keys.items() if key not in ("overlap", *DURATIONS)}
    policy = make_policy(deciding | {"window": bool(job and job["window"])}, None)
    limits = {key: getattr(policy, key) for key in DURATIONS if key != "grace"}
    built_in: Keys = {key: format_duration(limit) if limit else "none" for key, limit in limits.items()}
    if policy.grace is None:
        built_in["grace"] = "forever"
    built_in |= {
        "enabled": True,
        "overlap": policy.overlap,
        "catch_up": "latest",
        "on_blackout": "catch_up",
        "retries": 0,
        "priority": 0,
        "zone": "UTC",
        "calendar": "",
        "on_closed_day": "skip",
        "shift": 0,
        "from": "now",
        "to": "forever",
        "jitter": "none",
        "stale_after": "none",
        "approval": False,
        "log": False,
        "notify_on_success": False,
    }
    return merge(built_in, from_job(job) if job else {})

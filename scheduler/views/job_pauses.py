"""The pauses of jobs, as people are told of them."""

from ...config import answers as a
from ..rules.job_pauses import ALL_TENANTS, JobPause
from ..store import job_pauses
from ..store.tables import key_of
from .view import View, instant


def pause_of(view: View, job: str, at: float | None = None) -> JobPause | None:
    """The one that holds the job's runs longest in this tenant, if it has not ended by `at`."""
    found = filter(None, (view.job_pauses.get(key_of(tenant, job)) for tenant in (ALL_TENANTS, view.tenant)))
    longest = max(found, key=lambda pause: pause.ends_at, default=None)
    return longest if longest and (at is None or at < longest.ends_at) else None


def show_pause(pause: JobPause | None) -> a.JobPause | None:
    if pause is None:
        return None
    return {
        "by": pause.paused_by,
        "at": instant(pause.paused_at),
        "note": pause.note,
        "until": instant(pause.until),
        "all_tenants": pause.tenant == ALL_TENANTS,
    }


def paused_because(pause: JobPause) -> str:
    until = f" until {instant(round(pause.until))}" if pause.until else ""
    return f"its job {pause.job} is paused by {pause.paused_by}{until}" + (f": {pause.note}" if pause.note else "")


def after_change(view: View, job: str, changed: bool, all_tenants: bool) -> a.JobPaused:
    tenants = job_pauses.under_way(view.tx, job)
    return {
        "job": job,
        "changed": changed,
        "pause": show_pause(pause_of(view, job)),
        "running": len(tenants) if all_tenants else tenants.count(view.tenant),
    }

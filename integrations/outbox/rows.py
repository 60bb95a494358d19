"""What a row of an outbox holds. Pure, but for the settings that say whose run it is."""

import hashlib
import time
from datetime import UTC, datetime
from typing import TYPE_CHECKING, NamedTuple

import msgspec

from ...admin.client.discovery import find_setting
from ...broker.messages import MAX_PARAMS_BYTES, Carried, encode, enqueued_run_id
from ...config.names import check_name
from ...config.telemetry import current_traceparent
from ...workers.plugin.enqueues import Call
from ...workers.plugin.places import surroundings

if TYPE_CHECKING:
    from ...config.answers import RunDetail

TABLE = "jobfabric_outbox"
COLUMNS = "job_group, run_id, request, created_at"
MAX_REQUEST_BYTES = MAX_PARAMS_BYTES + 32 * 1024

_decode = msgspec.json.Decoder(Carried).decode


class Row(NamedTuple):
    job_group: str
    run_id: str
    request: str  # a `Carried`, as JSON
    created_at: float


def write_row(call: Call) -> Row:
    now = time.time()
    run = Carried(**call.fields(now))
    run.traceparent = run.traceparent or current_traceparent()
    # The tenant is the one that the API would choose.
    if tenant := call.tenant or (surroundings.embedded and surroundings.embedded[-1][2]) or find_setting("TENANT"):
        run.tenant = check_name("tenant", tenant)
    if not surroundings.embedded and (token := find_setting("TOKEN")):
        run.token = hashlib.sha256(token.strip().encode(errors="replace")).hexdigest()
    return Row(call.job.partition("/")[0], run.id, encode(run).decode(), now)


def read_row(row: Row) -> Carried:
    """A row that cannot be read still gives a run, which fails with the reason, and is the same each time."""
    try:
        request = row.request.encode()
        if len(request) > MAX_REQUEST_BYTES:
            raise ValueError(f"it takes {len(request):,} bytes")
        run = _decode(request)
        if not run.job.startswith(f"{row.job_group}/"):
            raise ValueError(f"its job is not of the group {row.job_group}")
    except (ValueError, RecursionError) as error:
        job = f"{row.job_group}/unreadable"
        why = f"its row in {TABLE} cannot be read ({error}): {row.request!r:.600}"
        return Carried(enqueued_run_id(job, repr(row)), job, problem=why)
    return run


def as_waiting(run: Carried, created_at: float) -> "RunDetail":
    """How the API would show a run that it has only just been given."""
    planned = datetime.fromtimestamp(run.at or created_at, UTC)
    return {
        "id": run.id,
        "schedule": None,
        "job": run.job,
        "state": "waiting",
        "reason": None,
        "waiting_for": "worker",
        "trigger": "enqueue",
        "planned_at": planned.isoformat(),
        "business_date": planned.date().isoformat(),
        "started_at": None,
        "finished_at": None,
        "duration": None,
        "attempts": 0,
        "next_attempt_at": None,
        "result": None,
        "params": msgspec.json.decode(run.params),
        "progress": None,
        "worker": None,
        "firings": 1,
        "through": None,
        "parent": None,
        "requested_by": None,
        "key": run.key,
        "attempt_list": [],
        "steps": [
            {
                "state": "waiting",
                "at": datetime.fromtimestamp(created_at, UTC).isoformat(),
                "attempt": 0,
                "worker": None,
                "reason": None,
            }
        ],
        "stack": None,
        "blocked_by": None,
        "trial": False,
        "stands_for": [],
        "alert": None,
        "kept_lock": None,
        "children": {},
    }

"""The calls about schedules and runs."""

import time
from collections.abc import Iterable, Mapping, Sequence
from datetime import timedelta
from itertools import islice
from math import inf
from typing import Any, Required, TypedDict

from ...config import answers as a
from ...config.telemetry import current_traceparent
from .requests import When, get, given, listing, part, send, to_json
from .steps import Emit, Send, Steps, StreamSteps, call, stream

CHUNK_RUNS = 2000
CHUNK_BYTES = 4 * 1024 * 1024
POLL_SECONDS = 20.0


class EnqueueRequest(TypedDict, total=False):
    job: Required[str]
    params: Mapping[str, Any] | None
    key: str | None
    delay: float | timedelta | str | None  # seconds, or a duration such as "10m"
    at: When | None
    retries: int | None
    priority: int
    traceparent: str | None


class Calls:
    @call
    def schedules(
        self,
        *,
        search: str | None = None,
        state: str | None = None,
        job: str | None = None,
        calendar: str | None = None,
        recent: int = 0,
        limit: int | None = None,
    ) -> Steps[list[a.Schedule]]:
        """By name. `search` looks in names and jobs; `recent` asks for that many of each one's latest outcomes."""
        return listing("schedules", limit, search=search, state=state, job=job, calendar=calendar, recent=recent)

    @call
    def schedule(self, name: str) -> Steps[a.Schedule]:
        return get(f"schedules/{part(name)}")

    @call
    def create_schedule(self, name: str, keys: Mapping[str, Any]) -> Steps[a.Saved]:
        """`keys` are those of a definitions file."""
        return send("POST", "schedules", {**keys, "name": name})

    @call
    def edit_schedule(self, name: str, keys: Mapping[str, Any], *, version: int | None = None) -> Steps[a.Saved]:
        """A key or parameter that is None loses its edit. With `version`, someone else's change is a conflict."""
        return send("PATCH", f"schedules/{part(name)}", dict(keys), version=version)

    @call
    def reset_schedule(self, name: str, keys: Sequence[str] = (), *, version: int | None = None) -> Steps[a.Saved]:
        """Drop the edits of these keys (`params.NAME` for a parameter), or all of them."""
        return send("POST", f"schedules/{part(name)}/reset", {"keys": list(keys)}, version=version)

    @call
    def delete_schedule(self, name: str, *, version: int | None = None) -> Steps[a.Saved]:
        return send("DELETE", f"schedules/{part(name)}", version=version)

    @call
    def pause(self, name: str, *, note: str | None = None, until: When | None = None) -> Steps[a.Changed]:
        """`until` may also be a duration from now, such as "2h"."""
        return send("POST", f"schedules/{part(name)}/pause", given(note=note, until=until))

    @call
    def pause_all(self, *, note: str | None = None, until: When | None = None) -> Steps[a.Changed]:
        return send("POST", "pause", given(note=note, until=until))

    @call
    def resume(self, name: str) -> Steps[a.Changed]:
        return send("POST", f"schedules/{part(name)}/resume")

    @call
    def resume_all(self) -> Steps[a.Changed]:
        return send("POST", "resume")

    @call
    def run_now(self, name: str, params: Mapping[str, Any] | None = None, *, force: bool = False) -> Steps[a.RunDetail]:
        return send("POST", f"schedules/{part(name)}/run", {"params": dict(params or {}), "force": force})

    @call
    def backfill(
        self, name: str, first: When, last: When, *, again: bool = False, dry_run: bool = False
    ) -> Steps[a.Backfilled]:
        """Both ends are included; a bare day as `last` means all of that day."""
        body = {"from": first, "to": last, "again": again, "dry_run": dry_run}
        return send("POST", f"schedules/{part(name)}/backfill", body)

    @call
    def state_changes(self, name: str, *, limit: int | None = 50) -> Steps[list[a.StateChange]]:
        """Newest first."""
        return listing(f"schedules/{part(name)}/changes", limit)

    @call
    def why(self, name: str, at: When | None = None) -> Steps[a.Why]:
        """Why it did or did not run then. A bare "02:00" is the latest such time."""
        return get(f"schedules/{part(name)}/why", at=at)

    @call
    def preview(
        self, keys: Mapping[str, Any], *, after: When | None = None, count: int | None = None
    ) -> Steps[a.Preview]:
        """`keys` has `when`, and may have `zone`, a stored `calendar`, `on_closed_day`, `from` and `to`."""
        return get("preview", **keys, after=after, count=count)

    @call
    def runs(
        self,
        *,
        schedule: str | None = None,
        job: str | None = None,
        state: str | Sequence[str] | None = None,
        trigger: str | None = None,
        since: When | timedelta | None = None,
        until: When | timedelta | None = None,
        limit: int | None = 50,
    ) -> Steps[list[a.Run]]:
        """Newest first, by planned time. `since` and `until` may also be durations before now, such as "2h"."""
        return listing(
            "runs", limit, schedule=schedule, job=job, state=state, trigger=trigger, since=since, until=until
        )

    @call
    def run(self, run_id: str) -> Steps[a.RunDetail]:
        return get(f"runs/{part(run_id)}")

    @call
    def wait(self, run_id: str, timeout: float | None = None) -> Steps[a.RunDetail]:
        """The run, once it has finished in any state. Raises TimeoutError if `timeout` seconds pass first."""
        deadline = time.monotonic() + (float("inf") if timeout is None else timeout)
        wait, patient = 0.0, False
        while True:
            run: a.RunDetail = yield Send("GET", f"runs/{part(run_id)}", {"wait": wait}, patient=patient)
            if run["finished_at"]:
                return run
            if (wait := min(POLL_SECONDS, deadline - time.monotonic())) <= 0:
                raise TimeoutError(f"run {run_id} is still {run['state']} after {timeout:g}s")
            patient = timeout is None

    @call
    def logs(self, run_id: str, *, offset: str | None = None) -> Steps[a.Logs]:
        """What the run has logged so far, over all its attempts."""
        parts: list[a.LogPart] = []
        while True:
            logs: a.Logs = yield Send("GET", f"runs/{part(run_id)}/logs", {"offset": offset})
            parts += logs["parts"]
            logs["parts"], offset = parts, logs["next_offset"]
            if not logs["more"]:
                return logs

    @stream
    def follow_logs(self, run_id: str) -> StreamSteps[a.LogPart]:
        """The run's log from its beginning, as it is written. Ends when the run has finished."""
        offset = None
        while True:
            query = {"offset": offset, "wait": POLL_SECONDS}
            logs: a.Logs = yield Send("GET", f"runs/{part(run_id)}/logs", query, patient=offset is not None)
            for each in logs["parts"]:
                yield Emit(each)
            if logs["finished"]:
                return
            offset = logs["next_offset"]

    @call
    def stop(self, run_id: str) -> Steps[a.RunDetail]:
        return send("POST", f"runs/{part(run_id)}/stop")

    @call
    def retry(self, run_id: str) -> Steps[a.RunDetail]:
        return send("POST", f"runs/{part(run_id)}/retry")

    @call
    def resolve(self, run_id: str, outcome: str, note: str | None = None) -> Steps[a.RunDetail]:
        """Record that a lost run `succeeded` or `failed`."""
        return send("POST", f"runs/{part(run_id)}/resolve", given(outcome=outcome, note=note))

    @call
    def enqueue(
        self,
        job: str,
        params: Mapping[str, Any] | None = None,
        *,
        key: str | None = None,
        delay: float | timedelta | str | None = None,
        at: When | None = None,
        retries: int | None = None,
        priority: int = 0,
    ) -> Steps[str]:
        """Gives the run's id, once it is committed. With a `key`, asking again gives the same run."""
        request = EnqueueRequest(
            job=job, params=params, key=key, delay=delay, at=at, retries=retries, priority=priority
        )
        run_id: str = (yield from _enqueue([request]))[0]
        return run_id

    @call
    def enqueue_many(self, requests: Iterable[EnqueueRequest]) -> Steps[list[str]]:
        """Gives the runs' ids. Each chunk of 2,000 is committed by itself, so give keys to repeat a call safely."""
        return _enqueue(requests)

    @stream
    def events(
        self, pattern: str = "#", *, after: int | None = None, follow: bool = True
    ) -> StreamSteps[dict[str, Any]]:
        """The events that fit a topic pattern: from now on, or those `after` a position.

        They go on without end, unless `follow` is false: then they end once they have reached the present.
        """
        end = inf if follow else (yield Send("GET", "events"))["position"]
        wait = 0.0
        while True:
            query = {"pattern": pattern, "after": after, "wait": wait}
            page: a.Events = yield Send("GET", "events", query, patient=wait > 0)
            for event in page["items"]:
                yield Emit(event)
            if page["position"] >= end:
                return
            after, wait = page["position"], POLL_SECONDS

    @call
    def event_page(self, pattern: str = "#", *, after: int | None = None, wait: float = 0) -> Steps[a.Events]:
        """One read of the feed. With no `after` it is empty, and gives the present position."""
        return get("events", pattern=pattern, after=after, wait=wait)


def _enqueue(requests: Iterable[EnqueueRequest]) -> Steps[list[str]]:
    ids: list[str] = []
    rest = iter(requests)
    while chunk := [_spelled(request) for request in islice(rest, CHUNK_RUNS)]:
        ids += yield from _enqueue_chunk(chunk)
    return ids


def _enqueue_chunk(chunk: list[dict[str, Any]]) -> Steps[list[str]]:
    if len(chunk) > 1 and len(to_json(chunk)) > CHUNK_BYTES:
        half = len(chunk) // 2
        return (yield from _enqueue_chunk(chunk[:half])) + (yield from _enqueue_chunk(chunk[half:]))
    answer: a.Enqueued = yield Send("POST", "runs", body={"runs": chunk})
    return answer["runs"]


def _spelled(request: EnqueueRequest) -> dict[str, Any]:
    fields = given(traceparent=current_traceparent()) | given(**request)
    if isinstance(fields.get("delay"), timedelta):
        fields["delay"] = fields["delay"].total_seconds()
    return fields

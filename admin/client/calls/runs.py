"""Calls about runs, their logs, and the event feed."""

import time
from collections.abc import Iterable, Mapping
from datetime import timedelta
from itertools import islice
from math import inf
from typing import Any, Required, Unpack

from msgspec import Raw

from ....config import answers
from ....config.enqueues import DURATIONS, OPTIONS, EnqueueOptions, interception
from ....config.telemetry import current_traceparent
from .steps import (
    Item,
    Request,
    Steps,
    StreamSteps,
    call,
    get,
    get_pages,
    segment,
    send,
    stream,
    to_json,
    without_none,
)

CHUNK_RUNS = 2000
CHUNK_BYTES = 4 * 1024 * 1024
SHARED_RUN_BYTES = 8 * 1024  # a whole batch of them stays within the megabyte that proxies allow by default
POLL_SECONDS = 20.0


class EnqueueRequest(EnqueueOptions, total=False):
    job: Required[str]
    params: Mapping[str, Any] | Raw | None


class RunCalls:
    tenant: str | None

    @call
    def run(self, run_id: str) -> Steps[answers.RunDetail]:
        return get(f"runs/{segment(run_id)}")

    @call
    def wait(self, run_id: str, timeout: float | None = None) -> Steps[answers.RunDetail]:
        """The run, once it has finished in any state. Raises TimeoutError if `timeout` seconds pass first."""
        deadline = time.monotonic() + (inf if timeout is None else timeout)
        wait, repeat = 0.0, False
        while True:
            run: answers.RunDetail = yield Request("GET", f"runs/{segment(run_id)}", {"wait": wait}, repeat=repeat)
            if run["finished_at"]:
                return run
            if (wait := min(POLL_SECONDS, deadline - time.monotonic())) <= 0:
                raise TimeoutError(f"run {run_id} is still {run['state']} after {timeout:g}s")
            repeat = timeout is None

    @call
    def logs(self, run_id: str, *, offset: str | None = None) -> Steps[answers.Logs]:
        """What the run has logged so far, over all its attempts."""
        parts: list[answers.LogPart] = []
        while True:
            logs: answers.Logs = yield Request("GET", f"runs/{segment(run_id)}/logs", {"offset": offset})
            parts += logs["parts"]
            logs["parts"], offset = parts, logs["next_offset"]
            if not logs["more"]:
                return logs

    @stream
    def follow_logs(self, run_id: str) -> StreamSteps[answers.LogPart]:
        """The run's log from its beginning, as it is written. Ends when the run has finished."""
        offset = None
        while True:
            query = {"offset": offset, "wait": POLL_SECONDS}
            logs: answers.Logs = yield Request("GET", f"runs/{segment(run_id)}/logs", query, repeat=offset is not None)
            for each in logs["parts"]:
                yield Item(each)
            if logs["finished"]:
                return
            offset = logs["next_offset"]

    @call
    def stop(self, run_id: str, *, descendants: bool = False) -> Steps[answers.RunDetail]:
        return send("POST", f"runs/{segment(run_id)}/stop", {"descendants": descendants})

    @call
    def retry(self, run_id: str, *, descendants: bool = False) -> Steps[answers.Retried]:
        return send("POST", f"runs/{segment(run_id)}/retry", {"descendants": descendants})

    @call
    def children(self, run_id: str, *, limit: int | None = 50) -> Steps[list[answers.Child]]:
        """The runs that it enqueued, and theirs, less those that are detached."""
        return get_pages(f"runs/{segment(run_id)}/children", limit)

    @call
    def resolve(self, run_id: str, outcome: str, note: str | None = None) -> Steps[answers.RunDetail]:
        """Settle a run that ended without success: it `succeeded` after all, or it `failed` and that is accepted."""
        return send("POST", f"runs/{segment(run_id)}/resolve", without_none(outcome=outcome, note=note))

    @call
    def enqueue(
        self, job: str, params: Mapping[str, Any] | Raw | None = None, **options: Unpack[EnqueueOptions]
    ) -> Steps[str]:
        """Gives the run's id, once it is committed. With a `key`, asking again gives the same run."""
        if unknown := options.keys() - OPTIONS:
            raise TypeError(f"enqueue() got an unexpected keyword argument {min(unknown)!r}")
        run = Raw(to_json(_as_fields({"job": job, "params": params, **options})))
        if interception.catcher:
            return str(interception.catcher.catch_request(bytes(run), self.tenant))
        shareable = run if len(run) <= SHARED_RUN_BYTES else None
        answer: answers.Enqueued = yield Request("POST", "runs", body={"runs": [run]}, run=shareable)
        return answer["runs"][0]

    @call
    def enqueue_many(self, requests: Iterable[EnqueueRequest]) -> Steps[list[str]]:
        """Gives the runs' ids. Each chunk of 2,000 is committed by itself, so give keys to repeat a call safely."""
        if catcher := interception.catcher:
            return [catcher.catch_request(to_json(_as_fields(request)), self.tenant) for request in requests]
        ids: list[str] = []
        rest = iter(requests)
        while chunk := [_as_fields(request) for request in islice(rest, CHUNK_RUNS)]:
            ids += yield from _enqueue_chunk(chunk)
        return ids

    @stream
    def events(
        self, pattern: str = "#", *, after: int | None = None, follow: bool = True
    ) -> StreamSteps[dict[str, Any]]:
        """The events that fit a topic pattern: from now on, or those `after` a position.

        They go on without end, unless `follow` is false: then they end once they have reached the present.
        """
        end = inf if follow else (yield Request("GET", "events"))["position"]
        wait = 0.0
        while True:
            query = {"pattern": pattern, "after": after, "wait": wait}
            page: answers.Events = yield Request("GET", "events", query, repeat=after is not None)
            for event in page["items"]:
                yield Item(event)
            if page["position"] >= end:
                return
            after, wait = page["position"], POLL_SECONDS if follow else 0

    @call
    def event_page(self, pattern: str = "#", *, after: int | None = None, wait: float = 0) -> Steps[answers.Events]:
        """One read of the feed. With no `after` it is empty, and gives the present position."""
        return get("events", pattern=pattern, after=after, wait=wait)


def _enqueue_chunk(chunk: list[dict[str, Any]]) -> Steps[list[str]]:
    if len(chunk) > 1 and len(to_json(chunk)) > CHUNK_BYTES:
        half = len(chunk) // 2
        return (yield from _enqueue_chunk(chunk[:half])) + (yield from _enqueue_chunk(chunk[half:]))
    answer: answers.Enqueued = yield Request("POST", "runs", body={"runs": chunk})
    return answer["runs"]


def _as_fields(request: EnqueueRequest) -> dict[str, Any]:
    fields = without_none(**request)
    if traceparent := current_traceparent():
        fields.setdefault("traceparent", traceparent)
    for name in DURATIONS:
        if isinstance(fields.get(name), timedelta):
            fields[name] = fields[name].total_seconds()
    if isinstance(fields.get("on"), str):
        fields["on"] = [fields["on"]]
    return fields

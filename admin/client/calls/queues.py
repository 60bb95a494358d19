"""Calls about what waits for each job, and for holding it back."""

from ....config import answers
from .steps import Steps, When, call, get, get_pages, segment, segments, send, without_none


class QueueCalls:
    @call
    def queues(self) -> Steps[list[answers.Queue]]:
        """One for each job. Those whose runs have waited longest come first."""
        return get_pages("queues")

    @call
    def queue(self, job: str) -> Steps[answers.QueueDetail]:
        """With the last hour, by the minute."""
        return get(f"queues/{segments(job)}")

    @call
    def set_max_wait(self, job: str, max_wait: str) -> Steps[answers.QueueDetail]:
        """How long its oldest run may wait without an alert: a duration such as "2h", "none" or "default"."""
        return send("PATCH", f"queues/{segments(job)}", {"max_wait": max_wait})

    @call
    def pause_job(
        self, job: str, *, note: str | None = None, until: When | None = None, all_tenants: bool = False
    ) -> Steps[answers.JobPaused]:
        """Its runs wait, whoever asks for them. `until` may also be a duration from now, such as "2h"."""
        return send(
            "POST", f"jobs/{segments(job)}/pause", without_none(note=note, until=until, all_tenants=all_tenants)
        )

    @call
    def resume_job(self, job: str, *, all_tenants: bool = False) -> Steps[answers.JobPaused]:
        return send("POST", f"jobs/{segments(job)}/resume", {"all_tenants": all_tenants})

    @call
    def drain_worker(self, name: str) -> Steps[answers.Drained]:
        """It finishes what it has begun, and gets no more. The name is a worker's id, or a host for all its workers."""
        return send("POST", f"workers/{segment(name)}/drain")

    @call
    def resume_worker(self, name: str) -> Steps[answers.Drained]:
        return send("POST", f"workers/{segment(name)}/resume")
